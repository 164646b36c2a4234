"""Distances between rows, and exact searches for nearest neighbours in linear memory.

Rows are cut into tiles that fit the processor's first cache, and a tile is stored column by column, so one
vector instruction serves several rows (its lanes). Distances are sums of squared differences in float64.
The usual shortcut through dot products is not taken, because it loses small distances between large values.
"""

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels, as_points
from civicflow.analysis.methods.threads import kernel, spread

TILE_VALUES = 4096
FEWEST_LANES, MOST_LANES = 64, 256
LANE_STEP = 32
"""The rows that one turn of a vectorised loop takes. A tile holds a whole number of turns."""
CACHE_LINE = 64


def tiled(points: Floats) -> Floats:
    """`points` as tiles x columns x lanes: row r is `[r // lanes, :, r % lanes]`, and spare lanes are 0."""
    n, columns = points.shape
    most = min(max(TILE_VALUES // (columns * LANE_STEP) * LANE_STEP, FEWEST_LANES), MOST_LANES)
    count = -(-n // most)
    lanes = -(-n // (count * LANE_STEP)) * LANE_STEP
    tiles = aligned_zeros(count * columns * lanes).reshape(count, columns, lanes)
    full = (count - 1) * lanes
    tiles[:-1] = points[:full].reshape(count - 1, lanes, columns).transpose(0, 2, 1)
    tiles[-1, :, : n - full] = points[full:].T
    return tiles


@kernel
def aligned_zeros(size: int) -> Floats:
    """Return zeros that start on a cache line. A vector across two lines takes twice as long to load."""
    spare = np.zeros(size + CACHE_LINE // 8)
    start = (CACHE_LINE - np.int64(spare.ctypes.data) % CACHE_LINE) // 8
    return spare[start : start + size]


@kernel
def tile_distances(tiles: Floats, tile: int, points: Floats, row: int, out: Floats) -> None:
    """Put in `out` the squared distance from `points[row]` to each lane of a tile."""
    _, columns, lanes = tiles.shape
    # Four columns at a time, so that `out` is read and written a quarter as often.
    for group in range(columns // 4):
        j = 4 * group
        p, q, r, s = points[row, j], points[row, j + 1], points[row, j + 2], points[row, j + 3]
        for lane in range(lanes):
            a, b = tiles[tile, j, lane] - p, tiles[tile, j + 1, lane] - q
            c, d = tiles[tile, j + 2, lane] - r, tiles[tile, j + 3, lane] - s
            out[lane] = (out[lane] if j else 0.0) + a * a + b * b + c * c + d * d
    for j in range(columns // 4 * 4, columns):
        p = points[row, j]
        for lane in range(lanes):
            a = tiles[tile, j, lane] - p
            out[lane] = (out[lane] if j else 0.0) + a * a


REVIEW_EVERY = 256
"""Targets between two looks at the worst cost in a tile, which says how far from its slab to search."""


def nearest(points: Floats, targets: Floats) -> tuple[Labels, Floats]:
    """Return, for each point, the nearest target's row (the first, of equals) and the distance to it."""
    points, targets = as_points(points), as_points(targets)
    if points.shape[1] != targets.shape[1]:
        raise ValueError(f"The points have {points.shape[1]} columns, and the targets {targets.shape[1]}.")
    found, squared = _search(points, targets, np.full(len(points), -1), np.full(len(targets), 0.5))
    return found, np.sqrt(squared)


def squared_distances(points: Floats, targets: Floats) -> Floats:
    """Return the whole matrix of points x targets. It is large, so use it on samples only."""
    tiles = tiled(targets)
    distances = np.empty((len(points), len(tiles) * tiles.shape[2]))
    _fill_distances(tiles, as_points(points), distances)
    return distances[:, : len(targets)]


def distance_matrix(points: Floats) -> Floats:
    """Return the distance between each two of these rows."""
    distances = squared_distances(points, points)
    return np.sqrt(distances, out=distances)


@kernel
def _fill_distances(tiles: Floats, points: Floats, out: Floats) -> None:
    for tile in range(len(tiles)):
        for row in range(len(points)):
            tile_distances(tiles, tile, points, row, out[row, tile * tiles.shape[2] :])


def cheapest_partners(centres: Floats, sizes: Floats, clusters: Labels) -> tuple[Labels, Floats]:
    """Find, for some clusters, the other whose union adds least to the sum of squares, and how much."""
    return _search(centres[clusters], centres, clusters, 1 / sizes)


def _search(points: Floats, targets: Floats, selves: Labels, slack: Floats) -> tuple[Labels, Floats]:
    """Minimise squared distance / (the point's slack + the target's), over all targets but the point itself.

    `selves` gives each point's place among the targets, or -1 for none; then it has the last one's slack.
    """
    # Sorted along their widest column, the points of a tile lie in a slab that far targets need not enter.
    column = int(np.ptp(points[:: len(points) // 100 + 1], axis=0).argmax())
    order = np.argsort(points[:, column])
    tiles = tiled(points[order])
    lanes = tiles.shape[2]
    found, costs = np.empty(len(points), np.int64), np.empty(len(points))

    def search(tile: int) -> None:
        rows = order[tile * lanes : (tile + 1) * lanes]
        best, least = np.zeros(len(rows), np.int64), np.full(len(rows), np.inf)
        _scan(tiles, tile, column, selves[rows], slack[selves[rows]], targets, slack, best, least)
        found[rows], costs[rows] = best, least

    spread(search, range(len(tiles)), work=points.size * len(targets))
    return found, costs


@kernel
def _scan(
    tiles: Floats,
    tile: int,
    column: int,
    selves: Labels,
    own_slack: Floats,
    targets: Floats,
    slack: Floats,
    found: Labels,
    costs: Floats,
) -> None:
    distances = aligned_zeros(tiles.shape[2])
    low, high = tiles[tile, column, 0], tiles[tile, column, len(found) - 1]
    most_slack = worst = 0.0
    for target in range(len(targets)):
        if target % REVIEW_EVERY == 0:
            worst = 0.0
            for lane in range(len(found)):
                most_slack, worst = max(most_slack, own_slack[lane]), max(worst, costs[lane])
        target_slack = slack[target]
        outside = max(low - targets[target, column], targets[target, column] - high, 0.0)
        if outside * outside > worst * (most_slack + target_slack):
            continue
        tile_distances(tiles, tile, targets, target, distances)
        # Few targets improve on any lane, and multiplying tells so sooner than dividing.
        promising = False
        for lane in range(len(found)):
            promising |= distances[lane] <= costs[lane] * (own_slack[lane] + target_slack)
        if not promising:
            continue
        for lane in range(len(found)):
            cost = distances[lane] / (own_slack[lane] + target_slack)
            cost = np.inf if selves[lane] == target else cost
            found[lane] = max(found[lane], target if cost < costs[lane] else 0)
            costs[lane] = min(costs[lane], cost)
