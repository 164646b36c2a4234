"""Requests to a site, its replies, and the errors that fetching a page can raise."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from http.client import responses
from typing import Any, Self

from pydantic import Field, model_validator

from civicflow.errors import CivicflowError, PassingFault
from civicflow.options import OneOrMore, Options

BUSY = (408, 425, 429, 502, 503, 504)
WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.I)
"""A whole web page begins like this, unlike data or a fragment of HTML."""


class Secret(Options):
    """A header, query value or cookie that is read from the environment, and is never stored."""

    env: str
    """The environment variable that holds it."""
    prefix: str = ""
    """Text to put before it, such as "Bearer "."""
    optional: bool = False
    """Leave it out when the variable is not set."""


class BrowserStep(Options):
    """One thing that a person would do on the page."""

    fill: str | None = None
    """The field to type `value` into."""
    select: str | None = None
    """The list in which to choose `value`, by an option's value or its text."""
    click: str | None = None
    """What to click."""
    scroll: str | None = None
    """Rows that load as one scrolls. Scrolling goes on until no more come."""
    wait: str | None = None
    """What must be on the page before the next step."""
    value: str | None = Field(None, coerce_numbers_to_str=True)
    """What to fill in or select."""
    index: int = Field(0, ge=0)
    """Which of several matches to act on, counting from 0."""
    row: str | None = None
    """The text of the row that the click opens. If another has slid into its place, the crawl restarts."""

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        actions = [action for action in (self.fill, self.select, self.click, self.scroll) if action]
        if len(actions) > 1 or not (actions or self.wait):
            raise ValueError("a step has one of the keys fill, select, click and scroll, or wait alone.")
        if (self.value is not None) != bool(self.fill or self.select):
            raise ValueError("fill and select need a value, and other steps take none.")
        return self

    @property
    def target(self) -> str | None:
        return self.fill or self.select or self.click or self.scroll


class Visit(Options):
    """How a page is opened in the browser."""

    wait: str | None = None
    """What must be on the page, after the steps, before it is read."""
    steps: tuple[BrowserStep, ...] = ()
    """What to do on the page first."""
    capture: OneOrMore[str] = Field(default_factory=list)
    """Parts of addresses. The page must load data from each, and that data is kept with it."""
    block: OneOrMore[str] = Field(default_factory=list)
    """Parts of addresses that the page may not load, such as a counter that it calls all the time."""
    back: str | None = None
    """What to click to get from a detail that was opened by a click back to its list."""
    patience: float = Field(10, gt=0, le=600)
    """The seconds to wait for something to appear, not counting time spent on requests."""

    def then_click(self, css: str, index: int = 0) -> Self:
        """This visit with one more click, as on a "next" button."""
        return self.model_copy(update={"steps": (*self.steps, BrowserStep(click=css, index=index))})

    def then_open(self, css: str, row: str) -> Self:
        """This visit with a click that opens a row. What the list had to show or load no longer applies."""
        steps = (*self.steps, BrowserStep(click=css, row=row))
        return self.model_copy(update={"steps": steps, "wait": None, "capture": []})


def is_struggling(status: int) -> bool:
    """Whether a status says that the site is failing or overloaded."""
    return status >= 500 or status in BUSY


def status_line(status: int) -> str:
    return f"{status} {responses.get(status, '')}".strip()


def answered(status: int) -> str:
    return f"the site answered {status_line(status)}"


def fingerprint(*parts: object) -> str:
    """Return a short digest of plain Python values."""
    return blake2b(repr(parts).encode(), digest_size=16).hexdigest()


@dataclass(frozen=True)
class FormStep:
    """Records how a request was made from a form, so that it can be made again when tokens expire."""

    parent: Request
    position: str
    """What was done on that page, in words that hold no token."""
    rebuild: Callable[[Any], Request]
    needs_session: bool
    """The page came from the archive, and may rest on a cookie that is gone."""


@dataclass(frozen=True)
class Request:
    """What to ask a site for, and what makes its reply a good page."""

    url: str
    method: str = "GET"
    body: bytes | None = None
    headers: Mapping[str, str | Secret] = field(default_factory=dict)
    visit: Visit | None = None
    """What a browser does there. None is a plain request."""
    secret_params: Mapping[str, Secret] = field(default_factory=dict)
    step: FormStep | None = None
    require: tuple[str, ...] = ()
    """Selectors that the page must match. A browser waits for them."""
    awaited: tuple[str, ...] = ()
    """Selectors that a browser waits for, but without which the page may still be good."""
    check: Callable[[Any], object] | None = None
    """Raises if the page is bad. What it returns is the page's `checked`."""
    key: Mapping[str, Any] | None = None
    """The key, or the leading key columns, of the records that the page gives."""
    row: Mapping[str, Any] | None = None
    """The row of a list that led here."""
    absent_ok: bool = False
    """A reply of 404 or 410 is a page, not a fault."""
    probe: bool = False
    """The page may well not exist, and is asked for only to make sure of that."""
    repeat: int = 0
    """Tells apart requests that are the same but bring different pages, as those for a scroll id do."""

    def as_probe(self) -> Request:
        return replace(self, probe=True)

    @cached_property
    def identity(self) -> str:
        """The page's id within a crawl, which depends on no secret and no token."""
        if self.step:
            return fingerprint(self.step.parent.identity, self.step.position)
        plain = {name: value for name, value in self.headers.items() if isinstance(value, str)}
        visit = self.visit and self.visit.model_dump_json(include={"steps", "capture"})
        return fingerprint(self.method, self.url, self.body, plain, visit, *filter(None, [self.repeat]))

    @property
    def version(self) -> str | None:
        """A digest of the list row that led here, which shows whether that row has changed."""
        return fingerprint(*self.row.items()) if self.row else None

    @property
    def by_position(self) -> bool:
        """Whether the request is a click on another page, and means nothing without that page."""
        return bool(self.step or (self.visit and self.visit.steps))

    @property
    def asked(self) -> str | None:
        """What the archive records of the request, beyond its address."""
        if self.step:
            return self.step.position
        if self.visit:
            return self.visit.model_dump_json(exclude_defaults=True)
        return self.body.decode(errors="replace") if self.body else None


@dataclass(frozen=True)
class Reply:
    """What a site or a browser answered, before it is archived."""

    url: str
    status: int
    headers: dict[str, str]
    """Names are in lower case. Several cookies are on lines of their own."""
    body: bytes
    captured: tuple[Reply, ...] = ()
    """The JSON that a rendered page loaded."""
    lacks: str = ""
    """What a browser waited for in vain."""
    remark: str = ""
    """What a browser would add to any complaint about this reply, such as where its screenshot is."""
    open_ended: bool = False
    """Only the closing of the connection marked its end, so it may have been cut short."""


class PageFault(PassingFault):
    """One page failed. It is tried again, and then tolerated or reported."""

    def __init__(self, url: str, cause: str) -> None:
        super().__init__(url, cause)
        self.url, self.cause = url, cause.rstrip(".")

    def __str__(self) -> str:
        return f"{self.url}: {self.cause}" + "." * (not self.cause.endswith("?"))


class Refused(PageFault):
    """A page cannot be fetched, and asking again would not help."""

    def __init__(self, url: str, cause: str, status: int | None = None) -> None:
        super().__init__(url, cause)
        self.status = status


class Challenge(CivicflowError):
    """The site asks for a CAPTCHA or a login."""


class Shifted(PassingFault):
    """A list changed under a crawl, so that its pages no longer fit together."""
