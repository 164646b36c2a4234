"""Messages on their way to the desk, and the rows that watches have found."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from civicflow.storage.database import UtcTime, metadata, upsert

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("occasion", sa.Text, nullable=False, unique=True),  # So that no occasion is told twice.
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("about", sa.String(16), nullable=False),  # failure, change, quiet or watch
    sa.Column("subject", sa.JSON, nullable=False),  # JSON, since Postgres refuses a NUL in text.
    sa.Column("body", sa.JSON, nullable=False),
    sa.Column("created", UtcTime, nullable=False),
    sa.Column("due", UtcTime, index=True),  # When to try next. Null once every address has it.
    sa.Column("delivered", sa.JSON, nullable=False),  # A short digest of each address that took it.
    sa.Column("tries", sa.Integer, nullable=False),
    sa.Column("refusal", sa.Text),
)

alerts = sa.Table(
    "alerts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("watch", sa.Text, nullable=False),
    sa.Column("row", sa.String(16), nullable=False),  # A digest of all the row's values.
    sa.Column("run", sa.ForeignKey("runs.id"), nullable=False),
    sa.Column("shown", sa.JSON, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("key", sa.JSON, nullable=False),  # The source's record, as COLUMN=VALUE; empty if not known.
    sa.Column("created", UtcTime, nullable=False),
    sa.UniqueConstraint("study", "watch", "row"),
)

watches = sa.Table(
    "watches",
    metadata,
    sa.Column("study", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("origins", sa.String(64), primary_key=True),  # A digest of its sources' origins.
    sa.Column("run", sa.Integer, nullable=False),
    sa.Column("seen", sa.LargeBinary, nullable=False),  # Parquet: two digests of each row in that run.
)


def put(connection: sa.Connection, occasion: str, study: str, about: str, subject: str, body: str) -> None:
    """Queue a message, unless there is one for this occasion."""
    now = datetime.now(UTC)
    row = {"occasion": occasion, "study": study, "about": about, "subject": subject, "body": body}
    insert = upsert(connection, messages).values(**row, created=now, due=now, delivered=[], tries=0)
    connection.execute(insert.on_conflict_do_nothing())


def waiting(db: sa.Engine) -> list[sa.Row[Any]]:
    """Return the messages that some address still lacks, the oldest first."""
    with db.connect() as connection:
        query = messages.select().where(messages.c.due.is_not(None)).order_by(messages.c.id)
        return list(connection.execute(query))


def update(db: sa.Engine, message: int, **values: object) -> None:
    with db.begin() as connection:
        connection.execute(messages.update().where(messages.c.id == message).values(values))


def last_look(connection: sa.Connection, study: str, name: str, origins: str) -> sa.Row[Any] | None:
    """Return what a watch saw in its last run on these origins."""
    return connection.execute(watches.select().filter_by(study=study, name=name, origins=origins)).first()


def note_look(connection: sa.Connection, study: str, name: str, origins: str, run: int, seen: bytes) -> None:
    """Record what a watch has seen in this run."""
    insert = upsert(connection, watches).values(study=study, name=name, origins=origins, run=run, seen=seen)
    key = ["study", "name", "origins"]
    connection.execute(insert.on_conflict_do_update(index_elements=key, set_={"run": run, "seen": seen}))


def add_alerts(connection: sa.Connection, rows: Sequence[dict[str, Any]]) -> list[sa.Row[Any]]:
    """Store the rows that have not been sent before, and return those."""
    if not rows:
        return []
    insert = upsert(connection, alerts).values(created=datetime.now(UTC)).on_conflict_do_nothing()
    return sorted(connection.execute(insert.returning(alerts.c.id, alerts.c.shown), rows), key=lambda a: a.id)


def find_alerts(db: sa.Engine, limit: int | None = None, **which: object) -> list[sa.Row[Any]]:
    """Return the alerts with these column values, the newest first."""
    with db.connect() as connection:
        query = alerts.select().filter_by(**which).order_by(alerts.c.id.desc()).limit(limit)
        return list(connection.execute(query))
