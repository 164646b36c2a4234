"""Which incoming row is which stored record, and which stored records a collection covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.storage import cells
from civicflow.storage.batch import Batch
from civicflow.storage.dataset import Coverage, Part
from civicflow.storage.loads import State, named
from civicflow.storage.versions import Versions, current_ids
from civicflow.tables.columns import fold, written_name
from civicflow.tables.keys import SEPARATOR, TEXT, UTC_TIME, as_text, key_of, to_column
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import local_times, readings
from civicflow.tables.raw import USUAL_GAPS

SLACK = 2_000
"""How far from its place a row is sought before all others are searched."""

Mask = NDArray[np.bool_]
Positions = NDArray[np.integer]


class Current:
    """The rows that were current after one load. Their cells are fetched by position, as they are needed."""

    def __init__(self, versions: Versions, state: State | None) -> None:
        self.versions, self.state, self.ids = versions, state, current_ids(versions.connection, state)
        self.columns = state.columns if state else []

    def fingerprints(self, at: Positions | slice = slice(None)) -> pa.Array:
        return self.versions.fingerprints(self.ids[at])

    def rows(self, at: Positions | slice = slice(None), names: Sequence[str] | None = None) -> pa.Table:
        columns = self.columns if names is None else named(self.columns, names)
        return self.versions.as_of(self.state, self.ids[at], columns)


@dataclass(frozen=True)
class Plan:
    """What a load does, by position among the incoming rows and among the stored ones."""

    partner: Positions
    """For each incoming row, the stored row that is the same record, or -1 if the record is new."""
    is_changed: Mask
    """The incoming rows that make a new version of their record."""
    is_rewritten: Mask
    """The incoming rows that keep their record's version, although some `loose` cells differ."""
    loose: list[str]
    """The columns in which a difference need not be a change."""
    removed: Positions


def plan(stored: Current, known: pa.Array, batch: Batch, fingerprints: pa.Array) -> Plan:
    """Match rows by content first and by key second, so that a study may change its key at any time.

    `known` holds the fingerprints of the stored rows, and `fingerprints` those of the batch.
    """
    terms, count = batch.terms, len(batch.rows)
    partner = partners(fingerprints, known)
    is_changed, is_rewritten = np.zeros(count, bool), np.zeros(count, bool)
    come, gone = np.flatnonzero(partner < 0), others(len(known), partner[partner >= 0])
    part = terms.covers if isinstance(terms.covers, Part) else None
    loose = _loose_columns(stored, batch) if len(come) and len(gone) else []
    needed = [*terms.key, part.column, written_name(part.column)] if part else terms.key
    old = stored.rows(gone, None if loose else needed)
    is_covered = covered(old, terms.covers, batch.rows, (terms.at and terms.at.astimezone().date()))
    new = cells.take(batch.rows if loose else cells.only(batch.rows, needed), come) if len(gone) else old
    if loose:
        old, new = _comparable(old, new, loose, terms.ignore, terms.cells)
        alike, alike_old = pair(cells.fingerprints(new), cells.fingerprints(old))
        partner[come[alike]], is_rewritten[come[alike]] = gone[alike_old], True
    if terms.key and len(come) and len(gone):
        left, right = np.flatnonzero(partner[come] < 0), np.flatnonzero(~np.isin(gone, partner[come]))
        now, was = pair_by_key(new.take(left), old.take(right), terms.key)
        now, was = left[now], right[was]
        partner[come[now]], is_changed[come[now]] = gone[was], True
        if part and not part.is_window:
            outside = ~is_covered[was]
            _refuse_overwriting(old.take(was[outside]), new.take(now[outside]), terms.key, part)
    if batch.dropped:
        is_covered |= among(cells.keys(old, terms.key) if terms.key else known.take(gone), batch.dropped)
    return Plan(partner, is_changed, is_rewritten, loose, gone[is_covered & ~np.isin(gone, partner[come])])


def pair(left: pa.ChunkedArray, right: pa.ChunkedArray) -> tuple[Positions, Positions]:
    """Return the positions of equal strings, one to one, however often a value repeats."""
    found = partners(left, right)
    return np.flatnonzero(found >= 0), found[found >= 0]


def partners(left: pa.ChunkedArray, right: pa.ChunkedArray) -> Positions:
    """Return, for each value on the left, the position of its equal on the right, or -1.

    Most rows keep their order from load to load, so each slice is first sought where the last one ended.
    """
    found, is_free, there = np.full(len(left), -1, np.int32), np.ones(len(right), bool), 0
    for here in range(0, len(left) if len(right) else 0, cells.ROWS_AT_ONCE):
        ours, start = left[here : here + cells.ROWS_AT_ONCE], max(0, there - SLACK)
        if ours.equals(right[there : there + len(ours)]) and is_free[there : there + len(ours)].all():
            places = there + np.arange(len(ours))
        else:
            near = right[start : there + len(ours) + SLACK]
            free = np.flatnonzero(is_free[start : start + len(near)])
            places = np.append(start + free, -1)[_all_partners(ours, near.take(free))]
        found[here : here + len(ours)], matched = places, places[places >= 0]
        is_free[matched] = False
        there = int(np.median(matched)) + (len(matched) + 1) // 2 if len(matched) else there
    rest, free = np.flatnonzero(found < 0), np.flatnonzero(is_free)
    if len(rest) and len(free):
        found[rest] = np.append(free, -1)[_all_partners(left.take(rest), right.take(free))]
    return found


def _all_partners(left: pa.ChunkedArray, right: pa.ChunkedArray) -> Positions:
    first = np.asarray(pc.index_in(left, right).fill_null(-1))
    if np.bincount(first + 1)[1:].max(initial=0) <= 1:
        return first
    both = pa.chunked_array([left, right]).combine_chunks()
    codes = pd.Series(both.dictionary_encode().indices.to_numpy(), dtype=np.int64)
    # A value's second time on the left meets its second on the right.
    sides = codes[: len(left)], codes[len(left) :]
    sought, known = (side * len(codes) + side.groupby(side).cumcount() for side in sides)
    return np.asarray(pd.Index(known).get_indexer(sought))


def pair_by_key(left: pa.Table, right: pa.Table, key: Sequence[str]) -> tuple[Positions, Positions]:
    """Return the positions of rows with equal keys. A blank key says nothing, so it matches no other."""
    keys = cells.keys(left, key)
    ours, theirs = pair(keys, cells.keys(right, key))
    is_named = ~among(keys.take(ours), [SEPARATOR * (len(key) - 1)])
    return ours[is_named], theirs[is_named]


def others(count: int, positions: Positions) -> Positions:
    """Return the positions below `count` that are not among these."""
    is_other = np.ones(count, bool)
    is_other[positions] = False
    return np.flatnonzero(is_other)


def among(strings: pa.ChunkedArray, wanted: Sequence[str | bytes]) -> Mask:
    return np.array(pc.is_in(strings, pa.array(wanted, strings.type)), bool)


def covered(stored: pa.Table, covers: Coverage, incoming: pa.Table, today: date | None) -> Mask:
    """Mark the stored rows that a collection would have brought, if the site still had them."""
    if not isinstance(covers, Part):
        return np.full(len(stored), covers == "everything")
    if covers.is_window:
        _days(incoming, covers.column)
        today = today or date.today()
        first = today - timedelta(covers.last_days - 1) if covers.last_days else covers.first or date.min
        last = today if covers.last_days else covers.last or date.max
        days = _days(stored, covers.column)
        inside = pc.and_(pc.greater_equal(days, first), pc.less_equal(days, last))
        return np.array(pc.fill_null(inside, False), bool)
    if covers.values is None:
        values = pc.unique(cells.keys(incoming, [covers.column])).tolist()
    else:
        values = [key_of([value]) for value in covers.values]
    return among(cells.keys(stored, [covers.column]), values)


def _loose_columns(stored: Current, batch: Batch) -> list[str]:
    """List the ignored columns, those that turned into text or out of it, and the offsets of times."""
    kinds = {fold(column.name): column.kind for column in stored.columns}
    loose = list(batch.terms.ignore)
    for column in batch.rows.schema:
        before = kinds.get(fold(column.name))
        if before and (before == "text") != (column.type == TEXT):
            loose += [column.name, written_name(column.name)]
        elif column.type == UTC_TIME and fold(written_name(column.name)) in map(
            fold, batch.rows.column_names
        ):
            loose.append(written_name(column.name))
    return loose


def _comparable(
    old: pa.Table, new: pa.Table, loose: Sequence[str], ignore: Sequence[str], options: CellOptions
) -> tuple[pa.Table, pa.Table]:
    """Rewrite both sides so that only a change at the site makes two rows differ.

    One word among dates turns their column into text, in which 2024-03-04 is 03/04/2024 again. So the text
    is read as the other side's type wherever it can be.
    """
    ignored = {fold(spelling) for name in ignore for spelling in (name, written_name(name))}
    sides = [{fold(n): side[n] for n in side.column_names if fold(n) not in ignored} for side in (old, new)]
    for name in [name for name in sides[0] if name in sides[1]]:
        written = fold(written_name(name))
        if written not in map(fold, loose):
            continue
        for side, other in (sides, sides[::-1]):
            if side[name].type == TEXT and other[name].type != TEXT:
                side[name] = _read_as(side[name], other[name], options)
                break
        for side in sides:
            if written in side:
                side[name] = pc.coalesce(as_text(side[name]), side.pop(written))
    # A column of gaps adds nothing to a fingerprint, and keeps the number of rows when all are ignored.
    blanks = [{"\0": pa.nulls(len(side), TEXT)} for side in (old, new)]
    return pa.table(sides[0] | blanks[0]), pa.table(sides[1] | blanks[1])


def _read_as(text: pa.ChunkedArray, typed: pa.ChunkedArray, options: CellOptions) -> pa.ChunkedArray:
    """Respell text as the typed column spells its values, by the convention that explains most of them."""
    kind = cells.KIND_OF[typed.type].removeprefix("utc ")
    series, values = cells.to_frame(pa.table({"text": text}))["text"], pc.unique(as_text(typed).drop_null())
    spellings = [as_text(to_column(reading)) for reading in readings(series, kind, options)]  # type: ignore[arg-type]
    best = max(spellings, key=lambda spelt: pc.sum(pc.is_in(spelt, values)).as_py() or 0, default=text)
    is_gap = pc.is_in(pc.utf8_lower(text), pa.array(sorted(USUAL_GAPS), TEXT))
    return pc.coalesce(best, pc.if_else(is_gap, None, text))


def _refuse_overwriting(old: pa.Table, new: pa.Table, key: Sequence[str], part: Part) -> None:
    """Stop one year's records from replacing another's, as they would under a key that lacks the year."""
    moved = np.flatnonzero(pc.not_equal(cells.keys(old, [part.column]), cells.keys(new, [part.column])))
    if len(moved):
        record, value = (cells.labels(old.slice(moved[0], 1), names)[0] for names in (key, [part.column]))
        raise InputError(
            f"The record {record!r:.200} is stored with {value!r:.200}, which this run does not cover but "
            f"would replace. Add {part.column!r} to `key`."
        )


def _days(rows: pa.Table, name: str) -> pa.ChunkedArray:
    """Return each row's day. A time with an offset counts by the day that the site wrote."""
    column = cells.pick(rows, name)
    if column.type == UTC_TIME:
        times = pa.table({name: column, written_name(name): cells.pick(rows, written_name(name))})
        column = to_column(local_times(cells.to_frame(times), name))
    if pa.types.is_temporal(column.type):
        return column.cast(pa.date32(), safe=False)
    if (days := cells.converted(column, pa.date32())) is None:
        raise InputError(f"`covers` is a window of dates, but {name!r} holds none. Declare its type as date.")
    return days
