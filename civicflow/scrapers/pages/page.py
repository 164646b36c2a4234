"""A fetched page, with strict ways to read it and to make the requests that lead on from it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import methodcaller
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import orjson
from requests.utils import requote_uri

from civicflow.errors import InputError
from civicflow.scrapers.addresses import Addresses, joined, may_share_secrets, with_encoded_query
from civicflow.scrapers.messages import FormStep, PageFault, Request, Shifted
from civicflow.scrapers.pages import checks, forms, markup, next_links
from civicflow.scrapers.pages.document import Document
from civicflow.scrapers.pages.files import tables_of
from civicflow.scrapers.pages.html_table import table_rows
from civicflow.scrapers.pages.markup import Node
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.secrets import scrubbed
from civicflow.storage.archive import ArchivedPage
from civicflow.tables.options import ReadOptions
from civicflow.tables.stack import RawTable, pdf_pages, stacked

if TYPE_CHECKING:
    import pandas as pd
    from bs4 import BeautifulSoup


class Record(dict[str, Any]):
    """A row that remembers the archived page that it came from, and the list that led there."""

    __slots__ = ("list_page", "page", "pdf_page")
    page: int
    list_page: int
    pdf_page: int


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
        self._forms: list[forms.HtmlForm] | None = None

    def forget_tree(self) -> None:
        super().forget_tree()
        self._forms = None

    @property
    def soup(self) -> BeautifulSoup:
        from bs4 import BeautifulSoup

        if self._soup is None:
            self._soup = BeautifulSoup(self._checked_text(), "lxml")
        return self._soup

    @property
    def captured(self) -> list[Page]:
        """The JSON replies that the page loaded in a browser."""
        replies = [Page(self.request, loaded, self._addresses) for loaded in self.archived.loaded]
        for reply in replies:
            reply.remarks = self.remarks
        return replies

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
        fault = BadPage(self.url, scrubbed(cause))
        fault.page = self
        return fault

    def record(self, values: Mapping[str, Any] | None = None, /, **fields: Any) -> Record:
        record = Record(values or {}, **fields)
        record.page, record.list_page = self.archived.id, getattr(self.request.row, "page", 0)
        return record

    def all(self, css: str, at_least: int = 1) -> list[Node]:
        nodes = select(self.root, css)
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
        return [row.texts for row in table_rows(self.one(css), notes=self.remarks.notes)]

    def read_table(self, **options: Any) -> pd.DataFrame:
        """Return the typed table of a reply that is a file. The options are those of a `file` source."""
        return self._read_file(options)[0]

    def records(self, **options: Any) -> list[Record]:
        """Return the rows of `read_table`. Each remembers this file, and in a PDF its page."""
        frame, tables = self._read_file(options)
        rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
        records = [self.record(row) for row in rows]
        for record, number in zip(records, pdf_pages(tables), strict=True):
            record.pdf_page = number
        return records

    def _read_file(self, given: Mapping[str, Any]) -> tuple[pd.DataFrame, list[RawTable]]:
        options, name = ReadOptions.checked(given, "read_table"), self.archived.name
        try:
            frame = stacked(tables := tables_of(self.archived, options), name, options, needed=[])
        except InputError as error:
            raise self.fault(" ".join(str(error).splitlines()).rstrip(".")) from None
        self.remarks.notes += [note.removeprefix(f"{name}: ") for note in frame.attrs.pop("notes", [])]
        return frame, tables

    def links(self, css: str, at_least: int = 1) -> list[str]:
        """Return the distinct whole addresses of the links that match."""
        targets = (node.attrs.get("href") for node in self.all(css, at_least))
        return list(dict.fromkeys(self.address(target) for target in targets if target))

    def address(self, link: str) -> str:
        """Return the whole address for a link that is written on this page."""
        if self._base is None:
            base = self.tree.css_first("base[href]") if self.is_html else None
            self._base = joined(self.url, base.attrs["href"] or "") if base else self.url
        url = joined(self._base, link)
        return self._addresses.place(url if url.isascii() else with_encoded_query(url, self.encoding))

    def follow(self, target: str | Node) -> Request:
        """Return the request that a click on this element makes: a link, a postback, a button or a script."""
        if isinstance(target, str):
            return self._plain_link(self.all(target)[0]) or self._click(target, 0, None)
        node = forms.clickable(target)
        return self._plain_link(node) or self._click(markup.path(node), 0, markup.row_text(node))

    def onward(self, css: str) -> Request | None:
        """Return what a next link or button asks for. None if it is absent or disabled."""
        return next(iter(self.next_requests(css, backward=True)), None)

    def next_requests(self, css: str, *, backward: bool) -> list[Request]:
        """Return what each match that may be the next link asks for. `backward` allows a "previous" link."""
        matches, ways = self.all(css, at_least=0), []
        for at in next_links.candidates(matches, backward=backward):
            node = forms.clickable(matches[at])
            acts = (
                forms.href(node) or forms.is_button(node) or forms.postback(node) or "onclick" in node.attrs
            )
            scripted = self.request.visit or (node.attrs.get("href") or "#").strip() != "#"
            if (acts or scripted) and not forms.is_disabled(node):
                ways.append(self._plain_link(node) or self._click(css, at, None))
        return ways

    def submit(
        self,
        values: Mapping[str, object] | None = None,
        *,
        form: str | None = None,
        button: str | None = None,
    ) -> Request:
        """Return the request that a form sends once these values are entered, with its hidden fields."""
        entries, buttons = dict(values or {}), self.all(button) if button else []
        matches = {node.mem_id for node in self.all(form or "form")}
        if not (candidates := [f for f in self._all_forms() if f.node.mem_id in matches]):
            raise self.fault(f"{form!r} matches no <form>")
        chosen = max(
            candidates,
            key=lambda f: (sum(bool(f.named(name)) for name in entries), any(map(f.owns, buttons))),
        )
        pressed = next(filter(chosen.owns, buttons), buttons[0]) if buttons else chosen.first_button()
        position = orjson.dumps({"enter": entries, "form": form, "press": button}, default=str).decode()
        again = methodcaller("submit", entries, form=form, button=button)
        return self._sent(chosen, entries, pressed, self._step(position, again))

    def _all_forms(self) -> list[forms.HtmlForm]:
        if self._forms is None:
            self._forms = forms.read_forms(self.text, self.tree)
        return self._forms

    def _plain_link(self, node: Node) -> Request | None:
        # After a search, even a plain link may hold a token, or mean "page 2 of what you last asked".
        if (
            not (href := forms.href(forms.clickable(node)))
            or self.request.step
            or self.request.method == "POST"
        ):
            return None
        visit, anew = self.request.visit, {"steps": (), "wait": None, "capture": list[str]()}
        return Request(self.address(href), visit=visit and visit.model_copy(update=anew))

    def _click(self, css: str, index: int, row: str | None) -> Request:
        """Click one of a selector's matches. `row` is the text of its row, if it was chosen by position."""
        if visit := self.request.visit:
            clicked = visit.then_click(css, index) if row is None else visit.then_open(css, row)
            return Request(self.request.url, visit=clicked)
        node = next(iter(self.all(css, at_least=0)[index:]), None)
        # A row's link means "the fifth row", and must not open whatever has slid into that place.
        if node is None or (row is not None and markup.row_text(node) != row):
            raise Shifted(f"{self.url}: the list changed during the crawl. The next try starts it again.")
        position = f"click {css}, match {index + 1}" if index else f"click {css}"
        node, step = forms.clickable(node), self._step(position, methodcaller("_click", css, index, row))
        if href := forms.href(node):
            return Request(self.address(href), step=step)
        if not (self._all_forms() and (forms.is_button(node) or forms.postback(node))):
            raise self.fault(f"{markup.text(node) or css!r} is no link or postback. Try browser = true")
        around = getattr(markup.enclosing(node, "form"), "mem_id", None)
        form = max(
            self._all_forms(),
            key=lambda f: (f.owns(node), f.node.mem_id == around, bool(f.named("__VIEWSTATE"))),
        )
        return self._sent(form, {}, node, step)

    def _step(self, position: str, again: Callable[[Page], Request]) -> FormStep:
        # Each step holds its parent, so a parent's body, which can be rebuilt, is let go.
        parent = replace(self.request, body=None) if self.request.step else self.request
        return FormStep(parent, position, again, needs_session=not self.live and self.archived.in_session)

    def _sent(
        self, form: forms.HtmlForm, entries: Mapping[str, object], pressed: Node | None, step: FormStep
    ) -> Request:
        try:
            sent = form.submission(entries, pressed, self.encoding)
        except forms.BadEntry as error:
            raise self.fault(str(error)) from None
        url = self.address(sent.action) if sent.action else self.url
        # Sites check these two headers to see that a form was sent from their own page.
        origin = "{}://{}".format(*urlsplit(self.url))
        headers = {"Referer": requote_uri(self.url if may_share_secrets(self.url, url) else f"{origin}/")}
        if sent.content_type is None:
            url = urlsplit(url)._replace(query=sent.encoded.decode()).geturl()
            return Request(url, headers=headers, step=step)
        headers |= {"Origin": requote_uri(origin), "Content-Type": sent.content_type}
        return Request(url, "POST", sent.encoded, headers, step=step)
