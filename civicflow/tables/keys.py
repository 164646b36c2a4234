"""When two keys are equal, and which rows of a table share one.

Two cells are equal when they read the same, whatever their columns' types: 5, 5.0 and "5" are one value.
Storage, collecting and joins all use this rule.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise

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
ROWS_HASHED_AT_ONCE = 100_000
_GAP = np.uint64(0x7FF9_D2C5_6E1B_A347)
"""What a gap is hashed as. No number has these bits, since they are a NaN, nor any integer but one."""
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
    columns = [to_column(table[name]) for name in key]
    keyed = pa.table([c.fill_null("") if c.type == TEXT and c.null_count else c for c in columns], list(key))
    no_key = pa.table([pa.array(["" if c.type == TEXT else None], c.type) for c in columns], list(key))
    # Sorted hashes pick out the few rows that need a closer look, in far less memory than all keys take.
    hashes = row_hashes(keyed)
    rising = np.sort(hashes)
    doubled = np.append(rising[1:][rising[1:] == rising[:-1]], row_hashes(no_key))
    suspects = np.flatnonzero(pd.Series(hashes, copy=False).isin(doubled))
    keys = pd.Series(row_keys([c.take(suspects) for c in columns]).to_pylist(), suspects, dtype="str")
    blank = SEPARATOR * (len(key) - 1)
    is_blank = (keys == blank).to_numpy()
    shared = keys[keys.duplicated(keep=False) & ~is_blank]
    is_repeat = table.iloc[shared.index].duplicated().to_numpy()
    distinct = shared[~is_repeat]
    clashing = distinct[distinct.duplicated(keep=False)]
    positions = clashing.index.to_numpy()
    clashes = [positions[group] for group in clashing.groupby(clashing, sort=False).indices.values()]
    return Duplicates(shared.index[is_repeat].to_numpy(), clashes, suspects[is_blank])


def row_hashes(table: pa.Table) -> NDArray[np.uint64]:
    """Return a quick 64-bit hash of each row, which also depends on the columns' names, types and order."""
    layout = sha256(repr([(column.name, str(column.type)) for column in table.schema]).encode())
    hashes, start = np.full(len(table), int.from_bytes(layout.digest()[:8]), np.uint64), 0
    for batch in table.to_batches(ROWS_HASHED_AT_ONCE):
        own, start = hashes[start : start + len(batch)], start + len(batch)
        for column in batch.columns:
            own ^= _bits(column)
            # SplitMix64's finaliser (Steele, Lea and Flood, 2014), in place. It never maps two values to one.
            for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
                own ^= own >> np.uint64(shift)
                own *= np.uint64(factor)
            own ^= own >> np.uint64(31)
    return hashes


def _bits(column: pa.Array) -> NDArray[np.uint64]:
    """Return 64 bits for each cell: its value itself, or the SipHash of its text."""
    if column.type == TEXT:
        coded = column.dictionary_encode()
        texts = coded.dictionary.view(pa.large_binary()).to_numpy(zero_copy_only=False)
        known = np.append(pd.util.hash_array(texts, categorize=False), _GAP)
        return np.asarray(known.take(coded.indices.fill_null(-1) if column.null_count else coded.indices))
    if column.type.bit_width < 64:
        column = column.cast(pa.int32()).cast(pa.int64())
    bits = column.view(pa.uint64())
    return np.asarray(bits.fill_null(_GAP) if column.null_count else bits)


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
    # A search of the column's bytes is far quicker than one of each cell, and that for one byte quickest.
    sought = [old.encode() for old, _ in pairs]
    if any(old[0] in part and old in part for part in _bytes_of(column) for old in sought):
        for old, new in pairs:
            column = pc.replace_substring(column, old, new)
    return column


def _bytes_of(column: pa.Array) -> Iterator[bytes]:
    """Yield a text column's bytes, some thousand cells at a time, so that it is never copied whole."""
    for chunk in filter(len, getattr(column, "chunks", [column])):
        _, offsets, data = chunk.buffers()
        ends = np.frombuffer(offsets, np.int64, len(chunk) + 1, 8 * chunk.offset)
        for start, end in pairwise([*ends[:-1:8192].tolist(), int(ends[-1])]):
            yield bytes(data[start:end]) if end > start else b""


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
