"""Reads the sheets of an Excel or OpenDocument workbook as grids."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from io import BytesIO
from typing import Any

import pyarrow.compute as pc
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from civicflow.errors import InputError, suggest
from civicflow.tables.arrays import mask
from civicflow.tables.columns import fold
from civicflow.tables.grid import Grid, check_bytes
from civicflow.tables.packed import checked_zip
from civicflow.tables.raw import Conversion, spelt
from civicflow.tables.sheet_details import Merged, Ods, Shown, Xlsx, check_extent, shown_in_xls
from civicflow.words import listed


class Workbook:
    """This is an open workbook. A sheet is read when it is first asked for."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._package = package = checked_zip(content) if content.startswith(b"PK") else None
        parts = package.namelist() if package else []
        self._ods = (
            Ods(package.read("content.xml"), len(content)) if package and "content.xml" in parts else None
        )
        self._shown = self._ods.shown if self._ods else {}
        self._xlsx = Xlsx(package, len(content)) if package and "xl/workbook.xml" in parts else None
        with _reading():
            self._book = CalamineWorkbook.from_filelike(BytesIO(content))
        self._sheets: dict[str, CalamineSheet] = {}
        self.names = [s.name for s in self._book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        self.hidden = {s.name for s in self._book.sheets_metadata if s.visible != SheetVisibleEnum.Visible}

    def chosen(self, wanted: Sequence[str], notes: list[str]) -> list[str]:
        """Return the sheets with these names, numbers or patterns; or else the only one with a table."""
        if not wanted:
            return [self._only_table(notes)]
        return list(dict.fromkeys(name for word in wanted for name in self._named(word, notes)))

    def grid(self, name: str, conversion: Conversion) -> Grid:
        sheet, content, package = self._sheet(name), self._content, self._package
        del self._sheets[name]
        if sheet.end:
            size = sum(part.file_size for part in package.infolist()) if package else len(content)
            check_extent(sheet.end[0] + 1, sheet.end[1] + 1, size)
        rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
        is_xls = package is None
        _put_shown(shown_in_xls(content, name) if is_xls else self._shown.pop(name, []), rows, conversion)
        _fill_merged(
            self._ods.merged.get(name, []) if self._ods else sheet.merged_cell_ranges, rows, len(content)
        )
        grid = Grid.from_rows(rows, _spelt)
        _note_long_numbers(grid, conversion)
        return grid

    def _sheet(self, name: str) -> CalamineSheet:
        if name not in self._sheets:
            with _reading():
                if self._xlsx:
                    self._shown[name] = self._xlsx.checked(name)
                # The library reads no merged cells in ods.
                self._sheets[name] = self._book.get_sheet_by_name(name, load_merged_cells=not self._ods)
        return self._sheets[name]

    def _named(self, wanted: str, notes: list[str]) -> list[str]:
        known = self._book.sheet_names
        numbered = {str(number): name for number, name in enumerate(known, 1)}
        if name := (numbered | {fold(name): name for name in known}).get(fold(wanted)):
            return [name]
        matches = [name for name in self.names if fnmatchcase(name.casefold(), wanted.casefold())]
        if not (tables := self._tables(matches)):
            raise InputError(f"there is no sheet {wanted!r}. {suggest(wanted, known)}")
        if others := [repr(name) for name in matches if name not in tables]:
            notes.append(f"sheets that are hidden or hold no table are left out: {listed(others)}.")
        return tables

    def _tables(self, names: list[str]) -> list[str]:
        """Return the visible sheets that hold a table. A cover or a page of notes has a single column."""
        used = {
            name: sheet for name in names if name not in self.hidden and (sheet := self._sheet(name)).height
        }
        return [name for name, sheet in used.items() if sheet.height > 1 and sheet.width > 1] or list(used)

    def _only_table(self, notes: list[str]) -> str:
        tables = self._tables(self.names)
        if not tables:
            raise InputError("no visible sheet holds anything. Name a hidden one in the option sheet.")
        if len(tables) > 1:
            names = ", ".join(map(repr, tables[:20]))
            raise InputError(
                f"several sheets hold a table: {names}.\nName one in the option sheet, or all with *."
            )
        if sum(bool(sheet.height) for sheet in self._sheets.values()) > 1:
            notes.append(f"the sheet {tables[0]!r} is read. The option sheet chooses another.")
        return tables[0]


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except PasswordError:
        raise InputError("the workbook has a password. Save a copy without one.") from None
    except CalamineError as error:
        raise InputError(f"the workbook is damaged ({error}). Get it again, or save it anew.") from None


def _spelt(value: Any) -> str | None:
    """Return a cell's text. A workbook stores all numbers as floats, but shows the whole ones as integers."""
    if type(value) is not float:
        return spelt(value)
    return str(int(value) if value.is_integer() and abs(value) < 1e18 else value)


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


def _note_long_numbers(grid: Grid, conversion: Conversion) -> None:
    for column, (cells, exact) in enumerate(zip(grid.cells, grid.exact or [], strict=False), 1):
        long = exact & mask(pc.greater(pc.binary_length(cells), 15))
        if long.any() and (long := long & mask(pc.ascii_is_decimal(cells))).any():
            at = int(long.argmax())
            conversion.notes.append(
                f"{grid.place(at)}, column {column}: {cells[at]} has more digits than the 15 that a "
                "spreadsheet keeps. If it is an id, its end may be lost: ask for the data as CSV."
            )


def _fill_merged(ranges: Iterable[Merged], rows: list[list[Any]], packed: int) -> None:
    """Repeat a label that is merged over several rows. An amount is not repeated, or it would count twice."""
    size = 0
    for (top, left), (bottom, _) in ranges:
        label = rows[top][left] if top < len(rows) and left < len(rows[top]) else None
        is_year = label in range(1801, 2200)
        if label and (is_year or type(label) not in (int, float)):
            for row in rows[top + 1 : bottom + 1]:
                row[left : left + 1] = [label]
                size += len(str(label))
            check_bytes(size, packed)
