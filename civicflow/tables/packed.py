"""Unpacks gzip and zip files, within the limit on a table's size."""

import fnmatch
import gzip
from collections.abc import Sequence
from io import BytesIO
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile

from civicflow.errors import InputError, suggest
from civicflow.tables.grid import MAX_BYTES, check_bytes
from civicflow.words import listed

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".geojson")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def unzipped(content: bytes, name: str) -> tuple[bytes, str]:
    """Return the file itself, or what a gzip file holds."""
    if content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=BytesIO(content)).read(MAX_BYTES + 1)
        name = name.removesuffix(".gz")
    check_bytes(len(content))
    return content, name


def zip_of(content: bytes) -> ZipFile | None:
    """Open a zip file, unless it is a workbook."""
    if not content.startswith(b"PK\x03\x04"):
        return None
    parts = set(ZipFile(BytesIO(content)).namelist())
    if "word/document.xml" in parts:
        raise InputError('it is a Word file, not a table file. Collect its text with kind = "documents".')
    return None if _WORKBOOK_PARTS & parts else checked_zip(content)


def members_of(package: ZipFile) -> list[str]:
    """Return the names of a zip file's files, without the hidden ones that macOS and Excel leave there."""
    names = (name for name in package.namelist() if not name.endswith("/"))
    return sorted(name for name in names if not PurePosixPath(name).name.startswith((".", "~$")))


def chosen_members(package: ZipFile, wanted: Sequence[str]) -> list[str]:
    """Return the files with these names or patterns, or else the only table file."""
    files, chosen = members_of(package), list[str]()
    for word in map(str.casefold, wanted):
        spellings = {file: (file.casefold(), PurePosixPath(file).name.casefold()) for file in files}
        matches = [file for file, (path, _) in spellings.items() if word == path] or [
            file for file, names in spellings.items() if word in names or fnmatch.filter(names, word)
        ]
        if not matches:
            raise InputError(f"it holds no file {word!r}. {suggest(word, files)}")
        if len(matches) > 1 and not names_several(wanted):
            raise InputError(
                f"it holds {listed(matches)}. Give a whole path or a pattern in the option member."
            )
        chosen += matches
    if wanted:
        return list(dict.fromkeys(chosen))
    tables = [file for file in files if file.lower().endswith(TABLE_SUFFIXES)] or files
    if len(tables) != 1:
        raise InputError(
            f"it is a zip file of {', '.join(tables[:10]) or 'nothing'}.\n"
            "Name one in the option member, or stack several with a pattern such as *.csv."
        )
    return tables


def checked_zip(content: bytes) -> ZipFile:
    """Open a zip file or a workbook, if it is whole and unpacks within the limit."""
    try:
        package = ZipFile(BytesIO(content))
        check_bytes(sum(member.file_size for member in package.infolist()))
        if damaged := package.testzip():  # A member larger than it claims to be fails here too.
            raise BadZipFile(damaged)
    except (RuntimeError, NotImplementedError):
        raise InputError("the zip file has a password or a rare compression. Unpack it first.") from None
    return package


def names_several(wanted: Sequence[str]) -> bool:
    """Say whether several files or sheets are asked for.

    A pattern counts even while it matches one, so that a table keeps its columns when a second appears.
    """
    return len(wanted) > 1 or any("*" in word or "?" in word for word in wanted)
