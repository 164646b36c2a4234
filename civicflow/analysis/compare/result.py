"""Defines the result of a comparison."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from civicflow.analysis.compare.options import Measure
from civicflow.analysis.compare.populations import Pooling
from civicflow.analysis.compare.totals import TotalRows
from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.result import Displayed, Table, as_figures
from civicflow.options import PeriodUnit

NO_ROW, NO_VALUE, PART_MISSING, NO_BASE = "no row", "no value", "some values missing", "no population"
UNFINISHED, SMALL = "unfinished period", "small"
FIGURES = ["rows", "value", "per", "rate", "low", "high", "rank", "change", "change_percent", "status"]


@dataclass(frozen=True)
class Method:
    """This says how the table was read. Columns have the table's own spelling."""

    by: list[str]
    names: list[str]
    value: str | None
    per: str | None
    period: list[str]
    times: float | None
    measure: Measure
    measure_is_guessed: bool
    """Whether neither the options nor the heading say what the value is."""
    pooling: Pooling | None
    shared_base: bool
    """Whether groups have the same population, so that theirs cannot be added up."""
    absent_is_zero: bool
    dispersion: float
    """A count's variance over its mean: 1, unless rows are incidents with several victims or jobs each."""
    min_per: float | None
    spans: str | None
    """A column of years or dates that is not the period, so that all its values are taken together."""


@dataclass(frozen=True)
class Account:
    """This says what became of the rows. Those used and those left out add up to `rows`."""

    rows: int
    used: int
    no_group: int
    no_period: int
    no_value: int
    no_base: int
    """Rows whose value was left out with their population, where populations are added up."""
    repeats: int
    totals: list[TotalRows]
    respelled: int


@dataclass(frozen=True)
class Periods:
    """These are the periods in order. A comparison that names no period has one, with no name."""

    names: list[str]
    times: list[float]
    unit: PeriodUnit | None
    first: int
    latest: int
    """The first and the last that are whole. The findings are about the latest."""
    starts: str | None = None
    ends: str | None = None
    """The first and last date, where they leave a period in part."""
    shortfall: float | None = None
    """How far the period after the latest is below the usual, if that is why it seems unfinished."""
    may_be_unfinished: bool = False
    """Whether nothing shows that the latest period is whole. A fall in it is then stated with an if."""

    @property
    def whole(self) -> slice:
        return slice(self.first, self.latest + 1)


@dataclass(frozen=True)
class Standing:
    """This is one group's figure in the latest period."""

    group: int
    """Its place among the groups, in the table's order."""
    name: str
    rate: float
    value: float
    per: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Movement:
    """This is a change up to the latest period: one group's, or that of all with a figure at both ends."""

    name: str
    since: str
    before: float
    after: float
    groups: int
    clear: bool | None
    """Whether it is more than chance would give. Amounts are not tested."""


@dataclass(frozen=True)
class Standings:
    """These are the figures behind the findings."""

    rated: int
    """The groups that have a figure in the latest period."""
    eligible: int
    """Those of them that are large enough to lead."""
    least: float
    """The base, or for an average the rows, that this takes."""
    enough: float | None
    """The count that makes a smaller one eligible too."""
    total: float | None = None
    overall: float | None = None
    """The rate, or the average, of all of them together."""
    lacks_zeros: bool = False
    """Whether places where nothing happened seem to be absent, which would raise the overall rate."""
    leaders: list[Standing] = field(default_factory=list)
    """All that tie for first."""
    second: Standing | None = None
    second_is_close: bool | None = None
    close: int = 0
    """How many below the leaders cannot be told from them."""
    lowest: list[Standing] = field(default_factory=list)
    passed_over: Standing | None = None
    """The highest of the small groups, if it is above the leaders."""
    odd_zeros: int = 0
    """The groups with a count of 0, where their size would give so many that it may mean no report."""
    above: int | None = None
    below: int | None = None
    """How many lie beyond the funnel's outer limits."""
    change: Movement | None = None
    since_first: Movement | None = None
    trend: float | None = None
    """The overall growth in a year, or in a period where the unit is unknown, as a fraction."""
    trend_is_clear: bool = False
    steady: int = 0
    """The groups with a figure in every period, which the overall trend rests on."""
    rise: Movement | None = None
    fall: Movement | None = None
    rising: int = 0
    falling: int = 0
    """The groups with a clear trend."""


@dataclass(frozen=True)
class CompareResult(Displayed):
    table: Table
    """A row for each group and period. The groups are in the order of their latest rank."""
    groups: Table
    """A row for each group, in the same order: its `name`, `trend` in percent, and `trend_is_clear`."""
    method: Method
    account: Account
    periods: Periods
    standings: Standings
    workings: Table = field(repr=False)
    """Beside each row of the table: an average's standard `error`, and whether it is `safe` to publish."""

    def grid(self, column: str) -> Floats:
        """Return a column of the table with a row for each group and a column for each period."""
        cells = self.table[column].to_numpy("float64", na_value=np.nan)
        return np.asarray(cells).reshape(-1, len(self.periods.names))

    def in_period(self, period: int) -> Any:
        """Return the table's rows for one period, numbered as the groups are."""
        return self.table.iloc[period :: len(self.periods.names)].reset_index(drop=True)

    def figures(self) -> dict[str, Any]:
        return {"rows": self.account.rows, "groups": len(self.groups)} | as_figures(
            self, {"table", "groups", "workings"}
        )
