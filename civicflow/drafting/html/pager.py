"""Finds how a web page's list goes on, and how long it says that it is."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from civicflow.drafting.html.outline import Outline
from civicflow.drafting.html.page_list import PageList
from civicflow.drafting.html.selectors import children, selecting, spellings, tag
from civicflow.scrapers.kinds.reading import NUMBER, STATED, stated_total
from civicflow.scrapers.pages import forms, markup
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.next_links import LAST, NEXT_WORDS, wordings
from civicflow.scrapers.pages.page import BadPage, Page
from civicflow.scrapers.pages.selectors import select_first

NEXT = re.compile(rf"\W*(go to )?({NEXT_WORDS}|older|(load|show) more)( \w+)?( next)?\W*", re.I)
"""This allows more than a crawl does, since a draft tries each link before it takes one."""
ARROWS = ("›", ">", "→", "❯", "»", ">>")
"""The double ones come last: beside a single one they lead to the last page."""
CONTROLS = "a, button, input[type=submit i], input[type=image i]"
SLIDESHOWS = "[class*=carousel], [class*=slider], [class*=slideshow], [class*=swiper], [class*=datepicker]"
_ROWS = r"(?:\w+ )?(?:records|results|rows|items|entries|matches|hits|cases|documents|opinions)\b"
CAP = re.compile(
    r"\b(?:(?:limited|restricted|capped|truncated) (?:to|at)(?: the| a)?(?: first| maximum of)?"
    r"|(?:maximum|max\.?|limit)(?: of)?|only the (?:first|top|latest|most recent)|no more than|at most"
    rf"|(?:returns?|displays?|shows?|showing|displaying) (?:up to|(?:only )?the first)) ({NUMBER}) {_ROWS}"
    r"(?! (?:per|a|on each) page| at a time)"
    rf"|\b{_ROWS} (?:are|is|will be) (?:limited|capped) (?:to|at) ({NUMBER})"
    r"(?!\d| (?:days|months|years|per|\w+ per)\b)",
    re.I,
)
COUNT = re.compile(rf"\D{{0,25}}({NUMBER})\D{{0,25}}")


def _controls(outline: Outline, found: PageList) -> list[Node]:
    """Return the links and buttons that stand outside the rows, and outside any slideshow."""

    def is_inside(node: Node) -> bool:
        start, end = outline.span(node)
        return found.covers(start) and (start < end or found.covers(start - 1))

    controls = (node for node in outline.root.css(CONTROLS) if not is_inside(node))
    slides = {node.mem_id for show in outline.root.css(SLIDESHOWS) for node in show.css(CONTROLS)}
    return [node for node in controls if node.mem_id not in slides]


def has_scripted_next(outline: Outline, found: PageList) -> bool:
    """Say whether the page has a "Next" that only a script can follow."""
    return any(
        not (forms.href(node) or forms.is_disabled(node))
        and (
            any(map(NEXT.fullmatch, wordings(node)))
            or (_by_name(node) and markup.text(node) in ("", *ARROWS))
        )
        for node in _controls(outline, found)
    )


def ways_on(page: Page, outline: Outline, found: PageList) -> list[dict[str, Any]]:
    """Return the keys that might lead to the next page, the surest first."""
    controls = _controls(outline, found)
    allowed = {node.mem_id for node in controls}
    seconds = [link for link in controls if markup.text(link) == "2"]
    ways: dict[object, dict[str, Any]] = {}
    for css in _next_selectors(page, controls):
        node = select_first(page.root, css)
        try:
            if node is None or not (node.mem_id in allowed or node.tag == "link") or not page.onward(css):
                continue
        except BadPage:
            continue  # Only a script can follow it.
        # An arrow may lead to the last page, past all the others.
        skips = markup.text(node) in ARROWS and seconds and forms.href(node) != forms.href(seconds[0])
        if not skips:
            ways.setdefault(forms.href(node) or node.mem_id, {"next": css})
    return [*ways.values(), *(way for link in seconds[:2] for way in _numbered(page, link))]


def _next_selectors(page: Page, controls: Sequence[Node]) -> Iterator[str]:
    """Yield selectors for the next link by its words or its name, since its place may change."""
    yield from ("a[rel~=next]", "link[rel~=next]")
    worded = [node for node in controls if any(NEXT.fullmatch(words) for words in wordings(node))]
    named = [node for node in controls if _by_name(node)]
    arrows = [node for arrow in ARROWS for node in controls if markup.text(node) == arrow]
    for node in [*worded, *named, *arrows]:
        yield from _by_name(node)
        for name in ("aria-label", "title", "value", "alt"):
            if NEXT.fullmatch(words := node.attrs.get(name) or "") and not re.search(r'["\\\d]', words):
                yield f'{tag(node)}[{name}="{words}"]'
        words = re.sub(r"[ \t\r\n]+", " ", node.text()).strip(" ")
        if words and '"' not in words:  # The whole text must fit, or a record called "Next Ltd" would.
            start = re.split(r"\d", words)[0] or words
            test = (
                f'normalize-space()="{words}"'
                if start == words
                else f'starts-with(normalize-space(), "{start}")'
            )
            yield f"//{tag(node)}[{test}]"
        if page.request.visit:
            yield from filter(None, [selecting(page.root, [node])])


def _by_name(node: Node) -> list[str]:
    own = [css for css in spellings(node) if "next" in css.lower()]
    outer = spellings(node.parent) if node.parent else []
    return own + [f"{css} > {tag(node)}" for css in outer if "next" in css.lower()]


def _numbered(page: Page, second: Node) -> Iterator[dict[str, Any]]:
    """Yield the keys that might follow a pager of numbers alone, given its link to page 2."""
    if href := forms.href(second):
        here, there = urlsplit(page.url), urlsplit(page.address(href))
        for name, value in parse_qsl(there.query):
            if (name, value) not in parse_qsl(here.query) and value.isdecimal() and here.path == there.path:
                counter = "page" if value in ("1", "2") else "offset"
                yield {counter: name, **({"first_page": 0} if value == "1" else {})}
    # Or the link after the current page's number, which is no link or is marked.
    item = second.parent if second.parent and len(children(second.parent)) == 1 else second
    siblings = children(item.parent) if item.parent else []
    if current := next((node for node in siblings if markup.text(node).startswith("1")), None):
        states = re.findall(r"[\w-]*(?:active|current|selected)[\w-]*", current.attrs.get("class") or "")
        mark = f".{states[0]}" if states else f"{tag(current)}:not(a, :has(a))"
        link = tag(second) if item is second else f"{tag(item)} > {tag(second)}"
        holder = "td[colspan]" if item.tag == "td" else spellings(item.parent or item)[0]
        yield {"next": f"{holder} {mark} + {link}"}


def last_page(page: Page) -> str | None:
    """Return the address of the list's last page, if the pager has a link to it."""
    links = (
        a for a in page.root.css("a") if a.attrs.get("rel") == "last" or any(map(LAST.fullmatch, wordings(a)))
    )
    return next((page.address(href) for link in links if (href := forms.href(link))), None)


def cap_on(outline: Outline, found: PageList) -> tuple[str, int] | None:
    """Return the words with which a page says that it cuts its results off, and at how many."""
    text = " ".join(p.text for at, p in enumerate(outline.pieces) if p.text and not found.covers(at))
    for said in CAP.finditer(text):
        if (cap := int(re.sub(r"\D", "", said[1] or said[2]))) >= len(found.rows) / 2:
            return said[0], cap
    return None


def total_on(page: Page, outline: Outline, found: PageList) -> tuple[str, int] | None:
    """Return where the page states its number of results, and that number."""
    for node in page.root.css("p, div, span, h1, h2, h3, caption, header"):
        start, end = outline.span(node)
        if found.covers(start) or end - start > 20 or markup.enclosing(node, "aside", "footer"):
            continue
        words = markup.text(node)
        named = re.search("total|count|result|found", f"{node.id} {node.attrs.get('class')}", re.I)
        stated = STATED.search(words) and re.search(
            r"result|record|item|entries|rows|match|show|display", words, re.I
        )
        if re.search(r"\bpage\b|[$€£%]", words, re.I) or len(words) > 80 or CAP.search(words):
            continue
        if (stated or (named and COUNT.fullmatch(words))) and (css := selecting(page.root, [node])):
            return css, stated_total(words) or 0
    return None
