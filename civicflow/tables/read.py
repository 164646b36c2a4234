"""Reads every table file that comes in. The content says what a file is, since its name may be wrong."""

import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Literal
from zipfile import BadZipFile

import pandas as pd
import pyarrow as pa

from civicflow.errors import InputError, suggest
from civicflow.tables.cells import Needed, keeps_all
from civicflow.tables.columns import find_columns
from civicflow.tables.delimited import read_delimited
from civicflow.tables.encoding import as_utf8, text_start
from civicflow.tables.grid import MAX_BYTES
from civicflow.tables.json_file import read_json
from civicflow.tables.layout import table_in
from civicflow.tables.options import ReadOptions, XmlPaths
from civicflow.tables.packed import TABLE_SUFFIXES, chosen_members, names_several, unzipped, zip_of
from civicflow.tables.raw import Column, Conversion
from civicflow.tables.stack import RawTable, stacked

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*([\[{]|\]\s*$))')
_PDF = re.compile(rb"(?:\A|[\r\n\xbf ])%PDF-\d\.\d[\s%]")
_XML_ROOT = re.compile(
    rb"(?s)(?:\s++|<\?.*?\?>|<!--.*?-->)*+<(?:!(?i:doctype)\s+|(?=[^<>]*>\s*(?:<|\Z)))([^\s<>/!,;\d][^\s<>/,;]*)"
)
_HTML_TAG = re.compile(
    rb"(?i)html|head|body|meta|table|div|title|h\d|script|p|br?|style|link|span|font|center|pre"
)
_MARKUP = re.compile(
    rb"(?i)\s*<(!doctype|!--|\?xml|(html|head|body|meta|table|div|title|h1|script|p|br)[\s>])"
)


def read_file(
    path: str | Path, options: ReadOptions | None = None, *, needed: Needed | None = None
) -> pd.DataFrame:
    """Read a file as `read_table` does, and log its notes. The options must name columns that it has."""
    options = options or ReadOptions()
    frame = read_table(content_of(path), Path(path).name, options, needed=needed)
    find_columns(frame.columns, [*options.types, *options.values])
    for note in frame.attrs.get("notes", ()):
        logging.getLogger("civicflow").warning("%s", note)
    return frame


def content_of(path: str | Path) -> bytes:
    """Return a file's bytes, or only enough of them to show that it is past the limit."""
    path = Path(path).expanduser()
    try:
        before = path.stat()
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1 if before.st_size > MAX_BYTES else -1)
        after = path.stat()
    except OSError as error:
        beside = [other.name for other in path.parent.glob("*.*") if other.suffix in TABLE_SUFFIXES]
        remedy = suggest(path.name, beside) if beside and not path.exists() else "Check the path."
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    if path.is_file() and (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise InputError(f"{path} changed while it was read. Try again once it is written.")
    return content


def read_table(
    content: bytes, name: str, options: ReadOptions | None = None, *, needed: Needed | None = None
) -> pd.DataFrame:
    """Return the typed table in a file. What was left out or assumed is told in `attrs["notes"]`.

    If the `needed` columns are given, any other stays text where it would have stopped the reading, and
    `attrs["doubts"]` holds the reason under its name. With `needed=[]`, as sources are read, odd cells and
    lines are kept as written.
    """
    options = options or ReadOptions()
    tables = raw_tables(content, name, options, keep_all=keeps_all(needed))
    del content  # Unless the caller holds the bytes too, they are freed before the cells are typed.
    return stacked(tables, name, options, needed=needed)


def raw_tables(
    content: bytes, name: str, options: ReadOptions, *, keep_all: bool = True, paths: XmlPaths | None = None
) -> list[RawTable]:
    """Return the tables that the options choose in a file. With `paths`, the file is known to be XML."""
    with refusing(name):
        content, inner_name = unzipped(content, name)
        if not (package := zip_of(content)):
            return tables_in(content, inner_name, options, keep_all, paths)
        tables = []
        for member in chosen_members(package, options.member):
            with refusing(member):
                found = tables_in(*unzipped(package.read(member), member), options, keep_all, paths)
            tables += (
                [table.labelled(file=member) for table in found] if names_several(options.member) else found
            )
        return tables


@contextmanager
def refusing(name: str) -> Iterator[None]:
    """Turn whatever a bad file raises into a refusal that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except RecursionError:
        raise InputError(
            f"{name}: it is nested hundreds of levels deep. Export it as a flat table."
        ) from None
    except MemoryError:
        raise InputError(f"{name}: it does not fit in this machine's memory. Split it.") from None
    except (BadZipFile, SyntaxError, zlib.error, EOFError, OSError, pa.ArrowInvalid) as error:
        # The parsers of XML raise a kind of SyntaxError.
        raise InputError(f"{name}: the file is damaged or cut short ({error!s:.80}). Get it again.") from None


def format_of(content: bytes) -> Literal["pdf", "workbook", "parquet", "xml", "text"]:
    """Tell a file's format by its first bytes. CSV, JSON and web pages are all "text"."""
    if content.startswith((b"PK\x03\x04", _OLD_EXCEL)):
        return "workbook"
    if content.startswith(b"PAR1\x15"):
        return "parquet"
    if _PDF.search(content, 0, 1024):
        return "pdf"
    return "xml" if xml_root(content) else "text"


def xml_root(content: bytes) -> bytes | None:
    """Return the name of the outermost element, unless it is one of HTML's."""
    root = _XML_ROOT.match(content[:20_000].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe"))
    return root[1] if root and not _HTML_TAG.fullmatch(root[1]) else None


def tables_in(
    content: bytes, name: str, options: ReadOptions, keep_all: bool = True, paths: XmlPaths | None = None
) -> list[RawTable]:
    """Return the chosen tables of a file that is not packed."""
    conversion = Conversion(options, keep_all)
    match "xml" if paths else format_of(content):
        case "pdf":
            from civicflow.tables.pdf.read import read_pdf

            return read_pdf(content, options)
        case "xml":
            from civicflow.tables.xml import read_xml

            return [read_xml(content, options, paths)]
        case "workbook":
            return _sheets(content, options, keep_all)
        case "parquet":
            from civicflow.tables.parquet import read_parquet

            return [RawTable(read_parquet(content), is_typed=True)]
    columns = _text_columns(as_utf8(content, options.encoding), name, options, conversion)
    return [RawTable(columns, conversion.notes, usual_mark=conversion.usual_mark)]


def _sheets(content: bytes, options: ReadOptions, keep_all: bool) -> list[RawTable]:
    from civicflow.tables.workbook import Workbook

    if zip_of(content):
        raise InputError("it is a zip file within a zip file. Unpack the outer one.")
    book, notes, tables = Workbook(content), list[str](), list[RawTable]()
    is_several = names_several(options.sheet or [])
    for sheet in book.chosen(options.sheet or [], notes):
        conversion = Conversion(options, keep_all, notes=[] if tables else notes)
        with refusing(f"sheet {sheet!r}") if is_several else nullcontext():
            columns = table_in(book.grid(sheet, conversion), options, conversion)
        tables.append(RawTable(columns, conversion.notes, {"sheet": sheet} if is_several else {}))
    return tables


def _text_columns(content: bytes, name: str, options: ReadOptions, conversion: Conversion) -> list[Column]:
    if is_web_page(content):
        title = re.search(rb"(?i)<title>([^<]{1,80})", content[:10_000])
        called = f" titled {title[1].decode(errors='ignore').strip()!r}" if title else ""
        raise InputError(
            f"it is a web page{called}, not a table file.\nIf it is an error or login page, download "
            "the file again. If it shows the table, save that with: civicflow tables FILE --to FOLDER"
        )
    by_line = name.lower().endswith((".jsonl", ".ndjson"))
    if is_json(content, name):
        conversion.usual_mark = "."
        return read_json(content, options, by_line, conversion)
    grid = read_delimited(content, options.separator, options.header_row, conversion.notes)
    conversion.usual_mark = grid.usual_mark
    return table_in(grid, options, conversion)


def is_web_page(content: bytes) -> bool:
    return bool(_MARKUP.match(content, text_start(content)))


def is_json(content: bytes, name: str = "") -> bool:
    start = text_start(content)
    is_named = name.lower().endswith("json") and content[start:4000].lstrip().startswith(
        (b"{", b"[", b"/", b"`")
    )
    return is_named or bool(_JSON.match(content, start))
