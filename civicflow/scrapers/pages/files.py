"""Reads and remembers the tables of an archived file. To the reader's formats it adds web pages."""

from functools import partial

import numpy as np

from civicflow.errors import InputError
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.document import Document
from civicflow.scrapers.pages.html_table import table_rows, visible_grid
from civicflow.scrapers.pages.selectors import select, valid_selector
from civicflow.storage.archive import ArchivedPage
from civicflow.storage.parse_cache import remembered
from civicflow.tables.grid import Grid, RowPlaces
from civicflow.tables.options import CellOptions, ReadOptions, XmlPaths
from civicflow.tables.raw import Column
from civicflow.tables.read import format_of, is_web_page, raw_tables, refusing
from civicflow.tables.stack import RawTable, from_bytes, to_bytes

LARGE_TEXT = 5_000_000
"""A larger text file is not remembered: Arrow parses it about as fast as a stored copy can be loaded."""


def tables_of(file: ArchivedPage, options: ReadOptions, paths: XmlPaths | None = None) -> list[RawTable]:
    """Return a file's tables. A web page is read only if `table` is given, since it may be an error page."""
    read = partial(raw_tables, file.content, file.name, options, paths=paths)
    kind = "xml" if paths else format_of(file.content)
    if options.table and kind == "text" and is_web_page(file.content):
        read = partial(_in_page, file, options)
    elif len(file.content) > LARGE_TEXT and kind in ("text", "parquet"):
        return read()
    how = options.model_dump_json(exclude={*CellOptions.model_fields, "rename"})
    return from_bytes(remembered(file, f"{file.name} {how} {paths}", lambda: to_bytes(read())))


def data_tables(page: Document) -> list[tuple[markup.Node, list[list[str]]]]:
    """Return a page's tables with their cells, without those that only arrange other tables."""
    found = []
    for table in page.tree.css("table"):
        rows = [row.texts for row in visible_grid(table)[0] if any(row.texts)]
        inner = [len(markup.text(node)) for node in table.css("table") if node.mem_id != table.mem_id]
        if len(rows) > 1 and 2 * max(inner, default=0) <= sum(len(cell) for row in rows for cell in set(row)):
            found.append((table, rows))
    return found


def _in_page(file: ArchivedPage, options: ReadOptions) -> list[RawTable]:
    with refusing(file.name):
        page, wanted = Document(file, options.encoding), str(options.table)
        if wanted.isdecimal():
            nodes = [node for node, _ in data_tables(page)][int(wanted) - 1 : int(wanted)]
        else:
            try:
                nodes = [node for node in select(page.root, valid_selector(wanted)) if node.tag == "table"]
            except ValueError as error:
                raise InputError(f"table: {error}") from None
        if not nodes:
            raise InputError(
                f"the page has no table {wanted!r}. The command civicflow tables shows its tables."
            )
        return [_raw(node, options) for node in nodes]


def _raw(table: markup.Node, options: ReadOptions) -> RawTable:
    notes: list[str] = []
    rows = [row.texts for row in table_rows(table, options, notes=notes)]
    names = list(rows[0]) if rows else []
    grid, places = (
        Grid.from_rows([list(row.values()) for row in rows]),
        RowPlaces("row", np.arange(len(rows)) + 1),
    )
    return RawTable(
        [Column(name, cells, places) for name, cells in zip(names, grid.cells, strict=True)], notes
    )
