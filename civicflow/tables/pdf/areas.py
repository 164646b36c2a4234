"""Divides a page into its tables, its charts and its columns of running text."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from civicflow.tables.pdf.cells import TablePart
from civicflow.tables.pdf.framed import find_frames, framed_part, is_chart
from civicflow.tables.pdf.page import PdfPage
from civicflow.tables.pdf.text import Line, Phrase, Rule, lines_of
from civicflow.tables.pdf.unframed import unframed_parts


def find_parts(page: PdfPage, phrases: list[Phrase], carried: TablePart | None) -> list[TablePart]:
    """Return the tables on a page, in reading order. `carried` ended the page before, and may go on here."""
    parts: list[TablePart] = []

    def take(found: Sequence[TablePart]) -> None:
        nonlocal phrases
        parts.extend(found)
        used = {id(word) for part in found for phrase in part.phrases for word in phrase.words}
        phrases = [phrase for phrase in phrases if id(phrase.words[0]) not in used]

    charts, frames = [], find_frames(page)
    grids = [frame for frame in frames if len(frame.horizontals) > 2 and frame.dividers]
    free = {p for p in phrases if not any(grid.holds(p.centre, p.middle) for grid in grids)}
    for frame in frames:
        inside = [p for p in phrases if frame.holds(min(p.centre, p.left + p.size), p.middle)]
        if is_chart(frame, inside, page):
            charts.append(frame)
        elif inside and frame.dividers:
            outside = [p for p in phrases if p in free and not frame.holds(p.left + 1, p.middle)]
            if part := framed_part(frame, inside, outside, page, carried):
                take([part])
    upright = [phrase for phrase in phrases if not phrase.words[0].turned]
    left, right = min((p.left for p in upright), default=0), max((p.right for p in upright), default=0)
    phrases = [p for p in phrases if p.right > left and p.left < right]  # A label may run up the margin.
    phrases = [p for p in phrases if not any(chart.holds(p.centre, p.middle) for chart in charts)]
    for left, right, top, bottom in _ruled_strips(page.horizontals, phrases):
        strip = [p for p in phrases if left - 5 < p.left and p.right < right + 5]
        found = unframed_parts(lines_of(strip), page, parts, carried)
        take([part for part in found if part.top < bottom and part.bottom > top])
    for column in text_columns(phrases):
        take(list(unframed_parts(lines_of(column), page, parts, carried)))
    return sorted(parts, key=lambda part: (round(part.top / 30), part.columns.extents[0][0]))


def _ruled_strips(
    horizontals: list[Rule], phrases: list[Phrase]
) -> Iterator[tuple[float, float, float, float]]:
    """Yield the bounds of horizontal rules of one width, which tell a table from the prose beside it."""
    groups: dict[tuple[int, int], list[Rule]] = {}
    for rule in horizontals:
        if rule.end - rule.start > 100:
            groups.setdefault((round(rule.start / 4), round(rule.end / 4)), []).append(rule)
    for rules in groups.values():
        left, right, top, bottom = rules[0].start, rules[0].end, rules[0].at, rules[-1].at
        level = [phrase for phrase in phrases if top < phrase.middle < bottom]
        beside = [p for p in level if p.right < left or p.left > right]
        across = any(p.left < x - 5 and x + 5 < p.right for p in level for x in (left, right))
        wider = any(
            top - 30 < r.at < bottom + 30
            and r.start < left + 5
            and r.end > right - 5
            and r.end - r.start > right - left + 30
            for r in horizontals
        )
        if beside and not across and not wider and 2 * sum(p.is_prose for p in beside) > len(beside):
            yield left, right, top, bottom


def text_columns(phrases: list[Phrase]) -> list[list[Phrase]]:
    """Divide a page that is set in columns of running text. What lies across them stays together."""
    if (x := _prose_gutter([phrase for phrase in phrases if phrase.is_prose])) is None:
        return [phrases]
    stretches: list[list[Line]] = [[]]
    whole: list[Phrase] = []
    for line in lines_of(phrases):
        if any(p.left < x < p.right for p in line.phrases):
            whole += line.phrases
            stretches.append([])
        else:
            stretches[-1].append(line)
    left: list[Phrase] = []
    right: list[Phrase] = []
    for stretch in stretches:
        flowing = _flowing_lines(stretch, x)
        for at, line in enumerate(stretch):
            in_columns = flowing and flowing[0] - 2 <= at <= flowing[-1] + 2
            for phrase in line.phrases:
                (whole if not in_columns else left if phrase.left < x else right).append(phrase)
    return [whole, left, *text_columns(right)] if left and right else [phrases]


def _prose_gutter(prose: list[Phrase]) -> float | None:
    """Return the first place, well inside the page, where many lines of prose start just after others end."""
    if len(prose) < 16:
        return None
    left, right = min(p.left for p in prose), max(p.right for p in prose)
    starts = np.sort([p.left for p in prose if p.left > left + 0.25 * (right - left)])
    counts = np.searchsorted(starts, starts + 12) - np.searchsorted(starts, starts - 12)
    if not len(starts) or counts.max() < 6:
        return None
    x = float(starts[counts >= max(6, counts.max() / 2)][0]) - 3
    ends = sum(x - 45 < p.right < x and p.right - p.left > 0.2 * (right - left) for p in prose)
    return x if ends >= 6 else None


def _flowing_lines(lines: list[Line], x: float) -> list[int]:
    """Return the lines in which prose fills its column on one side of a gutter, as cells seldom do."""
    found: set[int] = set()
    before = {at: line.phrases[0] for at, line in enumerate(lines) if line.left < x}
    after = {at: p for at, line in enumerate(lines) for p in reversed(line.phrases) if p.left > x}
    widest = max((p.right - p.left for p in after.values()), default=0)
    for side, full in (
        (before, [at for at, p in before.items() if p.is_prose and x - p.right < 0.25 * (x - p.left)]),
        (after, [at for at, p in after.items() if p.is_prose and p.right - x > 0.8 * widest]),
    ):
        runs = sum(b - a < 3 for a, b in pairwise(full))
        rowed = sum(lines[at].has_values for at in side)
        if runs > 2 and (2 * len(full) > len(side) or 4 * rowed < len(side)):
            found.update(full)
    return sorted(found)
