"""The requests for a declared source's list pages: one search for each value of `each`, and its pages."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import partial
from itertools import product
from math import prod
from typing import Any
from urllib.parse import quote, quote_plus

import pandas as pd

from civicflow.errors import InputError
from civicflow.scrapers.addresses import escaped, joined
from civicflow.scrapers.kinds.envelope import link_header
from civicflow.scrapers.kinds.json_reader import payload
from civicflow.scrapers.kinds.reading import BETWEEN_LINKS, Reader, filled
from civicflow.scrapers.messages import Request, Secret, Visit
from civicflow.scrapers.options import (
    Days,
    DropDown,
    HtmlSource,
    JsonSource,
    Numbers,
    SearchedSource,
    SourceColumn,
)
from civicflow.scrapers.pages import forms
from civicflow.scrapers.pages.page import Page
from civicflow.scrapers.site import Site
from civicflow.tables.columns import find_column
from civicflow.tables.records import value_at

MAX_SEARCHES = 1_000_000


@dataclass(frozen=True)
class Span:
    """A range of days to search, with both ends included."""

    first: date
    last: date
    format: str


@dataclass(frozen=True)
class Search:
    """One combination of the values of `each`."""

    values: dict[str, Any] = field(default_factory=dict)
    encoding: str = "utf-8"
    """The encoding of the page that offered the values, in which the site expects them back."""

    @property
    def marks(self) -> dict[str, Any]:
        """What stands for each {name}."""
        marks = {}
        for name, value in self.values.items():
            if isinstance(value, Span):
                marks[f"{name}.from"] = value.first.strftime(value.format)
                marks[f"{name}.to"] = value.last.strftime(value.format)
            else:
                marks[name] = value
        return marks

    @property
    def columns(self) -> dict[str, Any]:
        """The columns that its rows gain. A name that starts with _ only steers the search."""
        return {n: v for n, v in self.values.items() if not (isinstance(v, Span) or n.startswith("_"))}

    def halves(self) -> list["Search"]:
        """Return two searches that cover this one, if it has a range of dates to split."""
        for name, span in self.values.items():
            if isinstance(span, Span) and span.first < span.last:
                middle = span.first + (span.last - span.first) // 2
                parts = replace(span, last=middle), replace(span, first=middle + timedelta(1))
                return [replace(self, values=self.values | {name: part}) for part in parts]
        return []

    def __str__(self) -> str:
        return ", ".join(f"{name} = {value}" for name, value in self.marks.items())


def searches(site: Site, source: SearchedSource, upstream: Mapping[str, pd.DataFrame]) -> list[Search]:
    """Return every combination of the values. Columns of one source are taken row by row, not combined."""
    axes: list[list[dict[str, Any]]] = []
    for other in source.needs():
        rows = upstream[other]
        names = {
            n: v.column for n, v in source.each.items() if isinstance(v, SourceColumn) and v.source == other
        }
        picked = pd.DataFrame({name: rows[find_column(rows.columns, c)] for name, c in names.items()})
        if (link := source.link_mark()) and link in picked:
            links = picked[link].astype("string").str.split(BETWEEN_LINKS, regex=False)
            picked = picked.assign(**{link: links}).explode(link).replace({link: {"": None}})
        axes.append(picked.dropna().drop_duplicates().to_dict("records"))
    for name, values in source.each.items():
        if not isinstance(values, SourceColumn):
            axes.append([{name: value} for value in dict.fromkeys(_values(site, source, values))])
    if prod(map(len, axes)) > MAX_SEARCHES:
        raise InputError(f"`each` asks for over {MAX_SEARCHES:,} searches. Give it fewer values.")
    has_list = any(isinstance(values, DropDown) for values in source.each.values())
    encoding = site.latest.encoding if has_list and site.latest else "utf-8"
    return [Search({n: v for part in parts for n, v in part.items()}, encoding) for parts in product(*axes)]


def _values(
    site: Site, source: SearchedSource, values: list[Any] | Numbers | Days | DropDown
) -> Iterator[Any]:
    match values:
        case Numbers(first=first, last=last):
            yield from range(first, last + 1)[: MAX_SEARCHES + 1]
        case Days(start=start, end=end, days=days, format=format):
            final = (end or site.today).toordinal()
            for day in range(start.toordinal(), final + 1, days):
                yield Span(date.fromordinal(day), date.fromordinal(min(day + days - 1, final)), format)
        case DropDown(select=select):
            blank = filled(site.url, dict.fromkeys(source.marks(), ""))
            page = site.get(blank, require=select, browser=site.browser and Visit())
            yield from filter(None, forms.choices(page.one(select)))
        case _:
            yield from values


class Paging:
    """Builds the request for any one page of a search."""

    def __init__(self, site: Site, source: HtmlSource | JsonSource, reader: Reader) -> None:
        self._site, self._source, self._reader = site, source, reader
        self._form = source.form if isinstance(source, HtmlSource) else None
        self._cursor = source.cursor if isinstance(source, JsonSource) else None
        self._awaited, self._marks = reader.awaited(detail=False), source.marks()
        self.counter = source.page or source.offset
        """The parameter that counts pages or rows."""
        self.declared_by = self.counter or source.next or (self._cursor and self._cursor.path)
        """The parameter, selector or path by which the source says that its list is paged."""
        self.one_at_a_time = bool(self._form or (source.data is not None and source.next))
        """A site may keep the last search that was posted in its session."""

    def first(self, search: Search) -> Request:
        return self.counted(search, 0, 0) if self.counter else self.listing(search, {})

    def counted(self, search: Search, pages: int, rows: int) -> Request:
        """Return the request for the page that comes after so many pages and rows."""
        source = self._source
        first_row = source.first_page if "first_page" in source.model_fields_set else 0
        position = source.first_page + pages if source.page else first_row + rows
        return self.listing(search, {str(self.counter): position}, may_end=pages > 0)

    def linked(self, search: Search, page: Page) -> Request | None:
        """Return the request for the page that this one names as the next."""
        source = self._source
        if isinstance(source, HtmlSource):
            request = page.onward(source.next) if source.next else None
        elif self._cursor:
            cursor = value_at(payload(page, source.embedded), self._cursor.path)
            ended = cursor is None or cursor is False or cursor == ""
            request = None if ended else self._asking(search, {self._cursor.param: cursor})
        else:
            link = value_at(payload(page, source.embedded), source.next) if source.next else link_header(page)
            link = link.get("href") or link.get("url") if isinstance(link, dict) else link
            request = Request(page.address(str(link))) if link else None
        return request and self.checked(request)

    def listing(self, search: Search, position: dict[str, Any], *, may_end: bool = False) -> Request:
        """Return the request for the page at a position, such as {"page": 3}."""
        request = self._asking(search, position)
        if not (search.encoding.startswith("utf") or self._form):
            request = _recoded(request, search)
        return self.checked(request, may_end=may_end)

    def checked(self, request: Request, *, may_end: bool = False) -> Request:
        """Return the request with the check that reads its page as a list. `may_end` allows no rows."""
        check = partial(self._reader.listing, may_end=may_end)
        return replace(request, check=check, absent_ok=may_end, awaited=self._awaited)

    def _link(self, marks: dict[str, Any]) -> str | None:
        """Return the address, if a value that is the url's whole path is a link and not a word to escape."""
        if not (name := self._source.link_mark()) or name not in marks:
            return None
        is_collected = isinstance(self._source.each.get(name), SourceColumn)
        is_link = re.search(r"/|\?\w+=" if is_collected else r"^(/|https?://)", value := str(marks[name]))
        return joined(self._site.url, value) if is_link else None

    def _asking(self, search: Search, position: dict[str, Any]) -> Request:
        """Build a search's request. The position fills its {name}, or goes in the form, body or query."""
        site, source, marks = self._site, self._source, search.marks | position
        position = {name: value for name, value in position.items() if name not in self._marks}
        params = filled({n: v for n, v in source.params.items() if not isinstance(v, Secret)}, marks)
        url = self._link(marks) or filled(site.url, marks, in_url=True)
        if form := self._form:
            page = site.get(url, params=params, require=form.css or "form")
            return page.submit(filled(form.values, marks) | position, form=form.css, button=form.button)
        if source.data is not None:
            return site.request(url, params=params, data=filled(source.data, marks) | position)
        if source.body is not None:
            return site.request(url, params=params, json=_placed(filled(source.body, marks), position))
        steps = source.browser
        visit = Visit(**filled(steps.model_dump(), marks)) if isinstance(steps, Visit) else steps
        return site.request(url, params=params | position, browser=visit)


def _placed(body: dict[str, Any], position: Mapping[str, Any]) -> dict[str, Any]:
    """Return a JSON body with the position in it. A name such as variables.after leads into an object."""
    for name, value in position.items():
        outer, _, inner = name.partition(".")
        if inner and name not in body and isinstance(body.get(outer), dict):
            name, value = outer, _placed(body[outer], {inner: value})
        body = body | {name: value}
    return body


def _recoded(request: Request, search: Search) -> Request:
    """Return the request with the search's values in the site's encoding, in its query and form."""
    path, mark, query = request.url.partition("?")
    body = request.body.decode() if request.body else ""
    for value in (str(value) for value in search.values.values() if not str(value).isascii()):
        for spelling in (quote(value, safe=""), quote_plus(value)):
            query, body = (text.replace(spelling, escaped(value, search.encoding)) for text in (query, body))
    return replace(request, url=path + mark + query, body=request.body and body.encode())
