"""k-means by Hartigan's method, from greedy k-means++ starts and from the best centres of neighbouring ks.

Hartigan's method moves a row whenever that lowers the sum of squares, counting the shift of both centres.
It escapes many of the optima at which Lloyd's stops (Telgarsky and Vattani 2010). A pass over the table
takes rows x columns x k operations, and memory is linear.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels, as_points, size_order
from civicflow.analysis.methods.choices import knee
from civicflow.analysis.methods.distances import aligned_zeros, tile_distances, tiled
from civicflow.analysis.methods.threads import inlined, kernel, spread

ROUGH = 1e-5
"""A try ends when a pass gains less than this share of the sum of squares. Only the best is finished."""
THOROUGH_STARTS = 10
"""From this many starts on, the ks also learn from each other. Fewer are a request for speed."""
BORROWING_ROUNDS = 2
ADDITIONS = 4
MOST_REMOVALS = 12


@dataclass(frozen=True)
class KMeans:
    """A partition by k-means, with its clusters numbered from the largest down."""

    labels: Labels
    centres: Floats
    inertia: float
    """The sum of squared distances from rows to their centres."""


def kmeans_sweep(
    points: Floats, ks: Iterable[int], *, starts: int | None = None, seed: int = 0
) -> dict[int, KMeans]:
    """Find the best partition for each k. A k above the number of distinct rows is left out."""
    points = as_points(points)
    tries = starts or default_starts(*points.shape)
    tiles = tiled(points)
    slowest_first = sorted({k for k in ks if 1 <= k <= len(points)}, reverse=True)
    searches = [_Search(tiles, points, k, seed) for k in slowest_first]
    work = 10 * points.size * tries * sum(slowest_first)

    spread(lambda search: search.attempt(tries), searches, work=work)
    searches = [search for search in searches if search.inertia < np.inf]
    if searches and tries >= THOROUGH_STARTS:
        for _ in range(BORROWING_ROUNDS):
            news = {search.k: centres for search in searches if (centres := search.lend()) is not None}
            spread(partial(_Search.borrow, news=news, top=searches[0].k), searches, work=work)
    return {len(fit.centres): fit for fit in reversed(spread(_Search.finish, searches, work=work / tries))}


def fit_kmeans(points: Floats, k: int, *, starts: int | None = None, seed: int = 0) -> KMeans:
    """Find the best partition into k clusters, or into as many as there are distinct rows."""
    sweeps = (kmeans_sweep(points, [fewer], starts=starts, seed=seed) for fewer in range(k, 0, -1))
    return next(fit for sweep in sweeps for fit in sweep.values())


def default_starts(rows: int, columns: int) -> int:
    """Choose the number of starts. Small tables have many optima, and starts cost little there."""
    return min(max(1_000_000 // (rows * max(columns, 16)), 10), 300)


def elbow(inertia: Mapping[int, float]) -> int | None:
    """Return the k after which more clusters lower the sum of squares much less, if the curve bends."""
    ks = sorted(inertia)
    place = knee(np.array(ks, np.float64), np.array([inertia[k] for k in ks]))
    return None if place is None else ks[place]


class _Search:
    """The best partition into k clusters so far."""

    def __init__(self, tiles: Floats, points: Floats, k: int, seed: int) -> None:
        self.tiles, self.points, self.k = tiles, points, k
        self.random = np.random.default_rng([seed, k])
        self.labels = np.zeros(tiles.shape[0] * tiles.shape[2], np.int64)
        self.centres, self.inertia = np.zeros((k, points.shape[1])), np.inf
        self.lent_at = np.inf

    def attempt(self, tries: int, given: Floats | None = None, keep: int = 0) -> None:
        """Make some tries. Each keeps a different `keep` of the given centres, and draws the rest."""
        draws = self.random.random((tries if self.k > 1 else 1, self.k, 2 + int(np.log(self.k))))
        given = self.centres if given is None else given
        self.inertia = _try(
            self.tiles, self.points, given, keep, draws, self.labels, self.centres, self.inertia
        )

    def lend(self) -> Floats | None:
        """Return a copy of the centres, unless they are hardly better than the last that were lent."""
        improved, self.lent_at = self.inertia < self.lent_at * (1 - ROUGH), self.inertia
        return self.centres.copy() if improved else None

    def borrow(self, news: Mapping[int, Floats], top: int) -> None:
        """Start from the centres for k - 1 and one more, and from those for k + 1 less each in turn.

        The `top` k has none above it, and replaces each of its own centres instead.
        """
        k = self.k
        if k - 1 in news:
            self.attempt(ADDITIONS, news[k - 1], k - 1)
        if k + 1 in news:
            self.attempt(min(k + 1, MOST_REMOVALS), news[k + 1], k)
        elif k == top and k in news:
            self.attempt(min(k, MOST_REMOVALS), keep=k - 1)

    def finish(self) -> KMeans:
        inertia = descend(self.tiles, self.points, self.labels, self.centres, 0.0, np.inf)
        labels = self.labels[: len(self.points)]
        order = size_order(labels)
        return KMeans(np.argsort(order)[labels], self.centres[order], inertia)


@kernel
def _try(
    tiles: Floats,
    points: Floats,
    given: Floats,
    keep: int,
    draws: Floats,
    best_labels: Labels,
    best_centres: Floats,
    best: float,
) -> float:
    """Replace the best partition by any better one. Too few distinct rows leave it as it was."""
    k, columns = best_centres.shape
    labels, costs = np.zeros(len(best_labels), np.int64), aligned_zeros(len(best_labels))
    centres = np.zeros((k, columns))
    for attempt in range(len(draws)):
        for row in range(len(points)):
            costs[row] = np.inf
        for cluster in range(k):
            if cluster < keep:
                source, row = given, (attempt + cluster) % len(given)
            elif cluster == 0:
                source, row = points, int(draws[attempt, 0, 0] * len(points))
            else:
                source, row = points, _draw_centre(tiles, points, costs, draws[attempt, cluster])
                if row < 0:
                    return best
            _claim_rows(tiles, source, row, cluster, labels, costs)
        inertia = descend(tiles, points, labels, centres, ROUGH, best)
        if inertia < best * (1 - ROUNDING):
            best = inertia
            for row in range(len(points)):
                best_labels[row] = labels[row]
            for cluster in range(k):
                for j in range(columns):
                    best_centres[cluster, j] = centres[cluster, j]
    return best


@kernel
def _draw_centre(tiles: Floats, points: Floats, costs: Floats, draws: Floats) -> int:
    """Draw a few rows in proportion to their cost, and return the best as a centre, or -1."""
    count, _, lanes = tiles.shape
    # Costs are added up lane by lane, which vectorises. A draw finds its lane first, and then its tile.
    lane_costs, total = aligned_zeros(lanes), 0.0
    for tile in range(count):
        tile_costs = costs[tile * lanes :]
        for lane in range(lanes):
            lane_costs[lane] += tile_costs[lane]
    for lane in range(lanes):
        total += lane_costs[lane]
    if total == 0:
        return -1
    rows = np.zeros(len(draws), np.int64)
    for trial in range(len(draws)):
        row, left = 0, draws[trial] * total
        while left >= lane_costs[row] and row < min(lanes, len(points)) - 1:
            row, left = row + 1, left - lane_costs[row]
        while left >= costs[row] and row + lanes < len(points):
            row, left = row + lanes, left - costs[row]
        rows[trial] = row

    distances, savings = aligned_zeros(lanes), aligned_zeros(len(rows) * lanes)
    for tile in range(count):
        for trial in range(len(rows)):
            tile_distances(tiles, tile, points, rows[trial], distances)
            tile_costs, trial_savings = costs[tile * lanes :], savings[trial * lanes :]
            for lane in range(lanes):
                trial_savings[lane] += max(tile_costs[lane] - distances[lane], 0.0)
    chosen, most = -1, -1.0
    for trial in range(len(rows)):
        saving = 0.0
        for lane in range(lanes):
            saving += savings[trial * lanes + lane]
        if saving > most:
            chosen, most = rows[trial], saving
    return chosen


@kernel
def _claim_rows(tiles: Floats, source: Floats, row: int, cluster: int, labels: Labels, costs: Floats) -> None:
    """Give `cluster` every row that is nearer to `source[row]` than to the centre it has."""
    count, _, lanes = tiles.shape
    distances = aligned_zeros(lanes)
    for tile in range(count):
        tile_distances(tiles, tile, source, row, distances)
        tile_labels, tile_costs = labels[tile * lanes :], costs[tile * lanes :]
        for lane in range(lanes):
            nearer = distances[lane] < tile_costs[lane]
            tile_labels[lane] = cluster if nearer else tile_labels[lane]
            tile_costs[lane] = distances[lane] if nearer else tile_costs[lane]


HOPELESS = 20
"""A descent is given up when this many passes like its last would not catch up with its rival."""
MOST_PASSES = 10_000
ROUNDING = 1e-12


@kernel
def descend(
    tiles: Floats, points: Floats, labels: Labels, centres: Floats, tolerance: float, rival: float
) -> float:
    """Move rows until a pass gains too little, fill in the centres, and return the sum of squares.

    A descent that has no hope of getting below `rival` returns infinity.
    """
    count, _, lanes = tiles.shape
    sizes = np.zeros(len(centres))
    inertia = _recentre(points, labels, centres, sizes)
    distances, leaving, joining = aligned_zeros(lanes), aligned_zeros(lanes), aligned_zeros(lanes)
    wanted = np.zeros(lanes, np.int64)
    for _ in range(MOST_PASSES):
        gain = 0.0
        for tile in range(count):
            # Vector instructions find the few rows that may want to move, and `_move` decides.
            tile_labels = labels[tile * lanes :]
            for lane in range(lanes):
                joining[lane], wanted[lane] = np.inf, 0
            for cluster in range(len(centres)):
                tile_distances(tiles, tile, centres, cluster, distances)
                size = sizes[cluster]
                leave, join = size / (size - 1) if size > 1 else 0.0, size / (size + 1)
                for lane in range(lanes):
                    own = tile_labels[lane] == cluster
                    leaving[lane] = distances[lane] * leave if own else leaving[lane]
                    cost = np.inf if own else distances[lane] * join
                    wanted[lane] = max(wanted[lane], cluster if cost < joining[lane] else 0)
                    joining[lane] = min(joining[lane], cost)
            for lane in range(min(lanes, len(points) - tile * lanes)):
                if joining[lane] < leaving[lane]:
                    gain += _move(points, tile * lanes + lane, wanted[lane], labels, centres, sizes)
        inertia -= gain
        if inertia - HOPELESS * gain > rival:
            return np.inf
        if gain <= tolerance * abs(inertia):
            break
    return _recentre(points, labels, centres, sizes)


@inlined
def _move(points: Floats, row: int, new: int, labels: Labels, centres: Floats, sizes: Floats) -> float:
    """Move a row to a new cluster if that lowers the sum of squares, and return by how much."""
    old = labels[row]
    saved = _distance(points, row, centres, old) * sizes[old] / (sizes[old] - 1)
    added = _distance(points, row, centres, new) * sizes[new] / (sizes[new] + 1)
    if sizes[old] == 1 or added >= saved * (1 - ROUNDING):
        return 0.0
    labels[row] = new
    sizes[old] -= 1
    sizes[new] += 1
    away, towards = 1 / sizes[old], 1 / sizes[new]
    for j in range(points.shape[1]):
        centres[old, j] -= (points[row, j] - centres[old, j]) * away
        centres[new, j] += (points[row, j] - centres[new, j]) * towards
    return float(saved - added)


@kernel
def _recentre(points: Floats, labels: Labels, centres: Floats, sizes: Floats) -> float:
    """Work out centres and sizes afresh from the labels, and return the sum of squares."""
    for cluster in range(len(centres)):
        sizes[cluster] = 0.0
        for j in range(points.shape[1]):
            centres[cluster, j] = 0.0
    for row in range(len(points)):
        # A running mean is exact where all of a cluster's rows are equal, and a sum over a count is not.
        cluster = labels[row]
        sizes[cluster] += 1
        share = 1 / sizes[cluster]
        for j in range(points.shape[1]):
            centres[cluster, j] += (points[row, j] - centres[cluster, j]) * share
    inertia = 0.0
    for row in range(len(points)):
        inertia += _distance(points, row, centres, labels[row])
    return inertia


@inlined
def _distance(points: Floats, row: int, centres: Floats, cluster: int) -> float:
    total = 0.0
    for j in range(points.shape[1]):
        difference = points[row, j] - centres[cluster, j]
        total += difference * difference
    return total
