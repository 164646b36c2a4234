"""A column's usual value and spread among each row's peers, from quantiles, which resist extremes."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np
import pandas as pd

from civicflow.analysis.leads.roles import codes
from civicflow.analysis.methods.arrays import Floats, Labels

Deviation = Callable[[Floats, Floats], Floats]
"""How far values lie from their medians."""

FEWEST = 8
"""So many values, the row's own included, are the least that anything is compared with."""
CHANCE = 0.05
TAILS = {0.75: 0, 0.9: 16, 0.975: 400}
"""The quantiles that a spread is read from, each with the number of values that it needs."""
POOLED_WEIGHT = 20
"""A group's spread is drawn towards that of all groups, which counts as so many of its values."""
EFFICIENCY = 0.4
"""A spread from one side's quantiles is about as sure as a standard deviation of this share of the values."""


def peer_levels(cells: pd.DataFrame, group: list[str], years: pd.Series) -> list[Labels]:
    """Ever closer sets of peers: all rows, those of the year, of the group, and of the group in the year."""
    year, grouped = codes(years.to_frame("year")), codes(cells[group])
    both = codes(pd.DataFrame({"year": year, "group": grouped}).where(lambda numbers: numbers >= 0))
    levels = [np.zeros(len(cells), np.int64), year, grouped, both]
    # Small integers stay in the processor's cache, and NumPy sorts them in linear time.
    return [sets.astype(np.min_scalar_type(-sets.max() - 2)) for sets in levels]


class Peers:
    """Each value's closest peers in one column. Rows that have no value are left out of every array."""

    def __init__(self, values: Floats, levels: list[Labels]) -> None:
        self.rows = np.flatnonzero(~np.isnan(values))
        self.rows = self.rows[values[self.rows].argsort()]
        self.values = values[self.rows]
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

    def spread(self, deviation: Deviation) -> Floats:
        """For each value, the standard deviation that its peers' quantiles imply on its side."""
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
        """Distances in estimated spreads, as the normal deviates that are as rare (Wallace 1959)."""
        freedom = EFFICIENCY * np.minimum(self.count + POOLED_WEIGHT, len(self.rows))
        size = np.sqrt(freedom * np.log1p(t.clip(-1e100, 1e100) ** 2 / freedom))
        normal: Floats = np.sign(t) * size * (8 * freedom + 1) / (8 * freedom + 3)
        return normal


def spreads(deviations: Floats) -> Floats:
    """The spread above the median, and that below it."""
    tails = np.quantile(deviations, [*TAILS, *(1 - share for share in TAILS)])[:, None]
    return np.concatenate([_widest(side, np.array([len(deviations)])) for side in np.split(tails, 2)])


def bar(comparisons: int) -> float:
    """The normal deviate that chance passes in one table of twenty, given so many tries (Bonferroni)."""
    return -NormalDist().inv_cdf(CHANCE / 2 / max(comparisons, 1))


def _quantiles(rising: Floats, sets: Labels, counts: Labels) -> Floats:
    """Each set's median, upper tails and lower tails. Set 0 holds the rows that have none."""
    shares = np.array([0.5, *TAILS, *(1 - share for share in TAILS)])[:, None]
    if len(counts) == 1:
        return np.zeros_like(shares)
    ordered = rising[sets.argsort(kind="stable")]
    places = (counts.cumsum() - counts + shares * (counts - 1)).clip(0)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    quantiles: Floats = below + (above - below) * (places % 1)
    return quantiles


def _widest(tails: Floats, counts: Labels) -> Floats:
    """The widest reading wins, so that a long tail does not pass for many leads."""
    deviates = np.array([[NormalDist().inv_cdf(share)] for share in TAILS])
    usable = counts >= np.array([[needed] for needed in TAILS.values()])
    widest: Floats = (np.abs(tails) / deviates * usable).max(axis=0)
    return widest
