"""Which incoming row is which stored record, and which stored records a collection covers."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.storage import cells
from civicflow.storage.dataset import Coverage, Part
from civicflow.tables.keys import TEXT, key_of

Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]


def pair(left: pa.ChunkedArray, right: pa.ChunkedArray) -> tuple[Positions, Positions]:
    """The positions of equal strings, one to one, however often a value repeats."""
    found = np.full(len(left), -1)
    shared = min(len(left), len(right))
    in_place = np.flatnonzero(pc.equal(left[:shared], right[:shared]))  # Usually nearly all.
    found[in_place] = in_place

    ours, theirs = others(len(left), in_place), others(len(right), in_place)
    if len(ours) and len(theirs):
        both = pa.chunked_array(left.take(ours).chunks + right.take(theirs).chunks).combine_chunks()
        codes = pd.Series(both.dictionary_encode().indices.to_numpy(), dtype=np.int64)
        # A value's second time on the left meets its second on the right.
        sides = codes[: len(ours)], codes[len(ours) :]
        sought, known = (side * len(codes) + side.groupby(side).cumcount() for side in sides)
        places = pd.Index(known).get_indexer(sought)
        found[ours] = np.where(places < 0, -1, theirs[places])
    return np.flatnonzero(found >= 0), found[found >= 0]


def others(count: int, positions: Positions) -> Positions:
    """The positions below `count` that are not among these."""
    return np.delete(np.arange(count), positions)


def starting_with(rows: pa.Table, key: Sequence[str], starts: Iterable[Sequence[object]]) -> Mask:
    """The rows whose key is one of these, or begins with one."""
    by_length: dict[int, list[str]] = {}
    for start in starts:
        by_length.setdefault(len(start), []).append(key_of(start))
    found = np.zeros(len(rows), bool)
    for length, wanted in by_length.items():
        found |= _among(cells.keys(rows, key[:length]), wanted)
    return found


def covered(stored: pa.Table, covers: Coverage, incoming: pa.Table) -> Mask:
    """The stored rows that a collection would have brought, if the site still had them."""
    if not isinstance(covers, Part):
        return np.full(len(stored), covers == "everything")
    if covers.is_window:
        _days(cells.pick(incoming, covers.column), covers.column)
        today = date.today()
        first = today - timedelta(covers.last_days - 1) if covers.last_days else covers.first or date.min
        last = today if covers.last_days else covers.last or date.max
        days = _days(cells.pick(stored, covers.column), covers.column)
        inside = pc.and_(pc.greater_equal(days, first), pc.less_equal(days, last))
        return np.array(pc.fill_null(inside, False), bool)
    if covers.values is None:
        values = pc.unique(cells.keys(incoming, [covers.column])).tolist()
    else:
        values = [key_of([value]) for value in covers.values]
    return _among(cells.keys(stored, [covers.column]), values)


def refuse_overwriting(old: pa.Table, new: pa.Table, key: Sequence[str], part: Part) -> None:
    """Under a key that lacks the year, one year's records would replace another's, which is not covered."""
    moved = np.flatnonzero(pc.not_equal(cells.keys(old, [part.column]), cells.keys(new, [part.column])))
    if len(moved):
        raise InputError(
            f"The record {_named_key(old, key, moved[0])} is stored with "
            f"{_named_key(old, [part.column], moved[0])}, which this run does not cover but would replace. "
            f"Add {part.column!r} to `key`."
        )


def _days(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
    if pa.types.is_temporal(column.type):
        return column.cast(pa.date32(), safe=False)
    if (days := cells.converted(column, pa.date32())) is None:
        raise InputError(f"`covers` is a window of dates, but {name!r} holds none. Declare its type as date.")
    return days


def _among(strings: pa.ChunkedArray, wanted: Sequence[str]) -> Mask:
    return np.array(pc.is_in(strings, pa.array(wanted, TEXT)), bool)


def _named_key(rows: pa.Table, key: Sequence[str], row: int) -> str:
    return f"{cells.labels(rows.slice(row, 1), key)[0]!r:.200}"
