import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from civicflow.drafting.draft import Draft, TomlTable
from civicflow.studies.load import built_in_studies, load_study
from civicflow.studies.parse import parse_study
from tests.scrapers.scripted import Answer

ITEMS = [{"id": n, "zip": f"{n:05}", "fee": f"{n}.50"} for n in range(1, 46)]


def part(start):
    return ITEMS[start : start + 10]


def by_cursor(asked):
    start = int(asked.query.get("pageToken", 0))
    return {"items": part(start), "nextPageToken": str(start + 10) if start < 40 else None}


APIS = {
    "cursor": by_cursor,
    "page": lambda asked: part(10 * int(asked.query.get("page", 1)) - 10),
    "offset": lambda asked: {
        "tags": [{"a": 1}],
        "data": {"total": 45, "hits": part(int(asked.query.get("offset", 0)))},
    },
    "arcgis": lambda asked: {
        "exceededTransferLimit": True,
        "features": [{"attributes": item} for item in part(int(asked.query.get("resultOffset", 0)))],
    },
    "all at once": lambda asked: ITEMS,
}


@pytest.mark.parametrize("manner", APIS)
def test_an_api_is_paged_in_its_own_manner(new, site, manner):
    site.pages["/api"] = APIS[manner]
    drafted = new(f"{site.url}/api")
    assert drafted.source["key"] == ["id"]
    assert drafted.collected().to_dict("records") == [item | {"fee": float(item["fee"])} for item in ITEMS]


def test_the_portals_api_is_followed_to_its_end(new, portal):
    assert new(f"{portal.url}/api/places").collected()["id"].tolist() == [r["id"] for r in portal.places.rows]


@pytest.mark.parametrize(
    "path", ["/resource/5242-pnmt.json?$limit=5", "/Finance/Budget/5242-pnmt/about_data"]
)
def test_any_address_of_a_socrata_data_set_gives_all_its_rows(new, portal, path):
    drafted = new(portal.url + path)
    assert drafted.source["kind"] == "socrata" and len(drafted.collected()) == len(portal.budget.rows)


def test_an_address_that_only_looks_like_socrata_is_read_as_what_it_is(new, site):
    site.pages["/news/2024/city-hall"] = ITEMS
    assert new(f"{site.url}/news/2024/city-hall").source["kind"] == "json"


def test_an_address_may_be_a_file(new, site):
    site.pages["/export"] = Answer(
        pd.DataFrame(ITEMS).to_csv(index=False), headers={"Content-Type": "text/csv"}
    )
    drafted = new(f"{site.url}/export")
    assert drafted.source["kind"] == "file" and drafted.collected()["zip"][0] == "00001"


@pytest.mark.parametrize(("kind", "columns", "top"), [("cluster", 3, 900), ("relate", 6, 6), (None, 1, 900)])
def test_a_file_gets_a_key_and_the_analysis_that_suits_it(new, civicflow, monkeypatch, kind, columns, top):
    table = pd.DataFrame(np.random.default_rng(0).integers(1, top, (40, columns))).add_prefix("q")
    doubtful = {"due": "01/02/2024", "fee": [f"{n + 1},250" for n in range(39)] + ["waived"]}
    table.assign(case_id=[f"C{n}" for n in range(40)], **doubtful).to_csv("cases.csv", index=False)
    drafted = new("cases.csv")
    assert drafted.source["key"] == ["case_id"] and "day or the month first" in drafted.out
    assert tomllib.loads(drafted.text).get("analyses", {}).get("groups", {}).get("kind") == kind
    assert civicflow("run", "mine.toml").status == 0 if kind else len(drafted.collected()) == 40


def test_reading_options_go_into_the_study(new):
    Path("towns.csv").write_bytes("Хот,Тоо\nДархан,5\nЭрдэнэт,7\n".encode("windows-1251"))
    assert new("towns.csv", "--encoding", "windows-1251").collected()["Хот"].tolist() == ["Дархан", "Эрдэнэт"]


@pytest.mark.parametrize("study", built_in_studies())
def test_a_copy_of_a_built_in_study_differs_in_its_name_alone(new, study):
    assert new(study).status == 0
    copy, original = load_study("mine.toml"), load_study(study)
    assert copy.study == original.study.model_copy(update={"name": "mine"}) and copy.files == original.files


def test_no_file_is_overwritten(new):
    Path("mongolia-glossary.csv").write_text("my own")
    assert "exists already" in new("mongolia-declarations").err
    assert [path.name for path in Path().iterdir()] == ["mongolia-glossary.csv"]
    Path("mine.toml").write_text("my own")
    assert new("european-jobs").status == 2
    assert {path.read_text() for path in Path().iterdir()} == {"my own"}


def test_a_name_cannot_be_a_path(new):
    assert new("european-jobs", name="../mine").status == 2 and not Path("../mine.toml").exists()


WORDS = st.lists(st.sampled_from(["${x}", "${dollar}", "$", "'", '"', "\\", "\n"]) | st.text()).map("".join)


@given(WORDS)
def test_any_text_comes_back_from_the_study_file_as_it_went_in(text):
    source = TomlTable(
        {"kind": "file", "path": "a.csv", "key": [text], "types": {text: "text"}},
        {"credit": text},
    )
    source.comments["key"] = text
    study = parse_study(Draft("mine", text, source, doubts=[text]).text(), "mine.toml", {})
    assert (study.title, study.sources["mine"].key, study.sources["mine"].types) == (
        text,
        [text],
        {text: "text"},
    )
