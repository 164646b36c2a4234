"""Find the headings that part a list, since each says something about the rows under it."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from civicflow.drafting.dates import DATE
from civicflow.drafting.html.calendars import day_field
from civicflow.drafting.html.field_names import name_by_content
from civicflow.drafting.html.outline import Outline, Span
from civicflow.drafting.html.page_list import PageList
from civicflow.drafting.html.row_splitting import CUTS
from civicflow.drafting.html.scoring import LEAST_WEIGHT
from civicflow.drafting.html.selectors import HEADINGS, classes, selecting, tag
from civicflow.scrapers.fields import HtmlField, HtmlRows
from civicflow.scrapers.kinds.html_rows import PageRow, subheading
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.html_table import visible_grid
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.pages.splitting import ancestors, split_rows

TAGS = (*HEADINGS, "caption", "legend", "summary", "dt", "strong", "b")
NAMED = re.compile(r"head|title|date|year|month", re.I)
YEAR = re.compile(r"\b(19|20)\d\d\b")
LOOKED_BACK, LONGEST = 15, 120


@dataclass(frozen=True)
class HeadingField:
    """A column that gives each row the heading above it."""

    name: str
    selector: str
    spans: list[Span]
    """For each row, the heading above it."""


def headings_of(outline: Outline, found: PageList) -> list[HeadingField]:
    """Return up to two kinds of heading, such as a committee's and a year's."""
    kept: list[HeadingField] = []
    in_calendar = bool(day_field(found.nodes))  # There, the number before an entry may be another day's.
    for selector in dict.fromkeys(_selectors(outline, found)):
        matches = list(filter(outline.length, map(outline.span, select(outline.root, selector))))
        starts = [start for start, _ in matches]
        spans = [matches[at - 1] if (at := bisect_right(starts, row[0])) else (0, 0) for row in found.rows]
        texts = [outline.text(span) for span in spans]
        is_apart = not any(
            found.covers(start) or end > row[0] for (start, end), row in zip(spans, found.rows, strict=True)
        )
        if not is_apart or texts.count("") > len(texts) / 10 or max(map(len, texts)) > LONGEST:
            continue
        weights = [outline.weight(span) for span in set(spans) if outline.length(span)]
        if min(weights) < LEAST_WEIGHT * max(weights):
            continue  # Some rows would get a heading from a menu or a side panel.
        # One heading over all rows matters only if it supplies their date or their year.
        dates_them = (
            YEAR.search(texts[0])
            and sum(bool(YEAR.search(outline.text(row))) for row in found.rows) < len(texts) / 2
        )
        # A second kind must lie wholly within or around the first. Else one of them would outlast its rows.
        is_new = all(
            (own := _changes(spans)) < (theirs := _changes(other.spans)) or own > theirs for other in kept
        )
        is_day = in_calendar and all(map(str.isdecimal, filter(None, texts))) and not YEAR.search(texts[-1])
        if is_new and not is_day and (len(set(texts) - {""}) > 1 or (dates_them and len(texts[0]) < 40)):
            if found.form in CUTS and not _outlasts_cut(outline, found, selector):
                continue
            name = name_by_content(texts)
            kept.append(
                HeadingField(name if name in ("date", "month", "year") else "heading", selector, spans)
            )
    return kept[:2]


def _outlasts_cut(outline: Outline, found: PageList, selector: str) -> bool:
    """Say whether a selector still finds its headings once the blocks around them are cut into lines."""
    rows = split_rows(outline.root, HtmlRows(**found.keys, fields={"": HtmlField()}))
    before, after = (
        {words for node in select(root, selector) if (words := markup.text(node))}
        for root in (outline.root, [*ancestors(rows[0])][-1] if rows else outline.root)
    )
    return before == after


def has_subheadings(tables: Sequence[Node], rows: Sequence[PageRow]) -> bool:
    """Say whether the rows with one cell filled are all headings, and none is a record with gaps."""
    records, texts, among_rows = {row.node.mem_id for row in rows}, set(), False
    for line in (line for table in tables for line in visible_grid(table)[0]):
        if not (words := subheading(line)):
            continue
        is_record = line.node.mem_id in records
        if len(words) > LONGEST or line.node.css_first("table, input, select, a[href]"):
            return False
        if is_record and not (
            line.texts[0] and _is_heading(words, [next(iter(r.values.values())) for r in rows])
        ):
            return False
        texts.add(words)
        among_rows |= is_record
    return among_rows or len(texts) > 1


def _is_heading(words: str, column: Sequence[str]) -> bool:
    """Say whether a lone first cell is unlike the others of its column, as "March" is among dates."""
    digits = [sum(map(str.isdigit, cell or "")) for cell in column]
    return sum(n > sum(map(str.isdigit, words)) for n in digits) > 0.7 * len(digits) and not re.search(
        r"\b\d\d?\b", words
    )


def _changes(spans: list[Span]) -> set[int]:
    return {at for at, (one, other) in enumerate(pairwise(spans)) if one != other}


def _selectors(outline: Outline, found: PageList) -> Iterator[str]:
    """Yield selectors for what stands just before rows and looks like a heading, real headings first."""
    alike: dict[str, dict[int, Node]] = defaultdict(dict)
    for (_, after), (before, _) in pairwise([(0, 0), *found.rows]):
        for piece in outline.pieces[max(after, before - LOOKED_BACK) : before]:
            lineage = [piece.node, *ancestors(piece.node)][:3] if piece.text and piece.weight > 0.05 else []
            for node in (node for node in lineage if outline.span(node)[1] <= before):
                named = next(filter(NAMED.search, classes(node)), None)
                text = outline.text(outline.span(node))
                is_date = len(text) < 40 and (DATE.search(text) or YEAR.fullmatch(text))
                if node.tag in TAGS or named or (is_date and node is piece.node):
                    alike[tag(node) + (f".{named}" if named and node.tag not in HEADINGS else "")][
                        node.mem_id
                    ] = node
    for step, nodes in sorted(alike.items(), key=lambda pair: pair[0] not in HEADINGS):
        yield from ["b, strong" if step in ("b", "strong") else step] * ("." in step or step in TAGS)
        if (exact := selecting(outline.root, [*nodes.values()])) and ":nth-of-type" not in exact:
            yield exact
    if alike.keys() & {
        "b",
        "strong",
    }:  # Some parts of a list may have a real heading, and others a bold line.
        yield from (f"{step}, b, strong" for step in HEADINGS[1:] if step in alike)
    if found.form == "table" and len(found.nodes) > 1:
        yield "tr:first-child > td:first-child"
