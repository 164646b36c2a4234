"""The arrays that every method takes and returns: points, labels, samples, and how far labels agree."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from civicflow.errors import InputError

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Labels: TypeAlias = NDArray[np.int64]
"""Cluster or row numbers, from 0."""
Mask: TypeAlias = NDArray[np.bool_]

NOISE = -1
LARGE_SAMPLE = 50_000
"""The most rows for methods whose time grows with the square of the rows, and whose memory does not."""
MIDDLE_SAMPLE = 5_000
"""The most rows for such methods, where more rows would only add to one large cluster."""
SMALL_SAMPLE = 2_000
"""The most rows for methods that hold every pairwise distance, or go over them many times."""
LARGEST_VALUE = 1e60


def as_points(points: ArrayLike) -> Floats:
    """Check for rows of finite numbers, and return them in the layout that the kernels are compiled for."""
    rows: Floats = np.require(points, np.float64, ["C", "W", "E"])
    if rows.ndim != 2 or not rows.size:
        raise InputError("There is nothing to cluster. Give at least one row and one column of numbers.")
    if not (rows.min() >= -LARGEST_VALUE and rows.max() <= LARGEST_VALUE):
        raise InputError(
            f"Distances need finite numbers no larger than {LARGEST_VALUE:g}. "
            "Fill the gaps, and scale the columns."
        )
    return rows


def sample_rows(n: int, limit: int, seed: int = 0) -> Labels:
    """Draw at most `limit` of `n` row numbers, in order. With one seed, a smaller sample is in a larger."""
    if n <= limit:
        return np.arange(n)
    return np.sort(np.random.default_rng(seed).permutation(n)[:limit])


def size_order(labels: Labels, clusters: int = 0) -> Labels:
    """List the clusters from the largest down. Of two equals, the one with the earlier row leads."""
    members = labels[labels != NOISE]
    sizes = np.bincount(members, minlength=clusters)
    first = np.full(len(sizes), len(members))
    np.minimum.at(first, members, np.arange(len(members)))
    return np.lexsort((first, -sizes))


def by_size(labels: Labels) -> Labels:
    """Number the same clusters from the largest down. Noise stays noise."""
    return np.append(np.argsort(size_order(labels)), NOISE)[labels]


def distinct_rows(points: Floats) -> tuple[Labels, Labels]:
    """Return the first row with each distinct value, and every row's place among those."""
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    whole_rows = (points + 0.0).view(np.dtype((np.void, points.shape[1] * points.itemsize))).ravel()
    _, first, place = np.unique(whole_rows, return_index=True, return_inverse=True)
    return first, place


def cluster_means(points: Floats, labels: Labels) -> Floats:
    """Return the centre of each cluster, for labels that run from 0 with none left out."""
    # Measured from one of its rows, the centre of equal rows is exactly their value.
    member = np.zeros(labels.max() + 1, np.int64)
    member[labels] = np.arange(len(labels))
    anchors = points[member]
    sums = np.column_stack([np.bincount(labels, column) for column in (points - anchors[labels]).T])
    return anchors + sums / np.bincount(labels)[:, None]


def agreement(first: Labels, second: Labels) -> float:
    """Return the adjusted Rand index (Hubert and Arabie 1985): 1 for the same groups, 0 for chance.

    Noise counts as one more group.
    """
    first, second = (np.asarray(labels, np.int64) - np.min(labels) for labels in (first, second))
    in_first, in_second = pairs_together(first), pairs_together(second)
    in_both = pairs_together(first * (second.max() + 1) + second)
    if in_first == in_second == in_both:
        return 1.0
    by_chance = in_first * in_second / (len(first) * (len(first) - 1) / 2)
    return (in_both - by_chance) / ((in_first + in_second) / 2 - by_chance)


def pairs_together(labels: Labels) -> int:
    """Count the pairs of rows that have the same label."""
    sizes = np.bincount(labels) if labels.max() < len(labels) else np.unique_counts(labels).counts
    return int(sizes @ (sizes - 1)) // 2
