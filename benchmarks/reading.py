"""Reading and writing generated CSV files beside pandas: the best of several runs, and peak memory."""

import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.targets import at_most
from benchmarks.timing import best, measure
from civicflow.tables.read import read_file
from civicflow.tables.write import write_table

seconds = partial(best, clock=time.process_time)


def generated(rows: int) -> pd.DataFrame:
    """24 columns, as a register of assets has: an id, a name, a post, counts and amounts."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": np.arange(rows) + 1,
            "name": [f"Person {number}" for number in random.integers(rows, size=rows)],
            "post": random.choice(["Judge", "Inspector, senior", "Багийн засаг дарга"], rows),
            **{f"count_{n}": random.poisson(0.8, rows) for n in range(10)},
            **{f"amount_{n}": random.lognormal(9, 1.5, rows).round(2) for n in range(11)},
        }
    )


def compare(what: str, ours: float, theirs: float, target: float) -> None:
    at_most(what, ours / theirs, target, f"{ours * 1e3:,.1f} ms against {theirs * 1e3:,.1f} ms")


def race(path: Path, rows: int, repeats: int) -> None:
    frame = generated(rows)
    ours = seconds(lambda: write_table(frame, path), repeats)
    theirs = seconds(lambda: frame.to_csv(path, index=False, encoding="utf-8-sig"), repeats)
    if rows > 1000:
        compare(f"write {rows:,} x 24, time over pandas' to_csv", ours, theirs, 0.5)
    for name, clock in (("processor time", time.process_time), ("the clock", time.perf_counter)):
        ours, theirs = (best(partial(read, path), repeats, clock) for read in (read_file, pd.read_csv))
        compare(f"read {rows:,} x 24, {name} over pandas' read_csv", ours, theirs, 1)
    pd.testing.assert_frame_equal(read_file(path), frame, check_dtype=False, check_exact=True)


def peak(path: Path, rows: int, target: float) -> None:
    """Read a file of six columns in a process of its own. Another writes it, to keep this one small."""
    write = "from benchmarks.reading import write_narrow as w; import sys; w(sys.argv[1], int(sys.argv[2]))"
    measure(sys.executable, "-c", write, path, rows)
    read = "from civicflow.tables.read import read_file; import sys; read_file(sys.argv[1])"
    _, used, memory, _ = measure(sys.executable, "-c", read, path)
    detail = f"a file of {path.stat().st_size / 1e6:,.0f} MB, {used:.1f} s"
    at_most(f"read {rows:,} x 6, peak of memory", memory, target, detail, unit=" GB")


def write_narrow(path: str, rows: int) -> None:
    part = generated(100_000)[["id", "name", "post", "count_0", "amount_0", "amount_1"]]
    lines = part.drop(columns="id").to_csv(index=False, header=False).splitlines(keepends=True)
    with Path(path).open("w", encoding="utf-8") as file:
        file.write(",".join(part) + "\n")
        file.writelines(f"{number + 1},{lines[number % len(lines)]}" for number in range(rows))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        peak(Path(folder, "narrow.csv"), 1_000_000, 0.6)
        peak(Path(folder, "narrow.csv"), 10_000_000, 2)
        race(Path(folder, "small.csv"), 50, repeats=50)
        race(Path(folder, "large.csv"), 436_000, repeats=3)
