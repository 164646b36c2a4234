import numpy as np
import pandas as pd
import pytest
from scipy import stats

from civicflow.analysis.imputation import impute
from civicflow.analysis.relate.missing import anderson_darling, describe_gaps, jamshidian_jalal
from civicflow.analysis.relate.options import RelateOptions


def describe(table):
    return describe_gaps(table, impute(table, 3, rounds=3), RelateOptions())


def test_the_hobbies_gaps_and_littles_test_are_as_in_r(hobbies, reference):
    missing, expected = describe(hobbies), reference["little"]["correct"]
    assert missing.per_column == reference["missing"]["per_column"]
    assert missing.per_row == {int(gaps): rows for gaps, rows in reference["missing"]["per_row"].items()}
    assert (missing.rows_with_gaps, missing.pattern_count) == (124, expected["patterns"])
    assert missing.little.statistic == pytest.approx(expected["statistic"], abs=1e-4)
    assert (missing.little.df, missing.little.p) == (
        expected["df"],
        pytest.approx(expected["p.value"], abs=1e-6),
    )
    assert "disagree" in missing.reading


def test_jamshidian_and_jalals_test_is_as_in_r_on_the_same_imputation(hobbies, imputed_by_r, reference):
    found = jamshidian_jalal(hobbies.isna().to_numpy(), [imputed_by_r.to_numpy(float)])
    expected = reference["MissMech"]["given_hobbies_imputed_csv"]
    assert found.anderson_darling == pytest.approx(expected["adstar"])
    assert found.p == pytest.approx(expected["pnormality"], abs=0.01)
    assert found.hawkins_p == pytest.approx(expected["hawkins_pvalcomb"], rel=0.3, abs=0)  # Both simulate.
    assert (found.group_sizes, found.rows_with_gaps) == ((886, 11, 9, 7), 27)


def test_with_gaps_in_one_of_two_columns_littles_statistic_is_the_analysis_of_variance():
    # Little (1988, section 3.3): d^2 is then the sum of squares between the patterns, over the variance.
    random = np.random.default_rng(0)
    x = random.normal(size=200)
    table = pd.DataFrame(
        {"x": x, "y": np.where(x + random.normal(size=200) > 1, np.nan, x + random.normal(size=200))}
    )
    between = ((table["x"].groupby(table["y"].isna()).transform("mean") - x.mean()) ** 2).sum()
    missing = describe(table)
    assert (missing.little.statistic, missing.little.df) == (pytest.approx(between / x.var(), rel=1e-4), 1)
    assert missing.little.p < 0.001


@pytest.mark.parametrize("seed", range(3))
def test_the_anderson_darling_statistic_is_that_of_its_definition_with_ties(seed):
    random = np.random.default_rng(seed)
    values, groups = random.integers(12, size=80).astype(float), random.integers(3, size=80)
    expected = sum(
        np.mean(groups == group)
        * np.sum(values == z)
        * (stats.ecdf(values[groups == group]).cdf.evaluate(z) - h) ** 2
        / (h * (1 - h))
        for group in range(3)
        for z in np.unique(values)[:-1]
        for h in [np.mean(values <= z)]
    )
    assert anderson_darling(values, groups) == pytest.approx(expected)


def test_gaps_in_rows_that_vary_more_are_found_by_their_spread_and_not_by_their_means():
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 4)), columns=list("abcd"))
    table.iloc[:80] *= 2
    table.iloc[:80] -= table.iloc[:80].mean()
    table.iloc[:80, 0] = np.nan
    missing = describe(table)
    assert missing.jamshidian_jalal.p < 0.05 < missing.little.p
    assert "disagree" in missing.reading


@pytest.mark.parametrize("shape", [np.exp, np.sign])
def test_random_gaps_in_skewed_or_yes_or_no_answers_raise_few_false_alarms(shape):
    tests = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        table = pd.DataFrame(shape(0.7 * (random.normal(size=(400, 1)) + random.normal(size=(400, 5)))))
        tests.append(describe(table.mask(random.random(table.shape) < 0.1)).jamshidian_jalal)
    assert sum(test.anderson_darling_p < 0.05 for test in tests) >= 4
    assert sum(test.p < 0.05 for test in tests) <= 1


def test_a_table_with_few_complete_rows_is_not_said_to_repeat_its_columns(survey):
    assert "too few rows are complete" in describe(survey(50, 4, 8, gaps=0.05)).little.reading


def test_a_total_beside_its_parts_stops_littles_test_with_the_reason(survey):
    table = survey(1000, 1, 4, gaps=0.03)
    missing = describe(table.assign(total=table["q0_0"] + table["q0_1"]))
    assert missing.little.statistic is None
    assert "follow exactly from others" in missing.little.reading
