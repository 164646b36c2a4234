"""Works out what chance alone can do to counts and averages, for all places at once."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from civicflow.analysis.methods.arrays import Floats, Labels

LEVEL = 0.05
FEWEST_FOR_TREND = 4


def poisson_interval(counts: Floats) -> tuple[Floats, Floats]:
    """Return Garwood's exact 95% limits, as R's poisson.test does. Each distinct count is solved once."""
    places, distinct = pd.factorize(counts.ravel(), use_na_sentinel=False)
    low = np.where(distinct == 0, 0, special.gammaincinv(distinct, LEVEL / 2))
    high = special.gammaincinv(distinct + 1, 1 - LEVEL / 2)
    return low[places].reshape(counts.shape), high[places].reshape(counts.shape)


def mean_interval(means: Floats, errors: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Return Student's 95% limits."""
    places, distinct = pd.factorize(rows.ravel())
    margin = special.stdtrit(distinct - 1, 1 - LEVEL / 2)[places].reshape(rows.shape) * errors
    return means - margin, means + margin


def rates_differ(count: ArrayLike, base: ArrayLike, other: ArrayLike, other_base: ArrayLike) -> Floats:
    """Return the p-value of R's two-sample poisson.test: the chance of a split no likelier than this one."""
    total, share = np.add(count, other), np.divide(base, np.add(base, other_base))
    seen, total, share = np.broadcast_arrays(*map(np.atleast_1d, (count, total, share)))
    above = seen > total * share  # Mirrored, so that the split seen is always in the lower tail.
    seen, share = np.where(above, total - seen, seen), np.where(above, 1 - share, share)

    def likelihood(split: Floats, pairs: Labels | slice) -> Floats:
        rest, chance = total[pairs] - split, share[pairs]
        ways = -special.gammaln(split + 1) - special.gammaln(rest + 1)
        return np.asarray(ways + special.xlogy(split, chance) + special.xlog1py(rest, -chance))

    # Bisection finds where the upper tail becomes as unlikely. That is under twice as far from the mean.
    limit, start = likelihood(seen, slice(None)) + 1e-7, np.ceil(total * share)
    end = np.minimum(3 * start - 2 * seen + 2, total + 1.0)
    while len(pairs := np.flatnonzero(start < end)):
        middle = (start[pairs] + end[pairs]) // 2
        rare = likelihood(middle, pairs) <= limit[pairs]
        start[pairs[~rare]], end[pairs[rare]] = middle[~rare] + 1, middle[rare]
    upper = np.where(end > total, 0, special.betainc(end, total - end + 1, share))
    lower = special.betainc(total - seen, seen + 1, 1 - share)
    return np.asarray(np.where(seen >= total * share, 1, np.minimum(lower + upper, 1)))


def means_differ(gap: Floats, error: Floats, rows: Floats, other_error: Floats, other_rows: Floats) -> Floats:
    """Return the p-value of Welch's test."""
    variance = error**2 + other_error**2
    freedom = variance**2 / (error**4 / (rows - 1) + other_error**4 / (other_rows - 1))
    chances: Floats = 2 * special.stdtr(freedom, -np.abs(gap) / np.sqrt(variance))
    return np.where(variance == 0, gap == 0, chances)


def beyond_chance(chances: Floats) -> NDArray[np.bool_]:
    """Say which of many p-values stand, by Benjamini and Hochberg's rule. A gap was not tested."""
    ordered = np.sort(chances[~np.isnan(chances)])
    passed = ordered[ordered <= LEVEL * np.arange(1, len(ordered) + 1) / len(ordered)]
    return np.asarray(chances <= passed.max(initial=-1))


def tails(counts: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """Return the chance of so few events or fewer, and of so many or more."""
    return special.pdtr(counts, expected), np.where(counts == 0, 1, special.gammainc(counts, expected))


def usual_counts(expected: Floats, level: float) -> tuple[Floats, Floats]:
    """Return the counts at which each of `tails` is half the level, as smooth curves for a funnel."""
    return special.pdtrik(level / 2, expected), special.pdtrik(1 - level / 2, expected) + 1


def trends(values: Floats, bases: Floats, times: Floats, *, counted: bool) -> tuple[Floats, Floats]:
    """Return each row's growth in a unit of time, and its p-value, by quasi-Poisson regression.

    It is R's glm(value ~ time + offset(log(base)), quasipoisson), but counts never get less than Poisson's
    spread. A row needs four periods, two of them above zero and none below.
    """
    known = ~np.isnan(values)
    fits = (
        (known.sum(axis=1) >= FEWEST_FOR_TREND) & ((values > 0).sum(axis=1) > 1) & ~(values < 0).any(axis=1)
    )
    growth, chance = np.full((2, len(values)), np.nan)
    if not fits.any():
        return growth, chance
    known, span = known[fits], np.ptp(times)
    seen, bases = np.where(known, values[fits], 0), np.where(known, bases[fits], 0)
    time, total, slope = (times - times.mean()) / span, seen.sum(axis=1), np.zeros(len(seen))
    for _ in range(200):  # Newton's method on the slope, with the level profiled out.
        shares = bases * np.exp(slope[:, None] * time)
        shares /= shares.sum(axis=1, keepdims=True)
        middle = shares @ time
        information = total * (shares @ time**2 - middle**2)
        step = ((seen @ time - total * middle) / information).clip(-2, 2)
        slope += step
        if not (np.abs(step) > 1e-9).any():
            break
    fitted, freedom = shares * total[:, None], known.sum(axis=1) - 2
    spread = ((seen - fitted) ** 2 / np.where(known, fitted, 1)).sum(axis=1) / freedom
    error = np.sqrt(np.maximum(spread, 1 if counted else 1e-18 * total) / information)
    growth[fits], chance[fits] = np.expm1(slope / span), 2 * special.stdtr(freedom, -np.abs(slope) / error)
    return growth, chance
