"""Finds the row that names the columns, under titles, export details and group names."""

import re
from collections.abc import Callable, Collection
from functools import cached_property
from itertools import pairwise

from civicflow.tables.columns import fold
from civicflow.tables.dates import DATE
from civicflow.tables.grid import Grid, Row
from civicflow.tables.raw import USUAL_GAPS

ROWS_LOOKED_AT = 60
_MOST_LEVELS = 4
_FIGURE = re.compile(r"\W{0,3}\d[\d\s.,'’]*([eE][-+]?\d+)?\W{0,3}")
_DATE = re.compile(DATE)
YEAR = re.compile(r"(1[89]|20|21)\d\d")
_UNIT = re.compile(r"[(\[].*[)\]]|\D{0,3}[%$€£°]\D{0,4}|[-–—=+]+|(?i:units?)")
_USUAL_NAME = re.compile(
    r"(?i)(\w+ )?(names?|title|date|type|status|description|number|no\.?|id|address|location|category|subject"
    r"|notes?|amount|phone|e-?mail|links?)( of .*)?:?"
    r"|(city|town|county|state|country|district|ward|company|employer|agency|department|office|position"
    r"|post|party|case|year|time|role|owner|result|action|code|#):?"
)


def is_figure(cell: str) -> bool:
    """Say whether a cell looks like a number in any spelling, with a sign or a currency's symbol."""
    return bool(_FIGURE.fullmatch(cell))


def is_date(cell: str) -> bool:
    return bool(_DATE.match(cell))


def is_value(cell: str) -> bool:
    """Say whether a cell looks like a number or a date."""
    return is_figure(cell) or is_date(cell)


def filled(row: Row) -> int:
    """Count the cells of a row that are not empty."""
    return len(row) - row.count("")


class TopRows:
    """This examines the first rows of a grid that has no empty ones."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.rows = grid.rows(0, ROWS_LOOKED_AT)
        # Titles and footnotes say nothing of the table's shape.
        table = [row for row in self.rows if filled(row) > 1]
        table = table if len(table) > 1 else self.rows
        self.lower = table[max(1, len(table) // 2) :]
        self.width = sorted(map(filled, self.lower or table))[len(self.lower) * 2 // 3]

    @cached_property
    def figures(self) -> list[int]:
        """Return the columns that hold numbers further down."""
        return self._columns_of(is_figure)

    def header(self) -> int:
        """Return the first wide row, or a better one between it and the first numbers."""
        found = next(at for at in range(len(self.rows)) if 2 * self._span(at) > self.width)
        for at in range(found + 1, min(len(self.rows) - 1, found + 20)):
            if 2 * self._span(at) > self.width and self._has_figures(at):
                break
            if self._replaces(at, found):
                found = at
        return found

    def is_record(self, at: int) -> bool:
        """Say whether a row has numbers or dates where those below do, and no word in their place."""
        row = self.rows[at]
        if self._labels(at) or self._counts_columns(at):
            return False
        dates = [row[column] for column in self._columns_of(is_date) if row[column]]
        return all(map(is_date, dates)) and (bool(dates) or self._has_figures(at))

    def is_surely_header(self, at: int, expected: Collection[str]) -> bool:
        """Say whether a row shows that it is names: by its words, or by lacking the digits below it."""
        row = self.rows[at]
        if {fold(name) for name in expected} & {fold(cell) for cell in row}:
            return True
        with_digits = [row[column] for column in self._columns_of(_has_digit) if row[column]]
        if with_digits:
            return 2 * sum(map(_has_digit, with_digits)) < len(with_digits) or self.has_labels(at)
        return 3 * sum(bool(_USUAL_NAME.fullmatch(cell)) for cell in row) >= filled(row)

    def names(self, header: int) -> Row:
        """Return the header, with the group names above it where it repeats a name or has a hole."""
        names = self.rows[header]
        if not header or self.grid.follows_empty_row(header) or filled(self.rows[header - 1][1:]) == 0:
            return names
        if (widths := self.grid.widths) is not None and widths[header - 1] > widths[header]:
            return names
        above = [row for row in self.rows[max(0, header - _MOST_LEVELS) : header] if filled(row[1:])]
        names = _under_groups(names, above)
        while _repeats(names) and (above := above[:-1]):
            if _repeats(longer := _under_groups(names, above)) < _repeats(names):
                names = longer
        return names

    def holds_units(self, at: int) -> bool:
        """Say whether the row under the header holds units, or is a rule of dashes."""
        if at >= len(self.rows) - 1 or any(map(is_figure, self.rows[at])):
            return False
        row = self.rows[at]
        if all(_UNIT.fullmatch(cell) for cell in row if cell):
            return bool(self.figures) or filled(row) > 1
        unnamed = not row[0] and self.rows[at + 1][0] and not any(set(row) - {row[c] for c in self.figures})
        return bool(unnamed and self._labels(at))

    def is_second_header(self, at: int) -> bool:
        """Say whether the row under the header has different words over all the columns of numbers."""
        if at >= len(self.rows) - 1 or any(map(is_figure, row := self.rows[at])):
            return False
        return self._labels(at) == len(self.figures) > 1 and len(set(row)) == len(row)

    def has_labels(self, at: int) -> bool:
        """Say whether a row has words over most columns of numbers."""
        return 2 * self._labels(at) > len(self.figures)

    def _columns_of(self, test: Callable[[str], bool]) -> list[int]:
        """Return the columns in which most cells further down pass a test."""
        return [at for at, cells in enumerate(self._sample) if 2 * sum(map(test, cells)) > len(cells)]

    @cached_property
    def _sample(self) -> list[Row]:
        rows = self.lower[:: len(self.lower) // 6 + 1]
        return [[c for c in cells if c and c.lower() not in USUAL_GAPS] for cells in zip(*rows, strict=True)]

    def _replaces(self, at: int, found: int) -> bool:
        """Say whether the row `at` is the header, and the row `found` only a part of what stands above it."""
        details = all(filled(row) <= 2 for row in self.rows[:at])
        wider, apart = self._span(at) > self._span(found), self.grid.follows_empty_row(at)
        if not self.figures:
            return details and wider and (apart or self.rows[found][0].endswith(":"))
        if not self.has_labels(at):
            return False
        if (widths := self.grid.widths) is not None and widths[found] > widths[at] == widths[at + 1]:
            return all(self.rows[at][: widths[at]])  # The row above was a title with separators in it.
        if self._span(at) < self._span(found):
            return False
        if details and (wider or (apart and (at > 1 or self.rows[0][0].endswith(":")))):
            return True
        spread = [
            column for column, (left, cell) in enumerate(pairwise(self.rows[found]), 1) if cell in ("", left)
        ]
        under = [self.rows[at][column] for column in spread]
        return len(self.figures) > 1 and any(under) and len({self.rows[at][c] for c in self.figures}) > 1

    def _span(self, at: int) -> int:
        """Count the row's cells, with the empty corner over a column of row names."""
        row = self.rows[at]
        return filled(row) + (not row[0] and len(row) > 1 and bool(row[1]) and any(r[0] for r in self.lower))

    def _is_label(self, cell: str, column: int) -> bool:
        if YEAR.fullmatch(cell):
            return not any(YEAR.fullmatch(row[column]) for row in self.lower)
        return bool(cell) and not is_figure(cell) and cell.lower() not in USUAL_GAPS

    def _labels(self, at: int) -> int:
        return sum(self._is_label(self.rows[at][column], column) for column in self.figures)

    def _has_figures(self, at: int) -> bool:
        row = self.rows[at]
        values = sum(is_figure(row[c]) and not self._is_label(row[c], c) for c in self.figures)
        return 2 * values > len(self.figures)

    def _counts_columns(self, at: int) -> bool:
        """Say whether a row is 0, 1, 2, as pandas names columns, or a longer run such as months or ages."""
        names = [cell for cell in self.rows[at] if is_figure(cell)]
        start = int(len(names) > 4 and names[0] == "1")
        return len(names) > 1 and names == [str(start + number) for number in range(len(names))]


def _repeats(names: Row) -> int:
    return filled(names) - len(set(names) - {""})


def _under_groups(names: Row, above: list[Row]) -> Row:
    """Join names to the groups in the last row above. A group reaches right until any row starts another."""
    joined, group, repeats = [], "", _repeats(names)
    for name, *higher, over in zip(names, *above, strict=True):
        group = over or ("" if any(higher) else group)
        joined.append(f"{group} {name}".strip() if repeats and name and name != group else name or over)
        if over and name == over:  # This is one name in a cell that is two rows high, not a group.
            group = ""
    return joined


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))
