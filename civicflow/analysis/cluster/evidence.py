"""The rows that count as evidence of groups, with everything undone that could fake a gap between them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.proposals import PROPOSERS
from civicflow.analysis.cluster.scaling import scaled
from civicflow.analysis.cluster.separation import Separations, measure_separations, smallest_group, unrounded
from civicflow.analysis.cluster.space import Space
from civicflow.analysis.methods.arrays import (
    SMALL_SAMPLE,
    Floats,
    Labels,
    Mask,
    as_points,
    distinct_rows,
    sample_rows,
)

FEWEST_COMPLETE = 30
TOGETHER = 0.8
"""Parts keep an entity's rows together if one row and the next part under this share as often as
by chance."""
MOST_DIMENSIONS = 100
"""Gaps in a wider table are measured on this many of its first components."""


@dataclass(frozen=True)
class SplitEvidence:
    """The sample of fitted rows on which splits are proposed and tested."""

    space: Space
    rows: Labels
    """Their positions in the space."""
    columns: Floats
    """Their scaled columns."""
    smooth: Floats
    """The same, less the heaps that rounding and filling make."""
    complete: Mask
    """Which rows have no filled number, and few filled categories."""
    axes: Floats | None
    """The components on which gaps are measured, or None for the columns themselves."""
    categories: list[Labels]
    """Sets of indicators. Each gap is measured without the set that adds most to it."""
    smallest: int
    """Fewer rows than this are not a group."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Mask | Labels) -> Self:
        parts = {name: getattr(self, name)[which] for name in ("rows", "columns", "smooth", "complete")}
        return replace(self, **parts)

    @cached_property
    def points(self) -> Floats:
        return self.project(self.columns)

    @cached_property
    def smooth_points(self) -> Floats:
        return self.project(self.smooth)

    def project(self, columns: Floats) -> Floats:
        return as_points(columns if self.axes is None else columns @ self.axes)

    def propose(self, method: str, ks: list[int], starts: int, seed: int = 0) -> dict[int, Labels]:
        proposer = PROPOSERS[method]
        points = self.smooth_points if proposer.smooth else self.points
        return proposer.propose(points, [k for k in ks if k <= proposer.most_parts], starts, seed)

    def tested(self, labels: Labels) -> Mask:
        """Choose the rows on which to measure the gaps between these parts.

        They are the complete rows, unless that would leave too little of some part. If the parts tend to keep
        an entity's rows together, only one of those rows counts.
        """
        sizes = np.bincount(labels)
        enough = (4 * np.bincount(labels[self.complete], minlength=len(sizes)) >= sizes).all()
        tested = self.complete | (not enough or self.complete.sum() < FEWEST_COMPLETE)
        if (repeats := self.space.repeats).entities is None:
            return tested
        rows = np.random.default_rng(0).permutation(np.flatnonzero(tested))
        entities = repeats.entities[self.rows[rows]]
        order = np.lexsort(
            [entities] if repeats.times is None else [repeats.times[self.rows[rows]], entities]
        )
        same = np.diff(entities[order]) == 0
        parted = np.count_nonzero(np.diff(labels[rows[order]])[same])
        if parted >= TOGETHER * same.sum() * (1 - ((sizes / len(self)) ** 2).sum()):
            return tested
        return np.isin(np.arange(len(self)), rows[np.unique(entities, return_index=True)[1]])

    def separations(self, labels: Labels, k: int) -> Separations:
        rows = self.tested(labels)
        return measure_separations(self.smooth_points[rows], labels[rows], k, self.smallest, self.categories)


def gather_evidence(space: Space, most_clusters: int, *, in_any_order: bool = False) -> SplitEvidence:
    """Take a sample of the fitted rows. It draws on no seed of the user's, so no seed can change a verdict.

    With `in_any_order` the rows are first sorted by their values, so that their order changes nothing either.
    """
    rows = np.flatnonzero(space.fitted)
    if in_any_order:
        direction = np.random.default_rng(0).random(space.filled.shape[1])
        rows = rows[np.argsort((space.filled.to_numpy()[rows] * direction).sum(axis=1), kind="stable")]
    rows = rows[sample_rows(len(rows), SMALL_SAMPLE)]
    rows = rows[_without_copies(space.filled.iloc[rows], most_clusters)]
    fewer = space.pca.components < len(space.pca.variance) or space.columns.shape[1] > MOST_DIMENSIONS
    categories = [block for block in space.blocks if space.given.columns[block[0]] in space.levels]
    if categories and not space.categorical:
        # Beside measurements, a flag is often cut from one of them, and would open a gap where it was cut.
        categories = [np.concatenate(categories)]
    missing = space.given.iloc[rows].isna().to_numpy()
    # A category that is drawn at random only blurs a gap, so a row may lack a few.
    shares = [
        1 / len(block) if space.categorical and space.given.columns[place] in space.levels else np.inf
        for block in space.blocks
        for place in block
    ]
    return SplitEvidence(
        space,
        rows,
        space.columns[rows],
        scaled(_without_heaps(space, rows), space.scales).to_numpy(),
        np.where(missing, shares, 0).sum(axis=1) <= len(categories) / 8,
        np.array(list(space.pca.loadings.values()))[:, :MOST_DIMENSIONS] if fewer else None,
        [] if fewer else categories,
        smallest_group(len(rows)),
    )


def _without_copies(values: pd.DataFrame, most_clusters: int) -> Labels:
    """Keep all rows, or one of each where the table repeats its records.

    Copies would make every chance gap look certain. Rows of ratings are often equal without being copies, but
    then no column comes near to telling the distinct rows apart.
    """
    first, place = distinct_rows(as_points(values))
    repeated = len(first) > 2 * most_clusters and np.median(np.bincount(place)) > 1
    if repeated and values.shape[1] > 1 and values.nunique().max() >= 0.8 * len(first):
        return np.sort(first)
    return np.arange(len(values))


def _without_heaps(space: Space, rows: Labels) -> pd.DataFrame:
    """Give each filled cell any value in its column's usual range, and spread values over their rounding."""
    rng = np.random.default_rng(0)
    columns = {}
    for name, cells in space.filled.iloc[rows].items():
        values, given = cells.to_numpy(copy=True), space.given[name].iloc[rows].notna().to_numpy()
        if given.any() and name in space.levels:
            values[~given] = rng.choice(values[given], (~given).sum())
        elif given.any():
            low, high = np.quantile(values[given], [0.05, 0.95])
            values[~given] = rng.uniform(low, high, (~given).sum())
        columns[name] = unrounded(values, rng)
    return pd.DataFrame(columns)
