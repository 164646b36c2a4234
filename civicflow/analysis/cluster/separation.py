"""How far apart clusters stand, on a scale where one cloud has a known ceiling.

Rows of two clusters are laid along the line that best tells them apart, and cut in two. The *separation* is
twice the distance from the cut to the nearer side's mean, in that side's standard deviations: 6 for two bells
six standard deviations apart, and 2.7 for the halves of one bell.

Wherever a distribution with one peak is cut, its density only falls on one of the two sides. Such a side is
a mixture of uniforms that start at the cut (Khinchine 1938), so its mean is at most sqrt(3) standard
deviations away. No one-peaked shape, however skewed, therefore exceeds `FLAT`, the score of a flat one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels

FLAT = 2 * 3**0.5
WIDE = 4.0
"""Two equal bells this far apart put about one row in fifty on the wrong side of the cut."""
BEYOND_DOUBT = 5.0
"""Parts that all lie this far apart are split in one step. Others are split in two, at the plainest gap."""
EVERY_GAP, ONLY_GAP, BEST_GAP, LONE_GAP = 1.5, 2.0, 2.5, 3.0
"""Each pair of clusters at each k is a chance to see a gap, so gaps must be strong in themselves. Two
clusters stand apart if their gap has the second strength. More do if every gap has the first and one has the
third. A gap among clusters that otherwise touch needs the fourth.
These were set on generated tables, and benchmarks/verdict.py checks them on others."""
FOLDS = 5
LEEWAY = 0.25
"""The cut may move this share of the smaller cluster to the other side, to find the emptiest place."""
SHALLOWEST_DIP = 0.8
"""A cut with more than this share of the density on either side of it lies in no dip worth the name."""


@dataclass(frozen=True)
class Separation:
    """The gap between two clusters: how wide it is, and how certain."""

    separation: float
    strength: float
    """The evidence of two peaks, in standard errors: about 0 for a flat cloud, and less for a bell."""
    cut: float = 0.0
    """Where the line is cut."""
    tails: bool = False
    """Whether the rows thin out towards the ends of the line, as two bells do and a flat cloud does not."""


@dataclass(frozen=True)
class Separations:
    """The gaps between the k clusters of one partition. A cluster too small to be a group has none."""

    k: int
    pairs: dict[tuple[int, int], Separation]

    @property
    def large(self) -> list[int]:
        """The clusters that are large enough to be groups."""
        return sorted({cluster for pair in self.pairs for cluster in pair})

    @property
    def narrowest(self) -> Separation | None:
        """The least separation and strength between any two clusters, provided that all are groups."""
        return _narrowest(list(self.pairs.values())) if len(self.large) == self.k else None

    @property
    def divide(self) -> Separation | None:
        """The plainest gap that parts some clusters from all the rest: the last link of single linkage."""
        return self._last_link()[0]

    @property
    def sides(self) -> Labels:
        """The side of `divide` that each cluster is on, or -1 if it is too small to be a group."""
        sides = np.full(self.k, -1)
        sides[self.large] = np.array(self._last_link()[1], np.int64)[self.large]
        return sides

    def _last_link(self) -> tuple[Separation | None, list[bool]]:
        part, last, sides = list(range(self.k)), None, [False] * self.k
        for (a, b), gap in sorted(self.pairs.items(), key=lambda item: item[1].strength):
            if part[a] != part[b]:
                last, sides = gap, [mine == part[b] for mine in part]
                part = [part[a] if moves else mine for mine, moves in zip(part, sides, strict=True)]
        return last, sides


def smallest_group(rows: int) -> int:
    """Return the fewest rows that can be a group, however far out they lie."""
    return max(3, min(5, rows // 8), rows // 200)


def unrounded(values: Floats, rng: np.random.Generator) -> Floats:
    """Spread each value over its rounding step, or the gaps between whole numbers would pass for real."""
    steps = np.diff(np.unique(values))
    return values + rng.uniform(-0.5, 0.5, len(values)) * (np.median(steps) if len(steps) else 0)


def measure_separations(
    points: Floats, labels: Labels, k: int, smallest: int, categories: Sequence[Labels] = ()
) -> Separations:
    """Measure the gap between each two neighbouring clusters that have `smallest` rows or more.

    `categories` gives the columns of each category. Any one category divides the rows perfectly, so each gap
    is measured without the category that adds most to it.
    """
    sizes = np.bincount(labels, minlength=k)
    groups = np.flatnonzero(sizes >= smallest).tolist()
    if len(groups) < 2:
        return Separations(k, {})
    kept = sizes[labels] >= smallest
    points, labels = points[kept], np.searchsorted(groups, labels[kept])
    # A line fitted to a row pulls it away from the cut, and with many columns that alone opens a gap.
    # So each row is scored by discriminants from the other folds.
    folds = np.empty(len(labels), np.int64)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    members = np.eye(len(groups))[labels]
    scores, weights = np.empty(members.shape), np.empty((FOLDS, points.shape[1], len(groups)))
    for fold in range(FOLDS):
        held = folds == fold
        centres, weights[fold] = _discriminants(points[~held], members[~held])
        products = centres @ weights[fold]
        scores[held] = points[held] @ weights[fold] - products.diagonal() / 2
    pairs = {}
    for a, b in _neighbours(products.diagonal()[:, None] + products.diagonal() - 2 * products):
        rows = (labels == a) | (labels == b)
        line = scores[rows, b] - scores[rows, a]
        if categories:
            direction = weights[:, :, b] - weights[:, :, a]
            shares = direction.mean(axis=0) * (centres[b] - centres[a])
            block = categories[int(np.argmax([shares[block].sum() for block in categories]))]
            if len(block) == len(shares):
                line = np.zeros_like(line)
            else:
                own = points[:, block][rows] - (centres[a, block] + centres[b, block]) / 2
                line -= (own * direction[:, block][folds[rows]]).sum(axis=1)
        pairs[groups[a], groups[b]] = separation_on_line(line, sizes[groups[a]], smallest)
    return Separations(k, pairs)


def assign(
    points: Floats,
    known: Floats,
    labels: Labels,
    gaps: Separations,
    cuts: Mapping[tuple[int, int], Separation],
) -> Labels:
    """Give each point the cluster that its discriminant favours, learnt from `known` and their `labels`.

    Between the pairs of clusters in `cuts` the border is the emptiest place, which need not be halfway.
    """
    large = np.array(gaps.large)
    kept = np.isin(labels, large)
    centres, weights = _discriminants(known[kept], (labels[kept, None] == large).astype(np.float64))
    scores = np.full((len(points), gaps.k), -np.inf)
    scores[:, large] = points @ weights - (centres @ weights).diagonal() / 2
    second, found = np.argsort(scores, axis=1)[:, -2:].T
    lower, upper = np.minimum(found, second), np.maximum(found, second)
    for (a, b), gap in cuts.items():
        rows = (lower == a) & (upper == b)
        found[rows] = np.where(scores[rows, b] - scores[rows, a] > gap.cut, b, a)
    return np.array(found)


def separation_on_line(line: Floats, below: int, smallest: int) -> Separation:
    """Find the best cut of these values that leaves about `below` of them on its lower side."""
    middle = line.mean()
    line = np.sort(line - middle)
    leeway = int(LEEWAY * min(below, len(line) - below))
    lower = np.arange(max(below - leeway, smallest), min(below + leeway, len(line) - smallest) + 1)
    sums, squares = line.cumsum(), (line**2).cumsum()
    if not squares[-1]:
        return Separation(0, -len(line))
    sizes = np.array([lower, len(line) - lower])
    means = np.array([sums[lower - 1], sums[-1] - sums[lower - 1]]) / sizes
    scatter = np.array([squares[lower - 1], squares[-1] - squares[lower - 1]]) - sizes * means**2
    spreads = np.sqrt(np.maximum(scatter / (sizes - 1), 1e-12 * squares[-1] / len(line)))
    even = (means[0] * spreads[1] + means[1] * spreads[0]) / spreads.sum(axis=0)
    cuts = even.clip(line[lower - 1], line[lower])
    separations = 2 * (np.abs(means - cuts) / spreads).min(axis=0)
    best = separations.argmax()
    error = np.sqrt((1 / (sizes[:, best] - 1)).sum()) / 2
    beyond_flat = np.log(max(separations[best], 1e-9) / FLAT) / error
    strength = max(beyond_flat, _dip(line, cuts[best], means[:, best]))
    # The likelihood of a bell on each side, against that of an even spread from end to end.
    weights = sizes[:, best] / len(line)
    tails = weights @ np.log(spreads[:, best] * (2 * np.pi * np.e) ** 0.5 / weights) < np.log(np.ptp(line))
    return Separation(float(separations[best]), float(strength), float(cuts[best] + middle), bool(tails))


def _dip(line: Floats, cut: float, means: Floats) -> float:
    """Measure, in standard errors, how many fewer rows lie about the cut than about either mean.

    Overlapping bells score no more than a flat cloud for separation, yet given enough rows they show a dip.
    """
    places = np.array([means[0], cut, means[1]])
    reach = 0.4 * np.diff(places).min()
    low, middle, high = np.searchsorted(line, places + reach) - np.searchsorted(line, places - reach)
    peak = min(low, high)
    return float((peak - middle) / np.sqrt(peak + middle)) if middle < SHALLOWEST_DIP * peak else -np.inf


def _narrowest(gaps: list[Separation]) -> Separation | None:
    if not gaps:
        return None
    return replace(min(gaps, key=lambda gap: gap.separation), strength=min(gap.strength for gap in gaps))


def _neighbours(distances: Floats) -> list[tuple[int, int]]:
    """List the pairs of clusters that have at most one other nearer to both. They link all clusters."""
    between = (np.maximum(distances[:, None], distances[None]) < distances[:, :, None]).sum(axis=2)
    return [(a, b) for a, b in combinations(range(len(distances)), 2) if between[a, b] <= 1]


def _discriminants(points: Floats, members: Floats) -> tuple[Floats, Floats]:
    """Return centres and Fisher's weights, with shrunken correlations (Schäfer and Strimmer 2005)."""
    rows, columns = points.shape
    centres = members.T @ points / members.sum(axis=0)[:, None]
    residuals = points - members @ centres
    scatter = residuals.T @ residuals
    spreads = np.sqrt(scatter.diagonal() + 1e-12 * scatter.trace() + 1e-300)
    correlations = scatter / spreads / spreads[:, None]
    np.fill_diagonal(correlations, 0)
    noise = columns * (columns - 1) / (rows - len(centres))
    shrinkage = np.clip(noise / ((correlations**2).sum() + 1e-12), 1e-6, 1)
    shrunk = (1 - shrinkage) * correlations + np.eye(columns)
    return centres, np.linalg.solve(shrunk, (centres / spreads).T) / spreads[:, None]
