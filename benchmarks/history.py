"""The commands on a large history: 100,000 x 6 generated rows, over 50 runs that each change 1%.

python -m benchmarks.history [HOME]

The history is built in HOME, or taken from there if it exists. The commands run on a copy.
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.collecting import STUDY, write_payments
from benchmarks.timing import COMMAND, measure

ROWS, RUNS = 100_000, 50
NAME = f"payments{ROWS}"
COMMANDS = {
    "changes, last run": ["changes", NAME],
    "changes, all runs, to a file": ["changes", NAME, "--since", 1, "--to", "changes.csv"],
    "trace": ["trace", NAME, "payments", 7],
    "export --as-of": ["export", NAME, "payments", "--as-of", RUNS // 2, "--to", "old.csv"],
    "query, current rows": ["query", NAME, "select office, sum(amount) from payments group by 1"],
    "query, every version": ["query", NAME, "select count(*) from payments_history"],
    "backup": ["backup", "backup.db"],
    "prune": ["prune"],
    "import, before all runs": ["import", "STUDY", "payments", "FILE", "--as-of", "2020-01-01"],
    "forget": ["forget", NAME, "payments", 7, "--reason", "A benchmark."],
}


def build(home: Path) -> None:
    """Collect as `civicflow run` does, but without Prefect or a report."""
    from civicflow.scrapers.collect import collect
    from civicflow.storage import runs
    from civicflow.storage.database import open_database
    from civicflow.studies.load import load_study
    from civicflow.studies.options import RunOptions
    from civicflow.studies.stored import register

    os.environ["CIVICFLOW_HOME"] = str(home)
    db, study, file = open_database(), home / "study.toml", home / "payments.csv"
    study.write_text(STUDY.format(rows=ROWS))
    write_payments(file, ROWS, edited=False)
    rows = pd.read_csv(file)
    for day in range(RUNS):
        rows.loc[day::100, "items"] += 1
        rows.to_csv(file, index=False)
        run = register(db, snapshot := load_study(study), RunOptions())
        collect(db, snapshot.job("payments", run=run))
        runs.finish(db, run, "done")
    db.dispose()


def main() -> None:
    with TemporaryDirectory() as folder:
        home = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/built").absolute()
        if not home.exists():
            build(home)
        os.environ["CIVICFLOW_HOME"] = shutil.copytree(home, f"{folder}/copy")
        os.chdir(folder)
        paths = {"STUDY": home / "study.toml", "FILE": home / "payments.csv"}
        for label, words in COMMANDS.items():
            clock, used, peak, _ = measure(COMMAND, *(paths.get(word, word) for word in words))
            print(f"{label}: {clock:.2f} s, {used:.2f} s of processor time, {peak * 1000:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
