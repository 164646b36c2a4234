"""Holds the table as every check sees it: its numbers, each row's peers, and each entity's rows in order."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.groups import combined
from civicflow.analysis.leads.measures import RateColumn, could_be_counts, find_percentages, find_rates
from civicflow.analysis.leads.roles import LONGEST_NAME, Roles, holds_names, numbers_of
from civicflow.analysis.methods.arrays import Labels
from civicflow.analysis.periods import read_calendar
from civicflow.errors import InputError
from civicflow.tables.columns import column_type
from civicflow.words import shortened

PEERS = ["", " of the same year", " of the same group", " of the same group and year"]
"""These are the words for each level of peers."""
FEWEST_SUMMED = 5


@dataclass(frozen=True)
class Hit:
    """A hit is what one check has to say about one row, which counts from 0."""

    row: int
    score: float
    """This says how far the row stands out. From 1 it is a lead."""
    why: str
    question: str
    others: tuple[int, ...] = ()
    """These rows belong to the same pattern, and are listed with it."""
    earlier: tuple[int, ...] = ()
    """The row is compared with this earlier one, which is cited but not listed."""
    title: str = ""
    """This names a pattern that is nobody's in particular, in place of the row's name."""


@dataclass(frozen=True)
class EntityLinks:
    entity: Labels
    """Each row has the number of its entity, or -1 if it is not linked."""
    order: Labels
    """These are the linked rows, by entity and then by period."""
    unlinked: pd.Series
    """This gives the reason for each of the other rows."""
    by_name: bool
    """This is true if the entity column holds names, which strangers can share."""

    def without(self, rows: pd.Index) -> Labels:
        return self.order[~np.isin(self.order, rows)]


class LeadRecords:
    """This is a table with what is known of its columns and rows. Its index counts from 0."""

    def __init__(self, cells: pd.DataFrame, roles: Roles) -> None:
        self.cells, self.roles = cells, roles
        self.numbers = numbers_of(cells, roles)
        self.totals = _total_rows(self.numbers[roles.measures])
        """These rows hold the sum of all the others, so their numbers are blanked."""
        self.numbers.loc[self.totals] = np.nan
        self.years = _years(cells, roles.period)
        self.levels = _peer_levels(cells, roles.group, self.years)
        self.periods, self.links = _link(cells, roles, self.years)
        self.rates: dict[str, RateColumn] = find_rates(self.numbers, roles)
        self.percentages = find_percentages(self.numbers, roles, self.rates)
        counted = {rate.count_name for rate in self.rates.values() if rate.given and rate.is_count}
        self.measures = [name for name in roles.measures if name not in counted]
        """A count that the table also gives as a rate is judged once, as that rate."""

    def is_count(self, column: str) -> bool:
        """Say whether a column counts things, such as people. A count has no unit to mistake."""
        return not self.roles.is_money(column) and could_be_counts(self.numbers[column])

    def names(self, rows: Iterable[int]) -> dict[int, str]:
        rows, numbered = list(rows), not self.roles.id
        values = self.cells.loc[rows, self.roles.naming].astype("str").to_numpy()
        return {
            row: ", ".join(
                [f"row {row + 1}"] * numbered
                + [shortened(" ".join(text.split()), LONGEST_NAME) for text in texts if isinstance(text, str)]
            )
            for row, texts in zip(rows, values, strict=True)
        }


def amount(value: float) -> str:
    """Round a number for a sentence."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0:.4g}"


def exact(value: float) -> str:
    """Write a number in full, for a sentence in which its cents matter."""
    return f"{round(value, 6) + 0:,.15g}"


def times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 10 else f"{ratio:.1f} times"


def codes(cells: pd.DataFrame) -> Labels:
    """Number each combination of values. A row gets -1 if one is blank, or if there is no column."""
    if cells.columns.empty:
        return np.full(len(cells), -1)
    return combined([pd.factorize(column)[0] for _, column in cells.items()], len(cells))


def first_reason(reasons: dict[str, NDArray[np.bool_]]) -> pd.Series:
    """Return, for each position, the first reason that holds there, or a gap."""
    chosen = np.select(list(reasons.values()), range(len(reasons)), -1)
    return pd.Series(pd.Categorical.from_codes(chosen, list(reasons)))


def _total_rows(numbers: pd.DataFrame) -> pd.Index:
    """Find a first or last row that is the sum of the rest, in most of the columns that it fills."""
    ends = numbers.iloc[[0, -1]]
    sums = np.isclose(2 * ends, numbers.sum(), rtol=1e-5, atol=0) & (ends.abs() > 0)
    sums &= (numbers.abs() > 0).sum() > FEWEST_SUMMED
    return ends.index[sums.any(axis=1) & (2 * sums.sum(axis=1) >= ends.count(axis=1))]


def _years(cells: pd.DataFrame, period: str | None) -> pd.Series:
    if period is None:
        return pd.Series(np.nan, cells.index)
    column = cells[period]
    match column_type(column):
        case "date" | "datetime":
            years = column.dt.year.astype("float64")
        case "integer" | "number":
            years = column.astype("float64")
            for digits in (6, 8):  # These are forms such as 202103, 20210301 and 20202021.
                leading = years // 10 ** (digits - 4)
                years = years.mask(leading.between(1800, 2200), leading)
        case _:
            years = column.astype("str").str.extract(r"(?:^|\D)([12]\d{3})(?:\D|$)")[0].astype("float64")
    if not years.between(0, 9999).any():
        raise InputError(f"Column {period!r} holds no years. Give a period such as 2021, FY2021 or a date.")
    return years.where(years.between(0, 9999) & (years == years.round()))


def _peer_levels(cells: pd.DataFrame, group: list[str], years: pd.Series) -> list[Labels]:
    """Number ever closer sets of peers: all rows, and those of the year, of the group, and of both."""
    year, grouped = codes(years.to_frame("year")), codes(cells[group])
    levels = [np.zeros(len(cells), np.int64), year, grouped, combined([year, grouped], len(cells))]
    # Small integers stay in the processor's cache, and NumPy sorts them in linear time.
    return [sets.astype(np.min_scalar_type(-sets.max() - 2)) for sets in levels]


def _link(cells: pd.DataFrame, roles: Roles, years: pd.Series) -> tuple[pd.Series, EntityLinks]:
    """Return each row's place in time, and the links. Time counts in years unless the rows come oftener."""
    entity, periods, unit = codes(cells[roles.entity]), years, "year"

    def repeated(periods: pd.Series) -> NDArray[np.bool_]:
        pairs = combined([entity + 1, pd.factorize(periods)[0]], len(entity))
        return np.asarray((np.bincount(pairs + 1) > 1)[pairs + 1] & (pairs >= 0))

    twice = repeated(years)
    if roles.entity and not roles.income and twice.mean() > 0.5:
        finer = _in_order(cells[roles.period]).where(years.notna())
        if repeated(finer).mean() < twice.mean():
            periods, twice, unit = finer, repeated(finer), "period"
    by_name = bool(roles.entity) and all(holds_names(cells[name]) for name in roles.entity)
    unlinked = first_reason(
        {
            "no identifier": entity < 0,
            f"no {unit}": periods.isna().to_numpy(),
            f"several rows for one {unit}": twice,
            "a name that several may share": np.isin(entity, entity[twice]) & by_name,
        }
    )
    entity = np.where(unlinked.isna(), entity, -1)
    linked = np.flatnonzero(entity >= 0)
    order = linked[np.lexsort((periods.to_numpy()[linked], entity[linked]))]
    return periods, EntityLinks(entity, order, unlinked.dropna(), by_name)


def _in_order(periods: pd.Series) -> pd.Series:
    """Number dates, numbers and text such as `2021 Q3` from the earliest. Other text is all one period."""
    if column_type(periods) != "text":
        return periods.rank(method="dense").astype("float64")
    # A row for a whole year, among those for its parts, has no place in their order.
    for texts in (periods, periods.mask(periods.astype("str").str.fullmatch(r"\D*\d{4}\D*"))):
        with suppress(InputError):
            places = read_calendar(texts.to_frame("period"), ["period"], None).codes
            return pd.Series(places, periods.index).where(places >= 0).astype("float64")
    return pd.Series(0.0, periods.index)
