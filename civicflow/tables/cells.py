"""The one conversion of cells to typed columns, for files, scraped records and a user's own DataFrame."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.columns import distinct_names, fold
from civicflow.tables.dates import DATE, dates, note_day_numbers
from civicflow.tables.numbers import NUMBER, numbers
from civicflow.tables.options import CellOptions, ColumnType
from civicflow.tables.raw import (
    TEXT,
    USUAL_GAPS,
    Column,
    Conversion,
    Undecided,
    blank,
    from_arrow,
    from_objects,
    mask,
    matches,
    tidy,
)

Needed = Collection[str] | Callable[[Column], bool]
"""The columns whose cells must all be understood: their names, or a test."""

_TRUE, _FALSE = ["true", "t", "yes", "y", "1"], ["false", "f", "no", "n", "0"]
_ARROW_TYPES = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_(), "date": pa.date32()}
_PANDAS_TYPES = {
    TEXT: pd.api.types.pandas_dtype("str"),
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.date32(): pd.ArrowDtype(pa.date32()),
}


def typed(
    frame: pd.DataFrame, options: CellOptions, *, infer: bool, needed: Needed | None = None
) -> pd.DataFrame:
    """The frame with each column in one of the six types, and `attrs["notes"]` on what was assumed.

    Without `infer`, text stays text unless its type is declared. A message names a row by its position,
    or by its label if the index has a name.
    """

    def place(position: int) -> str:
        return f"{frame.index.name} {frame.index[position]}" if frame.index.name else f"row {position + 1}"

    columns = [_from_series(name, cells, place) for name, cells in merge_alike(frame).items()]
    result = convert(columns, Conversion(options), infer=infer, needed=needed)
    result.index = frame.index
    return result


def merge_alike(frame: pd.DataFrame) -> pd.DataFrame:
    """Join columns whose names fold alike and that no row fills twice: a header changed between pages."""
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
    columns: Sequence[Column], conversion: Conversion, *, infer: bool, needed: Needed | None = None
) -> pd.DataFrame:
    """Type every column. One that is not `needed` and cannot be read stays text, and is in `doubts`."""
    names = distinct_names(column.name for column in columns)
    for column, name in zip(columns, names, strict=True):
        if column.name and column.name != name:
            conversion.notes.append(f"two columns are named {column.name!r}, so the later one is {name!r}.")
    declared = {fold(name): kind for name, kind in conversion.options.types.items()}
    is_needed = _needs(names if needed is None else needed)

    arrays: dict[str, pa.Array] = {}
    for conversion.all_seen in (False, True):
        for column, name in zip(columns, names, strict=True):
            if name in arrays:
                continue
            named = replace(column, name=name)
            try:
                arrays[name] = _convert(named, declared.get(fold(name)), conversion, infer)
            except InputError as error:
                if isinstance(error, Undecided) and not conversion.all_seen:
                    continue
                if fold(name) in declared or is_needed(named):
                    raise
                arrays[name], conversion.doubts[name] = column.values, str(error)
    table = pa.table({name: arrays[name] for name in names})
    frame = table.to_pandas(types_mapper=_PANDAS_TYPES.get, use_threads=False)
    if conversion.notes:
        frame.attrs["notes"] = conversion.notes
    if conversion.doubts:
        frame.attrs["doubts"] = conversion.doubts
    return frame


def _needs(needed: Needed) -> Callable[[Column], bool]:
    if callable(needed):
        return needed
    names = {fold(name) for name in needed}
    return lambda column: fold(column.name) in names


def _from_series(name: str, cells: pd.Series, place: Callable[[int], str]) -> Column:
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
    """A gap given as -999 is also the cell -999.0."""
    if values.type in (pa.int64(), pa.float64()):
        for word in gaps:
            with suppress(pa.ArrowInvalid):
                values = blank(values, pc.equal(values, pa.scalar(word.removesuffix(".0")).cast(values.type)))
    return values
