"""Rows from a web page, by declared selectors."""

import re

from civicflow.scrapers.fields import HtmlRows
from civicflow.scrapers.kinds.html_rows import read_rows, read_whole_page
from civicflow.scrapers.kinds.reading import ListPage, Row, stated_total
from civicflow.scrapers.messages import PageFault, Refused, Request
from civicflow.scrapers.options import HtmlSource
from civicflow.scrapers.pages import checks, markup
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.pages.selectors import is_xpath, select_first
from civicflow.scrapers.pages.styles import is_hidden
from civicflow.tables.read import xml_root

ANCESTORS = re.compile(r"([^,()\[\]]*[^\s>,()\[\]])[\s>]+[^\s>,]+")


class HtmlReader:
    """Reads the list pages and the detail pages of an `html` source."""

    def __init__(self, source: HtmlSource) -> None:
        self._source = source
        self._header: list[str] = []
        self._links_work = False

    def listing(self, page: Page, *, may_end: bool) -> ListPage:
        source = self._source
        if _is_xml(page.content):
            raise Refused(page.url, 'it is a feed or other XML, whose text HTML would lose. Use kind = "xml"')
        found = read_rows(page, source, header=self._header)
        stated = select_first(page.root, source.expect.total) if source.expect.total else None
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
        if source.rows and not source.hidden_rows and (hidden := sum(is_hidden(row.node) for row in found)):
            page.remarks.notes.append(
                f"the page hides {hidden:,} of its {len(found):,} rows, which are kept. Narrow `rows` to "
                "leave them out, or set hidden_rows = true."
            )
        self._header = self._header or list(found[0].cells)
        link = source.detail and source.detail.link
        links = self._follow(page, [select_first(row.node, link) if link else None for row in found])
        return ListPage([row.values for row in found], links, total)

    def _follow(self, page: Page, links: list[markup.Node | None]) -> list[Request | None]:
        """Return each link's request. One that leads nowhere counts as none, provided that others work."""
        requests: list[Request | None] = []
        fault = None
        for link in links:
            try:
                requests.append(page.follow(link) if link else None)
            except PageFault as error:
                requests.append(None)
                fault = fault or error
        self._links_work = self._links_work or any(requests)
        if fault and not self._links_work:
            raise fault
        return requests

    def detail(self, page: Page) -> list[Row]:
        detail = self._source.detail
        assert detail
        for selector in detail.require:
            page.all(selector)
        if not detail.require and checks.is_error_page(page):
            raise page.fault("it is an error page")
        shared = read_whole_page(page, detail.fields) if detail.fields else {}
        if not detail.children:
            return [shared]
        children = read_rows(page, detail.children)
        if not (children or _rightly_empty(page, detail.children) or (shared and not detail.children.empty)):
            raise page.fault(_nothing_matches(detail.children))
        return [shared | child.values for child in children]

    def awaited(self, *, detail: bool) -> tuple[str, ...]:
        if not (detail and (spec := self._source.detail)):
            return _sign_of(self._source)
        return (*spec.require, *_sign_of(HtmlRows(fields=spec.fields) if spec.fields else spec.children))


def _sign_of(spec: HtmlRows | None) -> tuple[str, ...]:
    """Return a selector that matches once a page has drawn its rows, or has said that it has none."""
    if spec is None:
        return ()
    rows = spec.rows or spec.table
    wanted = [rows] if rows else [field.selector for field in spec.fields.values()]
    signs = [sign for sign in [*wanted, spec.empty] if sign] if any(wanted) else []
    if not signs or any("lexbor" in sign for sign in signs):
        return ()
    if any(map(is_xpath, signs)):
        signs[0] = f"({signs[0]})//td" if spec.table else signs[0]
        return (" | ".join(signs),) if all(map(is_xpath, [rows or "/", *signs])) else ()
    return (", ".join([f":is({signs[0]}) td" if spec.table else signs[0], *signs[1:]]),)


def _rightly_empty(page: Page, spec: HtmlRows) -> bool:
    if spec.empty:
        return select_first(page.root, spec.empty) is not None
    if checks.complaint(page):
        return False
    if spec.matching or spec.split:
        return checks.says_no_results(page)  # The elements may well be there, with rows in a new form.
    ancestors = ANCESTORS.fullmatch(spec.rows) if spec.rows and not is_xpath(spec.rows) else None
    holder = spec.table or (ancestors and ancestors[1].removesuffix("tbody").rstrip(" >+~"))
    return bool(holder and select_first(page.root, holder)) or checks.says_no_results(page)


def _nothing_matches(spec: HtmlRows) -> str:
    return f"nothing matches {spec.rows or spec.table!r}"


def _is_xml(content: bytes) -> bool:
    """Say whether a page is XML with what HTML reads as blank: CDATA, or the text of a <link>."""
    root = xml_root(content)
    if root in (b"rss", b"feed", b"rdf:RDF"):
        return True
    return (
        bool(root)
        and content.lstrip().startswith(b"<?xml")
        and (b"<![CDATA[" in content or b"</link>" in content)
    )
