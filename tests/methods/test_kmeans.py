import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from civicflow.analysis.methods.arrays import agreement
from civicflow.analysis.methods.kmeans import elbow, kmeans_sweep
from civicflow.errors import InputError
from tests.methods.tables import ANY_TABLE, planted


def test_every_seed_finds_rs_optima(checked_by_r):
    table, r_says = checked_by_r
    best = {int(k): found["best_of_5000"] for k, found in r_says["kmeans"].items()}
    for seed in range(25):
        for k, fit in kmeans_sweep(table, range(2, 8), seed=seed).items():
            assert fit.inertia == pytest.approx(best[k]["tot.withinss"], rel=1e-12)
            assert agreement(fit.labels, best[k]["cluster"]) == 1


@pytest.mark.parametrize("k", range(2, 8))
def test_a_k_asked_for_alone_reaches_rs_optimum_too(checked_by_r, k):
    table, r_says = checked_by_r
    found = [kmeans_sweep(table, [k], seed=seed)[k].inertia for seed in range(20)]
    assert found == pytest.approx([r_says["kmeans"][str(k)]["best_of_5000"]["tot.withinss"]] * 20)


@pytest.mark.parametrize("seed", range(5))
def test_the_chicago_schools_fall_into_the_published_sizes(schools, seed):
    fits = kmeans_sweep(schools, [2, 3], seed=seed)
    assert [np.bincount(fit.labels).tolist() for fit in fits.values()] == [[335, 305], [313, 177, 150]]


def test_sums_of_squares_are_no_worse_than_scikit_learns_on_heavy_tails():
    table = np.random.default_rng(0).lognormal(size=(1500, 8))
    ratios = [
        fit.inertia / KMeans(k, n_init=10, random_state=0).fit(table).inertia_
        for k, fit in kmeans_sweep(table, range(2, 9), starts=10).items()
    ]
    assert np.mean(ratios) < 1 and max(ratios) < 1.0001  # Optima that close are a matter of luck.


@given(ANY_TABLE, st.sampled_from([1, 10]))
def test_no_single_row_can_move_and_lower_the_sum_of_squares(table, starts):
    fits = kmeans_sweep(table, range(1, 7), starts=starts)
    assert list(fits) == list(range(1, min(6, len(np.unique(table, axis=0))) + 1))
    rows = np.arange(len(table))
    for k, fit in fits.items():
        sizes = np.bincount(fit.labels, minlength=k)
        assert sizes.min() > 0 and (np.diff(sizes) <= 0).all()
        means = [table[fit.labels == cluster].mean(axis=0) for cluster in range(k)]
        np.testing.assert_allclose(fit.centres, means, atol=1e-12)
        squared = cdist(table, means, "sqeuclidean")
        assert fit.inertia == pytest.approx(squared[rows, fit.labels].sum(), rel=1e-12, abs=1e-12)
        leaving = (squared * sizes / np.maximum(sizes - 1, 1))[rows, fit.labels]
        squared[rows, fit.labels] = np.inf
        assert (leaving <= (squared * sizes / (sizes + 1)).min(axis=1) + 1e-9).all()


def test_small_groups_are_told_apart_among_huge_values():
    table, groups = planted(300)
    assert agreement(kmeans_sweep(table + 1e12, [3])[3].labels, groups) == 1


def test_a_k_above_the_distinct_rows_is_left_out():
    assert kmeans_sweep(np.full((50, 2), 0.1), [2, 3, 99]) == {}


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e200])
def test_values_that_have_no_distance_are_refused(bad):
    with pytest.raises(InputError, match="finite numbers"):
        kmeans_sweep(np.array([[0.0], [1.0], [bad]]), [2])


def test_the_elbow_is_at_the_planted_number_of_groups():
    fits = kmeans_sweep(planted(400, k=4)[0], range(1, 11))
    assert elbow({k: fit.inertia for k, fit in fits.items()}) == 4


@pytest.mark.parametrize("curve", [{1: 9.0, 2: 1.0}, {1: 0.3, 2: 0.2, 3: 0.1}, {}])
def test_a_curve_without_a_bend_has_no_elbow(curve):
    assert elbow(curve) is None
