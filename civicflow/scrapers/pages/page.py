"""A fetched page, with strict ways to read it and to make the requests that lead on from it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import methodcaller
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlencode, urlsplit

import orjson

from civicflow.scrapers.addresses import Addresses, joined
from civicflow.scrapers.messages import FormStep, PageFault, Request, Shifted
from civicflow.scrapers.pages import checks, forms, markup
from civicflow.scrapers.pages.document import Document
from civicflow.scrapers.pages.markup import Node
from civicflow.storage.archive import ArchivedPage

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

FORM_TYPE = "application/x-www-form-urlencoded"


class Record(dict[str, Any]):
    """A row that remembers the archived page that it came from, and the list that led there."""

    __slots__ = ("list_page", "page")
    page: int
    list_page: int


class BadPage(PageFault):
    """A page arrived, but does not hold what it should."""

    page: Page | None = None


class Page(Document):
    """A page that a scraper reads. Its readers raise BadPage for what is missing."""

    def __init__(
        self,
        request: Request,
        archived: ArchivedPage,
        addresses: Addresses,
        encoding: str | None = None,
        *,
        live: bool = False,
    ) -> None:
        super().__init__(archived, encoding)
        self.request, self.live = request, live
        self.checked: Any = None
        """What the request's check returned."""
        self._addresses = addresses
        self._soup: BeautifulSoup | None = None
        self._base: str | None = None

    @property
    def soup(self) -> BeautifulSoup:
        from bs4 import BeautifulSoup

        if self._soup is None:
            self._soup = BeautifulSoup(self.text, "lxml")
        return self._soup

    @property
    def captured(self) -> list[Page]:
        """The JSON replies that the page loaded in a browser."""
        return [Page(self.request, loaded, self._addresses) for loaded in self.archived.loaded]

    @property
    def path_tail(self) -> str:
        return unquote(urlsplit(self.url).path.rstrip("/").rpartition("/")[2])

    def json(self) -> Any:
        try:
            # orjson would turn an identifier of 20 digits into a rounded float.
            return json.loads(self.text, strict=False)
        except (ValueError, RecursionError):
            raise self.fault("the reply is not whole, valid JSON") from None

    def fault(self, cause: str) -> BadPage:
        """Return the exception that marks this page as bad, so that it is fetched again."""
        if self.status < 300 and self.is_html and (words := checks.complaint(self)):
            cause = f'{cause.rstrip(".")}; the page says "{words}"'
        fault = BadPage(self.url, cause)
        fault.page = self
        return fault

    def record(self, values: Mapping[str, Any] | None = None, /, **fields: Any) -> Record:
        record = Record(values or {}, **fields)
        record.page, record.list_page = self.archived.id, getattr(self.request.row, "page", 0)
        return record

    def all(self, css: str, at_least: int = 1) -> list[Node]:
        nodes = self.tree.css(css)
        if len(nodes) < at_least:
            count = f"{len(nodes)} elements match, not {at_least}:" if nodes else "nothing matches"
            raise self.fault(f"{count} {css!r}")
        return nodes

    def one(self, css: str) -> Node:
        first, *others = self.all(css)
        if others:
            raise self.fault(f"{len(others) + 1} elements match {css!r}, not one")
        return first

    def text_of(self, css: str) -> str:
        return markup.text(self.one(css))

    def labelled(self, label: str) -> str | None:
        """Return the value that follows a visible label, or None if it is blank."""
        if (value := markup.labelled(self.root, label)) is None:
            raise self.fault(f"nothing is labelled {label!r}")
        return value or None

    def table(self, css: str) -> list[dict[str, str]]:
        return [cells for _, cells in markup.table_rows(self.one(css))]

    def links(self, css: str, at_least: int = 1) -> list[str]:
        """Return the distinct whole addresses of the links that match."""
        targets = (node.attrs.get("href") for node in self.all(css, at_least))
        return list(dict.fromkeys(self.address(target) for target in targets if target))

    def address(self, link: str) -> str:
        """Return the whole address for a link that is written on this page."""
        if self._base is None:
            base = self.tree.css_first("base[href]") if self.is_html else None
            self._base = joined(self.url, base.attrs["href"] or "") if base else self.url
        return self._addresses.place(joined(self._base, link))

    def follow(self, target: str | Node) -> Request:
        """Return the request that a click on this element makes: a link, a postback, a button or a script."""
        node = forms.clickable(self.all(target)[0] if isinstance(target, str) else target)
        visit, href = self.request.visit, forms.href(node)
        # After a search, even a plain link may hold a token, or mean "page 2 of what you last asked".
        if href and not (self.request.step or self.request.method == "POST"):
            anew: dict[str, Any] = {"steps": (), "wait": None, "capture": []}
            return Request(self.address(href), visit=visit and visit.model_copy(update=anew))
        if isinstance(target, str):
            return self._click(target, None)
        return self._click(markup.path(node), markup.row_text(node))

    def onward(self, css: str) -> Request | None:
        """What a next link or button asks for. None on the last page, where it is absent or disabled."""
        node = self.tree.css_first(css)
        if node is None or forms.is_disabled(node := forms.clickable(node)):
            return None
        acts = forms.href(node) or forms.is_button(node) or forms.postback(node) or "onclick" in node.attrs
        scripted = self.request.visit or (node.attrs.get("href") or "#").strip() != "#"
        if not (acts or scripted):
            return None
        return self.follow(css)

    def submit(
        self,
        values: Mapping[str, object] | None = None,
        *,
        form: str | None = None,
        button: str | None = None,
    ) -> Request:
        """Return the request that a form sends once these values are entered, with its hidden fields."""
        entries = dict(values or {})
        candidates = self.all(form or "form")
        chosen = max(candidates, key=lambda f: sum(forms.control(f, name) is not None for name in entries))
        try:
            sent = forms.filled(chosen, entries)
        except forms.NoSuchField as error:
            raise self.fault(str(error)) from None
        if press := self.all(button)[0] if button else chosen.css_first(forms.BUTTONS):
            sent |= forms.pressed(press)
        position = orjson.dumps({"enter": entries, "form": form, "press": button}, default=str).decode()
        again = methodcaller("submit", entries, form=form, button=button)
        return self._posted(chosen, sent, self._step(position, again))

    def _click(self, css: str, row: str | None) -> Request:
        """`row` is the text of the row that the element is in, if it was chosen by its position."""
        if visit := self.request.visit:
            return Request(
                self.request.url, visit=visit.then_click(css) if row is None else visit.then_open(css, row)
            )
        node = self.tree.css_first(css)
        # A row's link means "the fifth row", and must not open whatever has slid into that place.
        if node is None or (row is not None and markup.row_text(node) != row):
            raise Shifted(f"{self.url}: the list changed during the crawl. The next try starts it again.")
        node, step = forms.clickable(node), self._step(f"click {css}", methodcaller("_click", css, row))
        if href := forms.href(node):
            return Request(self.address(href), step=step)
        form = markup.enclosing(node, "form") or self.tree.css_first("form")
        event = forms.pressed(node) if forms.is_button(node) else forms.postback(node)
        if form is None or event is None:
            raise self.fault(f"{markup.text(node) or css!r} is no link or postback. Try browser = true")
        return self._posted(form, forms.filled(form, {}) | event, step)

    def _step(self, position: str, again: Callable[[Page], Request]) -> FormStep:
        # Each step holds its parent, so a parent's body, which can be rebuilt, is let go.
        parent = replace(self.request, body=None) if self.request.step else self.request
        return FormStep(parent, position, again, needs_session=not self.live and self.archived.in_session)

    def _posted(self, form: Node, values: forms.Values, step: FormStep) -> Request:
        url = self.address(action) if (action := form.attrs.get("action")) else self.url
        query = urlencode(values, doseq=True, encoding=self._decoded()[0], errors="xmlcharrefreplace")
        if (form.attrs.get("method") or "").lower() != "post":
            return Request(urlsplit(url)._replace(query=query).geturl(), step=step)
        return Request(url, "POST", query.encode(), {"Content-Type": FORM_TYPE}, step=step)
