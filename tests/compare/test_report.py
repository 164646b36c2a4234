"""The section as readers and the public get it, and the tutorial's study on the real county files."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest

from civicflow import compare
from civicflow.analysis.compare.section import section
from civicflow.analysis.compare.section.map import find_areas
from civicflow.errors import InputError
from civicflow.options import AreaOptions, ColumnWords
from civicflow.report.blocks import Choice, Notice
from civicflow.report.wording import worded
from tests.docs.manual import ROOT, commands, examples
from tests.real_tables import real_table

TUTORIAL = [ROOT / "docs" / "tutorials" / "map.md"]


def test_the_tutorial_goes_from_the_county_files_to_a_ranked_map(civicflow, real_data):
    with ZipFile(real_data / "tables" / "counties.zip") as archive:
        archive.extractall()
    (study,) = examples("toml", pages=TUTORIAL)
    assert len(study.text.splitlines()) <= 32
    Path("killings.toml").write_text(study.text, encoding="utf-8")
    (command,) = commands(examples("sh", pages=TUTORIAL)[0].text)
    called = civicflow(*command)
    assert called.status == 0, called.err

    out = Path("civicflow-out", "killings")
    table = pd.read_csv(out / "tables" / "rates.csv").set_index("FIPS")
    people = pd.read_csv("population.csv").set_index("FIPS")["TOT_POP"]
    killed = (
        pd.read_csv("police_killings.csv")["county_id"].value_counts().reindex(people.index, fill_value=0)
    )
    assert table["value"].sum() == 467 and table.groupby("STNAME")["value"].sum()["California"] == 74
    np.testing.assert_allclose(table["rate"][people.index], 1e6 * killed / people)
    assert (table["rank"][people.index] == (killed / people).rank(method="min", ascending=False)).all()
    figures = json.loads((out / "results.json").read_text())["analyses"]["rates"]
    assert (figures["map"]["drawn"], figures["map"]["not_drawn"]) == (3143, [])
    quoted = " ".join(re.findall(r"(?m)^> (.*)", TUTORIAL[0].read_text(encoding="utf-8")))
    assert quoted in " ".join(called.out.split())
    assert "Kern" not in (out / "public.html").read_text(encoding="utf-8")


def test_county_murders_are_told_in_the_readers_words(real_data):
    murders = real_table(real_data, "county_murders")
    result = compare(murders, by="countyid", value="murders", per="popul", times=1e5, period="year")
    both = result.table.merge(murders, on=["countyid", "year"])
    np.testing.assert_allclose(both["rate"], both["per_100k"])
    with worded({"popul": ColumnWords(label="residents")}):
        first, second, third, *_ = section(result).findings
    assert first.endswith(
        "22071 had the highest rate of murders in 1996: 73.6 per 100,000 residents (351 murders)."
    )
    assert "cannot be told apart" in second
    assert third.endswith(
        "fell by 10%, from 7.4 per 100,000 residents in 1995 to 6.6 in 1996, "
        "if the figures for 1996 are complete."
    )


@pytest.fixture
def pay():
    """Generated: two large departments, one whose pay is mostly its head's, and one of a single person."""
    salaries = {
        "Police": [61_237 + 100 * n for n in range(40)],
        "Parks": [41_113 + 100 * n for n in range(25)],
        "Harbour": [777_771] + [1000] * 11,
        "Coroner": [123_457],
    }
    return pd.DataFrame(
        [(name, one) for name, own in salaries.items() for one in own], columns=["department", "salary"]
    )


def everything_in(part):
    with np.printoptions(threshold=10**6, suppress=True), pd.option_context("display.max_columns", None):
        return str(asdict(part)).replace(",", "")


def test_the_public_version_has_only_large_groups_and_rounded_amounts(pay):
    with worded({"salary": ColumnWords(label="pay", unit="$")}):
        part = section(compare(pay, by="department", value="salary"))
    assert "Police had the highest total pay: $2.53 million, or 56% of the total" in part.findings[0]
    assert (
        part.public.findings[0]
        == "Of the 2 departments in this version, Police had the highest total pay: $2.5 million."
    )
    for secret in ("Harbour", "Coroner", "2527480", "788771", "123457"):
        assert secret in everything_in(part) and secret not in everything_in(part.public)
    assert "leaves out 2 departments" in part.public.trust[0]


def test_a_ranking_whose_leader_is_withheld_is_not_published_without_it(pay):
    result = compare(pay, by="department", value="salary")
    assert section(result, all_public=True).public.findings == section(result).findings
    pay.loc[pay["department"] == "Coroner", "salary"] = 9_000_000
    public = section(compare(pay, by="department", value="salary")).public
    assert public.blocks == [] and "Police" not in everything_in(public)


def test_a_withheld_period_cannot_be_worked_out_from_a_change():
    rows = pd.DataFrame({"ward": "North", "year": [2020] * 7 + [2021] * 30})
    listing = section(compare(rows, by="ward", period="year")).public.blocks[1]
    assert listing.table["Rows"].tolist() == [30] and "Change" not in listing.table


def squares(codes):
    rings = [[[x, 0], [x + 1, 0], [x + 1, 1], [x, 1], [x, 0]] for x in range(len(codes))]
    shapes = [json.dumps({"type": "Polygon", "coordinates": [ring]}) for ring in rings]
    return pd.DataFrame({"code": codes, "geometry": shapes})


def test_the_map_tells_none_from_no_figure_and_names_what_it_lacks():
    rows = pd.DataFrame({"ward": [1, 2, 3, 4, 9], "fires": [0, None, 10, 20, 5]})
    result = compare(rows, by="ward", value="fires")
    areas = find_areas(result, AreaOptions(), squares(["01", "02", "03", "04", "05"]))
    blocks = section(result, areas).blocks
    (choice,) = (block for block in blocks if isinstance(block, Choice) and block.outlines)
    fills = {trace.get("name"): trace["outlines"] for trace in choice.charts[choice.chosen].traces[:-1]}
    assert fills == {"No figure": [1, 4], "None": [0], "Under 20": [2], "20 or more": [3]}
    assert Notice("Not drawn, since the boundaries lack them: Ward 9.") in blocks


def test_an_area_that_several_groups_share_is_refused():
    result = compare(pd.DataFrame({"ward": [1, 1, 2, 2], "kind": list("abab")}), by="ward,kind")
    with pytest.raises(InputError, match="an area has one colour"):
        find_areas(result, AreaOptions(), squares(["1", "2"]))
