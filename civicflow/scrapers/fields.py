"""The keys that say where a page holds its rows and their values."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from civicflow.options import OneOrMore, Options, Pattern
from civicflow.scrapers.pages.selectors import Selector
from civicflow.tables.options import ColumnType

Split = Literal["siblings", "lines", "blank-lines", "rules"]


def _valid_jmespath(expression: str) -> str:
    import jmespath

    try:
        jmespath.compile(expression)
    except jmespath.exceptions.JMESPathError:
        raise ValueError(f"{expression!r} is not JMESPath. Put a key with spaces in double quotes.") from None
    return expression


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
    """Where a web page's row holds one value."""

    short_for = "css"

    css: Selector | None = None
    """The element within the row, in CSS or XPath. By default the row itself."""
    xpath: Selector | None = None
    """Another name for css."""
    label: str | None = None
    """Or the text of a label: the value is what follows it."""
    attr: str | None = None
    """An attribute to read in place of the text. href and src become whole addresses."""
    links: bool = False
    """Read the address of every link in the element, also of one that a script opens."""
    join: str | None = None
    """Read every match that is not blank, and put this between them. By default only the first is read."""
    line: PositiveInt | None = None
    """Read only this line of the element, counted from 1."""
    column: str | None = None
    """Look in the table's cell under this header, in place of the row."""
    above: Selector | None = None
    """Or in the nearest element before the row that matches this, such as a heading."""
    ancestor: Selector | None = None
    """Or in the nearest element around the row that matches this."""

    @model_validator(mode="after")
    def _one_of_each(self) -> Self:
        for rivals in (["css", "xpath"], ["column", "above", "ancestor"], ["attr", "links"]):
            if len(given := [name for name in rivals if getattr(self, name)]) > 1:
                raise ValueError(f"give only one of: {', '.join(given)}.")
        return self

    @property
    def selector(self) -> str | None:
        return self.css or self.xpath


class JsonField(BaseField):
    """Where a row of JSON holds one value."""

    short_for = "path"

    path: str | None = None
    """Keys and positions joined by dots, such as address.lines.0."""
    jmespath: Annotated[str, AfterValidator(_valid_jmespath)] | None = None
    """Or an expression in JMESPath, such as files[].url."""
    join: str | None = None
    """Put this between the values of a list. By default a list is kept as JSON text."""
    html: Literal["text", "links"] | None = None
    """The value is a piece of HTML. Read its text, or the addresses of its links."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.jmespath is None):
            raise ValueError("give either path or jmespath.")
        return self


class FieldSet(Options):
    """Keys that declare `fields`, and `children` with fields of their own."""

    def all_fields(self) -> dict[str, BaseField]:
        """Return the fields, with those of the children."""
        keys = vars(self)
        return {**keys["fields"], **(keys["children"].all_fields() if keys["children"] else {})}


class HtmlRows(FieldSet):
    """Where a web page holds its rows."""

    rows: Selector | None = None
    """The elements that are rows. By default the page is one row."""
    table: Selector | None = None
    """Or tables, whose header names the columns."""
    fields: dict[str, HtmlField] = Field(default_factory=dict)
    split: Split | None = None
    """For records that have no element of their own: how they are made from what `rows` matches."""
    until: Selector | None = None
    """With split = "siblings", what ends a record before the next one starts."""
    matching: Pattern | None = None
    """A regular expression. What does not hold it is no row, and starts no run of siblings."""
    subheadings: str | None = None
    """A column for a table's subheadings: its rows with one cell filled, which are then no records."""
    distinct: bool = False
    """Keep only the first of rows that are equal, on a page that holds its list twice."""
    hidden_rows: bool = False
    """Keep a table's rows that the page hides."""
    children: "HtmlRows | None" = None
    """Rows within each row, such as its links. Each becomes a record, with its parent's columns."""
    empty: Selector | None = None
    """What a page shows when it rightly has no rows."""

    @model_validator(mode="after")
    def _rows_or_table(self) -> Self:
        if self.rows and self.table:
            raise ValueError("give either rows or table.")
        if self.rows and not (self.fields or self.children):
            raise ValueError('rows needs fields, such as fields = { name = "td.name" }.')
        if self.split and not self.rows:
            raise ValueError("split needs rows, the elements to make the records from.")
        if self.until and self.split != "siblings":
            raise ValueError('until needs split = "siblings".')
        if not self.table and (self.subheadings or any(field.column for field in self.fields.values())):
            raise ValueError("subheadings, and a field's column, need a table.")
        if self.children and not (self.children.rows or self.children.table):
            raise ValueError("children needs a table, or rows and fields.")
        return self


class JsonRows(FieldSet):
    """Where a reply in JSON holds its rows."""

    rows: str | None = None
    """The path of the list of rows. By default the reply itself, or its only list of objects."""
    fields: dict[str, JsonField] = Field(default_factory=dict)
    """The columns. By default, every key of a row."""
    children: "JsonRows | None" = None
    """A list within each row. Each of its rows becomes a record, with its parent's columns."""


class Detail(FieldSet):
    """One more page for each row of a list."""

    url: str | None = None
    """The page's address, with {COLUMN} for the row's values."""
    require: OneOrMore[str] = Field(default_factory=list)
    """Selectors, or paths in JSON, that the page must match."""


class HtmlDetail(Detail):
    """A web page that adds columns or child rows to a row of a list."""

    link: Selector | None = None
    """Or the row's link or button that opens it."""
    require: OneOrMore[Selector] = Field(default_factory=list)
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


class JsonDetail(Detail):
    """A reply in JSON that adds columns or child rows to a row of a list."""

    url: str
    fields: dict[str, JsonField] = Field(default_factory=dict)
    """The columns to add. By default, and without children, every key of the reply."""
    children: JsonRows | None = None
    """Rows in the reply. Each becomes a record, with its parent's columns."""
