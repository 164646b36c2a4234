"""The log of a crawl: which pages failed, what was odd, and whether too much is missing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from civicflow.errors import CivicflowError, PassingFault
from civicflow.scrapers.messages import PageFault, Refused
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.page import BadPage

LISTED = 10


class Incomplete(CivicflowError):
    """A crawl lacks pages."""


class IncompleteForNow(Incomplete, PassingFault):
    """A crawl lacks pages that another try may bring."""


@dataclass(frozen=True)
class FailedPage:
    """A page that could not be had, even after its retries."""

    url: str
    cause: str
    passing: bool
    key: Mapping[str, Any] = field(default_factory=dict)
    """The leading key columns of the page's records, as far as they are known."""
    listed: Mapping[str, Any] = field(default_factory=dict)
    """What the list says of those records now."""
    stood_in: bool = False
    """Whether the last good crawl's copy of the page was read in its place."""

    @classmethod
    def of(cls, fault: PageFault, key: Mapping[str, Any] | None = None) -> "FailedPage":
        """Describe a fault. The exception itself is not kept, since it would keep its page in memory.

        A page that is whole and reports no trouble will be the same on the next try.
        """
        page = fault.page if isinstance(fault, BadPage) else None
        redesigned = (
            page and page.status < 300 and page.is_html and not checks.complaint(page, checks.TROUBLE)
        )
        return cls(fault.url, fault.cause, not (redesigned or isinstance(fault, Refused)), key or {})


class CrawlLog:
    """Counts a crawl's pages and failures, and gathers its notes."""

    def __init__(self, max_failed: float) -> None:
        self.details = 0
        self.detail = "detail page"
        """What the user calls one of the pages that a list leads to."""
        self.needs_every_detail = False
        """Whether a detail page that fails, and has no earlier copy to stand in, fails the crawl."""
        self.stale: list[FailedPage] = []
        """Detail pages that failed."""
        self.missing: list[FailedPage] = []
        """List pages that failed. Nobody knows which records they hold, so none is tolerated."""
        self.list_pages: set[str] = set()
        """The identities of the pages that say which records there are, as opposed to their details."""
        self.mismatches: list[str] = []
        self.claimed: int | None = None
        self.shortfalls: list[tuple[str, int, int]] = []
        """An address, the number of results that it states, and the number that it showed."""
        self.notes: list[str] = []
        self.may_retire = True
        """False once a page has failed whose records are not known."""
        self.cut_short = False
        """A sample ran out of requests."""
        self._max_failed, self._in_a_row = max_failed, 0

    def count(self, failure: FailedPage | None, *, essential: bool, gone: bool = False) -> None:
        self.details += not essential
        if failure:
            (self.missing if essential else self.stale).append(failure)
        self._in_a_row = self._in_a_row + (not gone) if failure else 0
        if failure and self._in_a_row >= max(20, 1000 * self._max_failed):
            raise incomplete([failure], f"The crawl stopped after {self._in_a_row} failed pages in a row")

    def raise_if_incomplete(self) -> None:
        if self.missing:
            more = f"{len(self.missing):,} list pages failed" if len(self.missing) > 1 else ""
            raise incomplete(self.missing, more)
        if self.needs_every_detail and (lost := [page for page in self.stale if not page.stood_in]):
            summary = f"{len(lost):,} of {self.details:,} {self.detail}s failed"
            raise incomplete(lost, f"{summary}, and none may unless expect.max_failed is set")
        failed = len(self.stale)
        one_dead_page = failed == 1 and self.details > 2 and self._max_failed > 0
        if failed > self._max_failed * self.details and not one_dead_page:
            summary = f"{failed:,} of {self.details:,} {self.detail}s failed"
            raise incomplete(self.stale, f"{summary}, and expect.max_failed is {self._max_failed:g}")

    def stale_notes(self) -> list[str]:
        if not self.stale:
            return []
        outcome = "keep their last good values" if self.may_retire else "are missing, so none was retired"
        if never_read := self.detail == "file" and not all(failure.stood_in for failure in self.stale):
            outcome = "are missing, unless an earlier copy could be read"
        notes = [f"{len(self.stale):,} of {self.details:,} {self.detail}s failed. Their records {outcome}."]
        for failure in self.stale[:LISTED]:
            key = "".join(f"{name} = {value}, " for name, value in failure.key.items())
            state = "Missing" if never_read and not failure.stood_in else "Stale"
            notes.append(f"{state}: {key}{failure.url} ({failure.cause}).")
        return notes


def incomplete(failures: list[FailedPage], summary: str = "") -> Incomplete:
    """Return the error for a crawl that lacks these pages."""
    first, passing = failures[0], any(failure.passing for failure in failures)
    remedy = "The next run fetches only what is missing." if passing else "See: civicflow check STUDY"
    outcome = f"{summary or 'The crawl is incomplete'}, so no record was changed. {remedy}"
    return (IncompleteForNow if passing else Incomplete)(f"{first.url}: {first.cause}.\n{outcome}")
