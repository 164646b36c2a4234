"""Find the lists that a page may hold, and rank them.

Elements that repeat suggest a list. The selectors that would match them are then tried, since a selector
may rightly take in more, such as the same list under another heading.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from heapq import nlargest
from itertools import pairwise
from typing import Any

from civicflow.drafting.dates import date_pattern
from civicflow.drafting.html.calendars import weeks_and_days
from civicflow.drafting.html.nested_lists import compared, loses_records, mixes
from civicflow.drafting.html.outline import BESIDE_MAIN, IN_FRAME, Outline, Span
from civicflow.drafting.html.page_list import Form, PageList
from civicflow.drafting.html.row_splitting import CUTS, RowSplitter, shape_of, step_of
from civicflow.drafting.html.scoring import score_rows
from civicflow.drafting.html.selectors import HEADINGS, children, classes, is_by_position, selectors_for
from civicflow.drafting.lists import some_of
from civicflow.scrapers.kinds.html_rows import are_one_header
from civicflow.scrapers.pages.markup import INLINE, Node
from civicflow.scrapers.pages.splitting import holding, outermost

PLAINNESS: dict[Form, float] = {
    "table": 1.4,
    "elements": 1,
    "siblings": 0.85,
    "rules": 0.85,
    "blank-lines": 0.8,
    "lines": 0.7,
}
"""Of two ways to read the same rows, the plainer is taken."""
NUMBER_FORMS = [r"\d", r"\d+/\d+/\d+", r"\d-\d", r"\d{4}", r"\d{5}"]
TRIED = 24
"""Selectors are tried for so many of the likeliest lists."""


class ListFinder:
    """Finds and ranks the lists on one page."""

    def __init__(self, outline: Outline, example: str | None = None) -> None:
        """With an `example`, only lists that have this text in a row are found."""
        self._outline = outline
        self._example = (outline.places_of(example) or [-1]) if example else []
        weights = [outline.pieces[at].weight for at in self._example if at >= 0]
        self._full_weight = max(weights, default=1)
        self._splitter = RowSplitter(outline)
        self._weeks_and_days = weeks_and_days(outline.root)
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
        for candidate in sorted(compared(self._outline, found), key=lambda candidate: -candidate.score):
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
        nodes = holding(self._splitter.select(selector), keys.get("matching") if form == "siblings" else None)
        rows, _ = self._splitter.rows(form, outermost(nodes))
        if (pattern := keys.get("matching")) and form != "siblings":
            rows = [row for row in rows if re.search(pattern, self._outline.text(row))]
        if not rows:
            return None
        worth = score_rows(self._outline, rows, is_table=form == "table", full=IN_FRAME)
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
            starts[path, shape_of(node)].append(node)
            if node.tag == "table" and (header := self._splitter.header(node)):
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

    def _judge(self, form: Form, nodes: list[Node]) -> PageList | None:
        """Return the list that these elements give, without stray rows that a pattern tells apart."""
        key = form, tuple(node.mem_id for node in nodes)
        if key not in self._judged:
            rows, options = self._splitter.rows(form, nodes)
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
                    rows, options = self._splitter.runs(holding(found.nodes, pattern))
                else:
                    every = self._splitter.rows(found.form, found.nodes)[0]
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
            if 3 < len(starts) < 0.7 * len(nodes) and (found := self._splitter.runs(starts))[0]:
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
        if form == "elements" and nodes[-1].tag == "td" and self._splitter.column_names(nodes[-1]):
            return None  # A cell under a column's name is a field.
        if nodes[-1].mem_id in self._weeks_and_days:
            return None
        worth = score_rows(self._outline, rows, is_table=form == "table", full=self._full_weight)
        score = worth.score * PLAINNESS[form] * (0.99 if "matching" in options else 1)
        score *= 0.99 if nodes[0].tag == "body" else 1
        if form == "siblings" and nodes[0].tag not in (*HEADINGS, "dt"):
            score *= 0.3 if _starts_late(nodes) else 0.7 if nodes[0].tag in INLINE else 1
        elif form == "elements" and nodes[0].tag in INLINE and not _are_marked(nodes):
            score *= 0.7
        elif form != "table" and self._breaks_tables(form, nodes, rows):
            score *= 0.3
        found = PageList(form, nodes, rows, worth, score, options=options)
        return replace(found, score=score * (2.5 if found.is_itemised else 1)) if score else None

    def _breaks_tables(self, form: Form, nodes: list[Node], rows: list[Span]) -> bool:
        """Say whether these rows cut across a table that names its columns, or join tables of other names."""
        names = self._splitter.column_names
        if form in CUTS:
            inner = self._outline.pieces[rows[len(rows) // 2][0]].node
            return bool(names(inner)) and not names(nodes[0])
        if form == "elements" and nodes[-1].tag == "tr":
            headers = list(filter(None, map(names, some_of(nodes))))
            return not all(are_one_header(headers[0], other) for other in headers)
        return False

    def _with_selector(self, seed: PageList) -> PageList | None:
        """Return the best list that a selector for the seed's elements gives."""
        wanted, best = {node.mem_id for node in seed.nodes}, None
        selectors = list(selectors_for(seed.nodes, _tests(seed)))
        if seed.form == "table":
            names = [name for name in self._splitter.header(seed.nodes[0]) if re.fullmatch(r'[^"\d]+', name)]
            by_header = [f'//table[*/tr/*[normalize-space()="{name}"]]' for name in names[:4]]
            at = next((n for n, s in enumerate(selectors) if not re.match(r"table[.#]", s)), 0)
            selectors[at:at] = by_header
        for selector in dict.fromkeys(selectors):
            nodes = self._splitter.select(selector)
            if sum(node.mem_id in wanted for node in nodes) < 0.6 * len(wanted):
                continue
            if seed.form in CUTS or seed.form == "table":
                nodes = outermost(nodes)
            found = self._judge(seed.form, nodes)
            if (
                found
                and not loses_records(self._outline, found, seed)
                and not mixes(self._outline, found, seed)
            ):
                score = found.score * (0.8 if is_by_position(selector) else 0.995 if ":" in selector else 1)
                if not best or score > best.score * 1.001:
                    best = replace(found, selector=selector, score=score)
        return best


def _are_marked(nodes: list[Node]) -> bool:
    """Say whether the page's own markup makes each of these a record, whatever it holds."""
    shared = set(classes(nodes[0])).intersection(*map(classes, some_of(nodes)))
    return nodes[0].tag == "article" or (bool(shared) and nodes[0].tag not in ("p", "td"))


def _starts_late(starts: list[Node]) -> bool:
    """Say whether what ends each run also stands before the first, and so is really its start."""

    def before(node: Node | None) -> object:
        while node is not None and (node := node.prev) is not None:
            if node.text().strip():
                return shape_of(node) if node.is_element_node else "text"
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
    inner = Counter(step for node in some for step in set(map(step_of, children(node))))
    usual = [step for step, n in inner.most_common(2) if n >= 0.6 * len(some) and step != "br"]
    return ["", *(f":has(> {step})" for step in usual), *[":has(a[href])"] * ("link" in seed.worth.usual)]
