import pytest

from civicflow.errors import CivicflowError, InputError
from civicflow.practice.portal import Portal
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import not_found, page
from civicflow.scrapers.messages import Visit

OWNER = {"link": "td button", "fields": {"owner": "#owner"}}


def pick(rows, *columns):
    return [{column: row[column] for column in columns} for row in rows]


def test_a_list_is_paged_by_clicks_with_one_request_a_page(places, portal):
    rows, collected = places("/app/places", next="#next")
    assert rows.to_dict("records") == pick(portal.places.rows, "id", "score")
    assert len(portal.paths("/app/")) == 1
    assert len(portal.paths("/api/")) == 5
    assert collected.way == "browser"


def test_a_feed_is_scrolled_to_its_end(places, portal):
    rows, _ = places("/app/feed", browser={"steps": [{"scroll": "#list tbody tr"}]})
    assert rows.to_dict("records") == pick(portal.places.rows, "id", "score")


def test_a_search_is_filled_in_for_each_value(places, portal):
    steps = [{"select": "#kind", "value": "{kind}"}, {"fill": "#title", "value": " 1"}, {"click": "#search"}]
    rows, _ = places(
        "/app/places", browser={"steps": steps}, each={"kind": ["court", "Clinic"]}, next="#next"
    )
    found = [row for row in portal.places.rows if row["kind"] != "school" and " 1" in row["title"]]
    assert sorted(rows["id"]) == [row["id"] for row in found]


@pytest.mark.parametrize("browser", [True, {"back": "#close"}])
def test_details_that_open_in_the_page_belong_to_their_rows_and_cost_one_request_each(places, browser):
    with Portal(places=5) as portal:
        portal.places.page_size = 3
        rows, _ = places("/app/places", at=portal, browser=browser, next="#next", detail=OWNER)
    assert rows.to_dict("records") == pick(portal.places.rows, "id", "score", "owner")
    assert len(portal.paths("/api/")) == 2 + 5


@pytest.fixture
def permits(drawn):
    def permits(portal, **source):
        portal.permits.page_size = 3
        rows, _ = drawn(
            "/permits.aspx",
            at=portal,
            browser={"steps": [{"fill": "#from", "value": "01/01/2024"}, {"click": "#search"}]},
            rows="#grid tbody tr",
            fields={"number": "td"},
            next="#next",
            detail={"link": "td a", "fields": {"applicant": "#applicant"}},
            **source,
        )
        return rows.to_dict("records")

    return permits


@pytest.mark.parametrize("whole_chrome", [False, True])
def test_a_form_that_posts_back_is_searched_paged_and_opened_with_no_request_twice(
    permits, whole_chrome, chromium, monkeypatch
):
    if whole_chrome:
        monkeypatch.setenv("CIVICFLOW_CHROME", chromium.chrome)
    with Portal(permits=5) as portal:
        assert permits(portal) == pick(portal.permits.rows, "number", "applicant")
    assert len(portal.paths()) == 1 + 2 + 5


def test_tokens_that_expire_on_the_way_are_renewed(permits):
    with Portal(permits=5) as portal:
        answer = portal.routes[r"/permits\.aspx"]

        def expiring(request):
            if len(portal.paths()) == 6:
                portal.permits.expire()
            return answer(request)

        portal.routes[r"/permits\.aspx"] = expiring
        assert permits(portal, retries=1) == pick(portal.permits.rows, "number", "applicant")


def test_a_row_that_slides_before_it_is_opened_is_not_given_anothers_detail(places, portal):
    def refusing_once(request, id):
        portal.routes[r"/api/places/(\w+)"] = answer
        del portal.places.rows[0]
        return not_found()

    answer, portal.routes[r"/api/places/(\w+)"] = portal.routes[r"/api/places/(\w+)"], refusing_once
    with pytest.raises(CivicflowError, match="the list changed during the crawl"):
        places("/app/places", detail=OWNER, retries=1)


def test_rows_of_a_table_that_a_script_built_with_no_body_are_opened(drawn, portal):
    script = """for (const name of ["a", "b"]) {
      const button = Object.assign(document.createElement("button"), {innerText: name});
      button.onclick = () => { owner.innerText = `Owner of ${name}`; };
      list.appendChild(document.createElement("tr")).appendChild(document.createElement("td")).append(button);
    }"""
    markup = f"<table id=list></table><p id=owner></p><script>{script}</script>"
    portal.routes["/own"] = lambda _: page("A list", markup)
    rows, _ = drawn("/own", rows="#list tr", fields={"name": "td"}, detail=OWNER)
    assert list(rows["owner"]) == ["Owner of a", "Owner of b"]


@pytest.mark.parametrize("fault", ["404", "error_page"])
def test_a_next_page_that_fails_is_not_taken_for_the_end_of_the_list(places, portal, fault):
    portal.trouble = Trouble(fault, where="page=3")
    with pytest.raises(CivicflowError, match=r"page=3"):
        places("/app/places", next="#next")


def test_a_misbehaving_site_gives_the_same_rows(places, portal):
    portal.trouble = Trouble("503", "cut", "drop", share=0.5, times=1)
    rows, _ = places("/app/places", next="#next", retries=2)
    assert list(rows["id"]) == [row["id"] for row in portal.places.rows]
    assert any(visit.fault for visit in portal.log)


def test_an_offline_reading_needs_no_browser_and_no_request(places, portal, monkeypatch):
    rows, _ = places("/app/places", next="#next")
    monkeypatch.setenv("CIVICFLOW_CHROME", "absent")
    portal.log.clear()
    assert places("/app/places", next="#next", offline=True)[0].equals(rows)
    assert portal.log == []


def test_a_step_whose_target_is_missing_names_it_and_leaves_a_screenshot(places, home):
    with pytest.raises(CivicflowError, match="nothing matches '#absent'") as error:
        places("/app/places", browser={"steps": [{"click": "#absent"}], "patience": 0.3})
    [screenshot] = (home / "screenshots").iterdir()
    assert screenshot.read_bytes().startswith(b"\x89PNG")
    assert str(screenshot) in str(error.value)


def test_a_covered_button_a_dialog_a_date_field_and_a_new_window_do_not_stop_a_step(items):
    body = """<input type="date" id="day">
    <button onclick="confirm('Sure?') && window.open('?' + day.value)">Go</button>
    <div style="position: fixed; inset: 0">Accept cookies</div>"""
    steps = [{"fill": "#day", "value": "2024-03-01"}, {"click": "button"}]
    assert items("add(location.search || 'form')", body, browser={"steps": steps}) == ["?2024-03-01"]


@pytest.mark.parametrize(
    "step", [{}, {"fill": "a"}, {"click": "a", "value": "b"}, {"click": "a", "scroll": "b"}, {"clik": "a"}]
)
def test_a_step_that_is_not_one_whole_action_is_refused(step):
    with pytest.raises(InputError, match=r"steps\[1\]"):
        Visit.checked({"steps": [step]})
