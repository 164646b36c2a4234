"""Reading and writing tables beside pandas: the best of several runs, and peak memory.

Name parts to run only those: csv, formats, memory. The real table needs ../shared/data.
"""

import logging
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import orjson
import pandas as pd
import pyarrow.csv as arrow_csv

from benchmarks.targets import at_most
from benchmarks.timing import measure
from civicflow.tables.read import read_file
from civicflow.tables.write import write_table

BUDGET = Path("../shared/data/budget/la_appropriations.csv")
read = partial(read_file, needed=[])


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


def payments(rows: int) -> pd.DataFrame:
    """Nine columns as a city's portal writes them: codes, American dates, dollars, words and gaps."""
    random = np.random.default_rng(0)
    times = pd.Timestamp("2015-01-01") + pd.to_timedelta(random.integers(3e8, size=rows), "s")
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "voucher": [f"PV{number}" for number in random.integers(1e5, 1e6, rows)],
            "entered": times.strftime("%m/%d/%Y %I:%M:%S %p"),
            "due": times.strftime("%m/%d/%Y"),
            "zip": [f"{number:05}" for number in random.integers(99_999, size=rows)],
            "paid": [f"${amount:,.2f}" for amount in random.lognormal(7, 2, rows)],
            "fund": random.choice(["General", "O'Hare, capital", "Water"], rows),
            "audited": random.choice(["true", "false"], rows),
            "ward": random.choice(["NA", *map(str, range(50))], rows),
        }
    )


def payments_by_pandas(path: Path) -> pd.DataFrame:
    """What someone who knows the file would write, to get the same types."""
    formats = {"entered": "%m/%d/%Y %I:%M:%S %p", "due": "%m/%d/%Y"}
    frame = pd.read_csv(path, dtype={"zip": "str"}, parse_dates=list(formats), date_format=formats)
    return frame.assign(paid=frame["paid"].str.replace("$", "").str.replace(",", "").astype(float))


def race(
    what: str, ours: Callable[[], object], theirs: Callable[[], object], target: float, runs: int = 5
) -> None:
    """Take turns, so that both meet the same machine."""
    times = np.zeros((runs, 2, 2))
    for run, side in np.ndindex(runs, 2):
        started = time.perf_counter(), time.process_time()
        (ours, theirs)[side]()
        times[run, side] = np.subtract((time.perf_counter(), time.process_time()), started)
    (clock, used), (peer_clock, peer_used) = times.min(axis=0) * 1e3
    detail = f"{clock:,.1f} against {peer_clock:,.1f} ms; processor {used:,.1f} against {peer_used:,.1f} ms"
    at_most(what, clock / peer_clock, target, detail)


def csv_files(folder: Path) -> None:
    path, by_pandas = folder / "table.csv", partial(pd.read_csv, folder / "table.csv")
    for rows, runs in (50, 50), (436_000, 5):
        write_table(frame := generated(rows), path)
        race(f"read {rows:,} x 24, time over read_csv", lambda: read(path), by_pandas, 1, runs)
        pd.testing.assert_frame_equal(read(path), frame, check_dtype=False, check_exact=True)
    race("the same by Arrow alone, with no checks", partial(arrow_csv.read_csv, path), by_pandas, 1)
    to_csv = partial(frame.to_csv, path, index=False, encoding="utf-8-sig")
    race("write 436,000 x 24, time over to_csv", lambda: write_table(frame, path), to_csv, 0.5, 2)

    payments(400_000).to_csv(path, index=False)
    race("read 400,000 payments, over read_csv leaving text", lambda: read(path), by_pandas, 1)
    race(
        "the same, over pandas giving the same types",
        lambda: read(path),
        lambda: payments_by_pandas(path),
        1,
        2,
    )
    ours, theirs = read(path), payments_by_pandas(path)
    assert all(ours[name].tolist() == theirs[name].tolist() for name in ("entered", "zip", "paid"))

    header, lines = BUDGET.read_bytes().split(b"\n", 1)
    for copies in 1, 15:
        path.write_bytes(header + b"\n" + lines * copies)
        race(f"read a real budget x {copies}, time over read_csv", lambda: read(path), by_pandas, 1)


def formats(folder: Path) -> None:
    """Read the real budget from other formats, beside the quickest way that pandas has for each."""
    frame = pd.read_csv(BUDGET)
    frame.to_excel(folder / "t.xlsx", index=False)
    frame.to_json(folder / "t.json", orient="records")
    frame.to_json(folder / "t.jsonl", orient="records", lines=True)
    frame.to_xml(folder / "t.xml", index=False)
    peers = {
        "xlsx": ("read_excel with calamine", partial(pd.read_excel, engine="calamine")),
        "json": (
            "a DataFrame of orjson's records",
            lambda path: pd.DataFrame(orjson.loads(path.read_bytes())),
        ),
        "jsonl": ("read_json with Arrow", partial(pd.read_json, lines=True, engine="pyarrow")),
        "xml": ("read_xml", pd.read_xml),
    }
    for suffix, (name, peer) in peers.items():
        path = folder / f"t.{suffix}"
        race(f"read {suffix}, time over {name}", partial(read, path), partial(peer, path), 0.5, 3)
        assert read(path)["Appropriation"].tolist() == peer(path)["Appropriation"].tolist()


def memory(folder: Path) -> None:
    peak(folder / "narrow.csv", 1_000_000, 0.6)
    peak(folder / "narrow.csv", 10_000_000, 2)


def peak(path: Path, rows: int, target: float) -> None:
    """Read a file of six columns in a process of its own. Another writes it, to keep this one small."""
    write = "from benchmarks.reading import write_narrow as w; import sys; w(sys.argv[1], int(sys.argv[2]))"
    measure(sys.executable, "-c", write, path, rows)
    code = "from civicflow.tables.read import read_file; import sys; read_file(sys.argv[1])"
    _, used, most, _ = measure(sys.executable, "-c", code, path)
    detail = f"a file of {path.stat().st_size / 1e6:,.0f} MB, {used:.1f} s"
    at_most(f"read {rows:,} x 6, peak of memory", most, target, detail, unit=" GB")


def write_narrow(path: str, rows: int) -> None:
    part = generated(100_000)[["id", "name", "post", "count_0", "amount_0", "amount_1"]]
    lines = part.drop(columns="id").to_csv(index=False, header=False).splitlines(keepends=True)
    with Path(path).open("w", encoding="utf-8") as file:
        file.write(",".join(part) + "\n")
        file.writelines(f"{number + 1},{lines[number % len(lines)]}" for number in range(rows))


if __name__ == "__main__":
    logging.disable()
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    parts = {"memory": memory, "csv": csv_files, "formats": formats}
    with TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            parts[part](Path(scratch))
