"""Times an analysis beside a script that does the same work: as a call, and as a command on a CSV file."""

import inspect
import sys
import tempfile
import time
import tracemalloc
from contextlib import chdir
from functools import partial
from pathlib import Path

import civicflow
from benchmarks.targets import at_least, at_most
from benchmarks.timing import measure


def race(what, verb, rows, options, peer, imports=""):
    """Print both ratios, and return the call's seconds and peak memory. `peer` takes and gives a table."""
    ours, runs = partial(getattr(civicflow, verb), rows, **options), 3 if len(rows) < 10**6 else 1
    what = f"{len(rows):,} {what}"
    calls = [min(clocks(work) for _ in range(max(runs, 2))) for work in (ours, partial(peer, rows))]
    show(f"{what}: the call", *calls)

    lists = {name: ",".join(value) if isinstance(value, list) else value for name, value in options.items()}
    flags = [word for name, value in lists.items() for word in (f"--{name}", value)]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows.to_csv("rows.csv", index=False)
        Path("peer.py").write_text(
            f"import numpy as np, pandas as pd\n{imports}\n{inspect.getsource(peer)}"
            f"{peer.__name__}(pd.read_csv('rows.csv')).to_csv('peer.csv')\n"
        )
        commands = ["-m", "civicflow", verb, "rows.csv", *flags], ["peer.py"]
        times = [min(measure(sys.executable, *words)[:2] for _ in range(runs)) for words in commands]
    show(f"{what}: the command", *times)
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return calls[0][0], peak


def growth(what, usual, large):
    at_most(f"{what}: time at ten times the rows", large[0] / usual[0], 15)
    at_most(f"{what}: memory at ten times the rows", large[1] / usual[1], 12)


def clocks(work):
    """Return the seconds that the work takes on the clock and on the processors."""
    clock, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - processor


def show(what, ours, theirs):
    detail = f"{ours[0]:.3f} s against {theirs[0]:.3f}; processor {ours[1]:.3f} s against {theirs[1]:.3f}"
    at_least(what, theirs[0] / ours[0], 2, detail)
