"""A source from a JSON API, or from a Socrata portal."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import sqlalchemy as sa

from civicflow.drafting.columns import enter_key, enter_types
from civicflow.drafting.draft import Draft, TomlTable
from civicflow.drafting.probe import enter_total, frame_of, sampled, walked
from civicflow.errors import InputError
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site
from civicflow.tables.records import SeveralLists, find_rows

NEXT = re.compile(r"next(_?page)?(_?(url|link|uri)|\.href|\.url)?$", re.I)
CURSOR = re.compile(r"(cursor|next_?(page_?)?token|continuation(_?token)?|after)$", re.I)
TOTAL = re.compile(
    r"(^|\.)(total(_?(count|results|items|records|elements|rows))?|(@odata\.)?count|numFound)$", re.I
)
MORE = re.compile(r"(has_?(more|next\w*)|exceededTransferLimit)$", re.I)
COUNTERS = {"page": "page", "offset": "offset", "start": "offset", "skip": "offset", "resultOffset": "offset"}
DATA_SET = re.compile(r"/(resource|d|views|[^/]+/[^/]+)/[a-z0-9]{4}-[a-z0-9]{4}(\.\w+|/[\w.]*)?$")


def rows_path(reply: Any) -> str | None:
    """Return where the reply holds its rows. Of several lists, the largest is taken."""
    try:
        table = find_rows(reply)
    except SeveralLists as several:
        return several.paths[0]
    except InputError:
        return None
    return table.path if table and table.records else None


def _values(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict) or path.count(".") > 3:
        yield path, value
        return
    for key, item in value.items():
        yield from _values(item, f"{path}.{key}" if path else key)


def draft_api(site: Site, draft: Draft, page: Page, path: str) -> None:
    reply, source = page.json(), draft.source
    source.keys |= {"kind": "json"} | ({"rows": path} if path else {})
    table = find_rows(reply, path)
    items = table.items if table else []
    for wrapper in ("attributes", "properties", "_source"):  # ArcGIS and JSON:API, GeoJSON, Elasticsearch.
        if all(isinstance(item, dict) and isinstance(item.get(wrapper), dict) for item in items):
            fields = {key: key for item in items for key in item if key != wrapper}
            source.put(
                "fields", fields | {key: f"{wrapper}.{key}" for item in items for key in item[wrapper]}
            )
    values = dict(_values(reply))
    totals = {path: n for path, n in values.items() if TOTAL.search(path) and type(n) is int}
    totals |= {
        name: int(n)
        for name in ("x-total-count", "x-wp-total")
        if (n := page.headers.get(name, "")).isdecimal()
    }
    total = max(totals, key=totals.__getitem__, default=None)
    more = any(MORE.search(path) and value is True for path, value in values.items())
    # APIs cut their lists at round numbers, and not all say so.
    more |= totals[total] > len(items) if total and totals[total] != len(items) else len(items) % 5 == 0

    seen = walked(site, draft, page, _ways_on(page, values, more))
    if total and (totals[total] > len(items) or "total" in total.lower()):
        enter_total(draft, seen, total, totals[total])
    elif more and len(seen.pages) == 1:
        seen.whole = False
        draft.doubts.append(
            f"One reply of {len(items):,} rows is read. If there are more, set page or offset."
        )
    rows = frame_of(seen)
    for name, path in source.keys.get("fields", {}).items():
        if rows[name].isna().all():
            source.keys["fields"][name] = {"path": path, "required": False}
    enter_types(draft, rows, whole=seen.whole)
    enter_key(draft, rows, whole=seen.whole)


def _ways_on(page: Page, values: dict[str, Any], more: bool) -> Iterator[dict[str, Any]]:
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
    for name in sorted(COUNTERS, key=lambda name: name not in named):
        from_zero = name == "page" and str(asked.get(name, values.get(name))) == "0"
        if more or name in asked:
            yield {COUNTERS[name]: name} | ({"first_page": 0} if from_zero else {})


def draft_socrata(db: sa.Engine, draft: Draft) -> bool:
    """Whether this is a Socrata data set. /news/2024/city-hall looks like one, so its API is tried."""
    parts = urlsplit(draft.source.keys["url"])
    if not DATA_SET.search(parts.path):
        return False
    query = dict(parse_qsl(parts.query)) if "/resource/" in parts.path else {}
    if query.keys() & {"$group", "$query", "$having"} or "(" in query.get("$select", ""):
        return False  # Sums cannot be paged by :id.
    filters = {name: value for name, value in query.items() if name == "$q" or not name.startswith("$")}
    source = TomlTable(draft.source.keys | {"kind": "socrata"}, comments=draft.source.comments)
    source.keys["url"] = parts._replace(query=urlencode(filters)).geturl()
    if "$select" in query:
        source.put("select", [name.strip() for name in query["$select"].split(",")])
    if "$where" in query:
        source.put("where", query["$where"])
    else:
        source.offer("where", "COLUMN >= 2020", "Every row is fetched. For fewer:")
    trial = replace(draft, source=source)
    source.keys["url"] = trial.model().url
    if (rows := sampled(db, trial).rows).empty:
        return False
    draft.source = source
    enter_types(draft, rows, whole=False)
    enter_key(draft, rows, whole=False)
    return True
