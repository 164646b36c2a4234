"""The interface of the HTML and JSON readers, and the functions on values that they share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import quote

from civicflow.scrapers.fields import BaseField
from civicflow.scrapers.kinds.envelope import Envelope
from civicflow.scrapers.messages import Request
from civicflow.scrapers.pages.page import Page
from civicflow.tables.patterns import extracted

Row = dict[str, Any]
BETWEEN_LINKS = " | "
PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
NUMBER = r"\d{1,3}(?:[,. \u00a0\u202f']\d{3})+(?!\d)|\d+"
STATED = re.compile(rf"\bof ({NUMBER})|({NUMBER}) (?:results?|records?|items?|entries|rows|matches)", re.I)


@dataclass
class ListPage:
    """What was read from one page of a list."""

    rows: list[Row]
    links: list[Request | None] = field(default_factory=list)
    """For each row, what its detail link asks for."""
    total: int | None = None
    in_doubt: bool = False
    """It has no rows, and nothing on it says that this is right."""
    envelope: Envelope = field(default_factory=Envelope)
    """What an API's reply says about the rest of the list."""


class Reader(Protocol):
    """Reads the pages of a declared source, in HTML or in JSON."""

    def listing(self, page: Page, *, may_end: bool) -> ListPage:
        """Read a list page, or raise if it is bad. With `may_end`, it may lie past the last page."""

    def detail(self, page: Page) -> list[Row]:
        """Read what a detail page adds: one row, or one for each child."""

    def awaited(self, *, detail: bool) -> tuple[str, ...]:
        """Return the selectors that a browser should wait for."""


def with_patterns(page: Page, row: Row, fields: Mapping[str, BaseField]) -> Row:
    """Return the row with what each field's pattern takes from its value. A miss is noted on the page."""
    for name, reading in fields.items():
        if reading.pattern is not None and row[name] is not None:
            notes = [] if reading.required is False else page.remarks.notes
            row[name] = extracted(name, str(row[name]), reading.pattern, notes)
    return row


def lacking(row: Row, fields: Mapping[str, BaseField]) -> str | None:
    """Return the name of a required field that the row lacks, if there is one."""
    return next((name for name, reading in fields.items() if reading.required and row[name] is None), None)


def stated_total(words: str) -> int | None:
    """Read the total from words such as "Showing 1-50 of 1,234 results"."""
    numbers = [a or b for a, b in STATED.findall(words)] or re.findall(NUMBER, words)
    return max((int(re.sub(r"\D", "", number)[:18]) for number in numbers), default=None)


def filled(template: Any, marks: Mapping[str, Any], *, in_url: bool = False) -> Any:
    """Put values for their {names}, at any depth. A name that stands alone keeps its value's type."""
    if isinstance(template, Mapping):
        return {name: filled(value, marks) for name, value in template.items()}
    if isinstance(template, list | tuple):
        return [filled(value, marks) for value in template]
    if not isinstance(template, str):
        return template
    if (alone := PLACEHOLDER.fullmatch(template)) and alone[1] in marks:
        return marks[alone[1]]

    def value(match: re.Match[str]) -> str:
        if match[1] not in marks:
            return match[0]
        if in_url and str(marks[match[1]]).startswith("/") and "?" not in template[: match.start()]:
            return quote(str(marks[match[1]]), safe="/%")[template[: match.start()].endswith("/") :]
        return quote(str(marks[match[1]]), safe="") if in_url else str(marks[match[1]])

    return PLACEHOLDER.sub(value, template)
