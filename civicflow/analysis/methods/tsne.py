"""t-SNE (van der Maaten and Hinton 2008): a picture that keeps neighbours together.

Every pair of rows repels exactly. On a sample of this size, vector instructions make that quicker than the
Barnes-Hut tree that approximates it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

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
from civicflow.analysis.methods.threads import inlined, kernel, one_thread, spread

FEWEST_ROWS = 5
EARLY_ROUNDS, ROUNDS = 100, 400
EXAGGERATION = 12
"""Neighbours attract this much more in the early rounds, which lets groups form before they spread."""
START_SPREAD = 1e-4
LANES = 64
"""Each row meets whole blocks of this many others, so that no loop ends in a slow remainder."""


@dataclass(frozen=True)
class Embedding:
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
    pulls = affinities(centred, perplexity).astype(np.float32)

    # The principal components give the overall layout, and the noise any dimension that they lack.
    with one_thread():
        left, singular, _ = np.linalg.svd(centred, full_matrices=False)
    start = np.random.default_rng(seed).normal(0, 0.01, (3, len(first)))
    start[: len(singular)] += (left * singular).T[:3] / (singular[0] * left[:, 0].std())

    def embed(count: int) -> Embedding:
        places = np.zeros((3, -(-len(first) // LANES) * LANES), np.float32)
        places[:count, : len(first)] = start[:count] * START_SPREAD
        _descend(places, pulls.indptr.astype(np.uint32), pulls.indices.astype(np.uint32), pulls.data)
        return Embedding(rows, places[:count, place].T.astype(np.float64), perplexity)

    return spread(embed, dimensions)


def affinities(points: Floats, perplexity: float) -> sparse.csr_array:
    """Return how strongly each two neighbours attract, above the diagonal. The whole matrix adds up to 1."""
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
    own = sparse.csr_array(((chances / totals).ravel(), neighbours.ravel(), np.arange(n + 1) * count), (n, n))
    return sparse.triu(own + own.T, format="csr") / (2 * n)


@kernel
def _descend(places: Singles, starts: Labels, neighbours: Labels, pulls: Singles) -> None:
    """Move `places`, which is 3 x rows, down the gradient, with momentum and a gain for each coordinate."""
    n = len(starts) - 1
    pushed, pulled, steps = np.zeros_like(places), np.zeros_like(places), np.zeros_like(places)
    gains = np.ones_like(places)
    for turn in range(ROUNDS):
        exaggeration, momentum = (EXAGGERATION, 0.5) if turn < EARLY_ROUNDS else (1, 0.8)
        rate = max(n / exaggeration, 200.0) / (1 if turn < EARLY_ROUNDS else 2)
        total = 0.0
        for row in range(n):
            first = row // LANES * LANES
            x, y, z = places[0, first:], places[1, first:], places[2, first:]
            along_x, along_y, along_z = pushed[0, first:], pushed[1, first:], pushed[2, first:]
            total += _repel(x, y, z, along_x, along_y, along_z, row - first, n - first)
            _attract(places, pulled, row, starts, neighbours, pulls)
        for axis in range(3):
            for row in range(n):
                slope = exaggeration * pulled[axis, row] - pushed[axis, row] / (2 * total)
                gain = gains[axis, row]
                gains[axis, row] = gain + 0.2 if slope * steps[axis, row] < 0 else max(0.8 * gain, 0.01)
                steps[axis, row] = momentum * steps[axis, row] - rate * gains[axis, row] * slope
                places[axis, row] += steps[axis, row]
                pushed[axis, row] = pulled[axis, row] = 0


@inlined
def _repel(
    x: Singles, y: Singles, z: Singles, along_x: Singles, along_y: Singles, along_z: Singles, row: int, n: int
) -> float:
    """Push a row and each later one apart, and return the sum of their similarities."""
    one, zero = np.float32(1), np.float32(0)
    own_x, own_y, own_z, after, before = x[row], y[row], z[row], np.int32(row), np.int32(n)
    total = sum_x = sum_y = sum_z = zero
    for other in range(len(x)):
        a, b, c = own_x - x[other], own_y - y[other], own_z - z[other]
        counts = (np.int32(other) > after) & (np.int32(other) < before)
        similarity = (one if counts else zero) / (one + a * a + b * b + c * c)
        force = similarity * similarity
        total += similarity
        sum_x, sum_y, sum_z = sum_x + force * a, sum_y + force * b, sum_z + force * c
        along_x[other] -= force * a
        along_y[other] -= force * b
        along_z[other] -= force * c
    along_x[row] += sum_x
    along_y[row] += sum_y
    along_z[row] += sum_z
    return float(total)


@inlined
def _attract(
    places: Singles, pulled: Singles, row: int, starts: Labels, neighbours: Labels, pulls: Singles
) -> None:
    own_x, own_y, own_z = places[0, row], places[1, row], places[2, row]
    sum_x = sum_y = sum_z = np.float32(0)
    for link in range(starts[row], starts[row + 1]):
        other = neighbours[link]
        a, b, c = own_x - places[0, other], own_y - places[1, other], own_z - places[2, other]
        force = pulls[link] / (np.float32(1) + a * a + b * b + c * c)
        sum_x, sum_y, sum_z = sum_x + force * a, sum_y + force * b, sum_z + force * c
        pulled[0, other] -= force * a
        pulled[1, other] -= force * b
        pulled[2, other] -= force * c
    pulled[0, row] += sum_x
    pulled[1, row] += sum_y
    pulled[2, row] += sum_z
