"""Reads what the workbook library does not pass on: a sheet's size, zeros that a format shows, and formulas.

Rows and columns count from 0 here.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from html import unescape
from io import StringIO
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

import numpy as np

from civicflow.errors import InputError
from civicflow.tables.grid import check_bytes, check_shape

Shown = tuple[int, int, str | Callable[[Any], Any]]
"""A cell's row and column, and either its text or a function that makes the text from its value."""
Merged = tuple[tuple[int, int], tuple[int, int]]
"""The rows and columns of the top left and bottom right corners of merged cells."""

_SPARSE_CELLS = 3_000_000
_LONGEST_ADDRESS = 30
_CELL = rb"<(?:\w+:)?c(?=[^>]*? r=.([A-Z]+)(\d+))"
_FILLED = re.compile(_CELL + rb"[^>]*[^/>]>(?!</(?:\w+:)?c>)")
_FORMULA = re.compile(
    _CELL + rb"([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>([^<]*)</[^>]*>)\s*(?:<(?:\w+:)?v>([^<]*))?"
)
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|([-/ ()+])|([0#?])|[_*].|\[[^\]]*\]|(.)')


def check_extent(rows: int, columns: int, size: int) -> None:
    """Refuse a sheet of `size` bytes that is nearly all empty. The library fills in its whole rectangle."""
    check_shape(rows, columns)
    if rows * columns > max(_SPARSE_CELLS, size):
        raise InputError(
            f"a sheet reaches row {rows:,} and column {columns:,}, but is nearly empty.\nDelete the stray "
            "cells far from the table (Ctrl+End finds the last one), or save the table as CSV."
        )


def padder(code: str) -> Callable[[Any], Any] | None:
    """For a number format that shows leading zeros, such as 00000-0000, return what applies it to a value."""
    first, *rest = code.split(";")
    if limit := re.match(r"\[<=(\d+)\]", first):  # Excel's own format for ZIP codes of either length.
        small, large = padder(first[limit.end() :]), padder(rest[0]) if rest else None
        return small and (
            lambda v: (large or small)(v) if type(v) in (int, float) and v > int(limit[1]) else small(v)
        )
    pattern, point, decimals = first.partition(".")
    if point and not re.fullmatch("0+", decimals):
        return None
    parts = _FORMAT_PART.findall(pattern)
    if any(other for *_, other in parts):
        return None
    places = [digit or [quoted + escaped + plain] for quoted, escaped, plain, digit, _ in parts]
    apply = partial(_padded, places, len(decimals))
    return apply if re.match(r"\D*0\d|\D*0\D+\d", apply(1)) else None


def _padded(places: list[Any], decimals: int, value: Any) -> Any:
    """Fill a format's places from the right. A place is a digit's sign, or a list that holds fixed text."""
    if type(value) not in (int, float) or value < 0 or value != round(value, decimals):
        return value
    digits, point, fraction = f"{value:.{decimals}f}".partition(".")
    left = sum(isinstance(place, str) for place in places)
    text = ""
    for place in reversed(places):
        if isinstance(place, list):
            text = place[0] + text
        else:
            left -= 1
            cut = -1 if left else 0
            text, digits = (digits[cut:] or place.strip("#?")) + text, digits[:cut]
    return text + point + fraction


class Xlsx:
    """This looks into the XML of an xlsx file."""

    def __init__(self, package: ZipFile, packed: int) -> None:
        self._package, self._packed = package, packed

    def checked(self, sheet: str) -> list[Shown]:
        """Refuse a sheet that would fill memory. Return the cells that do not show their value."""
        xml = self._sheet(sheet)
        rows, columns, cells = _reach(xml)
        # Empty cells with a style may reach far, and do no harm. Only then are the filled ones picked out.
        if rows * columns > max(_SPARSE_CELLS, len(xml)) and (filled := _FILLED.findall(xml)):
            letters, numbers = ({cell[at] for cell in filled} for at in (0, 1))
            check_extent(max(map(int, numbers)), max(map(_column_number, letters)), len(xml))
        strings = next((name for name in self._package.namelist() if name.endswith("haredStrings.xml")), None)
        if strings:  # A long text is stored once, but each cell that shows it gets a copy in memory.
            sizes = [*map(len, re.split(rb"<(?:\w+:)?si[>/]", self._package.read(strings))[1:]), 0]
            if max(sizes) * cells > 100_000_000:
                used = re.findall(rb"t=.s[\"'][^>]*>\s*<(?:\w+:)?v>(\d{1,9})<", xml)
                check_bytes(sum(sizes[min(int(at), len(sizes) - 1)] for at in used), self._packed)
        return list(self._shown(xml))

    def _shown(self, xml: bytes) -> Iterator[Shown]:
        if padders := self._padders():
            styled = _CELL + rb"[^>]*? s=.(%b)[\"']" % b"|".join(padders)
            for letters, row, style in re.findall(styled, xml):
                yield int(row) - 1, _column_number(letters) - 1, padders[style]
        formulas = _FORMULA.findall(xml) if _has_formulas(xml) else []
        # A program that cannot calculate may store 0 for each formula, and ask Excel to do so on opening.
        asks = re.search(rb"fullCalcOnLoad=.(1|true)", self._package.read("xl/workbook.xml"))
        placeholders = asks and all(value in (b"", b"0") for *_, value in formulas)
        for letters, row, attributes, formula, value in formulas:
            if placeholders or not (value or re.search(rb"t=.(str|inlineStr)", attributes)):
                yield int(row) - 1, _column_number(letters) - 1, f"={unescape(formula.decode()) or '...'}"

    def _padders(self) -> dict[bytes, Callable[[Any], Any]]:
        if "xl/styles.xml" not in self._package.namelist():
            return {}
        styles = ElementTree.fromstring(self._package.read("xl/styles.xml"))
        by_format = {
            f.get("numFmtId"): padder(f.get("formatCode", "")) for f in styles.iterfind(".//{*}numFmt")
        }
        return {
            str(number).encode(): apply
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if (apply := by_format.get(style.get("numFmtId")))
        }

    def _sheet(self, name: str) -> bytes:
        sheets = ElementTree.fromstring(self._package.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        ids = {
            v for sheet in sheets if sheet.get("name") == name for k, v in sheet.items() if k.endswith("}id")
        }
        links = ElementTree.fromstring(self._package.read("xl/_rels/workbook.xml.rels"))
        target = next((link.get("Target", "") for link in links if link.get("Id") in ids), "")
        parts = {part.lower(): part for part in self._package.namelist()}
        part = parts.get((target[1:] if target.startswith("/") else f"xl/{target}").lower())
        return self._package.read(part) if part else b""


def _reach(xml: bytes) -> tuple[int, int, int]:
    """Return the last row and column that any address such as r="B12" names, and the number of addresses."""
    data = np.frombuffer(xml, np.uint8)
    signs = np.flatnonzero(data == ord("="))
    places = signs[data[signs - 1] == ord("r")] + 2
    rows, columns = np.zeros((2, len(places)))
    unfinished = np.ones(len(places), bool)
    for step in range(_LONGEST_ADDRESS):
        found = data.take(places + step, mode="clip")
        letters, digits = found - np.uint8(ord("A")), found - np.uint8(ord("0"))
        is_letter, is_digit = unfinished & (letters < 26), unfinished & (digits < 10)
        if not (unfinished := is_letter | is_digit).any():
            break
        columns = np.where(is_letter, 26 * columns + letters + 1, columns)
        rows = np.where(is_digit, 10 * rows + digits, rows)
    return int(rows.max(initial=0)), int(columns.max(initial=0)), len(places)


def _has_formulas(xml: bytes) -> bool:
    data = np.frombuffer(xml, np.uint8)
    letters = np.flatnonzero(data[:-1] == ord("f"))
    return bool((np.isin(data[letters - 1], list(b"<:")) & np.isin(data[letters + 1], list(b" >"))).any())


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))


def shown_in_xls(content: bytes, sheet: str) -> Iterator[Shown]:
    """Yield the cells of an xls sheet whose format shows leading zeros."""
    import xlrd

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, on_demand=True, logfile=StringIO()
        )
        by_format = {key: padder(form.format_str or "") for key, form in book.format_map.items()}
        padders = {
            style.xf_index: apply for style in book.xf_list if (apply := by_format.get(style.format_key))
        }
        rows = list(book.sheet_by_name(sheet).get_rows()) if padders else []
    except Exception as error:  # The library raises errors of many kinds.
        raise InputError(f"the workbook's formats cannot be read ({error}). Save it as xlsx.") from None
    for row, cells in enumerate(rows):
        yield from (
            (row, at, padders[cell.xf_index]) for at, cell in enumerate(cells) if cell.xf_index in padders
        )


class Ods:
    """This checks the size of every sheet of an ods file, and finds the cells that are merged or padded."""

    def __init__(self, xml: bytes, packed: int) -> None:
        self.shown: dict[str, list[Shown]] = {}
        self.merged: dict[str, list[Merged]] = {}
        self._name = ""
        self._xml_size, self._packed, self._size = len(xml), packed, 0
        self._row = self._column = self._width = 0
        self._down = 1
        self._cell: dict[str, str] = {}
        self._text: list[str] = []
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        try:
            parser.Parse(xml, True)
        except (expat.ExpatError, ValueError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"the workbook is damaged ({error}). Get it again, or save it anew.") from None

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._name = attributes.get("table:name", "")
            self.shown[self._name], self.merged[self._name] = [], []
            self._row = self._width = 0
        elif tag == "table:table-row":
            self._column, self._down = 0, int(attributes.get("table:number-rows-repeated", 1))
        elif tag.endswith("table-cell"):
            self._cell = attributes
            self._text.clear()

    def _end(self, tag: str) -> None:
        if tag == "table:table-row":
            self._row += self._down
        if not tag.endswith("table-cell"):
            return
        left, text = self._column, "".join(self._text).strip()
        self._column += int(self._cell.get("table:number-columns-repeated", 1))
        kind, formula = self._cell.get("office:value-type"), self._cell.get("table:formula")
        if not (kind or formula or text):
            return
        self._width = max(self._width, self._column)
        self._size += len(text) * self._down * (self._column - left)
        check_extent(self._row + self._down, self._width, self._xml_size)
        check_bytes(self._size, self._packed)
        if (height := int(self._cell.get("table:number-rows-spanned", 1))) > 1:
            self.merged[self._name].append(((self._row, left), (self._row + height - 1, left)))
        if formula and not (kind or text):
            text = "=" + formula.partition("=")[2]
        elif not (kind == "float" and re.match(r"0\d", text)):
            return
        rows, columns = range(self._row, self._row + self._down), range(left, self._column)
        self.shown[self._name] += [(row, column, text) for row in rows for column in columns]
