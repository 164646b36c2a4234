import json
from datetime import datetime

import pytest

from civicflow.errors import CivicflowError, PassingFault
from tests.scrapers.scripted import Answer

JSON = 'kind = "json"\n'


@pytest.mark.parametrize(
    "paging",
    [
        'offset = "offset"\nparams.limit = 7',
        'page = "page"',
        'page = "page"\nexpect.total = "total"',
        'cursor = { param = "cursor", path = "cursor" }',
        'next = "next"',
    ],
)
def test_every_kind_of_paging_reads_all_the_rows(gather, portal, paging):
    result = gather(portal.url + "/api/places", JSON + paging)
    assert result.rows == [
        {name: row[name] for name in ("id", "title", "score")} for row in portal.places.rows
    ]


TOWNS = [{"town": "Ayr", "kind": "burgh"}, {"town": "Bude", "kind": "resort"}]
BY_ID = {"17": TOWNS[0], "18": TOWNS[1]}


@pytest.mark.parametrize(
    "reply",
    [
        [["town", "kind"], ["Ayr", "burgh"], ["Bude", "resort"]],
        {"columns": ["town", "kind"], "data": [["Ayr", "burgh"], ["Bude", "resort"]]},
        {"links": [{"rel": "self"}], "result": {"fields": [{"id": "town"}], "records": TOWNS}},
        {"features": [{"attributes": town} for town in TOWNS]},
        {"status": "ok", "towns": BY_ID},
        {"towns": {"ayr": TOWNS[0], "bude": TOWNS[1]}},
        {"result": {"ids": ["17", "18"], **BY_ID}},
    ],
)
def test_an_api_and_a_file_find_the_same_rows(gather, server, reply):
    server.pages["/"] = reply
    rows = gather(server.url, JSON).rows
    assert [{"town": row["town"], "kind": row["kind"]} for row in rows] == TOWNS
    assert [{k: str(v) for k, v in row.items()} for row in gather(server.url, 'kind = "file"').rows] == rows


def test_fields_reach_into_lists_by_name_or_position_and_into_an_object_keyed_by_id(gather, server):
    server.pages["/"] = [["NAME", "P1"], ["Ayr", "10"]]
    assert gather(server.url, JSON + 'fields = { town = "NAME", n = "1" }').rows == [
        {"town": "Ayr", "n": "10"}
    ]
    server.pages["/"] = {"towns": {"a": TOWNS[0]}}
    source = JSON + 'rows = "towns"\nfields = { town = "town", n = "key" }'
    assert gather(server.url, source).rows == [{"town": "Ayr", "n": "a"}]


def test_keys_that_differ_in_case_are_two_columns_only_if_a_row_has_both(gather, server):
    server.pages["/"] = [{"n": 1, "N": 20, "town": "Ayr"}, {"n": 2, "N": 30, "Town": "Bude"}]
    expected = [{"n": 1, "N_2": 20, "town": "Ayr"}, {"n": 2, "N_2": 30, "town": "Bude"}]
    assert gather(server.url, JSON).rows == expected


def test_a_link_header_is_followed(gather, server):
    server.pages["/"] = Answer('[{"n": 1}]', headers={"Link": '</0>; rel="prev", </2>; rel="next"'})
    server.pages["/2"] = [{"n": 2}]
    assert gather(server.url, JSON).column("n") == [1, 2]


def test_a_post_is_paged_in_its_body_and_keeps_its_values_types(gather, server):
    def answer(asked):
        query = json.loads(asked.body)
        return {"data": {"hits": [{"at": {"n": query["year"] + query["skip"]}}] if query["skip"] < 2 else []}}

    server.pages["/"] = answer
    source = 'json = { year = "{year}" }\neach.year = [2020]\noffset = "skip"\n'
    source += 'rows = "data.hits"\nfields.n = "at.n"'
    assert gather(server.url, JSON + source).rows == [{"year": 2020, "n": 2020}, {"year": 2020, "n": 2021}]


def test_details_and_their_children_come_from_a_second_request(gather, portal):
    source = """
    next = "next"
    detail = { url = "/api/places/{id}", fields.owner = "owner", children.rows = "visits" }
    """
    result = gather(portal.url + "/api/places", JSON + source)
    expected = [
        (row["id"], row["owner"], visit["date"]) for row in portal.places.rows for visit in row["visits"]
    ]
    assert [(row["id"], row["owner"], row["date"]) for row in result.rows] == expected


def test_long_identifiers_gaps_and_nested_values_survive(gather, server):
    server.pages["/"] = [{"id": 12345678901234567890123, "n": 2**53 + 1, "tags": ["a"]}, {"id": 1, "n": None}]
    first, second = gather(server.url, JSON).rows
    assert (str(first["id"]), first["n"], json.loads(first["tags"]), second["n"]) == (
        "12345678901234567890123",
        2**53 + 1,
        ["a"],
        None,
    )


@pytest.mark.parametrize(
    "reply",
    [
        {"errors": [{"message": "quota"}]},
        {"error": "quota", "rows": []},
        {"message": "quota"},
        "<html>Oops</html>",
        '{"rows": [{"n"',
    ],
)
def test_an_error_with_status_200_is_neither_rows_nor_the_end(gather, server, reply):
    server.pages |= {"/?p=1": {"rows": [{"n": 1}]}, "/": reply}
    with pytest.raises(CivicflowError, match="p=2: the reply"):
        gather(server.url + "/", JSON + 'page = "p"')
    assert gather.loads() == []


def test_a_misspelt_next_path_is_pointed_out(gather, portal):
    with pytest.raises(CivicflowError, match="45 rows, but 10 came, and 'nxt' led no further"):
        gather(portal.url + "/api/places", JSON + 'next = "nxt"')


def test_socrata_is_paged_in_a_stable_order_from_any_of_its_addresses(gather, portal):
    result = gather(portal.url + "/Finance/Budget/5242-pnmt/about_data", 'kind = "socrata"\npage_size = 1000')
    assert result.column("department_name") == [row["department_name"] for row in portal.budget.rows]
    assert {visit.query.get("$order") for visit in portal.log if "$limit" in visit.query} == {":id"}


def test_socratas_types_are_used_and_a_short_page_is_not_the_end(gather, server):
    rows = [
        {"zip": "00601", "year": "2018", "sum": "1.234", "at": "2018-01-02T03:00:00.000"},
        {"zip": "00602"},
    ]
    kinds = {"zip": "text", "year": "number", "sum": "number", "at": "floating_timestamp", "never": "text"}
    headers = {"X-SODA2-Fields": json.dumps(list(kinds)), "X-SODA2-Types": json.dumps(list(kinds.values()))}
    server.pages["/resource/abcd-1234.json"] = lambda asked: Answer(
        json.dumps(rows[int(asked.query["$offset"]) :][:1]), headers=headers
    )
    result = gather(server.url + "/resource/abcd-1234.csv", 'kind = "socrata"\nwhere = "year > 1"')
    assert result.rows[0] == {
        "zip": "00601",
        "year": 2018,
        "sum": 1.234,
        "at": datetime(2018, 1, 2, 3),
        "never": None,
    }
    assert result.column("zip") == ["00601", "00602"]
    assert server.log[-1].query["$where"] == "year > 1"


def test_a_cursor_that_expired_between_tries_starts_the_crawl_anew(gather, server):
    source = JSON + 'cursor = { param = "c", path = "c" }'
    server.pages |= {"/": {"rows": [{"n": 1}], "c": "old"}, "/?c=old": Answer("", 410)}
    with pytest.raises(CivicflowError, match="410"):
        gather(server.url + "/", source)
    server.pages |= {"/": {"rows": [{"n": 1}], "c": "new"}, "/?c=new": {"rows": [{"n": 2}]}}
    with pytest.raises(PassingFault, match="may have expired"):
        gather(server.url + "/", source)
    assert gather(server.url + "/", source).column("n") == [1, 2]


@pytest.mark.parametrize("kind", ["json", "file"])
def test_one_row_with_a_value_too_many_is_kept_as_written(gather, server, kind):
    server.pages["/"] = [["town", "n"], ["Ayr", 1], ["Bude", "East", 2], ["Crewe", 4], ["Deal", 5]]
    result = gather(server.url, f'kind = "{kind}"')
    assert result.column("n") == [1, None, 4, 5]
    assert result.column("(line as written)")[1] == '["Bude", "East", 2]'
