import json

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score

from benchmarks.generated_tables import named
from civicflow.analysis.gaps import fill_gaps
from civicflow.analysis.pca import standardise

GAPPY = pd.DataFrame({"a": [1, None, 2, 9], "b": [10, 20, None, 30], "c": [4, 6, 8, None]})


@pytest.mark.parametrize(
    ("how", "expected"), [("mean", [4, 20, 6]), ("median", [2, 20, 6]), ("row-median", [13, 5, 19.5])]
)
def test_gaps_are_filled_as_asked(how, expected):
    filled = fill_gaps(GAPPY, how)
    assert [filled["a"][1], filled["b"][2], filled["c"][3]] == expected
    assert filled.where(GAPPY.notna()).equals(GAPPY)


def test_standardising_divides_by_n_less_one_and_survives_a_constant():
    scaled = standardise(pd.DataFrame({"a": [1, 2, 3], "same": [5, 5, 5]}))
    assert scaled.to_dict("list") == {"a": [-1, 0, 1], "same": [0, 0, 0]}


def test_every_row_is_in_the_table_with_a_note_on_its_gaps(cluster, towns):
    towns.loc[3, "rain"] = towns.loc[5, ["income", "area", "rain"]] = np.nan
    filled, dropped = cluster(towns), cluster(towns, missing="drop")
    assert filled.table["town"].equals(towns["town"])
    assert dropped.table["town"].equals(towns["town"])
    assert (filled.rows, filled.gaps_filled, dropped.rows, dropped.rows_left_out) == (
        119,
        {"rain": 1},
        118,
        2,
    )
    assert filled.table["note"].dropna().to_dict() == {3: "1 gap filled", 5: "not clustered: has no value"}
    assert dropped.table.index[dropped.table["cluster"].isna()].tolist() == [3, 5]
    assert "Filled 1 gap in 1 row with the column's median." in filled.notes


@pytest.mark.parametrize(("keep", "kept"), [("all", 6), (2, 2), ("1", 1), (1.0, 6), (0.9, None), (40, 6)])
def test_components_are_those_of_scikit_learn(cluster, rng, keep, kept):
    table = named(rng.normal(size=(80, 6)) @ rng.normal(size=(6, 6)))
    result = cluster(table, scale="none", components=keep)
    reference = PCA(kept or keep).fit(table)
    assert result.pca.components == reference.n_components_
    assert result.pca.variance == pytest.approx(PCA().fit(table).explained_variance_)
    assert pytest.approx(reference.components_) == np.array(list(result.pca.loadings.values())).T
    assert result.table["pc1"].to_numpy() == pytest.approx(reference.transform(table)[:, 0])


def test_the_pca_error_is_that_of_rebuilding_the_table_and_bounds_k_means(cluster, rng):
    table = named(rng.normal(size=(80, 6)) @ rng.normal(size=(6, 6)))
    for k, split in cluster(table, scale="none").kmeans.items():
        model = PCA(k - 1).fit(table)
        error = ((table - model.inverse_transform(model.transform(table))) ** 2).sum(axis=None)
        assert split.pca_error == pytest.approx(error)
        assert split.inertia > error


def test_auto_is_plain_standardising_on_a_table_that_needs_no_more(cluster, rng):
    table = named(rng.normal(50, 10, (200, 4)))
    auto, standard = cluster(table), cluster(table, scale="standard")
    assert auto.notes == []
    assert auto.kmeans[2].inertia == pytest.approx(standard.kmeans[2].inertia)


def test_heavy_tailed_amounts_get_a_logarithm_whatever_their_currency(cluster, rng):
    groups = np.repeat([0, 1], 100)
    amounts = np.exp(rng.normal(8 + 6 * groups, 1)) * (rng.random(200) > 0.01)
    table = pd.DataFrame({"assets": amounts, "net": rng.choice([-1, 1], 200) * rng.lognormal(0, 2, 200)})
    result = cluster(table.assign(age=rng.normal(45, 9, 200)), k=2)
    assert "Took logarithms of heavy-tailed amounts: assets and net." in result.notes
    assert adjusted_rand_score(groups, result.table["cluster"]) > 0.9
    assert cluster(table * 1000).kmeans[2].inertia == pytest.approx(cluster(table).kmeans[2].inertia)


@pytest.mark.parametrize("columns", [[0], [0, 1, 2, 3]])
@pytest.mark.parametrize("k", [None, 3])
def test_a_few_extreme_rows_do_not_become_the_clusters(cluster, rng, columns, k):
    values = rng.normal(50, 5, (150, 4))
    values[np.ix_([10, 20, 30], columns)] *= 1000
    result = cluster(named(values), k=k)
    assert min(one.size for one in result.clusters) > 15
    assert [row for row, _ in result.extreme_rows] == ["11", "21", "31"]
    assert result.table.loc[[10, 20, 30], "note"].str.startswith("extreme in x").all()
    assert (result.rows, result.fitted_rows, result.table["cluster"].count()) == (150, 147, 150)


@pytest.mark.parametrize("scale", ["standard", "none"])
def test_the_other_scales_take_every_row_as_it_is(cluster, rng, scale):
    values = rng.normal(50, 5, (150, 4))
    values[:3] *= 1000
    result = cluster(named(values), scale=scale, k=2)
    assert (result.kmeans[2].sizes, result.extreme_rows) == ([147, 3], [])


def test_an_extreme_row_does_not_leak_into_filled_gaps(cluster, towns):
    towns.loc[0, "rain"], towns.loc[1:30, "rain"] = 1e9, np.nan
    assert cluster(towns, missing="mean").kmeans[3].sizes == [59, 40, 20]


@pytest.mark.parametrize("share", [0.02, 0.08])
def test_a_rare_count_does_not_become_a_cluster(cluster, rng, share):
    table = named(rng.normal(size=(400, 3))).assign(farms=rng.poisson(share, 400))
    assert min(cluster(table, k=3).kmeans[3].sizes) > 80
    assert min(cluster(table, k=3, scale="standard").kmeans[3].sizes) < 50


def test_a_column_that_holds_groups_is_not_drowned_by_noise(cluster, rng):
    groups = np.repeat(np.arange(4), 50)
    result = cluster(named(rng.normal(size=(200, 6))).assign(level=rng.normal(6 * groups)))
    assert adjusted_rand_score(groups, result.table["cluster"]) > 0.95


def test_the_declarations_give_the_reference_figures_and_auto_no_cluster_of_one(cluster, real_data):
    table = pd.read_csv(real_data / "declarations/declarations_2021_sample.csv")
    reference = json.loads((real_data / "declarations/reference.json").read_text())
    money = [name for name in reference["features"] if not name.startswith("count_")]
    for log, figures, sizes in (
        ([], reference["standardised"], [446, 54, 1]),
        (money, reference["log1p_money_then_standardised"], [176, 166, 159]),
    ):
        result = cluster(table, scale="standard", log=log, components=2, k=3, starts=None)
        shares = figures["explained_variance_ratio"][:23]
        assert result.pca.explained_variance_ratio == pytest.approx(shares, abs=1e-6)
        assert result.kmeans[3].sizes == pytest.approx(sizes, abs=3 if log else 0)
        assert result.profile["owner_total"].median == table["owner_total"].median()
    assert min(one.size for one in cluster(table, k=3).clusters) > 50
