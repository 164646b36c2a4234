"""Which lines of a table's body form one row. A cell that wraps takes several."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from civicflow.tables.pdf.columns import ColumnBorders
from civicflow.tables.pdf.order import row_starts
from civicflow.tables.pdf.text import Line, Phrase, Rule, lines_of

Cells = dict[int, list[Phrase]]
"""The phrases of a line or a row, by column."""

_UNFINISHED = re.compile(r"(?i)([,&/–-]|\b(and|or|of|for|the|to|in|on|with|by|from|de|et|und|y))$")


@dataclass
class RuledBand:
    """The lines between two horizontal rules."""

    lines: list[Line]
    cut: set[int]
    """The columns that the rule above it crosses."""


def bands_of(phrases: list[Phrase], columns: ColumnBorders, horizontals: Sequence[Rule]) -> list[RuledBand]:
    """Divide a table's lines at its horizontal rules."""
    cuts: dict[float, set[int]] = {}
    for rule in horizontals:
        crossed = {
            column
            for column, (left, right) in enumerate(columns.extents)
            if min(rule.end, right) - max(rule.start, left) > 0.7 * (right - left)
        }
        if crossed:
            cuts.setdefault(rule.at, set()).update(crossed)
    heights = sorted(cuts)
    between: list[list[Phrase]] = [[] for _ in range(len(heights) + 1)]
    for phrase in phrases:
        between[bisect_left(heights, phrase.middle)].append(phrase)
    bands: list[RuledBand] = []
    cut: set[int] = set()
    for height, held in zip([None, *heights], between, strict=True):
        cut |= cuts[height] if height is not None else set()
        if held and bands and _is_underline(cut, columns):
            bands[-1].lines += lines_of(held)
        elif held:
            bands.append(RuledBand(lines_of(held), cut))
        cut = set() if held else cut
    return bands


def _is_underline(cut: set[int], columns: ColumnBorders) -> bool:
    """Say whether a rule only underlines a link or a sum in one column, and so ends no row."""
    return len(cut) == 1 and len(columns) > 2 and not any(columns.rules)


def cells_of(phrases: Sequence[Phrase], columns: ColumnBorders) -> Cells:
    """Sort phrases into their columns."""
    cells: Cells = {}
    for phrase in phrases:
        cells.setdefault(columns.of(phrase), []).append(phrase)
    return cells


def value_columns(lines: Sequence[Cells]) -> set[int]:
    """Return the columns that mostly hold numbers, dates or codes."""
    votes: dict[int, int] = {}
    for cells in lines:
        for column, phrases in cells.items():
            votes[column] = votes.get(column, 0) + (1 if phrases[-1].is_value else -1)
    return {column for column, vote in votes.items() if vote > 0}


class Body:
    """The lines under a header, in bands between horizontal rules."""

    def __init__(self, bands: list[list[Line]], columns: ColumnBorders) -> None:
        self._bands, self._columns = bands, columns
        self._cells = {line: cells_of(line.phrases, columns) for band in bands for line in band}
        self._values = value_columns(list(self._cells.values()))
        pairs = [pair for band in bands for pair in pairwise(band)]
        pitches = sorted(b.middle - a.middle for a, b in pairs if b.middle - a.middle > 0.8 * b.size)
        self._line_pitch = pitches[len(pitches) // 10] if pitches else 0.0
        apart = sorted(b.middle - a.middle for a, b in pairs if self._clash(self._cells[a], self._cells[b]))
        self._row_pitch = apart[len(apart) // 5] if apart else 0.0
        spaced = [pitch for pitch in pitches if pitch > 1.2 * self._line_pitch]
        if spaced and len(apart) < max(2, 0.2 * len(spaced)) and 6 * len(spaced) > len(pitches):
            self._row_pitch = max(self._row_pitch, 1.3 * self._line_pitch)
        self._starts = row_starts(self._cells)
        self._wraps_up = self._has_figures_on_last_lines()
        self.is_ruled = self._has_a_band_for_each_row()

    def rows(self) -> list[tuple[int, Cells]]:
        """Return each row, with the number of its band."""
        return [
            (number, row)
            for number, band in enumerate(self._bands)
            for row in (self._rows_in_ruled_row(band) if self.is_ruled else self._divided(band))
        ]

    def _rows_in_ruled_row(self, band: list[Line]) -> list[Cells]:
        """Divide a ruled row that holds several: each with a label and figures, or after a blank line."""
        lines = [self._cells[line] for line in band]
        if len(band) < 2 or all(self._is_whole_row(cells, lines[0]) for cells in lines):
            return lines
        gaps = [at for at, (a, b) in enumerate(pairwise(band), 1) if b.middle - a.middle > 1.9 * b.size]
        blocks = [band[start:end] for start, end in pairwise([0, *gaps, len(band)])]
        rows = [self._merged(block) for block in blocks]
        used = {column for row in rows for column in row}
        # The paragraphs of one cell are no rows. Each row starts all its cells on its first line.
        are_rows = all(
            row.keys() == self._cells[block[0]].keys() and len(row) >= max(2, len(used) - 1)
            for row, block in zip(rows, blocks, strict=True)
        )
        return rows if are_rows else [self._merged(band)]

    def _is_whole_row(self, cells: Cells, first: Cells) -> bool:
        figures = self._figures(cells)
        is_remark = any(_starts_small(phrases) for phrases in cells.values())  # As in "(12%)" under a count.
        return cells.keys() == first.keys() and 1 < len(figures) < len(cells) and not is_remark

    def _merged(self, lines: list[Line]) -> Cells:
        row: Cells = {}
        for line in lines:
            for column, phrases in self._cells[line].items():
                row.setdefault(column, []).extend(phrases)
        return row

    def _has_a_band_for_each_row(self) -> bool:
        """Say whether rules part each row from the next, and not only groups of rows or a total."""
        if len(self._bands) == 1:
            return False
        grouped = 0
        for band in self._bands:
            lines = [self._cells[line] for line in band]
            used = {column for cells in lines for column in cells}
            full = [cells for cells in lines if len(cells) > max(1, 0.6 * len(used))]
            if self._values - {0}:
                repeats = max(sum(c in self._figures(cells) for cells in lines) for c in self._values - {0})
                several = repeats > 1 and len(full) > 1 and (self._values & used) <= self._repeated(lines)
                several |= repeats > 3 and len(full) > 3
            else:
                several = sum(self._clash(a, b) for a, b in pairwise(full)) > max(1, 0.3 * len(lines))
                several |= len(self._bands) < 3 and len(full) > 5
            grouped += len(band) * several
        return 2 * grouped <= len(self._cells)

    def _has_figures_on_last_lines(self) -> bool:
        """Say whether cells sit at the foot of their row, so that wrapped text starts above it."""
        lines = list(self._cells.values())
        if not self._figures(lines[-1]):
            return False
        if not self._figures(lines[0]) and 0 not in lines[0]:
            return True
        before = after = 0
        for a, b in pairwise(lines):
            goes_on = any(_starts_small(b[c]) and not _starts_small(a[c]) for c in a.keys() & b.keys() if c)
            before += goes_on and not self._figures(a) and bool(self._figures(b))
            after += goes_on and bool(self._figures(a)) and not self._figures(b)
        return before > 1 + 3 * after

    def _repeated(self, lines: list[Cells]) -> set[int]:
        return {0} | {column for column in self._values if sum(column in cells for cells in lines) > 1}

    def _figures(self, cells: Cells) -> set[int]:
        return {column for column in self._values & cells.keys() if cells[column][-1].is_value}

    def _clash(self, row: Cells, line: Cells) -> bool:
        """Say whether a line cannot belong to a row, as when both have a figure in one column."""
        if self._figures(row) & self._figures(line):
            return True
        if 0 not in line or 0 not in row or len(line) < 2 or _starts_small(line[0]):
            return False
        shared = row.keys() & line.keys()
        unwrapped = [c for c in shared if not self._wraps(row[c][-1], line[c][0], c)]
        return len(shared) > 1 and bool(unwrapped) and not (self._figures(row) and not self._figures(line))

    def _wraps(self, above: Phrase, below: Phrase, column: int) -> bool:
        """Say whether the lower phrase's first word found no room after the upper one."""
        left, right = self._columns.extents[column]
        word = below.words[0]
        needed = above.right - above.left + 0.25 * word.size + word.right - word.left
        indent = above.left - left if abs(above.left - below.left) < 2 * word.size and column == 0 else 0
        return (
            _starts_small([below]) or needed + indent > right - left or bool(_UNFINISHED.search(above.text))
        )

    def _divided(self, band: list[Line]) -> list[Cells]:
        rows: list[list[Line]] = [[band[0]]]
        for line, following in zip(band[1:], [*band[2:], None], strict=False):
            if self._starts_row(rows[-1], line, following):
                rows.append([])
            rows[-1].append(line)
        return [self._merged(row) for row in rows]

    def _starts_row(self, lines: list[Line], line: Line, following: Line | None) -> bool:
        if line in self._starts:
            return self._starts[line]
        row, cells = self._merged(lines[-8:] + lines[:1] * (len(lines) > 8)), self._cells[line]
        pitch = line.middle - lines[-1].middle
        if self._figures(row) & self._figures(cells):
            return True
        if cells.keys() == {0} and 0 in row and self._figures(row) and _is_heading(cells[0][0], row[0]):
            return True
        if pitch < max(0.8 * line.size, 0.88 * self._row_pitch) and pitch < 1.2 * self._line_pitch + 0.1:
            return False
        if pitch > 1.2 * self._line_pitch or self._clash(row, cells):
            return True
        if following and following.middle - line.middle < 0.85 * pitch:
            return True
        if self._wraps_up:
            return bool(self._figures(row))
        if 0 not in cells:
            return bool(self._figures(row) and self._figures(cells) and len(cells) > 1)
        if 0 not in row:
            return True
        return not self._label_goes_on(row, cells, self._cells[following] if following else {})

    def _label_goes_on(self, row: Cells, cells: Cells, following: Cells) -> bool:
        """Say whether a line's first cell is the rest of the row's. It may instead start a row or a group."""
        above, label = row[0][-1], cells[0][0]
        if above.font != label.font or above.text.endswith(":") or label.is_value:
            return False
        if _starts_small([label]) != _starts_small(row[0]) and not _starts_small(row[0]):
            return True
        if label.left < above.left - 1 and abs(label.centre - above.centre) > 2:
            return False
        if _UNFINISHED.search(above.text):
            return True
        if len(row[0][0].words) < 2 and len(cells) == 1 and label.left < above.left + 1:
            return False
        next_label = following[0][0] if 0 in following else None
        if (
            len(row) == 1 and len(cells) > 1
        ):  # A heading's rows are indented alike, but a wrapped label alone.
            hangs = label.left > above.left + 1 and not (next_label and next_label.left > above.left + 1)
            return hangs and self._wraps(above, label, 0)
        if next_label and len(cells) == 1:
            if next_label.left > label.left + 1 or (
                _starts_small([next_label]) and not _starts_small([label])
            ):
                return False
            if label.text.endswith(":") or (_UNFINISHED.search(label.text) and len(following) > 1):
                return False
        return len(cells) < len(row) and self._wraps(above, label, 0)


def _is_heading(label: Phrase, above: list[Phrase]) -> bool:
    """Say whether a line starts further out than the label above it, which no wrapped line does."""
    last = above[-1]
    centred = abs(label.centre - last.centre) < 2 or abs(label.right - last.right) < 1
    hanging = last.left > above[0].left + 1
    outdented = label.left < last.left - 1 and not centred
    return outdented and (hanging or label.font != last.font) and not _starts_small([label])


def _starts_small(phrases: list[Phrase]) -> bool:
    return phrases[0].text[0].islower() or phrases[0].text[0] == "("
