"""These options say how to read a table where its cells leave that open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from civicflow.options import OneOrMore, Options

ColumnType = Literal["text", "integer", "number", "boolean", "date", "datetime"]
Word = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]
"""Text, which may be given as a number."""


class WordValue(Options):
    value: int | float | bool | datetime | date | str
    """The value to read in place of the words."""

    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    """Why that is right. The report repeats it."""


class CellOptions(Options):
    types: dict[str, ColumnType] = Field(default_factory=dict)
    """The type of a column, by its name: text, integer, number, boolean, date or datetime."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark, for numbers such as 1,234 that can be read two ways."""

    date_format: OneOrMore[str] = Field(default_factory=list)
    """How dates are written, such as %d/%m/%Y; or excel, unix or unix-ms for dates kept as numbers."""

    gaps: OneOrMore[Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=list)
    """Words or numbers that mean "no value" in any column, such as withheld or -999."""

    values: dict[str, dict[str, WordValue]] = Field(default_factory=dict)
    """For a column, the value that some words stand for and the reason, such as 300 for "Up to 300"."""


class ReadOptions(CellOptions):
    sheet: OneOrMore[Word] | None = None
    """The workbook's sheet, by name or by number from 1. Several, or a pattern such as 20*, are stacked."""

    member: OneOrMore[str] = Field(default_factory=list)
    """The file in a zip file. Several, or a pattern such as *.csv, are stacked."""

    pages: Word | None = None
    """The pages of a PDF to read, such as 2-5,9,12-. By default, all."""

    table: Word | None = None
    """The table of a PDF, by its number from 1 or by words of its title or header; or of a web page."""

    rename: dict[str, str] = Field(default_factory=dict)
    """New names for columns, by their old ones. Columns that get one name are stacked as one."""

    encoding: str | None = None
    """The encoding of a text file, such as windows-1251. Default: UTF-8, or what a byte-order mark says."""

    separator: str | None = None
    """The character between cells, or the word tab. By default a comma, semicolon, tab or bar is found."""

    header_row: int | None = Field(None, ge=0)
    """The line that holds the column names, from 1; 0 if there is none. By default it is found."""

    first_row: int | None = Field(None, ge=1)
    """The first line of data, where something else stands between it and the header."""

    last_row: int | None = Field(None, ge=1)
    """The last line of data. By default a total and notes under the table are left out."""

    records: str | None = None
    """Where the rows are in a JSON file, as keys joined by dots, or in an XML file, as a path."""

    @property
    def page_ranges(self) -> list[range]:
        return _page_ranges(self.pages) if self.pages else []

    @field_validator("pages", mode="before")
    @classmethod
    def _valid_pages(cls, pages: object) -> object:
        pages = ",".join(map(str, pages)) if isinstance(pages, list | tuple | range) else pages
        if pages is not None:
            _page_ranges(str(pages))
        return pages

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name!r} is not an encoding. Try windows-1252 or windows-1251.") from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        if separator in ("tab", r"\t"):
            return "\t"
        if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
            raise ValueError(f"should be one character, such as ; or the word tab, not {separator!r}.")
        return separator


@dataclass(frozen=True)
class XmlPaths:
    """These say where an XML file holds its rows and their values, in XPath."""

    rows: str | None = None
    fields: Mapping[str, tuple[str, str, str | None]] = field(default_factory=dict)
    """For each column, its path within a row, what to put between matches, and a pattern to take from it."""
    namespaces: Mapping[str, str] = field(default_factory=dict)


def _page_ranges(pages: str) -> list[range]:
    ranges = []
    for part in pages.replace(" ", "").split(","):
        found = re.fullmatch(r"([1-9]\d{0,8})(?:([-–])(\d{1,9}|end)?)?", part)
        last = found and (found[1] if not found[2] else found[3] if found[3] not in (None, "end") else 10**9)
        if not (found and last and int(last) >= int(found[1])):
            raise ValueError(f"should be pages from 1, such as 3 or 2-5,9,12-, not {pages!r}.")
        ranges.append(range(int(found[1]), int(last) + 1))
    return ranges
