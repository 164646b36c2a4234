"""A dataset's table of versions: one row for each version of a record, valid from one load until another.

Its fields are named c1, c2, ..., so no database cuts or merges a name. A column has one field for each type
that it has had, and a version fills those under which it was current. Only cells whose difference is no
change, such as those of an ignored column, are rewritten in place, and their earlier values are set aside.
"""

import io
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import gcd
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.storage import blobs, cells
from civicflow.storage.dataset import DECLARED, Dataset
from civicflow.storage.loads import POSITION, State, StoredColumn, datasets, loads
from civicflow.tables.columns import fold
from civicflow.tables.keys import ARROW_TYPES, TEXT, iso_times

Ids = NDArray[np.int64]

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
        return np.asarray(_select(self.connection, self.table, pa.schema({"id": pa.int64()}), "id > 0")[0])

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
                _select(self.connection, self.table, schema, w) for w in _conditions(rising)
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
        values = pa.table({"id": ids, "value": self.get(ids, [column])[0]})
        return blobs.put(self.connection, cells.to_bytes(values))

    def add(self, ids: Ids, columns: Sequence[StoredColumn], values: Sequence[pa.Array]) -> None:
        """Store the rows that have an id above zero. They are picked a batch at a time, to spare memory."""
        for batch in cells.in_batches(_by_field(ids, columns, values)):
            if (is_new := batch["id"].to_numpy() > 0).any():
                _insert(self.connection, self.table, _stored(batch.filter(is_new)))

    def fill(self, ids: Ids, columns: Sequence[StoredColumn], values: Sequence[pa.Array]) -> None:
        _update(self.connection, self.table, _by_field(ids, columns, values))

    def close(self, ids: Ids, load: int) -> None:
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


def store_order(connection: sa.Connection, ids: Ids) -> str:
    """Keep the order of a load's rows. Ids mostly rise by one, so their steps compress to almost nothing."""
    return blobs.put(connection, np.diff(ids, prepend=0).astype("<i4").tobytes())


def current_ids(connection: sa.Connection, state: State | None) -> Ids:
    """Return the versions that were current after a load, in order."""
    steps = blobs.get(connection, state.row_order) if state else b""
    return np.frombuffer(steps, "<i4").cumsum(dtype=np.int64)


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


POSTGRES_NAME_BYTES = 63


def free_view_name(connection: sa.Connection, dataset: Dataset) -> str:
    """Name a dataset's view `study__source`. An edition adds its name, and any other origin `input`."""
    other = "input" if re.search(r"[/\\]", dataset.origin) else dataset.origin
    parts = [dataset.study, dataset.source] + [other] * (dataset.origin != DECLARED)
    name = "__".join(re.sub(r"\W", "_", part.lower()) for part in parts)
    name = re.sub("^(?=sqlite_)", "_", name)  # SQLite keeps these names for itself.
    inspector = sa.inspect(connection)
    taken = {*connection.scalars(sa.select(datasets.c.view_name))}
    taken |= {known.lower() for known in inspector.get_table_names() + inspector.get_view_names()}
    return _fitted(name, taken.__contains__)


def show_in_view(
    versions: Versions, view: str, columns: Sequence[StoredColumn], before: Sequence[StoredColumn]
) -> None:
    """Make the plain view of the current rows, which SQL tools read, show these columns."""
    connection = versions.connection
    names = [column.name for column in columns]
    verb = "CREATE"
    if connection.dialect.name == "postgresql":
        names = _postgres_names(names)
        verb = "CREATE OR REPLACE"  # Where it can be done, this keeps the view's grants and dependants.
    if verb == "CREATE" or columns[: len(before)] != before:
        connection.exec_driver_sql(f"DROP VIEW IF EXISTS {_quoted(view)}")
    listed = ", ".join(f"{c.field} AS {_quoted(name)}" for c, name in zip(columns, names, strict=True))
    connection.exec_driver_sql(
        f"{verb} VIEW {_quoted(view)} AS SELECT {listed} FROM {versions.table} "
        f"WHERE {versions.table}.valid_to IS NULL",
        execution_options={"no_parameters": True},
    )


def _postgres_names(names: Sequence[str]) -> list[str]:
    """Shorten and number long names. Postgres would cut them, and so merge those that begin alike."""
    taken = set(names)
    fitted = []
    for name in names:
        fitted.append(_fitted(name, taken.__contains__) if len(name.encode()) > POSTGRES_NAME_BYTES else name)
        taken.add(fitted[-1])
    return fitted


def _fitted(name: str, is_taken: Callable[[str], bool]) -> str:
    """Cut a name to Postgres's length, and number it if the result is taken."""
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    names = (name.encode()[: POSTGRES_NAME_BYTES - len(end)].decode(errors="ignore") + end for end in endings)
    return next(name for name in names if not is_taken(name))


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _stored(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Write the rows' fingerprints in hexadecimal."""
    if (place := batch.schema.get_field_index(FINGERPRINT.field)) < 0:
        return batch
    texts = cells.hash_bytes(batch[place]).tobytes().hex(" ", cells.HASH.byte_width).split()
    return batch.set_column(place, FINGERPRINT.field, pa.array(texts, TEXT))


def _insert(connection: sa.Connection, table: str, batch: pa.RecordBatch) -> None:
    """Add rows to a table. The first column is the `id`."""
    driver: Any = connection.connection.driver_connection
    (_insert_sqlite if connection.dialect.name == "sqlite" else _copy_in)(driver, table, batch)


def _update(connection: sa.Connection, table: str, rows: pa.Table) -> None:
    """Set columns of the rows that the first column, `id`, names."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "sqlite":
        for batch in cells.in_batches(rows):
            _update_sqlite(driver, table, _stored(batch))
        return
    names = rows.column_names
    driver.execute(f"CREATE TEMPORARY TABLE staged AS SELECT {', '.join(names)} FROM {table} LIMIT 0")
    for batch in cells.in_batches(rows):
        _copy_in(driver, "staged", _stored(batch))
    settings = ", ".join(f"{name} = staged.{name}" for name in names[1:])
    driver.execute(f"UPDATE {table} SET {settings} FROM staged WHERE {table}.id = staged.id")
    driver.execute("DROP TABLE staged")


def _select(connection: sa.Connection, table: str, schema: pa.Schema, where: str) -> pa.Table:
    """Return the rows that meet a condition, in the order of their ids."""
    driver: Any = connection.connection.driver_connection
    query = f"SELECT {', '.join(schema.names)} FROM {table} WHERE {where} ORDER BY id"
    if connection.dialect.name == "sqlite":
        return _select_sqlite(driver, query, schema)
    return _copy_out(driver, query, schema)


def _insert_sqlite(driver: sqlite3.Connection, table: str, batch: pa.RecordBatch) -> None:
    """Insert several rows a statement, which is quickest. Columns past SQLite's limit follow as updates."""
    variables = driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER)
    names = batch.column_names[:variables]
    together = gcd(len(batch), 10) if 10 * len(names) <= variables else 1
    rows = ", ".join([f"({', '.join('?' * len(names))})"] * together)
    columns = [iter(_bound(batch[name])) for name in names]
    driver.executemany(
        f"INSERT INTO {table} ({', '.join(names)}) VALUES {rows}", zip(*columns * together, strict=True)
    )
    _update_sqlite(driver, table, batch.drop_columns(names[1:]))


def _update_sqlite(driver: sqlite3.Connection, table: str, batch: pa.RecordBatch) -> None:
    for name in batch.column_names[1:]:
        pairs = zip(_bound(batch[name]), _bound(batch["id"]), strict=True)
        driver.executemany(f"UPDATE {table} SET {name} = ? WHERE id = ?", pairs)


def _bound(column: pa.Array) -> Any:
    """Return the values that `sqlite3` binds fastest. It stores NaN as NULL, and does so faster than None."""
    if pa.types.is_timestamp(column.type):
        column = iso_times(column)
    elif column.type == pa.date32():
        column = column.cast(TEXT)
    elif column.type == pa.bool_():
        column = column.cast(pa.int64())
    if column.type == pa.float64() or not column.null_count:
        return column.to_numpy(zero_copy_only=False).tolist()
    values = np.full(len(column), np.nan, dtype=object)
    values[column.is_valid().to_numpy(zero_copy_only=False)] = column.drop_null().to_numpy(False)
    return values.tolist()


def _select_sqlite(driver: sqlite3.Connection, query: str, schema: pa.Schema) -> pa.Table:
    def held(kind: pa.DataType) -> pa.DataType:
        return TEXT if pa.types.is_temporal(kind) else pa.int64() if kind == pa.bool_() else kind

    row = pa.struct([(field.name, held(field.type)) for field in schema])
    return pa.Table.from_struct_array(pa.array(driver.execute(query).fetchall(), row)).cast(schema)


def _copy_in(driver: Any, table: str, batch: pa.RecordBatch) -> None:
    columns = [iso_times(c) if pa.types.is_timestamp(c.type) else c for c in batch.columns]
    text = pa.BufferOutputStream()
    options = pa.csv.WriteOptions(include_header=False)
    pa.csv.write_csv(pa.table(columns, names=batch.column_names), text, options)
    statement = f"COPY {table} ({', '.join(batch.column_names)}) FROM STDIN (FORMAT csv)"
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(memoryview(text.getvalue()))


def _copy_out(driver: Any, query: str, schema: pa.Schema) -> pa.Table:
    text = io.BytesIO()
    # The server's own settings could round numbers or reorder dates.
    driver.execute("SET LOCAL extra_float_digits = 3; SET LOCAL TimeZone = UTC; SET LOCAL DateStyle = ISO")
    with driver.cursor() as cursor, cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER)") as copy:
        text.writelines(copy)
    return pa.csv.read_csv(
        pa.BufferReader(text.getbuffer()),
        pa.csv.ReadOptions(use_threads=False, block_size=min(text.tell() + 1, 2**30)),
        pa.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        pa.csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
            true_values=["t"],
            false_values=["f"],
        ),
    )
