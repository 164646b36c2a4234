"""Cut a page's elements into the rows that a source would make of them."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise

from civicflow.drafting.dates import DATE, WEEKDAY
from civicflow.drafting.html.calendars import is_calendar
from civicflow.drafting.html.outline import WORDS, Gap, Outline, Span
from civicflow.drafting.html.page_list import Form
from civicflow.drafting.html.selectors import (
    HEADINGS,
    children,
    classes,
    tag,
)
from civicflow.errors import InputError
from civicflow.scrapers.kinds.html_rows import NUMBERED, are_one_header, is_furniture
from civicflow.scrapers.pages.html_table import TableRow, table_rows
from civicflow.scrapers.pages.markup import INLINE, Node
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.pages.splitting import ancestors, runs, text_lines

CUTS: dict[Form, Gap] = {"lines": Gap.BREAK, "blank-lines": Gap.EDGE, "rules": Gap.RULE}


class RowSplitter:
    """Splits elements into rows as a run would, and remembers what it has read of the page."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._tables: dict[int, list[TableRow]] = {}
        self._names: dict[int, list[str]] = {}
        self._matches: dict[str, list[Node]] = {}

    def select(self, selector: str) -> list[Node]:
        if selector not in self._matches:
            self._matches[selector] = select(self._outline.root, selector)
        return self._matches[selector]

    def _table(self, table: Node) -> list[TableRow]:
        if table.mem_id not in self._tables:
            self._tables[table.mem_id] = []
            is_layout = any(len(inner.css("tr")) > 2 for inner in table.css("table")[1:2])
            if not is_layout or any(part.tag == "thead" for part in children(table)):
                with suppress(InputError):
                    self._tables[table.mem_id] = table_rows(table)
        return self._tables[table.mem_id]

    def header(self, table: Node) -> tuple[str, ...]:
        """Return the names of a table's columns, if most of them have one."""
        names = tuple(rows[0].texts) if (rows := self._table(table)) else ()
        named = [name for name in names if not NUMBERED.fullmatch(name) and len(name) < 80]
        is_header = len(named) > 1 and not any(map(DATE.search, names))
        return names if is_header and not is_calendar(table) else ()

    def column_names(self, inner: Node) -> list[str]:
        """Return what the table around an element calls its columns, whether or not in a proper header."""
        table = next((node for node in ancestors(inner) if node.tag == "table"), None)
        if table is None:
            return []
        if table.mem_id not in self._names:
            spans = (map(self._outline.span, children(row)) for row in table.css("tr")[:2])
            rows = (list(filter(None, map(self._outline.text, cells))) for cells in spans)
            names = next((texts for texts in rows if len(texts) > 1), [])
            are_names = all(
                WORDS.match(name) and len(name) < 120 and not (DATE.search(name) or WEEKDAY.fullmatch(name))
                for name in names
            )
            self._names[table.mem_id] = names if are_names else []
        return self._names[table.mem_id]

    def rows(self, form: Form, nodes: list[Node]) -> tuple[list[Span], dict[str, str]]:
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
            fitting = tables if tables and is_one and self.header(tables[0]) else []
            rows = [outline.span(row.node) for table in fitting for row in self._table(table)]
        elif form == "elements":
            rows = [outline.span(node) for node in nodes if not is_furniture(node)]
        elif form == "siblings":
            rows, options = self.runs(nodes)
        else:
            rows = self._lines(form, nodes)
        return sorted(row for row in rows if row[0] < row[1]), options

    def runs(self, starts: list[Node]) -> tuple[list[Span], dict[str, str]]:
        outline, found = self._outline, runs(starts)
        parents = {node.parent.mem_id for node in starts if node.parent}
        longer = sum(any(node.text().strip() for node in run[1:]) for run in found)
        if longer < 0.6 * len(found) or len(starts) < 2 * len(parents):
            return [], {}
        # A rare heading ends a record, and so does what follows only the last one.
        kinds = [
            {step_of(node): node for node in run[1:] if node.text().strip() and node.is_element_node}
            for run in found
        ]
        counts = Counter(step for own in kinds for step in own)
        ends = [step for step, n in counts.items() if step[:2] in HEADINGS and 2 * n < len(found)]
        ends += [s for s in kinds[-1] if counts[s] == 1 and len(found) > 3 and kinds[-1][s].tag not in INLINE]
        # What seldom stands in a run, and then last and with a date, heads the records that follow.
        lasts = [next((n for n in run[:0:-1] if n.text().strip()), run[0]) for run in found]
        dated = Counter(
            step_of(n) for n in lasts if n.is_element_node and len(n.text()) < 60 and DATE.search(n.text())
        )
        ends += [
            step
            for step, n in dated.items()
            if n == counts[step] < 0.4 * len(found) and step != step_of(starts[0])
        ]
        until = ", ".join(dict.fromkeys(ends))
        if starts[0].tag not in HEADINGS and any(step[:2] in HEADINGS for step in counts.keys() - ends):
            return [], {}  # The headings are where these records start.
        rows = []
        for run in runs(starts, self.select(until)) if until else found:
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


def step_of(node: Node) -> str:
    """Return an element's tag and first class, as one step of a selector."""
    return ".".join([tag(node), *classes(node)[:1]])


def shape_of(node: Node) -> tuple[str, object]:
    """Return what the first elements of like records have in common."""
    inner = children(node)
    if node.tag == "tr":
        return step_of(node), len(inner)
    return step_of(node), inner[0].tag if inner and node.tag in ("p", "div") else None
