"""Lists the tables that any file holds, cell for cell, with the options that choose each."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from civicflow.errors import InputError
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.document import Document
from civicflow.scrapers.pages.files import data_tables
from civicflow.storage.archive import ArchivedPage
from civicflow.tables import read
from civicflow.tables.arrays import TEXT
from civicflow.tables.delimited import read_delimited
from civicflow.tables.encoding import as_utf8
from civicflow.tables.grid import Grid
from civicflow.tables.json_file import read_json
from civicflow.tables.options import ReadOptions
from civicflow.tables.packed import members_of, unzipped, zip_of
from civicflow.tables.raw import Conversion
from civicflow.tables.records import SeveralLists
from civicflow.tables.stack import RawTable


@dataclass(frozen=True, eq=False)
class FileTable:
    """One table of a file, with the options that choose it."""

    grid: Grid
    """Every cell as text, with the header and any totals."""
    where: str = ""
    """Its pages, sheet or member, and its title."""
    choice: dict[str, Any] = field(default_factory=dict)
    """The keys of a source that choose it."""
    notes: list[str] = field(default_factory=list)


def contents_of(content: bytes, name: str, options: ReadOptions, notes: list[str]) -> list[FileTable]:
    """Return the tables of a PDF, workbook, zip file, saved page or data file. Notes go to `notes`."""
    with read.refusing(name):
        inner, name = unzipped(content, name)
        if not (package := zip_of(inner)):
            return list(_tables_in(inner, name, options, notes))
    tables = []
    for member in members_of(package):
        try:
            with read.refusing(member):
                found = list(_tables_in(*unzipped(package.read(member), member), options, notes))
        except InputError as error:
            notes.append(str(error).splitlines()[0])
            continue
        tables += [
            replace(
                table, where=f"{member}, {table.where}".rstrip(", "), choice={"member": member} | table.choice
            )
            for table in found
        ]
    return tables


def _tables_in(content: bytes, name: str, options: ReadOptions, notes: list[str]) -> Iterator[FileTable]:
    kind = read.format_of(content)
    if kind == "pdf":
        yield from _in_pdf(content, name, options, notes)
    elif kind == "workbook" and not zip_of(content):
        yield from _in_workbook(content, options)
    elif kind != "text":
        yield from map(_from_raw, read.tables_in(content, name, options))
    elif read.is_web_page(content) or name.lower().endswith((".html", ".htm")):
        yield from _in_page(Document(ArchivedPage(name, content, "file"), options.encoding))
    elif read.is_json(content := as_utf8(content, options.encoding), name):
        yield from _in_json(content, name, options)
    elif len(grid := read_delimited(content, options.separator, options.header_row, notes)):
        yield FileTable(grid)


def _in_pdf(content: bytes, name: str, options: ReadOptions, notes: list[str]) -> Iterator[FileTable]:
    from civicflow.tables.pdf.find import find_tables
    from civicflow.tables.pdf.read import checks_of, page_notes

    found = find_tables(content, options.page_ranges)
    notes += [f"{name}: {note}" for note in page_notes(found)]
    for number, table in enumerate(found.tables, 1):
        choice = ({"pages": options.pages} if options.pages else {}) | {"table": number}
        where = f"{table.where}, {table.title[:70]!r}" if table.title else table.where
        yield FileTable(Grid.from_rows(table.rows), where, choice, checks_of(table))


def _in_workbook(content: bytes, options: ReadOptions) -> Iterator[FileTable]:
    from civicflow.tables.workbook import Workbook

    book = Workbook(content)
    for sheet in book.names:
        conversion = Conversion(options, keep_all=True)
        if len((grid := book.grid(sheet, conversion)).without_empty_rows()):
            where = f"{'hidden ' * (sheet in book.hidden)}sheet {sheet!r}"
            yield FileTable(grid, where, {"sheet": sheet}, conversion.notes)


def _in_json(content: bytes, name: str, options: ReadOptions) -> Iterator[FileTable]:
    def table_at(path: str | None) -> FileTable:
        by_line = name.lower().endswith((".jsonl", ".ndjson"))
        chosen = options.model_copy(update={"records": path})
        return _from_raw(RawTable(read_json(content, chosen, by_line, Conversion(chosen, keep_all=True))))

    try:
        yield table_at(options.records)
    except SeveralLists as several:
        for path in several.paths:
            yield replace(table_at(path), where=path, choice={"records": path})


def _in_page(page: Document) -> Iterator[FileTable]:
    for number, (table, rows) in enumerate(data_tables(page), 1):
        where = repr(markup.text(caption)[:70]) if (caption := table.css_first("caption")) else ""
        yield FileTable(Grid.from_rows(rows), where, {"table": number})


def _from_raw(table: RawTable) -> FileTable:
    header = Grid.from_rows([[column.name for column in table.columns]] + [[]] * len(table))
    cells = [
        pa.concat_arrays([name[:1], column.in_one_piece().values.cast(TEXT)])
        for name, column in zip(header.cells, table.columns, strict=True)
    ]
    return FileTable(replace(header, cells=cells, exact=None), notes=table.notes)
