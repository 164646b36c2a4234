"""`compare` against the pandas and SciPy that give the same table, in processor time.

The peer's script stops at the table. It looks for no total rows or unfinished periods, tests nothing, fits no
trend and writes no report.
"""

import inspect
import os
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import civicflow
from benchmarks.targets import at_least, at_most
from benchmarks.timing import best, measure
from civicflow.flows.prefect_server import server_process

OPTIONS = {"by": "place", "per": "people", "period": "year", "times": 100_000}
STUDY = (
    'sources.rows = { kind = "file", path = "rows.csv" }\n[analyses.it]\nkind = "compare"\nsource = "rows"\n'
)
SHAPES = [("counts", 10, 5), ("counts", 3000, 5), ("counts", 30_000, 10), ("counts", 300_000, 10)]
SHAPES += [("events", 3000, 10)]


def generated(kind, places, years):
    random = np.random.default_rng(2027)
    people = np.repeat(random.lognormal(10, 1.3, places).round() + 50, years)
    rows = pd.DataFrame(
        {
            "place": np.repeat([f"Place {n}" for n in range(places)], years),
            "year": np.tile(np.arange(2010, 2010 + years), places),
            "people": people.astype(int),
            "cases": random.poisson(people * 7e-4),
        }
    )
    if kind == "events":
        rows = rows.loc[rows.index.repeat(rows.pop("cases"))].sample(frac=1, random_state=0)
    return rows.reset_index(drop=True)


def with_pandas(rows):
    value = ("cases", "sum") if "cases" in rows else ("people", "size")
    table = rows.groupby(["place", "year"]).agg(value=value, per=("people", "first")).reset_index()
    scale = 100_000 / table["per"]
    table["rate"] = table["value"] * scale
    table["low"] = np.nan_to_num(stats.chi2.ppf(0.025, 2 * table["value"])) / 2 * scale
    table["high"] = stats.chi2.ppf(0.975, 2 * table["value"] + 2) / 2 * scale
    table["rank"] = table.groupby("year")["rate"].rank(method="min", ascending=False)
    table["change"] = table.groupby("place")["rate"].diff()
    return table


def peak(work):
    tracemalloc.start()
    work()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def race(kind, places, years):
    rows = generated(kind, places, years)
    options = OPTIONS | ({"value": "cases"} if kind == "counts" else {})
    ours, theirs = partial(civicflow.compare, rows, **options), partial(with_pandas, rows)
    both = ours().table.merge(theirs(), on=["place", "year"])
    for column in ("rate", "low", "high"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"])
    call, peer = (best(work, 3 if len(rows) < 10**6 else 1, time.process_time) for work in (ours, theirs))
    what = f"{len(rows):,} rows of {kind}"
    at_least(f"{what}: the call", peer / call, 2, f"{call:.3f} s, {peer:.3f} s")

    rows.to_csv("rows.csv", index=False)
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    command = measure(sys.executable, "-m", "civicflow", "compare", "rows.csv", *flags)[1]
    script = measure(sys.executable, "peer.py")[1]
    at_least(f"{what}: the command", script / command, 2, f"{command:.2f} s, {script:.2f} s")
    keys = "".join(f"{name} = {value!r}\n" for name, value in options.items())
    Path("study.toml").write_text(f'name = "{kind}-{places}"\n{STUDY}{keys}')
    if len(rows) < 10**6:
        flow = measure(sys.executable, "-m", "civicflow", "run", "study.toml")[1]
        print(f"{'':7}{what}: the flow's first run, {flow:.2f} s", flush=True)
    return call, peak(ours)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["CIVICFLOW_HOME"] = str(Path(folder, "home"))
        Path("peer.py").write_text(
            "import numpy as np, pandas as pd\nfrom scipy import stats\n"
            f"{inspect.getsource(with_pandas)}with_pandas(pd.read_csv('rows.csv')).to_csv('peer.csv')\n"
        )
        with server_process("bench:mark") as (_, port):
            os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port()}/api"
            os.environ["PREFECT_API_AUTH_STRING"] = "bench:mark"
            _, _, usual, large, _ = (race(*shape) for shape in SHAPES)
    at_most("time at ten times the rows", large[0] / usual[0], 15)
    at_most("memory at ten times the rows", large[1] / usual[1], 12)


if __name__ == "__main__":
    main()
