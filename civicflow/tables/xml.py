"""Reads the rows of an XML file or a feed, one element at a time. No entity is ever resolved."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from lxml import etree

from civicflow.errors import InputError, suggest
from civicflow.tables.arrays import TEXT, tidy
from civicflow.tables.encoding import as_utf8, text_start
from civicflow.tables.grid import RowPlaces, check_shape
from civicflow.tables.options import ReadOptions, XmlPaths
from civicflow.tables.patterns import extracted
from civicflow.tables.raw import Column
from civicflow.tables.stack import RawTable
from civicflow.tables.xml_rows import (
    FEED_COLUMNS,
    Element,
    InGroups,
    feed_item,
    local_name,
    text_of,
)

MAX_TREE_BYTES = 100_000_000
"""The largest file that is held whole, for paths that look outside a row."""
SAMPLE = 50_000
"""So many tags at the start of a file show which element repeats."""
FEEDS = {"rss": "/rss/channel/item", "feed": "/feed/entry", "RDF": "/RDF/item"}

_SAFE: dict[str, Any] = {
    "resolve_entities": False,
    "no_network": True,
    "encoding": "utf-8",
    "remove_comments": True,
    "remove_pis": True,
}
_ERRORS = ("error", "errors", "fault", "exception", "exceptionreport", "errorresponse")
_DOCTYPE = re.compile(
    rb"""\A((?:\s++|<\?.*?\?>|<!--.*?-->)*+)<!DOCTYPE(?:[^>\["']++|"[^"]*+"|'[^']*+')*+"""
    rb"""(?:\[(?:<!--.*?-->|[^\]"'<]++|<|"[^"]*+"|'[^']*+')*+\]\s*)?>""",
    re.S,
)
_OTHER_ENTITY = rb"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)"
_OUTSIDE_CDATA = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|" + _OTHER_ENTITY, re.S)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_NAME = r"[^\W\d][\w.-]*"
_TOKEN = re.compile(rf""""[^"]*"|'[^']*'|(?:{_NAME}:(?!:))?(?:{_NAME}|\*)(?:\s*(?:\(|::))?|[\d.]+|\S""")
_PLAIN_PATH = re.compile(rf"(/{{0,2}})((?:(?:{_NAME}:)?{_NAME}/)*(?:{_NAME}:)?{_NAME})(\[[^\[\]]*\])?")
_LOOKS_OUTSIDE = re.compile(
    r"\.\.|(^|[\[(|,=<>\s])/|ancestor|parent::|preceding|following|position\(|last\(|\[\s*\d+\s*\]$"
)


def read_xml(content: bytes, options: ReadOptions, paths: XmlPaths | None) -> RawTable:
    """Return the rows. Without `paths`, the file must show that it is a list."""
    file = XmlFile(content, paths.namespaces if paths else {}, options.encoding)
    fields = paths.fields if paths else {}
    if file.root == "Workbook" and not paths:
        raise InputError("it is a workbook in Excel's old XML format. Open it and save it as xlsx.")
    path = (paths and paths.rows) or options.records or file.usual_rows(needs_list=not paths)
    readers = [(name, file.compiled(xpath), join, pattern) for name, (xpath, join, pattern) in fields.items()]

    misses: dict[str, list[str]] = {name: [] for name in fields}

    def declared(element: Element) -> dict[str, str | None]:
        row = {}
        for name, reader, join, pattern in readers:
            text = _joined(reader(element), join)
            row[name] = text if pattern is None else extracted(name, text, pattern, misses[name])
        return row

    is_feed = file.is_feed and re.search(r"\b(item|entry)\b[^/]*$", path)
    read = declared if fields else feed_item if is_feed else InGroups(file.groups)
    with file.parsing():
        cells, count = _packed(map(read, file.elements(path, [xpath for xpath, _, _ in fields.values()])))
    if not count and not is_feed and file.has_list:
        raise InputError(f"nothing matches the path {path!r}. {file.hint(path)}")
    for name in fields or (FEED_COLUMNS if is_feed else ()):
        cells.setdefault(name, pa.nulls(count, TEXT))
    for first, *others in filter(None, misses.values()):
        file.notes.append(f"{first} It misses {len(others):,} more." if others else first)
    places = RowPlaces("record", np.arange(1, count + 1))
    return RawTable(
        [Column(name, text, places) for name, text in cells.items()],
        file.notes,
        usual_mark=".",
        is_feed=bool(is_feed),
    )


def _joined(found: Any, join: str) -> str:
    return join.join(filter(None, map(text_of, found))) if isinstance(found, list) else text_of(found)


def _packed(rows: Iterator[dict[str, Any]]) -> tuple[dict[str, pa.Array], int]:
    """Gather rows into columns, some thousands at a time, since dicts take ten times the room."""
    chunks: dict[str, list[pa.Array]] = {}
    count = 0
    while batch := list(islice(rows, 5000)):
        for name in dict.fromkeys(chain.from_iterable(batch)):
            chunks.setdefault(name, [pa.nulls(count, TEXT)])
        count += len(batch)
        check_shape(count, len(chunks))
        for name, parts in chunks.items():
            parts.append(tidy(pa.array(map(dict.get, batch, repeat(name)), TEXT, size=len(batch))))
    return {name: pa.concat_arrays(chunks.pop(name)) for name in list(chunks)}, count


class XmlFile:
    """This finds the rows of an XML file. In a path, a name without a prefix matches in any namespace."""

    def __init__(
        self, content: bytes, namespaces: Mapping[str, str] = {}, encoding: str | None = None
    ) -> None:
        self.notes: list[str] = []
        self._content = self._without_entities(_as_utf8(content, encoding))
        if re.match(rb"(?is)(?:\s++|<\?.*?\?>|<!--.*?-->)*+<html[\s>]", self._content):
            raise InputError('it is a web page, not XML. Check the address, or use kind = "html".')
        self.namespaces: dict[str, str] = {}
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._records: set[tuple[str, ...]] = set()
        self._repeats: set[tuple[str, ...]] = set()
        with self.parsing():
            unclosed = self._survey()
        self.namespaces |= namespaces
        self.has_list = bool(self._repeats)
        self.groups = {
            "Series",
            *(path[-1] for path in self._repeats),
            *filter(self._ends_twice, unclosed[1:]),
        }
        """The names of the elements that repeat, and so tell apart the rows inside them."""
        self.root = next(iter(self._counts))[0]
        if self.root.lower().endswith(_ERRORS) and not self.has_list:
            raise self._no_list()
        self.is_feed = (
            self.root == "rss"
            or {("feed", "id"), ("feed", "entry"), ("RDF", "channel")} & set(self._counts) != set()
        )

    def usual_rows(self, *, needs_list: bool = False) -> str:
        """Return the path of a feed's items, or else of the largest outermost element that repeats."""
        if self.is_feed:
            return FEEDS[self.root]
        if needs_list and not self.has_list and len(self._only_record()) < 2:
            raise self._no_list()
        lists = self._repeats & self._records or self._repeats
        outermost = [path for path in lists if not any(path[:depth] in lists for depth in range(len(path)))]
        sizes = {
            path: sum(n for other, n in self._counts.items() if other[: len(path)] == path)
            for path in outermost
        }
        ranked = sorted(sizes, key=lambda path: (-sizes[path], path)) or [self._only_record()]
        if ranked[0][-1] == "Series" and (*ranked[0], "Obs") in self._counts:  # The rows of SDMX.
            ranked[0] += ("Obs",)
        first, *others = ("/" + "/".join(path) for path in ranked)
        if others or not sizes:
            instead = f", not {', '.join(others[:3])}" if others else ""
            self.notes.append(f"the rows are taken from {first}{instead}. A path in rows chooses.")
        return first

    def _no_list(self) -> InputError:
        words = " ".join(" ".join(self.tree().getroot().itertext()).split())
        return InputError(
            f"it is XML with no list of rows ({words[:80]!r}).\nIf that is an error message, get it again. "
            "Otherwise give the path of its rows."
        )

    def elements(self, path: str, used_paths: list[str]) -> Iterator[Element]:
        """Yield the elements at a path. Each is then emptied, unless `used_paths` look outside it."""
        plain = _PLAIN_PATH.fullmatch(path.strip())
        with self.parsing():
            if plain and not any(_LOOKS_OUTSIDE.search(part) for part in [plain[3] or "", *used_paths]):
                yield from self._streamed(plain[2].split("/"), plain[1] == "/", plain[3])
                return
            if len(self._content) > MAX_TREE_BYTES:
                raise InputError(
                    f"a file over {MAX_TREE_BYTES / 1e6:.0f} MB is read one row at a time. Give the rows as "
                    "a plain path, such as //notice, and only paths that stay inside a row."
                )
            found = self.compiled(path if path.lstrip()[0] in "/(." else f"//{path}")(self.tree())
            if not isinstance(found, list) or not all(map(etree.iselement, found)):
                raise InputError(
                    f"the path {path!r} should lead to elements, not to their text or attributes."
                )
            yield from found

    def tree(self) -> Element:
        with self.parsing():
            return etree.fromstring(self._content, etree.XMLParser(**_SAFE)).getroottree()

    def compiled(self, path: str) -> Any:
        for prefix in re.findall(rf"({_NAME}):(?!:)", re.sub(r"""\w+::|"[^"]*"|'[^']*'""", " ", path)):
            if prefix not in self.namespaces and prefix != "xml":
                raise InputError(
                    f"the path {path!r} uses the prefix {prefix!r}, which the file does not declare. "
                    "Leave it out, or add it to the option namespaces."
                )
        return etree.XPath(in_any_namespace(path), namespaces=self.namespaces, smart_strings=False)

    def value(self, path: str) -> str | None:
        """Return the text of the first match of a path in the whole file."""
        with self.parsing():
            found = self.compiled(path if path.lstrip()[:1] in "/(" else f"//{path}")(self.tree())
        return _joined(found[:1] if isinstance(found, list) else found, "")

    def hint(self, path: str) -> str:
        """Return the sentence that follows a complaint that a path matches nothing."""
        return suggest(path.rpartition("/")[2], dict.fromkeys(known[-1] for known in self._counts))

    def _streamed(self, steps: list[str], from_root: bool, condition: str | None) -> Iterator[Element]:
        upward = "/".join([f"self::{steps[-1]}{condition or ''}", *(f"parent::{s}" for s in steps[-2::-1])])
        matches = self.compiled(upward + "[not(parent::*)]" * from_root)
        tag = "{*}" + steps[-1].rpartition(":")[2]
        parent: Element = object()
        is_row = is_outermost = False
        for _, element in etree.iterparse(BytesIO(self._content), tag=tag, **_SAFE):
            # Unless a row itself is tested, its siblings need no test of their own.
            if parent is not (parent := element.getparent()) or condition or ":" in steps[-1]:
                is_row, is_outermost = matches(element), next(element.iterancestors(tag), None) is None
            if is_row:
                yield element
            if is_outermost:
                element.clear()
                while parent is not None and (earlier := element.getprevious()) is not None:
                    if earlier.tag != element.tag and local_name(parent.tag) in self.groups:
                        break  # A later row may yet need the group's own values.
                    parent.remove(earlier)

    def _ends_twice(self, name: str) -> bool:
        ends = re.finditer(rf"</(?:[\w.-]+:)?{re.escape(name)}\s*>".encode(), self._content)
        return len(list(islice(ends, 2))) == 2

    def _survey(self) -> list[str]:
        """Count the first elements, and return those left open, which may be too long to be seen twice."""
        path: list[str] = []
        seen: list[set[str]] = [set()]
        events = etree.iterparse(BytesIO(self._content), ("start", "end", "start-ns"), **_SAFE)
        for event, item in islice(events, 2 * SAMPLE):
            if event == "start-ns":
                self.namespaces |= {item[0]: item[1]} if item[0] and item[0] not in self.namespaces else {}
            elif event == "start":
                path.append(name := local_name(item.tag))
                self._counts[here := tuple(path)] += 1
                if name in seen[-1]:
                    self._repeats.add(here)
                seen[-1].add(name)
                seen.append(set())
            else:
                if seen.pop() or (item.attrib and not (item.text or "").strip()):
                    self._records.add(tuple(path))
                path.pop()
        self._records.update(tuple(path[:depth]) for depth in range(1, len(path)))
        return path

    def _only_record(self) -> tuple[str, ...]:
        """Return the path of the row in a list of one, where nothing repeats: the innermost wrapper."""
        path: tuple[str, ...] = (self.root,)
        while (
            len(inner := [other for other in self._counts if other[:-1] == path]) == 1
            and inner[0] in self._records
        ):
            path = inner[0]
        return path

    def _without_entities(self, content: bytes) -> bytes:
        """Drop the document type, and turn each use of an entity into plain text, before any parsing."""
        if found := _DOCTYPE.match(content):
            content = found[1] + b"\n" * found[0].count(b"\n", len(found[1])) + content[found.end() :]
        if re.match(rb"(?:\s++|<\?.*?\?>|<!--.*?-->)*+<!", content, re.S):
            raise InputError("its DOCTYPE is malformed. Get the file again.")
        if b"&" not in content or not re.search(_OTHER_ENTITY, content):
            return content
        escaped = _OUTSIDE_CDATA.sub(lambda match: match[1] or b"&amp;", content)
        if found and b"<!ENTITY" in found[0] and len(escaped) > len(content):
            self.notes.append("its entities, such as &name;, are never resolved, and stay as written.")
        return escaped

    @contextmanager
    def parsing(self) -> Iterator[None]:
        try:
            yield
        except etree.XMLSyntaxError as error:
            cause = re.sub(r",? (use|try) XML_PARSE_HUGE[^,]*", "", error.msg)
            raise InputError(
                f"it is not whole, well-formed XML ({cause:.120}). Get the file again."
            ) from None
        except etree.XPathError as error:
            raise InputError(f"a path cannot be followed ({error}). Check its functions.") from None


def _as_utf8(content: bytes, encoding: str | None) -> bytes:
    declared = _DECLARED.match(content)
    # A file that can be matched byte by byte is no UTF-16, although programs often say so.
    if not encoding and declared and b"16" not in declared[1]:
        encoding = declared[1].decode()
    try:
        text = as_utf8(content, encoding)
    except LookupError:
        raise InputError(
            f"its encoding {encoding} is unknown. Name another in the option encoding."
        ) from None
    return text[text_start(text) :].lstrip()


def in_any_namespace(path: str) -> str:
    """Rewrite an XPath so that an element's name without a prefix matches whatever its namespace."""
    parts, follows_value = list[str](), False
    for token in _TOKEN.findall(path):
        is_name = bool(re.fullmatch(_NAME, token))
        is_operator = follows_value and (is_name or token == "*" or token.endswith("("))
        is_attribute = parts[-1:] in (["@"], ["attribute::"], ["$"])
        if is_name and not is_operator and not is_attribute:
            parts.append(f"*[local-name()='{token}']")
        else:
            parts.append(f" {token} " if is_operator else token)
        follows_value = not is_operator and (token[-1].isalnum() or token[-1] in ")]'\"*._")
    return "".join(parts)
