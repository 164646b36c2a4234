import json
from zipfile import ZipFile

import pandas as pd
import pytest

from civicflow.errors import InputError
from civicflow.preparation.similar import link_names
from civicflow.report.wording import worded
from civicflow.tables.options import ReadOptions
from civicflow.tables.read import read_table
from tests.steps import preparation


def joining(left, right, **options):
    step = {"do": "join", "table": "right", "on": "key", **options}
    return preparation({"source": "left", "steps": [step]}, {"left": left, "right": right})


def matches(ours, theirs, key=(), **options):
    left, right = pd.DataFrame({"key": ours}), pd.DataFrame({"key": theirs, "found": theirs})
    left.attrs["key"] = list(key)
    return [
        None if pd.isna(found) else found for found in joining(left, right, **options).run().table["found"]
    ]


@pytest.fixture
def counties(real_data):
    with ZipFile(real_data / "tables/counties.zip") as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([6037, 36061], ["06037", "36061"], ["06037", "36061"]),
        (["06037", "6037.0", "0"], [6037, 0], [6037, 6037, 0]),
        (["DONA  ANA ", "De Kalb", "dekalb"], ["Doña Ana", "DeKalb"], ["Doña Ana", "DeKalb", "DeKalb"]),
        (["01", "1", "001"], ["1", "01"], ["01", "1", None]),
        (["Peña", "PENA"], ["Pena", "Peña"], ["Peña", None]),
        (["1 23", "10", "a"], ["12 3", "1", "a"], [None, None, "a"]),
        (["БАЙ", "Баи"], ["Бай"], ["Бай", None]),
    ],
)
def test_keys_match_however_they_are_written_unless_that_would_merge_two(ours, theirs, expected):
    assert matches(ours, theirs) == expected


@pytest.mark.parametrize(
    ("ours", "theirs", "is_match"),
    [
        (("NM", "Dona Ana"), ("NM", "Doña Ana"), True),
        (("Köln", "01"), ("Köln", "1"), True),
        (("a\tb", "  1  2 "), ("AB", "1 2"), True),
        (("Köln A", "1"), ("Köln", "A1"), False),
        (("a", "١ ٢٣"), ("a", "١٢ ٣"), False),
    ],
)
def test_each_column_of_a_key_is_matched_by_itself(ours, theirs, is_match):
    left, right = (pd.DataFrame([key, ("x", "y")], columns=["a", "b"]) for key in (ours, theirs))
    table = joining(left, right.assign(found=1), on=["a", "b"]).run().table
    assert table["found"].notna().tolist() == [is_match, True]


def test_two_records_of_a_keyed_table_never_share_a_loose_match():
    assert matches(["7", "007", "08"], ["7", "8"], key=["key"]) == ["7", None, "8"]


def test_unmatched_rows_of_both_sides_are_named_with_their_share_of_the_amounts():
    left = pd.DataFrame({"key": ["a", "b", "c"], "year": 2020, "amount": [70, 5, 25]})
    step = joining(left, pd.DataFrame({"key": ["a", "z"], "killings": [3, 1]}))
    with worded({}, "towns"):
        section = step.section(step.run())
    assert section.cautions == [
        "2 of the 3 towns found no match in the table right, and were kept, with gaps: c and b. "
        "They hold 30% of the amount.",
        "1 of the 2 rows in the table right matched nothing, and is not counted: z. "
        "It holds 25% of the killings.",
    ]
    assert section.public.cautions == [
        "2 of the 3 towns found no match in the table right, and were kept, with gaps.",
        "1 of the 2 rows in the table right matched nothing, and is not counted.",
    ]


def test_a_name_that_starts_alike_is_the_first_guess_but_is_not_linked():
    link = link_names(["Iran"], ["Iraq", "Iran, Islamic Rep."], {})["Iran"]
    assert (link.match, link.guesses) == (None, ["Iran, Islamic Rep.", "Iraq"])


def test_california_keeps_its_74_killings(counties):
    killings, people = (
        read_table(counties[n], n, ReadOptions(), needed=[])
        for n in ("police_killings.csv", "population.csv")
    )
    joined = joining(killings, people, on={"county_id": "FIPS"}, columns="STNAME").run().table
    assert (joined["STNAME"] == "California").sum() == (killings["state"] == "CA").sum() == 74
    assert joined["STNAME"].count() == 467


@pytest.mark.parametrize(
    ("name", "others", "expected"),
    [
        ("Saint Louis Co, MO", ["Lewis County"], None),
        ("Saint Louis County, MO", ["St. Louis city", "St. Louis County"], "St. Louis County"),
        ("City of Chicago", ["Chicago", "Chicago Heights"], "Chicago"),
        ("Acme Tool & Die, L.L.C.", ["ACME TOOL AND DIE LLC"], "ACME TOOL AND DIE LLC"),
        ("The Boeing Company", ["Boeing Co."], "Boeing Co."),
        ("Gambia", ["Gambia, The", "Zambia"], "Gambia, The"),
        ("Sacremento", ["Sacramento County"], "Sacramento County"),
        ("Baltimore", ["Baltimore County", "Baltimore city"], None),
        ("Bedford city", ["Bedford County"], None),
        ("Washington County, AL", ["Washington County, AR"], None),
        ("Johnson County", ["Johnston County"], None),
        ("North Lincoln School", ["South Lincoln School"], None),
        ("School District 101", ["School District 102"], None),
        ("Acme Inc", ["Acme LLC"], None),
        ("Washington University", ["University of Washington"], None),
        ("Christopher Smith", ["Christophar Smith"], None),
    ],
)
def test_only_a_clear_best_match_is_linked(name, others, expected):
    assert link_names([name], others, {})[name].match == expected


@pytest.mark.parametrize(
    ("column", "names"),
    [("key", ["John A. Smith", "Lopez, Maria", "Wei Chen"]), ("surname", ["Bat", "Dorj", "Bold"])],
)
def test_people_are_never_linked_by_a_similar_name(column, names):
    rows = pd.DataFrame({column: names})
    with pytest.raises(InputError, match="people's names"):
        joining(rows, rows.assign(pay=1), on=column, match="similar").run()


def test_the_real_county_names_are_linked_as_their_codes_say(counties):
    def read(name):
        return read_table(counties[name], name, ReadOptions())

    people, jobless = read("population.csv"), read("unemployment.csv")
    shapes = pd.DataFrame(area["properties"] for area in json.loads(counties["counties.geojson"])["features"])
    lists = [
        pd.DataFrame({"key": names, "state": codes.str[:2], "code": codes})
        for names, codes in [
            (people["CTYNAME"], people["FIPS"]),
            (jobless.iloc[:, 3], jobless.iloc[:, 1] + jobless.iloc[:, 2]),
            (shapes["NAME"], shapes["STATE"] + shapes["COUNTY"]),
        ]
    ]
    for left, right in [(left, right) for left in lists for right in lists if left is not right]:
        joined = joining(left, right, within="state", match="similar", prefix="their_").run().table
        linked = joined.dropna(subset="their_code")
        assert linked["code"].tolist() == linked["their_code"].tolist()
        assert len(linked) >= 0.99 * left["code"].isin(right["code"]).sum()


def test_unmatched_rows_that_a_fill_expects_are_no_warning_but_the_other_tables_are():
    steps = [{"do": "join", "table": "events", "on": "key"}, {"do": "fill", "columns": "deaths", "value": 0}]
    for keys, warnings in ((["a"], 0), (["a", "misspelt"], 1)):
        tables = {
            "towns": pd.DataFrame({"key": [*"abc"]}),
            "events": pd.DataFrame({"key": keys, "deaths": 2}),
        }
        step = preparation({"source": "towns", "steps": steps}, tables)
        first, *others = step.section(result := step.run()).cautions
        assert first == "2 of the 3 rows have no row in events, so 0 is taken for deaths."
        assert len(others) == len(step.summary(result).warnings) == warnings
