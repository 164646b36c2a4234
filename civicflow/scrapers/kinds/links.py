"""Finds the files that a source names or links to, and downloads them. One bad file loses no other."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urldefrag

import pandas as pd

from civicflow.errors import InputError
from civicflow.scrapers.fields import HtmlField
from civicflow.scrapers.kinds.declared import Declared
from civicflow.scrapers.kinds.html_reader import HtmlReader
from civicflow.scrapers.kinds.paging import Paging, Search, searches
from civicflow.scrapers.messages import PageFault, Refused, Request
from civicflow.scrapers.options import HtmlSource, IndexedSource, LinkedSource
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site
from civicflow.tables.xml import XmlFile

_LINK = "_link"
_OF_THE_FILES = {"kind", "key", "table", "rows", "fields", "encoding", "header_row", "first_row", "last_row"}


def downloads(
    site: Site,
    source: LinkedSource,
    upstream: Mapping[str, pd.DataFrame],
    read: Callable[[Page], object],
    content: Callable[[Page], Sequence[object]] = lambda page: [page.content],
) -> Iterator[tuple[dict[str, Any], Page]]:
    """Yield each file, with the columns that its search and its row in the index give it.

    What `read` returns is the page's `checked`. If it raises, the last copy that could be read stands in.
    Of a file that comes in pages, `content` gives the rows of each.
    """

    def check(page: Page) -> object:
        try:
            return read(page)
        except InputError as error:
            cause = " ".join(str(error).splitlines()).removeprefix(f"{page.archived.name}: ")
            raise Refused(page.url, cause.rstrip(".")) from None

    site.log.detail = "file"
    index = _index_of(source)
    if source.links:
        wanted = _linked(site, index, upstream)
    else:
        paging, todo = Paging(site, index, HtmlReader(index)), searches(site, source, upstream)
        if source.page or source.offset or source.next:
            for search in todo:
                for page in _in_pages(site, source, paging, search, check, content):
                    yield search.columns, page
            return
        wanted = [(search.columns, paging.first(search)) for search in todo]
    wanted = [(columns, _for_file(request, check)) for columns, request in wanted if site.is_mine(request)]
    for (request, outcome), (columns, _) in zip(site.outcomes(r for _, r in wanted), wanted, strict=False):
        if isinstance(outcome, PageFault) and not (source.links or source.each):
            raise outcome
        may_retire = site.log.may_retire
        file = site.settle(request, outcome, essential=False)
        site.log.may_retire = may_retire  # A file that has no readable copy has no stored rows to protect.
        if file:
            yield columns, file


def _for_file(request: Request, check: Callable[[Page], object]) -> Request:
    return replace(request, check=check, visit=None, awaited=())


def _index_of(source: LinkedSource) -> HtmlSource:
    """Return the source as a list of links on web pages."""
    rows, fields = (source.rows, source.fields) if isinstance(source, IndexedSource) else (None, {})
    link = HtmlField(css=source.links if rows else None, attr="href", join="\n", required=False)
    names = (HtmlSource.model_fields.keys() & type(source).model_fields) - _OF_THE_FILES
    shared = {name: getattr(source, name) for name in names}
    own: dict[str, Any] = {"kind": "html", "rows": rows or source.links, "fields": fields | {_LINK: link}}
    return HtmlSource.model_construct(source.model_fields_set & names, **shared | own)


def _linked(
    site: Site, index: HtmlSource, upstream: Mapping[str, pd.DataFrame]
) -> list[tuple[dict[str, Any], Request]]:
    """Crawl the index. A file that is linked twice is downloaded once."""
    found: dict[str, tuple[dict[str, Any], Request]] = {}
    unlinked = 0
    for row in Declared(site, index).crawl(upstream):
        site.remarks.check(row, row.page)
        addresses = [urldefrag(address).url for address in (row.pop(_LINK) or "").split("\n") if address]
        unlinked += not addresses
        for address in addresses:
            listed = Record(row, **{_LINK: address})
            listed.page = row.page
            found.setdefault(address, (dict(row), Request(address, row=listed)))
    if unlinked:
        site.note(f"Rows of the index that have no matching link are left out: {unlinked:,}.")
    return list(found.values())


def _in_pages(
    site: Site,
    source: LinkedSource,
    paging: Paging,
    search: Search,
    check: Callable[[Page], object],
    content: Callable[[Page], Sequence[object]],
) -> Iterator[Page]:
    """Yield the pages of one file: by their numbers or offsets, or by the XPath of each one's successor."""
    pages = rows = 0

    def following(page: Page) -> Request | None:
        nonlocal pages, rows
        if source.next:
            link = XmlFile(page.content, getattr(source, "namespaces", {}), source.encoding).value(
                source.next
            )
            return Request(page.address(link), check=check) if link else None
        pages, rows = pages + 1, rows + len(held := content(page))
        return _for_file(paging.counted(search, pages, rows), check) if held else None

    first = site.get(_for_file(paging.first(search), check))
    yield from filter(content, site.chain(first, following, content))
