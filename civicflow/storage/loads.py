"""The tables that say which datasets exist, and what each looked like after each load."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from civicflow.storage.blobs import blobs
from civicflow.storage.database import UtcTime, metadata
from civicflow.tables.columns import fold

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("view_name", sa.Text, nullable=False, unique=True),
    sa.Column("fields", sa.JSON, nullable=False),
    sa.UniqueConstraint("study", "source", "origin"),
)

loads = sa.Table(
    "loads",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("dataset", sa.ForeignKey(datasets.c.id), nullable=False, index=True),
    sa.Column("run", sa.Integer, nullable=False),
    sa.Column("loaded_at", UtcTime, nullable=False),
    sa.Column("reading", sa.Boolean, nullable=False),
    sa.Column("rows", sa.Integer, nullable=False),
    sa.Column("added", sa.Integer, nullable=False),
    sa.Column("changed", sa.Integer, nullable=False),
    sa.Column("removed", sa.Integer, nullable=False),
    sa.Column("digest", sa.String(64), nullable=False),
    sa.Column("key", sa.JSON, nullable=False),
    sa.Column("layout", sa.JSON, nullable=False),
    sa.Column("row_order", sa.ForeignKey(blobs.c.digest), nullable=False),
)


@dataclass(frozen=True)
class Load:
    """What a load did."""

    id: int
    rows: int
    """The number of current rows afterwards."""
    added: int
    changed: int
    removed: int
    digest: str
    """A digest of the current rows, with their order and their columns' names and types."""
    repeats: int = 0
    """The number of rows that were left out beforehand, because they repeated an earlier row exactly."""

    @property
    def changes(self) -> int:
        return self.added + self.changed + self.removed


class StoredColumn(NamedTuple):
    name: str
    kind: str
    field: str
    """Its name in the table of versions."""


def named(columns: Iterable[StoredColumn], names: Iterable[str]) -> list[StoredColumn]:
    """Return the columns with these names, in any spelling."""
    wanted = {fold(name) for name in names}
    return [column for column in columns if fold(column.name) in wanted]


@dataclass(frozen=True)
class State:
    """A dataset just after one load."""

    load: int
    dataset: int
    run: int
    loaded_at: datetime
    reading: bool
    """Archived pages were parsed again, so a difference is in how they were read, not at the site."""
    key: list[str]
    columns: list[StoredColumn]
    row_order: str


def states(connection: sa.Connection, *where: Any, limit: int | None = None) -> list[State]:
    """Return the loads that meet the conditions, newest first."""
    query = sa.select(loads).where(*where).order_by(loads.c.id.desc()).limit(limit)
    return [
        State(
            load=row.id,
            dataset=row.dataset,
            run=row.run,
            loaded_at=row.loaded_at,
            reading=row.reading,
            key=row.key,
            columns=[StoredColumn(*column) for column in row.layout],
            row_order=row.row_order,
        )
        for row in connection.execute(query)
    ]


def latest(connection: sa.Connection, *where: Any) -> State | None:
    return next(iter(states(connection, *where, limit=1)), None)
