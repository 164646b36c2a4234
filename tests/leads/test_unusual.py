"""Unusual rows and unit errors in a table of one year."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

import civicflow
from civicflow import InputError
from civicflow.analysis.leads.result import LeadsResult
from civicflow.analysis.leads.section import section

SHAPES = {
    "normal": lambda dice, size: dice.normal(50, 10, size),
    "centred": lambda dice, size: dice.normal(0, 1, size),
    "uniform": lambda dice, size: dice.random(size),
    "amounts": lambda dice, size: dice.lognormal(9, 1.3, size),
    "often zero": lambda dice, size: dice.lognormal(9, 1, size) * (dice.random(size) < 0.3),
    "counts": lambda dice, size: dice.poisson(0.7, size),
    "ratings": lambda dice, size: dice.integers(1, 6, size),
}


def drawn(shape, rows=400, seed=0):
    return pd.DataFrame(SHAPES[shape](np.random.default_rng(seed), (rows, 3)), columns=list("abc"))


@pytest.mark.parametrize("shape", SHAPES)
def test_a_table_with_nothing_in_it_seldom_gives_a_lead(shape):
    results = [civicflow.leads(drawn(shape, rows, seed)) for rows in (20, 300) for seed in range(8)]
    assert sum(bool(result.unusual) for result in results) <= 2
    assert sum(bool(result.unit_errors) for result in results) <= 2


@pytest.mark.parametrize(
    ("shape", "value"), [("normal", 125), ("normal", -20), ("centred", -7), ("counts", 40)]
)
def test_a_far_value_is_the_one_lead_and_its_column_is_named(shape, value):
    frame = drawn(shape)
    frame.loc[17, "b"] = value
    (lead,) = civicflow.leads(frame).unusual
    assert (lead.row, lead.reasons[0].column, lead.reasons[0].value) == (18, "b", value)
    assert lead.reasons[0].median == frame["b"][frame["b"] != 0].median()


def test_a_row_is_judged_against_its_own_group():
    frame = drawn("normal").assign(office=["small", "large"] * 200)
    frame.loc[frame["office"] == "large", "a"] *= 6
    frame.loc[0, "a"] = 300
    assert civicflow.leads(frame).unusual == []
    (lead,) = civicflow.leads(frame, group="office").unusual
    assert (lead.row, lead.reasons[0].peers) == (1, 200)


def test_a_tiny_group_is_compared_with_all_rows_and_told_so():
    frame = drawn("normal").assign(office=["tiny"] * 2 + ["main"] * 398)
    frame.loc[0, "a"] = 200
    result = civicflow.leads(frame, group="office")
    assert "in 400 rows (too few in its own group)" in result.unusual[0].why
    assert any("under 8 rows: 2 rows" in note for note in result.notes)


def test_two_ordinary_values_that_do_not_go_together_are_a_lead():
    frame = drawn("normal").eval("b = a + c / 10")
    frame.loc[5, ["a", "b"]] = 68, 38
    (lead,) = civicflow.leads(frame, columns="a,b").unusual
    assert (lead.row, {lead.reasons[0].column, lead.reasons[0].beside}) == (6, {"a", "b"})


def test_many_far_rows_do_not_hide_each_other():
    frame = drawn("normal", 300)
    frame.loc[:14, "a"] = np.linspace(150, 250, 15)
    assert sorted(lead.row for lead in civicflow.leads(frame).unusual) == list(range(1, 16))


def test_a_gap_is_not_a_zero():
    frame = drawn("normal").assign(a=lambda frame: frame["a"] + 100)
    frame.loc[[3, 4], "a"] = np.nan, 0
    assert [lead.row for lead in civicflow.leads(frame).unusual] == [5]


def test_without_a_lead_the_furthest_rows_are_described_as_within_chance():
    result = civicflow.leads(drawn("uniform"))
    assert set(result.table["status"].dropna()) == {"listed, but no lead"}
    assert [each.row for each in result.within_chance] == result.table["row"].head(5).tolist()
    assert all(each.reasons for each in result.within_chance)


def test_the_row_with_98_percent_of_the_real_samples_assets_is_the_first_unit_error(real_data):
    sample = pd.read_csv(real_data / "declarations" / "declarations_2021_sample.csv")
    result = civicflow.leads(sample)
    largest = sample.loc[sample["stock_total_value"].idxmax(), "row_id"]
    assert (result.unit_errors[0].name, result.unit_errors[0].column) == (largest, "stock_total_value")
    assert result.table.set_index("row_id").loc[largest, "status"] == "suspected unit error"
    assert len(result.unit_errors) + len(result.unusual) < 10


def test_a_real_budgets_large_lines_are_not_taken_for_unit_errors(real_data):
    budget = pd.read_csv(real_data / "budget" / "la_appropriations.csv")
    assert civicflow.leads(budget, group="Department_Name", period="Fiscal_Year").unit_errors == []


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"a": []}), "empty"),
        (pd.DataFrame({"a": [0] * 20, "b": [0.0] * 20}), "the same in every row"),
        (pd.DataFrame({"a": list("xyz")}), "a: text"),
    ],
)
def test_a_table_with_nothing_to_compare_is_refused_plainly(frame, message):
    with pytest.raises(InputError, match=message):
        civicflow.leads(frame)


def test_three_rows_are_too_few_to_call_one_unusual():
    result = civicflow.leads(pd.DataFrame({"a": [1.5, 2, 900]}))
    assert section(result).findings == ["There are too few values to tell which rows are unusual."]


CELLS = st.sampled_from([None, 0, 0, 1, 1, 2, -3, 0.5, 40, 1e3, 5e4, -2e6, 1e9])
ROWS = st.tuples(
    st.sampled_from([None, *"abcdefgh"]), st.sampled_from([None, 2020, 2021, 2023]), *[CELLS] * 3
)


@pytest.mark.filterwarnings("error")
@given(st.lists(ROWS, min_size=1, max_size=6) | st.lists(ROWS, min_size=20, max_size=70), st.booleans())
def test_any_table_gives_a_plain_message_or_a_result_that_can_be_stored_and_shown(rows, linked):
    frame = pd.DataFrame(rows, columns=["status", "year", "a", "b", "pay"])
    roles = (
        {"entity": "status", "period": "year", "assets": "a,b", "income": "pay"}
        if linked
        else {"group": "status"}
    )
    try:
        result = civicflow.leads(frame, **roles)
    except InputError:
        return
    table, stored = result.table, TypeAdapter(LeadsResult)
    assert sorted(table["row"]) == list(range(1, len(frame) + 1))
    assert table.loc[table["unit_error_rank"].notna(), ["jump_rank", "unusual_rank"]].isna().all(axis=None)
    assert stored.validate_json(stored.dump_json(result)).figures() == result.figures()
    assert section(result).findings
