"""Fetch the detail page that a declared source opens for each row, and join it to the row."""

from collections.abc import Iterator
from dataclasses import replace

from civicflow.errors import InputError, suggest
from civicflow.scrapers.fields import HtmlDetail, JsonDetail
from civicflow.scrapers.kinds.reading import PLACEHOLDER, Reader, Row, filled
from civicflow.scrapers.messages import Request, Visit
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site
from civicflow.words import counted

Pending = tuple[Record, Request | None]
"""A row, and the request for its details if they are still to come."""


class DetailPages:
    """Requests the detail pages of a list's rows, and counts the rows that have none."""

    def __init__(self, site: Site, detail: HtmlDetail | JsonDetail, reader: Reader) -> None:
        self._site, self._detail, self._reader = site, detail, reader
        self._awaited = reader.awaited(detail=True)
        self._rows = self._unlinked = self._childless = 0

    def request(self, page: Page, record: Record, link: Request | None) -> Request | None:
        request = self._addressed(page, record, self._detail.url) if self._detail.url else link
        self._rows += 1
        if not request:
            self._unlinked += 1
            return None
        plain = isinstance(self._detail, HtmlDetail) and not (self._detail.browser or request.by_position)
        visit = None if plain else request.visit
        return replace(request, visit=visit, check=self._read, key=record, row=record, awaited=self._awaited)

    def completed(self, pending: list[Pending]) -> Iterator[Record]:
        """Yield the rows with their details, in the list's order."""
        site = self._site
        pending = [(record, request) for record, request in pending if not request or site.is_mine(request)]
        outcomes = site.outcomes(request for _, request in pending if request)
        for record, request in pending:
            if not request:
                yield record
            elif (outcome := next(outcomes, None)) is None:
                return
            elif page := site.settle(*outcome, essential=False):
                self._childless += not page.checked
                yield from (page.record(_joined(record, added)) for added in page.checked)
            elif site.has_key(record) and not self._detail.children:
                yield record

    def sum_up(self) -> None:
        if self._unlinked and self._unlinked == self._rows:
            self._site.log.mismatches.append("no row has a detail link")
        elif self._unlinked:
            self._site.note(f"No detail link was found in {counted(self._unlinked, 'row')}.")
        if self._childless:
            pages = counted(self._childless, "detail page")
            self._site.note(f"No child row, and so no record, came from {pages}.")

    def _addressed(self, page: Page, record: Record, template: str) -> Request | None:
        for name in PLACEHOLDER.findall(template):
            if name not in record and not self._rows:
                raise InputError(f"detail.url has {{{name}}}, which is no column. {suggest(name, record)}")
            if record.get(name) in (None, ""):
                return None
        address = page.address(str(filled(template, record, in_url=True)))
        return self._site.request(address, browser=bool(page.request.visit) and Visit())

    def _read(self, page: Page) -> list[Row]:
        rows = self._reader.detail(page)
        page.forget_tree()
        return rows


def _joined(listed: Row, added: Row) -> Row:
    """Return a list's row with its details. A blank on the detail page does not erase what the list said."""
    return listed | {name: v for name, v in added.items() if v not in (None, "") or name not in listed}
