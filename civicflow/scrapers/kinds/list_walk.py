"""Walking one search from its first page to its last, and making sure of both."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from civicflow.scrapers.kinds.envelope import Envelope
from civicflow.scrapers.kinds.paging import Paging, Search
from civicflow.scrapers.kinds.partial import OPT_OUT, every_page
from civicflow.scrapers.kinds.reading import ListPage
from civicflow.scrapers.messages import PageFault, Refused, Request, fingerprint
from civicflow.scrapers.options import HtmlSource, JsonSource
from civicflow.scrapers.pages import forms, markup, next_links
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site

FAR_PAGE = 99_999
MISSES, MISSES_WHILE_MORE = 2, 5
"""Numbered pages end after so many in a row bring nothing new, or so many if the site promises more rows."""


def listing_of(page: Page) -> ListPage:
    """Return what a list page holds. One that was not found holds nothing, and does not say why."""
    return page.checked or ListPage([], in_doubt=True)


class ListWalk:
    """Reads the lists of one source. What it learns of the site in one search holds for the others."""

    def __init__(self, site: Site, source: HtmlSource | JsonSource, paging: Paging) -> None:
        self._site, self._source, self._paging = site, source, paging
        may_count_from_zero = source.page and "first_page" not in source.model_fields_set
        self._from_zero: bool | None = None if may_count_from_zero else False
        self._rows_from_one = False
        """The site's offset turned out to be the number of a row, counted from 1."""
        self._noted_link = self._zero_in_doubt = False

    def opening(self, search: Search, first: Page | PageFault) -> Page:
        """Return a search's real first page, which is page 0 on a site that counts from there."""
        rows = listing_of(first).rows if isinstance(first, Page) else []
        total = listing_of(first).total if isinstance(first, Page) else None
        if self._from_zero:
            return self._site.get(self._numbered(search, 0))
        if self._from_zero is None and (total is None or total > len(rows)):
            zero = self._probe(search, 0)
            # Other sites answer page 0 with an error, with page 1, or with all their rows.
            known = set(map(fingerprint, self._content(zero))) if zero else set()
            own = self._content(first) if isinstance(first, Page) else []
            if zero and known and 2 * sum(fingerprint(row) in known for row in own) <= len(own):
                # Some sites answer every page that they lack, 0 included, with their last or their first.
                beyond = self._probe(search, FAR_PAGE) if own else None
                self._zero_in_doubt = bool(beyond and self._content(beyond) == self._content(zero))
                if not self._zero_in_doubt:
                    self._from_zero = True
                    return zero
            self._from_zero = False if rows else None
        if isinstance(first, PageFault):
            raise first
        return first

    def pages(self, search: Search, first: Page) -> Iterator[Page]:
        paging, source = self._paging, self._source
        if isinstance(source, JsonSource) and not paging.declared_by:
            asking = partial(paging.listing, search)
            yield from every_page(self._site, first, asking, _rows_and_envelope, wanted=source.all_pages)
            return
        rows, count, last, seen = 0, 0, first, set()
        for last in (self._counted if paging.counter else self._linked)(search, first):
            rows, count = rows + len(listing_of(last).rows), count + 1
            seen.add(self._zero_in_doubt and fingerprint(self._content(last)))
            yield last
        zero = self._probe(search, 0) if self._zero_in_doubt and not self._site.sampling else None
        if zero and fingerprint(self._content(zero)) not in seen:
            rows += len(listing_of(zero).rows)
            yield zero
        if self._site.sampling:
            return
        if isinstance(source, JsonSource):
            self._check_last_reply(first, last, rows, count)
        elif listing_of(last).rows and not self._noted_link:
            self._check_last_page(first, last, rows, count)

    def _numbered(self, search: Search, number: int) -> Request:
        return self._paging.listing(search, {str(self._source.page): number})

    def _probe(self, search: Search, number: int) -> Page | None:
        try:
            request = self._numbered(search, number)
        except PageFault:
            return None  # The form offers no such page.
        doubt = (
            "Page 0 gave a server error, so pages were counted from 1. If that is right, set first_page = 1."
        )
        return self._site.probe(self._paging.checked(request, may_end=True), doubt="" if number else doubt)

    def _counted(self, search: Search, first: Page) -> Iterator[Page]:
        """Count pages or rows. A page with nothing new is the end only if the next has nothing new."""
        site, source, opening = self._site, self._source, listing_of(first)
        size, total = len(opening.rows), opening.total
        number, offset = -bool(self._from_zero), 0
        distinct: set[str] = set()
        rows = 0
        misses: list[Page | None] = []
        """The pages since the last one with new rows. None is a repeat of an earlier page."""

        def following(page: Page) -> Iterator[Request]:
            nonlocal number, offset
            if total is not None and (len(distinct) if source.key else rows) >= total:
                return
            offset += len(listing_of(page).rows) or size
            promised = (total is not None or listing_of(page).envelope.more) and size
            while len(misses) < (MISSES_WHILE_MORE if promised else MISSES) and (size or source.page):
                number += 1
                request = self._paging.checked(self._paging.counted(search, number, offset), may_end=True)
                yield request.as_probe() if misses else request
                misses.append(None)
                offset, promised = offset + size, False

        for page in site.chain(first, following, self._content):
            listing = listing_of(page)
            if source.offset and number == 1 and self._counts_from_one(search, first, listing):
                del listing.rows[0], listing.links[0]
                offset += 1
            if not listing.rows:
                misses.append(page)
                yield page
                continue
            for missed in misses:
                if missed and listing_of(missed).in_doubt:
                    raise missed.fault("it has no rows, although the page after it has")
                # Pages 0 and 1 are the same on many sites. Any other repeat stands where rows should.
                if not missed and not (source.page and source.first_page + number <= 2):
                    raise page.fault("the page before it repeats an earlier one, so its own rows are missing")
            misses.clear()
            size, rows = max(size, len(listing.rows)), rows + len(listing.rows)
            distinct.update(map(fingerprint, listing.rows) if total is not None else ())
            yield page

    def _counts_from_one(self, search: Search, first: Page, second: ListPage) -> bool:
        """Tell whether the second page starts with the first's last row because offsets 0 and 1 are alike."""
        if not second.rows or second.rows[:1] != listing_of(first).rows[-1:]:
            return False
        if not self._rows_from_one:
            one = self._site.probe(self._paging.counted(search, 1, 1))
            self._rows_from_one = bool(one and self._content(one) == self._content(first))
        return self._rows_from_one

    def _linked(self, search: Search, first: Page) -> Iterator[Page]:
        """Follow next links, or cursors."""
        site, source, paging = self._site, self._source, self._paging
        links = (
            site.next_links(first, source.next) if isinstance(source, HtmlSource) and source.next else None
        )
        filters, rows = next_links.Filters(first.url, site.note), 0

        def following(page: Page) -> list[Request]:
            listing = listing_of(page)
            if isinstance(source, HtmlSource):
                has_all = not listing.rows and first.checked.total is not None and first.checked.total <= rows
                return [paging.checked(way) for way in links(page)] if links and not has_all else []
            if listing.envelope.more is False and not listing.envelope.lacks(rows, 0):
                return []
            if not (request := paging.linked(search, page)):
                return []
            if not source.cursor:
                return filters.restoring(request, in_session=False)
            # Some APIs keep one cursor for a whole list, and remember the place themselves.
            if (
                listing.rows
                and replace(request, repeat=page.request.repeat).identity == page.request.identity
            ):
                return [replace(request, repeat=page.request.repeat + 1)]
            return [request]

        for page in site.chain(first, following, self._content):
            rows += len(listing_of(page).rows)
            yield page

    def _check_last_reply(self, first: Page, last: Page, rows: int, pages: int) -> None:
        """Stop, or enter a shortfall, if an API's last reply says that the list goes on."""
        closing, opening = listing_of(last).envelope, listing_of(first).envelope
        cause = closing.lacks(rows, pages)
        if not self._source.all_pages:
            if cause and not self._source.expect.total:
                self._site.note(f"Only a part of {first.url} was read: {cause}.")
            return
        if cause and (closing.more or (closing.next and pages == 1)) and listing_of(last).rows:
            raise Refused(
                last.url,
                f"{cause}, and {self._paging.declared_by!r} led no further. Check that key. {OPT_OUT}",
            )
        total = min(filter(None, (opening.total, closing.total)), default=0)  # An empty page may state 0.
        if total > rows and self._source.first_page < 2 and not self._source.expect.total:
            self._site.log.shortfalls.append((first.url, total, rows))

    def _check_last_page(self, first: Page, last: Page, rows: int, pages: int) -> None:
        """Stop, or add a note, if a list's last web page has a next link or says that there is more."""
        source, counter = self._source, self._paging.counter
        tried = [forms.clickable(node) for node in last.all(source.next, at_least=0)] if source.next else []
        known = {_target(last, link) for link in tried} | {last.url, first.url}
        links = [] if counter and pages > 1 else next_links.announced(last.root, pages)
        if link := next((a for a in links if _target(last, a) not in known), None):
            words = f"the page has a link {markup.text(link) or link.attrs.get('value') or 'rel=next'!r}"
            leads_back = (
                source.next and last.next_requests(source.next, backward=True) and not _says_next(tried)
            )
            if leads_back and source.all_pages:
                cause = f"{words}, but {source.next!r} matches only a link to a page that was already read"
                raise Refused(last.url, f"{cause}. Make `next` match the link that leads on")
            remedy = f"check the parameter {counter!r}" if counter else "make `next` match that link"
        elif rest := not source.expect.total and next_links.stated_rest(
            last.root, len(last.checked.rows), rows
        ):
            words, remedy = (
                f"the page says {rest!r}",
                "check how it is paged, or narrow the search with `each`",
            )
        else:
            return
        self._noted_link = True
        advice = f" If it goes on, {remedy}." if source.all_pages else ""
        self._site.note(f"The list was taken to end at {last.url}, although {words}.{advice}")

    def _content(self, page: Page) -> list[Any]:
        """Return what tells one page of a list from another. Rows without a key may differ in links alone."""
        rows = listing_of(page).rows
        if not rows or (self._source.key and self._site.has_key(rows[0])):
            return list(rows)
        return [*rows, *(link.url for link in page.checked.links if link and not link.step)]


def _rows_and_envelope(page: Page) -> tuple[list[Any], Envelope]:
    return listing_of(page).rows, listing_of(page).envelope


def _target(page: Page, link: markup.Node) -> str:
    return page.address(href) if (href := forms.href(link)) else str(forms.postback(link) or link.mem_id)


def _says_next(links: list[markup.Node]) -> bool:
    return any(next_links.direction(link) > 0 for link in links)
