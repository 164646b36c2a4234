"""Splits irregular delimited text line by line, so that a stray quotation mark spoils no line but its own."""

import csv
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from civicflow.tables.grid import MAX_BYTES, Row
from civicflow.tables.header import is_value
from civicflow.tables.raw import USUAL_GAPS

csv.field_size_limit(MAX_BYTES)

ONE_COLUMN = "\x1f"
"""This stands for the separator of a file that has none."""
UNQUOTED = ("\t", "|", ONE_COLUMN)
"""Many programs write files with these separators with no quoting at all."""
_MOST_LINES = 20


class Splitter:
    """This splits the lines of one file, and records which of them were odd. Lines count from 1."""

    def __init__(self, separator: str, width: int, first_rows: list[Row]) -> None:
        self.separator, self.width, self._first_rows = separator, width, first_rows
        self.line = 1
        """The number of the next line."""
        self.odd_lines: dict[int, str] = {}
        self.broken_quotes: dict[int, int] = {}
        """For each line with a stray quotation mark, how many cells too many or too few it has."""
        self.maybe_rows: list[int] = []
        """The first lines of quoted cells whose lines could be rows, although nothing proves it."""
        self._ahead: deque[str] = deque()
        self._taken: list[str] = []

    def rows(self, lines: Iterable[str], more: Callable[[], Iterable[str]]) -> Iterator[tuple[int, Row]]:
        """Yield each row after its line's number. If a row runs past the last line, `more` gives the next."""
        self._ahead.extend(lines)
        self._more = more
        while self._ahead:
            source = iter(self._next_line, "")
            with suppress(csv.Error):
                for row in csv.reader(source, delimiter=self.separator, skipinitialspace=True, strict=True):
                    if len(self._taken) > 1 and self._swallows_rows(row):
                        break
                    yield self._numbered(row, is_odd=len(row) > self.width)
                    if not self._ahead:
                        return
            row = self._split_leniently()
            self.broken_quotes[self.line] = len(row) - self.width
            yield self._numbered(row, is_odd=True)

    @cached_property
    def _value_columns(self) -> list[int]:
        columns = zip(*(row for row in self._first_rows if len(row) == self.width), strict=True)
        return [at for at, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) >= len(cells)]

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        end = rf"(?:{re.escape(self.separator)}|\Z)"
        return re.compile(rf'(?s) *"((?:(?!{end}").)*?)" *({end})|([^\r\n]*?)({end})')

    def _next_line(self) -> str:
        if not self._ahead:
            self._ahead.extend(self._more())
        if line := self._ahead.popleft() if self._ahead else "":
            self._taken.append(line)
        return line

    def _numbered(self, row: Row, is_odd: bool) -> tuple[int, Row]:
        start, self.line = self.line, self.line + len(self._taken)
        if is_odd:
            self.odd_lines[start] = "".join(self._taken).rstrip("\r\n")
        self._taken.clear()
        return start, row

    def _swallows_rows(self, joined: Row) -> bool:
        """Say whether the lines of a quoted cell are rows, so that its quotation marks are two stray ones."""
        first, last = self._taken[0], self._taken[-1]
        if last.endswith("\r\n") and not first.endswith("\r\n") and len(joined) == self.width:
            return False  # Spreadsheets end a row in one way, and a line within a cell in another.
        rows = [self._split(line) for line in self._taken if line.strip()]
        whole = sum(len(row) == self.width for row in rows)
        if self.width < 2 or len(rows) < 2 or 2 * whole <= len(rows):
            return False
        cells = [row[at].strip('" ') for row in rows for at in self._value_columns if at < len(row)]
        fits = [is_value(cell) for cell in cells if cell and cell.lower() not in USUAL_GAPS]
        if 2 * sum(fits) < len(fits):
            return False
        if self.separator == "\t":
            return all(1 < len(row) <= self.width for row in rows)
        # Cells do hold commas and line breaks. But prose has a space after a comma, and a row has none.
        inside = "".join(cell for cell in joined if "\n" in cell or "\r" in cell)
        tight = len(re.findall(rf"{re.escape(self.separator)}\S", inside))
        is_tight = tight > inside.count(f"{self.separator} ") and '"' not in inside
        is_large = len(rows) * self.width > 5
        if whole == len(rows) and (len(joined) != self.width or (all(fits) and len(fits) >= len(rows))):
            return True
        if is_tight and is_large and (whole == len(rows) or whole > 2):
            return True
        if is_tight or (is_large and whole == len(rows)):
            self.maybe_rows.append(self.line)
        return False

    def _split_leniently(self) -> Row:
        """Split the fewest lines that make a whole row, or else the first one. The others are read again."""
        while len(self._taken) < _MOST_LINES and self._next_line():
            pass
        lines = self._taken[:]
        joined = ("".join(lines[:count]) for count in range(1, min(len(lines), _MOST_LINES) + 1))
        whole = ((n, row) for n, row in enumerate(map(self._split, joined), 1) if len(row) == self.width)
        count, row = next(whole, (1, self._split(lines[0])))
        self._ahead.extendleft(reversed(lines[count:]))
        del self._taken[count:]
        return row

    def _split(self, text: str) -> Row:
        """Split one row. A quoted cell ends at a mark before a separator, or else its first mark is text."""
        row, at, text = [], 0, text.rstrip("\r\n")
        if '\\"' in text:  # Some programs put a backslash before a mark inside a cell.
            escaped = text.replace('\\"', '""').splitlines(keepends=True)
            with suppress(csv.Error, ValueError):
                [cells] = csv.reader(escaped, delimiter=self.separator, strict=True)
                if len(cells) == self.width:
                    return cells
        while cell := self._cell.match(text, at):
            row.append(cell[3] if cell[1] is None else self._unquoted(cell[1]))
            if not (cell[2] or cell[4]):
                return row
            at = cell.end()
        return []

    def _unquoted(self, inside: str) -> str:
        """Undo a cell's quoting. In `"Al" and "Bo"` between tabs, the outer marks are text as well."""
        if self.separator in UNQUOTED and '"' in inside.replace('""', ""):
            return f'"{inside}"'
        return re.sub(r'["\\]"', '"', inside)
