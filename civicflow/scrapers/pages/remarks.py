"""What a crawl has to say about its pages: rows that were left out, and text that did not arrive intact."""

import re
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

from civicflow.errors import CivicflowError
from civicflow.scrapers.pages.document import REPLACEMENT, Document, Remarks
from civicflow.scrapers.secrets import REDACTED
from civicflow.words import counted

MOST_NOTES = 10
_PARTICULARS = re.compile(r"""\(['"].*['"]\)|\d+""")


class CrawlRemarks:
    """Gathers the remarks on a crawl's pages, and checks its records for damaged text."""

    def __init__(self) -> None:
        self._pages: dict[int, Remarks] = {}
        self._by_id: dict[int, Remarks] = {}
        self._scrubbed = False
        self._damaged: dict[str, str] = {}

    def add(self, page: Document) -> None:
        """Take in the remarks of a page that has arrived."""
        self._pages[id(page.remarks)] = page.remarks
        weakref.finalize(page, self._drop_if_empty, page.remarks, page.archived.id).atexit = False
        self._by_id[page.archived.id] = page.remarks
        self._scrubbed = self._scrubbed or REDACTED.encode() in page.content

    def _drop_if_empty(self, remarks: Remarks, page_id: int) -> None:
        if not (remarks.notes or remarks.unreadable or remarks.misread):
            self._pages.pop(id(remarks), None)
            if self._by_id.get(page_id) is remarks:
                del self._by_id[page_id]

    def check(self, record: Mapping[str, Any], page_id: int) -> None:
        """Raise if a record has lost letters to a wrong encoding. Note a stray byte, or a secret in it."""
        ids = getattr(record, "page", page_id), getattr(record, "list_page", page_id)
        for page in filter(None, map(self._by_id.get, ids)):
            if page.unreadable and (cell := _holding(record, REPLACEMENT)):
                cause = f"{cell} holds bytes that {page.unreadable} cannot read."
                if not page.stray:
                    raise CivicflowError(
                        f"{page.url}: {cause}\nSet the source's encoding to the site's real one, such as "
                        f'"windows-1252". If only a few bytes are wrong, set encoding = "{page.unreadable}".'
                    )
                remedy = "They are stored as \ufffd. If whole words are like that, set `encoding`."
                self._damaged.setdefault(REPLACEMENT, f"{page.url}: {cause} {remedy}")
            if page.misread and (cell := _holding(record, page.misread)):
                remedy = 'If the site is really in UTF-8, set encoding = "utf-8".'
                self._damaged.setdefault("misread", f"{page.url}: {cell} looks misread. {remedy}")
        if self._scrubbed and (cell := _holding(record, REDACTED)):
            self._damaged.setdefault(REDACTED, f"The site repeats your key in {cell}, where it is replaced.")

    def notes(self) -> Iterator[str]:
        """Yield the pages' notes. Those that differ only in their row are given once, with a count."""
        alike: dict[str, list[tuple[str, str]]] = {}
        for page in list(self._pages.values()):
            for note in dict.fromkeys(page.notes):
                alike.setdefault(_PARTICULARS.sub("", note), []).append((page.url, note))
        for (url, note), *others in list(alike.values())[:MOST_NOTES]:
            more = (
                f" There {'is' if len(others) == 1 else 'are'} {counted(len(others), 'more case')} like it."
            )
            yield f"{url}: {note}{more if others else ''}"
        if len(alike) > MOST_NOTES:
            yield f"{counted(len(alike) - MOST_NOTES, 'further note')} on the pages' tables went unlisted."
        yield from self._damaged.values()


def _holding(record: Mapping[str, Any], mark: str) -> str | None:
    """Return a description of the record's first cell that holds a mark."""
    for name, value in record.items() if isinstance(record, Mapping) else ():
        for text in (str(name), str(value)):
            if (at := text.find(mark)) >= 0:
                return f"the column {name!r} ({text[max(at - 20, 0) : at + 20]!r})"
    return None
