"""Find the lists in a JSON reply, and columns for whatever their rows hold."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from civicflow.drafting.dates import DATE
from civicflow.drafting.lists import some_of
from civicflow.errors import InputError
from civicflow.scrapers.kinds.json_reader import json_after
from civicflow.scrapers.kinds.reading import BETWEEN_LINKS
from civicflow.scrapers.pages.page import Page
from civicflow.tables.columns import distinct_names, fold
from civicflow.tables.records import SeveralLists, find_rows

DEEPEST, MOST_COLUMNS = 6, 80
BESIDE = re.compile(r"facet|filter|aggregat|navigat|^(columns|fields|headers|_?links|meta\w*)$", re.I)
"""Keys of lists that describe the rows, and are none."""
WRAPPERS = re.compile(
    r"attributes|properties|_source|fields?_?(map)?|data|values?|rendered|(column_)?\d+", re.I
)
PAIR_NAME = re.compile(r"(field|attribute|property|column)?_?(name|key|label|field)", re.I)
PAIR_VALUE = re.compile(r"(field|attribute|property|column)?_?(values?|val|text|content)", re.I)
MARKUP = re.compile(r"<([a-z]\w*)\b[^<>]*>.*</\1>|<br\b", re.I | re.S)
ENTITY = re.compile(r"&(amp|quot|nbsp|#\d+);")
ASSIGNED = re.compile(
    r"""((?:(?:var|let|const) +)?["']?\b[\w.$]{1,60}["']?)\s*[=:(]\s*(?=\[\s*[\[{]|\{\s*")"""
)

Step = str | None | tuple[str, str, str]
"""A key; None for each item of a list; or, for pairs, the name's key, a name and the value's key."""


@dataclass(frozen=True)
class JsonList:
    """A list of objects within a JSON reply."""

    path: str
    records: list[Any]
    child: str | None = None
    """The key of a list within each record, whose items are the real rows."""
    embedded: str | None = None

    @cached_property
    def children(self) -> list[Any]:
        return (
            [item for record in self.records for item in record.get(self.child) or []] if self.child else []
        )

    @property
    def rows(self) -> list[Any]:
        return self.children or self.records

    @cached_property
    def varying(self) -> int:
        """The number of columns that differ among the rows."""
        columns = (values for _, values in _leaves(some_of(self.rows), ()))
        return sum(len(set(map(str, values))) >= min(2, len(self.rows)) for values in columns)

    @cached_property
    def score(self) -> float:
        is_beside = any(map(BESIDE.search, self.path.split(".")))
        return (
            len(self.rows) * min(self.varying, 12) * (2 if self.is_dated else 1) * (0.05 if is_beside else 1)
        )

    @property
    def is_dated(self) -> bool:
        some = some_of(self.rows)
        return 2 * sum(bool(DATE.search(text_of(row))) for row in some) > len(some)

    @property
    def keys(self) -> dict[str, Any]:
        keys: dict[str, Any] = {"embedded": self.embedded, "rows": self.path}
        own = (
            [{k: v for k, v in record.items() if k != self.child} for record in self.records]
            if self.child
            else self.records
        )
        keys["fields"] = fields_of(own, always=bool(self.child))
        if self.child:
            inner = fields_of(self.children, always=True)
            names = distinct_names([*keys["fields"], *inner])[len(keys["fields"]) :]
            keys["children"] = {"rows": self.child, "fields": dict(zip(names, inner.values(), strict=True))}
        return {name: value for name, value in keys.items() if value}


def lists_in(reply: Any, path: str | None = None) -> list[JsonList]:
    """Return the reply's lists, the likeliest first, or only the one at `path`."""
    paths = [path] if path else [*_paths(reply, "", 0)]
    try:
        paths += [table.path] if not path and (table := find_rows(reply)) else []
    except SeveralLists as several:
        paths += several.paths
    except InputError:
        pass
    found = []
    for at in dict.fromkeys(paths):
        try:
            table = find_rows(reply, at)
        except InputError:
            continue
        if table and table.records and all(isinstance(record, dict) for record in table.records):
            found += [outer := JsonList(at, table.records), *_within(outer)]
    return sorted(found, key=lambda found: -found.score)


def embedded_lists(page: Page) -> list[JsonList]:
    """Return the dated lists that stand as JSON in a page's scripts."""
    found = []
    for script in page.tree.css("script:not([src])"):
        leads = [lead[1] for lead in ASSIGNED.finditer(script.text())]
        for lead in [script.id] if script.id and "json" in (script.attrs.get("type") or "") else leads[:10]:
            if (value := json_after(page.text, lead)) is not None:
                found += [
                    replace(own, embedded=lead)
                    for own in lists_in(value)
                    if len(own.rows) > 3 and own.is_dated
                ]
    distinct = {text_of(own.rows[:3]): own for own in reversed(found)}
    return sorted(distinct.values(), key=lambda found: -found.score)


def text_of(value: Any) -> str:
    """Return all the plain values within a JSON value as one text."""
    if isinstance(value, dict | list):
        return " ".join(filter(None, map(text_of, value.values() if isinstance(value, dict) else value)))
    return "" if value is None else str(value)


def _paths(value: Any, path: str, depth: int) -> Iterator[str]:
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield path
    elif isinstance(value, dict) and depth < DEEPEST:
        for key, member in list(value.items())[:200]:
            yield from _paths(member, f"{path}.{key}" if path else key, depth + 1)


def _within(outer: JsonList) -> Iterator[JsonList]:
    """Yield the lists within the records that hold more than the records do, as a day's cases do."""
    for key in dict.fromkeys(key for record in outer.records for key in record):
        members = [record.get(key) or [] for record in outer.records]
        if not all(isinstance(items, list) and all(isinstance(i, dict) for i in items) for items in members):
            continue
        inner = replace(outer, child=key)
        if (
            len(inner.children) > 1.2 * len(members)
            and not _pair_keys(inner.children)
            and not BESIDE.search(key)
        ):
            own = JsonList("", [{k: v for k, v in record.items() if k != key} for record in outer.records])
            # A record with many values of its own is no mere group, and what it lists are its documents.
            if len(outer.records) == 1 or own.varying <= min(inner.varying, 3):
                yield inner


def fields_of(records: Sequence[dict[str, Any]], *, always: bool) -> dict[str, dict[str, Any]]:
    """Return a field for each plain value, however deep. Flat records need none, unless `always`."""
    leaves = [(steps, v) for steps, v in _leaves(records, ()) if v or len(steps) == 1]
    if len(leaves) > MOST_COLUMNS:  # What is nested and never differs is a system's own bookkeeping.
        leaves = [(steps, v) for steps, v in leaves if len(steps) == 1 or len(set(map(str, v))) > 1]
    short = [_name(steps, 1) for steps, _ in leaves]
    folded = list(map(fold, short))
    found: list[tuple[str, dict[str, Any]]] = []
    for (steps, values), name in zip(leaves, short, strict=True):
        field = _field(steps)
        if len(steps) > 1 and (folded.count(fold(name)) > 1 or not isinstance(steps[-1], tuple)):
            name = _name(steps, 2)
        texts = [value for value in values if isinstance(value, str)]
        if 2 * sum(bool(MARKUP.search(text)) for text in texts) > len(values) or any(
            map(ENTITY.search, texts)
        ):
            found.append((name, field | {"html": "text"}))
            if any("href" in str(value) or "onclick" in str(value) for value in values):
                found.append((f"{name}_link", field | {"html": "links"}))
        else:
            found.append((name, field))
    if not always and all(field == {"path": name} for name, field in found):
        return {}
    return dict(zip(distinct_names(name for name, _ in found), (field for _, field in found), strict=True))


def _leaves(values: Sequence[Any], steps: tuple[Step, ...]) -> Iterator[tuple[tuple[Step, ...], list[Any]]]:
    """Yield the way to each kind of plain value within these, with those values."""
    present = [value for value in values if value is not None]
    objects = [value for value in present if isinstance(value, dict)]
    items = [item for value in present if isinstance(value, list) for item in value]
    is_whole = len(steps) >= DEEPEST or steps[-1:] == ("geometry",) or any(isinstance(i, list) for i in items)
    plain = present if is_whole else [value for value in present if not isinstance(value, dict | list)]
    if steps and (is_whole or not (objects or items) or any(value != "" for value in plain)):
        yield steps, plain
    if is_whole:
        return
    for key in dict.fromkeys(key for value in objects for key in value):
        yield from _leaves([value.get(key) for value in objects], (*steps, key))
    if pair := _pair_keys(items):
        for name in dict.fromkeys(item[pair[0]] for item in items):
            own = [item.get(pair[1]) for item in items if item[pair[0]] == name]
            is_several = any(sum(i[pair[0]] == name for i in v) > 1 for v in present if isinstance(v, list))
            way = (*steps, (pair[0], name, pair[1]))
            yield from [((*way, None), own)] if is_several else _leaves(own, way)
    elif items:
        yield from _leaves(items, (*steps, None))


def _pair_keys(items: Sequence[Any]) -> tuple[str, str] | None:
    """Return the keys of the name and the value, if these are pairs of those."""
    if not (items and all(isinstance(item, dict) and len(item) <= 5 for item in items)):
        return None
    name = next(filter(PAIR_NAME.fullmatch, items[0]), None)
    value = next((key for item in items for key in item if PAIR_VALUE.fullmatch(key)), None)
    if not (name and value and all(isinstance(item.get(name), str) for item in items)):
        return None
    return (name, value) if len({item[name] for item in items}) <= MOST_COLUMNS else None


def _name(steps: Sequence[Step], parts: int) -> str:
    keys = [step[1] if isinstance(step, tuple) else step for step in steps if step is not None]
    telling = [key for key in keys if not WRAPPERS.fullmatch(key)] or keys[-1:]
    return keys[0] if len(keys) == 1 else "_".join(telling[-parts:])


def _field(steps: Sequence[Step]) -> dict[str, Any]:
    join = {"join": BETWEEN_LINKS} if None in steps else {}
    keys = steps[:-1] if steps[-1] is None else steps
    if all(isinstance(key, str) for key in keys) and not any("." in str(key) for key in keys[:-1]):
        return {"path": ".".join(map(str, keys))} | join
    expression = ""
    for step in steps:
        if step is None:
            expression += "[]"
        elif isinstance(step, str):
            expression += "." * bool(expression) + _quoted(step)
        else:
            name = step[1].replace("\\", "\\\\").replace("'", "\\'")
            expression += f"[?{_quoted(step[0])}=='{name}'].{_quoted(step[2])}"
            expression += "" if None in steps else " | [0]"
    return {"jmespath": expression} | join


def _quoted(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key, ensure_ascii=False)
