"""Which column plays which part, and the table's numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.columns import (
    check_count,
    check_size,
    names_rows,
    reason_to_leave_out,
    refusal_of_named,
)
from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.methods.arrays import Labels
from civicflow.analysis.names import listed_columns, possible_names
from civicflow.errors import InputError
from civicflow.tables.columns import column_type, fold

MOST_COLUMNS = 500


@dataclass(frozen=True)
class Roles:
    id: list[str]
    measures: list[str]
    group: list[str]
    entity: list[str]
    period: str | None
    assets: list[str]
    debts: list[str]
    income: list[str]
    left_out: dict[str, str]
    """The reason for each column that might have been a measure."""
    lacking: list[str]
    """The optional columns that the table does not have."""

    @property
    def money(self) -> list[str]:
        return [*self.assets, *self.debts, *self.income]

    @property
    def naming(self) -> list[str]:
        """What a row is called by: its id, then its group and period."""
        return list(dict.fromkeys(filter(None, [*self.id, *self.group, self.period])))


def choose_roles(cells: pd.DataFrame, options: LeadsOptions) -> Roles:
    if cells.empty:
        raise InputError("The table is empty. Give one with rows and a column of numbers.")
    known = {fold(name) for name in cells}
    absent = [name for name in possible_names(options.optional) if name.strip() and fold(name) not in known]

    def wanted(lists: list[str]) -> list[str]:
        return listed_columns([*cells, *(name.strip() for name in absent if "," not in name)], lists)

    def found(lists: list[str]) -> list[str]:
        return [name for name in wanted(lists) if name in cells]

    assets, debts, income = found(options.assets), found(options.debts), found(options.income)
    money = [*assets, *debts, *income]
    if twice := [name for name in money if money.count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} can be only one of assets, debts and income. Name it once.")
    id, group, period = found(options.id), found(options.group), found([options.period or ""])
    # Part of an identifier would link strangers.
    entity = found(options.entity) if period and found(options.entity) == wanted(options.entity) else []

    if candidates := found(options.columns) or money:
        refusals = {name: refusal_of_named(cells[name]) for name in [*candidates, *money]}
    else:
        candidates = [name for name in cells if name not in {*id, *group, *entity, *period}]
        refusals = {name: reason_to_leave_out(cells[name]) for name in candidates}
    left_out = {name: why for name in candidates if (why := refusals[name])}
    measures = [name for name in candidates if name not in left_out]
    check_count(measures, left_out, MOST_COLUMNS)

    id = id or entity or [name for name in cells if name not in measures and names_rows(cells[name])][:1]
    left_out = {name: why for name, why in left_out.items() if name not in id}
    lacking = [name for name in wanted(options.named) if name not in cells]
    return Roles(
        id, measures, group, entity, next(iter(period), None), assets, debts, income, left_out, lacking
    )


def numbers_of(cells: pd.DataFrame, roles: Roles) -> pd.DataFrame:
    """The measures and the money. A gap stays a gap."""
    numbers = cells[list(dict.fromkeys([*roles.measures, *roles.money]))].astype("float64")
    for name in roles.measures + roles.money:
        if numbers[name].abs().max() > 0:
            check_size(numbers[name])
    for name in roles.debts:
        if (numbers[name] < 0).sum() > (numbers[name] > 0).sum():
            raise InputError(f"Column {name!r} gives debts as negative amounts. Give them as positive ones.")
    return numbers


@dataclass(frozen=True)
class Links:
    entity: Labels
    """A number for each row's entity, and -1 where the row is not linked."""
    order: Labels
    """The linked rows, by entity and then by year."""
    unlinked: pd.Series
    """The reason, for each of the other rows."""
    by_name: bool
    """Whether the entity column holds names, which strangers can share."""

    def without(self, rows: pd.Index) -> Labels:
        return self.order[~np.isin(self.order, rows)]


def codes(cells: pd.DataFrame) -> Labels:
    """A number for each combination of values, and -1 where one is blank or there is no column."""
    if cells.columns.empty:
        return np.full(len(cells), -1)
    numbered: Labels = cells.groupby(list(cells), sort=False).ngroup().fillna(-1).to_numpy(np.int64)
    return numbered


def years_of(cells: pd.DataFrame, period: str | None) -> pd.Series:
    if period is None:
        return pd.Series(np.nan, cells.index)
    column = cells[period]
    match column_type(column):
        case "date" | "datetime":
            years = column.dt.year.astype("float64")
        case "integer" | "number":
            years = column.astype("float64")
        case _:
            years = column.astype("str").str.extract(r"(?:^|\D)([12]\d{3})(?:\D|$)")[0].astype("float64")
    if not years.between(0, 9999).any():
        raise InputError(f"Column {period!r} holds no years. Give a period such as 2021, FY2021 or a date.")
    return years.where(years.between(0, 9999) & (years % 1 == 0))


def link(cells: pd.DataFrame, roles: Roles, years: pd.Series) -> Links:
    entity = codes(cells[roles.entity])
    by_name = bool(roles.entity) and all(_holds_names(cells[name]) for name in roles.entity)
    filings = pd.DataFrame({"entity": entity, "year": years})
    twice = filings.duplicated(keep=False).to_numpy() & years.notna().to_numpy()
    reasons = {
        "no identifier": entity < 0,
        "no year": years.isna().to_numpy(),
        "several rows for one year": twice,
        "a name that several may share": np.isin(entity, entity[twice]) & by_name,
    }
    unlinked = first_reason(reasons)
    entity = np.where(unlinked.isna(), entity, -1)
    order = np.lexsort((years, entity))
    return Links(entity, order[entity[order] >= 0], unlinked.dropna(), by_name)


def first_reason(reasons: dict[str, NDArray[np.bool_]]) -> pd.Series:
    """For each position, the first reason that holds there, or a gap."""
    chosen = np.select(list(reasons.values()), range(len(reasons)), -1)
    return pd.Series(pd.Categorical.from_codes(chosen, list(reasons)))


def _holds_names(column: pd.Series) -> bool:
    return column_type(column) == "text" and column.dropna().astype("str").str.contains(r"\d").mean() < 0.5
