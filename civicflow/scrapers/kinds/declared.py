"""The scraper that an `html` or a `json` source declares: searches, their pages, and the rows' details."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from math import ceil

import pandas as pd

from civicflow.scrapers.kinds.details import DetailPages, Pending
from civicflow.scrapers.kinds.html_reader import HtmlReader
from civicflow.scrapers.kinds.json_reader import JsonReader
from civicflow.scrapers.kinds.list_walk import ListWalk, listing_of
from civicflow.scrapers.kinds.paging import Paging, Search, searches
from civicflow.scrapers.kinds.reading import ListPage, Reader, Row
from civicflow.scrapers.messages import PageFault, Refused, Request, fingerprint
from civicflow.scrapers.options import HtmlSource, JsonSource
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site
from civicflow.words import listed


class Capped(Exception):
    """A search met the site's limit on results, and can be split."""


@dataclass
class _Count:
    """How far one search has got."""

    total: int | None
    keyed: bool
    pages: int = 0
    rows: int = 0
    distinct: set[str] = field(default_factory=set)

    def add(self, listing: ListPage) -> None:
        self.pages, self.rows = self.pages + bool(listing.rows), self.rows + len(listing.rows)
        if self.keyed and self.total is not None:
            self.distinct.update(map(fingerprint, listing.rows))

    @property
    def shown(self) -> int:
        """The number of rows read. With a key, a row that slid onto two pages counts once."""
        return len(self.distinct) if self.keyed else self.rows


class Declared:
    """Scrapes a source by the selectors or paths that it declares."""

    def __init__(self, site: Site, source: HtmlSource | JsonSource, reader: Reader | None = None) -> None:
        reader = reader or (HtmlReader(source) if isinstance(source, HtmlSource) else JsonReader(source))
        self._site, self._source, self._paging = site, source, Paging(site, source, reader)
        self._walk = ListWalk(site, source, self._paging)
        self._details = source.detail and DetailPages(site, source.detail, reader)
        self._unmatched = {name for name, field in source.readings().items() if field.required is not False}
        self._any_rows = self._went_on = False

    def crawl(self, upstream: Mapping[str, pd.DataFrame]) -> Iterator[Record]:
        pending = self._listed(searches(self._site, self._source, upstream))
        # The whole list is read first. Its rows have less time to slide, and the time left is known.
        for record in self._details.completed(list(pending)) if self._details else (r for r, _ in pending):
            if self._unmatched:
                self._unmatched -= {name for name in self._unmatched if record.get(name) is not None}
            yield record
        if self._any_rows and not self._site.log.missing:
            self._sum_up()

    def _listed(self, todo: list[Search]) -> Iterator[Pending]:
        site = self._site
        # A page for each row of another source is a detail page in all but name.
        essential = not self._source.needs()
        for search, request, outcome in self._first_pages(todo):
            try:
                first = self._walk.opening(search, outcome)
                rows = self._search(search, first)
                yield from list(rows) if self._source.expect.cap else rows
                site.settle(request, first, essential=essential)
            except Capped:
                yield from self._listed(search.halves())
            except PageFault as fault:
                if search.values and request.body is not None:
                    fault.cause += f" (searching for {search})"
                if site.settle(site.request(request, key=search.columns), fault, essential=essential):
                    site.log.may_retire = False  # One page cannot stand in for a whole search.

    def _first_pages(self, todo: list[Search]) -> Iterator[tuple[Search, Request, Page | PageFault]]:
        site, paging = self._site, self._paging
        if paging.one_at_a_time:
            site.expect_pages(len(todo))
            for search in todo[:1] if site.sampling else todo:
                yield search, *next(site.outcomes([paging.first(search)]))
            return
        asked = [(search, paging.first(search)) for search in todo]
        if self._source.needs():
            asked = [(search, request) for search, request in asked if site.is_mine(request)]
        outcomes = site.outcomes(request for _, request in asked)
        yield from ((search, *outcome) for (search, _), outcome in zip(asked, outcomes, strict=False))

    def _search(self, search: Search, first: Page) -> Iterator[Pending]:
        site, expect = self._site, self._source.expect
        total, size = first.checked.total, len(first.checked.rows)
        if expect.total and size and total is None:
            raise first.fault(f"no total is stated at {expect.total!r}")
        if expect.cap and total and total >= expect.cap and search.halves():
            raise Capped
        if total and size:
            site.expect_pages(ceil(min(total, expect.cap or total) / size) - 1)
        count = _Count(total, bool(self._source.key))
        above: list[Row] = []
        for page in self._walk.pages(search, first):
            count.add(listing_of(page))
            if above and above[-1:] == listing_of(page).rows[:1] != above[-2:-1] and not self._source.key:
                page.remarks.notes.append(
                    "its first row is also the last of the page before, and is stored twice. If the pages "
                    "overlap, give a `key`."
                )
            above = listing_of(page).rows
            yield from self._rows(search, page, listing_of(page))
        self._conclude(search, first.url, count)

    def _rows(self, search: Search, page: Page, listing: ListPage) -> list[Pending]:
        records, details = [page.record(search.columns | row) for row in listing.rows], self._details
        if not details:
            return [(record, None) for record in records]
        pending = [
            (r, details.request(page, r, link)) for r, link in zip(records, listing.links, strict=True)
        ]
        if any(request and request.by_position for _, request in pending):
            # Such a link is good only while the site remembers this page.
            return [(record, None) for record in details.completed(pending)]
        return pending

    def _conclude(self, search: Search, url: str, count: _Count) -> None:
        self._any_rows |= count.rows > 0
        self._went_on |= count.pages > 1
        cap = self._source.expect.cap
        if cap and count.rows >= cap and count.total in (None, cap):
            if search.halves():
                raise Capped
            raise Refused(url, f"the search reaches the site's cap of {cap:,} results. Narrow it with `each`")
        if count.total is not None and count.shown < count.total and not self._site.sampling:
            where = f"{url} ({search})" if search.values else url
            if self._source.all_pages:
                self._site.log.shortfalls.append((where, count.total, count.shown))
            else:
                self._site.note(
                    f"{where} speaks of {count.total:,} rows, of which {count.shown:,} were read."
                )

    def _sum_up(self) -> None:
        log = self._site.log
        if self._details:
            self._details.sum_up()
        if self._unmatched and len(log.stale) < max(log.details, 1):
            names = listed(sorted(self._unmatched))
            log.mismatches.append(f"no row has the field {names} (if that is right, set required = false)")
        if self._paging.declared_by and not (self._went_on or self._source.expect.total):
            self._site.note(f"Only one page was read: {self._paging.declared_by!r} led to no other.")
