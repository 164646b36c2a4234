"""Tables and text are read from a page with nothing lost, or the loss is named."""

import json
import time

import pytest

from civicflow.errors import CivicflowError
from tests.scrapers.scripted import ITEMS, Answer, items

TABLE = 'table = "table"\n'
HEADER = "<tr><th>County<th>Jobs"
BODY = "<tr><td>Adams<td>10<tr><td>Brown<td>20<tr><td>Clark<td>35"
ROWS = [["Adams", "10"], ["Brown", "20"], ["Clark", "35"]]


def cells(result):
    return [list(row.values()) for row in result.rows]


@pytest.mark.parametrize(
    "table",
    [
        HEADER + BODY.replace("<tr><td>", "<tr><th>"),
        HEADER + BODY.replace("<td>", "<th>", 2),
        f"<thead>{HEADER}<tbody>{BODY.replace('<td>', '<th>')}",
        f"<tr><td>County<td>Jobs{BODY}",
        f"<tr><td><b>County</b><td><b>Jobs</b>{BODY}",
        f"<tr><td colspan=2>Layoffs by county{HEADER}{BODY}",
        HEADER + BODY.replace("<tr><td>Clark", f"{HEADER}<tr><td>Clark"),
    ],
)
def test_no_record_joins_the_header_and_no_header_is_a_record(gather, server, table):
    server.pages["/"] = f"<table>{table}</table>"
    result = gather(server.url, TABLE)
    assert (list(result.frame), cells(result)) == (["County", "Jobs"], ROWS)


def test_a_table_with_no_header_keeps_its_first_record(gather, server):
    server.pages["/"] = f"<table>{BODY}</table>"
    assert cells(gather(server.url, TABLE)) == ROWS


@pytest.mark.parametrize("last", ["<tr><td>Total<td>65", "<tfoot><tr><th>Total<td>65"])
def test_a_total_is_left_out_with_a_note(gather, server, last):
    server.pages["/"] = f"<table>{HEADER}{BODY}{last}</table>"
    result = gather(server.url, TABLE)
    assert cells(result) == ROWS
    assert "Total" in result.notes[0]


def test_a_total_is_left_out_of_declared_rows_too(gather, server):
    server.pages["/"] = f"<table>{HEADER}{BODY}<tr><td>Total<td>65</table>"
    result = gather(server.url, 'rows = "tr"\nfields = { a = "td", b = "td + td" }')
    assert cells(result) == ROWS
    assert "Total" in result.notes[0]


def test_the_option_that_a_note_names_keeps_the_row(gather, server):
    server.pages["/"] = f"<table>{HEADER}{BODY}<tr><td>Total<td>65</table>"
    assert cells(gather(server.url, TABLE + "last_row = 5"))[-1] == ["Total", "65"]


def test_a_row_across_the_table_is_named_when_it_is_left_out(gather, server):
    server.pages["/"] = f"<table>{HEADER}{BODY}<tr><td colspan=2>Dane: sealed by the court{BODY}</table>"
    assert "Dane" in gather(server.url, TABLE).notes[0]


def test_a_pager_in_the_table_is_no_row_and_needs_no_note(gather, server):
    server.pages["/"] = f'<table>{HEADER}{BODY}<tr><td colspan=2>Page <a href="/?p=1">1</a> 2</table>'
    result = gather(server.url, TABLE)
    assert (cells(result), result.notes) == (ROWS, [])


def test_hidden_rows_are_left_out_with_a_note_unless_they_are_asked_for(gather, server):
    server.pages["/"] = f"<table>{HEADER}{BODY}<tr hidden><td>Dane<td>4</table>"
    result = gather(server.url, TABLE)
    assert cells(result) == ROWS
    assert "hidden_rows" in result.notes[0]
    assert cells(gather(server.url, TABLE + "hidden_rows = true")) == [*ROWS, ["Dane", "4"]]


def test_later_pages_with_no_header_take_the_first_ones(gather, server):
    server.pages["/"] = f'<table>{HEADER}{BODY}</table><a href="/2">Next</a>'
    server.pages["/2"] = "<table><tr><td>Dane<td>n/a<tr><td>Eau Claire<td>7</table>"
    result = gather(server.url, TABLE + 'next = "a"')
    assert result.column("County") == ["Adams", "Brown", "Clark", "Dane", "Eau Claire"]


def test_json_is_utf_8_whatever_its_label(gather, server):
    label = {"Content-Type": "application/json; charset=ISO-8859-1"}
    server.pages["/"] = Answer(json.dumps([{"name": "Peña"}], ensure_ascii=False), headers=label)
    for kind in ("json", "file"):
        assert gather(server.url, f'kind = "{kind}"').column("name") == ["Peña"]


def test_a_cell_that_the_declared_encoding_cannot_read_is_not_stored(gather, server):
    label = {"Content-Type": "text/html; charset=utf-8"}
    server.pages["/"] = Answer(items("Müllheim").encode("latin-1"), headers=label)
    with pytest.raises(CivicflowError, match="encoding"):
        gather(server.url, ITEMS)
    assert gather(server.url, ITEMS + 'encoding = "latin-1"').column("name") == ["Müllheim"]


def test_utf_8_that_a_page_declares_as_latin_1_is_pointed_out(gather, server):
    server.pages["/"] = Answer(items("Peña"), headers={"Content-Type": "text/html; charset=ISO-8859-1"})
    assert 'encoding = "utf-8"' in gather(server.url, ITEMS).notes[0]


def test_declared_rows_that_the_page_hides_are_kept_with_a_note(gather, server):
    server.pages["/"] = "<ul><li>a<li hidden>b</ul>"
    result = gather(server.url, ITEMS)
    assert result.column("name") == ["a", "b"]
    assert "hides 1 of its 2 rows" in result.notes[0]


def test_such_bytes_outside_the_rows_do_no_harm(gather, server):
    label = {"Content-Type": "text/html; charset=utf-8"}
    server.pages["/"] = Answer(items("a", more="© Müllheim").encode("latin-1"), headers=label)
    assert gather(server.url, ITEMS).notes == []


def test_rows_may_be_an_object_keyed_by_id(gather, server):
    server.pages["/"] = {"places": {"17": {"name": "a"}, "23": {"name": "b"}}}
    assert gather(server.url, 'kind = "json"\nrows = "places"').column("name") == ["a", "b"]


@pytest.mark.parametrize(
    "tag", ["<div>", "<b><p>", "<ul><li>", "<table><tr><td>", "<font size={}><p>", "<a><div>"]
)
def test_a_megabyte_of_unclosed_tags_is_read_or_refused_at_once(gather, server, tag):
    server.pages["/"] = "<p id=x>a</p>" + "".join(map(tag.format, range(1_000_000 // len(tag))))
    started = time.process_time()
    try:
        outcome = gather(server.url, 'rows = "#x"\nfields = { name = {} }').column("name")
    except CivicflowError as error:
        outcome = "nested too deeply" in str(error)
    assert outcome in (["a"], True)
    assert time.process_time() - started < 15


@pytest.mark.parametrize(
    ("keys", "page"),
    [
        ('rows = "li"\nfields.n = { pattern = "[0-9]+"%s }', "<ul><li>12<li>twelve<li> <li>a dozen</ul>"),
        ('kind = "json"\nfields.n = { path = "a", pattern = "[0-9]+"%s }', [{"a": "12"}, {"a": "twelve"}]),
    ],
)
def test_a_text_that_a_pattern_does_not_match_is_named_in_a_note(gather, server, keys, page):
    server.pages["/"] = page
    assert "field 'n' does not match a text ('twelve')" in " ".join(gather(server.url, keys % "").notes)
    assert "twelve" not in " ".join(gather(server.url, keys % ", required = false").notes)


def test_a_text_that_a_pattern_does_not_match_in_xml_is_named_too(gather, server):
    server.pages["/"] = "<list><r><a>12</a></r><r><a>twelve</a></r><r><a>ten</a></r></list>"
    notes = gather(server.url, 'kind = "xml"\nfields.n = { xpath = "a", pattern = "[0-9]+" }').notes
    assert "('twelve'), now a gap. It misses 1 more." in " ".join(notes)


@pytest.mark.parametrize(
    ("head", "body", "followed"),
    [
        ('<meta http-equiv="refresh" content="0; url=/new">', "This page has moved.", True),
        ("<META HTTP-EQUIV=Refresh CONTENT=\"0;URL='new'\">", "", True),
        ('<meta http-equiv="refresh" content="1200; url=/new">', "", False),
        ('<meta http-equiv="refresh" content="0; url=/">', "", False),
        ('<noscript><meta http-equiv="refresh" content="0; url=/new"></noscript>', "", False),
        ('<meta http-equiv="refresh" content="0; url=/new">', "That record was not found.", False),
        ('<meta http-equiv="refresh" content="0; url=/new">', "Checking your browser", False),
        ('<meta http-equiv="refresh" content="0; url=/new">', "A long text. " * 99, False),
    ],
)
def test_a_meta_refresh_is_followed_only_from_a_page_that_is_nothing_else(
    gather, server, head, body, followed
):
    server.pages |= {"/": f"<html><head>{head}</head><body>{body}</body></html>", "/new": "<p>New</p>"}
    rows = gather(server.url + "/", scraper=lambda site: [{"url": site.index().url}]).rows
    assert rows == [{"url": server.url + ("/new" if followed else "/")}]
