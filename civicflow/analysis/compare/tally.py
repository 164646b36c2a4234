"""Adds up the rows into a grid of groups and periods, and accounts for every row."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.compare.groups import find_groups
from civicflow.analysis.compare.measures import (
    is_known,
    may_be_level,
    measure_of,
    read_numbers,
    refuse_running_totals,
)
from civicflow.analysis.compare.options import CompareOptions, Measure
from civicflow.analysis.compare.populations import Pooling, is_shared, pool
from civicflow.analysis.compare.result import Account, Method
from civicflow.analysis.compare.totals import TotalRows, find_totals
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import listed_columns, named_as
from civicflow.analysis.periods import Calendar, read_calendar
from civicflow.errors import InputError
from civicflow.report.publication import FEW_ROWS, LEAST_GROUP
from civicflow.tables.columns import column_type, find_column
from civicflow.words import listed

TIME_NAME = re.compile(r"^((fiscal|calendar|school) )?(year|yr|fy|quarter|month|week|date|period)$")
MARKS = ("text", "integer")
"""The types of column that may mark a row as a total."""
MOST_CELLS = 5_000_000
NEVER_BY_CHANCE = 10
"""A place that usually has so many rows does not have none by chance."""
FEW_GAPS = 0.05
"""A total may lack this share of its rows' values, and still stand."""


@dataclass(frozen=True)
class Tally:
    """This holds the sums as arrays, with a row for each group and a column for each period."""

    keys: pd.DataFrame
    rows: Floats
    """The rows that have a value."""
    gaps: Floats
    """The rows that have none."""
    value: Floats
    per: Floats | None
    error: Floats
    """The standard error of an average."""
    complete: NDArray[np.bool_]
    safe: NDArray[np.bool_]
    """Whether it rests on enough rows to be published."""


@dataclass(frozen=True)
class Placed:
    """These are rows with their value, their population, and their cell: one group in one period."""

    rows: pd.DataFrame
    value: Floats
    per: Floats | None
    cells: Labels

    def only(self, kept: NDArray[np.bool_]) -> "Placed":
        if kept.all():
            return self
        per = None if self.per is None else self.per[kept]
        return Placed(self.rows[kept].reset_index(drop=True), self.value[kept], per, self.cells[kept])


def tally(rows: pd.DataFrame, options: CompareOptions) -> tuple[Tally, Calendar, Method, Account]:
    by, names, period = (listed_columns(rows, given) for given in (options.by, options.names, options.period))
    value, per = (find_column(rows.columns, name) if name else None for name in (options.value, options.per))
    roles = [*by, *period, *filter(None, [value, per])]
    if twice := {name for name in roles if roles.count(name) > 1}:
        raise InputError(f"{listed(sorted(twice))} can be only one of by, value, per and period.")
    if rows.empty:
        raise InputError("The table has no rows to compare.")
    numbers = read_numbers(rows[value]) if value else np.ones(len(rows))
    own = Placed(rows, numbers, read_numbers(rows[per]) if per else None, np.zeros(len(rows), np.int64))
    measure: Measure = measure_of(value, numbers, own.per, options) if value else "count"

    totals = list[TotalRows]()
    if value:
        marks = [n for n in rows if n in by or (n not in roles and column_type(rows[n]) in MARKS)]
        is_total, totals = find_totals(rows[marks], by, own.value, own.per, adds_up=measure != "average")
        own = own.only(~is_total)
    groups = find_groups(own.rows, by, names)
    calendar = read_calendar(own.rows, period, options.every, groups.codes if value else None)
    shape = _shape(len(groups.keys), len(calendar.names))
    no_group, no_period = groups.codes < 0, (groups.codes >= 0) & (calendar.codes < 0)
    own = replace(own, cells=groups.codes * shape[1] + calendar.codes).only(~(no_group | no_period))
    if not (placed := len(own.cells)):
        raise InputError(f"No row has a value in {listed([*by, *period])}. Name other columns.")
    if value and (per or period) and not calendar.is_log:
        own = own.only(~_repeats(own))
    if value and measure != "average" and not options.value_is:
        if np.bincount(own.cells).max() > 1:
            refuse_running_totals(own.rows, value, own.value, own.cells // shape[1], own.cells)
        elif measure == "amount" and not per and may_be_level(value):
            measure = "average"

    bases, known = None, ~np.isnan(own.value)
    pooling: Pooling | None = None
    if per:
        bases, pooling, known = _populations(own, per, value, shape[0] * shape[1], options.per_each)
    sums = _add_up(groups.keys, own, known, bases, shape, measure, is_paired=pooling == "added")
    is_events = not value or (calendar.is_log and measure != "average" and pooling != "added")
    absent_is_zero = bool(period) and (options.absent == "zero" or (is_events and not options.absent))
    method = Method(
        by=by,
        names=names,
        value=value,
        per=per,
        period=period,
        times=options.times,
        measure=measure,
        measure_is_guessed=bool(value and not options.value_is and not is_known(value, measure)),
        pooling=pooling,
        shared_base=sums.per is not None and is_shared(groups.keys[by], sums.per),
        absent_is_zero=absent_is_zero,
        dispersion=_dispersion(own.value[known]) if value and is_events and measure == "count" else 1.0,
        min_per=options.min_per,
        spans=None if period else _column_of_times(own.rows, by),
    )
    account = Account(
        rows=len(rows),
        used=int(known.sum()),
        no_group=int(no_group.sum()),
        no_period=int(no_period.sum()),
        no_value=(no_value := int(np.isnan(own.value).sum())),
        no_base=int((~known).sum()) - no_value,
        repeats=placed - len(own.cells),
        totals=totals,
        respelled=groups.respelled,
    )
    if absent_is_zero:
        sums = _with_zeros(sums, everywhere=bool(options.absent))
    if value:
        few = _rest_on_few(own.cells[known], np.abs(own.value[known]), sums.safe.ravel())
        sums = replace(sums, safe=sums.safe & ~few.reshape(shape))
    return sums, calendar, method, account


def _dispersion(sizes: Floats) -> float:
    """Return the variance of a sum of incidents of these sizes over its mean, if incidents are Poisson."""
    return float(sizes @ sizes / sizes.sum()) if sizes.any() else 1.0


def _shape(groups: int, periods: int) -> tuple[int, int]:
    if groups * periods > MOST_CELLS:
        raise InputError(
            f"{groups:,} groups in {periods:,} periods make over {MOST_CELLS:,} figures. "
            "Compare broader groups, or set every to a longer period."
        )
    return groups, periods


def _populations(
    own: Placed, name: str, value: str | None, size: int, each: list[str]
) -> tuple[Floats, Pooling, NDArray[np.bool_]]:
    """Return each cell's population, how it was had, and the rows whose values go with it."""
    assert own.per is not None
    per, known = np.where(own.per < 0, np.nan, own.per), ~np.isnan(own.value)
    others = own.rows.drop(columns=[value] if value else [])
    bases, pooling = pool(others, name, per, own.cells, size, each, counting=not value)
    if pooling == "added":  # A part counts on both sides of the rate, or on neither.
        paired = known & ~np.isnan(per)
        has_pairs = np.bincount(own.cells, paired, size) > 0
        bases = np.where(has_pairs, np.bincount(own.cells[paired], per[paired], size), bases)
        known = np.where(has_pairs[own.cells], paired, known)
    return bases, pooling, known


def _add_up(
    keys: pd.DataFrame,
    own: Placed,
    known: NDArray[np.bool_],
    bases: Floats | None,
    shape: tuple[int, int],
    measure: Measure,
    *,
    is_paired: bool,
) -> Tally:
    def by_cell(cells: Labels, weights: Floats | None = None) -> Floats:
        return np.bincount(cells, weights, shape[0] * shape[1]).astype(np.float64).reshape(shape)

    cells, value = (own.cells, own.value) if known.all() else (own.cells[known], own.value[known])
    used, gaps = by_cell(cells), by_cell(own.cells[~known])
    sums, error = np.where(used > 0, by_cell(cells, value), np.nan), np.full(shape, np.nan)
    if measure == "average":
        sums /= used
        error = np.sqrt(by_cell(cells, (value - sums.ravel()[cells]) ** 2) / (used - 1) / used)
    complete = (gaps <= FEW_GAPS * (used + gaps)) | (measure == "average" or is_paired)
    per = None if bases is None else np.where(used + gaps > 0, bases.reshape(shape), np.nan)
    return Tally(keys, used, gaps, sums, per, error, complete, used >= LEAST_GROUP)


def _with_zeros(sums: Tally, *, everywhere: bool) -> Tally:
    """Take a cell with no row for zero. Its population is that of the period before, or else after."""
    present = sums.rows + sums.gaps
    if not (zero := present == 0).any():
        return sums
    zero &= everywhere | ~_never_empty(present)
    per = sums.per
    if per is not None:
        per = np.where(zero, pd.DataFrame(per.T).ffill().bfill().to_numpy().T, per)
    return replace(sums, value=np.where(zero, 0, sums.value), per=per)


def _column_of_times(rows: pd.DataFrame, by: list[str]) -> str | None:
    for name, cells in rows.items():
        if name not in by and named_as(name, TIME_NAME) and (cells != cells.iloc[0]).any():
            return str(name)
    return None


def _repeats(own: Placed) -> NDArray[np.bool_]:
    """Find rows that were entered twice, in a table that otherwise has one for each group and period."""
    repeats, sizes = np.zeros(len(own.cells), bool), np.bincount(own.cells)
    crowded = sizes[own.cells] > 1
    if crowded.any() and (sizes > 1).sum() <= (sizes == 1).sum():
        repeats[crowded] = own.rows[crowded].duplicated()
    return repeats if np.bincount(own.cells[~repeats]).max() == 1 else np.zeros(len(repeats), bool)


def _never_empty(rows: Floats) -> NDArray[np.bool_]:
    """Say where a group, or the whole table, has too many rows in the periods on either side to have none."""

    def beside(counts: Floats) -> NDArray[np.bool_]:
        seen = pd.DataFrame(np.where(counts > 0, counts, np.nan).T)
        return np.asarray(np.fmin(seen.ffill().to_numpy(), seen.bfill().to_numpy()).T >= NEVER_BY_CHANCE)

    overall = rows.sum(axis=0, keepdims=True)
    return np.asarray(beside(rows) | (beside(overall) & (overall == 0)))


def _rest_on_few(cells: Labels, sizes: Floats, asked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Apply `publication.rests_on_few` to each cell. A sum of squares clears most without a sort."""
    half = np.bincount(cells, sizes, len(asked)) / 2
    doubtful = (asked & (FEW_ROWS * np.bincount(cells, sizes**2, len(asked)) > half**2))[cells]
    cells, sizes = cells[doubtful], sizes[doubtful]
    order = np.lexsort((sizes, cells))
    cells, sizes = cells[order], sizes[order]
    largest = cells != np.append(cells, [-1] * FEW_ROWS)[FEW_ROWS:]
    return np.asarray(np.bincount(cells[largest], sizes[largest], len(asked)) > half)
