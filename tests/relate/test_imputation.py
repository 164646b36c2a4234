import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import civicflow
from civicflow.analysis.imputation import impute
from civicflow.analysis.methods import threads
from civicflow.errors import InputError
from tests.steps import prepare

CELLS = st.sampled_from([np.nan, np.nan, 0.0, 1.0, 2.0, -3.5, 1e12])


@given(arrays(float, st.tuples(st.integers(1, 12), st.integers(1, 6)), elements=CELLS), st.booleans())
def test_given_values_stay_and_each_gap_gets_a_value_of_its_own_column(cells, by_rank):
    table = pd.DataFrame(cells)
    for filled in impute(table, 2, rounds=2, by_rank=by_rank):
        pd.testing.assert_frame_equal(filled.where(table.notna()), table)
        for name in table:
            assert set(filled[name].dropna()) == set(table[name].dropna())
            assert filled[name].notna().all() == table[name].notna().any()


def test_hidden_values_leave_the_correlations_as_they_were_where_means_shrink_them(survey):
    whole = survey(1500, 2, 4)
    hidden = whole.mask(np.random.default_rng(1).random(whole.shape) < 0.3)
    pairs = np.triu_indices(4, 1)
    truth = whole.corr().to_numpy()[pairs].mean()
    assert np.mean([one.corr() for one in impute(hidden, 5)], axis=0)[pairs].mean() == pytest.approx(
        truth, abs=0.02
    )
    assert hidden.fillna(hidden.mean()).corr().to_numpy()[pairs].mean() < truth - 0.1


def test_gaps_that_depend_on_another_answer_do_not_bias_the_mean():
    random = np.random.default_rng(0)
    x = random.normal(size=3000)
    whole = pd.DataFrame({"x": x, "y": x + random.normal(size=3000)})
    hidden = whole.assign(y=whole["y"].mask(random.random(3000) < np.where(x > 0, 0.7, 0.1)))
    assert hidden["y"].mean() < whole["y"].mean() - 0.3
    assert np.mean([one["y"].mean() for one in impute(hidden, 5)]) == pytest.approx(
        whole["y"].mean(), abs=0.06
    )


def test_rows_with_equal_predictions_all_give_their_values():
    table = pd.DataFrame({"side": [0, 1] * 600, "answer": [*range(400), *[np.nan] * 800]})
    # 800 draws with equal chances reach about 346 of 400 rows. Five fixed donors a side would reach 10.
    assert impute(table)[0]["answer"].iloc[400:].nunique() > 300


def test_one_wild_value_does_not_spoil_the_filling():
    random = np.random.default_rng(0)
    x = random.lognormal(size=400)
    whole = pd.DataFrame({"x": x, "y": x * random.lognormal(0, 0.2, 400)})
    hidden = whole.assign(y=whole["y"].mask(whole.index >= 300))
    hidden.loc[0, "x"] = 1e9
    assert impute(hidden)[0]["y"].iloc[300:].corr(whole["y"].iloc[300:], "spearman") > 0.9


def test_the_seed_decides_the_imputations_and_the_threads_do_not(survey, monkeypatch):
    table = survey(gaps=0.1)
    first, second = impute(table, 2, rounds=2)
    monkeypatch.setattr(threads, "WORTH_THREADS", 0)
    monkeypatch.setattr(threads, "THREADS", 2)
    assert impute(table, 2, rounds=2)[1].equals(second)
    assert not first.equals(second)
    assert not first.equals(impute(table, rounds=2, seed=1)[0])


def test_cluster_puts_a_row_with_a_gap_among_its_like():
    random = np.random.default_rng(0)
    side = np.repeat([0, 10], [70, 30])
    table = pd.DataFrame({name: side + random.normal(size=100) for name in "abc"})
    table.loc[95:, ["b", "c"]] = np.nan
    options = {"k": 2, "methods": "kmeans", "tsne": "none", "scale": "standard"}
    result = civicflow.cluster(table, missing="pmm", **options)
    assert result.table["cluster"].tolist() == [1] * 70 + [2] * 30
    assert any("predictive mean matching" in note for note in result.notes)


def fill(table, **step):
    steps = [{"do": "fill", "method": "pmm", **step}]
    return prepare({"source": "rows", "steps": steps}, {"rows": table})


def test_a_preparation_fills_whole_numbers_with_whole_numbers_and_says_that_it_is_one_imputation(survey):
    table = survey(gaps=0.1).astype("Int64")
    prepared = fill(table, columns=["q0_0", "q0_1"])
    assert (prepared.table.dtypes == "Int64").all()
    assert prepared.table.isna().sum().tolist() == [0, 0, *table.isna().sum().iloc[2:]]
    assert "one imputation" in prepared.steps[0].summary
    assert not prepared.table.equals(fill(table, columns=["q0_0", "q0_1"], seed=1).table)


def test_a_preparation_refuses_to_fill_an_empty_column(survey):
    with pytest.raises(InputError, match="'blank' has no value"):
        fill(survey().assign(blank=np.nan), columns=["q0_0", "blank"])
