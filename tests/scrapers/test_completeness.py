"""A list counts as whole only when that has been shown."""

import json
from urllib.parse import urlencode

import pytest

from civicflow.errors import CivicflowError
from tests.scrapers.scripted import ITEMS, Answer, items

JSON = 'kind = "json"\n'
SIX = [{"id": n} for n in range(6)]
LETTERS = list("abcdefgh")


def number(asked, name, default=0):
    return int(asked.query.get(name, default))


def as_json(value, **headers):
    return Answer(json.dumps(value), headers={"Content-Type": "application/json"} | headers)


@pytest.mark.parametrize("way", ['cursor = { param = "c", path = "cursor" }', 'next = "url"', 'page = "c"'])
@pytest.mark.parametrize("sizes", [(2, 0, 2, 0, 2), (0, 3, 1, 0, 2)])
def test_empty_pages_within_a_list_do_not_end_it(gather, server, way, sizes):
    def answer(asked):
        if not 0 <= (at := number(asked, "c", 1) - 1) < 5:
            return {"rows": []}
        on = {"cursor": at + 2, "url": f"/?c={at + 2}"} if at < 4 else {}
        return {"rows": SIX[sum(sizes[:at]) : sum(sizes[: at + 1])]} | on

    server.pages["/"] = answer
    result = gather(server.url, JSON + way)
    assert (result.rows, result.notes) == (SIX, [])


def test_empty_pages_without_end_are_given_up_with_a_note(gather, server):
    server.pages["/"] = lambda asked: items(*"a"[(n := number(asked, "p")) :], next=f"/?p={n + 1}")
    result = gather(server.url, ITEMS + 'next = "a"')
    assert result.column("name") == ["a"]
    assert "after 5 empty pages" in result.notes[0]


def test_a_cursor_that_stays_the_same_is_followed_while_it_brings_new_rows(gather, server):
    parts = iter([SIX[:2], SIX[2:4], SIX[4:], []])
    server.pages["/"] = lambda _: {"rows": next(parts), "scroll": "same"}
    source = JSON + 'cursor = { param = "c", path = "scroll" }'
    assert gather(server.url, source).rows == gather(server.url, source, offline=True).rows == SIX


def pager(server, before, after, link='<a class="pg" href="/?p={}">{}</a>'):
    def answer(asked):
        p = int(dict(asked.form).get("__EVENTARGUMENT") or number(asked, "p", 1))
        links = [link.format(to, words) for to, words in [(p - 1, before), (p + 1, after)] if 1 <= to <= 4]
        return items(*LETTERS[2 * p - 2 : 2 * p], more=f"<form method=post>{''.join(links)}</form>")

    server.pages["/"] = answer


@pytest.mark.parametrize("words", [("Previous", "Next"), ("«", "»"), ("Edellinen", "Seuraava")])
@pytest.mark.parametrize("target", ["/?p={}", "javascript:__doPostBack('grid','{}')"])
def test_previous_and_next_may_share_a_class(gather, server, words, target):
    pager(server, *words, link=f'<a class="pg" href="{target}">{{}}</a>')
    assert gather(server.url, ITEMS + 'next = "a.pg"').column("name") == LETTERS


def test_a_python_scrapers_pages_pass_over_the_previous_link_too(gather, server):
    def scraper(site):
        return [{"name": li.text()} for page in site.pages(site.index(), "a.pg") for li in page.all("li")]

    pager(server, "Previous", "Next")
    assert gather(server.url, scraper=scraper).column("name") == LETTERS


@pytest.mark.parametrize("before", ["Previous", "Newer"])
def test_a_selector_that_comes_to_match_only_the_previous_link_stops_the_run(gather, server, before):
    pager(server, before, "Next")
    with pytest.raises(CivicflowError, match=r"has a link 'Next'.*Make `next` match"):
        gather(server.url, ITEMS + 'next = "a.pg:first-child"')


PAGERS = {
    "<span>{}</span>": '<a href="/?p={}">{}</a>',
    "<td><span>{}</span></td>": "<td><a href=\"javascript:__doPostBack('grid','{}')\">{}</a></td>",
    '<a class="rgCurrentPage" href="#"><span>{}</span></a>': '<a href="/?p={}"><span>{}</span></a>',
    '<p class="active"><a href="/">{}</a></p>': '<p><a href="/?p={}">{}</a></p>',
    " [{}] ": '<a href="/?p={}">{}</a>',
}


def numbered(server, current):
    """Eight pages, whose pager shows three numbers at a time, with dots that lead to the others."""

    def answer(asked):
        p = int(dict(asked.form).get("__EVENTARGUMENT") or number(asked, "p", 1))
        start = (p - 1) // 3 * 3 + 1
        shown = [(n, n if 0 <= n - start < 3 else "...") for n in range(max(start - 1, 1), min(start + 4, 9))]
        parts = "".join(current.format(n) if n == p else PAGERS[current].format(n, as_) for n, as_ in shown)
        parts = f"<table><tr>{parts}</table>" if "td" in current else parts
        return items(LETTERS[p - 1], more=f"<form method=post><nav>{parts}</nav></form>")

    server.pages["/"] = answer


@pytest.mark.parametrize("current", PAGERS)
def test_a_pager_of_numbers_is_followed_with_one_request_a_page(gather, server, current):
    numbered(server, current)
    result = gather(server.url, ITEMS + 'next = "nav a"')
    assert (result.column("name"), result.notes, len(server.targets())) == (LETTERS, [], 8)


@pytest.mark.parametrize("current", PAGERS)
def test_a_pager_of_numbers_that_nothing_follows_is_pointed_out(gather, server, current):
    numbered(server, current)
    assert "has a link '2'" in gather(server.url, ITEMS).notes[0]


@pytest.mark.parametrize(
    ("says", "goes_on"),
    [
        ("Showing 1 to 2 of 1,522 entries", True),
        ("Items <b>1</b>-<b>2</b> of <b>5</b>", True),
        ("Page 1 of 6", True),
        ("Only the first 2 are displayed.", True),
        ("Searches are limited to 500 results.", False),
        ("Page 1 of 1, items 1 to 2 of 2", False),
        ("See sections 4-9 of 12", False),
    ],
)
def test_a_page_that_says_that_more_rows_follow_is_pointed_out(gather, server, says, goes_on):
    server.pages["/"] = items("a", "b", more=f"<p>{says}</p>")
    assert any("the page says" in note for note in gather(server.url, ITEMS).notes) == goes_on


def test_a_list_may_go_on_by_a_link_that_says_previous(gather, server):
    server.pages |= {"/": items("a", more='<a href="/2">« Previous entries</a>'), "/2": items("b")}
    assert gather(server.url, ITEMS + 'next = "a"').column("name") == ["a", "b"]


def test_a_next_link_that_leads_back_to_the_start_is_reported(gather, server):
    server.pages |= {"/": items("a", next="/2"), "/2": items("b", next="/?p=1")}
    assert "leads back to page 1" in gather(server.url, ITEMS + 'next = "a"').notes[0]


@pytest.mark.parametrize(
    "way_on",
    [
        '<a href="/2">Next »</a>',
        '<a href="/2">Older entries</a>',
        '<link rel="next" href="/2">',
        "<button type=button>Load more</button>",
        "<form><input type=submit name=go value=Next></form>",
    ],
)
def test_a_next_link_that_nothing_follows_is_pointed_out(gather, server, way_on):
    server.pages["/"] = items("a", more=way_on)
    assert "has a link" in gather(server.url, ITEMS).notes[0]
    [note] = gather(server.url, ITEMS + "all_pages = false").notes
    assert "has a link" in note
    assert "If it goes on" not in note


@pytest.mark.parametrize("rows", [LETTERS[:6], LETTERS[:1]])
@pytest.mark.parametrize("beyond", [items(), Answer("", 404)])
def test_pages_that_count_from_zero_are_all_read(gather, server, rows, beyond):
    server.pages["/"] = lambda a: items(*part) if (part := rows[2 * number(a, "p") :][:2]) else beyond
    for offline in (False, True):
        assert gather(server.url, ITEMS + 'page = "p"', offline=offline).column("name") == rows


@pytest.mark.parametrize(
    "zero", [items("a", "b"), items(*"abcd"), items(), Answer("", 400), Answer("", 500), "<h1>Error</h1>"]
)
@pytest.mark.parametrize("first", ["", "first_page = 0"])
def test_what_a_site_makes_of_page_zero_adds_no_row_twice(gather, server, zero, first):
    zero = items("a", "b") if first else zero
    server.pages |= {"/?p=0": zero, "/?p=1": items("a", "b"), "/?p=2": items("c", "d"), "/": items()}
    result = gather(server.url + "/", ITEMS + f'page = "p"\n{first}')
    assert result.column("name") == list("abcd")
    assert bool(result.notes) == (zero == Answer("", 500))


def test_page_zero_counts_on_a_site_that_also_sends_it_for_pages_past_the_end(gather, server):
    server.pages |= {"/?p=1": items("c", "d"), "/?p=2": items("e"), "/": items("a", "b")}
    assert sorted(gather(server.url + "/", ITEMS + 'page = "p"').column("name")) == list("abcde")


def test_a_busy_reply_to_page_zero_is_not_taken_for_its_absence(gather, server):
    server.pages |= {"/?p=0": Answer("", 503), "/?p=1": items("c"), "/": items()}
    with pytest.raises(CivicflowError, match="503"):
        gather(server.url + "/", ITEMS + 'page = "p"')


def test_a_repeat_among_numbered_pages_is_not_the_end(gather, server):
    server.pages |= {f"/?p={p}": items(name) for p, name in enumerate("aabbd")} | {"/": items()}
    with pytest.raises(CivicflowError, match="repeats an earlier one"):
        gather(server.url + "/", ITEMS + 'page = "p"')


@pytest.mark.parametrize("dropped_from", [1, 2])
@pytest.mark.parametrize("start", ['params.ward = "n"', 'form.values.ward = "n"'])
def test_a_next_link_that_drops_the_filter_does_not_lead_into_the_whole_list(
    gather, server, dropped_from, start
):
    def answer(asked):
        p, rows = number(asked, "p", 1), LETTERS[:4] if asked.query.get("ward") else LETTERS
        link = f"/?p={p + 1}" + ("&ward=n" if p < dropped_from else "")
        return items(*rows[2 * p - 2 : 2 * p], next=p < 3 and link, more="<form><input name=ward></form>")

    server.pages["/"] = answer
    assert gather(server.url + "/", ITEMS + f'next = "a"\n{start}').column("name") == LETTERS[:4]


@pytest.mark.parametrize("links", [("/?ward=n", "/?ward=n&p=2", "/?ward=all&p=3"), ("/n", "/n/2", "/all/3")])
def test_a_next_link_that_comes_to_change_the_search_is_reported(gather, server, links):
    first, second, third = links
    server.pages |= {first: items("a", next=second), second: items("b", next=third), third: items("z")}
    assert "changes the search's" in gather(server.url + first, ITEMS + 'next = "a"').notes[0]


def test_pages_that_overlap_are_reported_where_no_key_tells_their_rows_apart(gather, server):
    server.pages["/"] = lambda asked: SIX[max(number(asked, "p") - 1, 0) :][:2]
    assert "stored twice" in gather(server.url, JSON + 'page = "p"').notes[0]


@pytest.mark.parametrize("rows", [SIX, SIX[:3], SIX[:2]])
@pytest.mark.parametrize("keys", ["", 'expect.total = "n"', "first_page = 1"])
def test_an_offset_that_counts_from_one_gives_each_row_once(gather, server, rows, keys):
    server.pages["/"] = lambda a: {"rows": rows[max(number(a, "start") - 1, 0) :][:2], "n": len(rows)}
    result = gather(server.url, JSON + f'offset = "start"\n{keys}')
    assert result.rows == rows
    assert "twice" not in " ".join(result.notes)


def test_equal_rows_at_the_edge_of_a_page_are_both_kept(gather, server):
    rows = [{"id": n} for n in (0, 1, 1, 2)]
    server.pages["/"] = lambda asked: rows[number(asked, "start") :][:2]
    assert gather(server.url, JSON + 'offset = "start"').rows == rows


def test_a_reply_of_exactly_a_thousand_rows_is_pointed_out(gather, server):
    server.pages["/"] = [{"id": n} for n in range(1000)]
    assert "exactly 1,000 rows" in gather(server.url, JSON).notes[0]


def test_a_part_of_a_file_that_nobody_asked_for_is_not_the_file(gather, server):
    server.pages["/a.csv"] = Answer("id,x\n1,2\n", 206, {"Content-Range": "bytes 0-8/500"})
    with pytest.raises(CivicflowError, match="cut off"):
        gather(server.url + "/a.csv", 'kind = "file"')


def test_a_next_link_with_a_token_is_followed_as_it_is_written(gather, server):
    server.pages |= {"/?ward=n": items("a", next="/?resume=x7"), "/?resume=x7": items("b")}
    assert gather(server.url + "/?ward=n", ITEMS + 'next = "a"').column("name") == ["a", "b"]


def arcgis(asked):
    at = number(asked, "resultOffset")
    features = [{"attributes": row} for row in SIX[at : at + 2]]
    return {"features": features} | ({"exceededTransferLimit": True} if at < 4 else {})


def ckan(asked):
    at = number(asked, "offset")
    links = {"next": f"/api/3/action/datastore_search?resource_id=r&offset={at + 2}"}
    return {"success": True, "result": {"records": SIX[at : at + 2], "total": 6, "_links": links}}


def by_page(envelope):
    return lambda asked: {"results": SIX[2 * (p := number(asked, "page", 1)) - 2 : 2 * p]} | envelope(p)


def socrata(asked):
    if asked.query.get("$select") == "count(*)":
        return [{"count": "6"}]
    at, limit = number(asked, "$offset"), min(number(asked, "$limit", 2), 4)
    return SIX[at : at + limit] if "$order" in asked.query else SIX[::-1][at : at + limit]


def link_header(asked):
    p = number(asked, "page", 1)
    return as_json(SIX[2 * p - 2 : 2 * p], **({"Link": f'</?page={p + 1}>; rel="next"'} if p < 3 else {}))


def part(asked, offset, size="", rows=SIX):
    return rows[number(asked, offset) :][: number(asked, size, 2)]


def openfema(asked):
    rows = part(asked, "$skip", rows=SIX if asked.query.get("$orderby") == "id" else SIX[::-1])
    return {"metadata": {"skip": number(asked, "$skip"), "top": 2, "count": 0}, "Declarations": rows}


def elasticsearch(asked, total=None):
    given = json.loads(asked.body or "{}") | asked.query
    hits = SIX[int(given.get("from", 0)) :][: min(int(given.get("size", 2)), 4)]
    return {"took": 1, "timed_out": False, "hits": {"total": total or {"value": 6}, "hits": hits}}


def by_token(key, param):
    def answer(asked):
        at = len(asked.query.get(param, ""))
        return {"results": SIX[at : at + 2]} | ({key: "x" * (at + 2)} if at < 4 else {})

    return answer


def graphql(asked):
    variables = json.loads(asked.body)["variables"] if asked.body else json.loads(asked.query["variables"])
    assert variables["ward"] == 7
    at = int(variables.get("c", 0))
    info = {"hasNextPage": at < 4, "endCursor": str(at + 2)}
    return {"data": {"permits": {"nodes": SIX[at : at + 2], "pageInfo": info}}}


QUERY = (
    "query ($c: String) { permits(first: 2, after: $c) { nodes { id } pageInfo { hasNextPage endCursor } } }"
)
PARTIAL = {
    "elasticsearch": ("/permits/_search", elasticsearch),
    "opendatasoft-1": (
        "/api/records/1.0/search/",
        lambda a: {"nhits": 6, "parameters": {"rows": 2}, "records": part(a, "start", "rows")},
    ),
    "opendatasoft-2": (
        "/api/explore/v2.1/catalog/datasets/permits/records",
        lambda a: {"total_count": 6, "results": part(a, "offset", "limit")[:4]},
    ),
    "nvd": (
        "/",
        lambda a: {"startIndex": number(a, "startIndex"), "totalResults": 6, "cves": part(a, "startIndex")},
    ),
    "openfema": ("/api/open/v2/Declarations", openfema),
    "graphql": ("/?" + urlencode({"query": QUERY, "variables": '{"ward": 7}'}), graphql),
    "page-token": ("/", by_token("nextPageToken", "pageToken")),
    "cursor": ("/", by_token("next_cursor", "cursor")),
    "count-and-cursor": ("/", lambda a: by_token("next_cursor", "cursor")(a) | {"count": 2}),
    "count-and-pages": ("/", by_page(lambda p: {"count": 2, "page": p, "total_pages": 3})),
    "arcgis": ("/FeatureServer/0/query?f=json", arcgis),
    "ckan": ("/api/3/action/datastore_search?resource_id=r", ckan),
    "socrata": ("/resource/abcd-1234.json", socrata),
    "header": ("/", link_header),
    "django": ("/", by_page(lambda p: {"count": 6, "next": f"/?page={p + 1}" if p < 3 else None})),
    "odata": ("/", by_page(lambda p: {"@odata.nextLink": f"/?page={p + 1}"} if p < 3 else {})),
    "hal": ("/", by_page(lambda p: {"_links": {"next": {"href": f"/?page={p + 1}"}}} if p < 3 else {})),
    "ogc": ("/", by_page(lambda p: {"links": [{"rel": "next", "href": f"/?page={p + 1}"}] * (p < 3)})),
    "pages": ("/", by_page(lambda p: {"meta": {"page": p, "total_pages": 3}})),
    "socrata-id": ("/api/id/abcd-1234.json", socrata),
    "world-bank": (
        "/",
        lambda a: [{"page": (p := number(a, "page", 1)), "total": 6}, SIX[2 * p - 2 : 2 * p]],
    ),
    "fda": ("/", by_page(lambda p: {"meta": {"results": {"page": p, "total": 6}}})),
    "hydra": ("/", by_page(lambda p: {"hydra:view": {"hydra:next": f"/?page={p + 1}"}} if p < 3 else {})),
    "usaspending": ("/", by_page(lambda p: {"page_metadata": {"page": p, "hasNext": p < 3}})),
    "result-info": ("/", by_page(lambda p: {"result_info": {"page": p, "total_count": 6}})),
    "page-headers": (
        "/",
        lambda a: as_json(SIX[2 * (p := number(a, "page", 1)) - 2 : 2 * p], **{"X-Page": p, "X-Total": 6}),
    ),
    "offset-from-one": (
        "/",
        lambda a: {
            "metadata": {"resultset": {"offset": (at := number(a, "offset", 1)), "count": 6}},
            "results": SIX[at - 1 : at + 1],
        },
    ),
    "offset": ("/", lambda a: {"results": SIX[(at := number(a, "skip")) : at + 2], "skip": at, "total": 6}),
}


@pytest.mark.parametrize("kind", ["json", "file"])
@pytest.mark.parametrize("api", PARTIAL)
def test_a_reply_that_says_it_is_partial_is_continued(gather, server, kind, api):
    path, answer = PARTIAL[api]
    server.pages[path.partition("?")[0]] = lambda a: r if isinstance(r := answer(a), Answer) else as_json(r)
    for offline in (False, True):
        assert gather(server.url + path, f'kind = "{kind}"', offline=offline).rows == SIX
    only_first = gather(server.url + path, f'kind = "{kind}"\nall_pages = false\nedition = "first"')
    assert len(only_first.rows) == 2


@pytest.mark.parametrize(
    ("answer", "keys"),
    [
        (elasticsearch, "json.query.match_all = {}"),
        (graphql, f'json = {{ query = "{QUERY}", variables.ward = 7 }}'),
        (
            graphql,
            'json = { query = "…", variables.ward = 7 }\n'
            'cursor = { param = "variables.c", path = "data.permits.pageInfo.endCursor" }',
        ),
    ],
)
def test_a_search_that_is_posted_is_continued_in_its_body(gather, server, answer, keys):
    server.pages["/"] = answer
    assert gather(server.url, JSON + keys).rows == SIX


def test_a_graphql_query_with_no_cursor_is_told_to_take_one(gather, server):
    server.pages["/"] = graphql
    with pytest.raises(CivicflowError, match=r"after: \$cursor"):
        gather(
            server.url, JSON + f'json = {{ query = "{QUERY.replace("after: $c", "")}", variables.ward = 7 }}'
        )


@pytest.mark.parametrize(
    ("path", "answer", "remedy"),
    [
        ("/_search", lambda a: elasticsearch(a, {"value": 10_000, "relation": "gte"}), "`each`"),
        ("/api/v2/catalog/datasets/a/records", {"total_count": 10_001, "results": SIX}, "exports/json"),
    ],
)
def test_a_list_that_is_longer_than_its_api_gives_is_refused_at_once(gather, server, path, answer, remedy):
    server.pages[path] = answer
    with pytest.raises(CivicflowError, match=f"first 10,000 rows.*{remedy}"):
        gather(server.url + path, JSON)
    assert len(server.targets()) == 1


def test_a_year_in_start_is_not_taken_for_rows_that_were_skipped(gather, server):
    server.pages["/"] = {"results": SIX, "total": 60}
    with pytest.raises(CivicflowError, match="60 rows"):
        gather(server.url + "/?start=2020", JSON)


@pytest.mark.parametrize("start", [1_700_000_000, 20240101, 2020, 0])
@pytest.mark.parametrize("rows_a_second", [0.5, 2])
def test_a_time_in_start_is_not_taken_for_an_offset(gather, server, start, rows_a_second):
    def answer(asked):
        at = int((number(asked, "start") - start) * rows_a_second)
        return {"rows": [{"id": n} for n in range(at, min(at + 4, 12))], "has_more": at + 4 < 12}

    server.pages["/"] = answer
    with pytest.raises(CivicflowError, match="Say how to go on"):
        gather(f"{server.url}/?start={start}", JSON)


@pytest.mark.parametrize("start", [1_700_000_000, 2])
@pytest.mark.parametrize("posted", [False, True])
def test_a_page_number_is_preferred_to_what_may_be_an_offset(gather, server, start, posted):
    def answer(asked):
        given = json.loads(asked.body or "{}") | asked.query
        rows = SIX[2 * int(given["page"]) - 2 :][:2]
        return {"rows": rows, "total": 6} if int(given["start"]) == start else {"rows": [], "total": 0}

    server.pages["/"] = answer
    keys = f"{'json' if posted else 'params'} = {{ start = {start}, page = 1 }}"
    assert gather(server.url, JSON + keys).rows == SIX


@pytest.mark.parametrize("says", [{"total": 60}, {"has_more": True}])
@pytest.mark.parametrize("query", ["start=0", "start=20", "page=1"])
def test_a_guess_that_brings_no_rows_stops_the_run(gather, server, says, query):
    server.pages |= {f"/?{query}": {"rows": SIX} | says, "/": {"rows": [], "total": 0}}
    with pytest.raises(CivicflowError, match="Say how to go on"):
        gather(f"{server.url}/?{query}", JSON)


@pytest.mark.parametrize("keys", ["", 'page = "page"'])
def test_an_empty_last_page_does_not_undo_the_first_ones_total(gather, server, keys):
    server.pages["/"] = by_page(lambda p: {"total": 60 * (1 <= p <= 3)})
    with pytest.raises(CivicflowError, match="states 60 results"):
        gather(server.url + "/?page=1", JSON + keys)


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("start", [1, 3])
@pytest.mark.parametrize("rows", [SIX, SIX[:5]])
def test_an_offset_in_the_request_may_count_from_zero_or_one(gather, server, base, start, rows):
    server.pages["/"] = lambda a: {"rows": rows[number(a, "startIndex") - base :][:2], "total": len(rows)}
    result = gather(f"{server.url}/?startIndex={start}", JSON)
    assert (result.rows, result.notes) == (rows[start - base :], [])


def test_rows_that_differ_only_in_fields_that_are_not_read_are_no_overlap(gather, server):
    rows = [{"id": n, "ward": ward} for n, ward in enumerate("abbcca")]
    server.pages["/"] = lambda asked: {"rows": part(asked, "skip", rows=rows), "total": 6}
    assert gather(server.url + "/?skip=0", JSON + 'fields.ward = "ward"').column("ward") == list("abbcca")


@pytest.mark.parametrize("kind", ["json", "socrata"])
def test_fewer_rows_than_socrata_counts_are_a_drift(gather, server, kind):
    server.pages["/resource/abcd-1234.json"] = lambda a: (
        [{"count": "9"}] if "count" in a.target else socrata(a)
    )
    with pytest.raises(CivicflowError, match=r"\b9\b.*\b6\b|\b6\b.*\b9\b"):
        gather(server.url + "/resource/abcd-1234.json?ward=7", f'kind = "{kind}"')
    assert {"ward": "7", "$select": "count(*)"} in [asked.query for asked in server.log]


def test_socratas_csv_is_read_past_its_default_limit(gather, server):
    def answer(asked):
        rows = range(2500)[number(asked, "$offset") :][: number(asked, "$limit", 1000)]
        return Answer("id,note\n" + "".join(f'{n},"two\nlines"\n' for n in rows))

    server.pages["/resource/abcd-1234.csv"] = answer
    url = server.url + "/resource/abcd-1234.csv"
    assert gather(url, 'kind = "file"').column("id") == list(range(2500))
    limited = gather(url + "?$limit=5", 'kind = "file"\nedition = "few"')
    assert len(limited.rows) == 5
    assert "has more rows" in limited.notes[0]


@pytest.mark.parametrize("kind", ["json", "file"])
@pytest.mark.parametrize(
    "says",
    [
        {"exceededTransferLimit": True},
        {"total": 60},
        {"has_more": True},
        {"incomplete_results": True},
        {"last": False},
        {"offset": "itr1/rec2"},
        {"continue": {"from": "G", "continue": "-||"}},
        {"nextPageToken": "x"},
        {"after": "t3_abc"},
        {"response_metadata": {"next_cursor": "x"}},
        {"page": {"totalElements": 60, "number": 0}},
    ],
)
def test_a_partial_reply_that_cannot_be_continued_stops_the_run(gather, server, kind, says):
    server.pages["/"] = as_json({"results": SIX} | says)
    with pytest.raises(CivicflowError, match="all_pages = false"):
        gather(server.url, f'kind = "{kind}"')
    assert gather.loads() == []
    assert "has more rows" in gather(server.url, f'kind = "{kind}"\nall_pages = false').notes[-1]


@pytest.mark.parametrize(
    "reply",
    [
        {"total": 50, "results": [{"fine": 20}, {"fine": 30}]},
        {"id": 7, "total": 900, "next": "/8", "results": [{"fine": 20}, {"fine": 30}]},
        {"facets": {"total": 99}, "count": 2, "next": None, "results": [{"total": 20}, {"total": 30}]},
        {"recordsTotal": 99, "recordsFiltered": 2, "data": [{"fine": 20}, {"fine": 30}]},
    ],
)
def test_a_total_that_counts_something_else_does_not_stop_the_run(gather, server, reply):
    server.pages["/"] = reply
    assert len(gather(server.url, JSON).rows) == 2


def test_declared_paging_that_ends_before_the_replys_own_total_is_a_drift(gather, server):
    server.pages["/"] = {"results": SIX, "total": 60}
    with pytest.raises(CivicflowError, match="60"):
        gather(server.url, JSON + 'page = "misspelt"')


@pytest.mark.parametrize("envelope", [lambda rows: rows, lambda rows: {"results": rows}])
@pytest.mark.parametrize("repeats_links", [True, False])
def test_an_api_that_grows_past_an_unchanged_last_page_is_read_whole(gather, server, envelope, repeats_links):
    rows = [{"id": n} for n in range(20)]

    def answer(asked):
        p = number(asked, "page", 1)
        links = [f'</?page={p + 1}>; rel="next"'] * (10 * p < len(rows)) + [
            f'</?page={p - 1}>; rel="prev"'
        ] * (p > 1)
        part = rows[10 * p - 10 : 10 * p]
        tag, link = {"ETag": f'"{p}-{len(part)}"'}, {"Link": ", ".join(links)}
        if asked.headers.get("if-none-match") == tag["ETag"]:
            return Answer(status=304, headers=tag | (link if repeats_links else {}))
        return as_json(envelope(part), **tag, **link)

    server.pages["/"] = answer
    assert len(gather(server.url, JSON).rows) == 20
    rows += [{"id": n} for n in range(20, 45)]
    assert gather(server.url, JSON).rows == rows


def test_a_304_brings_the_links_of_a_page_up_to_date(gather, server):
    server.pages |= {"/": as_json({"results": SIX[:3]}, ETag='"1"'), "/2": {"results": SIX[3:]}}
    gather(server.url, JSON)
    server.pages["/"] = Answer(status=304, headers={"Link": '</2>; rel="next"'})
    assert gather(server.url, JSON).rows == SIX


WHOLE = "id,amount\n" + "".join(f"{n},125000\n" for n in range(100))


def without_length(*bodies):
    left = list(bodies)

    def answer(asked):
        body = left.pop(0) if len(left) > 1 else left[0]
        asked.wire.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/csv\r\n\r\n" + body.encode())

    return answer


@pytest.mark.parametrize("cut", [WHOLE.index("84,125") + 6, WHOLE.index("84,125")])
def test_a_download_with_no_length_counts_once_it_comes_twice_alike(gather, server, cut):
    server.pages["/a.csv"] = without_length(WHOLE[:cut], WHOLE)
    assert gather(server.url + "/a.csv", 'kind = "file"').column("amount") == [125000] * 100


@pytest.mark.parametrize("earlier", [WHOLE, WHOLE.strip()])
def test_a_download_that_is_cut_within_a_line_every_time_changes_no_record(gather, server, earlier):
    server.pages["/a.csv"] = without_length(earlier)
    notes = gather(server.url + "/a.csv", 'kind = "file"\nkey = "id"').notes
    assert any("states no length" in note for note in notes) == (earlier != WHOLE)
    server.pages["/a.csv"] = without_length(WHOLE[: WHOLE.index("84,125") + 6])
    with pytest.raises(CivicflowError, match="cut off"):
        gather(server.url + "/a.csv", 'kind = "file"\nkey = "id"')
    assert len(gather.loads()) == 1


@pytest.mark.parametrize("end", ["100", "100,125", '100,"12', "100,".ljust(4096 - len(WHOLE), "1")])
def test_a_first_download_whose_last_line_is_unlike_the_others_is_not_stored(gather, server, end):
    server.pages["/a.csv"] = without_length(WHOLE + end)
    with pytest.raises(CivicflowError, match=r"cut off.*all_pages = false"):
        gather(server.url + "/a.csv", 'kind = "file"\nretries = 0')


def test_a_download_with_no_length_may_hold_the_time_at_which_it_was_made(gather, server):
    server.pages["/a.csv"] = without_length(*(f"id,made\n1,{moment}\n" for moment in (9, 10, 11)))
    assert gather(server.url + "/a.csv", 'kind = "file"').rows == [{"id": 1, "made": 9}]
