"""Choosing the link that leads to a list's next page, and keeping the search's filters in it."""

import re
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import unquote_plus, urlsplit

from civicflow.scrapers.messages import Request
from civicflow.scrapers.pages import forms, markup
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.styles import is_hidden
from civicflow.scrapers.secrets import REDACTED

NEXT_WORDS = (
    "next|weiter|nächste|suivante?|page suivante|siguiente|próxim[ao]|seguinte|successiv[ao]|volgende|nästa"
    "|neste|næste|następna|další|далее|дальше|следующая|след|впер[её]д|наступна|далі|дараах|дараагийн"
    "|下一页|次へ|다음"
)
FORWARD = re.compile(rf"\W*({NEXT_WORDS})( page| seite| страница| хуудас)?\W*|[›>→]", re.I)
BACKWARD = re.compile(
    r"\W*(go to )?(the )?(prev|previous|back|first|zurück|précédente?|anterior|назад|предыдущая|上一页)\b.*"
    r"|[«‹<←|\s]+",
    re.I,
)
MORE = re.compile(r"\W*(load more( \w+)?|(show )?more (results|records)|older \w+|next \d+( \w+)?)\W*", re.I)
LAST = re.compile(
    r"\W*(go to )?(the )?(last|letzte|dernière|última|последняя|сүүлийн)( page| seite)?\W*", re.I
)
POSITION = re.compile(
    r"p|pg|from|after|before|.*(page|offset|start|skip|cursor|token)(_?(no|num\w*|index))?", re.I
)
"""Names of query parameters that say where in a list a page is, and not which rows it holds."""
_COUNT = r"(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})"
PLACE_IN_LIST = re.compile(rf"(?i)\b(?:page|{_COUNT} ?(?:-|–|to|through)) ?{_COUNT} (?:out )?of {_COUNT}\b")
LIMITED = re.compile(rf"(?i)\b(?:the first|limited to|maximum of|limit of|more than) {_COUNT}\b")
MARKED_AS_CURRENT = re.compile(r"(?i)current|\bactive|selected| page$")
AROUND_NUMBER = "[]()|, \t\r\n\xa0"
DOTS = ("...", "…")
LONGEST_PAGER = 60
"""An element with more words than this holds more than a pager."""


def direction(link: Node) -> int:
    """Return 1 if a link says that it leads to the next page, -1 if to an earlier one, and otherwise 0."""
    relations = (link.attrs.get("rel") or "").lower().split()
    if "next" in relations or {"prev", "previous", "first"} & set(relations):
        return 1 if "next" in relations else -1
    for words in wordings(link):
        if FORWARD.fullmatch(words) or BACKWARD.fullmatch(words):
            return 1 if FORWARD.fullmatch(words) else -1
    return 0


def candidates(matches: list[Node], *, backward: bool) -> list[int]:
    """Return the positions of the matches that may lead on. Those that say "next" rule out the others.

    `backward` allows links that say "previous", which some lists use for their older entries.
    """
    links = [forms.clickable(match) for match in matches]
    directions = [direction(link) for link in links]
    wanted = max(directions, default=0)
    if wanted < 0 and not backward:
        return []
    if wanted == 0 and links and (onward := _after_current_page(links)) is not None:
        return onward
    chosen = [at for at, way in enumerate(directions) if way == wanted]
    return [at for at in chosen if len(links) == 1 or not any(map(LAST.fullmatch, wordings(links[at])))]


def announced(root: Node, page: int) -> list[Node]:
    """Return the working links that say "next", or that follow this page's number in a row of numbers."""

    def leads_on(link: Node) -> bool:
        if (words := link.text().strip()) == str(page + 1) or (words in DOTS and page > 1):
            return _after_current_page([link]) == [0]
        words = words or link.attrs.get("value") or ""
        return link.attrs.get("rel") == "next" or (len(words) < 200 and _says_next(words))

    found = filter(leads_on, root.css("a[href], link[rel=next], form button, form input[type=submit]"))
    working = (a for a in found if forms.href(a) or forms.postback(a) or forms.is_button(a))
    scripted = (button for button in root.css("button") if MORE.fullmatch(button.text().strip()))
    return [link for link in (*working, *scripted) if not (forms.is_disabled(link) or is_hidden(link))]


def stated_rest(root: Node, rows: int, in_all: int) -> str | None:
    """Return the words with which a page says that the list goes on, as in "1-50 of 522".

    The page holds so many `rows`, and the list so many `in_all`.
    """
    words = " ".join(root.text(separator=" ").split())
    for found in PLACE_IN_LIST.finditer(words) if " of " in words else ():
        first, last, total = (int(re.sub(r"\D", "", number or "0")) for number in found.groups())
        if last < total and (found[1] is None or last - first + 1 == rows):
            return found[0]
    limits = (found for found in LIMITED.finditer(words) if found[1].replace(",", "") == str(in_all))
    return next((found[0] for found in limits), None)


def _after_current_page(links: list[Node]) -> list[int] | None:
    """Return the position of the link that follows the current page in a pager such as 1 [2] 3 4 ...

    The list is empty on the last page. None means that the links are not those of such a pager.
    """
    positions = {link.mem_id: at for at, link in reversed(list(enumerate(links)))}
    numbers = [int(words) for link in links if re.fullmatch("[0-9]{1,9}", words := markup.text(link))]
    pager = links[0].parent if numbers or markup.text(links[0]) in DOTS else None
    while pager is not None and len(pager.text(separator=" ").split()) < LONGEST_PAGER:
        nodes = list(pager.traverse(include_text=True))
        if current := next((at for at, node in enumerate(nodes) if _is_current(node)), None):
            number = int(nodes[current].text().strip(AROUND_NUMBER))
            if after := next((node for node in nodes[current:] if node.mem_id in positions), None):
                is_next = markup.text(after) in (str(number + 1), *DOTS)
                return [positions[after.mem_id]] if is_next else None
            if number - 1 in numbers and max(numbers) <= number:
                return []
        pager = pager.parent
    return None


def _is_current(node: Node) -> bool:
    """Whether a node is the text of a page number that is no link, or is marked as the current one."""
    if not (node.is_text_node and re.fullmatch(r"[0-9]{1,3}", node.text().strip(AROUND_NUMBER))):
        return False
    if not (link := markup.enclosing(node, "a", "button")):
        # A number within a sentence, as in "Showing <b>15</b> results", is none of the pager's.
        around = node.parent and node.parent.parent
        return not (around and re.search(r"(?i)\b(of|to)\b|result", around.text(deep=False)))
    marks = (f"{e.attrs.get('class')} {e.attrs.get('aria-current')}" for e in (link, link.parent) if e)
    return any(map(MARKED_AS_CURRENT.search, marks))


def _says_next(words: str) -> bool:
    return len(words := " ".join(words.split())) > 1 and bool(
        FORWARD.fullmatch(words) or MORE.fullmatch(words)
    )


def wordings(link: Node) -> list[str]:
    """Return all that a link or a button says: its text, its labels and its picture's description."""
    image = link.css_first("img[alt]")
    named = [link.attrs.get(name) for name in ("aria-label", "title", "alt")]
    value = link.attrs.get("value") if link.tag == "input" else None
    return [w.strip() for w in (*named, markup.text(link), value, image and image.attrs["alt"]) if w]


class Filters:
    """The filters in the address of a list's first page, which a site's next link may forget.

    Without them the link would lead into the unfiltered list.
    """

    def __init__(self, url: str, note: Callable[[str], object]) -> None:
        self._note, self._led_below = note, False
        self._path = urlsplit(url).path
        self._wanted = {
            n: p for n, p in _query(url).items() if not POSITION.fullmatch(n) and REDACTED not in p
        }
        self._carried: set[str] = set()
        """The filters that earlier next links did hold."""

    def restoring(self, request: Request, *, in_session: bool) -> list[Request]:
        """Return the requests to try for a next link: the link with any filters that it dropped."""
        if request.method != "GET" or (request.visit and request.visit.steps):
            return [request]
        parts, query = urlsplit(request.url), _query(request.url)
        held = {name for name in self._wanted if name in query}
        carried, self._carried = self._carried, self._carried | held
        changed = {name for name, pair in self._wanted.items() if not _same(query.get(name, pair), pair)}
        is_below = parts.path.startswith(self._path)
        if differs := ", ".join(sorted(changed & carried)) or ("path" * (self._led_below and not is_below)):
            self._note(
                f"The next link {request.url} changes the search's {differs}, which the links before it "
                "kept. Check that its rows belong to the list."
            )
        self._led_below = is_below
        self._wanted = {name: pair for name, pair in self._wanted.items() if name not in changed}
        dropped = self._wanted.keys() - held
        # A link that never held them may have them in a token. One that holds only a page number cannot.
        only_counts = all(p.partition("=")[2].isdecimal() for n, p in query.items() if n not in held)
        if not (lost := dropped if query and only_counts and parts.path == self._path else dropped & carried):
            return [request]
        pairs = [pair for name, pair in self._wanted.items() if name in lost]

        def mended(link: Request) -> Request:
            own = urlsplit(link.url)
            kept = [pair for pair in own.query.split("&") if unquote_plus(pair.partition("=")[0]) not in lost]
            return replace(link, url=own._replace(query="&".join(filter(None, pairs + kept))).geturl())

        whole = mended(request)
        if step := request.step:
            position = f"{step.position} with {'&'.join(pairs)}"
            again = replace(step, position=position, rebuild=lambda page: mended(step.rebuild(page)))
            whole = replace(whole, step=again)
        # A site that keeps the search in its session may start it again when it sees the filters.
        return [whole, request] if in_session and not lost & carried else [whole]


def _query(url: str) -> dict[str, str]:
    """Return the parameters that have a value, each as it is written, repeats included: a=1&a=2."""
    pairs: dict[str, list[str]] = {}
    for pair in urlsplit(url).query.split("&"):
        name, _, value = pair.partition("=")
        if value:
            pairs.setdefault(unquote_plus(name), []).append(pair)
    return {name: "&".join(written) for name, written in pairs.items()}


def _same(one: str, other: str) -> bool:
    return any(unquote_plus(one, code) == unquote_plus(other, code) for code in ("latin-1", "utf-8"))
