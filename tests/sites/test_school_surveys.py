import json
from functools import partial

import pandas as pd
import pytest

from civicflow.errors import CivicflowError, InputError
from civicflow.practice.portal import Portal
from civicflow.practice.schools import ESSENTIALS
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import Response

SCORES = list(ESSENTIALS.values())


@pytest.fixture
def schools(scrape):
    function = "civicflow.scrapers.sites.school_surveys:crawl"
    return partial(scrape, kind="python", function=function, key=["id", "year"], options={"years": 2018})


def with_reports(portal, *years):
    return [row for year in years for row in portal.surveys.rows(year) if any(row[s] for s in SCORES)]


def test_the_real_schools_come_back_with_the_same_values_in_the_same_order(schools, real_data):
    real = pd.read_csv(real_data / "schools" / "schools_2018.csv")
    with Portal(schools=real.to_dict("records")) as portal:
        rows, _ = schools(at=portal)
    assert list(rows.columns) == ["id", "year", *real.columns]
    assert rows[real.columns].fillna(-1).to_dict("records") == real.to_dict("records")


def test_several_years_are_read_and_schools_with_no_report_are_left_out(schools, portal):
    rows, collected = schools(options={"years": [2019, 2018]})
    assert rows.to_dict("records") == with_reports(portal, 2018, 2019)
    assert len(rows) < 2 * len(portal.surveys.rows(2018))
    assert collected.notes == []


def test_the_drawn_pages_give_the_rows_that_the_embedded_json_gives(schools, chromium):
    with Portal(schools=29) as portal:
        embedded, _ = schools(at=portal)
        drawn, collected = schools(at=portal, browser=True, connections=1)
    assert drawn.to_dict("records") == with_reports(portal, 2018)
    pd.testing.assert_frame_equal(drawn, embedded)
    assert collected.way == "browser"
    assert len([path for path in portal.paths() if path.endswith("/essentials/")]) == 28


def test_years_on_both_sides_of_the_new_benchmarks_get_a_warning(schools):
    _, collected = schools(options={"years": [2024, 2025]})
    assert "benchmarks changed in 2025" in collected.notes[0]


def test_the_year_with_no_survey_is_refused_before_any_request(schools, portal):
    with pytest.raises(InputError, match="no school survey in 2020"):
        schools(options={"years": 2020})
    assert portal.paths() == []


def test_ids_are_found_where_they_are_escaped_and_other_years_are_passed_over(schools, portal):
    first, second, third = (row["id"] for row in portal.surveys.rows(2018)[:3])
    index = rf"&#x2F;cps&#x2F;5e&#x2F;2018&#x2F;s&#x2F;{first}&#x2F; \/cps\/5e\/2018\/s\/{second}\/"
    index += f" /cps/5e/2017/s/{third}/"
    portal.routes = {"/cps/5e/2018/": lambda _: Response(index.encode())} | portal.routes
    assert list(schools()[0]["id"]) == [first, second]


def test_a_school_whose_page_is_an_error_with_status_200_keeps_its_last_scores(schools, portal):
    before, _ = schools()
    portal.trouble = Trouble("error_page", where=before["id"][3])
    after, collected = schools(retries=0)
    assert list(after["id"][after.pop("stale").notna()]) == [before["id"][3]]
    assert after.sort_values("id").to_dict("records") == before.sort_values("id").to_dict("records")
    assert [stale.key["id"] for stale in collected.stale] == [before["id"][3]]


@pytest.mark.parametrize("lacking", [[], [{"slug": "instruction"}], [{"slug": "instruction", "data": None}]])
def test_a_measure_that_a_year_lacks_is_left_out(schools, portal, lacking):
    measures = [*lacking, *({"slug": slug, "data": {"all": [[50, 0]]}} for slug in list(ESSENTIALS)[1:])]
    data = json.dumps({"target": {"name": "A", "full_address": "B"}, "essentials": measures})
    report = Response(f"<script id=app_data data-data='{data}'></script>".encode())
    portal.routes = {r"/cps/5e/2018/s/\d+/measures/": lambda _: report} | portal.routes
    rows, collected = schools()
    assert [column for column in SCORES if column in rows] == SCORES[1:]
    assert "have ambitious_instruction" in collected.notes[0]


def test_a_redesign_stops_the_crawl(schools, portal):
    portal.trouble = Trouble("redesign", where="/s/")
    with pytest.raises(CivicflowError, match="no script with the survey's data"):
        schools(retries=0)
