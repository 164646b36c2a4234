"""Read a resource of a CKAN portal from its DataStore."""

import re
from collections.abc import Iterator
from datetime import date, datetime
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import orjson

from civicflow.errors import InputError, suggest
from civicflow.scrapers.kinds.portal_types import Converter, PortalTypes, number
from civicflow.scrapers.messages import Refused
from civicflow.scrapers.options import CkanSource
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site

ADDRESS = re.compile(
    r"(?P<root>.*?)/(?:(?:dataset/(?P<dataset>[^/]+)(?:/resource/(?P<resource>[^/]+).*)?)"
    r"|datastore/dump/(?P<dump>[^/]+)|api/(?:3/)?action/(?P<action>datastore_search|(?:package|resource)_show))/?"
)
FEW = 20
CONVERSIONS: dict[str, Converter] = {
    **dict.fromkeys(["int", "int2", "int4", "int8", "integer", "bigint", "numeric"], number),
    **dict.fromkeys(["float", "float4", "float8"], float),
    **dict.fromkeys(["timestamp", "timestamptz"], datetime.fromisoformat),
    "date": date.fromisoformat,
}


class NotInDataStore(InputError):
    """A resource is only a file, whose rows the portal has not loaded."""

    def __init__(self, name: str, url: str) -> None:
        super().__init__(f'The portal has {name} only as a file. Use kind = "file" with url = "{url}".')
        self.url = url


def crawl(site: Site, source: CkanSource) -> Iterator[Record]:
    """Page in the order of `_id`. A portal may send fewer rows than were asked for, so its total decides."""
    asked = {
        "filters": orjson.dumps(source.filters).decode() if source.filters else None,
        "fields": ",".join(source.select) or None,
    }
    page = first_reply(site, source.resource, asked, None if site.sampling else source.page_size)
    if "/datastore/dump/" in page.request.url:
        site.note("The portal's robots.txt forbids its API, so its download was read, which states no total.")
        yield from _records(page, source)
        return
    offset, totals = 0, set()
    while page.checked["records"]:
        yield from _records(page, source)
        offset += len(page.checked["records"])
        total = None if page.checked.get("total_was_estimated") else page.checked.get("total")
        totals |= {total} if isinstance(total, int) else set()
        if site.sampling or (isinstance(total, int) and offset >= total):
            break
        page = site.get(page.request.url, params={"offset": offset}, check=page.request.check)
    if totals and not site.sampling:
        site.claims(max(totals))  # If the total fell on the way, rows have slid past.


def first_reply(
    site: Site, wanted: str | None = None, asked: dict[str, Any] | None = None, size: int | None = None
) -> Page:
    """Return the first page of the resource's rows. Without a `size`, it has only a few."""
    root, resource = find_resource(site, wanted)
    given = {n: v for n, v in parse_qsl(urlsplit(site.url).query) if n in ("filters", "q", "fields")}
    query = given | {name: value for name, value in (asked or {}).items() if value} | {"sort": "_id"}
    try:
        return _action(
            site, root, "datastore_search", query | {"resource_id": resource, "limit": size or FEW}
        )
    except Refused as refusal:
        if refusal.status == 404:
            _refuse_a_file(_action(site, root, "resource_show", {"id": resource}).checked)
        if not _is_forbidden(refusal):
            raise
    # CKAN's usual robots.txt forbids the API, but allows the download.
    query |= {"format": "json"} | ({} if size else {"limit": str(FEW)})
    return site.get(f"{root}/datastore/dump/{resource}", params=query, check=lambda p: _rows(p, p.json()))


def find_resource(site: Site, wanted: str | None) -> tuple[str, str]:
    """Return the portal's root path and the resource's id, from any address of the data set."""
    parts = urlsplit(site.url)
    if not (found := ADDRESS.fullmatch(unquote(parts.path))):
        raise InputError(f"{site.url} is no CKAN data set. Give its page, as in https://HOST/dataset/NAME.")
    query = dict(parse_qsl(parts.query))
    root, named = found["root"], query.get("resource_id") or query.get("id")
    dataset = found["dataset"] or (named if found["action"] == "package_show" else None)
    if resource := found["resource"] or found["dump"] or (None if dataset else named):
        return root, resource
    try:
        resources = _action(site, root, "package_show", {"id": dataset}).checked.get("resources") or []
    except Refused as refusal:
        if not _is_forbidden(refusal):
            raise
        resources = _resources_on(site.get(f"{root}/dataset/{dataset}"))
    if wanted:
        chosen = [r for r in resources if wanted in (r.get("id"), r.get("name"))]
        if not chosen:
            names = [str(r.get("name")) for r in resources]
            raise InputError(f"{site.url} has no resource {wanted!r}. {suggest(wanted, names)}")
    else:
        chosen = [r for r in resources if _in_datastore(r)] or resources
    if len(chosen) != 1:
        names = [f"{r.get('name')!r} ({r.get('id')})" for r in chosen[:20]]
        raise InputError(
            f"{site.url} has {len(chosen)} resources: {', '.join(names) or 'none'}.\n"
            "Give the address of one's own page, or its name or id as `resource`."
        )
    _refuse_a_file(chosen[0])
    return root, str(chosen[0]["id"])


def _resources_on(page: Page) -> list[dict[str, Any]]:
    """Return the resources that a data set's own page lists, for where the API may not be asked."""
    found = {}
    for link in reversed(page.all("a[href*='/resource/']")):
        if id := re.search(r"/resource/([^/?#]+)/?$", link.attrs.get("href") or ""):
            found[id[1]] = {"id": id[1], "name": link.attrs.get("title") or markup.text(link)}
    return list(reversed(found.values()))


def _in_datastore(resource: dict[str, Any]) -> bool:
    return str(resource.get("datastore_active")).lower() == "true"  # Some portals write it as text.


def _refuse_a_file(resource: dict[str, Any]) -> None:
    if not _in_datastore(resource) and resource.get("url"):
        raise NotInDataStore(repr(resource.get("name") or resource.get("id")), resource["url"])


def _is_forbidden(refusal: Refused) -> bool:
    return refusal.status is None and "robots.txt" in refusal.cause


def _records(page: Page, source: CkanSource) -> Iterator[Record]:
    kinds = {field["id"]: field.get("type") for field in page.checked["fields"]}
    typing = PortalTypes({name: CONVERSIONS.get(kind) for name, kind in kinds.items()}, source.types)
    # _id is the row's position in the last upload. Kept, it would make every record seem to change.
    unwanted = {"_id", "_full_text", "_full_count"} - {*source.key, *source.select}
    for row in page.checked["records"]:
        named = row if isinstance(row, dict) else dict(zip(kinds, row, strict=False))
        yield page.record(typing({name: named.get(name) for name in kinds if name not in unwanted}))


def _action(site: Site, root: str, name: str, params: dict[str, Any]) -> Page:
    def result(page: Page) -> Any:
        reply = page.json()
        if not (isinstance(reply, dict) and reply.get("success") and isinstance(reply.get("result"), dict)):
            said = reply.get("error", reply) if isinstance(reply, dict) else reply
            raise page.fault(f"the portal says {said!r:.200}")
        return _rows(page, reply["result"]) if name == "datastore_search" else reply["result"]

    return site.get(f"{root}/api/3/action/{name}", params=params, check=result)


def _rows(page: Page, result: Any) -> Any:
    if not (isinstance(result, dict) and all(isinstance(result.get(n), list) for n in ("fields", "records"))):
        raise page.fault(f"the reply has no fields and records: {result!r:.100}")
    return result
