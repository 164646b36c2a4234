"""A reply's bytes, decoded to text and parsed as HTML."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from selectolax.lexbor import LexborHTMLParser
from w3lib.encoding import html_to_unicode, http_content_type_encoding

from civicflow.scrapers.messages import Refused
from civicflow.scrapers.pages import markup, styles
from civicflow.scrapers.pages.markup import Node
from civicflow.storage.archive import ArchivedPage

REPLACEMENT = "\ufffd"
"""Decoding puts this character in place of bytes that it cannot read."""
FEW_BYTES = 3
MAX_NESTING = 20_000
_HTML_START = re.compile(rb"(\xef\xbb\xbf|\s)*+(<|[^<{\[\n]{1,300}\s*<(?i:!doctype html|html))")
"""Templates put pages of blank lines before a page, and a failing script a line of warning."""
_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
_UTF8_MISREAD = re.compile("[ÃÐÑ][\x80-\xbf]|â€.")
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][^\s/<>]*)([^<>]*)", re.I | re.S
)
_NEVER_NESTED = frozenset(
    """a area base body br col dd dt embed head hr html img input li link meta optgroup option p param source
    tbody tfoot thead track wbr""".split()  # noqa: SIM905
)
_REOPENED = frozenset("b big code em font i s small strike strong tt u".split())  # noqa: SIM905
_FORMATTING = re.compile(rf"<(?:{'|'.join(_REOPENED)})\b[^<>]*", re.I)


@dataclass(slots=True)
class Remarks:
    """What reading a page brought to light. It outlives the page, whose bytes are let go."""

    url: str
    notes: list[str] = field(default_factory=list)
    unreadable: str = ""
    """The encoding in which some of the page's bytes could not be read."""
    stray: bool = False
    """Those bytes are few among others that could be read, so another encoding would not help."""
    misread: str = ""
    """Letters such as Ã±, which show that UTF-8 was read in the Western encoding that the page declares."""


class Document:
    """The content of an archived reply. `encoding` overrides the one that the reply declares."""

    def __init__(self, archived: ArchivedPage, encoding: str | None = None) -> None:
        self.archived, self.url, self.status = archived, archived.url, archived.status
        self.headers, self.content = archived.headers, archived.content
        self._override = None if archived.way == "browser" else encoding
        self.remarks = Remarks(self.url)
        self._encoding = ""
        self._tree: LexborHTMLParser | None = None
        self._headlines: list[str] | None = None

    @property
    def text(self) -> str:
        self._encoding, text = self._decoded()
        if REPLACEMENT in text:
            # A browser's page is decoded already, so there every such mark counts.
            written = 0 if self.archived.way == "browser" else self.content.count(REPLACEMENT.encode())
            if (lost := text.count(REPLACEMENT) - written) > 0:
                is_mostly_read = len(text) - len(text.encode("ascii", "ignore")) - lost >= lost
                self.remarks.unreadable = self._encoding
                self.remarks.stray = bool(self._override) or (is_mostly_read and lost <= FEW_BYTES)
        elif self._encoding == "cp1252" and not self._override and (odd := _UTF8_MISREAD.search(text)):
            self.remarks.misread = odd[0]
        return text

    @property
    def encoding(self) -> str:
        """The name of the encoding in which the content is read."""
        self._encoding = self._encoding or self._decoded()[0]
        return self._encoding

    @property
    def is_html(self) -> bool:
        return bool(_HTML_START.match(self.content))

    @property
    def tree(self) -> LexborHTMLParser:
        if self._tree is None:
            tree = LexborHTMLParser(self._checked_text())
            styles.apply_sheets(tree)
            self._tree = tree
        return self._tree

    @property
    def root(self) -> Node:
        root = self.tree.root
        assert root is not None  # The parser supplies what a page leaves out.
        return root

    @property
    def headlines(self) -> list[str]:
        """The title and the first heading."""
        if self._headlines is None:
            nodes = (self.tree.css_first(tag) for tag in ("title", "h1"))
            self._headlines = [markup.text(node) for node in nodes if node]
        return self._headlines

    def forget_tree(self) -> None:
        """Free the parsed page, which is many times the size of its bytes, while it waits to be read."""
        self._tree = None

    def _decoded(self) -> tuple[str, str]:
        if self._override:
            return self._override, self.content.decode(self._override, "replace").removeprefix("\ufeff")
        declared = self.headers.get("content-type")
        if _JSON_START.match(self.content):
            # JSON is UTF-8 whatever its label (RFC 8259). The label counts only for bytes that are not.
            with suppress(UnicodeDecodeError):
                return "utf-8", self.content.decode("utf-8-sig")
            declared = f"text/plain; charset={http_content_type_encoding(declared) or 'utf-8'}"
        return html_to_unicode(declared, self.content, url=self.url)

    def _checked_text(self) -> str:
        text = self.text
        if _is_too_deep(text):
            raise Refused(
                self.url,
                f"its elements are nested too deeply to be read (the limit is about {MAX_NESTING:,} unclosed "
                "tags). Ask the site for a shorter page",
            )
        return text


def _is_too_deep(html: str) -> bool:
    """Estimate the parser's work, which for each tag grows with the number of elements still open."""
    tags, limit = html.count("<"), MAX_NESTING**2 / 2
    if tags <= 2000 or tags * (tags + 100 * len(set(_FORMATTING.findall(html)))) < limit:
        return False  # This holds even if no tag is ever closed.
    stack: list[tuple[str, str]] = []
    names: Counter[str] = Counter()
    reopened: Counter[str] = Counter()
    tables: list[int] = []
    work = 0

    def pop() -> str:
        name, formatting = stack.pop()
        names[name] -= 1
        if name == "table":
            tables.pop()
        elif formatting:
            reopened[formatting] -= 1
            if not reopened[formatting]:
                del reopened[formatting]
        return name

    for tag in _TAG.finditer(html):
        if not tag[3]:
            continue
        name = tag[3].lower()
        # The parser makes each distinct unclosed <font ...> again in every paragraph, which costs far more.
        if (cost := len(stack) + 100 * len(reopened)) > 1000 and (work := work + cost) > limit:
            return True
        if name in ("td", "th", "tr"):
            while tables and len(stack) > tables[-1]:
                pop()
        elif tag[2]:
            while names[name] and pop() != name:
                pass
        elif name not in _NEVER_NESTED and (name in styles.BLOCKS or not tag[4].endswith("/")):
            stack.append((name, formatting := tag[0] if name in _REOPENED else ""))
            names[name] += 1
            if name == "table":
                tables.append(len(stack))
            elif formatting:
                reopened[formatting] += 1
    return False
