"""Turns an XML element, or an item of a feed, into a row of text."""

import re
from collections.abc import Collection
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from itertools import pairwise, takewhile
from operator import attrgetter
from typing import Any

Element = Any
FEED_COLUMNS = (
    "id",
    "title",
    "link",
    "published",
    "updated",
    "author",
    "summary",
    "content",
    "categories",
    "enclosure",
)
_FEED_TAGS = {name: name for name in FEED_COLUMNS} | {
    "guid": "id",
    "pubDate": "published",
    "date": "published",
    "creator": "author",
    "description": "summary",
    "encoded": "content",
    "category": "categories",
    "subject": "categories",
}
_COLUMN_NAME = re.compile(r"[^\W\d](?!.*\d{3})[\w .-]{0,60}")
_TAIL = attrgetter("tail")


@lru_cache(maxsize=4096)
def local_name(tag: str) -> str:
    """Return a tag without its namespace."""
    return tag.rpartition("}")[2]


def text_of(found: Any) -> str:
    """Return the text of an element, or of whatever else a path gave."""
    if isinstance(found, str):
        return found.strip()
    if isinstance(found, bool):
        return str(found).lower()
    if isinstance(found, float):
        return "" if found != found else f"{found:.15g}"
    return ("".join(found.itertext()) if len(found) else found.text or "").strip()


def flattened(element: Element, before: str | None = None) -> dict[str, str]:
    """Return each attribute and inner element under its name. Repeats are joined by semicolons.

    With the tag `before`, the first such child and all after it are left out.
    """
    row: dict[str, str] = {}

    def add(name: str, value: str) -> None:
        row[name] = f"{row[name].strip()}; {value}" if name in row else value

    def visit(node: Element, name: str) -> None:
        prefix = name and f"{name}."
        for key, value in node.items():
            if "XMLSchema-instance" not in key and not (key == "name" and name.rpartition(".")[2] == value):
                add(prefix + local_name(key), value)
        if before and node is element:
            children = list(takewhile(lambda child: child.tag != before, node))
            is_text = False
        else:
            children = node[:]
            is_text = not children or _has_words_between(node, children)
        if is_text:
            if (text := text_of(node)) or (name and not node.attrib):
                add(name or local_name(node.tag), text)
            return
        for child in children:
            tag = local_name(child.tag)
            if not (len(child) or child.keys() or prefix + tag in row):  # Most elements hold only text.
                row[prefix + tag] = child.text or ""
            elif pair := _name_and_value(child):
                add(prefix + pair[0], pair[1])
            else:
                is_field = tag.lower() in ("field", "column", "col")
                visit(child, prefix + ((is_field and child.get("name")) or tag))

    visit(element, "")
    return row


def _has_words_between(node: Element, children: list[Element]) -> bool:
    return bool((node.text or "").strip() or "".join(filter(None, map(_TAIL, children))).strip())


def _name_and_value(element: Element) -> tuple[str, str] | None:
    """Return what an element such as <Dim Category="YEAR" Code="1990"/> says, as statistics are sent."""
    if len(element) or len(element.attrib) != 2 or (element.text or "").strip():
        return None
    given = {key.lower(): value for key, value in element.items()}
    name = next((given[key] for key in ("name", "id", "key", "category", "concept") if key in given), "")
    value = given.get("value", given.get("code") if "category" in given else None)
    return (name, value) if value is not None and _COLUMN_NAME.fullmatch(name) else None


class InGroups:
    """This flattens rows, each with the values of the groups that it stands in, such as its series."""

    def __init__(self, groups: Collection[str]) -> None:
        self._groups = groups
        self._parent: Element = None
        self._shared: dict[str, str] = {}

    def __call__(self, element: Element) -> dict[str, str]:
        if element.getparent() is not self._parent:
            self._parent, self._shared = element.getparent(), {}
            for inner, outer in pairwise([element, *element.iterancestors()]):
                if (tag := local_name(outer.tag)) in self._groups:
                    own = {f"{tag}.{name}": text for name, text in flattened(outer, inner.tag).items()}
                    self._shared = own | self._shared
        return self._shared | flattened(element) if self._shared else flattened(element)


def feed_item(item: Element) -> dict[str, str | None]:
    """Return an item of RSS or Atom under the same column names, and then whatever else it holds."""
    texts: dict[str, list[str]] = {}
    others: dict[str, str] = {}
    for child in item:
        tag, value = local_name(child.tag), text_of(child)
        column = _FEED_TAGS.get(tag) if "search.yahoo.com/mrss" not in child.tag else None
        if tag == "link" and (address := child.get("href")):
            column, value = (
                {"alternate": "link", "enclosure": "enclosure"}.get(child.get("rel", "alternate")),
                address,
            )
        elif tag == "author" and len(child):
            value = text_of(next(child.iter("{*}name"), child))
        value = child.get("url") or child.get("term") or value
        if column and value:
            texts.setdefault(column, []).append(_iso_date(value) if tag == "pubDate" else value)
        elif not column and tag != "link":
            inner = flattened(child)
            others |= {key if key == tag else f"{tag}.{key}": text for key, text in inner.items()}
    row: dict[str, str | None] = dict.fromkeys(FEED_COLUMNS)
    for column, values in texts.items():
        row[column] = "; ".join(values) if column in ("author", "categories", "enclosure") else values[0]
    row["id"] = row["id"] or row["link"] or row["title"]
    return row | {name: text for name, text in others.items() if name not in row}


def _iso_date(text: str) -> str:
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(text).isoformat()
    return text
