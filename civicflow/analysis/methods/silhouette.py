"""Exact silhouettes (Rousseeuw 1987) of many labelings, in one pass over the distances."""

from collections.abc import Sequence

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels, as_points, cluster_means
from civicflow.analysis.methods.distances import aligned_zeros, squared_distances, tile_distances, tiled
from civicflow.analysis.methods.threads import kernel, spread


def silhouettes(points: Floats, labelings: Sequence[Labels] | Labels, *, squared: bool = False) -> Floats:
    """Return each row's silhouette under each labeling, as labelings x rows.

    Noise counts as one more group. A row alone in its group has 0, and a labeling with one group has NaN.
    Time grows with the square of the rows, and memory linearly; with `squared` distances both are linear.
    """
    points = as_points(points)
    if not len(labelings):
        return np.empty((0, len(points)))
    groups = np.array([_without_gaps(labels) for labels in labelings])
    if groups.shape[1] != len(points):
        raise ValueError(f"There are {groups.shape[1]} labels for {len(points)} rows.")
    # The groups of all labelings are numbered in one series; labeling i has bounds[i] to bounds[i + 1].
    bounds = np.append(0, np.cumsum(groups.max(axis=1) + 1))
    series = groups + bounds[:-1, None]
    sizes = np.bincount(series.ravel()).astype(np.float64)
    tiles = tiled(points)
    count, _, lanes = tiles.shape

    if squared:
        # The squared distances to a group add up to size x the one to its centre, plus its sum of squares.
        centres = np.vstack([cluster_means(points, labels) for labels in groups])
        squares = (np.einsum("ij,ij->i", *[points - centres[own]] * 2) for own in series)
        scatter = np.concatenate([np.bincount(*pair) for pair in zip(groups, squares, strict=True)])
    else:
        # Rows that every labeling puts together form a run, whose distances are added up only once.
        order = np.lexsort(series)
        ordered, ordered_series = points[order], series[:, order]
        ends = np.append(np.flatnonzero(np.diff(ordered_series).any(axis=0)) + 1, len(points))
        run_groups = np.ascontiguousarray(ordered_series[:, ends - 1].T)
    widths = np.empty(series.shape)

    def fill(tile: int) -> None:
        if squared:
            to_centres = squared_distances(centres, points[tile * lanes : (tile + 1) * lanes])
            sums = to_centres * sizes[:, None] + scatter[:, None]
        else:
            sums = aligned_zeros(len(sizes) * lanes).reshape(-1, lanes)
            _add_distances(tiles, tile, ordered, ends, run_groups, sums)
        _fill_widths(sums, tile * lanes, series, bounds, sizes, widths)

    spread(fill, range(count), work=points.size * (len(sizes) if squared else len(points)))
    return widths


def _without_gaps(labels: Labels) -> Labels:
    shifted: Labels = np.asarray(labels, np.int64) - np.min(labels)
    numbers: Labels = np.cumsum(np.bincount(shifted) > 0) - 1
    return numbers[shifted]


@kernel
def _add_distances(
    tiles: Floats, tile: int, points: Floats, ends: Labels, run_groups: Labels, sums: Floats
) -> None:
    """Add to `sums[group, lane]` the distances from each lane of a tile to the rows of each group."""
    lanes = tiles.shape[2]
    distances, run_sums = aligned_zeros(lanes), aligned_zeros(lanes)
    for run in range(len(ends)):
        for row in range(ends[run - 1] if run else 0, ends[run]):
            tile_distances(tiles, tile, points, row, distances)
            for lane in range(lanes):
                run_sums[lane] += np.sqrt(distances[lane])
        for labeling in range(run_groups.shape[1]):
            group = run_groups[run, labeling]
            for lane in range(lanes):
                sums[group, lane] += run_sums[lane]
        for lane in range(lanes):
            run_sums[lane] = 0.0


@kernel
def _fill_widths(
    sums: Floats, first_row: int, series: Labels, bounds: Labels, sizes: Floats, widths: Floats
) -> None:
    for labeling in range(len(series)):
        for row in range(first_row, min(first_row + sums.shape[1], series.shape[1])):
            own, outside = series[labeling, row], np.inf
            for group in range(bounds[labeling], bounds[labeling + 1]):
                if group != own:
                    outside = min(outside, sums[group, row - first_row] / sizes[group])
            inside = sums[own, row - first_row] / (sizes[own] - 1)
            if outside == np.inf:
                widths[labeling, row] = np.nan
            elif sizes[own] == 1 or inside == outside:
                widths[labeling, row] = 0.0
            else:
                widths[labeling, row] = (outside - inside) / max(inside, outside)
