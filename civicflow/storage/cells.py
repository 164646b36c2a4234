"""Cells as they are stored and compared: Arrow columns of seven types.

Rows are compared by how their cells read, so a column whose type flips between loads changes no record.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.columns import fold
from civicflow.tables.keys import (
    ARROW_TYPES,
    ESCAPES,
    SEPARATOR,
    TEXT,
    as_text,
    replaced,
    row_keys,
    to_column,
)

KIND_OF = {arrow: kind for kind, arrow in ARROW_TYPES.items()}
ROWS_AT_ONCE, CELLS_AT_ONCE = 10_000, 200_000
HASH = pa.binary(16)
_DTYPES = {
    TEXT: pd.StringDtype(na_value=float("nan")),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.date32(): pd.ArrowDtype(pa.date32()),
}
_NOTHING = pa.scalar("", TEXT)


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """Convert a typed DataFrame to its stored form."""
    names: dict[str, str] = {}
    for name in map(str, frame.columns):
        if not name or "\0" in name:
            raise InputError(f"A column cannot be named {name!r}. Give it a printable name.")
        if fold(name) in names:
            raise InputError(f"The columns {names[fold(name)]!r} and {name!r} have one name. Rename one.")
        names[fold(name)] = name
    return pa.table([to_column(series) for _, series in frame.items()], names=list(names.values()))


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Convert stored rows back to the DataFrame that they came from."""
    columns = [replaced(column, [(new, old) for old, new in reversed(ESCAPES)]) for column in table.columns]
    return pa.table(columns, names=table.column_names).to_pandas(types_mapper=_DTYPES.get)


def to_bytes(table: pa.Table) -> bytes:
    """Write a table in Arrow's own format, which keeps every type exactly."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def from_bytes(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(content).read_all()


def converted(column: pa.Array, to: pa.DataType) -> pa.Array | None:
    """Return the column in another type, or None if any cell would then read differently."""
    text = as_text(column)
    try:
        result = text.cast(to)
    except pa.ArrowInvalid:
        return None
    not_a_number = to == pa.float64() and pc.any(pc.is_nan(result)).as_py()
    return None if not_a_number or not as_text(result).equals(text) else result


def in_batches(table: pa.Table) -> list[pa.RecordBatch]:
    """Split a table into parts whose cells take little memory as Python's objects."""
    hundreds = max(1, CELLS_AT_ONCE // 100 // max(1, table.num_columns))
    batches: list[pa.RecordBatch] = table.to_batches(min(ROWS_AT_ONCE, 100 * hundreds))
    return batches


def pick(table: pa.Table, name: str) -> pa.ChunkedArray:
    """Return the column of that name in any spelling, or a blank one if there is none."""
    for known in table.column_names:
        if fold(known) == fold(name):
            return table[known]
    return pa.chunked_array([pa.nulls(len(table), TEXT)])


def only(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """Return those of these columns that the table has, in any spelling."""
    wanted = set(map(fold, names))
    return table.select([name for name in table.column_names if fold(name) in wanted])


def keys(table: pa.Table, key: Sequence[str]) -> pa.ChunkedArray:
    """Return each row's key as one string."""
    return row_keys([pick(table, name) for name in key])


def labels(table: pa.Table, key: Sequence[str]) -> list[str]:
    """Return each row's key as a person would name it: `id=7, year=2018`."""
    values = (row.split(SEPARATOR) for row in keys(table, key).to_pylist())
    return [", ".join(f"{name}={value}" for name, value in zip(key, row, strict=True)) for row in values]


def fingerprints(table: pa.Table, at: NDArray[np.integer] | None = None) -> pa.Array:
    """Hash the filled cells of all rows, or of some. Columns' order, types and spelling do not matter."""
    tags = sorted((_tag(name), name) for name in table.column_names)

    def hashed(batch: pa.RecordBatch) -> bytes:
        cells = [part for tag, name in tags for part in _tagged(pa.scalar(tag, TEXT), as_text(batch[name]))]
        rows = pc.binary_join_element_wise(_NOTHING, *cells, _NOTHING, null_handling="replace")
        return b"".join([sha256(row).digest()[:16] for row in rows.cast(pa.large_binary()).tolist()])

    hashes = bytearray()
    with ThreadPoolExecutor(2) as threads:  # Arrow writes one batch's text while Python hashes another's.
        for part in threads.map(hashed, in_batches(table if at is None else take(table, at))):
            hashes += part
    return as_hashes(hashes)


def take(table: pa.Table, rising: NDArray[np.integer]) -> pa.Table:
    """Return the rows at these positions. Arrow's own `take` would first copy each text column whole."""
    parts, start = [], 0
    for batch in table.to_batches():
        first, last = np.searchsorted(rising, [start, start + len(batch)])
        parts.append(batch.take(rising[first:last] - start))
        start += len(batch)
    return pa.Table.from_batches(parts, table.schema).combine_chunks()


def as_hashes(joined: bytearray | NDArray[np.void]) -> pa.Array:
    """Return fingerprints that stand end to end as a column, without copying them."""
    buffer = pa.py_buffer(joined)
    return pa.Array.from_buffers(HASH, buffer.size // HASH.byte_width, [None, buffer])


def hash_bytes(hashes: pa.Array) -> NDArray[np.void]:
    """Return a view of fingerprints that NumPy can index."""
    return np.frombuffer(hashes.buffers()[1] or b"", "V16")[hashes.offset : hashes.offset + len(hashes)]


def _tagged(tag: pa.Scalar, text: pa.Array) -> list[pa.Array | pa.Scalar]:
    """Return what a column adds to its rows' hashes. A gap adds nothing, not even the tag."""
    return [pc.if_else(text.is_valid(), tag, _NOTHING) if text.null_count else tag, text]


def _tag(name: str) -> str:
    """Return the mark of a column. Stored text holds no NUL, so it cannot be taken for part of a cell."""
    return "\0" + sha256(fold(name).encode()).hexdigest()[:8]
