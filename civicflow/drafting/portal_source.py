"""Draft a source from an open-data portal. Many addresses only look like one, so its API is tried."""

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import sqlalchemy as sa

from civicflow.drafting.draft import Draft, TomlTable
from civicflow.drafting.keys_and_types import enter_key, enter_types
from civicflow.drafting.trial import opened, sampled
from civicflow.errors import InputError
from civicflow.scrapers.addresses import Addresses, host_of
from civicflow.scrapers.kinds import arcgis, ckan
from civicflow.scrapers.messages import PageFault
from civicflow.scrapers.options import ESRI_HOSTS

DATA_SET = re.compile(r"/(resource|d|views|[^/]+/[^/]+)/[a-z0-9]{4}-[a-z0-9]{4}(\.\w+|/[\w.]*)?$")
SUMS = {"$group", "$query", "$having", "outStatistics", "returnDistinctValues", "distinct"}
"""Parameters that ask for something other than the data set's rows, which cannot be paged by their ids."""


def draft_portal(db: sa.Engine, draft: Draft) -> bool:
    """Say whether the address is that of a data set on a portal, and if so draft its source."""
    parts = urlsplit(draft.source.keys["url"])
    query = {name: value for name, value in parse_qsl(parts.query) if value != "false"}
    if query.keys() & SUMS or "(" in query.get("$select", ""):
        return False
    trial = replace(draft, source=TomlTable(dict(draft.source.keys), comments=dict(draft.source.comments)))
    if not (_socrata(trial) or _arcgis(db, trial) or _ckan(db, trial)):
        return False
    if trial.source.keys["kind"] == "file":
        draft.source = trial.source
        return False
    rows = sampled(db, trial).rows
    if rows.empty and trial.source.keys["kind"] == "socrata":
        return False
    draft.source, draft.title = trial.source, trial.title
    enter_types(draft, rows, whole=False)
    # Object ids may be given anew when a layer is published again, and global ids are not.
    lasting = [name for name in rows if name.lower() == "globalid"]
    enter_key(draft, rows[lasting] if lasting else rows, whole=False)
    return True


def _socrata(draft: Draft) -> bool:
    source, parts = draft.source, urlsplit(draft.source.keys["url"])
    if not DATA_SET.search(parts.path) or ckan.ADDRESS.fullmatch(parts.path):
        return False
    query = dict(parse_qsl(parts.query)) if "/resource/" in parts.path else {}
    filters = {name: value for name, value in query.items() if name == "$q" or not name.startswith("$")}
    source.keys |= {"kind": "socrata", "url": parts._replace(query=urlencode(filters)).geturl()}
    if "$select" in query:
        source.put("select", [name.strip() for name in query["$select"].split(",")])
    if "$where" in query:
        source.put("where", query["$where"])
    else:
        source.offer("where", "COLUMN >= 2020", "Every row is fetched. For fewer:")
    source.keys["url"] = draft.model().url
    return True


def _arcgis(db: sa.Engine, draft: Draft) -> bool:
    source, url = draft.source, draft.source.keys["url"]
    if not (is_service := bool(arcgis.SERVICE.match(urlsplit(url).path))) and not arcgis.refers_to_a_layer(
        url
    ):
        return False
    hosts = replace(draft, source=TomlTable(source.keys | {"hosts": ESRI_HOSTS}))
    with opened(db, hosts) as site:
        try:
            layer, about = arcgis.find_layer(site)
        except PageFault as fault:
            if host_of(fault.url) not in Addresses(url, ESRI_HOSTS).own:
                there = fault.url.partition("?")[0]
                raise InputError(
                    f"The data set is on another host. If you trust it, give --from {there}"
                ) from None
            if is_service:
                raise
            return False
    query = dict(parse_qsl(urlsplit(url).query))
    filters = urlencode({name: query[name] for name in arcgis.FILTERS if name in query})
    source.keys |= {"kind": "arcgis", "url": f"{layer}?{filters}" if filters else layer}
    if query.get("outFields", "*") != "*":
        source.put("select", [name.strip() for name in query["outFields"].split(",")])
    if query.get("where", "1=1") != "1=1":
        source.put("where", query["where"])
    else:
        source.offer("where", "COLUMN >= 2020", "Every row is fetched. For fewer:")
    draft.title = str(about.get("name") or "")
    return True


def _ckan(db: sa.Engine, draft: Draft) -> bool:
    source = draft.source
    if not ckan.ADDRESS.fullmatch(unquote(urlsplit(source.keys["url"]).path)):
        return False
    with opened(db, draft) as site, suppress(PageFault):
        try:
            ckan.first_reply(site)
        except ckan.NotInDataStore as only_a_file:
            if host_of(only_a_file.url) not in Addresses(site.url).own:
                raise InputError(
                    f"The data set is a file on another host. If you trust it, give --from {only_a_file.url}"
                ) from None
            source.keys["url"] = only_a_file.url
        else:
            source.keys["kind"] = "ckan"
        return True
    return False
