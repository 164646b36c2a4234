"""Reads a sheet of an Excel or OpenDocument workbook as a grid."""

from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any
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
from civicflow.tables.grid import Grid, check_bytes
from civicflow.tables.raw import Conversion
from civicflow.tables.sheet_details import Ods, Shown, Xlsx, check_extent, shown_in_xls


def read_workbook(content: bytes, wanted: str | int | None, conversion: Conversion) -> Grid:
    package = ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
    parts = package.namelist() if package else []
    ods = Ods(package.read("content.xml"), len(content)) if package and "content.xml" in parts else None
    xlsx = Xlsx(package, len(content)) if package and "xl/workbook.xml" in parts else None

    def load(name: str) -> CalamineSheet:
        if xlsx:
            xlsx.check(name)
        return book.get_sheet_by_name(name, load_merged_cells=not ods)  # The library reads none in ods.

    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        sheet = (
            _only_table(book, load, conversion.notes) if wanted is None else load(_named(book, str(wanted)))
        )
    except PasswordError:
        raise InputError("the workbook has a password. Save a copy without one.") from None
    except CalamineError as error:
        raise InputError(f"the workbook is damaged ({error}). Get it again, or save it anew.") from None
    if sheet.end:
        size = sum(part.file_size for part in package.infolist()) if package else len(content)
        check_extent(sheet.end[0] + 1, sheet.end[1] + 1, size)
    rows: list[list[Any]] = [
        [
            int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 1e18 else cell
            for cell in row
        ]
        for row in sheet.to_python(skip_empty_area=False)
    ]
    if ods:
        _put_shown(ods.shown.get(sheet.name, []), rows, conversion)
    else:
        if xlsx or not package:
            _put_shown(
                xlsx.shown(sheet.name) if xlsx else shown_in_xls(content, sheet.name), rows, conversion
            )
        _fill_merged(sheet, rows, len(content))
    return Grid.from_rows(rows)


def _put_shown(cells: Iterable[Shown], rows: list[list[Any]], conversion: Conversion) -> None:
    """Write the leading zeros that a cell shows, and the text of a formula whose value was never stored."""
    formulas = []
    for row, column, shown in cells:
        if isinstance(shown, str):
            rows += [[] for _ in range(row + 1 - len(rows))]
            rows[row] += [None] * (column + 1 - len(rows[row]))
            rows[row][column] = shown
            formulas += [f"row {row + 1}, column {column + 1}: the formula {shown:.40}"] * shown.startswith(
                "="
            )
        elif row < len(rows) and column < len(rows[row]):
            rows[row][column] = shown(rows[row][column])
    if formulas:
        conversion.carry_on(
            f"{formulas[0]} has no stored value" + f" (and {len(formulas) - 1:,} more)" * (len(formulas) > 1),
            "it is kept as text",
            "Open the workbook in a spreadsheet program, let it calculate, and save it.",
        )


def _named(book: CalamineWorkbook, wanted: str) -> str:
    numbered = {str(number): name for number, name in enumerate(book.sheet_names, 1)}
    if name := (numbered | {fold(name): name for name in book.sheet_names}).get(fold(wanted)):
        return name
    raise InputError(f"there is no sheet {wanted!r}. {suggest(wanted, book.sheet_names)}")


def _only_table(
    book: CalamineWorkbook, load: Callable[[str], CalamineSheet], notes: list[str]
) -> CalamineSheet:
    """Return the one visible sheet that holds a table. A cover or a page of notes has a single column."""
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


def _fill_merged(sheet: CalamineSheet, rows: list[list[Any]], packed: int) -> None:
    """Repeat a label that is merged over several rows. An amount is not repeated, or it would count twice."""
    size = 0
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        label = rows[top][left] if top < len(rows) and left < len(rows[top]) else None
        is_year = type(label) is int and 1800 < label < 2200
        if label and (is_year or type(label) not in (int, float)):
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = [label]
                size += len(str(label))
            check_bytes(size, packed)
