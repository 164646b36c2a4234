"""The table in a grid: its names and its rows, without what stands above, below and between them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.cells import convert
from civicflow.tables.grid import Grid, Numbers, Row
from civicflow.tables.header import ROWS_LOOKED_AT, Top, filled, is_figure
from civicflow.tables.options import CellOptions, ReadOptions
from civicflow.tables.raw import USUAL_GAPS, Column, Conversion, blank, mask, matches

_FOOTNOTE = re.compile(
    r"(?i)((data )?sources?|(foot)?notes?|quelle|fuente|fonte|источник|примечание|эх сурвалж)\s*[\d.]*(:|$)"
    r"|[*†‡©¹²³]|# |```|[(\[]\w[)\]] |\(\d+ rows?|(generated|exported|downloaded|last updated)\b"
)


def table_in(grid: Grid, options: ReadOptions, notes: list[str]) -> list[Column]:
    grid = _without_empty_rows(grid)
    if options.last_row:
        grid = grid[: _position(grid, options.last_row + 1)]
    if not len(grid):
        raise InputError("it is empty. Export or download it again.")
    if len(grid) == len(grid.cells) == 1 and " " in grid.rows(0)[0][0]:
        raise InputError(f"it holds only {grid.quote(0)}. If that is a site's error message, get it again.")

    names, header, start = _heading(grid, options, notes)
    body = grid[max(start, _position(grid, options.first_row or 0)) :]
    body = _without_repeats_of(names, body, notes)
    if not options.last_row:
        body = _without_footnotes(body, notes)
    if body.widths is not None and grid.widths is not None and len(body):
        _check_widths(body, body.widths, int(grid.widths[header]), options, notes)
    return without_totals(body, names, options, notes).columns(names)


def _without_empty_rows(grid: Grid) -> Grid:
    if any(not cells.null_count for cells in grid.cells):
        return grid
    used = np.zeros(len(grid), bool)
    for cells in grid.cells:
        used |= mask(cells.is_valid())
    return grid[used]


def _position(grid: Grid, line: int) -> int:
    return int(np.searchsorted(grid.lines, line))


def _heading(grid: Grid, options: ReadOptions, notes: list[str]) -> tuple[Row, int, int]:
    """The names of the columns, the position of their row, and that at which the data starts."""
    if options.header_row == 0:
        return [""] * len(grid.cells), 0, 0
    if options.header_row:
        header = _position(grid, options.header_row)
        if header == len(grid) or grid.lines[header] != options.header_row:
            raise InputError(f"{grid.unit} {options.header_row} is empty. Correct the option header_row.")
        return grid.rows(header, header + 1)[0], header, header + 1
    top = Top(grid)
    header = top.header()
    if header:
        notes.append(
            f"the column names are taken from {grid.quote(header)}. The option header_row changes that."
        )
    units = not options.first_row and top.holds_units(header + 1)
    if units:
        notes.append(f"{grid.quote(header + 1)} is left out as units. The option first_row keeps it.")
    return top.names(header), header, header + 1 + units


def _without_repeats_of(names: Row, body: Grid, notes: list[str]) -> Grid:
    """Files that were joined, and pages of a printout, repeat the header."""
    if filled(names) < 2:
        return body
    repeats = np.ones(len(body), bool)
    for name, cells in zip(names, body.cells, strict=True):
        if name and not (repeats := repeats & mask(pc.equal(cells, name))).any():
            return body
    notes.append(f"{body.place(int(repeats.argmax()))} repeats the header, and is left out with any like it.")
    return body[~repeats]


def _without_footnotes(body: Grid, notes: list[str]) -> Grid:
    """A last row with a name and no values is data. A footnote is set apart, or starts as footnotes do."""
    if len(body) < 2 or filled(body.rows(-1)[0]) > 2:
        return body
    rows = body.rows(-ROWS_LOOKED_AT)
    width = max(map(filled, rows))
    end = len(body)
    for at, row in zip(range(len(body) - 1, 0, -1), reversed(rows), strict=False):
        first = next(cell for cell in row if cell)
        marked = _FOOTNOTE.match(first)
        if filled(row) >= width or filled(row) > (2 if marked or width > 4 else 1) or is_figure(first):
            break
        sentence = body.widths is not None and body.widths[at] == 1 and first.count(" ") > 3
        if marked or sentence or (body.lines[at] > body.lines[at - 1] + 1 and not any(map(is_figure, row))):
            end = at
    if end < len(body):
        notes.append(f"from {body.quote(end)} on is left out as footnotes. The option last_row keeps it.")
    return body[:end]


def _check_widths(body: Grid, widths: Numbers, width: int, options: ReadOptions, notes: list[str]) -> None:
    """A cell too many moves values under the wrong names. Programs do leave out empty cells at the end."""

    def describe(at: int) -> str:
        return f"{body.quote(at)} has {widths[at]} cells where the header has {width}"

    spilled = [mask(cells.is_valid()) for cells in body.cells[width:]]
    if np.any(spilled):
        raise InputError(
            f"{describe(int(np.any(spilled, axis=0).argmax()))}.\nPut quotation marks around a cell that "
            "holds the separator, or set the option separator or header_row."
        )
    odd = widths != width
    if len(body) > 2 and odd.sum() == 1 and widths[-1] < width and not options.last_row:
        raise InputError(
            f"{describe(len(body) - 1)}, as if the file were cut short.\nGet the whole file, or give the "
            "last line to read in the option last_row."
        )
    if odd.any() and len(np.unique(widths)) > 1:
        notes.append(f"{describe(int(odd.argmax()))}. Lines like it ({odd.sum():,}) are read from the left.")


Amounts = NDArray[np.float64]

_WORDS = "totals?|totale|totaal|sum|summe|gesamt|insgesamt|razem|итого|всего|нийт|бүгд|合计|总计|合計"
_TOTAL = rf"(?i)^(?:grand |sub-? ?)?(?:{_WORDS}) ?:?$"
_MAYBE_TOTAL = re.compile(rf"(?i)\b({_WORDS}|all|overall)\b")


def without_totals(body: Grid, names: Row, options: ReadOptions, notes: list[str]) -> Grid:
    """Leave out a last or first row that is a total. Totals among the rows may be data, and get a note."""
    for last, fixed in ((True, options.last_row), (False, options.first_row)):
        at = len(body) - 1 if last else 0
        if len(body) > 2 and not fixed and _is_total(body, at, names, options):
            option = "last_row" if last else "first_row"
            notes.append(f"{body.quote(at)} is left out as a total. The option {option} keeps it.")
            body = body[:-1] if last else body[1:]
    for cells in body.cells[:2]:
        if (found := matches(cells, _TOTAL)).any() and not (options.first_row or options.last_row):
            notes.append(
                f"{body.quote(int(found.argmax()))} may be a total, but is kept with any like it. "
                "Leave such rows out before you add up or compare."
            )
            break
    return body


def unnamed_total(frame: pd.DataFrame) -> int | None:
    """The position of a first or last row that is the sum of the others, as a country is of its states."""
    amounts = _amounts(frame)
    return next((at for at in (len(frame) - 1, 0) if len(frame) > 3 and _adds_up(amounts, at, 2)), None)


def _is_total(body: Grid, at: int, names: Row, options: CellOptions) -> bool:
    row = body.rows(at, at + 1)[0]
    words = [
        c for c, cell in enumerate(row) if cell and not is_figure(cell) and cell.lower() not in USUAL_GAPS
    ]
    if not any(map(is_figure, row)):
        return False
    if not words:
        unlabelled = at and not row[0] and body.cells[0].null_count == 1
        return bool(unlabelled) and _adds_up(_typed(body, at, names, words, options), at, at_least=1)
    label, labels = row[words[0]], body.cells[words[0]]
    if not _MAYBE_TOTAL.search(label) or pc.equal(labels, label).true_count > 1:
        return False
    # A total of rates or of rounded figures does not add up; a firm named Total has more to say for itself.
    if at and len(words) == 1 and re.match(_TOTAL, label):
        return True
    return _adds_up(_typed(body, at, names, words, options), at, at_least=1)


def _typed(body: Grid, at: int, names: Row, words: list[int], options: CellOptions) -> Amounts:
    """The numbers of the table without the words of one row, which may stand in a column of years or ids."""
    row = pa.array(np.arange(len(body)) == at)
    cells = [blank(column, row) if c in words else column for c, column in enumerate(body.cells)]
    conversion = Conversion(CellOptions(decimal=options.decimal, gaps=options.gaps), body.usual_mark)
    return _amounts(convert(replace(body, cells=cells).columns(names), conversion, infer=True, needed=()))


def _amounts(frame: pd.DataFrame) -> Amounts:
    """Up to eight numeric columns, spread over the table: enough to know a total by."""
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "if"]
    columns = [frame[name].to_numpy(float, na_value=0) for name in numeric[:: (len(numeric) + 7) // 8 or 1]]
    return np.array(columns).reshape(len(columns), len(frame))


def _adds_up(amounts: Amounts, at: int, at_least: int) -> bool:
    """Whether half the row's numbers are their columns' sums. The rest may be rates, years or ids."""
    stated = amounts[:, at]
    with np.errstate(over="ignore", invalid="ignore"):
        sums = np.count_nonzero(np.abs(amounts.sum(axis=1) - 2 * stated) < 0.002 * np.abs(stated))
    return bool(sums >= at_least and 2 * sums >= np.count_nonzero(stated))
