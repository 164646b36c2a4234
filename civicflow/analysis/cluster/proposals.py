"""The methods that propose ways to divide the rows. Every proposal then faces the same test.

k-means cuts round parts of about one size. Ward's linkage follows unequal ones. A mixture of bells that share
one shape finds long or tilted groups, even where they differ only in a direction with little variance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels, as_points, by_size
from civicflow.analysis.methods.hierarchy import cut, linkage
from civicflow.analysis.methods.kmeans import kmeans_sweep

MIXTURE_DIMENSIONS = 12
ROWS_PER_DIMENSION = 15
"""The mixture sees only as many principal components as its rows can support."""
FAINT = 2e-4
"""A component with less than this share of the variance is not stretched to the size of the others."""
MOST_ROUNDS = 60
SETTLED = 3e-4
"""The mixture stops when a round adds less than this to the log-likelihood of the average row."""


@dataclass(frozen=True)
class Proposer:
    """A method that proposes ways to divide the rows."""

    propose: Callable[[Floats, Sequence[int], int, int], dict[int, Labels]]
    """Takes the points, the numbers of parts, the starts and a seed. Returns each row's part, for each k."""
    most_parts: int
    smooth: bool = False
    """Whether it needs the rounding undone. A mixture would find the steps between whole numbers."""


def _kmeans(points: Floats, ks: Sequence[int], starts: int, seed: int) -> dict[int, Labels]:
    return {k: fit.labels for k, fit in kmeans_sweep(points, ks, starts=starts, seed=seed).items()}


def _ward(points: Floats, ks: Sequence[int], _starts: int, _seed: int) -> dict[int, Labels]:
    tree = linkage(points, "ward")
    return {k: labels for k in ks if (labels := cut(tree, k)).max() + 1 == k}


def _mixture(points: Floats, ks: Sequence[int], starts: int, seed: int) -> dict[int, Labels]:
    """Start from k-means on the components, as they are and stretched to one size; keep the better fit."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    kept = slice(-min(max(len(points) // ROWS_PER_DIMENSION, 2), MIXTURE_DIMENSIONS), None)
    scores = centred @ axes[:, kept]
    stretched = as_points(scores / np.sqrt(variances[kept].clip(0) + FAINT * variances.sum() + 1e-300))
    # With few starts, k-means on a round cloud would often miss the one direction that holds the groups.
    firsts = [_kmeans(scores, ks, 2, seed), _kmeans(stretched, ks, max(starts, 6), seed)]
    found = {}
    for k in ks:
        if fits := [fit_tied_mixture(stretched, first[k]) for first in firsts if k in first]:
            labels = by_size(max(fits, key=lambda fit: fit[1])[0])
            if labels.max() + 1 == k:
                found[k] = labels
    return found


def fit_tied_mixture(points: Floats, labels: Labels) -> tuple[Labels, float]:
    """Fit bells with one shared covariance by EM. Return the rows' labels and their mean log-likelihood.

    The shared covariance is the total less that of the centres, so a round never forms residuals. That
    makes it several times as fast as `methods/mixture.py`, and a verdict needs hundreds of fits.
    """
    rows, columns = points.shape
    total = points.T @ points / rows + 1e-6 * np.eye(columns)
    chances, likelihood = np.eye(labels.max() + 1)[:, labels], -np.inf
    for _ in range(MOST_ROUNDS):
        shares = chances.sum(axis=1) / rows + 1e-12
        centres = chances @ points / (rows * shares[:, None])
        precision = np.linalg.inv(total - (centres.T * shares) @ centres)
        weights = centres @ precision
        scores = weights @ points.T + (np.log(shares) - (weights * centres).sum(axis=1) / 2)[:, None]
        highest = scores.max(axis=0)
        chances = np.exp(scores - highest)
        sums = chances.sum(axis=0)
        chances /= sums
        constant = np.linalg.slogdet(precision / (2 * np.pi))[1] - (precision * total).sum()
        last, likelihood = likelihood, float((highest + np.log(sums)).mean() + constant / 2)
        if likelihood - last < SETTLED:
            break
    return chances.argmax(axis=0), likelihood


PROPOSERS = {
    "kmeans": Proposer(_kmeans, 50),
    "mixture": Proposer(_mixture, 6, smooth=True),
    "ward": Proposer(_ward, 4),
}
