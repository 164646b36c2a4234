"""The slow part of the analysis: k-means for each k, the verdict, and the other methods."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.result import KMeansFit
from civicflow.analysis.cluster.separation import Separations
from civicflow.analysis.cluster.space import Space
from civicflow.analysis.cluster.tree import Groups, Node, find_groups
from civicflow.analysis.methods.arrays import LARGE_SAMPLE, Floats, Labels, sample_rows
from civicflow.analysis.methods.choices import GapStatistic, Vote
from civicflow.analysis.methods.choosing import gap_statistic, vote
from civicflow.analysis.methods.clusterers import fit_methods
from civicflow.analysis.methods.clustering import Clustering
from civicflow.analysis.methods.kmeans import KMeans, kmeans_sweep
from civicflow.analysis.methods.silhouette import silhouettes
from civicflow.analysis.methods.threads import one_thread, spread
from civicflow.analysis.methods.tsne import Embedding, tsne
from civicflow.analysis.pca import PCA
from civicflow.errors import InputError
from civicflow.progress import progress

CURVE_POINTS = 40
TSNE_DIMENSIONS = {"both": [2, 3], "2d": [2], "3d": [3], "none": []}


@dataclass(frozen=True)
class Silhouettes:
    """The silhouettes of one labeling."""

    rows: Labels
    """The rows that were scored: all, or a sample."""
    values: Floats
    """The silhouette of each of them, by the distance that the options name."""
    mean: float | None
    squared_mean: float | None


def sweep(points: Floats, options: ClusterOptions) -> tuple[dict[int, KMeans], dict[int, KMeans]]:
    """Fit k-means for every k that the table allows, and for one more, which the vote looks ahead to."""
    most = max(options.max_k, options.k or 0)
    ks = range(2, min(most + 1, len(points) - 1) + 1)
    fits = kmeans_sweep(points, ks, starts=options.starts, seed=options.seed)
    if not fits:
        raise InputError("The rows are too much alike to split. Choose other columns, or more components.")
    if options.k and options.k not in fits:
        raise InputError(
            f"These {len(points):,} rows allow at most {max(fits)} clusters, not {options.k}. "
            "Choose a smaller k."
        )
    return dict(islice(fits.items(), most - 1)), dict(islice(fits.items(), most - 1, None))


def score(points: Floats, labelings: Sequence[Labels], options: ClusterOptions) -> list[Silhouettes]:
    """Work out the silhouettes of all these labelings, in one pass over the distances."""
    rows = sample_rows(len(points), LARGE_SAMPLE, options.seed)
    sample, labelings = points[rows], [labels[rows] for labels in labelings]
    squared = silhouettes(sample, labelings, squared=True)
    chosen = squared if options.silhouette == "squared" else silhouettes(sample, labelings)
    return [
        Silhouettes(rows, own, _mean(own), _mean(other)) for own, other in zip(chosen, squared, strict=True)
    ]


def splits(
    fits: Mapping[int, KMeans], scores: Mapping[int, Silhouettes], gaps: Mapping[int, Separations], pca: PCA
) -> dict[int, KMeansFit]:
    """Summarise k-means at each k, for the result."""
    return {
        k: KMeansFit(
            sizes=np.bincount(fit.labels).tolist(),
            inertia=fit.inertia,
            pca_error=sum(pca.variance[k - 1 : pca.components]) * (len(fit.labels) - 1.0),
            silhouette=scores[k].mean,
            squared_silhouette=scores[k].squared_mean,
            silhouette_curves=_curves(scores[k], fit.labels),
            separation=gap.separation if (gap := gaps[k].narrowest) else None,
        )
        for k, fit in fits.items()
    }


def _curves(scores: Silhouettes, labels: Labels) -> list[list[float]]:
    curves = [np.sort(scores.values[labels[scores.rows] == label])[::-1] for label in np.unique(labels)]
    ranks = [np.linspace(0, len(curve) - 1, min(len(curve), CURVE_POINTS)).round() for curve in curves]
    return [
        [] if scores.mean is None else curve[at.astype(int)].round(3).tolist()
        for curve, at in zip(curves, ranks, strict=True)
    ]


def _mean(values: Floats) -> float | None:
    return None if np.isnan(values).any() else float(values.mean())


@dataclass(frozen=True)
class Fits:
    """All that was fitted to the rows that are not extreme."""

    kmeans: dict[int, KMeans]
    silhouettes: dict[int, Silhouettes]
    groups: Groups
    leaves: list[Node]
    """The reported clusters, largest first."""
    labels: Labels
    """Each fitted row's place in `leaves`."""
    own_silhouettes: Silhouettes
    gap: GapStatistic
    vote: Vote
    methods: list[Clustering]
    method_silhouettes: list[Silhouettes]
    maps: list[Embedding]


def fit_all(space: Space, options: ClusterOptions) -> Fits:
    """Find the groups, and run every other method beside that on the cores that are left."""
    points, seed = space.points[space.fitted], options.seed
    with progress("Clustering", "steps", 4) as steps, one_thread():
        kmeans, ahead = sweep(points, options)
        by_k = {k: fit.labels for k, fit in kmeans.items()}
        steps.advance()

        def groups_and_methods() -> tuple[Groups, list[Clustering]]:
            groups = find_groups(space, by_k, options.k)
            steps.advance()
            k = len(groups.tree.leaves)
            return groups, fit_methods(points, k, options, kmeans[k])

        voted = by_k | {more: fit.labels for more, fit in ahead.items()}
        # The first job is mostly Python and the others mostly kernels, so they go well side by side.
        jobs: list[Callable[[], Any]] = [
            groups_and_methods,
            partial(tsne, points, TSNE_DIMENSIONS[options.tsne], perplexity=options.perplexity, seed=seed),
            partial(gap_statistic, points, kmeans, seed=seed),
            partial(vote, points, voted, candidates=kmeans, seed=seed),
        ]
        (groups, methods), maps, gap, votes = spread(lambda job: job(), jobs)
        steps.advance()
        leaves = sorted(groups.tree.leaves, key=lambda leaf: (-len(leaf.rows), leaf.rows[0]))
        labels = np.zeros(len(space.points), np.int64)
        for place, leaf in enumerate(leaves):
            labels[leaf.rows] = place
        labels = labels[space.fitted]
        own, *scores = score(points, [labels, *by_k.values(), *(one.labels for one in methods)], options)
    of_kmeans, of_methods = dict(zip(kmeans, scores, strict=False)), scores[len(kmeans) :]
    return Fits(kmeans, of_kmeans, groups, leaves, labels, own, gap, votes, methods, of_methods, maps)
