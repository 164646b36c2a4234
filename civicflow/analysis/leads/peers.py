"""Finds a column's usual value and spread among each row's peers, from quantiles, which resist extremes."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels

Deviation = Callable[[Floats, Floats], Floats]
"""A deviation says how far values lie from their medians."""

FEWEST = 8
"""Nothing is compared with fewer values than this, its own included."""
CHANCE = 0.05
TAILS = {0.75: 0, 0.9: 16, 0.975: 400}
"""A spread is read from these quantiles, each of which needs so many values."""
SHARES = np.array([0.5, *TAILS, *(1 - share for share in TAILS)])
SIZES = {0.5: 0, 0.8: 15, 0.9: 30}
"""These are the same for the sizes of deviations, whatever their side."""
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
        # The sets of all levels are numbered in one run. A row takes its closest set that is large enough.
        self._set = np.zeros(len(self.rows), np.intp)
        counts, quantiles = (
            [np.array([len(self.rows)])],
            [_quantiles(self.values, np.array([len(self.rows)]))],
        )
        for sets in levels[1:]:
            own = sets.take(self.rows) + 1 if sets.max() >= 0 else sets[:0]
            start, sizes = sum(map(len, counts)), np.bincount(own, minlength=1)
            counts.append(sizes)
            quantiles.append(_quantiles(self.values.take(own.argsort(kind="stable")), sizes))
            if (enough := np.append(False, sizes[1:] >= FEWEST)).any():
                np.add(own, start, self._set, where=enough.take(own), dtype=np.intp)
        self._counts, self._quantiles = np.concatenate(counts), np.hstack(quantiles)
        self.level = np.repeat(range(len(levels)), list(map(len, counts))).take(self._set)
        self.count, self.median = self._counts.take(self._set), self._quantiles[0].take(self._set)

    def total(self, values: Floats) -> Floats:
        """Add up another column over each value's peers."""
        own = values.take(self.rows)
        sums = [np.bincount(sets.take(self.rows) + 1, own, 1) for sets in self._levels[1:]]
        totals: Floats = np.concatenate([[own.sum()], *sums]).take(self._set)
        return totals

    def spread(self, deviation: Deviation, deviations: Floats) -> Floats:
        """Return, for each value, the standard deviation that its peers' quantiles imply on its side.

        `deviations` are those of the values from their medians.
        """
        used = np.bincount(self._set, minlength=len(self._counts)) > 0
        counts, own = self._counts[used], (used.cumsum() - 1).take(self._set)
        tails = deviation(self._quantiles[1:, used], self._quantiles[0, used])
        sides = np.stack([_widest(side, counts) for side in np.split(tails, 2)])
        pooled = spreads(deviations)[:, None]
        variances = (counts * sides**2 + POOLED_WEIGHT * pooled**2) / (counts + POOLED_WEIGHT)
        variances *= 1 + np.pi / 2 / counts  # The median is an estimate too.
        spread: Floats = np.sqrt(variances).take(own + len(counts) * (deviations < 0))
        return spread

    def as_normal(self, t: Floats) -> Floats:
        """Turn distances in estimated spreads into normal deviates, so few peers give little certainty."""
        return _as_normal(t, EFFICIENCY * np.minimum(self.count + POOLED_WEIGHT, len(self.rows)))


def by_size(deviations: Floats, sizes: Floats, least: float) -> Floats:
    """Turn deviations into normal deviates, each by the spread among rows of about its size.

    A small town's rate swings further than a city's, so each is judged among its like.
    """
    bands = np.clip(len(sizes) // ROWS_IN_A_BAND, 1, MOST_BANDS)
    edges = np.unique(_quantiles(np.sort(sizes), np.array([len(sizes)]), np.arange(1, bands) / bands))
    band = edges.searchsorted(sizes).astype(np.int8)
    counts = np.bincount(band)
    parts = np.split(np.abs(deviations).take(band.argsort(kind="stable")), counts.cumsum()[:-1])
    readings = _quantiles(np.concatenate([np.sort(part) for part in parts]), counts, np.array([*SIZES]))
    normal = np.array([[NormalDist().inv_cdf((1 + share) / 2)] for share in SIZES])
    spread = (readings / normal * (counts >= np.array([*SIZES.values()])[:, None])).max(axis=0)
    return _as_normal(
        deviations / spread.clip(least).take(band), 2 * EFFICIENCY * counts.astype(float).take(band)
    )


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
    tails = _quantiles(np.sort(deviations), np.array([len(deviations)]))[1:]
    return np.concatenate([_widest(side, np.array([len(deviations)])) for side in np.split(tails, 2)])


def bar(comparisons: int) -> float:
    """Return the deviate that chance passes in one table of twenty, in so many tries (Bonferroni)."""
    return -NormalDist().inv_cdf(CHANCE / 2 / max(comparisons, 1))


def _quantiles(ordered: Floats, counts: Labels, shares: Floats = SHARES) -> Floats:
    """Return a column of quantiles for each set. The sets stand one after another, each in rising order."""
    if not len(ordered):
        return np.zeros((len(shares), len(counts)))
    places = (counts.cumsum() - counts + shares[:, None] * (counts - 1)).clip(0)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    quantiles: Floats = below + (above - below) * (places % 1)
    return quantiles


def _widest(tails: Floats, counts: Labels) -> Floats:
    """Take the widest reading of the spread, so that a long tail does not pass for many leads."""
    deviates = np.array([[NormalDist().inv_cdf(share)] for share in TAILS])
    usable = counts >= np.array([[needed] for needed in TAILS.values()])
    widest: Floats = (np.abs(tails) / deviates * usable).max(axis=0)
    return widest
