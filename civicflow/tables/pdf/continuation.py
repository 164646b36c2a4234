"""Joins the parts of a table that runs over several pages."""

import re
from collections.abc import Sequence

from civicflow.tables.header import is_figure
from civicflow.tables.pdf.cells import TablePart
from civicflow.tables.pdf.furniture import PageLines
from civicflow.tables.pdf.header import repeated_lines
from civicflow.tables.pdf.table import PdfTable
from civicflow.tables.pdf.text import (
    CAPTION,
    Line,
    usual_font,
)

_CONTINUED = re.compile(r"(?i)\bcontinu(ed|ation)|\bcont['’]?d\b|\bcont\.|fortsetzung|\(suite\)|продолжение")


class OpenTable:
    """A table that the next page may continue."""

    def __init__(self, part: TablePart, above: list[Line], page: int) -> None:
        self.part = part
        near = [line.text for line in _titles(part, above)]
        title = next((text for text in near if CAPTION.match(text)), near[-1] if near else "")
        self.table = PdfTable(list(part.rows), part.header_rows, [page] * len(part.rows), title)
        self._known = {line.text for line in above}
        self._page = page
        self._body_font = usual_font(part.phrases)
        self._below: list[str] = []
        """What stands under the table on its last page, and is not on the page next to that."""

    def extend(self, part: TablePart, above: list[Line], sheet: PageLines) -> bool:
        """Add the first table of the next page, if it continues this one."""
        table, page = self.table, sheet.page.number
        if len(part.rows[0]) != len(table.rows[0]):
            return False
        new = [line for line in above if line.text not in self._known and line.text not in sheet.repeated]
        repeats = _leading_repeats(table.rows[: max(table.header_rows, 1)], part.rows)
        repeated = repeated_lines(self.part.header_words, part.lines) % len(part.lines)
        if not any(_CONTINUED.search(line.text) for line in above):
            if _titles(part, new) and (repeats or repeated or any(CAPTION.match(line.text) for line in new)):
                return False
            if sum(len(text.split()) for text in [*self._below, *(line.text for line in new)]) > 80:
                return False
        if repeated:
            part, repeats = part.without_header(repeated), 0
        elif not repeats:
            if not self._has_same_columns(part) or self._has_own_header(part):
                return False
            part = part.without_header()
        rows = part.rows[repeats:]
        if rows and self._is_rest_of_row(rows[0], part.lines[0]):
            table.rows[-1] = [f"{a} {b}".strip() for a, b in zip(table.rows[-1], rows[0], strict=True)]
            rows = rows[1:]
        table.rows += rows
        table.pages += [page] * len(rows)
        between = [(self._page, text) for text in self._below] + [(page, line.text) for line in new]
        table.strays += [
            stray for stray in between if not _CONTINUED.search(stray[1]) and stray not in table.strays[-20:]
        ]
        self._known |= {line.text for line in above}
        part.values |= self.part.values if len(rows) < 3 else set()
        part.header_words, part.is_styled = self.part.header_words, self.part.is_styled
        self.part, self._page = part, page
        return True

    def absorb(self, part: TablePart, above: list[Line]) -> bool:
        """Add the rows that follow on the same page after a gap, if nothing marks them as another table."""
        is_below = self.part.bottom < part.top and not any(line.middle > self.part.bottom for line in above)
        is_alike = len(part.rows[0]) == len(self.table.rows[0]) and part.values == self.part.values
        if part.header_rows or not (is_below and is_alike and self._has_same_columns(part)):
            return False
        self.table.rows += part.rows
        self.table.pages += [self._page] * len(part.rows)
        part.header_words, part.is_styled = self.part.header_words, self.part.is_styled
        self.part = part
        return True

    def _has_same_columns(self, part: TablePart) -> bool:
        """Say whether the columns stand in the same places, allowing for the shift of facing pages."""
        old, new = self.part.columns, part.columns
        if part.is_framed and self.part.is_framed:
            shifts = [a - b for a, b in zip(old.borders, new.borders, strict=False)]
            return max(shifts) - min(shifts) < 12
        return any(
            all(
                a[0] + shift < b[1] and b[0] < a[1] + shift
                for a, b in zip(old.extents, new.extents, strict=False)
            )
            for shift in (0, new.extents[0][0] - old.extents[0][0])
        )

    def _has_own_header(self, part: TablePart) -> bool:
        if not part.header_rows or sum(map(bool, part.rows[0])) < 2:
            return False
        first, body = part.lines[0].phrases, [p for line in part.lines[1:] for p in line.phrases]
        if self.part.is_styled and all(phrase.font == self._body_font for phrase in first):
            return False
        if part.header_rows > 1 or (len(part.lines) > 2 and all(p.font != usual_font(body) for p in first)):
            return True
        named = [part.rows[0][column] for column in self.part.values if part.rows[0][column]]
        return 2 * sum(any(map(str.isdigit, name)) or len(name) < 2 for name in named) < len(named)

    def _is_rest_of_row(self, row: list[str], line: Line) -> bool:
        """Say whether the page before ended inside a row, and this is the rest of that row."""
        if len(self.table.rows) <= self.table.header_rows:
            return False
        *earlier, last = self.table.rows[max(self.table.header_rows, len(self.table.rows) - 40) :]
        filled = {column for column, cell in enumerate(row) if cell}
        has_room = filled < {column for column, cell in enumerate(last) if cell}
        if has_room and not self.part.values & filled and (not row[0] or row[0][0].islower()):
            return True
        if filled == {0} and has_room and line.phrases[0].font == self._body_font and len(earlier) > 5:
            # It could be the heading of a group, but a table that has groups starts with one.
            return all(any(other[1:]) for other in [self.table.rows[self.table.header_rows], *earlier])
        # Otherwise the two must need each other to fill the columns that no other row leaves empty.
        columns = list(zip(*earlier, strict=True))
        always = [column for column, cells in enumerate(columns) if all(cells)]
        lacks = max(sum(not half[column] for column in always) for half in (row, last))
        if len(earlier) < 6 or lacks < 2 or not all(row[column] or last[column] for column in always):
            return False
        is_heading = any(not any(half[1:]) for half in (row, last))
        return not is_heading and not any(_are_two(last[c], row[c], columns[c]) for c in filled)

    def note_strays(self, rest: list[Line], sheet: PageLines) -> None:
        """Record the text within or next to the table that reached no cell."""
        part, page = self.part, sheet.page.number
        left, right = part.columns.extents[0][0], part.columns.extents[-1][1]
        for line in rest:
            inside = [
                p.text for p in line.phrases if left < p.centre < right and part.top < p.middle < part.bottom
            ]
            if inside:
                self.table.strays.append((page, " ".join(inside)))
        if stamps := [
            w.text
            for w in sheet.page.slanted
            if w.right > left and w.left < right and part.top < w.middle < part.bottom
        ]:
            self.table.strays.append((page, " ".join(stamps)))
        below = [line for line in rest if line.middle > part.bottom and line.text not in sheet.repeated]
        self._below = [line.text for line in below]
        self.note_rows_among([line for line in rest if line.middle < part.top][-2:] + below[:3], page)

    def note_rows_among(self, lines: list[Line], page: int) -> None:
        """Report lines near the table that look like its rows."""
        columns = self.part.columns
        for line in lines:
            figures = {columns.of(phrase) for phrase in line.phrases if phrase.is_value} & self.part.values
            if figures and len(line.phrases) > max(1, len(columns) / 2) and columns.fits(line):
                self.table.strays.append((page, line.text))


def _are_two(first: str, second: str, column: Sequence[str]) -> bool:
    """Say whether two texts are each a whole cell, judging by the other cells of their column."""
    if is_figure(first) and is_figure(second):
        return first[-1] not in "-/"
    shapes = {_shape(first), _shape(second)}
    return {first, second} <= set(column) - {""} or (
        "9" in _shape(second) and shapes <= set(map(_shape, column)) - {""}
    )


def _shape(text: str) -> str:
    """Return the text with 9 for each number and a for each run of words, so that dates look alike."""
    return re.sub(r"[^\W\d]+( [^\W\d]+)*", "a", re.sub(r"\d[\d,]*", "9", text))


def _titles(part: TablePart, above: list[Line]) -> list[Line]:
    """Return the lines that stand close over a table."""
    left, right = part.columns.extents[0][0], part.columns.extents[-1][1]
    return [
        line
        for line in above[-3:]
        if part.top - line.middle < 4.5 * line.size and line.left < right and line.right > left
    ]


def _leading_repeats(rows: list[list[str]], more: list[list[str]]) -> int:
    """Return how many rows at the top of a page repeat the table's header."""

    def bare(row: list[str]) -> list[str]:
        return [re.sub(r"\W", "", _CONTINUED.sub("", cell)).lower() for cell in row]

    count = 0
    for old, new in zip(rows, more, strict=False):
        if bare(old) != bare(new):
            break
        count += 1
    return count
