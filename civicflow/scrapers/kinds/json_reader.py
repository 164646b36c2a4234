"""Rows from a JSON reply, by declared paths."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import jmespath
from selectolax.lexbor import LexborHTMLParser

from civicflow.errors import InputError
from civicflow.scrapers.fields import JsonField, JsonRows
from civicflow.scrapers.kinds.envelope import envelope_of
from civicflow.scrapers.kinds.html_rows import link_targets
from civicflow.scrapers.kinds.reading import (
    BETWEEN_LINKS,
    ListPage,
    Row,
    lacking,
    stated_total,
    with_patterns,
)
from civicflow.scrapers.options import JsonSource
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.page import Page
from civicflow.tables.records import ABSENT, ERROR_KEYS, JsonTable, SeveralLists, find_rows, value_at


def payload(page: Page, embedded: str | None = None) -> Any:
    """Return the reply, what the page loaded last in a browser, or the JSON after a text in a web page."""
    if not embedded:
        return (page.captured[-1] if page.archived.loaded else page).json()
    if (value := json_after(page.text, embedded)) is None:
        raise page.fault(f"no JSON follows {embedded!r}")
    return value


def json_after(text: str, words: str) -> Any:
    """Return the first list or object in valid JSON that opens right after these words in a page."""
    for found in re.finditer(rf"{re.escape(words)}(?:[^<>\[{{]{{0,100}}>|[\s:=(]*)\s*(?=[\[{{])", text):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder(strict=False).raw_decode(text, found.end())[0]
    return None


class JsonReader:
    """Reads the lists and the details of a `json` source."""

    def __init__(self, source: JsonSource) -> None:
        self._source = source

    def listing(self, page: Page, *, may_end: bool) -> ListPage:
        source, reply = self._source, payload(page, self._source.embedded)
        _require(page, reply, source.expect.require)
        rows, table = _rows(page, reply, source, source.rows or source.records, source.header_row)
        if rows and isinstance(reply, dict) and "data" in reply and reply.get("errors"):
            page.remarks.notes.append(
                f"the reply has errors beside its rows ({str(reply['errors'])[:100]!r})."
            )
        if value_at(reply, "_shards.failed"):
            raise page.fault("a part of the search failed on the site's side")
        stated = source.expect.total and value_at(
            reply, source.expect.total, page.headers.get(source.expect.total.lower())
        )
        total = None if stated is None else stated_total(str(stated))
        envelope = envelope_of(page, reply, table.path if table else None, table.records if table else [])
        return ListPage(rows, [None] * len(rows), total, envelope=envelope)

    def detail(self, page: Page) -> list[Row]:
        detail = self._source.detail
        assert detail
        reply = payload(page)
        _require(page, reply, detail.require)
        shared = _object(page, reply, detail.fields) if detail.fields or not detail.children else {}
        if not detail.children:
            return [shared]
        return [shared | child for child in _rows(page, reply, detail.children, detail.children.rows)[0]]

    def awaited(self, *, detail: bool) -> tuple[str, ...]:
        return ()


def _require(page: Page, reply: Any, paths: list[str]) -> None:
    for path in paths:
        if value_at(reply, path) is None:
            raise page.fault(f"the reply has no {path!r}{_complaint(reply)}")


def _complaint(reply: Any) -> str:
    words = next((reply[key] for key in ERROR_KEYS if isinstance(reply, dict) and reply.get(key)), None)
    return f"; it says {reply.get('message', words)!r:.100}" if words else ""


def _rows(
    page: Page, reply: Any, spec: JsonRows, path: str | None, header_row: int | None = None
) -> tuple[list[Row], JsonTable | None]:
    """Return the rows, and the list in the reply that they come from, if they come from one."""
    try:
        table = find_rows(reply, path or None, header_row)
    except SeveralLists as error:
        raise page.fault(
            f'the reply holds several lists ({", ".join(error.paths)}). Choose one with rows = "NAME"'
        ) from None
    except InputError as error:
        raise page.fault(f"the reply's {error}") from None
    whole = value_at(reply, path or "", ABSENT)
    first = table.items[0] if table and table.items else None
    # An object is itself the one row if it holds no rows, or if the fields fit it better than they fit those.
    fits_better = _matches(whole, spec.fields) > _matches(first, spec.fields) and (first or not table)
    if isinstance(whole, dict) and whole and (fits_better or (path and not table)):
        row = _object(page, whole, spec.fields)
        return _with_children(page, whole, row, spec) if spec.children else [row], None
    if not (table or (whole is None or (path and whole == {}))) or (first is None and _complaint(reply)):
        raise page.fault(
            f"the reply has no {f'list at {path!r}' if path else 'list of rows'}{_complaint(reply)}"
        )
    rows = []
    for item, record in zip(table.items, table.records, strict=True) if table else ():
        row = _row(page, item, record, spec.fields)
        rows += _with_children(page, item, row, spec) if spec.children else [row]
    return rows, table


def _with_children(page: Page, item: Any, row: Row, spec: JsonRows) -> list[Row]:
    """Return a record for each child. A row without children stays, with their columns empty."""
    assert spec.children
    path = spec.children.rows
    own = row if spec.fields else {name: value for name, value in row.items() if name != path}
    children = _rows(page, item, spec.children, path)[0] if value_at(item, path or "") else []
    return [own | child for child in children] or [dict.fromkeys(spec.children.all_fields()) | own]


def _matches(item: Any, fields: Mapping[str, JsonField]) -> int:
    return sum(_found(item, field) is not ABSENT for field in fields.values())


def _found(item: Any, field: JsonField) -> Any:
    if field.path is not None:
        return value_at(item, field.path, ABSENT)
    try:
        value = jmespath.search(field.jmespath, item)
    except jmespath.exceptions.JMESPathError as error:
        raise InputError(f"The JMESPath {field.jmespath!r} cannot be used: {error!s:.200}") from None
    return ABSENT if value is None else value


def _as_declared(page: Page, value: Any, field: JsonField) -> Any:
    if field.join is not None and isinstance(value, list):
        parts = [_as_declared(page, part, field) for part in value if part is not None]
        texts = [part if isinstance(part, str) else json.dumps(part, ensure_ascii=False) for part in parts]
        return field.join.join(texts) if texts else None
    if field.html and isinstance(value, str) and (body := LexborHTMLParser(f"<body>{value}").body):
        if field.html == "text":
            return markup.text(body)
        return BETWEEN_LINKS.join(map(page.address, link_targets(body))) or None
    return value


def _object(page: Page, reply: Any, fields: Mapping[str, JsonField]) -> Row:
    row = _row(page, reply, reply, fields)
    if not (
        _matches(reply, fields) if fields else isinstance(reply, dict) and reply and not _complaint(reply)
    ):
        raise page.fault(f"the reply has none of the fields{_complaint(reply)}")
    return row


def _row(page: Page, item: Any, record: Any, fields: Mapping[str, JsonField]) -> Row:
    """Return an item's fields. A path leads into the item, or else names a column of its record."""
    if not fields:
        return record if isinstance(record, dict) else {"value": record}
    row = {}
    for column, field in fields.items():
        if (value := _found(item, field)) is ABSENT and (value := _found(record, field)) is ABSENT:
            value = None
        row[column] = _as_declared(page, value, field)
    if name := lacking(with_patterns(page, row, fields), fields):
        raise page.fault(f"a row lacks the required field {name!r}")
    return row
