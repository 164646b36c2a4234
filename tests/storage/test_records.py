import sqlite3
from datetime import date, timedelta

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.storage import cells, records
from civicflow.storage.dataset import Part
from civicflow.storage.records import read
from civicflow.tables.columns import column_type
from civicflow.tables.keys import as_text
from civicflow.tables.read import read_file, read_table


def counts(load):
    return load.rows, load.added, load.changed, load.removed


def rows_of(db, load):
    return [
        tuple(None if pd.isna(v) else v for v in row) for row in read(db, load.id).itertuples(index=False)
    ]


def days(*values):
    return pd.Series(values, dtype=pd.ArrowDtype(pa.date32()))


def test_a_record_is_added_changed_removed_and_comes_back(db, store, sql):
    done = [
        store({"id": [1, 2], "score": [10, 20]}),
        store({"id": [1, 2], "score": [11, 20]}),
        store({"id": [2], "score": [20]}),
        store({"id": [1, 2], "score": [11, 20]}),
    ]
    assert [counts(load) for load in done] == [(2, 2, 0, 0), (2, 0, 1, 0), (1, 0, 0, 1), (2, 1, 0, 0)]
    assert sql("SELECT c1, c2, valid_from, valid_to FROM versions_1 ORDER BY id") == [
        (1, 10, 1, 2),
        (2, 20, 1, None),
        (1, 11, 2, 3),
        (1, 11, 4, None),
    ]


def test_unchanged_rows_write_nothing_and_keep_their_first_page(store, sql):
    rows = {"id": [1, 2], "name": ["a", "b"]}
    first = store(rows, evidence={"page": [7, None]})
    written = sql("SELECT * FROM versions_1"), sql("SELECT digest FROM blobs")
    again = store(rows, evidence={"page": [8, 9]})
    assert (sql("SELECT * FROM versions_1"), sql("SELECT digest FROM blobs")) == written
    assert sql("SELECT page FROM versions_1 ORDER BY id") == [(7,), (None,)]
    assert (counts(again), again.digest) == ((2, 0, 0, 0), first.digest)


def test_the_digest_follows_values_order_names_and_types_but_not_the_history(store):
    tables = [
        {"id": [1, 2], "n": [5, 6]},
        {"id": [1, 2], "n": [5, 7]},
        {"id": [2, 1], "n": [6, 5]},
        {"id": [1, 2], "N": [5, 6]},
        {"id": [1, 2], "n": [5.0, 6.0]},
        {"n": [5, 6], "id": [1, 2]},
    ]
    digests = [store(rows).digest for rows in tables]
    assert len(set(digests)) == len(tables)
    assert store(tables[0]).digest == store(tables[0], source="other").digest == digests[0]


def test_fingerprints_do_not_drift_with_the_libraries():
    """They are stored: if a cell came to read otherwise, every record would seem to have changed."""
    numbers = pa.array([5.0, 0.1, -2.5, 12e9, 12345678901.5, 1e-7, 1e300, float("inf")])
    spelled = ["5", "0.1", "-2.5", "12000000000", "1.23456789015e+10", "1e-7", "1e+300", "inf"]
    assert as_text(numbers).tolist() == spelled
    # printf '\0%s%s' "$(printf id | sha256sum | cut -c1-8)" 5 | sha256sum
    assert cells.fingerprints(pa.table({"ID": [5]}))[0].as_py().hex() == "ed9889974f90c9eeca33dc232863a0cb"


def test_a_value_moving_to_the_next_column_is_a_change(store):
    store({"id": [1, 2], "a": ["x", "xy"], "b": [None, "z"]})
    assert store({"id": [1, 2], "a": [None, "x"], "b": ["x", "yz"]}).changed == 2


def test_a_type_that_flips_changes_only_the_rows_that_differ(db, store, sql):
    big = 12_000_000_000
    integers = store({"id": [1, 2, 3], "n": [5, big, 7]})
    numbers = store({"id": [1, 2, 3], "n": [5.0, big, 7.5]})
    assert sql("SELECT sum(n) FROM city__places") == [(big + 12.5,)]
    texts = store({"id": ["1", "2", "3"], "n": ["5", str(big), "closed"]})
    assert (numbers.changed, texts.changed, texts.added) == (1, 1, 0)
    assert [str(read(db, load.id).n.dtype) for load in (integers, numbers, texts)] == [
        "Int64",
        "float64",
        "str",
    ]
    assert rows_of(db, integers) == [(1, 5), (2, big), (3, 7)]
    assert sql("SELECT n FROM city__places ORDER BY id") == [("5",), (str(big),), ("closed",)]


@pytest.mark.parametrize(
    ("old", "new", "both"),
    [
        (5.5, 6, [5.5, 6.0]),
        (2**53 + 1, 0.5, ["9007199254740993", "0.5"]),
        ("00601", 60601, ["00601", "60601"]),
        (True, 1, ["true", "1"]),
        (7, None, [7, None]),
    ],
)
def test_years_of_different_types_share_one_that_loses_nothing(db, store, old, new, both):
    store({"id": [1], "value": [old]})
    assert [value for _, value in rows_of(db, store({"id": [2], "value": [new]}, covers="additions"))] == both


def test_a_header_in_another_case_or_place_is_the_same_column(db, store):
    store({"id": [1], "School Name": ["a"]})
    again = store({"school_name ": ["a"], "ID": [1]})
    assert counts(again) == (1, 0, 0, 0)
    assert list(read(db, again.id)) == ["school_name ", "ID"]


def test_columns_may_come_and_go(db, store):
    first = store({"id": [1, 2], "old": ["a", None]})
    second = store({"id": [1, 2], "new": [None, None]})
    assert second.changed == 1
    assert rows_of(db, first) == [(1, "a"), (2, None)]
    assert list(read(db, second.id)) == ["id", "new"]


def test_a_column_that_only_another_year_has_stays(db, store):
    store({"id": [1], "old": ["a"]})
    assert rows_of(db, store({"id": [2], "new": ["b"]}, covers="additions")) == [
        (1, None, "a"),
        (2, "b", None),
    ]


def test_a_source_with_no_key_keeps_its_duplicate_rows(db, store):
    store({"n": [1, 1, 1, 2]}, key=None)
    fewer = store({"n": [1, 3, 1]}, key=None)
    assert counts(fewer) == (3, 1, 0, 2)
    assert rows_of(db, fewer) == [(1,), (3,), (1,)]
    assert counts(store({"n": [1, 1, 1]}, key=None, covers="additions")) == (4, 1, 0, 0)


def test_a_study_may_change_its_key(store):
    rows = {"id": [1, 2], "year": [2018, 2018], "n": [5, 6]}
    store(rows, key=None)
    assert counts(store(rows, key=["id"])) == (2, 0, 0, 0)
    assert counts(store(rows | {"n": [5, 7]}, key=["year", "id"])) == (2, 0, 1, 0)


def test_compound_keys_do_not_run_together(store):
    assert store({"a": ["1", "12", "1\0"], "b": ["23", "3", "23"]}, key=["a", "b"]).rows == 3


def test_an_origin_never_touches_another(db, store, sql):
    store({"id": [1, 2], "n": [5, 6]})
    assert counts(store({"id": [1], "n": [0]}, origin="/data/part.csv")) == (1, 1, 0, 0)
    assert sql("SELECT * FROM city__places ORDER BY id") == [(1, 5), (2, 6)]
    assert sql("SELECT * FROM city__places__input") == [(1, 0)]


def test_a_run_for_one_year_retires_no_other_and_moves_no_row(db, store):
    def year(number, ids):
        rows = {"id": pd.Series(ids, dtype="Int64"), "year": number}
        return store(rows, key=["id", "year"], covers=Part(column="Year", values=str(number)))

    year(2018, [1, 2])
    both = year(2019, [1])
    assert year(2018, [1, 2]).digest == both.digest
    assert rows_of(db, year(2018, [3, 4, 2])) == [(3, 2018), (4, 2018), (2, 2018), (1, 2019)]
    assert rows_of(db, year(2018, [])) == [(1, 2019)]


def test_a_year_that_left_the_site_stays(db, store):
    how = {"key": ["id", "year"], "covers": Part(column="year")}
    store({"id": [1, 1, 2], "year": [2020, 2021, 2021]}, **how)
    later = store({"id": [1, 1], "year": [2021, 2022]}, **how)
    assert rows_of(db, later) == [(1, 2020), (1, 2021), (1, 2022)]


def test_one_year_may_not_overwrite_another_under_a_key_that_lacks_the_year(store):
    store({"id": [1], "year": [2018], "n": [1]})
    assert store({"id": [1], "year": [2018], "n": [2]}, covers=Part(column="year", values=2019)).changed == 1
    with pytest.raises(InputError, match="Add 'year' to `key`"):
        store({"id": [1], "year": [2019], "n": [2]}, covers=Part(column="year", values=2019))


def test_a_window_retires_only_its_own_days(db, store):
    filed = pd.to_datetime(
        ["2024-01-31 23:59", "2024-02-01 00:00", "2024-02-29 23:59", "2024-03-01 00:00", None]
    )
    store({"id": [1, 2, 3, 4, 5], "filed": filed})
    february = Part.checked({"column": "filed", "from": "2024-02-01", "to": "2024-02-29"})
    assert list(read(db, store({}, covers=february).id).id) == [1, 4, 5]


def test_a_moving_window_ends_today(db, store):
    store({"id": [0, 1, 9], "filed": days(*(date.today() - timedelta(n) for n in (0, 1, 9)))})
    assert list(read(db, store({}, covers=Part(column="filed", last_days=5)).id).id) == [9]


def test_coverage_that_does_not_fit_the_rows_is_refused_at_the_first_load(store):
    with pytest.raises(InputError, match="Declare its type as date"):
        store({"id": [1], "filed": ["03/04/2024"]}, covers=Part(column="filed", last_days=5))
    with pytest.raises(InputError, match="Did you mean 'filed'"):
        store({"id": [1], "filed": ["x"]}, covers=Part(column="filled"))
    with pytest.raises(InputError, match="give only one of"):
        Part.checked({"column": "filed", "values": [1], "last_days": 3})


def test_a_stale_record_is_marked_until_its_details_are_back_and_that_is_no_change(db, store):
    rows, stale = {"id": [1, 2], "n": [5, 6]}, {"stale": [False, True]}
    first = store(rows, at="2026-03-01T12:00Z")
    marked = store(rows, evidence=stale, at="2026-03-02T12:00Z")
    changed = store(rows | {"n": [5, 7]}, evidence=stale)
    assert (marked.changes, marked.digest == first.digest) == (0, False)
    assert rows_of(db, changed) == [(1, 5, None), (2, 7, "since 2026-03-02")]
    assert rows_of(db, store({"id": [3], "n": [0]}, covers="additions"))[1] == (2, 7, "since 2026-03-02")
    assert list(read(db, store(rows).id)) == list(read(db, first.id)) == ["id", "n"]


def test_an_ignored_column_makes_no_version_and_still_reads_as_it_did_on_each_day(db, store, sql):
    days = [{"id": [1, 2], "n": [5, n], "Updated": [f"{day} May"] * 2} for day, n in enumerate([6, 6, 6, 7])]
    done = [store(rows, ignore=["updated"] if day > 1 else []) for day, rows in enumerate(days)]
    assert [load.changed for load in done] == [0, 2, 0, 1]
    assert [read(db, load.id).to_dict("list") for load in done] == days
    assert sql("SELECT count(*) FROM versions_1") == [(5,)]
    assert sql('SELECT DISTINCT "Updated" FROM city__places') == [("3 May",)]


@pytest.mark.parametrize(
    ("cells", "word"),
    [
        (["03/24/2024", "04/01/2024", "N/A"], "pending"),
        (["24.03.2024", "01.04.2024", ""], "pending"),
        (['"$1,200.50"', "$80.00", "-"], "TBA"),
        (["TRUE", "FALSE", ""], "maybe"),
        (["2024-03-24T09:30-05:00", "2024-04-01T17:00-05:00", ""], "soon"),
    ],
)
def test_one_word_in_a_typed_column_changes_no_other_record(db, store, cells, word):
    def day(last):
        lines = [f"{n},{cell}" for n, cell in enumerate([*cells, last])]
        return read_table("\n".join(["id,value", *lines]).encode(), "a.csv", needed=[])

    tables = [day(cells[0]), day(word), day(word), day(cells[0])]
    assert [column_type(table["value"]) == "text" for table in tables] == [False, True, True, False]
    done = [store(table) for table in tables]
    assert [load.changed for load in done] == [0, 1, 0, 1]
    for load, table in zip(done, tables, strict=True):
        pd.testing.assert_frame_equal(read(db, load.id), table)


def test_rows_with_a_blank_key_are_never_taken_for_one_record(store):
    store({"id": ["a", None], "n": [1, 2]})
    assert counts(store({"id": ["a", None], "n": [1, 3]})) == (2, 1, 0, 1)


def test_a_window_counts_a_time_by_the_day_that_the_site_wrote(db, store):
    store(read_table(b"id,filed\n1,2021-01-04T17:30-07:00\n2,2021-01-05T09:00-07:00", "a.csv", needed=[]))
    fourth = Part.checked({"column": "filed", "from": "2021-01-04", "to": "2021-01-04"})
    assert list(read(db, store({}, covers=fourth).id).id) == [2]


def test_a_load_that_fails_at_its_last_step_leaves_no_trace(db, store, sql, monkeypatch):
    first = store({"id": [1, 2], "n": [5, 6]})
    stored = [sql(f"SELECT * FROM {table}") for table in ("versions_1", "loads", "datasets", "city__places")]
    show = records.show_in_view
    monkeypatch.setattr(records, "show_in_view", lambda *arguments: (show(*arguments), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        store({"id": [1, 3], "n": [5.0, 0.5], "more": ["a", "b"]})
    assert [sql(f"SELECT * FROM {t}") for t in ("versions_1", "loads", "datasets", "city__places")] == stored
    assert rows_of(db, first) == [(1, 5), (2, 6)]


def test_wide_rows_are_stored_under_a_low_limit_of_variables(db, store):
    if db.dialect.name == "sqlite":
        sa.event.listen(db, "checkout", lambda c, *_: c.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 99))
    rows = pd.DataFrame(
        {"id": range(1200)} | {f"q{n}": range(n, n + 1200) for n in range(150)}, dtype="Int64"
    )
    store(rows)
    rows.loc[::2, "q149"] = 0
    pd.testing.assert_frame_equal(read(db, store(rows).id), rows)


def test_the_widths_that_the_manual_promises_fit_and_a_wider_row_gets_a_remedy(db, store):
    assert store({f"q{n}": ["x" * 23] for n in range(330)}, key=None, source="texts").rows == 1
    assert store({f"q{n}": [0.5] for n in range(990)}, key=None, source="numbers").rows == 1
    if db.dialect.name == "postgresql":
        with pytest.raises(InputError, match="or use SQLite"):
            store({f"q{n}": ["x" * 23] for n in range(400)}, key=None, source="texts")


def test_more_columns_than_the_limit_are_refused(store):
    with pytest.raises(InputError, match="1,501 columns"):
        store({f"q{n}": [n] for n in range(1501)}, key=None)


def test_loads_larger_than_a_batch_read_back_in_order(db, store, monkeypatch):
    monkeypatch.setattr(cells, "ROWS_AT_ONCE", 7)
    rows = pd.DataFrame({"id": range(100), "n": range(100)}, dtype="Int64")
    store(rows)
    for step in (10, 3, 1):
        rows = rows.sample(frac=0.9, random_state=step, ignore_index=True)
        rows.loc[::step, "n"] += 1
        pd.testing.assert_frame_equal(read(db, store(rows).id), rows)


def test_a_nul_is_the_same_value_in_both_databases(db, store, sql):
    assert rows_of(db, store({"id": ["a\0b", "a␀b"]})) == [("a\0b",), ("a␀b",)]
    assert ("a␀b",) in sql("SELECT id FROM city__places")


def test_long_and_odd_column_names_are_kept_apart_and_shown_as_written(db, store, sql):
    long = "Мэдүүлэг гаргагчийн болон гэр бүлийн гишүүдийн орлого "
    names = [long + "2020", long + "2021", 'a "b"; --', "50% :x ?", "valid_to", "c1", "Нэр"]
    loaded = store({name: [n] for n, name in enumerate(names)}, key=None)
    assert list(read(db, loaded.id)) == names
    shown = pd.read_sql("SELECT * FROM city__places", db)
    assert shown.values.tolist() == [list(range(len(names)))]
    assert shown.columns.is_unique
    assert list(shown)[2:] == names[2:]
    assert list(shown)[:2] == names[:2] or db.dialect.name == "postgresql"


def test_the_view_has_real_column_types(db, store, sql):
    row = {"id": [1], "n": [0.5], "name": ["a"], "open": [True], "day": days(date(2024, 2, 29))}
    store(row | {"at": pd.to_datetime(["2024-02-29 12:00"])})
    types = [column["type"].python_type.__name__ for column in sa.inspect(db).get_columns("city__places")]
    assert types == ["int", "float", "str", "bool", "date", "datetime"]
    assert sql("SELECT id FROM city__places WHERE open AND day > '2024-02-28' AND at < '2024-02-29 13:00'")


def test_views_whose_names_would_clash_are_numbered(store, sql):
    sql("CREATE TABLE city__a_b (mine INTEGER)")
    store({"id": [1]}, source="a-b")
    store({"id": [2]}, source="A_B")
    assert (sql("SELECT * FROM city__a_b_2"), sql("SELECT * FROM city__a_b_3")) == ([(1,)], [(2,)])


def test_a_users_own_view_outlives_new_rows_and_new_columns_and_is_never_dropped(db, store, sql):
    store({"id": [1]})
    sql("CREATE VIEW mine AS SELECT id FROM city__places")
    store({"id": [2], "n": [5]})
    assert sql("SELECT * FROM mine") == [(2,)]
    if db.dialect.name == "postgresql":
        with pytest.raises(CivicflowError, match="drop your own views"):
            store({"id": [2], "n": [5.5]})


def test_the_real_tables_come_back_as_they_were_read(db, store, real_data):
    for path in sorted(real_data.glob("*/*.csv")):
        rows = read_file(path)
        pd.testing.assert_frame_equal(
            read(db, store(rows, source=path.stem, key=None).id), rows, check_exact=True
        )
