"""Finds the table in any grid: its names and its rows, without what stands above, below and between them.

Files, web pages and PDFs all come through here, and every row that is left out is named in a note.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.arrays import Mask, mask
from civicflow.tables.columns import distinct_names
from civicflow.tables.grid import Grid, Row
from civicflow.tables.header import ROWS_LOOKED_AT, TopRows, filled, is_figure, is_value
from civicflow.tables.odd_lines import with_odd_lines
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Column, Conversion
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
        body, names, doubt = with_odd_lines(body, body.widths, names, width, options, conversion)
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
    """Leave out last rows that are set apart or start as footnotes do. A name with no values is data."""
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
