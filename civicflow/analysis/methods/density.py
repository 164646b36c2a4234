"""Methods for which a cluster is a dense region: DBSCAN, HDBSCAN and mean-shift.

The first two are scikit-learn's, and call the rows outside dense regions noise.
"""

import numpy as np

from civicflow.analysis.methods.arrays import NOISE, Floats, Labels, by_size, distinct_rows
from civicflow.analysis.methods.choices import knee
from civicflow.analysis.methods.clustering import Clustering, Parameters, Subsample
from civicflow.analysis.methods.distances import (
    aligned_zeros,
    distance_matrix,
    nearest,
    tile_distances,
    tiled,
)
from civicflow.analysis.methods.options import MethodOptions
from civicflow.analysis.methods.threads import kernel, scikit_learn

CURVE_TAIL = 0.01
"""The share of the most remote rows that the knee ignores. One of them could draw it to the curve's end."""


def dbscan(sample: Subsample, _k: int, options: MethodOptions) -> Clustering:
    """Join the rows that have many neighbours within `eps` (Ester and others 1996)."""
    distances = sample.distances()
    # Twice the columns is the rule of Sander and others (1998); on few rows it would leave nothing dense.
    min_samples = options.min_samples or min(max(2 * sample.points.shape[1], 5), max(len(sample) // 20, 3))
    curve = np.sort(_reach(distances, min_samples))
    eps = options.eps or _knee_radius(curve, distances)
    with scikit_learn():
        from sklearn.cluster import DBSCAN

        model = DBSCAN(eps, min_samples=min_samples, metric="precomputed").fit(distances)

    labels, fitted, cores = np.full(len(sample.table), NOISE), model.labels_, model.core_sample_indices_
    if len(cores) and len(sample) < len(sample.table):
        core, distance = nearest(sample.table, sample.points[cores])
        labels = np.where(distance <= eps, fitted[cores[core]], NOISE)
    labels[sample.rows] = fitted
    parameters = {"eps": eps, "min_samples": min_samples}
    note = _all_noise(labels, "Raise eps or lower min_samples.")
    return Clustering("dbscan", by_size(labels), len(sample), parameters, note=note, curve=curve)


def hdbscan(sample: Subsample, _k: int, options: MethodOptions) -> Clustering:
    """Find the dense regions that last over many radii (Campello, Moulavi and Sander 2013)."""
    distances = sample.distances()
    smallest = options.min_cluster_size or max(len(sample) // 50, 5)
    min_samples = options.min_samples or min(smallest, 10)
    reach, fitted = _reach(distances, min_samples), np.full(len(sample), NOISE)
    if len(sample) >= max(2 * smallest, min_samples):
        with scikit_learn():
            from sklearn.cluster import HDBSCAN

            fitted = HDBSCAN(smallest, min_samples, metric="precomputed", copy=True).fit_predict(distances)

    # A row outside the sample joins its nearest row's cluster, unless it lies further out than all members.
    widest = np.zeros(fitted.max() + 2)
    np.maximum.at(widest, fitted, reach)
    nearest_row, distance = sample.nearest_rows()
    labels = np.where(distance <= widest[fitted[nearest_row]], fitted[nearest_row], NOISE)
    parameters: Parameters = {"min_cluster_size": smallest, "min_samples": min_samples}
    note = _all_noise(labels, "It needs two dense regions to find any, so one cloud gives this too.")
    return Clustering("hdbscan", by_size(labels), len(sample), parameters, note=note)


def _reach(distances: Floats, rows: int) -> Floats:
    """Return how far each row must reach to have that many rows around it, itself included."""
    place = min(rows, len(distances)) - 1
    return np.array([np.partition(row, place)[place] for row in distances])


def _knee_radius(curve: Floats, distances: Floats) -> float:
    body = curve[: len(curve) - int(CURVE_TAIL * len(curve))]
    place = knee(np.arange(float(len(body))), body)
    if radius := float(body[-1 if place is None else place]):
        return radius
    # Most rows are repeats, and any radius short of the nearest other value finds the same clusters.
    return float(distances[distances > 0].min()) / 2 if distances.any() else 1.0


def _all_noise(labels: Labels, explanation: str) -> str:
    return f"It calls every row noise. {explanation}" if (labels == NOISE).all() else ""


REACH = 0.6
"""The share of an average cluster's rows that the default bandwidth reaches. A wider one joins clusters."""
SETTLED = 1e-3
"""A climb ends with a step shorter than this share of the bandwidth."""
MOST_STEPS = 1_000


def mean_shift(sample: Subsample, k: int, options: MethodOptions) -> Clustering:
    """Move each row uphill to a peak of the density, with a flat kernel (Comaniciu and Meer 2002)."""
    peaks = sample.points[distinct_rows(sample.points)[0]]
    # Where repeats alone fill every window, the bandwidth stops halfway to the other values.
    bandwidth = options.bandwidth or _bandwidth(sample.distances(), k)
    bandwidth = bandwidth or _bandwidth(distance_matrix(peaks), k) / 2 or 1.0
    parameters: Parameters = {"bandwidth": bandwidth}
    heights = np.zeros(len(peaks))
    if not _climb(tiled(sample.points), sample.points, bandwidth**2, MOST_STEPS, peaks, heights):
        note = f"It did not converge in {MOST_STEPS:,} steps. Try another bandwidth."
        return sample.unconverged("mean-shift", parameters, note)

    # Of peaks within a bandwidth of each other, the highest stands for all.
    peaks, separate = peaks[np.lexsort((*peaks.T[::-1], heights))[::-1]], []
    while len(peaks):
        separate.append(peaks[0].copy())
        peaks = peaks[((peaks - peaks[0]) ** 2).sum(axis=1) > bandwidth**2]
    labels, _ = nearest(sample.table, np.array(separate))
    return Clustering("mean-shift", by_size(labels), len(sample), parameters)


def _bandwidth(distances: Floats, k: int) -> float:
    reach = _reach(distances, max(int(REACH * len(distances) / max(k, 2)), 2))
    # A much repeated row needs no reach at all, and would shrink the bandwidth for all the others.
    return float(reach[reach > 0].mean()) if reach.any() else 0.0


@kernel
def _climb(
    tiles: Floats, points: Floats, squared_bandwidth: float, steps: int, peaks: Floats, heights: Floats
) -> bool:
    """Move each of `peaks` to the mean of the rows around it until it settles, and count those rows."""
    count, columns, lanes = tiles.shape
    distances, inside, sums = aligned_zeros(lanes), aligned_zeros(count * lanes), np.zeros(columns)
    for peak in range(len(peaks)):
        # Few rows enter or leave the window in one step, so its sums are kept and not made anew.
        rows = 0
        for j in range(columns):
            sums[j] = 0.0
        for row in range(len(points)):
            inside[row] = 0.0
        for _ in range(steps):
            for tile in range(count):
                tile_distances(tiles, tile, peaks, peak, distances)
                for lane in range(min(lanes, len(points) - tile * lanes)):
                    row = tile * lanes + lane
                    change = (1.0 if distances[lane] <= squared_bandwidth else 0.0) - inside[row]
                    if change != 0:
                        inside[row] += change
                        rows += int(change)
                        for j in range(columns):
                            sums[j] += change * points[row, j]
            if rows == 0:
                break
            step = 0.0
            for j in range(columns):
                step += (sums[j] / rows - peaks[peak, j]) ** 2
                peaks[peak, j] = sums[j] / rows
            if step <= SETTLED**2 * squared_bandwidth:
                break
        else:
            return False
        heights[peak] = rows
    return True
