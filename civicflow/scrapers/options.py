"""The keys of a study's sources."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Tag,
    field_validator,
    model_validator,
)

from civicflow.options import File, Function, OneOrMore, Options, StepOptions
from civicflow.scrapers.addresses import is_secret
from civicflow.scrapers.fields import BaseField, HtmlDetail, HtmlField, HtmlRows, JsonDetail, JsonRows
from civicflow.scrapers.messages import Secret, Visit
from civicflow.scrapers.pages.selectors import Selector, valid_selector
from civicflow.storage.dataset import Coverage
from civicflow.tables.options import ReadOptions


def web_address(url: str) -> str:
    parts = urlsplit(url)
    if parts.username is not None:
        raise ValueError('a password in the address would be archived. Use headers.X = { env = "NAME" }.')
    if secret := next(filter(is_secret, parts.query.split("&")), None):
        name = secret.partition("=")[0]
        raise ValueError(
            f"{name} in the address looks like a secret, and would be archived. In a study, use "
            f'params.{name} = {{ env = "NAME" }}, or plain params if it is none. '
            "For --input, download the file."
        )
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(f"should be an address that starts with http:// or https://, not {url!r}.")
    return url


def _address_or_link(url: str) -> str:
    """Allow "{link}" alone, which the study puts on a site, and "https://HOST{path}"."""
    return (
        url
        if TEMPLATE.fullmatch(url)
        else web_address(re.sub(r"^(\w+://[^/?{]*\w)(?=\{\w+\}$)", r"\1/", url))
    )


Url = Annotated[str, AfterValidator(web_address)]
Share = Annotated[float, Field(ge=0, le=1)]
Value = str | bool | int | float | date
TEMPLATE = re.compile(r"\{([^{}\"'\s:]+)\}")


class Expect(Options):
    min_rows: NonNegativeInt | None = None
    """The fewest rows that make sense. By default, one."""
    max_rows: PositiveInt | None = None
    """The most rows that make sense."""
    filled: dict[str, Share] = Field(default_factory=dict)
    """For each column, the least share of rows that have a value."""
    require: OneOrMore[str] = Field(default_factory=list)
    """Selectors, or paths in JSON, that every list page must match."""
    total: str | None = None
    """Where the site states its number of results: a selector, or a path in JSON."""
    cap: PositiveInt | None = None
    """The number of results at which the site cuts a search off."""
    max_shrink: Share | None = None
    """The share of the last good run's rows whose loss is a drift: 0.2, or 0.5 for a local file."""
    max_failed: Share = 0.02
    """The share of detail pages that may fail, and whose records are then stale. For linked files, 0.5."""


class SourceColumn(Options):
    source: str
    """Another step of the study."""
    column: str
    """Its column, whose distinct values are used."""


class Numbers(Options):
    first: int
    last: int


class Days(Options):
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
    select: Selector
    """A drop-down list on the page at the source's url. Each of its values is used."""


def _form_of(given: Any) -> str:
    """Which form of `each` a table means, so that a mistake in it is reported against that form."""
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
    values: dict[str, OneOrMore[Value]] = Field(default_factory=dict)
    """What to enter, by each field's name or id. The other fields are sent as the page has them."""
    css: Selector | None = None
    """The form, where its fields do not tell it from the page's other forms."""
    button: Selector | None = None
    """The button to press. By default, the form's first."""


class Cursor(Options):
    param: str
    """The parameter that asks for the next page."""
    path: str
    """Where a reply holds that parameter's next value."""


class Tls(Options):
    """What a site with a faulty TLS setup needs. Its certificate is verified all the same."""

    intermediate: File | None = None
    """A file with the intermediate certificate that the site fails to send."""
    old_ciphers: bool = False
    """Allow the ciphers and the short keys that old servers use."""


class BaseSource(ReadOptions, StepOptions):
    waits_for_columns = False  # A model that is down must not hold up a crawl.

    url: Url | None = None
    key: OneOrMore[str] = Field(default_factory=list)
    """The columns that identify a record."""
    ignore: OneOrMore[str] = Field(default_factory=list)
    """Columns, such as a time stamp, in which a difference makes no new version of a record."""
    covers: Coverage = "everything"
    """What one run covers. Only there is a missing record retired."""
    edition: str = ""
    """Each edition has a history of its own. By default, the parameters that choose the rows: year=2019."""
    constants: dict[str, Value] = Field(default_factory=dict)
    """Columns that are added to rows which lack them."""
    credit: str | None = None
    """The citation for the report."""
    public: bool = Field(False, exclude=True)
    """Anyone may open the address, so the version for publication gives it."""
    optional: bool = False
    """Carry on without this source when it cannot be had."""
    expect: Expect = Field(default_factory=Expect)
    all_pages: bool = True
    """false: accept the rows that the address gives, even if the site says that it has more."""
    max_pages: PositiveInt = 10_000
    """The most pages of one list. A list that goes on is incomplete."""

    rate: PositiveFloat = 1.0
    """The most requests a second to one host, all workers together. inf is no limit."""
    pause: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    """A further random pause between requests: the shortest and the longest, in seconds."""
    connections: Annotated[int, Field(ge=1, le=64)] | None = None
    """The most requests in flight. By default one more than the rate, up to 16, or 4 in a browser."""
    timeout: Annotated[float, Field(gt=0, le=3600)] = 30
    """Seconds for a whole reply. A download earns one more for each 50 kB that arrives."""
    retries: Annotated[int, Field(ge=0, le=20)] = 5
    """Further tries of a page that failed."""
    max_wait: NonNegativeFloat = 300
    """The longest Retry-After that is waited out, in seconds."""
    max_mb: Annotated[float, Field(gt=0, le=900)] = 50
    """The largest reply, after decompression."""
    resume_hours: NonNegativeFloat = 48
    """An unfinished crawl that is younger than this is continued."""
    hosts: OneOrMore[str] = Field(default_factory=list)
    """Further hosts that belong to this source."""
    params: dict[str, Secret | OneOrMore[Value]] = Field(default_factory=dict)
    """Values to add to the url's query."""
    headers: dict[str, str | Secret] = Field(default_factory=dict)
    cookies: dict[str, str | Secret] = Field(default_factory=dict)
    tls: Tls = Field(default_factory=Tls)

    @field_validator("headers")
    @classmethod
    def _honest_headers(cls, headers: dict[str, str | Secret]) -> dict[str, str | Secret]:
        for name, value in headers.items():
            if name.lower() == "user-agent":
                raise ValueError("civicflow says who it is. Set CIVICFLOW_CONTACT to add your address.")
            text = value.prefix if isinstance(value, Secret) else value
            if not re.fullmatch(r"[\w-]+", name, re.ASCII) or not (text.isascii() and text.isprintable()):
                raise ValueError(f"the header {name!r} should be one line of plain ASCII text.")
        return headers

    @field_validator("hosts")
    @classmethod
    def _bare_hosts(cls, hosts: list[str]) -> list[str]:
        return [urlsplit(web_address(host if "://" in host else f"http://{host}")).netloc for host in hosts]

    def needs(self) -> list[str]:
        """The other sources whose rows this one uses."""
        return []

    def readings(self) -> dict[str, BaseField]:
        """The declared fields of all its pages."""
        return {}


class CrawledSource(BaseSource):
    browser: bool | Visit = False
    """Render pages in headless Chrome: true, or a table of steps."""
    shares: Annotated[int, Field(ge=1, le=64)] = 1
    """Split the detail pages among this many workers. They share the one rate."""
    changed_only: bool = False
    """Fetch a detail page only when its row in the list is new or has changed."""
    full_pass_days: PositiveFloat = 30
    """With changed_only, a detail page older than this is fetched again all the same."""


class SearchedSource(CrawledSource):
    url: Annotated[str, AfterValidator(_address_or_link)]
    each: dict[str, Values] = Field(default_factory=dict)
    """One search for each value, which stands for {NAME} in the url, params, data, json, form and steps."""
    data: dict[str, OneOrMore[Value]] | None = None
    """Form values to POST."""
    body: dict[str, Any] | None = Field(None, alias="json")
    """A JSON body to POST."""
    page: str | None = None
    """The parameter that holds the page number, or NAME for {NAME} in the url."""
    first_page: int = 1
    offset: str | None = None
    """The parameter that holds the number of rows to skip."""

    def needs(self) -> list[str]:
        return list(dict.fromkeys(v.source for v in self.each.values() if isinstance(v, SourceColumn)))

    def link_mark(self) -> str | None:
        """The name of the mark that is the url's whole path, and so may stand for a whole address."""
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
        """Each {name} that stands in what the source asks of its site."""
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


class HtmlSource(SearchedSource, HtmlRows):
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
        return {**self.all_fields(), **(self.detail.readings() if self.detail else {})}


class JsonSource(SearchedSource, JsonRows):
    kind: Literal["json"]
    next: str | None = None
    """Where a reply holds the next page's address. A Link header is followed by default."""
    cursor: Cursor | None = None
    embedded: str | None = None
    """For JSON that stands in a web page's script, the text right before it, such as "var rows"."""
    detail: JsonDetail | None = None
    """One more request for each row."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.all_fields(), **(self.detail.readings() if self.detail else {})}


class LinkedSource(SearchedSource):
    """A source of whole files: one on the user's disk, those at its url, or those that a page links to."""

    url: Annotated[str, AfterValidator(_address_or_link)] | None = None  # type: ignore[assignment]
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
    rows: Selector | None = None
    """The rows of the index, within which `links` and `fields` are looked for. By default, the links."""
    fields: dict[str, HtmlField] = Field(default_factory=dict)
    """Columns that each file takes from its row of the index."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.fields}


class FileSource(IndexedSource):
    kind: Literal["file"]


class DocumentsSource(IndexedSource):
    kind: Literal["documents"]
    key: OneOrMore[str] = Field(default_factory=lambda: ["url"])
    """The columns that identify a document."""


class XmlField(BaseField):
    short_for = "xpath"

    xpath: str
    """The value's path from the row, such as name/first or @id."""
    join: str = "; "
    """What to put between several matches."""


class XmlSource(LinkedSource):
    kind: Literal["xml"]
    rows: str | None = None
    """The XPath of the rows. By default a feed's items, or the element that repeats."""
    fields: dict[str, XmlField] = Field(default_factory=dict)
    """The columns. By default, every attribute and element of a row."""
    namespaces: dict[str, str] = Field(default_factory=dict)
    """Prefixes for the paths, beside those that the file declares."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.fields}


class SocrataSource(CrawledSource):
    kind: Literal["socrata"]
    url: Url
    select: OneOrMore[str] = Field(default_factory=list)
    """The columns to fetch. By default, all."""
    where: str | None = None
    """A SoQL condition, such as "fiscal_year >= 2018"."""
    page_size: Annotated[int, Field(ge=1, le=50_000)] = 10_000

    @field_validator("url")
    @classmethod
    def _resource(cls, url: str) -> str:
        """The API's address, from that of any of the data set's pages."""
        parts = urlsplit(url)
        if not (ids := re.findall(r"/([a-z0-9]{4}-[a-z0-9]{4})(?=$|[/.])", parts.path)):
            raise ValueError("should hold the data set's id, as in https://HOST/resource/abcd-1234.json.")
        return parts._replace(path=f"/resource/{ids[-1]}.json").geturl()


ESRI_HOSTS = [f"services{end}.arcgis.com" for end in ["", *"123456789", "-eu1", "-ap1"]]
"""ArcGIS Online keeps its layers here, whichever host has their pages."""


class ArcgisSource(CrawledSource):
    kind: Literal["arcgis"]
    url: Url
    select: OneOrMore[str] = Field(default_factory=list)
    """The columns to fetch. By default, all."""
    where: str | None = None
    """An SQL condition, such as "YEAR >= 2018"."""
    geometry: bool | None = None
    """Fetch the shapes. By default only points are fetched, as longitude and latitude."""
    page_size: Annotated[int, Field(ge=1, le=50_000)] = 10_000


class CkanSource(CrawledSource):
    kind: Literal["ckan"]
    url: Url
    resource: str | None = None
    """The name or id of the resource, where the url is that of a data set with several."""
    select: OneOrMore[str] = Field(default_factory=list)
    """The columns to fetch. By default, all."""
    filters: dict[str, OneOrMore[Value]] = Field(default_factory=dict)
    """For a column, the value or values that a row must have."""
    page_size: Annotated[int, Field(ge=1, le=50_000)] = 10_000


class PythonSource(CrawledSource):
    kind: Literal["python"]
    function: Function
    """A function that takes a Site and yields records."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Anything that the function wants to know, as site.options."""


PortalSource = SocrataSource | ArcgisSource | CkanSource
AnySource = FileSource | DocumentsSource | XmlSource | HtmlSource | JsonSource | PortalSource | PythonSource
Source = Annotated[AnySource, Field(discriminator="kind")]
