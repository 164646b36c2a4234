"""Finds the tables of a whole PDF. A table that runs over pages is one table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from civicflow.errors import InputError
from civicflow.tables.pdf.areas import find_parts
from civicflow.tables.pdf.continuation import OpenTable
from civicflow.tables.pdf.furniture import page_lines, with_furniture
from civicflow.tables.pdf.table import PdfTable
from civicflow.tables.pdf.text import lines_of

ADD_TEXT = "Add text by character recognition first, as with: ocrmypdf --force-ocr IN.pdf OUT.pdf"
_ROUNDED = re.compile(
    r"(?i)round(ed|ing)|arrondi|gerundet|redonde|weighted|\b(thousand|mill?i[oó]n|billion|lakh|crore|тыс|млн)"
    r"|['’($€£]000s?\b"
)


@dataclass
class PdfTables:
    """The tables of a PDF, and the pages on which rows may have been missed."""

    tables: list[PdfTable]
    scans: list[int]
    """The pages that are pictures, with no text to read."""
    unplaced: list[int] = field(default_factory=list)
    """The pages with several lines of figures that are in no table."""


def find_tables(content: bytes, pages: Sequence[range] = ()) -> PdfTables:
    """Return all tables on the given pages, or else on all. Only three pages are in memory at a time."""
    found = PdfTables([], [])
    open_table: OpenTable | None = None
    has_text = False
    for sheet in with_furniture(page_lines(content, pages)):
        if sheet.page.is_scan:
            found.scans.append(sheet.page.number)
        has_text |= bool(sheet.lines) and not sheet.page.is_scan
        phrases = [phrase for line in sheet.lines if line not in sheet.furniture for phrase in line.phrases]
        if not phrases:
            continue
        parts = find_parts(sheet.page, phrases, open_table.part if open_table else None)
        used = {id(word) for part in parts for phrase in part.phrases for word in phrase.words}
        rest = lines_of(phrase for phrase in phrases if id(phrase.words[0]) not in used)
        if sum(sum(phrase.is_value for phrase in line.phrases) > 2 for line in rest) > 2:
            found.unplaced.append(sheet.page.number)
        for at, part in enumerate(parts):
            above = [line for line in rest if line.middle < part.top]
            if not (
                open_table
                and (open_table.absorb(part, above) if at else open_table.extend(part, above, sheet))
            ):
                open_table = OpenTable(part, above, sheet.page.number)
                open_table.table.is_rounded = any(_ROUNDED.search(line.text) for line in sheet.lines)
                found.tables.append(open_table.table)
            open_table.note_strays(rest, sheet)
        if not parts:
            if open_table:
                open_table.note_rows_among(rest[:3], sheet.page.number)
            open_table = None
    if found.scans and not has_text:
        raise InputError(
            f"it is a scan, or its fonts hide their letters, so it has no text to read.\n{ADD_TEXT}"
        )
    found.tables = [piece for table in found.tables for piece in table.divided()]
    return found
