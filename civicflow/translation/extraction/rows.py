"""Checking a model's answers about the parts of a text, and joining them so that each row counts once."""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, product
from operator import itemgetter
from statistics import fmean
from typing import Any

from civicflow.text import normalise
from civicflow.translation.extraction.question import ExtractionQuestion
from civicflow.translation.extraction.quotations import (
    LINE_WIDTH,
    Conventions,
    Evidence,
    Passage,
    Span,
    Unproven,
    Value,
)
from civicflow.translation.question import Answer, compact


@dataclass(frozen=True)
class CheckedCell:
    """One field of one row. Either it has a value and the words that it rests on, or a doubt."""

    value: Value | None = None
    quotation: str = ""
    page: int | None = None
    place: int | None = None
    """Where the value stands in the whole text."""
    doubt: str = ""
    proposal: str = ""
    """What the model gave, for a person to judge."""


CheckedRow = dict[str, CheckedCell]


@dataclass(frozen=True)
class _Placement:
    """One way in which a row's values can stand in a passage."""

    fields: dict[str, Evidence]
    words: tuple[Span, ...]
    """Where the values stand, in the passage's order."""
    spread: int


@dataclass(eq=False)
class _PlacedRow:
    cells: CheckedRow
    extents: list[Span]
    """For each way to place the row, where its first and its last value start in the whole text."""


class TextChecker:
    """Checks the answers about the parts of one text, and joins them into the text's rows."""

    def __init__(self, question: ExtractionQuestion, text: str) -> None:
        self.question, self.options, self.text = question, question.options, text
        self._conventions = Conventions(text, self.options.decimal, self.options.date_format)
        self._page_ends = [match.start() for match in re.finditer("\f", text)]

    def page(self, place: int) -> int:
        return 1 + bisect_left(self._page_ends, place)

    def pages(self, part: Span) -> str:
        first, last = self.page(part[0]), self.page(part[1] - 1)
        return f"page {first}" if first == last else f"pages {first} to {last}"

    def rows(self, answers: Sequence[tuple[Span, Answer]]) -> list[CheckedRow]:
        """Return the rows of the answered passages. A row in the overlap of two counts once."""
        by_part = [list(self._rows_of(part, json.loads(answer["reply"]))) for part, answer in answers]
        if not self.options.many:
            cells = [row.cells for rows in by_part for row in rows]
            return [
                {name: _agreed([row[name] for row in cells if name in row]) for name in self.options.declared}
            ]
        joined: list[CheckedRow] = []
        earlier: list[_PlacedRow] = []
        read_to = 0
        for ((start, end), _), rows in zip(answers, by_part, strict=True):
            earlier = [row for row in earlier if any(last >= start for _, last in row.extents)]
            new = _unrepeated(earlier, rows, (start, read_to))
            joined += [row.cells for row in new]
            earlier += new
            read_to = max(read_to, end)
        return joined

    def _rows_of(self, part: Span, given: list[dict[str, tuple[str, object]]]) -> Iterator[_PlacedRow]:
        """Check a passage's rows, and place each where their order puts it, or else where it fits best."""
        passage, given = Passage(self.text[part[0] : part[1]], self._conventions), list(filter(None, given))
        distinct = {compact(answer): answer for answer in given}
        checked = {key: self._checked(passage, part, answer) for key, answer in distinct.items()}
        rows = [checked[compact(answer)] for answer in given]
        ordered = _in_order([placements for _, placements in rows])
        taken = {placement.words for placement in ordered.values()}
        for number, (row, placements) in enumerate(rows):
            if chosen := ordered.get(number) or next((p for p in placements if p.words not in taken), None):
                taken.add(chosen.words)
                placed = {name: self._placed(row[name], e, part[0]) for name, e in chosen.fields.items()}
                extents = [(part[0] + p.words[0][0], part[0] + p.words[-1][0]) for p in placements]
                yield _PlacedRow(row | placed, extents)
            else:
                withheld = {
                    name: CheckedCell(doubt=cell.doubt or "it repeats another row", proposal=cell.proposal)
                    for name, cell in row.items()
                }
                yield _PlacedRow(withheld, [])

    def _checked(
        self, passage: Passage, part: Span, answer: dict[str, tuple[str, object]]
    ) -> tuple[CheckedRow, list[_Placement]]:
        """Return a row's cells, and the ways in which those without a doubt can be placed."""
        row, found = CheckedRow(), dict[str, list[Evidence]]()
        for name, (quotation, given) in answer.items():
            proposal = f"{given!r:.200}, quoting {normalise(quotation)!r:.300} on {self.pages(part)}"
            try:
                value, judged = self.question.value(name, given), self.options.declared[name].is_judgement
                found[name] = passage.evidence(quotation, value, is_judgement=judged)
                row[name] = CheckedCell(value, proposal=proposal)
            except Unproven as doubt:
                row[name] = CheckedCell(doubt=str(doubt), proposal=proposal)
        return row, _placements(passage, found) if found else []

    def _placed(self, cell: CheckedCell, evidence: Evidence, offset: int) -> CheckedCell:
        """Give a cell its page and its quotation, in the text's own words and with the whole value."""
        edges, place = [offset + edge for edge in (*evidence.quotation, *evidence.value)], evidence.value[0]
        quotation = normalise(self.text[min(edges) : max(edges)])
        return replace(cell, quotation=quotation, page=self.page(offset + place), place=offset + place)


def _placements(passage: Passage, found: dict[str, list[Evidence]]) -> list[_Placement]:
    """Return where a row may stand: once at each place of its rarest words, the most compact first."""
    rarest, *others = sorted(found, key=lambda name: len(found[name]))

    def around(anchor: Evidence) -> _Placement:
        chosen, spread = {rarest: anchor}, 0
        for name in others:
            distances = [min(passage.distance(e, near) for near in chosen.values()) for e in found[name]]
            chosen[name] = found[name][distances.index(min(distances))]
            spread += min(distances)
        return _Placement(chosen, tuple(sorted(e.value for e in chosen.values())), spread)

    return sorted(map(around, found[rarest]), key=lambda placement: placement.spread)


def _in_order(rows: list[list[_Placement]]) -> dict[int, _Placement]:
    """Choose a placement for each row, so that the rows are compact and in the model's order.

    This is a heaviest increasing subsequence. A row counts for less the further it is spread beyond need.
    """
    best: dict[float, tuple[int, Any]] = {-1: (0, None)}  # By where a chain ends: its weight and last link.
    for number, placements in enumerate(rows):
        ends = sorted(best)
        heaviest = list(accumulate(map(best.__getitem__, ends), partial(max, key=itemgetter(0))))
        for placement in placements:
            middle = fmean(start for start, _ in placement.words)
            weight, link = heaviest[bisect_left(ends, middle) - 1]
            weight += 2 * LINE_WIDTH - (placement.spread - placements[0].spread)
            if weight > best.get(middle, (0,))[0]:
                best[middle] = weight, (number, placement, link)
    chosen, (_, link) = {}, max(best.values(), key=itemgetter(0))
    while link:
        number, chosen[number], link = link
    return chosen


def _unrepeated(earlier: list[_PlacedRow], rows: list[_PlacedRow], overlap: Span) -> list[_PlacedRow]:
    """Return a passage's rows without those that earlier ones gave, which get any cell that they lacked.

    Short quotations fit in many places, so two parts may place one row differently. Equal values are then
    one row if the order of both parts' rows leaves room for it in the overlap.
    """
    start, end = overlap
    ending = _fitting(
        (row, [-first - last for first, last in row.extents if last >= start]) for row in reversed(earlier)
    )
    opening = _fitting((row, [first + last for first, last in row.extents if first < end]) for row in rows)
    repeats: dict[int, int] = {}  # The number of each repeated row, and its number among the earlier ones.
    for by in ("place", "value"):
        for (new, row), (old, same) in product(enumerate(rows), enumerate(earlier)):
            if new in repeats or old in repeats.values() or not _agree(row.cells, same.cells, by):
                continue
            keeps_order = all((new < other) == (old < its_old) for other, its_old in repeats.items())
            if by == "place" or (keeps_order and row in opening and same in ending):
                repeats[new] = old
                same.cells |= {n: c for n, c in row.cells.items() if _is_fuller(c, same.cells.get(n))}
    return [row for new, row in enumerate(rows) if new not in repeats]


def _fitting(rows: Iterable[tuple[_PlacedRow, list[int]]]) -> list[_PlacedRow]:
    """Return the rows that have room one after another, each at one of its positions."""
    fitting, reached = [], -math.inf
    for row, positions in rows:
        if further := [position for position in positions if position > reached]:
            fitting.append(row)
            reached = min(further)
    return fitting


def _agree(row: CheckedRow, other: CheckedRow, by: str) -> bool:
    """Say whether two rows have the same place, or value, in every field that both have."""
    both = [name for name in row.keys() & other.keys() if not (row[name].doubt or other[name].doubt)]
    return bool(both) and all(getattr(row[name], by) == getattr(other[name], by) for name in both)


def _is_fuller(cell: CheckedCell, other: CheckedCell | None) -> bool:
    """Say whether a cell adds to another, which the end of a part may have cut short."""
    if other is None or other.doubt:
        return True
    return isinstance(cell.value, str) and len(cell.value) > len(str(other.value))


def _agreed(cells: list[CheckedCell]) -> CheckedCell:
    """Return the one value that a text's parts give for a field."""
    proven = {str(cell.value).casefold(): cell for cell in reversed(cells) if not cell.doubt}
    if len(proven) > 1:
        proposals = " and ".join(cell.proposal for cell in list(proven.values())[::-1][:3])
        return CheckedCell(doubt="parts of the text disagree", proposal=proposals)
    return next(iter([*proven.values(), *cells]), CheckedCell())
