"""Holds a table as it was read, and stacks those of several files, sheets or pages into one typed table."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from itertools import accumulate
from typing import Any, Self

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.arrays import TEXT, chunks_of, is_text, mask
from civicflow.tables.cells import Needed, convert, keeps_all, read_column
from civicflow.tables.columns import distinct_names, fold, is_as_written
from civicflow.tables.grid import RowPlaces, check_shape
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Column, Conversion, Undecided, from_objects
from civicflow.words import listed

_NUMBERS = (pa.int64(), pa.float64())
_MOST_MISMATCHES = 10


@dataclass
class RawTable:
    """This is one table of a file, with its names and rows found and its cells not yet typed."""

    columns: list[Column]
    notes: list[str] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)
    """What tells it from the tables that it is stacked with, by column: its file, sheet or title."""
    usual_mark: str | None = None
    is_typed: bool = False
    """Whether the format states types, so that its text is text."""
    is_feed: bool = False
    """Whether it lists only the latest items."""
    places: RowPlaces = field(init=False)

    def __post_init__(self) -> None:
        place, rows = (self.columns[0].place, len(self.columns[0].values)) if self.columns else (None, 0)
        self.places = place if isinstance(place, RowPlaces) else RowPlaces("record", np.arange(1, rows + 1))

    def __len__(self) -> int:
        return len(self.places.lines)

    @property
    def name(self) -> str:
        return ", ".join(self.labels.values())

    def with_columns(self, values: Mapping[str, Any]) -> Self:
        """Return the table with a first column for each value whose name it lacks."""
        own, rows = {fold(column.name) for column in self.columns}, np.zeros(len(self), np.int64)
        given = [from_objects(name, [v], self.places) for name, v in values.items() if fold(name) not in own]
        added = [
            replace(c, values=c.values.take(rows), exact=None if c.exact is None else c.exact[rows])
            for c in given
        ]
        return replace(self, columns=added + self.columns)

    def labelled(self, **labels: str) -> Self:
        """Return the table with outer labels. A file within a file is named by both."""
        inner = {kind: "/".join(filter(None, [labels.get(kind), own])) for kind, own in self.labels.items()}
        return replace(self, labels=labels | inner)


def pdf_pages(tables: Sequence[RawTable]) -> NDArray[np.int64]:
    """Return the page of each row of the stacked tables, or 0 where it is not from a PDF."""
    pages = [np.zeros(len(t), int) if t.places.pages is None else t.places.pages for t in tables]
    return np.concatenate([np.zeros(0, np.int64), *pages])


def to_bytes(tables: Sequence[RawTable]) -> bytes:
    """Write tables as Arrow streams, one after another."""
    sink = pa.BufferOutputStream()
    for table in tables:
        places, nothing = table.places, pa.nulls(len(table))
        arrays = [places.lines, nothing if places.pages is None else places.pages]
        for column in table.columns:
            arrays += [column.in_one_piece().values, nothing if column.exact is None else column.exact]
        about = vars(table) | {"columns": [(c.name, c.doubt) for c in table.columns], "unit": places.unit}
        del about["places"]
        batch = pa.record_batch(arrays, [""] * len(arrays), metadata={"about": orjson.dumps(about)})
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
    return bytes(sink.getvalue())


def from_bytes(content: bytes) -> list[RawTable]:
    """Read the tables that `to_bytes` wrote."""

    def optional(values: pa.Array) -> Any:
        return None if pa.types.is_null(values.type) else np.asarray(values)

    source, tables = pa.BufferReader(content), []
    while source.tell() < len(content):
        [batch] = pa.ipc.open_stream(source)
        about = orjson.loads(batch.schema.metadata[b"about"])
        lines, pages, *arrays = batch.columns
        places = RowPlaces(about.pop("unit"), np.asarray(lines), optional(pages))
        columns = [
            Column(name, values, places, optional(exact), doubt)
            for (name, doubt), values, exact in zip(
                about.pop("columns"), arrays[::2], arrays[1::2], strict=True
            )
        ]
        tables.append(RawTable(columns, **about))
    return tables


def stacked(
    tables: Sequence[RawTable],
    name: str,
    options: ReadOptions,
    *,
    needed: Needed | None = None,
    formats: Mapping[str, list[str]] | None = None,
) -> pd.DataFrame:
    """Return the tables' rows in order, under matched names. A column has one type in all of them.

    The tables lose their columns, so that a large file's text is freed as soon as it is typed.
    """
    marks = {table.usual_mark for table in tables if table.usual_mark}
    conversion = Conversion(options, keeps_all(needed), usual_mark=min(marks) if len(marks) == 1 else None)
    conversion.formats, conversion.notes = formats or {}, _notes_of(tables)
    known = {fold(column.name) for table in tables for column in table.columns}
    if unused := [repr(old) for old in options.rename if fold(old) not in known]:
        conversion.notes.append(f"rename names {listed(unused)}, and there is no such column.")
    new = {fold(old): column for old, column in options.rename.items()}
    for table in tables:
        table.columns = [replace(c, name=new.get(fold(c.name), c.name)) for c in table.columns]
        if len(marks) > 1:
            table.columns = _with_own_numbers(table, options)
    try:
        columns = tables[0].columns if len(tables) == 1 else _matched(tables, conversion.notes)
        frame = convert(columns, conversion, infer=not all(t.is_typed for t in tables), needed=needed)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    frame.attrs, taken = {}, {fold(column) for column in frame}
    for at, kind in enumerate(dict.fromkeys(kind for table in tables for kind in table.labels)):
        labels = pd.array([table.labels.get(kind) for table in tables], "str").repeat(list(map(len, tables)))
        frame.insert(at, distinct_names([*taken, f"source_{kind}" if kind in taken else kind])[-1], labels)
    if conversion.notes:
        frame.attrs["notes"] = [f"{name}: {note}" for note in conversion.notes]
    if conversion.doubts:
        frame.attrs["doubts"] = {column: f"{name}: {why}" for column, why in conversion.doubts.items()}
    return frame


def _notes_of(tables: Sequence[RawTable]) -> list[str]:
    """Name each note's table. A note that differs from another table's only in its figures is given once."""
    alike: dict[tuple[str, int], list[tuple[str, str]]] = {}
    for table in tables:
        shapes = [re.sub(r"'[^']*'|\d[\d,.]*", "", note) for note in table.notes]
        for at, (shape, note) in enumerate(zip(shapes, table.notes, strict=True)):
            alike.setdefault((shape, shapes[:at].count(shape)), []).append((table.name, note))
    return [
        (f"in {name}, {note}" if name else note)
        + (f" The like goes for {listed(other for other, _ in others)}." if others else "")
        for (name, note), *others in alike.values()
    ]


def _with_own_numbers(table: RawTable, options: ReadOptions) -> list[Column]:
    """Read a table's numbers by its own decimal mark, which the tables stacked with it do not share."""
    conversion, declared = Conversion(options, usual_mark=table.usual_mark), set(map(fold, options.types))
    columns = [column.in_one_piece() for column in table.columns]
    for conversion.all_seen in (False, True):
        for at, column in enumerate(columns):
            with suppress(Undecided):
                values, errors = read_column(column, None, conversion, not table.is_typed)
                is_marked = is_text(column.values) and values is not None and values.type in _NUMBERS
                if is_marked and not errors and fold(column.name) not in declared:
                    columns[at] = replace(column, values=values)
    return columns


def _matched(tables: Sequence[RawTable], notes: list[str]) -> list[Column]:
    found: dict[str, dict[int, Column]] = {}
    for at, table in enumerate(tables):
        for name, column in zip(distinct_names(c.name for c in table.columns), table.columns, strict=True):
            found.setdefault(fold(name), {})[at] = replace(column.in_one_piece(), name=name)
        table.columns = []
    starts = [0, *accumulate(map(len, tables))]
    check_shape(starts[-1], len(found))

    def place(position: int) -> str:
        table = tables[at := bisect_right(starts, position) - 1]
        return f"{table.name}, {table.places(position - starts[at])}".removeprefix(", ")

    columns = []
    for parts in found.values():
        kinds = {c.values.type for c in parts.values() if c.values.null_count < len(c.values)}
        kind = kinds.pop() if len(kinds) == 1 else TEXT
        values, exact = [], np.zeros(starts[-1], bool)
        for at, table in enumerate(tables):
            if at not in parts or (column := parts[at]).values.null_count == len(table):
                values.append(pa.nulls(len(table), kind))
                continue
            values += chunks_of(column.values.cast(kind))
            own = mask(column.values.is_valid()) if column.values.type in _NUMBERS else column.exact
            exact[starts[at] : starts[at + 1]] = False if own is None or kind != TEXT else own
        doubts = (f"in {tables[at].name}, {c.doubt}" for at, c in parts.items() if c.doubt)
        name, whole = next(iter(parts.values())).name, pa.concat_arrays(values)
        columns.append(Column(name, whole, place, exact if exact.any() else None, next(doubts, None)))
    notes += _mismatches(tables, {c.name: set(at) for c, at in zip(columns, found.values(), strict=True)})
    return columns


def _mismatches(tables: Sequence[RawTable], holders: dict[str, set[int]]) -> list[str]:
    """Say which columns only some of the tables have. Two that never meet may be one under two names."""
    with_rows = {at for at, table in enumerate(tables) if len(table)}
    partial = {name: at for name, at in holders.items() if with_rows - at and not is_as_written(name)}
    groups: dict[frozenset[int], list[str]] = {}
    for name, at in partial.items():
        groups.setdefault(frozenset(at), []).append(name)
    notes = []
    for having, names in list(groups.items())[:_MOST_MISMATCHES]:
        is_rare = 2 * len(having) <= len(with_rows)
        which = listed((tables[at].name for at in sorted(having if is_rare else with_rows - having)), 4)
        verb, them = ("is", "it") if len(names) == 1 else ("are", "them")
        where = f"only in {which}, so other" if is_rare else f"missing from {which}, whose"
        notes.append(f"{listed(map(repr, names))} {verb} {where} rows have gaps in {them}.")
    if rest := [repr(name) for names in list(groups.values())[_MOST_MISMATCHES:] for name in names]:
        notes.append(f"these columns are missing from some tables too: {listed(rest)}.")
    names = list(partial)[:50]
    for number, name in enumerate(names):
        rivals = [other for other in names[:number] if not partial[other] & partial[name]]
        if nearest := get_close_matches(name, rivals, 1, 0 if len(rivals) == 1 else 0.4):
            notes[-1] += f" If two are one column, join them, as in rename = {{ {name!r} = {nearest[0]!r} }}."
            break
    return notes
