"""Counts and lists the cells of a table that did not fit their column's type.

Such a cell is a gap, and its text stands in the same row of the column `NAME (as written)`. That column is
stored, filtered and joined with the rows, so the counts hold for any table made from them.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from civicflow.tables.arrays import Mask
from civicflow.tables.cells import from_series, read_column, to_pandas, with_values
from civicflow.tables.columns import BROKEN_LINE, column_type, fold, written_name
from civicflow.tables.dates import offsets_of
from civicflow.tables.keys import find_duplicates
from civicflow.tables.options import CellOptions, ColumnType
from civicflow.tables.raw import Conversion
from civicflow.words import counted

_PROBLEMS = {
    "integer": "is not a whole number",
    "number": "is not a number",
    "boolean": "is neither true nor false",
    "date": "is not a date",
    "datetime": "is not a date and time",
    "text": "cannot be read",
}


def misfits(frame: pd.DataFrame) -> dict[str, int]:
    """Count, by column, the cells that are gaps because their text did not fit.

    Lines that could not be split into cells count under `BROKEN_LINE`.
    """
    return {name: int(cells.sum()) for name, cells in _misfit_cells(frame)}


def misfit_sentences(counts: Mapping[str, int]) -> list[str]:
    """Return a sentence for each column's count of misfits. It quotes no cell, so it can be published."""
    return [
        f"{counted(count, 'line')} could not be split into cells, which count as gaps."
        if name == BROKEN_LINE
        else f"In {name}, {counted(count, 'cell')} did not fit the column's type, and counted as missing."
        for name, count in counts.items()
    ]


def with_written(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """Return these columns, and after them those that keep their cells as written."""
    return list(dict.fromkeys([*columns, *(name for name in map(written_name, columns) if name in frame)]))


def local_times(frame: pd.DataFrame, column: str) -> pd.Series:
    """Return a column of times by the clock that each was written in, with no zone."""
    times = frame[column]
    if not isinstance(times.dtype, pd.DatetimeTZDtype):
        return times
    naive = times.dt.tz_localize(None)
    if written_name(column) not in frame:
        return naive
    return naive + offsets_of(frame[written_name(column)].astype("str"))


def readings(text: pd.Series, kind: ColumnType, options: CellOptions) -> Iterator[pd.Series]:
    """Yield the text as values of a type, once for each way to read it. A cell that does not fit is a gap."""
    column, *_ = with_values(from_series(str(text.name), text, str), options, typing=True)
    ways: list[dict[str, object]] = [{}]
    if kind in ("integer", "number"):
        ways = [{"decimal": mark} for mark in options.decimal or ".,"]
    elif kind in ("date", "datetime") and not options.date_format:
        ways = [{"date_format": [form]} for form in ("%d/%m/%Y", "%m/%d/%Y")]
    for way in ways:
        conversion = Conversion(options.model_copy(update=way), keep_all=True, all_seen=True, literal=True)
        if (values := read_column(column, kind, conversion)[0]) is not None:
            yield pd.Series(to_pandas(values), text.index, name=text.name)


def list_problems(
    frame: pd.DataFrame, doubts: Mapping[str, str], options: CellOptions, key: Sequence[str] = ()
) -> pd.DataFrame:
    """Return a row for each odd cell, line or key: its row from 1, key, column, text and problem.

    A column in `doubts` whose cells are not to blame one by one gets a single row, with no row number.
    """
    frame = frame.copy(deep=False)
    frame.attrs = {}  # pandas would copy them, a sentence for each doubt, with every column that is taken.
    found = [
        (
            cells,
            name,
            frame[written_name(name)],
            f"{_PROBLEMS[column_type(frame[name])]}, and is read as a gap",
        )
        for name, cells in _misfit_cells(frame)
        if name != BROKEN_LINE
    ]
    if BROKEN_LINE in frame:
        lines, unread = frame[BROKEN_LINE], _unread_lines(frame)
        found.append((unread, "", lines, "cannot be split into cells, which are read as gaps"))
        found.append((lines.notna().to_numpy() & ~unread, "", lines, "has a stray quotation mark"))
    whole = {}
    for name, doubt in doubts.items():
        if name in frame and column_type(frame[name]) == "text":
            conversion = Conversion(options, keep_all=True, all_seen=True)
            errors = read_column(from_series(name, frame[name], str), None, conversion)[1]
            odd = [(error.cells, error.problem) for error in errors if error.cells is not None]
            if not odd or odd[0][0].sum() == frame[name].count():
                whole[name], odd = doubt, []
            found += [
                (cells, name, frame[name], f"{problem}, so the column is text") for cells, problem in odd
            ]
        elif name in frame and written_name(name) not in frame and doubt not in whole.values():
            whole[name] = doubt

    keys = frame[[name for name in frame if fold(name) in map(fold, key)]]
    found += _odd_keys(keys)
    parts = [
        pd.DataFrame(
            {
                "row": pd.array(cells.nonzero()[0] + 1, "Int64"),
                "key": _joined(keys[cells]).to_numpy(),
                "column": name,
                "value": text[cells].to_numpy(),
                "problem": problem,
            }
        )
        for cells, name, text, problem in found
    ]
    whole = {name: " ".join(doubt.splitlines()) for name, doubt in whole.items()}
    columns = pd.DataFrame(
        {"row": None, "key": "", "column": [*whole], "value": "", "problem": [*whole.values()]}
    )
    table = pd.concat([columns.astype({"row": "Int64"}), *parts], ignore_index=True)
    return table.sort_values("row", kind="stable", na_position="first", ignore_index=True)


def _odd_keys(keys: pd.DataFrame) -> list[tuple[Mask, str, pd.Series, str]]:
    """Find the rows that their key does not identify. Rows that repeat in every column are never stored."""
    if keys.empty:
        return []
    # With a number of its own, no row counts as a mere repeat of another.
    found = find_duplicates(keys.assign(**{BROKEN_LINE: np.arange(len(keys), dtype=np.int32)}), list(keys))
    shared, blank = np.zeros((2, len(keys)), bool)
    shared[np.concatenate([found.repeats, *found.clashes])] = blank[found.blank] = True
    kinds = {"is a key that different rows share": shared, "is a blank key": blank}
    return [
        (rows, ", ".join(keys), _joined(keys[rows]).reindex(keys.index), problem)
        for problem, rows in kinds.items()
        if rows.any()
    ]


def _joined(keys: pd.DataFrame) -> pd.Series:
    return pd.Series([", ".join(row) for row in keys.astype("str").fillna("").to_numpy()], keys.index, "str")


def _misfit_cells(frame: pd.DataFrame) -> Iterator[tuple[str, Mask]]:
    for name in frame.columns:
        if name == BROKEN_LINE:
            cells = _unread_lines(frame)
        elif (written := written_name(str(name))) in frame:
            cells = (frame[written].notna() & frame[name].isna()).to_numpy()
        else:
            continue
        if cells.any():
            yield name, cells


def _unread_lines(frame: pd.DataFrame) -> Mask:
    """Find the broken lines whose cells were not read. Only the first cell of such a line has a value."""
    broken = np.array(frame[BROKEN_LINE].notna())
    before = frame.iloc[broken, 1 : frame.columns.get_loc(BROKEN_LINE)]
    broken[broken.copy()] = before.isna().all(axis=1).to_numpy()
    return broken
