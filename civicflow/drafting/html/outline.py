"""Lay a page out as one run of pieces, so that any row, however it is marked up, is a span of them."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate, islice
from typing import Literal, get_args
from urllib.parse import unquote

from civicflow.drafting.dates import DATE, MONTH_ALONE, TIME
from civicflow.drafting.html.calendars import entry_links
from civicflow.drafting.lists import letters_of
from civicflow.scrapers.kinds.html_rows import own_link_targets
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.splitting import BLOCK_TAGS, text_lines
from civicflow.scrapers.pages.styles import NEVER_SHOWN, is_hidden

Span = tuple[int, int]
"""The position of a first piece, and the one after the last."""
Trait = Literal["date", "number", "document", "link", "words"]
TRAITS: tuple[Trait, ...] = get_args(Trait)

NO_NUMBER = re.compile(r"(?<![\w/])\d\d?/\d\d?(?![\w/])|(?<![^ ])\([\d,]+\)")
"""A day without its year, and a count such as stands beside a filter."""
NUMBER = re.compile(r"\d[-/.,:]\w*\d|[A-Z]-?\d\d|\d{5}|[$€£]\s?\d|(?<!\d)(?!19|20)\d{3}|^\W*\d+\W*$")
WORDS = re.compile(r"[^\W\d]{3}|[^\W\d\0-\u2e7f]")
DOCUMENT = re.compile(
    r"\.(pdf|docx?|xlsx?|csv|zip|rtf|pptx?|od[st]|wpd|mp3)\b|download|attachment|\bpdf|\.ashx"
    r"|[/_](view|get|show|display)?_?(file|doc|document)(center)?(\.\w+\?|\?|/view|/\d)|viewfile|fileticket",
    re.I,
)

FRAME = re.compile(
    r"(?<![a-z])(nav(bar|igation)?|(mega|sub|main|top|side)?(menu|nav)|footer|breadcrumbs?|pag(er|ination)"
    r"|contentinfo|masthead|dropdown|cookies?|social|share)(?![a-z])",
    re.I,
)
BESIDE = re.compile(
    r"^aside$|^header$|side-?(bar|panel|col)|^widget(_|$)|related|carousel|slide(r|show|s$)|swiper|facet"
    r"|complementary|banner|modal|^filters?$",
    re.I,
)
LAYOUT = re.compile(r"(^|[-_])(has|with|no|layout|without|js)[-_]")
MAIN = "main, [role=main], #main, #main-content, #maincontent, #main_content"
IN_FRAME, BESIDE_MAIN, OUTSIDE_MAIN, HIDDEN = 0.02, 0.1, 0.3, 0.6
"""How much a row counts for in each of those parts of a page."""


class Gap(IntEnum):
    """What parts a piece from the one before it."""

    NONE = 0
    BREAK = 1
    EDGE = 2
    BLANK_LINE = 3
    RULE = 4


@dataclass(slots=True)
class Piece:
    """A text or a link's address, and the element that holds it."""

    node: Node
    text: str
    link: str
    gap: Gap
    weight: float
    """It is 1 in the page's main content, and less in menus, side panels and hidden parts."""
    traits: set[Trait]


class Outline:
    """A page's texts and links in order, with running counts that describe any span of them at once."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.pieces: list[Piece] = []
        self.spans: dict[int, Span] = {}
        """Each element's pieces, by its mem_id."""
        self.elements: list[Node] = []
        """The elements that hold anything, inner ones first."""
        self._walk()
        self._find_traits()
        self._counts = {t: [0, *accumulate(t in p.traits for p in self.pieces)] for t in TRAITS}
        self._lengths = [0, *accumulate(len(piece.text) for piece in self.pieces)]
        self._weights = [0, *accumulate(piece.weight for piece in self.pieces)]

    def span(self, node: Node) -> Span:
        return self.spans.get(node.mem_id, (0, 0))

    def count(self, trait: Trait, span: Span) -> int:
        return self._counts[trait][span[1]] - self._counts[trait][span[0]]

    def length(self, span: Span) -> int:
        return self._lengths[span[1]] - self._lengths[span[0]]

    def weight(self, span: Span) -> float:
        return (self._weights[span[1]] - self._weights[span[0]]) / (span[1] - span[0])

    def text(self, span: Span) -> str:
        return " ".join(piece.text for piece in self.pieces[slice(*span)] if piece.text)

    def content(self, span: Span) -> str:
        """Return the texts and addresses, by which a row differs from another."""
        return " ".join(piece.text or piece.link for piece in self.pieces[slice(*span)])

    def places_of(self, example: str) -> list[int]:
        """Return the first pieces at which the page shows a text, or else has it in an address."""
        wanted = letters_of(example)
        for parts in (
            [letters_of(p.text) for p in self.pieces],
            [letters_of(unquote(p.link)) for p in self.pieces],
        ):
            starts = [0, *accumulate(map(len, parts))]
            matches = islice(re.finditer(re.escape(wanted), "".join(parts)), 50 if wanted else 0)
            if places := [bisect_right(starts, found.start()) - 1 for found in matches]:
                return places
        return []

    def _walk(self) -> None:
        mains = [node for node in self.root.css(MAIN) if len(node.text()) > 200]
        main_ids, around_main = {node.mem_id for node in mains}, set()
        for node in [*mains, *self.root.css("h1")[-1:]]:
            holder: Node | None = node
            while holder is not None:
                around_main.add(holder.mem_id)
                holder = holder.parent
        gap, pieces, prose = Gap.RULE, self.pieces, max(_prose(self.root.css_first("body") or self.root), 500)
        # An entry with a start closes its element.
        ahead: list[tuple[Node, float, int | None]] = [(self.root, OUTSIDE_MAIN if mains else 1, None)]
        while ahead:
            node, weight, start = ahead.pop()
            if node.is_text_node:
                for number, line in enumerate(text_lines(node)):
                    gap = _after_break(gap) if number else gap
                    if (text := " ".join(line.replace("\u200b", "").split())) and node.parent:
                        pieces.append(Piece(node.parent, text, "", gap, weight, set()))
                        gap = Gap.NONE
                continue
            if not node.is_element_node or node.tag in NEVER_SHOWN or node.tag in ("select", "svg"):
                continue
            if node.tag == "br":
                gap = _after_break(gap)
            elif node.tag == "hr" or node.tag in BLOCK_TAGS:
                gap = max(gap, Gap.RULE if node.tag == "hr" else Gap.EDGE)
            if start is not None:
                self.spans[node.mem_id] = start, len(pieces)
                self.elements += [node] * (start < len(pieces))
            elif node.tag not in ("br", "hr"):
                if node.mem_id in main_ids:
                    weight = 1
                elif node.mem_id not in around_main and node.tag != "body":
                    own = _weight_of(node)
                    # A class such as "menu-closed" may stand on what holds the whole page.
                    if own < weight and (own == HIDDEN or _prose(node) < 0.7 * prose):
                        weight = own
                ahead.append((node, weight, len(pieces)))
                for link in own_link_targets(node):
                    pieces.append(Piece(node, "", link, gap, weight, set()))
                    gap = Gap.NONE
                ahead += [(child, weight, None) for child in node.iter(include_text=True)][::-1]

    def _find_traits(self) -> None:
        """Mark the pieces that have dates, numbers, words or links. A date may run over several."""
        texts = [piece for piece in self.pieces if piece.text]
        starts = [0, *accumulate(len(piece.text) + 1 for piece in texts)]
        whole = " ".join(piece.text for piece in texts)
        dates = list(DATE.finditer(whole))
        days = [found for found in dates if not re.fullmatch(MONTH_ALONE, found[0], re.I)]
        for found in days if 2 * len(days) > len(dates) else dates:  # Among days, a month is a heading.
            texts[bisect_right(starts, found.start()) - 1].traits.add("date")
        rest = NO_NUMBER.sub(_blanked, TIME.sub(_blanked, DATE.sub(_blanked, whole)))
        for piece, start in zip(texts, starts, strict=False):
            own = rest[start : start + len(piece.text)]
            piece.traits |= {"number"} if NUMBER.search(own) else set()
            piece.traits |= {"words"} if WORDS.search(own) else set()
        for piece in self.pieces:
            if piece.link:
                piece.traits |= {"link", "document"} if DOCUMENT.search(piece.link) else {"link"}
        for start, end in map(self.span, entry_links(self.root)):
            if start < end:
                self.pieces[start].traits.add("date")  # Its cell gives the day.


def _after_break(gap: Gap) -> Gap:
    return max(gap, Gap.BLANK_LINE if gap == Gap.BREAK else Gap.BREAK)


def _blanked(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _prose(element: Node) -> int:
    """Return the number of characters that stand outside links."""

    def size(node: Node) -> int:
        return len(node.text(strip=True))

    return size(element) - sum(map(size, element.css("a, script, style, select")))


def _is_date_picker(table: Node) -> bool:
    if not 4 < len(rows := table.css("tr")) < 12:
        return False
    days = [text for row in rows for cell in row.iter() if (text := cell.text(strip=True)).isdecimal()]
    return len(days) < 50 and {*days} >= {*map(str, range(1, 29))} and len(table.text(strip=True)) < 300


def _weight_of(element: Node) -> float:
    attributes = element.attributes
    words = " ".join(attributes.get(name) or "" for name in ("id", "role", "class")).split()
    names = [name for name in [element.tag or "", *words] if not LAYOUT.search(name)]
    if any(map(FRAME.search, names)) or (element.tag == "table" and _is_date_picker(element)):
        return IN_FRAME
    if any(map(BESIDE.search, names)):
        return BESIDE_MAIN
    return HIDDEN if is_hidden(element) else 1
