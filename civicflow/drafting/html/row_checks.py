"""Say where a page's list may not be the one that the user wants, or not all of it."""

import re
from collections.abc import Iterator, Sequence
from statistics import median

from civicflow.drafting.dates import DATE
from civicflow.drafting.html.outline import OUTSIDE_MAIN, Gap, Outline, Span
from civicflow.drafting.html.page_list import PageList
from civicflow.drafting.html.scoring import FACTS, LEAST_WEIGHT
from civicflow.drafting.html.selectors import is_by_position
from civicflow.words import counted, shortened

CLOSE, CLOSE_WITHIN = 0.4, 0.6
"""The share of the taken list's score from which another is a close call: apart from it, or within it."""
LEFT_OVER = 0.15
DAY_FIRST = re.compile(r"\d\d? ?[/.] ?\d\d?\b")


def row_doubts(
    outline: Outline, found: PageList, rivals: Sequence[PageList], headings: Sequence[Span], *, may_pick: bool
) -> list[str]:
    """Return the doubts about a list. `rivals` are the lists that are shown, unless the user chose."""
    doubts = [*_oddities(outline, found)]
    for number, rival in enumerate(rivals, 1):
        if rival is not found and _is_close(outline, found, rival):
            first = shortened(outline.text(rival.rows[0]), 50)
            doubts.append(
                f"It was a close call between these {len(found.rows):,} rows and {len(rival.rows):,} "
                f"others, such as {first!r}.{f' --pick {number} takes those.' * may_pick}"
            )
            break
    if left := _left_over(outline, found, headings):
        doubts.append(
            f"The rows leave out {counted(len(left), 'line')} with a date, a number or a document, such as "
            f"{shortened(left[0], 50)!r}. See whether records are missing."
        )
    return doubts


def _oddities(outline: Outline, found: PageList) -> Iterator[str]:
    worth, rows = found.worth, len(found.rows)
    if is_by_position(found.selector):
        yield "The rows are found by their position, which may change. A class or an id would be safer."
    if found.form == "table":
        return
    if not worth.has_facts and worth.columns < 3:
        yield "The rows hold no dates, numbers or documents. See whether they are only a menu."
    elif sum(map(outline.weight, found.rows)) < OUTSIDE_MAIN / 2 * rows:
        yield "The rows seem to stand beside the page's main content. Compare them with the page."
    elif rows < 4:
        yield f"Only {counted(rows, 'row')} could be compared. See whether they are the page's records."
    elif worth.regularity < 0.6 or (worth.columns < 2 and "date" not in worth.usual):
        yield "The rows have little structure in common. See whether each is one whole record."
    elif worth.columns < 2 and "link" in worth.usual and "document" not in worth.usual:
        yield "Each row is only a link to another page. See whether the records are on those pages."
    elif found.form == "siblings" and found.nodes[0].tag in ("ul", "ol", "a"):
        yield "It is not clear where each record starts. See whether each row is one whole record."
    elif strays := _strays(outline, found):
        first = shortened(outline.text(strays[0]), 50)
        yield f"{counted(len(strays), 'row')} of {rows:,} may be no record, such as {first!r}."
    elif doubled := _doubled(outline, found):
        first = shortened(outline.text(doubled[0]), 50)
        yield f"{counted(len(doubled), 'row')} of {rows:,} may hold several records, such as {first!r}."


def _strays(outline: Outline, found: PageList) -> list[Span]:
    """Return the rows that are unlike the others. One that has its date may only lack its documents yet."""
    rows, is_dated = found.rows, "date" in found.worth.usual
    weight = LEAST_WEIGHT * median(map(outline.weight, rows))
    strays = [
        row
        for row in (rows[at] for at in found.worth.misfits)
        if not (is_dated and outline.count("date", row) and outline.weight(row) >= weight)
    ]
    if strays or is_dated:
        return strays
    others = [row for row in rows if not DAY_FIRST.match(outline.text(row))]
    return others if len(others) < 0.2 * len(rows) else []


def _doubled(outline: Outline, found: PageList) -> list[Span]:
    """Return the rows in which a later line opens with a date, where as a rule only the first does."""
    dated = [row for row in found.rows if DATE.match(outline.text(row))]
    doubled = [
        (start, end)
        for start, end in dated
        if any(
            piece.gap in (Gap.BREAK, Gap.BLANK_LINE) and DATE.match(piece.text)
            for piece in outline.pieces[start + 1 : end]
        )
    ]
    return doubled if len(dated) > 0.8 * len(found.rows) and 2 * len(doubled) < len(dated) else []


def _is_close(outline: Outline, found: PageList, rival: PageList) -> bool:
    if not found.overlaps(rival):
        known = {outline.text(row) for row in found.rows}
        is_copy = 2 * sum(outline.text(row) in known for row in rival.rows) > len(rival.rows)
        is_slight = found.worth.has_facts and not (rival.worth.has_facts or rival.form == "table")
        return rival.score >= CLOSE * found.score and not (is_copy or is_slight)
    if len(set(found.holders(rival))) == len(rival.rows):
        return False  # It has only some of these rows.
    if len(held := set(rival.holders(found))) == len(found.rows):
        further = [row for at, row in enumerate(rival.rows) if at not in held]
        traits = found.worth.usual & FACTS
        is_more = all(outline.count(trait, row) for row in further for trait in traits)
        return bool(traits) and is_more and rival.score >= CLOSE_WITHIN * found.score
    return rival.score >= CLOSE_WITHIN * found.score and found.form != "table"


def _left_over(outline: Outline, found: PageList, headings: Sequence[Span]) -> list[str]:
    """Return the lines outside the rows that look like records, if there are enough of them to matter."""
    pieces, usual = outline.pieces, found.worth.usual
    used = {at for span in {*headings} for at in range(*span)}
    known = {piece.text or piece.link for row in found.rows for piece in pieces[slice(*row)]}
    least = min(OUTSIDE_MAIN + 0.01, *map(outline.weight, found.rows))
    lines: dict[int, set[str]] = {}
    line = 0
    for at, piece in enumerate(pieces):
        line = at if piece.gap > Gap.NONE else line
        if piece.weight >= least and not (
            found.covers(at) or at in used or (piece.text or piece.link) in known
        ):
            lines.setdefault(line, set()).update(piece.traits)

    def text(start: int) -> str:
        end = next((at for at in range(start + 1, len(pieces)) if pieces[at].gap > Gap.NONE), len(pieces))
        return outline.text((start, end)) or outline.content((start, end))

    facts = [at for at, traits in lines.items() if traits & {"date", "document"}]
    among = [at for at in lines if found.rows[0][0] < at < found.rows[-1][0]]
    like_rows = [at for at in among if len(lines[at] & usual & FACTS) > (len(usual) > 3)]
    if len(like_rows) >= max(1, len(found.rows) / 50):
        return list(map(text, like_rows))
    return list(map(text, facts)) if len(facts) >= max(3, LEFT_OVER * len(found.rows)) else []
