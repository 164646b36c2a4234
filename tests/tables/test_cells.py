from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from civicflow.errors import InputError, MissingColumn
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, find_column, find_columns
from civicflow.tables.options import CellOptions


def scraped(records, infer=False, **options):
    return typed(pd.DataFrame(records, dtype=object), CellOptions(**options), infer=infer)


def test_scraped_text_stays_text_unless_a_type_is_declared(as_lists):
    records = [{"id": " 17 ", "fine": "$1,234", "paid": "Yes"}, {"id": "", "fine": "n/a", "paid": "no"}]
    frame = scraped(records, types={"Fine": "number", "paid": "boolean", "absent": "date"})
    assert as_lists(frame) == {"id": ["17", None], "fine": [1234, None], "paid": [True, False]}


def test_python_values_keep_their_types_beside_gaps(as_lists):
    values = {
        "integer": 2**60 + 1,
        "number": 1.234,
        "boolean": True,
        "date": date(2024, 2, 1),
        "datetime": datetime(2024, 2, 1, 9, tzinfo=UTC),
        "text": "007",
    }
    frame = scraped([values, {}], decimal=",")
    assert as_lists(frame) == {name: [value, None] for name, value in values.items()}
    assert [column_type(frame[name]) for name in frame] == list(values)


@pytest.mark.parametrize("infer", [False, True])
def test_a_word_among_real_numbers_is_refused_by_the_label_of_its_row(infer):
    frame = pd.DataFrame({"n": [1, 2.5, "few"]}, index=pd.Index(["/a", "/b", "/c"], name="page"))
    with pytest.raises(InputError, match="page /c, column 'n': 'few'"):
        typed(frame, CellOptions(), infer=infer)


def test_a_declared_type_converts_values_of_another(as_lists):
    frame = pd.DataFrame(
        {"zip": [60622.0, None], "n": [3.0, -1.0], "open": [1, 0], "day": [20240131, 20240201]}
    )
    types = {"zip": "text", "n": "integer", "open": "boolean", "day": "date"}
    assert as_lists(typed(frame, CellOptions(types=types, gaps="-1"), infer=False)) == {
        "zip": ["60622", None],
        "n": [3, None],
        "open": [True, False],
        "day": [date(2024, 1, 31), date(2024, 2, 1)],
    }
    with pytest.raises(InputError, match="row 1, column 'n': '3' is neither true nor false"):
        typed(frame, CellOptions(types={"n": "boolean"}), infer=False)


@pytest.mark.parametrize("kind", ["text", "integer", "number", "boolean", "date", "datetime"])
@pytest.mark.parametrize("cells", [[], [None, ""]])
def test_a_column_with_no_values_has_its_declared_type(kind, cells):
    assert column_type(scraped({"x": cells}, types={"x": kind})["x"]) == kind


def test_a_users_frame_comes_out_in_the_six_types_with_its_index(as_lists):
    frame = pd.DataFrame(
        {
            0: np.array([1, 2], "uint8"),
            "small": np.array([0.5, np.nan], "float32"),
            "kind": pd.Categorical(["a", None]),
            "money": [Decimal("1.250"), None],
            "when": pd.to_datetime(["2024-01-01 12:00", None]).tz_localize("Asia/Ulaanbaatar").as_unit("ns"),
            "sparse": pd.arrays.SparseArray([0, 4]),
            "took": pd.to_timedelta([1, None], "D"),
        },
        index=["p", "q"],
    )
    result = typed(frame, CellOptions(), infer=False)
    assert list(result.index) == ["p", "q"]
    assert as_lists(result) == {
        "0": [1, 2],
        "small": [0.5, None],
        "kind": ["a", None],
        "money": [1.25, None],
        "when": [datetime(2024, 1, 1, 4, tzinfo=UTC), None],
        "sparse": [0, 4],
        "took": ["1 days 00:00:00", None],
    }
    assert result.dtypes.astype(str).tolist()[:5] == [
        "Int64",
        "float64",
        "str",
        "float64",
        "datetime64[us, UTC]",
    ]
    pd.testing.assert_frame_equal(typed(result, CellOptions(), infer=False), result)
    result.iloc[0] = result.iloc[1]
    assert frame.loc["p", 0] == 1


def test_a_header_that_changes_between_pages_is_one_column(as_lists):
    assert as_lists(scraped([{"Full name": "a"}, {"full_name ": "b"}])) == {"Full name": ["a", "b"]}


def test_a_column_is_found_whatever_its_case_and_spaces():
    columns = ["Median Income", "НЭР", "q1_1", "q11"]
    assert find_columns(columns, ["median_income", "MedianIncome", " нэр", "Q11"]) == [
        "Median Income",
        "Median Income",
        "НЭР",
        "q11",
    ]
    with pytest.raises(MissingColumn, match="Did you mean 'Median Income'"):
        find_column(columns, "median incme")


def test_a_column_that_is_not_needed_stays_text_and_keeps_its_doubt():
    frame = typed(pd.DataFrame({"day": ["01/02/2024"], "n": ["1"]}), CellOptions(), infer=True, needed=[])
    assert list(frame.attrs["doubts"]) == ["day"]
    assert "date_format" in frame.attrs["doubts"]["day"]
