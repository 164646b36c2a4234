"""Recognising one record in text: in a page, a message or a model's question."""

import html
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache
from urllib.parse import unquote

from civicflow.scrapers.pages.document import REPLACEMENT, Document
from civicflow.storage.archive import ArchivedPage
from civicflow.text import normalise

MOST_WORDS = 12
"""A long value is recognised by its first words."""
ENOUGH = 3
"""So many of a record's own values are on no page by chance."""
SHORTEST = 4
"""A shorter value is in any text by chance."""
_WORD = re.compile(r"[^\W_]+")
_ESCAPE = re.compile(r"\\(u[0-9a-f]{4}|[nrt])", re.I)


@dataclass(frozen=True)
class RecordText:
    """The values of a record in all its versions, by which it is recognised in text."""

    values: frozenset[str]
    own: frozenset[str]
    """Those that no other record of its source has."""
    labels: frozenset[str]
    """Its keys as messages write them, such as `id=7`."""

    @property
    def telling(self) -> list[str]:
        """Return its own values that are words, and so mean this record wherever they stand."""
        return [value for value in self.own if sum(map(str.isalpha, value)) >= SHORTEST]

    def are_in(self, text: str) -> bool:
        """Tell whether a short text about the record's study quotes the record."""
        return bool(found_in(plain(text), [*self.telling, *self.labels]))

    def were_asked(self, question: str) -> bool:
        """Tell whether a text that was sent to a model, by whichever study, came from the record."""
        asked, own = plain(question), [plain(value) for value in self.own]
        is_excerpt = len(asked.split()) >= MOST_WORDS and any(asked in value for value in own)
        return asked in own or is_excerpt or bool(found_in(asked, [v for v in self.telling if " " in v]))

    def signature(self, text: str) -> "Signature | None":
        """Return what shows the record on pages like this one, which is known to hold it."""
        own = frozenset(found_in(text, [value for value in self.own if len(value) >= SHORTEST]))
        if len(own) > 1:
            return Signature(own, min(len(own) // 2 + 1, ENOUGH))
        found = found_in(text, self.values)
        return Signature(frozenset(found), len(found)) if own or len(found) > 1 else None


@dataclass(frozen=True)
class Signature:
    """Some of a record's values, enough of which on one page show that the page holds it."""

    values: frozenset[str]
    needed: int
    """How many of them a page must have."""


def shows(text: str, signatures: Collection[Signature]) -> bool:
    """Tell whether a page has any of these signatures. They share most values, so each is sought once."""
    found = set(found_in(text, {value for signature in signatures for value in signature.values}))
    return any(len(found & signature.values) >= signature.needed for signature in signatures)


def text_of(page: ArchivedPage) -> str | None:
    """Return a page as plain text, or None if it is a workbook, a PDF or in an unknown encoding."""
    text = Document(page).text
    return None if REPLACEMENT in text or "\0" in text or text.startswith("%PDF") else plain(text)


def plain(text: str) -> str:
    """Undo the escapes of JSON, HTML and addresses, and leave out differences of case and spacing."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1][1:], 16)) if found[1][1:] else " ", text)
    return normalise(" ".join(unquote(html.unescape(text)).split())).casefold()  # `split` is far quicker.


def found_in(text: str, values: Iterable[str]) -> Collection[str]:
    """Return the values whose words stand together in a plain text, whatever marks or tags lie between."""
    return [v for v in values if (sought := _sought(v)) and sought[0] in text and sought[1].search(text)]


@cache
def _sought(value: str) -> tuple[str, re.Pattern[str]] | None:
    """Return a value's longest word, which rules most texts out quickly, and its pattern."""
    if not (words := _WORD.findall(plain(value))[:MOST_WORDS]):
        return None
    # A pattern that starts with plain letters is sought far faster, so what precedes them is checked next.
    start = rf"{words[0]}(?<![^\W_]{words[0]})"
    pattern = r"(?:[\W_]|<[a-z/][^<>]*>){1,40}?".join([start, *words[1:]])
    return max(words, key=len), re.compile(rf"{pattern}(?![^\W_])")
