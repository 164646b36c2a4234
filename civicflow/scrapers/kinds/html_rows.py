"""Read the rows of a web page, by the selectors that a source declares."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from civicflow.scrapers.fields import HtmlField, HtmlRows
from civicflow.scrapers.kinds.reading import BETWEEN_LINKS, Row, lacking, with_patterns
from civicflow.scrapers.pages import checks, forms, markup
from civicflow.scrapers.pages.html_table import GridRow, table_rows, visible_grid
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.pages.selectors import is_xpath, select, select_first, select_values
from civicflow.scrapers.pages.splitting import ancestors, holding, lines_of, outermost, split_rows
from civicflow.tables.columns import fold
from civicflow.tables.grid import Grid
from civicflow.tables.options import ReadOptions
from civicflow.tables.totals import without_totals

LINKS = "a, area, [onclick], [data-href], [data-url]"
NUMBERED = re.compile(r"column_\d+")
"""The name of a column that has no header."""
OPENS = re.compile(r"open\w*\(|location", re.I)
QUOTED_ADDRESS = re.compile(
    r"""(?<!\+)(?<!\+ )(['"])((?:https?://|\.{0,2}/(?=[\w.]))[^'"]*"""
    r"""|[^'"(),;]*\.(?:pdf|docx?|xlsx?|csv|zip|rtf|mp[34]|s?html?|aspx?|ashx|php|jsp|cfm|do)(?:\?[^'"]*)?)"""
    r"""\1(?!\s*\+)""",
    re.I,
)
"""An address in a script. One that the script goes on to add to is not known."""


@dataclass
class PageRow:
    """A record, and the element that it was read from."""

    node: Node
    values: Row = field(default_factory=dict)
    cells: Mapping[str, Node | None] = field(default_factory=dict)
    """A table row's cells, by header."""


def read_rows(
    page: Page, spec: HtmlRows, scope: Node | None = None, header: Sequence[str] = ()
) -> list[PageRow]:
    """Return the rows on the page, or within one of its elements. A bad page raises.

    `header` holds the names that the table had on the list's first page.
    """
    within = scope or page.root
    if spec.table:
        rows = _table_rows(page, within, spec, header)
    elif spec.split:
        rows = [PageRow(node) for node in split_rows(within, spec)]
    elif spec.rows:
        nodes = [node for node in select(within, spec.rows) if not is_furniture(node)]
        rows = [PageRow(node) for node in holding(nodes, spec.matching)]
    elif spec.empty and select_first(within, spec.empty):
        return []
    else:
        return _with_children(page, PageRow(within, read_whole_page(page, spec.fields)), spec)
    reader = FieldReader(page, rows[0].node if rows else within)
    for row in rows:
        row.values |= reader.values(row, spec.fields)
    found = [child for row in rows for child in _with_children(page, row, spec)]
    if spec.rows:
        # A heading above a blank row does not make it a record.
        outside = {name for name, field in spec.fields.items() if field.above or field.ancestor}
        outside = outside if len(outside) < len(spec.all_fields()) else set()
        found = [
            row for row in found if any(v is not None for n, v in row.values.items() if n not in outside)
        ]
        if not (found or scope) and any(row.node.tag != "tr" or row.node.css_first("td") for row in rows):
            raise page.fault(f"{spec.rows!r} matches, but none of the fields does")
        if len(found) > 2 and found[-1].node.tag == "tr" and not scope:
            found = _without_totals(page, found, spec)
    for number, row in enumerate(found, 1):
        if name := lacking(row.values, spec.fields):
            raise page.fault(f"row {number} lacks the required field {name!r}")
    if spec.distinct:
        firsts: dict[object, PageRow] = {}
        return [row for row in found if firsts.setdefault(tuple(row.values.items()), row) is row]
    return found


def read_whole_page(page: Page, fields: Mapping[str, HtmlField]) -> Row:
    """Return the fields of a page that is one row. Raise if it lacks them, or is an error page."""
    row = FieldReader(page, page.root).values(PageRow(page.root), fields)
    missing = [name for name, value in row.items() if value is None]
    name = lacking(row, fields)
    optional = all(field.required is False for field in fields.values())
    if missing and not name and ((len(missing) == len(row) and not optional) or checks.complaint(page)):
        name = missing[0]
    if name:
        raise page.fault(
            f"nothing matches the field {name!r} ({fields[name].selector or fields[name].label})"
        )
    return row


def _layout(spec: HtmlRows) -> ReadOptions:
    """Return the options that say where a table starts and ends. Only a source's own list has them."""
    return spec if isinstance(spec, ReadOptions) else ReadOptions()


def _without_totals(page: Page, rows: list[PageRow], spec: HtmlRows) -> list[PageRow]:
    cells = [[cell.text().strip() for cell in row.node.iter() if cell.tag in ("td", "th")] for row in rows]
    kept = without_totals(Grid.from_rows(cells), _layout(spec), None, page.remarks.notes)
    return [rows[line - 1] for line in kept.lines]


def _with_children(page: Page, row: PageRow, spec: HtmlRows) -> list[PageRow]:
    """Return a record for each child. A row without children stays, with their columns empty."""
    if not spec.children:
        return [row]
    children = [child.values for child in read_rows(page, spec.children, row.node)]
    return [PageRow(row.node, row.values | child) for child in children] or [
        PageRow(row.node, dict.fromkeys(spec.children.all_fields()) | row.values)
    ]


def _table_rows(page: Page, scope: Node, spec: HtmlRows, header: Sequence[str]) -> list[PageRow]:
    """Return the rows of all the tables that match, which must be parts of one list."""
    assert spec.table
    matches = select(scope, spec.table)
    tables = [node for node in matches if node.tag == "table"]
    tables = outermost(tables or [table for node in outermost(matches) for table in node.css("table")])
    found: list[PageRow] = []
    names: list[str] = []
    for table in tables:
        notes: list[str] = []
        read = table_rows(
            table,
            _layout(spec),
            notes=notes,
            names=names or header,
            continues=not names,
            hidden_rows=spec.hidden_rows,
        )
        rows = [PageRow(row.node, dict(row.texts), row.cells) for row in read]
        page.remarks.notes += [note for note in notes if not (spec.subheadings and "spans the table" in note)]
        if rows and names and not are_one_header(names, list(rows[0].cells)):
            raise page.fault(f"{len(tables)} tables match {spec.table!r}, and their headers differ")
        if rows and not names:
            names = list(rows[0].cells)
        spelt = {fold(name): name for name in names}
        for row in rows if found else ():
            row.values = dict.fromkeys(names) | {spelt.get(fold(n), n): v for n, v in row.values.items()}
        found += _under_subheadings(table, rows, spec.subheadings) if spec.subheadings else rows
    return [row for row in found if holding([row.node], spec.matching)]


def are_one_header(names: Sequence[str], others: Sequence[str]) -> bool:
    """Say whether two tables' columns are the same, or share most of their names."""
    first, second = (
        {fold(name) for name in part if not NUMBERED.fullmatch(name)} for part in (names, others)
    )
    return names == others or 2 * len(first & second) > max(len(first), len(second))


def _under_subheadings(table: Node, rows: list[PageRow], name: str) -> list[PageRow]:
    by_node, found, heading = {row.node.mem_id: row for row in rows}, [], None
    for line in visible_grid(table, hidden_rows=True)[0]:
        if words := subheading(line):
            heading = words
        elif row := by_node.get(line.node.mem_id):
            row.values[name] = heading
            found.append(row)
    return found


def subheading(line: GridRow) -> str | None:
    """Return the text of a table's row that has only one cell filled, and no link."""
    filled = {
        cell.mem_id: words for cell, words in zip(line.cells, line.texts, strict=True) if cell and words
    }
    return next(iter(filled.values())) if len(filled) == 1 and not link_targets(line.node) else None


def is_furniture(row: Node) -> bool:
    """Say whether a row is a table's header, or a notice or pager across it."""
    if row.tag != "tr":
        return False
    cells = [cell for cell in row.iter() if cell.tag in ("td", "th")]
    if len(cells) == 1 and (cells[0].attrs.get("colspan") or "1") != "1":
        return True
    outer = markup.enclosing(row, "tr")
    return (len(cells) > 1 and all(cell.tag == "th" for cell in cells)) or bool(
        outer and outer.css_first("td[colspan] > table") and is_furniture(outer)
    )


def link_targets(scope: Node) -> list[str]:
    """Return where the links in an element lead, as they are written, and each only once."""
    return list(dict.fromkeys(target for node in scope.css(LINKS) for target in own_link_targets(node)))


def own_link_targets(node: Node) -> list[str]:
    """Return where a click on this very element leads, by its address or by its script."""
    attributes, is_link = node.attributes, node.tag in ("a", "area")
    if node.tag == "a" and _shows_nothing(node):
        return []
    written = (is_link and forms.href(node)) or attributes.get("data-href") or attributes.get("data-url")
    script = f"{attributes.get('href') if is_link and not written else ''} {attributes.get('onclick') or ''}"
    # Beside a real link, a script that opens nothing only reports the click.
    if not script.strip() or forms.postback(node) or (written and not OPENS.search(script)):
        return [written] if written else []
    quoted = (found[2].replace("\\/", "/") for found in QUOTED_ADDRESS.finditer(script))
    return [*filter(None, [written]), *quoted]


def _shows_nothing(link: Node) -> bool:
    """Say whether a link is an editor's leftover. An empty one with a class or a title may be an icon."""
    is_bare = link.attributes.keys() <= {"href", "target", "rel"}
    return is_bare and not link.text().strip() and not link.css_first(":not(a, br, font, b, strong, u)")


class FieldReader:
    """Reads fields from the rows of one tree. It keeps what it has looked up outside the rows."""

    def __init__(self, page: Page, any_node: Node) -> None:
        root = any_node.parser.root
        assert root is not None
        self._page, self._root = page, root
        self._matches: dict[str, dict[int, Node]] = {}
        self._places: dict[tuple[str, bool], list[int]] = {}

    def values(self, row: PageRow, fields: Mapping[str, HtmlField]) -> Row:
        return with_patterns(self._page, {name: self._value(row, f) for name, f in fields.items()}, fields)

    def _value(self, row: PageRow, field: HtmlField) -> str | None:
        """Return None when there is no such element, and an empty text when it is blank."""
        if (scope := self._scope(row, field)) is None:
            return None
        selector, takes_all = field.selector, field.links or field.join is not None
        if selector and not takes_all and not is_xpath(selector):
            return None if (node := scope.css_first(selector)) is None else self._read(node, field)
        matches = select_values(scope, selector) if selector else [scope]
        values = [self._read(match, field) for match in (matches if takes_all else matches[:1])]
        present = [value for value in values if value is not None]
        if field.links:
            return (field.join or BETWEEN_LINKS).join(dict.fromkeys(present)) or None
        return (field.join or "").join(filter(None, present)) if present else None

    def _read(self, match: Node | tuple[str | None, str], field: HtmlField) -> str | None:
        if isinstance(match, tuple):
            return self._attribute(*match) if match[0] else " ".join(match[1].split())
        if field.line:
            lines = lines_of(match)
            if len(lines) < field.line:
                return None
            match = lines[field.line - 1]
        if field.label:
            return markup.labelled(match, field.label)
        if field.links:
            addresses = dict.fromkeys(map(self._page.address, link_targets(match)))
            return (field.join or BETWEEN_LINKS).join(addresses) or None
        if field.attr:
            return (
                self._attribute(field.attr, match.attrs[field.attr] or "")
                if field.attr in match.attrs
                else None
            )
        return markup.text(match)

    def _attribute(self, name: str | None, value: str) -> str:
        return self._page.address(value) if value and name in ("href", "src") else value

    def _scope(self, row: PageRow, field: HtmlField) -> Node | None:
        if field.column:
            if field.column in row.cells:
                return row.cells[field.column]
            cells = {fold(name): cell for name, cell in row.cells.items()}
            return cells.get(fold(field.column))
        if field.ancestor:
            matches = self._matching(field.ancestor)
            return next((outer for outer in ancestors(row.node) if outer.mem_id in matches), None)
        if field.above:
            key = field.above, bool(field.attr or field.links)
            if key not in self._places:  # A blank heading is passed over, unless its markup is what is read.
                matches = self._matching(field.above)
                self._places[key] = sorted(
                    self._order[id] for id in matches if key[1] or markup.text(matches[id])
                )
            places = self._places[key]
            before = bisect_left(places, self._order[row.node.mem_id])
            return self._in_order[places[before - 1]] if before else None
        return row.node

    def _matching(self, selector: str) -> dict[int, Node]:
        if selector not in self._matches:
            self._matches[selector] = {node.mem_id: node for node in select(self._root, selector)}
        return self._matches[selector]

    @cached_property
    def _in_order(self) -> list[Node]:
        return list(self._root.traverse())

    @cached_property
    def _order(self) -> dict[int, int]:
        return {node.mem_id: place for place, node in enumerate(self._in_order)}
