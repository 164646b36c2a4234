"""Finds the files that a source names or links to, and downloads them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from urllib.parse import urldefrag

import pandas as pd

from civicflow.errors import InputError
from civicflow.scrapers.fields import HtmlField
from civicflow.scrapers.kinds.declared import Declared
from civicflow.scrapers.kinds.html_reader import HtmlReader
from civicflow.scrapers.kinds.html_rows import own_link_targets, read_rows
from civicflow.scrapers.kinds.paging import Paging, Search, searches
from civicflow.scrapers.kinds.reading import ListPage
from civicflow.scrapers.messages import PageFault, Refused, Request
from civicflow.scrapers.options import DocumentsSource, HtmlSource, IndexedSource, LinkedSource
from civicflow.scrapers.pages import forms, markup
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.site import Site
from civicflow.tables.xml import XmlFile

_LINK = "_link"
_NOT_FOR_THE_INDEX = {
    *("kind", "key", "table", "rows", "fields", "encoding", "header_row", "first_row", "last_row")
}


class Download(NamedTuple):
    file: Page
    address: str
    """The file's URL. One that a postback sends has none, so it gets the index's and the words of its row."""
    columns: dict[str, Any]
    """The values that the file takes from its search and from its row of the index."""


@dataclass(frozen=True)
class _FileLink:
    address: str
    request: Request = field(repr=False, compare=False)  # A postback's tokens differ on every visit.
    columns: dict[str, Any] = field(default_factory=dict)


def downloads(
    site: Site,
    source: LinkedSource,
    upstream: Mapping[str, pd.DataFrame],
    read: Callable[[Page], object],
    rows_of: Callable[[Page], Sequence[object]] = lambda page: [page.content],
) -> Iterator[Download]:
    """Yield each file of a source. If one fails, its last good copy stands in.

    `read` parses a file, and its result becomes the page's `checked`. If a file comes in several pages,
    `rows_of` tells whether a page has new rows.
    """

    def check(page: Page) -> object:
        try:
            return read(page)
        except InputError as error:
            cause = " ".join(str(error).splitlines()).removeprefix(f"{page.archived.name}: ")
            raise Refused(page.url, cause.rstrip(".")) from None

    def fetched(links: list[_FileLink]) -> Iterator[Download]:
        links = [link for link in links if site.is_mine(link.request)]
        outcomes = site.outcomes(_for_file(link.request, check) for link in links)
        for (request, outcome), link in zip(outcomes, links, strict=False):
            if isinstance(outcome, PageFault) and not (source.links or source.each):
                raise outcome
            may_retire = site.log.may_retire
            file = site.settle(request, outcome, essential=False)
            site.log.may_retire = may_retire  # A file without any good copy has no stored rows to protect.
            if file:
                yield Download(file, link.address, link.columns)

    site.log.detail = "file"
    # A document is one row, but a missing table may be any part of the whole.
    site.log.needs_every_detail = not (
        isinstance(source, DocumentsSource) or "max_failed" in source.expect.model_fields_set
    )
    index = _index_of(source)
    if source.links:
        later = []
        for link in _linked(site, source, index, upstream):
            if link.request.by_position:  # A postback works only while the site remembers its page.
                yield from fetched([link])
            else:
                later.append(link)
        yield from fetched(later)
        return
    paging, todo = Paging(site, index, HtmlReader(index)), searches(site, source, upstream)
    if source.page or source.offset or source.next:
        for search in todo:
            for page in _in_pages(site, source, paging, search, check, rows_of):
                yield Download(page, page.request.url, search.columns)
    elif paging.one_at_a_time:
        for search in todo:
            yield from fetched([_FileLink((first := paging.first(search)).url, first, search.columns)])
    else:
        yield from fetched([_FileLink((first := paging.first(s)).url, first, s.columns) for s in todo])


def _for_file(request: Request, check: Callable[[Page], object]) -> Request:
    return replace(request, check=check, visit=None, awaited=())


def _index_of(source: LinkedSource) -> HtmlSource:
    """Return the source as a list on web pages, whose rows hold the links."""
    rows, fields = (source.rows, source.fields) if isinstance(source, IndexedSource) else (None, {})
    names = (HtmlSource.model_fields.keys() & type(source).model_fields) - _NOT_FOR_THE_INDEX
    values: dict[str, Any] = {name: getattr(source, name) for name in names}
    values |= {"kind": "html", "rows": rows or source.links, "fields": fields | {_LINK: HtmlField()}}
    return HtmlSource.model_construct(source.model_fields_set & names, **values)


class _IndexReader(HtmlReader):
    """Reads the rows of an index, and puts each row's links to files in its field `_link`."""

    def __init__(self, index: HtmlSource, links: str | None) -> None:
        """Without a selector for the links, each row is itself a link."""
        super().__init__(index)
        self._index, self._links = index, links

    def listing(self, page: Page, *, may_end: bool) -> ListPage:
        found = super().listing(page, may_end=may_end)
        for values, row in zip(found.rows, read_rows(page, self._index), strict=True):
            nodes = select(row.node, self._links) if self._links else [row.node]
            values[_LINK] = [link for node in nodes if (link := _file_link(page, node))]
        return found


def _file_link(page: Page, node: markup.Node) -> _FileLink | None:
    """Return what a click on an element would download, or None if it is no link."""
    node = forms.clickable(node)
    if target := forms.href(node) or next(iter(own_link_targets(node)), None):
        return _FileLink(address := urldefrag(page.address(target)).url, Request(address))
    is_scripted = "onclick" in node.attrs or "javascript:" in (node.attrs.get("href") or "").lower()
    if forms.is_disabled(node) or not (is_scripted or forms.is_button(node)):
        return None
    words = markup.text(node) or node.attrs.get("value") or node.attrs.get("title") or ""
    if not (forms.postback(node) or forms.is_button(node)):
        cause = "only a script can follow it. Find the files' addresses, and give them in `url` and `each`"
    elif page.request.visit:
        cause = "a browser cannot save what its postback sends. Remove `browser`"
    else:
        row = markup.row_text(node)
        return _FileLink(f"{page.url}#{row if row.endswith(words) else f'{row} {words}'}", page.follow(node))
    raise Refused(page.url, f"the link {words!r} has no address, and {cause}")


def _linked(
    site: Site, source: LinkedSource, index: HtmlSource, upstream: Mapping[str, pd.DataFrame]
) -> Iterator[_FileLink]:
    """Crawl the index, and yield its links. An address that is linked twice is yielded once."""
    seen: set[str] = set()
    unlinked = 0
    reader = _IndexReader(index, source.links if index.rows != source.links else None)
    for row in Declared(site, index, reader).crawl(upstream):
        links = row.pop(_LINK)
        site.remarks.check(row, row.page)
        unlinked += not links
        for link in links:
            if link.request.identity not in seen:
                seen.add(link.request.identity)
                listed = Record(row, **{_LINK: link.address})
                listed.page = row.page
                yield _FileLink(link.address, replace(link.request, row=listed), dict(row))
    if unlinked:
        site.note(f"Rows of the index that have no matching link are left out: {unlinked:,}.")


def _in_pages(
    site: Site,
    source: LinkedSource,
    paging: Paging,
    search: Search,
    check: Callable[[Page], object],
    rows_of: Callable[[Page], Sequence[object]],
) -> Iterator[Page]:
    """Yield the pages of one file: by their numbers or offsets, or by the XPath of each one's successor."""
    pages = rows = 0

    def following(page: Page) -> Request | None:
        nonlocal pages, rows
        if source.next:
            file = XmlFile(page.content, getattr(source, "namespaces", {}), source.encoding)
            return Request(page.address(link), check=check) if (link := file.value(source.next)) else None
        pages, rows = pages + 1, rows + len(held := rows_of(page))
        return _for_file(paging.counted(search, pages, rows), check) if held else None

    first = site.get(_for_file(paging.first(search), check))
    yield from filter(rows_of, site.chain(first, following, rows_of))
