"""Finds a column's usual value and spread among each row's peers, from quantiles, which resist extremes."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
import pandas as pd

from civicflow.analysis.methods.arrays import Floats, Labels

Deviation = Callable[[Floats, Floats], Floats]
"""A deviation says how far values lie from their medians."""

FEWEST = 8
"""Nothing is compared with fewer values than this, its own included."""
CHANCE = 0.05
TAILS = {0.75: 0, 0.9: 16, 0.975: 400}
"""A spread is read from these quantiles, each of which needs so many values."""
POOLED_WEIGHT = 20
"""A group's spread is drawn towards that of all groups, which counts as so many of its values."""
EFFICIENCY = 0.4
"""A spread from one side's quantiles is about as sure as a standard deviation of this share of the values."""
COMMON_ZEROS = 0.05
"""Where zero is this common it means "none", and only the other values are compared."""
ROWS_IN_A_BAND, MOST_BANDS = 200, 100


class Peers:
    """This finds each value's closest peers in one column. Rows without a value are in no array."""

    def __init__(self, values: Floats, levels: list[Labels]) -> None:
        self.rows = np.flatnonzero(~np.isnan(values))
        self.rows = self.rows[values[self.rows].argsort()]
        self.values, self._levels = values[self.rows], levels
        self._set = np.zeros(len(self.rows), np.int64)
        counts, quantiles, start = [], [], 0
        for level, sets in enumerate(levels):
            own = sets[self.rows] + 1
            counts.append(np.bincount(own, minlength=1))
            quantiles.append(_quantiles(self.values, own, counts[-1]))
            enough = counts[-1] >= (FEWEST if level else 0)
            enough[0] = False
            self._set = np.where(enough[own], np.add(own, start, dtype=np.int64), self._set)
            start += len(enough)
        self._counts, self._quantiles = np.concatenate(counts), np.hstack(quantiles)
        self.level = np.repeat(range(len(levels)), list(map(len, counts)))[self._set]
        self.count, self.median = self._counts[self._set], self._quantiles[0, self._set]

    def total(self, values: Floats) -> Floats:
        """Add up another column over each value's peers."""
        totals = np.zeros(len(self.rows))
        for level, sets in enumerate(self._levels):
            own = sets[self.rows].astype(np.int64) + 1
            totals = np.where(self.level == level, np.bincount(own, values[self.rows])[own], totals)
        return totals

    def spread(self, deviation: Deviation) -> Floats:
        """Return, for each value, the standard deviation that its peers' quantiles imply on its side."""
        used = np.bincount(self._set, minlength=len(self._counts)) > 0
        counts, own = self._counts[used], (used.cumsum() - 1)[self._set]
        tails = deviation(self._quantiles[1:, used], self._quantiles[0, used])
        sides = np.stack([_widest(side, counts) for side in np.split(tails, 2)])
        deviations = deviation(self.values, self.median)
        pooled = spreads(deviations)[:, None]
        variances = (counts * sides**2 + POOLED_WEIGHT * pooled**2) / (counts + POOLED_WEIGHT)
        variances *= 1 + np.pi / 2 / counts  # The median is an estimate too.
        spread: Floats = np.sqrt(variances)[(deviations < 0).astype(int), own]
        return spread

    def as_normal(self, t: Floats) -> Floats:
        """Turn distances in estimated spreads into normal deviates, so few peers give little certainty."""
        return _as_normal(t, EFFICIENCY * np.minimum(self.count + POOLED_WEIGHT, len(self.rows)))


def by_size(deviations: Floats, sizes: Floats, least: float) -> Floats:
    """Turn deviations into normal deviates, each by the spread among rows of about its size.

    A small town's rate swings further than a city's, so each is judged among its like.
    """
    bands = np.clip(len(sizes) // ROWS_IN_A_BAND, 1, MOST_BANDS)
    edges = np.unique(np.quantile(sizes, np.arange(1, bands) / bands))
    banded = pd.Series(np.abs(deviations)).groupby(edges.searchsorted(sizes))
    count = banded.transform("size").to_numpy()
    readings = [
        banded.transform("quantile", share).to_numpy()
        / NormalDist().inv_cdf((1 + share) / 2)
        * (count >= needed)
        for share, needed in ((0.5, 0), (0.8, 15), (0.9, 30))
    ]
    return _as_normal(deviations / np.maximum(np.max(readings, axis=0), least), 2 * EFFICIENCY * count)


def share_angle(shares: Floats) -> Floats:
    """Return the arcsine of shares, on which chance moves any share of n things by 1 / sqrt(n)."""
    angles: Floats = 2 * np.arcsin(np.sqrt(shares.clip(0, 1)))
    return angles


def _as_normal(t: Floats, freedom: Floats) -> Floats:
    """Turn Student's t into the normal deviate that is as rare (Wallace 1959)."""
    size = np.sqrt(freedom * np.log1p(t.clip(-1e100, 1e100) ** 2 / freedom))
    normal: Floats = np.sign(t) * size * (8 * freedom + 1) / (8 * freedom + 3)
    return normal


def spreads(deviations: Floats) -> Floats:
    """Return the spread above the median, and that below it."""
    tails = np.quantile(deviations, [*TAILS, *(1 - share for share in TAILS)])[:, None]
    return np.concatenate([_widest(side, np.array([len(deviations)])) for side in np.split(tails, 2)])


def bar(comparisons: int) -> float:
    """Return the deviate that chance passes in one table of twenty, in so many tries (Bonferroni)."""
    return -NormalDist().inv_cdf(CHANCE / 2 / max(comparisons, 1))


def _quantiles(rising: Floats, sets: Labels, counts: Labels) -> Floats:
    """Return each set's median, upper tails and lower tails. Set 0 holds the rows that are in no set."""
    shares = np.array([0.5, *TAILS, *(1 - share for share in TAILS)])[:, None]
    if len(counts) == 1:
        return np.zeros_like(shares)
    ordered = rising[sets.argsort(kind="stable")]
    places = (counts.cumsum() - counts + shares * (counts - 1)).clip(0)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    quantiles: Floats = below + (above - below) * (places % 1)
    return quantiles


def _widest(tails: Floats, counts: Labels) -> Floats:
    """Take the widest reading of the spread, so that a long tail does not pass for many leads."""
    deviates = np.array([[NormalDist().inv_cdf(share)] for share in TAILS])
    usable = counts >= np.array([[needed] for needed in TAILS.values()])
    widest: Floats = (np.abs(tails) / deviates * usable).max(axis=0)
    return widest
