"""Finding a page's main list: a table of data, or a repeated block."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from civicflow.drafting.fields import fields_of
from civicflow.drafting.selectors import ancestors, children, classes, selecting, selecting_one, tag
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.html_table import table_rows
from civicflow.scrapers.pages.markup import Node
from civicflow.tables.columns import distinct_names

FRAME = re.compile(
    r"(?<![a-z])(nav(bar|igation)?|menu|footer|breadcrumbs?|pag(er|ination)|contentinfo)(?![a-z])", re.I
)
BESIDE = re.compile(r"aside|header$|sidebar|widget|cookie|related|carousel|facet|complementary|banner", re.I)
LAYOUT = re.compile(r"(^|[-_])(has|with|no|layout)[-_]")
NEVER_ROWS = {"head", "nav", "footer", "select", "svg", "noscript", "thead", "tfoot"}
COMPARED, DEEPEST = 60, 80
"""The rows of a list that are compared, and how far down a page is searched."""


@dataclass(frozen=True)
class Found:
    keys: dict[str, Any]
    """`table`, or `rows` and `fields`."""
    rows: list[Node]
    worth: float

    @property
    def css(self) -> str:
        """What matches the rows."""
        return self.keys.get("rows") or f"{self.keys['table']} > tbody > tr"


def main_list(root: Node) -> Found | None:
    """The list with the most distinct values, outside the frame that every page of the site has."""
    groups = [(worth, group) for group in _groups([root], 0) if (worth := _worth(group))]
    found = list(_tables(root))
    for worth, group in sorted(groups, key=lambda pair: -pair[0])[:5]:
        if block := _block(root, _innermost(group), worth):
            found.append(block)
            break
    return max(found, key=lambda candidate: candidate.worth, default=None)


def _tables(root: Node) -> Iterator[Found]:
    """Tables with one header are parts of one list."""
    alike: dict[object, list[Node]] = defaultdict(list)
    for table in filter(_holds_data, root.css("table")):
        headed = _header(table)
        alike[tuple(headed) if headed and _lines(table)[0].css_first("th") else table.mem_id].append(table)
    for tables in alike.values():
        header, css = _header(tables[0]), selecting(root, tables)
        if header and (len(tables) == 1 or not css):
            rows = [row.node for row in table_rows(tables[0])]
            keys: dict[str, Any] = {"table": selecting_one(root, tables[0])}
        else:
            rows = [row for table in tables for row in _lines(table)[bool(header) :]]
            names = distinct_names(header or [""] * max(len(children(row)) for row in rows))
            fields = {name: {"css": f"tr > :nth-child({n}):is(td, th)"} for n, name in enumerate(names, 1)}
            if not any(row.css_first("th, table") for row in rows) and not markup.enclosing(tables[0], "td"):
                fields = {name: {"css": f"td:nth-child({n})"} for n, name in enumerate(names, 1)}
            keys = {"rows": f"{css or selecting_one(root, tables[0])} > tbody > tr", "fields": fields}
        cells = [{str(n): markup.text(c) for n, c in enumerate(children(row))} for row in rows[:COMPARED]]
        if len(rows) >= (1 if header else 3) and (worth := _weighed(rows, cells)):
            yield Found(keys, rows, (3 if header else 1) * worth)


def _lines(table: Node) -> list[Node]:
    """Its own rows of several cells."""
    parts = [part for part in children(table) if part.tag in ("thead", "tbody")]
    return [row for part in parts for row in children(part) if len(children(row)) > 1]


def _holds_data(table: Node) -> bool:
    lines = _lines(table)
    if len(lines) < 2 or table.attrs.get("role") == "presentation" or markup.enclosing(table, *NEVER_ROWS):
        return False
    if all([cell.tag for cell in children(row)] == ["th", "td"] for row in lines):
        return False  # The labels and values of one record.
    if all(markup.text(children(row)[0]).endswith(":") for row in lines):
        return False
    return not any(len(row.css("tr")) > 2 for row in lines[:3])


def _header(table: Node) -> list[str] | None:
    """The first row's words if it names the columns. To take data for a header would lose a record."""
    first, *rest = _lines(table)
    cells = [cell for cell in children(first) if markup.text(cell)]
    words = [markup.text(cell) for cell in children(first)]

    def stressed(row: Node) -> bool:
        return all(cell.css_first("b, strong") for cell in children(row) if markup.text(cell))

    below = zip(*([_is_figure(markup.text(cell)) for cell in children(row)] for row in rest), strict=False)
    named = " ".join(node.attrs.get("class") or "" for node in (first, *cells[:1]))
    is_header = (
        (first.parent is not None and first.parent.tag == "thead")
        or all(cell.tag == "th" for cell in cells)
        or re.search("head|hdr", named, re.I)
        or (stressed(first) and not stressed(rest[0]))
        or (not any(re.search(r"\d", word) for word in words) and len(rest) > 1 and any(map(all, below)))
    )
    return words if is_header else None


def _is_figure(text: str) -> bool:
    return 2 * sum(map(str.isdigit, text)) > sum(map(str.isalnum, text))


def _groups(parents: Sequence[Node], depth: int) -> Iterator[list[Node]]:
    """Every set of elements that play one part. Cards in several rows of a grid are one set."""
    for group in _parts(parents) if depth < DEEPEST else ():
        is_cell = group[0].tag in ("td", "th", "tr", "tbody")
        if len(group) > len(parents) and (not is_cell or (group[0].tag == "tr" and len(parents) == 1)):
            yield group
        if not (group[0].tag == "table" and all(map(_holds_data, group))):
            yield from _groups(group, depth + 1)
    if len(parents) in (2, 3, 4) and depth < DEEPEST and len({len(p.text()) // 50 for p in parents}) > 1:
        # They may be no rows at all, but the page's columns, with a list in one of them.
        largest = max(parents, key=lambda parent: len(parent.text()))
        if len(largest.text()) > 0.6 * sum(len(parent.text()) for parent in parents):
            yield from _groups([largest], depth + DEEPEST // 8)


def _parts(parents: Sequence[Node]) -> list[list[Node]]:
    nodes = [node for parent in parents for node in children(parent) if node.tag not in NEVER_ROWS]
    steps = [[f"{tag(node)}.{name}" for name in classes(node)] or [tag(node)] for node in nodes]
    counts = Counter(step for own in steps for step in own)
    parts = defaultdict(list)
    for node, own in zip(nodes, steps, strict=True):
        if node.text().strip():
            parts[max(own, key=counts.__getitem__)].append(node)
    return list(parts.values())


def _cells(row: Node) -> dict[str, str]:
    """Its pieces of text, by where they stand."""
    cells: dict[str, str] = {}
    ahead = [("", row)]
    while ahead and len(cells) < 200:
        path, node = ahead.pop()
        if own := node.text(deep=False).strip():
            cells[path] = own
        places = Counter[str]()
        for child in children(node):
            places[tag(child)] += 1
            ahead.append((f"{path}/{child.tag}{places[tag(child)]}", child))
    return cells


def _columns(cells: Sequence[dict[str, str]], filled: float) -> list[list[str]]:
    """The places that most rows fill, and not all alike."""
    columns = defaultdict(list)
    for row in cells:
        for place, value in row.items():
            columns[place].append(value)
    return [
        values
        for values in columns.values()
        if len(values) >= filled * len(cells) and len(set(values)) >= min(2, len(cells))
    ]


def _worth(group: list[Node]) -> float:
    cells = [_cells(row) for row in group[:COMPARED]]
    columns = len(_columns(cells, 0.6))
    if columns < 2 and not (len(group) >= 4 and group[0].tag in ("li", "dt")):
        return 0
    # Rows have one build. The sections of a page, or paragraphs with a link here and there, have not.
    regular = sum(map(len, _columns(cells, 0.6))) / max(sum(map(len, _columns(cells, 0))), 1)
    return _weighed(group, cells) * regular * (0.3 if len(group) == 2 or _are_parts(group) else 1)


def _weighed(rows: Sequence[Node], cells: Sequence[dict[str, str]]) -> float:
    columns = _columns(cells, 0.6)
    worth = sum(len(set(values)) for values in columns) * len(rows) / len(cells)
    weight = 1 if len(columns) > 1 else 0.1
    for node in [rows[0], *ancestors(rows[0])]:
        if node.tag in ("main", "body"):
            break
        words = " ".join(node.attrs.get(name) or "" for name in ("id", "role", "class")).split()
        names = [name for name in [tag(node), *words] if not LAYOUT.search(name)]
        if any(map(FRAME.search, names)) and not node.css_first("h1, main"):
            return 0
        if any(map(BESIDE.search, names)) and not node.css_first("h1, main"):
            weight = 0.02 if len(columns) > 2 else 0
    return worth * weight


def _are_parts(group: Sequence[Node]) -> bool:
    """Whether these are the parts of larger records: labels with their values, or unlike halves."""
    nodes = group[:COMPARED]
    columns = _columns([_cells(node) for node in nodes], 0.85)
    parents = len({node.parent.mem_id for node in nodes if node.parent})
    if parents < 2 or not columns:
        return False
    mixed = any(0.2 < sum(map(_is_figure, values)) / len(values) < 0.8 for values in columns)
    cycles = any(len(set(values)) <= len(nodes) / parents + 1 for values in columns)
    return len(columns) < 2 or (len(columns) == 2 and (cycles or mixed))


def _innermost(group: list[Node]) -> list[Node]:
    """The cards themselves, where these are the rows of a grid or the sections of a list."""
    inner, size = group, sum(len(markup.text(node)) for node in group)
    while parts := _parts(inner):
        inner = max(parts, key=lambda part: sum(len(node.text()) for node in part))
        if sum(len(markup.text(node)) for node in inner) < 0.7 * size or inner[0].tag in ("td", "dd"):
            break
        if len(inner) > len(group):
            if _are_parts(inner) or not _worth(inner):
                break
            group = inner
    return group


def _block(root: Node, rows: list[Node], worth: float) -> Found | None:
    # Empty blocks, such as spacers, are matched too, and give no record.
    blanks = [n for n in children(rows[0].parent or root) if n.tag == rows[0].tag and not n.text().strip()]
    css = selecting(root, rows) or selecting(root, rows + blanks)
    if css and (heads := [name for name in classes(rows[0]) if re.search("head|hdr", name, re.I)]):
        rest = [row for row in rows if heads[0] not in classes(row)]
        css, rows = (f"{css}:not(.{heads[0]})", rest) if len(rest) > len(rows) / 2 else (css, rows)
    fields = fields_of(rows[:COMPARED]) if css else {}
    return Found({"rows": css, "fields": fields}, rows, worth) if fields else None
