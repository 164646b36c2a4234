"""Moves many rows between Arrow and a table, by the quickest way that each database's driver has."""

import io
import sqlite3
from collections.abc import Iterable
from math import gcd
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import sqlalchemy as sa

from civicflow.tables.keys import TEXT, iso_times


def insert(connection: sa.Connection, table: str, batch: pa.RecordBatch) -> None:
    """Add rows to a table. The first column is the `id`."""
    driver: Any = connection.connection.driver_connection
    (_insert_sqlite if connection.dialect.name == "sqlite" else _copy_in)(driver, table, batch)


def update(connection: sa.Connection, table: str, batches: Iterable[pa.RecordBatch]) -> None:
    """Set columns of the rows that the first column, `id`, names."""
    driver: Any = connection.connection.driver_connection
    for batch in batches:
        if connection.dialect.name == "sqlite":
            _update_sqlite(driver, table, batch)
            continue
        names = batch.column_names
        driver.execute(f"CREATE TEMPORARY TABLE staged AS SELECT {', '.join(names)} FROM {table} LIMIT 0")
        _copy_in(driver, "staged", batch)
        settings = ", ".join(f"{name} = staged.{name}" for name in names[1:])
        # Given the ids' range, Postgres does not read the whole table for each batch.
        span = "{0}.id BETWEEN {min} AND {max}".format(table, **pc.min_max(batch["id"]).as_py())
        driver.execute(f"UPDATE {table} SET {settings} FROM staged WHERE {table}.id = staged.id AND {span}")
        driver.execute("DROP TABLE staged")


def select(connection: sa.Connection, table: str, schema: pa.Schema, where: str) -> pa.Table:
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
    together = gcd(len(batch), 50) if 50 * len(names) <= variables else 1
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
    if column.type == pa.float64() or not (column.null_count or column.type == TEXT):
        return column.to_numpy(zero_copy_only=False).tolist()
    coded = column.dictionary_encode()  # A text that repeats becomes one object, and is encoded once.
    values = np.array([*coded.dictionary.to_pylist(), np.nan], dtype=object)
    return values.take(coded.indices.fill_null(-1)).tolist()


def _select_sqlite(driver: sqlite3.Connection, query: str, schema: pa.Schema) -> pa.Table:
    def held(kind: pa.DataType) -> pa.DataType:
        return TEXT if pa.types.is_temporal(kind) else pa.int64() if kind == pa.bool_() else kind

    row = pa.struct([(field.name, held(field.type)) for field in schema])
    return pa.Table.from_struct_array(pa.array(driver.execute(query).fetchall(), row)).cast(schema)


def _copy_in(driver: Any, table: str, batch: pa.RecordBatch) -> None:
    """Add rows to a table of Postgres, with COPY."""
    columns = [iso_times(c) if pa.types.is_timestamp(c.type) else c for c in batch.columns]
    text = pa.BufferOutputStream()
    options = pa.csv.WriteOptions(include_header=False)
    pa.csv.write_csv(pa.table(columns, names=batch.column_names), text, options)
    statement = f"COPY {table} ({', '.join(batch.column_names)}) FROM STDIN (FORMAT csv)"
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.write(memoryview(text.getvalue()))


def _copy_out(driver: Any, query: str, schema: pa.Schema) -> pa.Table:
    """Return the answer to a query from Postgres, with COPY."""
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
