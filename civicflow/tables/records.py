"""Finds the rows in JSON, whatever envelope they came in. Files, API sources and drafts all use this."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from civicflow.errors import InputError
from civicflow.tables.columns import BROKEN_LINE, distinct_names
from civicflow.tables.header import YEAR
from civicflow.tables.raw import are_many

ABSENT: Any = object()
ERROR_KEYS = ("error", "errors")
_ROW_KEYS = {"data", "records", "results", "rows", "items", "features", "value"}
_NAME_KEYS = ("columns", "fields", "headers")
_ENVELOPE_KEYS = {*_NAME_KEYS, "meta", "metadata", "links", "_links", "facets", "aggregations"}
_NEVER_ROWS = {*ERROR_KEYS, "warnings", "messages"}
_ID = re.compile(r"\d[\w:./ -]*|[A-Za-z]{1,5}[-_]?\d{3,}[\w-]*|[\da-fA-F-]{24,36}")
_NOT_A_NAME = re.compile(r"(?s)(?!(1[89]|20)\d\d$)[\W\d]*|.*<\w.*>.*")


class SeveralLists(InputError):
    """This error says that a document holds several lists, any of which could be the rows."""

    def __init__(self, lists: dict[str, Any]) -> None:
        paths = ", ".join(map(repr, list(lists)[:10]))
        super().__init__(f"it holds several lists: {paths}.\nName one in the option records.")
        self.paths = sorted(lists, key=lambda path: -len(json.dumps(lists[path])))
        """The lists' paths, the largest list first."""


@dataclass(frozen=True)
class JsonTable:
    """These are the rows of a JSON document."""

    path: str
    """Where the rows are, as keys joined by dots. It is empty for the document itself."""
    items: list[Any]
    """Each row as the document has it."""
    records: list[Any]
    """Each row as a dict by column name. Rows that are single values stay as they are."""
    names: list[str]
    """The column names, where the rows are lists. They are known even if there is no row."""


def value_at(value: Any, path: str, default: Any = None) -> Any:
    """Return the value at keys and positions joined by dots. A key may hold dots, as @odata.nextLink does."""
    if path in ("", "."):
        return value
    if isinstance(value, dict) and path in value:
        return value[path]
    first, _, rest = path.partition(".")
    if isinstance(value, dict) and first in value:
        return value_at(value[first], rest, default)
    if isinstance(value, list) and first.isdecimal() and int(first) < len(value):
        return value_at(value[int(first)], rest, default)
    return default


def find_rows(document: Any, path: str | None = None, header_row: int | None = None) -> JsonTable | None:
    """Return the rows at `path`, or wherever they are. None means that the document holds no rows there.

    The rows may be a list of objects, a list of lists, an object of columns, or an object of records under
    their ids. For a list of lists, `header_row` says which one holds the names: 0 is none.
    """
    if path is None:
        lists = _candidates(document)
        if len(lists) > 1:
            raise SeveralLists(lists)
        path = next(iter(lists), "")
    items = value_at(document, path, ABSENT)
    if isinstance(items, dict):
        return _from_object(items, path)
    if not isinstance(items, list):
        return None
    if items and all(isinstance(item, list) for item in items):
        names, items = _split_header(document, path, items, header_row)
        return JsonTable(path, items, _named(names, items), names)
    if 2 * sum(isinstance(item, dict) for item in items) <= len(items):
        return JsonTable(path, items, [_flat(item) for item in items], [])
    return JsonTable(path, items, [_flat(i) if isinstance(i, dict) else _broken(i) for i in items], [])


def _candidates(document: Any) -> dict[str, Any]:
    """Return the likeliest lists of rows, by path. A list with a usual name, such as data, beats the rest."""
    if _is_rows(document):
        return {"": document}
    lists = dict(_lists(document, ""))
    inner = {path: rows for path, rows in lists.items() if not _is_envelope(path)}
    usual = {path: rows for path, rows in inner.items() if path.rpartition(".")[2] in _ROW_KEYS}
    filled = {path: rows for path, rows in inner.items() if rows}
    depth = min((path.count(".") for path in filled), default=99)
    if not (chosen := {path: rows for path, rows in usual.items() if path.count(".") <= depth}):
        chosen = filled or inner or lists
    return {path: rows for path, rows in chosen.items() if rows} or dict(list(chosen.items())[:1])


def has_other_lists(document: Any) -> bool:
    """Say whether a document has more than one list that could hold rows."""
    return sum(not _is_envelope(path) for path, _ in _lists(document, "")) > 1


def _is_envelope(path: str) -> bool:
    return not _ENVELOPE_KEYS.isdisjoint(path.split("."))


def members(value: Any) -> Iterator[tuple[str, Any]]:
    """Yield what an object or a list holds, each after its key or position."""
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from ((str(position), member) for position, member in enumerate(value))


def _lists(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    """Yield each list that could hold rows, after its path."""
    for key, member in members(value):
        if key not in _NEVER_ROWS:
            if _is_rows(member) or (member == [] and (key in _ROW_KEYS or not path)):
                yield path + key, member
            else:
                yield from _lists(member, f"{path}{key}.")


def _is_rows(value: Any) -> bool:
    """Say whether a value that nobody has named holds rows. An object must look keyed by ids."""
    if isinstance(value, list):
        kinds = Counter(map(type, value))
        return set(kinds) == {list} or (list not in kinds and 2 * kinds[dict] > len(value))
    records = _keyed(value) if isinstance(value, dict) else {}
    if all(re.search(r"\d", key) for key in records):
        return bool(records)
    alike = len(records) > 1 and len({frozenset(record) for record in records.values()}) == 1
    return alike and not any(any(_lists(record, "in.")) for record in records.values())


def _keyed(value: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the records of an object that has them under their ids, and nothing for any other object."""
    records = {key: member for key, member in value.items() if isinstance(member, dict)}
    others = any(member is not None for key, member in value.items() if key not in records)
    if (
        not records
        or _NEVER_ROWS & set(value)
        or (others and not all(key[:1].isdecimal() for key in records))
    ):
        return {}
    if len(records) > 1 and all(map(_ID.fullmatch, records)):
        return records
    first, *rest = (record.keys() for record in records.values())
    return records if 2 * sum(not first.isdisjoint(keys) for keys in rest) >= len(rest) else {}


def _from_object(value: dict[str, Any], path: str) -> JsonTable | None:
    inner = list(value.values())
    kinds = set(map(type, inner)) if _NEVER_ROWS.isdisjoint(value) else set()
    if path and (rows := _under_ids(value, kinds)):
        return JsonTable(path, rows, rows, [])
    if kinds == {list} and len(set(map(len, inner))) == 1:
        records = [dict(zip(value, row, strict=True)) for row in zip(*inner, strict=True)]
        return JsonTable(path, records, records, list(value))
    if kinds == {dict} and _is_from_pandas(inner[0]):
        records = [{name: cells.get(key) for name, cells in value.items()} for key in inner[0]]
        return JsonTable(path, records, records, [])
    keyed = _keyed(value)
    if not (keyed and (path or len(keyed) > 1 or _is_rows(value))):
        return None
    return JsonTable(path, [*keyed.values()], _with_ids([*keyed.items()]), [])


def _is_from_pandas(column: dict[str, Any]) -> bool:
    """Say whether cells stand under the numbers of their rows, as pandas writes a column."""
    return next(iter(column), "") == "0" and all(map(str.isdecimal, column))


def _under_ids(value: dict[str, Any], kinds: set[type]) -> list[dict[str, Any]]:
    """Return the rows of an object whose ids each have a list of records, a list of cells or one value."""
    if kinds == {list} and {type(item) for items in value.values() for item in items} == {dict}:
        alike = len({frozenset(items[0]) for items in value.values() if items}) == 1
        if len(value) > 1 and (alike or all(map(_ID.fullmatch, value))):
            return _with_ids([(key, item) for key, items in value.items() for item in items])
    if dict in kinds or not (kinds and all(map(_ID.fullmatch, value))):
        return []
    if all(map(YEAR.fullmatch, value)):  # These name columns.
        return []
    if kinds != {list}:
        return [{"key": key, "value": cell} for key, cell in value.items()]
    names = distinct_names([""] * max(map(len, value.values())))
    return [{"key": key} | dict(zip(names, cells, strict=False)) for key, cells in value.items()]


def _with_ids(records: list[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
    name = "key_" if any("key" in record for _, record in records) else "key"
    return [{name: key} | _flat(record) for key, record in records]


def _split_header(
    document: Any, path: str, rows: list[list[Any]], header_row: int | None
) -> tuple[list[str], list[list[Any]]]:
    """Return the names of rows that are lists, from the envelope or the first row, and the other rows."""
    if header_row is None:
        if listed := next((names for names in _listed_names(document) if len(names) == len(rows[0])), None):
            return distinct_names(str(name or "") for name in listed), rows
        header_row = int(_has_header(path, rows))
    if not 0 < header_row <= len(rows):
        return distinct_names([""] * max(map(len, rows))), rows
    return distinct_names(str(name or "") for name in rows[header_row - 1]), rows[header_row:]


def _listed_names(value: Any) -> Iterator[list[Any]]:
    for key, member in value.items() if isinstance(value, dict) else ():
        if key in _NAME_KEYS and isinstance(member, list):
            yield [name.get("name", name.get("id")) if isinstance(name, dict) else name for name in member]
        yield from _listed_names(member)


def _has_header(path: str, rows: list[list[Any]]) -> bool:
    """Say whether the first row holds names. Inside an envelope, only figures under the words prove it."""

    def is_name(cell: Any) -> bool:
        return isinstance(cell, str) and not _NOT_A_NAME.fullmatch(cell)

    if not all(is_name(cell) or cell == "" for cell in rows[0]):
        return False
    columns = zip(*rows[:20], strict=False)
    return path in ("", "values") or any(
        name and any(below) and not any(map(is_name, below)) for name, *below in columns
    )


def _named(names: list[str], rows: list[list[Any]]) -> list[dict[str, Any]]:
    wide = [number for number, row in enumerate(rows, 1) if len(row) > len(names)]
    if wide and are_many(len(wide), len(rows)):
        cells = len(rows[wide[0] - 1])
        raise InputError(f"record {wide[0]} has {cells} values for {len(names)} names. Correct it.")
    return [_broken(row) if len(row) > len(names) else dict(zip(names, row, strict=False)) for row in rows]


def _broken(item: Any) -> dict[str, Any]:
    """Keep a record that is unlike the others as written, as a broken line of any file is."""
    return {BROKEN_LINE: item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)}


def _flat(record: Any) -> Any:
    """Turn a feature of GeoJSON or of an ArcGIS reply into its properties and its geometry."""
    if not isinstance(record, dict):
        return record
    flat = record.get("properties") or {}
    if record.get("type") == "Feature" and "geometry" in record and isinstance(flat, dict):
        own_id = {"id": record["id"]} if "id" in record else {}
        return own_id | flat | {"geometry": record["geometry"]}
    if isinstance(record.get("attributes"), dict) and record.keys() <= {"attributes", "geometry"}:
        return dict(record["attributes"]) | {key: record[key] for key in record.keys() & {"geometry"}}
    return record
