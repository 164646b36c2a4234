"""Draft a source from a JSON API."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from civicflow.drafting.draft import Draft
from civicflow.drafting.json_lists import JsonList, text_of
from civicflow.drafting.keys_and_types import enter_key, enter_types
from civicflow.drafting.lists import SHOWN_LISTS, ListSummary, letters_of
from civicflow.drafting.trial import (
    accept_first_page,
    allow_gaps,
    enter_total,
    frame_of,
    in_short_form,
    rows_of,
    walked,
)
from civicflow.scrapers.kinds.envelope import envelope_of
from civicflow.scrapers.kinds.json_reader import payload
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site

NEXT = re.compile(r"next(_?page)?(_?(url|link|uri)|\.href|\.url)?$", re.I)
CURSOR = re.compile(r"(cursor|next_?(page_?)?token|continuation(_?token)?|after)$", re.I)
TOTAL = re.compile(
    r"(^|\.)(i?total(_?(count|results|items|records|elements|rows))?|(@odata\.)?count|numFound|recordsFiltered)$",
    re.I,
)
COUNTERS = {
    **{"page": "page", "offset": "offset", "$skip": "offset", "start": "offset", "skip": "offset"},
    **dict.fromkeys(["resultOffset", "startIndex", "startAt", "from", "startRow"], "offset"),
    **dict.fromkeys(["pageNumber", "currentPage", "pageIndex", "pageNo", "page_number", "pageNum"], "page"),
}
CLOSE = 0.5


def _values(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict) or path.count(".") > 3:
        yield path, value
        return
    for key, item in value.items():
        yield from _values(item, f"{path}.{key}" if path else key)


def with_example(lists: list[JsonList], example: str | None) -> list[JsonList]:
    """Return the lists that have the example in a row, or all of them if there is none."""
    return [
        found
        for found in lists
        if not example or any(letters_of(example) in letters_of(text_of(r)) for r in found.rows)
    ]


def _chosen(draft: Draft, lists: list[JsonList]) -> JsonList:
    choice = draft.choice
    if not (lists := with_example(lists, choice.example)[:SHOWN_LISTS]):
        raise choice.no_such_example()
    found = lists[choice.place(len(lists))]
    for other in lists:
        where = ".".join(filter(None, [other.embedded, other.path, other.child])) or "the top"
        draft.lists.append(
            ListSummary(where, len(other.rows), list(map(text_of, other.rows[:2])), other is found)
        )
    if not (choice.pick or choice.example) and lists[1:] and lists[1].score >= CLOSE * found.score:
        doubt = (
            f"It was a close call between these {len(found.rows):,} rows and those at {draft.lists[1].where}."
        )
        draft.doubt_rows([f"{doubt} --pick 2 takes those."])
    return found


def draft_api(site: Site, draft: Draft, page: Page, lists: list[JsonList]) -> None:
    """Enter the best list's path, fields, paging, types and key."""
    found, source = _chosen(draft, lists), draft.source
    source.keys |= {"kind": "json"} | found.keys
    records = rows_of(draft, page)
    for part in (source.keys, source.keys.get("children", {})):
        if "fields" in part:
            allow_gaps(part["fields"], records)
            part["fields"] = in_short_form(part["fields"], "path")
    reply, items = payload(page, found.embedded), found.records
    values = dict(_values(reply))
    totals = {path: n for path, n in values.items() if TOTAL.search(path) and type(n) is int}
    totals |= {
        name: int(n)
        for name in ("x-total-count", "x-wp-total")
        if (n := page.headers.get(name, "")).isdecimal()
    }
    total = max(totals, key=totals.__getitem__, default=None)
    envelope = envelope_of(page, reply, found.path, items)
    says_more = bool(envelope.more or envelope.has_token or envelope.next)
    # APIs cut their lists at round numbers, and not all say so.
    more = totals[total] > len(items) if total and totals[total] != len(items) else len(items) % 5 == 0
    more |= bool(envelope.more)
    more &= not found.embedded or bool(total)
    seen = walked(site, draft, page, _ways_on(page, values, more, counts_rows=not found.child))
    if total and not found.child and (totals[total] > len(items) or "total" in total.lower()):
        enter_total(draft, seen, total, totals[total])
    elif more and len(seen.pages) == 1:
        seen.whole = False
        if says_more:
            accept_first_page(draft)
        draft.doubts.append(
            f"One reply of {len(items):,} rows is read. If there are more, set page or offset."
        )
    rows = frame_of(seen)
    enter_types(draft, rows, whole=seen.whole)
    enter_key(draft, rows, whole=seen.whole)


def _ways_on(
    page: Page, values: dict[str, Any], more: bool, *, counts_rows: bool
) -> Iterator[dict[str, Any]]:
    if "next" in page.headers.get("link", ""):
        yield {}
    for path, value in values.items():
        if NEXT.search(path) and isinstance(value, str) and re.match(r"https?://|[/?]", value):
            yield {"next": path}
    for path, value in values.items():
        if value and (found := CURSOR.search(path)):
            param = re.sub(r"(?i)^next_?(page)", "page", found[0])
            yield {"cursor": {"param": param.lower() if param == "Cursor" else param, "path": path}}
    asked = dict(parse_qsl(urlsplit(page.url).query))
    named = [*asked, *(path.rpartition(".")[2] for path in values)]
    named += ["resultOffset"] if "exceededTransferLimit" in values else []
    named += (
        ["$skip"] if any(name.startswith(("$", "@odata", "odata.")) for name in [*named, *values]) else []
    )
    for name in sorted(COUNTERS, key=lambda name: (name not in asked, name not in named)):
        from_zero = COUNTERS[name] == "page" and str(asked.get(name, values.get(name))) == "0"
        if (more or name in asked) and (counts_rows or COUNTERS[name] == "page"):
            yield {COUNTERS[name]: name} | ({"first_page": 0} if from_zero else {})
