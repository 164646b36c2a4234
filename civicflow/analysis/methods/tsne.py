"""t-SNE (van der Maaten and Hinton 2008): a picture that keeps neighbours together.

Every pair of rows repels exactly. On a sample of this size, vector instructions make that quicker than the
Barnes-Hut tree that approximates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from civicflow.analysis.methods.arrays import (
    SMALL_SAMPLE,
    Floats,
    Labels,
    Singles,
    as_points,
    distinct_rows,
    sample_rows,
)
from civicflow.analysis.methods.distances import squared_distances
from civicflow.analysis.methods.threads import inlined, kernel, one_thread

FEWEST_ROWS = 5
EARLY_ROUNDS, ROUNDS = 100, 400
EXAGGERATION = 12
"""Neighbours attract this much more in the early rounds, which lets groups form before they spread."""
START_SPREAD = 1e-4
LANES = 64
"""Each row meets whole blocks of this many others, so that no loop ends in a slow remainder."""


@dataclass(frozen=True)
class Embedding:
    """A t-SNE map of the rows."""

    rows: Labels
    """The rows that are drawn: all of them, or a sample."""
    coordinates: Floats
    perplexity: float


def tsne(
    points: Floats, dimensions: Sequence[int], *, perplexity: float | None = None, seed: int = 0
) -> list[Embedding]:
    """Make a map in each of these numbers of dimensions, 2 or 3. Too few distinct rows give none."""
    rows = sample_rows(len(points), SMALL_SAMPLE, seed)
    # Equal rows are placed once. Apart, they would be spread into a shape that the table does not have.
    sample = as_points(points[rows])
    first, place = distinct_rows(sample)
    if len(first) < FEWEST_ROWS or not dimensions:
        return []
    # The method looks at three times as many neighbours as its perplexity.
    perplexity = min(perplexity or 30.0, (len(first) - 1) / 3)
    centred = sample[first] - sample[first].mean(axis=0)
    centred /= np.abs(centred).max()
    width = -(-len(first) // LANES) * LANES
    pulls = np.zeros((len(first), width), np.float32)
    pulls[:, : len(first)] = affinities(centred, perplexity)

    # The principal components give the overall layout, and the noise any dimension that they lack.
    with one_thread():
        left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    start = np.random.default_rng(seed).normal(0, 0.01, (3, len(first)))
    start[: len(singular)] += (left * singular).T[:3] / (singular[0] * left[:, 0].std())

    def embed(count: int) -> Embedding:
        places = np.zeros((3, width), np.float32)
        places[:count, : len(first)] = start[:count] * START_SPREAD
        _descend(places, pulls, np.zeros_like(places), np.zeros_like(places), np.ones_like(places))
        return Embedding(rows, places[:count, place].T.astype(np.float64), perplexity)

    return [embed(count) for count in dimensions]


def affinities(points: Floats, perplexity: float) -> Singles:
    """Return how strongly each two rows attract, as a matrix that adds up to 1."""
    n, count = len(points), min(int(3 * perplexity) + 1, len(points) - 1)
    distances = squared_distances(points, points)
    np.fill_diagonal(distances, np.inf)
    neighbours = distances.argpartition(count - 1)[:, :count]
    near = np.take_along_axis(distances, neighbours, axis=1)
    near -= near.min(axis=1, keepdims=True)
    near /= near.mean(axis=1, keepdims=True) + 1e-300
    # Bisection finds the width of each row's bell at which its entropy is the logarithm of the perplexity.
    log_precision = np.zeros((n, 1))
    for halving in range(16):
        exponents = near * np.exp(log_precision)
        chances = np.exp(-exponents)
        totals = chances.sum(axis=1, keepdims=True)
        entropy = np.log(totals) + (chances * exponents).sum(axis=1, keepdims=True) / totals
        log_precision += np.sign(entropy - np.log(perplexity)) * 10 / 2**halving
    pulls, rows = np.zeros((n, n), np.float32), np.arange(n)[:, None]
    pulls[rows, neighbours] = shares = chances / totals / (2 * n)
    pulls[neighbours, rows] += shares
    return pulls


@kernel
def _descend(places: Singles, pulls: Singles, slopes: Singles, steps: Singles, gains: Singles) -> None:
    """Move `places`, which is 3 x rows, down the gradient, with momentum and a gain for each coordinate."""
    n = len(pulls)
    # Repulsion is divided by the sum of all similarities. The last round's sum saves a pass over the pairs.
    total = n * (n - 1.0)
    for turn in range(ROUNDS):
        exaggeration, momentum = (EXAGGERATION, 0.5) if turn < EARLY_ROUNDS else (1, 0.8)
        rate = max(n / exaggeration, min(n / 2, 200.0)) / (1 if turn < EARLY_ROUNDS else 2)
        push, total = np.float32(1 / (total * exaggeration)), 0.0
        for row in range(n):
            total += 2 * _add_forces(places, slopes, pulls, row, push)
        for axis in range(3):
            for row in range(n):
                slope, gain = exaggeration * slopes[axis, row], gains[axis, row]
                gains[axis, row] = gain + 0.2 if slope * steps[axis, row] < 0 else max(0.8 * gain, 0.01)
                steps[axis, row] = momentum * steps[axis, row] - rate * gains[axis, row] * slope
                places[axis, row] += steps[axis, row]
                slopes[axis, row] = 0


@inlined
def _add_forces(places: Singles, slopes: Singles, pulls: Singles, row: int, push: np.float32) -> float:
    """Add the forces between a row and each later one to `slopes`, and return their total similarity."""
    first, one, zero = row // LANES * LANES, np.float32(1), np.float32(0)
    x, y, z, pull = places[0, first:], places[1, first:], places[2, first:], pulls[row, first:]
    along_x, along_y, along_z = slopes[0, first:], slopes[1, first:], slopes[2, first:]
    own, end = np.int32(row - first), np.int32(len(pulls) - first)
    own_x, own_y, own_z = x[own], y[own], z[own]
    total = sum_x = sum_y = sum_z = zero
    for other in range(len(x)):
        a, b, c = own_x - x[other], own_y - y[other], own_z - z[other]
        counts = (np.int32(other) > own) & (np.int32(other) < end)
        similarity = (one if counts else zero) / (one + a * a + b * b + c * c)
        force = (pull[other] - push * similarity) * similarity
        total += similarity
        sum_x, sum_y, sum_z = sum_x + force * a, sum_y + force * b, sum_z + force * c
        along_x[other] -= force * a
        along_y[other] -= force * b
        along_z[other] -= force * c
    along_x[own] += sum_x
    along_y[own] += sum_y
    along_z[own] += sum_z
    return float(total)
