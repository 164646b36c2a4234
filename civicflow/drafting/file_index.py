"""Drafts a source from a page that is little but links to files."""

import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from civicflow.drafting.draft import Draft
from civicflow.drafting.file_source import draft_file
from civicflow.drafting.html.selectors import children, selectors_for
from civicflow.errors import CivicflowError
from civicflow.scrapers.messages import PageFault
from civicflow.scrapers.pages import forms, markup
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.site import Site
from civicflow.words import counted

DATA = (".csv", ".tsv", ".xls", ".ods", ".parquet", ".zip", ".xml")
DOCUMENTS = (".pdf", ".doc")
"""The starts of suffixes, in the order of preference where a page offers each file in several formats."""
BESIDE_A_DOCUMENT, BESIDE_A_TABLE = 6, 50
"""Rows with more letters and digits than this beside their links to PDFs are records in their own right."""
_FILE_DETAILS = re.compile(r"(?i)\b(pdf|docx?|download|[\d.,]+ ?[km]b)\b|\W")


def draft_index(site: Site, draft: Draft, page: Page, rows: list[str], next_links: Iterator[str]) -> bool:
    """Draft from the first linked file, if the page is an index. `rows` are its main list's texts."""
    if not (found := _file_links(page)) or draft.choice.pick or draft.choice.example:
        return False
    suffix, links, of_any_format = found
    addresses = list(dict.fromkeys(page.address(forms.href(link) or "") for link in links))
    beside = 0 if suffix in DATA else _text_beside(links, rows)
    if (
        beside > BESIDE_A_TABLE
        or len(rows) > 1.5 * of_any_format
        or not (css := _selector(page, suffix, links))
    ):
        return False
    trial = deepcopy(draft)
    trial.source.put("links", css, f"It matches {counted(len(addresses), 'file')} on the first page.")
    try:
        first = site.get(addresses[0], browser=False)
        if first.is_html and suffix != ".xml":
            return False
        draft_file(trial, first.content, first.archived.name)
    except (CivicflowError, PageFault):
        return False
    if trial.source.keys["kind"] == "documents":
        if beside > BESIDE_A_DOCUMENT:
            return False
        trial.source.put("fields", {"title": {}}, "The words of each link.")
    if next_link := next(next_links, None):
        trial.source.put("next", next_link, "It leads to the index's next page.")
    if page.request.visit:
        trial.source.put("browser", True, "A script draws the index, so Chrome is needed.")
    vars(draft).update(vars(trial))
    return True


def _file_links(page: Page) -> tuple[str, list[Node], int] | None:
    """Return the kind of file that the page's main part links to most, those links, and the count of all."""
    by_suffix: dict[str, list[Node]] = {suffix: [] for suffix in (*DATA, *DOCUMENTS)}
    for link in page.root.css("a[href]"):
        own = PurePosixPath(urlsplit(forms.href(link) or "").path).suffix.lower()
        suffix = next(filter(own.startswith, by_suffix), None)
        if suffix and not markup.enclosing(link, "nav", "footer", "header", "aside"):
            by_suffix[suffix].append(link)
    most = max(map(len, by_suffix.values()))
    count = sum(map(len, by_suffix.values()))
    return next(
        ((s, links, count) for s, links in by_suffix.items() if len(links) > max(1, 0.6 * most)), None
    )


def _text_beside(links: list[Node], rows: list[str]) -> float:
    """Count the letters and digits that a row has besides its links' words, on average."""

    def size(texts: Iterable[str]) -> int:
        return sum(len(_FILE_DETAILS.sub("", text)) for text in texts)

    holders = (
        markup.enclosing(link, "tr", "li", "p", "dd", "article") or link.parent or link for link in links
    )
    around = [markup.text(node) for node in {node.mem_id: node for node in holders}.values()]
    # A link around several elements is a whole record.
    own = size(markup.text(link) for link in links if len(children(link)) < 2)
    return max((size(texts) - own) / len(texts) for texts in (around, rows) if texts)


def _selector(page: Page, suffix: str, links: list[Node]) -> str | None:
    wanted, test = {link.mem_id for link in links}, f"[href*='{suffix}' i]"
    candidates = (f"a{test}", *selectors_for(links, [test]))
    return next((css for css in candidates if {n.mem_id for n in select(page.root, css)} == wanted), None)
