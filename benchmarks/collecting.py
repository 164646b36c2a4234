"""The peak memory of collecting large generated sources, each in a process of its own.

    python -m benchmarks.collecting [--full]

A file is measured through the whole command, report included. --full adds a crawl and ten million rows.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks import crawling
from benchmarks.targets import at_most
from benchmarks.timing import COMMAND, measure
from civicflow.practice.portal import Portal

STUDY = 'name = "payments{rows}"\nsources.payments = {{ kind = "file", path = "payments.csv", key = "id" }}'


def write_payments(path: Path, rows: int, *, edited: bool) -> None:
    """When edited, one row in a hundred has another amount, and one in a thousand is gone."""
    random, size = np.random.default_rng(0), 100_000
    for start in range(0, rows, size):
        ids = start + np.arange(size)
        table = pd.DataFrame(
            {
                "id": ids,
                "vendor": [f"Vendor {n}, Inc." for n in random.integers(0, 5000, size)],
                "office": random.choice(["Library", "Police", "Water", "Parks"], size),
                "paid": np.datetime64("2015-01-01") + random.integers(0, 3000, size),
                "items": random.integers(1, 9, size),
                "amount": random.lognormal(7, 1, size).round(2) + (edited & (ids % 100 == 0)),
            }
        )
        kept = table[~(edited & (ids % 1000 == 1))]
        kept.to_csv(path, index=False, header=not start, mode="a" if start else "w")


def a_file(folder: Path, rows: int, target: float) -> None:
    (folder / "study.toml").write_text(STUDY.format(rows=rows))
    for stage, edited in ("first run", False), ("1% changed", True):
        write_payments(file := folder / "payments.csv", rows, edited=edited)
        _, used, peak, _ = measure(COMMAND, "run", folder / "study.toml", "--out", folder / str(rows))
        detail = f"{used:.0f} s of processor time, a file of {file.stat().st_size / 1e6:,.0f} MB"
        at_most(f"a file of {rows:,} x 6, {stage}", peak, target, detail, unit=" GB")


def a_register(folder: Path) -> None:
    """The collecting step alone, on the whole practice register."""
    source = {
        "kind": "python",
        "function": "civicflow.scrapers.sites.declarations:crawl",
        "rate": float("inf"),
    }
    source |= {"key": ["aid_user_num", "year", "superseded"], "types": {"stock_total_value": "number"}}
    with Portal(people=44_000) as portal:
        found = crawling.outcome(crawling.go(crawling.start(str(folder), source | {"url": portal.url})))
    shape = f"{len(found['rows']):,} x {len(found['rows'][0])}"
    at_most(f"a register of {shape}, collecting", found["megabytes"] * 2**20 / 1e6, 400, unit=" MB")


def main() -> None:
    with TemporaryDirectory() as folder:
        os.environ["CIVICFLOW_HOME"] = f"{folder}/home"
        a_file(Path(folder), 1_000_000, 0.6)
        if "--full" in sys.argv:
            a_file(Path(folder), 10_000_000, 2)
            a_register(Path(folder, "register"))  # Last, since a child inherits this process's peak.


if __name__ == "__main__":
    main()
