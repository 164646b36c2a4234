"""Finds the table in any grid: its names and its rows, without what stands above, below and between them.

Files, web pages and PDFs all come through here, and every row that is left out is named in a note.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.arrays import TEXT, Mask, blank, mask
from civicflow.tables.columns import BROKEN_LINE, distinct_names
from civicflow.tables.grid import Grid, Numbers, Row
from civicflow.tables.header import ROWS_LOOKED_AT, TopRows, filled, is_date, is_figure, is_value
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Column, Conversion, are_many
from civicflow.tables.totals import without_totals
from civicflow.words import counted

_FOOTNOTE = re.compile(
    r"(?i)((data )?sources?|(foot)?notes?|quelle|fuente|fonte|источник|примечание|эх сурвалж)\s*[\d.]*(:|$)"
    r"|[*†‡©¹²³]|# |```|[(\[]\w[)\]] |\(\d+ rows?|(generated|exported|downloaded|last updated)\b"
)


@dataclass(frozen=True)
class Layout:
    """This is the table that `lay_out` found, still as text."""

    names: list[str]
    rows: list[Row]
    positions: list[int]
    """Where each row stood among those given, from 0."""
    notes: list[str]


def lay_out(
    rows: Sequence[Sequence[str]],
    options: ReadOptions | None = None,
    *,
    header_rows: int = 0,
    footer_rows: int = 0,
    banners: Collection[int] = (),
    names: Sequence[str] = (),
    expected: Collection[str] = (),
) -> Layout:
    """Find the table in rows of text from a web page or a PDF. A spanning cell stands in each of its places.

    `header_rows` and `footer_rows` count the first and last rows that the source marks as such, and `banners`
    are the positions of rows that are one cell across the table. An unmarked first row is a header only if
    its cells show that, or if it holds one of the `expected` names. A table without a header takes the
    `names` of the page before, if it has as many columns.
    """
    options = options or ReadOptions()
    conversion = Conversion(options, keep_all=True)
    notes = conversion.notes
    grid = _to_last_row(Grid.from_rows(rows).without_empty_rows(), options)
    if (across := np.isin(grid.lines - 1, list(banners))).any():
        others = f", with {int(across.sum()) - 1:,} more like it" if across.sum() > 1 else ""
        first = int(across.argmax())
        words = next(filter(None, grid.row(first)))
        notes.append(f"{grid.place(first)} ({words[:60]!r}) spans the table, and is left out{others}.")
        grid = grid[~across]
    if not len(grid):
        return Layout(list(names), [], [], notes)

    if (depth := grid.position(header_rows + 1)) and options.header_row is None:
        header, start = grid.rows(0, depth), depth
        found = [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*header, strict=True)]
    else:
        found, start = _heading(grid, options, conversion, expected=[*expected, *names], names=names)
        header = grid.rows(max(start - 1, 0), start)
    footer = len(rows) - footer_rows + 1 if footer_rows else None
    body = _without_margins(grid[start:], [found, *header], options, notes)
    body = without_totals(body, options, footer, notes)
    return Layout(distinct_names(found), body.rows(0), (body.lines - 1).tolist(), notes)


def table_in(grid: Grid, options: ReadOptions, conversion: Conversion) -> list[Column]:
    """Return the columns of a file's table. The first wide row is the header unless it looks like data."""
    grid = _to_last_row(grid.without_empty_rows(), options)
    if not len(grid):
        raise InputError("it is empty. Export or download it again.")
    if len(grid) == len(grid.cells) == 1 and " " in grid.row(0)[0]:
        raise InputError(f"it holds only {grid.quote(0)}. If that is a site's error message, get it again.")

    names, start = _heading(grid, options, conversion)
    body = _without_margins(grid[start:], [names], options, conversion.notes)
    _note_further_tables(body, names, conversion.notes)
    doubt = None
    if body.widths is not None and grid.widths is not None and len(body):
        width = int(grid.widths[start - 1] if any(names) else np.bincount(body.widths).argmax())
        names = _with_row_names(body, body.widths, names, width, conversion.notes)
        width = max(width, _last_filled(names) + 1)
        _check_short_lines(body, body.widths, names, width, options, conversion.notes)
        body, doubt = _with_broken_lines(body, body.widths, width, conversion)
        names = [*names, BROKEN_LINE][: len(body.cells)]
    body = without_totals(body, options, None, conversion.notes)
    exact = body.exact or [np.zeros(0, bool)] * len(names)
    place = replace(body, cells=[]).place  # It must not keep the cells in memory.
    return [
        Column(name, cells, place, numbers if numbers.any() else None, doubt)
        for name, cells, numbers in zip(names, body.cells, exact, strict=True)
        if name or cells.null_count < len(cells)
    ]


def _to_last_row(grid: Grid, options: ReadOptions) -> Grid:
    return grid[: grid.position(options.last_row + 1)] if options.last_row else grid


def _heading(
    grid: Grid,
    options: ReadOptions,
    conversion: Conversion,
    expected: Collection[str] | None = None,
    names: Sequence[str] = (),
) -> tuple[Row, int]:
    """Return the names of the columns, and the position at which the data starts.

    With `expected` names, even if there are none, a header has to show that it is one.
    """
    unnamed, notes = [""] * len(grid.cells), conversion.notes
    if options.header_row == 0:
        return unnamed, 0
    if options.header_row:
        header = grid.position(options.header_row)
        if header == len(grid) or grid.lines[header] != options.header_row:
            raise InputError(f"{grid.unit} {options.header_row} is empty. Correct the option header_row.")
        return grid.row(header), header + 1

    top = TopRows(grid)
    header = top.header()
    if top.is_record(header) if expected is None else not top.is_surely_header(header, expected):
        if len(names) == len(unnamed):
            return list(names), 0
        conversion.carry_on(
            f"{grid.quote(header)} looks like data, not like column names",
            "it is kept and the columns are numbered",
            f"Set the option header_row to the {grid.unit} that holds the names, or to 0 if there is none.",
        )
        if header and not any(is_value(cell) for row in top.rows[:header] for cell in row):
            notes.append(
                f"{_and_more(grid, 0, header)} is left out as a title. Setting header_row to 0 keeps it."
            )
            return unnamed, header
        return unnamed, 0

    if header:
        notes.append(
            f"the column names are taken from {grid.quote(header)}, and {_and_more(grid, 0, header)} is left "
            "out. The option header_row changes that."
        )
    below = header + 1
    if not options.first_row and top.holds_units(below):
        notes.append(f"{grid.quote(below)} is left out as units. The option first_row keeps it.")
        below += 1
    elif not options.first_row and top.is_second_header(below):
        line = grid.lines[below]
        conversion.carry_on(
            f"{grid.quote(below)} looks like a second header",
            "check whether it belongs among the rows",
            f"Set the option header_row to {line} to use its names, "
            f"or the option first_row to {line + 1} to leave it out.",
        )
    return top.names(header), below


def _and_more(grid: Grid, first: int, count: int) -> str:
    return grid.quote(first) + (f" with {counted(count - 1, f'more {grid.unit}')}" if count > 1 else "")


def _without_margins(body: Grid, headers: list[Row], options: ReadOptions, notes: list[str]) -> Grid:
    """Leave out what stands before `first_row`, each repeat of a row of the header, and footnotes."""
    if options.first_row:
        body = body[body.position(options.first_row) :]
    for names in headers:
        if filled(names) > 1 and (repeats := _equal_to(names, body)).any():
            which = _and_more(body, int(repeats.argmax()), int(repeats.sum()))
            notes.append(f"{which} repeats the header, and is left out.")
            body = body[~repeats]
    return body if options.last_row else _without_footnotes(body, notes)


def _equal_to(names: Row, body: Grid) -> Mask:
    same = np.ones(len(body), bool)
    for name, cells in zip(names, body.cells, strict=True):
        if name and not (same := same & mask(pc.equal(cells, name))).any():
            break
    return same


def _without_footnotes(body: Grid, notes: list[str]) -> Grid:
    """A last row with a name and no values is data. A footnote is set apart, or starts as footnotes do."""
    if len(body) < 2 or filled(body.row(-1)) > 2:
        return body
    rows = body.rows(-ROWS_LOOKED_AT)
    width = max(map(filled, rows))
    end = len(body)
    for at, row in zip(range(len(body) - 1, 0, -1), reversed(rows), strict=False):
        first = next(cell for cell in row if cell)
        marked = _FOOTNOTE.match(first)
        if filled(row) >= width or filled(row) > (2 if marked or width > 4 else 1) or is_figure(first):
            break
        if int(body.lines[at]) in body.written.broken_quotes:
            break
        sentence = body.widths is not None and body.widths[at] == 1 and first.count(" ") > 3
        if marked or sentence or (body.follows_empty_row(at) and not any(map(is_figure, row))):
            end = at
    if end < len(body):
        which = _and_more(body, end, len(body) - end)
        notes.append(f"{which} is left out as footnotes. The option last_row keeps it.")
    return body[:end]


def _note_further_tables(body: Grid, names: Row, notes: list[str]) -> None:
    """Note a row that starts as the header does, or that has only words and follows a gap among numbers."""
    alike = mask(pc.equal(body.cells[0], names[0])).nonzero()[0][:20].tolist() if names[0] else []
    apart = [body.position(line) + step for line in sorted(body.set_apart)[:20] for step in (0, 1)]
    if not (suspects := [at for at in sorted({*alike, *apart}) if 0 < at < len(body) - 1]):
        return
    had_values = any(is_value(cell) for cell in body.row(0))
    for at in suspects:
        row = body.row(at)
        is_wide = at in alike or (had_values and 2 * filled(row) > filled(names))
        if is_wide and filled(row) > 1 and not any(map(is_value, row)):
            notes.append(
                f"{body.quote(at)} may be the header of another table, but its rows are kept under the "
                "first one's names. Choose one table with the options header_row and last_row."
            )
            return


def _last_filled(row: Row) -> int:
    return max((column for column, cell in enumerate(row) if cell), default=-1)


def _with_row_names(body: Grid, widths: Numbers, names: Row, width: int, notes: list[str]) -> Row:
    """R writes a name before each row, and leaves that column out of the header."""
    if not (len(body.cells) > width and (widths == width + 1).all() and body.written.quotes_first_cells):
        return names
    if pc.count_distinct(body.cells[0]).as_py() < len(body):
        return names
    notes.append("each line has a cell more than the header, so the first is the row's name, as R writes it.")
    return ["", *names[:-1]]


def _check_short_lines(
    body: Grid, widths: Numbers, names: Row, width: int, options: ReadOptions, notes: list[str]
) -> None:
    """Programs do leave out empty cells at the end of a line. Only a file's last line can be cut short."""
    short = widths < (_last_filled(names) + 1 or width)
    short &= ~_lacking_a_cell(body, widths, width)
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
    shifted = (_shifted(body, widths, width) | _lacking_a_cell(body, widths, width)) & ~quoted
    doubt = None
    if shifted.any():
        first = int(shifted.argmax())
        cause = f"{body.quote(first)} has {widths[first]} cells where the header has {width}"
        cause += f" (and {counted(int(shifted.sum()) - 1, 'more line')})" if shifted.sum() > 1 else ""
        remedy = (
            "Put quotation marks around a cell that holds the separator, or set the option separator "
            "or header_row."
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
