"""Declares the `[tables.NAME]` part of a study: a table to start from, and the steps that prepare it."""

import re
from collections.abc import Iterable
from datetime import date, datetime
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from civicflow.analysis.gaps import Filling
from civicflow.analysis.python.options import Call
from civicflow.options import Noun, OneOrMore, Options, Pattern, Query, Sql, StepOptions
from civicflow.tables.options import ColumnType

Value = bool | int | float | str | datetime | date
Columns = Annotated[OneOrMore[str], Field(min_length=1)]


class BaseOperation(Options):
    """This is one entry of a table's `steps`."""

    reason: str = ""
    """Why the step is taken, for the report."""
    optional: bool = False
    """Skip the step, and say so, where a column that it needs is absent."""

    def uses(self) -> list[str]:
        """Name the other tables that the step reads."""
        return []


class Filter(BaseOperation):
    """Keep the rows whose value meets every condition."""

    do: Literal["filter"]
    column: str
    equals: OneOrMore[Value] | None = None
    """This value, or one of these. In a column of years or dates, "latest" is its highest."""
    excludes: OneOrMore[Value] | None = None
    """Anything but these values. Gaps stay."""
    min: Value | None = None
    max: Value | None = None
    matches: Pattern | None = None
    """A regular expression, found anywhere in the text."""
    present: bool | None = None
    """true keeps the rows that have a value, false those that have a gap."""

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if not self.model_dump(exclude_none=True, exclude={"do", "column", "reason", "optional"}):
            raise ValueError("a filter needs one of equals, excludes, min, max, matches and present.")
        return self


class Latest(BaseOperation):
    """Keep the latest row for each key."""

    do: Literal["latest"]
    key: Columns
    by: Columns
    """The dates or numbers that tell which row is later."""


class DropGaps(BaseOperation):
    """Drop the rows that have too many gaps."""

    do: Literal["drop-gaps"]
    columns: Columns
    most: int = Field(0, ge=0)
    """The most gaps that a row may have in these columns."""
    values_are: Noun = "values"
    """What the report calls these cells, in the plural, such as scores."""


class Group(BaseOperation):
    """Give one row for each group, with its count of rows and summaries named like `sum_amount`."""

    do: Literal["group"]
    by: Columns
    count: str = "rows"
    """The name of the column of counts."""
    sum: OneOrMore[str] = []
    mean: OneOrMore[str] = []
    median: OneOrMore[str] = []
    min: OneOrMore[str] = []
    max: OneOrMore[str] = []
    distinct: OneOrMore[str] = []


class Join(BaseOperation):
    """Add the columns of another table's matching row."""

    do: Literal["join"]
    table: str
    on: Columns | Annotated[dict[str, str], Field(min_length=1)]
    """The columns to match, or `{ here = "there" }` where their names differ."""
    columns: Columns | None = None
    """The columns to bring. The default is all."""
    prefix: str = ""
    """Put before the name of each column brought."""
    unmatched: Literal["keep", "drop", "fail"] = "keep"
    match: Literal["exact", "similar"] = "exact"
    """similar also links a name of a place or an organisation to a clear best match."""
    within: OneOrMore[str] | dict[str, str] = []
    """Further columns that must be equal, such as the state, written like `on`."""
    amounts: OneOrMore[str] | None = None
    """The columns, of either table, whose unmatched share is reported. By default, chosen by their names."""

    @staticmethod
    def pairs(columns: list[str] | dict[str, str]) -> dict[str, str]:
        return columns if isinstance(columns, dict) else {name: name for name in columns}

    def uses(self) -> list[str]:
        return [self.table]


class Correct(BaseOperation):
    """Mend a known error. The stored records stay as the source gave them."""

    do: Literal["correct"]
    where: Annotated[dict[str, Value], Field(min_length=1)]
    set: dict[str, Value] = {}
    clear: OneOrMore[str] = []
    """Columns whose value becomes a gap."""
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.set and not self.clear:
            raise ValueError("a correction needs set or clear.")
        return self


class Gaps(BaseOperation):
    """Turn codes that mean "no value" into gaps."""

    do: Literal["gaps"]
    columns: Columns
    codes: Annotated[OneOrMore[Value], Field(min_length=1)]


class Fill(BaseOperation):
    """Fill gaps."""

    do: Literal["fill"]
    columns: Columns
    method: Filling | None = None
    value: Value | None = None
    also: OneOrMore[float] = []
    """Numbers that are replaced like gaps, yet count towards the column's mean or median."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Which of its many possible imputations pmm makes."""
    values_are: Noun = "values"
    """What the report calls these cells, in the plural, such as scores."""

    @model_validator(mode="after")
    def _has_one_filling(self) -> Self:
        if (self.method is None) == (self.value is None):
            raise ValueError("give either method (mean, median, row-median or pmm) or value.")
        if self.also and self.method not in ("mean", "median"):
            raise ValueError("also goes with the method mean or median. Use a gaps step for codes.")
        return self


class Scale(BaseOperation):
    """Put numbers on another scale."""

    do: Literal["scale"]
    columns: Columns
    method: Literal["standard", "max", "range", "log"]
    times: float = Field(1, gt=0)
    """What the scaled values are multiplied by."""
    suffix: str = ""
    """Write to new columns with this ending, and leave the originals."""


class Extract(BaseOperation):
    """Make a column from part of a text."""

    do: Literal["extract"]
    column: str
    pattern: Pattern
    into: str
    type: ColumnType = "text"

    @model_validator(mode="after")
    def _has_one_group(self) -> Self:
        if re.compile(self.pattern).groups != 1:
            raise ValueError("the pattern needs exactly one pair of brackets, around the part to take.")
        return self


class Select(BaseOperation):
    """Keep only these columns."""

    do: Literal["select"]
    columns: Columns


class Rename(BaseOperation):
    """Give columns other names."""

    do: Literal["rename"]
    columns: Annotated[dict[str, str], Field(min_length=1)]
    """`{ old = "new" }`."""


class Python(Call, BaseOperation):
    """Call `function(table, **tables, **options)`, which returns a DataFrame."""

    do: Literal["python"]

    def uses(self) -> list[str]:
        return self.tables


Operation = Annotated[
    Filter
    | Latest
    | DropGaps
    | Group
    | Join
    | Correct
    | Gaps
    | Fill
    | Scale
    | Extract
    | Select
    | Rename
    | Python,
    Field(discriminator="do"),
]


class Preparation(StepOptions):
    source: str | None = None
    """The step whose table to start from."""
    sql: Sql | None = None
    """In place of source: one SELECT over the study's other steps, by their names."""
    tables: dict[str, str] = {}
    """Other names for steps in the query: `{ name = "step" }`."""
    steps: list[Operation] = []
    rows_are: Noun = ""
    """What the report calls the rows, in the plural. By default, as the analysis that reads them does."""

    @model_validator(mode="after")
    def _has_one_start(self) -> Self:
        if (self.source is None) == (self.sql is None):
            raise ValueError("give either source, the step to start from, or sql.")
        if self.tables and not self.sql:
            raise ValueError("tables goes with sql. To add another table's columns, use a join step.")
        return self

    @field_validator("sql")
    @classmethod
    def _is_one_select(cls, sql: Query | None) -> Query | None:
        if sql:
            _tables_read(sql.text)
        return sql

    def queried(self) -> dict[str, str]:
        """Return the step that each table of the query stands for."""
        steps = {name.casefold(): step for name, step in self.tables.items()}
        return {
            name: steps.get(name.casefold(), name)
            for name in (_tables_read(self.sql.text) if self.sql else [])
        }

    def among(self, steps: Iterable[str]) -> Self:
        """Return a copy in which the query's tables are found among these steps, whatever their case."""
        spelled = {step.casefold(): step for step in steps}
        found = {name: spelled.get(step.casefold(), step) for name, step in self.queried().items()}
        return self.model_copy(update={"tables": found})

    def starts_from(self) -> str | None:
        queried = list(self.queried().values())
        return queried[0] if len(queried) == 1 else self.source

    def needs(self) -> list[str]:
        start = [self.source] if self.source else self.queried().values()
        return [*start, *(name for step in self.steps for name in step.uses())]

    def keeps_rows(self) -> bool:
        return not self.sql and not any(isinstance(step, Group | Python) for step in self.steps)

    def links_names(self) -> bool:
        return any(isinstance(step, Join) and step.match == "similar" for step in self.steps)

    def is_pure(self) -> bool:
        """Say whether the result can be cached. Decisions on similar names lie outside the step."""
        cached = all(step.cache for step in self.steps if isinstance(step, Python))
        return cached and not self.links_names() and (not self.sql or self.sql.is_pure())

    def may_use(self, column: str) -> bool:
        """Allow for a function, which may use any column, and for a query that picks them by pattern."""
        by_pattern = self.sql and re.search(r"(?i)\b(columns|unpivot|natural|union)\b", self.sql.text)
        return (
            bool(by_pattern)
            or any(isinstance(step, Python) for step in self.steps)
            or super().may_use(column)
        )

    def fills(self) -> list[str]:
        lists = [listed for step in self.steps if isinstance(step, Fill) for listed in step.columns]
        return [name.strip() for listed in lists for name in (listed, *listed.split(","))]


def _tables_read(sql: str) -> list[str]:
    from civicflow.tables.sql import tables_read  # DuckDB is slow to import.

    return tables_read(sql)
