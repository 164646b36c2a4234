"""Jumps, on one person's filings among those of people to whom nothing happens."""

import numpy as np
import pandas as pd
import pytest

import civicflow
from civicflow import InputError
from tests.leads.register import OPTIONS, filings_and_cases, recall, roughened, scored

ROLES = {"entity": "id", "period": "year", "assets": "house,savings", "debts": "loan", "income": "pay,spouse"}
PLAIN = {"house": 100_000, "savings": 10_000, "loan": 20_000, "pay": 20_000, "spouse": 10_000}


def table(years=(2020, 2021, 2022, 2023), **own):
    dice = np.random.default_rng(0)
    rows = []
    for number in range(60):
        levels = {name: usual * dice.lognormal(0, 0.7) for name, usual in PLAIN.items()}
        rows += [{"id": f"P{number}", "year": year, **levels} for year in range(2020, 2024)]
    return pd.concat([pd.DataFrame({"id": "X1", "year": years, **PLAIN, **own}), pd.DataFrame(rows)])


def search(frame, **options):
    return civicflow.leads(frame, **ROLES | options)


def test_a_jump_comes_with_the_figures_of_both_filings():
    result = search(table(house=[100_000, 100_000, 480_000, 480_000], loan=[20_000, 20_000, 50_000, 50_000]))
    (jump,) = result.jumps
    assert (jump.name, jump.row, jump.earlier_row, jump.years) == ("X1, 2022", 3, 2, (2021, 2022))
    assert (jump.net_worth, jump.income) == ((90_000, 440_000), 30_000)
    assert jump.fields == {"house": (100_000, 480_000), "loan": (20_000, 50_000)}
    assert "rose by 350,000" in jump.why
    assert result.table.loc[0, ["row", "id", "status", "jump_rank"]].tolist() == [
        3,
        "X1",
        "unverified lead",
        1,
    ]


INNOCENT = {
    "nothing": {},
    "a mortgage": {"house": [1e5, 1e5, 7e5, 7e5], "loan": [2e4, 2e4, 6e5, 6e5]},
    "a house is sold": {"house": [4e5, 4e5, 0, 0], "savings": [1e4, 1e4, 4.1e5, 4.1e5]},
    "prices rise": {"house": [2e6, 2.4e6, 2.9e6, 3.5e6]},
    "a high income": {"savings": [1e4, 1e4, 3e5, 3e5], "spouse": 4e5},
    "a typo is corrected": {"house": [4e5, 7e4, 4.2e5, 4.4e5]},
    "a typo is taken back": {"house": [1e5, 7.3e5, 1e5, 1e5]},
    "a first filing lost a digit": {"house": [4e4, 4.3e5, 4.4e5, 4.5e5]},
    "a last filing gained a digit": {"house": [1e5, 1e5, 1e5, 1e6]},
    "a debt had a digit too many": {"loan": [4e5, 4e4, 4e4, 4e4]},
    "an income lost a digit": {"savings": [1e4, 1e4, 1.5e5, 1.5e5], "pay": [2e5, 2e5, 2e4, 2e5]},
    "an asset was blank": {"house": [None, None, 5e5, 5e5]},
    "a sold asset is blank": {"house": [4e5, 4e5, None, None], "savings": [1e4, 1e4, 4e5, 4e5]},
    "the debt is blank": {"house": [1e5, 1e5, 7e5, 7e5], "loan": [2e4, 2e4, None, None]},
    "the debt was blank": {"house": [1e5, 1e5, 7e5, 7e5], "loan": [None, None, 6e5, 6e5]},
    "an income is blank": {"savings": [1e4, 1e4, 3e5, 3e5], "spouse": [4e5, None, None, 4e5]},
    "a trifle beside no income": {"savings": [1e4, 1e4, 1.5e4, 1.5e4], "pay": 0, "spouse": 0},
}


@pytest.mark.parametrize("story", INNOCENT)
def test_an_innocent_story_is_no_jump(story):
    assert search(table(**INNOCENT[story])).jumps == []


@pytest.mark.parametrize("before", [0, np.nan])
def test_a_field_that_is_new_on_the_form_makes_no_jump(before):
    frame = table()
    frame["shares"] = np.where(frame["year"] >= 2022, 8 * frame["pay"], before)
    result = search(frame, assets="house,savings,shares")
    assert result.jumps == []
    assert any("shares is not counted for 2020 and 2021" in note for note in result.notes)


def test_the_income_of_every_year_between_counts():
    assert search(table((2020, 2023), savings=[1e4, 1.6e5])).jumps == []
    assert search(table((2020, 2021), savings=[1e4, 1.6e5])).jumps[0].income == 30_000
    assert search(table((2020, 2023), savings=[1e4, 4e5])).jumps[0].income == 90_000


@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("fields", [list(PLAIN), ["house"]])
def test_a_unit_error_is_neither_a_lead_nor_the_base_of_one(fields, place, factor):
    wrong = np.where(np.arange(4) == place, factor, 1)
    result = search(table(**{name: PLAIN[name] * wrong for name in fields}))
    (error,) = result.unit_errors
    assert (error.row, error.factor) == (place + 1, pytest.approx(factor))
    assert error.column == (None if len(fields) > 1 else "house")
    assert result.jumps == result.unusual == []
    assert place + 1 not in result.table["earlier_row"].dropna().tolist()


def test_a_vast_amount_in_a_field_that_few_fill_is_a_unit_error():
    frame = table(shares=[0, 0, 4e8, 4e8]).fillna({"shares": 0})
    result = search(frame, assets="house,savings,shares")
    assert ([error.column for error in result.unit_errors], result.jumps) == (["shares"] * 2, [])


def test_rows_that_cannot_be_linked_are_counted():
    frame = table((2020, 2021, 2021, None), house=[1e5, 1e5, 9e5, 9e5])
    frame.iloc[4:6, 0] = None
    result = search(frame)
    assert result.jumps == []
    assert result.linking.unlinked == {
        "no identifier": 2,
        "no year": 1,
        "several rows for one year": 2,
        "no other year to compare with": 1,
    }


def test_a_name_that_two_share_in_one_year_links_nothing():
    frame = pd.DataFrame({"id": "Ann Other", "year": [2020, 2020, 2021, 2022], **PLAIN})
    result = search(frame.assign(house=[1e5, 7e5, 1e5, 7e5]))
    assert (result.jumps, result.linking.pairs) == ([], 0)
    assert any("seems to hold names" in note for note in result.notes)


@pytest.mark.parametrize("form", ["FY{}", "{}-12-31", "{}"])
def test_a_period_may_be_text_or_a_date(form):
    frame = table(house=[1e5, 1e5, 4.8e5, 4.8e5])
    assert search(frame.assign(year=frame["year"].map(form.format))).jumps[0].years == (2021, 2022)


def test_debts_given_as_negative_amounts_are_refused():
    with pytest.raises(InputError, match="negative amounts"):
        search(table().eval("loan = -loan"))


def test_a_lacking_column_is_an_error_unless_it_is_optional():
    with pytest.raises(InputError, match="no column 'id'"):
        search(table().drop(columns="id"))
    result = search(table().drop(columns="id"), optional="id")
    assert result.linking is None
    assert result.lacking == ["id"]


@pytest.fixture(scope="module")
def register():
    return filings_and_cases(8000, seed=5)


def test_what_is_planted_in_the_practice_register_is_found_and_the_innocent_are_not(register):
    filings, cases = register
    found = scored(civicflow.leads(filings, **OPTIONS), cases)
    assert cases["kind"].value_counts().min() > 50
    assert recall(found, "jump", "jump_rank") >= 0.9
    assert recall(found, "unit error", "unit_error_rank") >= 0.9
    assert set(found.loc[found["status"] == "unverified lead", "kind"]) == {"jump"}


def test_the_order_of_the_rows_changes_no_lead(register):
    filings = roughened(register[0], seed=5)
    straight, shuffled = (
        civicflow.leads(rows, **OPTIONS) for rows in (filings, filings.sample(frac=1, random_state=0))
    )
    assert straight.counts == shuffled.counts
    assert [jump.why for jump in straight.jumps] == [jump.why for jump in shuffled.jumps]
