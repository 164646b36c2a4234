"""Finds tables without frames, in runs of lines whose phrases stand in columns."""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median, median_high

from civicflow.tables.pdf.cells import TablePart, part_of
from civicflow.tables.pdf.columns import ColumnBorders, aligned_share, split_at_columns, unruled_columns
from civicflow.tables.pdf.header import repeated_lines
from civicflow.tables.pdf.multiline_records import unstacked
from civicflow.tables.pdf.page import PdfPage
from civicflow.tables.pdf.rows import cells_of, value_columns
from civicflow.tables.pdf.text import CAPTION, MARKER, NOTE, Line, Rule, usual_font


def unframed_parts(
    lines: list[Line], page: PdfPage, found: list[TablePart], carried: TablePart | None
) -> Iterator[TablePart]:
    """Yield the tables in these lines. `found` are those of this page, and `carried` ended the last."""
    for block in _blocks(lines, found):
        goes_on = carried is not None and not any(part.top < block[0].middle for part in found)
        earlier = carried if goes_on else None
        for piece in _pieces(split_at_columns(block, earlier.lines[-40:] if earlier else ()), earlier):
            if part := _aligned(piece, page, carried if goes_on else None):
                carried = None
                yield part


def _blocks(lines: list[Line], found: list[TablePart]) -> Iterator[list[Line]]:
    """Yield runs of lines that no caption, paragraph, other table or wide gap interrupts."""
    block: list[Line] = []
    for at, line in enumerate(lines):
        nearby = [other for other in lines[max(0, at - 6) : at + 7] if _is_divided(other)]
        pitches = [b.middle - a.middle for a, b in pairwise(lines[max(0, at - 6) : at + 7])]
        if CAPTION.match(line.text) or NOTE.match(line.text):
            stops = not _is_under_a_later_cell(line, block)
        elif nearby:
            stops = _runs_across(line, nearby) and not _heads_a_group(lines, at)
        else:
            stops = not _is_under_a_later_cell(line, block)
        if block and (
            stops
            or line.middle - block[-1].middle > max(4 * line.size, 2.2 * median(pitches))
            or any(
                block[-1].middle < part.top < line.middle and part.columns.under(line.left, line.right)
                for part in found
            )
        ):
            yield block
            block = []
        if not stops:
            block.append(line)
    if block:
        yield block


def _is_divided(line: Line) -> bool:
    """Say whether a line has cells, and is not just an item of a list."""
    return len(line.phrases) > 2 or (
        len(line.phrases) == 2 and not (MARKER.fullmatch(line.phrases[0].text) and line.phrases[1].is_prose)
    )


def _is_under_a_later_cell(line: Line, above: list[Line]) -> bool:
    """Say whether a line lines up with a cell, other than the first, of the nearest row above."""
    row = next((other for other in reversed(above) if _is_divided(other)), None)
    phrase = line.phrases[0]
    return row is not None and any(
        phrase.font == cell.font and phrase.lines_up_with(cell) for cell in row.phrases[1:]
    )


def _runs_across(line: Line, nearby: list[Line]) -> bool:
    """Say whether a line is a sentence that runs from the left across the cells of the rows near it."""
    phrase = max(line.phrases, key=lambda p: p.right - p.left)
    if len(phrase.words) < 6 or (_is_divided(line) and not phrase.is_prose):
        return False
    left, right = min(other.left for other in nearby), max(other.right for other in nearby)
    crossed = sum(sum(p.left < phrase.right and p.right > phrase.left for p in o.phrases) > 1 for o in nearby)
    wide = phrase.right - phrase.left > 0.6 * (right - left) and phrase.left < left + 0.15 * (right - left)
    return wide and 2 * crossed > len(nearby)


def _heads_a_group(lines: list[Line], at: int) -> bool:
    """Say whether a long line stands between two rows of one table, whose figures line up."""
    above = next((line for line in reversed(lines[max(at - 2, 0) : at]) if line.has_values), None)
    below = next((line for line in lines[at + 1 : at + 3] if line.has_values), None)
    if not (above and below) or below.middle - above.middle > 7 * below.size:
        return False
    return all(
        any(abs(p.right - o.right) < 1 or abs(p.centre - o.centre) < 1 for o in above.phrases)
        for p in below.phrases[1:]
    )


def _pieces(lines: list[Line], carried: TablePart | None) -> Iterator[list[Line]]:
    """Split a block where, after a gap or a title, another table begins."""
    if sum(map(_is_divided, lines)) < 4:
        yield lines
        return
    size, start = median(line.size for line in lines), 0
    usual = max(median(b.middle - a.middle for a, b in pairwise(lines)), 1.1 * size)
    # Where the header has a font of its own, that of another table would have one too.
    font = usual_font(phrase for line in lines for phrase in line.phrases)
    first = next(line for line in lines if _is_divided(line))
    is_plain = len(first.phrases) > 2 and all(phrase.font != font for phrase in first.phrases)
    is_plain |= bool(carried and carried.is_styled)
    for at in range(1, len(lines) - 1):
        is_title = len(lines[at].phrases) < 3 and lines[at].size > 1.12 * size
        if lines[at].middle - lines[at - 1].middle < 1.5 * usual and not is_title:
            continue
        above = [line for line in lines[max(start, at - 16) : at] if _is_divided(line)]
        below = [line for line in lines[at : at + 12] if _is_divided(line)]
        if len(above) < 2 or len(below) < 2 or _is_header(above, below[0]):
            continue
        names = below[0]
        is_headed = len(lines[at].phrases) < 3 and len(names.phrases) > 2 and _has_only_words(names)
        is_styled = is_title or names.phrases[-1].font != above[-1].phrases[-1].font
        if (
            is_plain
            and not is_title
            and all(phrase.font == font for phrase in lines[at].phrases + names.phrases)
        ):
            continue
        if (is_headed and is_styled) or _differ(above, below, lines[at]):
            yield lines[start:at]
            start = at
    yield lines[start:]


def _is_header(lines: list[Line], row: Line) -> bool:
    """Say whether a few lines name a row's columns, perhaps under a title with a number in it."""
    names_all = len(lines[-1].phrases) >= len(row.phrases) > 2 * len(lines[-2].phrases)
    return len(lines) < 5 and all(map(_has_only_words, lines[-1:] if names_all else lines))


def _has_only_words(line: Line) -> bool:
    return not any(phrase.is_value and phrase.text != "#" for phrase in line.phrases)


def _differ(above: list[Line], below: list[Line], first: Line) -> bool:
    """Say whether the lower lines have other columns, or names where the upper ones have figures."""
    upper, lower, both = map(unruled_columns, (above, below, above + below))
    if 2 * sum(map(upper.fits, below)) < len(below) and 2 * sum(map(lower.fits, above)) < len(above):
        return len(both) != max(len(upper), len(lower)) or not all(map(both.fits, above + below))
    rows = [cells_of(line.phrases, upper) for line in above]
    values = value_columns(rows) - {0}
    if len(above) < 3 or not values or not all(values & cells.keys() for cells in rows[-3:]):
        return False
    names = cells_of(below[0].phrases, upper)
    if 0 in value_columns(rows) and 0 in names and names[0][0].is_value and not _has_only_words(below[0]):
        return False  # It is numbered as the rows above are.
    worded = sum(not names[column][0].is_value for column in values & names.keys())
    is_group_name = len(first.phrases) == 1 and upper.of(first.phrases[0]) in values
    has_stub = below[0].phrases[0].is_value != above[-1].phrases[0].is_value
    return (
        2 * worded > len(values) or (is_group_name and has_stub) or (worded > 1 and not below[0].has_values)
    )


def _aligned(lines: list[Line], page: PdfPage, carried: TablePart | None) -> TablePart | None:
    divided = [line for line in lines if len(line.phrases) > 1]
    if not divided:
        return None
    core = lines[lines.index(divided[0]) : lines.index(divided[-1]) + 1]
    columns = unruled_columns(core)
    goes_on = False
    is_headed = carried and any(repeated_lines(carried.header_words, lines[at:]) for at in range(6))
    if carried and (is_headed or not _has_new_header(divided, carried)):
        old = carried.columns
        fitting = [
            line
            for line in divided
            if len(set(map(old.of, line.phrases))) > max(1, 0.8 * len(line.phrases) - 0.1)
        ]
        if goes_on := len(fitting) > 0.7 * len(divided) and (is_headed or _lines_up(fitting, old)):
            same = len(old) == len(columns) and all(
                at in old.under(*e) for at, e in enumerate(columns.extents)
            )
            columns = columns if same else old
    if len(columns) < 2:
        return None
    lines = _trimmed(lines, columns, page.horizontals, goes_on)
    if not lines:
        return None
    if not goes_on and len(columns := unruled_columns(lines)) < 2:
        return None
    left, right = columns.extents[0][0], columns.extents[-1][1]
    near = [
        r
        for r in page.horizontals
        if r.start < right and r.end > left and lines[0].middle - 20 < r.at < lines[-1].middle + 20
    ]
    part = part_of(
        lines, columns, [r for r in near if lines[0].middle < r.at < lines[-1].middle], is_framed=False
    )
    rules = sum(rule.end - rule.start > 0.8 * (right - left) for rule in near)
    return unstacked(part) if goes_on or _is_table(part, lines, rules, page) else None


def _has_new_header(lines: list[Line], carried: TablePart) -> bool:
    """Say whether the first line is a header, and not that of the table on the page before."""
    first = lines[0]
    if not _has_only_words(first) or any(first.text == line.text for line in carried.lines[:8]):
        return False
    return len(first.phrases) > 2 and any(carried.columns.of(p) in carried.values for p in first.phrases)


def _lines_up(lines: list[Line], columns: ColumnBorders) -> bool:
    """Say whether phrases start, end or are centred where the text of their columns does."""
    phrases = [(p, *columns.extents[columns.of(p)]) for line in lines for p in line.phrases]
    return sum(
        min(abs(p.left - left), abs(p.right - right), abs(p.centre - (left + right) / 2)) < 2
        or (left <= p.left and p.right <= right and p.is_value)
        for p, left, right in phrases
    ) > 0.75 * len(phrases)


def _trimmed(lines: list[Line], columns: ColumnBorders, horizontals: list[Rule], goes_on: bool) -> list[Line]:
    """Leave out the titles above a table and the remarks below it."""
    usual = median_high(len(line.phrases) for line in lines if len(line.phrases) > 1)
    rows = [
        at for at, line in enumerate(lines) if 2 * len(line.phrases) >= usual and _mostly_fits(line, columns)
    ]
    if not rows:
        return []
    edges = _Edges(lines[rows[0] : rows[-1] + 1], columns, horizontals)
    while (
        len(rows) > 2
        and len(lines[rows[0]].phrases) < usual
        and edges.stands_apart(lines[rows[0] : rows[1] + 1])
    ):
        del rows[0]
    first, last = rows[0], rows[-1]
    has_names = not lines[first].has_values
    while first and rows[0] - first < 8:
        line, below = lines[first - 1], lines[first]
        if not ((goes_on and edges.is_row(line, below)) or edges.is_in_header(lines[: first + 1], has_names)):
            break
        first, has_names = first - 1, has_names or len(line.phrases) > 1
    while last + 1 < len(lines) and edges.is_row(lines[last + 1], lines[last]):
        last += 1
    return lines[first : last + 1]


class _Edges:
    """Judges whether the lines just above and below a table's full rows belong to it."""

    def __init__(self, core: list[Line], columns: ColumnBorders, horizontals: list[Rule]) -> None:
        self._columns, self._rules = columns, horizontals
        left, right = columns.extents[0][0], columns.extents[-1][1]
        self._centre = (left + right) / 2
        self._across = [
            r.at for r in horizontals if min(r.end, right) - max(r.start, left) > 0.85 * (right - left)
        ]
        self._pitch = max(median([b.middle - a.middle for a, b in pairwise(core)] or [0]), 1.2 * core[0].size)

    def _has_rule(self, a: float, b: float) -> bool:
        return any(min(a, b) < height < max(a, b) for height in self._across)

    def stands_apart(self, lines: list[Line]) -> bool:
        """Say whether the first line only looks like a row, being far above the last, with titles between."""
        top, bottom = lines[0].middle, lines[-1].middle
        is_far = bottom - top > 3 * self._pitch and not self._has_rule(top, bottom)
        return is_far and not all(map(self._columns.fits, lines[:-1]))

    def is_row(self, line: Line, inner: Line) -> bool:
        """Say whether a line with few cells is a row or the rest of one. `inner` is the table's nearest."""
        step = line.middle - inner.middle
        if len(line.phrases) > 1 and line.phrases[-1].is_value:
            return abs(step) < 2.5 * self._pitch
        if (
            line.text[0] in "*†‡⁰¹²³⁴⁵⁶⁷⁸⁹"
            or not self._columns.fits(line)
            or not 0.93 < line.size / inner.size < 1.07
        ):
            return False
        phrase = line.phrases[0]
        is_under = any(phrase.font == cell.font and phrase.lines_up_with(cell) for cell in inner.phrases)
        if is_under and step > 0 and self._columns.of(phrase) and len(self._across) > 3:
            return step < 2 * self._pitch  # The last row of a striped list may have no rule below it.
        if self._has_rule(line.middle, inner.middle):
            is_enclosed = self._has_rule(line.middle, line.middle + (2.5 if step > 0 else -2.5) * line.size)
            return is_enclosed and len(self._across) > 3 and abs(step) < 1.5 * self._pitch
        return abs(step) < min(1.15 * self._pitch, 2 * line.size)

    def is_in_header(self, lines: list[Line], has_names: bool) -> bool:
        """Say whether the last line but one is a part of the header, and not a title."""
        *higher, line, below = lines[-4:]
        is_alone = len(line.phrases) == 1
        over_cells = line.phrases[-1].left > self._columns.extents[0][1] - 1
        is_boxed = self._has_rule(line.middle - 2 * line.size, line.middle)
        is_cut_off = self._has_rule(line.middle, below.middle) and (has_names or is_alone)
        if (is_cut_off and not (is_boxed and over_cells and not is_alone)) or line.size > 1.15 * below.size:
            return False
        is_underlined = any(
            line.middle < r.at < below.middle and r.start < line.right and r.end > line.left
            for r in self._rules
        )
        reach = (
            2.6 if is_boxed or is_underlined or (over_cells and not has_names) else 1.7 if over_cells else 1.3
        )
        if below.middle - line.middle > reach * max(line.size, 0.8 * min(self._pitch, 2 * line.size)):
            return False
        if is_boxed or not is_alone:
            return True
        if self._columns.fits(line):
            return over_cells or any(len(other.phrases) > 1 for other in higher)
        return over_cells and abs(line.phrases[0].centre - self._centre) > line.size


def _mostly_fits(line: Line, columns: ColumnBorders) -> bool:
    own = {columns.of(p) for p in line.phrases if len(columns.under(p.left, p.right)) < 2}
    return len(own) > max(1, 0.6 * len(line.phrases))


def _is_table(part: TablePart, lines: list[Line], rules: int, page: PdfPage) -> bool:
    """Tell a table from a list, a table of contents, prose in columns and the labels of a chart."""
    columns, rows = part.columns, part.rows
    full = [row for row in rows if sum(map(bool, row)) > max(1, 0.4 * len(columns))]
    is_plain = any(line.has_values for line in lines) or (part.header_rows and 0 in part.values)
    if len(full) < (2 if rules > 1 and len(columns) > 2 and is_plain else 3) or (
        len(full) < 0.35 * len(rows) and not (part.is_styled and len(columns) > 2 and all(rows[0]))
    ):
        return False
    left, right = columns.extents[0][0], columns.extents[-1][1]
    top, bottom = part.top, part.bottom
    if sum(left < x < right and top < y < bottom for x, y in page.curves) > max(8, 0.5 * len(part.phrases)):
        return False
    if 2 * sum(phrase.words[0].turned for phrase in part.phrases) > len(part.phrases):
        return False
    cells = cells_of(part.phrases, columns)
    if sum(aligned_share(phrases) * len(phrases) for phrases in cells.values()) < 0.6 * len(part.phrases):
        return False
    prose = [c for c, phrases in cells.items() if 2 * sum(p.is_prose for p in phrases) > len(phrases)]
    marks = [
        c
        for c, phrases in cells.items()
        if sum(bool(MARKER.fullmatch(p.text)) for p in phrases) > 0.7 * len(phrases)
    ]
    figures = part.values - {0}
    if len(prose) == len(columns) and rules < 3:
        return False
    if not figures and len(columns) - len(marks) < 2 and rules < 3:
        return False
    if not part.header_rows and not rules and len(rows) < 5 and 0 in part.values:
        return False
    if _is_contents(rows, figures, marks) or _is_axis(rows):
        return False
    return (
        rules > 1
        or len(columns) > 2
        or bool(figures and len(full) > 3)
        or (len(full) > 5 and part.header_rows > 0)
    )


def _is_contents(rows: list[list[str]], figures: set[int], marks: list[int]) -> bool:
    """Say whether rows are a table of contents: titles with rising page numbers."""
    last = len(rows[0]) - 1
    pages = [int(row[last]) for row in rows if row[last].isdecimal()]
    rising = len(pages) > 0.6 * sum(bool(row[last]) for row in rows) and pages == sorted(pages)
    return rising and last < 3 and figures <= {last, *marks} and (last == 1 or 0 in marks) and len(pages) > 3


def _is_axis(rows: list[list[str]]) -> bool:
    """Say whether the first column falls in even steps, as the axis of a chart does."""
    ticks = [
        float(digits)
        for row in rows
        if re.fullmatch(r"-?\d+(\.\d+)?", digits := re.sub(r"[$€£%, ]", "", row[0]))
    ]
    steps = {round(a - b, 6) for a, b in pairwise(ticks)}
    return len(ticks) > 3 and len(steps) == 1 and steps.pop() > 0 and ticks[-1] <= 0
