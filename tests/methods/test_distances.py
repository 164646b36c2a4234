import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from civicflow.analysis.methods.arrays import agreement, by_size, distinct_rows, sample_rows
from civicflow.analysis.methods.distances import nearest, squared_distances
from civicflow.analysis.methods.kmeans import kmeans_sweep
from civicflow.analysis.methods.silhouette import silhouettes
from tests.methods.tables import ANY_TABLE, planted


@given(ANY_TABLE, st.booleans())
def test_silhouettes_are_scikit_learns(table, squared):
    rng = np.random.default_rng(0)
    labelings = [3 * rng.integers(0, k, len(table)) - 1 for k in (2, 5, len(table))]
    labelings = [labels for labels in labelings if 1 < len(set(labels)) < len(table)]
    distances = cdist(table, table, "sqeuclidean" if squared else "euclidean")
    expected = [silhouette_samples(distances, labels, metric="precomputed") for labels in labelings]
    found = silhouettes(table, labelings, squared=squared)
    np.testing.assert_allclose(found, np.reshape(expected, (-1, len(table))), atol=1e-10)


def test_each_rows_silhouette_is_rs(checked_by_r):
    table, r_says = checked_by_r
    fits = [found["best_of_5000"] for found in r_says["kmeans"].values()]
    found = silhouettes(table, [fit["cluster"] for fit in fits])
    np.testing.assert_allclose(found, [fit["silhouette"] for fit in fits], atol=1e-12)


def test_squared_silhouettes_are_the_ones_published_for_each_school(schools, real_data):
    published = pd.read_csv(real_data / "schools/published_silhouettes.csv")["signed_silhouettes"]
    found = silhouettes(schools, [kmeans_sweep(schools, [2])[2].labels], squared=True)
    np.testing.assert_allclose(found[0], published.abs(), atol=1e-9)


def test_one_group_has_no_silhouette_and_a_lone_row_has_zero():
    together, apart = silhouettes(np.array([[0.0], [1.0], [5.0]]), [[0, 0, 0], [0, 1, 2]])
    assert np.isnan(together).all() and not apart.any()


@pytest.mark.parametrize("squared", [False, True])
def test_equal_rows_in_different_groups_have_a_silhouette_of_zero(squared):
    assert not silhouettes(np.full((10, 1), 0.1), [[0] * 3 + [1] * 7], squared=squared).any()


def test_silhouettes_keep_their_precision_among_huge_values():
    table, groups = planted(90)
    table = table.round(2) * 100
    np.testing.assert_allclose(silhouettes(table + 1e14, [groups])[0], silhouette_samples(table, groups))


def test_labels_for_another_number_of_rows_are_refused():
    with pytest.raises(ValueError, match="2 labels for 3 rows"):
        silhouettes(np.eye(3), [[0, 1]])


@given(ANY_TABLE)
def test_distances_and_nearest_rows_are_scipys(table):
    targets = table[::3] + 0.01
    expected = cdist(table, targets)
    np.testing.assert_allclose(squared_distances(table, targets), expected**2)
    found, distance = nearest(table, targets)
    np.testing.assert_allclose(distance, expected.min(axis=1))
    np.testing.assert_allclose(distance, expected[np.arange(len(table)), found])


@given(st.lists(st.tuples(st.integers(-1, 4), st.integers(-1, 30)), min_size=1, max_size=60))
def test_agreement_is_scikit_learns_adjusted_rand_index(pairs):
    first, second = np.array(pairs).T
    assert agreement(first, second) == pytest.approx(adjusted_rand_score(first, second))


def test_clusters_are_numbered_by_size_then_by_first_row_and_noise_stays():
    assert by_size(np.array([7, -1, 2, 4, 4, -1, -1])).tolist() == [1, -1, 2, 0, 0, -1, -1]


def test_a_smaller_sample_lies_within_a_larger_one():
    small, large = sample_rows(1000, 10, seed=3), sample_rows(1000, 100, seed=3)
    assert len(set(small)) == 10 and set(small) < set(large)


def test_a_negative_zero_is_no_distinct_row():
    assert len(distinct_rows(np.array([[0.0], [-0.0]]))[0]) == 1
