"""Locks that end with their holder, however it dies: there is no lease to wait out.

SQLite means one machine, where a file lock does the job. Postgres holds a lock for one open transaction,
which is the one thing that a pooler such as PgBouncer keeps on one connection.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa
from filelock import FileLock, Timeout

from civicflow.errors import CivicflowError, PassingFault
from civicflow.progress import log, stop_if_interrupted
from civicflow.storage.database import metadata, upsert

SECONDS_BETWEEN_CHECKS = 0.5
SECONDS_TO_COME_BACK = 5.0
"""How long a holder that lost its connection, as in a restart of the server, has to take its lock again."""
# Without these, Postgres takes hours to notice that a holder's machine has lost power.
_KEEPALIVE = "; ".join(f"SET LOCAL tcp_keepalives_{n}" for n in ("idle = 30", "interval = 10", "count = 3"))

# A holder deletes its row when it lets go. So a row beside a free lock means a crash or a lost connection.
lock_holders = sa.Table(
    "lock_holders",
    metadata,
    sa.Column("lock", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("holder", sa.String(32), nullable=False),
)


@contextmanager
def try_lock(db: sa.Engine, name: str) -> Iterator[bool]:
    """Hold the lock if it is free, and tell whether it was."""
    lock = FileLock(_file(db, name), blocking=False) if db.name == "sqlite" else _PostgresLock(db, name)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def wait_for_lock(db: sa.Engine, name: str, waiting: str = "") -> Iterator[None]:
    """Hold the lock as soon as it is free. `waiting` is logged if it is not."""
    for tries in count():
        with ExitStack() as stack:
            got = False
            with suppress(*[PassingFault] * bool(tries)):  # Whoever is waiting can wait out a restart too.
                got = stack.enter_context(try_lock(db, name))
            if got:
                yield
                return
        if waiting and not tries:
            log.info("%s", waiting)
        stop_if_interrupted(within=0.1)


@contextmanager
def sign_of_life(db: sa.Engine, flow_run: str) -> Iterator[None]:
    """Show that this process is executing a flow run. An unfinished one without the sign has crashed."""
    with wait_for_lock(db, f"flow run {flow_run}"):  # Someone may be asking `is_alive` just now.
        try:
            yield
        finally:
            remove_sign(db, flow_run)


def is_alive(db: sa.Engine, flow_run: str) -> bool:
    """Tell whether any process is executing this flow run."""
    if db.name == "sqlite" and not _file(db, f"flow run {flow_run}").exists():
        return False
    with try_lock(db, f"flow run {flow_run}") as got:
        return not got


def remove_sign(db: sa.Engine, flow_run: str) -> None:
    """Delete the lock file of a flow run that is over."""
    if db.name == "sqlite":
        with suppress(OSError):
            _file(db, f"flow run {flow_run}").unlink()


class _PostgresLock:
    """An advisory lock, and a thread that takes it again whenever its connection is lost."""

    def __init__(self, db: sa.Engine, name: str) -> None:
        self._db, self._name, self._holder = db, name, uuid4().hex
        self._number = int.from_bytes(_digest(name), signed=True)
        self._connection: sa.Connection | None = None
        self._released, self._keeper = threading.Event(), threading.Thread(target=self._keep, daemon=True)
        self.is_locked = False

    def acquire(self) -> None:
        try:
            if self._take() and self._recorded_holder():
                self._drop()
                stop_if_interrupted(within=SECONDS_TO_COME_BACK)
                self._take()
            if self._connection:
                with self._db.begin() as connection:
                    insert = upsert(connection, lock_holders).values(lock=self._number, holder=self._holder)
                    connection.execute(
                        insert.on_conflict_do_update(index_elements=["lock"], set_={"holder": self._holder})
                    )
                self._keeper.start()
                self.is_locked = True
        except BaseException:
            self._drop()
            raise

    def release(self) -> None:
        if self.is_locked:
            self._released.set()
            self._keeper.join()
            with suppress(CivicflowError), self._db.begin() as connection:
                connection.execute(lock_holders.delete().filter_by(lock=self._number, holder=self._holder))
            self._drop()

    def _keep(self) -> None:
        while not self._released.wait(SECONDS_BETWEEN_CHECKS):
            try:
                if self._connection:
                    self._connection.exec_driver_sql("SELECT 1")
                elif self._recorded_holder() != self._holder:
                    log.warning(
                        "The database was out of reach, and the lock on %s has passed to another run.",
                        self._name,
                    )
                    return
                elif self._take() and self._recorded_holder() != self._holder:
                    self._drop()
            except (CivicflowError, sa.exc.SQLAlchemyError):
                self._drop()

    def _take(self) -> bool:
        self._connection = self._db.connect()
        if self._connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(self._number))):
            self._connection.exec_driver_sql(_KEEPALIVE)
        else:
            self._drop()
        return self._connection is not None

    def _drop(self) -> None:
        connection, self._connection = self._connection, None
        with suppress(CivicflowError, sa.exc.SQLAlchemyError):  # A connection that is lost holds no lock.
            if connection:
                connection.close()

    def _recorded_holder(self) -> str | None:
        with self._db.connect() as connection:
            holder: str | None = connection.scalar(
                sa.select(lock_holders.c.holder).filter_by(lock=self._number)
            )
        return holder


def _digest(name: str) -> bytes:
    return sha256(name.encode()).digest()[:8]


def _file(db: sa.Engine, name: str) -> Path:
    folder = Path(f"{db.url.database}-locks")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder / _digest(name).hex()
