"""Works out who leads, whether the lead is more than chance, and what has changed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.compare import chance
from civicflow.analysis.compare.result import Method, Movement, Periods, Standing, Standings
from civicflow.analysis.methods.arrays import Floats, Labels

STEADY_EXPECTED, STEADY_COUNT, STEADY_ROWS = 5, 20, 10
"""A figure is steady enough to lead from so many expected events, actual events, or rows of an average."""
MOST_TIED = 1000


@dataclass(frozen=True)
class PeriodGrid:
    """This holds the figures as arrays, with a row for each group and a column for each period."""

    names: pd.Series
    rows: Floats
    value: Floats
    per: Floats
    """This is 1 where there is no population."""
    rate: Floats
    low: Floats
    high: Floats
    error: Floats
    method: Method
    periods: Periods

    @cached_property
    def threshold(self) -> tuple[float, float | None]:
        """Return the base below which a group is small, and the count that makes up for it."""
        rated = ~np.isnan(self.rate[:, self.periods.latest])
        rows, value, per = (grid[rated, self.periods.latest] for grid in (self.rows, self.value, self.per))
        if self.method.min_per is not None or len(per) < 2:
            return self.method.min_per or 0, None
        if self.method.measure == "average":
            return STEADY_ROWS * float(rows[rows >= STEADY_ROWS].sum() > rows.sum() / 2), None
        if not self.method.per or not value.any():
            return 0, None
        if self.method.measure == "amount":
            return _one_digit(np.median(per) / 10), None
        # Where events are rare, five expected would leave hardly any place. Half the people then stay in.
        one_event = per.sum() / value.sum()
        half = np.quantile(per, 0.5, weights=per, method="inverted_cdf")
        return _one_digit(np.clip(half, one_event, STEADY_EXPECTED * one_event)), STEADY_COUNT

    @cached_property
    def small(self) -> NDArray[np.bool_]:
        least, enough = self.threshold
        if self.method.measure == "average":
            return self.rows < least
        return np.asarray((self.per < least) & (self.value < (enough or np.inf)))

    @cached_property
    def ranks(self) -> Floats:
        """Rank the groups within each period. Rates that differ only by rounding share a rank."""
        fraction, exponent = np.frexp(self.rate)
        falling = -np.ldexp(fraction.round(12), exponent).T
        order = falling.argsort(axis=1)
        ordered, ranks = np.take_along_axis(falling, order, 1), np.empty(falling.shape)
        places = np.where(np.diff(ordered, prepend=np.nan) != 0, np.arange(1, len(self.rate) + 1), 0)
        np.put_along_axis(ranks, order, np.maximum.accumulate(places, axis=1), 1)
        return np.where(np.isnan(self.rate), np.nan, ranks.T)

    @cached_property
    def trends(self) -> tuple[Floats, NDArray[np.bool_]]:
        """Return each group's growth over the whole periods, and whether it is clear."""
        values = np.where(np.isnan(self.rate), np.nan, self.value)
        growth, chances = self.trend_of(values, self.per)
        return growth, chance.beyond_chance(chances)

    def trend_of(self, values: Floats, bases: Floats) -> tuple[Floats, Floats]:
        whole, counted = self.periods.whole, self.method.measure == "count"
        times = np.array(self.periods.times[whole])
        return chance.trends(
            values[:, whole] / self.method.dispersion, bases[:, whole], times, counted=counted
        )

    def independent(self, counts: Floats) -> Floats:
        """Return the numbers of independent events that would vary as much as these counts do."""
        return np.round(counts / self.method.dispersion)

    def differ(self, groups: Labels, period: int, others: Labels, other_period: int) -> Floats:
        """Return the p-values of pairs of figures, or gaps where there is no test."""
        one, other = (groups, period), (others, other_period)
        if self.method.measure == "count":
            count, other_count = (self.independent(self.value[cells]) for cells in (one, other))
            return chance.rates_differ(count, self.per[one], other_count, self.per[other])
        gap = self.rate[one] - self.rate[other]
        return chance.means_differ(gap, self.error[one], self.rows[one], self.error[other], self.rows[other])

    def pooled(self, groups: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Return the value and the base of these groups together, in each period where none has a gap."""
        values = np.where(np.isnan(self.rate), np.nan, self.value)[groups]
        if self.method.measure == "average":
            return (values * self.rows[groups]).sum(axis=0), self.rows[groups].sum(axis=0)
        bases = self.per[groups].sum(axis=0) if self.adds_bases else np.ones(values.shape[1])
        return values.sum(axis=0), bases

    @property
    def adds_bases(self) -> bool:
        return bool(self.method.per) and not self.method.shared_base

    @property
    def has_overall(self) -> bool:
        """Say whether the groups can be taken together, which their own rates or medians cannot."""
        return (
            self.method.measure != "average"
            or len(self.rate) == 1
            or bool(np.median(self.rows[self.rows > 0]) > 1)
        )


def standings(grid: PeriodGrid) -> Standings:
    now, method = grid.periods.latest, grid.method
    rated = ~np.isnan(grid.rate[:, now])
    eligible = np.flatnonzero(rated & ~grid.small[:, now])
    eligible = eligible[np.argsort(grid.ranks[eligible, now], kind="stable")]
    least, enough = grid.threshold
    is_made_up_for = (grid.per[eligible, now] < least).any()
    found = Standings(int(rated.sum()), len(eligible), least, enough if is_made_up_for else None)
    if not rated.any():
        return found
    value, base = (float(sums[now]) for sums in grid.pooled(rated))
    if method.measure != "average":
        found = replace(found, total=value)
    if grid.adds_bases or (method.measure == "average" and grid.has_overall):
        found = replace(found, overall=value / base * (method.times or 1))
    if method.measure == "count" and method.per and method.by:
        found = _against_overall(found, grid, rated)
    if len(eligible) and method.by:
        found = _with_leaders(found, grid, eligible, rated)
    return _with_changes(found, grid, rated) if now > grid.periods.first else found


def _against_overall(found: Standings, grid: PeriodGrid, rated: NDArray[np.bool_]) -> Standings:
    """Count the groups whose rates differ from the overall one, and look for zeros that are absent or odd."""
    counts, bases = (own[rated, grid.periods.latest] for own in (grid.value, grid.per))
    # Many counts are tiny, yet none is ever 0.
    are_tiny = (
        len(counts) > 9 and (counts == 1).mean() > 0.25
        if grid.method.value
        else counts.min() < STEADY_EXPECTED
    )
    found = replace(found, lacks_zeros=bool(are_tiny and np.nansum(grid.value, axis=1).min() > 0))
    if not (grid.adds_bases and counts.any()):
        return found
    expected = bases * counts.sum() / bases.sum() / grid.method.dispersion
    (few, many), limit = chance.tails(grid.independent(counts), expected), chance.LEVEL / 2 / len(counts)
    odd_zeros = int(((counts == 0) & (expected >= STEADY_COUNT)).sum())
    return replace(
        found, odd_zeros=odd_zeros, above=int((many < limit).sum()), below=int((few < limit).sum())
    )


def _with_leaders(
    found: Standings, grid: PeriodGrid, eligible: Labels, rated: NDArray[np.bool_]
) -> Standings:
    now = grid.periods.latest
    ranks = grid.ranks[eligible, now]
    leaders, rest = eligible[ranks == ranks[0]], eligible[ranks > ranks[0]]
    chances = grid.differ(leaders[:1], now, rest, now)
    higher = np.flatnonzero(rated & (grid.ranks[:, now] < ranks[0]))
    lowest = eligible[ranks == ranks[-1]] if len(rest) > 1 else rest[:0]
    return replace(
        found,
        leaders=[_standing(grid, group) for group in leaders[:MOST_TIED]],
        second=_standing(grid, rest[0]) if len(rest) else None,
        second_is_close=bool(chances[0] >= chance.LEVEL) if len(rest) and not np.isnan(chances[0]) else None,
        close=int((chances >= chance.LEVEL).sum()),
        lowest=[_standing(grid, group) for group in lowest[:MOST_TIED]],
        passed_over=_standing(grid, higher[grid.rate[higher, now].argmax()]) if len(higher) else None,
    )


def _standing(grid: PeriodGrid, group: int) -> Standing:
    rate, value, per, low, high = (
        float(own[group, grid.periods.latest])
        for own in (grid.rate, grid.value, grid.per, grid.low, grid.high)
    )
    limits = (None, None) if np.isnan(low) else (low, high)
    return Standing(
        int(group), grid.names.iloc[group], rate, value, per if grid.method.per else None, *limits
    )


def _with_changes(found: Standings, grid: PeriodGrid, rated: NDArray[np.bool_]) -> Standings:
    periods, now = grid.periods, grid.periods.latest
    before = _to_compare_with(grid)
    if before is None:
        return found
    if grid.has_overall:
        found = replace(found, change=_overall(grid, before))
        if periods.first < before and periods.unit in ("year", None):
            longer = _overall(grid, periods.first)
            found = replace(
                found, since_first=longer if longer and 2 * longer.groups >= rated.sum() else None
            )
        if (steady := throughout(grid)).any():
            values, bases = grid.pooled(steady)
            trend, p = (float(one[0]) for one in grid.trend_of(values[None], bases[None]))
            if not np.isnan(trend) and 2 * steady.sum() >= rated.sum():
                found = replace(found, trend=trend, trend_is_clear=p < chance.LEVEL, steady=int(steady.sum()))
    if not grid.method.by:
        return found
    both = np.flatnonzero(rated & ~np.isnan(grid.rate[:, before]) & ~grid.small[:, [before, now]].all(axis=1))
    chances, gaps = grid.differ(both, now, both, before), grid.rate[both, now] - grid.rate[both, before]
    clear = np.isnan(chances) | chance.beyond_chance(chances)

    def furthest(sign: int) -> Movement | None:
        """It is marked as clear where a larger one was passed over."""
        if not (clear & (sign * gaps > 0)).any():
            return None
        at = int(np.where(clear, sign * gaps, 0).argmax())
        rates = grid.rate[both[at], [before, now]].tolist()
        name = grid.names.iloc[both[at]]
        is_largest = sign * gaps[at] == np.nanmax(sign * (grid.rate[:, now] - grid.rate[:, before]))
        return Movement(name, periods.names[before], rates[0], rates[1], 1, None if is_largest else True)

    growth, is_clear = grid.trends
    rising, falling = (int((is_clear & (sign * growth > 0)).sum()) for sign in (1, -1))
    return replace(found, rise=furthest(1), fall=furthest(-1), rising=rising, falling=falling)


def throughout(grid: PeriodGrid) -> NDArray[np.bool_]:
    """Say which groups have a figure in every whole period that has any."""
    known = ~np.isnan(grid.rate[:, grid.periods.whole])
    return np.asarray(known[:, known.any(axis=0)].all(axis=1))


def _to_compare_with(grid: PeriodGrid) -> int | None:
    """Choose the period before the latest, or the same one a year before, so that seasons cancel."""
    periods, now = grid.periods, grid.periods.latest
    shared = np.count_nonzero(~np.isnan(grid.rate + grid.rate[:, [now]]), axis=0)
    earlier = [period for period in range(periods.first, now) if shared[period]]
    if periods.unit in ("month", "quarter", "week"):
        year_ago = [n for n in earlier if abs(periods.times[now] - periods.times[n] - 1) < 0.009]
        earlier = year_ago or earlier
    return earlier[-1] if earlier else None


def _overall(grid: PeriodGrid, before: int) -> Movement | None:
    """Return the change of the groups with a figure at both ends. One that stops reporting is no fall."""
    pair = [before, grid.periods.latest]
    if not (both := ~np.isnan(grid.rate[:, before] + grid.rate[:, pair[1]])).any():
        return None
    values, bases = (sums[pair] for sums in grid.pooled(both))
    rates = (values / bases * ((grid.method.times or 1) if grid.adds_bases else 1)).tolist()
    clear = None
    if grid.method.measure == "count":
        counts = grid.independent(values)
        clear = bool(chance.rates_differ(counts[1], bases[1], counts[0], bases[0])[0] < chance.LEVEL)
    return Movement("", grid.periods.names[before], rates[0], rates[1], int(both.sum()), clear)


def _one_digit(number: float) -> float:
    return float(f"{number:.1g}")
