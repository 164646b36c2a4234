"""Finds where a table's header ends, and which columns each of its names stands over."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from civicflow.tables.pdf.columns import ColumnBorders
from civicflow.tables.pdf.order import row_starts
from civicflow.tables.pdf.rows import Cells, RuledBand
from civicflow.tables.pdf.text import (
    PERIOD,
    Line,
    Phrase,
    Rule,
    Word,
    text_of,
    usual_font,
)

MAX_HEADER_LINES = 14
_AMOUNT = re.compile(r"[-$€£]?\d{1,3}([,.]\d{3})*[,.]\d\d[1-9]|[-$€£]?[\d,]+\.\d[1-46-9]")
_MONEY_DATE_OR_CODE = re.compile(r"[$€£] ?[\d,]+\.\d\d|\d+([-/.])\d+\1\d+|[A-Z]*-?\d+-?\d{4,}")
_AMOUNT_OR_DATE = re.compile(r"\d[-/.,]\d+[-/.,]\d")


@dataclass
class ColumnHeading:
    """A name in a header, and the columns that it stands over."""

    span: range
    phrases: list[Phrase]
    band: int


def header_length(
    bands: list[RuledBand],
    placed: list[tuple[int, Line]],
    cells: list[Cells],
    values: set[int],
    columns: ColumnBorders,
    is_framed: bool,
) -> int:
    """Return how many lines the header takes. `placed` holds each line with the number of its band."""
    end = _header_end(bands, placed, cells, values, columns, is_framed)
    end = _before_plain_lines([line for _, line in placed], cells, end)
    if end == 1 and len(cells) > 1 and _has_only_amounts(cells[0], values):
        return 0
    return next((at for at in range(end) if _is_like_the_rows(cells[at], cells[end : end + 12])), end)


def repeated_lines(header_words: list[str], lines: Sequence[Line]) -> int:
    """Return how many of the first lines repeat a header, word for word. 0 if they do not."""
    words: list[str] = []
    for count, line in enumerate(lines, 1):
        words += line.text.split()
        if len(words) >= len(header_words):
            return count if sorted(words) == header_words else 0
    return 0


def _header_end(
    bands: list[RuledBand],
    placed: list[tuple[int, Line]],
    cells: list[Cells],
    values: set[int],
    columns: ColumnBorders,
    is_framed: bool,
) -> int:
    """Return how many lines stand above the first rule across the table, or else the first record."""
    top = range(min(len(cells), MAX_HEADER_LINES + 10 * is_framed))
    records = [at for at in top if _is_record(cells[at], values)]
    ruled = [
        at
        for at in top[1:]
        if placed[at][0] != placed[at - 1][0]
        and len(bands[placed[at][0]].cut) > 0.85 * len(columns)
        and len({column for line in cells[:at] for column in line}) > 1
    ]
    if ruled and sum(at < ruled[0] for at in records) <= 1:
        if records and records[0] < ruled[0] and (names := _names_above(records[0], cells, values)):
            return names
        for end, further in pairwise(ruled):
            above = [phrase for _, line in placed[:end] for phrase in line.phrases]
            grouped = {c for p in above if len(span := _ruled_span(p, columns)) > 1 for c in span}
            named = {column for line in cells[end:further] for column in line}
            open_ended = _ends_in_group(placed[:end], columns)
            wordy = bool(values) and not any(end <= at < further for at in records) and bool(named & values)
            has_row = any(end <= at < further and 0 in cells[at] for at in records)
            if has_row or not (open_ended and len(named) > 1 and (wordy or named <= grouped)):
                return end
        return ruled[-1] if len(ruled) < 3 else ruled[0]
    if records:
        end = records[0]
        while end > 1 and cells[end - 1].keys() == {0} and not _is_closer_above(placed, end - 1):
            end -= 1
        pitches = [b.middle - a.middle for (_, a), (_, b) in pairwise(placed[: end + 1])]
        if len(pitches) > 1 and max(pitches) > 1.5 * pitches[-1] and len(cells[end - 1]) < len(columns) / 2:
            return pitches.index(max(pitches)) + 1
        return end
    font = usual_font(phrase for _, line in placed for phrase in line.phrases)
    styled = next((at for at in top if usual_font(placed[at][1].phrases[-1:]) == font), 0)
    return styled if 0 < styled <= 4 else 0


def _before_plain_lines(lines: list[Line], cells: list[Cells], end: int) -> int:
    """End a header in a font of its own where the rows' font begins, if a row begins there too."""
    font = usual_font(phrase for line in lines[end:] for phrase in line.phrases)
    plain = next((at for at, line in enumerate(lines) if any(p.font == font for p in line.phrases)), 0)
    named = {column for line in cells[:plain] for column in line}
    if not end and plain < MAX_HEADER_LINES and len(named) == len(set().union(*cells)):
        styled = [phrase for line in lines[:plain] for phrase in line.phrases]
        return 0 if any(p.is_value and any(map(str.isdigit, p.text)) for p in styled) else plain
    rest = [phrase for line in lines[plain:end] for phrase in line.phrases]
    if not rest or len(named) < 0.8 * len(set().union(*cells)) or any(phrase.font != font for phrase in rest):
        return end
    is_row = len(set().union(*cells[plain:end])) > 0.6 * len(named) and (
        any(0 in line for line in cells[plain:end])
        or any(map(_AMOUNT_OR_DATE.search, (p.text for p in rest)))
    )
    starts = row_starts(dict(zip(lines[plain : end + 12], cells[plain : end + 12], strict=True)))
    return plain if is_row or starts.get(lines[end]) is False else end


def _names_above(record: int, cells: list[Cells], values: set[int]) -> int:
    """Return how many lines of names stand over a first row with no rule between, as with stripes.

    The row shows that it is one by figures of the very shape that those below it have.
    """

    def shapes(line: Cells) -> set[tuple[int, str]]:
        texts = ((column, line[column][-1]) for column in values & line.keys())
        return {
            (c, re.sub(r"\d", "9", p.text)) for c, p in texts if p.is_value and not PERIOD.fullmatch(p.text)
        }

    below = {shape for line in cells[record + 1 : record + 12] for shape in shapes(line)}
    alike = {column for column, shape in shapes(cells[record]) & below if len(shape) > 2 or not column}
    named = [at for at in range(record) if alike & cells[at].keys()]
    has_all = alike <= {column for line in cells[:record] for column in line}
    is_row = 2 * len(alike) > len(values & cells[record].keys()) and bool(cells[record].keys() - values)
    return named[-1] + 1 if named and has_all and is_row and 0 in cells[record] else 0


def _has_only_amounts(line: Cells, values: set[int]) -> bool:
    """Say whether a line has nothing after its label but figures that are too irregular to be names."""
    amounts = [column for column in values & line.keys() if _AMOUNT.fullmatch(line[column][-1].text)]
    return len(amounts) > 1 and all(phrases[-1].is_value for column, phrases in line.items() if column)


def _is_like_the_rows(first: Cells, rows: list[Cells]) -> bool:
    """Say whether a line is a record, since it has sums of money, dates or codes as the rows do."""

    def shapes(line: Cells) -> set[tuple[int, int, str]]:
        figures = ((column, phrases[-1]) for column, phrases in line.items())
        return {
            (column, figure.font, re.sub(r"\d[\d,]*", "9", figure.text))
            for column, figure in figures
            if _MONEY_DATE_OR_CODE.fullmatch(figure.text) and not PERIOD.fullmatch(figure.text)
        }

    alike = shapes(first) & {shape for line in rows for shape in shapes(line)}
    return bool(alike) and 2 * len(alike) >= sum(cell[-1].is_value for cell in first.values()) and 0 in first


def _is_closer_above(placed: list[tuple[int, Line]], at: int) -> bool:
    above, line, below = (placed[at + step][1] for step in (-1, 0, 1))
    return line.middle - above.middle < 0.8 * (below.middle - line.middle)


def _is_record(cells: Cells, values: set[int]) -> bool:
    """Say whether a line holds figures that are not the years at the heads of columns."""
    figures = [cells[column][-1] for column in values & cells.keys() if cells[column][-1].is_value]
    if all(PERIOD.fullmatch(figure.text) for figure in figures) and not (
        0 in values and 0 in cells and figures
    ):
        return False
    return 2 * len(figures) >= len(values & cells.keys()) and len(cells) > 1


def _ends_in_group(header: list[tuple[int, Line]], columns: ColumnBorders) -> bool:
    """Say whether some column has no name of its own yet, only that of its group."""
    lowest: dict[int, int] = {}
    for _, line in header:
        for phrase in line.phrases:
            span = _ruled_span(phrase, columns)
            lowest |= dict.fromkeys(span, len(span))
    return max(lowest.values()) > 1 or len(lowest) < len(columns) - 1


def _ruled_span(phrase: Phrase, columns: ColumnBorders) -> range:
    """Return the columns that a phrase lies over, and those that no rule parts from them at its height."""
    span = columns.under(phrase.left, phrase.right)
    own = columns.of(phrase)
    first, last = (span[0], span[-1]) if len(span) > 1 else (own, own)
    if any(columns.ruled_at(border, phrase.middle) for border in range(first, last)):
        first = last = own
    while first and columns.rules[first - 1] and not columns.ruled_at(first - 1, phrase.middle):
        first -= 1
    while last < len(columns) - 1 and columns.rules[last] and not columns.ruled_at(last, phrase.middle):
        last += 1
    return range(first, last + 1)


def header_rows(
    placed: list[tuple[int, Line]],
    bands: list[RuledBand],
    columns: ColumnBorders,
    horizontals: Sequence[Rule],
) -> list[list[str]]:
    """Stack each column's names from the top down. A column with fewer names repeats its last."""
    stacks: list[list[ColumnHeading]] = [[] for _ in range(len(columns))]
    for at, (band, line) in enumerate(placed):
        below = [phrase for _, lower in placed[at + 1 :] for phrase in lower.phrases]
        line = Line(name for phrase in line.phrases for name in _names_in(phrase, below, columns))
        for phrase in line.phrases:
            span = _span(phrase, line, below, columns, horizontals)
            own = columns.of(phrase)
            if (
                stacks[own]
                and len(stacks[own][-1].span) < len(span)
                and len(_ruled_span(phrase, columns)) < 2
            ):
                span = stacks[own][-1].span  # A name stands for no more columns than the one above it.
            last = stacks[span[0]][-1] if stacks[span[0]] else None
            if (
                last
                and last.span == span
                and not any(span[0] in b.cut for b in bands[last.band + 1 : band + 1])
            ):
                last.phrases.append(phrase)
            else:
                heading = ColumnHeading(span, [phrase], band)
                for column in span:
                    stacks[column].append(heading)
    names = [[text_of(heading.phrases) for heading in stack] or [""] for stack in stacks]
    depth = max(map(len, stacks))
    return [[stack[min(level, len(stack) - 1)] for stack in names] for level in range(depth)]


def _names_in(phrase: Phrase, below: list[Phrase], columns: ColumnBorders) -> list[Phrase]:
    """Split names that stand so close that they read as one. A group's name has other names under it."""
    span = columns.under(phrase.left, phrase.right)
    if len(span) < 2 or any(columns.rules[span[0] : span[-1]]):
        return [phrase]
    is_lowest = not any(p.right > phrase.left and p.left < phrase.right for p in below)
    names: list[list[Word]] = [phrase.words[:1]]
    for a, b in pairwise(phrase.words):
        is_wide = 0.36 * b.size < b.left - a.right < 0.95 * (b.right - b.left) / len(b.text)
        if (is_lowest or is_wide) and columns.nearest(a) != columns.nearest(b):
            names.append([])
        names[-1].append(b)
    return [Phrase(words) for words in names]


def _span(
    phrase: Phrase, line: Line, below: list[Phrase], columns: ColumnBorders, horizontals: Sequence[Rule]
) -> range:
    """Return the columns that a name in the header stands for."""
    own = columns.of(phrase)
    others = {
        c for p in line.phrases if p is not phrase for c in columns.under(p.left, p.right) or [columns.of(p)]
    }
    span = _ruled_span(phrase, columns)
    if others & set(span):
        span = columns.under(phrase.left, phrase.right)
        span = span if len(span) > 1 and not others & set(span) else range(own, own + 1)
    elif all(columns.rules[max(span[0] - 1, 0) : span[-1] + 1]):
        return span
    if not below:
        return span
    next_height = min(
        (p.middle for p in below if p.right > phrase.left and p.left < phrase.right), default=1e9
    )
    for rule in horizontals:
        if phrase.middle < rule.at < min(next_height, phrase.middle + 2 * phrase.size):
            covered = columns.under(rule.start, rule.end)
            is_partial = len(covered) < len(columns) and rule.at < below[-1].middle
            if is_partial and own in covered and not others & set(covered):
                return covered
    is_closed = any(
        phrase.middle < r.at < next_height and r.start < phrase.centre < r.end for r in horizontals
    )
    return _centred(phrase, span, others, [] if is_closed and next_height < 1e9 else below, columns)


def _centred(
    phrase: Phrase, span: range, others: set[int], below: list[Phrase], columns: ColumnBorders
) -> range:
    """Return the widest run of free columns that a name is centred over, if it is not simply over its own."""

    def off_centre(first: int, last: int) -> float:
        return abs((columns.extents[first][0] + columns.extents[last][1]) / 2 - phrase.centre)

    left, right = columns.extents[span[0]]
    lined_up = any(
        p.lines_up_with(phrase, 1.5) and p.middle - phrase.middle < 1.5 * phrase.size for p in below
    )
    is_inside = left - 2 <= phrase.left and phrase.right <= right + 2
    if len(span) == 1 and (span[0] == 0 or lined_up or (is_inside and others and below)):
        return span
    first, last = span[0], span[-1]
    while first > 1 and first - 1 not in others and not columns.ruled_at(first - 1, phrase.middle):
        first -= 1
    while last < len(columns) - 1 and last + 1 not in others and not columns.ruled_at(last, phrase.middle):
        last += 1
    centres = [(left + right) / 2 for left, right in columns.extents]
    runs = [
        range(a, b + 1)
        for a in range(first, span[0] + 1)
        for b in range(span[-1], last + 1)
        if off_centre(a, b) < 1.5 * phrase.size
        and all(
            abs(centres[c] - phrase.centre) < abs(centres[c] - centres[o]) + 2 * phrase.size
            for c in (a, b)
            for o in others
            if o
        )
    ]
    return max(runs, key=len, default=span)
