from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.spatial.distance import pdist
from scipy.special import rel_entr
from sklearn import cluster, datasets, manifold, mixture
from threadpoolctl import threadpool_limits

from civicflow.analysis.methods import density, threads
from civicflow.analysis.methods import mixture as our_mixture
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, agreement, sample_rows
from civicflow.analysis.methods.choosing import gap_statistic, vote
from civicflow.analysis.methods.clusterers import CLUSTERERS, fit_methods
from civicflow.analysis.methods.kmeans import kmeans_sweep
from civicflow.analysis.methods.options import Method, MethodOptions
from civicflow.analysis.methods.silhouette import silhouettes
from civicflow.analysis.methods.tsne import affinities, tsne
from civicflow.errors import InputError
from tests.methods.tables import planted, tables


def fit(method, table, k=3, **options):
    return fit_methods(table, k, MethodOptions(methods=method, **options))[0]


@pytest.mark.parametrize(
    ("method", "options", "sizes", "plain", "squared"),
    [
        ("kmeans", {}, [0, 335, 305], 0.3004, 0.4834),
        ("dbscan", {"eps": 18, "min_samples": 5}, [72, 568], 0.2113, 0.3367),
        ("ward", {}, [0, 510, 130], 0.2903, 0.4459),
        ("mean-shift", {"bandwidth": 30}, [0, 601, 31, 8], 0.1789, 0.2548),
        ("affinity", {"preference": -330_000}, [0, 341, 299], 0.2950, 0.4720),
        ("mixture", {}, [0, 363, 277], 0.2473, 0.3993),
    ],
)
def test_the_published_chicago_table_is_reproduced(schools, method, options, sizes, plain, squared):
    labels = fit(method, schools, 2, **options).labels
    assert np.bincount(labels + 1).tolist() == sizes
    assert silhouettes(schools, [labels]).mean() == pytest.approx(plain, abs=5e-5)
    assert silhouettes(schools, [labels], squared=True).mean() == pytest.approx(squared, abs=5e-5)


def test_affinity_propagation_that_oscillates_says_so_and_names_no_cluster(schools):
    found = fit("affinity", schools, preference=-330_000, damping=0.5)
    assert not found.converged and "did not converge" in found.note
    assert found.clusters == 0 and not len(found.noise)


@pytest.mark.parametrize(
    ("method", "module", "limit"),
    [("mixture", our_mixture, "MOST_ROUNDS"), ("mean-shift", density, "MOST_STEPS")],
)
def test_a_method_that_runs_out_of_steps_says_so(monkeypatch, method, module, limit):
    monkeypatch.setattr(module, limit, 1)
    found = fit(method, planted(200, apart=2)[0])
    assert not found.converged and "did not converge" in found.note and found.clusters == 0


def test_every_method_that_can_be_named_is_in_the_table():
    assert list(CLUSTERERS) == list(get_args(Method))


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_with_automatic_parameters_every_method_finds_planted_groups_in_any_unit(unit):
    table, groups = planted(300, k=4)
    for found in fit_methods(table * unit, 4, MethodOptions()):
        placed = found.labels >= 0
        assert found.converged and placed.mean() > 0.85, found.method
        assert agreement(found.labels[placed], groups[placed]) == 1, found.method


def test_past_its_sample_a_method_says_so_and_still_places_every_row():
    table, groups = planted(2600, columns=3)
    remote = np.setdiff1d(np.arange(len(table)), sample_rows(len(table), SMALL_SAMPLE))[0]
    table[remote] *= 4
    for found in fit_methods(table, 3, MethodOptions(methods=list(CLUSTERERS)[:4] + list(CLUSTERERS)[6:])):
        assert found.fitted_rows == (2600 if found.method in ("kmeans", "ward") else 2000)
        assert agreement(found.labels, groups) > 0.85, found.method
        assert (remote in found.noise) == (found.method in ("dbscan", "hdbscan"))


@pytest.mark.parametrize("seed", range(3))
def test_mean_shift_is_scikit_learns(seed):
    table, _ = planted(120, apart=4, columns=3, seed=seed)
    found = fit("mean-shift", table, 2)
    bandwidth = cluster.estimate_bandwidth(table)
    assert found.parameters["bandwidth"] == pytest.approx(bandwidth)
    for width in (bandwidth, bandwidth / 2):
        expected = cluster.MeanShift(bandwidth=width).fit_predict(table)
        assert agreement(fit("mean-shift", table, bandwidth=width).labels, expected) == 1


@pytest.mark.parametrize("preference", [-30, -300])
@pytest.mark.parametrize("seed", range(3))
def test_affinity_propagation_is_scikit_learns(seed, preference):
    table, _ = planted(150, apart=4, seed=seed)
    model = cluster.AffinityPropagation(
        preference=preference, damping=0.9, convergence_iter=30, max_iter=1000, random_state=0
    )
    assert agreement(fit("affinity", table, preference=preference).labels, model.fit_predict(table)) == 1


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_a_mixtures_probabilities_are_scikit_learns_with_the_largest_cluster_first(covariance):
    table, _ = planted(300, apart=4)
    found = fit("mixture", table, covariance=covariance, mixture_tolerance=1e-9)
    model = mixture.GaussianMixture(3, covariance_type=covariance, tol=1e-9, max_iter=1000, random_state=0)
    expected = model.fit(table).predict_proba(table)
    np.testing.assert_allclose(np.sort(found.probabilities), np.sort(expected), atol=2e-3)
    assert (found.probabilities.argmax(axis=1) == found.labels).all()
    assert (np.diff(np.bincount(found.labels)) <= 0).all()


def test_covariance_matrices_that_would_not_fit_in_memory_are_refused():
    with pytest.raises(InputError, match="diag"):
        fit("mixture", np.eye(5, 20_000), covariance="full")


def test_bic_finds_the_number_of_gaussians():
    assert fit("mixture", planted(400, k=4)[0], 2, mixture_components="bic").parameters["components"] == 4


def test_density_methods_follow_shapes_and_list_the_stray_rows():
    moons, groups = datasets.make_moons(400, noise=0.04, random_state=0)
    table = np.vstack([moons, [[9, 9], [-1e6, 0]]])
    for method in ("dbscan", "hdbscan"):
        found = fit(method, table, min_samples=10)
        assert {400, 401} <= set(found.noise) and agreement(found.labels[:400], groups) > 0.85


def test_dbscans_radius_lies_on_its_curve_of_neighbour_distances():
    table, _ = planted(200)
    found = fit("dbscan", table, min_samples=6)
    expected = np.sort(np.sort(np.linalg.norm(table[:, None] - table, axis=2))[:, 5])
    np.testing.assert_allclose(found.curve, expected)
    assert np.median(expected) < found.parameters["eps"] < expected[-1]


def test_a_few_values_repeated_many_times_are_the_clusters_of_every_method():
    groups = np.arange(600) % 3
    for found in fit_methods(np.array([[0.1, 0.3], [5.1, 0.2], [0.7, 9.1]])[groups], 3, MethodOptions()):
        assert agreement(found.labels, groups) == 1, found.method


def test_one_much_repeated_row_does_not_shatter_the_others_in_mean_shift():
    table, _ = planted(500, k=1)
    found = fit("mean-shift", np.vstack([table, np.full((1500, 5), -20.0)]), 3)
    assert np.bincount(found.labels).tolist() == [1500, 500]


AWKWARD = {
    "two rows": np.array([[0.0, 1], [1, 0]]),
    "three rows": np.array([[0.0, 1], [1, 0], [5, 5]]),
    "equal rows": np.full((30, 3), 0.1),
    "one column": np.arange(40.0)[:, None],
    "more columns than rows": np.random.default_rng(0).normal(size=(8, 300)),
    "values too small to square": np.arange(30.0).reshape(15, 2) * 1e-200,
    "equal distances": np.eye(12),
    "a constant column": np.column_stack([np.arange(20.0) ** 2, np.full(20, 0.1)]),
    "one row unlike the rest": np.vstack([np.zeros((50, 2)), [[1, 1]]]),
}


def everything(table):
    labelings = {k: found.labels for k, found in kmeans_sweep(table, range(2, 6), starts=10).items()}
    results = [*fit_methods(table, 3, MethodOptions()), gap_statistic(table, range(2, 6), references=3)]
    results += [vote(table, labelings), *tsne(table, [3])]
    return [asdict(result) for result in results], silhouettes(table, list(labelings.values()))


def check_every_figure_is_a_number(table):
    def numbers(value):
        if isinstance(value, dict | list):
            return [n for v in (value.values() if isinstance(value, dict) else value) for n in numbers(v)]
        return np.ravel(value).tolist() if isinstance(value, float | np.ndarray) else []

    results, _ = everything(table)
    assert np.isfinite(numbers(results)).all()
    assert [len(result["labels"]) for result in results[: len(CLUSTERERS)]] == [len(table)] * len(CLUSTERERS)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_table_gets_a_result_from_every_method(name):
    check_every_figure_is_a_number(AWKWARD[name])


@pytest.mark.filterwarnings("error")
@settings(max_examples=20)
@given(tables(ties=True, most_rows=40))
def test_a_table_full_of_ties_gets_a_result_from_every_method(table):
    check_every_figure_is_a_number(table)


def test_one_row_gets_a_plain_message():
    with pytest.raises(InputError, match="One row"):
        fit_methods(np.ones((1, 3)), 2, MethodOptions())


def test_results_are_the_same_on_one_thread_as_from_several_callers_at_once(monkeypatch):
    table, _ = planted(300, apart=3)
    monkeypatch.setattr(threads, "THREADS", 1)
    with threadpool_limits(1):
        alone = everything(table)
    monkeypatch.setattr(threads, "THREADS", 5)
    monkeypatch.setattr(threads, "WORTH_THREADS", 0)
    with ThreadPoolExecutor(3) as callers:
        np.testing.assert_equal(list(callers.map(everything, [table] * 3)), [alone] * 3)


@pytest.mark.parametrize("dimensions", [2, 3])
def test_tsne_keeps_neighbours_together_and_equal_rows_on_one_spot(dimensions):
    table = datasets.load_digits().data[:200]
    (drawn,) = tsne(np.vstack([table, table[:1]]), [dimensions])
    assert drawn.coordinates.shape == (201, dimensions)
    assert manifold.trustworthiness(table, drawn.coordinates[:200]) > 0.97
    assert (drawn.coordinates[0] == drawn.coordinates[200]).all()


def test_tsne_fits_scikit_learns_objective_as_well_as_scikit_learn():
    table = np.unique(planted(150, apart=5)[0], axis=0)
    model = manifold.TSNE(perplexity=20, random_state=0).fit(table)
    pulls = affinities(table, 20)[np.triu_indices(len(table), 1)]

    def divergence(places):
        similarities = 1 / (1 + pdist(places, "sqeuclidean"))
        return 2 * rel_entr(pulls, similarities / (2 * similarities.sum())).sum()

    assert divergence(model.embedding_) == pytest.approx(model.kl_divergence_, rel=0.05)
    assert divergence(tsne(table, [2], perplexity=20)[0].coordinates) < 1.1 * divergence(model.embedding_)


def test_tsne_draws_a_sample_of_a_large_table_and_lowers_a_perplexity_that_does_not_fit():
    (drawn,) = tsne(np.arange(5000.0)[:, None] % 10, [2], perplexity=50)
    assert (len(drawn.rows), len(drawn.coordinates), drawn.perplexity) == (2000, 2000, 3)
