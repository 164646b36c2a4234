from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from civicflow.errors import InputError


@given(
    st.lists(st.datetimes(datetime(1000, 1, 1)), max_size=5),
    st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%b-%Y", "%A, %B %d, %Y"]
    ),
    st.sampled_from(["", " %H:%M:%S", "T%H:%M:%S", " %I:%M:%S %p"]),
)
def test_whatever_strftime_writes_reads_back(column, times, day, clock):
    times = [time.replace(microsecond=0) for time in [*times, datetime(2024, 1, 31, 0, 5)]]
    table = column([time.strftime(day + clock) for time in times])
    assert table["x"] == (times if clock else [time.date() for time in times])
    assert table.types["x"] == ("datetime64[us]" if clock else "date32[day][pyarrow]")


def test_an_order_that_nothing_proves_is_refused_until_the_option_gives_it(column):
    cells = ["01/01/2024", "01/02/2024"]
    with pytest.raises(
        InputError, match=r"line 3, column 'x': '01/02/2024' could .*\n.*date_format to %d/%m/%Y"
    ):
        column(cells)
    assert column(cells, date_format="%d/%m/%Y")["x"][1] == date(2024, 2, 1)
    assert column(cells, date_format="%m/%d/%Y")["x"][1] == date(2024, 1, 2)


def test_another_column_or_the_format_of_another_proves_the_order(read):
    assert read("a,b\n01/02/2024,25/02/2024")["a"] == [date(2024, 2, 1)]
    assert read("a\n01/02/2024 10:30", date_format="%m/%d/%Y")["a"] == [datetime(2024, 1, 2, 10, 30)]


def test_a_column_with_both_orders_is_refused(column):
    with pytest.raises(InputError, match=r"line 3, column 'x': '01/25/2024' has the month first"):
        column(["25/01/2024", "01/25/2024"])


def test_a_date_against_the_declared_order_is_not_turned_round(column):
    with pytest.raises(InputError, match="'01/25/2024' is not a date"):
        column(["01/25/2024"], date_format="%d/%m/%Y", types={"x": "date"})


def test_times_with_zones_become_utc_and_a_declared_date_keeps_the_local_day(column):
    cells = ["2024-03-01T23:30:00-06:00", "2024-03-01 10:00:00.25Z", "n/a"]
    utc = [datetime(2024, 3, 2, 5, 30, tzinfo=UTC), datetime(2024, 3, 1, 10, 0, 0, 250_000, tzinfo=UTC), None]
    assert column(cells)["x"] == utc
    assert column(cells[:1], date_format="%Y-%m-%dT%H:%M:%S%z")["x"] == utc[:1]
    assert column(cells, types={"x": "date"})["x"] == [date(2024, 3, 1), date(2024, 3, 1), None]


@pytest.mark.parametrize("odd", ["2024-02-30", "present", "1/2/24"])
def test_a_cell_that_is_no_date_keeps_the_column_text_with_a_note_or_fails_a_declared_type(column, odd):
    cells = ["2024-01-05", odd, "2024-01-06"]
    table = column(cells)
    assert table["x"] == cells and "line 3, column 'x'" in table.notes
    with pytest.raises(InputError, match=r"(?s)line 3, column 'x'.*date_format"):
        column(cells, types={"x": "date"})


@pytest.mark.parametrize(
    ("cell", "form"),
    [
        ("45322", "excel"),
        ("1706659200", "unix"),
        ("1706659200000", "unix-ms"),
        ("20240131", []),
        ("31/1/24", "%d/%m/%y"),
    ],
)
def test_dates_kept_as_numbers_or_with_short_years_are_read_when_declared(column, cell, form):
    assert column([cell, ""], types={"x": "date"}, date_format=form)["x"] == [date(2024, 1, 31), None]


def test_a_format_that_is_none_is_refused(column):
    with pytest.raises(InputError, match="date_format cannot be"):
        column(["2024-01-31"], date_format="%Q")


@pytest.mark.parametrize(
    "cells", [["1.2.10", "1.3.0"], ["May", "June"], ["2019-20", "2020-21"], ["10:30", "11:00"]]
)
def test_versions_months_and_school_years_are_text(column, cells):
    table = column(cells)
    assert table["x"] == cells and not table.notes


def test_excels_day_numbers_under_the_name_of_a_date_get_a_note(column):
    assert "date_format to excel" in column(["45322", "45323"], name="filing_date").notes
    assert not column(["45322", "45323"], name="candidates").notes


def test_dates_with_points_prove_their_order_as_others_do(column):
    with pytest.raises(InputError, match=r"date_format to %d\.%m\.%Y or %m\.%d\.%Y"):
        column(["01.02.2024", "03.04.2024"])
    assert column(["01.02.2024", "03.14.2024"])["x"][0] == date(2024, 1, 2)


@pytest.mark.parametrize(
    ("name", "years"),
    [("x", [1961, 2049, 2005]), ("Born", [1961, 1949, 2005]), ("Expires", [2061, 2049, 2005])],
)
def test_a_year_of_two_digits_falls_in_the_likely_century(column, name, years):
    table = column(
        ["12-03-61", "12-03-49", "12-03-05"], name=name, date_format="%d-%m-%y", types={name: "date"}
    )
    assert [day.year for day in table[name]] == years and "two digits" in table.notes


def test_the_note_on_two_digit_years_gives_the_format_that_reads_them(column):
    assert "date_format, here %m/%d/%y." in column(["9/16/21", "1/2/20"]).notes


def test_a_column_of_dates_with_another_mark_proves_nothing(read):
    table = read("us,eu\n12/25/2023,01.02.2023\n11/03/2023,03.04.2023", needed=[])
    assert table["eu"] == ["01.02.2023", "03.04.2023"] and "eu" in table.doubts


@pytest.mark.parametrize("name", ["Hire date", "incorporated"])
def test_what_has_happened_is_not_put_decades_ahead(column, name):
    soon = date.today().year + 1
    cells = [f"6/1/{(soon + 20) % 100:02}", f"6/1/{soon % 100:02}"]
    assert [day.year for day in column(cells, name=name, date_format="%m/%d/%y")[name]] == [soon - 80, soon]
