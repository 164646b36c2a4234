"""Rows from a web page, by declared selectors."""

import re
from collections.abc import Mapping

from civicflow.scrapers.fields import HtmlField, HtmlRows
from civicflow.scrapers.kinds.reading import ListPage, Row, lacking, refined, stated_total
from civicflow.scrapers.options import HtmlSource
from civicflow.scrapers.pages import checks, markup
from civicflow.scrapers.pages.html_table import table_rows
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.page import Page

ANCESTORS = re.compile(r"([^,()\[\]]*[^\s>,()\[\]])[\s>]+[^\s>,]+")


class HtmlReader:
    def __init__(self, source: HtmlSource) -> None:
        self._source = source

    def listing(self, page: Page, *, may_end: bool) -> ListPage:
        source = self._source
        found = _rows(page, source)
        stated = page.tree.css_first(source.expect.total) if source.expect.total else None
        total = stated_total(markup.text(stated)) if stated else None
        if not found:
            sure = total == 0 or _rightly_empty(page, source)
            if not sure and (not may_end or source.empty or checks.complaint(page, checks.TROUBLE)):
                raise page.fault(_nothing_matches(source))
            return ListPage([], [], total, in_doubt=not sure)
        if not source.expect.require and checks.is_error_page(page):
            raise page.fault("it is an error page")
        for selector in source.expect.require:
            page.all(selector)
        link = source.detail and source.detail.link
        links = [page.follow(a) if link and (a := node.css_first(link)) else None for node, _ in found]
        return ListPage([row for _, row in found], links, total)

    def detail(self, page: Page) -> list[Row]:
        detail = self._source.detail
        assert detail
        for selector in detail.require:
            page.all(selector)
        if not detail.require and checks.is_error_page(page):
            raise page.fault("it is an error page")
        shared = _whole_page(page, detail.fields) if detail.fields else {}
        if not detail.children:
            return [shared]
        children = _rows(page, detail.children)
        if not (children or _rightly_empty(page, detail.children) or (shared and not detail.children.empty)):
            raise page.fault(_nothing_matches(detail.children))
        return [shared | child for _, child in children]

    def awaited(self, *, detail: bool) -> tuple[str, ...]:
        if not (detail and (spec := self._source.detail)):
            return _sign_of(self._source)
        return (*spec.require, *_sign_of(HtmlRows(fields=spec.fields) if spec.fields else spec.children))


def _sign_of(spec: HtmlRows | None) -> tuple[str, ...]:
    """A selector that matches once a page has drawn its rows, or has said that it has none."""
    if spec is None:
        return ()
    rows = spec.rows or (spec.table and f":is({spec.table}) td")
    signs = [rows] if rows else [field.css for field in spec.fields.values()]
    selector = ", ".join(filter(None, [*signs, spec.empty])) if any(signs) else ""
    return (selector,) if selector and "lexbor" not in selector else ()


def _rows(page: Page, spec: HtmlRows) -> list[tuple[Node, Row]]:
    if spec.table:
        tables = [table for table in page.tree.css(spec.table) if table.tag == "table"]
        tables = tables or page.tree.css(f":is({spec.table}) table")
        found = [
            (node, cells | _read(page, node, spec.fields))
            for table in tables[:1]
            for node, cells, _ in table_rows(table, notes=page.remarks.notes)
        ]
        if len([table for table in tables if not markup.enclosing(table, "table")]) > 1:
            raise page.fault(f"{len(tables)} tables match {spec.table!r}, not one")
    elif spec.rows:
        nodes = [node for node in page.tree.css(spec.rows) if not _is_furniture(node)]
        found = [(node, _read(page, node, spec.fields)) for node in nodes]
        found = [(node, row) for node, row in found if any(value is not None for value in row.values())]
        if nodes and not found and any(node.tag != "tr" or node.css_first("td") for node in nodes):
            raise page.fault(f"{spec.rows!r} matches, but none of the fields does")
    elif spec.empty and page.tree.css_first(spec.empty):
        return []
    else:
        return [(page.root, _whole_page(page, spec.fields))]
    for number, (_, row) in enumerate(found, 1):
        if name := lacking(row, spec.fields):
            raise page.fault(f"row {number} lacks the required field {name!r}")
    return found


def _is_furniture(row: Node) -> bool:
    """A table's header, or a notice or pager across it."""
    if row.tag != "tr":
        return False
    cells = [cell for cell in row.iter() if cell.tag in ("td", "th")]
    if len(cells) == 1 and (cells[0].attrs.get("colspan") or "1") != "1":
        return True
    outer = markup.enclosing(row, "tr")
    return (len(cells) > 1 and all(cell.tag == "th" for cell in cells)) or bool(
        outer and outer.css_first("td[colspan] > table") and _is_furniture(outer)
    )


def _whole_page(page: Page, fields: Mapping[str, HtmlField]) -> Row:
    row = _read(page, page.root, fields)
    missing = [name for name, value in row.items() if value is None]
    name = lacking(row, fields)
    optional = all(field.required is False for field in fields.values())
    if missing and not name and ((len(missing) == len(row) and not optional) or checks.complaint(page)):
        name = missing[0]
    if name:
        raise page.fault(f"nothing matches the field {name!r} ({fields[name].css or fields[name].label})")
    return row


def _read(page: Page, scope: Node, fields: Mapping[str, HtmlField]) -> Row:
    return {name: refined(_value(page, scope, field), field) for name, field in fields.items()}


def _value(page: Page, scope: Node, field: HtmlField) -> str | None:
    """None when there is no such element, and empty when it is blank."""
    if field.css and field.join is None:
        nodes = [node] if (node := scope.css_first(field.css)) else []
    else:
        nodes = scope.css(field.css) if field.css else [scope]
    if field.label:
        values = [markup.labelled(node, field.label) for node in nodes]
    elif field.attr:
        values = [node.attrs.get(field.attr) or "" for node in nodes if field.attr in node.attrs]
        if field.attr in ("href", "src"):
            values = [value and page.address(value) for value in values]
    else:
        values = [markup.text(node) for node in nodes]
    present = [value for value in values if value is not None]
    return (field.join or "").join(present) if present else None


def _rightly_empty(page: Page, spec: HtmlRows) -> bool:
    if spec.empty:
        return page.tree.css_first(spec.empty) is not None
    if checks.complaint(page):
        return False
    ancestors = ANCESTORS.fullmatch(spec.rows or "")
    holder = spec.table or (ancestors and ancestors[1].removesuffix("tbody").rstrip(" >+~"))
    return bool(holder and page.tree.css_first(holder)) or checks.says_no_results(page)


def _nothing_matches(spec: HtmlRows) -> str:
    return f"nothing matches {spec.rows or spec.table!r}"
