"""The tables that say which datasets exist, and what each looked like after each load."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from civicflow.storage.blobs import blobs
from civicflow.storage.database import UtcTime, metadata
from civicflow.storage.dataset import Dataset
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
    sa.Column("ignore", sa.JSON(none_as_null=True)),
    sa.Column("held", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("imported", sa.Text),
    sa.Column("stale", sa.JSON(none_as_null=True)),
    # For each field that this load rewrote in place, the blob of the values that it had before.
    sa.Column("overwritten", sa.JSON(none_as_null=True)),
)
POSITION = sa.tuple_(loads.c.loaded_at, loads.c.id)
"""A load's place in its history. An import or an accepted crawl may come before loads with lower ids."""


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
    """The number of rows that were left out beforehand, as exact repeats or as forgotten."""

    @property
    def changes(self) -> int:
        return self.added + self.changed + self.removed

    @property
    def summary(self) -> str:
        counts = [f"{n:,} {what}" for what in ("added", "changed", "removed") if (n := getattr(self, what))]
        return ", ".join(counts) or "no change"


class StoredColumn(NamedTuple):
    """A column of a dataset, with its type and the field that holds it."""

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
    """Whether archived pages were parsed again, so that a difference need not be a change at the site."""
    held: bool
    """Whether it was stored only when a person accepted its drift."""
    imported: str | None
    """The file or commit that it was imported from."""
    key: list[str]
    ignore: list[str]
    columns: list[StoredColumn]
    row_order: str
    digest: str
    stale: dict[str, str] | None
    """For each version whose details could not be fetched, by its id, the first day on which that was so."""

    @classmethod
    def of(cls, row: sa.Row[Any]) -> "State":
        values = {name: value for name, value in row._asdict().items() if name in cls.__annotations__}
        values.update(load=row.id, columns=[StoredColumn(*c) for c in row.layout], ignore=row.ignore or [])
        return cls(**values)

    @property
    def position(self) -> tuple[datetime, int]:
        return self.loaded_at, self.load


def states(connection: sa.Connection, *where: Any, limit: int | None = None) -> list[State]:
    """Return the loads that meet the conditions, newest first."""
    query = sa.select(loads).where(*where).order_by(loads.c.loaded_at.desc(), loads.c.id.desc())
    return [State.of(row) for row in connection.execute(query.limit(limit))]


def previous(connection: sa.Connection, state: State) -> State | None:
    """Return the load that this one's changes are counted from.

    That is the last load of another run. No run has reported what an accepted crawl changed, so the next run
    counts those changes as its own.
    """
    earlier = [loads.c.dataset == state.dataset, state.position > POSITION]
    if not (state.held or state.imported):
        earlier += [loads.c.run != state.run, ~loads.c.held]
    return latest(connection, *earlier)


def latest(connection: sa.Connection, *where: Any) -> State | None:
    """Return the newest load that meets the conditions."""
    return next(iter(states(connection, *where, limit=1)), None)


def refreshed(connection: sa.Connection, load: Load) -> Load:
    """Return a load's figures as they are now. They change when earlier collections are stored before it."""
    figures = sa.select(*loads.c["rows", "added", "changed", "removed", "digest"]).filter_by(id=load.id)
    return replace(load, **connection.execute(figures).one()._asdict())


def last_load(connection: sa.Connection, dataset: Dataset) -> State | None:
    """Return a dataset's newest load, if it has any."""
    number = sa.select(datasets.c.id).filter_by(**asdict(dataset)).scalar_subquery()
    return latest(connection, loads.c.dataset == number)


def losses(connection: sa.Connection, last: State | None, most: int) -> list[tuple[int, int]]:
    """Return the rows before, and the rows retired by, each recent load that found a change at the site."""
    if last is None:
        return []
    row = loads.c
    query = sa.select(row.rows - row.added + row.removed, row.removed).order_by(row.loaded_at.desc())
    query = query.where(row.dataset == last.dataset, ~row.reading, row.added + row.changed + row.removed > 0)
    return [(before, retired) for before, retired in connection.execute(query.limit(most))]
