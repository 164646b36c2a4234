"""`compare` against the pandas and SciPy that give the same table. `--full` adds three million rows.

The peer's script stops at the table. It looks for no total rows or unfinished periods, tests nothing, fits no
trend and writes no report.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

import civicflow
from benchmarks.against_script import growth, race

OPTIONS = {"by": "place", "per": "people", "period": "year", "times": 100_000}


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


def timed(kind, places, years):
    rows = generated(kind, places, years)
    options = OPTIONS | ({"value": "cases"} if kind == "counts" else {})
    both = civicflow.compare(rows, **options).table.merge(with_pandas(rows), on=["place", "year"])
    for column in ("rate", "low", "high"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"])
    return race(f"rows of {kind}", "compare", rows, options, with_pandas, "from scipy import stats")


def main():
    timed("counts", 10, 5)
    timed("counts", 3000, 5)
    timed("events", 3000, 10)
    usual = timed("counts", 30_000, 10)
    if "--full" in sys.argv:
        growth("counts", usual, timed("counts", 300_000, 10))


if __name__ == "__main__":
    main()
