"""Storing 100,000 x 37 generated rows, then again with 1% changed, against pandas' to_sql and dlt's scd2.

    python -m benchmarks.storage [--full] [--dlt-python PATH] [--database sqlite|postgres]

Each side runs in a new process on a new database, and starts from the same DataFrame. Ratios are of processor
time, that of the Postgres server included. dlt is slow, so it runs only with --full; it may be installed in
an environment of its own, whose interpreter --dlt-python names.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

from benchmarks.targets import at_least, at_most

STAGES = ["first load", "reload, 1% changed"]


def generated(rows: int) -> pd.DataFrame:
    """Shaped like a register of declarations: 9 columns of text, 14 of integers, 12 of numbers, and gaps."""
    random = np.random.default_rng(0)
    letters = np.array(list("абвгдежзиклмноөпрстуүхцчшэя "))
    words = pd.array(["".join(random.choice(letters, random.integers(5, 30))) for _ in range(5000)], "str")
    columns = {"id": pd.array(random.permutation(rows), "Int64")}
    for n in range(9):
        columns[f"text_{n}"] = words.take(random.integers(0, len(words), rows))
    for n in range(13):
        columns[f"count_{n}"] = pd.array(random.lognormal(n, 2, rows).astype(int), "Int64")
    for n in range(12):
        columns[f"amount_{n}"] = random.lognormal(8, 2, rows).round(2)
    days = pa.array(random.integers(17_000, 20_000, rows, dtype=np.int32), pa.date32())
    frame = pd.DataFrame(columns | {"filed": pd.arrays.ArrowExtensionArray(days)})
    frame["amended"] = pd.array(random.random(rows) < 0.1, "boolean")
    for name in frame.columns[1::3]:
        frame[name] = frame[name].mask(random.random(rows) < 0.2)
    return frame


def with_civicflow(url: str, folder: Path):
    from civicflow.settings import Settings
    from civicflow.storage.batch import Batch
    from civicflow.storage.database import open_database
    from civicflow.storage.dataset import Dataset
    from civicflow.storage.records import load

    db = open_database(Settings(database_url=url))
    return lambda rows: load(db, Dataset("bench", "rows"), Batch.of(rows, key=["id"], run=1)), "bench__rows"


def with_to_sql(url: str, folder: Path):
    import sqlalchemy as sa

    db = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    return lambda rows: rows.to_sql("plain", db, if_exists="replace", index=False), "plain"


def with_dlt(url: str, folder: Path, arrow: bool = False):
    """dlt hashes rows that come as dictionaries. Arrow tables are quicker, and need a hash to be added."""
    os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR"}
    import dlt
    from dlt.sources.helpers.transform import add_row_hash_to_table

    on_sqlite = url.startswith("sqlite")
    destination = dlt.destinations.sqlalchemy(url) if on_sqlite else dlt.destinations.postgres(url)
    pipeline = dlt.pipeline("bench", str(folder), destination=destination, dataset_name="main")
    how = {"disposition": "merge", "strategy": "scd2"} | (
        {"row_version_column_name": "hash"} if arrow else {}
    )

    def store(rows):
        table = pa.table(rows)
        resource = dlt.resource([table if arrow else table.to_pylist()], name="plain", write_disposition=how)
        if arrow:
            resource.add_map(add_row_hash_to_table("hash"))
        pipeline.run(resource, loader_file_format=None if on_sqlite else "csv")

    return store, "main.plain WHERE _dlt_valid_to IS NULL"


SIDES = {
    "civicflow": with_civicflow,
    "to_sql": with_to_sql,
    "dlt": with_dlt,
    "dlt arrow": partial(with_dlt, arrow=True),
}


def processor_time(server: int) -> float:
    """Of this process and of the server, with their children, living or ended."""
    total = 0.0
    for root in [psutil.Process(), *([psutil.Process(server)] if server else [])]:
        for process in [root, *root.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += sum(process.cpu_times()[:4])
    return total


def measure(side: str, url: str, folder: str, count: int, server: int) -> dict:
    import resource

    import sqlalchemy as sa

    store, current = SIDES[side](url, Path(folder))
    rows, figures = generated(count), {}
    for stage in STAGES:
        started = processor_time(server), time.perf_counter()
        store(rows)
        figures[stage] = processor_time(server) - started[0], time.perf_counter() - started[1]
        total = int(rows["count_1"].sum())
        rows.loc[::100, "count_1"] += 1
    figures["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    driver = "postgresql+psycopg2:" if "dlt" in side else "postgresql+psycopg:"
    with sa.create_engine(url.replace("postgresql:", driver)).connect() as connection:
        stored = connection.exec_driver_sql(f"SELECT count(*), sum(count_1) FROM {current}").one()
    assert stored == (count, total), f"{side} stored {stored}, not {count, total}"
    return figures


def in_new_process(postgres, side: str, count: int = 100_000, python: str = sys.executable) -> dict:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        url = stack.enter_context(postgres.database()) if postgres else f"sqlite:///{folder}/bench.db"
        job = json.dumps([side, url, folder, count, postgres.process.pid if postgres else 0])
        command = [python, "-m", "benchmarks.storage", "--measure", job]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def compare(database: str, postgres, dlt_python: str | None) -> None:
    run = partial(in_new_process, postgres)
    ours = sorted((run("civicflow") for _ in range(3)), key=lambda figures: figures[STAGES[0]])[1]
    peers = [("pandas to_sql", 2, run("to_sql"))]
    if dlt_python:
        peers.append(("dlt scd2", 10, run("dlt", python=dlt_python)))
        peers.append(("dlt scd2 from Arrow", 10, run("dlt arrow", python=dlt_python)))
    for peer, target, theirs in peers:
        for stage in STAGES:
            (our_time, our_wall), (their_time, their_wall) = ours[stage], theirs[stage]
            detail = f"{our_time:.2f} s against {their_time:.2f} s (wall: {our_wall:.2f}, {their_wall:.2f})"
            at_least(f"{database}, {stage}: {peer}", their_time / our_time, target, detail)
    million = run("civicflow", 1_000_000)
    for stage in STAGES:
        ratio, detail = million[stage][0] / ours[stage][0], f"{million[stage][0]:.1f} s"
        at_most(f"{database}, {stage}: a million rows over 100,000", ratio, 12, detail)
    at_most(
        f"{database}: memory for a million rows, the DataFrame included", million["memory"], 2, unit=" GB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--dlt-python", default=sys.executable)
    parser.add_argument("--database", choices=["sqlite", "postgres"])
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        print(json.dumps(measure(*arguments.measure)))
        return
    dlt_python = arguments.dlt_python if arguments.full else None
    if arguments.database != "postgres":
        compare("SQLite", None, dlt_python)
    if arguments.database != "sqlite":
        from tests.databases import running_postgres

        with running_postgres(durable=True) as postgres:
            compare("Postgres", postgres, dlt_python)


if __name__ == "__main__":
    main()
