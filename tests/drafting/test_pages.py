import re
from datetime import date
from html import escape
from pathlib import Path

import pytest

from civicflow.scrapers.collect import collect
from civicflow.storage.database import open_database
from civicflow.studies.load import load_study
from tests.drafting import shapes
from tests.drafting.shapes import RECORDS
from tests.scrapers.scripted import Scripted, redirect


def columns(rows):
    return [cells.tolist() for _, cells in rows.items() if not cells.hasnans]


def paged(site, header, rows, size=5, more=""):
    def answer(asked):
        page = int(asked.query.get("page", 1))
        lines = [header, *rows[(page - 1) * size : page * size]]
        cells = ["".join(f"<t{'dh'[not n]}>{escape(str(v))}" for v in line) for n, line in enumerate(lines)]
        link = f'<a rel=next href="?page={page + 1}">Next</a>' if page * size < len(rows) else ""
        return f"<html><meta charset=utf-8>{more}<table><tr>{'<tr>'.join(cells)}</table>{link}"

    site.pages["/list"] = answer
    return f"{site.url}/list"


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_the_draft_collects_every_record_with_its_types(new, site, shape):
    drafted = new(shapes.serve(site, shape))
    assert len(site.targets()) <= 7
    rows = drafted.collected()
    for field in ("name", "amount", "day"):
        assert [getattr(record, field) for record in RECORDS] in columns(rows)
    assert len(rows.columns) <= 5


def test_a_field_that_some_blocks_lack_does_not_shift_the_others(new, site):
    rows = new(shapes.serve(site, shapes.drupal)).collected()
    assert rows["ward"].fillna("").tolist() == [r.ward if r.n % 3 else "" for r in RECORDS]


def test_the_portals_list_gets_its_key_its_total_and_a_detail_that_works_once_uncommented(new, portal):
    drafted = new(f"{portal.url}/places")
    assert (drafted.source["key"], drafted.source["expect"]) == (["Id"], {"total": "p#total"})
    assert "00001 | 00002" in drafted.out and "civicflow run mine.toml" in drafted.out
    Path("mine.toml").write_text(re.sub(r"(?m)^# (detail|schedule)", r"\1", drafted.text), encoding="utf-8")
    expected = [[row[name] for name in ("id", "score", "owner")] for row in portal.places.rows]
    assert drafted.collected()[["Id", "Score", "owner"]].to_numpy().tolist() == expected


@pytest.mark.parametrize("path", ["/app/places", "/app/feed"])
def test_a_list_that_a_script_draws_is_drafted_from_the_rendered_page(new, portal, chromium, path):
    del portal.places.rows[25:]
    drafted = new(portal.url + path)
    assert drafted.source["browser"]
    assert drafted.collected()["Id"].tolist() == [row["id"] for row in portal.places.rows]


def test_without_chrome_such_a_page_is_said_to_need_it(new, portal, monkeypatch):
    monkeypatch.setenv("CIVICFLOW_CHROME", "no-such-chrome")
    drafted = new(f"{portal.url}/app/places")
    assert drafted.status == 1 and "needs Chrome" in drafted.err and not list(Path().iterdir())


def test_a_number_that_repeats_on_the_second_page_is_no_key(new, site):
    drafted = new(paged(site, ["id", "Item"], [(70 + n % 7, f"item {n}") for n in range(30)]))
    assert "key" not in drafted.source and len(drafted.collected()) == 30


def test_neither_a_rows_position_nor_a_name_from_a_few_pages_is_a_key(new, site):
    drafted = new(paged(site, ["No.", "Name"], [(n + 1, f"name {n % 20}") for n in range(30)]))
    assert "key" not in drafted.source and '# key = ["Name"]' in drafted.text


def test_types_hold_when_later_pages_bring_zeros_and_fractions(new, site):
    rows = [(60601 + n, 51237 + 7 * n, 3 * n) for n in range(29)] + [("02134", "00417", 2.5)]
    found = new(paged(site, ["ZIP", "Parcel", "Fee"], rows)).collected()
    assert found.iloc[-1].tolist() == ["02134", "00417", 2.5]


def test_dates_that_can_be_read_two_ways_stay_text_and_that_is_said(new, site):
    drafted = new(paged(site, ["Item", "Due"], [(f"item {n}", f"0{n}/11/2024") for n in range(1, 9)]))
    assert "day or the month first" in drafted.out and "day or the month first" in drafted.text
    assert drafted.collected()["Due"][0] == "01/11/2024"


def test_the_order_of_a_date_that_only_a_later_page_proves_is_written_down(new, site):
    drafted = new(paged(site, ["Item", "Due"], [(f"item {n}", f"{n:02}/11/2024") for n in range(1, 15)]))
    assert drafted.source["date_format"] == "%d/%m/%Y"
    assert drafted.collected()["Due"][0] == date(2024, 11, 1)


def test_a_list_that_is_longer_than_could_be_followed_is_said_to_be(new, site):
    rows = [(f"item {n}", n) for n in range(5)]
    drafted = new(paged(site, ["Item", "Fee"], rows, more="<p class=n>Showing 1-5 of 1,200 results</p>"))
    assert "1,200 rows" in drafted.out and "# CHECK: The site speaks of 1,200" in drafted.text
    snapshot = load_study("mine.toml")
    assert "1,200 rows, of which 5" in " ".join(collect(open_database(), snapshot.job("mine")).notes)


def test_a_sites_words_stay_text(new, site):
    odd = ['${year} "id', "a.b = [1] # {x}", "it's \\ \x1b[2J"]
    title = '<title>"""\n[sources.more]\n${HOME}</title>'
    drafted = new(paged(site, odd, [(f"k{n}", n + 0.5, f"0{n}/11/2024") for n in range(1, 8)], more=title))
    rows = drafted.collected()
    assert list(rows.columns)[:2] == odd[:2] and rows[odd[1]][0] == 1.5
    assert "\x1b" not in drafted.out + drafted.text and drafted.text.count("\n[sources.") == 1


def test_secrets_in_the_address_reach_the_site_but_not_the_file(new, site, monkeypatch):
    url = paged(site, ["Item", "Fee"], [(f"item {n}", n) for n in range(4)])
    drafted = new(url.replace("//", "//ann:hunter22@") + "?keyword={x}&api_key=abc123def")
    assert not re.search("hunter22|abc123def|YW5u", drafted.text + drafted.out + drafted.err)
    monkeypatch.setenv("MINE_API_KEY", "abc123def")
    monkeypatch.setenv("MINE_LOGIN", "YW5uOmh1bnRlcjIy")
    assert len(drafted.collected()) == 4
    for asked in (asked for asked in site.log if asked.target.startswith("/list")):
        assert asked.query == {"keyword": "{x}", "api_key": "abc123def"}
        assert asked.headers["authorization"] == "Basic YW5uOmh1bnRlcjIy"


@pytest.mark.parametrize(
    ("pages", "said"),
    [
        ({"/list": shapes.framed("<p>Nothing here.</p>")}, "no table or repeated block"),
        ({"/list": "<html><a href='/all.csv'>Download</a>"}, "/all.csv"),
        ({"/list": "<html><form><input name=ward></form>"}, "has a form (ward)"),
        ({"/robots.txt": "User-agent: *\nDisallow: /"}, "robots.txt forbids"),
        ({}, "404"),
    ],
)
def test_where_no_list_is_to_be_had_the_cause_is_named_and_nothing_is_written(new, site, pages, said):
    site.pages |= pages
    drafted = new(f"{site.url}/list")
    assert drafted.status and said in drafted.err and not list(Path().iterdir())


def test_a_redirect_to_another_host_is_named_and_not_followed(new, site):
    with Scripted() as other:
        site.pages["/list"] = redirect(f"{other.url}/list")
        assert f"--from {other.url}/list" in new(f"{site.url}/list").err and not other.log
