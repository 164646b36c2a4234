import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated_tables import CLOUDS, cloud, named, planted, with_block_ids
from benchmarks.verdict import tree_of
from civicflow.analysis.cluster.section import section
from civicflow.analysis.cluster.separation import separation_on_line

QUANTILES = (np.arange(4000) + 0.5) / 4000


def bells(rng, apart, rows=200, columns=3):
    return named(
        np.r_[rng.normal(size=(rows, columns)), rng.normal(apart / columns**0.5, 1, (rows, columns))]
    )


@pytest.mark.parametrize(
    ("line", "separation"),
    [
        (QUANTILES, 12**0.5),
        (stats.norm.ppf(QUANTILES), 2 * (2 / np.pi) ** 0.5 / (1 - 2 / np.pi) ** 0.5),
        (np.r_[stats.norm.ppf(QUANTILES), stats.norm.ppf(QUANTILES, 9)], 9),
    ],
)
def test_separation_has_its_known_value_for_a_flat_cloud_one_bell_and_two(line, separation):
    assert separation_on_line(line, len(line) // 2, 5).separation == pytest.approx(separation, abs=0.01)


@given(st.floats(1, 30), st.floats(0.2, 30), st.floats(0.05, 0.95))
def test_no_cut_of_a_one_peaked_distribution_beats_a_flat_one(a, b, share):
    line = stats.beta.ppf(QUANTILES[::4], a, b)
    assert separation_on_line(line, int(1000 * share), 5).separation <= 12**0.5 + 0.01


@pytest.mark.parametrize("shape", CLOUDS)
def test_one_cloud_is_not_called_groups(shape):
    grades = [tree_of(cloud(shape, seed).head(300)).grade for seed in range(5000, 5005)]
    assert "clear" not in grades
    assert grades.count("none") >= 4


@pytest.mark.parametrize("seed", range(5000, 5006))
def test_planted_groups_are_clear_with_the_right_k(cluster, seed):
    table, groups = planted(seed)
    result = cluster(table.head(400), max_k=8)
    assert (result.verdict, result.k) == ("clear", groups.max() + 1)
    assert adjusted_rand_score(groups[:400], result.table["cluster"]) > 0.9


@pytest.mark.parametrize("scale", ["auto", "standard"])
@pytest.mark.parametrize(("load", "k"), [(datasets.load_iris, 2), (datasets.load_wine, 3)])
def test_iris_and_wine_are_clear(cluster, load, k, scale):
    result = cluster(load(as_frame=True).data, scale=scale, max_k=10, starts=None)
    assert (result.verdict, result.k) == ("clear", k)
    assert all(one.stable == "stable" for one in result.clusters)


def test_skew_alone_makes_no_groups_even_without_logarithms(cluster, rng):
    assert cluster(named(rng.lognormal(0, 1, (500, 4))), scale="standard").verdict == "none"


def test_without_groups_the_best_split_is_still_given(cluster, rng):
    result = cluster(named(rng.normal(size=(300, 1)) + 0.3 * rng.normal(size=(300, 3))))
    assert (result.verdict, result.k, result.choices["separation"]) == ("none", 2, 1)
    assert result.test.p > 0.5
    assert set(result.table["cluster"]) == {1, 2}


def test_groups_that_overlap_are_weak(cluster, rng):
    result = cluster(bells(rng, 3.4, rows=800))
    assert (result.verdict, result.k) == ("weak", 2)
    assert "overlap" in result.reason


def test_a_k_that_cuts_a_real_group_is_weak_and_the_better_k_is_named(cluster, rng):
    result = cluster(bells(rng, 7), k=3)
    assert (result.verdict, result.k, result.choices["separation"]) == ("weak", 3, 2)


def test_one_outlier_is_not_a_group(cluster, rng):
    table = named(np.r_[rng.normal(size=(100, 3)), [[500, 500, 500]]])
    assert cluster(table, scale="standard", k=2).verdict == "none"


def test_filled_gaps_do_not_make_a_group_of_their_own(cluster, rng):
    table = bells(rng, 12, columns=1).assign(noise=rng.normal(size=400))
    table.loc[::6, "x0"] = np.nan
    result = cluster(table, missing="mean")
    assert (result.verdict, result.k) == ("clear", 2)


def test_a_group_that_always_lacks_one_column_is_still_found(cluster, rng):
    table = bells(rng, 7).assign(new_field=np.r_[rng.normal(size=200), np.full(200, np.nan)])
    result = cluster(table)
    assert (result.verdict, result.k) == ("clear", 2)


def test_copies_of_rows_are_no_evidence_of_groups(cluster, rng):
    copied = [named(np.repeat(rng.normal(size=(40, 3)), 25, axis=0)) for _ in range(3)]
    assert [cluster(table).verdict for table in copied] == ["none"] * 3
    assert cluster(named(np.repeat(bells(rng, 7, rows=50), 4, axis=0))).verdict == "clear"


def test_many_columns_alone_open_no_gap_and_hide_none(cluster, rng):
    assert cluster(named(rng.normal(size=(40, 150)))).verdict == "none"
    assert cluster(bells(rng, 12, rows=20, columns=150)).verdict == "clear"


def test_real_groups_come_back_in_resamples_and_the_halves_of_a_disc_do_not(cluster, rng):
    disc = rng.normal(size=(300, 6))
    apart = cluster(named(disc + 20 * (disc[:, :1] > 0)))
    assert [(one.stability, one.stable) for one in apart.clusters] == [(1, "stable")] * 2
    assert max(one.stability for one in cluster(named(disc), k=2).clusters) < 0.7


@pytest.mark.parametrize("seed", range(5000, 5005))
def test_a_column_of_block_identifiers_makes_no_cloud_clear(seed):
    assert tree_of(with_block_ids(cloud("correlated", seed).head(200), seed)).grade != "clear"


def test_a_gap_in_one_column_is_clear_only_if_that_is_plainly_a_measurement(cluster, rng):
    table = named(rng.normal(size=(200, 2)))
    coded = table.assign(v=rng.choice([1, 2, 3, 41, 42, 43], 200))
    assert cluster(coded).verdict != "clear"
    assert cluster(coded, columns=list(coded)).verdict == "clear"
    measured = cluster(table.assign(v=rng.normal(rng.choice([0, 9], 200))))
    assert (measured.verdict, measured.tree[0].split.rests_on) == ("clear", ["v"])
    assert any("rests on v alone" in sentence for sentence in section(measured).trust)


def test_long_tilted_groups_are_found_though_kmeans_cuts_across_them(cluster, rng):
    size, kind = rng.normal(0, 10, 300), np.arange(300) % 2
    result = cluster(named(np.c_[size + 6 * kind, size - 6 * kind, size] + rng.normal(size=(300, 3))))
    assert (result.verdict, result.k) == ("clear", 2)
    assert adjusted_rand_score(kind, result.table["cluster"]) > 0.95
    assert adjusted_rand_score(kind, result.by_k["2"]) < 0.5


def test_classes_that_shade_into_each_other_are_weak(cluster):
    tumours, malignant = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    result = cluster(tumours)
    assert (result.verdict, result.k, result.at_least) == ("weak", 2, 1)
    assert adjusted_rand_score(malignant, result.table["cluster"]) > 0.7


def test_a_group_of_four_rows_is_never_clear(cluster, rng):
    table = named(rng.normal(size=(18, 19)) + 10 * (np.arange(18) < 4)[:, None])
    assert cluster(table, scale="standard").verdict == "weak"


def test_the_traces_that_arithmetic_leaves_of_zeros_make_no_group(cluster, rng):
    residue = np.where(np.arange(60) % 2, 1e-17, 1e-3) * rng.lognormal(0, 1, 60)
    assert cluster(named(rng.normal(size=(60, 2))).assign(effect=residue)).verdict != "clear"
