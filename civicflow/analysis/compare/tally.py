"""Adds up the rows into a grid of groups and periods, and accounts for every row."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.columns import named_as
from civicflow.analysis.compare.groups import find_groups
from civicflow.analysis.compare.measures import may_be_level, measure_of, read_numbers, refuse_running_totals
from civicflow.analysis.compare.options import CompareOptions, Measure
from civicflow.analysis.compare.periods import Calendar, read_calendar
from civicflow.analysis.compare.populations import Pooling, is_shared, pool
from civicflow.analysis.compare.result import Account, Method
from civicflow.analysis.compare.totals import TotalRows, find_totals
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import listed_columns
from civicflow.errors import InputError
from civicflow.report.publication import FEW_ROWS, LEAST_GROUP
from civicflow.tables.columns import column_type, find_column
from civicflow.words import listed

TIME_NAME = re.compile(r"^((fiscal|calendar|school) )?(year|yr|fy|quarter|month|week|date|period)$")
MOST_CELLS = 5_000_000
NEVER_BY_CHANCE = 10
"""A place that usually has so many rows does not have none by chance."""
FEW_GAPS = 0.05
"""A total may lack this share of its rows' values, and still stand."""


@dataclass(frozen=True)
class Tally:
    """Each array has a row for each group and a column for each period."""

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


def tally(rows: pd.DataFrame, options: CompareOptions) -> tuple[Tally, Calendar, Method, Account]:
    by, names, period = (listed_columns(rows, given) for given in (options.by, options.names, options.period))
    value_name, per_name = (name and find_column(rows.columns, name) for name in (options.value, options.per))
    roles = [*by, *period, *filter(None, [value_name, per_name])]
    if twice := {name for name in roles if roles.count(name) > 1}:
        raise InputError(f"{listed(sorted(twice))} can be only one of by, value, per and period.")
    if rows.empty:
        raise InputError("The table has no rows to compare.")
    given = len(rows)
    value = read_numbers(rows[value_name]) if value_name else np.ones(given)
    per = read_numbers(rows[per_name]) if per_name else None
    measure: Measure = measure_of(value_name, value, options) if value_name else "count"

    totals = list[TotalRows]()
    if value_name:
        marks = [
            n for n in rows if n in by or (n not in roles and column_type(rows[n]) in ("text", "integer"))
        ]
        is_total, totals = find_totals(rows[marks], by, value, per, adds_up=measure != "average")
        rows, value, per = _kept(~is_total, rows, value, per)
    groups = find_groups(rows, by, names)
    calendar = read_calendar(rows, period, options.every, groups.codes if value_name else None)
    shape = len(groups.keys), len(calendar.names)
    if (size := shape[0] * shape[1]) > MOST_CELLS:
        raise InputError(
            f"{shape[0]:,} groups in {shape[1]:,} periods make over {MOST_CELLS:,} figures. "
            "Compare broader groups, or set every to a longer period."
        )
    no_group, no_period = groups.codes < 0, (groups.codes >= 0) & (calendar.codes < 0)
    if not (placed := ~(no_group | no_period)).any():
        raise InputError(f"No row has a value in {listed([*by, *period])}. Name other columns.")
    cells = groups.codes * shape[1] + calendar.codes
    repeats = np.zeros(len(rows), bool)
    if value_name and (per_name or period) and not calendar.is_log:
        repeats = _repeats(rows, np.where(placed, cells, size))
    cells = cells[placed & ~repeats]
    rows, value, per = _kept(placed & ~repeats, rows, value, per)

    present = np.bincount(cells, minlength=size).astype(np.float64)
    if measure == "amount" and present.max() == 1 and not (options.value_is or per_name):
        measure = "average" if may_be_level(value_name or "") else measure
    if value_name and measure != "average" and not options.value_is and present.max() > 1:
        refuse_running_totals(rows, value_name, value, cells // shape[1], cells)
    known = ~np.isnan(value)
    no_value, bases = int((~known).sum()), None
    pooling: Pooling | None = None
    if per_name and per is not None:
        per = np.where(per < 0, np.nan, per)
        others = rows.drop(columns=[value_name] if value_name else [])
        bases, pooling = pool(others, per_name, per, cells, size, options.per_each, counting=not value_name)
        if pooling == "added":  # A part counts on both sides of the rate, or on neither.
            paired = known & ~np.isnan(per)
            has_pairs = np.bincount(cells, paired, size) > 0
            bases = np.where(has_pairs, np.bincount(cells[paired], per[paired], size), bases)
            known = np.where(has_pairs[cells], paired, known)
    if not known.all():
        cells, value = cells[known], value[known]
    used = np.bincount(cells, minlength=size).astype(np.float64)
    sums, error = np.where(used > 0, np.bincount(cells, value, size), np.nan), np.full(size, np.nan)
    if measure == "average":
        sums /= used
        error = np.sqrt(np.bincount(cells, (value - sums[cells]) ** 2, size) / (used - 1) / used)
    complete = (present - used <= FEW_GAPS * present) | (measure == "average") | (pooling == "added")
    safe = used >= LEAST_GROUP
    if value_name:
        safe &= ~_rest_on_few(cells, np.abs(value), safe)

    is_events = not value_name or (calendar.is_log and measure != "average" and pooling != "added")
    absent_is_zero = bool(period) and (options.absent == "zero" or (is_events and not options.absent))
    if absent_is_zero:
        zero = (present == 0) & (bool(options.absent) | ~_never_empty(present.reshape(shape)).ravel())
        sums[zero] = 0
    if bases is not None:
        bases = np.where(present > 0, bases, np.nan).reshape(shape)
        if absent_is_zero:
            nearest = pd.DataFrame(bases.T).ffill().bfill().to_numpy().T
            bases = np.where(zero.reshape(shape), nearest, bases)

    figures = {"rows": used, "gaps": present - used, "value": sums, "error": error}
    grids: dict[str, Any] = figures | {"complete": complete, "safe": safe}
    grids = {name: grid.reshape(shape) for name, grid in grids.items()}
    shared = bases is not None and is_shared(groups.keys[by], bases)
    method = Method(
        by, names, value_name, per_name, period, options.times, measure, pooling, shared, absent_is_zero,
        options.min_per, None if period else _column_of_times(rows, by),
    )  # fmt: skip
    account = Account(
        rows=given,
        used=len(cells),
        no_group=int(no_group.sum()),
        no_period=int(no_period.sum()),
        no_value=no_value,
        no_base=int((~known).sum()) - no_value,
        repeats=int(repeats.sum()),
        totals=totals,
        respelled=groups.respelled,
    )
    return Tally(groups.keys, per=bases, **grids), calendar, method, account


def _column_of_times(rows: pd.DataFrame, by: list[str]) -> str | None:
    for name, cells in rows.items():
        if name not in by and named_as(name, TIME_NAME) and (cells != cells.iloc[0]).any():
            return str(name)
    return None


def _kept(
    kept: NDArray[np.bool_], rows: pd.DataFrame, value: Floats, per: Floats | None
) -> tuple[pd.DataFrame, Floats, Floats | None]:
    if kept.all():
        return rows, value, per
    return rows[kept].reset_index(drop=True), value[kept], None if per is None else per[kept]


def _repeats(rows: pd.DataFrame, cells: Labels) -> NDArray[np.bool_]:
    """Find rows that were entered twice, in a table that otherwise has one for each group and period."""
    repeats, sizes = np.zeros(len(rows), bool), np.bincount(cells)
    crowded = sizes[cells] > 1
    if crowded.any() and (sizes > 1).sum() <= (sizes == 1).sum():
        repeats[crowded] = rows[crowded].duplicated()
    return repeats if np.bincount(cells[~repeats]).max() == 1 else np.zeros(len(rows), bool)


def _never_empty(rows: Floats) -> NDArray[np.bool_]:
    """Say where a group, or the whole table, has too many rows in the periods on either side to have none."""

    def beside(counts: Floats) -> NDArray[np.bool_]:
        seen = pd.DataFrame(np.where(counts > 0, counts, np.nan).T)
        return np.asarray(np.fmin(seen.ffill().to_numpy(), seen.bfill().to_numpy()).T >= NEVER_BY_CHANCE)

    overall = rows.sum(axis=0, keepdims=True)
    return np.asarray(beside(rows) | (beside(overall) & (overall == 0)))


def _rest_on_few(cells: Labels, sizes: Floats, asked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """This is `publication.rests_on_few` for each cell. A sum of squares clears most without a sort."""
    half = np.bincount(cells, sizes, len(asked)) / 2
    doubtful = (asked & (FEW_ROWS * np.bincount(cells, sizes**2, len(asked)) > half**2))[cells]
    cells, sizes = cells[doubtful], sizes[doubtful]
    order = np.lexsort((sizes, cells))
    cells, sizes = cells[order], sizes[order]
    largest = cells != np.append(cells, [-1] * FEW_ROWS)[FEW_ROWS:]
    return np.asarray(np.bincount(cells[largest], sizes[largest], len(asked)) > half)
