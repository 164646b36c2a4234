"""How far apart clusters stand, on a scale where one cloud has a known ceiling.

Rows of two clusters are laid along the line that best tells them apart, and cut in two. The *separation* is
twice the distance from the cut to the nearer side's mean, in that side's standard deviations: 6 for two bells
six standard deviations apart, and 2.7 for the halves of one bell.

Wherever a distribution with one peak is cut, its density only falls on one of the two sides. Such a side is
a mixture of uniforms that start at the cut (Khinchine 1938), so its mean is at most sqrt(3) standard
deviations away. No one-peaked shape, however skewed, therefore exceeds `FLAT`, the score of a flat one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from civicflow.analysis.cluster.result import NoGroupsTest
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.methods.kmeans import kmeans_sweep

FLAT = 2 * 3**0.5
WIDE = 4.0
"""Two equal bells this far apart put about one row in fifty on the wrong side of the cut."""
EVERY_GAP, BEST_GAP, LONE_GAP = 1.5, 2.5, 3.0
"""Each pair of clusters at each k is a chance to see a gap, so gaps must be strong in themselves. All
clusters stand apart if every gap has the first strength and one has the second; a gap on its own needs the
third. These were set on generated tables, and benchmarks/verdict.py checks them on others."""
FOLDS = 5
LEEWAY = 0.25
"""The cut may move this share of the smaller cluster to the other side, to find the emptiest place."""
SHALLOWEST_DIP = 0.8
"""A cut with more than this share of the density on either side of it lies in no dip worth the name."""


@dataclass(frozen=True)
class Separation:
    separation: float
    strength: float
    """The evidence of two peaks, in standard errors: about 0 for a flat cloud, and less for a bell."""


@dataclass(frozen=True)
class Separations:
    """The gaps between the k clusters of one partition. A cluster too small to be a group has none."""

    k: int
    pairs: dict[tuple[int, int], Separation]

    def around(self, cluster: int) -> Separation | None:
        """The narrowest gap between this cluster and another."""
        return _narrowest([gap for pair, gap in self.pairs.items() if cluster in pair])

    @property
    def narrowest(self) -> Separation | None:
        """What holds for every two clusters, provided that all are groups."""
        groups = {cluster for pair in self.pairs for cluster in pair}
        return _narrowest(list(self.pairs.values())) if len(groups) == self.k else None

    @property
    def divide(self) -> Separation | None:
        """The plainest gap that parts some clusters from all the rest: the last link of single linkage."""
        part, last = list(range(self.k)), None
        for (a, b), gap in sorted(self.pairs.items(), key=lambda item: item[1].strength):
            if part[a] != part[b]:
                part, last = [part[a] if mine == part[b] else mine for mine in part], gap
        return last


def smallest_group(rows: int) -> int:
    """Fewer rows than this are not a group, however far out they lie."""
    return max(3, min(5, rows // 8), rows // 200)


def unrounded(values: Floats, rng: np.random.Generator) -> Floats:
    """Spread each value over its rounding step, or the gaps between whole numbers would pass for real."""
    steps = np.diff(np.unique(values))
    return values + rng.uniform(-0.5, 0.5, len(values)) * (np.median(steps) if len(steps) else 0)


def gaps_between(points: Floats, labels: Labels, k: int) -> Separations:
    sizes = np.bincount(labels, minlength=k)
    smallest = smallest_group(len(points))
    groups = np.flatnonzero(sizes >= smallest).tolist()
    if len(groups) < 2:
        return Separations(k, {})
    kept = sizes[labels] >= smallest
    points, labels = points[kept], np.searchsorted(groups, labels[kept])
    scores, distances = _discriminant_scores(points, labels)
    pairs = {}
    for a, b in _neighbours(distances):
        rows = (labels == a) | (labels == b)
        pairs[groups[a], groups[b]] = gap_on_line(
            scores[rows, b] - scores[rows, a], sizes[groups[a]], smallest
        )
    return Separations(k, pairs)


def gap_on_line(line: Floats, below: int, smallest: int) -> Separation:
    """The best cut of these values that leaves about `below` of them on its lower side."""
    line = np.sort(line - line.mean())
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
    return Separation(
        float(separations[best]), float(max(beyond_flat, _dip(line, cuts[best], means[:, best])))
    )


def _dip(line: Floats, cut: float, means: Floats) -> float:
    """By how many standard errors the rows are fewer about the cut than about either mean.

    Overlapping bells score no more than a flat cloud for separation, yet given enough rows they show a dip.
    """
    places = np.array([means[0], cut, means[1]])
    reach = 0.4 * np.diff(places).min()
    low, middle, high = np.searchsorted(line, places + reach) - np.searchsorted(line, places - reach)
    peak = min(low, high)
    return float((peak - middle) / np.sqrt(peak + middle)) if middle < SHALLOWEST_DIP * peak else -np.inf


def _narrowest(gaps: list[Separation]) -> Separation | None:
    return (
        Separation(min(gap.separation for gap in gaps), min(gap.strength for gap in gaps)) if gaps else None
    )


def _neighbours(distances: Floats) -> list[tuple[int, int]]:
    """The pairs of clusters that have at most one other nearer to both. They link all clusters."""
    between = (np.maximum(distances[:, None], distances[None]) < distances[:, :, None]).sum(axis=2)
    return [(a, b) for a, b in combinations(range(len(distances)), 2) if between[a, b] <= 1]


def _discriminant_scores(points: Floats, labels: Labels) -> tuple[Floats, Floats]:
    """Each row's linear discriminant score for each cluster, and the squared distances between clusters.

    A line fitted to a row pulls it away from the cut, and with many columns that alone opens a gap. So each
    row is scored by discriminants from the other folds.
    """
    folds = np.empty(len(labels), np.int64)
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    members = np.eye(labels.max() + 1)[labels]
    scores = np.empty(members.shape)
    for fold in range(FOLDS):
        held = folds == fold
        centres, weights = _discriminants(points[~held], members[~held])
        products = centres @ weights
        scores[held] = points[held] @ weights - products.diagonal() / 2
    return scores, products.diagonal()[:, None] + products.diagonal() - 2 * products


def _discriminants(points: Floats, members: Floats) -> tuple[Floats, Floats]:
    """Centres and Fisher's weights, with correlations shrunk by their noise (Schäfer and Strimmer 2005)."""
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


MOST_TABLES = 99
ENOUGH_MATCHES = 10


def against_no_groups(
    points: Floats, gaps: Separations, claim: Callable[[Separations], Separation | None], seed: int
) -> NoGroupsTest | None:
    """Cluster flat clouds with the table's rows and variances, and count those that match its claim.

    Of all shapes with one peak, the flat one is cut with the widest gaps, so the test holds for skewed and
    bell-shaped tables too. It stops once the answer is plainly no (Besag and Clifford 1991).
    """
    if not (seen := claim(gaps)):
        return None
    widths = np.sqrt(12 * np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))).clip(0))
    rng = np.random.default_rng([seed, gaps.k])
    separations, tables, matches = [], 0, 0
    while tables < MOST_TABLES and matches < ENOUGH_MATCHES:
        cloud = rng.random(points.shape) * widths
        labels = kmeans_sweep(cloud, [gaps.k], starts=2, seed=tables)[gaps.k].labels
        tables += 1
        if gap := claim(gaps_between(cloud, labels, gaps.k)):
            separations.append(gap.separation)
            matches += gap.strength >= seen.strength
    p = matches / tables if matches == ENOUGH_MATCHES else (matches + 1) / (tables + 1)
    return NoGroupsTest(
        len(points), seen.separation, float(np.median(separations or [0])), tables, matches, p
    )
