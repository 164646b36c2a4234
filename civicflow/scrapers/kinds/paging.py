"""The requests for a declared source's list pages."""

from dataclasses import replace
from functools import partial
from typing import Any

from requests.utils import parse_header_links

from civicflow.scrapers.browser.options import Visit
from civicflow.scrapers.kinds.json_reader import payload
from civicflow.scrapers.kinds.reading import Reader, filled
from civicflow.scrapers.kinds.searches import Search
from civicflow.scrapers.messages import Request
from civicflow.scrapers.options import HtmlSource, JsonSource, Secret
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site
from civicflow.tables.records import value_at


class Paging:
    def __init__(self, site: Site, source: HtmlSource | JsonSource, reader: Reader) -> None:
        self._site, self._source, self._reader = site, source, reader
        self._form = source.form if isinstance(source, HtmlSource) else None
        self._cursor = source.cursor if isinstance(source, JsonSource) else None
        self._awaited, self._marks = reader.awaited(detail=False), source.marks()
        self.counter = source.page or source.offset
        """The parameter that counts pages or rows."""
        self.way_on = self.counter or source.next or (self._cursor and self._cursor.path)
        self.one_at_a_time = bool(self._form or (source.data is not None and source.next))
        """A site may keep the last search that was posted in its session."""

    def first(self, search: Search) -> Request:
        return self.counted(search, 0, 0) if self.counter else self._listing(self._asking(search, {}))

    def counted(self, search: Search, pages: int, rows: int) -> Request:
        """The page that comes after so many pages and rows."""
        position = self._source.first_page + pages if self._source.page else rows
        return self._listing(self._asking(search, {str(self.counter): position}), may_end=pages > 0)

    def linked(self, search: Search, page: Page) -> Request | None:
        """The page that this one names as the next."""
        source = self._source
        if isinstance(source, HtmlSource):
            request = page.onward(source.next) if source.next else None
        elif self._cursor:
            cursor = value_at(payload(page), self._cursor.path)
            ended = cursor is None or cursor is False or cursor == ""
            request = None if ended else self._asking(search, {self._cursor.param: cursor})
        else:
            link = value_at(payload(page), source.next) if source.next else _link_header(page)
            request = Request(page.address(str(link))) if link else None
        return request and self._listing(request)

    def _asking(self, search: Search, position: dict[str, Any]) -> Request:
        """The position goes where its {name} stands, or else in the form, the body or the query."""
        site, source, marks = self._site, self._source, search.marks | position
        position = {name: value for name, value in position.items() if name not in self._marks}
        params = filled({n: v for n, v in source.params.items() if not isinstance(v, Secret)}, marks)
        url = filled(site.url, marks, in_url=True)
        if form := self._form:
            page = site.get(url, params=params, require=form.css or "form")
            return page.submit(filled(form.values, marks) | position, form=form.css, button=form.button)
        if source.data is not None:
            return site.request(url, params=params, data=filled(source.data, marks) | position)
        if source.body is not None:
            return site.request(url, params=params, json=filled(source.body, marks) | position)
        steps = source.browser
        visit = Visit(**filled(steps.model_dump(), marks)) if isinstance(steps, Visit) else steps
        return site.request(url, params=params | position, browser=visit)

    def _listing(self, request: Request, *, may_end: bool = False) -> Request:
        check = partial(self._reader.listing, may_end=may_end)
        return replace(request, check=check, absent_ok=may_end, awaited=self._awaited)


def _link_header(page: Page) -> str | None:
    links = parse_header_links(page.headers.get("link", ""))
    return next((link["url"] for link in links if "next" in link.get("rel", "").split()), None)
