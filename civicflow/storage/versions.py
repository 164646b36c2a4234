"""A dataset's table of versions: one row for each version of a record, valid from one load until another.

Its fields are named c1, c2, ..., so no database cuts or merges a name. A column has one field for each type
that it has had, and a version fills those under which it was current. Only cells whose difference is no
change, such as those of an ignored column, are rewritten in place, and their earlier values are set aside.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.storage import blobs, bulk, cells
from civicflow.storage.loads import POSITION, State, StoredColumn, datasets, loads
from civicflow.tables.columns import fold
from civicflow.tables.keys import ARROW_TYPES, TEXT

Ids = NDArray[np.integer]

MOST_FIELDS = 1_500  # Postgres allows a table 1,600 columns, and SQLite 2,000.
FINGERPRINT = StoredColumn("fingerprint", "text", "fingerprint")
VALID_FROM = StoredColumn("valid_from", "integer", "valid_from")
VALID_TO = StoredColumn("valid_to", "integer", "valid_to")
PAGES = [StoredColumn("list_page", "integer", "list_page"), StoredColumn("page", "integer", "page")]

_SQL_TYPES: dict[str, sa.types.TypeEngine] = {  # type: ignore[type-arg]
    "text": sa.Text(),
    "integer": sa.BigInteger(),
    "number": sa.Double(),
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "datetime": sa.DateTime(),
    "utc datetime": sa.DateTime(timezone=True),
}


class Versions:
    """Reads and writes the versions of one dataset."""

    def __init__(self, connection: sa.Connection, dataset: int) -> None:
        self.connection, self.dataset, self.table = connection, dataset, f"versions_{dataset}"

    def create(self) -> None:
        self.connection.exec_driver_sql(
            f"CREATE TABLE {self.table} (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL, "
            "valid_from INTEGER NOT NULL, valid_to INTEGER, list_page BIGINT, page BIGINT)"
        )

    def columns_for(self, schema: pa.Schema) -> list[StoredColumn]:
        """Return the field that holds each of these columns. Missing fields are added."""
        mine = datasets.c.id == self.dataset
        known = self.connection.execute(sa.select(datasets.c.fields).where(mine)).scalar_one()
        numbers = {(name, kind): number for number, (name, kind) in enumerate(known, 1)}
        columns = []
        for column in schema:
            kind = cells.KIND_OF[column.type]
            number = numbers.setdefault((fold(column.name), kind), len(numbers) + 1)
            columns.append(StoredColumn(column.name, kind, f"c{number}"))
        if len(numbers) > MOST_FIELDS:
            raise InputError(
                f"This source would have {len(numbers):,} columns, its former ones included, and the most is "
                f"{MOST_FIELDS:,}. Leave some out, or split it in two."
            )
        for number, (_, kind) in list(enumerate(numbers, 1))[len(known) :]:
            sql_type = _SQL_TYPES[kind].compile(self.connection.dialect)
            self.connection.exec_driver_sql(f"ALTER TABLE {self.table} ADD COLUMN c{number} {sql_type}")
        if len(numbers) > len(known):
            self.connection.execute(datasets.update().where(mine).values(fields=list(numbers)))
        return columns

    def all_ids(self) -> Ids:
        return np.asarray(
            bulk.select(self.connection, self.table, pa.schema({"id": pa.int64()}), "id > 0")[0]
        )

    def last_id(self) -> int:
        return self.connection.exec_driver_sql(f"SELECT max(id) FROM {self.table}").scalar() or 0

    def get(self, ids: Ids, columns: Sequence[StoredColumn]) -> pa.Table:
        """Return these columns of these versions, in the order given."""
        schema = pa.schema([(column.field, ARROW_TYPES[column.kind]) for column in columns])
        if not len(ids) or not columns:
            return pa.table({"id": ids}).select([]) if not columns else _named(schema.empty_table(), columns)
        parts = []
        for some in _in_slices(ids):
            rising = np.sort(some)
            found = pa.concat_tables(
                bulk.select(self.connection, self.table, schema, w) for w in _conditions(rising)
            )
            parts.append(found if np.array_equal(some, rising) else found.take(np.searchsorted(rising, some)))
        return _named(pa.concat_tables(parts), columns)

    def fingerprints(self, ids: Ids) -> pa.Array:
        """Return these versions' fingerprints. They are stored in hexadecimal, which is twice as large."""
        hashes = bytearray()
        for some in _in_slices(ids):
            hashes += bytes.fromhex("".join(self.get(some, [FINGERPRINT])[0].to_pylist()))
        return cells.as_hashes(hashes)

    def as_of(self, state: State | None, ids: Ids, columns: Sequence[StoredColumn]) -> pa.Table:
        """Return these versions as they were after a load, before any later one rewrote their cells."""
        table = self.get(ids, columns)
        if not (state and len(ids)):
            return table
        query = sa.select(loads.c.overwritten).where(
            loads.c.dataset == self.dataset, state.position < POSITION
        )
        query = query.where(loads.c.overwritten.is_not(None)).order_by(loads.c.loaded_at, loads.c.id)
        rewrites = self.connection.scalars(query).all()
        for place, column in enumerate(columns):
            if digest := next((fields[column.field] for fields in rewrites if column.field in fields), None):
                before = cells.from_bytes(blobs.get(self.connection, digest))
                at = pc.index_in(ids, before["id"])
                values = pc.if_else(at.is_valid(), before["value"].take(at), table[place])
                table = table.set_column(place, column.name, values)
        return table

    def set_aside(self, ids: Ids, column: StoredColumn) -> str:
        """Keep the present values of a column as a blob, for `as_of`, and return its digest."""
        values = pa.table({"id": ids.astype(np.int64), "value": self.get(ids, [column])[0]})
        return blobs.put(self.connection, cells.to_bytes(values))

    def add(self, ids: Ids, load: int, columns: Sequence[StoredColumn], values: Sequence[pa.Array]) -> None:
        """Store the rows that have an id above zero, as versions that begin with this load."""
        rows, is_new = _by_field(ids, columns, values), ids > 0
        if 10 * np.count_nonzero(is_new) < len(ids):
            rows = cells.take(rows, np.flatnonzero(is_new))
        for batch in cells.in_batches(rows):
            if (is_new := batch["id"].to_numpy() > 0).any():
                new = _stored(batch if is_new.all() else batch.filter(is_new))
                bulk.insert(
                    self.connection, self.table, new.add_column(1, VALID_FROM.field, np.full(len(new), load))
                )

    def fill(self, ids: Ids, columns: Sequence[StoredColumn], values: Sequence[pa.Array]) -> None:
        """Overwrite these columns of these versions."""
        batches = cells.in_batches(_by_field(ids, columns, values))
        bulk.update(self.connection, self.table, map(_stored, batches))

    def close(self, ids: Ids, load: int) -> None:
        """End these versions with a load."""
        for where in _conditions(np.sort(ids)):
            self.connection.exec_driver_sql(f"UPDATE {self.table} SET valid_to = {load} WHERE {where}")

    def delete(self, ids: Ids) -> None:
        for where in _conditions(np.sort(ids)):
            self.connection.exec_driver_sql(f"DELETE FROM {self.table} WHERE {where}")

    def cited(self, since: int) -> set[int]:
        """Return the pages that are some version's evidence, from this id on."""
        queries = (f"SELECT {page.field} FROM {self.table} WHERE {page.field} >= {since}" for page in PAGES)
        return set(self.connection.exec_driver_sql(" UNION ".join(queries)).scalars())

    def mentions(self, texts: Sequence[str]) -> bool:
        """Tell whether any cell is one of these texts, or contains one that has several words."""
        fields = self.connection.execute(sa.select(datasets.c.fields).filter_by(id=self.dataset)).scalar_one()
        query = sa.select(sa.true()).select_from(sa.table(self.table)).limit(1)
        for column in (
            sa.column(f"c{n}", sa.Text) for n, (_, kind) in enumerate(fields, 1) if kind == "text"
        ):
            tests = [
                column.contains(text, autoescape=True) if " " in text else column == text for text in texts
            ]
            if tests and self.connection.scalar(query.where(sa.or_(*tests))):
                return True
        return False

    def take_back(self, load_ids: Sequence[int]) -> None:
        """Delete the versions that these loads began, and reopen those that they ended."""
        listed, execute = _listed(np.array(load_ids)), self.connection.exec_driver_sql
        execute(f"DELETE FROM {self.table} WHERE valid_from IN ({listed})")
        execute(f"UPDATE {self.table} SET valid_to = NULL WHERE valid_to IN ({listed})")
        self.connection.execute(loads.update().where(loads.c.id.in_(load_ids)).values(overwritten=None))


class Rereader(Versions):
    """Reads one load after another, and fetches only the versions that the last one lacked."""

    def __init__(self, connection: sa.Connection, dataset: int) -> None:
        super().__init__(connection, dataset)
        self._last: dict[tuple[StoredColumn, ...], tuple[Ids, pa.Table]] = {}

    def get(self, ids: Ids, columns: Sequence[StoredColumn]) -> pa.Table:
        if columns and (last := self._last.get(tuple(columns))):
            at = np.array(pc.index_in(ids, pa.array(last[0])).fill_null(-1))
            fetched = super().get(ids[at < 0], columns)
            at[at < 0] = len(last[0]) + np.arange(len(fetched))
            table = pa.concat_tables([last[1], fetched]).take(at)
        else:
            table = super().get(ids, columns)
        self._last[tuple(columns)] = ids, table
        return table


def store_order(connection: sa.Connection, ids: Ids) -> str:
    """Keep the order of a load's rows. Ids mostly rise by one, so their steps compress to almost nothing."""
    return blobs.put(connection, np.diff(ids, prepend=np.int32(0)).astype("<i4", copy=False).tobytes())


def current_ids(connection: sa.Connection, state: State | None) -> Ids:
    """Return the versions that were current after a load, in order."""
    steps = blobs.get(connection, state.row_order) if state else b""
    return np.frombuffer(steps, "<i4").cumsum(dtype=np.int32)


def _in_slices(ids: Ids) -> list[Ids]:
    """Split ids, so that a large table is never in memory twice."""
    return np.array_split(ids, 1 + len(ids) // 100_000)


def _conditions(rising: Ids) -> Iterator[str]:
    """Yield SQL conditions that together pick these ids. They use no variables, as SQLite allows few."""
    for start in range(0, len(rising), cells.ROWS_AT_ONCE):
        ids = rising[start : start + cells.ROWS_AT_ONCE]
        span, left_out = f"id BETWEEN {ids[0]} AND {ids[-1]}", ids[-1] - ids[0] + 1 - len(ids)
        if not left_out:
            yield span
        elif left_out < len(ids):
            yield f"{span} AND id NOT IN ({_listed(np.setdiff1d(np.arange(ids[0], ids[-1]), ids, True))})"
        else:
            yield f"id IN ({_listed(ids)})"


def _listed(ids: Ids) -> str:
    return ",".join(map(str, ids.tolist()))


def _named(table: pa.Table, columns: Sequence[StoredColumn]) -> pa.Table:
    return table.rename_columns([column.name for column in columns])


def _by_field(ids: Ids, columns: Sequence[StoredColumn], values: Sequence[pa.Array]) -> pa.Table:
    return pa.table([ids, *values], names=["id", *(column.field for column in columns)])


def _stored(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Return rows as the table holds them, with their fingerprints in hexadecimal."""
    if (place := batch.schema.get_field_index(FINGERPRINT.field)) < 0:
        return batch
    texts = cells.hash_bytes(batch[place]).tobytes().hex(" ", cells.HASH.byte_width).split()
    return batch.set_column(place, FINGERPRINT.field, pa.array(texts, TEXT))
