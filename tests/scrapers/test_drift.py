from datetime import date

import pytest

from civicflow.errors import CivicflowError, InputError, PassingFault
from civicflow.practice.trouble import Trouble
from civicflow.practice.web import Response, page
from civicflow.scrapers.drift import Drift, accept
from civicflow.scrapers.messages import Challenge
from civicflow.storage import archive
from civicflow.storage.database import open_database
from tests.scrapers.scripted import DETAILS, ITEMS, PLACES, Answer, items, redirect

LOGIN_BOX = '<form><input name="user"><input type="password" name="p"><button>Log in</button></form>'
COMMENTS = '<form><textarea name="comment"></textarea><div class="g-recaptcha"></div></form>'


def answer_with(portal, path, response):
    portal.routes = {path: lambda _: response} | portal.routes


def test_a_shrink_retires_nothing_until_a_person_accepts_it(db, gather, portal):
    url = portal.url + "/places"
    gather(url, PLACES)
    del portal.places.rows[20:]
    with pytest.raises(
        Drift, match=f"{url}: 20 rows were found, against 45.*\n.*civicflow accept study source"
    ):
        gather(url, PLACES)
    assert len(gather.loads()) == 1

    portal.log.clear()
    [(_, load)] = accept(db, "study", "source", "The city closed them.")
    assert (load.removed, portal.log) == (25, [])
    result = gather(url, PLACES)
    assert result.load.removed == 25  # No run has reported them yet.
    assert "The city closed them." in result.notes[0]
    assert archive.find_crawls(db)[1].reason == "The city closed them."
    assert gather(url, PLACES).load.rows == 20
    with pytest.raises(InputError, match="no drift to accept"):
        accept(db, "study", "source", "again")


def test_after_a_drift_the_next_run_asks_the_site_again(gather, portal):
    rows = list(portal.places.rows)
    gather(portal.url + "/places", PLACES)
    portal.places.rows[:] = []
    with pytest.raises(Drift, match="no rows were found"):
        gather(portal.url + "/places", PLACES)
    portal.places.rows[:] = rows
    assert gather(portal.url + "/places", PLACES).load.rows == 45


def test_a_few_rows_gone_is_no_drift(gather, portal):
    gather(portal.url + "/places", PLACES)
    del portal.places.rows[40:]
    assert gather(portal.url + "/places", PLACES).load.removed == 5


@pytest.mark.parametrize("covers", ['{ column = "year" }', '{ column = "year", values = YEAR }'])
def test_a_run_for_another_year_is_no_shrink_and_each_year_keeps_its_baseline(gather, covers):
    def run(year, rows):
        source = f'key = ["year", "id"]\ncovers = {covers.replace("YEAR", str(year))}'
        return gather(
            None, source, scraper=lambda _: [{"year": year, "id": n, f"only {year}": 1} for n in range(rows)]
        )

    run(2018, 50)
    assert run(2019, 10).load.rows == 60
    with pytest.raises(Drift, match="against 50"):
        run(2018, 10)


def test_a_feed_of_additions_may_be_of_any_size(gather):
    for ids in (range(50), range(50, 52)):
        result = gather(
            None, 'key = "id"\ncovers = "additions"', scraper=lambda _, ids=ids: [{"id": n} for n in ids]
        )
    assert result.load.rows == 52


def test_a_site_that_says_51_and_shows_50_is_incomplete_unless_that_is_accepted(gather, server):
    server.pages["/"] = items(*range(50), more="<p>Showing 1-50 of 51 results</p>")
    source = ITEMS + 'expect.total = "p"'
    with pytest.raises(Drift, match="states 51 results, and 50 were found"):
        gather(server.url, source)
    accept(open_database(), "study", "source", "Its count includes a deleted row.")
    assert gather(server.url, source).load.rows == gather(server.url, source).load.rows == 50
    server.pages["/"] = items(*range(50), more="<p>53 results</p>")
    with pytest.raises(Drift, match="states 53"):
        gather(server.url, source)


def test_a_row_that_slid_onto_two_pages_does_not_hide_a_lost_one(gather, server):
    server.pages |= {"/": items("a", "b", next="/2", more="<p>4</p>"), "/2": items("b", "d")}
    with pytest.raises(Drift, match="states 4 results, and 3 were found"):
        gather(server.url, ITEMS + 'key = "name"\nnext = "a"\nexpect.total = "p"')


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("expect.min_rows = 500", "45 rows were found, and expect.min_rows is 500"),
        ("expect.max_rows = 5", "max_rows is 5"),
        ("expect.filled.title = 0.99", "'title' is filled in 44 of 45"),
        ('expect.require = "#banner"', "nothing matches '#banner'"),
        ('expect.total = "#count"', "no total is stated"),
        ('detail = { link = "a.gone", fields.owner = "#owner" }', "no row has a detail link"),
        (
            'detail = { link = "a", fields = { owner = "#owner", fax = "#fax" } }',
            "no row has the field fax",
        ),
    ],
)
def test_what_the_study_expects_is_enforced_with_the_address(gather, portal, expect, message):
    portal.places.rows[3]["title"] = ""
    with pytest.raises(CivicflowError, match=f"{portal.url}/places: .*{message}"):
        gather(portal.url + "/places", PLACES + expect)
    assert gather.loads() == []


def test_a_column_that_empties_is_a_drift(gather, portal):
    gather(portal.url + "/places", PLACES)
    for row in portal.places.rows[5:]:
        row["title"] = ""
    with pytest.raises(Drift, match="'title' is filled in 11% of rows, against 100%"):
        gather(portal.url + "/places", PLACES)


def test_a_redesign_names_the_selector_and_is_not_worth_a_retry(gather, portal):
    portal.trouble = Trouble("redesign")
    with pytest.raises(CivicflowError, match="nothing matches 'table#list tbody tr'") as caught:
        gather(portal.url + "/places", PLACES)
    assert not isinstance(caught.value, PassingFault)


@pytest.mark.parametrize(
    "dead", [Response(status=404), Response(status=500), page("Error", "<h1>No such document</h1>")]
)
def test_one_dead_detail_page_is_listed_as_stale_and_its_record_is_kept(gather, portal, dead):
    source = PLACES + 'detail = { link = "td a", fields = { owner = "#owner", heading = "h1" } }'
    first = gather(portal.url + "/places", source)
    answer_with(portal, "/places/00003", dead)
    portal.places.rows.pop()
    portal.places.rows[2]["title"] = first.frame.loc[2, "title"] = "REVOKED"
    result = gather(portal.url + "/places", source)
    assert list(result.frame.pop("stale").dropna().items()) == [(2, f"since {date.today()}")]
    assert result.rows == first.rows[:-1]
    assert [(stale.url, stale.key) for stale in result.stale] == [
        (f"{portal.url}/places/00003", {"id": "00003"})
    ]
    assert "Stale: id = 00003" in result.notes[1]


def test_a_new_record_whose_details_fail_has_its_list_columns(gather, portal):
    answer_with(portal, "/places/00003", Response(status=404))
    row = gather(portal.url + "/places", DETAILS).rows[2]
    assert (row["id"], row["owner"]) == ("00003", None)


@pytest.mark.parametrize("key", ['key = "owner"', ""])
def test_without_a_known_key_a_dead_page_is_read_from_the_last_good_crawl(gather, portal, key):
    def scraper(site):
        for found in site.get_all([f"/places/{row['id']}" for row in portal.places.rows]):
            yield found.record(owner=found.path_tail + found.text_of("#owner"))

    first = gather(portal.url, key, scraper=scraper)
    answer_with(portal, "/places/00003", Response(status=404))
    for gone in (1, 2):
        portal.places.rows.pop()
        result = gather(portal.url, key, scraper=scraper)
        assert result.frame.pop("stale").dropna().index.tolist() == [2]
        assert (result.rows, len(result.stale)) == (first.rows[:-gone], 1)


def test_too_many_failed_details_change_nothing_and_a_retry_fetches_only_them(gather, portal):
    portal.trouble = Trouble("error_page", "503", where=r"/places/0001\d")
    with pytest.raises(PassingFault, match="10 of 45 detail pages failed"):
        gather(portal.url + "/places", DETAILS)
    assert gather.loads() == []
    portal.trouble = None
    portal.log.clear()
    assert gather(portal.url + "/places", DETAILS).column("owner") == [
        row["owner"] for row in portal.places.rows
    ]
    assert sorted(portal.paths()) == [f"/places/0001{n}" for n in range(10)]


def test_a_site_that_is_down_is_not_asked_for_every_page(gather, portal):
    portal.trouble = Trouble("error_page", where="/places/")
    with pytest.raises(CivicflowError, match="20 failed pages in a row"):
        gather(portal.url + "/places", DETAILS + "connections = 1\nretries = 0")
    assert len(portal.paths("/places/")) < 30


def test_rows_that_share_a_key_are_kept_and_named_and_exact_repeats_count_once(gather, server):
    source = 'table = "table"\nnext = "a"\nkey = "id"'
    server.pages["/"] = '<table><tr><th>id<th>n<tr><td>1<td>a</table><a href="/2">Next</a>'
    server.pages["/2"] = "<table><tr><th>id<th>n<tr><td>1<td>b<tr><td>2<td>c<tr><td>3<td>d</table>"
    result = gather(server.url + "/", source)
    assert result.column("n") == ["a", "b", "c", "d"]
    assert f"id = 1 has 'n' 'a' at {server.url}/, and 'b' at {server.url}/2" in result.notes[0]
    server.pages["/2"] = server.pages["/2"].replace("<td>b", "<td>a")
    assert gather(server.url + "/", source).column("n") == ["a", "c", "d"]


@pytest.mark.parametrize(("fault", "word"), [("challenge", "CAPTCHA"), ("login", "login")])
def test_a_challenge_stops_the_source_at_once_and_the_next_run_goes_on(gather, portal, fault, word):
    source = PLACES + 'connections = 1\ndetail = { link = "td a", fields.heading = "h1" }'
    portal.trouble = Trouble(fault, where="/places/", after=10)
    with pytest.raises(Challenge, match=f"00011 asks for a {word}.*\n.*--input"):
        gather(portal.url + "/places", source)
    assert len(portal.paths("/places/")) == 11
    portal.trouble = None
    assert gather(portal.url + "/places", source).load.rows == 45
    assert len(portal.paths("/places/")) == 46


@pytest.mark.parametrize(
    "wall",
    [
        Answer("", 401),
        Answer("", 403, {"cf-mitigated": "challenge"}),
        Answer('<title>Attention Required!</title><div class="cf-turnstile"></div>', 503),
        '<form><img src="/captcha.png"><input name="code"></form>',
        "<p>Please prove that you are not a robot.</p>",
        LOGIN_BOX,
        redirect("/Account/Login?next=/"),
    ],
)
def test_walls_of_every_kind_are_asked_for_only_once(gather, server, wall):
    server.pages["/"] = wall
    with pytest.raises(Challenge):
        gather(server.url, ITEMS + "retries = 5")
    assert server.targets() == ["/"]


@pytest.mark.parametrize("extra", [LOGIN_BOX, COMMENTS, '<script src="/recaptcha/api.js"></script>'])
def test_a_login_box_or_a_comment_forms_captcha_is_no_challenge(gather, server, extra):
    server.pages["/"] = items("Captcha Ltd", more=extra)
    assert gather(server.url, ITEMS).column("name") == ["Captcha Ltd"]
    server.pages["/"] = f"<h1>No such document</h1>{extra}"
    with pytest.raises(CivicflowError, match="No such document") as caught:
        gather(server.url, ITEMS)
    assert not isinstance(caught.value, Challenge)


@pytest.mark.parametrize(
    "headline", ["No such document.", "Error 404: Page not found", "500 - Internal Server Error"]
)
def test_an_error_page_that_the_selectors_match_is_still_no_record(gather, portal, headline):
    answer_with(portal, "/places/00003", page("Places", f"<h1>{headline}</h1>"))
    answer_with(portal, "/places/00004", page("Places", "<h1>Trial and Error Ltd</h1>"))
    result = gather(portal.url + "/places", PLACES + 'detail = { link = "td a", fields.heading = "h1" }')
    assert result.column("heading")[2:4] == [None, "Trial and Error Ltd"]
