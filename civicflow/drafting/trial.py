"""Tries a draft with a few requests. They are sent as a crawl's are, and nothing is stored."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pandas as pd
import sqlalchemy as sa

from civicflow.drafting.draft import Draft, TomlTable
from civicflow.errors import InputError
from civicflow.progress import progress
from civicflow.scrapers.addresses import Addresses
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Job
from civicflow.scrapers.kinds.html_reader import HtmlReader
from civicflow.scrapers.kinds.json_reader import JsonReader
from civicflow.scrapers.kinds.paging import Paging, Search
from civicflow.scrapers.kinds.reading import Row
from civicflow.scrapers.messages import PageFault, Request, fingerprint
from civicflow.scrapers.options import HtmlSource, JsonSource
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.rows import Rows
from civicflow.scrapers.sample import Sample, sample
from civicflow.scrapers.site import Site
from civicflow.tables.cells import typed
from civicflow.tables.options import CellOptions

PAGES, WAYS_TRIED = 3, 5


@dataclass
class FirstPages:
    """The first pages of a list."""

    pages: list[Page]
    rows: list[Row]
    whole: bool
    """The list ended within them."""


def sampled(db: sa.Engine, draft: Draft, files: dict[str, bytes] | None = None) -> Sample:
    """Return what `civicflow check` would find."""
    source = draft.model()
    if "steps" in str(draft.source.keys.get("browser")):
        source = source.model_copy(update={"browser": True})  # Scrolling would load the whole list.
    # A search that reaches its cap fails a run, and the draft says so already.
    source = source.model_copy(update={"expect": source.expect.model_copy(update={"cap": None})})
    return sample(db, Job(draft.name, draft.name, source, files=files or {}))


@contextmanager
def opened(db: sa.Engine, draft: Draft) -> Iterator[Site]:
    """Open the draft's site, for requests that obey its robots.txt and its rate."""
    keys = draft.source.keys | {"kind": "file", "retries": 1}
    source = replace(draft, source=TomlTable(keys)).model()
    fetcher = Fetcher(db, source, Addresses(source.url))
    with progress(draft.name, "pages") as counter, closing(Site(fetcher, counter)) as site:
        yield site


def rows_of(draft: Draft, page: Page) -> list[Row]:
    """Return the rows that the draft gives on one page."""
    return _reader(_declared(draft)).listing(page, may_end=True).rows


def walked(site: Site, draft: Draft, first: Page, ways_on: Iterable[dict[str, Any]]) -> FirstPages:
    """Enter in the draft the first of these ways to page that brings new rows, and take it a little way."""
    for keys in islice(ways_on, WAYS_TRIED):
        with suppress(InputError, PageFault):
            seen = _walk(site, replace(draft, source=TomlTable(draft.source.keys | keys)), first)
            if len(seen.pages) > 1:
                draft.source.keys |= keys
                return seen
    return FirstPages([first], rows_of(draft, first), whole=True)


def frame_of(seen: FirstPages) -> pd.DataFrame:
    """Return the rows of the first pages as a table."""
    rows = Rows()
    for row in seen.rows:
        rows.add(row, 0)
    return typed(rows.frame(), CellOptions(), infer=False)


def enter_total(draft: Draft, seen: FirstPages, where: str, total: int) -> None:
    """Have each run held to the number of rows that the site states."""
    scrolls = isinstance(draft.source.keys.get("browser"), dict)
    if total > len(seen.rows) and (seen.whole or (len(seen.pages) == 1 and not scrolls)):
        seen.whole = False
        draft.source.put("expect", {"total": where}, "Each run says how many rows it lacks.")
        accept_first_page(draft)
        draft.doubts.append(
            f"The site speaks of {total:,} rows, but no way past the first {len(seen.rows):,} was found. "
            "Set next, page or offset."
        )
    elif total >= len(seen.rows):
        draft.source.put(
            "expect", {"total": where}, f"A run fails if it gets fewer rows than this states ({total:,})."
        )


def accept_first_page(draft: Draft) -> None:
    """Let a run store the rows that can be reached. Each run then notes that the site has more."""
    draft.source.put("all_pages", False, "Take this out once the source can reach the further pages.")


def allow_gaps(fields: dict[str, Any], rows: Sequence[Row]) -> None:
    """Let a field be missing everywhere if most rows lack it now, since one day all of them will."""
    for name, field in fields.items():
        if 2 * sum(row.get(name) is not None for row in rows) < len(rows):
            field["required"] = False


def in_short_form(fields: dict[str, Any], key: str) -> dict[str, Any]:
    """Write each field that has only this key as its value alone."""
    return {name: field[key] if field.keys() == {key} else field for name, field in fields.items()}


def _walk(site: Site, draft: Draft, first: Page) -> FirstPages:
    source = _declared(draft)
    paging, search = Paging(site, source, _reader(source)), Search()
    seen = FirstPages([first], rows_of(draft, first), whole=False)

    def following() -> Request | None:
        if paging.counter:
            return paging.counted(search, len(seen.pages), len(seen.rows))
        return paging.linked(search, seen.pages[-1])

    while request := following():
        if len(seen.pages) == PAGES:
            return seen
        page = site.get(request)
        rows, known = page.checked.rows if page.checked else [], set(map(fingerprint, seen.rows))
        # A guess may only shift the list by a row, or add to the rows that are shown already.
        if 3 * sum(fingerprint(row) in known for row in rows) >= len(rows):
            return replace(seen, whole=not rows)
        seen.pages.append(page)
        seen.rows += rows
    return replace(seen, whole=True)


def _declared(draft: Draft) -> HtmlSource | JsonSource:
    source = draft.model()
    assert isinstance(source, HtmlSource | JsonSource)
    return source


def _reader(source: HtmlSource | JsonSource) -> HtmlReader | JsonReader:
    return HtmlReader(source) if isinstance(source, HtmlSource) else JsonReader(source)
