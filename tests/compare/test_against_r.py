"""The expected values are R's: reference/make.R writes them with poisson.test, glm, t.test and p.adjust."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from civicflow.analysis.compare import chance

R = {
    name: np.array(values)
    for name, values in json.loads(
        Path(__file__).with_name("reference").joinpath("expected.json").read_text()
    ).items()
}


def test_rates_and_margins_are_those_of_poisson_test(compared):
    rows = {"place": list("abcdefghij"), "cases": R["count"], "people": R["base"]}
    table = compared(rows, by="place", value="cases", per="people", times=100_000)[0].sort_values("place")
    np.testing.assert_allclose(table["rate"], 1e5 * R["count"] / R["base"], rtol=1e-12)
    np.testing.assert_allclose(table["low"], 1e5 * R["low"], rtol=1e-9)
    np.testing.assert_allclose(table["high"], 1e5 * R["high"], rtol=1e-9)


def test_two_rates_differ_as_in_poisson_test():
    chances = chance.rates_differ(R["a"], R["base_a"], R["b"], R["base_b"])
    np.testing.assert_allclose(chances, R["p"], rtol=1e-8)
    assert chance.beyond_chance(np.append(chances, np.nan)).tolist() == [*R["stands"], False]


@given(st.integers(0, 300), st.integers(1, 300), st.floats(0.001, 1000))
def test_two_rates_differ_as_in_scipys_binomial_test(count, other, base):
    expected = stats.binomtest(count, count + other, base / (base + 1)).pvalue
    assert chance.rates_differ(count, base, other, 1)[0] == pytest.approx(expected, rel=1e-6, abs=1e-200)


def test_a_trend_is_that_of_a_quasi_poisson_regression_and_skips_a_gap():
    events, people = (np.insert(R[name].astype(float), 6, np.nan)[None] for name in ("events", "people"))
    growth, p = chance.trends(events, people, np.arange(2011.0, 2019), counted=True)
    np.testing.assert_allclose([np.log1p(growth[0]), p[0]], R["slope_and_p"], rtol=1e-6)


def test_averages_have_students_margin_and_welchs_test(compared):
    rows = {"school": ["x"] * len(R["x"]) + ["y"] * len(R["y"]), "score": [*R["x"], *R["y"]]}
    table, told = compared(rows, by="school", value="score")
    np.testing.assert_allclose(table.set_index("school").loc["x", ["low", "high"]].tolist(), R["x_limits"])
    x, y = R["x"], R["y"]
    assert chance.means_differ(x.mean() - y.mean(), stats.sem(x), 12, stats.sem(y), 30) == pytest.approx(
        R["welch"][0]
    )
    assert "highest average score" in told and ("cannot be told apart" in told) == (R["welch"][0] >= 0.05)


def test_a_funnels_curves_part_the_counts_that_its_test_parts():
    counts = np.arange(80.0)
    few, many = chance.tails(counts, np.full(80, 30.5))
    low, high = chance.usual_counts(np.array(30.5), 0.05)
    assert ((few < 0.025) == (counts < low)).all() and ((many < 0.025) == (counts > high)).all()
    np.testing.assert_allclose(many, stats.poisson.sf(counts - 1, 30.5))
