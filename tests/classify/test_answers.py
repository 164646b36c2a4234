"""What each row gets, and what is made of that."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from benchmarks.generated_ledger import CYRILLIC, hide, ledger
from civicflow import InputError, classify
from civicflow.analysis.classify.result import ClassifyResult
from civicflow.analysis.classify.section import section


def small(*rows, **options):
    return classify(pd.DataFrame(rows, columns=["name", "type"]), text="name", label="type", **options)


def test_the_table_is_the_input_unchanged_plus_three_columns():
    table = hide(ledger(40, 100), 0.3).set_axis([7] * 50 + list(range(50)))
    table["notes"] = [" as typed ", 3, None, "007"] * 25
    before = table.copy()
    result = classify(table, text="ACCOUNT", label="kind").table
    pd.testing.assert_frame_equal(result.iloc[:, :-3], before)
    pd.testing.assert_frame_equal(table, before)
    assert list(result.columns[-3:]) == ["predicted", "confidence", "basis"]


def test_a_known_name_is_looked_up_whatever_its_case_and_spacing():
    result = small(["Over Time", "Pay"], ["Paper", "Goods"], [" OVERTIME ", None], ["pa\u200bper\xa0", " "])
    assert result.table["predicted"].tolist() == ["Pay", "Goods", "Pay", "Goods"]
    assert result.table["basis"].tolist() == ["given", "given", "lookup", "lookup"]
    assert result.counts.new_names == 0


def test_conflicting_labels_are_listed_and_kept_and_the_most_used_goes_to_review():
    result = small(*[["Fuel", "Goods"]] * 3, ["fuel", "Travel"], ["Fuel", None], ["Wages", "Pay"])
    assert result.table["predicted"].tolist() == ["Goods"] * 3 + ["Travel", "Goods", "Pay"]
    assert result.table.loc[4, "basis"] == "none" and 0.5 < result.table.loc[4, "confidence"] <= 0.75
    assert result.figures()["conflicts"] == [
        {"name": "Fuel", "labels": {"Goods": 3, "Travel": 1}, "blank_rows": 1}
    ]
    assert result.review[["name", "reason"]].to_numpy().tolist() == [["Fuel", "conflicting labels"]]


def test_a_tie_between_labels_goes_to_the_latest_period():
    table = pd.DataFrame(
        [["Fuel", "Travel", 2021], ["Fuel", "Goods", 2020], ["Wages", "Pay", 2020], ["Fuel", None, 2022]],
        columns=["name", "type", "year"],
    )
    assert classify(table, text="name", label="type", time="year").table.loc[3, "predicted"] == "Travel"


def test_labels_that_differ_in_case_are_one_label_but_given_cells_stay_as_written():
    result = small(["a", "pay"], ["b", "Pay"], ["c", "Pay"], ["d", "Goods"], ["a", None])
    assert result.table["predicted"].tolist() == ["pay", "Pay", "Pay", "Goods", "Pay"]
    assert list(result.evaluation.labels) == ["Goods", "Pay"]
    assert "'pay'" in result.notes[0]


@pytest.mark.parametrize("labels", [[1.0, 2.0, np.nan], pd.array([True, False, None])])
def test_predicted_has_the_type_of_the_label_column(labels):
    table = classify(pd.DataFrame({"name": [10, 20, 20], "type": labels}), text="name", label="type").table
    assert table["predicted"].dtype == table["type"].dtype
    assert table["predicted"].tolist() == [labels[0], labels[1], labels[1]]


def test_a_row_without_a_name_gets_no_guess():
    result = small(["a", "Pay"], ["b", "Goods"], [None, None], [None, "Pay"])
    assert result.table["basis"].tolist()[2:] == ["none", "given"]
    assert result.table.loc[2, ["predicted", "confidence"]].isna().all()
    assert result.counts.nameless_rows == 1


def test_below_the_threshold_a_row_keeps_its_guess_and_joins_the_review_list_by_money(usual):
    _, table, result = usual
    new = result.table[table["kind"].isna()]
    assert new["predicted"].notna().all()
    assert set(new["basis"]) == {"model", "none"}
    assert ((new["confidence"] >= result.threshold) == (new["basis"] == "model")).all()
    money = new[new["basis"] == "none"].groupby("account")["spent"].sum().sort_values(ascending=False)
    assert result.review["name"].tolist() == money.index.tolist()
    assert result.review["amount"].tolist() == pytest.approx(money.tolist())


def test_without_an_amount_the_review_list_goes_by_rows():
    result = small(["a", "Pay"], ["b", "Goods"], ["c", None], ["D", None], ["d", None])
    assert result.review[["name", "rows"]].to_numpy().tolist() == [["D", 2], ["c", 1]]


def test_totals_keep_given_and_predicted_apart_and_count_no_unaccepted_guess(usual):
    _, table, result = usual
    totals = result.totals.set_index(["basis", "label"])["amount"]
    assert totals["given"].to_dict() == pytest.approx(table.groupby("kind")["spent"].sum().to_dict())
    assert totals["none"].index.isna().all()
    assert totals.sum() == pytest.approx(table["spent"].sum())


def test_a_correction_wins_in_blank_rows_and_an_opinion_only_in_unsure_ones():
    result = small(["a", "Pay"], ["b", "Goods"], ["a", None], ["b", None], ["c", None], ["d", None])
    revised = result.revised({"A": "goods", "d": "Pay"}, {"b": "Pay", "c": "Pay", "d": "Goods"})
    assert revised.table["predicted"].tolist() == ["Pay", "Goods", "Goods", "Goods", "Pay", "Pay"]
    assert revised.table["basis"].tolist() == ["given", "given", "correction", "lookup", "llm", "correction"]
    assert np.isnan(revised.table.loc[4, "confidence"])
    assert revised.review["name"].tolist() == ["c"]
    pd.testing.assert_frame_equal(revised.revised({}).table, result.table)
    with pytest.raises(InputError, match="Did you mean 'Goods'"):
        result.revised({"c": "Godos"})


def test_a_result_survives_being_stored(usual):
    adapter, result = TypeAdapter(ClassifyResult), usual[2]
    restored = adapter.validate_json(adapter.dump_json(result))
    assert restored.figures() == result.figures()
    pd.testing.assert_frame_equal(restored.table, result.table)


def test_its_own_table_may_come_back_but_a_users_column_is_never_replaced():
    table = small(["a", "Pay"], ["b", "Goods"], ["a", None]).table
    pd.testing.assert_frame_equal(classify(table, text="name", label="type").table, table)
    with pytest.raises(InputError, match="Rename that column"):
        classify(table.assign(basis="cash"), text="name", label="type")


def test_cyrillic_names_are_learned():
    truth = ledger(120, 300, letters=CYRILLIC)
    table = classify(hide(truth, 0.25), text="account", label="kind").table
    guessed = table["basis"] == "model"
    assert table.loc[guessed, "account"].nunique() >= 24
    assert (table["predicted"] == truth["kind"])[guessed].all()


def test_a_label_with_one_name_is_scored_as_never_found_and_named():
    table = ledger(80, 200)
    table.loc[table["account"] == table["account"].iloc[0], "kind"] = "Rare"
    result = classify(table, text="account", label="kind")
    assert result.evaluation.labels["Rare"].recall == 0
    findings = " ".join(section(result).sentences)
    assert "'Rare'" in findings and "nothing to fill in" in findings


@pytest.mark.filterwarnings("error")
def test_nearly_as_many_labels_as_names_give_a_result_without_warnings():
    assert classify(ledger(40, 40, labels=30), text="account", label="kind").threshold is None


def test_two_labelled_names_are_looked_up_and_no_guess_is_accepted():
    result = small(["a", "Pay"], ["b", "Goods"], ["a", None], ["a b", None])
    assert result.table["basis"].tolist()[2:] == ["lookup", "none"]
    assert result.threshold is None
    assert "out of reach" in " ".join(section(result).sentences)
    assert "could not be tested" in section(result).trust[0] and result.table.loc[2, "confidence"] < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": "knd"}, "Did you mean 'kind'"),
        ({"features": "office,kind"}, "cannot be learned from"),
        ({"label": "one"}, "1 label, and it takes two"),
        ({"label": "empty"}, "0 names"),
        ({"label": "account", "text": "kind"}, "not swapped"),
        ({"time": "office"}, "order of office is not known"),
        ({"amount": "office"}, "is not numbers"),
        ({"precision": 90}, "precision: should be less than 1"),
        ({"feature": "office"}, "Did you mean 'features'"),
    ],
)
def test_a_mistake_gets_a_plain_message(change, message):
    with pytest.raises(InputError, match=message):
        classify(
            ledger(400, 400).assign(one="x", empty=None), **{"text": "account", "label": "kind"} | change
        )


def test_two_columns_of_one_name_are_refused():
    with pytest.raises(InputError, match="Two columns are named 'Kind'"):
        classify(ledger(20, 20).assign(Kind=None), text="account", label="kind")


CELLS = st.tuples(
    st.sampled_from(["a", "A", "b c", "b d", "-", "東京", "<b>", None]),
    st.sampled_from(["x", "y", "z", None]),
    st.sampled_from([2020, 2021, 2022, None]),
    st.sampled_from([-5.0, 0.0, 1e12, None]),
)


@settings(max_examples=10)
@given(st.lists(CELLS, max_size=12))
def test_any_small_table_keeps_its_labels_and_gets_a_report(rows):
    table = pd.DataFrame([("p", "x", 2020, 1.0), ("q", "y", 2021, 1.0), *rows], columns=list("ntym"))
    result = classify(table, text="n", label="t", time="y", amount="m", features="y,m")
    labelled = table["t"].notna()
    assert (result.table["predicted"] == table["t"])[labelled].all()
    assert ((result.table["basis"] == "given") == labelled).all()
    assert result.table["confidence"].dropna().between(0, 1).all()
    assert result.totals["rows"].sum() == len(table)
    assert "nan" not in " ".join(section(result).sentences)


def test_labels_that_are_mostly_numbers_may_include_a_word():
    table = ledger(60, 120, labels=12).assign(kind=lambda rows: rows["kind"].str[5:].replace("7", "7a"))
    assert "7a" in classify(table, text="account", label="kind").evaluation.labels
