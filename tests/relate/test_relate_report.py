import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from civicflow.cli import main
from civicflow.report.drawing import FONT, LETTER_WIDTH, place_names


def figures_in(out, name):
    return json.loads((out / "results.json").read_text())["analyses"][name]


def test_the_verb_writes_the_report_the_figures_and_a_row_for_each_column(survey, tmp_path, capsys):
    table = survey(gaps=0.02).rename(columns={"q0_0": "<img src=x>"}).assign(side=["left", "right"] * 150)
    table.to_csv(tmp_path / "survey.csv", index=False)
    options = ["--missing", "drop", "--by", "side", "--out", str(tmp_path)]
    assert main(["relate", str(tmp_path / "survey.csv"), *options]) == 0
    assert "sorted into 3 groups" in capsys.readouterr().out
    figures = figures_in(tmp_path, "relate")
    assert figures["rows"] == len(table.dropna())
    assert figures["correlations"]["q1_0"]["q1_1"] == pytest.approx(
        table.dropna()["q1_0"].corr(table["q1_1"], "spearman")
    )
    assert pd.read_csv(tmp_path / "tables" / "relate.csv")["column"].tolist() == list(table)[:-1]
    page = (tmp_path / "report.html").read_text()
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page


def test_the_study_on_the_real_file_has_the_published_figures(civicflow, real_data, tmp_path):
    file = real_data / "hobbies" / "young_people_responses.csv"
    called = civicflow("run", "young-hobbies", "--input", f"responses={file}", "--out", tmp_path / "out")
    assert called.status == 0, called.err
    figures = figures_in(tmp_path / "out", "interests")
    assert (figures["rows"], len(figures["columns"]), figures["dimensions"]) == (1010, 32, 3)
    assert [figures["stress"][d] for d in "23"] == pytest.approx([0.2332, 0.1330], abs=0.002)
    assert figures["missing"]["little"]["statistic"] == pytest.approx(1648.383, abs=1e-3)
    assert ["Celebrities", "Shopping", "Fun with friends"] in figures["groups"]["kmeans"]


def test_the_study_runs_on_the_practice_portal_and_says_that_its_data_is_generated(
    civicflow, portal, tmp_path
):
    called = civicflow(
        "run", "young-hobbies", "--input", f"responses={portal.url}", "--out", tmp_path / "out"
    )
    assert called.status == 0, called.err
    assert json.loads((tmp_path / "out" / "results.json").read_text())["generated"]
    assert ["Biology", "Chemistry", "Medicine"] in figures_in(tmp_path / "out", "interests")["groups"][
        "hierarchical"
    ]


def test_a_cached_result_is_reported_without_the_numerical_libraries():
    check = "import sys, civicflow.analysis.relate.section;"
    check += "print({'numba', 'scipy', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "set()"


@pytest.mark.parametrize("spread", [0.001, 0.4])
def test_no_name_on_the_map_covers_another(spread):
    points, scale = np.random.default_rng(0).normal(0, spread, (40, 2)), 300
    placed = place_names(points, ["a column"] * 40, scale, np.array([[-1.4, -1.4], [1.4, 1.4]]))
    centres = np.array(
        [
            (
                one["x"] * scale + one.get("xshift", one.get("ax")),
                one["y"] * scale + one.get("yshift", -one.get("ay", 0)),
            )
            for one in placed
        ]
    )
    overlaps = (np.abs(centres[:, None] - centres) < [8 * LETTER_WIDTH, FONT]).all(axis=2)
    assert overlaps.sum() == len(placed) > 8
