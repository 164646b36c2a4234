"""After any sequence of loads, the rows as of each load are exactly what was loaded."""

import itertools
from collections import Counter
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from civicflow.storage import cells, matching
from civicflow.storage.batch import Batch
from civicflow.storage.database import writing
from civicflow.storage.dataset import Dataset, Part
from civicflow.storage.fingerprint_cache import HashedRows
from civicflow.storage.loads import loads, states
from civicflow.storage.records import insert, load, read, register
from civicflow.tables.keys import TEXT, row_hashes

shares_the_database = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
numbers = itertools.count()

# Each type has a few values that read as another type's do, so that rows outlive a change of type.
MIDNIGHT = datetime(2020, 1, 1)
VALUES = {
    "str": st.sampled_from(["5", "", "2020-01-01", "a\0b", "␀", "␛0", '"\\.\n', "\r", "NaN"]) | st.text(),
    "Int64": st.sampled_from([5, 12_000_000_000]) | st.integers(-(2**63), 2**63 - 1),
    "float64": st.sampled_from([5.0, 12e9, 0.1]) | st.floats(allow_nan=False),
    "boolean": st.booleans(),
    pd.ArrowDtype(pa.date32()): st.just(MIDNIGHT.date()) | st.dates(),
    "datetime64[us]": st.just(MIDNIGHT) | st.datetimes(),
    "datetime64[us, UTC]": st.datetimes(timezones=st.just(UTC)),
}


@st.composite
def collections(draw):
    key = draw(st.sampled_from([["id"], []]))
    ids = draw(st.lists(st.integers(0, 4), max_size=5, unique=bool(key)))
    columns = {"id": pd.Series(ids, dtype=draw(st.sampled_from(["Int64", "float64"])))}
    for name in draw(st.lists(st.sampled_from(["a", "B", "b", "Нэр"]), unique_by=str.lower)):
        dtype = draw(st.sampled_from(list(VALUES)))
        values = draw(st.lists(st.none() | VALUES[dtype], min_size=len(ids), max_size=len(ids)))
        columns[name] = pd.Series(values, dtype=dtype)
    return pd.DataFrame(columns), key


@shares_the_database
@given(st.lists(collections(), min_size=1, max_size=5))
def test_the_rows_as_of_each_load_are_exactly_what_was_loaded(db, sequence):
    dataset = Dataset("any", f"source{next(numbers)}")
    batches = [Batch.of(rows, key=key, run=1) for rows, key in sequence]
    done = [load(db, dataset, batch) for batch in batches]
    for loaded, batch, (rows, _) in zip(done, batches, sequence, strict=True):
        pd.testing.assert_frame_equal(read(db, loaded.id, batch.rows), rows, check_exact=True)
        pd.testing.assert_frame_equal(read(db, loaded.id), rows, check_exact=True)


@shares_the_database
@given(
    st.lists(
        st.tuples(
            st.sampled_from([2018, 2019, "additions", "everything"]),
            st.dictionaries(st.integers(0, 4), st.sampled_from([1, 2, 2.5, "x", date(2020, 1, 1), None])),
        ),
        max_size=6,
    )
)
def test_partial_loads_agree_with_a_dictionary_of_records(db, sequence):
    dataset, model, expected = Dataset("any", f"source{next(numbers)}"), {}, []
    for part, values in sequence:
        year = part if isinstance(part, int) else 2018
        if not all(isinstance(value, int | float | None) for value in values.values()):
            column = pd.Series([None if v is None else str(v) for v in values.values()], dtype="str")
        else:
            column = pd.Series(list(values.values()), dtype="float64" if 2.5 in values.values() else "Int64")
        rows = pd.DataFrame({"id": pd.Series(list(values), dtype="Int64"), "year": year, "value": column})
        covers = Part(column="year", values=[year]) if part == year else part
        loaded = load(db, dataset, Batch.of(rows, key=["id", "year"], covers=covers, run=1))

        before = model
        model = {k: v for k, v in before.items() if part not in ("everything", k[1])}
        model |= {(n, year): None if value is None else str(value) for n, value in values.items()}
        assert loaded.added == len(model.keys() - before.keys())
        assert loaded.removed == len(before.keys() - model.keys())
        assert loaded.changed == sum(model[k] != before[k] for k in model.keys() & before.keys())
        expected.append((loaded.id, model))

    for load_id, model in expected:
        found = Counter(
            ((row.id, row.year), None if pd.isna(row.value) else str(row.value).removesuffix(".0"))
            for row in read(db, load_id).itertuples()
        )
        assert found == Counter(model.items())


@shares_the_database
@given(
    st.lists(
        st.tuples(st.dictionaries(st.integers(0, 3), st.sampled_from(["1", "2", "x"])), st.booleans()),
        min_size=1,
        max_size=5,
    ),
    st.sampled_from([["id"], []]),
    st.sampled_from(["everything", "additions"]),
)
def test_loads_inserted_into_the_past_give_the_history_that_loading_in_order_gives(db, days, key, covers):
    key = key if covers == "everything" else ["id"]

    def batch(day):
        values = days[day][0]
        column = pd.Series(list(values.values()), dtype="str")
        rows = pd.DataFrame({"id": pd.Series(list(values), dtype="Int64"), "value": column, "seen": day})
        at = datetime(2020, 1, 1 + day, tzinfo=UTC)
        return Batch.of(rows, key=key, run=day, at=at, ignore=["seen"], covers=covers)

    # A feed's later loads hold its older records too, so there only the earliest days can be missing.
    late = [day for day, (_, is_late) in enumerate(days) if is_late]
    late = late if covers == "everything" else list(range(len(late)))
    in_order, mixed = (Dataset("any", f"source{next(numbers)}") for _ in range(2))
    for day in range(len(days)):
        for dataset in [in_order] if day in late else [in_order, mixed]:
            load(db, dataset, batch(day))
    number, _ = register(db, mixed)
    with writing(db, "test") as connection:
        insert(connection, number, map(batch, late))

    def history(dataset):
        number, view = register(db, dataset)
        with db.connect() as connection:
            done = {state.load: state.run for state in states(connection, loads.c.dataset == number)}
            counts = sa.select(*loads.c["run", "rows", "added", "changed", "removed"]).filter_by(
                dataset=number
            )
            spans = connection.exec_driver_sql(f"SELECT c1, c2, valid_from, valid_to FROM versions_{number}")
            return (
                [sorted(read(db, load).values.tolist()) for load in done],
                set(connection.execute(counts)),
                {(id, value, done[first], done.get(last)) for id, value, first, last in spans},
                sorted(connection.exec_driver_sql(f"SELECT * FROM {view}")),
            )

    assert history(mixed) == history(in_order)


@given(st.lists(st.sampled_from("abcdefgh")), st.lists(st.sampled_from("abcdefgh")))
def test_pairing_slice_by_slice_finds_as_many_equal_rows_as_counting_does(left, right):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "ROWS_AT_ONCE", 3)
        patch.setattr(matching, "SLACK", 1)
        ours, theirs = matching.pair(pa.array(left, pa.string()), pa.array(right, pa.string()))
    assert [left[n] for n in ours] == [right[n] for n in theirs]
    assert len(set(theirs)) == len(ours) == (Counter(left) & Counter(right)).total()


@given(collections(), st.data())
def test_cached_fingerprints_are_those_that_the_cells_give(collection, data):
    before = cells.to_arrow(collection[0])
    places = st.lists(st.integers(0, len(before) - 1), max_size=8) if len(before) else st.just([])
    after = before.take(pa.array(data.draw(places), pa.int64()))
    # One column's cells are reversed, so that old values meet in new rows.
    edited = data.draw(st.integers(0, before.num_columns - 1))
    after = pa.concat_tables([after, after.set_column(edited, after.field(edited), after[edited][::-1])])
    assert HashedRows().following(before).following(after).fingerprints.equals(cells.fingerprints(after))


def test_rows_that_differ_only_by_a_gap_a_sign_or_the_order_of_their_cells_have_different_quick_hashes():
    values = {
        "text": [None, "", "a", "a\0", "0"],
        "number": [None, 0.0, 1.0, -1.0],
        "flag": [None, False, True],
    }
    rows = list(itertools.product(*(own for own in values.values() for _ in range(2))))
    columns = [pa.array(column) for column in zip(*rows, strict=True)]
    table = pa.table([c.cast(TEXT) if c.type == pa.string() else c for c in columns], list("abcdef"))
    assert len(set(row_hashes(table))) == len(rows)
