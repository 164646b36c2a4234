"""Storing 100,000 x 37 generated rows with their history, again with 1% changed, and again unchanged.

    python -m benchmarks.storage [--full] [--peers FOLDER] [--database sqlite|postgres]

The peers do the same work: a script that hashes rows with pandas and writes only the changed ones with
`to_sql`, through the usual driver and through ADBC, and dlt's scd2 merge, given Arrow. Every side starts from
the same DataFrame, and runs five times, each in a new process on a new database. Processor time includes the
Postgres server's. --full adds dlt and a million rows. --peers names a folder that holds dlt and ADBC.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa

from benchmarks.targets import at_least, at_most

STAGES = ["first load", "reload, 1% changed", "reload, unchanged"]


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


def with_script(url: str, folder: Path, adbc: bool = False):
    """Versions as a competent user keeps them by hand. It records no evidence, order or former types."""
    if url.startswith("sqlite"):
        driver = import_module("adbc_driver_sqlite.dbapi" if adbc else "sqlite3")
        connection = driver.connect(url.removeprefix("sqlite:///"))
    else:
        connection = import_module("adbc_driver_postgresql.dbapi").connect(url)
    loads = count(1)

    def store(rows):
        load = next(loads)
        hashes = pd.util.hash_pandas_object(rows, index=False).to_numpy().view(np.int64)
        if load > 1:
            known = pd.read_sql("SELECT hash FROM plain WHERE valid_to = 0", connection)["hash"]
            gone = ",".join(map(str, known[~known.isin(hashes)])) or "NULL"
            with closing(connection.cursor()) as cursor:
                cursor.execute(f"UPDATE plain SET valid_to = {load} WHERE valid_to = 0 AND hash IN ({gone})")
            is_new = ~pd.Series(hashes).isin(known).to_numpy()
            rows, hashes = rows[is_new], hashes[is_new]
        versions = rows.assign(hash=hashes, valid_from=load, valid_to=0)
        if len(versions):
            versions.to_sql("plain", connection, if_exists="append", index=False)
        connection.commit()

    return store, "plain WHERE valid_to = 0"


def with_dlt(url: str, folder: Path):
    """Arrow tables are dlt's quickest input, and need a hash to be added."""
    os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "RUNTIME__LOG_LEVEL": "ERROR"}
    import dlt
    from dlt.sources.helpers.transform import add_row_hash_to_table

    on_sqlite = url.startswith("sqlite")
    destination = dlt.destinations.sqlalchemy(url) if on_sqlite else dlt.destinations.postgres(url)
    pipeline = dlt.pipeline("bench", str(folder), destination=destination, dataset_name="main")
    how = {"disposition": "merge", "strategy": "scd2", "row_version_column_name": "hash"}

    def store(rows):
        resource = dlt.resource([pa.table(rows)], name="plain", write_disposition=how)
        pipeline.run(
            resource.add_map(add_row_hash_to_table("hash")), loader_file_format=None if on_sqlite else "csv"
        )

    return store, "main.plain WHERE _dlt_valid_to IS NULL"


SIDES = {
    "civicflow": with_civicflow,
    "a script, sqlite3": with_script,
    "a script, ADBC": partial(with_script, adbc=True),
    "dlt": with_dlt,
}


def processor_time(server: int) -> float:
    """Return the seconds used by this process, and by the server with its children, living or ended."""
    total = time.process_time()
    for process in [root := psutil.Process(server), *root.children(recursive=True)] if server else []:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total + sum(os.times()[2:4])


def measure(side: str, url: str, folder: str, size: int, server: int) -> dict:
    import sqlalchemy as sa

    store, current = SIDES[side](url, Path(folder))
    rows, figures = generated(size), {}
    for stage in STAGES:
        started = processor_time(server), time.perf_counter()
        store(rows)
        clock = time.perf_counter() - started[1]
        figures[stage] = processor_time(server) - started[0], clock
        total = int(rows["count_1"].sum())
        rows.loc[::100, "count_1"] += stage == STAGES[0]
    with sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:")).connect() as connection:
        stored = connection.exec_driver_sql(f"SELECT count(*), sum(count_1) FROM {current}").one()
    assert stored == (size, total), f"{side} stored {stored}, not {size, total}"
    return figures


def in_new_process(postgres, peers: str, side: str, rows: int = 100_000) -> dict:
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        url = stack.enter_context(postgres.database()) if postgres else f"sqlite:///{folder}/bench.db"
        job = json.dumps([side, url, folder, rows, postgres.process.pid if postgres else 0])
        command = [sys.executable, "-m", "benchmarks.storage", "--peers", peers, "--measure", job]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def compare(database: str, postgres, peers: str, full: bool) -> None:
    run = partial(in_new_process, postgres, peers)
    sides = [side for side in SIDES if (full or side != "dlt") and not (postgres and "sqlite3" in side)]
    rounds = [{side: run(side) for side in sides} for _ in range(5)]
    for stage in STAGES:
        medians = {side: np.median([figures[side][stage] for figures in rounds], axis=0) for side in sides}
        ours = medians.pop("civicflow")
        for side, theirs in medians.items():
            detail = f"{ours[0]:.2f} s against {theirs[0]:.2f} s of processor time"
            detail += f"; by the clock {ours[1]:.2f} against {theirs[1]:.2f}: {theirs[1] / ours[1]:.1f}x"
            at_least(f"{database}, {stage}: {side}", theirs[0] / ours[0], 2, detail)
    if not full:
        return
    million = run("civicflow", 1_000_000)
    for stage in STAGES:
        ratio = million[stage][0] / np.median([figures["civicflow"][stage][0] for figures in rounds])
        at_most(f"{database}, {stage}: ten times the rows", ratio, 12, f"{million[stage][0]:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--peers", default="")
    parser.add_argument("--database", choices=["sqlite", "postgres"])
    parser.add_argument("--measure", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    sys.path.append(arguments.peers)
    if arguments.measure:
        print(json.dumps(measure(*arguments.measure)))
        return
    if arguments.database != "postgres":
        compare("SQLite", None, arguments.peers, arguments.full)
    if arguments.database != "sqlite":
        from tests.databases import running_postgres

        with running_postgres(durable=True) as postgres:
            compare("Postgres", postgres, arguments.peers, arguments.full)


if __name__ == "__main__":
    main()
