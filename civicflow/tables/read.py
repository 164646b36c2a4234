"""Reads every table file that comes in. The content says what a file is, since its name may be wrong."""

import codecs
import fnmatch
import gzip
import logging
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from io import BytesIO
from mmap import ACCESS_READ, mmap
from pathlib import Path, PurePosixPath
from typing import Any, Literal
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError, suggest
from civicflow.tables.cells import Needed, keeps_all
from civicflow.tables.columns import find_columns
from civicflow.tables.delimited import read_delimited, text_start
from civicflow.tables.grid import MAX_BYTES, Content, check_bytes, check_shape
from civicflow.tables.layout import table_in
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Column, Conversion, from_arrow
from civicflow.tables.records import read_json
from civicflow.tables.stack import RawTable, stacked
from civicflow.tables.xml import XmlPaths, read_xml
from civicflow.words import listed

_LARGE_FILE = 1 << 23
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".geojson")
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
    frame = read_table(_mapped(path), Path(path).name, options, needed=needed)
    find_columns(frame.columns, [*options.types, *options.values])
    for note in frame.attrs.get("notes", ()):
        logging.getLogger("civicflow").warning("%s", note)
    return frame


def _mapped(path: str | Path) -> Content:
    path = Path(path).expanduser()
    if not (os.access(path, os.R_OK) and path.stat().st_size > _LARGE_FILE):
        return content_of(path)
    with path.open("rb") as file:
        return mmap(file.fileno(), 0, access=ACCESS_READ)


def content_of(path: str | Path) -> bytes:
    """Return a file's bytes, or only enough of them to show that it is past the limit."""
    path = Path(path).expanduser()
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1 if path.stat().st_size > MAX_BYTES else -1)
    except OSError as error:
        beside = [other.name for other in path.parent.glob("*.*") if other.suffix in _TABLE_SUFFIXES]
        remedy = suggest(path.name, beside) if beside and not path.exists() else "Check the path."
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None


def read_table(
    content: Content, name: str, options: ReadOptions | None = None, *, needed: Needed | None = None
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
    content: Content, name: str, options: ReadOptions, *, keep_all: bool = True, paths: XmlPaths | None = None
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
                [table.labelled(file=member) for table in found] if _is_several(options.member) else found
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
    except (BadZipFile, ParseError, zlib.error, EOFError, OSError, pa.ArrowInvalid) as error:
        raise InputError(f"{name}: the file is damaged or cut short ({error!s:.80}). Get it again.") from None


def format_of(content: Content) -> Literal["pdf", "workbook", "parquet", "xml", "text"]:
    if content[:8].startswith((b"PK\x03\x04", _OLD_EXCEL)):
        return "workbook"
    if content[:8].startswith(b"PAR1\x15"):
        return "parquet"
    if _PDF.search(content, 0, 1024):
        return "pdf"
    return "xml" if xml_root(content) else "text"


def xml_root(content: Content) -> bytes | None:
    """Return the name of the outermost element, unless it is one of HTML's."""
    root = _XML_ROOT.match(content[:20_000].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe"))
    return root[1] if root and not _HTML_TAG.fullmatch(root[1]) else None


def tables_in(
    content: Content, name: str, options: ReadOptions, keep_all: bool = True, paths: XmlPaths | None = None
) -> list[RawTable]:
    """Return the chosen tables of a file that is not packed."""
    conversion = Conversion(options, keep_all)
    match "xml" if paths else format_of(content):
        case "pdf":
            from civicflow.tables.pdf.read import read_pdf

            return read_pdf(bytes(content), options)
        case "xml":
            return [read_xml(bytes(content), options, paths)]
        case "workbook":
            return _sheets(bytes(content), options, keep_all)
        case "parquet":
            return [RawTable(_parquet(bytes(content)), is_typed=True)]
    columns = _text_columns(as_utf8(content, options.encoding), name, options, conversion)
    return [RawTable(columns, conversion.notes, usual_mark=conversion.usual_mark)]


def _sheets(content: bytes, options: ReadOptions, keep_all: bool) -> list[RawTable]:
    from civicflow.tables.workbook import Workbook

    if zip_of(content):
        raise InputError("it is a zip file within a zip file. Unpack the outer one.")
    book, notes, tables = Workbook(content), list[str](), list[RawTable]()
    is_several = _is_several(options.sheet or [])
    for sheet in book.chosen(options.sheet or [], notes):
        conversion = Conversion(options, keep_all, notes=[] if tables else notes)
        with refusing(f"sheet {sheet!r}") if is_several else nullcontext():
            columns = table_in(book.grid(sheet, conversion), options, conversion)
        tables.append(RawTable(columns, conversion.notes, {"sheet": sheet} if is_several else {}))
    return tables


def _is_several(wanted: Sequence[str]) -> bool:
    """A pattern counts even while it matches one, so that a table keeps its columns when a second appears."""
    return len(wanted) > 1 or any("*" in word or "?" in word for word in wanted)


def _text_columns(content: Content, name: str, options: ReadOptions, conversion: Conversion) -> list[Column]:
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
        return read_json(bytes(content), options, by_line, conversion)
    grid = read_delimited(content, options.separator, options.header_row, conversion.notes)
    conversion.usual_mark = grid.usual_mark
    return table_in(grid, options, conversion)


def is_web_page(content: Content) -> bool:
    return bool(_MARKUP.match(content, text_start(content)))


def is_json(content: Content, name: str = "") -> bool:
    start = text_start(content)
    is_named = name.lower().endswith("json") and content[start : start + 4000].lstrip()[:1] in (
        b"{",
        b"[",
        b"/",
        b"`",
    )
    return is_named or bool(_JSON.match(content, start))


def unzipped(content: Content, name: str) -> tuple[Content, str]:
    """Return the file itself, or what a gzip file holds."""
    if content[:8].startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_BYTES + 1)
        name = name.removesuffix(".gz")
    check_bytes(len(content))
    return content, name


def zip_of(content: Content) -> ZipFile | None:
    """Open a zip file, unless it is a workbook."""
    if not content[:8].startswith(b"PK\x03\x04"):
        return None
    package = checked_zip(bytes(content))
    if "word/document.xml" in package.namelist():
        raise InputError('it is a Word file, not a table file. Collect its text with kind = "documents".')
    return None if _WORKBOOK_PARTS & set(package.namelist()) else package


def members_of(package: ZipFile) -> list[str]:
    """Return the names of a zip file's files, without the hidden ones that macOS and Excel leave there."""
    names = (name for name in package.namelist() if not name.endswith("/"))
    return sorted(name for name in names if not PurePosixPath(name).name.startswith((".", "~$")))


def chosen_members(package: ZipFile, wanted: Sequence[str]) -> list[str]:
    files, chosen = members_of(package), list[str]()
    for word in map(str.casefold, wanted):
        spellings = {file: (file.casefold(), PurePosixPath(file).name.casefold()) for file in files}
        matches = [file for file, (path, _) in spellings.items() if word == path] or [
            file for file, names in spellings.items() if word in names or fnmatch.filter(names, word)
        ]
        if not matches:
            raise InputError(f"it holds no file {word!r}. {suggest(word, files)}")
        if len(matches) > 1 and not _is_several(wanted):
            raise InputError(
                f"it holds {listed(matches)}. Give a whole path or a pattern in the option member."
            )
        chosen += matches
    if wanted:
        return list(dict.fromkeys(chosen))
    tables = [file for file in files if file.lower().endswith(_TABLE_SUFFIXES)] or files
    if len(tables) != 1:
        raise InputError(
            f"it is a zip file of {', '.join(tables[:10]) or 'nothing'}.\n"
            "Name one in the option member, or stack several with a pattern such as *.csv."
        )
    return tables


def checked_zip(content: bytes) -> ZipFile:
    try:
        package = ZipFile(BytesIO(content))
        check_bytes(sum(member.file_size for member in package.infolist()))
        if damaged := package.testzip():  # A member larger than it claims to be fails here too.
            raise BadZipFile(damaged)
    except (RuntimeError, NotImplementedError):
        raise InputError("the zip file has a password or a rare compression. Unpack it first.") from None
    return package


def as_utf8(content: Content, encoding: str | None) -> Content:
    if content[:8].startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-32" if content[:8].startswith(codecs.BOM_UTF32_LE) else "utf-16"
    elif content[:8].startswith(codecs.BOM_UTF8):
        encoding = None  # The mark stays, since cutting it off would copy the whole file.
    remedy = "Save it as CSV UTF-8, or name its encoding in the option encoding, such as"
    try:
        if encoding or not _is_utf8(content):
            content = str(content, encoding or "utf-8").encode()
    except UnicodeError as error:
        line = content[: getattr(error, "start", 0)].count(b"\n") + 1
        raise InputError(
            f"line {line} is not {encoding or 'UTF-8'} text.\n{remedy} windows-1252 (Western) or "
            "windows-1251 (Cyrillic)."
        ) from None
    if 4 * content[:200].count(b"\0") > len(content[:200]):
        raise InputError(f"it is not a table, or not UTF-8 text.\n{remedy} utf-16-le.")
    return content


def _is_utf8(content: Content) -> bool:
    """Let Arrow check the bytes in place, which is several times quicker than decoding them."""
    bounds = pa.array([0, len(content)]).buffers()[1]
    try:
        pa.LargeStringArray.from_buffers(1, bounds, pa.py_buffer(content)).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _parquet(content: bytes) -> list[Column]:
    from pyarrow.parquet import ParquetFile

    metadata = ParquetFile(pa.BufferReader(content)).metadata
    check_shape(metadata.num_rows, metadata.num_columns)
    _check_parquet_size(content, metadata)
    table = ParquetFile(pa.BufferReader(content)).read(use_threads=False)
    return [
        from_arrow(name.strip(), values, lambda at: f"row {at + 1}")
        for name, values in zip(table.column_names, table.columns, strict=True)
        if not (name.startswith("__index_level_") and pa.types.is_integer(values.type))
    ]


def _check_parquet_size(content: bytes, metadata: Any) -> None:
    """Measure a Parquet file as it will be in memory. The file itself stores a repeated value only once."""
    from pyarrow.parquet import ParquetFile

    size = 0
    texts: dict[str, set[str]] = {}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for at in range(group.num_columns):
            chunk = group.column(at)
            size += chunk.total_uncompressed_size + chunk.num_values * max(
                8, metadata.schema.column(at).length
            )
            if chunk.physical_type == "BYTE_ARRAY":
                texts.setdefault(chunk.path_in_schema, set()).update(chunk.encodings)
    check_bytes(size, len(content))
    coded = [path for path, codes in texts.items() if not any(code.startswith("DELTA") for code in codes)]
    file = ParquetFile(pa.BufferReader(content), read_dictionary=coded)
    for path, codes in texts.items():
        if codes & {"RLE_DICTIONARY", "PLAIN_DICTIONARY", "DELTA_BYTE_ARRAY"}:
            for batch in file.iter_batches(
                1 << 20 if path in coded else 64, columns=[path], use_threads=False
            ):
                size += sum(map(_decoded_size, batch.columns))
                check_bytes(size, len(content))


def _decoded_size(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return int(pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0)
    if pa.types.is_struct(values.type):
        return sum(map(_decoded_size, values.flatten()))
    return _decoded_size(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)
