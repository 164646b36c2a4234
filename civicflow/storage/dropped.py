"""Why a run's report is no longer stored."""

import sqlalchemy as sa

from civicflow.storage.database import metadata, upsert

dropped_reports = sa.Table(
    "dropped_reports",
    metadata,
    sa.Column("run", sa.ForeignKey("runs.id"), primary_key=True),
    sa.Column("cause", sa.Text, nullable=False),
)


def note(connection: sa.Connection, run: int, cause: str) -> None:
    connection.execute(
        upsert(connection, dropped_reports).values(run=run, cause=cause).on_conflict_do_nothing()
    )


def cause(db: sa.Engine, run: int) -> str | None:
    """Return a sentence for whoever asks for the report, or None if it was not dropped."""
    with db.connect() as connection:
        found: str | None = connection.scalar(sa.select(dropped_reports.c.cause).filter_by(run=run))
    return found
