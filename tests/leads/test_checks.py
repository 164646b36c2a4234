"""The ranked list, and the checks for changes, rates, arithmetic and payments."""

import numpy as np
import pandas as pd
import pytest

import civicflow
from civicflow import InputError
from civicflow.analysis.leads.section import section
from tests.leads import tables
from tests.real_tables import real_table

PANEL = {"entity": "town", "period": "year"}


def leads_of(result, check):
    return [lead for lead in result.ranked if check in lead.checks and lead.grade != "weak"]


@pytest.mark.parametrize(
    ("table", "options"),
    [(tables.payments, {}), (tables.schools, {}), (tables.towns, PANEL | {"per": "people"})],
)
def test_a_table_with_nothing_planted_is_ranked_and_called_quiet(table, options):
    results = [civicflow.leads(table(seed), **options) for seed in range(6)]
    quiet = [result for result in results if "This table is quiet" in section(result).findings[0]]
    assert len(quiet) >= 5
    assert [lead.grade for lead in quiet[0].ranked] == ["weak"] * 20
    assert quiet[0].table["row"].head(20).tolist() == [lead.row for lead in quiet[0].ranked]
    assert set(quiet[0].table["status"].dropna()) == {"listed, but no lead"}


def test_the_largest_real_rises_in_assets_lead_without_an_income(real_data):
    filings = real_table(real_data, "india_repeat")
    result = civicflow.leads(filings, **tables.INDIA)
    ordered = filings.sort_values("Year")
    ratios = ordered["TotalAssets"] / ordered.groupby("unique_id")["TotalAssets"].shift()
    assert result.ranked[0].row - 1 == ratios.idxmax()
    assert (ratios[[lead.row - 1 for lead in result.ranked]] >= 10).all()


@pytest.mark.parametrize("options", [{}, {"columns": "murders"}, {"columns": "murders", "per": "popul"}])
def test_oklahoma_city_in_1995_is_near_the_top_and_no_tiny_county_is_a_lead(real_data, options):
    murders = real_table(real_data, "county_murders")
    result = civicflow.leads(murders, entity="countyid", period="year", **options)
    assert result.ranked[0].name == "40109, 1995" and result.ranked[0].grade != "weak"
    assert "40109, 1996" not in [lead.name for lead in result.ranked]
    assert murders["popul"][[lead.row - 1 for lead in result.ranked if lead.grade != "weak"]].min() > 1000


def test_tiny_real_counties_are_no_unit_errors_and_a_minority_is_no_part_of_the_men(real_data):
    result = civicflow.leads(real_table(real_data, "county_race"))
    assert (result.unit_errors, leads_of(result, "parts")) == ([], [])


def test_the_largest_of_a_long_tail_of_counts_is_a_strong_lead_and_no_unit_error():
    people = (500 / np.random.default_rng(0).random(1000) ** 1.2).astype(int).clip(max=1_900_000)
    people[400] = 4_900_000
    result = civicflow.leads(pd.DataFrame({"Individuals Affected": people}))
    assert (result.ranked[0].row, result.ranked[0].grade, result.unit_errors) == (401, "strong", [])


def test_a_spike_is_a_lead_and_the_return_to_normal_is_not():
    frame = tables.towns()
    large = frame["people"].idxmax()
    spike = frame.index[(frame["town"] == large) & (frame["year"] == 2021)][0]
    frame.loc[spike, "thefts"] *= 3
    assert [lead.row - 1 for lead in leads_of(civicflow.leads(frame, **PANEL), "change")] == [spike]


def test_a_change_over_a_long_gap_is_not_sudden():
    years = np.arange(1960, 2000)
    frame = pd.concat(
        pd.DataFrame({"town": n, "year": years, "births": (3 + n / 9) * 0.98 ** (years - 1960)})
        for n in range(12)
    )
    frame = frame[(frame["town"] > 0) | frame["year"].isin([1960, 1961, 1999])]
    assert leads_of(civicflow.leads(frame, **PANEL), "change") == []


def test_what_happens_everywhere_at_once_is_no_change():
    frame = tables.towns().assign(cost=lambda t: t["people"] * np.where(t["year"] > 2020, 30.5, 10.5))
    assert leads_of(civicflow.leads(frame, **PANEL, columns="cost"), "change") == []


@pytest.mark.parametrize("form", ["2024-{:02}-01", "2024-{:02}", "2024{:02}"])
def test_rows_that_come_monthly_are_compared_month_by_month(form):
    frame = tables.towns()
    frame.loc[frame["people"].idxmax() + 1200, "thefts"] *= 4
    frame["year"] = (frame["year"] - 2010).clip(upper=13).sub(1).map(form.format)
    (lead,) = leads_of(civicflow.leads(frame.sample(frac=1, random_state=0), **PANEL), "change")
    assert f"in {form.format(10)} to" in lead.why


@pytest.mark.parametrize("options", [{"columns": "thefts", "per": "people"}, {"columns": "rate"}, {}])
def test_a_high_rate_counts_only_where_enough_people_stand_behind_it(options):
    frame = tables.towns().head(300).drop(columns="year")
    frame.loc[0, ["people", "thefts"]] = 200, 2
    frame.loc[1, ["people", "thefts"]] = 100_000, 600
    frame["rate"] = (1e5 * frame["thefts"] / frame["people"]).round(2)
    assert [lead.row for lead in leads_of(civicflow.leads(frame, **options), "unusual")] == [2]


def test_a_percentage_with_its_base_alone_allows_for_small_schools():
    frame = tables.schools()[["pupils", "pass_pct"]]
    frame.loc[0], frame.loc[1] = (3, 0), (400, 12)
    assert [lead.row for lead in leads_of(civicflow.leads(frame, per="pupils"), "unusual")] == [2]


def test_figures_that_cannot_be_right_come_first():
    result = civicflow.leads(tables.schools_with_faults())
    found = {lead.row: (lead.checks[0], lead.grade) for lead in result.ranked if lead.grade != "weak"}
    assert found == {11: ("percentage", "strong"), 21: ("parts", "strong"), 31: ("rate", "moderate")}


@pytest.mark.parametrize(
    ("heading", "is_lead"),
    [
        ("% poor", True),
        ("TurnoutPct", True),
        ("pct change", False),
        ("% of budget", False),
        ("heart rate", False),
    ],
)
def test_only_a_share_of_a_whole_is_held_to_100(heading, is_lead):
    values = np.append(np.random.default_rng(0).normal(70, 9, 80).round().clip(max=99), 104)
    assert bool(leads_of(civicflow.leads(pd.DataFrame({heading: values})), "percentage")) == is_lead


def test_a_ceiling_shows_a_percentage_whatever_its_heading_and_a_code_is_one_lead():
    values = (100 * np.random.default_rng(0).beta(5, 1, 400)).round()
    values[:10], values[50] = -1, 109
    found = leads_of(civicflow.leads(pd.DataFrame({"Abschluss": values})), "percentage")
    assert [(lead.row, len(lead.other_rows)) for lead in found] == [(51, 0), (1, 9)]


def test_named_parts_need_not_add_up_to_their_total_and_rounding_is_no_excess():
    frame = pd.DataFrame({"a": [1, 5, 7], "b": [2, 5, 9], "all": [9, 10, 12]})
    assert [lead.row for lead in leads_of(civicflow.leads(frame, total="all", parts="a,b"), "parts")] == [3]
    parts = pd.DataFrame(np.random.default_rng(0).lognormal(6, 1, (200, 3)), columns=list("abc"))
    result = civicflow.leads(parts.assign(total=parts.sum(axis=1)).round())
    assert "parts" in result.checks and not leads_of(result, "parts")


def test_ticked_boxes_that_add_up_to_a_yes_or_no_by_accident_are_no_parts_of_it():
    boxes = pd.get_dummies(np.arange(200) % 4, prefix="box", dtype=int).assign(agrees=[1] * 199 + [0])
    assert "parts" not in civicflow.leads(boxes).checks


def test_a_row_is_called_by_a_name_rather_than_by_its_dates():
    frame = tables.schools()[["pupils"]].assign(
        when=[f"{n} thru {n + 1}" for n in [0, *range(299)]], town=["Alba", "Brest", "Cork"] * 100
    )
    frame["school"] = tables.payments()["supplier"].str.replace(r"\d", "", regex=True)
    first = civicflow.leads(frame).ranked[0]
    assert first.name == f"row {first.row}, {frame.at[first.row - 1, 'school']}"


def test_a_row_of_totals_is_left_out_and_named():
    frame = tables.schools()[["pupils", "girls"]]
    result = civicflow.leads(pd.concat([frame, frame.sum().to_frame().T]))
    assert 301 not in [lead.row for lead in result.ranked]
    assert any(note.startswith("Row 301 is the sum") for note in result.notes)


def test_payments_made_twice_are_leads_and_a_monthly_rent_is_not():
    frame = tables.payments_with_faults()
    result = civicflow.leads(frame)
    found = [(lead.grade, {lead.row, *lead.other_rows}) for lead in leads_of(result, "repeat")]
    assert found == [("strong", {4, len(frame)}), ("moderate", {8, len(frame) - 1})]
    assert set(result.table.set_index("row").loc[[4, 8], "status"]) == {"unverified lead"}


def test_a_repeat_that_was_credited_back_is_no_lead():
    frame = tables.payments()
    frame = pd.concat([frame, frame.iloc[[3]], frame.iloc[[3]].eval("amount = -amount")])
    assert leads_of(civicflow.leads(frame), "repeat") == []


def test_payments_under_other_headings_are_found_through_the_options():
    frame = tables.payments_with_faults().set_axis(["Tag", "Amt.", "Firma", "Beleg", "Betrag"], axis=1)
    result = civicflow.leads(frame, payee="Firma", amount="Betrag", invoice="Beleg")
    assert len(leads_of(result, "repeat")) == 2


def test_bunching_is_found_at_a_round_number_or_at_a_named_threshold():
    frame = tables.payments_with_faults()
    (lead,) = leads_of(civicflow.leads(frame), "bunching")
    assert "just under 10,000" in lead.why
    odd = frame.assign(amount=(frame["amount"] * 1.37).round(2))
    assert leads_of(civicflow.leads(odd), "bunching") == []
    assert "just under 13,700" in leads_of(civicflow.leads(odd, threshold=13_700), "bunching")[0].why


def test_one_supplier_that_keeps_under_a_threshold_is_found_among_many():
    frame = tables.payments(rows=6000)
    frame.loc[1:15, ["supplier", "amount"]] = [["Splitter", 985.0 + n] for n in range(15)]
    (lead,) = leads_of(civicflow.leads(frame), "bunching")
    assert "Splitter" in lead.name


def test_a_credit_is_only_as_odd_as_a_charge_of_its_size():
    frame = tables.payments()
    frame.loc[1:40, "amount"] *= -1
    assert leads_of(civicflow.leads(frame), "unusual") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"total": "pupils"}, "name both"),
        ({"per": "school"}, "is not numbers"),
        ({"threshold": 500}, "Name it with the option amount"),
        ({"threshold": 0}, "greater than 0"),
    ],
)
def test_a_mistake_gets_its_cause_and_remedy(options, message):
    with pytest.raises(InputError, match=message):
        civicflow.leads(tables.schools(), **options)


@pytest.mark.parametrize("form", ["%b %Y", "%Y-%m", "%m/%Y"])
def test_months_written_as_text_are_linked_in_the_order_of_time(form):
    months = pd.date_range("2020-11-01", periods=6, freq="MS").strftime(form)
    rows = pd.DataFrame([(f"T{n}", month, 500 + n) for n in range(9) for month in months[::-1]])
    rows = rows.set_axis(["town", "month", "thefts"], axis="columns")
    rows.loc[0, "thefts"] = 5000
    [lead] = civicflow.leads(rows, entity="town", period="month", top=1).ranked
    assert f"from 500 in {months[-2]} to 5,000 in {months[-1]}" in lead.why


def passes(heading, scale=100):
    frame = tables.schools(rows=100)[["school", "pupils", "passed"]]
    frame.loc[:11, "passed"] = frame["pupils"][:12] * np.linspace(1.1, 1.45, 12) // 1 + 1
    return frame.assign(**{heading: (scale * frame["passed"] / frame["pupils"]).round(3)})


@pytest.mark.parametrize("scale", [1, 100])
def test_a_share_with_its_count_and_base_is_checked_however_often_it_is_wrong(scale):
    result = civicflow.leads(passes("pass rate", scale))
    for check in ("percentage", "parts"):
        assert sorted(lead.row for lead in leads_of(result, check)) == [*range(1, 13)]


def test_a_check_that_is_given_up_is_named_in_both_versions():
    alone = section(civicflow.leads(passes("pass rate")[["school", "pass rate"]]))
    unnamed = section(civicflow.leads(passes("Quote")))
    for part in (alone, alone.public):
        assert "outside 0 to 100 in 12 rows" in " ".join(part.trust)
    for part in (unnamed, unnamed.public):
        assert "pupils is less than passed in 12 rows" in " ".join(part.trust)


@pytest.mark.parametrize(
    "days", [["14/3/19", "15/3/19"], ["3/1/2019", "3/2/2019"], ["2019-03-14", "2019-03-15", "TBA"]]
)
def test_a_repeat_is_found_on_dates_that_stayed_text(days):
    frame = tables.payments(rows=60)[["supplier", "amount"]].head(60)
    frame["payment date"] = np.resize(days, 60)
    frame.loc[1, ["supplier", "amount"]] = frame.loc[0, ["supplier", "amount"]]
    result = civicflow.leads(frame)
    assert [(lead.row, lead.other_rows) for lead in leads_of(result, "repeat")] == [(2, [1])]
    assert "payment date is not read as dates for sure" in " ".join(section(result).public.trust)


@pytest.mark.parametrize("form", ["{} H{}", "FY{} Q{}", "{}-S{}"])
@pytest.mark.parametrize("whole_years", [[], ["2019"]])
def test_parts_of_years_are_linked_in_the_order_of_time(form, whole_years):
    parts = [form.format(year, part) for year in (2019, 2020, 2021) for part in (1, 2)]
    rows = [(f"T{n}", part, 500 + n) for n in range(9) for part in parts[::-1] + whole_years]
    rows = pd.DataFrame(rows, columns=["town", "when", "thefts"])
    rows.loc[0, "thefts"] = 5000
    [lead] = civicflow.leads(rows, entity="town", period="when", top=1).ranked
    assert f"from 500 in {parts[-2]} to 5,000 in {parts[-1]}" in lead.why
