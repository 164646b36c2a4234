"""The keys that say which searches a source makes, and how it asks for their pages."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    PositiveInt,
    Tag,
    model_validator,
)

from civicflow.options import OneOrMore, Options
from civicflow.scrapers.options.base import BaseSource, CrawledSource, Value, web_address
from civicflow.scrapers.pages.selectors import Selector

TEMPLATE = re.compile(r"\{([^{}\"'\s:]+)\}")


def _address_or_link(url: str) -> str:
    """Allow "{link}" alone, which the study puts on a site, and "https://HOST{path}"."""
    return (
        url
        if TEMPLATE.fullmatch(url)
        else web_address(re.sub(r"^(\w+://[^/?{]*\w)(?=\{\w+\}$)", r"\1/", url))
    )


UrlOrLink = Annotated[str, AfterValidator(_address_or_link)]


class SourceColumn(Options):
    """The values of another source's column."""

    source: str
    """Another step of the study."""
    column: str
    """Its column, whose distinct values are used."""


class Numbers(Options):
    """The whole numbers from `first` to `last`."""

    first: int
    last: int


class Days(Options):
    """Ranges of dates that together cover a period."""

    start: date = Field(alias="from")
    end: date | None = Field(None, alias="to")
    """The last day. By default, today."""
    days: PositiveInt = 31
    """The length of one search."""
    format: str = "%Y-%m-%d"
    """How the site wants dates written."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.end and self.start > self.end:
            raise ValueError(f"from ({self.start}) is after to ({self.end}). Swap them.")
        return self


class DropDown(Options):
    """The values that a drop-down list offers."""

    select: Selector
    """A drop-down list on the page at the source's url. Each of its values is used."""


def _form_of(given: Any) -> str:
    """Tell which form of `each` a table means, so that a mistake in it is reported against that form."""
    if isinstance(given, Options):
        return type(given).__name__
    if not isinstance(given, dict):
        return "list"
    forms: list[type[Options]] = [SourceColumn, Numbers, Days, DropDown]
    keys = {form: {*form.model_fields, *(f.alias for f in form.model_fields.values())} for form in forms}
    return max(forms, key=lambda form: len(keys[form] & given.keys())).__name__


Values = Annotated[
    Annotated[list[Value], Tag("list")]
    | Annotated[SourceColumn, Tag("SourceColumn")]
    | Annotated[Numbers, Tag("Numbers")]
    | Annotated[Days, Tag("Days")]
    | Annotated[DropDown, Tag("DropDown")],
    Discriminator(_form_of),
]


class Form(Options):
    """A search form to submit."""

    values: dict[str, OneOrMore[Value]] = Field(default_factory=dict)
    """What to enter, by each field's name or id. The other fields are sent as the page has them."""
    css: Selector | None = None
    """The form, where its fields do not tell it from the page's other forms."""
    button: Selector | None = None
    """The button to press. By default, the form's first."""


class Cursor(Options):
    """A token in each reply that asks for the next page."""

    param: str
    """The parameter that asks for the next page."""
    path: str
    """Where a reply holds that parameter's next value."""


class SearchedSource(CrawledSource):
    """A source that may search its site for several values, and page through each search."""

    url: UrlOrLink
    each: dict[str, Values] = Field(default_factory=dict)
    """One search for each value, which stands for {NAME} in the url, params, data, json, form and steps."""
    data: dict[str, OneOrMore[Value]] | None = None
    """Form values to POST."""
    body: dict[str, Any] | None = Field(None, alias="json")
    """A JSON body to POST."""
    page: str | None = None
    """The parameter that holds the page number, or NAME for {NAME} in the url."""
    first_page: int = 1
    """The number of the first page or, if it is given with `offset`, of the first row."""
    offset: str | None = None
    """The parameter that holds the number of rows to skip."""

    def needs(self) -> list[str]:
        return list(dict.fromkeys(v.source for v in self.each.values() if isinstance(v, SourceColumn)))

    def link_mark(self) -> str | None:
        """Return the {name} that is the url's whole path, and so may stand for a whole address."""
        found = re.fullmatch(rf"(?:\w+://[^/?]+/)?{TEMPLATE.pattern}", self.url or "")
        return found[1] if found else None

    def on_site_of(self, others: Sequence[BaseSource]) -> Self:
        """Return a source whose url is "{link}" with the hosts of the sources that its links come from."""
        urls = [other.url for other in others if other.url]
        hosts = [*(urlsplit(url).netloc for url in urls), *(h for other in others for h in other.hosts)]
        if not (urls or self.hosts):
            raise ValueError(f'url = "{self.url}" follows links only to known sites. Add hosts = ["HOST"].')
        site = "{}://{}".format(*urlsplit(urls[0])) if urls else f"https://{self.hosts[0]}"
        return self.model_copy(update={"url": f"{site}/{self.url}", "hosts": [*self.hosts, *hosts]})

    def marks(self) -> set[str]:
        """Return each {name} that stands in what the source asks of its site."""
        asking = self.model_dump_json(include={"url", "params", "data", "body", "form", "browser"})
        return set(TEMPLATE.findall(asking))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for rivals in (["page", "offset", "next", "cursor"], ["data", "body", "form"]):
            if len(given := [name for name in rivals if getattr(self, name, None)]) > 1:
                raise ValueError(f"give only one of: {', '.join(given).replace('body', 'json')}.")
        if self.browser and (self.data or self.body or getattr(self, "form", None)):
            raise ValueError("a browser fills in forms by steps. Use browser.steps, or browser = false.")
        for name, values in self.each.items():
            marks = [f"{name}.from", f"{name}.to"] if isinstance(values, Days) else [name]
            if self.marks().isdisjoint(marks):
                raise ValueError(f"each.{name} is not used. Put {{{marks[0]}}} in the url, params or form.")
        is_literal = getattr(self, "is_one_file", False) and (self.url or "").startswith("http")
        for mark in [] if is_literal else TEMPLATE.findall(self.url or ""):
            if mark.partition(".")[0] not in [*self.each, self.page, self.offset]:
                raise ValueError(f"the url has {{{mark}}}. Give its values as each.{mark} = [...].")
        return self
