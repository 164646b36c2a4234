"""How the benchmarks time a call or a whole command."""

import os
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

COMMAND = Path(sys.executable).with_name("civicflow")


def best(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The fewest seconds that `work` takes, with garbage collected as in real use."""
    return min(timeit.repeat(work, "gc.enable()", clock, repeats, number=1))


def python(*words: object, **place: object) -> Callable[[], object]:
    """A silent run of the interpreter, to be timed. `place` may give its `cwd` and `env`."""
    return lambda: subprocess.run([sys.executable, *words], check=True, capture_output=True, **place)


def measure(*command: object) -> tuple[float, float, float, str]:
    """Seconds on the clock and on the processors, the peak of memory in GB, and what was printed."""
    started = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, printed


@contextmanager
def own_home_and_server() -> Iterator[None]:
    """Work in an empty folder, with a home of its own and a Prefect server that is up."""
    from civicflow.flows.prefect_server import server_process

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["CIVICFLOW_HOME"] = str(Path(folder, "home"))
        with server_process("bench:mark") as (_, port):
            os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port()}/api"
            os.environ["PREFECT_API_AUTH_STRING"] = "bench:mark"
            yield
