"""A rerun of an unchanged study beside an empty Prefect flow and a cached one, as whole commands."""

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
# The same steps as a user would write them, each cached by Prefect. It keeps no history and writes no report.
CACHED_FLOW = """
from hashlib import sha256
from pathlib import Path

import pandas as pd
from prefect import flow, task


@task(persist_result=True, cache_key_fn=lambda _, given: sha256(given["path"].read_bytes()).hexdigest())
def collect(path):
    rows = pd.read_csv(path)
    rows.to_sql("rows", "sqlite:///rows.db", if_exists="replace")
    return rows


def by_rows(context, given):
    return context.task.name + sha256(pd.util.hash_pandas_object(given["rows"]).to_numpy()).hexdigest()


@task(persist_result=True, cache_key_fn=by_rows)
def prepare(rows):
    return rows.dropna(subset=["a", "b"])


@task(persist_result=True, cache_key_fn=by_rows)
def analyse(rows):
    from sklearn.cluster import KMeans

    return rows.assign(cluster=KMeans(2).fit_predict(rows.drop(columns="id")))


@flow
def cached():
    analyse(prepare(collect(Path("rows.csv")))).to_csv("groups.csv")


cached()
"""
STUDY = """
name = "rerun"
sources.rows = { kind = "file", path = "rows.csv", key = ["id"] }
tables.full = { source = "rows", steps = [{ do = "drop-gaps", columns = ["a", "b"] }] }
analyses.groups = { kind = "cluster", source = "full", id = "id" }
"""


def race(what, folder, environment):
    commands = {
        "ours": ["-m", "civicflow", "run", "study.toml"],
        "empty": ["empty.py"],
        "cached": ["cached.py"],
    }
    seconds = {name: [] for name in commands}
    for _ in range(ROUNDS + 1):
        for name, command in commands.items():
            seconds[name].append(best(python(*command, cwd=folder, env=environment), 1))
    ours, empty, cached = (statistics.median(times[1:]) for times in seconds.values())  # The first is cold.
    at_most(f"rerun / empty flow, {what}", ours / empty, 1.2, f"{ours:.2f} s, {empty:.2f} s")
    at_most(f"rerun / cached flow, {what}", ours / cached, 1, f"{ours:.2f} s, {cached:.2f} s")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generated = pd.DataFrame(
            np.random.default_rng(0).normal(size=(1000, 6)).round(3), columns=[*"abcdef"]
        )
        generated.to_csv(folder / "rows.csv", index_label="id")
        (folder / "study.toml").write_text(STUDY)
        (folder / "empty.py").write_text(EMPTY_FLOW)
        (folder / "cached.py").write_text(CACHED_FLOW)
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
