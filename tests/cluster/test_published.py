"""Whole analyses against R, and against the tables of the published studies that they redo."""

import json
import re
from statistics import mean

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import civicflow
from tests.methods.tables import REFERENCE

CHICAGO = {
    "kmeans": ([335, 305], 0, 0.3004, 0.4834),
    "dbscan": ([568], 72, 0.2113, 0.3367),
    "ward": ([510, 130], 0, 0.2903, 0.4459),
    "mean-shift": ([601, 31, 8], 0, 0.1789, 0.2548),
    "affinity": ([341, 299], 0, 0.2950, 0.4720),
    "mixture": ([363, 277], 0, 0.2473, 0.3993),
}


def test_a_generated_table_gives_the_figures_of_r(cluster):
    table, r_says = (
        pd.read_csv(REFERENCE / "numbers.csv"),
        json.loads((REFERENCE / "reference.json").read_text()),
    )
    result = cluster(table, scale="standard", max_k=7, starts=None)
    assert result.pca.variance == pytest.approx(r_says["prcomp"]["variances"])
    assert result.gap.k == r_says["clusGap"]["d.power2"]["best"]["Tibs2001SEmax"]
    for k, split in result.kmeans.items():
        best = r_says["kmeans"][str(k)]["best_of_5000"]
        assert (split.inertia, split.silhouette, split.squared_silhouette) == pytest.approx(
            (best["tot.withinss"], mean(best["silhouette"]), best["squared_silhouette"])
        )
    logged = cluster(table**2, scale="standard", log=list(table))
    assert logged.pca.variance == pytest.approx(r_says["prcomp"]["of_log1p_squares"])


def test_european_jobs_gives_the_figures_of_r(prefect_server, real_data, tmp_path):
    reference = json.loads((real_data / "europe/reference.json").read_text())
    inputs = {
        "jobs": real_data / "europe/european_jobs.csv",
        "boundaries": real_data / "europe/countries.geojson",
    }
    groups = civicflow.run("european-jobs", inputs=inputs, out=tmp_path).results["analyses"]["groups"]
    assert (groups["rows"], groups["k"], groups["total_sum_of_squares"]) == (26, 3, pytest.approx(225))
    assert groups["pca"]["variance"] == pytest.approx(reference["prcomp"]["variances"])
    assert sum(groups["pca"]["explained_variance_ratio"][:3]) == pytest.approx(0.7463, abs=5e-5)
    assert list(groups["kmeans"]) == list("234567")
    for k, split in groups["kmeans"].items():
        best = reference["kmeans"][k]["best_of_5000"]
        assert (split["inertia"], split["silhouette"]) == pytest.approx(
            (best["tot.withinss"], best["avg_silhouette"])
        )
        assert split["pca_error"] < split["inertia"]
    assert (groups["choices"]["gap"], groups["choices"]["silhouette"], groups["verdict"]) == (1, 2, "none")
    table = pd.read_csv(tmp_path / "tables/groups.csv")
    assert table["Country"].tolist() == reference["rows"]
    assert table["silhouette"].tolist() == pytest.approx(
        reference["kmeans"]["3"]["best_of_5000"]["silhouette"]
    )


def test_chicago_schools_gives_the_whole_comparison_and_no_natural_groups(
    prefect_server, real_data, tmp_path
):
    inputs = {"schools": real_data / "schools/schools_2018.csv", "incomes": real_data / "schools/incomes.csv"}
    inputs["boundaries"] = real_data / "schools/chicago_zcta2020.geojson"
    outcome = civicflow.run("chicago-schools", inputs=inputs, out=tmp_path)
    groups, said = outcome.results["analyses"]["groups"], " ".join(outcome.findings["groups"])
    assert "form one continuous range, not 2 distinct kinds" in said
    assert re.search("hardly differ in [^.]*income", said) and re.search(r"\b15 .*\b94 ", said)
    for page in ("report.html", "public.html"):
        table = BeautifulSoup((tmp_path / page).read_text(), "lxml").find(
            string=re.compile("^How each column")
        )
        filled = [row.find_all("td")[2].text for row in table.find_next("tbody").find_all("tr")]
        assert sorted(filled[:5]) == ["0", "1", "42", "42", "9"]
    assert (groups["verdict"], groups["k"], groups["choices"]["separation"]) == ("none", 2, 1)

    def row(split):
        scores = (round(split[name], 4) for name in ("silhouette", "squared_silhouette"))
        return (split["sizes"], split.get("noise", 0), *scores)

    assert {name: row(method) for name, method in groups["methods"].items()} == CHICAGO
    assert row(groups["kmeans"]["3"]) == ([313, 177, 150], 0, 0.2307, 0.3797)
    *scores, income = (
        groups["clusters"][0]["profile"][name]["mean"] / groups["clusters"][1]["profile"][name]["mean"] - 1
        for name in groups["columns"]
    )
    assert (round(min(scores), 2), round(max(scores), 2), abs(income) < 0.05) == (0.29, 0.53, True)

    schools = pd.read_csv(tmp_path / "tables/scores.csv")
    pinned = {"id": "name", "columns": groups["columns"], "tsne": "none", "methods": "affinity"}
    assert civicflow.cluster(schools, **pinned).verdict == "none"
    result = civicflow.cluster(
        schools, **pinned, scale="none", k=2, silhouette="squared", preference=-330000, damping=0.5
    )
    published = pd.read_csv(real_data / "schools/published_silhouettes.csv")["signed_silhouettes"]
    assert result.table["silhouette"].abs().tolist() == pytest.approx(published.abs().tolist())
    assert not result.methods["affinity"].converged
    assert "cluster_affinity" not in result.table
