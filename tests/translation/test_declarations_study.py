"""The built-in study mongolia-declarations, on the real sample and on the practice portal."""

import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from civicflow.practice.portal import Portal

RUN = ["run", "mongolia-declarations", "--out", "out"]


def results():
    return json.loads(Path("out/results.json").read_text("utf-8"))


def test_the_real_sample_gives_the_reference_figures_without_a_model(civicflow, real_data):
    folder = real_data / "declarations"
    reference = json.loads((folder / "reference.json").read_text())["log1p_money_then_standardised"]
    called = civicflow(*RUN, "--input", f"declarations={folder / 'declarations_2021_sample.csv'}")
    assert called.status == 0
    assert "institution_en: skipped" in called.err and "'org_names'" in called.err
    assert "remain untranslated" in called.err
    groups, best = results()["analyses"]["groups"], reference["kmeans_k3_n_init50_seed0"]["2_components"]
    assert groups["verdict"] == "none"
    shares = groups["pca"]["explained_variance_ratio"]
    assert shares[:23] == pytest.approx(reference["explained_variance_ratio"][:23], abs=1e-6)
    assert groups["kmeans"]["3"]["silhouette"] == pytest.approx(best["silhouette"], abs=1e-3)
    table = pd.read_csv("out/tables/groups.csv")
    assert (sorted(table["cluster"].value_counts()), table["row_id"][0]) == (best["sizes"], "R001")


def test_the_portals_filings_are_translated_and_their_planted_groups_found(civicflow, server):
    with Portal(people=150) as portal:
        settings = ["--set", "rate=1000", "--set", "year=2023"]
        assert civicflow(*RUN, "--input", f"declarations={portal.url}", *settings).status == 0
    people = portal.register.people
    table = pd.read_csv("out/tables/groups.csv")
    assert sorted(table["aid_user_num"]) == [id for id, person in people.items() if 2023 in person.years]
    planted = [portal.register.group(id) for id in table["aid_user_num"]]
    assert adjusted_rand_score(planted, table["cluster"]) > 0.5  # Chance gives 0. The groups overlap.
    filings = pd.read_csv("out/tables/declarations.csv")
    assert filings[["title_en", "title_en_category", "institution_en"]].notna().all(axis=None)
    assert set(filings["title_en_origin"]) == {"model", "glossary"}
    assert not any("Зохиомол" in json.dumps(asked.body, ensure_ascii=False) for asked in server.log)
