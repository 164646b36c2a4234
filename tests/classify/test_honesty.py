"""The scores and the confidence against what is true."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from benchmarks.generated_ledger import hide, ledger
from civicflow import classify
from civicflow.analysis.classify import forward, scores
from civicflow.analysis.classify.features import kinds_of, views_of
from civicflow.analysis.classify.options import ClassifyOptions
from civicflow.analysis.classify.records import read_records
from civicflow.analysis.classify.section import section
from civicflow.analysis.classify.validation import FOLDS, Learner
from civicflow.progress import Progress

COLUMNS = {"text": "account", "label": "kind"}


def learner_of(table):
    records = read_records(table, ClassifyOptions(**COLUMNS, features="office,spent", precision=0.7))
    return Learner(records, views_of(records, kinds_of(records)), Progress("test", "fits", 0))


def test_the_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    trials = pd.DataFrame(random.integers([30, 4, 5], size=(200, 3)), columns=["name", "label", "guess"])
    pair, weights = (trials["label"], trials["guess"]), 1 / trials.groupby("name")["name"].transform("size")
    assert vars(scores.score(trials)) == pytest.approx(
        {
            "name_accuracy": metrics.accuracy_score(*pair, sample_weight=weights),
            "row_accuracy": metrics.accuracy_score(*pair),
            "macro_f1": metrics.f1_score(*pair, average="macro"),
        }
    )
    assert scores.confusion(trials, 5, weights) == pytest.approx(
        metrics.confusion_matrix(*pair, sample_weight=weights)
    )


def test_a_perfect_score_on_few_names_is_not_certain():
    low, high = scores.intervals(pd.DataFrame({"name": range(20), "label": 0, "guess": 0}), seed=0)
    assert (low.name_accuracy, high.name_accuracy) == pytest.approx(
        (0.8389, 1), abs=1e-4
    )  # Wilson's, 20 of 20.


def test_the_interval_is_that_of_the_names_however_many_rows_they_have():
    names = np.repeat(np.arange(400), 25)
    low, high = scores.intervals(pd.DataFrame({"name": names, "label": 0, "guess": names % 2}), seed=0)
    assert (high.row_accuracy - low.row_accuracy) / 2 == pytest.approx(1.96 * (0.25 / 400) ** 0.5, rel=0.1)


def test_labels_that_say_nothing_score_as_chance_though_a_split_by_row_would_flatter():
    table = ledger(300, 1_500, noise=1.0)
    table = pd.concat([table, table.assign(account=table["account"].str.upper().str.replace(" ", "  "))])
    result = classify(table, **COLUMNS)
    assert result.counts.labelled_names == 300
    assert result.evaluation.name_accuracy == pytest.approx(0.25, abs=0.08)
    assert result.evaluation.baseline.name_accuracy == pytest.approx(0.25)
    assert result.evaluation.row_split_accuracy > 0.95
    assert result.threshold is None
    assert "not clearly better" in " ".join(section(result).sentences)


def test_a_folds_own_labels_change_nothing_about_its_model_confidence_or_threshold():
    table = ledger(150, 500, noise=0.4)
    learner = learner_of(table)
    before = learner.validate_nested(learner.records.labelled)[1][0]
    table.loc[before.trials.index, "kind"] = "Kind 1"
    after = learner_of(table).validate_nested(learner.records.labelled)[1][0]
    assert before.model == after.model
    assert before.trials["accepted"].any()
    pd.testing.assert_frame_equal(before.trials.drop(columns="label"), after.trials.drop(columns="label"))


def test_no_model_learns_words_rarities_or_quantiles_from_rows_outside_its_training():
    table = ledger(100, 300, noise=0.3)
    others = ledger(100, 300, seed=1).assign(spent=1e9 + np.arange(300))
    others["account"] += " " + table["account"]
    training, held = np.arange(200), np.arange(200, 300)
    alone = learner_of(table).fit(training).guess(held)
    among = learner_of(pd.concat([table, others])).fit(training).guess(held)
    for model, trials in alone.items():
        assert trials["margin"].tolist() == pytest.approx(among[model]["margin"].tolist())


def test_the_reported_accuracy_and_the_wanted_precision_hold_on_names_that_were_hidden():
    truth = ledger(1_600, 3_000, noise=0.45, seed=2)
    sure = truth["code"].str[-1] < "6"  # For these names the code gives the kind away.
    truth["code"] = truth["code"].str[:1].where(sure)
    table = hide(truth, 0.5)
    result = classify(table, **COLUMNS, codes="code", precision=0.93)
    new = result.table.assign(right=result.table["predicted"] == truth["kind"])[table["kind"].isna()]
    new = new.drop_duplicates("account")
    assert new["right"].mean() == pytest.approx(result.evaluation.name_accuracy, abs=0.04)
    assert new["right"].mean() == pytest.approx(new["confidence"].mean(), abs=0.04)
    assert new.loc[new["basis"] == "model", "right"].mean() == pytest.approx(0.93, abs=0.03)
    assert 0.6 < (new["basis"] == "model").mean() < 0.95


def drawn_trials(random, names, chance):
    margins = random.uniform(0, 4, names)
    wrong = random.random(names) > chance(margins)
    return pd.DataFrame({"name": range(names), "label": 0, "guess": wrong.astype(int), "margin": margins})


def test_calibration_finds_the_curve_that_the_trials_were_drawn_from():
    trials = drawn_trials(np.random.default_rng(0), 20_000, lambda margin: 1 / (1 + np.exp(1 - 1.5 * margin)))
    found = scores.calibrate(trials)
    assert (found.slope, found.intercept) == pytest.approx((1.5, -1), abs=0.08)


def test_a_lucky_run_of_right_guesses_seldom_earns_a_threshold():
    random, earned = np.random.default_rng(0), 0
    for _ in range(100):
        trials = drawn_trials(random, 100, lambda margin: 0.7)
        earned += len(scores.thresholds(scores.calibrate(trials).judge(trials), 0.9)) > 0
    assert earned <= 3


@pytest.mark.parametrize("seed", range(3))
def test_a_name_unlike_any_is_not_filled_even_where_nearly_every_guess_is_accepted(seed):
    strangers = pd.DataFrame({"account": ["Zzyzx Qwv", "=1+1"], "office": ["North", "Private"]})
    result = classify(pd.concat([ledger(80, 160, seed=seed), strangers]), **COLUMNS, features="office")
    assert result.evaluation.accepted.coverage > 0.85
    assert result.table["basis"].tolist()[-2:] == ["none"] * 2


def test_a_model_that_was_never_wrong_still_doubts_a_name_unlike_any():
    strangers = pd.DataFrame({"account": ["Zzyzx Qwv", "12345", "Сумын дарга"]})
    result = classify(pd.concat([ledger(300, 600), strangers]), **COLUMNS)
    assert result.evaluation.name_accuracy == 1
    assert result.table["basis"].tolist()[-3:] == ["none"] * 3


def test_the_result_is_the_same_beside_other_threads_and_in_any_order_of_rows():
    table = hide(ledger(100, 300, noise=0.3), 0.3)
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda rows: classify(rows, **COLUMNS).table, [table, table[::-1]])
    pd.testing.assert_frame_equal(one, other[::-1])


def in_waves(seed):
    """Each year's names have words of their own, which mean something else in the next year."""
    table = ledger(600, 600, seed=seed).sort_values("code", ignore_index=True)
    table["year"] = 2020 + table.index % 3
    table["kind"] = (table["kind"].str[-1].astype(int) + table["year"]) % 4
    table["account"] = [f"{name.split()[0]}{'xyz'[n % 3] * 6} {n}" for n, name in enumerate(table["account"])]
    return table


def test_where_later_names_are_harder_the_precision_is_said_to_be_out_of_reach():
    table = in_waves(seed=0)
    table.loc[table.index[-30:], "kind"] = None
    result = classify(table, **COLUMNS, time="year")
    assert result.evaluation.accepted.precision > 0.9
    assert result.forward.periods[-1].new.name_accuracy < 0.5
    assert result.threshold is None
    assert "model" not in set(result.table["basis"])
    assert "out of reach in a test on later periods" in " ".join(section(result).sentences)


def test_the_latest_period_is_scored_as_if_its_labels_were_blank(monkeypatch):
    truth = ledger(400, 1_200, noise=0.1, years=3)
    monkeypatch.setattr(forward, "INNER_FOLDS", FOLDS)  # So that both choose the same model.
    latest = truth["year"] == 2012
    result = classify(truth, **COLUMNS, time="year")
    blanked = classify(truth.assign(kind=truth["kind"].mask(latest)), **COLUMNS).table[latest]
    period = result.forward.periods[-1]
    assert (period.period, period.rows) == ("2012", latest.sum())
    assert period.new_names == blanked.loc[blanked["basis"] != "lookup", "account"].nunique()
    right = blanked["predicted"] == truth.loc[latest, "kind"]
    assert period.all.row_accuracy == pytest.approx(right.mean())


def test_where_later_names_are_like_earlier_ones_guesses_are_accepted():
    result = classify(hide(ledger(300, 600, years=4), 0.2), **COLUMNS, time="year")
    assert result.basis["model"] > 0.9 * result.counts.new_rows
    assert result.forward.accepted.precision >= 0.9


@pytest.mark.parametrize(
    ("times", "latest"),
    [
        (["2019-03-01", "2021-01-05", "2020-12-31"], "2021"),
        (["2020-03-01", "2020-11-05", "2020-04-30"], "2020-11"),
        (["FY2016-17", "FY2018-19", "FY2017-18"], "FY2018-19"),
        (["2020 Q4", "2021 Q1", "2020 Q3"], "2021 Q1"),
        (["FY09-10", "FY21-22", "FY17-18"], "FY21-22"),
        (["Dec 2020", "Jan 2021", "Nov 2020"], "Jan 2021"),
        (["9", "10", "8"], "10"),
    ],
)
def test_periods_are_put_in_order_of_time(times, latest):
    table = pd.DataFrame({"account": list("abc"), "kind": list("xyx"), "when": times})
    assert classify(table, **COLUMNS, time="when").totals["period"].iloc[-1] == latest
