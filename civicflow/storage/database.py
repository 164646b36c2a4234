"""Opening, upgrading and copying the database, and transactions that are alike on SQLite and Postgres."""

import importlib
import os
import pkgutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError, PassingFault
from civicflow.saving import saving
from civicflow.settings import Settings

if TYPE_CHECKING:
    from alembic.config import Config


class UtcTime(sa.TypeDecorator[datetime]):
    """A moment, given with any time zone and returned in UTC. SQLite by itself would drop the zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


_SETTING = "Check CIVICFLOW_DATABASE_URL."
_RESTORE = "Restore it from a backup, or name another with CIVICFLOW_DATABASE_URL."
_SPACE = "Free some space, and run again: nothing stored is lost."
_RIGHTS = "Use a database and an account that may write."

# Faults are found by SQLite's result code (sqlite.org/rescode.html), or the start of Postgres's SQLSTATE.
_FAULTS: dict[str, tuple[type[CivicflowError], str]] = {
    "SQLITE_BUSY": (PassingFault, "Close the program that is writing to it, and run again."),
    "SQLITE_CANTOPEN": (InputError, "Check the path, and that its folder may be written."),
    "SQLITE_READONLY": (CivicflowError, "Make the file and its folder writable."),
    "SQLITE_NOTADB": (InputError, _RESTORE),
    "SQLITE_CORRUPT": (CivicflowError, _RESTORE),
    "SQLITE_FULL": (CivicflowError, _SPACE),
    "SQLITE_IOERR": (CivicflowError, "Check the disk and its free space, and run again."),
    "SQLITE_TOOBIG": (InputError, "Split the input."),
    "08": (PassingFault, "Check that the server is up, and run again."),
    "25006": (CivicflowError, _RIGHTS),
    "2BP01": (CivicflowError, "The source's columns have changed: drop your own views on it, and run again."),
    "3F000": (InputError, _RIGHTS),
    "40": (PassingFault, "Run again."),
    "42501": (CivicflowError, _RIGHTS),
    "53100": (CivicflowError, _SPACE),
    "53": (PassingFault, "Run again when the server is less busy."),
    "54": (InputError, "Leave some columns out, split the source in two, or use SQLite."),
    "57": (PassingFault, "Run again."),
}


def describe(url: sa.URL) -> str:
    """Name the database for a message. The query is left out, since it may hold a password."""
    if url.drivername == "sqlite":
        return str(url.database)
    return sa.URL.create(
        "postgresql", url.username, None, url.host, url.port, url.database
    ).render_as_string()


def explained(url: sa.URL, error: BaseException) -> CivicflowError | None:
    """Turn a driver's error into a message for users. Return None if it is a mistake in our own SQL."""
    code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
    fault = next((fault for start, fault in _FAULTS.items() if code.startswith(start)), None)
    cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip(" .")
    if "statement pooling" in cause or "query_wait_timeout" in cause:
        fault = InputError, "Have the pooler pool by transaction or session, with ten connections or more."
    elif not code and type(error).__module__.startswith("psycopg"):
        # The server was never reached, or is gone.
        turned_away = "FATAL" in str(error) and "database system" not in cause and "too many" not in cause
        if turned_away or "connection option" in cause or "no password" in cause:
            fault = InputError, _SETTING
        elif type(error).__name__ in ("OperationalError", "ConnectionTimeout"):
            fault = PassingFault, f"Check that the server is up. {_SETTING}"
    return fault and fault[0](f"Cannot use the database {describe(url)}: {cause}.\n{fault[1]}")


FORMAT = 3
FORMAT_TABLE = "civicflow_format"  # Another program may be using Alembic's usual name.
MIGRATIONS = Path(__file__).with_name("migrations")


def stored_format(connection: sa.Connection) -> str:
    """Return the number of the database's format, which is 0 for an empty one."""
    if not sa.inspect(connection).has_table(FORMAT_TABLE):
        return "0"
    return str(connection.exec_driver_sql(f"SELECT version_num FROM {FORMAT_TABLE}").scalar() or 0)


def is_behind(connection: sa.Connection) -> bool:
    """Tell whether the database needs an upgrade. One from a newer civicflow is refused."""
    stored = stored_format(connection)
    if not stored.isdecimal() or int(stored) > FORMAT:
        raise InputError(
            f"The database {describe(connection.engine.url)} has format {stored}, from a newer civicflow. "
            f"This one reads up to format {FORMAT}.\nUpgrade civicflow. The database was not touched."
        )
    return int(stored) < FORMAT


def upgrade(connection: sa.Connection) -> None:
    """Bring the database to the current format."""
    from alembic import command

    try:
        command.upgrade(alembic_config(connection), "head")
    except sa.exc.DBAPIError as error:
        if "already exists" not in (cause := str(error.orig)):
            raise
        raise InputError(
            f"The database {describe(connection.engine.url)} holds another program's tables: {cause}.\n"
            "Give civicflow a database of its own."
        ) from None


def alembic_config(connection: sa.Connection, **options: object) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "options": options})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


LOCK_WAIT_SECONDS = 600

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_unique",
        "ix": "%(table_name)s_%(column_0_N_name)s_index",
    }
)
_opening = threading.Lock()


def declared_tables() -> sa.MetaData:
    """Return all tables. Each is declared by the module that uses it."""
    for module in pkgutil.iter_modules([str(MIGRATIONS.parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return metadata


def open_database(settings: Settings | None = None) -> sa.Engine:
    """Open the database that the settings name, in the current format. A process shares one engine."""
    url = _url(settings) if settings else _url_in(Path.cwd(), frozenset(os.environ.items()))
    with _opening:
        return _open(url, os.getpid())  # A forked child must not share its parent's connections.


@contextmanager
def writing(db: sa.Engine, lock: str) -> Iterator[sa.Connection]:
    """Begin a transaction that reads and then writes. Those with the same `lock` take turns.

    `db.begin()` is enough for statements that only write.
    """
    with transaction(db) as connection:
        if db.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(lock.encode()))))
        yield connection


@contextmanager
def transaction(db: sa.Engine) -> Iterator[sa.Connection]:
    """Begin a transaction whose faults get plain messages, even where the driver is called directly."""
    try:
        with db.connect() as connection, connection.begin():
            yield connection
    except db.dialect.loaded_dbapi.Error as error:
        raise explained(db.url, error) or error from None


def upsert(connection: sa.Connection, table: sa.Table) -> Any:
    """Return an INSERT that takes `on_conflict_do_nothing` and `on_conflict_do_update`."""
    return importlib.import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


@lru_cache(1)
def _url_in(folder: Path, environment: frozenset[tuple[str, str]]) -> sa.URL:
    """Return the database's address. It is cached, since reading the settings is slow."""
    return _url(Settings())


def _url(settings: Settings) -> sa.URL:
    if not settings.database_url:
        try:
            return sa.URL.create("sqlite", database=str(settings.folder() / "civicflow.db"))
        except OSError as error:
            raise InputError(
                f"Cannot use the home {settings.home}: {error.strerror}. Set CIVICFLOW_HOME to another."
            ) from None
    given = settings.database_url.get_secret_value()
    with suppress(sa.exc.ArgumentError, ValueError):
        url = sa.make_url(given)
        # After an @ in a password, the rest of it would pass for the host, and so reach a message.
        if url.get_backend_name() in ("postgres", "postgresql") and given.count("@") < 2:
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
            return sa.URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))
    raise InputError(
        "CIVICFLOW_DATABASE_URL is not a database's address. Write sqlite:///FILE or "
        "postgresql://USER:PASSWORD@HOST/DATABASE, with %40 for an @ in the password."
    )


@cache
def _open(url: sa.URL, process: int) -> sa.Engine:
    engine = _sqlite(url) if url.drivername == "sqlite" else _postgres(url)

    @sa.event.listens_for(engine, "handle_error")
    def explain(context: sa.engine.ExceptionContext) -> None:
        if not context.is_pre_ping and (fault := explained(url, context.original_exception)):
            raise fault from None

    with engine.connect() as connection:
        behind = is_behind(connection)
    if behind:
        with writing(engine, "format") as connection:
            if is_behind(connection):  # Another process may have been quicker.
                upgrade(connection)
    if url.drivername == "sqlite":
        with suppress(CivicflowError):  # A read-only copy can still be read.
            _use_write_ahead_log(engine)
    return engine


def _sqlite(url: sa.URL) -> sa.Engine:
    path = Path(url.database or "")
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)  # It will hold personal data. SQLite gives its side files the same mode.
    except OSError as error:
        raise InputError(
            f"Cannot make the database {path}: {error.strerror}. Choose another place."
        ) from None
    # The driver begins a transaction at the first write. IMMEDIATE makes that wait its turn, never fail.
    options = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": "IMMEDIATE"}
    engine = sa.create_engine(url, connect_args=options, max_overflow=-1, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(driver: sqlite3.Connection, _: object) -> None:
        # With a write-ahead log, a commit then costs no flush, and still outlives the process.
        driver.execute("PRAGMA synchronous = NORMAL")
        driver.execute("PRAGMA wal_autocheckpoint = 8000")  # Each checkpoint waits for the disk.
        driver.execute("PRAGMA journal_size_limit = 64000000")  # This shrinks the log after a large load.
        driver.execute("PRAGMA foreign_keys = ON")

    return engine


def _postgres(url: sa.URL) -> sa.Engine:
    defaults = {"connect_timeout": "10", "application_name": "civicflow"}
    engine = sa.create_engine(
        url.set(query={**defaults, **url.query, "client_encoding": "utf8"}),
        isolation_level="READ COMMITTED",  # What is read after taking a lock must be the latest.
        connect_args={"prepare_threshold": None},  # A pooler would run a prepared statement elsewhere.
        pool_pre_ping=True,
        max_overflow=25,
        pool_timeout=LOCK_WAIT_SECONDS,
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def configure(driver: Any, _: object) -> None:
        driver.execute("SET TimeZone = UTC; SET DateStyle = ISO")  # PgBouncer carries both along.
        driver.commit()

    return engine


def _use_write_ahead_log(engine: sa.Engine) -> None:
    """Let readers and the writer work side by side. SQLite does not queue this, so it is retried."""
    for _ in range(500):
        with suppress(PassingFault), engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return
        time.sleep(0.01)


def compact(db: sa.Engine) -> bool:
    """Write a SQLite file anew, without what was deleted. Tell whether its log could be emptied as well."""
    if db.dialect.name != "sqlite":
        return False
    with db.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        # A reader may stay for as long as it likes, so the wait for it is short.
        connection.exec_driver_sql("PRAGMA busy_timeout = 10000")
        is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {LOCK_WAIT_SECONDS * 1000}")
    return not is_busy


def back_up(db: sa.Engine, path: Path) -> None:
    """Copy a SQLite database as it is at one moment."""
    if db.dialect.name != "sqlite":
        raise InputError(
            f"Postgres has its own tool. Run: pg_dump --format=custom --file={path} {describe(db.url)}"
        )
    if path.exists():
        raise InputError(f"{path} exists, and a backup replaces nothing. Choose another name.")
    with saving(path) as draft, db.connect() as connection:
        connection.exec_driver_sql("VACUUM INTO ?", (str(draft.absolute()),))
