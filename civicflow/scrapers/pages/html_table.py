"""Reading a <table>: its cells are placed as a browser draws them, and laid out as any file's are."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from civicflow.errors import InputError
from civicflow.scrapers.pages.markup import Node, text
from civicflow.scrapers.pages.styles import is_hidden, style_of
from civicflow.tables.columns import fold
from civicflow.tables.header import YEAR, is_figure
from civicflow.tables.layout import lay_out
from civicflow.tables.options import ReadOptions
from civicflow.words import counted

MAX_COLUMNS, MAX_CELLS = 2000, 10_000_000
PAGER = re.compile(r"(?i)([\W\d]|(data )?pager|pages?|size|of|to|in|items?|next|prev(ious)?|first|last)*+")


class TableRow(NamedTuple):
    """A table's row of data, with its cells by column name."""

    node: Node
    texts: dict[str, str]
    """The text of each cell, by its column's name."""
    cells: dict[str, Node | None]


class GridRow(NamedTuple):
    """Any row of a table, with its cells in the places where they are drawn."""

    node: Node
    group: str
    """Where the row stands: thead, tbody or tfoot."""
    cells: list[Node | None]
    """A cell that spans rows or columns stands in each of its places."""
    texts: list[str]


def table_rows(
    table: Node,
    options: ReadOptions | None = None,
    *,
    notes: list[str] | None = None,
    names: Sequence[str] = (),
    continues: bool = False,
    hidden_rows: bool = False,
) -> list[TableRow]:
    """Return a table's rows of data, and add to `notes` a sentence on any row that is left out.

    `names` are those of the list's earlier parts. If the table surely `continues` that list, a first row
    that is not marked as a header and holds none of them is data.
    """
    grid, left_out = visible_grid(table, hidden_rows=hidden_rows)
    # Where nothing but a header is shown, not even a "no results" notice, a script shows the rows.
    if left_out and all(_is_header(row) for row in grid):
        grid, left_out = visible_grid(table, hidden_rows=True)
    if not any(any(row.texts) for row in grid):
        return []
    width = max((len(row.cells) for row in grid if not _is_banner(row)), default=1)
    banners = {at for at, row in enumerate(grid) if width > 1 and _is_banner(row)}
    banners |= {at for at in range(min(len(grid) - 1, 3)) if _is_title(grid[at], grid[at + 1])}
    for at in banners:
        if PAGER.fullmatch(grid[at].texts[0]) and grid[at].node.css_first("a, input, button"):
            grid[at] = grid[at]._replace(texts=[])  # It holds no record, so it needs no note.
    top = [at for at in range(len(grid)) if at not in banners and any(grid[at].texts)]
    header = list(takewhile(lambda at: _is_header(grid[at]), top))
    if len(header) > 1 and not any(grid[at].group == "thead" for at in header):
        # Header rows stack only through cells that span. Otherwise the later ones are data in bold.
        header = header[: 1 + len(list(takewhile(lambda at: _spans(grid[at], grid[at + 1]), header[:-1])))]
    elif any(grid[at].group == "thead" for at in header):
        header = [at for at in header if grid[at].group == "thead"]
    if len(header) == 1 and _is_record_in_bold(grid[header[0]]):
        header = []
    known = {fold(words) for at in top[:3] for words in grid[at].texts} & set(map(fold, names))
    if is_bare := continues and len(names) == width and not (header or known):
        options = (options or ReadOptions()).model_copy(update={"header_row": 0, "first_row": None})
    layout = lay_out(
        [row.texts[:width] for row in grid],
        options,
        header_rows=header[-1] + 1 if header else 0,
        footer_rows=sum(row.group == "tfoot" for row in grid),
        banners=banners,
        names=names,
    )
    if notes is not None and layout.rows:
        notes += layout.notes
        if hidden := [words for row in left_out if (words := text(row))]:
            notes.append(
                f"the table has {counted(len(hidden), 'hidden row')} ({hidden[0][:40]!r}), left out as a "
                "browser leaves them out. Set hidden_rows = true to keep them."
            )
    rows, names = [], names if is_bare else layout.names
    for at, texts in zip(layout.positions, layout.rows, strict=True):
        cells = dict(zip(names, grid[at].cells + [None] * width, strict=False))
        rows.append(TableRow(grid[at].node, dict(zip(names, texts, strict=True)), cells))
    return rows


def visible_grid(table: Node, *, hidden_rows: bool = False) -> tuple[list[GridRow], list[Node]]:
    """Return a table's rows in the order in which they are drawn, and the rows that are hidden."""
    grid: list[GridRow] = []
    left_out: list[Node] = []
    size = 0
    for group, place in _groups(table, hidden_rows):
        rows: list[Node] = []
        for row in (child for child in group.iter() if child.tag == "tr"):
            is_shown = hidden_rows or not (is_hidden(group) or is_hidden(row))
            (rows if is_shown else left_out).append(row)
        above: dict[int, tuple[Node, str, int]] = {}
        for line, row in enumerate(rows):
            above = {column: entry for column, entry in above.items() if line < entry[2]}
            column, inherited = 0, style_of(row).visible
            for cell in row.iter():
                if cell.tag not in ("td", "th") or (style := style_of(cell)).display == "none":
                    continue
                while column in above:
                    column += 1
                words = "" if (inherited if style.visible is None else style.visible) is False else text(cell)
                entry = cell, words, line + (_span(cell, "rowspan") or len(rows))
                for _ in range(min(_span(cell, "colspan") or 1, 1000, MAX_COLUMNS - column)):
                    above[column] = entry
                    column += 1
            placed = [above.get(column, (None, "")) for column in range(max(above, default=-1) + 1)]
            grid.append(GridRow(row, place, [entry[0] for entry in placed], [entry[1] for entry in placed]))
            # A cell that spans a thousand columns and every row is short to write, and large to hold.
            if (size := size + len(placed)) > MAX_CELLS:
                raise InputError(f"A table spans over {MAX_CELLS:,} cells. Read it with rows and fields.")
    return grid, left_out


def _groups(table: Node, hidden_rows: bool) -> list[tuple[Node, str]]:
    """Return the groups of rows. The first thead is drawn at the top and the first tfoot at the foot."""
    groups = [group for group in table.iter() if group.tag in ("thead", "tbody", "tfoot")]
    head, foot = (
        [group for group in groups if group.tag == tag and (hidden_rows or not is_hidden(group))][:1]
        for tag in ("thead", "tfoot")
    )
    moved = {group.mem_id for group in head + foot}
    body = [(group, "tbody") for group in groups if group.mem_id not in moved]
    return [*((group, "thead") for group in head), *body, *((group, "tfoot") for group in foot)]


def _span(cell: Node, name: str) -> int:
    digits = (written := cell.attrs.get(name)) and re.match(r"\s*\+?([0-9]{1,9})", written)
    return int(digits[1]) if digits else 1


def _is_banner(row: GridRow) -> bool:
    """Whether a row is one cell across several columns, as a title, a pager or a notice is."""
    return len(row.cells) > 1 and len({cell.mem_id if cell else 0 for cell in row.cells}) == 1


def _is_title(row: GridRow, below: GridRow) -> bool:
    """Whether a row above the header holds a notice across several columns, and so names none of them."""
    spanning = (words for words, beside in pairwise(row.texts) if words == beside)
    return any(len(words) > 80 for words in spanning) and _is_header(below) and len(set(below.texts)) > 1


def _is_header(row: GridRow) -> bool:
    filled = [(cell, words) for cell, words in zip(row.cells, row.texts, strict=True) if cell and words]
    return row.group == "thead" or all(cell.tag == "th" or _is_bold(cell, words) for cell, words in filled)


def _is_record_in_bold(row: GridRow) -> bool:
    """Whether only bold type marks a row as a header, while it holds a figure, as a winner's row does."""
    is_marked = row.group == "thead" or any(cell and cell.tag == "th" for cell in row.cells)
    return not is_marked and any(is_figure(words) and not YEAR.fullmatch(words) for words in row.texts)


def _is_bold(cell: Node, words: str) -> bool:
    return (
        "".join(text(part) for part in cell.css("b, strong"))
        .replace(" ", "")
        .startswith(words.replace(" ", ""))
    )


def _spans(upper: GridRow, lower: GridRow) -> bool:
    """Whether a header row has a cell over several columns, or one that reaches into the row below."""
    ids = [cell.mem_id for cell in upper.cells if cell]
    return len(set(ids)) < len(ids) or any(cell and cell.mem_id in ids for cell in lower.cells)
