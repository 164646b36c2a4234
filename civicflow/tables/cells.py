"""Converts cells to typed columns, for files, scraped records and a user's own DataFrame alike."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.columns import distinct_names, fold, is_as_written, written_name
from civicflow.tables.dates import DATE, OFFSET, dates, note_day_numbers
from civicflow.tables.numbers import NUMBER, numbers
from civicflow.tables.options import CellOptions, ColumnType
from civicflow.tables.raw import (
    MANY_CELLS,
    TEXT,
    USUAL_GAPS,
    Column,
    Conversion,
    Mask,
    NotAllDates,
    Undecided,
    Unreadable,
    are_many,
    blank,
    from_arrow,
    from_objects,
    mask,
    matches,
    release_memory,
    spell,
    tidy,
)
from civicflow.words import counted, listed

Needed = Collection[str] | Callable[[Column], bool]
"""The columns whose cells must all be understood: their names, or a test. By default that is all of them.

If none is needed, nothing in the cells stops the reading, and what does not fit is kept as written.
"""

_MOST_NOTES = 12
_CITED = re.compile(r""".*?, column (?P<name>'.*?'|".*?"): (?:'.*?'|".*?") (?P<rest>.*)""")
_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]
_ARROW_TYPES = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_(), "date": pa.date32()}
PANDAS_TYPES = {
    TEXT: pd.api.types.pandas_dtype("str"),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.date32(): pd.ArrowDtype(pa.date32()),
}


def typed(
    frame: pd.DataFrame,
    options: CellOptions,
    *,
    infer: bool,
    needed: Needed | None = None,
    formats: Mapping[str, list[str]] | None = None,
) -> pd.DataFrame:
    """Return the frame with each column in one of the six types.

    `attrs["notes"]` says what was assumed, and `attrs["doubts"]` why a column cannot be read for sure.
    Without `infer`, text stays text unless its type is declared. A message names a row by its position,
    or by its label if the index has a name. `formats` gives some columns date formats of their own.
    """

    index = frame.index

    def place(position: int) -> str:
        return f"{index.name} {index[position]}" if index.name else f"row {position + 1}"

    columns = [from_series(name, cells, place) for name, cells in merge_alike(frame).items()]
    del frame  # If the caller has let go of it too, each column is freed as soon as it is typed.
    result = convert(
        columns, Conversion(options, keeps_all(needed), formats=formats or {}), infer=infer, needed=needed
    )
    result.index = index
    return result


def keeps_all(needed: Needed | None) -> bool:
    return not (needed is None or callable(needed) or len(needed))


def merge_alike(frame: pd.DataFrame) -> pd.DataFrame:
    """Join columns whose names fold alike if no row fills both, as when a header changes between pages."""
    names = tidy(pa.array([str(name) for name in frame.columns], TEXT)).fill_null("").to_pylist()
    if len({fold(name) for name in names}) == len(names):
        return frame.set_axis(names, axis=1)
    kept: list[pd.Series] = []
    first: dict[str, int] = {}
    for name, (_, cells) in zip(names, frame.items(), strict=True):
        at = first.setdefault(fold(name), len(kept))
        if at < len(kept) and not (kept[at].notna() & cells.notna()).any():
            kept[at] = kept[at].astype(object).where(kept[at].notna(), cells.astype(object))
        else:
            kept.append(cells.rename(name))
    return pd.concat(kept, axis=1)


def convert(
    columns: list[Column], conversion: Conversion, *, infer: bool, needed: Needed | None = None
) -> pd.DataFrame:
    """Type every column. A refusal names all the needed columns that cannot be read, not only the first.

    The list is emptied on the way, so that a column's text is freed as soon as it has its type.
    """
    names = distinct_names(column.name for column in columns)
    if renamed := [name for c, name in zip(columns, names, strict=True) if c.name and c.name != name]:
        conversion.notes.append(f"a name is used twice, so a later column is {listed(map(repr, renamed))}.")
    waiting = {name: replace(columns.pop(0), name=name) for name in names}
    types = {fold(name): kind for name, kind in conversion.options.types.items()}
    is_needed = _needs(names if needed is None else needed)

    arrays: dict[str, pa.Array] = {}
    written: dict[str, pa.Array] = {}
    refused: dict[str, Unreadable] = {}
    odd: dict[str, Unreadable] = {}
    earlier_notes = len(conversion.notes)
    for conversion.all_seen in (False, True):
        for name in list(waiting):
            column = waiting[name] = waiting[name].in_one_piece()
            release_memory(len(column.values))
            declared = "text" if is_as_written(name) else types.get(fold(name))
            with suppress(Undecided):
                arrays[name], kept, errors = _settled(column, declared, conversion, infer)
                del waiting[name]
                if errors and (conversion.keep_all or isinstance(errors[0], NotAllDates)):
                    odd[name] = errors[0]
                elif errors and (declared or is_needed(column)):
                    refused[name] = errors[0]
                if kept is not None and conversion.keep_all and kept.any():
                    written[written_name(name)] = blank(column.values.cast(TEXT), pa.array(~kept))
            if column.doubt:
                conversion.doubts[name] = column.doubt
    if refused:
        first, *others = (name for name in names if name in refused)
        also = f" The same goes for {listed(map(repr, others))}." if others else ""
        raise InputError(f"{refused[first]}{also}")

    conversion.notes[earlier_notes:] = _said_once(conversion.notes[earlier_notes:])
    conversion.notes += _notes_on({name: odd[name] for name in names if name in odd}, arrays)
    for name, text in written.items():
        arrays[name] = pc.coalesce(arrays[name], text) if name in arrays else text
    frame = _as_frame(arrays, list(dict.fromkeys([*names, *written])))
    for key, told in (("notes", conversion.notes), ("doubts", conversion.doubts)):
        if told:
            frame.attrs[key] = told
    return frame


def _as_frame(arrays: dict[str, pa.Array], names: list[str]) -> pd.DataFrame:
    """Move the arrays into pandas, which copies numbers. A large table goes a few columns at a time."""
    rows = max(map(len, arrays.values()), default=0)
    step, parts = max(1, MANY_CELLS // max(1, rows)), []
    for at in range(0, len(names) or 1, step):
        part = pa.table({name: arrays.pop(name) for name in names[at : at + step]})
        parts.append(part.to_pandas(types_mapper=PANDAS_TYPES.get, use_threads=False, self_destruct=True))
        release_memory(rows)
    frame: pd.DataFrame = parts[0] if len(parts) == 1 else pd.concat(parts, axis=1)
    return frame


def read_column(
    column: Column, declared: ColumnType | None, conversion: Conversion, infer: bool = True
) -> tuple[pa.Array | None, list[Unreadable]]:
    """Return the typed values, with a gap for each misfit, and an error for each kind of misfit.

    There are no values if the column as a whole is in doubt. Until `conversion.all_seen`, that is raised.
    """
    errors: list[Unreadable] = []
    told = len(conversion.notes)
    while True:
        try:
            return _convert(column, declared, conversion, infer), errors
        except Unreadable as error:
            del conversion.notes[told:]
            if isinstance(error, Undecided) and not conversion.all_seen:
                raise
            errors.append(error)
            if error.cells is None or not (error.cells & mask(column.values.is_valid())).any():
                return None, errors
            exact = None if column.exact is None else column.exact & ~error.cells
            column = replace(column, values=blank(column.values, pa.array(error.cells)), exact=exact)


def _settled(
    column: Column, declared: ColumnType | None, conversion: Conversion, infer: bool
) -> tuple[pa.Array, Mask | None, list[Unreadable]]:
    """Return a column's values, the cells whose text says more than their value, and what did not fit."""
    notes, told = conversion.notes, len(conversion.notes)
    column, kept, mapped = with_values(column, conversion.options, infer or bool(declared))
    values, errors = read_column(column, declared, conversion, infer)
    if values is None or (errors and not declared):
        del notes[told:]
        values, conversion.doubts[column.name] = column.values, str(errors[0])
    elif errors:
        misfits = np.any([error.cells for error in errors if error.cells is not None], axis=0)
        kept = misfits if kept is None else kept | misfits
        if are_many(int(misfits.sum()), len(misfits)):
            conversion.doubts[column.name] = str(errors[0])
    if column.values.type == TEXT and getattr(values.type, "tz", None):
        shifted = matches(column.values, OFFSET)
        kept = shifted if kept is None else kept | shifted
    notes += mapped
    return values, kept, errors


def _said_once(notes: list[str]) -> list[str]:
    """Give a note that holds for many columns once, and name the others after it."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for note in notes:
        cited = _CITED.match(note)
        alike.setdefault(cited["rest"] if cited else note, []).append((note, cited["name"] if cited else ""))
    return [
        note + (f" The same goes for {listed(name for _, name in others)}." if others and name else "")
        for (note, name), *others in alike.values()
    ]


def _notes_on(odd: dict[str, Unreadable], arrays: dict[str, pa.Array]) -> list[str]:
    """Say what became of each column with odd cells. A remedy is given once, and a long list is cut short."""
    notes, given = [], set()
    for name, error in list(odd.items())[:_MOST_NOTES]:
        cause, _, remedy = str(error).partition(".\n")
        is_text = arrays[name].type == TEXT
        outcome = "the column is read as text" if is_text else "it is read as a gap, and kept as written"
        notes.append(f"{cause}, so {outcome}." + (f" {remedy}" if remedy not in given else ""))
        given.add(remedy)
    if others := list(odd)[_MOST_NOTES:]:
        notes.append(f"cells do not fit in these columns either: {listed(map(repr, others))}.")
    return notes


def with_values(column: Column, options: CellOptions, typing: bool) -> tuple[Column, Mask | None, list[str]]:
    """Apply the option `values`. Return the column, the cells that it changed, and a note for each word."""
    words = next((words for name, words in options.values.items() if fold(name) == fold(column.name)), None)
    if not words or column.values.type != TEXT:
        return column, None, []
    keys = pc.utf8_lower(tidy(pa.array(list(words), TEXT)))
    found = pc.index_in(pc.utf8_lower(column.values), keys, skip_nulls=True)
    text, numeric = spell([meant.value for meant in words.values()])
    counts = np.bincount(np.asarray(found.drop_null()), minlength=len(words))
    notes = [
        f"column {column.name!r}: {word!r} is read as {meant.value} in {counted(int(count), 'row')}. "
        f"Reason: {meant.reason.rstrip('.')}."
        for (word, meant), count in zip(words.items(), counts, strict=True)
        if count
    ]
    changed, exact = mask(found.is_valid()), column.exact
    if typing and (numbers_put := mask(pa.array(numeric).take(found))).any():
        exact = numbers_put if exact is None else exact | numbers_put
    return replace(column, values=pc.coalesce(text.take(found), column.values), exact=exact), changed, notes


def _needs(needed: Needed) -> Callable[[Column], bool]:
    if callable(needed):
        return needed
    names = {fold(name) for name in needed}
    return lambda column: fold(column.name) in names


def from_series(name: str, cells: pd.Series, place: Callable[[int], str]) -> Column:
    if cells.dtype.kind in "biufM" or isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype):
        with suppress(pa.ArrowException, TypeError):  # Sparse columns have no Arrow form.
            return from_arrow(name, pa.array(cells, from_pandas=True), place)
    return from_objects(name, cells.tolist(), place)


def _convert(column: Column, declared: ColumnType | None, conversion: Conversion, infer: bool) -> pa.Array:
    gaps = [word.strip().lower() for word in conversion.options.gaps]
    if column.values.type != TEXT:
        if not declared or column.values.type == _ARROW_TYPES.get(declared):
            return _without_codes(column.values, gaps)
        exact = mask(column.values.is_valid()) if column.values.type in (pa.int64(), pa.float64()) else None
        column = replace(column, values=column.values.cast(TEXT), exact=exact)
    if gaps:
        column = column.without(gaps)
    match declared:
        case "integer" | "number":
            values = numbers(column, declared, conversion)
        case "date" | "datetime":
            values = dates(column, declared, conversion)
        case "boolean":
            values = _booleans(column)
        case None if infer or column.exact is not None:
            values = _inferred(column, conversion)
        case _:
            values = None
    return column.values if values is None else _without_codes(values, gaps)


def _inferred(column: Column, conversion: Conversion) -> pa.Array | None:
    # The first rows show which types are worth trying, unless they say little: a few words, or gaps.
    sample = pc.unique(column.values[:200]).drop_null()
    plain = matches(sample, r"^-?\d+(\.\d+)?$").any()
    if not plain and len(sample) < 50:
        sample = pc.unique(column.values).drop_null()
    if not plain and not matches(sample, r"\d").any():
        words = set(pc.unique(pc.ascii_lower(sample))[:50].to_pylist()) - USUAL_GAPS
        return _booleans(column) if words and words <= {"true", "false"} else None
    if (plain or matches(sample, NUMBER).any()) and (found := numbers(column, None, conversion)) is not None:
        note_day_numbers(column, found, conversion)
        return found
    if conversion.options.date_format or matches(sample, DATE).any():
        return dates(column, None, conversion)
    return None


def _booleans(column: Column) -> pa.Array:
    words = pc.utf8_lower(column.without(USUAL_GAPS).values)
    position = pc.index_in(words, pa.array(_TRUE + _FALSE, TEXT))
    if (stray := mask(words.is_valid()) & mask(position.is_null())).any():
        raise column.refusal(stray, "is neither true nor false")
    return pc.less(position, len(_TRUE))


def _without_codes(values: pa.Array, gaps: list[str]) -> pa.Array:
    """Blank the numbers that are listed as gaps, so that -999 also matches the cell -999.0."""
    if values.type in (pa.int64(), pa.float64()):
        for word in gaps:
            with suppress(pa.ArrowInvalid):
                values = blank(values, pc.equal(values, pa.scalar(word.removesuffix(".0")).cast(values.type)))
    return values
