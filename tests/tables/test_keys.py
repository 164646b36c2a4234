from collections import Counter
from datetime import date

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from civicflow.tables.keys import find_duplicates, join_keys, key_of


def test_a_key_is_the_same_whatever_type_it_was_read_as():
    for values in [
        [pd.Series([12_000_000_000]), pd.Series([12e9]), pd.Series(["12000000000"])],
        [pd.Series([date(2024, 2, 29)], dtype=pd.ArrowDtype(pa.date32())), pd.to_datetime(["2024-02-29"])],
    ]:
        keys = {join_keys(pd.DataFrame({"id": column}))[0] for column in values}
        assert keys == {key_of([pd.Series(values[-1])[0]])}
    assert join_keys(pd.DataFrame({"zip": ["02134"]}))[0] != key_of([2134])


def test_the_parts_of_a_key_do_not_run_together_and_a_gap_joins_nothing():
    keys = join_keys(pd.DataFrame({"a": ["1", "12", "1\0", None], "b": ["23", "3", "23", "x"]}))
    assert (keys.nunique(), keys.isna().tolist()) == (3, [False, False, False, True])


@given(
    st.lists(st.tuples(st.sampled_from([None, "a", "b"]), st.sampled_from([None, "x"]), st.integers(0, 1)))
)
def test_duplicates_agree_with_counting_by_hand(rows):
    found = find_duplicates(pd.DataFrame(rows, columns=["id", "part", "n"]), ["id", "part"])
    blank = [n for n, row in enumerate(rows) if row[:2] == (None, None)]
    repeats = [n for n, row in enumerate(rows) if row in rows[:n] and n not in blank]
    distinct = [n for n in range(len(rows)) if n not in blank + repeats]
    uses = Counter(rows[n][:2] for n in distinct)
    clashes = [[n for n in distinct if rows[n][:2] == key] for key, count in uses.items() if count > 1]
    assert (list(found.blank), list(found.repeats)) == (blank, repeats)
    assert [list(group) for group in found.clashes] == clashes
