"""Turns an XML element, or an item of a feed, into a row of text."""

from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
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
_TAIL = attrgetter("tail")


@lru_cache(maxsize=4096)
def local_name(tag: str) -> str:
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


def flattened(element: Element) -> dict[str, str]:
    """Return each attribute and inner element under its name. Repeats are joined by semicolons."""
    row: dict[str, str] = {}

    def add(name: str, value: str) -> None:
        row[name] = f"{row[name].strip()}; {value}" if name in row else value

    def visit(node: Element, name: str) -> None:
        prefix = name and f"{name}."
        for key, value in node.items():
            if "XMLSchema-instance" not in key and not (key == "name" and name.rpartition(".")[2] == value):
                add(prefix + local_name(key), value)
        children = node[:]
        if not children or (node.text or "").strip() or "".join(filter(None, map(_TAIL, children))).strip():
            if (text := text_of(node)) or (name and not node.attrib):
                add(name or local_name(node.tag), text)
            return
        for child in children:
            tag = local_name(child.tag)
            if not (len(child) or child.keys() or prefix + tag in row):  # Most elements hold only text.
                row[prefix + tag] = child.text or ""
                continue
            visit(
                child,
                prefix + (child.get("name") or tag if tag.lower() in ("field", "column", "col") else tag),
            )

    visit(element, "")
    return row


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
