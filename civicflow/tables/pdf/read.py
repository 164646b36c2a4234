"""Chooses among a PDF's tables, lays them out as any grid is, and says what is doubtful about them."""

import numpy as np

from civicflow.errors import InputError
from civicflow.tables.columns import fold
from civicflow.tables.grid import Grid, RowPlaces
from civicflow.tables.layout import lay_out
from civicflow.tables.options import ReadOptions
from civicflow.tables.pdf.find import ADD_TEXT, PdfTables, find_tables
from civicflow.tables.pdf.table import PdfTable
from civicflow.tables.pdf.totals import PrintedTotals, printed_totals
from civicflow.tables.raw import Column
from civicflow.tables.stack import RawTable
from civicflow.words import counted, listed

IS_A_FORM = "it is laid out as a form"
_SEE = "The command civicflow tables shows them all."


def read_pdf(content: bytes, options: ReadOptions) -> list[RawTable]:
    """Return the tables that the options choose, with notes on what is doubtful about them."""
    found = find_tables(content, options.page_ranges)
    notes = page_notes(found)
    if not found.tables:
        remedy = ADD_TEXT if found.scans else 'If it holds running text, collect it with kind = "documents".'
        raise InputError(f"no table was found in it{' on those pages' * bool(options.pages)}.\n{remedy}")
    numbered = dict(enumerate(found.tables, 1))
    chosen = _usual(numbered, notes) if options.table is None else _named(numbered, str(options.table))
    first, last = min(t.pages[0] for t in chosen.values()), max(t.pages[-1] for t in chosen.values())
    if within := [page for page in found.scans if first < page < last]:
        raise InputError(
            f"{_pages_hold(within)} a scan in the middle of the table, so rows would be missing.\n"
            f"{ADD_TEXT}. Or leave the scan out with the option pages."
        )
    titles = {table.title for table in chosen.values()}
    is_labelled = len(titles) > 1 or not (options.table is None or str(options.table).isdecimal())
    tables = [
        _raw(table, options, {"table": table.title or f"table {number}"} if is_labelled else {})
        for number, table in chosen.items()
    ]
    tables[0].notes[:0] = notes
    return tables


def page_notes(found: PdfTables) -> list[str]:
    """Return a sentence on the pages whose rows, if they have any, could not be read."""
    notes = []
    if found.scans:
        notes.append(
            f"{_pages_hold(found.scans)} a scan with no text, so any rows there are missing. {ADD_TEXT}"
        )
    if found.unplaced:
        notes.append(
            f"{_pages_hold(found.unplaced)} lines of figures that are in no table. Check them in the PDF."
        )
    return notes


def checks_of(table: PdfTable, totals: PrintedTotals | None = None) -> list[str]:
    """Return a sentence on each sign that a table was misread."""
    notes = []
    if labels := table.form_labels():
        return [f"{IS_A_FORM}, with labels such as {_some(labels)}, so a row is not a record."]
    if merged := table.merged_rows():
        places = listed((f"{at + 1} (page {table.pages[at]})" for at in merged), 4)
        notes.append(f"several rows may have been read as one, in row {places}. Compare them with the PDF.")
    if wrong := (totals or printed_totals(table)).wrong:
        notes.append(
            f"a printed total does not add up: {listed(wrong, 4)}. Compare the rows with the PDF: some may "
            "be misread, or the total may be wrong."
        )
    for at in table.further_headers()[:1]:
        words = " ".join(filter(None, table.rows[at]))
        notes.append(
            f"row {at + 1} on page {table.pages[at]} ({words[:60]!r}) may be another table's header, but "
            "its rows are kept under the first one's names. The options first_row and last_row take a part."
        )
    if table.strays:
        quoted = listed((f"{text[:80]!r} (page {page})" for page, text in table.strays), 5)
        notes.append(
            f"text in or next to the table reached no cell: {quoted}. Compare the rows with the PDF."
        )
    return notes


def _pages_hold(pages: list[int]) -> str:
    return f"page {pages[0]} holds" if len(pages) == 1 else f"pages {listed(pages)} hold"


def _some(labels: list[str]) -> str:
    return listed(map(repr, labels[:2]))


def _usual(tables: dict[int, PdfTable], notes: list[str]) -> dict[int, PdfTable]:
    """Return the table that holds most of the cells, with any others that have the same header."""
    longest = max(tables, key=lambda number: len(tables[number].rows))
    if labels := tables[longest].form_labels():
        raise InputError(
            f"{IS_A_FORM}: labels such as {_some(labels)} stand among the values.\nCollect it with "
            f'kind = "documents" and extract its fields, or set table = {longest} to take it as it looks.'
        )
    groups: dict[object, dict[int, PdfTable]] = {}
    for number, table in tables.items():
        header = tuple(map(fold, table.names)) if table.header_rows else number
        groups.setdefault(header, {})[number] = table
    largest = max(groups.values(), key=_cells)
    others = {number: table for number, table in tables.items() if number not in largest}
    if _cells(largest) < 2 * _cells(others):
        raise InputError(
            f"it holds several tables: {_listing(tables)}.\nName one in the option table. {_SEE}"
        )
    if len(largest) > 1:
        notes.append(
            f"tables {_listing(largest)} have one header, and are stacked. The option table takes one."
        )
    if others:
        which = "table" if len(others) == 1 else "tables"
        notes.append(f"the largest table is read, not {which} {_listing(others)}. The option table chooses.")
    return largest


def _named(tables: dict[int, PdfTable], wanted: str) -> dict[int, PdfTable]:
    def matches(number: int, table: PdfTable) -> bool:
        if wanted.isdecimal():
            return int(wanted) == number
        return wanted == "*" or any(fold(wanted) in fold(text) for text in [table.title, *table.names])

    if chosen := {number: table for number, table in tables.items() if matches(number, table)}:
        return chosen
    raise InputError(f"there is no table {wanted!r}. It holds {_listing(tables)}.\n{_SEE}")


def _cells(tables: dict[int, PdfTable]) -> int:
    return sum(len(row) - row.count("") for table in tables.values() for row in table.rows)


def _listing(tables: dict[int, PdfTable]) -> str:
    described = (
        f"{number} ({table.where}, {counted(len(table.rows) - table.header_rows, 'row')})"
        for number, table in tables.items()
    )
    return listed(described, 6)


def _raw(table: PdfTable, options: ReadOptions, labels: dict[str, str]) -> RawTable:
    notes = []
    if not (options.header_row or options.first_row or options.last_row):
        whole, table = table, table.as_one_list()
        if table is not whole:
            notes.append(
                "lists that stand side by side under the same names are read as one. The option header_row "
                "keeps them apart."
            )
    totals = printed_totals(table)
    left_out = [] if options.first_row or options.last_row else [table.header_rows + at for at in totals.rows]
    rows = list(table.rows)
    if left_out and len(left_out) < len(rows) - table.header_rows:
        words, others = " ".join(" ".join(rows[left_out[0]]).split()), len(left_out) - 1
        notes.append(
            f"row {left_out[0] + 1} on page {table.pages[left_out[0]]} ({words[:40]!r}) is left out as a "
            f"total{f', with {others:,} more like it' if others else ''}. The option last_row keeps totals."
        )
        for at in left_out:
            rows[at] = []
    layout = lay_out(rows, options, header_rows=table.header_rows)
    positions = np.array(layout.positions, np.int64)
    places = RowPlaces("row", positions + 1, np.array(table.pages)[positions])
    grid = Grid.from_rows([layout.names, *layout.rows])[1:]
    columns = [Column(name, cells, places) for name, cells in zip(layout.names, grid.cells, strict=True)]
    if not table.header_rows and layout.positions[:1] == [0] and options.header_row != 0 and not layout.notes:
        layout.notes.append(
            "the table has no header, so its columns are numbered. The option rename names them."
        )
    return RawTable(columns, [*layout.notes, *notes, *checks_of(table, totals)], labels)
