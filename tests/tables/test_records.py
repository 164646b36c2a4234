import json

import pandas as pd
import pytest

from civicflow.errors import InputError

ROWS = [{"town": "Ayr", "people": 10}, {"town": "Bude", "people": 20}]
LISTS = [["Ayr", 10], ["Bude", 20]]
CLEAN = {"town": ["Ayr", "Bude"], "people": [10, 20]}


@pytest.mark.parametrize(
    "document",
    [
        ROWS,
        {"count": 2, "towns": ROWS, "tags": ["a"]},
        {"success": True, "result": {"fields": [{"id": "town"}], "records": ROWS}},
        [{"page": 1}, ROWS],
        [["town", "people"], ["Ayr", "10"], ["Bude", "20"]],
        {"columns": ["town", "people"], "index": [0, 1], "data": LISTS},
        {"meta": {"view": {"columns": [{"id": 7, "name": "town"}, {"name": "people"}]}}, "data": LISTS},
        {"fields": [{"name": "town"}], "features": [{"attributes": row} for row in ROWS]},
        CLEAN,
        json.loads(pd.DataFrame(ROWS).to_json()),
        [ROWS[0], {"Town ": "Bude", "PEOPLE": 20}],
    ],
)
def test_the_rows_are_found_in_the_usual_envelopes(read, document):
    assert read(json.dumps(document, indent=1), "download") == CLEAN


def test_json_lines_may_have_blank_lines_or_one_record(read):
    assert read("\r\n\r\n".join(map(json.dumps, ROWS)), "t.json") == CLEAN
    assert read('{"id": 1, "parts": [{"a": 2}]}', "t.jsonl") == {"id": [1], "parts": ['[{"a":2}]']}


def test_records_under_their_keys_keep_the_keys(read):
    assert read(json.dumps({"a": ROWS[0], "b": ROWS[1]})) == {"key": ["a", "b"], **CLEAN}


def test_a_first_row_of_data_is_not_taken_for_names(read):
    assert read('{"data": [["Ayr", "Kyle"], ["Bude", "Stratton"]]}')["column_1"] == ["Ayr", "Bude"]
    assert read('[["Ayr", "10"], ["Bude", "20"]]')["column_2"] == [10, 20]
    assert read('{"data": [["town", "shire"], ["Ayr", "Kyle"]]}', header_row=1)["shire"] == ["Kyle"]


def test_one_of_several_lists_must_be_chosen(read):
    text = json.dumps({"wards": [{"n": 1}], "all": {"towns": ROWS}})
    with pytest.raises(InputError, match=r"'wards', 'all\.towns'.\n.*option records"):
        read(text)
    assert read(text, records="all.towns") == CLEAN
    with pytest.raises(InputError, match="Did you mean 'towns'"):
        read(text, records="all.town")


def test_values_lose_nothing(read):
    text = """[{"id": 9007199254740993, "long": 123456789012345678901234567890, "x": "1.234", "y": NaN,
                "s": "a\\ud83d"}, {"y": 2.5, "more": {"к": [1, null]}}]"""
    assert read(text) == {
        "id": [2**53 + 1, None],
        "long": ["123456789012345678901234567890", None],
        "x": [1.234, None],
        "y": [None, 2.5],
        "s": ["a?", None],
        "more": [None, '{"к":[1,null]}'],
    }


def test_a_feature_is_a_row_with_its_geometry_as_json(read):
    point = {"type": "Point", "coordinates": [-87.6298, 41.8781]}
    features = [
        {"type": "Feature", "id": "a", "properties": {"zip": "00601"}, "geometry": point},
        {"type": "Feature", "id": "b", "properties": None, "geometry": None},
    ]
    table = read(json.dumps({"type": "FeatureCollection", "features": features}))
    assert (table["id"], table["zip"], table["geometry"][1]) == (["a", "b"], ["00601", None], None)
    assert json.loads(table["geometry"][0]) == point


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"error": true, "message": "Not found"}', "no list of records.*Not found"),
        ('{"errors": [{"code": 403}]}', "no list of records"),
        ('{"data": [], "links": [{"rel": "self"}]}', "no records"),
        ('[{"a": 1},\n{"a": ', "line 2, character 7"),
        ('{"a": 1}\n{"a": 2\n{"a": 3}', "line 3"),
        ('[{"a": 1}, 7]', "record 2 is not an object"),
        ('[["a", "b"], [1, 2, 3]]', "record 1 has 3 values for 2 names"),
        ('[{"a": 1}, {"a": 2}, {"a": "few"}]', "record 3, column 'a'"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(9),
)
def test_json_that_holds_no_sound_table_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "t.json")


@pytest.mark.parametrize(
    ("rows", "table"),
    [
        ('{"17": {"n": 1}, "18": {"m": 2}}', {"key": [17, 18], "n": [1, None], "m": [None, 2]}),
        ('{"a": {"0": 1, "x": 2}, "b": {"0": 3, "x": 4}}', {"key": ["a", "b"], "0": [1, 3], "x": [2, 4]}),
        ('{"a": [{"n": 1}, {"n": 2}], "b": [{"n": 3}]}', {"key": ["a", "a", "b"], "n": [1, 2, 3]}),
        ('{"60601": 5, "60602": 7}', {"key": [60601, 60602], "value": [5, 7]}),
        ('{"17": ["a", 1], "18": ["b", 2]}', {"key": [17, 18], "column_1": ["a", "b"], "column_2": [1, 2]}),
        ('{"2019": [1, 2], "2020": [3, 4]}', {"2019": [1, 2], "2020": [3, 4]}),
    ],
    ids=range(6),
)
def test_an_object_keyed_by_id_gives_a_row_for_each_record(read, rows, table):
    assert read(f'{{"rows": {rows}}}', "t.json", records="rows") == table


@pytest.mark.parametrize(
    ("text", "odd"),
    [
        ('{"a":1,"b":1}\n{"a":9,"b":"cut\n{"a":2,"b":1}\n{"a":3,"b":1}\n', '{"a":9,"b":"cut'),
        ('{"data":[{"a":1,"b":1},"withheld",{"a":2,"b":1},null,{"a":3,"b":1}]}', "withheld"),
    ],
)
def test_a_source_keeps_one_odd_record_as_written_and_an_analysis_refuses_it(read, text, odd):
    table = read(text, "t.json", needed=[])
    assert (table["a"], table["(line as written)"]) == ([1, None, 2, 3], [None, odd, None, None])
    assert "record 2" in table.notes
    with pytest.raises(InputError, match=r"record 2|line 3"):
        read(text, "t.json")


def test_json_lines_that_end_within_a_record_are_refused_as_cut_short(read):
    with pytest.raises(InputError, match="cut short"):
        read('{"a":1}\n{"a":2}\n{"a":3}\n{"a":', "t.jsonl", needed=[])


def test_a_whole_number_among_fractions_keeps_its_spelling(read):
    text = '[{"v": 2.5, "id": 10.0}, {"v": -99, "id": 123456789012}, {"v": 123456789012, "id": 3}]'
    table = read(text, "t.json", values={"v": {"-99": {"value": 0, "reason": "It means none."}}})
    assert (table["v"], table.types["id"]) == ([2.5, 0, 123456789012], "Int64")
    assert read(text, "t.json", types={"v": "text"})["v"] == ["2.5", "-99", "123456789012"]
