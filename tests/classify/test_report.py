"""What the report says of a classification, and what may be published."""

import re

import pandas as pd
import pytest

from benchmarks.generated_ledger import ledger
from civicflow import classify
from civicflow.analysis.classify.section import section
from civicflow.report.blocks import Chart, Listing

JARGON = re.compile(r"(?i)held-out|macro|precision of|interval|confidence|threshold|fold|regression|SVM|`")


def charts(part):
    return [block for block in part.blocks if isinstance(block, Chart)]


def test_los_angeles_says_which_years_are_not_filled_and_its_counts_add_up(real_data):
    table = pd.read_csv(real_data / "budget" / "la_appropriations.csv")
    features = "Department_Name,Program_Name,Source_Fund_Name,Account_Code"
    columns = {"text": "Account_Name", "label": "Expense_Type", "amount": "Appropriation"}
    result = classify(table, **columns, features=features, time="Fiscal_Year")
    assert (result.counts.new_rows, result.counts.nameless_rows, len(result.conflicts)) == (1_738, 204, 10)
    assert result.evaluation.baseline.row_accuracy == pytest.approx(0.4182, abs=1e-4)
    assert result.evaluation.name_accuracy > 0.8 and result.evaluation.macro_f1 > 0.66
    assert result.basis["lookup"] > 7_850 and result.lookups.accuracy > 0.98
    for part in (section(result), section(result).public):
        assert "2010 to 2013 are not filled: four whole years, 37% of the money." in part.findings[1]
        assert not any(". " in finding for finding in part.findings)
        drawn = charts(part)[0].data
        assert set(drawn.loc[drawn["Fiscal year"].astype(str) < "2014", "Origin"]) == {"not filled"}
        years = table.groupby("Fiscal_Year")["Appropriation"].sum().tolist()
        bars = drawn.groupby("Fiscal year", observed=True)["Appropriation"].sum().tolist()
        assert bars == pytest.approx(years, rel=0.03)
        assert not JARGON.search(" ".join(part.sentences))
    (filled, blank, copied, guessed), (left, unsure, nameless) = (
        [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", sentence)]
        for sentence in section(result).findings[::3]
    )
    assert (copied + guessed, unsure + nameless, filled + left) == (filled, left, blank)
    assert (blank, unsure) == (table["Expense_Type"].isna().sum(), result.review["rows"].sum())


def test_a_total_that_a_few_rows_make_up_is_not_published_and_unlabelled_money_is():
    table = ledger(80, 400, years=2).assign(spent=100.0)
    table.loc[table["kind"].eq("Kind 1").idxmax(), "spent"] = 7_700_000
    table = pd.concat([table, pd.DataFrame({"spent": [40_000.0] * 20, "year": 2011})], ignore_index=True)
    public = section(classify(table, text="account", label="kind", amount="spent", time="year")).public
    figures = [block.table for block in public.blocks if isinstance(block, Listing)][:2]
    assert (
        max(each.select_dtypes("number").max(axis=None) for each in [*figures, charts(public)[0].data])
        == 800_000
    )
    assert public.findings[1:] == ["Not filled: 20 rows, 9% of the money (with no account to go by)."]


def test_the_working_report_names_a_total_that_is_mostly_one_row_and_counts_empty_amounts():
    table = ledger(80, 400, years=2).assign(spent=100.0)
    row = table.index[table["kind"].eq("Kind 1") & table["year"].eq(2010)][0]
    table.loc[row, "spent"] = 100 * table["kind"].eq("Kind 1").sum() - 200  # Just under half of both years.
    table.loc[table.index[table["kind"].eq("Kind 2")][:3], "spent"] = None
    part = section(classify(table, text="account", label="kind", amount="spent", time="year"))
    said = " ".join(part.trust)
    assert f"over half of the total for Kind 1 in 2010 ({table.loc[row, 'account']!r})." in said
    assert "spent is empty in 3 rows" in said and "spent is empty in 3 rows" in " ".join(part.public.trust)


def test_half_years_are_periods():
    table = ledger(80, 400, years=2)
    table["half"] = table["year"].astype("str") + [" H2", " H1"] * 200
    periods = classify(table, text="account", label="kind", time="half").answers["period"]
    assert list(periods.cat.categories) == ["2010 H1", "2010 H2", "2011 H1", "2011 H2"]


def test_each_charts_data_is_what_it_shows_under_its_labels(usual):
    result = usual[2]
    assert all(chart.data is not None for chart in charts(section(result)))
    [confusion] = [chart.data for chart in charts(section(result)) if chart.x_label == "Guessed"]
    assert confusion["Names"].sum() == pytest.approx(result.counts.labelled_names)
