import pytest

from civicflow.report.wording import amount, heading, label, rows_are, worded
from civicflow.studies.parse import parse_study

STUDY = """
name = "s"
[sources.raw]
kind = "file"
path = "raw.csv"
[tables.kept]
source = "raw"
steps = [{ do = "drop-gaps", columns = "score" }]
[tables.towns]
source = "kept"
steps = [{ do = "group", by = "town" }]
[analyses.groups]
kind = "cluster"
source = "kept"
rows_are = "schools"
[columns]
score = { label = "Inspection score", unit = "points" }
Median_Income = { unit = "$" }
a = "size"
b = "size"
"""


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("count_apartment_building", "count apartment building"),
        ("TotalAssets", "Total assets"),
        ("bill.length", "bill length"),
        ("FISCAL_YEAR", "Fiscal year"),
        ("GDPGrowth", "GDP growth"),
        *[(name, name) for name in ("Q1_1", "PM2.5", "pH", "McDonald", "Fun with friends", "SPS", "_")],
    ],
)
def test_a_name_with_no_label_is_made_readable(name, words):
    assert label(name) == words


def test_a_studys_words_hold_only_while_they_are_in_force():
    with worded(parse_study(STUDY, "s", {}).columns, "schools"):
        assert heading("Score") == "Inspection score (points)"
        assert label("mean_score") == "mean Inspection score"
        assert heading("median_income") == "Median income ($)"
        assert [amount("median_income", "-1,200"), amount("score", "4")] == ["-$1,200", "4 points"]
        assert label("a") != label("b")
    assert (heading("score"), rows_are(2)) == ("Score", "2 rows")


@pytest.mark.parametrize(
    ("many", "one"),
    [
        ("countries", "country"),
        ("young people", "young person"),
        ("businesses", "business"),
        ("calls for service", "call for service"),
        ("cases", "case"),
        ("staff", "staff"),
    ],
)
def test_one_row_takes_the_singular(many, one):
    with worded({}, many):
        assert (rows_are(1), rows_are(1200)) == (f"1 {one}", f"1,200 {many}")


def test_the_noun_reaches_the_tables_whose_rows_are_the_same_things():
    study = parse_study(STUDY, "s", {})
    assert [study.rows_are(name) for name in ("raw", "kept", "towns")] == ["schools", "schools", ""]


def test_the_noun_is_no_part_of_the_cache_key():
    options = parse_study(STUDY, "s", {}).analyses["groups"]
    assert "schools" not in options.model_dump_json()
