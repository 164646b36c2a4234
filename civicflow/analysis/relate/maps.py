"""Maps the columns by multidimensional scaling (SMACOF; de Leeuw 1977), and says how well the maps fit.

Stress-1 is as R's smacof defines it: disparities are scaled to a mean square of 1, and stress is the root
mean square of their differences from the distances. An iteration takes pairs x dimensions operations.
"""

import math
from dataclasses import dataclass
from typing import get_args

import numpy as np

from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Floats, Labels, sample_rows
from civicflow.analysis.methods.threads import kernel, spread
from civicflow.analysis.relate.options import RelateOptions, Scaling
from civicflow.analysis.relate.result import Density, Map, Maps, Shepard

TOLERANCE = 1e-6
"""The fit ends when an iteration lowers the squared stress by less."""
MOST_ITERATIONS = 1000


@dataclass(frozen=True)
class Configuration:
    """A configuration is one fitted map. Its pairs are in the order of its `Dissimilarities`."""

    points: Floats
    stress: float
    distances: Floats
    disparities: Floats


class Dissimilarities:
    """This holds the pairs of a square matrix, from the most alike to the least."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix.round(12)  # So that rounding errors break no tie.
        first, second = np.triu_indices(len(matrix), 1)
        order = np.argsort(self.matrix[first, second], kind="stable")
        self.first, self.second = first[order], second[order]
        self.values = self.matrix[self.first, self.second]
        edges = np.flatnonzero(np.diff(self.values, prepend=-1, append=np.inf))
        self.ties = np.column_stack([edges[:-1], edges[1:]])[np.diff(edges) > 1]

    def shuffled(self, random: np.random.Generator) -> "Dissimilarities":
        upper = np.zeros_like(self.matrix)
        upper[self.first, self.second] = random.permutation(self.values)
        return Dissimilarities(upper + upper.T)

    def classical(self, dimensions: int) -> Floats:
        """Return Torgerson's (1952) classical map. An axis that does not exist is all zero."""
        squares = self.matrix**2
        centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
        values, axes = np.linalg.eigh(-centred / 2)
        points = (axes * np.sqrt(np.maximum(values, 0)))[:, ::-1][:, :dimensions]
        return np.pad(points, [(0, 0), (0, dimensions - points.shape[1])])

    def fit(self, start: Floats, method: Scaling, *, resume: bool = False) -> Configuration:
        """Improve on `start`, which classical scaling only stretches.

        The first step is towards the dissimilarities themselves, unless a finished fit is to `resume`.
        """
        points, count = np.array(start, np.float64, order="C"), len(self.values)
        distances, disparities = np.empty(count), self.values / np.sqrt(np.mean(self.values**2))
        room = np.arange(count), np.empty(count), np.empty(count)
        _measure(points, self.first, self.second, distances)
        if method == "ordinal" and resume:
            _isotonic(distances, self.ties, disparities, room)
        stretch = (distances @ disparities) / (distances @ distances)
        points *= stretch
        distances *= stretch
        squared = float(np.mean((distances - disparities) ** 2))
        if method != "classical":
            pairs, moved = (self.first, self.second, self.ties), np.zeros_like(points)
            squared = _majorise(
                points, pairs, distances, disparities, method == "ordinal", squared, moved, room
            )
        return Configuration(points, math.sqrt(squared), distances, disparities)


# These kernels make no arrays and call nothing of NumPy's, which would take seconds to compile.


@kernel
def _majorise(
    points: Floats,
    pairs: tuple[Labels, Labels, Labels],
    distances: Floats,
    disparities: Floats,
    ordinal: bool,
    squared: float,
    moved: Floats,
    room: tuple[Labels, Floats, Floats],
) -> float:
    """Alternate Guttman's transform of the points with the best disparities. Return the squared stress."""
    (count, dimensions), (first, second, ties) = points.shape, pairs
    for _ in range(MOST_ITERATIONS):
        for pair in range(len(distances)):
            if distances[pair] > 1e-10:
                a, b, ratio = first[pair], second[pair], disparities[pair] / distances[pair]
                for axis in range(dimensions):
                    push = ratio * (points[a, axis] - points[b, axis])
                    moved[a, axis] += push
                    moved[b, axis] -= push
        for a in range(count):
            for axis in range(dimensions):
                points[a, axis], moved[a, axis] = moved[a, axis] / count, 0.0
        _measure(points, first, second, distances)
        if ordinal:
            _isotonic(distances, ties, disparities, room)
        before, total = squared, 0.0
        for pair in range(len(distances)):
            misfit = distances[pair] - disparities[pair]
            total += misfit * misfit
        squared = total / len(distances)
        if before - squared < TOLERANCE:
            break
    return squared


@kernel
def _measure(points: Floats, first: Labels, second: Labels, distances: Floats) -> None:
    for pair in range(len(distances)):
        a, b, total = first[pair], second[pair], 0.0
        for axis in range(points.shape[1]):
            difference = points[a, axis] - points[b, axis]
            total += difference * difference
        distances[pair] = math.sqrt(total)


@kernel
def _isotonic(
    distances: Floats, ties: Labels, disparities: Floats, room: tuple[Labels, Floats, Floats]
) -> None:
    """Fit the nearest rising sequence by pooling adjacent violators, at a mean square of 1.

    Tied dissimilarities may take any order among themselves: Kruskal's primary approach. They are put in
    order of distance by Shell's sort, which is quick on the order that the last iteration left.
    """
    order, sums, sizes = room
    for tie in range(len(ties)):
        start, step = ties[tie, 0], ties[tie, 1] - ties[tie, 0]
        while step > 1:
            step = (step + 1) // 3
            for place in range(start + step, ties[tie, 1]):
                pair, hole = order[place], place
                while hole >= start + step and distances[order[hole - step]] > distances[pair]:
                    order[hole] = order[hole - step]
                    hole -= step
                order[hole] = pair
    pools = 0
    for pair in order:
        total, size = distances[pair], 1.0
        while pools and sums[pools - 1] * size > total * sizes[pools - 1]:
            pools -= 1
            total, size = total + sums[pools], size + sizes[pools]
        sums[pools], sizes[pools] = total, size
        pools += 1
    squares = 0.0
    for pool in range(pools):
        squares += sums[pool] * sums[pool] / sizes[pool]
    scale, done = math.sqrt(len(order) / squares), 0
    for pool in range(pools):
        level = scale * sums[pool] / sizes[pool]
        for _ in range(int(sizes[pool])):
            disparities[order[done]] = level
            done += 1


WORTH_A_DIMENSION = 0.05
"""A dimension is added only if it lowers the stress this much, which is the step from fair to good."""
RATINGS = {"perfect": 0.0, "excellent": 0.025, "good": 0.05, "fair": 0.1, "poor": 0.2}
"""These words for stress are Kruskal's (1964)."""
MOST_SHUFFLES = 5
BINS = 30


def draw_maps(pairs: Dissimilarities, options: RelateOptions) -> tuple[int, dict[int, Configuration], Maps]:
    """Return the chosen number of dimensions, the best map in each number, and their description."""
    top = max(min(options.max_dimensions, len(pairs.matrix) - 1), options.dimensions or 0, 3)
    starts = options.starts or min(max(20_000 // len(pairs.values), 2), 30)
    starts = 1 if options.mds == "classical" else starts
    every, classical = range(1, top + 1), pairs.classical(top)

    def search(dimensions: int, method: Scaling = options.mds) -> tuple[float, Configuration]:
        return _search(pairs, classical[:, :dimensions], method, starts, options.seed)

    searched = spread(search, every, work=200 * len(pairs.values) * sum(every) * starts)
    fits = {dimensions: best for dimensions, (_, best) in enumerate(searched, 1)}
    for dimensions in every[1:]:
        # The map below is one more start, and keeps the stress from rising with the dimensions.
        if starts > 1 and fits[dimensions].stress > fits[dimensions - 1].stress:
            below = np.pad(fits[dimensions - 1].points, [(0, 0), (0, 1)])
            fits[dimensions] = pairs.fit(below, options.mds, resume=True)
    stress = {dimensions: fit.stress for dimensions, fit in fits.items()}
    suggested = next((d for d in every[:-1] if stress[d] - stress[d + 1] < WORTH_A_DIMENSION), top)
    chosen = options.dimensions or suggested
    kept = sorted({2, 3, chosen})
    by_method = {
        method: {d: fits[d] if method == options.mds else search(d, method)[1] for d in kept}
        for method in get_args(Scaling)
    }
    maps = Maps(
        method=options.mds,
        starts=starts,
        suggested_dimensions=suggested,
        classical_start={dimensions: first for dimensions, (first, _) in enumerate(searched, 1)},
        chance=_by_chance(pairs, top, min(max(starts // 2, 1), MOST_SHUFFLES), options),
        methods={method: {d: own[d].stress for d in kept} for method, own in by_method.items()},
        kept={d: _described(pairs, fits[d], options.mds, by_method["metric"][d]) for d in kept},
        shepard=_shepard(pairs, fits[chosen], options.seed),
        density=_density(pairs, fits[chosen]),
    )
    return chosen, fits, maps


def rating(stress: float) -> str:
    """Return Kruskal's word for this stress, or the two words that it lies between."""
    stress = round(stress, 3)
    worse = next((word for word, mark in RATINGS.items() if stress <= mark), None)
    if worse is None or worse == "excellent" or stress == RATINGS[worse]:
        return worse or "poor"
    words = list(RATINGS)
    return f"between {words[words.index(worse) - 1]} and {worse}"


def _search(
    pairs: Dissimilarities, start: Floats, method: Scaling, starts: int, seed: int
) -> tuple[float, Configuration]:
    """Return the stress from `start`, and the best map. Each further start shakes the best so far."""
    first = best = pairs.fit(start, method)
    random = np.random.default_rng([seed, start.shape[1]])
    for _ in range(0 if method == "classical" else starts - 1):
        shake = random.uniform(0.2, 2) * random.normal(0, best.points.std(), start.shape)
        best = min(best, pairs.fit(best.points + shake, method), key=lambda fit: fit.stress)
    return first.stress, best


def _by_chance(pairs: Dissimilarities, top: int, shuffles: int, options: RelateOptions) -> dict[int, float]:
    random = np.random.default_rng(options.seed)
    shuffled = [(one, one.classical(top)) for one in (pairs.shuffled(random) for _ in range(shuffles))]

    def stress(dimensions: int) -> float:
        return float(np.mean([one.fit(start[:, :dimensions], options.mds).stress for one, start in shuffled]))

    return dict(enumerate(spread(stress, range(1, top + 1), work=200 * len(pairs.values) * top**2), 1))


def _described(pairs: Dissimilarities, fit: Configuration, method: Scaling, metric: Configuration) -> Map:
    misfits = np.tile((fit.distances - fit.disparities) ** 2, 2)
    per_point = np.bincount(np.concatenate([pairs.first, pairs.second]), misfits)
    shares = 100 * per_point / per_point.sum() if fit.stress > 1e-9 else np.zeros(len(per_point))
    # Ordinal scaling can reach no stress at all by shrinking each group of columns to a point.
    shrunk = (fit.distances < 0.05) & (pairs.values > 0.15 * pairs.values.max())
    collapsed = method == "ordinal" and fit.stress < RATINGS["excellent"] and bool(shrunk.any())
    own, spread_out = (_principal(one.points).tolist() for one in (fit, metric))
    return Map(own, shares.tolist(), rating(fit.stress), collapsed, spread_out)


def _principal(points: Floats) -> Floats:
    """Turn a map so that its longest axis is first and each axis's furthest point is positive."""
    centred = points - points.mean(axis=0)
    turned = centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
    furthest = turned[np.abs(turned).argmax(axis=0), np.arange(turned.shape[1])]
    signed: Floats = np.where(furthest < 0, -turned, turned)
    return signed


def _shepard(pairs: Dissimilarities, fit: Configuration, seed: int) -> Shepard:
    shown = np.lexsort((fit.disparities, pairs.values))[sample_rows(len(pairs.values), SMALL_SAMPLE, seed)]
    return Shepard(*(values[shown].tolist() for values in (pairs.values, fit.distances, fit.disparities)))


def _density(pairs: Dissimilarities, fit: Configuration) -> Density:
    distances = fit.distances * np.sqrt(np.mean(pairs.values**2) / np.mean(fit.distances**2))
    bins = min(BINS, 2 + int(np.sqrt(len(distances))))
    edges = np.linspace(0, max(distances.max(), pairs.values.max()) * 1.05, bins + 1)
    given, drawn = (np.histogram(values, edges, density=True)[0] for values in (pairs.values, distances))
    return Density(((edges[:-1] + edges[1:]) / 2).tolist(), given.tolist(), drawn.tolist())
