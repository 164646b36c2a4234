"""Runs, what became of their steps, and the records of Prefect's cache."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from civicflow.storage import blobs
from civicflow.storage.database import UtcTime, metadata, upsert
from civicflow.storage.locks import is_alive

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False, index=True),
    sa.Column("snapshot", sa.String(64), nullable=False),
    sa.Column("options", sa.JSON, nullable=False),
    sa.Column("served", sa.Boolean, nullable=False),  # Started by a schedule or the UI, not by the command.
    sa.Column("flow_run", sa.String(36), index=True),
    sa.Column("state", sa.String(16), nullable=False),  # done, or one of UNFINISHED and CUT_SHORT
    sa.Column("message", sa.JSON),
    sa.Column("started", UtcTime, nullable=False),
    sa.Column("finished", UtcTime),
    sa.Column("outputs", sa.JSON(none_as_null=True)),  # For each file of the report, its parts' digests.
    sa.Column("name", sa.JSON(none_as_null=True)),  # As it was typed in Prefect's UI.
    sa.Column("given", sa.JSON(none_as_null=True)),  # The parameters and inputs that were set, as text.
    # Null for a regular run. For a trial, the sources that it does not collect as a regular run does.
    sa.Column("trial", sa.JSON(none_as_null=True)),
)
LARGEST_ID = 2**31 - 1
UNFINISHED = ("waiting", "running")
CUT_SHORT = ("failed", "crashed", "cancelled", "paused")
REGULAR = runs.c.trial.is_(None)

steps = sa.Table(
    "steps",
    metadata,
    sa.Column("run", sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("state", sa.String(16), nullable=False),  # done, reused, skipped or failed
    sa.Column("message", sa.JSON),  # JSON, since it may quote a NUL, which Postgres refuses in text
    sa.Column("result", sa.String(64)),  # Readable only by the version that wrote it.
    sa.Column("changes", sa.Integer),  # How many records a source added, changed or removed.
    sa.Column("table", sa.String(64)),  # A revised step's rows as Parquet, for later runs to compare with.
)

dropped_reports = sa.Table(
    "dropped_reports",
    metadata,
    sa.Column("run", sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("cause", sa.Text, nullable=False),
)

cached_steps = sa.Table(
    "cached_steps",
    metadata,
    sa.Column("key", sa.String(64), primary_key=True),
    sa.Column("record", sa.LargeBinary, nullable=False),  # Prefect's JSON, which holds digests and no rows.
    sa.Column("written", UtcTime, nullable=False),  # Or last used: pruning goes by it.
)

applied_corrections = sa.Table(
    "applied_corrections",
    metadata,
    sa.Column("run", sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("step", sa.Text, primary_key=True),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("corrections", sa.JSON, nullable=False),
)


def register(connection: sa.Connection, **row: object) -> int:
    insert = runs.insert().values(**row, state="waiting", started=datetime.now(UTC))
    run: int = connection.execute(insert.returning(runs.c.id)).scalar_one()
    return run


def find(db: sa.Engine, *where: Any, limit: int | None = None, skip: int = 0) -> list[sa.Row[Any]]:
    """Return the runs that meet the conditions, the newest first."""
    query = runs.select().where(*where).order_by(runs.c.id.desc()).limit(limit).offset(skip)
    with db.connect() as connection:
        return list(connection.execute(query))


def get(db: sa.Engine, run: int) -> sa.Row[Any]:
    (row,) = find(db, runs.c.id == run)
    return row


def of_flow_run(db: sa.Engine, flow_run: object) -> list[sa.Row[Any]]:
    """Return the runs that one of Prefect's flow runs has registered."""
    return find(db, runs.c.flow_run == str(flow_run))


def last_of_each_study(db: sa.Engine) -> list[sa.Row[Any]]:
    return find(db, runs.c.id.in_(sa.select(sa.func.max(runs.c.id)).group_by(runs.c.study)))


def latest(db: sa.Engine, study: str) -> sa.Row[Any] | None:
    """Return a study's last finished run that was no trial of another file or parameter."""
    found = find(db, runs.c.study == study, runs.c.state == "done", REGULAR, limit=1)
    return found[0] if found else None


def state_of(db: sa.Engine, row: sa.Row[Any]) -> str:
    """Return a run's state. An unfinished run whose process is gone has crashed."""
    if row.state in UNFINISHED and not (row.flow_run and is_alive(db, row.flow_run)):
        state: str = get(db, row.id).state  # It may have ended since it was read.
        return "crashed" if state in UNFINISHED else state
    return str(row.state)


def update(db: sa.Engine, run: int, **values: object) -> None:
    with db.begin() as connection:
        connection.execute(runs.update().where(runs.c.id == run).values(values))


def begin(db: sa.Engine, run: int) -> None:
    """Mark a run as running, and drop the failures of an earlier try."""
    update(db, run, state="running", message=None, finished=None, outputs=None)
    with db.begin() as connection:
        connection.execute(steps.delete().where(steps.c.run == run, steps.c.state == "failed"))


def finish(db: sa.Engine, run: int, state: str, message: str | None = None) -> None:
    update(db, run, state=state, message=message, finished=datetime.now(UTC))


def drop_report(connection: sa.Connection, run: int, cause: str) -> None:
    """Let go of a run's report and tables. `cause` is a sentence for whoever asks for them."""
    connection.execute(runs.update().filter_by(id=run).values(outputs=None))
    connection.execute(
        upsert(connection, dropped_reports).values(run=run, cause=cause).on_conflict_do_nothing()
    )


def why_dropped(db: sa.Engine, run: int) -> str | None:
    """Say why a run's report is no longer stored, or return None if it was not dropped."""
    with db.connect() as connection:
        cause: str | None = connection.scalar(sa.select(dropped_reports.c.cause).filter_by(run=run))
    return cause


def steps_of(db: sa.Engine, run: int) -> list[sa.Row[Any]]:
    with db.connect() as connection:
        return list(connection.execute(steps.select().where(steps.c.run == run).order_by(steps.c.name)))


def last_change(db: sa.Engine, study: str, source: str, *where: Any) -> sa.Row[Any] | None:
    """Return the last run that found this source changed."""
    changed = sa.select(steps.c.run).where(steps.c.name == source, steps.c.changes > 0)
    found = find(db, runs.c.study == study, runs.c.id.in_(changed), *where, limit=1)
    return found[0] if found else None


def record_step(db: sa.Engine, run: int, name: str, state: str, **values: object) -> None:
    """Record a step's outcome, in place of that of an earlier try."""
    with db.begin() as connection:
        connection.execute(steps.delete().where(steps.c.run == run, steps.c.name == name))
        connection.execute(steps.insert().values(run=run, name=name, state=state, **values))


def has_result(db: sa.Engine, digest: str) -> bool:
    with db.connect() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(blobs.blobs.c.digest == digest))))


def read_cached(db: sa.Engine, key: str) -> bytes | None:
    """Return Prefect's record of a cached step, and note that it was used."""
    used = cached_steps.update().filter_by(key=key).values(written=datetime.now(UTC))
    with db.begin() as connection:
        record: bytes | None = connection.scalar(used.returning(cached_steps.c.record))
    return record


def write_cached(db: sa.Engine, key: str, record: bytes) -> None:
    values = {"record": record, "written": datetime.now(UTC)}
    with db.begin() as connection:
        insert = upsert(connection, cached_steps).values(key=key, **values)
        connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=values))


def earlier_tables(connection: sa.Connection, study: str, name: str, before_run: int) -> list[sa.Row[Any]]:
    """Return the digests of the snapshot and of this step's table in each earlier run, the newest first."""
    query = (
        sa.select(runs.c.snapshot, steps.c.table)
        .join(runs)
        .where(runs.c.study == study, steps.c.name == name, steps.c.run < before_run)
        .where(steps.c.table.is_not(None))
        .order_by(steps.c.run.desc())
    )
    return list(connection.execute(query))


def last_table(db: sa.Engine, study: str, name: str) -> bytes | None:
    """Return the rows that this analysis gave when the study last ran it."""
    with db.connect() as connection:
        found = earlier_tables(connection, study, name, LARGEST_ID)
        return blobs.get(connection, found[0].table) if found else None


def record_corrections(
    db: sa.Engine, run: int, step: str, source: str, applied: list[dict[str, Any]]
) -> None:
    """Keep the corrections that a step applied to a source, for `civicflow trace`."""
    table = applied_corrections
    with db.begin() as connection:
        connection.execute(table.delete().where(table.c.run == run, table.c.step == step))
        connection.execute(table.insert().values(run=run, step=step, source=source, corrections=applied))
