import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.steps import preparation

TABLES = {
    "pay": pd.DataFrame({"town": [*"aabc", None], "year": [1, 2, 2, 2, 2], "amount": [10, 20, 40, 25, 5]}),
    "towns": pd.DataFrame({"town": [*"abz"], "state": [*"XYY"], "people": [100, 200, 700]}),
    "twice": pd.DataFrame({"town": [*"abbc"], "since": [0, 0, 2, 0]}),
    "states": pd.DataFrame({"state": ["X"]}),
}
LOST = (
    "2 of the 5 rows of pay found no match in the table towns, and were dropped: c and a blank. They hold 30%"
)
UNUSED = (
    "1 of the 3 rows in the table towns matched nothing, and is not counted: z. It holds 70% of the people"
)
KEPT = "2 of the 5 rows of pay found no match in the table towns, and were kept, with gaps"


def section(sql, tables=TABLES, **parameters):
    step = preparation({"sql": {"text": sql, "parameters": parameters}}, tables)
    return step.section(step.run())


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("from pay join towns using (town)", [LOST, UNUSED]),
        ("from pay natural join towns", [LOST, UNUSED]),
        ("select 1 from pay p join towns t on lower(p.town) = t.town", [LOST, UNUSED]),
        ("select 1 from pay, towns where pay.town = towns.town and amount < people / 9", [LOST, UNUSED]),
        ("with pay as (from pay join towns using (town)) from (from pay) union all from pay", [LOST, UNUSED]),
        ("with p as (from pay join towns using (town)) pivot p on year using sum(amount)", [LOST, UNUSED]),
        ("from pay left join towns using (town)", [KEPT, UNUSED]),
        ("from towns right join pay using (town)", [KEPT, UNUSED]),
        ("from pay full join towns using (town)", [KEPT, "matched nothing, and is kept, with gaps: z"]),
        ("from pay left join towns using (town) where state = 'X'", [LOST]),
        ("from pay join towns using (town) where year = $year and people < 500", []),
        ("from towns left join pay using (town) where amount is null", []),
        (
            "select 1 from pay p, towns t, states s where p.town = t.town and t.state = s.state",
            [LOST, UNUSED, "1 of the 3 rows of pay and towns found no match in the table states"],
        ),
        ("from pay semi join towns using (town)", []),
        ("from pay, states, unnest([1, 2])", []),
        ("select 1 from pay p asof join twice t on p.town = t.town and year >= since where amount > 5", []),
        ("select 1 from pay p join twice t on p.town = t.town and since = 0 where amount > 5", []),
        (
            "select sum(amount) from pay join twice using (town) where amount > 5",
            ["1 of the 4 rows of pay matched several rows of twice, and became 2 rows: b", "adds up"],
        ),
        ("select people.sum() from pay join towns using (town)", [LOST, UNUSED, "averages people after"]),
        ("select t.people.avg() from pay join towns t using (town)", [LOST, UNUSED, "averages people after"]),
        (
            "select sum(people) from pay join towns using (town)",
            [LOST, UNUSED, "averages people after a join"],
        ),
        (
            "from pay join towns using (town) join states using (state)",
            [LOST, UNUSED, "1 of the 3 rows of pay and towns found no match in the table states"],
        ),
        (
            "select coalesce(since, 0) from towns left join (from twice where since > 0) t using (town)",
            ["2 of the 3 rows of towns have no row in t, so the query's value for a gap stands in."],
        ),
        (
            "select 1 from pay p join (from towns t where t.town = p.town) x on x.people > p.amount",
            ["not be checked"],
        ),
    ],
)
def test_a_join_in_a_query_says_what_it_loses_or_repeats(sql, expected):
    told = section(sql, year=1).cautions
    assert len(told) == len(expected) and all(map(str.__contains__, told, expected)), told


@pytest.mark.parametrize("part", ["_selects", "JoinCheck"])
def test_a_fault_in_the_check_of_joins_does_not_fail_the_query(monkeypatch, part):
    monkeypatch.setattr(f"civicflow.preparation.query_joins.{part}", None)
    [told] = section("from pay join towns using (town)").cautions
    assert "could not be checked" in told


def test_the_public_version_counts_the_lost_rows_and_names_none():
    tables = {"a": pd.DataFrame({"who": ["Ann", "Bob"]}), "b": pd.DataFrame({"who": ["Ann"]})}
    public = section("from a join b using (who)", tables).public
    assert (
        "1 of the 2 rows" in public.cautions[0]
        and "Bob" not in repr(public) + public.blocks[0].table.to_csv()
    )


@settings(max_examples=10, deadline=None)
@given(*[st.lists(st.none() | st.integers(0, 5), max_size=8)] * 2, st.sampled_from(["=", "<"]))
def test_the_counts_are_those_of_sqlite(ours, theirs, sign):
    tables = {
        name: pd.DataFrame({"k": pd.array(keys, "Int64")}) for name, keys in (("a", ours), ("b", theirs))
    }
    [join] = section(f"select 1 from a join b on a.k {sign} b.k", tables).figures["steps"][0]["figures"][
        "joins"
    ]
    with closing(sqlite3.connect(":memory:")) as db:
        for name, table in tables.items():
            table.to_sql(name, db)
        a, b = (
            [n for (n,) in db.execute(f"select (select count(*) from {y} where a.k {sign} b.k) from {x}")]
            for x, y in ("ab", "ba")
        )
    several = [n for n in a if n > 1]
    expected = {
        "unmatched": a.count(0),
        "unused": b.count(0),
        "repeated": len(several),
        "copies": sum(several),
    }
    assert {name: join[name] for name in expected} == expected
