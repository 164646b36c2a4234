"""Figures against R's, on a generated survey that every clone has. The scripts in `reference` made them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import procrustes

from civicflow import relate
from civicflow.analysis.relate.maps import Dissimilarities
from civicflow.analysis.relate.missing import jamshidian_jalal

FOLDER = Path(__file__).with_name("reference")
TABLE, R = pd.read_csv(FOLDER / "survey.csv"), json.loads((FOLDER / "expected.json").read_text())
R |= json.loads((FOLDER / "maps_and_gaps.json").read_text())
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


@pytest.mark.parametrize("mds", ["ordinal", "metric"])
def test_the_stress_its_shares_and_the_map_are_those_of_smacof(mds):
    result, expected = relate(TABLE, **QUICK, mds=mds), R[mds]
    assert list(result.stress.values()) == pytest.approx(expected["stress"], abs=1e-8)
    assert result.maps.kept[2].stress_shares == pytest.approx(expected["shares"], abs=1e-5)
    assert procrustes(expected["points"], result.maps.kept[2].coordinates)[2] < 1e-12


def test_tied_dissimilarities_are_parted_as_smacof_parts_them():
    pairs = Dissimilarities((1 - np.array(R["spearman"])).round(1))
    stress = [pairs.fit(pairs.classical(dimensions), "ordinal").stress for dimensions in (1, 2, 3)]
    assert stress == pytest.approx(R["tied"]["stress"], abs=1e-8)


@pytest.mark.parametrize("case", R["gaps"])
def test_jamshidian_and_jalals_test_is_that_of_missmech(case):
    whole, expected = TABLE[QUESTIONS].to_numpy(float), R["gaps"][case]
    gaps = np.zeros(whole.shape, bool)
    gaps[expected["rows"], np.repeat([0, 1], 40)] = True
    found = jamshidian_jalal(gaps, [whole])
    assert found.anderson_darling == pytest.approx(expected["statistic"])
    assert found.hawkins_p == pytest.approx(expected["hawkins_p"], rel=1e-6, abs=1e-10)
    assert found.anderson_darling_p == pytest.approx(expected["p"], abs=0.05)  # R extrapolates above 0.25.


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
