"""The columns of a table, from its vertical rules and from the white space that runs down it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from civicflow.tables.pdf.text import Line, Phrase, Rule, Word

_ITEM_NUMBER = re.compile(r"\(?(\d{1,2}|[a-zA-Z]|[ivxIVX]+)[.)]|[-–*]")


@dataclass(frozen=True)
class ColumnBorders:
    """Where the columns of a table stand on the page."""

    borders: list[float]
    """Where each column ends and the next begins."""
    extents: list[tuple[float, float]]
    """How far each column's own text reaches to the left and to the right."""
    rules: list[list[Rule]]
    """The vertical rules at each border. A border of white space has none."""

    @classmethod
    def between(cls, borders: list[float], rules: list[list[Rule]], lines: Sequence[Line]) -> Self:
        limits = [lines[0].left - 1e4, *borders, lines[0].right + 1e4]
        own: list[list[Phrase]] = [[] for _ in limits[1:]]
        for line in lines:
            for phrase in line.phrases:
                at = bisect_right(borders, phrase.centre)
                if limits[at] - 1 <= phrase.left and phrase.right <= limits[at + 1] + 1:
                    own[at].append(phrase)
        limits[0], limits[-1] = min(line.left for line in lines), max(line.right for line in lines)
        extents = [
            (min(p.left for p in phrases), max(p.right for p in phrases)) if phrases else limit
            for phrases, limit in zip(own, pairwise(limits), strict=True)
        ]
        return cls(borders, extents, rules)

    def __len__(self) -> int:
        return len(self.extents)

    def of(self, phrase: Phrase) -> int:
        """Return the column that a phrase belongs to. Text that overflows belongs where it starts."""
        first, last = bisect_right(self.borders, phrase.left + 1), bisect_left(self.borders, phrase.right - 1)
        if first >= last:
            return bisect_right(self.borders, phrase.centre)
        if phrase.is_value and abs(phrase.right - self.extents[last][1]) < 1:
            return last
        if first == 0 or phrase.left < self.extents[first][0] + 2 * phrase.size:
            return first
        return bisect_right(self.borders, phrase.centre)

    def under(self, left: float, right: float) -> range:
        """Return the columns whose text lies partly between two places."""
        found = [at for at, (start, end) in enumerate(self.extents) if start < right - 1 and end > left + 1]
        return range(found[0], found[-1] + 1) if found else range(0)

    def nearest(self, word: Word) -> int:
        return max(
            range(len(self)),
            key=lambda at: min(self.extents[at][1], word.right) - max(self.extents[at][0], word.left),
        )

    def ruled_at(self, border: int, height: float) -> bool:
        return any(rule.start <= height <= rule.end for rule in self.rules[border])

    def fits(self, line: Line) -> bool:
        """Say whether each phrase of a line stands in a column of its own."""
        places = [self.under(phrase.left, phrase.right) for phrase in line.phrases]
        return all(len(place) < 2 for place in places) and len(set(map(self.of, line.phrases))) == len(places)


def aligned_share(phrases: list[Phrase]) -> float:
    """Return the share of phrases that line up with another at the left, the right or the centre."""
    places = np.array([(p.left, p.right, p.centre) for p in phrases])
    order = places.argsort(axis=0)
    close = np.diff(np.take_along_axis(places, order, axis=0), axis=0) < 1
    lined_up = np.zeros(len(phrases), bool)
    lined_up[order[1:][close]] = lined_up[order[:-1][close]] = True
    return float(lined_up.mean())


def unruled_columns(lines: Sequence[Line]) -> ColumnBorders:
    """Find columns from the gutters, which are the strips of white space that run down a table."""
    borders = _gutters([line.phrases for line in lines])
    while (
        spare := _spare_border(ColumnBorders.between(borders, [[]] * len(borders), lines), lines)
    ) is not None:
        del borders[spare]
    borders = _one_name_each(lines, len(borders)) or borders
    return ColumnBorders.between(borders, [[]] * len(borders), lines)


def _one_name_each(lines: Sequence[Line], found: int) -> list[float]:
    """Return fewer borders than those found, if that gives each column one name.

    A name at the left of its column, over numbers at the right, is nearer to those of the column before.
    """
    start = max(1, next((at for at, line in enumerate(lines) if line.has_values), 0))
    names = max(lines[:start], key=lambda line: len(line.phrases)).phrases
    if len(lines) < start + 3 or not 1 < len(names) <= found:
        return []
    borders = _gutters([line.phrases for line in lines[start:]])
    if len(borders) != len(names) - 1:
        return []
    extents = ColumnBorders.between(borders, [[]] * len(borders), lines[start:]).extents
    spans = [
        (min(left, p.left), max(right, p.right)) for (left, right), p in zip(extents, names, strict=True)
    ]
    gaps = [(a[1], b[0]) for a, b in pairwise(spans)]
    return [(a + b) / 2 for a, b in gaps] if all(a < b for a, b in gaps) else []


def ruled_columns(lines: Sequence[Line], verticals: Sequence[Rule]) -> ColumnBorders:
    """Return the filled columns between rules. White space may divide such a column further."""
    places = sorted({rule.at for rule in verticals})
    inside: list[list[list[Phrase]]] = [[[] for _ in lines] for _ in range(len(places) + 1)]
    for number, line in enumerate(lines):
        for phrase in line.phrases:
            at = bisect_right(places, phrase.left + 1)
            if (
                at == len(places)
                or phrase.right - 1.5 <= places[at]
                or _overflows(phrase, places[at], verticals)
            ):
                inside[at][number].append(phrase)
    used = [at for at, column in enumerate(inside) if any(column)]
    borders: list[float] = []
    rules: list[list[Rule]] = []
    for at, following in zip(used, [*used[1:], None], strict=False):
        gutters = _gutters_in_cell(inside[at])
        borders += gutters
        rules += [[] for _ in gutters]
        if following is not None:
            rules.append([rule for rule in verticals if places[at] <= rule.at <= places[following - 1]])
            borders.append(max(rules[-1], key=lambda rule: rule.end - rule.start).at)
    return ColumnBorders.between(borders, rules, lines)


def _overflows(phrase: Phrase, place: float, verticals: Sequence[Rule]) -> bool:
    return any(rule.at == place and rule.start <= phrase.middle <= rule.end for rule in verticals)


def _gutters_in_cell(lines: list[list[Phrase]]) -> list[float]:
    """Return the gutters between two rules. Most lines must have one, as justified text has gaps too."""
    lines = [line for line in lines if line]
    divided = [line for line in lines if len(line) > 1]
    numbered = sum(bool(_ITEM_NUMBER.fullmatch(line[0].text)) for line in divided)
    if len(divided) - numbered < max(3, 0.5 * len(lines)):
        return []
    return [
        x
        for x in _gutters(lines)
        if sum(line[0].right <= x <= line[-1].left for line in divided) >= max(3, 0.5 * len(lines))
        and sum(p.left < x < p.right for line in lines for p in line) <= max(2, 0.15 * len(lines))
    ]


def _gutters(lines: list[list[Phrase]]) -> list[float]:
    """Cut where most lines have a gap and fewest have text, and then cut each part in the same way."""
    gutters = []
    parts = [lines]
    while parts:
        part = [line for line in parts.pop() if line]
        gaps = np.array([(line[0].right, line[-1].left) for line in part if len(line) > 1]).reshape(-1, 2)
        if not len(gaps):
            continue
        spans = np.array([(phrase.left, phrase.right) for line in part for phrase in line])
        edges = np.unique(spans)
        places = (edges[:-1] + edges[1:]) / 2
        across = _covering(spans, places)
        score = _covering(gaps, places) - across
        beside = _covering(np.array([(a.right, b.left) for line in part for a, b in pairwise(line)]), places)
        possible = (beside > across) & (score > 0)
        if not possible.any():
            continue
        best = np.lexsort((np.diff(edges), beside, -across, possible))[-1]
        gutters.append(x := float(places[best]))
        parts.append([[phrase for phrase in line if phrase.right <= x] for line in part])
        parts.append([[phrase for phrase in line if phrase.left >= x] for line in part])
    return sorted(gutters)


def _covering(spans: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return how many of the spans cover each place."""
    spans = spans[spans[:, 0] < spans[:, 1]]
    return np.searchsorted(np.sort(spans[:, 0]), places) - np.searchsorted(np.sort(spans[:, 1]), places)


def _spare_border(columns: ColumnBorders, lines: Sequence[Line]) -> int | None:
    """Return a border between columns that never share a line, such as a name and its numbers."""
    used: list[set[int]] = [set() for _ in range(len(columns))]
    for number, line in enumerate(lines):
        for phrase in line.phrases:
            if len(columns.under(phrase.left, phrase.right)) < 2:
                used[columns.of(phrase)].add(number)
    header = set(
        range(next((at for at, line in enumerate(lines) if any(p.is_value for p in line.phrases)), 0))
    )

    def are_one(left: set[int], right: set[int]) -> bool:
        one_name = bool(left & header) != bool(right & header)
        return one_name or min(len(left), len(right)) < 3 or max(left) < min(right) or max(right) < min(left)

    def is_name_and_cells(left: set[int], right: set[int]) -> bool:
        return any(name <= header and not cells & header for name, cells in ((left, right), (right, left)))

    spare = [
        (not is_name_and_cells(left, right), columns.extents[at + 1][0] - columns.extents[at][1], at)
        for at, (left, right) in enumerate(pairwise(used))
        if not left & right and are_one(left, right)
    ]
    return min(spare)[-1] if spare else None


def split_at_columns(lines: list[Line], earlier: Sequence[Line] = ()) -> list[Line]:
    """Split phrases in which two cells stand only a space apart. Other lines show where, `earlier` too."""
    divided = [line for line in (*lines, *earlier) if len(line.phrases) > 1]
    phrases = [phrase for line in divided for phrase in line.phrases]
    words = np.array([(word.left, word.right) for phrase in phrases for word in phrase.words]).reshape(-1, 2)
    starts, ends = sorted(p.left for p in phrases), sorted(p.right for p in phrases)
    word_starts, word_ends = np.sort(words, axis=0).T.tolist()
    placed = sorted(word.left for phrase in phrases for word in phrase.words if word.is_placed)
    rows = len(divided)

    def near(places: list[float], x: float) -> int:
        return bisect_right(places, x + 0.4) - bisect_left(places, x - 0.4)

    def apart(a: Word, b: Word) -> bool:
        if b.is_placed and b.left - a.right > 0.1 * a.size and near(placed, b.left) >= max(3, 0.5 * rows):
            return True
        starting, ending = near(starts, b.left), near(ends, a.right)
        if not (starting or ending) or b.left - a.right < 0.15 * a.size:
            return False
        x = b.left - 0.5 if starting >= ending else a.right + 0.5
        across = bisect_left(word_starts, x) - bisect_left(word_ends, x)
        if starting >= ending:
            shown = starting >= max(2, 0.3 * rows) or near(word_starts, b.left) >= max(4, 0.8 * rows)
        else:
            shown = ending >= max(3, 0.5 * rows) and Phrase([a]).is_value and Phrase([b]).is_value
        return shown and across <= 0.1 * rows

    def pieces(phrase: Phrase) -> list[Phrase]:
        cuts = [at for at, (a, b) in enumerate(pairwise(phrase.words), 1) if apart(a, b)]
        if cuts and not phrase.words[cuts[0]].is_placed:
            # With nothing above or below its first words, it is one wide name over narrow numbers.
            others = bisect_left(word_starts, phrase.words[cuts[0] - 1].right) - bisect_left(
                word_ends, phrase.left
            )
            cuts = cuts[others <= cuts[0] :]
        bounds = pairwise([0, *cuts, len(phrase.words)])
        return [Phrase(phrase.words[start:end]) for start, end in bounds] if cuts else [phrase]

    return [
        Line(piece for phrase in line.phrases for piece in pieces(phrase)) if len(line.phrases) > 1 else line
        for line in lines
    ]
