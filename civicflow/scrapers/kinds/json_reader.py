"""Rows from a JSON reply, by declared paths."""

from collections.abc import Mapping
from typing import Any

from civicflow.errors import InputError
from civicflow.scrapers.fields import JsonField, JsonRows
from civicflow.scrapers.kinds.partial import envelope_of
from civicflow.scrapers.kinds.reading import ListPage, Row, lacking, refined, stated_total
from civicflow.scrapers.options import JsonSource
from civicflow.scrapers.pages.page import Page
from civicflow.tables.records import ABSENT, ERROR_KEYS, JsonTable, SeveralLists, find_rows, value_at


def payload(page: Page) -> Any:
    """The reply, or what the page loaded last in a browser."""
    return (page.captured[-1] if page.archived.loaded else page).json()


class JsonReader:
    def __init__(self, source: JsonSource) -> None:
        self._source = source

    def listing(self, page: Page, *, may_end: bool) -> ListPage:
        source, reply = self._source, payload(page)
        _require(page, reply, source.expect.require)
        rows, table = _rows(page, reply, source, source.rows or source.records, source.header_row)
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
        return [_object(page, whole, spec.fields)], None
    if not (table or (whole is None or (path and whole == {}))) or (first is None and _complaint(reply)):
        raise page.fault(
            f"the reply has no {f'list at {path!r}' if path else 'list of rows'}{_complaint(reply)}"
        )
    pairs = zip(table.items, table.records, strict=True) if table else ()
    return [_row(page, item, record, spec.fields) for item, record in pairs], table


def _matches(item: Any, fields: Mapping[str, JsonField]) -> int:
    return sum(value_at(item, field.path, ABSENT) is not ABSENT for field in fields.values())


def _object(page: Page, reply: Any, fields: Mapping[str, JsonField]) -> Row:
    row = _row(page, reply, reply, fields)
    if not (
        _matches(reply, fields) if fields else isinstance(reply, dict) and reply and not _complaint(reply)
    ):
        raise page.fault(f"the reply has none of the fields{_complaint(reply)}")
    return row


def _row(page: Page, item: Any, record: Any, fields: Mapping[str, JsonField]) -> Row:
    """A field's path leads into the item as the reply has it, or else names a column of its record."""
    if not fields:
        return record if isinstance(record, dict) else {"value": record}
    row = {}
    for column, field in fields.items():
        value = value_at(item, field.path, ABSENT)
        row[column] = refined(value_at(record, field.path) if value is ABSENT else value, field)
    if name := lacking(row, fields):
        raise page.fault(f"a row lacks the required field {name!r}")
    return row
