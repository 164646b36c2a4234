"""Deals with the lines of a delimited file that have too many or too few cells, or a stray quotation mark."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.arrays import TEXT, Mask, blank, mask
from civicflow.tables.columns import BROKEN_LINE
from civicflow.tables.grid import Grid, Numbers, Row
from civicflow.tables.header import ROWS_LOOKED_AT, is_date, is_figure, is_value
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Conversion, are_many
from civicflow.words import counted

_FEWEST_CELLS_TO_PAIR = 6
"""In a narrower table, two short lines too often add up to a row by chance."""


def with_odd_lines(
    body: Grid, widths: Numbers, names: Row, width: int, options: ReadOptions, conversion: Conversion
) -> tuple[Grid, Row, str | None]:
    """Return the rows under a header of `width` cells, their names, and any reason to doubt all columns."""
    names = _with_row_names(body, widths, names, width, conversion.notes)
    width = max(width, _last_filled(names) + 1)
    _check_short_lines(body, widths, names, width, options, conversion.notes)
    body, doubt = _with_broken_lines(body, widths, width, conversion)
    return body, [*names, BROKEN_LINE][: len(body.cells)], doubt


def _last_filled(row: Row) -> int:
    return max((column for column, cell in enumerate(row) if cell), default=-1)


def _with_row_names(body: Grid, widths: Numbers, names: Row, width: int, notes: list[str]) -> Row:
    """Add a blank first name if R wrote the file, since its header leaves out the column of row names."""
    if not (len(body.cells) > width and (widths == width + 1).all() and body.written.quotes_first_cells):
        return names
    if pc.count_distinct(body.cells[0]).as_py() < len(body):
        return names
    notes.append("each line has a cell more than the header, so the first is the row's name, as R writes it.")
    return ["", *names[:-1]]


def _check_short_lines(
    body: Grid, widths: Numbers, names: Row, width: int, options: ReadOptions, notes: list[str]
) -> None:
    """Note lines with too few cells, and refuse a last one that shows the file to be cut short."""
    short = widths < (_last_filled(names) + 1 or width)
    short &= ~(_lacking_a_cell(body, widths, width) | _cut_by_a_line_break(widths, width))
    if not short.any() or (widths == widths[0]).all():
        return
    first = int(short.argmax())
    cause = f"{body.quote(first)} has {counted(int(widths[first]), 'cell')} where the header has {width}"
    if first == len(body) - 1 and not (body.written.ends_with_newline or options.last_row):
        raise InputError(
            f"{cause}, as if the file were cut short.\nGet the whole file, or give the last line to read in "
            "the option last_row."
        )
    notes.append(f"{cause}. Lines like it ({short.sum():,}) are read from the left.")


def _with_broken_lines(
    body: Grid, widths: Numbers, width: int, conversion: Conversion
) -> tuple[Grid, str | None]:
    """Add a column with the text of each line that has a broken quote or a cell too many, if there are any.

    Such a line's cells could stand under the wrong names, so all but its first become gaps. If many lines
    are too wide, their cells stay, and the reason to doubt every column is returned.
    """
    quoted = np.isin(body.lines, body.written.broken_quotes)
    shifted = _shifted(body, widths, width) | _lacking_a_cell(body, widths, width)
    shifted = (shifted | _cut_by_a_line_break(widths, width)) & ~quoted
    doubt = None
    if shifted.any():
        first = int(shifted.argmax())
        cause = f"{body.quote(first)} has {widths[first]} cells where the header has {width}"
        cause += f" (and {counted(int(shifted.sum()) - 1, 'more line')})" if shifted.sum() > 1 else ""
        remedy = (
            "Put quotation marks around a cell that holds the separator or a line break, or set the option "
            "separator or header_row."
        )
        if are_many(int(shifted.sum()), len(body)):
            conversion.carry_on(cause, "cells may stand under the wrong names", remedy)
            doubt, shifted = f"{cause}.\n{remedy}", np.zeros(len(body), bool)
        else:
            conversion.carry_on(cause, "it is kept as written, and its cells are read as gaps", remedy)
    elif spilled := [
        at for at, cells in enumerate(body.cells[width:], width) if (mask(cells.is_valid()) & ~quoted).any()
    ]:
        first = int(mask(body.cells[spilled[0]].is_valid()).argmax())
        conversion.notes.append(
            f"{body.quote(first)} has more cells than the header, which get columns of their own."
        )
    if quoted.any():
        conversion.carry_on(
            f"{body.place(int(quoted.argmax()))}: a quotation mark is not closed where its cell ends"
            + (f" (and in {counted(int(quoted.sum()) - 1, 'more line')})" if quoted.sum() > 1 else ""),
            "the line is kept as written beside the cells that can be told apart",
            'Close it, and write a quotation mark inside a cell twice ("").',
        )
    if not (broken := quoted | shifted).any():
        return body, doubt
    text: list[str | None] = [None] * len(body)
    for at in broken.nonzero()[0].tolist():
        text[at] = body.written.odd_lines.get(int(body.lines[at])) or ",".join(body.row(at)[: widths[at]])
    unsure = shifted | (quoted & (widths != width))
    cells = [body.cells[0], *(blank(cells, unsure) for cells in body.cells[1:]), pa.array(text, TEXT)]
    return replace(body, cells=cells), doubt


def _lacking_a_cell(body: Grid, widths: Numbers, width: int) -> Mask:
    """Find the lines that are one cell short, and end in a number that belongs one column further right."""
    short: Mask = widths == width - 1
    if not (3 <= width <= len(body.cells) and short.any()) or are_many(int(short.sum()), len(body)):
        return np.zeros(len(body), bool)
    regular = body[widths == width][:ROWS_LOOKED_AT].rows(0)
    before, last = ([row[at] for row in regular if row[at]] for at in (width - 2, width - 1))
    if not before or any(map(is_value, before)) or 2 * sum(map(is_value, last)) <= len(regular):
        return np.zeros(len(body), bool)
    short[short.copy()] = [is_value(row[width - 2]) for row in body[short].rows(0)]
    return short


def _cut_by_a_line_break(widths: Numbers, width: int) -> Mask:
    """Find short lines that together make one row, as a line break in an unquoted cell leaves them."""
    found, short = np.zeros(len(widths), bool), np.flatnonzero(widths < width)
    if width >= _FEWEST_CELLS_TO_PAIR and not are_many(len(short), len(widths)):
        for run in np.split(short, np.flatnonzero(np.diff(short) > 1) + 1):
            is_small_table = len(run) > 2 and len(set(widths[run])) == 1
            found[run] = (widths[run] - 1).sum() == width - 1 and not is_small_table
    return found


def _shifted(body: Grid, widths: Numbers, width: int) -> Mask:
    """Find the lines that are too wide, but for those whose numbers and dates show that nothing has moved."""
    wide = widths > width
    if not wide.any() or len(body.cells) < width:
        return np.zeros(len(body), bool)
    spilled = np.zeros(len(body), bool)
    for cells in body.cells[width:]:
        spilled |= mask(cells.is_valid())
    if wide.all():
        return spilled
    regular = body[~wide][:ROWS_LOOKED_AT].rows(0)
    tests = {
        column: test
        for column, cells in enumerate(zip(*regular, strict=True))
        for test in (is_figure, is_date)
        if 2 * sum(map(test, cells)) > sum(map(bool, cells)) > 0
    }
    shifted = np.zeros(len(body), bool)
    for at, row in zip(wide.nonzero()[0], body[wide].rows(0), strict=True):
        fits = [test(row[column]) for column, test in tests.items() if row[column]]
        if spilled[at]:
            last = tests.get(width - 1)
            shifted[at] = not (last and last(row[width - 1]) and all(fits) and not is_figure(row[width]))
        else:
            shifted[at] = bool(row[width - 1]) and 2 * sum(fits) < len(fits)
    return shifted
