"""Agglomerative clustering.

Ward, centroid and single linkage are exact in linear memory, as they never store the distances. Complete
and average linkage are SciPy's, which does. Time grows with the square of the distinct rows.
"""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

from civicflow.analysis.methods.arrays import Floats, Labels, as_points, by_size, distinct_rows
from civicflow.analysis.methods.distances import aligned_zeros, cheapest_partners, tile_distances, tiled
from civicflow.analysis.methods.options import Linkage
from civicflow.analysis.methods.threads import kernel

LINEAR_MEMORY = ("ward", "centroid", "single")


def linkage(points: Floats, method: Linkage) -> Floats:
    """Return the merges in SciPy's layout: two nodes, their Euclidean height, and their number of rows."""
    points = as_points(points)
    if method not in LINEAR_MEMORY and len(points) > 1:
        return np.asarray(hierarchy.linkage(pdist(points), method))

    # Equal rows merge first, at height 0, and then stand as one weighted row. Those are shuffled, because
    # evenly spaced rows in order would all prefer their left neighbour, and Ward would join one pair a round.
    first, place = distinct_rows(points)
    repeats = np.flatnonzero(first[place] != np.arange(len(points)))
    shuffle = np.random.default_rng(0).permutation(len(first))
    rows, sizes = first[shuffle], np.bincount(place)[shuffle].astype(np.float64)
    join = {"ward": _ward, "centroid": _centroid}.get(method, _single)
    pairs, heights = join(points[rows], sizes)
    tree = np.zeros((len(points) - 1, 4))
    tree[len(repeats) :, 2] = heights
    _number_nodes(np.vstack([np.column_stack([first[place[repeats]], repeats]), rows[pairs]]), tree)
    return tree


def cut(tree: Floats, k: int) -> Labels:
    """Undo the last k - 1 merges. Equal rows are never parted, so there may be fewer than k clusters."""
    n = len(tree) + 1
    merges = max(n - k, int(np.count_nonzero(np.cumsum(tree[:, 2]) == 0)))
    root = np.arange(n + merges)
    root[tree[:merges, :2].astype(np.int64)] = root[n:, None]
    while not np.array_equal(higher := root[root], root):
        root = higher
    return by_size(np.unique_inverse(root[:n]).inverse_indices)


def _ward(centres: Floats, sizes: Floats) -> tuple[Labels, Floats]:
    """Join, round after round, all clusters that are each other's cheapest partner (Murtagh 1983).

    A merge never makes another union cheaper, so the result is that of joining the cheapest pair each time.
    A cluster whose partner has merged is stale: its cost is only a lower bound. It searches again once that
    is among the lowest, and by then it has fewer clusters to search.
    """
    rows, stale = np.arange(len(centres)), np.ones(len(centres), bool)
    partners, costs = np.zeros(len(rows), np.int64), np.zeros(len(rows))
    pairs, increases = [np.empty((0, 2), np.int64)], [np.empty(0)]
    while len(rows) > 1:
        rank = min(max(len(rows) // 5, 64), len(rows) - 1)
        due = np.flatnonzero(stale & (costs <= np.partition(costs, rank)[rank]))
        if len(due):
            partners[due], costs[due] = cheapest_partners(centres, sizes, due)
            stale[due] = False
        clusters = np.arange(len(rows))
        mutual = (partners[partners] == clusters) & ~stale & ~stale[partners]
        kept = np.flatnonzero(mutual & (clusters < partners))
        if not len(kept):
            if len(due):
                continue
            kept = np.array([costs.argmin()])  # Ties can leave a ring of partners, and no pair.
        gone = partners[kept]
        pairs.append(np.column_stack([rows[kept], rows[gone]]))
        increases.append(costs[kept])
        sizes[kept] += sizes[gone]
        centres[kept] += (centres[gone] - centres[kept]) * (sizes[gone] / sizes[kept])[:, None]

        merged, stays = np.zeros(len(rows), bool), np.ones(len(rows), bool)
        merged[kept], merged[gone], stays[gone] = True, True, False
        stale = (stale | merged | merged[partners])[stays]
        partners = (np.cumsum(stays) - 1)[partners[stays]]
        rows, centres, sizes, costs = rows[stays], centres.compress(stays, 0), sizes[stays], costs[stays]
    return _by_height(np.vstack(pairs), np.sqrt(2 * np.concatenate(increases)))


def _centroid(centres: Floats, sizes: Floats) -> tuple[Labels, Floats]:
    # Between clusters of size 2, the cost of a union is the squared distance.
    partners, costs = cheapest_partners(centres, np.full(len(sizes), 2.0), np.arange(len(sizes)))
    pairs, squared = np.empty((len(sizes) - 1, 2), np.int64), np.empty(len(sizes) - 1)
    _join_centroids(tiled(centres), centres, sizes, partners, costs, pairs, squared)
    return pairs, np.sqrt(squared)


def _single(points: Floats, sizes: Floats) -> tuple[Labels, Floats]:
    pairs, squared = np.empty((len(sizes) - 1, 2), np.int64), np.empty(len(sizes) - 1)
    _span(tiled(points), points, np.arange(len(sizes)), pairs, squared)
    return _by_height(pairs, np.sqrt(squared))


def _by_height(pairs: Labels, heights: Floats) -> tuple[Labels, Floats]:
    order = np.argsort(heights, kind="stable")
    return pairs[order], heights[order]


@kernel
def _join_centroids(
    tiles: Floats,
    centres: Floats,
    sizes: Floats,
    partners: Labels,
    costs: Floats,
    pairs: Labels,
    squared: Floats,
) -> None:
    """Join the two nearest centres again and again, searching anew only when needed (Muellner 2011).

    Each cluster remembers the nearest of those older than itself. Once that partner has merged, the cost
    is only a lower bound, and the search is repeated when that bound becomes the least of all.
    """
    n, lanes = len(centres), tiles.shape[2]
    # Clusters are named after one of their rows, and the living ones fill the first slots of the tiles.
    cluster_at, slot_of, born_at = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    searched, changed = np.zeros(n, np.int64), np.zeros(n, np.int64)
    for row in range(n):
        cluster_at[row] = slot_of[row] = row
        born_at[row] = row - n
    distances = aligned_zeros(len(tiles) * lanes)
    merges = 0
    while merges < n - 1:
        living = n - merges
        slot = _least(costs, living)
        cluster = cluster_at[slot]
        partner = partners[cluster]
        if changed[partner] <= searched[cluster]:
            pairs[merges, 0], pairs[merges, 1], squared[merges] = cluster, partner, costs[slot]
            merges, living = merges + 1, living - 1
            changed[cluster] = changed[partner] = merges
            hole, last = slot_of[partner], cluster_at[living]
            cluster_at[hole], slot_of[last] = last, hole
            costs[hole], born_at[hole] = costs[living], born_at[living]
            _place(tiles, hole, centres, last)
            sizes[cluster] += sizes[partner]
            share = sizes[partner] / sizes[cluster]
            for j in range(centres.shape[1]):
                centres[cluster, j] += (centres[partner, j] - centres[cluster, j]) * share
            slot = slot_of[cluster]
            born_at[slot] = merges
            _place(tiles, slot, centres, cluster)
        _distances(tiles, living, centres, cluster, distances)
        born = born_at[slot]
        for other in range(living):
            distances[other] = distances[other] if born_at[other] < born else np.inf
        other = _least(distances, living)
        partners[cluster], costs[slot], searched[cluster] = cluster_at[other], distances[other], merges


@kernel
def _span(tiles: Floats, points: Floats, row_at: Labels, pairs: Labels, squared: Floats) -> None:
    """Find the minimum spanning tree by Prim's method. Its edges are single linkage's merges (Gower 1969)."""
    n = len(points)
    # The rows outside the tree fill the first slots, each with the cost of its link to the tree.
    costs, links = aligned_zeros(n), np.zeros(n, np.int64)
    distances = aligned_zeros(len(tiles) * tiles.shape[2])
    for slot in range(n):
        costs[slot] = np.inf
    newest = n - 1
    for outside in range(n - 1, 0, -1):
        _distances(tiles, outside, points, newest, distances)
        for slot in range(outside):
            if distances[slot] < costs[slot]:
                costs[slot], links[slot] = distances[slot], newest
        slot, last = _least(costs, outside), outside - 1
        newest = row_at[slot]
        pairs[last, 0], pairs[last, 1], squared[last] = links[slot], newest, costs[slot]
        row_at[slot], costs[slot], links[slot] = row_at[last], costs[last], links[last]
        _place(tiles, slot, points, row_at[slot])


@kernel
def _distances(tiles: Floats, slots: int, points: Floats, row: int, out: Floats) -> None:
    lanes = tiles.shape[2]
    for tile in range(-(-slots // lanes)):
        tile_distances(tiles, tile, points, row, out[tile * lanes :])


@kernel
def _place(tiles: Floats, slot: int, points: Floats, row: int) -> None:
    tile, lane = slot // tiles.shape[2], slot % tiles.shape[2]
    for j in range(points.shape[1]):
        tiles[tile, j, lane] = points[row, j]


@kernel
def _least(values: Floats, count: int) -> int:
    """Return where the first `count` values are least. None may be negative."""
    # Such floats sort as their bits do, and the compiler vectorises the minimum of integers only.
    bits = values.view(np.int64)
    least, start = bits[0], 0
    for block in range(0, count, 512):
        block_bits, block_least = bits[block:count], least
        for i in range(min(512, count - block)):
            block_least = min(block_least, block_bits[i])
        if block_least < least:
            least, start = block_least, block
    while bits[start] != least:
        start += 1
    return start


@kernel
def _number_nodes(pairs: Labels, tree: Floats) -> None:
    """Fill in the nodes and sizes of merges that are given by one row from each side."""
    n = len(pairs) + 1
    parent = np.zeros(2 * n - 1, np.int64)  # 0 marks a root, since no parent is a row.
    for merge in range(n - 1):
        for side in range(2):
            node = pairs[merge, side]
            while parent[node]:
                above, parent[node] = parent[node], n + merge
                node = above
            parent[node] = n + merge
            tree[merge, side] = node
            tree[merge, 3] += 1 if node < n else tree[node - n, 3]
        if tree[merge, 0] > tree[merge, 1]:
            tree[merge, 0], tree[merge, 1] = tree[merge, 1], tree[merge, 0]
