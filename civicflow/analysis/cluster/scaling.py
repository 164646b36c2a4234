"""How each column is put on a common scale, and which rows are too extreme to shape the clusters.

Standardising gives k-means three ways to go wrong, and `auto_scale` has a rule for each: a few large amounts
hold all of a column's variance; a value that few rows have becomes an outlier, and so a cluster; and a column
that does hold groups is shrunk by the very gaps between them, until a column of noise outweighs it.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.result import ColumnScale, Level
from civicflow.analysis.cluster.separation import (
    EVERY_GAP,
    LONE_GAP,
    WIDE,
    separation_on_line,
    smallest_group,
    unrounded,
)
from civicflow.analysis.codes import is_plain_measurement
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Floats, sample_rows
from civicflow.analysis.methods.kmeans import kmeans_sweep

HEAVY_TAIL, HEAVY_TAILS = 3, 10
"""Amounts of one sign, or of both, are heavy-tailed when the largest ordinary one is this many times the
median. The ratio is 2 for evenly spread amounts, and 3.4 for a bell around zero."""
FEWEST_AMOUNTS = 10
"""A column with fewer distinct values is a count or a rating."""
RESIDUE = 1e-10
"""An amount this much smaller than the large ones is a zero that arithmetic has left a trace of."""
MOST_PEAKS = 10
RARE_VALUE = 0.05
"""With scale auto, a value of a category that fewer rows have weighs no more than one with this share."""
MOST_WEIGHT = 8
"""How many times its standardised weight a column may get, lest it silence all the others."""
FAR, LEAST_DISTANCE = 2, 6
"""An extreme row lies FAR times as far out as all but a few, and at least so many standard deviations."""


@dataclass(frozen=True)
class Peaks:
    """The groups that one column falls into by itself."""

    count: int
    spread: float
    separation: float = 0
    cuts: tuple[float, ...] = ()
    """The values at which one peak ends and the next begins."""


def scaled(values: pd.DataFrame, scales: dict[str, ColumnScale]) -> pd.DataFrame:
    """Put each column on its scale."""
    columns = {
        name: (log_scaled(values[name].to_numpy(), scale.logarithm_from) - scale.centre) / scale.unit
        for name, scale in scales.items()
    }
    return pd.DataFrame(columns, values.index)


def few(rows: int) -> int:
    """Say how many rows are "a few": 2%, but at least five, and at most a tenth."""
    return min(max(5, rows // 50), rows // 10)


def is_count(values: Floats) -> bool:
    """Say whether all but a few of these repeat a handful of values, as counts and ratings do."""
    ordinary = np.sort(values)[few(len(values)) : len(values) - few(len(values))]
    return bool(np.count_nonzero(np.diff(ordinary)) + 1 < min(FEWEST_AMOUNTS, len(ordinary) / 2))


def auto_scale(name: str, values: Floats, *, named: bool = False) -> ColumnScale:
    """Scale one column. Unless the user `named` it, its peaks count only if it is plainly a measurement."""
    bend = logarithm_from(values)
    column = log_scaled(values, bend)
    steps = rare_steps(column)
    if steps is not None:
        unit = float(np.sqrt(np.mean(steps**2))) if len(steps) else 1.0
        return ColumnScale(float(column.mean()), unit, bend, same_share=1 - len(steps) / len(column))
    peaks = _peaks(column)
    if bend and (plain := _peaks(values)).separation > peaks.separation:
        # What looked like a tail is a group of its own.
        bend, column, peaks = None, values, plain
    if peaks.cuts and not named:
        places = np.searchsorted(peaks.cuts, column)
        if not is_plain_measurement(
            pd.Series(values, name=name), [column[places == place] for place in np.unique(places)]
        ):
            peaks = Peaks(1, float(column.std(ddof=1)))
    unit = max(peaks.spread, float(column.std(ddof=1)) / MOST_WEIGHT)
    return ColumnScale(float(column.mean()), unit, bend, peaks=peaks.count)


def category_scales(
    indicators: pd.DataFrame, levels: dict[str, Level], *, cap_rare: bool
) -> dict[str, ColumnScale]:
    """Weigh indicators as MCA and FAMD do: each is divided by the root of its share (Pagès 2004).

    A category's one indicator stands for both of its values, which comes to standardising it.
    """
    rows, counts = len(indicators), Counter(level.column for level in levels.values())
    least = RARE_VALUE if cap_rare else 1 / rows
    scales = {}
    for name, centre in indicators.mean().items():
        share = np.clip(centre, least, 1 - least)
        variance = share if counts[levels[name].column] > 1 else share * (1 - share)
        scales[name] = ColumnScale(float(centre), float(np.sqrt(variance * rows / (rows - 1))))
    return scales


def logarithm_from(values: Floats) -> float | None:
    """Return where the logarithm of heavy-tailed amounts sets in, or None for other values."""
    sizes = np.sort(np.abs(values[values != 0]))
    sizes = sizes[sizes > RESIDUE * sizes[-1 - few(len(sizes))]] if len(sizes) else sizes
    if len(sizes) < FEWEST_AMOUNTS or is_count(sizes):
        return None
    minority, majority = sorted([(values < 0).sum(), (values > 0).sum()])
    heavy = HEAVY_TAILS if minority > few(len(sizes)) else HEAVY_TAIL
    if sizes[-1 - few(len(sizes))] <= heavy * np.median(sizes):
        return None
    # log(1 + x) would depend on the currency, and open a gap between zero and the smallest amount.
    # Zeros share the linear part instead, with about as many amounts as there are zeros.
    return float(np.quantile(sizes, np.clip(1 - majority / len(values), 0.02, 0.5)))


def log_scaled(values: Floats, logarithm_from: float | None) -> Floats:
    """Take the logarithm, if there is one, in a form that is linear near zero and keeps the sign."""
    return values if logarithm_from is None else np.arcsinh(values / logarithm_from)


def rare_steps(values: Floats) -> Floats | None:
    """Return how far each other value is from one that fills half of the column, if one does."""
    middle = np.quantile(values, 0.5, method="lower")
    steps: Floats = np.abs(values[values != middle] - middle)
    return steps if len(steps) <= len(values) / 2 else None


def _peaks(values: Floats) -> Peaks:
    """Find the most peaks, each with 5% of the rows or more, that wide and certain gaps lie between."""
    one = Peaks(1, float(values.std(ddof=1)))
    sample = np.sort(values)[sample_rows(len(values), SMALL_SAMPLE)]
    counts = np.unique_counts(sample).counts
    # Values that pile up at a floor or a ceiling have no spread of their own to go by.
    if len(counts) < FEWEST_AMOUNTS or counts[[0, -1]].max() > max(2, len(sample) / 20):
        return one
    line = np.sort(unrounded(sample, np.random.default_rng(0)))
    smallest = max(smallest_group(len(line)), len(line) // 20)
    fits = kmeans_sweep(line[:, None], range(2, min(MOST_PEAKS, len(line) // smallest) + 1), starts=1)
    for k, fit in reversed(fits.items()):
        edges = [0, *(np.flatnonzero(np.diff(fit.labels)) + 1), len(line)]
        if np.diff(edges).min() < smallest:
            continue
        gaps = [
            separation_on_line(line[start:end], cut - start, smallest)
            for (start, cut), (_, end) in pairwise(pairwise(edges))
        ]
        separation, strengths = min(gap.separation for gap in gaps), [gap.strength for gap in gaps]
        if separation >= WIDE and min(strengths) >= EVERY_GAP and max(strengths) >= LONE_GAP:
            return Peaks(
                k, float(np.sqrt(fit.inertia / (len(line) - k))), separation, tuple(line[edges[1:-1]])
            )
    return one


def extreme_rows(values: pd.DataFrame) -> pd.Series:
    """Name, for each row that is extreme in one column or overall, the column where it is most so."""
    scores = pd.DataFrame(
        {name: _distances(cells.to_numpy()) for name, cells in values.items()}, values.index
    )
    overall = np.sqrt((scores**2).sum(axis="columns"))
    most = few(len(values))
    distances = np.column_stack([scores, overall])
    ordinary = np.partition(distances, -1 - most, axis=0)[-1 - most]
    extreme = (distances > np.maximum(FAR * ordinary, LEAST_DISTANCE)).any(axis=1)
    return scores.loc[overall[extreme].nlargest(most).index.sort_values()].idxmax(axis="columns")


def _distances(cells: Floats) -> Floats:
    """Measure how far each cell is from the centre, on a scale that the few extremes have no part in."""
    present = ~np.isnan(cells)
    column = log_scaled(cells, logarithm_from(cells[present]))
    ordered = np.sort(column[present])
    if (steps := rare_steps(ordered)) is not None:
        centre, unit = np.median(ordered), np.median(steps) if len(steps) else 1
    else:
        ordinary = ordered.clip(ordered[few(len(ordered))], ordered[-1 - few(len(ordered))])
        centre, unit = ordinary.mean(), ordinary.std(ddof=1)
    return np.where(present, np.abs(column - centre) / unit, 0)
