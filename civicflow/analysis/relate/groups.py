"""Groups the columns in two ways: by k-means on their map, and by cutting their tree."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from civicflow.analysis.methods.arrays import Floats, Labels, agreement
from civicflow.analysis.methods.choices import Vote
from civicflow.analysis.methods.choosing import vote
from civicflow.analysis.methods.hierarchy import cut
from civicflow.analysis.methods.kmeans import KMeans, kmeans_sweep
from civicflow.analysis.methods.options import Linkage
from civicflow.analysis.relate.options import RelateOptions
from civicflow.analysis.relate.result import ColumnGroups, Tree
from civicflow.errors import InputError

KMEANS_STARTS = 100


@dataclass(frozen=True)
class Splits:
    """This holds one map's k-means for each k, and the vote on them."""

    fits: dict[int, KMeans]
    vote: Vote


def grow_tree(correlations: Floats, method: Linkage) -> Floats:
    """Link the standardised columns, whose distances follow from their correlations."""
    distances = squareform(np.sqrt(2 * (1 - correlations).round(12)), checks=False)
    merges: Floats = hierarchy.linkage(distances, method, optimal_ordering=True)
    return merges


def describe_tree(merges: Floats, names: list[str], method: Linkage) -> Tree:
    order = [names[leaf] for leaf in hierarchy.leaves_list(merges)]
    return Tree(method, order, [(int(a), int(b), height) for a, b, height, _ in merges.tolist()])


def split(points: Floats, options: RelateOptions) -> Splits:
    """Run k-means for each k, and vote among those that leave two columns to the average group."""
    most = max(min(options.max_k, len(points) // 2), 2)
    ks = {*range(2, min(most + 2, len(points))), options.k or 2}
    points = points.round(9)
    fits = kmeans_sweep(points, ks, starts=KMEANS_STARTS, seed=options.seed)
    labelings = {k: fit.labels for k, fit in fits.items() if k <= most + 1}
    return Splits(fits, vote(points, labelings, candidates=range(2, most + 1), seed=options.seed))


def describe_groups(splits: Splits, merges: Floats, names: list[str], k: int | None) -> ColumnGroups:
    """Split the map and the tree into k groups each, and compare the two groupings."""
    k = k or splits.vote.k or 2
    if k not in splits.fits:
        raise InputError(f"{len(names)} columns cannot be split into {k} different groups. Ask for fewer.")
    on_map, in_tree = splits.fits[k].labels, cut(merges, k)
    return ColumnGroups(
        k=k,
        kmeans=_members(on_map, names),
        inertia=splits.fits[k].inertia,
        hierarchical=_members(in_tree, names),
        agreement=agreement(on_map, in_tree),
        disputed=strays(on_map, in_tree, names),
        vote=splits.vote,
    )


def strays(first: Labels, second: Labels, names: list[str]) -> list[str]:
    """Return the fewest columns that must change group to turn one grouping into the other."""
    shared = np.zeros((max(first.max(), second.max()) + 1,) * 2)
    np.add.at(shared, (first, second), 1)
    _, partner = linear_sum_assignment(shared, maximize=True)
    return [name for name, stays in zip(names, partner[first] == second, strict=True) if not stays]


def _members(labels: Labels, names: list[str]) -> list[list[str]]:
    return [[names[n] for n in np.flatnonzero(labels == group)] for group in range(labels.max() + 1)]
