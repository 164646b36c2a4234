"""Generated pages in the shapes that real courts, councils and agencies use."""

import json
from pathlib import Path

import pytest

from civicflow.scrapers.collect import collect
from civicflow.storage.database import open_database
from civicflow.studies.load import load_study
from tests.drafting.shapes import RECORDS, each, framed
from tests.scrapers.portals import RESOURCE, SERVICE, arcgis, ckan
from tests.translation.server import KEY, ModelServer

TWELVE = RECORDS[:12]
NAMES = [record.name for record in TWELVE]
HEAD = "<tr><th>Case<th>Party<th>Filed"
ROW = "<tr><td><a href='/d/{r.code}.pdf'>24-{r.code}</a><td>{r.name}<td>{r.day}"
TABLE = f"<table class=cases>{HEAD}{each(TWELVE, ROW)}</table>"
NOTICE = "<li><a href='/n/{r.code}.pdf'>Notice {r.code}</a> <span>{r.day}</span></li>"
TWO_LISTS = framed(f"{TABLE}<ul class=notices>{each(RECORDS[12:], NOTICE)}</ul>")


def test_meetings_on_lines_are_preferred_to_side_panels_a_slideshow_and_a_filter(draft):
    panel = "<div class=panel><h3>Topic {r.n}</h3><p>About {r.name}</p><a href=/t{r.n}>More</a></div>"
    slide = "<div class=item><h4>{r.name}</h4><a href=/s{r.n}>News of {r.day}</a></div>"
    facet = "<li><a href='?c={r.n}'>{r.name}</a> <span>({r.n})</span></li>"
    page = framed(
        f"<div class=carousel>{each(RECORDS[:8], slide)}</div><ul>{each(RECORDS, facet)}</ul>"
        f"<p><b>Meetings</b><br>{each(TWELVE, '{r.day:%B %d, %Y} at 3 p.m., {r.ward} Hall<br>')}</p>"
        f"<div>{each(RECORDS[:5], panel)}</div>"
    )
    assert draft(page).collected()["date"].tolist() == [record.day for record in TWELVE]


def test_tables_of_one_shape_are_one_list_with_their_headings_as_a_column(draft):
    parts = (
        f"<h3>Panel {'ABC'[n]}</h3><table>{HEAD}{each(TWELVE[4 * n :][:4], ROW)}</table>" for n in range(3)
    )
    drafted = draft(framed("".join(parts)))
    rows = drafted.collected()
    assert rows["Party"].tolist() == NAMES and "CHECK" not in drafted.text
    assert rows["heading"].tolist() == [f"Panel {letter}" for letter in "AAAABBBBCCCC"]


def test_blocks_of_labelled_fields_give_a_row_each_with_the_labels_as_names(draft):
    field = "<div class=views-field><span class=views-label>{}: </span><span>{}</span></div>"
    values = {"Party": "{r.name}", "Case": "24-{r.code}", "Filed": "{r.day}", "Sum": "{r.amount}"}
    block = f"<div class=views-row>{''.join(field.format(*pair) for pair in values.items())}</div>"
    rows = draft(framed(each(TWELVE, block))).collected()
    assert list(rows) == list(values) and rows["Party"].tolist() == NAMES


def test_a_list_that_the_page_holds_twice_is_read_once_and_that_is_said(draft):
    drafted = draft(framed(f"<h2>By date</h2>{TABLE}<h2>For print</h2>{TABLE}"))
    assert drafted.collected()["Party"].tolist() == NAMES and "only repeat" in drafted.text


@pytest.mark.parametrize(
    "title",
    ["<td colspan=3><b>Decisions</b>", f"<td><b>May 2024</b><td colspan=2><b>{'A long notice. ' * 8}</b>"],
)
def test_a_title_and_a_header_inside_the_tables_body_are_no_records(draft, title):
    head = "<tr><td><b>Case</b><td><b>Party</b><td><b>Filed</b>"
    rows = draft(framed(f"<table><tr>{title}{head}{each(TWELVE, ROW)}</table>")).collected()
    assert rows["Party"].tolist() == NAMES


def test_every_link_of_a_row_is_kept_also_one_that_a_script_opens(draft, site):
    links = (
        """<td><a href=/a{r.n}.pdf>Agenda</a> <a href=# onclick="window.open('/m{r.n}.pdf')">Minutes</a>"""
    )
    rows = draft(framed(f"<table>{HEAD}<th>Papers{each(TWELVE, ROW + links)}</table>")).collected()
    assert rows["Papers link"][0] == f"{site.url}/a1.pdf | {site.url}/m1.pdf"


def test_a_heading_with_what_follows_it_is_a_record_and_no_word_is_lost(draft, site):
    record = "<h3>{r.name}</h3><p>Filed {r.day:%b %d, %Y}</p>In ward {r.ward}. <a href=/{r.n}.pdf>PDF</a>"
    rows = draft(framed(each(TWELVE, record))).collected()
    assert rows["title"].tolist() == NAMES and rows["Filed"].tolist() == [record.day for record in TWELVE]
    assert rows["link"][0] == f"{site.url}/1.pdf" and f"ward {TWELVE[0].ward}" in str(rows.iloc[0].tolist())


def test_a_page_that_opens_with_many_blank_lines_is_still_a_page(draft):
    assert draft("\n\t" * 500 + framed(TABLE)).source["table"] == "table.cases"


def test_records_in_preformatted_text_are_found(draft):
    record = "<a href=/{r.n}.pdf>{r.code}.pdf</a> {r.day:%m/%d/%Y} {r.name}\n   Case No: 24-{r.code}\n\n"
    rows = draft(f"<html><pre>{each(TWELVE, record)}</pre>").collected()
    assert rows["date"].tolist() == [record.day for record in TWELVE]


def test_a_table_with_two_dates_in_a_row_is_no_calendar_and_a_date_picker_is_no_list(draft):
    days = "".join(f"{'<tr>' * (n % 7 == 0)}<td>{n + 1}" for n in range(31))
    picker = f"<table><tr>{''.join(f'<th>{day}' for day in 'MTWTFSS')}{days}</table>"
    table = f"<table><tr><th>Filed<th>Case{each(TWELVE[:3], '<tr><td>{r.day}<td>{r.name}, {r.day}')}</table>"
    assert list(draft(framed(picker + table)).collected()) == ["Filed", "Case"]


def test_a_record_without_a_link_is_not_selected_away(draft):
    line = "<p>{r.day}: {r.name} <a href=/{r.n}.pdf>Minutes</a></p>"
    page = framed(f"<p>Welcome.</p>{each(TWELVE[:8], line)}{each(TWELVE[8:], '<p>{r.day}: {r.name}</p>')}")
    assert draft(page).collected()["date"].tolist() == [record.day for record in TWELVE]


def test_nested_json_and_pairs_of_name_and_value_become_columns_with_a_key(draft):
    def item(r):
        pairs = [{"name": "Case number", "value": f"24-{r.code}"}, {"name": "Judge's ward", "value": r.ward}]
        return {"party": {"name": r.name}, "details": pairs, "files": [{"url": "/a"}, {"url": "/b"}]}

    drafted = draft({"facets": [{"name": "a", "n": 1}, {"name": "b", "n": 2}], "hits": [*map(item, TWELVE)]})
    assert drafted.source["key"] == ["Case number"]
    assert drafted.collected().iloc[0].to_dict() == {
        "party_name": NAMES[0],
        "Case number": "24-00037",
        "Judge's ward": TWELVE[0].ward,
        "files_url": "/a | /b",
    }


def test_records_that_json_groups_by_day_each_get_a_row(draft):
    cases = [{"party": r.name, "sum": r.amount, "code": r.code} for r in TWELVE]
    rows = draft([{"day": f"2024-05-0{n + 1}", "cases": cases[4 * n :][:4]} for n in range(3)]).collected()
    assert rows["party"].tolist() == NAMES and rows["day"].nunique() == 3


def test_a_list_that_stands_as_json_in_a_script_needs_no_browser(draft):
    rows = json.dumps([{"party": r.name, "filed": str(r.day)} for r in TWELVE])
    drafted = draft(framed(f"<div id=list></div><script>const cases = {rows};</script>"))
    assert drafted.collected()["party"].tolist() == NAMES and "browser" not in drafted.source


SCRIPTED = f"""<html><body>{TABLE}
<button type=button onclick="turn(); this.disabled = true">Next</button><script>function turn() {{
  document.querySelector("table").innerHTML = `{HEAD}{each(RECORDS[12:], ROW)}` }}</script>"""


def test_a_scripted_next_button_is_followed_in_a_browser(draft, chromium):
    drafted = draft(SCRIPTED)
    assert drafted.source["browser"] and len(drafted.collected()) == len(RECORDS)


def test_without_chrome_a_scripted_next_button_gets_a_check(draft, monkeypatch):
    monkeypatch.setenv("CIVICFLOW_CHROME", "no-such-chrome")
    drafted = draft(SCRIPTED)
    assert "set browser = true" in drafted.text and len(drafted.collected()) == 12


def test_an_api_is_paged_by_skip(draft):
    items = [{"id": n, "name": f"item {n}"} for n in range(45)]
    drafted = draft(lambda asked: items[int(asked.query.get("$skip", 0)) :][:10])
    assert drafted.source["offset"] == "$skip" and len(drafted.collected()) == 45


@pytest.mark.parametrize(
    ("words", "cap"),
    [
        ("Searches are limited to 500 records.", 500),
        ("Only the first 12 results are shown.", 12),
        ("A maximum of 1,000 rows is returned.", 1000),
        ("Show up to 50 results per page. Comments are limited to 3 minutes.", None),
    ],
)
def test_a_cap_that_the_page_states_is_entered_with_a_check(draft, words, cap):
    drafted = draft(framed(f"<p>{words}</p>{TABLE}"))
    assert drafted.source.get("expect", {}).get("cap") == cap and ("CHECK" in drafted.text) == bool(cap)


@pytest.mark.parametrize("kind", ["html", "json"])
def test_every_run_of_a_draft_that_reaches_only_the_first_page_says_that_there_is_more(draft, kind):
    items = [{"id": n, "name": f"Firm {n}"} for n in range(7)]
    page = framed(f"<p class=total>Showing 1 to 12 of 340 results</p>{TABLE}")
    drafted = draft(page if kind == "html" else json.dumps({"has_more": True, "items": items}))
    assert (drafted.source["all_pages"], "CHECK" in drafted.text) == (False, True)
    notes = collect(open_database(), load_study("mine.toml").job("mine")).notes
    assert any("340" in note or "more rows" in note for note in notes)


@pytest.mark.parametrize("path", [f"{SERVICE}/3", "/datasets/city::permits/about"])
def test_an_arcgis_layers_address_gives_its_rows_and_not_its_legend(new, site, path):
    arcgis(site)
    drafted = new(site.url + path)
    assert drafted.source["kind"] == "arcgis" and drafted.collected()["FID"].tolist() == list(range(1, 26))


@pytest.mark.parametrize(
    ("path", "kind", "rows"),
    [("/dataset/permits", "ckan", 25), ("/dataset/permits/resource/notes", "file", 2)],
)
def test_a_ckan_page_gives_its_table_or_else_its_file(new, site, path, kind, rows):
    ckan(site)
    drafted = new(site.url + path)
    assert drafted.source["kind"] == kind and len(drafted.collected()) == rows


def test_where_ckans_api_is_forbidden_the_data_sets_page_names_the_resource(new, site):
    ckan(site)
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /api/"
    site.pages["/dataset/permits"] = f"<html><a href=/dataset/permits/resource/{RESOURCE}>Permits</a>"
    assert len(new(f"{site.url}/dataset/permits").collected()) == 25


def test_a_page_that_only_looks_like_a_portals_is_read_as_a_page(new, site):
    site.pages["/dataset/cases"] = framed(TABLE)
    assert new(f"{site.url}/dataset/cases").source["table"] == "table.cases"


def test_a_close_call_is_said_and_the_runner_up_can_be_picked(draft):
    first = draft(TWO_LISTS)
    assert "close call" in first.text and "--pick 2" in first.text
    assert "12 rows at table.cases" in first.out and "18 rows at ul.notices > li" in first.out
    sizes = {len(first.collected())}
    Path("mine.toml").unlink()
    second = draft(TWO_LISTS, "--pick", "2")
    assert "close call" not in second.text
    assert sizes | {int(second.out.partition("Sample (")[2].split()[0])} == {12, 18}


@pytest.mark.parametrize(("example", "rows"), [(NAMES[3].upper(), 12), ("Notice 00481", 18), ("Office 3", 9)])
def test_an_example_takes_the_list_that_holds_it(draft, example, rows):
    assert len(draft(TWO_LISTS, "--example", example).collected()) == rows


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (["--pick", "9"], "--pick 9: only"),
        (["--example", "Zebra"], "No list has 'Zebra'"),
        (["--model"], "model"),
    ],
)
def test_a_choice_that_cannot_be_met_is_refused_and_nothing_is_written(draft, more, said):
    drafted = draft(TWO_LISTS, *more)
    assert drafted.status == 2 and said in drafted.err and not list(Path().iterdir())


def test_a_selector_by_position_gets_a_check(draft):
    news = each(RECORDS, "<li>{r.ward} <i>{r.n}</i>")
    cards = each(TWELVE, "<li>{r.day} <i>{r.name}</i> <i>{r.amount}</i>")
    assert (
        "by their position" in draft(f"<html><ul>{cards}</ul><ul>{news * 3}</ul>", "--example", NAMES[0]).text
    )


def test_records_that_are_left_over_get_a_check(draft):
    strays = "<p>See <a href=/x.pdf>this</a></p><b>May 5, 2024: urgent</b><div><a href=/y.pdf>Order</a></div>"
    assert "The rows leave out 3 lines" in draft(framed(TABLE + strays)).text


@pytest.fixture
def model(monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)

        def answer(selector):
            server.behave = lambda a: a.reply({"selector": selector, "form": "elements", "dated_only": False})
            return server

        yield answer


def test_the_model_chooses_where_the_rules_are_unsure_and_the_study_needs_no_model(draft, model):
    server = model("ul.notices > li")
    drafted = draft(TWO_LISTS.replace(".pdf'", ".pdf?token=abc123def'"), "--model")
    assert drafted.source["rows"] == "ul.notices > li" and len(drafted.collected()) == 18
    assert (
        len(server.log) == 1 and "Notice 00481" in server.log[0].user and "abc123" not in server.log[0].user
    )


@pytest.mark.parametrize("selector", ["ul.invented > li", "<<<"])
def test_a_models_selector_that_finds_nothing_is_not_used(draft, model, selector):
    model(selector)
    drafted = draft(TWO_LISTS, "--model")
    assert "was not used" in drafted.text and len(drafted.collected()) in (12, 18)


def test_the_model_is_not_asked_where_the_rules_are_sure(draft, model):
    server = model("li")
    assert draft(framed(TABLE), "--model").source["table"] == "table.cases" and not server.log
