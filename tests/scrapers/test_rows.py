"""Rows and fields on pages that give a record no tidy element, and in nested JSON."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.collect import collect
from civicflow.scrapers.job import Job
from civicflow.scrapers.pages import markup
from civicflow.scrapers.pages.selectors import select
from civicflow.scrapers.pages.splitting import lines_of
from civicflow.storage import records
from civicflow.storage.database import open_database
from civicflow.studies.parse import parse_study
from tests.scrapers.scripted import items

HEAD = "<tr><th>Case<th>Judge"
TABLES = f"""<h2>May</h2><table>{HEAD}<tr><td><a href=a.pdf>A-1</a><td>Roe</table>
<h2>June</h2><table>{HEAD}<tr><td>B-2<td>Poe</table><table><tr><td>C-3<td>Doe<tr><td>D-4<td>Moe</table>"""


@pytest.fixture
def read(gather, server):
    def read(page, source):
        server.pages["/"] = f"<html><body>{page}" if isinstance(page, str) else page
        rows = gather(server.url + "/", source).rows
        return [[v.replace(server.url, "") if isinstance(v, str) else v for v in r.values()] for r in rows]

    return read


def test_tables_of_one_shape_are_one_list_and_each_row_has_the_heading_above_it(read):
    source = 'table = "table"\nfields = { month = { above = "h2" }, pdf = { column = "Case", links = true } }'
    assert read(TABLES, source) == [
        ["A-1", "Roe", "May", "/a.pdf"],
        ["B-2", "Poe", "June", None],
        ["C-3", "Doe", "June", None],
        ["D-4", "Moe", "June", None],
    ]


def test_tables_of_different_shapes_are_not_joined(read):
    with pytest.raises(CivicflowError, match="headers differ"):
        read(f"{TABLES}<table><tr><th>Office<th>Hours<tr><td>Clerk<td>9</table>", 'table = "table"')


def test_a_tables_subheadings_become_a_column(read):
    page = f"<table>{HEAD}<tr><td colspan=2>May<tr><td>A-1<td>Roe<tr><td>June<td><tr><td>B-2<td>Poe</table>"
    assert read(page, 'table = "table"\nsubheadings = "month"') == [
        ["A-1", "Roe", "May"],
        ["B-2", "Poe", "June"],
    ]


def test_a_field_may_come_from_an_ancestor(read):
    page = "<div data-ward=1><p>a<p>b</div><div data-ward=2><p>c</div>"
    source = 'rows = "p"\nfields = { name = {}, ward = { ancestor = "[data-ward]", attr = "data-ward" } }'
    assert read(page, source) == [["a", "1"], ["b", "1"], ["c", "2"]]


def test_xpath_is_taken_for_rows_fields_the_next_link_and_the_total(read, server):
    server.pages["/2"] = "<html><dl><dt><a href=/c>c</a><dd>3</dl>"
    page = "<p>3 results</p><dl><dt><a href=/a>a</a><dd>1<dt><a href=/b>b</a><dd>2</dl><a href=/2>On</a>"
    source = """rows = "//dt"
    next = "//a[.='On']"
    expect.total = "//p[contains(., 'results')]"
    fields = { link = "./a/@href", value = { xpath = "following-sibling::dd[1]" } }"""
    assert read(page, source) == [["/a", "1"], ["/b", "2"], ["/c", "3"]]


def test_xpath_is_taken_in_a_browser(read, chromium):
    page = """<ul></ul><button onclick="add('b'); this.remove()">More</button>
    <script>function add(x) { document.querySelector('ul').innerHTML = `<li>${x}` } add('a')</script>"""
    assert read(page, 'browser = true\nrows = "//li"\nnext = "//button"\nfields.name = {}') == [["a"], ["b"]]


def test_a_run_of_siblings_ends_at_the_next_record_or_a_higher_heading(read):
    page = "<h2>2023</h2><h3>A</h3><p>one</p>loose<h3>B</h3><h2>2024</h2><p>intro<h3>C</h3><p>three<hr><p>end"
    source = (
        """rows = "h3"\nsplit = "siblings"\nuntil = "hr"\nfields = { all = {}, year = { above = "h2" } }"""
    )
    assert read(page, source) == [["A one loose", "2023"], ["B", "2023"], ["C three", "2024"]]


@pytest.mark.parametrize(
    ("split", "expected"),
    [
        ("lines", ["May 1", "June 2", "July 3"]),
        ("blank-lines", ["May 1 Hall", "June 2 Park", "July 3"]),
        ("rules", ["Dates May 1 Hall June 2 Park", "July 3"]),
    ],
)
def test_records_may_be_lines_or_runs_of_lines(read, split, expected):
    page = "<div><p>Dates</p><b>May 1<br></b>Hall<br><br>June 2<br>Park<hr>July 3</div>"
    source = f"rows = 'div'\nsplit = '{split}'\nmatching = '\\d'\nfields.text = {{}}"
    assert [text for (text,) in read(page, source)] == expected


@given(
    st.lists(st.sampled_from(["<br>", "<b>", "</b>", "<p>", "</p>", "<a href=x>", "</a>", "w", "&lt;i&gt;"]))
)
def test_cutting_into_lines_loses_and_adds_no_text(parts):
    block = LexborHTMLParser(f"<div>{''.join(parts)}</div>").css_first("div")
    assert " ".join(map(markup.text, lines_of(block))).split() == markup.text(block).split()


@given(
    st.lists(st.sampled_from(["<div>", "</div>", "<b class=x>", "</b>", "<o:p>", "\x0b", "<!--c-->", "w"]))
)
def test_xpath_and_css_find_the_same_elements(parts):
    root = LexborHTMLParser("".join(parts)).root
    assert {n.mem_id for n in select(root, "//div//b[@class='x']")} == {n.mem_id for n in root.css("div b.x")}


LINKED = """<ul><li><b>May</b> <a href=/a.pdf>Agenda</a> <a href=# onclick="window.open('/m.pdf')">Minutes</a>
<li><b>June</b></ul>"""


def test_all_of_a_rows_links_are_read_into_one_cell_or_into_child_rows(read):
    assert read(LINKED, 'rows = "li"\nfields = { month = "b", all = { links = true } }') == [
        ["May", "/a.pdf | /m.pdf"],
        ["June", None],
    ]
    children = 'children = { rows = "a", fields = { name = {}, link = { links = true } } }'
    assert read(LINKED, f'rows = "li"\nfields.month = "b"\n{children}') == [
        ["May", "Agenda", "/a.pdf"],
        ["May", "Minutes", "/m.pdf"],
        ["June", None, None],
    ]


def test_a_list_that_a_page_holds_twice_is_read_once(read):
    assert read(items("a", "b") * 2, 'rows = "li"\ndistinct = true\nfields.name = {}') == [["a"], ["b"]]


def test_json_fields_reach_into_lists_pairs_and_html(read):
    pairs = [{"name": "Ward", "value": 7}, {"name": "Fee", "value": 2}]
    reply = [{"tags": ["a", "b"], "details": pairs, "cell": "<a href='/x.pdf'>A &amp; B</a>"}]
    source = """kind = "json"
    fields.tags = { path = "tags", join = "; " }
    fields.ward = { jmespath = "details[?name=='Ward'].value | [0]" }
    fields.title = { path = "cell", html = "text" }
    fields.link = { path = "cell", html = "links" }"""
    assert read(reply, source) == [["a; b", 7, "A & B", "/x.pdf"]]


def test_a_list_within_each_json_row_gives_child_rows(read):
    reply = [{"day": "Mon", "cases": [{"n": 1}, {"n": 2}]}, {"day": "Tue", "cases": []}]
    assert read(reply, 'kind = "json"\nchildren.rows = "cases"') == [["Mon", 1], ["Mon", 2], ["Tue", None]]


@pytest.mark.parametrize(
    "script", ["<script>var rows; rows = {};</script>", "<script id=rows type=a/json>{}"]
)
def test_json_is_read_out_of_a_pages_script(read, script):
    assert read(script.format('[{"n": 1}, {"n": 2}]'), 'kind = "json"\nembedded = "rows"') == [[1], [2]]


FOLLOWING = """name = "s"
[sources.index]
kind = "html"
url = "{site}/"
rate = inf
rows = "li"
fields.link = {field}
[sources.pages]
kind = "html"
url = "{url}"
rate = inf
each.link = {{ source = "index", column = "link" }}
fields.title = "h1"
"""


def followed(server, url, field):
    study = parse_study(FOLLOWING.format(site=server.url, url=url, field=field), "s.toml", {})
    db, tables = open_database(), {}
    for name in study.in_order():
        tables[name] = records.read(
            db, collect(db, Job("s", name, study.steps[name], upstream=tables)).load.id
        )
    return tables["pages"]["title"].tolist()


@pytest.mark.parametrize(
    ("url", "field"),
    [("{link}", "{ links = true }"), ("{link}", "{}"), ("SITE{link}", "{}"), ("SITE/{link}", "{}")],
)
def test_a_source_follows_the_addresses_or_paths_that_another_has_collected(server, url, field):
    server.pages |= {"/a/1?x=1": "<html><h1>One", "/a/2%20b": "<html><h1>Two"}
    server.pages["/"] = items("<a href='/a/1?x=1'>/a/1?x=1</a>", "<a href='/a/2 b'>/a/2 b</a>")
    assert followed(server, url.replace("SITE", server.url), field) == ["One", "Two"]


def test_a_collected_link_to_another_host_is_not_followed(server, other_server):
    server.pages["/"] = items(f"<a href={other_server.url}/x>x</a>")
    with pytest.raises(CivicflowError, match="hosts"):
        followed(server, "{link}", "{ links = true }")
    assert not other_server.log


def test_links_from_a_file_need_their_hosts_named():
    text = FOLLOWING.format(site="", url="{link}", field="{}")
    text = (
        'name = "s"\n[sources.index]\nkind = "file"\npath = "a.csv"\n' + text[text.index("[sources.pages]") :]
    )
    with pytest.raises(InputError, match="Add hosts"):
        parse_study(text, "s.toml", {})
