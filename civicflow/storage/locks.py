"""Locks that end with their holder, however it dies: there is no lease to wait out.

Postgres holds one for a connection. SQLite means one machine, where a file lock does the same.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from civicflow.progress import log, stop_if_interrupted

# Without these, Postgres takes hours to notice that a holder's machine has lost power.
KEEPALIVE = "SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3"


@contextmanager
def try_lock(db: sa.Engine, name: str) -> Iterator[bool]:
    """Hold the lock if it is free, and tell whether it was."""
    digest = sha256(name.encode()).digest()[:8]
    if db.dialect.name == "sqlite":
        folder = Path(f"{db.url.database}-locks")
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = FileLock(folder / digest.hex(), blocking=False)
        with suppress(Timeout):
            lock.acquire()
        try:
            yield lock.is_locked
        finally:
            lock.release()
    else:
        with db.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            number = int.from_bytes(digest, signed=True)
            if got := bool(connection.scalar(sa.select(sa.func.pg_try_advisory_lock(number)))):
                connection.exec_driver_sql(KEEPALIVE)
            try:
                yield got
            finally:
                if got:
                    connection.invalidate()  # Closing releases the lock, and cannot fail as a query could.


@contextmanager
def wait_for_lock(db: sa.Engine, name: str, waiting: str = "") -> Iterator[None]:
    """Hold the lock as soon as it is free. `waiting` is logged if it is not."""
    for tries in count():
        with try_lock(db, name) as got:
            if got:
                yield
                return
        if waiting and not tries:
            log.info("%s", waiting)
        stop_if_interrupted(within=0.1)


def sign_of_life(db: sa.Engine, flow_run: str) -> AbstractContextManager[None]:
    """Held by the process that executes a flow run. A run that lacks it, and has not ended, has crashed."""
    return wait_for_lock(db, f"flow run {flow_run}")  # Someone may be asking `is_alive` just now.


def is_alive(db: sa.Engine, flow_run: str) -> bool:
    with try_lock(db, f"flow run {flow_run}") as got:
        return not got
