"""The keys that say where a page holds its rows and their values."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from civicflow.options import OneOrMore, Options, Pattern
from civicflow.tables.options import ColumnType


def valid_css(selector: str) -> str:
    from selectolax.lexbor import LexborHTMLParser, SelectolaxError

    try:
        LexborHTMLParser("<p>").css(selector)
    except SelectolaxError:
        remedy = 'To match text, write :lexbor-contains("Next").' if "contains" in selector else "Check it."
        raise ValueError(f"{selector!r} is not a CSS selector. {remedy}") from None
    return selector


Css = Annotated[str, AfterValidator(valid_css)]


class BaseField(Options):
    """The keys that HTML and JSON fields share. A plain string stands for the key named in `short_for`."""

    short_for: ClassVar[str]

    type: ColumnType | None = None
    format: str | None = None
    """How a date is written, such as %d/%m/%Y."""
    pattern: Pattern | None = None
    """A regular expression. The value is its first group, or its whole match."""
    required: bool | None = None
    """true: a page that lacks it is bad. false: it may be missing from every page."""

    @model_validator(mode="wrap")
    @classmethod
    def _short_form(cls, given: Any, validate: Any) -> Any:
        return validate({cls.short_for: given} if isinstance(given, str) else given)


class HtmlField(BaseField):
    short_for = "css"

    css: Css | None = None
    """The element, within the row. By default the row itself."""
    label: str | None = None
    """Or the text of a label: the value is what follows it."""
    attr: str | None = None
    """An attribute to read in place of the text. href and src become whole addresses."""
    join: str | None = None
    """Read every match, and put this between them. By default only the first is read."""


class JsonField(BaseField):
    short_for = "path"

    path: str
    """Keys and positions joined by dots, such as address.lines.0."""


class HtmlRows(Options):
    rows: Css | None = None
    """The elements that are rows. By default the page is one row."""
    table: Css | None = None
    """Or a table, whose header names the columns."""
    fields: dict[str, HtmlField] = Field(default_factory=dict)
    empty: Css | None = None
    """What a page shows when it rightly has no rows."""

    @model_validator(mode="after")
    def _rows_or_table(self) -> Self:
        if self.rows and self.table:
            raise ValueError("give either rows or table.")
        if self.rows and not self.fields:
            raise ValueError('rows needs fields, such as fields = { name = "td.name" }.')
        return self


class JsonRows(Options):
    rows: str | None = None
    """The path of the list of rows. By default the reply itself, or its only list of objects."""
    fields: dict[str, JsonField] = Field(default_factory=dict)
    """The columns. By default, every key of a row."""


class Detail(Options):
    url: str | None = None
    """The page's address, with {COLUMN} for the row's values."""
    require: OneOrMore[str] = Field(default_factory=list)
    """Selectors, or paths in JSON, that the page must match."""


class HtmlDetail(Detail):
    link: Css | None = None
    """Or the row's link or button that opens it."""
    require: OneOrMore[Css] = Field(default_factory=list)
    fields: dict[str, HtmlField] = Field(default_factory=dict)
    children: HtmlRows | None = None
    """Rows on the detail page. Each becomes a record, with its parent's columns."""
    browser: bool = True
    """false: fetch it without the source's browser."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.link) == bool(self.url):
            raise ValueError("give either link or url.")
        if not (self.fields or self.children):
            raise ValueError("give the fields or children to read from the detail page.")
        if self.children and not (self.children.rows or self.children.table):
            raise ValueError("children needs a table, or rows and fields.")
        return self

    def readings(self) -> dict[str, BaseField]:
        return {**self.fields, **(self.children.fields if self.children else {})}


class JsonDetail(Detail):
    url: str
    fields: dict[str, JsonField] = Field(default_factory=dict)
    """The columns to add. By default, and without children, every key of the reply."""
    children: JsonRows | None = None
    """Rows in the reply. Each becomes a record, with its parent's columns."""

    def readings(self) -> dict[str, BaseField]:
        return {**self.fields, **(self.children.fields if self.children else {})}
