"""Converts cells to typed columns, for files, scraped records and a user's own DataFrame alike."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.arrays import (
    TEXT,
    Mask,
    blank,
    chunks_of,
    has_digits,
    in_threads,
    is_text,
    mask,
    matches,
    release_memory,
    tidy,
)
from civicflow.tables.columns import distinct_names, fold, is_as_written, written_name
from civicflow.tables.dates import DATE, OFFSET, dates, note_day_numbers
from civicflow.tables.numbers import NUMBER, numbers
from civicflow.tables.options import CellOptions, ColumnType
from civicflow.tables.raw import (
    USUAL_GAPS,
    Column,
    Conversion,
    NotAllDates,
    Undecided,
    Unreadable,
    are_many,
    from_arrow,
    from_objects,
    spell,
)
from civicflow.words import counted, listed

Needed = Collection[str] | Callable[[Column], bool]
"""The columns whose cells must all be understood: their names, or a test. By default that is all of them.

If none is needed, nothing in the cells stops the reading, and what does not fit is kept as written.
"""

_MOST_NOTES = 12
_CITED = re.compile(r""".*?, column (?P<name>'.*?'|".*?"): (?:'.*?'|".*?") (?P<rest>.*)""")
_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]
_TRUE_OR_FALSE = {"true", "false"}
_ARROW_TYPES = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_(), "date": pa.date32()}
_STR = pd.StringDtype("pyarrow", np.nan)
_PANDAS_TYPES = {pa.bool_(): pd.BooleanDtype(), pa.date32(): pd.ArrowDtype(pa.date32())}
ROWS_FOR_THREADS = 10_000
_MEASURE = re.compile(r"-?\d[\d.,]* (?P<unit>[^\s\d]{1,8})")
_PLAIN_NUMBER = re.compile(r"^-?[0-9]+(\.[0-9]+)?$")


@dataclass
class _Result:
    """This is what became of one column."""

    values: Any
    """The array for pandas."""
    written: pa.Array | None
    """The text of the cells that say more than their value, if it is kept."""
    notes: list[str]
    doubt: str | None
    error: Unreadable | None
    """The first kind of cell that did not fit."""
    stops: bool = False
    """Whether that stops the reading."""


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
    """Say whether no column is needed, so that nothing in the cells may stop the reading."""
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

    results: dict[str, _Result] = {}

    def settle(name: str) -> None:
        declared = "text" if is_as_written(name) else types.get(fold(name))
        with suppress(Undecided):
            result = _settled(waiting[name], declared, replace(conversion, notes=[]), infer)
            if result.error and not (conversion.keep_all or isinstance(result.error, NotAllDates)):
                result.stops = bool(declared) or is_needed(waiting[name].in_one_piece())
                result.error = result.error if result.stops else None
            results[name] = result
            del waiting[name]
        release_memory(rows, len(names))

    # At first each column is read by itself. Those that can be read two ways then follow what others proved.
    rows = len(waiting[names[0]].values) if names else 0
    list(in_threads(settle, names, rows > ROWS_FOR_THREADS))
    order = [*(name for name in names if name not in waiting), *waiting]
    conversion.all_seen = True
    for name in list(waiting):
        settle(name)

    if refused := [name for name in names if results[name].stops]:
        also = f" The same goes for {listed(map(repr, refused[1:]))}." if refused[1:] else ""
        raise InputError(f"{results[refused[0]].error}{also}")
    conversion.notes += _said_once([note for name in order for note in results[name].notes])
    conversion.notes += _notes_on({name: results[name] for name in names if results[name].error})
    conversion.doubts |= {name: doubt for name in order if (doubt := results[name].doubt)}
    arrays = {name: results[name].values for name in names}
    for name in order:
        if (text := results[name].written) is not None:
            own = arrays.get(written_name(name))
            arrays[written_name(name)] = to_pandas(text if own is None else pc.coalesce(pa.array(own), text))
    # Copying joins the columns of floats. With a hundred apart, pandas warns whenever one is added.
    frame = pd.DataFrame(arrays, copy=len(arrays) > 80)
    for key, told in (("notes", conversion.notes), ("doubts", conversion.doubts)):
        if told:
            frame.attrs[key] = told
    return frame


def to_pandas(values: pa.Array) -> Any:
    """Return values as the array of a pandas column. Numbers are copied once, and text is not copied."""
    if is_text(values):
        return pd.arrays.ArrowStringArray(values.cast(TEXT), dtype=_STR)
    if values.type not in (pa.int64(), pa.float64()):
        return values.to_pandas(types_mapper=_PANDAS_TYPES.get).array.copy()
    whole = pa.concat_arrays(chunks_of(values))
    numbers = np.frombuffer(whole.buffers()[1], values.type.to_pandas_dtype(), len(whole))
    gaps = mask(whole.is_null()) if whole.null_count else np.zeros(len(whole), bool)
    if values.type == pa.int64():
        return pd.arrays.IntegerArray(numbers, gaps)
    if whole.null_count:
        numbers[gaps] = np.nan
    return numbers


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
            column = replace(column, values=blank(column.values, error.cells), exact=exact)


def _settled(column: Column, declared: ColumnType | None, conversion: Conversion, infer: bool) -> _Result:
    """Type one column, with a conversion whose notes are this column's alone."""
    given, notes, doubt = column.values, conversion.notes, None
    column, kept, mapped = with_values(column, conversion.options, infer or bool(declared))
    values, errors = read_column(column, declared, conversion, infer)
    if values is None or (errors and not declared):
        values, notes, doubt = column.values, [], str(errors[0])
    elif errors:
        misfits = np.any([error.cells for error in errors if error.cells is not None], axis=0)
        kept = misfits if kept is None else kept | misfits
        doubt = str(errors[0]) if are_many(int(misfits.sum()), len(misfits)) else None
    if conversion.keep_all and is_text(column.values) and getattr(values.type, "tz", None):
        shifted = column.shapes.matching(OFFSET)
        kept = shifted if kept is None else kept | shifted
    written = (
        blank(given.cast(TEXT), ~kept) if conversion.keep_all and kept is not None and kept.any() else None
    )
    return _Result(
        to_pandas(values), written, notes + mapped, column.doubt or doubt, next(iter(errors), None)
    )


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


def _notes_on(odd: dict[str, _Result]) -> list[str]:
    """Say what became of each column with odd cells. A remedy is given once, and a long list is cut short."""
    notes, given = [], set()
    for result in list(odd.values())[:_MOST_NOTES]:
        cause, _, remedy = str(result.error).partition(".\n")
        as_text = result.values.dtype == _STR
        outcome = "the column is read as text" if as_text else "it is read as a gap, and kept as written"
        notes.append(f"{cause}, so {outcome}." + (f" {remedy}" if remedy not in given else ""))
        given.add(remedy)
    if others := list(odd)[_MOST_NOTES:]:
        notes.append(f"cells do not fit in these columns either: {listed(map(repr, others))}.")
    return notes


def with_values(column: Column, options: CellOptions, typing: bool) -> tuple[Column, Mask | None, list[str]]:
    """Apply the option `values`. Return the column, the cells that it changed, and a note for each word."""
    words = next((words for name, words in options.values.items() if fold(name) == fold(column.name)), None)
    if not words or not is_text(column.values):
        return column, None, []
    column = column.in_one_piece()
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
    """Return a pandas column as one that is yet to be typed."""
    if cells.dtype.kind in "biufM" or isinstance(cells.dtype, pd.StringDtype | pd.ArrowDtype):
        with suppress(pa.ArrowException, TypeError):  # Sparse columns have no Arrow form.
            return from_arrow(name, pa.array(cells, from_pandas=True), place)
    return from_objects(name, cells.tolist(), place)


def _convert(column: Column, declared: ColumnType | None, conversion: Conversion, infer: bool) -> pa.Array:
    gaps = [word.strip().lower() for word in conversion.options.gaps]
    if not is_text(column.values):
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
    sample = column.values[:200]
    plain = bool(len(sample) and _PLAIN_NUMBER.fullmatch(sample[0].as_py() or ""))
    if not plain:
        sample = pc.unique(sample).drop_null()
        plain = bool(matches(sample, _PLAIN_NUMBER).any())
    if not plain and len(sample) < 50 and (has_digits(column.values) or not _words(sample) - _TRUE_OR_FALSE):
        sample = pc.unique(column.values).drop_null()
    if not plain and not has_digits(sample):
        words = _words(sample)
        return _booleans(column) if words and words <= _TRUE_OR_FALSE else None
    if (plain or matches(sample, NUMBER).any()) and (found := numbers(column, None, conversion)) is not None:
        note_day_numbers(column, found, conversion)
        return found
    if conversion.options.date_format or matches(sample, DATE).any():
        return dates(column, None, conversion)
    _note_unit(column, sample, conversion)
    return None


def _note_unit(column: Column, sample: pa.Array, conversion: Conversion) -> None:
    """Note a column of measures that all end in one unit, such as 5.0 km. It stays text."""
    cells = (_MEASURE.fullmatch(cell or "") for cell in sample[:20].to_pylist())
    units = {found and found["unit"] for found in cells}
    if len(sample) > 2 and len(units) == 1 and None not in units:
        conversion.notes.append(
            f"{column.cite(mask(column.values.is_valid()))} has a unit, so the column is read as text. "
            "To use it as a number, take the unit off in a prepared table."
        )


def _words(distinct: pa.Array) -> set[str]:
    return set(pc.unique(pc.ascii_lower(distinct))[:50].to_pylist()) - USUAL_GAPS


def _booleans(column: Column) -> pa.Array:
    distinct = pc.unique(column.values).drop_null()
    words = pc.utf8_lower(distinct).to_pylist()
    known = {*_TRUE, *_FALSE, *USUAL_GAPS}
    if others := [at for at, word in enumerate(words) if word not in known]:
        raise column.refusal(
            mask(pc.is_in(column.values, distinct.take(others))), "is neither true nor false"
        )
    meanings = pa.array([None if word in USUAL_GAPS else word in _TRUE for word in words], pa.bool_())
    return meanings.take(pc.index_in(column.values, distinct))


def _without_codes(values: pa.Array, gaps: list[str]) -> pa.Array:
    """Blank the numbers that are listed as gaps, so that -999 also matches the cell -999.0."""
    if values.type in (pa.int64(), pa.float64()):
        for word in gaps:
            with suppress(pa.ArrowInvalid):
                code = pa.scalar(word.removesuffix(".0")).cast(values.type)
                values = blank(values, mask(pc.equal(values, code)))
    return values
