"""A sheet of an Excel or OpenDocument workbook as a grid."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from civicflow.errors import InputError, suggest
from civicflow.tables.columns import fold
from civicflow.tables.grid import Grid, check_shape


def read_workbook(content: bytes, wanted: str | int | None, notes: list[str]) -> Grid:
    package = ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
    if package:
        check_extent(package)
    has_merges = not package or "content.xml" not in package.namelist()  # The library reads none in ods.
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        load = partial(book.get_sheet_by_name, load_merged_cells=has_merges)
        sheet = _only_table(book, load, notes) if wanted is None else load(_named(book, str(wanted)))
    except PasswordError:
        raise InputError("the workbook has a password. Save a copy without one.") from None
    except CalamineError as error:
        raise InputError(f"the workbook is damaged ({error}). Get it again, or save it anew.") from None
    if sheet.end:
        check_shape(sheet.end[0] + 1, sheet.end[1] + 1)
    rows: list[list[Any]] = [
        [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e18 else cell
            for cell in row
        ]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    for row, column, digits in padded_cells(package, sheet.name) if package else ():
        with suppress(IndexError):
            if type(rows[row][column]) is int:
                rows[row][column] = f"{rows[row][column]:0{digits}}"
    if has_merges:
        _fill_merged(sheet, rows)
    return Grid.of_values(rows)


def _named(book: CalamineWorkbook, wanted: str) -> str:
    numbered = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
    if name := (numbered | {fold(name): name for name in book.sheet_names}).get(fold(wanted)):
        return name
    raise InputError(f"there is no sheet {wanted!r}. {suggest(wanted, book.sheet_names)}")


def _only_table(
    book: CalamineWorkbook, load: Callable[[str], CalamineSheet], notes: list[str]
) -> CalamineSheet:
    """The one visible sheet that holds a table. A cover or a page of notes has a single column."""
    sheets = [
        load(sheet.name)
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    used = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in used if sheet.height > 1 and sheet.width > 1] or used
    if not tables:
        raise InputError("no visible sheet holds anything. Name a hidden one in the option sheet.")
    if len(tables) > 1:
        names = ", ".join(repr(sheet.name) for sheet in tables[:20])
        raise InputError(f"several sheets hold a table: {names}.\nName one in the option sheet.")
    if len(used) > 1:
        notes.append(f"the sheet {tables[0].name!r} is read. The option sheet chooses another.")
    return tables[0]


def _fill_merged(sheet: CalamineSheet, rows: list[list[Any]]) -> None:
    """A label merged over several rows belongs to each. An amount does not: it would be counted again."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in rows[top + 1 : bottom + 1]:
            label = rows[top][left] if left < len(row) else None
            is_year = type(label) is int and 1800 < label < 2200
            if label and (is_year or type(label) not in (int, float)):
                row[left] = label


_CELL = rb'c r="(%b)(\d+)"'
_FILLED = _CELL + rb"[^>/]*>"


def check_extent(package: ZipFile) -> None:
    """The library sets aside memory for the whole rectangle, so one far cell would end the process."""
    for name in package.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            # Up to column Z, even Excel's last row is within the limit.
            xml = package.read(name)
            if wide := {cell[1] for cell in re.finditer(_FILLED % b"[A-Z]{2,}", xml)}:
                rows = max(int(cell[2]) for cell in re.finditer(_FILLED % b"[A-Z]+", xml))
                check_shape(rows, max(map(_column_number, wide)))


def padded_cells(package: ZipFile, sheet: str) -> Iterator[tuple[int, int, int]]:
    """Row, column and digits of each cell with a format such as 00000, which shows 601 as ZIP code 00601."""
    if "xl/styles.xml" not in package.namelist():
        return
    styles = ElementTree.fromstring(package.read("xl/styles.xml"))
    formats = {form.get("numFmtId"): form.get("formatCode", "") for form in styles.iterfind(".//{*}numFmt")}
    digits = {
        str(number).encode(): len(code)
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if re.fullmatch("0{2,30}", code := formats.get(style.get("numFmtId"), ""))
    }
    if digits:
        pattern = _CELL % rb"[A-Z]+" + rb'[^>]*? s="(%b)"' % b"|".join(digits)
        for letters, row, style in re.findall(pattern, package.read(_part(package, sheet))):
            yield int(row) - 1, _column_number(letters) - 1, digits[style]


def _part(package: ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(package.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    link = next(v for s in sheets if s.get("name") == sheet for key, v in s.items() if key.endswith("}id"))
    links = ElementTree.fromstring(package.read("xl/_rels/workbook.xml.rels"))
    target = next(found.attrib["Target"] for found in links if found.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
