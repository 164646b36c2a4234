"""Decides which periods are whole. One that is still being filled would look like a fall."""

import numpy as np

from civicflow.analysis.compare.periods import Calendar
from civicflow.analysis.compare.result import Method, Periods
from civicflow.analysis.compare.tally import Tally
from civicflow.analysis.methods.arrays import Floats

LOOKBACK = 12
SUDDEN, HALVED, STRAGGLERS = 0.8, 0.6, 0.1


def whole_periods(
    tally: Tally, calendar: Calendar, method: Method, rates: Floats, last: str | None
) -> Periods:
    end = latest = len(calendar.names) - 1
    ends, shortfall = None if last == "finished" else calendar.ends, None
    if last == "unfinished" or ends:
        latest -= 1
    elif last is None and not calendar.is_log and (share := _share(tally, method, end)) is not None:
        latest, shortfall = end - 1, 1 - share
    # A few rows that are dated ahead can hide the period in which the table really ends.
    filled = tally.rows.sum(axis=0)
    while 0 < latest < end and not last and filled[latest + 1] < STRAGGLERS * filled[: latest + 1].max():
        if filled[latest] and (_share(tally, method, latest) or 1) > HALVED:
            break
        latest -= 1
    rated = np.flatnonzero(~np.isnan(rates).all(axis=0))
    latest = int(rated[rated <= latest].max(initial=rated[0]))
    first = min(int(bool(calendar.starts)), latest)
    return Periods(
        calendar.names,
        calendar.times.tolist(),
        calendar.unit,
        first,
        latest,
        calendar.starts,
        ends,
        shortfall,
    )


def _share(tally: Tally, method: Method, period: int) -> float | None:
    """Return a period's size against the one before, if it is suddenly far smaller."""
    if not period:
        return None
    recent = slice(max(period - LOOKBACK, 0), period + 1)
    rows, values = (tally.rows + tally.gaps)[:, recent], tally.value[:, recent]
    reported = (rows[:, -2:] > 0).all(axis=1)
    if method.value and (share := float((rows[:, -1] > 0).sum() / max((rows[:, -2] > 0).sum(), 1))) < 0.5:
        return share
    # Nine monthly rows, where every year has had twelve.
    own = rows[reported]
    if (
        method.value
        and len(own)
        and ((np.ptp(own[:, :-1], axis=1) == 0) & (own[:, -1] < own[:, -2])).mean() > 0.8
    ):
        return float(own[:, -1].sum() / own[:, -2].sum())
    if method.measure == "average":
        return None
    sizes = np.nansum(values[~np.isnan(values[:, -2:]).any(axis=1) | (not method.value)], axis=0)
    return float(sizes[-1] / sizes[-2]) if _is_sudden(sizes, counted=method.measure == "count") else None


def _is_sudden(sizes: Floats, *, counted: bool) -> bool:
    """The last must be below all before it, and have fallen twice as far as any of them moved."""
    earlier, last = sizes[:-1][sizes[:-1] > 0], sizes[-1]
    if sizes[-2] <= 0 or last < 0 or (counted and sizes[-2] - last < 3 * np.sqrt(sizes[-2] + last)):
        return False
    if len(earlier) < 3:
        return bool(last < HALVED * earlier.min())
    usual = np.quantile(np.abs(np.diff(np.log(earlier))), 0.75)
    return bool(last < SUDDEN * earlier.min() and last < sizes[-2] * np.exp(-2 * usual))
