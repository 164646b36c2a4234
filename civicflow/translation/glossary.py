"""Approved terms and whole values."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from civicflow.errors import InputError, suggest
from civicflow.review import one_of, read_text_table
from civicflow.translation.options import Translation

COLUMNS = ["original", "translation", "category", "kind", "note"]
KINDS = ["term", "value"]


@dataclass(frozen=True)
class GlossaryEntry:
    """One row of a glossary."""

    original: str
    """A final * stands for any ending, as inflected languages need."""
    translation: str
    category: str
    kind: str
    """A term also applies inside longer values; a value only to the whole cell."""


class Glossary:
    """Finds the approved entries that apply to a value."""

    def __init__(self, entries: Iterable[GlossaryEntry] = ()) -> None:
        self._entries = {entry.original.lower(): entry for entry in entries}
        terms = [text for text, entry in self._entries.items() if entry.kind == "term" and entry.translation]
        # Terms are tried only where their first letter stands, the longest first.
        self._terms: dict[str, list[tuple[re.Pattern[str], GlossaryEntry]]] = {}
        for term in sorted(terms, key=lambda term: -len(term.removesuffix("*"))):
            self._terms.setdefault(term[0], []).append((_pattern(term), self._entries[term]))

    def whole(self, value: str) -> GlossaryEntry | None:
        """Return the entry that is this value, in any case."""
        return self._entries.get(value.lower())

    def terms(self, value: str) -> list[GlossaryEntry]:
        """Return the entries that apply to this value. A term inside a longer term does not."""
        if (whole := self.whole(value)) and whole.translation:
            return [whole]
        text, found, end = value.lower(), [], 0
        for start, letter in enumerate(text if self._terms else ""):
            if start < end or (start and _is_spaced(letter) and text[start - 1].isalnum()):
                continue
            for pattern, entry in self._terms.get(letter, ()):
                if match := pattern.match(text, start):
                    found.append(entry)
                    end = match.end()
                    break
        return list(dict.fromkeys(found))


def _is_spaced(letter: str) -> bool:
    """Say whether a word's edge shows here. Scripts without case, such as Chinese, often join their words."""
    return letter.isdigit() or letter.lower() != letter.upper()


def _pattern(term: str) -> re.Pattern[str]:
    if term.endswith("*"):
        return re.compile(re.escape(term[:-1]))
    return re.compile(re.escape(term) + r"(?!\w)" * _is_spaced(term[-1]))


def read_glossary(content: bytes, name: str, options: Translation) -> Glossary:
    """Read and check the glossary of a translation."""
    table = read_text_table(content, name, COLUMNS)
    if "original" not in table or not {"translation", "category"} & set(table):
        raise InputError(f"{name}: a glossary needs the columns original and translation. Add a header row.")
    entries: dict[str, GlossaryEntry] = {}
    for original, translation, category, kind, _ in table.reindex(columns=COLUMNS, fill_value="").to_numpy():
        where, kind = f"{name}, {original!r}", kind.lower() or "term"
        if not original.strip("*") or not (translation or category):
            raise InputError(f"{name}: the entry for {original or translation!r} is half empty. Fill it in.")
        if kind not in KINDS:
            raise InputError(f"{where}: the kind {kind!r} is not known. {suggest(kind, KINDS)}")
        # A translation without categories may share the glossary of one that has them.
        try:
            category = one_of(options.labels)(category) if category and options.categories else ""
        except InputError as error:
            raise InputError(f"{where}: {error}") from None
        entry = GlossaryEntry(original, translation, category, kind)
        first = entries.setdefault(original.lower(), entry)
        if (first.translation, first.category) != (translation, category):
            raise InputError(f"{where}: it is there twice, with different answers. Keep one.")
    return Glossary(entries.values())
