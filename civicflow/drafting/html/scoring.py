"""Scores how much some rows look like a list of records."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from civicflow.drafting.html.outline import TRAITS, Outline, Span, Trait
from civicflow.drafting.lists import some_of

POINTS: dict[Trait, float] = {"date": 2.4, "number": 1.2, "document": 1.6, "link": 0.6, "words": 1}
FACTS: frozenset[Trait] = frozenset(["date", "number", "document"])
COLUMN_POINTS, MOST_COLUMNS, LONG_ROW = 0.6, 6, 30
USUAL = 0.6
"""What this share of rows has is usual."""
MISFIT = 0.3
"""A row that is worth less than this share of a typical one counts against its list."""
LEAST_WEIGHT = 0.15
"""So does one whose part of the page has less than this share of a typical row's weight."""


@dataclass(frozen=True)
class ListScore:
    """The score of some rows, and the signs that it rests on."""

    score: float
    usual: frozenset[Trait]
    columns: int
    """The number of places that most rows fill, and not all alike."""
    variety: float
    """The share of rows whose texts differ."""
    regularity: float
    """The share of the rows' kinds of element that most rows have."""
    misfits: list[int]
    """The positions of the rows that are unlike the others."""

    @property
    def has_facts(self) -> bool:
        return bool(self.usual & FACTS)


def score_rows(outline: Outline, rows: Sequence[Span], *, is_table: bool, full: float = 1) -> ListScore:
    """Add up the rows' points. A row counts fully in any part of the page that has the weight `full`.

    A row's points are squared, so that a record is worth more than its fields, each taken as a row.
    """
    has = [[trait for trait in TRAITS if outline.count(trait, row)] for row in rows]
    shares = {trait: n / len(rows) for trait, n in Counter(t for own in has for t in own).items()}
    usual = frozenset(trait for trait, share in shares.items() if share >= USUAL)
    compared = some_of(rows)
    columns, regularity = _compare(outline, compared)
    if not is_table and _are_labelled_parts(outline, rows):
        columns, regularity = 1, 0
    distinct = len({outline.content(row) for row in compared}) / len(compared)
    variety = len({outline.text(row) for row in compared}) / len(compared)
    values = []
    for (start, end), own in zip(rows, has, strict=True):
        points = sum(POINTS[trait] * shares[trait] for trait in own)
        values.append((points + COLUMN_POINTS * max(min(columns, MOST_COLUMNS, end - start) - 1, 0)) ** 2)
    weights = [min(outline.weight(row) / full, 1) for row in rows]
    typical, typical_weight = median(values), median(weights)
    score, misfits = 0.0, []
    for at, ((start, end), value, weight) in enumerate(zip(rows, values, weights, strict=True)):
        if value < MISFIT * typical or weight < LEAST_WEIGHT * typical_weight:
            score -= typical * typical_weight / 2
            misfits.append(at)
        else:  # A large part of a page has every trait by chance.
            score += weight * value * min(LONG_ROW / (end - start), 1) ** (0.5 if len(rows) > 4 else 1)
    score *= min(distinct * 1.25, 1) * min(0.5 + variety, 1) * min(0.4 + regularity, 1)
    score *= 1 if is_table else min(len(rows) / 4, 1)
    if not usual & FACTS and columns < 3 and not is_table:
        score *= 0.3 * max(columns, 1) / len(rows) ** 0.5  # A long menu is no better than a short one.
    return ListScore(max(score, 0), usual, columns, variety, regularity, misfits)


def _are_labelled_parts(outline: Outline, rows: Sequence[Span]) -> bool:
    """Say whether the rows open with a few labels in turn, as the fields of records do."""
    labels = [outline.pieces[start].text for start, _ in rows[:200]]
    in_turn = sum(one != other for one, other in pairwise(labels)) >= 0.95 * (len(labels) - 1)
    return len(labels) > 5 and in_turn and 2.5 * len(set(labels)) <= len(labels) + 1.5


def _compare(outline: Outline, rows: Sequence[Span]) -> tuple[int, float]:
    """Lay rows side by side. Return the number of their columns, and their regularity."""
    values: dict[object, list[str]] = defaultdict(list)
    places: Counter[object] = Counter()
    openings: Counter[object] = Counter()
    for start, end in rows:
        seen: Counter[object] = Counter()
        for piece in outline.pieces[start : min(end, start + 60)]:
            if piece.text:
                place = piece.node.tag, getattr(piece.node.parent, "tag", None)
                seen[place] += 1
                values[place, seen[place]].append(piece.text)
        places.update(seen.keys())
        openings[
            tuple(
                (p.node.tag, p.node.attrs.get("class")) for p in outline.pieces[start : min(end, start + 2)]
            )
        ] += 1
    usual = [texts for texts in values.values() if len(texts) >= USUAL * len(rows)]
    shared = sum(n for n in places.values() if n >= USUAL * len(rows))
    varying = sum(len(rows) == 1 or max(Counter(texts).values()) <= 0.8 * len(texts) for texts in usual)
    # Records may open alike and then run on in free text.
    opening = 0.7 * max(openings.values()) / len(rows) if varying > 1 else 0
    return min(varying, 2 * len(rows)), max(shared / max(places.total(), 1), opening)
