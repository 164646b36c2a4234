"""The kind `documents`: a row for each PDF, Word, HTML or text file, with its text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from hashlib import sha256
from io import BytesIO
from pathlib import PurePath
from typing import Any
from zipfile import BadZipFile, ZipFile

import orjson
import pandas as pd
from lxml import etree

from civicflow.errors import InputError
from civicflow.scrapers.kinds.links import downloads
from civicflow.scrapers.options import DocumentsSource
from civicflow.scrapers.pages import checks, markup
from civicflow.scrapers.pages.document import Document
from civicflow.scrapers.pages.page import Page, Record
from civicflow.scrapers.site import Site
from civicflow.storage.archive import ArchivedPage
from civicflow.storage.parse_cache import remembered
from civicflow.tables.packed import checked_zip, chosen_members
from civicflow.tables.pdf.find import ADD_TEXT
from civicflow.tables.pdf.plain_text import page_texts
from civicflow.tables.read import refusing
from civicflow.words import listed

PAGE_BREAK = "\f"
MAX_WORD_BYTES = 200_000_000
"""The most that the text of a Word file may take, unpacked."""

_BLOCKS = "p, div, br, li, dt, dd, tr, h1, h2, h3, h4, h5, h6, pre, blockquote, section, caption"
_LINE_END = "\ue000"
_NOT_A_PAGE = (".pdf", ".doc", ".docx", ".odt", ".rtf")
_UNSEEN = {
    "del",
    "moveFrom",
    "instrText",
    "Fallback",
    "pPr",
    "tracked-changes",
    "annotation",
    "note-citation",
}
"""The elements of a Word or OpenDocument file that hold deleted text, comments or instructions."""
_CONTROLS = re.compile("[\x00-\x08\x0b\x0e-\x1f]")


@dataclass(frozen=True)
class DocumentText:
    """What could be read of one document."""

    text: str | None
    pages: int | None
    """The number of pages, where the format has them."""
    lack: str = ""
    """Why some or all of the text is missing, and the remedy."""


def crawl(site: Site, source: DocumentsSource, upstream: Mapping[str, pd.DataFrame]) -> Iterator[Record]:
    """Yield a record for each of the source's documents."""
    lacks: dict[str, list[str]] = {}
    for page, address, columns in downloads(site, source, upstream, lambda page: _checked(page, source)):
        for row, lack in page.checked:
            lacks.setdefault(lack, []).append(row["name"])
            yield page.record(columns | row | {"url": address + row["url"]})
    for lack, names in lacks.items():
        if lack:
            site.note(f"{listed(names)}: {lack}")


def rows_of(file: ArchivedPage, source: DocumentsSource, notes: list[str]) -> list[dict[str, Any]]:
    """Return the rows for a document, or a zip file of them, that is given by itself."""
    with refusing(file.name):
        found = _read(file, source)
    notes += [f"{row['name']}: {lack}" for row, lack in found if lack]
    address = PurePath(file.url).name if file.way == "file" else file.url
    return [row | {"url": address + row["url"]} for row, _ in found]


def _read(file: ArchivedPage, source: DocumentsSource) -> list[tuple[dict[str, Any], str]]:
    """Return each document's row, whose url is only its place in a zip file, and what its text lacks."""

    def read() -> bytes:
        found = []
        for place, document in documents_in(file, source.member):
            with refusing(place[1:]) if place else nullcontext():
                text = text_of(document, source.encoding)
            name, digest = PurePath(document.name).name, sha256(document.content).hexdigest()
            row = {"url": place, "name": name, "sha256": digest, "pages": text.pages, "text": text.text}
            found.append((row, text.lack))
        return orjson.dumps(found)

    rows: list[Any] = orjson.loads(
        remembered(file, f"text {file.name} {source.member} {source.encoding}", read)
    )
    return rows


def documents_in(file: ArchivedPage, members: Sequence[str] = ()) -> Iterator[tuple[str, ArchivedPage]]:
    """Yield the file itself, or each file of a zip file with what follows the zip file's address."""
    package = checked_zip(file.content) if file.content.startswith(b"PK\x03\x04") else None
    if not package or {"[Content_Types].xml", "mimetype"} & set(package.namelist()):
        yield "", file
        return
    for member in chosen_members(package, members or ["*"]):
        yield f"#{member}", ArchivedPage(member, package.read(member), "file")


def _checked(page: Page, source: DocumentsSource) -> list[tuple[dict[str, Any], str]]:
    """Refuse an error page, so that it is never stored as a document's new text."""
    if page.is_html and (page.request.url.lower().endswith(_NOT_A_PAGE) or checks.is_error_page(page)):
        raise InputError("the site sent a web page in place of the document")
    if not page.content:
        raise InputError("the file is empty")
    with refusing(page.archived.name):
        return _read(page.archived, source)


def text_of(file: ArchivedPage, encoding: str | None = None) -> DocumentText:
    """Read a document of any format. A damaged one is refused; one that only has no text says why."""
    content = file.content
    if b"%PDF-" in content[:1024]:
        return _pdf_text(content)
    if content.startswith(b"PK\x03\x04"):
        return _word_text(content)
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    if content.startswith((b"\xd0\xcf\x11\xe0", b"{\\rtf")):
        return DocumentText(None, None, "the old formats .doc and .rtf are kept without text. Save as .docx.")
    if b"\0" in content[:2000] and not is_wide:
        return DocumentText(
            None, None, "this is no PDF, Word, HTML or text file, so it is kept without text."
        )
    page = Document(file, encoding)
    text = _CONTROLS.sub("", _html_text(page) if page.is_html else page.text.replace("\r\n", "\n")).strip()
    lack = "some characters could not be read. Name the file's encoding in the option encoding."
    return DocumentText(text, text.count(PAGE_BREAK) + 1, lack * ("\ufffd" in text))


def _pdf_text(content: bytes) -> DocumentText:
    try:
        texts, scans = page_texts(content)
    except InputError as error:
        if "damaged" in str(error):
            raise
        return DocumentText(None, None, f"it is kept without text, since {error}")
    text = PAGE_BREAK.join(_CONTROLS.sub("", page) for page in texts)
    if text.strip() and not texts[0].strip():  # Text is trimmed when stored, which would renumber the pages.
        text = f"[no text]{text}"
    if not scans:
        return DocumentText(text, len(texts))
    if len(scans) == len(texts):
        return DocumentText(
            text if text.strip() else None, len(texts), f"a scan has no text to read. {ADD_TEXT}"
        )
    return DocumentText(text, len(texts), f"scanned pages ({listed(scans)}) have no text to read. {ADD_TEXT}")


def _html_text(page: Document) -> str:
    """Return the visible text of the page's main part, with a line for each block and each row of a table."""
    main = page.tree.css("main")
    root = main[0] if len(main) == 1 else page.tree.body or page.root
    for node in root.css(_BLOCKS):
        node.insert_before(_LINE_END)
        node.insert_after(_LINE_END)
    for cell in root.css("td + td, th + td, td + th, th + th"):
        cell.insert_before(" | ")
    return "\n".join(filter(None, map(str.strip, markup.text(root).split(_LINE_END))))


def _word_text(content: bytes) -> DocumentText:
    """Read a .docx or .odt file. Its pages are those that the program noted when it last saved the file."""
    try:
        package = ZipFile(BytesIO(content))
        names = [
            n for n in ("word/document.xml", "word/footnotes.xml", "content.xml") if n in package.namelist()
        ]
        if not names:
            return DocumentText(None, None, "a workbook or a slide show is kept without text.")
        if sum(package.getinfo(name).file_size for name in names) > MAX_WORD_BYTES:
            return DocumentText(None, None, f"its text is past the limit of {MAX_WORD_BYTES / 1e6:.0f} MB.")
        parser = etree.XMLParser(resolve_entities=False)
        roots = [etree.fromstring(package.read(name), parser) for name in names]
    except (BadZipFile, etree.XMLSyntaxError, OSError, RuntimeError, EOFError):
        raise InputError("the file is damaged or cut short") from None
    # Word marks a forced break twice: where it was asked for, and where the next page then began.
    text = re.sub(r"\s*\f\s*", PAGE_BREAK, "".join(_words(root) for root in roots)).strip()
    return DocumentText(re.sub(r"\n{3,}", "\n\n", text), text.count(PAGE_BREAK) + 1)


def _words(element: Any) -> str:
    """Return an element's text. Word and OpenDocument use nearly the same names, in other namespaces."""
    if not isinstance(element.tag, str):
        return ""
    space, _, tag = element.tag.rpartition("}")
    if tag in _UNSEEN:
        return ""
    if tag == "note":  # Its number would otherwise join the figure before it.
        return f" [{' '.join(''.join(map(_words, element)).split())}]"
    if tag in ("lastRenderedPageBreak", "soft-page-break") or (tag == "br" and "page" in element.values()):
        return PAGE_BREAK
    if mark := {"tab": "\t", "br": "\n", "line-break": "\n", "s": " ", "noBreakHyphen": "-"}.get(tag):
        return mark
    if tag in ("tr", "table-row"):
        own = [cell for cell in element if str(cell.tag).endswith(("}tc", "}table-cell", "}sdt"))]
        repeats = (min(int(cell.get(f"{space}}}number-columns-repeated", 1)), 1000) for cell in own)
        cells = [text for cell, times in zip(own, repeats, strict=True) for text in [_words(cell)] * times]
        row = " | ".join(" ".join(cell.split()) for cell in cells)
        return PAGE_BREAK * any(PAGE_BREAK in cell for cell in cells) + row + "\n"
    holds_text = tag == "t" or space.endswith("text:1.0")
    parts = [element.text or ""] * holds_text
    for child in element:
        parts += [_words(child), (child.tail or "") * holds_text]
    return "".join(parts) + "\n" * (tag in ("p", "h"))
