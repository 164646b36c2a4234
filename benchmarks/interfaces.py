"""Each analysis as a Python call, a command and a flow, on small and large tables, real and generated.

Each figure is seconds on the clock, with processor seconds in brackets. The flow is a first run, on a Prefect
server that is up already. The real tables need ../shared/data.
"""

import os
import time
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd

import civicflow
from benchmarks import generated_tables
from benchmarks.timing import COMMAND, measure, own_home_and_server

DATA = Path(__file__).parents[2] / "shared" / "data"
SIZES, SEED = (50, 30_000), 2027
GENERATED = {
    "cluster": {},
    "relate": {},
    "classify": {"text": "item", "label": "kind"},
    "leads": {},
    "compare": {"by": "item"},
}
BUDGET = {"text": "Account_Name", "label": "Expense_Type", "features": "Department_Name,Account_Code"}
REAL = [
    ("cluster", "europe/european_jobs.csv", {}),
    ("cluster", "county_race.csv", {}),
    ("relate", "europe/european_jobs.csv", {}),
    ("relate", "hobbies/young_people_responses.csv", {}),
    (
        "classify",
        "declarations/job_titles.csv",
        {"text": "position_name", "label": "category_model_labelled"},
    ),
    ("classify", "budget/la_appropriations.csv", BUDGET),
    ("leads", "europe/european_jobs.csv", {}),
    ("leads", "county_murders.csv", {"entity": "countyid", "period": "year"}),
    ("compare", "police_tracts.csv", {"by": "state"}),
    (
        "compare",
        "county_murders.csv",
        {"by": "countyid", "value": "murders", "per": "popul", "period": "year"},
    ),
]


def generated(rows):
    random = np.random.default_rng(SEED)
    table = generated_tables.named(generated_tables.log_normal(random, rows, 12).round(2))
    table = table.mask(random.random(table.shape) < 0.01)
    words = ["".join(letters) for letters in random.choice([*"abdeiklmnorstu"], (400, 6))]
    first, second = random.integers(12, size=rows), random.integers(12, 12 + min(388, rows // 8), size=rows)
    kinds = pd.Series([f"kind {word % 4}" for word in first]).mask(random.random(rows) < 0.3)
    return table.assign(
        item=[f"{words[a]} {words[b]}" for a, b in zip(first, second, strict=True)], kind=kinds
    )


def real(name):
    """A name without a folder is a member of tables.zip."""
    with ZipFile(DATA / "tables" / "tables.zip") as tables:
        return pd.read_csv(DATA / name if "/" in name else tables.open(name), sep=None, engine="python")


def time_each_way(number, kind, title, table, options):
    table.to_csv("rows.csv", index=False)
    keys = "".join(f'{name} = "{value}"\n' for name, value in options.items())
    Path("study.toml").write_text(
        f'name = "case-{number}"\nsources.rows = {{ kind = "file", path = "rows.csv" }}\n'
        f'[analyses.it]\nkind = "{kind}"\nsource = "rows"\n{keys}'
    )
    for _ in range(2):  # The first call loads the libraries, and compiles the kernels.
        started = time.perf_counter(), time.process_time()
        getattr(civicflow, kind)(table, **options)
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    times = {
        "call": (time.perf_counter() - started[0], time.process_time() - started[1]),
        "command": measure(COMMAND, kind, "rows.csv", *flags)[:2],
        "flow": measure(COMMAND, "run", "study.toml")[:2],
    }
    figures = ", ".join(f"{way} {clock:.2f} ({processor:.2f})" for way, (clock, processor) in times.items())
    print(f"{kind}, {title}, {len(table):,} x {table.shape[1]}: {figures}", flush=True)


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    cases = [(kind, "generated", generated(n), options) for kind, options in GENERATED.items() for n in SIZES]
    if DATA.is_dir():
        cases += [(kind, Path(name).stem, real(name), options) for kind, name, options in REAL]
    with own_home_and_server():
        for number, case in enumerate(cases):
            time_each_way(number, *case)


if __name__ == "__main__":
    main()
