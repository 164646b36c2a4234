from functools import partial

import pandas as pd
import pytest

from civicflow.errors import CivicflowError
from civicflow.practice.portal import Portal
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import json

KEY = ["aid_user_num", "year", "superseded"]


@pytest.fixture
def declarations(scrape):
    function = "civicflow.scrapers.sites.declarations:crawl"
    return partial(scrape, kind="python", function=function, key=KEY, covers={"column": "year"})


def served(portal):
    """The last income that each person filed for each year."""
    register = portal.register
    return {(str(id), f["year"]): f["owner_total"] for id in register.people for f in register.filings(id)}


def standing(rows):
    return rows[rows["superseded"] == 0].set_index(KEY[:2])["owner_total"].to_dict()


def test_the_later_filing_of_a_year_stands_and_the_earlier_is_kept(declarations, portal):
    rows, _ = declarations()
    assert standing(rows) == served(portal)
    assert len(rows) == sum(len(portal.register.filings(id)) for id in portal.register.people)
    assert set(rows["superseded"]) == {0, 1}


def test_the_columns_are_the_registers_58_fields(declarations, real_data):
    fields = pd.read_csv(real_data / "declarations" / "fields.csv")["field"]
    assert set(declarations()[0].columns) == {*KEY, *fields}


def test_namesakes_stay_two_people(declarations, portal):
    rows, _ = declarations()
    names = {(person.first_name, person.last_name) for person in portal.register.people.values()}
    assert len(names) < rows["aid_user_num"].nunique() == 120


def test_a_search_that_hits_the_cap_is_split_until_everyone_is_found(declarations):
    with Portal(people=20) as portal:
        for person, letter in zip(portal.register.people.values(), "абвгдежзик", strict=False):
            person.first_name = f"Б{letter}-жишээ"
        portal.register.cap = 6
        rows, collected = declarations(at=portal, options={"cap": 6})
    assert standing(rows) == served(portal)
    assert collected.notes == []


def test_a_register_that_cannot_be_listed_under_its_cap_fails(declarations):
    with Portal(people=10) as portal:
        for person in portal.register.people.values():
            person.first_name = "Аб-жишээ"
        portal.register.cap = 5
        with pytest.raises(CivicflowError, match="cannot be listed"):
            declarations(at=portal, options={"cap": 5})


def test_a_year_that_leaves_the_window_is_not_retired(declarations, portal):
    declarations()
    before = served(portal)
    portal.register.last_year = 2026
    rows, collected = declarations()
    assert standing(rows) == before | served(portal)
    assert set(rows["year"]) == set(range(2021, 2027))
    assert collected.load.removed == 0


def test_an_empty_reply_for_a_listed_person_retires_nothing(declarations, portal):
    declarations()
    empty = json({"retdata": [], "rettype": 0, "retmsg": ""})
    portal.routes = {"/api/public/xacxom/500003": lambda _: empty} | portal.routes
    rows, collected = declarations(retries=0)
    assert standing(rows) == served(portal)
    assert [stale.key for stale in collected.stale] == [{"aid_user_num": "500003"}]


def test_a_misbehaving_register_gives_the_same_rows(declarations, portal):
    portal.trouble = Trouble("503", "cut", "drop", "error_page", share=0.1)
    assert standing(declarations()[0]) == served(portal)
    assert any(visit.fault for visit in portal.log)


@pytest.mark.parametrize("says", [None, {"retdata": None, "rettype": 1, "retmsg": "reCAPTCHA is required"}])
def test_a_captcha_on_peoples_pages_is_met_at_once_and_the_filers_can_still_be_listed(
    declarations, portal, says
):
    if says:
        portal.routes = {r"/api/public/xacxom/\d+": lambda _: json(says)} | portal.routes
    else:
        portal.trouble = Trouble("challenge", where=r"/api/public/xacxom/\d")
    with pytest.raises(CivicflowError, match=r"(?s)asks for a CAPTCHA.*--input.*declarations:filers"):
        declarations()
    assert len(portal.paths("/api/")) <= 4
    rows, _ = declarations(function="civicflow.scrapers.sites.declarations:filers", key=KEY[:2])
    assert set(zip(rows["aid_user_num"], rows["year"], strict=True)) == set(served(portal))


def test_the_browser_gives_the_rows_that_the_api_gives(declarations, chromium):
    with Portal(people=8) as portal:
        direct, _ = declarations(at=portal)
        drawn, collected = declarations(at=portal, browser=True, connections=1)
    pd.testing.assert_frame_equal(drawn, direct)
    assert collected.way == "browser"
    assert len(portal.paths("/xacxom/")) == 8


def test_a_captcha_in_place_of_data_stops_the_browser_and_the_next_run_goes_on(declarations, chromium):
    with Portal(people=8, trouble=Trouble("challenge", where=r"/api/public/xacxom/\d", after=2)) as portal:
        with pytest.raises(CivicflowError, match="asks for a CAPTCHA"):
            declarations(at=portal, browser=True, connections=1)
        assert len(portal.paths("/xacxom/")) == 3
        portal.trouble = None
        rows, _ = declarations(at=portal, browser=True, connections=1)
    assert standing(rows) == served(portal)
    assert len(portal.paths("/xacxom/")) == 8 + 1
