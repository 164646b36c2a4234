from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from civicflow.errors import CivicflowError
from civicflow.practice.trouble import Trouble
from civicflow.scrapers.kinds.reading import stated_total
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.html_table import table_rows
from tests.scrapers.scripted import DETAILS, ITEMS, PLACES, Answer, items

PAGED = ITEMS + 'next = "a[rel=next]"\n'
NUMBERED = ITEMS + 'page = "p"\n'


def table(html):
    return [row.texts for row in table_rows(LexborHTMLParser(html).css_first("table"))]


def test_a_paged_list_with_details_gives_the_portals_rows(gather, portal):
    result = gather(portal.url + "/places", DETAILS + 'expect = { min_rows = 40, total = "#total" }')
    assert result.rows == [
        {n: row[n] for n in ("id", "title", "score", "owner")} for row in portal.places.rows
    ]
    assert (result.requests, result.way, result.generated, result.notes) == (
        len(portal.log),
        "http",
        True,
        [],
    )


def test_every_passing_fault_is_got_past(gather, portal):
    portal.trouble = Trouble(share=0.25, retry_after="0", stall=0.05)
    result = gather(portal.url + "/places", DETAILS + "retries = 9")
    assert result.column("owner") == [row["owner"] for row in portal.places.rows]
    assert len({visit.fault for visit in portal.log}) >= 6


def test_child_rows_carry_their_parents_columns_and_a_declared_date(gather, portal):
    children = """
    [detail]
    link = "td a"
    children.rows = "#visits tr"
    children.fields = { day = { css = "td", format = "%d/%m/%Y" }, result = "td + td" }
    """
    result = gather(portal.url + "/places", PLACES.replace('key = ["id"]', "") + children)
    visits = [
        (row["id"], date.fromisoformat(v["date"]), v["result"])
        for row in portal.places.rows
        for v in row["visits"]
    ]
    assert [(row["id"], row["day"], row["result"]) for row in result.rows] == visits


@pytest.mark.parametrize(
    ("head", "header"),
    [('<meta charset="windows-1251">', "text/html"), ("", "text/html; charset=windows-1251")],
)
def test_a_legacy_charset_gives_the_same_text_live_and_from_the_archive(gather, server, head, header):
    server.pages["/"] = Answer((head + items("Москва")).encode("cp1251"), headers={"Content-Type": header})
    for offline in (False, True):
        assert gather(server.url, ITEMS, offline=offline).column("name") == ["Москва"]


def test_a_rendered_legacy_page_reads_the_same_from_the_archive(gather, server, chromium):
    server.pages["/"] = Answer(('<meta charset="windows-1251">' + items("Москва")).encode("cp1251"))
    for offline in (False, True):
        assert gather(server.url, ITEMS + "browser = true", offline=offline).column("name") == ["Москва"]


def test_cells_are_text_unless_a_type_is_declared(gather, server):
    server.pages["/"] = "<table><tr><th>ZIP<th>Country<th>Share<tr><td>00601<td>NA<td>1,5</table>"
    result = gather(server.url, 'table = "table"\ntypes = { share = "number" }')
    assert result.rows == [{"ZIP": "00601", "Country": "NA", "Share": 1.5}]


def test_a_header_that_changes_case_or_gains_a_space_is_the_same_column(gather, server):
    server.pages["/"] = '<table><tr><th>Id<th>Name<tr><td>1<td>a</table><a href="/2">Next</a>'
    server.pages["/2"] = "<table><tr><th>ID&nbsp;<th> name <tr><td>2<td>b</table>"
    result = gather(server.url, 'table = "table"\nnext = "a"\nkey = "id"')
    assert result.rows == [{"Id": "1", "Name": "a"}, {"Id": "2", "Name": "b"}]


def test_spanning_cells_stand_under_their_own_headers():
    html = """<table><tr><td colspan=9>Budget</td></tr>
    <tr><th rowspan=2>Ward<th colspan=2>Spent<tr><th>2023<th>2024
    <tr><td rowspan=2>North<td>1<td>2<tr><td colspan=2>3
    <tr><td colspan=3><table><tr><td>1<td><a>2</a></table></table>"""
    assert table(html) == [
        {"Ward": "North", "Spent 2023": "1", "Spent 2024": "2"},
        {"Ward": "North", "Spent 2023": "3", "Spent 2024": "3"},
    ]


@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 3)), min_size=20, max_size=20))
def test_any_tiling_of_cells_reads_back_as_the_grid_it_was_cut_from(spans):
    width, height, grid, lines = 5, 4, {}, []
    for y in range(height):
        lines.append("<tr>")
        for x in (x for x in range(width) if (y, x) not in grid):
            down, across = spans[y * width + x]
            across = next((n for n in range(1, across) if (y, x + n) in grid or x + n == width), across)
            grid |= {(y + i, x + j): f"{y}.{x}" for i in range(down) for j in range(across)}
            lines.append(f"<td rowspan={down} colspan={across}>{y}.{x}")
    header = "".join(f"<th>c{x}" for x in range(width))
    expected = [{f"c{x}": grid[y, x] for x in range(width)} for y in range(height)]
    assert table(f"<table><tr>{header}{''.join(lines)}</table>") == expected


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("12<br>34", "12 34"),
        ("1<b>2</b>3", "123"),
        ("12<sup>1</sup>", "12 1"),
        ('<span style="display: none">0042</span>42<script>x</script><!-- y -->', "42"),
        ("<p>a</p><p>b&nbsp; c</p>", "a b c"),
    ],
)
def test_text_is_what_a_reader_sees(html, text):
    assert markup.text(LexborHTMLParser(f"<div>{html}</div>").css_first("div")) == text


def test_fields_read_attributes_patterns_labels_and_every_match(gather, server):
    server.pages[
        "/a/"
    ] = """<base href="/files/"><div class="case" data-id="7"><a href="7.pdf">No. 12/2024</a>
    <i>x</i><i>y</i><p><b>Judge:</b> Bold<br></p>
    <table><tr><th>Fine</th><td></td><td>other</td></table></div>"""
    fields = r"""
    rows = ".case"
    fields.id = { attr = "data-id", type = "integer" }
    fields.file = { css = "a", attr = "href" }
    fields.year = { css = "a", pattern = '/(\d+)' }
    fields.tags = { css = "i", join = "; " }
    fields.judge = { label = "judge" }
    fields.fine = { label = "Fine" }
    """
    file = f"{server.url}/files/7.pdf"
    expected = {"id": 7, "file": file, "year": "2024", "tags": "x; y", "judge": "Bold", "fine": None}
    assert gather(server.url + "/a/", fields).rows == [expected]


def test_a_next_link_that_never_ends_stops_at_the_first_repeated_page(gather, server):
    server.pages["/"] = lambda asked: items(min(n := int(asked.query.get("p", 1)), 3), next=f"/?p={n + 1}")
    assert gather(server.url, PAGED).column("name") == ["1", "2", "3"]
    assert len(server.targets()) == 4


def test_reaching_the_page_cap_is_an_incomplete_run(gather, server):
    server.pages["/"] = lambda asked: items(n := int(asked.query.get("p", 1)), next=f"/?p={n + 1}")
    with pytest.raises(CivicflowError, match=r"past 5 pages.*max_pages"):
        gather(server.url, PAGED + "max_pages = 5")
    assert gather.loads() == []


@pytest.mark.parametrize(
    "last",
    ['<a href="#">', '<a href="/x" aria-disabled="true">', '<li class="disabled"><a href="/x">', "<a>"],
)
def test_a_disabled_next_link_ends_the_list(gather, server, last):
    server.pages["/"] = items("a", more=f"<ol>{last}Next</a></ol>")
    assert gather(server.url, ITEMS + 'next = "ol a"').column("name") == ["a"]
    assert server.targets() == ["/"]


@pytest.mark.parametrize(
    "beyond", [items(), "<p>Nothing here</p>", Answer("", 404), items("c", "d"), items("a", "b")]
)
def test_numbered_pages_end_however_the_site_marks_the_end(gather, server, beyond):
    server.pages |= {"/?p=1": items("a", "b"), "/?p=2": items("c", "d"), "/": beyond}
    assert gather(server.url + "/", NUMBERED).column("name") == ["a", "b", "c", "d"]


@pytest.mark.parametrize("hole", ["<p>No such document</p>", "<h1>Error</h1>", Answer("", 404)])
def test_an_error_page_among_numbered_pages_is_not_the_end(gather, server, hole):
    server.pages |= {"/1": items("a"), "/2": hole, "/3": items("c"), "/4": items()}
    with pytest.raises(CivicflowError, match="/2: "):
        gather(server.url + "/{p}", NUMBERED)
    server.pages["/2"] = items("b")
    assert gather(server.url + "/{p}", NUMBERED).column("name") == ["a", "b", "c"]


def test_a_page_parameter_that_the_site_ignores_is_pointed_out(gather, server):
    server.pages["/"] = items("a")
    assert gather(server.url, NUMBERED).notes == ["Only one page was read: 'p' led to no other."]


def test_each_value_gets_its_own_address_and_becomes_a_column(gather, server):
    server.pages |= {"/a%2Fb": items("x"), "/%D3%A9": items("y"), "/none": "<p>No results found.</p>"}
    result = gather(server.url + "/{ward}", ITEMS + 'each.ward = ["a/b", "none", "ө"]')
    assert result.rows == [{"ward": "a/b", "name": "x"}, {"ward": "ө", "name": "y"}]


def test_another_sources_column_gives_one_page_for_each_distinct_value(gather, portal):
    upstream = {"list": pd.DataFrame({"ID": ["00002", "00001", None, "00002"]})}
    source = 'each.id = { source = "list", column = "id" }\nfields = { owner = "#owner" }\nkey = "id"'
    assert gather.job(portal.url + "/places/{id}", source).source.needs() == ["list"]
    result = gather(portal.url + "/places/{id}", source, upstream=upstream)
    assert result.rows == [{"id": row["id"], "owner": row["owner"]} for row in portal.places.rows[1::-1]]


def test_one_failed_search_does_not_lose_the_others(gather, server):
    server.pages |= {"/1": items("a"), "/2": Answer("", 500), "/3": items("c")}
    with pytest.raises(CivicflowError, match="/2: the site answered 500"):
        gather(server.url + "/{n}", ITEMS + "each.n = [1, 2, 3]")
    server.log.clear()
    server.pages["/2"] = items("b")
    assert gather(server.url + "/{n}", ITEMS + "each.n = [1, 2, 3]").column("name") == ["a", "b", "c"]
    assert server.targets() == ["/2"]


@pytest.mark.parametrize(
    ("words", "total"),
    [
        ("Showing 1-50 of 51", 51),
        ("Page 1 of 25 (1,234 results)", 1234),
        ("12 345 записей", 12345),
        ("51 results for 2024", 51),
        ("none", None),
    ],
)
def test_the_total_is_found_among_other_numbers(words, total):
    assert stated_total(words) == total


@pytest.mark.parametrize("cell", ["12<br>345", "<s>$120</s> 100", "<del>120</del>100", "<p>12</p><p>345</p>"])
def test_two_numbers_in_one_cell_are_not_read_as_one(gather, server, cell):
    server.pages["/"] = (
        f"<table><tr><th>town<th>fee<tr><td>a<td>{cell}<tr><td>b<td><b>1 200</b><tr><td>c<td>40"
    )
    result = gather(server.url, 'table = "table"\ntypes.fee = "integer"')
    assert result.column("fee") == [None, 1200, 40]


def test_a_first_record_in_bold_is_no_header(gather, server):
    server.pages["/"] = "<table><tr><td><b>Ann</b><td><b>500</b><tr><td>Bo<td>100<tr><td>Cy<td>200</table>"
    assert gather(server.url, 'table = "table"').column("column_1") == ["Ann", "Bo", "Cy"]


def test_one_detail_link_that_leads_nowhere_does_not_stop_the_crawl(gather, server):
    dead = '<li><a href="javascript:void(0)">b</a>'
    source = 'rows = "li"\nfields.name = {}\ndetail = { link = "a", fields.owner = "p" }'
    server.pages |= {"/": f'<ul><li><a href="/a">a</a>{dead}</ul>', "/a": "<p>Ann</p>"}
    result = gather(server.url, source)
    assert result.column("owner") == ["Ann", None] and "No detail link" in result.notes[0]
    server.pages["/"] = f"<ul>{dead}</ul>"
    with pytest.raises(CivicflowError, match="browser = true"):
        gather(server.url, source)
