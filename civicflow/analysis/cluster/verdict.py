"""How many clusters a table has, and whether they are real."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.result import STABLE, UNSTABLE, Grade, NoGroupsTest
from civicflow.analysis.cluster.scales import scaled
from civicflow.analysis.cluster.separation import (
    BEST_GAP,
    EVERY_GAP,
    LONE_GAP,
    WIDE,
    Separations,
    against_no_groups,
    gaps_between,
    smallest_group,
    unrounded,
)
from civicflow.analysis.cluster.space import Space, place
from civicflow.analysis.methods.arrays import (
    SMALL_SAMPLE,
    Floats,
    Labels,
    as_points,
    distinct_rows,
    sample_rows,
)
from civicflow.analysis.methods.kmeans import kmeans_sweep
from civicflow.analysis.methods.silhouette import silhouettes
from civicflow.analysis.methods.threads import spread

SIGNIFICANT = 0.02
FEWEST_COMPLETE = 30
AS_GOOD = 0.02
"""Silhouettes this close are as good as each other, and the split with fewer parts is easier to use."""
MOST_COLUMNS = 100
"""Gaps in a wider table are measured on this many of its first components."""


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    reason: str
    k: int
    test: NoGroupsTest | None
    """None if fewer than two clusters are large enough to test."""
    stability: list[float | None]
    """For each cluster."""


class Evidence:
    """The evidence on each k-means partition of a table's fitted rows, or of a sample of them."""

    def __init__(self, space: Space, labelings: Mapping[int, Labels], seed: int) -> None:
        self.rows = sample_rows(int(space.fitted.sum()), SMALL_SAMPLE, seed)
        sampled = np.flatnonzero(space.fitted)[self.rows]
        counted = _without_copies(space.filled.iloc[sampled], max(labelings))
        places = sampled[counted]
        self._points = space.points[places]
        self._smooth = _without_heaps(space, places, seed)
        self._complete = space.given.iloc[places].notna().all(axis="columns").to_numpy()
        self._labels = {k: labels[self.rows[counted]] for k, labels in labelings.items()}
        self._seed = seed
        self._verdicts: dict[int, Verdict] = {}
        self.gaps = {k: gaps_between(*self._tested(k), k) for k in labelings}

    def best(self) -> Verdict:
        """The most clusters that all stand apart; else the fewest that show a gap; else the best split."""
        apart = [k for k in sorted(self.gaps, reverse=True) if _all_apart(self.gaps[k])]
        divided = [k for k in sorted(self.gaps) if _divided(self.gaps[k])]
        for grade, candidates in (("clear", apart), ("weak", apart + divided)):
            for k in candidates:
                if self._verdict(k).grade == grade:
                    return self._verdict(k)
        return self._verdict(self._best_split())

    def on(self, k: int) -> Verdict:
        """The verdict on a k of the user's choice. It is never `none` if the table has groups at another."""
        verdict, best = self._verdict(k), self.best()
        if verdict.grade == "none" and best.grade != "none":
            reason = f"These {k} clusters do not stand apart, though the table has a gap at k = {best.k}."
            return replace(verdict, grade="weak", reason=reason)
        return verdict

    def _tested(self, k: int) -> tuple[Floats, Labels]:
        """The rows that have no filled cell, unless that would leave too little of some cluster."""
        labels, complete = self._labels[k], self._complete
        enough = 4 * np.bincount(labels[complete], minlength=k) >= np.bincount(labels, minlength=k)
        rows = complete if enough.all() and complete.sum() >= FEWEST_COMPLETE else slice(None)
        return self._smooth[rows], labels[rows]

    def _best_split(self) -> int:
        """By silhouette, which is highest for a split that cuts off an outlier; so those come last."""
        ks = (
            [k for k, gaps in self.gaps.items() if gaps.narrowest]
            or [k for k, gaps in self.gaps.items() if gaps.divide]
            or list(self.gaps)
        )
        scores = np.nan_to_num(silhouettes(self._points, [self._labels[k] for k in ks]).mean(axis=1))
        return min(k for k, score in zip(ks, scores, strict=True) if score >= scores.max() - AS_GOOD)

    def _verdict(self, k: int) -> Verdict:
        if k not in self._verdicts:
            gaps = self.gaps[k]
            claim = attrgetter("narrowest" if _all_apart(gaps) else "divide")
            test = against_no_groups(self._tested(k)[0], gaps, claim, self._seed)
            jaccards = stability(self._points, self._labels[k], k, self._seed)
            grade, reason = self._grade(gaps, test, min(jaccard or 0 for jaccard in jaccards))
            self._verdicts[k] = Verdict(grade, reason, k, test, jaccards)
        return self._verdicts[k]

    def _grade(self, gaps: Separations, test: NoGroupsTest | None, least_stable: float) -> tuple[Grade, str]:
        if test is None:
            least = smallest_group(len(self._points))
            return "none", f"Fewer than two of the parts have the {least} rows that it takes to show a group."
        apart = f"{test.separation:.1f} standard deviations apart"
        wide = test.separation >= WIDE
        if test.p > SIGNIFICANT or not (_all_apart(gaps) or _divided(gaps)):
            if wide:
                return "none", f"Some parts lie {apart}, but with so few rows in them that may be chance."
            return "none", (
                f"No gap divides the rows: the parts lie {apart}, and slices of one even cloud do as well "
                f"(typically {test.by_chance:.1f})."
            )
        if not _all_apart(gaps):
            some = f"Some clusters lie {apart}" if wide else "The rows thin out between some clusters"
            return (
                "weak",
                f"{some}, but others touch{'' if gaps.narrowest else ' or are too small to be groups'}.",
            )
        if not wide:
            return "weak", f"The rows thin out between the clusters, but the nearest overlap, at {apart}."
        if least_stable < STABLE:
            return "weak", (
                f"The clusters lie at least {apart}, but not all of them come back when the rows are "
                f"resampled (stability {least_stable:.2f}, where {STABLE} is stable)."
            )
        return "clear", (
            f"The clusters lie at least {apart}, against {test.by_chance:.1f} for slices of one even cloud, "
            f"and each comes back when the rows are resampled (stability at least {least_stable:.2f})."
        )


def _without_copies(values: pd.DataFrame, most_clusters: int) -> Labels:
    """The rows that count as evidence: all, or one of each where the table repeats its records.

    Copies would make every chance gap look certain. Rows of ratings are often equal without being copies, but
    then no column comes near to telling the distinct rows apart.
    """
    first, place = distinct_rows(as_points(values))
    repeated = len(first) > 2 * most_clusters and np.median(np.bincount(place)) > 1
    if repeated and values.shape[1] > 1 and values.nunique().max() >= 0.8 * len(first):
        return np.sort(first)
    return np.arange(len(values))


def _without_heaps(space: Space, places: Labels, seed: int) -> Floats:
    """These rows as points, less the heaps that rounding and filling make, which could pass for groups.

    A filled cell takes any value in its column's usual range, and values spread over their rounding step.
    """
    rng = np.random.default_rng(seed)
    columns = {}
    for name, cells in space.filled.iloc[places].items():
        values, given = cells.to_numpy(copy=True), space.given[name].iloc[places].notna().to_numpy()
        if given.any():
            low, high = np.quantile(values[given], [0.05, 0.95])
            values[~given] = rng.uniform(low, high, (~given).sum())
        columns[name] = unrounded(values, rng)
    smooth = scaled(pd.DataFrame(columns), space.scales)
    wide = space.pca.components > MOST_COLUMNS
    return space.pca.scores(smooth)[:, :MOST_COLUMNS] if wide else place(smooth, space.pca)


def _all_apart(gaps: Separations) -> bool:
    narrowest, divide = gaps.narrowest, gaps.divide
    return bool(narrowest and divide and narrowest.strength >= EVERY_GAP and divide.strength >= BEST_GAP)


def _divided(gaps: Separations) -> bool:
    return bool(gaps.divide and gaps.divide.strength >= LONE_GAP)


RESAMPLES = 50
STARTS = 3


def stability(points: Floats, labels: Labels, k: int, seed: int) -> list[float | None]:
    """Each cluster's mean Jaccard likeness to its best match, in k-means of bootstrap resamples."""

    def likeness(resample: int) -> Floats:
        drawn = np.random.default_rng([seed, resample]).integers(len(points), size=len(points))
        rows, first = np.unique(drawn, return_index=True)
        fit = kmeans_sweep(points[drawn], [k], starts=STARTS, seed=resample).get(k)
        if fit is None:
            return np.full(k, np.nan)
        shared = np.bincount(labels[rows] * k + fit.labels[first], minlength=k * k).reshape(k, k)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        return np.where(shared.any(axis=1), (shared / np.maximum(either, 1)).max(axis=1), np.nan)

    found = np.array(spread(likeness, range(RESAMPLES), work=30 * RESAMPLES * points.size * k))
    drawn = [column[~np.isnan(column)] for column in found.T]
    return [float(column.mean()) if len(column) else None for column in drawn]


def rating(jaccard: float | None) -> str:
    if jaccard is None:
        return "not measured"
    return "stable" if jaccard >= STABLE else "doubtful" if jaccard >= UNSTABLE else "not stable"
