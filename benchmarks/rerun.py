"""A rerun of an unchanged file-based study beside an empty Prefect flow, as whole commands."""

import os
import statistics
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.targets import at_most
from benchmarks.timing import best, python
from civicflow.flows.prefect_server import server_process
from civicflow.settings import NO_TELEMETRY

ROUNDS = 5
EMPTY_FLOW = "from prefect import flow\nflow(lambda: None, name='empty')()\n"
STUDY = """
name = "rerun"
sources.rows = { kind = "file", path = "rows.csv", key = ["id"] }
tables.full = { source = "rows", steps = [{ do = "drop-gaps", columns = ["a", "b"] }] }
analyses.groups = { kind = "cluster", source = "full", id = "id" }
"""


def race(what, folder, environment):
    commands = {"ours": ["-m", "civicflow", "run", "study.toml"], "empty": ["empty.py"]}
    seconds = {name: [] for name in commands}
    for _ in range(ROUNDS + 1):
        for name, command in commands.items():
            seconds[name].append(best(python(*command, cwd=folder, env=environment), 1))
    ours, empty = (statistics.median(times[1:]) for times in seconds.values())  # The first fills the caches.
    at_most(f"rerun / empty flow, {what}", ours / empty, 1.2, f"{ours:.2f} s, {empty:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generated = pd.DataFrame(
            np.random.default_rng(0).normal(size=(1000, 6)).round(3), columns=[*"abcdef"]
        )
        generated.to_csv(folder / "rows.csv", index_label="id")
        (folder / "study.toml").write_text(STUDY)
        (folder / "empty.py").write_text(EMPTY_FLOW)
        os.environ["CIVICFLOW_HOME"] = str(folder / "home")
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "PYTHONDONTWRITE"))}
        clean |= NO_TELEMETRY | {"PREFECT_HOME": str(folder / "prefect")}
        slow_start = {"PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120"}
        race("temporary server", folder, clean | slow_start)
        with server_process("bench:mark", "127.0.0.1", "0") as (_, port):
            server = {
                "PREFECT_API_URL": f"http://127.0.0.1:{port()}/api",
                "PREFECT_API_AUTH_STRING": "bench:mark",
            }
            race("running server", folder, clean | server)


if __name__ == "__main__":
    main()
