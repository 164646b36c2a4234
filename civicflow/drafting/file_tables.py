"""Chooses what to read in a file: a table of a PDF, sheets, members of a zip file, XML, or documents."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from civicflow.drafting.draft import Draft
from civicflow.drafting.lists import SHOWN_LISTS, ListSummary, letters_of
from civicflow.errors import InputError
from civicflow.scrapers.column_types import read_options
from civicflow.scrapers.contents import FileTable, contents_of
from civicflow.tables.columns import fold
from civicflow.tables.header import TopRows
from civicflow.tables.read import format_of, is_web_page, raw_tables, refusing, xml_root
from civicflow.tables.xml import XmlFile

_HTML = re.compile(rb"(?i)<(div|span|td|li|br|a href)\b")
CHOICES = {"sheet", "member", "table", "records"}
FEWEST_ROWS_OF_A_LIST = 8
"""A PDF that is mostly running text is a document, unless it is given alone and has a table this long."""


def enter_contents(draft: Draft, content: bytes, name: str) -> None:
    """Enter the source's kind, and the keys that choose its table unless the user has given some."""
    source, kind = draft.source, format_of(content)
    source.keys["kind"] = "file"
    if kind == "xml" and "records" not in source.keys:
        with refusing(name):
            file = XmlFile(content, encoding=source.keys.get("encoding"))
            rows = file.usual_rows(needs_list=True)
        source.keys["kind"] = "xml"
        if not file.is_feed:
            source.put("rows", rows, "Each attribute and inner element is a column.")
            draft.doubt_rows([f"In the XML, {note}" for note in file.notes])
    elif b"word/document.xml" in content and content.startswith(b"PK"):
        _enter_documents(draft)
    elif (kind in ("pdf", "workbook") or is_web_page(content)) and not CHOICES & source.keys.keys():
        _enter_table(draft, content, name)


def is_xml_file(content: bytes) -> bool:
    """Say whether a reply is XML, and no web page or part of one."""
    root = xml_root(content)
    return bool(root) and (
        b"<?xml" in content[:100] or not _HTML.search(content) or root in (b"rss", b"feed")
    )


def _enter_documents(draft: Draft) -> None:
    draft.source.put("kind", "documents", "A row for each document, with its text. See docs/extraction.md.")


def _enter_table(draft: Draft, content: bytes, name: str) -> None:
    notes: list[str] = []
    options, wanted, is_pdf = read_options(draft.model()), draft.choice, format_of(content) == "pdf"
    tables = sorted(contents_of(content, name, options, notes), key=lambda table: -_size(table))
    is_chosen = bool(wanted.pick or wanted.example)
    if not is_chosen and (
        (is_pdf and _is_prose_or_form(draft, content, tables)) or (not tables and _has_documents(content))
    ):
        return _enter_documents(draft)
    if wanted.example and not (tables := [table for table in tables if _holds(table, wanted.example)]):
        raise wanted.no_such_example()
    if not tables:
        return None  # The reader says why.
    taken = tables[wanted.place(len(tables))]
    alike = [taken] if is_chosen else [table for table in tables if _header(table) == _header(taken)]
    if len(tables) > 1 or is_chosen or is_web_page(content):
        choice = _choice(alike, tables)
        if is_pdf and not is_chosen:
            with suppress(InputError):  # A number would go wrong when a later edition gains a table.
                choice = {} if raw_tables(content, name, options) else choice
        draft.source.keys |= choice
    draft.lists = [
        ListSummary(
            table.where or name, len(rows) - 1, [" ".join(row) for row in rows.rows(0, 2)], table in alike
        )
        for table in [*tables[:SHOWN_LISTS], *[taken] * (taken not in tables[:SHOWN_LISTS])]
        if (rows := table.grid.without_empty_rows())
    ]
    others = [table for table in tables if table not in alike]
    if others and not is_chosen and 2 * _size(others[0]) > sum(map(_size, alike)):
        draft.doubt_rows(
            [f"It was a close call with the table at {others[0].where or name}. --pick chooses."]
        )
    return None


def _size(table: FileTable) -> int:
    return sum(len(cells) - cells.null_count for cells in table.grid.cells) * (len(table.grid.cells) > 1)


def _holds(table: FileTable, example: str) -> bool:
    return any(letters_of(example) in letters_of("".join(row)) for row in table.grid.rows(0, 100_000))


def _header(table: FileTable) -> tuple[frozenset[str], tuple[str, ...]]:
    top = TopRows(table.grid.without_empty_rows())
    return frozenset(map(fold, top.rows[top.header()])) - {""}, tuple(table.choice)


def _choice(alike: list[FileTable], tables: list[FileTable]) -> dict[str, Any]:
    """Return the keys that choose tables with one header. A pattern also takes those of later editions."""
    first = alike[0].choice
    varying = [key for key in first if len({table.choice[key] for table in alike}) > 1]
    if len(varying) != 1 or varying[0] not in ("sheet", "member"):
        del alike[1:]
        return first
    [key] = varying
    names = sorted(table.choice[key] for table in alike)
    suffixes = Counter(PurePosixPath(table.choice.get(key, "")).suffix.lower() for table in tables)
    suffix = PurePosixPath(names[0]).suffix.lower() * (key == "member")
    is_all = len(alike) == (suffixes[suffix] if suffix else sum(_size(table) > 0 for table in tables))
    return first | {key: f"*{suffix}" if is_all else names}


def _is_prose_or_form(draft: Draft, content: bytes, tables: list[FileTable]) -> bool:
    from civicflow.tables.pdf.plain_text import page_texts
    from civicflow.tables.pdf.read import IS_A_FORM

    if tables and any(note.startswith(IS_A_FORM) for note in tables[0].notes):
        return True
    if tables and len(tables[0].grid) > FEWEST_ROWS_OF_A_LIST and "links" not in draft.source.keys:
        return False
    in_tables = sum(len(cell) for table in tables for row in table.grid.rows(0) for cell in row)
    return 2 * in_tables < sum(map(len, page_texts(content)[0]))


def _has_documents(content: bytes) -> bool:
    """Say whether a zip file's listing, which ends it, names PDF or Word files."""
    return content.startswith(b"PK") and any(end in content[-65_000:].lower() for end in (b".pdf", b".docx"))
