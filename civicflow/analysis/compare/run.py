"""Runs a comparison: tallies the rows, turns the tally into rates, and ranks them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from civicflow.analysis.compare import chance
from civicflow.analysis.compare.groups import kind_of_group
from civicflow.analysis.compare.options import CompareOptions
from civicflow.analysis.compare.result import (
    FIGURES,
    NO_BASE,
    NO_ROW,
    NO_VALUE,
    PART_MISSING,
    SMALL,
    UNFINISHED,
    CompareResult,
    Method,
    Periods,
)
from civicflow.analysis.compare.standings import PeriodGrid, standings
from civicflow.analysis.compare.tally import Tally, tally
from civicflow.analysis.compare.unfinished import whole_periods
from civicflow.errors import InputError
from civicflow.report.wording import capitalised, readable
from civicflow.tables.columns import distinct_names


@np.errstate(all="ignore")  # A figure that cannot be had is a gap.
def compare(rows: pd.DataFrame, options: CompareOptions) -> CompareResult:
    """Compare the groups and periods of a table whose types are settled."""
    sums, calendar, method, account = tally(rows, options)
    rates = _rates(sums, method)
    if np.isnan(rates).all():
        raise InputError(
            f"No group has {'both a population above 0 and ' * bool(method.per)}all of its values. "
            "Check value and per, or leave out the rows that have gaps."
        )
    periods = whole_periods(sums, calendar, method, rates, options.last)
    order = np.argsort(-rates[:, periods.latest], kind="stable")
    sums = replace(
        sums, **{name: own.take(order, axis=0) for name, own in vars(sums).items() if own is not None}
    )
    grid = _grid(sums, rates[order], method, periods)

    count = len(periods.names)
    keys = sums.keys.take(np.repeat(np.arange(len(order)), count)).reset_index(drop=True)
    if method.period:
        name = method.period[0] if len(method.period) == 1 else "period"
        own = calendar.values.take(np.tile(np.arange(count), len(order))).reset_index(drop=True)
        keys.insert(keys.shape[1], name, own, allow_duplicates=True)
    keys.columns = distinct_names([*FIGURES, *keys])[len(FIGURES) :]
    table = pd.concat([keys, _figures(grid, sums)], axis="columns")
    workings = pd.DataFrame({"error": sums.error.ravel(), "safe": sums.safe.ravel()})
    return CompareResult(table, _groups(grid), method, account, periods, standings(grid), workings)


def grid_of(result: CompareResult) -> PeriodGrid:
    """Return the arrays that a result's table was made from."""
    rate = result.grid("rate")
    per = result.grid("per") if result.method.per else np.ones(rate.shape)
    rows, value, low, high = map(result.grid, ("rows", "value", "low", "high"))
    error = result.workings["error"].to_numpy().reshape(rate.shape)
    return PeriodGrid(
        result.groups["name"], rows, value, per, rate, low, high, error, result.method, result.periods
    )


@np.errstate(all="ignore")
def for_publication(result: CompareResult) -> CompareResult | None:
    """Compare afresh only the figures that rest on enough rows, so that no other shows in a rank or a sum."""
    count = len(result.periods.names)
    safe = (result.workings["safe"] & result.table["rate"].notna()).to_numpy().reshape(-1, count)
    if not (kept := safe.any(axis=1)).any() or not safe[:, result.periods.latest].any():
        return None
    rows, safe = np.repeat(kept, count), safe[kept].ravel()
    table, workings = (own[rows].reset_index(drop=True) for own in (result.table, result.workings))
    hidden = [name for name in FIGURES if name in table]
    table[hidden] = table[hidden].where(np.repeat(safe[:, None], len(hidden), axis=1))
    shown = replace(result, table=table, workings=workings, groups=result.groups[kept].reset_index(drop=True))
    grid = grid_of(shown)
    table["rank"] = pd.array(grid.ranks.ravel(), "Int64")
    table.loc[~np.roll(safe, 1), ["change", "change_percent"]] = np.nan
    table["status"] = table["status"].mask(table["status"] == SMALL).mask(safe & grid.small.ravel(), SMALL)
    return replace(shown, groups=_groups(grid), standings=standings(grid))


def _rates(sums: Tally, method: Method) -> np.ndarray:
    value = np.where(sums.complete, sums.value, np.nan)
    if sums.per is None:
        return value
    return np.where(sums.per > 0, value / sums.per * (method.times or 1), np.nan)


def _grid(sums: Tally, rate: np.ndarray, method: Method, periods: Periods) -> PeriodGrid:
    per = np.ones(rate.shape) if sums.per is None else sums.per
    if method.measure == "count":
        limits = chance.poisson_interval(np.where(np.isnan(rate), np.nan, sums.value / method.dispersion))
        low, high = (limit * method.dispersion / per * (method.times or 1) for limit in limits)
    else:
        low, high = chance.mean_interval(rate, sums.error, sums.rows)
    return PeriodGrid(
        _names(sums.keys, method), sums.rows, sums.value, per, rate, low, high, sums.error, method, periods
    )


def _names(keys: pd.DataFrame, method: Method) -> pd.Series:
    """Return what the report calls each group. The code is added where a name is missing or shared."""

    def joined(columns: list[str]) -> pd.Series:
        parts = [keys[name].astype("str").reset_index(drop=True) for name in columns]
        parts = [p.str.removesuffix(".0") if keys[p.name].dtype.kind == "f" else p for p in parts]
        return parts[0].str.cat(parts[1:], sep=", ") if parts[1:] else parts[0]

    if not method.by:
        return pd.Series(["All"])
    codes = joined(method.by)
    if not method.names:
        kind = capitalised(kind_of_group(method.by[0]) or readable(method.by[0]))
        return f"{kind} " + codes if codes.str.isdecimal().all() else codes
    names = joined(method.names)
    return names.mask(names.duplicated(keep=False), names + " (" + codes + ")").fillna(codes)


def _groups(grid: PeriodGrid) -> pd.DataFrame:
    growth, is_clear = grid.trends
    return pd.DataFrame({"name": grid.names, "trend": 100 * growth, "trend_is_clear": is_clear})


def _figures(grid: PeriodGrid, sums: Tally) -> pd.DataFrame:
    whole = np.zeros(grid.rate.shape[1], bool)
    whole[grid.periods.whole] = True
    whole[0] &= not grid.periods.starts
    whole[-1] &= not grid.periods.ends
    rates = np.where(whole, grid.rate, np.nan)
    before = np.hstack([np.full((len(rates), 1), np.nan), rates[:, :-1]])
    reasons = {
        NO_ROW: np.isnan(sums.value) & (sums.gaps == 0),
        NO_VALUE: np.isnan(sums.value),
        PART_MISSING: ~sums.complete,
        NO_BASE: np.isnan(grid.rate),
        UNFINISHED: np.broadcast_to(~whole, rates.shape),
        SMALL: grid.small,
    }
    reason = np.select(list(reasons.values()), range(len(reasons)), -1).ravel()
    is_count = grid.method.measure == "count" and np.nanmax(sums.value) < 2**53
    columns = {
        "rows": sums.rows.ravel().astype(np.int64),
        "value": _whole(sums.value) if is_count else sums.value.ravel(),
        **({"per": grid.per.ravel()} if grid.method.per else {}),
        "rate": grid.rate.ravel(),
        "low": grid.low.ravel(),
        "high": grid.high.ravel(),
        "rank": _whole(grid.ranks),
        "change": (rates - before).ravel(),
        "change_percent": np.where(
            (before > 0) & (rates >= 0), 100 * (rates - before) / before, np.nan
        ).ravel(),
        "status": pd.array(list(reasons), "str").take(reason, allow_fill=True),
    }
    return pd.DataFrame(columns, copy=False)


def _whole(numbers: np.ndarray) -> pd.arrays.IntegerArray:
    gaps = np.isnan(numbers).ravel()
    return pd.arrays.IntegerArray(np.where(gaps, 0, numbers.ravel()).astype(np.int64), gaps)
