import pandas as pd
import pytest

from civicflow.errors import InputError
from civicflow.tables.options import ReadOptions
from civicflow.tables.read import read_table
from civicflow.tables.sql import query, tables_read

GIFTS = pd.DataFrame({"donor": ["Ann", "Bo", "Ann"], "amount": [5, 7, 11]})


def test_a_query_groups_and_binds_its_parameters():
    sql = "select donor, sum(amount) as amount from gifts where donor <> $not group by 1"
    assert query(sql, {"gifts": GIFTS}, {"not": "x' or ''='"}).to_dict("list") == {
        "donor": ["Ann", "Bo"],
        "amount": [16, 7],
    }


def test_a_query_reaches_no_file(tmp_path):
    (file := tmp_path / "rows.csv").write_text("n\n1\n")
    for sql in (f"select * from '{file}'", f"copy gifts to '{tmp_path}/out.csv'", "select 1; select 2"):
        with pytest.raises(InputError):
            query(sql, {"gifts": GIFTS})
    assert [path.name for path in tmp_path.glob("*.csv")] == ["rows.csv"]


def test_the_tables_that_a_query_defines_are_not_among_those_that_it_reads():
    assert tables_read('with own as (from gifts) from own join "by year" using (donor)') == [
        "gifts",
        "by year",
    ]


def test_a_division_by_zero_is_a_gap():
    assert query("select 1 / 0 as rate, 1 // 0 as whole", {}).isna().all(axis=None)


def test_a_time_falls_on_the_day_that_it_was_written_with():
    rows = read_table(
        b"id,paid\n1,2021-03-01T23:30:00-06:00\n", "a.csv", ReadOptions(types={"paid": "datetime"}), needed=[]
    )
    assert query("select day(paid) as day from t", {"t": rows})["day"].tolist() == [1]
