"""Read a layer or a table of an ArcGIS service, by its REST API."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from babel.core import get_global

from civicflow.errors import InputError
from civicflow.scrapers.kinds.portal_types import Converter, PortalTypes
from civicflow.scrapers.kinds.reading import Row
from civicflow.scrapers.messages import Refused, Request, fingerprint
from civicflow.scrapers.options import ArcgisSource
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site

SERVICE = re.compile(r"(.*/(?:Feature|Map)Server)(?:/(\d+))?(?=$|/)", re.I)
HUB_PAGE = re.compile(r"/(?:datasets|maps)/(?:([0-9a-f]{32}(?:_\d+)?)|([^/]+::[^/.]+))(?=$|[/.])")
ITEM_PAGE = re.compile(r"(.*)/home/item\.html$")
FILTERS = ("time", "geometry", "geometryType", "inSR", "spatialRel", "distance", "units", "objectIds")
"""The parameters of a query's address that choose rows, beside `where`."""
IDS_AT_ONCE = 150
"""So many ids fit in an address of the 2,048 characters that some servers allow."""
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def crawl(site: Site, source: ArcgisSource) -> Iterator[Record]:
    """Yield each feature once. Those that paging did not bring are asked for by their ids."""
    url, about = find_layer(site)
    layer = _Layer(site, source, url, about)
    count = layer.ask("count", returnCountOnly=True)
    if not site.sampling:
        site.claims(count)
    if (about.get("advancedQueryCapabilities") or {}).get("supportsPagination", True):
        yield from layer.paged(count)
    if layer.rows < count and not (site.sampling and layer.rows):
        yield from layer.by_ids()


def find_layer(site: Site) -> tuple[str, dict[str, Any]]:
    """Return the address and the description of the layer that the source's url stands for."""
    found = SERVICE.match(_service_address(site).partition("?")[0])
    if not found:
        raise InputError(f'{site.url} is no feature layer. If it offers a file, use kind = "file".')
    service, number = found.groups()
    query = dict(parse_qsl(urlsplit(site.url).query))
    number = number or next((query[n] for n in ("layer", "sublayer") if query.get(n, "").isdecimal()), None)
    if number is None:
        listed = _reply(site, service)
        layers = [*(listed.get("layers") or []), *(listed.get("tables") or [])]
        layers = [layer for layer in layers if not layer.get("subLayerIds")]
        if len(layers) != 1:
            raise _which_layer(service, layers)
        number = layers[0]["id"]
    about = _reply(site, url := f"{service}/{number}")
    if not about.get("fields"):
        raise _which_layer(service, about.get("subLayers") or [])
    return url, about


def refers_to_a_layer(url: str) -> bool:
    """Say whether an address looks like a data set's page on a Hub, on a portal or in the map viewer."""
    parts = urlsplit(url)
    return bool(
        HUB_PAGE.search(unquote(parts.path))
        or ITEM_PAGE.match(parts.path)
        or SERVICE.search(unquote(parts.query))
    )


def _service_address(site: Site) -> str:
    """Return the service's address, which a Hub's or a portal's page of the data set only refers to."""
    parts = urlsplit(site.url)
    query = dict(parse_qsl(parts.query))
    if SERVICE.match(parts.path):
        return site.url
    if hub := HUB_PAGE.search(unquote(parts.path)):
        path, params = (f"/{hub[1]}", {}) if hub[1] else ("", {"filter[slug]": hub[2]})
        data = site.get(f"/api/v3/datasets{path}", params=params, check=_checked).checked.get("data")
        item = data[0] if isinstance(data, list) and data else data or {}
        address = (item.get("attributes") or {}).get("url")
    elif (portal := ITEM_PAGE.match(parts.path)) and "id" in query:
        address = _reply(site, f"{portal[1]}/sharing/rest/content/items/{query['id']}").get("url")
    else:
        address = query.get("url")  # The map viewer's address holds the layer's.
    return str(address or "")


def _which_layer(service: str, layers: list[dict[str, Any]]) -> InputError:
    if not layers:
        return InputError(f"{service} has no rows there. Give the address of a feature layer or a table.")
    names = ", ".join(f"{layer.get('id')} ({layer.get('name')})" for layer in layers[:20])
    example = f"{service}/{layers[0].get('id')}"
    return InputError(f"{service} has several layers: {names}.\nGive the address of one, such as {example}")


def id_field(about: dict[str, Any]) -> str | None:
    """Return the name of a layer's column of object ids."""
    typed = (field["name"] for field in about["fields"] if field.get("type") == "esriFieldTypeOID")
    return about.get("objectIdField") or next(typed, None)


class _Layer:
    """The queries of one layer, and the features that they have brought so far."""

    def __init__(self, site: Site, source: ArcgisSource, url: str, about: dict[str, Any]) -> None:
        self._site, self._url, self._id = site, f"{url}/query", id_field(about)
        given = dict(parse_qsl(urlsplit(site.url).query))
        conditions = [part for part in (given.get("where"), source.where) if part and part != "1=1"]
        where = " AND ".join(f"({part})" for part in conditions) if conditions[1:] else "".join(conditions)
        self._filter = {name: given[name] for name in FILTERS if name in given} | {"where": where or "1=1"}
        self._is_point = about.get("geometryType") == "esriGeometryPoint" and source.geometry is not False
        self._wants_shape = self._is_point or bool(source.geometry)
        names = ",".join(dict.fromkeys(filter(None, [self._id, *source.select]))) if source.select else "*"
        self._columns = {"outFields": names, "returnGeometry": self._wants_shape, "outSR": 4326}
        self._size = min(20 if site.sampling else source.page_size, about.get("maxRecordCount") or 1000)
        self._typing = PortalTypes({field["name"]: _conversion(field, about) for field in about["fields"]})
        self._labels = {
            field["name"]: {value["code"]: value["name"] for value in coded}
            for field in about["fields"]
            if (coded := (field.get("domain") or {}).get("codedValues"))
            and any(value["code"] != value["name"] for value in coded)
        }
        self._seen: set[Any] = set()
        self.rows = 0

    def ask(self, wanted: str, **params: Any) -> Any:
        return self._site.get(self._request(wanted, **params)).checked[wanted]

    def paged(self, count: int) -> Iterator[Record]:
        """Page in the order of the ids. A server too old for that refuses, or repeats its first page."""
        offset = 0
        while offset < count:
            position = {"orderByFields": self._id, "resultOffset": offset, "resultRecordCount": self._size}
            try:
                page = self._site.get(self._request("features", **self._columns, **position))
            except Refused as refusal:
                if "pagination" in refusal.cause.lower():
                    return
                raise
            records = self._records(page)
            yield from records
            if not records or self._site.sampling:
                return
            offset += len(page.checked["features"])
            count = max(count, offset + bool(page.checked.get("exceededTransferLimit") and self._id))

    def by_ids(self) -> Iterator[Record]:
        if not self._id:
            return
        lacking = sorted(set(self.ask("objectIds", returnIdsOnly=True) or []) - self._seen)
        size = min(self._size, IDS_AT_ONCE)
        batches = (",".join(map(str, lacking[at : at + size])) for at in range(0, len(lacking), size))
        requests = (self._request("features", **self._columns, objectIds=ids) for ids in batches)
        for page in self._site.get_all(requests, essential=True):
            yield from self._records(page)

    def _request(self, wanted: str, **params: Any) -> Request:
        query = self._filter | params | {"f": "json"}
        return self._site.request(self._url, params=query, check=lambda page: _checked(page, wanted))

    def _records(self, page: Page) -> list[Record]:
        records: list[Record] = []
        if (features := fingerprint(page.checked["features"])) in self._seen:
            return records  # Without ids, only this shows that the server ignores the offset.
        self._seen.add(features)
        for feature in page.checked["features"]:
            row = feature.get("attributes") or {}
            identity = row.get(self._id)
            if identity is not None and identity in self._seen:
                continue
            self._seen.add(identity)
            records.append(page.record(self._row(row, feature.get("geometry"))))
        self.rows += len(records)
        return records

    def _row(self, attributes: Row, shape: dict[str, Any] | None) -> Row:
        row = self._typing(attributes)
        for name in self._labels.keys() & row.keys():
            row.setdefault(f"{name}_label", self._labels[name].get(attributes[name]))
        if self._is_point:
            taken = {name.casefold() for name in row}
            for name, axis in (("longitude", "x"), ("latitude", "y")):
                value = (shape or {}).get(axis)
                row[f"point_{name}" if name in taken else name] = None if value == "NaN" else value
        elif self._wants_shape:
            row["geometry"] = shape
        return row


def _conversion(field: dict[str, Any], about: dict[str, Any]) -> Converter | None:
    """Return what turns a field's values into their type, if JSON does not carry it."""
    reference = about.get("dateFieldsTimeReference") or {}
    zone: tzinfo = UTC
    with suppress(ZoneInfoNotFoundError, ValueError):
        windows = get_global("windows_zone_mapping").get(str(reference.get("timeZone")))
        zone = ZoneInfo(reference.get("timeZoneIANA") or windows or "UTC")

    def moment(milliseconds: int) -> datetime:
        """Return the time as the layer's owner entered it. The server has turned it into UTC."""
        local = (EPOCH + timedelta(milliseconds=milliseconds)).astimezone(zone)
        summer = local.dst() if reference.get("respectsDaylightSaving") is False else None
        return local.replace(tzinfo=None) - (summer or timedelta())

    converters: dict[str, Converter] = {
        "esriFieldTypeDate": moment,
        "esriFieldTypeDateOnly": date.fromisoformat,
        "esriFieldTypeTimestampOffset": datetime.fromisoformat,
        "esriFieldTypeDouble": float,
        "esriFieldTypeSingle": float,
    }
    return converters.get(str(field.get("type")))


def _reply(site: Site, url: str) -> dict[str, Any]:
    return dict(site.get(url, params={"f": "json"}, check=_checked).checked)


def _checked(page: Page, wanted: str | None = None) -> dict[str, Any]:
    """Return the reply. ArcGIS sends its errors with the status 200, so they are looked for here."""
    reply = page.json()
    if isinstance(reply, dict) and isinstance(error := reply.get("error"), dict):
        words = " ".join(dict.fromkeys(map(str, [error.get("message"), *(error.get("details") or [])])))
        if error.get("code") in (498, 499):
            raise Refused(page.url, 'the layer needs a token. Set params.token = { env = "NAME" }')
        if error.get("code") in (400, 403, 404):
            raise Refused(page.url, f"the service says {words!r:.200}")
        raise page.fault(f"the service says {words!r:.200}")
    if not isinstance(reply, dict) or (wanted and wanted not in reply):
        raise page.fault(f"the reply has no {wanted or 'description'}: {reply!r:.100}")
    return reply
