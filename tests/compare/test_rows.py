"""What real tables bring. All rows here are generated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import civicflow
from civicflow.analysis.compare.section import section
from civicflow.errors import InputError

TOWNS = {
    "town": ["Ash", "Birch", "Cedar", "Dale", "Elm"],
    "cases": [300, 120, 91, 40, 12],
    "people": [100_000, 80_000, 91_000, 50_000, 60_000],
}
RATES = {"by": "town", "value": "cases", "per": "people", "times": 1000}


def towns(*more):
    return pd.concat(
        [pd.DataFrame(TOWNS), pd.DataFrame(more, columns=list(TOWNS))], ignore_index=True
    ).infer_objects()


def test_rows_as_events_and_rows_as_counts_give_one_result(compared):
    events = towns().loc[np.repeat(range(5), TOWNS["cases"]), ["town", "people"]]
    counted, told = compared(events, by="town", per="people", times=1000, rows_are="cases")
    pd.testing.assert_frame_equal(
        counted.drop(columns="rows"), compared(TOWNS, **RATES)[0].drop(columns="rows")
    )
    assert told.startswith(
        "Of 5 towns, Ash had the highest rate of cases: 3 per 1,000 people (300 cases). "
        "Birch came next, with 1.5, a gap too wide to be chance."
    )


def test_without_times_the_table_is_per_one_and_the_words_can_be_read(compared):
    table, told = compared(TOWNS, by="town", value="cases", per="people")
    assert table["rate"][0] == 0.003 and "3 per 1,000 people" in told


def test_a_close_second_cannot_be_told_from_the_first(compared):
    assert "the two cannot be told apart" in compared(towns(("Fir", 290, 100_000)), **RATES)[1]


def test_equal_rates_share_a_rank_and_the_lead(compared):
    table, told = compared(towns(("Fir", 900, 300_000), ("Gum", 21, 7000)), **RATES)
    assert table["rank"].tolist() == [1, 1, 1, 4, 5, 6, 7]
    assert "Ash, Fir and Gum tied for the highest rate" in told


def test_a_tiny_place_is_ranked_but_does_not_lead(compared):
    table, told = compared(towns(("Hamlet", 2, 40)), **RATES)
    assert table.loc[0, ["town", "rank", "status"]].tolist() == ["Hamlet", 1, "small"]
    assert (
        "people, Ash had the highest" in told
        and "Hamlet, has 50 per 1,000 people, from 2 cases among 40" in told
    )
    assert "Hamlet had the highest" in compared(towns(("Hamlet", 2, 40)), **RATES, min_per=0)[1]


def test_a_small_place_with_many_events_may_lead(compared):
    assert "Hamlet had the highest" in compared(towns(("Hamlet", 60, 900)), **RATES)[1]


@pytest.mark.parametrize("people", [0, -999, np.nan])
def test_a_place_with_no_population_has_no_rate(compared, people):
    table, told = compared(towns(("Fir", 7, people)), **RATES)
    assert table.iloc[-1][["town", "value", "status"]].tolist() == ["Fir", 7, "no population"]
    assert table.iloc[-1][["rate", "low", "high", "rank"]].isna().all()
    assert "Not ranked: 1 town (Fir)" in told and "That leaves out 7 cases" in told and "(563 cases)" in told


@pytest.mark.parametrize("cell", ["<5", "*", "suppressed", -1, -999])
def test_a_suppressed_count_is_refused_or_missing_and_never_zero(compared, cell):
    rows = towns(("Fir", cell, 50_000))
    table, told = compared(rows, **RATES, gaps=cell)
    assert table.iloc[-1]["status"] == "no value" and table.iloc[-1][["value", "rate", "rank"]].isna().all()
    assert "not taken for zero" in told and "was 1.5 per 1,000 people" in told
    try:
        pd.testing.assert_frame_equal(compared(rows, **RATES)[0], table)
    except InputError as error:
        assert "gaps" in str(error)


def test_a_total_with_a_missing_part_is_not_ranked(compared):
    rows = {"town": ["Ash", "Ash", "Birch", "Birch", "Cedar"], "cases": [90, None, 20, 30, 4]}
    table, told = compared(rows, by="town", value="cases")
    assert table.iloc[-1][["town", "value", "status"]].tolist() == ["Ash", 90, "some values missing"]
    assert "Of the 2 towns with a figure, Birch" in told and "known rows of Ash come to more" in told


def test_a_population_on_each_kind_of_case_counts_once(compared):
    rows = pd.concat([towns().assign(kind=kind) for kind in "abc"])
    assert compared(rows, **RATES)[0].loc[0, ["value", "per", "rate"]].tolist() == [900, 100_000, 9]


def test_towns_add_up_to_their_state_and_one_with_no_count_leaves_both_sides(compared):
    rows = towns(("Fir", np.nan, 500_000)).assign(state=list("NNSSSN"))
    table = compared(rows, **RATES | {"by": "state"})[0]
    assert table[["state", "value", "per"]].to_numpy().tolist() == [["N", 420, 180_000], ["S", 143, 201_000]]


def test_a_population_that_is_both_repeated_and_added_is_refused_until_settled(compared):
    rows = pd.concat([towns().assign(kind=kind, state=list("NNSSS")) for kind in "abc"])
    with pytest.raises(InputError, match="Set per_each to town"):
        compared(rows, **RATES | {"by": "state"})
    assert compared(rows, **RATES | {"by": "state"}, per_each="town")[0]["per"].tolist() == [180_000, 201_000]
    assert compared(rows, **RATES | {"by": "state"}, per_each="row")[0]["per"].tolist() == [540_000, 603_000]


def test_events_with_their_towns_population_give_no_rate_for_a_state(compared):
    with pytest.raises(InputError, match="whole group's is not known"):
        compared(towns().assign(state=list("NNSSS")), by="state", per="people")


def test_kinds_that_share_one_population_have_no_overall_rate(compared):
    rows = pd.concat([towns().assign(kind=kind) for kind in "abc"])
    told = compared(rows, **RATES | {"by": "town,kind"})[1]
    assert "no overall rate is given" in told and "the rate was" not in told


def test_events_alone_give_no_overall_rate_since_places_with_none_are_absent(compared):
    told = compared(towns().iloc[[0, 0, 0, 1, 2, 2, 3, 4]], by="town", per="people")[1]
    assert "have no row here" in told and "the rate was" not in told and "the lowest" not in told


@pytest.mark.parametrize("name", ["Total", "All towns", "Statewide", "Ohio"])
@pytest.mark.parametrize("options", [RATES, {"by": "town", "value": "cases"}], ids=["rates", "counts"])
def test_a_row_that_adds_up_the_others_is_no_place(compared, name, options):
    rows = towns(("Fir", 9, 1000), (name, 572, 382_000)).sample(frac=1, random_state=0)
    table, told = compared(rows, **options)
    assert name not in table["town"].tolist() and f"1 summing up other rows ({name!r})" in told


def test_totals_under_another_heading_are_not_counted_twice(compared):
    parts = [towns().assign(sex=sex) for sex in ("Women", "Men")]
    rows = pd.concat([towns().assign(sex="All", cases=lambda own: 2 * own["cases"]), *parts])
    assert compared(rows, by="town", value="cases")[0]["value"].tolist() == [600, 240, 182, 80, 24]


def test_subtotals_and_their_grand_total_both_go(compared):
    rows = towns(("Total", 420, 180_000), ("Total", 143, 201_000), ("Total", 563, 381_000))
    table = compared(rows.assign(state=[*"NNSSSNS", "All"]), **RATES | {"by": "state,town"})[0]
    assert table["town"].tolist() == TOWNS["town"]


def test_the_world_is_no_country_and_is_refused_among_its_regions(compared):
    rows = pd.DataFrame({"country": [*"ABCDEFGHIJKL", "World"], "cases": [*range(50, 62), 800]})
    assert compared(rows, by="country", value="cases")[0]["country"][0] == "L"
    with pytest.raises(InputError, match="some of them are sums too"):
        compared(rows.assign(cases=[*range(50, 60), 300, 310, 600]), by="country", value="cases")


def test_world_and_global_are_totals_only_among_countries(compared):
    for name, value, largest in [
        ("Global", "amount", 800),
        ("World", "amount", 300),
        ("Global", "score", 99),
    ]:
        rows = {"vendor": [*"ABCDEFGHIJKL", name], value: [*range(50, 62), largest]}
        assert compared(rows, by="vendor", value=value)[0]["vendor"][0] == name
    names = ["Peru", "Chile", "Kenya", "India", "Japan", *"FGHIJKL", "World"]
    table = compared({"entity": names, "cases": [*range(50, 62), 800]}, by="entity", value="cases")[0]
    assert table["entity"][0] == "L"


@pytest.mark.parametrize("heading", ["test scores", "rates", "house prices", "Scores 2019"])
@pytest.mark.parametrize("each", [1, 2])
def test_a_level_in_the_plural_is_not_added_up(compared, heading, each):
    rows = {"school": [*"ABC"] * each, heading: [81, 78, 75] * each}
    table, told = compared(rows, by="school", value=heading)
    assert table["rate"].tolist() == [81, 78, 75] and "total" not in told


def test_a_firm_named_total_and_a_sum_by_accident_stay(compared):
    firms = {"firm": ["Shell", "Total", "BP", "Eni"], "spills": [50, 61, 40, 70]}
    assert len(compared(firms, by="firm", value="spills")[0]) == 4
    assert len(compared(firms | {"spills": [10, 3, 2, 5]}, by="firm", value="spills")[0]) == 4


def test_a_row_entered_twice_counts_once(compared):
    table, told = compared(towns(("Ash", 300, 100_000)), **RATES)
    assert table["value"][0] == 300 and "1 entered twice" in told


def test_one_place_in_other_capitals_is_one_place_but_a_code_is_not(compared):
    table = compared({"who": ["Cook", "COOK", "Cook", "a1X", "A1x", None]}, by="who")[0]
    assert dict(zip(table["who"], table["value"], strict=True)) == {"Cook": 3, "a1X": 1, "A1x": 1}


def test_whole_dollars_get_no_poisson_margin(compared):
    rows = {"vendor": list("aabbc"), "amount": [4000, 100, 4000, 90, 7]}
    table, told = compared(rows, by="vendor", value="amount")
    assert table["rate"].tolist() == [4100, 4090, 7] and table["low"].isna().all()
    assert "highest total amount" in told and "chance" not in told


def test_whole_numbers_under_an_unknown_heading_are_counts_only_within_a_population(compared):
    rows = towns().rename(columns={"cases": "Fälle"}).assign(gastos=towns()["people"] * 70)
    for options, has_margin in [
        ({"value": "Fälle", "per": "people"}, True),
        ({"value": "gastos", "per": "people"}, False),
        ({"value": "gastos"}, False),
    ]:
        table, told = compared(rows, by="town", **options)
        assert table["low"].notna().all() == has_margin and "set value_is" in told


def test_a_note_on_one_column_reaches_only_the_findings_that_use_it(civicflow):
    Path("t.csv").write_text('town,cases,area\nAsh,30,15\nBirch,12,25\nElm,7,"1,5"\n')
    options = ["compare", "t.csv", "--by", "town"]
    assert "'area'" not in civicflow(*options, "--value", "cases").out
    assert "'area'" in civicflow(*options, "--value", "area").out


def test_rates_that_are_given_are_ranked_but_never_added(compared):
    told = compared({"town": TOWNS["town"], "height": [1.5, 2.5, 3.1, 9.2, 4.4]}, by="town", value="height")[
        1
    ]
    assert "Dale had the highest height: 9.2." in told and "total" not in told and "Across" not in told


@pytest.mark.parametrize("column", ["income", "price", "median_rent"])
def test_a_typical_amount_of_each_place_is_not_added_up(compared, column):
    told = compared({"town": TOWNS["town"], column: TOWNS["people"]}, by="town", value=column)[1]
    assert "Ash had the highest" in told and "total" not in told and "Across" not in told


def test_a_column_may_have_a_name_of_the_results(compared):
    table = compared({"status": ["open", "open", "shut"]}, by="status")[0]
    assert table["status_2"].tolist() == ["open", "shut"] and table["rank"].tolist() == [1, 2]


def test_places_that_share_a_name_are_told_apart_by_their_codes(compared):
    rows = towns().assign(code=range(1, 6), town=["Ash", "Ash", "Cedar", None, "Elm"])
    assert "Ash (1) had the highest" in compared(rows, **RATES | {"by": "code"}, names="town")[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name what to compare"),
        ({"by": "twon"}, "town"),
        ({"by": "people", "value": "town"}, "not numbers"),
        ({"by": "town", "times": 1000}, "times goes with per"),
        ({"by": "town", "value": "cases", "per": "cases"}, "only one of"),
        ({"by": "town", "value": "death_rate", "per": "people"}, "divide it twice"),
        ({"by": "town", "value": "death_rate", "value_is": "count"}, "fractions"),
        ({"by": "town", "value": "cases", "per": "none"}, "population above 0"),
        ({"by": "cases", "period": "town"}, "order of town is not known"),
    ],
)
def test_a_wrong_call_names_its_cause(options, message):
    with pytest.raises(InputError, match=message):
        civicflow.compare(towns().assign(death_rate=0.5, none=0), **options)


cell = st.tuples(
    st.sampled_from(["a", "b", "c", "d", None]),
    st.sampled_from([2019, 2020, 2021, 2022, None]),
    st.sampled_from([0, 1, 7, 40, 950, None]),
    st.sampled_from([0, 35, 1000, 88_000, None]),
)
choices = st.fixed_dictionaries(
    {}, optional={"value": st.just("n"), "per": st.just("base"), "period": st.just("year")}
)


@given(st.lists(cell, min_size=1, max_size=40), choices)
def test_every_row_is_accounted_for_in_any_order(cells, options):
    rows = pd.DataFrame(cells, columns=["place", "year", "n", "base"]).astype({"n": float, "base": float})
    try:
        result = civicflow.compare(rows, by="place", **options)
    except InputError:
        return
    account = result.account
    left_out = account.no_group + account.no_period + account.no_value + account.no_base + account.repeats
    assert account.used + left_out + sum(total.rows for total in account.totals) == len(rows)
    assert result.table["rows"].sum() == account.used
    assert "nan" not in " ".join(section(result).sentences).split()
    again = civicflow.compare(rows[::-1], by="place", **options).table
    pd.testing.assert_frame_equal(
        *(own.sort_values("place", kind="stable", ignore_index=True) for own in (result.table, again))
    )
