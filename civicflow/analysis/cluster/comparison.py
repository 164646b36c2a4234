"""The other methods' clusters, side by side."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.fitting import Silhouettes
from civicflow.analysis.cluster.result import Compared, Dendrogram
from civicflow.analysis.methods.arrays import NOISE, Labels, agreement, sample_rows
from civicflow.analysis.methods.clusterers import TITLES
from civicflow.analysis.methods.clustering import Clustering

MOST_NOISE_NAMED = 1000
MOST_LEAVES = 40
NEIGHBOUR_POINTS = 200


def compared(
    found: Sequence[Clustering], scores: Sequence[Silhouettes], known: dict[str, Labels], ids: pd.Series
) -> dict[str, Compared]:
    """Describe each method's clusters. `known` has the labels of the reported clusters and of k-means."""
    settled = known | {one.method: one.labels for one in found if one.converged}
    agreements: dict[str, dict[str, float]] = {method: {} for method in settled}
    for a, b in combinations_with_replacement(settled, 2):
        agreements[a][b] = agreements[b][a] = agreement(settled[a], settled[b])
    ranks = np.linspace(0, 1, NEIGHBOUR_POINTS)
    return {
        one.method: Compared(
            title=TITLES[one.method],
            parameters=one.parameters,
            converged=one.converged,
            note=one.note,
            fitted_rows=one.fitted_rows,
            sizes=np.bincount(one.labels[one.labels != NOISE]).tolist(),
            noise=len(one.noise),
            noise_rows=ids.iloc[one.noise[:MOST_NOISE_NAMED]].tolist(),
            silhouette=scored.mean,
            squared_silhouette=scored.squared_mean,
            agreement=agreements.get(one.method, {}),
            neighbour_distances=[] if one.curve is None else np.quantile(one.curve, ranks).tolist(),
        )
        for one, scored in zip(found, scores, strict=True)
    }


def method_columns(found: Sequence[Clustering], reported: Labels, index: pd.Index) -> pd.DataFrame:
    """Tabulate each row's cluster by every other method (-1 is noise), and a mixture's probabilities."""
    columns = {}
    for one in found:
        if one.converged and not (one.method == "kmeans" and np.array_equal(one.labels, reported)):
            numbers = np.where(one.labels == NOISE, NOISE, one.labels + 1)
            columns[f"cluster_{one.method.replace('-', '_')}"] = pd.array(numbers, dtype="Int64")
        if one.probabilities is not None:
            columns |= {f"{one.method}_p{n}": column for n, column in enumerate(one.probabilities.T, 1)}
    return pd.DataFrame(columns, index)


def dendrogram(found: Sequence[Clustering], ids: pd.Series, seed: int) -> Dendrogram | None:
    """Lay out the top of the tree of the first linkage among the methods."""
    from scipy.cluster import hierarchy

    one = next((one for one in found if one.tree is not None), None)
    if one is None or (tree := one.tree) is None:
        return None
    names = ids.iloc[sample_rows(len(ids), one.fitted_rows, seed)]

    def label(node: int) -> str:
        return str(names.iloc[node]) if node < len(names) else f"{tree[node - len(names), 3]:,.0f} rows"

    leaves = max(MOST_LEAVES, one.clusters)
    drawn = hierarchy.dendrogram(tree, leaves, "lastp", no_plot=True, leaf_label_func=label)
    links = [
        (list(map(float, x)), list(map(float, y)))
        for x, y in zip(drawn["icoord"], drawn["dcoord"], strict=True)
    ]
    joined, parted = np.split(tree[:, 2], [len(tree) + 1 - one.clusters])
    below, above = joined.max(initial=0), parted.min(initial=np.inf)
    return Dendrogram(
        one.method, drawn["ivl"], links, float(below + above) / 2 if below < above < np.inf else None
    )
