"""Of two lists whose rows lie within each other, judge which has the records."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from math import inf
from statistics import median

from civicflow.drafting.html.outline import Outline, Span
from civicflow.drafting.html.page_list import PageList
from civicflow.drafting.html.scoring import FACTS, LEAST_WEIGHT
from civicflow.drafting.html.selectors import is_by_position


def loses_records(outline: Outline, part: PageList, whole: PageList) -> bool:
    """Say whether a narrower selector gains only by leaving out records that lack a link or the like."""
    kept = set(whole.holders(part))
    lost = [row for at, row in enumerate(whole.rows) if at not in kept]
    return _share_like(outline, lost, part) > 0.4


def _share_like(outline: Outline, rows: Sequence[Span], other: PageList) -> float:
    """Return the share of rows that have another list's most telling trait, in a like part of the page."""
    trait = next((trait for trait in ("date", "number", "document") if trait in other.worth.usual), None)
    if not (trait and rows):
        return 0
    least = LEAST_WEIGHT * median(map(outline.weight, other.rows))
    return sum(bool(outline.count(trait, row)) and outline.weight(row) >= least for row in rows) / len(rows)


def compared(outline: Outline, found: list[PageList]) -> Iterator[PageList]:
    """Correct the scores of lists whose rows lie within each other."""
    highest, lowest = [candidate.score for candidate in found], [inf] * len(found)
    sizes = [sum(map(outline.length, candidate.rows)) for candidate in found]
    for (o, outer), (i, inner) in permutations(enumerate(found), 2):
        if sizes[i] > sizes[o]:
            continue
        holders = outer.holders(inner)
        held = set(holders)
        if len(holders) < 0.9 * len(inner.rows):
            continue
        if len(holders) == len(held):
            if outer.score > 0.4 * inner.score and _is_fuller(outline, outer, inner, holders):
                highest[o] = max(highest[o], 1.01 * inner.score)
            elif mixes(outline, outer, inner):
                lowest[o] = min(lowest[o], 0.45 * inner.score)
        elif 2 * len(held) >= len(outer.rows):
            if outer.is_itemised and not inner.is_itemised and inner.form != "table":
                lowest[i] = min(lowest[i], 0.45 * outer.score)
            elif _only_groups(outline, outer, inner):
                is_clear = inner.worth.columns > 1 or "date" in inner.worth.usual
                lowest[o] = min(lowest[o], (0.45 if is_clear else 0.8) * inner.score)
            elif _are_records(outline, outer, inner):
                lowest[i] = min(lowest[i], (0.45 if outer.form == "table" else 0.8) * outer.score)
    return (replace(c, score=min(high, low)) for c, high, low in zip(found, highest, lowest, strict=True))


def _is_fuller(outline: Outline, outer: PageList, inner: PageList, holders: list[int]) -> bool:
    """Say whether a list has the other's rows, and also more of each record or more such records."""
    held = set(holders)
    further = [row for at, row in enumerate(outer.rows) if at not in held]
    if (inner.form == "table" != outer.form and further) or is_by_position(outer.selector):
        return False
    if (
        further
        and _share_like(outline, further, inner) > 0.9
        and len(outer.worth.misfits) <= len(further) / 5
    ):
        return outer.worth.regularity > 0.3
    if len(further) > 0.05 * len(outer.rows):
        return False
    pairs = zip((outer.rows[at] for at in holders), inner.rows, strict=False)
    return sum(a[1] - a[0] > b[1] - b[0] for a, b in pairs) > 0.7 * len(holders)


def mixes(outline: Outline, outer: PageList, inner: PageList) -> bool:
    """Say whether a list is the other one together with a list of something else."""
    if not (outer.form == inner.form == "elements" and inner.worth.has_facts and len(inner.rows) > 4):
        return False
    held = set(outer.holders(inner))
    further = [row for at, row in enumerate(outer.rows) if at not in held]
    parents = {node.parent.mem_id for node in inner.nodes if node.parent}
    is_apart = sum(getattr(node.parent, "mem_id", 0) in parents for node in outer.nodes) == len(inner.nodes)
    if not (further and is_apart):
        return False
    sizes = [median(end - start for start, end in rows) for rows in (further, inner.rows)]
    return _share_like(outline, further, inner) < 0.2 or max(sizes) > 6 * min(sizes)


def _only_groups(outline: Outline, outer: PageList, inner: PageList) -> bool:
    """Say whether the rows within a list's rows are whole records."""
    own, usual, length = inner.worth, outer.worth.usual, outline.length
    if own.variety < 0.8 or own.regularity < 0.6 or inner.score < 0.2 * outer.score:
        return False
    ends = [outer.rows[at][1] for at in outer.holders(inner)]
    straddling = sum(row[1] > end for row, end in zip(inner.rows, ends, strict=False))
    if outer.form == inner.form == "siblings" and (straddling or len(inner.rows) < 1.3 * len(outer.rows)):
        return False
    links = partial(outline.count, "link")
    if any(sum(map(size, inner.rows)) < 0.7 * sum(map(size, outer.rows)) for size in (length, links)):
        return False
    if inner.form == "table":
        return True
    if outer.form == "table":
        return False
    if outer.nodes[0].tag in ("table", "tr") and inner.nodes[0].tag != "tr":
        # A table's cells are records only in a calendar, or where each holds all that its row has.
        dated = sum(bool(outline.count("date", row)) for row in inner.rows)
        is_calendar = inner.form == "elements" and dated > 0.9 * len(inner.rows)
        return is_calendar and (own.usual & FACTS == {"date"} or own.usual >= usual)
    is_rich = own.columns > 1 or own.usual >= {"number", "words"} or own.usual >= usual | {"words"}
    # A heading may hold their date, unless every row has as many of them, as it has of its parts.
    is_uneven = len(set(Counter(outer.holders(inner)).values())) > 1 or len(inner.rows) > 3 * len(outer.rows)
    return own.usual >= usual - ({"date"} if is_uneven else set()) and (
        own.columns > 2 or (own.has_facts and is_rich)
    )


def _are_records(outline: Outline, outer: PageList, inner: PageList) -> bool:
    """Say whether a list's rows are records, of which the other list has the links or the cells."""
    if outer.form == "table":
        return inner.form != "table"
    dated = sum(bool(outline.count("date", (start, min(start + 4, end)))) for start, end in outer.rows)
    is_even = outer.worth.regularity > 0.6 and len(outer.rows) > 2
    return is_even and dated > 0.8 * len(outer.rows) and "date" not in inner.worth.usual
