"""`leads`, `classify` and `relate` on a small and a large real table, as a call, a command and a flow.

Each figure is processor seconds, with seconds on the clock in brackets. The flow uses a running Prefect
server, whose own work is in the clock alone. It needs ../shared/data.
"""

import os
import tempfile
import time
from pathlib import Path
from zipfile import ZipFile

import pandas as pd

import civicflow
from benchmarks.timing import COMMAND, measure
from civicflow.flows.prefect_server import server_process

DATA = Path(__file__).parents[2] / "shared" / "data"
BUDGET = {"text": "Account_Name", "label": "Expense_Type", "features": "Department_Name,Account_Code"}
TITLES = {"text": "position_name", "label": "category_model_labelled"}
CASES = [
    ("leads", DATA / "europe" / "european_jobs.csv", {}),
    ("leads", Path("county_murders.csv"), {"entity": "countyid", "period": "year"}),
    ("classify", DATA / "declarations" / "job_titles.csv", TITLES),
    ("classify", DATA / "budget" / "la_appropriations.csv", BUDGET),
    ("relate", DATA / "europe" / "european_jobs.csv", {}),
    ("relate", DATA / "hobbies" / "young_people_responses.csv", {}),
]


def compare(number: int, kind: str, file: Path, options: dict[str, str]) -> None:
    table = pd.read_csv(file, sep=None, engine="python")
    table.to_csv("rows.csv", index=False)
    keys = "".join(f'{name} = "{value}"\n' for name, value in options.items())
    Path("study.toml").write_text(
        f'name = "case-{number}"\nsources.rows = {{ kind = "file", path = "rows.csv" }}\n'
        f'[analyses.it]\nkind = "{kind}"\nsource = "rows"\n{keys}'
    )
    for _ in range(2):  # The first call loads the libraries.
        started = time.perf_counter(), time.process_time()
        getattr(civicflow, kind)(table, **options)
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    times = {
        "call": (time.perf_counter() - started[0], time.process_time() - started[1]),
        "command": measure(COMMAND, kind, "rows.csv", *flags)[:2],
        "flow": measure(COMMAND, "run", "study.toml")[:2],
    }
    figures = ", ".join(f"{way} {processor:.2f} ({clock:.2f})" for way, (clock, processor) in times.items())
    print(f"{kind}, {file.stem}, {len(table):,} x {table.shape[1]}: {figures}", flush=True)


def main() -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder, ZipFile(DATA / "tables" / "tables.zip") as tables:
        os.chdir(folder)
        tables.extract("county_murders.csv")
        os.environ["CIVICFLOW_HOME"] = str(Path(folder, "home"))
        with server_process("bench:mark") as (_, port):
            os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port()}/api"
            os.environ["PREFECT_API_AUTH_STRING"] = "bench:mark"
            for number, case in enumerate(CASES):
                compare(number, *case)


if __name__ == "__main__":
    main()
