"""Finds tables in frames of rules that touch each other."""

from dataclasses import dataclass
from itertools import takewhile
from operator import attrgetter

import numpy as np

from civicflow.tables.pdf.cells import TablePart, part_of
from civicflow.tables.pdf.columns import ColumnBorders, aligned_share, ruled_columns
from civicflow.tables.pdf.page import PdfPage
from civicflow.tables.pdf.text import MARKER, NOTE, PERIOD, Line, Phrase, Rule, lines_of, usual_font

MAX_RULES = 3_000
"""The most rules in one direction that a page of tables can have."""
_TOUCH = 3.0


@dataclass
class Frame:
    """Rules that touch each other."""

    horizontals: list[Rule]
    verticals: list[Rule]

    def __post_init__(self) -> None:
        self.left = min(rule.start for rule in self.horizontals)
        self.right = max(rule.end for rule in self.horizontals)
        self.top = min(rule.start for rule in self.verticals)
        self.bottom = max(rule.end for rule in self.verticals)
        self.dividers = [rule for rule in self.verticals if self.left + 4 < rule.at < self.right - 4]

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom


def find_frames(page: PdfPage) -> list[Frame]:
    """Return the frames on a page, the smallest first, so that a table comes before its border."""
    if not (0 < len(page.horizontals) <= MAX_RULES and 0 < len(page.verticals) <= MAX_RULES):
        return []
    y, left, right = np.array(page.horizontals).T[:, :, None]
    x, top, bottom = np.array(page.verticals).T[:, None, :]
    touching = (left - _TOUCH <= x) & (x <= right + _TOUCH) & (top - _TOUCH <= y) & (y <= bottom + _TOUCH)
    frames, unseen = [], touching.any(axis=1)
    while unseen.any():
        across = np.arange(len(unseen)) == unseen.argmax()
        while (grown := touching[:, down := touching[across].any(axis=0)].any(axis=1)).sum() > across.sum():
            across = grown
        unseen &= ~across
        horizontals = [page.horizontals[at] for at in np.flatnonzero(across)]
        frames.append(Frame(horizontals, [page.verticals[at] for at in np.flatnonzero(down)]))
    frames = [piece for frame in _stacked(frames) for piece in _separated(frame)]
    return sorted(frames, key=lambda frame: (frame.right - frame.left) * (frame.bottom - frame.top))


def _stacked(frames: list[Frame]) -> list[Frame]:
    """Join frames of one width that nearly touch, as those of a header and its body may."""
    joined: list[Frame] = []
    for frame in sorted(frames, key=lambda frame: frame.top):
        for at, above in enumerate(joined):
            if (
                max(
                    abs(above.left - frame.left),
                    abs(above.right - frame.right),
                    abs(frame.top - above.bottom),
                )
                < 6
            ):
                joined[at] = Frame(
                    above.horizontals + frame.horizontals, sorted(above.verticals + frame.verticals)
                )
                break
        else:
            joined.append(frame)
    return joined


def _separated(frame: Frame) -> list[Frame]:
    """Part two tables that touch: at some height one set of columns ends, and another begins."""
    for y in sorted({round(rule.end) for rule in frame.dividers}):
        above = [rule.at for rule in frame.dividers if rule.start < y - 20 and rule.end > y - 4]
        below = [rule.at for rule in frame.dividers if rule.start < y + 8 and rule.end > y + 24]
        kept = sum(any(abs(a - b) < 4 for b in below) for a in above)
        if min(len(above), len(below)) > max(2, 2 * kept):
            upper = (
                [r for r in frame.horizontals if r.at < y + 2],
                [r._replace(end=min(r.end, y)) for r in frame.verticals if r.start < y - 4],
            )
            lower = (
                [r for r in frame.horizontals if r.at > y - 2],
                [r._replace(start=max(r.start, y)) for r in frame.verticals if r.end > y + 4],
            )
            if len(upper[0]) > 2 and len(lower[0]) > 2:
                return [Frame(*upper), *_separated(Frame(*lower))]
    return [frame]


def is_chart(frame: Frame, inside: list[Phrase], page: PdfPage) -> bool:
    """Say whether a frame is a chart: it has curves or many rules, few words, and no columns."""
    inner = (
        frame.left + 8 < x < frame.right - 8 and frame.top + 8 < y < frame.bottom - 8 for x, y in page.curves
    )
    words = sum(len(phrase.words) for phrase in inside)
    ink = sum((p.right - p.left) * p.size for p in inside) / (
        (frame.right - frame.left) * (frame.bottom - frame.top)
    )
    if sum(inner) > max(8, 0.5 * words) and ink < 0.12:
        return True
    figures = [row for line in lines_of(inside) if len(row := [p for p in line.phrases if p.is_value]) > 3]
    if len(figures) > 2 and aligned_share([phrase for row in figures for phrase in row]) > 0.8:
        return False
    bars = len({round(rule.at) for rule in frame.verticals}) * len(
        {round(rule.at) for rule in frame.horizontals}
    )
    return bars > max(60, 8 * len(inside)) and ink < 0.12 and not _is_regular(frame)


def _is_regular(frame: Frame) -> bool:
    """Say whether most rules run most of the way, as in a form with many empty cells."""
    long = sum(rule.end - rule.start > 0.6 * (frame.bottom - frame.top) for rule in frame.verticals)
    return 2 * long > len(frame.verticals)


def framed_part(
    frame: Frame, inside: list[Phrase], outside: list[Phrase], page: PdfPage, carried: TablePart | None
) -> TablePart | None:
    """Return the table in a frame, if its vertical rules divide the columns. If not, its white space may."""
    verticals, left = frame.dividers, frame.left
    if labels := _row_labels(frame, inside, outside):
        verticals, left = [Rule(frame.left, frame.top, frame.bottom), *verticals], min(p.left for p in labels)
    lines = lines_of(inside + labels)
    divided = [line for line in lines if any(rule.start <= line.middle <= rule.end for rule in verticals)]
    if not divided:
        return None
    columns = ruled_columns(divided, verticals)
    if (
        carried
        and carried.is_framed
        and _has_borders(carried.columns, verticals)
        and len(carried.columns) > len(columns)
    ):
        borders = carried.columns.borders
        columns = ColumnBorders.between(
            borders, [[r for r in verticals if abs(r.at - x) < 3] for x in borders], divided
        )
    crowded = [
        line
        for line in set(lines) - set(divided)
        if len(line.phrases) > len(set(map(columns.of, line.phrases))) + 1
    ]
    if not any(columns.rules) or len(crowded) > max(2, 0.3 * len(lines)):
        return None
    if 3 * sum(map(bool, columns.rules)) <= len(columns.rules) + 1 and len(lines) > 8 and len(columns) > 2:
        return None
    lines = _without_captions(lines, divided, columns, frame)
    beyond = lines_of(p for p in outside if left < p.centre < frame.right)
    higher = [line for line in reversed(beyond) if line.middle < frame.top]
    above = _adjoining(higher, lines[0], columns)
    below = _adjoining([line for line in beyond if line.middle > frame.bottom], lines[-1], columns)
    if len(below) > 1 and len(lines) < 6 and len({round(rule.at) for rule in frame.horizontals}) < 5:
        return None  # Only the header or one shaded row has rules.
    if len(above) <= 3 and lines[0].has_values:
        lines = above[::-1] + lines
    if higher and lines[0].middle > frame.top and _names_the_columns(higher[0], lines, columns):
        lines = [higher[0], *lines]
    lines += takewhile(attrgetter("has_values"), below)
    horizontals = [
        rule
        for rule in page.horizontals
        if lines[0].middle < rule.at < lines[-1].middle
        and (rule in frame.horizontals or rule.end - rule.start > 0.8 * (frame.right - frame.left))
    ]
    part = part_of(lines, columns, horizontals, is_framed=True)
    filled = [sum(map(bool, row)) for row in part.rows]
    if carried and _has_borders(carried.columns, verticals):
        return part
    if sum(count > 1 for count in filled) < 2 or sum(filled) < 0.2 * len(filled) * len(columns):
        return None
    return part


def _names_the_columns(names: Line, lines: list[Line], columns: ColumnBorders) -> bool:
    """Say whether the line just over a frame is its header: most columns get a word, and a row comes next."""
    first = lines[0].phrases
    named = {columns.of(phrase) for phrase in names.phrases}
    if lines[0].middle - names.middle > 2.6 * names.size or any(p.is_value for p in names.phrases):
        return False
    has_figure = any(p.is_value and len(p.text) > 4 and not PERIOD.fullmatch(p.text) for p in first)
    font = usual_font(phrase for line in lines for phrase in line.phrases)
    is_row = has_figure or usual_font(first) == font != usual_font(names.phrases)
    return is_row and len(named) == len(names.phrases) > max(1, 0.75 * len(columns))


def _row_labels(frame: Frame, inside: list[Phrase], outside: list[Phrase]) -> list[Phrase]:
    """Return the names of the rows, where they stand to the left of the frame."""
    beside = [
        p
        for p in outside
        if frame.left - 200 < p.right < frame.left + 2 and frame.top < p.middle < frame.bottom
    ]
    if len(beside) < 3:
        return []
    rows = [line for line in lines_of(inside) if line.phrases[0].is_value]
    named = sum(any(abs(p.middle - line.middle) < 0.3 * p.size for p in beside) for line in rows)
    return beside if named > 0.7 * max(len(rows), len(beside)) and not any(p.is_value for p in beside) else []


def _has_borders(columns: ColumnBorders, verticals: list[Rule]) -> bool:
    return all(any(abs(rule.at - x) < 3 for rule in verticals) for x in columns.borders)


def _without_captions(
    lines: list[Line], divided: list[Line], columns: ColumnBorders, frame: Frame
) -> list[Line]:
    """Leave out the title and the notes that a frame holds above and below its columns."""

    def is_row(line: Line) -> bool:
        ruled = any(columns.ruled_at(border, line.middle) for border in range(len(columns) - 1))
        return ruled or (
            len(line.phrases) > 1 and columns.fits(line) and not MARKER.fullmatch(line.phrases[0].text)
        )

    rows = [at for at, line in enumerate(lines) if is_row(line)] or [lines.index(divided[0])]
    first, last = rows[0], rows[-1]
    while last + 1 < len(lines) and not any(
        lines[last].middle < r.at < lines[last + 1].middle for r in frame.horizontals
    ):
        if not columns.fits(lines[last + 1]) or NOTE.match(lines[last + 1].text):
            break
        last += 1
    return lines[first : last + 1]


def _adjoining(lines: list[Line], edge: Line, columns: ColumnBorders) -> list[Line]:
    """Return the lines beyond a frame that carry on in its columns."""
    found: list[Line] = []
    for line in lines:
        near = abs(line.middle - (found[-1] if found else edge).middle) < 2.6 * line.size
        if not (near and len(line.phrases) > max(1, len(columns) / 2 - 0.1) and columns.fits(line)):
            break
        found.append(line)
    return found
