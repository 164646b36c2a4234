"""Lookups are measured and held to the precision, as guesses are."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.generated_ledger import ledger
from civicflow import classify
from civicflow.analysis.classify.section import section
from tests.real_tables import real_table

COLUMNS = {"text": "account", "label": "kind"}


def check_lookups(truth, text, label, precision):
    """Blank a third of the rows, and hold what is said of the lookups against the hidden labels."""
    hidden = np.random.default_rng(1).random(len(truth)) < 1 / 3
    blanked = truth.assign(**{label: truth[label].mask(hidden)})
    result = classify(blanked, text=text, label=label, precision=precision)
    names = truth[text].str.casefold().str.replace(" ", "")
    rows = result.table.assign(right=result.table["predicted"] == truth[label])
    rows = rows[hidden & names.isin(names[~hidden])]
    assert result.lookups.accuracy == pytest.approx(rows["right"].mean(), abs=0.05)
    for _, third in rows.groupby(pd.qcut(rows["confidence"].rank(method="first"), 3)):
        assert third["confidence"].mean() == pytest.approx(third["right"].mean(), abs=0.07)
    taken = rows[rows["basis"] == "lookup"]
    assert len(taken) > 30 and taken["right"].mean() >= precision - 0.03
    assert taken["confidence"].min() >= (result.threshold or precision)
    assert f"was right {result.lookups.accuracy:.0%} of the time" in section(result).trust[0]


def test_where_a_name_only_leans_to_a_label_the_lookups_say_so_and_keep_the_precision():
    dice = np.random.default_rng(0)
    name = dice.zipf(1.3, 3000) % 300
    high = dice.random(3000) < dice.beta(0.5, 0.5, 300)[name]
    table = pd.DataFrame({"account": [f"post {n}" for n in name], "kind": np.where(high, "high", "low")})
    check_lookups(table, "account", "kind", 0.9)


def test_real_job_titles_are_looked_up_only_where_that_keeps_the_precision(real_data):
    check_lookups(real_table(real_data, "job_titles"), "emp_title", "band", 0.8)


def test_where_a_name_decides_its_label_one_labelled_row_is_enough():
    truth = ledger(80, 400)
    result = classify(pd.concat([truth, truth.drop_duplicates("account").assign(kind=None)]), **COLUMNS)
    assert (result.basis["lookup"], result.lookups.accuracy) == (80, 1)
    assert result.table["confidence"].min() > 0.99


def test_where_labels_change_over_the_years_no_lookup_is_trusted():
    first = ledger(60, 300)
    renamed = first["kind"].mask(first["code"].str[-1] < "4", "Other")
    years = [
        first.assign(year=2020),
        first.assign(year=2021, kind=renamed),
        first.assign(year=2022, kind=None),
    ]
    result = classify(pd.concat(years), **COLUMNS, time="year")
    assert result.lookups.forward
    assert result.lookups.accuracy == pytest.approx((renamed == first["kind"]).mean())
    assert result.basis["lookup"] == 0


def test_a_name_whose_label_changed_over_time_goes_to_review():
    moved = pd.DataFrame({"account": "Jail clinic", "year": range(2000, 2013)})
    moved["kind"] = ["Kind 1"] * 9 + ["Kind 2"] * 3 + [None]
    table = pd.concat([ledger(200, 1_000, years=4), moved])
    result = classify(table, text="account", label="kind", time="year", precision=0.6)
    assert result.review[["name", "reason"]].to_numpy().tolist() == [["Jail clinic", "conflicting labels"]]
