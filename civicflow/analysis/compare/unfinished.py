"""Decides which periods are whole. One that is still being filled would look like a fall."""

import numpy as np

from civicflow.analysis.compare.result import Method, Periods
from civicflow.analysis.compare.tally import Tally
from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.periods import Calendar

LOOKBACK = 13
"""The last period is judged by so many before it, which take in the same month's change a year earlier."""
SHARP_FALL, HALVED = 0.8, 0.6
"""These are the last period's size as a share of earlier ones."""
STRAGGLERS = 0.1
"""A period with less than this share of the usual rows may hold only rows that are dated ahead."""


def whole_periods(
    tally: Tally, calendar: Calendar, method: Method, rates: Floats, last: str | None
) -> Periods:
    end = latest = len(calendar.names) - 1
    ends, shortfall = None if last == "finished" else calendar.ends, None
    if last == "unfinished" or ends:
        latest -= 1
    elif last is None and (share := _share_filled(tally, calendar, method)) is not None:
        latest, shortfall = end - 1, 1 - share
    # A few rows that are dated ahead can hide the period in which the table really ends.
    filled = tally.rows.sum(axis=0)
    while 0 < latest < end and not last and filled[latest + 1] < STRAGGLERS * filled[: latest + 1].max():
        if filled[latest] and (_sudden_drop(tally, method, latest) or 1) > HALVED:
            break
        latest -= 1
    rated = np.flatnonzero(~np.isnan(rates).all(axis=0))
    latest = int(rated[rated <= latest].max(initial=rated[0]))
    # Elections and censuses, which are years apart, do not fill up as the year goes on.
    is_occasional = end > 0 and calendar.unit == "year" and calendar.times[-1] - calendar.times[-2] > 1.5
    is_shown_whole = last or latest < end or calendar.shows_end or calendar.parts is not None or is_occasional
    return Periods(
        names=calendar.names,
        times=calendar.times.tolist(),
        unit=calendar.unit,
        first=min(int(bool(calendar.starts)), latest),
        latest=latest,
        starts=calendar.starts,
        ends=ends,
        shortfall=shortfall,
        may_be_unfinished=not is_shown_whole and method.measure != "average" and end > 0,
    )


def _share_filled(tally: Tally, calendar: Calendar, method: Method) -> float | None:
    """Return how full the last period seems to be, if anything but its dates shows that it is not whole."""
    if calendar.is_log:
        return None
    if (parts := calendar.parts) is not None and parts[-1] < parts[-2]:
        return float(parts[-1] / parts[-2])
    return _sudden_drop(tally, method, len(calendar.names) - 1)


def _sudden_drop(tally: Tally, method: Method, period: int) -> float | None:
    """Return a period's size against the one before, if it suddenly has fewer groups, rows or events."""
    if not period:
        return None
    recent = slice(max(period - LOOKBACK, 0), period + 1)
    rows, values = tally.rows[:, recent] + tally.gaps[:, recent], tally.value[:, recent]
    if method.value:
        groups_before, groups = np.count_nonzero(rows[:, -2:], axis=0)
        if groups < groups_before / 2:
            return float(groups / groups_before)
        # Such a group has nine monthly rows, where every year before has had twelve.
        fewer = rows[(rows[:, -1] > 0) & (rows[:, -1] < rows[:, -2])]
        if (np.ptp(fewer[:, :-1], axis=1) == 0).sum() > 0.8 * (both := (rows[:, -2:] > 0).all(axis=1)).sum():
            return float(rows[both, -1].sum() / rows[both, -2].sum())
    if method.measure == "average":
        return None
    sizes = np.nansum(values[~np.isnan(values[:, -2:]).any(axis=1) | (not method.value)], axis=0)
    return float(sizes[-1] / sizes[-2]) if _is_sudden(sizes, counted=method.measure == "count") else None


def _is_sudden(sizes: Floats, *, counted: bool) -> bool:
    """Say whether the last size has fallen by more than chance and the earlier changes would allow."""
    earlier, before, last = sizes[:-1][sizes[:-1] > 0], sizes[-2], sizes[-1]
    if before <= 0 or last < 0 or (counted and before - last < 3 * np.sqrt(before + last)):
        return False
    if len(earlier) < 3:
        return bool(last < HALVED * earlier.min())
    steps, step = np.diff(np.log(earlier)), np.log(last / before)
    return bool(last < SHARP_FALL * earlier.min() and step < -2 * np.quantile(np.abs(steps), 0.75))
