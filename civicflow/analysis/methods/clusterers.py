"""The table of clustering methods. Adding one takes a function, a row here, and its name in `options.py`."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from civicflow.analysis.methods.affinity import affinity
from civicflow.analysis.methods.arrays import (
    LARGE_SAMPLE,
    MIDDLE_SAMPLE,
    SMALL_SAMPLE,
    Floats,
    as_points,
    by_size,
)
from civicflow.analysis.methods.clustering import Clustering, Subsample
from civicflow.analysis.methods.density import dbscan, hdbscan, mean_shift
from civicflow.analysis.methods.hierarchy import cut, linkage
from civicflow.analysis.methods.kmeans import KMeans, fit_kmeans
from civicflow.analysis.methods.mixture import mixture
from civicflow.analysis.methods.options import Linkage, Method, MethodOptions
from civicflow.analysis.methods.threads import spread
from civicflow.errors import InputError


@dataclass(frozen=True)
class Clusterer:
    """A clustering method, and the most rows that it is given."""

    title: str
    fit: Callable[[Subsample, int, MethodOptions], Clustering]
    most_rows: int
    """A larger table is sampled."""


def _kmeans(sample: Subsample, k: int, options: MethodOptions) -> Clustering:
    return _from_kmeans(fit_kmeans(sample.points, k, starts=options.starts, seed=options.seed))


def _from_kmeans(found: KMeans) -> Clustering:
    return Clustering("kmeans", found.labels, len(found.labels), {"k": len(found.centres)})


def _agglomerate(method: Linkage, sample: Subsample, k: int, _options: MethodOptions) -> Clustering:
    tree = linkage(sample.points, method)
    labels = by_size(cut(tree, k)[sample.nearest_rows()[0]])
    return Clustering(method, labels, len(sample), {"k": int(labels.max()) + 1}, tree=tree)


CLUSTERERS: dict[Method, Clusterer] = {
    "kmeans": Clusterer("k-means", _kmeans, sys.maxsize),
    "ward": Clusterer("Ward linkage", partial(_agglomerate, "ward"), LARGE_SAMPLE),
    "complete": Clusterer("Complete linkage", partial(_agglomerate, "complete"), SMALL_SAMPLE),
    "average": Clusterer("Average linkage", partial(_agglomerate, "average"), SMALL_SAMPLE),
    "single": Clusterer("Single linkage", partial(_agglomerate, "single"), MIDDLE_SAMPLE),
    "centroid": Clusterer("Centroid linkage", partial(_agglomerate, "centroid"), MIDDLE_SAMPLE),
    "dbscan": Clusterer("DBSCAN", dbscan, SMALL_SAMPLE),
    "hdbscan": Clusterer("HDBSCAN", hdbscan, SMALL_SAMPLE),
    "mean-shift": Clusterer("Mean-shift", mean_shift, SMALL_SAMPLE),
    "affinity": Clusterer("Affinity propagation", affinity, SMALL_SAMPLE),
    "mixture": Clusterer("Gaussian mixture", mixture, SMALL_SAMPLE),
}
TITLES = {method: clusterer.title for method, clusterer in CLUSTERERS.items()}


def fit_methods(
    points: Floats, k: int, options: MethodOptions, kmeans: KMeans | None = None
) -> list[Clustering]:
    """Fit each of `options.methods`. Those that need a number of clusters take `k`.

    `kmeans` is the partition for that k, where the caller has it already.
    """
    points = as_points(points)
    if len(points) < 2:
        raise InputError("One row cannot be clustered. Give at least two.")
    methods = list(dict.fromkeys(options.methods))
    limits = {CLUSTERERS[method].most_rows for method in methods}
    samples = {limit: Subsample(points, limit, options.seed) for limit in limits}

    def fit(method: Method) -> Clustering:
        if method == "kmeans" and kmeans:
            return _from_kmeans(kmeans)
        clusterer = CLUSTERERS[method]
        return clusterer.fit(samples[clusterer.most_rows], k, options)

    slowest_first = sorted(methods, key=lambda method: method not in ("ward", "affinity"))
    found = dict(
        zip(slowest_first, spread(fit, slowest_first, work=100 * points.size * len(points)), strict=True)
    )
    return [found[method] for method in methods]
