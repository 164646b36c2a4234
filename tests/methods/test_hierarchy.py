import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist

from civicflow.analysis.methods.arrays import agreement
from civicflow.analysis.methods.hierarchy import LINEAR_MEMORY, cut, linkage
from tests.methods.tables import tables

R_NAMES = {"ward": "ward.D2", "centroid": "centroid_on_squared_sqrt_height"}


@pytest.mark.parametrize("method", ["ward", "complete", "average", "single", "centroid"])
def test_heights_are_rs(checked_by_r, method):
    table, r_says = checked_by_r
    expected = r_says["hclust"][R_NAMES.get(method, method)]["height"]
    np.testing.assert_allclose(linkage(table, method)[:, 2], expected)


@pytest.mark.parametrize("method", LINEAR_MEMORY)
@given(table=tables(ties=False))
def test_the_tree_is_scipys(method, table):
    np.testing.assert_allclose(linkage(table, method), hierarchy.linkage(pdist(table), method), atol=1e-12)


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_skipping_far_rows_of_a_long_narrow_table_loses_no_neighbour(method):
    table = np.random.default_rng(0).lognormal(size=(3000, 2)) * [1, 30]
    np.testing.assert_allclose(linkage(table, method), hierarchy.linkage(table, method), atol=1e-12)


def height(method, first, second):
    if method == "single":
        return cdist(first, second).min()
    weight = 2 / (1 / len(first) + 1 / len(second)) if method == "ward" else 1
    return np.sqrt(weight) * np.linalg.norm(first.mean(axis=0) - second.mean(axis=0))


@pytest.mark.parametrize("method", LINEAR_MEMORY)
@given(table=tables(ties=True, most_rows=16))
def test_among_ties_every_merge_is_still_a_cheapest_one(method, table):
    clusters = dict(enumerate(table[:, None]))
    for node, (left, right, found, size) in enumerate(linkage(table, method), len(table)):
        cheapest = min(height(method, clusters[a], clusters[b]) for a in clusters for b in clusters if a < b)
        assert [height(method, clusters[left], clusters[right]), found] == pytest.approx([cheapest] * 2)
        clusters[node] = np.vstack([clusters.pop(left), clusters.pop(right)])
        assert size == len(clusters[node])


@given(tables(ties=True))
def test_wards_heights_account_for_the_whole_sum_of_squares(table):
    tree = linkage(table, "ward")
    assert hierarchy.is_valid_linkage(tree)
    assert (tree[:, 2] ** 2 / 2).sum() == pytest.approx(table.var(axis=0).sum() * len(table))


@pytest.mark.parametrize("method", LINEAR_MEMORY)
def test_the_order_of_the_rows_does_not_decide_ties(method):
    table = np.random.default_rng(0).integers(1, 6, (500, 3)).astype(float)
    assert agreement(cut(linkage(table, method), 4), cut(linkage(table[::-1], method), 4)[::-1]) == 1


@pytest.mark.parametrize("method", LINEAR_MEMORY)
@pytest.mark.parametrize("distinct", [5, 4000])
def test_memory_is_linear_with_few_and_with_many_repeats(method, distinct):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(distinct, 4))[rng.integers(distinct, size=40_000)]
    linkage(table[:50], method)
    tracemalloc.start()
    tree = linkage(table, method)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert tree[-1, 3] == len(table) and peak < 10 * table.nbytes


@given(tables(ties=False, most_rows=60))
def test_a_cut_is_scipys(table):
    tree = linkage(table, "ward")
    for k in (1, 2, 3, len(table)):
        assert agreement(cut(tree, k), hierarchy.fcluster(tree, k, "maxclust")) == 1


def test_a_cut_gives_k_clusters_although_centroid_heights_fall(generated):
    tree = linkage(generated[0], "centroid")
    assert (np.diff(tree[:, 2]) < 0).any()
    assert [cut(tree, k).max() + 1 for k in range(1, 41)] == list(range(1, 41))


@pytest.mark.parametrize("method", ["ward", "average"])
def test_a_cut_never_parts_equal_rows(method):
    assert cut(linkage(np.array([[1.0], [1.0], [1.0], [2.0]]), method), 3).tolist() == [0, 0, 0, 1]
