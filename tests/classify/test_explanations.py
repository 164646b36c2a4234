"""How columns are read, and what is said of them."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

from benchmarks.generated_ledger import ledger
from civicflow import classify
from civicflow.analysis.classify.explain import cramers_v
from civicflow.analysis.classify.features import kind_of, words
from civicflow.analysis.classify.section import section


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("fund", ["50T", "100", "22_299"], "code"),
        ("AccountCode", [1010, 3040, 6010], "code"),
        ("account_no", [1010.0, 3040.0, 6010.0, np.nan], "code"),
        ("paid", [1010, 3040, 6010], "amount"),
        ("share", [0.5, 0.25, 0.1], "amount"),
        ("office", ["North", "District 9", "South"], "category"),
        ("urgent", [True, False, True], "category"),
    ],
)
def test_a_column_is_read_as_its_type_suggests(name, cells, kind):
    assert kind_of(pd.Series(cells, name=name)) == kind


def test_words_keep_the_marks_of_their_script():
    assert words("वेतन भत्ता, (2)") == ["वेतन", "भत्ता", "2", "वेतन भत्ता", "भत्ता 2"]


@pytest.mark.parametrize("column", ["code", "spent", "desk", "day"])
def test_a_feature_that_tells_the_label_is_used_and_credited_where_the_text_says_nothing(column):
    table = ledger(200, 400, noise=1.0)
    table["desk"] = table["kind"].str[-1].map({"1": "Oak", "2": "Elm", "3": "Ash", "4": "Fir"})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((np.log10(table["spent"]) * 99).round(), "D")
    result = classify(table, text="account", label="kind", features=["office", column])
    assert result.evaluation.name_accuracy > 0.85
    assert result.importances[column].loss > 0.5
    assert abs(result.importances["office"].loss) < 0.05
    assert result.associations[column].alone > 0.75
    assert result.associations["office"].alone < 0.4


def test_a_forest_is_chosen_where_only_a_pair_of_columns_tells():
    random = np.random.default_rng(0)
    left, right = random.integers(2, size=(2, 300))
    table = pd.DataFrame({"name": range(300), "left": left, "right": right, "kind": left ^ right})
    result = classify(table, text="name", label="kind", features="left,right")
    assert result.model == "random forest"
    assert result.evaluation.name_accuracy > 0.95


def test_cramers_v_follows_bergsmas_formula():
    random = np.random.default_rng(0)
    values = random.integers(6, size=500)
    labels = (values + random.integers(2, size=500)) % 3
    phi2 = chi2_contingency(pd.crosstab(values, labels)).statistic / 500
    assert cramers_v(values, labels) == pytest.approx(((phi2 - 5 * 2 / 499) / (2 - 4 / 499)) ** 0.5)
    assert cramers_v(np.arange(500), labels) == 0


def test_the_telling_words_are_those_planted_with_each_label():
    table = ledger(200, 400)
    result = classify(table, text="account", label="kind")
    for kind, names in table.drop_duplicates("account").groupby("kind")["account"]:
        planted = names.str.lower().str.split().str[0].value_counts().to_dict()
        assert {word.text: word.names for word in result.words[kind][:4]} == planted


def test_columns_that_would_do_better_than_the_text_are_suggested():
    result = classify(ledger(100, 200, noise=1.0), text="account", label="kind")
    [advice] = [sentence for sentence in section(result).sentences if sentence.startswith("Worth adding")]
    assert advice.endswith(": code and spent.")


def test_a_feature_that_the_blank_rows_lack_is_pointed_out():
    table = ledger(40, 40)
    table.loc[:9, ["kind", "code"]] = None
    [note] = classify(table, text="account", label="kind", features="code,office").notes
    assert note.startswith("code is empty in 100% of the rows to fill")
