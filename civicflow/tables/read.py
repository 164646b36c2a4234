"""Reads every table file that comes in. The content says what a file is, since its name may be wrong."""

import codecs
import gzip
import logging
import re
import zlib
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError, suggest
from civicflow.tables.cells import Needed, convert, keeps_all
from civicflow.tables.columns import find_columns
from civicflow.tables.delimited import read_delimited
from civicflow.tables.grid import MAX_BYTES, check_bytes, check_shape
from civicflow.tables.layout import table_in
from civicflow.tables.options import ReadOptions
from civicflow.tables.raw import Column, Conversion, from_arrow
from civicflow.tables.records import read_json

_OLD_EXCEL = b"\xd0\xcf\x11\xe0"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".geojson")
_JSON = re.compile(rb'\s*(\{\s*["}]|\[\s*([\[{]|\]\s*$))')
_MARKUP = re.compile(
    rb"(?i)\s*<(!doctype|!--|\?xml|(html|head|body|meta|table|div|title|h1|script|p|br)[\s>])"
)


def read_file(
    path: str | Path, options: ReadOptions | None = None, *, needed: Needed | None = None
) -> pd.DataFrame:
    """Read a file as `read_table` does, and log its notes. The options must name columns that it has."""
    path, options = Path(path).expanduser(), options or ReadOptions()
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1 if path.stat().st_size > MAX_BYTES else -1)
    except OSError as error:
        beside = [other.name for other in path.parent.glob("*.*") if other.suffix in _TABLE_SUFFIXES]
        remedy = suggest(path.name, beside) if beside and not path.exists() else "Check the path."
        raise InputError(f"Cannot read {path}: {error.strerror}. {remedy}") from None
    frame = read_table(content, path.name, options, needed=needed)
    find_columns(frame.columns, [*options.types, *options.values])
    for note in frame.attrs.get("notes", ()):
        logging.getLogger("civicflow").warning("%s", note)
    return frame


def read_table(
    content: bytes, name: str, options: ReadOptions | None = None, *, needed: Needed | None = None
) -> pd.DataFrame:
    """Return the typed table in a file. What was left out or assumed is told in `attrs["notes"]`.

    If the `needed` columns are given, any other stays text where it would have stopped the reading, and
    `attrs["doubts"]` holds the reason under its name. With `needed=[]`, as sources are read, odd cells and
    lines are kept as written.
    """
    options = options or ReadOptions()
    conversion = Conversion(options, keeps_all(needed))
    try:
        content, inner_name = _unpacked(content, name)
        is_parquet = content.startswith(b"PAR1\x15")
        columns = _parquet(content) if is_parquet else _columns(content, inner_name, options, conversion)
        frame = convert(columns, conversion, infer=not is_parquet, needed=needed)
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
    if conversion.notes:
        frame.attrs["notes"] = [f"{name}: {note}" for note in conversion.notes]
    if conversion.doubts:
        frame.attrs["doubts"] = {column: f"{name}: {why}" for column, why in conversion.doubts.items()}
    return frame


def _columns(content: bytes, name: str, options: ReadOptions, conversion: Conversion) -> list[Column]:
    if content.startswith((b"PK\x03\x04", _OLD_EXCEL)):
        from civicflow.tables.workbook import read_workbook

        return table_in(read_workbook(content, options.sheet, conversion), options, conversion)
    if content.startswith(b"%PDF"):
        raise InputError("it is a PDF, not a table. Ask for the data as CSV or xlsx, or extract it first.")
    content = _as_utf8(content, options.encoding)
    if _MARKUP.match(content):
        title = re.search(rb"(?i)<title>([^<]{1,80})", content[:10_000])
        called = f" titled {title[1].decode(errors='ignore').strip()!r}" if title else ""
        raise InputError(
            f"it is a web page or XML{called}, not a table file.\nIf it is an error or login page, download "
            "the file again. If it shows the table, open it in a spreadsheet and save it as xlsx."
        )
    by_line = name.lower().endswith((".jsonl", ".ndjson"))
    if _JSON.match(content) or (
        name.lower().endswith("json") and content.lstrip()[:1] in (b"{", b"[", b"/", b"`")
    ):
        conversion.usual_mark = "."
        return read_json(content, options, by_line, conversion.notes)
    grid = read_delimited(content, options.separator, options.header_row, conversion.notes)
    conversion.usual_mark = grid.usual_mark
    return table_in(grid, options, conversion)


def _unpacked(content: bytes, name: str) -> tuple[bytes, str]:
    """Return the file itself, or the one table in a gzip or zip file."""
    if content.startswith(b"\x1f\x8b"):
        content, name = (
            gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_BYTES + 1),
            name.removesuffix(".gz"),
        )
    check_bytes(len(content))
    if not content.startswith(b"PK\x03\x04"):
        return content, name
    package = _checked_zip(content)
    if _WORKBOOK_PARTS & set(package.namelist()):
        return content, name
    files = [
        n for n in package.namelist() if not n.endswith("/") and not PurePosixPath(n).name.startswith(".")
    ]
    tables = [file for file in files if file.lower().endswith(_TABLE_SUFFIXES)] or files
    if len(tables) != 1:
        raise InputError(
            f"it is a zip file of {', '.join(tables[:10]) or 'nothing'}. Unpack it and name one table."
        )
    content = package.read(tables[0])
    if content.startswith(b"PK\x03\x04"):
        _checked_zip(content)
    return content, tables[0]


def _checked_zip(content: bytes) -> ZipFile:
    try:
        package = ZipFile(BytesIO(content))
        check_bytes(sum(member.file_size for member in package.infolist()))
        if damaged := package.testzip():  # A member larger than it claims to be fails here too.
            raise BadZipFile(damaged)
    except (RuntimeError, NotImplementedError):
        raise InputError("the zip file has a password or a rare compression. Unpack it first.") from None
    return package


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-32" if content.startswith(codecs.BOM_UTF32_LE) else "utf-16"
    elif content.startswith(codecs.BOM_UTF8):
        content, encoding = content.removeprefix(codecs.BOM_UTF8), None
    remedy = "Save it as CSV UTF-8, or name its encoding in the option encoding, such as"
    try:
        if encoding or not _is_utf8(content):
            content = content.decode(encoding or "utf-8").encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"line {line} is not {encoding or 'UTF-8'} text.\n{remedy} windows-1252 (Western) or "
            "windows-1251 (Cyrillic)."
        ) from None
    if 4 * content.count(b"\0", 0, 200) > len(content[:200]):
        raise InputError(f"it is not a table, or not UTF-8 text.\n{remedy} utf-16-le.")
    return content


def _is_utf8(content: bytes) -> bool:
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
