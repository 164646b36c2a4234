"""Find the lists that a page may hold, and rank them.

Elements that repeat suggest a list. The selectors that would match them are then tried, since a selector
may rightly take in more, such as the same list under another heading.
"""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from heapq import nlargest
from itertools import pairwise, permutations
from math import inf
from statistics import median
from typing import Any, Literal

from civicflow.drafting.dates import DATE, WEEKDAY, date_pattern
from civicflow.drafting.outline import BESIDE_MAIN, IN_FRAME, Gap, Outline, Span
from civicflow.drafting.selectors import (
    HEADINGS,
    children,
    classes,
    is_by_position,
    selectors_for,
    some_of,
    tag,
)
from civicflow.drafting.worth import FACTS, Worth, worth_of
from civicflow.errors import InputError
from civicflow.scrapers.kinds.html_rows import NUMBERED, are_one_header, is_furniture
from civicflow.scrapers.pages.html_table import TableRow, table_rows
from civicflow.scrapers.pages.markup import INLINE, Node
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.pages.splitting import holding, outermost, runs, text_lines

Form = Literal["table", "elements", "siblings", "lines", "blank-lines", "rules"]
PLAINNESS: dict[Form, float] = {
    "table": 1.4,
    "elements": 1,
    "siblings": 0.85,
    "rules": 0.85,
    "blank-lines": 0.8,
    "lines": 0.7,
}
"""Of two ways to read the same rows, the plainer is taken."""
CUTS: dict[Form, Gap] = {"lines": Gap.BREAK, "blank-lines": Gap.EDGE, "rules": Gap.RULE}
NUMBER_FORMS = [r"\d", r"\d+/\d+/\d+", r"\d-\d", r"\d{4}", r"\d{5}"]
TRIED = 24
"""Selectors are tried for so many of the likeliest lists."""


@dataclass(frozen=True)
class PageList:
    form: Form
    nodes: list[Node]
    """What its selector matches: tables, rows, the first element of each run, or blocks of lines."""
    rows: list[Span]
    worth: Worth
    score: float
    selector: str = ""
    options: dict[str, str] = field(default_factory=dict)
    """The further keys of a source that it needs."""

    @property
    def keys(self) -> dict[str, Any]:
        split = {} if self.form in ("table", "elements") else {"split": self.form}
        return {"table" if self.form == "table" else "rows": self.selector} | split | self.options

    @property
    def where(self) -> str:
        return self.selector + ("" if self.form in ("table", "elements") else f", split by {self.form}")

    def covers(self, position: int) -> bool:
        at = bisect_right(self.rows, (position, inf)) - 1
        return at >= 0 and position < self.rows[at][1]

    def holders(self, other: "PageList") -> list[int]:
        """For each row of the other list that starts within one of these, the number of that row."""
        starts = [start for start, _ in self.rows]
        places = ((bisect_right(starts, start) - 1, start) for start, _ in other.rows)
        return [at for at, start in places if at >= 0 and start < self.rows[at][1]]

    def overlaps(self, other: "PageList") -> bool:
        return 2 * len(self.holders(other)) > len(other.rows) or 2 * len(other.holders(self)) > len(self.rows)

    def is_variant_of(self, other: "PageList") -> bool:
        """Say whether nearly each row of one list is, or holds, one row of the other."""
        paired = max(len(set(self.holders(other))), len(set(other.holders(self))))
        return paired >= 0.85 * max(len(self.rows), len(other.rows))


class ListFinder:
    def __init__(self, outline: Outline, example: str | None = None) -> None:
        """With an `example`, only lists that have this text in a row are found."""
        self._outline = outline
        self._example = (outline.places_of(example) or [-1]) if example else []
        weights = [outline.pieces[at].weight for at in self._example if at >= 0]
        self._full_weight = max(weights, default=1)
        self._tables: dict[int, list[TableRow]] = {}
        self._matches: dict[str, list[Node]] = {}
        self._judged: dict[object, PageList | None] = {}

    def ranked(self) -> list[PageList]:
        """Return the lists, the likeliest first, and each only in its best form."""
        seeds = filter(None, (self._judge(form, nodes) for form, nodes in self._seeds()))
        tried: list[PageList] = []
        for seed in nlargest(5 * TRIED, seeds, key=lambda seed: seed.score):
            # One large list has many wrappers and parts, which must not crowd the other lists out.
            if len(tried) < TRIED and sum(seed.overlaps(other) for other in tried) < TRIED // 2:
                tried.append(seed)
        best = sorted(filter(None, map(self._with_selector, tried)), key=lambda candidate: -candidate.score)
        distinct: dict[object, PageList] = {}
        found = [c for c in best if distinct.setdefault((c.form, tuple(c.rows)), c) is c]
        ranked: list[PageList] = []
        for candidate in sorted(self._compared(found), key=lambda candidate: -candidate.score):
            if self._may_be_records(candidate) and not any(map(candidate.is_variant_of, ranked)):
                ranked.append(candidate)
        return ranked

    def _may_be_records(self, found: PageList) -> bool:
        if self._example or (found.worth.has_facts and found.worth.usual != {"number"}):
            return True
        is_main = max(map(self._outline.weight, found.rows)) > BESIDE_MAIN + 0.01
        return is_main and (len(found.rows) > 2 or found.form == "table")

    def declared(self, keys: dict[str, Any]) -> PageList | None:
        """Return the list that these keys of a source select."""
        form: Form = "table" if keys.get("table") else keys.get("split") or "elements"
        selector = keys.get("table") or keys["rows"]
        nodes = holding(self._select(selector), keys.get("matching") if form == "siblings" else None)
        rows, _ = self._rows(form, outermost(nodes))
        if (pattern := keys.get("matching")) and form != "siblings":
            rows = [row for row in rows if re.search(pattern, self._outline.text(row))]
        if not rows:
            return None
        worth = worth_of(self._outline, rows, is_table=form == "table", full=IN_FRAME)
        options = {name: keys[name] for name in ("matching", "until") if keys.get(name)}
        return PageList(form, nodes, rows, worth, worth.score, selector, options)

    def _seeds(self) -> Iterator[tuple[Form, list[Node]]]:
        outline = self._outline
        tables: dict[tuple[str, ...], list[Node]] = defaultdict(list)
        alike: dict[object, list[Node]] = defaultdict(list)
        starts: dict[object, list[Node]] = defaultdict(list)
        paths = {outline.root.mem_id: 0}
        for node in reversed(outline.elements[:-1]):
            assert node.parent is not None
            parent, path = node.parent.mem_id, paths[node.parent.mem_id]
            paths[node.mem_id] = hash((path, node.tag))
            for step in [node.tag, *(f"{node.tag}.{name}" for name in classes(node))]:
                alike[parent, step].append(node)
                alike[path, step].append(node)
            if node.tag == "td" and node.parent.parent:
                alike[node.parent.parent.mem_id, "td"].append(node)
            starts[path, _shape(node)].append(node)
            if node.tag == "table" and (header := self._header(node)):
                tables[header].append(node)
            if node.tag not in INLINE and node.css_first("br, hr, pre") and not self._only_wraps(node):
                yield from ((form, [node]) for form in CUTS)
        for group in tables.values():
            yield from (("table", nodes) for nodes in [group[::-1], *([table] for table in group[-3:])])
        for group in (group[::-1] for group in alike.values() if len(group) > 1 and group[0].tag != "th"):
            yield "elements", group
            if group[0].tag in ("tr", "p", "div") and len(group) > 7:
                yield "siblings", group
            if group[0].tag in ("p", "td", "div") and sum(bool(node.css_first("br")) for node in group) > 1:
                yield "lines", group
        yield from (("siblings", group[::-1]) for group in starts.values() if len(group) > 1)

    def _only_wraps(self, node: Node) -> bool:
        span = self._outline.span(node)
        return any(self._outline.span(child) == span for child in children(node) if child.tag not in INLINE)

    def _table(self, table: Node) -> list[TableRow]:
        if table.mem_id not in self._tables:
            self._tables[table.mem_id] = []
            is_layout = any(len(inner.css("tr")) > 2 for inner in table.css("table")[1:2])
            if not is_layout or any(part.tag == "thead" for part in children(table)):
                with suppress(InputError):
                    self._tables[table.mem_id] = table_rows(table)
        return self._tables[table.mem_id]

    def _header(self, table: Node) -> tuple[str, ...]:
        """Return the names of a table's columns, if most of them have one."""
        names = tuple(rows[0].texts) if (rows := self._table(table)) else ()
        named = [name for name in names if not NUMBERED.fullmatch(name) and len(name) < 80]
        is_header = len(named) > 1 and not any(map(DATE.search, names))
        is_calendar = sum(bool(WEEKDAY.fullmatch(name)) for name in names) >= 5
        return names if is_header and not is_calendar else ()

    def _rows(self, form: Form, nodes: list[Node]) -> tuple[list[Span], dict[str, str]]:
        """Return the rows that a source would make of these elements, and the further keys that it needs."""
        outline, options = self._outline, dict[str, str]()
        if form == "table":
            tables = [table for table in nodes if self._table(table)]
            headers = [list(self._table(table)[0].texts) for table in tables]
            is_one = all(
                are_one_header(headers[0], names)
                or (len(names) == len(headers[0]) and all(map(NUMBERED.fullmatch, names)))
                for names in headers
            )
            fitting = tables if tables and is_one and self._header(tables[0]) else []
            rows = [outline.span(row.node) for table in fitting for row in self._table(table)]
        elif form == "elements":
            rows = [outline.span(node) for node in nodes if not is_furniture(node)]
        elif form == "siblings":
            rows, options = self._runs(nodes)
        else:
            rows = self._lines(form, nodes)
        return sorted(row for row in rows if row[0] < row[1]), options

    def _runs(self, starts: list[Node]) -> tuple[list[Span], dict[str, str]]:
        outline, found = self._outline, runs(starts)
        parents = {node.parent.mem_id for node in starts if node.parent}
        longer = sum(any(node.text().strip() for node in run[1:]) for run in found)
        if longer < 0.6 * len(found) or len(starts) < 2 * len(parents):
            return [], {}
        # A rare heading ends a record, and so does what follows only the last one.
        kinds = [
            {_step(node): node for node in run[1:] if node.text().strip() and node.is_element_node}
            for run in found
        ]
        counts = Counter(step for own in kinds for step in own)
        ends = [step for step, n in counts.items() if step[:2] in HEADINGS and 2 * n < len(found)]
        ends += [s for s in kinds[-1] if counts[s] == 1 and len(found) > 3 and kinds[-1][s].tag not in INLINE]
        # What seldom stands in a run, and then last and with a date, heads the records that follow.
        lasts = [next((n for n in run[:0:-1] if n.text().strip()), run[0]) for run in found]
        dated = Counter(
            _step(n) for n in lasts if n.is_element_node and len(n.text()) < 60 and DATE.search(n.text())
        )
        ends += [
            step
            for step, n in dated.items()
            if n == counts[step] < 0.4 * len(found) and step != _step(starts[0])
        ]
        until = ", ".join(dict.fromkeys(ends))
        if starts[0].tag not in HEADINGS and any(step[:2] in HEADINGS for step in counts.keys() - ends):
            return [], {}  # The headings are where these records start.
        rows = []
        for run in runs(starts, self._select(until)) if until else found:
            end = max(outline.span(node)[1] for node in run)
            # Text that stands bare between the siblings belongs to their parent.
            loose = [node for node in run[::-1] if node.text().strip()]
            for node in loose:
                if not node.is_text_node:
                    break
                end += sum(bool(line.strip()) for line in text_lines(node))
            rows.append((outline.span(run[0])[0], min(end, len(outline.pieces))))
        return rows, {"until": until} if until else {}

    def _lines(self, form: Form, blocks: list[Node]) -> list[Span]:
        pieces, rows, own = self._outline.pieces, list[Span](), 0
        wanted = Gap.BLANK_LINE if form == "blank-lines" else CUTS[form]
        for start, end in map(self._outline.span, blocks):
            cuts = [at for at in range(start + 1, end) if pieces[at].gap >= CUTS[form]]
            own += sum(pieces[at].gap in (wanted, Gap.BLANK_LINE) for at in cuts)
            rows += pairwise([start, *cuts, end])
        # Where it is mostly elements that part the rows, they are better read as elements.
        return rows if 3 * own >= len(rows) > 1 else []

    def _judge(self, form: Form, nodes: list[Node]) -> PageList | None:
        """Return the list that these elements give, without its stray rows if a pattern tells those apart."""
        key = form, tuple(node.mem_id for node in nodes)
        if key not in self._judged:
            rows, options = self._rows(form, nodes)
            nested = any(earlier[1] > later[0] for earlier, later in pairwise(rows))
            choices = [] if nested else [(rows, options)]
            if choices and (form in CUTS or (form == "elements" and not _are_marked(nodes))):
                choices += [
                    (kept, {"matching": pattern}) for kept, pattern in self._filters(rows) if kept != rows
                ]
            if form == "siblings" and nodes[0].tag not in (*HEADINGS, *INLINE):
                choices += self._runs_by_pattern(nodes)
            lists = filter(None, (self._weighed(form, nodes, *choice) for choice in choices))
            best = max(lists, key=lambda found: found.score, default=None)
            self._judged[key] = best and self._without_misfits(best)
        return self._judged[key]

    def _without_misfits(self, found: PageList) -> PageList:
        """Leave out the stray rows of a loose list, if the others hold a form of number that they lack."""
        misfits = set(found.worth.misfits)
        if not misfits or found.form == "table" or (found.form == "elements" and _are_marked(found.nodes)):
            return found
        # In runs of siblings, the pattern is looked for in each run's first element.
        firsts = (
            {span[0]: span for span in map(self._outline.span, found.nodes)}
            if found.form == "siblings"
            else {}
        )
        texts = [self._outline.text(firsts.get(row[0], row)) for row in found.rows]
        for pattern in NUMBER_FORMS:
            if all(bool(re.search(pattern, text)) != (at in misfits) for at, text in enumerate(texts)):
                if found.form == "siblings":
                    rows, options = self._runs(holding(found.nodes, pattern))
                else:
                    every = self._rows(found.form, found.nodes)[0]
                    rows, options = [r for r in every if re.search(pattern, self._outline.text(r))], {}
                better = self._weighed(found.form, found.nodes, rows, options | {"matching": pattern})
                if better and better.score > found.score:
                    return better
        return found

    def _runs_by_pattern(self, nodes: list[Node]) -> Iterator[tuple[list[Span], dict[str, str]]]:
        """Yield the runs that start at those of the elements which open with a date or a number."""
        spans = list(map(self._outline.span, nodes))
        heads = [(start, min(start + 2, end)) for start, end in spans]
        opened = sum(any(self._outline.count(trait, head) for trait in ("date", "number")) for head in heads)
        if not 3 < opened < 0.8 * len(nodes):
            return
        texts = list(map(self._outline.text, spans))
        for pattern in filter(None, [date_pattern([text[:40] for text in texts], 0.1), r"^\S*\d"]):
            starts = [node for node, text in zip(nodes, texts, strict=True) if re.search(pattern, text)]
            if 3 < len(starts) < 0.7 * len(nodes) and (found := self._runs(starts))[0]:
                yield found[0], found[1] | {"matching": pattern}

    def _filters(self, rows: list[Span]) -> Iterator[tuple[list[Span], str]]:
        outline = self._outline
        texts = [outline.text(row) for row in rows]
        if sum(bool(outline.count("date", row)) for row in rows) > 1:
            for pattern in dict.fromkeys([date_pattern(texts), date_pattern(texts, 0.1)]):
                yield (
                    [row for row, text in zip(rows, texts, strict=True) if re.search(pattern, text)],
                    pattern,
                )
        if 1 < sum(bool(outline.count("number", row)) for row in rows) < len(rows):
            yield [row for row, text in zip(rows, texts, strict=True) if re.search(r"\d", text)], r"\d"

    def _weighed(
        self, form: Form, nodes: list[Node], rows: list[Span], options: dict[str, str]
    ) -> PageList | None:
        if len(rows) < (1 if form == "table" else 2):
            return None
        if self._example and not any(start <= at < end for start, end in rows for at in self._example):
            return None
        worth = worth_of(self._outline, rows, is_table=form == "table", full=self._full_weight)
        score = worth.score * PLAINNESS[form] * (0.99 if "matching" in options else 1)
        score *= 0.99 if nodes[0].tag == "body" else 1
        if form == "siblings" and nodes[0].tag not in (*HEADINGS, "dt"):
            score *= 0.3 if _starts_late(nodes) else 0.7 if nodes[0].tag in INLINE else 1
        elif form == "elements" and nodes[0].tag in INLINE and not _are_marked(nodes):
            score *= 0.7
        return PageList(form, nodes, rows, worth, score, options=options) if score else None

    def _with_selector(self, seed: PageList) -> PageList | None:
        """Return the best list that a selector for the seed's elements gives."""
        wanted, best = {node.mem_id for node in seed.nodes}, None
        selectors = list(selectors_for(seed.nodes, _tests(seed)))
        if seed.form == "table":
            names = [name for name in self._header(seed.nodes[0]) if re.fullmatch(r'[^"\d]+', name)]
            by_header = [f'//table[*/tr/*[normalize-space()="{name}"]]' for name in names[:4]]
            at = next((n for n, s in enumerate(selectors) if not re.match(r"table[.#]", s)), 0)
            selectors[at:at] = by_header
        for selector in dict.fromkeys(selectors):
            nodes = self._select(selector)
            if sum(node.mem_id in wanted for node in nodes) < 0.6 * len(wanted):
                continue
            if seed.form in CUTS or seed.form == "table":
                nodes = outermost(nodes)
            found = self._judge(seed.form, nodes)
            if found and not self._loses_records(found, seed) and not self._mixes(found, seed):
                score = found.score * (0.8 if is_by_position(selector) else 0.995 if ":" in selector else 1)
                if not best or score > best.score * 1.001:
                    best = replace(found, selector=selector, score=score)
        return best

    def _loses_records(self, part: PageList, whole: PageList) -> bool:
        """Say whether a narrower selector gains only by leaving out records that lack a link or the like."""
        kept = set(whole.holders(part))
        lost = [row for at, row in enumerate(whole.rows) if at not in kept]
        return self._share_like(lost, part) > 0.4

    def _share_like(self, rows: Sequence[Span], other: PageList) -> float:
        """Return the share of rows that have the most telling trait of another list's rows."""
        trait = next((trait for trait in ("date", "number", "document") if trait in other.worth.usual), None)
        return sum(bool(self._outline.count(trait, row)) for row in rows) / len(rows) if trait and rows else 0

    def _select(self, selector: str) -> list[Node]:
        if selector not in self._matches:
            self._matches[selector] = select(self._outline.root, selector)
        return self._matches[selector]

    def _compared(self, found: list[PageList]) -> Iterator[PageList]:
        """Correct the scores of lists whose rows lie within each other."""
        highest, lowest = [candidate.score for candidate in found], [inf] * len(found)
        sizes = [sum(map(self._outline.length, candidate.rows)) for candidate in found]
        for (o, outer), (i, inner) in permutations(enumerate(found), 2):
            if sizes[i] > sizes[o]:
                continue
            holders = outer.holders(inner)
            held = set(holders)
            if len(holders) < 0.9 * len(inner.rows):
                continue
            if len(holders) == len(held):
                if outer.score > 0.4 * inner.score and self._is_fuller(outer, inner, holders):
                    highest[o] = max(highest[o], 1.01 * inner.score)
                elif self._mixes(outer, inner):
                    lowest[o] = min(lowest[o], 0.45 * inner.score)
            elif 2 * len(held) >= len(outer.rows):
                if self._only_groups(outer, inner):
                    is_clear = inner.worth.columns > 1 or "date" in inner.worth.usual
                    lowest[o] = min(lowest[o], (0.45 if is_clear else 0.8) * inner.score)
                elif self._are_records(outer, inner):
                    lowest[i] = min(lowest[i], (0.45 if outer.form == "table" else 0.8) * outer.score)
        return (replace(c, score=min(high, low)) for c, high, low in zip(found, highest, lowest, strict=True))

    def _is_fuller(self, outer: PageList, inner: PageList, holders: list[int]) -> bool:
        """Say whether a list has the other's rows, and also more of each record or more such records."""
        held = set(holders)
        further = [row for at, row in enumerate(outer.rows) if at not in held]
        if (inner.form == "table" != outer.form and further) or is_by_position(outer.selector):
            return False
        if (
            further
            and self._share_like(further, inner) > 0.9
            and len(outer.worth.misfits) <= len(further) / 5
        ):
            return outer.worth.regularity > 0.3
        if len(further) > 0.05 * len(outer.rows):
            return False
        pairs = zip((outer.rows[at] for at in holders), inner.rows, strict=False)
        return sum(a[1] - a[0] > b[1] - b[0] for a, b in pairs) > 0.7 * len(holders)

    def _mixes(self, outer: PageList, inner: PageList) -> bool:
        """Say whether a list is the other one together with a list of something else."""
        if not (outer.form == inner.form == "elements" and inner.worth.has_facts and len(inner.rows) > 4):
            return False
        held = set(outer.holders(inner))
        further = [row for at, row in enumerate(outer.rows) if at not in held]
        parents = {node.parent.mem_id for node in inner.nodes if node.parent}
        is_apart = sum(getattr(node.parent, "mem_id", 0) in parents for node in outer.nodes) == len(
            inner.nodes
        )
        if not (further and is_apart):
            return False
        sizes = [median(end - start for start, end in rows) for rows in (further, inner.rows)]
        return self._share_like(further, inner) < 0.2 or max(sizes) > 6 * min(sizes)

    def _only_groups(self, outer: PageList, inner: PageList) -> bool:
        """Say whether the rows within a list's rows are whole records."""
        own, usual, length = inner.worth, outer.worth.usual, self._outline.length
        if own.variety < 0.8 or own.regularity < 0.6 or inner.score < 0.2 * outer.score:
            return False
        ends = [outer.rows[at][1] for at in outer.holders(inner)]
        straddling = sum(row[1] > end for row, end in zip(inner.rows, ends, strict=False))
        if outer.form == inner.form == "siblings" and (straddling or len(inner.rows) < 1.3 * len(outer.rows)):
            return False
        links = partial(self._outline.count, "link")
        if any(sum(map(size, inner.rows)) < 0.7 * sum(map(size, outer.rows)) for size in (length, links)):
            return False
        if inner.form == "table":
            return True
        if outer.form == "table":
            return False
        if outer.nodes[0].tag in ("table", "tr") and inner.nodes[0].tag != "tr":
            # A table's cells are records only in a calendar, or where each holds all that its row has.
            dated = sum(bool(self._outline.count("date", row)) for row in inner.rows)
            is_calendar = inner.form == "elements" and dated > 0.9 * len(inner.rows)
            return is_calendar and (own.usual & FACTS == {"date"} or own.usual >= usual)
        is_rich = own.columns > 1 or own.usual >= {"number", "words"} or own.usual >= usual | {"words"}
        # A heading may hold their date, unless every row has as many of them, as it has of its parts.
        is_uneven = len(set(Counter(outer.holders(inner)).values())) > 1 or len(inner.rows) > 3 * len(
            outer.rows
        )
        return own.usual >= usual - ({"date"} if is_uneven else set()) and (
            own.columns > 2 or (own.has_facts and is_rich)
        )

    def _are_records(self, outer: PageList, inner: PageList) -> bool:
        """Say whether a list's rows are records, of which the other list has the links or the cells."""
        if outer.form == "table":
            return inner.form != "table"
        dated = sum(
            bool(self._outline.count("date", (start, min(start + 4, end)))) for start, end in outer.rows
        )
        is_even = outer.worth.regularity > 0.6 and len(outer.rows) > 2
        return is_even and dated > 0.8 * len(outer.rows) and "date" not in inner.worth.usual


def _are_marked(nodes: list[Node]) -> bool:
    """Say whether the page's own markup makes each of these a record, whatever it holds."""
    shared = set(classes(nodes[0])).intersection(*map(classes, some_of(nodes)))
    return nodes[0].tag == "article" or (bool(shared) and nodes[0].tag not in ("p", "td"))


def _step(node: Node) -> str:
    return ".".join([tag(node), *classes(node)[:1]])


def _shape(node: Node) -> tuple[str, object]:
    inner = children(node)
    if node.tag == "tr":
        return _step(node), len(inner)
    return _step(node), inner[0].tag if inner and node.tag in ("p", "div") else None


def _starts_late(starts: list[Node]) -> bool:
    """Say whether what ends each run also stands before the first, and so is really its start."""

    def before(node: Node | None) -> object:
        while node is not None and (node := node.prev) is not None:
            if node.text().strip():
                return _shape(node) if node.is_element_node else "text"
        return None

    first, *others = map(before, starts[:10])
    return first is not None and 2 * others.count(first) > len(others)


def _tests(seed: PageList) -> list[str]:
    """Return conditions that might tell the seed's elements from others with the same tag."""
    if seed.form not in ("elements", "siblings"):
        return [""]
    some = some_of(seed.nodes)
    if _are_marked(seed.nodes):  # The first may be a header.
        own = set(classes(seed.nodes[0])).difference(*map(classes, seed.nodes[1:3]))
        return [
            "",
            *(f":not(.{name})" for name in sorted(own)),
            *[":not(:first-child)"] * bool(seed.worth.misfits),
        ]
    if some[0].tag == "tr":
        width = Counter(len(children(row)) for row in some).most_common(1)[0][0]
        return [
            "",
            f":has(> td:nth-child({width}))",
            f":not(:has(> :nth-child({width + 1})))",
            ":has(> td[colspan])",
        ]
    inner = Counter(step for node in some for step in set(map(_step, children(node))))
    usual = [step for step, n in inner.most_common(2) if n >= 0.6 * len(some) and step != "br"]
    return ["", *(f":has(> {step})" for step in usual), *[":has(a[href])"] * ("link" in seed.worth.usual)]
