"""Figures against R's, on a generated survey that every clone has. `reference/make.R` writes both files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes

from civicflow import relate

FOLDER = Path(__file__).with_name("reference")
TABLE, R = pd.read_csv(FOLDER / "survey.csv"), json.loads((FOLDER / "expected.json").read_text())
QUESTIONS = [f"q{n}" for n in range(1, 13)]
QUICK = {"columns": QUESTIONS, "starts": 1, "max_dimensions": 3, "weight": "none"}


def matrix(result):
    return result.correlations.loc[QUESTIONS, QUESTIONS].to_numpy()


def test_the_correlations_the_classical_map_and_the_test_by_group_are_rs():
    result = relate(TABLE, **QUICK, mds="classical", by="side")
    assert matrix(result) == pytest.approx(np.array(R["spearman"]), abs=1e-7)
    assert procrustes(R["classical"], result.maps.kept[2].coordinates)[2] < 1e-10
    contrasts = result.by["side"].columns
    holm = len(QUESTIONS) - list(contrasts).index("q1")
    assert contrasts["q1"].p == pytest.approx(holm * R["kruskal_p"], rel=1e-4)


@pytest.mark.parametrize("rotation", R["variance_shares"])
def test_the_factors_are_those_of_psych(rotation):
    factors = relate(TABLE, **QUICK, rotation=rotation).factors
    assert factors.variance_shares == pytest.approx(R["variance_shares"][rotation], abs=1e-4)
    assert factors.kmo == pytest.approx(R["kmo"])


@pytest.mark.parametrize("linkage", R["heights"])
def test_the_tree_is_that_of_hclust(linkage):
    merges = relate(TABLE, **QUICK, correlation="pearson", linkage=linkage).tree.merges
    assert [height * np.sqrt(len(TABLE) - 1) for *_, height in merges] == pytest.approx(R["heights"][linkage])


def test_littles_test_is_that_of_naniar():
    missing, expected = relate(TABLE.filter(like="gappy"), starts=1, rounds=2).missing, R["little"]
    assert missing.little.statistic == pytest.approx(expected["statistic"], rel=1e-3)
    assert (missing.little.df, missing.pattern_count) == (expected["df"], expected["missing.patterns"])


def test_weighted_figures_are_those_of_the_package_survey():
    result = relate(TABLE, **QUICK | {"weight": "weight"}, correlation="pearson", by="side")
    answers, expected = result.answers["q1"], R["weighted"]
    assert matrix(result) == pytest.approx(np.array(expected["pearson"]), abs=1e-7)
    assert (answers.mean, *answers.shares) == pytest.approx((expected["mean"], *expected["shares"]))
    groups = result.by["side"].columns["q1"].groups
    assert [groups[side].mean for side in ("left", "right")] == pytest.approx(expected["means_by_side"])
