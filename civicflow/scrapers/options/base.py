"""The keys that every kind of source has."""

import re
from datetime import date
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from civicflow.options import File, OneOrMore, Options, StepOptions
from civicflow.scrapers.addresses import is_secret
from civicflow.scrapers.fields import BaseField
from civicflow.scrapers.messages import Secret, Visit
from civicflow.storage.dataset import Coverage
from civicflow.tables.options import ReadOptions


def web_address(url: str) -> str:
    """Return the address. Raise ValueError if it is no web address, or seems to hold a secret."""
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


Url = Annotated[str, AfterValidator(web_address)]
Share = Annotated[float, Field(ge=0, le=1)]
Value = str | bool | int | float | date


class Expect(Options):
    """What a good run of a source looks like."""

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


class Tls(Options):
    """What a site with a faulty TLS setup needs. Its certificate is verified all the same."""

    intermediate: File | None = None
    """A file with the intermediate certificate that the site fails to send."""
    old_ciphers: bool = False
    """Allow the ciphers and the short keys that old servers use."""


class BaseSource(ReadOptions, StepOptions):
    """The keys of every source."""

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
        """Return the other sources whose rows this one uses."""
        return []

    def readings(self) -> dict[str, BaseField]:
        """Return the declared fields of all its pages."""
        return {}


class CrawledSource(BaseSource):
    """A source that may have many pages, and may need a browser."""

    browser: bool | Visit = False
    """Render pages in headless Chrome: true, or a table of steps."""
    shares: Annotated[int, Field(ge=1, le=64)] = 1
    """Split the detail pages among this many workers. They share the one rate."""
    changed_only: bool = False
    """Fetch a detail page only when its row in the list is new or has changed."""
    full_pass_days: PositiveFloat = 30
    """With changed_only, a detail page older than this is fetched again all the same."""
