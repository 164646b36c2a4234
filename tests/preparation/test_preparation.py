import sqlite3
import statistics
import tomllib

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from civicflow.errors import InputError
from civicflow.preparation.values import json_rows
from civicflow.tables.cells import typed
from civicflow.tables.options import CellOptions, ReadOptions
from civicflow.tables.read import read_table
from tests.steps import prepare

PAYMENTS = """id,Office,zip,paid,amount
1,Parks,60601,2021-03-01,10
2,Parks,60602,2021-04-15,
3,Roads,60601,2022-01-09,30
4,,60699,2020-12-31,-1
"""
AREAS = "zip,income\n60601,50\n60602,70\n60603,90\n"


def table(text, **types):
    return read_table(text.encode(), "table.csv", ReadOptions(types=types))


def prepared(*steps, rows=None, function=None, key=(), **others):
    options = tomllib.loads(f"source = 'rows'\nsteps = [{', '.join(steps)}]")
    tables = {"rows": table(PAYMENTS, paid="date") if rows is None else rows, "areas": table(AREAS), **others}
    tables["rows"].attrs["key"] = list(key)
    return prepare(options, tables, function)


def values(result, column):
    return [row[column] for row in json_rows(result.table)]


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("column = 'office', equals = 'Parks'", [1, 2]),
        ("column = 'office', excludes = ['Parks']", [3, 4]),
        ("column = 'zip', equals = ['60602', 60699]", [2, 4]),
        ("column = 'amount', min = 10", [1, 3]),
        ("column = 'amount', min = 0, max = 29.5", [1]),
        ("column = 'paid', min = 2021-03-01, max = '2021-04-15'", [1, 2]),
        ("column = 'paid', equals = 2022-01-09", [3]),
        ("column = 'office', matches = '(?i)^r'", [3]),
        ("column = 'amount', present = false", [2]),
    ],
)
def test_a_filter_keeps_the_rows_that_meet_it(condition, ids):
    assert values(prepared(f"{{ do = 'filter', {condition} }}"), "id") == ids


def test_beside_times_a_date_stands_for_its_whole_day():
    rows = table("id,at\n1,2021-03-01 17:30:00\n2,2021-03-02 00:00:00\n", at="datetime")
    for condition in ("max = 2021-03-01", "equals = 2021-03-01", "excludes = 2021-03-02"):
        assert values(prepared(f"{{ do = 'filter', column = 'at', {condition} }}", rows=rows), "id") == [1]
    with pytest.raises(InputError, match="does not fit"):
        prepared("{ do = 'filter', column = 'at', min = 2021-03-01T00:00:00Z }", rows=rows)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (
            "do = 'filter', column = 'office', equals = 'parks'",
            "no row where Office is parks.*Parks and Roads",
        ),
        (
            "do = 'filter', column = 'ofice', equals = 'Parks'",
            r"steps\[1\] \(filter\).*Did you mean 'Office'",
        ),
        ("do = 'filter', column = 'amount', equals = 'many'", "type integer, which does not fit 'many'"),
        ("do = 'filter', column = 'office', min = 'A'", "text, which has no order"),
        ("do = 'latest', key = 'zip', by = 'office'", "text, which has no order"),
        ("do = 'group', by = 'zip', sum = 'office'", "does not hold numbers"),
        ("do = 'scale', columns = 'amount', method = 'log'", "has negative values"),
        ("do = 'fill', columns = 'amount', method = 'row-median'", "Add a drop-gaps step"),
        ("do = 'rename', columns = { zip = 'office' }", "2 columns named 'office'"),
        ("do = 'join', table = 'areas', on = { id = 'zip' }", "No row matches areas"),
        (
            "do = 'join', table = 'areas', on = 'zip', unmatched = 'fail'",
            r"1 row found no match in areas \(60699",
        ),
        ("do = 'join', table = 'rows', on = 'id'", "Both tables have Office"),
    ],
)
def test_a_step_that_would_give_nonsense_says_why(step, message):
    with pytest.raises(InputError, match=message):
        prepared(f"{{ {step} }}")


def test_an_optional_step_is_skipped_and_named_only_for_an_absent_column():
    result = prepared("{ do = 'filter', column = 'year', equals = 2021, optional = true }")
    assert len(result.table) == 4
    assert result.steps[0].warning
    assert "there is no column 'year'" in result.steps[0].summary
    with pytest.raises(InputError):
        prepared("{ do = 'filter', column = 'zip', equals = 1, optional = true }")


def test_a_join_reports_unmatched_rows_on_both_sides():
    result = prepared("{ do = 'join', table = 'areas', on = 'zip' }")
    assert values(result, "income") == [50, 70, 50, None]
    figures = result.steps[0].figures
    assert (figures["unmatched_keys"], figures["unused_keys"]) == (["60699"], ["60603"])
    dropped = prepared("{ do = 'join', table = 'areas', on = 'zip', unmatched = 'drop' }")
    assert values(dropped, "id") == [1, 2, 3]


def test_a_join_that_would_multiply_rows_is_refused():
    with pytest.raises(InputError, match=r"would multiply rows: areas has several rows for zip 60601\."):
        prepared("{ do = 'join', table = 'areas', on = 'zip' }", areas=table(AREAS + "60601,55\n"))


@pytest.mark.parametrize("kind", ["text", "number"])
def test_a_code_joins_whatever_type_it_was_read_as(kind):
    result = prepared("{ do = 'join', table = 'areas', on = 'zip' }", areas=table(AREAS, zip=kind))
    assert values(result, "income") == [50, 70, 50, None]


def test_a_correction_is_recorded_with_its_record_and_reason():
    result = prepared(
        "{ do = 'correct', where = { zip = '60602' }, set = { amount = 20.5 }, "
        "clear = 'paid', reason = 'Invoice' }",
        key=["ID"],
    )
    assert values(result, "amount") == [10, 20.5, 30, -1]
    assert values(result, "paid") == ["2021-03-01", None, "2022-01-09", "2020-12-31"]
    assert result.corrections == [
        {"key": {"id": 2}, "column": "amount", "old": None, "new": 20.5, "reason": "Invoice"},
        {"key": {"id": 2}, "column": "paid", "old": "2021-04-15", "new": None, "reason": "Invoice"},
    ]


def test_a_correction_that_finds_no_row_changes_nothing_and_says_so():
    result = prepared("{ do = 'correct', where = { id = 9 }, set = { amount = 1 }, reason = 'Invoice' }")
    assert values(result, "amount") == [10, None, 30, -1]
    assert result.steps[0].warning


def test_gap_codes_do_not_count_towards_what_fills_them():
    result = prepared(
        "{ do = 'gaps', columns = 'amount', codes = -1 }",
        "{ do = 'fill', columns = 'amount', method = 'mean' }",
    )
    assert values(result, "amount") == [10, 20, 30, 20]
    assert result.steps[1].figures == {"cells": {"amount": 2}, "values": {"amount": 20}}


def test_values_named_in_also_are_replaced_yet_count():
    result = prepared("{ do = 'fill', columns = 'amount', method = 'mean', also = -1 }")
    assert values(result, "amount") == [10, 13, 30, 13]


def test_a_fixed_value_fills_text_and_numbers():
    result = prepared(
        "{ do = 'fill', columns = 'office', value = 'Other' }",
        "{ do = 'fill', columns = 'amount', value = 0 }",
    )
    assert values(result, "Office")[3] == "Other"
    assert values(result, "amount") == [10, 0, 30, -1]


def test_rows_with_too_many_gaps_go_and_the_rest_take_their_own_median():
    rows = table("a,b,c,d\n1,2,9,\n,,,4\n5,,,8\n")
    columns = "columns = ['a', 'b', 'c', 'd']"
    result = prepared(
        f"{{ do = 'drop-gaps', {columns}, most = 2 }}",
        f"{{ do = 'fill', {columns}, method = 'row-median' }}",
        rows=rows,
    )
    assert result.table.to_numpy().tolist() == [[1, 2, 9, 2], [5, 6.5, 6.5, 8]]
    assert [(step.rows_before, step.rows_after) for step in result.steps] == [(3, 2), (2, 2)]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("standard", [(x - 4) / statistics.stdev([1, 3, 8]) for x in (1, 3, 8)]),
        ("max", [1 / 8, 3 / 8, 1]),
        ("range", [0, 2 / 7, 1]),
        ("log", [0.693147, 1.386294, 2.197225]),
    ],
)
def test_scaling(method, expected):
    step = f"{{ do = 'scale', columns = 'x', method = '{method}', times = 10, suffix = '_s' }}"
    result = prepared(step, rows=table("x\n1\n3\n8\n"))
    assert values(result, "x") == [1, 3, 8]
    assert values(result, "x_s") == pytest.approx([10 * x for x in expected])


def test_extracted_codes_keep_their_zeros_and_misses_are_counted():
    rows = table('id,address\n1,"12345 Elm St, Adjuntas, PR 00601"\n2,unknown\n3,\n')
    result = prepared(
        r"{ do = 'extract', column = 'address', pattern = '(\d{5})$', into = 'zip' }", rows=rows
    )
    assert values(result, "zip") == ["00601", None, None]
    assert result.steps[0].figures == {"unmatched": 1}


def test_columns_are_chosen_and_renamed():
    result = prepared(
        "{ do = 'select', columns = ['office', 'id'] }", "{ do = 'rename', columns = { ID = 'n' } }"
    )
    assert list(result.table.columns) == ["Office", "n"]


def test_a_function_gets_copies_and_its_index_becomes_columns():
    areas = table(AREAS)

    def totals(rows, areas, factor):
        areas["income"] = 0
        return rows.groupby("zip")[["amount"]].sum() * factor

    step = "{ do = 'python', function = 'f.py:totals', tables = 'areas', options = { factor = 2 } }"
    result = prepared(step, function=totals, areas=areas)
    assert json_rows(result.table)[0] == {"zip": 60601, "amount": 80}
    assert areas["income"].tolist() == [50, 70, 90]


def test_a_functions_row_labels_are_never_dropped():
    step = "{ do = 'python', function = 'f.py:f' }"
    totals = prepared(step, function=lambda rows: rows[["id", "amount"]].sum().to_frame("total"))
    assert json_rows(totals.table) == [{"label": "id", "total": 10}, {"label": "amount", "total": 39}]
    with pytest.raises(InputError, match="both an index and a column named 'zip'"):
        prepared(step, function=lambda rows: rows.groupby("zip").agg(zip=("zip", "count")))


def test_the_mean_of_a_blank_column_is_a_gap():
    rows = table("a,b,c\nx,,1\nx,,2\n", b="text")
    assert values(prepared("{ do = 'group', by = 'a', mean = 'b' }", rows=rows), "mean_b") == [None]


cell = st.none() | st.integers(0, 3)
triples = st.lists(st.tuples(cell, cell, cell), min_size=1, max_size=25)


def frame(rows, columns):
    cells = pd.DataFrame(rows, columns=columns, dtype=object)
    return typed(cells, CellOptions(types=dict.fromkeys(columns, "integer")), infer=False)


def by_sql(query, **tables):
    connection = sqlite3.connect(":memory:")
    for name, rows in tables.items():
        connection.execute(f"create table {name} (a, b, c)")
        connection.executemany(f"insert into {name} values (?, ?, ?)", rows)
    return connection.execute(query).fetchall()


def tuples(result):
    return [tuple(row.values()) for row in json_rows(result.table)]


@given(triples)
def test_groups_are_those_of_sql(rows):
    step = "{ do = 'group', by = 'a', sum = 'b', mean = 'b', max = 'c', distinct = 'c' }"
    query = """select a, count(*), sum(b), avg(b), max(c), count(distinct c)
        from t group by a order by a nulls last"""
    assert tuples(prepared(step, rows=frame(rows, [*"abc"]))) == by_sql(query, t=rows)


@given(triples)
def test_the_latest_rows_are_those_of_sql(rows):
    query = """select a, b, c from (select rowid, *, row_number() over
        (partition by a order by b desc nulls last, rowid desc) place from t)
        where place = 1 or a is null order by rowid"""
    result = prepared("{ do = 'latest', key = 'a', by = 'b' }", rows=frame(rows, [*"abc"]))
    assert tuples(result) == by_sql(query, t=rows)


@given(triples, triples)
def test_a_join_is_sqls_left_join_or_is_refused_where_that_multiplies(left, right):
    left, right = [(9, 9, 0), *left], [(9, 9, 1), *right]
    expected = by_sql("select l.*, r.c from l left join r using (a, b) order by l.rowid", l=left, r=right)
    tables = {"rows": frame(left, [*"abc"]), "other": frame(right, [*"abd"])}
    if len(expected) > len(left):
        with pytest.raises(InputError, match="multiply"):
            prepared("{ do = 'join', table = 'other', on = ['a', 'b'] }", **tables)
    else:
        assert tuples(prepared("{ do = 'join', table = 'other', on = ['a', 'b'] }", **tables)) == expected


def test_a_column_that_most_rows_lack_is_not_made_up_from_the_others():
    rows = pd.DataFrame({"a": range(30), "b": range(30), "c": [1.0] * 5 + [None] * 25})
    with pytest.raises(InputError, match="Most rows lack c"):
        prepared("{ do = 'fill', columns = 'a,b,c', method = 'row-median' }", rows=rows)


def test_a_column_is_numbers_as_soon_as_its_stray_words_are_gone():
    rows = pd.DataFrame({"town": [*"aabb"], "jobs": ["9", "10", "11", "Up to 300"]})
    rows.attrs = {"doubts": {"jobs": "Declare its type."}, "reading": {"jobs": {}}}
    steps = [
        {"do": "filter", "column": "jobs", "excludes": "Up to 300"},
        {"do": "gaps", "columns": "jobs", "codes": "unknown"},
        {"do": "group", "by": "town", "sum": "jobs"},
    ]
    assert prepare({"source": "t", "steps": steps}, {"t": rows}).table["sum_jobs"].tolist() == [19, 11]
