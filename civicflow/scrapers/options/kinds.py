"""The kinds of source, each with its own keys."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from civicflow.options import File, Function, OneOrMore
from civicflow.scrapers.fields import BaseField, HtmlDetail, HtmlField, HtmlRows, JsonDetail, JsonRows
from civicflow.scrapers.options.base import CrawledSource, Url, Value
from civicflow.scrapers.options.searches import Cursor, Form, SearchedSource, UrlOrLink
from civicflow.scrapers.pages.selectors import Selector, valid_selector


class HtmlSource(SearchedSource, HtmlRows):
    """Rows from web pages, by CSS selectors or XPath."""

    kind: Literal["html"]
    table: Selector | None = None
    """Tables, whose header names the columns."""
    next: Selector | None = None
    """The link or button that leads to the next page."""
    form: Form | None = None
    """A search form on the page at url, to be submitted first."""
    detail: HtmlDetail | None = None
    """One more page for each row."""

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if not (self.table or self.all_fields()):
            raise ValueError('give table = "SELECTOR", or rows and fields.')
        for selector in filter(None, [*self.expect.require, self.expect.total]):
            valid_selector(selector)
        return self

    def readings(self) -> dict[str, BaseField]:
        return {**self.all_fields(), **(self.detail.all_fields() if self.detail else {})}


class JsonSource(SearchedSource, JsonRows):
    """Rows from an API that answers in JSON."""

    kind: Literal["json"]
    next: str | None = None
    """Where a reply holds the next page's address. A Link header is followed by default."""
    cursor: Cursor | None = None
    embedded: str | None = None
    """For JSON that stands in a web page's script, the text right before it, such as "var rows"."""
    detail: JsonDetail | None = None
    """One more request for each row."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.all_fields(), **(self.detail.all_fields() if self.detail else {})}


class LinkedSource(SearchedSource):
    """A source of whole files: one on the user's disk, those at its url, or those that a page links to."""

    url: UrlOrLink | None = None  # type: ignore[assignment]
    path: File | None = None
    """The file, relative to the study file."""
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")] | None = None
    """The checksum that the file must have."""
    links: Selector | None = None
    """The links to the files, on the index page at url."""
    next: str | None = None
    """The link to the index's next page; or, in XML without links, the path of the next page's address."""
    form: Form | None = None
    """A search form on the page at url, to be submitted first."""
    max_mb: Annotated[float, Field(gt=0, le=900)] = 500

    @property
    def is_one_file(self) -> bool:
        asks = self.data is not None or self.body is not None or self.form
        return not (self.links or self.each or self.page or self.offset or self.next or asks)

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if bool(self.path) == bool(self.url):
            raise ValueError("give either path or url.")
        if (self.path or self.sha256) and not self.is_one_file:
            given = "path" if self.path else "sha256"
            raise ValueError(f"{given} is for one file, so it cannot go with links, each, paging or a form.")
        if self.next and (self.links or not isinstance(self, XmlSource)):
            valid_selector(self.next)
        needing = ["browser"] if isinstance(self, XmlSource) else ["browser", "next", "rows", "fields"]
        if not self.links and (key := next((key for key in needing if getattr(self, key)), None)):
            raise ValueError(
                f'{key} is for an index page. Add the selector of its links, as links = "a.file".'
            )
        return self


class IndexedSource(LinkedSource):
    """A source of files that may take columns from the index page that links to them."""

    rows: Selector | None = None
    """The rows of the index, within which `links` and `fields` are looked for. By default, the links."""
    fields: dict[str, HtmlField] = Field(default_factory=dict)
    """Columns that each file takes from its row of the index."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.fields}


class FileSource(IndexedSource):
    """Rows from one file, or from all that a page links to."""

    kind: Literal["file"]


class DocumentsSource(IndexedSource):
    """A row for each document, with its text."""

    kind: Literal["documents"]
    key: OneOrMore[str] = Field(default_factory=lambda: ["url"])
    """The columns that identify a document."""


class XmlField(BaseField):
    """Where a row of XML holds one value."""

    short_for = "xpath"

    xpath: str
    """The value's path from the row, such as name/first or @id."""
    join: str = "; "
    """What to put between several matches."""


class XmlSource(LinkedSource):
    """Rows from an XML file or a feed."""

    kind: Literal["xml"]
    rows: str | None = None
    """The XPath of the rows. By default a feed's items, or the element that repeats."""
    fields: dict[str, XmlField] = Field(default_factory=dict)
    """The columns. By default, every attribute and element of a row."""
    namespaces: dict[str, str] = Field(default_factory=dict)
    """Prefixes for the paths, beside those that the file declares."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.fields}


class PortalSource(CrawledSource):
    """A data set on an open-data portal."""

    url: Url
    select: OneOrMore[str] = Field(default_factory=list)
    """The columns to fetch. By default, all."""
    page_size: Annotated[int, Field(ge=1, le=50_000)] = 10_000
    """The rows to ask for in one request."""


class SocrataSource(PortalSource):
    """A data set on a Socrata portal."""

    kind: Literal["socrata"]
    where: str | None = None
    """A SoQL condition, such as "fiscal_year >= 2018"."""

    @field_validator("url")
    @classmethod
    def _resource(cls, url: str) -> str:
        """Return the API's address, given that of any of the data set's pages."""
        parts = urlsplit(url)
        if not (ids := re.findall(r"/([a-z0-9]{4}-[a-z0-9]{4})(?=$|[/.])", parts.path)):
            raise ValueError("should hold the data set's id, as in https://HOST/resource/abcd-1234.json.")
        return parts._replace(path=f"/resource/{ids[-1]}.json").geturl()


ESRI_HOSTS = [f"services{end}.arcgis.com" for end in ["", *"123456789", "-eu1", "-ap1"]]
"""ArcGIS Online keeps its layers here, whichever host has their pages."""


class ArcgisSource(PortalSource):
    """A layer or a table of an ArcGIS service."""

    kind: Literal["arcgis"]
    where: str | None = None
    """An SQL condition, such as "YEAR >= 2018"."""
    geometry: bool | None = None
    """Fetch the shapes. By default only points are fetched, as longitude and latitude."""


class CkanSource(PortalSource):
    """A resource in a CKAN portal's DataStore."""

    kind: Literal["ckan"]
    resource: str | None = None
    """The name or id of the resource, where the url is that of a data set with several."""
    filters: dict[str, OneOrMore[Value]] = Field(default_factory=dict)
    """For a column, the value or values that a row must have."""


class PythonSource(CrawledSource):
    """Rows from a scraper that is written in Python."""

    kind: Literal["python"]
    function: Function
    """A function that takes a Site and yields records."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Anything that the function wants to know, as site.options."""


AnySource = (
    FileSource
    | DocumentsSource
    | XmlSource
    | HtmlSource
    | JsonSource
    | SocrataSource
    | ArcgisSource
    | CkanSource
    | PythonSource
)
Source = Annotated[AnySource, Field(discriminator="kind")]
