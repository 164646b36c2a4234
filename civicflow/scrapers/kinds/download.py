"""Fetches one file by its address. If an API's reply holds only some of its rows, the rest follow."""

import csv
import io
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from civicflow.errors import InputError
from civicflow.scrapers.addresses import with_query
from civicflow.scrapers.kinds.envelope import OPENFEMA, Envelope, api_of, envelope_of, link_header
from civicflow.scrapers.kinds.partial import SOCRATA, every_page
from civicflow.scrapers.messages import WEB_PAGE, PageFault, Request, Secret
from civicflow.scrapers.options import BaseSource, FileSource, SearchedSource
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site
from civicflow.storage.archive import ArchivedPage
from civicflow.tables.read import is_json
from civicflow.tables.records import find_rows

LARGEST_PAGE = 20_000_000
"""JSON that is larger is read twice only if its first or last lines speak of paging."""
_PAGING = re.compile(rb'(?i)"[\w@.]*(next|total|count|exceeded|more)\w*"\s*:')


def download(site: Site, source: BaseSource) -> tuple[ArchivedPage, list[int]]:
    """Return the file. If it came in parts, they are joined, and each row's part in the archive is given."""
    params = {name: value for name, value in source.params.items() if not isinstance(value, Secret)}
    url = with_query(site.url, params) if isinstance(source, SearchedSource) else site.url
    return _completed(
        site, source, site.get(url, check=partial(_read, source=source, is_first=True), browser=False)
    )


def whole_file(site: Site, source: BaseSource, file: Page) -> tuple[ArchivedPage, list[int]]:
    """Return as `download` does, for a file that has arrived already."""
    file.request = replace(file.request, check=partial(_read, source=source))
    file.checked = _read(file, source, is_first=True) if file.request.method == "GET" else None
    return _completed(site, source, file)


def _completed(site: Site, source: BaseSource, first: Page) -> tuple[ArchivedPage, list[int]]:
    if first.checked is None or getattr(source, "sha256", None):
        return first.archived, []

    def asking(params: dict[str, Any]) -> Request:
        return site.request(
            first.request.url, params=params, check=partial(_read, source=source), browser=False
        )

    pages = list(every_page(site, first, asking, _rows_and_envelope, wanted=source.all_pages))
    if len(pages) == 1:
        return pages[0].archived, []
    rows = [row for page in pages for row in _rows_and_envelope(page)[0]]
    if is_json(first.content):
        content = json.dumps({source.records: rows} if source.records else rows)
    else:
        csv.writer(text := io.StringIO()).writerows([_lines(first)[0], *rows])
        content = text.getvalue()
    whole = replace(pages[0].archived, content=content.encode(source.encoding or "utf-8"))
    return whole, [page.archived.id for page in pages for _ in _rows_and_envelope(page)[0]]


def _rows_and_envelope(page: Page) -> tuple[Sequence[Any], Envelope]:
    if page.checked is None:
        raise page.fault("it should continue the file, but holds no rows")
    rows, envelope = page.checked
    return rows, envelope


def _read(page: Page, source: BaseSource, is_first: bool = False) -> tuple[Sequence[Any], Envelope] | None:
    """Return the rows of a reply that may be one part of a list, and what it says of the rest."""
    if WEB_PAGE.match(page.content) and not (isinstance(source, FileSource) and source.table):
        raise page.fault(
            "this is a web page, not a data file. Give the file's own address, or the selector of the page's "
            'links to files in `links`, or use kind = "html"'
        )
    is_paged = bool(
        SOCRATA.search(urlsplit(page.url).path) or link_header(page) or api_of(page.url) is OPENFEMA
    )
    if not is_json(page.content):
        is_csv = "csv" in page.headers.get("content-type", "") or urlsplit(page.url).path.endswith(".csv")
        if is_csv and (is_paged or "link" in page.headers or not is_first):
            return (lines := _lines(page)[1:]), envelope_of(page, None, None, lines)
        return None
    ends = page.content[:20_000] + page.content[-20_000:]
    if is_paged or len(page.content) < LARGEST_PAGE or (ends.lstrip()[:1] == b"{" and _PAGING.search(ends)):
        # What is wrong with the file is left for the reader of files to say.
        with suppress(PageFault, InputError, RecursionError):
            if table := find_rows(reply := page.json(), source.records or None, source.header_row):
                return table.records, envelope_of(page, reply, table.path, table.records)
    return None


def _lines(page: Page) -> list[list[str]]:
    return [line for line in csv.reader(io.StringIO(page.text, newline="")) if line]
