import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist, squareform
from sklearn.isotonic import IsotonicRegression
from sklearn.manifold import ClassicalMDS, smacof

import civicflow
from civicflow.analysis.methods.arrays import agreement
from civicflow.analysis.relate.maps import Dissimilarities, draw_maps, rating
from civicflow.analysis.relate.options import RelateOptions


def scattered(seed, count=14, dimensions=5):
    return squareform(pdist(np.random.default_rng(seed).normal(size=(count, dimensions))))


@pytest.fixture(params=["imputed", "complete_cases"])
def case(request, hobbies, imputed_by_r, reference):
    return imputed_by_r if request.param == "imputed" else hobbies.dropna(), reference[request.param]


def test_from_the_classical_start_stress_and_stress_per_point_are_smacofs(case):
    table, expected = case
    result = civicflow.relate(table, starts=1)
    assert list(result.stress.values()) == pytest.approx(expected["smacof"]["stress"], abs=1e-9)
    for dimensions in (2, 3):
        shares = dict(zip(result.columns, result.maps.kept[dimensions].stress_shares, strict=True))
        assert shares == pytest.approx(expected["smacof"][f"spp_{dimensions}d"], abs=1e-6)
    assert result.dimensions == 3


def test_further_starts_do_as_well_as_fifty_of_smacofs(case):
    table, expected = case
    stress = civicflow.relate(table, max_dimensions=3).stress
    assert np.all(
        [stress[2], stress[3]] <= np.add(expected["smacof"]["best_of_50_random_starts_2d_3d"], 1e-4)
    )


def test_the_map_and_its_eight_groups_are_those_of_r(imputed_by_r, reference, real_data):
    result, expected = civicflow.relate(imputed_by_r, starts=1, k=8), reference["imputed"]["kmeans_mds3"]
    theirs = pd.read_csv(real_data / "hobbies" / "hobbies_imputed_mds3.csv", index_col=0)
    assert procrustes(theirs, result.maps.kept[3].coordinates)[2] < 1e-12
    assert sorted(result.groups.kmeans) == sorted(expected["members"])
    assert result.groups.inertia == pytest.approx(expected["tot.withinss"])


@pytest.mark.parametrize("linkage", ["complete", "average", "ward"])
def test_with_pearson_the_tree_is_that_of_the_standardised_columns(imputed_by_r, reference, linkage):
    result = civicflow.relate(imputed_by_r, correlation="pearson", linkage=linkage, k=8, starts=1)
    expected = reference["imputed"]["hclust_items_on_standardised"][linkage.replace("ward", "ward.D2")]
    assert [height * np.sqrt(1009) for *_, height in result.tree.merges] == pytest.approx(expected["height"])
    assert agreement(result.table["tree_group"].to_numpy(int), np.array(expected["cutree"]["8"])) == 1


def test_classical_and_metric_scaling_agree_with_scikit_learn():
    matrix = scattered(0)
    pairs = Dissimilarities(matrix)
    start = pairs.classical(2)
    assert procrustes(start, ClassicalMDS(2, metric="precomputed").fit_transform(matrix))[2] < 1e-12
    _, squares = smacof(matrix, init=start, n_init=1, eps=1e-12, max_iter=5000, normalized_stress=False)
    expected = np.sqrt(squares / (squareform(matrix) ** 2).sum())
    assert pairs.fit(start, "metric").stress == pytest.approx(expected, abs=1e-4)


@given(st.integers(0, 1000), st.sampled_from([0, 6]))
def test_disparities_are_the_isotonic_regression_with_ties_in_any_order(seed, decimals):
    pairs = Dissimilarities(scattered(seed).round(decimals))
    fit = pairs.fit(pairs.classical(2), "ordinal")
    order = np.lexsort((fit.distances, pairs.values))
    expected = IsotonicRegression().fit_transform(np.arange(len(order)), fit.distances[order])
    assert fit.disparities[order] == pytest.approx(expected / np.sqrt(np.mean(expected**2)))
    assert fit.distances == pytest.approx(squareform(pdist(fit.points))[pairs.first, pairs.second])


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(3, 14), st.sampled_from(["ordinal", "metric"]))
def test_neither_further_starts_nor_further_dimensions_raise_the_stress(seed, count, mds):
    _, fits, maps = draw_maps(Dissimilarities(scattered(seed, count)), RelateOptions(mds=mds, starts=3))
    assert all(fit.stress <= maps.classical_start[dimensions] for dimensions, fit in fits.items())
    assert np.all(np.diff([fit.stress for fit in fits.values()]) < 1e-9)


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_the_suggested_dimension_is_that_of_the_points_whatever_bends_their_distances(dimensions):
    matrix = np.sqrt(scattered(0, 40, dimensions))
    chosen, _, maps = draw_maps(Dissimilarities(matrix), RelateOptions(starts=2))
    assert chosen == dimensions
    assert not maps.kept[chosen].collapsed


@pytest.mark.parametrize(
    ("stress", "words"),
    [(0, "perfect"), (0.02, "excellent"), (0.05, "good"), (0.133, "between fair and poor"), (0.23, "poor")],
)
def test_stress_is_rated_on_kruskals_scale(stress, words):
    assert rating(stress) == words
