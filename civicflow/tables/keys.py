"""When two keys are equal, and which rows of a table share one.

Two cells are equal when they read the same, whatever their columns' types: 5, 5.0 and "5" are one value.
Storage, collecting and joins all use this rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.tables.columns import column_type

TEXT, UTC_TIME, LOCAL_TIME = pa.large_string(), pa.timestamp("us", "UTC"), pa.timestamp("us")
ARROW_TYPES = {
    "text": TEXT,
    "integer": pa.int64(),
    "number": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": LOCAL_TIME,
    "utc datetime": UTC_TIME,
}
KEYS_AT_ONCE = 50_000
SEPARATOR = "\0"
"""What stands between the parts of a compound key."""
# Postgres refuses NUL in text, so it is replaced by its Unicode picture. The first two make that reversible.
ESCAPES = [("␛", "␛e"), ("␀", "␛0"), ("\0", "␀")]


@dataclass(frozen=True)
class Duplicates:
    """The positions of the rows that their key does not identify."""

    repeats: NDArray[np.int64]
    """Rows that repeat an earlier row in every column."""
    clashes: list[NDArray[np.int64]]
    """For each key that different rows share, those rows."""
    blank: NDArray[np.int64]
    """Rows whose whole key is blank."""


def find_duplicates(table: pd.DataFrame, key: Sequence[str]) -> Duplicates:
    """Find the rows whose key is blank or is also another row's."""
    blank = SEPARATOR * (len(key) - 1)

    def keys_of(rows: slice | NDArray[np.int64]) -> pa.Array:
        return row_keys([to_column(table[name].iloc[rows]) for name in key])

    # Sorted hashes pick out the few rows that need a closer look, in far less memory than all keys take.
    hashes = np.empty(len(table), np.int64)
    for start in range(0, len(table), KEYS_AT_ONCE):
        rows = slice(start, start + KEYS_AT_ONCE)
        hashes[rows] = np.fromiter(map(hash, keys_of(rows).to_pylist()), np.int64)
    rising = np.sort(hashes)
    suspects = np.flatnonzero(
        pd.Series(hashes, copy=False).isin([*rising[1:][rising[1:] == rising[:-1]], hash(blank)])
    )
    keys = pd.Series(keys_of(suspects).to_pylist(), suspects, dtype="str")
    is_blank = (keys == blank).to_numpy()
    shared = keys[keys.duplicated(keep=False) & ~is_blank]
    is_repeat = table.iloc[shared.index].duplicated().to_numpy()
    distinct = shared[~is_repeat]
    clashing = distinct[distinct.duplicated(keep=False)]
    positions = clashing.index.to_numpy()
    clashes = [positions[group] for group in clashing.groupby(clashing, sort=False).indices.values()]
    return Duplicates(shared.index[is_repeat].to_numpy(), clashes, suspects[is_blank])


def join_keys(columns: pd.DataFrame) -> pd.Series:
    """Return each row's key as one string. A key with a gap in it is a gap, and so matches nothing."""
    keys = row_keys([to_column(column) for _, column in columns.items()]).to_pandas()
    return pd.Series(keys, dtype="str").set_axis(columns.index).where(columns.notna().all(axis=1))


def row_keys(columns: Sequence[pa.Array]) -> pa.Array:
    """Return each row's key as one string, in which a gap is an empty part."""
    return joined([pc.fill_null(as_text(column), "") for column in columns], SEPARATOR)


def key_of(values: Sequence[object]) -> str:
    """Return the string that `row_keys` gives a row with these key values."""
    return SEPARATOR.join(map(_text_of, values))


def to_column(series: pd.Series) -> pa.Array:
    """Convert a typed column to one of the `ARROW_TYPES`, with no NUL in its text."""
    kind = "utc datetime" if isinstance(series.dtype, pd.DatetimeTZDtype) else column_type(series)
    column = pa.array(series.astype("str") if kind == "text" else series, from_pandas=True)
    column = column.cast(ARROW_TYPES[kind])
    # Adding zero turns -0.0 into 0.0, as SQLite would.
    if kind == "number" and np.signbit(column.filter(pc.equal(column, 0.0))).any():
        return pc.add(column, 0.0)
    return replaced(column, ESCAPES)


def as_text(column: pa.Array) -> pa.Array:
    """Return how each cell reads. Stored fingerprints are made of this text, so it must never change."""
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(iso_times(column), " 00:00:00$", "")
    text = column.cast(TEXT)
    if column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 1e9:
        # Arrow gives large numbers an exponent, but a whole one must read as the integer does.
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
        return pc.if_else(whole, pc.if_else(whole, column, 0.0).cast(pa.int64()).cast(TEXT), text)
    return text


def iso_times(column: pa.Array) -> pa.Array:
    """Return times as ISO 8601 text, which SQLite's date functions read."""
    text = pc.replace_substring(column.cast(LOCAL_TIME).cast(TEXT), ".000000", "")
    return joined([text, pa.scalar("+00:00", TEXT)]) if column.type == UTC_TIME else text


def replaced(column: pa.Array, pairs: Sequence[tuple[str, str]]) -> pa.Array:
    """Replace rare characters in a text column, and leave any other column as it is."""
    if column.type != TEXT:
        return column
    # One search of the column's bytes is far quicker than one of each cell.
    buffers = (bytes(chunk.buffers()[2] or b"") for chunk in getattr(column, "chunks", [column]))
    if any(old.encode() in buffer for buffer in buffers for old, _ in pairs):
        for old, new in pairs:
            column = pc.replace_substring(column, old, new)
    return column


def joined(parts: Sequence[pa.Array | pa.Scalar], between: str = "") -> pa.Array:
    return pc.binary_join_element_wise(*parts, pa.scalar(between, TEXT))


def _text_of(value: object) -> str:
    if isinstance(value, str):
        for old, new in ESCAPES:
            value = value.replace(old, new)
        return value
    if type(value) is int:
        return str(value)
    return "" if pd.isna(value) else str(as_text(to_column(pd.Series([value])))[0].as_py())
