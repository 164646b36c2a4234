import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter
from sklearn.metrics import adjusted_rand_score, silhouette_samples

import civicflow
from benchmarks.generated_tables import named, register
from civicflow.analysis.cluster import fitting
from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section import section

MEASURES = ["income", "area", "rain"]


def test_profiles_are_in_original_units_and_the_words_name_what_differs(cluster, towns):
    result = cluster(towns)
    small, rich, large = result.clusters
    assert [one.size for one in result.clusters] == [60, 40, 20]
    incomes = towns.groupby(towns["kind"] == "rich")["income"]
    assert rich.profile["income"].mean == pytest.approx(incomes.mean()[True])
    here, elsewhere = incomes.median()[True], incomes.median()[False]
    assert rich.description.startswith(
        f"higher income (typically {here:.3g} against {elsewhere:.3g} for the rest"
    )
    assert large.traits[0].column == "area"
    assert not any("rain" in one.description for one in (small, rich, large))


@pytest.mark.parametrize(("name", "metric"), [("euclidean", "euclidean"), ("squared", "sqeuclidean")])
def test_silhouettes_and_members_match_scikit_learn(cluster, towns, name, metric):
    result = cluster(towns, columns=MEASURES[:2], scale="none", silhouette=name, k=3)
    points, first = towns[MEASURES[:2]], result.table["cluster"] == 1
    expected = pd.Series(silhouette_samples(points, result.table["cluster"].astype(int), metric=metric))
    assert result.table["silhouette"].to_numpy() == pytest.approx(expected)
    assert result.kmeans[3].silhouette == pytest.approx(expected.mean())
    assert result.clusters[0].border[0] == towns["town"][expected[first].idxmin()]
    distances = ((points[first] - points[first].mean()) ** 2).sum(axis=1)
    assert result.clusters[0].typical[0] == towns["town"][distances.idxmin()]


def test_make_up_counts_every_row_blanks_too(cluster, towns, rng):
    towns["party"] = rng.choice(["red", "blue", None], 120)
    result = cluster(towns)
    expected = pd.crosstab(result.table["cluster"], towns["party"].fillna("(blank)"))
    assert {one.number: one.make_up["party"] for one in result.clusters} == expected.to_dict("index")
    assert result.groupings["kind"].agreement == 1


def test_agreement_with_a_grouping_or_cut_offs_of_the_users_own(cluster, towns):
    towns["tier"] = np.where(towns["kind"] == "small", 1, 2)
    towns.loc[0, "income"] = 40
    result = cluster(towns, against="tier", cutoffs="40,50", cutoffs_on="income")
    assert "tier" not in result.columns
    assert result.groupings["tier"].agreement == pytest.approx(
        adjusted_rand_score(towns["tier"], towns["kind"])
    )
    assert result.groupings["tier"].matched_share == 100 / 120
    under = int((towns["income"] < 40).sum())
    bands = {"under 40": under, "40 to under 50": 80 - under, "50 and over": 40}
    assert result.groupings["cut-offs on income"].values == bands


def test_every_method_is_compared_and_has_its_column(towns):
    towns.loc[7, ["income", "area"]] = 50, 26
    result = civicflow.cluster(towns, columns=MEASURES[:2], scale="standard", k=3, eps=0.4)
    table = result.table
    assert len(result.methods) == 11
    for name, method in result.methods.items():
        labels = table["cluster" if name == "kmeans" else f"cluster_{name.replace('-', '_')}"]
        assert method.agreement["ward"] == pytest.approx(adjusted_rand_score(labels, table["cluster_ward"]))
    assert "Town 7" in result.methods["dbscan"].noise_rows
    assert result.methods["dbscan"].noise_rows == table["town"][table["cluster_dbscan"] == -1].tolist()
    assert table.filter(like="mixture_p").sum(axis=1).to_numpy() == pytest.approx(1)
    assert table.filter(like="tsne").notna().sum().tolist() == [120] * 5
    assert sum(max(heights) > result.dendrogram.cut for _, heights in result.dendrogram.links) == 2


def test_a_large_table_is_sampled_by_its_shape_and_says_so(cluster, rng, monkeypatch):
    monkeypatch.setattr(fitting, "LARGE_SAMPLE", 2200)
    result = cluster(named(rng.normal(size=(2500, 2))), methods=["ward", "average"], max_k=2)
    small = ["the verdict", "the gap statistic", "the vote", "Average linkage"]
    assert result.samples == dict.fromkeys(small, 2000) | {"silhouettes": 2200}
    assert "Used a sample of 2,200 rows for silhouettes." in result.notes
    assert result.table[["cluster", "cluster_average", "silhouette"]].count().tolist() == [2500, 2500, 2200]


@pytest.mark.parametrize(
    ("rows", "columns", "copies"), [(3, 2, 1), (3, 1, 1), (40, 1, 1), (6, 80, 1), (2, 3, 50)]
)
def test_odd_shapes_get_a_result_from_every_method(rng, rows, columns, copies):
    result = civicflow.cluster(named(np.repeat(rng.normal(size=(rows, columns)), copies, axis=0)), starts=5)
    assert result.table["cluster"].count() == rows * copies
    assert section(result).findings


@settings(max_examples=25)
@given(
    st.lists(st.lists(st.sampled_from([0, 0, 1, 2.5, -3, 1e6, np.nan]), min_size=2, max_size=2), max_size=25),
    st.sampled_from(["auto", "standard", "none"]),
    st.sampled_from(["median", "row-median", "drop"]),
)
def test_any_small_table_gets_a_message_or_a_result_that_can_be_cached(cluster, rows, scale, missing):
    try:
        result = cluster(named(np.array(rows).reshape(-1, 2)), scale=scale, missing=missing, max_k=3)
    except civicflow.InputError:
        return
    assert sum(one.size for one in result.clusters) + result.rows_left_out == len(result.table) == len(rows)
    adapter = TypeAdapter(ClusterResult)
    again = adapter.validate_json(adapter.dump_json(result))
    assert (again.figures(), section(again).findings) == (result.figures(), section(result).findings)
    pd.testing.assert_frame_equal(again.table, result.table)


def test_the_result_is_the_same_on_any_number_of_threads(rng, tmp_path):
    named(register(rng, 700, 40)).to_parquet(file := tmp_path / "generated.parquet")
    script = (
        f"import civicflow, pandas; table = pandas.read_parquet({str(file)!r});"
        "result = civicflow.cluster(table, components=0.9, max_k=3, starts=3, methods='ward', tsne='none');"
        "print(result.figures(), result.table.to_csv())"
    )
    names = ["NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, threads)
        )
        for threads in "13"
    )
    assert one == three
