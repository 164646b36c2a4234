from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given
from hypothesis import strategies as st

from civicflow.errors import InputError


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("$1,234", 1234),
        ("-$1,234.50", -1234.5),
        ("$-5", -5),
        ("1 234,50", 1234.5),
        ("1\u202f234\u202f567", 1234567),
        ("1.234.567,8 €", 1234567.8),
        ("1'234.50", 1234.5),
        ("12,34,567", 1234567),
        ("(500)", -500),
        ("($1,500.25)", -1500.25),
        ("$ (7)", -7),
        ("500-", -500),
        ("−3.5", -3.5),
        ("+3", 3),
        ("12%", 12),
        ("-0,5 %", -0.5),
        (".5", 0.5),
        ("1,5", 1.5),
        ("0,125", 0.125),
        ("1.5E-03", 0.0015),
        ("2,5e3", 2500),
        ("EUR 12", 12),
        ("1 500 руб.", 1500),
        ("25,000.5₮", 25000.5),
        ("$ -", 0),
    ],
)
def test_a_number_is_read_as_people_write_it(column, cell, value):
    assert column([cell, "40"])["x"] == [value, 40]


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=6),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "sv_SE", "ru_RU", "mn_MN", "pt_BR"]),
    st.booleans(),
)
def test_amounts_that_babel_formats_for_any_country_read_back(column, cents, locale, as_money):
    amounts = [Decimal(c) / 100 for c in cents]
    cells = [
        format_currency(a, "EUR", locale=locale, format_type="accounting")
        if as_money
        else format_decimal(a, "#,##0.00", locale=locale)
        for a in amounts
    ]
    assert column(cells)["x"] == [float(a) for a in amounts]


@pytest.mark.parametrize("gap", ["", "NA", "n/a", "NaN", "NULL", "-", "—", "..", "#N/A", "#DIV/0!", "\\N"])
def test_the_usual_spellings_of_a_gap_leave_a_column_numeric(column, gap):
    table = column([gap, gap, "7"])
    assert (table["x"], table.types["x"]) == ([None, None, 7], "Int64")


def test_numbers_are_found_under_thousands_of_gaps(column):
    assert column(["NA"] * 3000 + ["7"])["x"][-2:] == [None, 7]


@pytest.mark.parametrize("cells", [["NA", "ZA", "None"], ["NA", "NA"], ["Null", "Nan", "-"], ["INF", "INF"]])
def test_namibia_is_no_gap(column, cells):
    assert column(cells)["x"] == cells


def test_declared_gaps_hold_for_words_and_for_numbers_however_written(column):
    assert column(["Withheld", "-999.0", "2.5"], gaps=["withheld", -999])["x"] == [None, None, 2.5]
    assert column(["NA", "ZA"], gaps="NA")["x"] == [None, "ZA"]


@pytest.mark.parametrize(
    "cells",
    [
        ["00601", "60622", "10001"],
        ["60622"] * 2000 + ["00601"],
        ["001.0", "250.00", "401.9"],
        ["+97699112233", "+97688112233"],
        ["12E3", "4501", "4502"],
        ["123456789012345678901234", "5"],
        ["250.1", "250.10", "401.9"],
        ["2024.01", "2024.02", "2024.10"],
        ["4.1", "4.100", "4.25"],
        ["2023.9", "2023.10", "2023.11"],
        ["2023.10", "2023.10"],
        ["10.2020", "11.2020"],
        ["12345678901234567", "12345678901234568", "1.23457E+16"],
        ["123456789012", "1.23457E+11"],
        ["100", "101", "102", "103", "10A", "11B", "C-12"],
        ["1776", "Main Street Cafe", "Joe's", "7-Eleven"],
    ],
)
def test_identifiers_and_codes_stay_as_written(column, cells):
    assert column(cells)["x"] == cells


def test_a_column_named_as_a_code_may_hold_one_odd_code(column):
    assert column(["60622", "60623", "60622-1234"], name="Zip")["Zip"] == ["60622", "60623", "60622-1234"]
    assert column(["1.1", "1.10"], name="item_code")["item_code"] == ["1.1", "1.10"]
    assert column(["$1,500", "$2"], name="income by zip")["income by zip"] == [1500, 2]


def test_ids_that_pandas_wrote_as_floats_are_whole_again(column):
    assert column(["610229.0", ""], name="school_id").types["school_id"] == "Int64"


def test_long_ids_are_exact_beside_a_gap(column):
    assert column(["9007199254740993", ""])["x"] == [2**53 + 1, None]
    assert column(["9007199254740993.0"], types={"x": "integer"})["x"] == [2**53 + 1]


@pytest.mark.parametrize(
    "word", ["approx 3", "<5", "12kg", "1O0", "tbd", "5*", "12²", "0x1F", "1,23,4", "3-4"]
)
def test_a_stray_word_among_numbers_is_refused_with_line_column_and_option(column, word):
    with pytest.raises(InputError, match=r"(?s)t\.csv: line 3, column 'x': .* is not a number.*gaps.*types"):
        column(["10", word, "30"])


def test_a_column_that_is_mostly_suppressed_is_still_numeric(column):
    with pytest.raises(InputError, match=r"'withheld' is not a number \(and 19 more\)"):
        column(["withheld"] * 20 + ["4", "5"])


@pytest.mark.parametrize("cells", [["1", "two"], ["63", "07", "45"], ["1", "2", "3", "4", "5A", "6B", "7C"]])
def test_a_column_that_could_have_been_numeric_is_never_text_in_silence(column, cells):
    table = column(cells)
    assert table["x"] == cells
    assert "column 'x'" in table.notes and "option types" in table.notes


def test_a_declared_type_settles_a_column(column):
    assert column(["10", "tbd", "30"], types={"X ": "text"})["x"] == ["10", "tbd", "30"]
    assert column(["007", "1e3"], types={"x": "integer"})["x"] == [7, 1000]
    assert column(["7"], types={"x": "number"}).types["x"] == "float64"
    with pytest.raises(InputError, match=r"line 3, column 'x': '2\.5' is not an integer"):
        column(["1", "2.5"], types={"x": "integer"})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("a;x\np;1,234\nq;2,5", [1.234, 2.5]),
        ("a;x\np;1,234\nq;2,000,000", [1234, 2_000_000]),
        ("x;b\n1.234;2,5\n2.500;3", [1234, 2500]),
        ("x;b\n1,234;2,5\n2,500;3", [1.234, 2.5]),
        ("x\tb\n1,234\t2.5\n2,500\t3", [1234, 2500]),
        ("a;x\np;1.234\nq;850", [1234, 850]),
        ("a\tx\np\t1,234\nq\t850", [1234, 850]),
        ("b\tx\n2.5\t1.234\n3\t2.850", [1.234, 2.85]),
        ("b;x\n2,5;1,234\n3;850", [1.234, 850]),
        ("a,x\np,1.234\nq,0", [1.234, 0]),
        ('a,x\np,"1,234"\nq,"2,500"', [1234, 2500]),
        ('x,b\n"1,234","0,5"\n"2,500",1', [1.234, 2.5]),
    ],
)
def test_a_mark_before_three_digits_is_settled_by_the_column_or_the_file(read, text, values):
    assert read(text)["x"] == values


@pytest.mark.parametrize(
    "text",
    [
        "a;x\np;1,234\nq;2,500",
        "a;x\np;1.234\nq;2.500",
        "a\tx\np\t1,234\nq\t2,500",
        "a\tx\np\t1.234\nq\t12",
        "lat;x\n41.88;1.234\n41.9;850",
        "a,x\np,1.234\nq,950\nr,4.310",
        "a,x\np,€1.234\nq,€4.310",
        "lat,x\n41.88,1.234\n41.9,850",
        "b\tx\n2.5\t1.234\n3\t850",
        "a;b;x\n1,5;2.5;1,234\n1;2;2,345",
    ],
)
def test_a_mark_that_nothing_settles_is_refused(read, text):
    with pytest.raises(
        InputError, match=r"line 2, column 'x': .* could be 1234 or 1\.234.\n.*option decimal"
    ):
        read(text)


def test_the_option_decimal_or_a_declared_integer_settles_it(column):
    assert column(["1,234"], types={"x": "integer"})["x"] == [1234]
    assert column(["1,234"], decimal=",")["x"] == [1.234]
    assert column(["1,234"], decimal=".")["x"] == [1234]
    assert column(["1.234"], ",", decimal=",")["x"] == [1234]


@pytest.mark.parametrize("cells", [["2.5", "1,5", "3.5"], ["$5", "€5", "$6"], ["12%", "0.15", "14%"]])
def test_a_column_that_mixes_marks_or_units_is_refused(column, cells):
    with pytest.raises(InputError, match=r"line 3, column 'x': .* stands among"):
        column(cells)


def test_amounts_are_not_taken_for_codes_or_periods(column):
    assert column(["12.5", "12.50"], name="Unit price")["Unit price"] == [12.5, 12.5]
    assert column(["12.5", "13.50", "12.0"])["x"] == [12.5, 13.5, 12]
    assert column(["2024.01", "2024.75"])["x"] == [2024.01, 2024.75]
    assert column(["523000000000", "2.14332E+13"])["x"] == [523e9, 2.14332e13]


@pytest.mark.parametrize("name", ["Cost center", "pay_grade", "RateClass", "value", "total_code_value"])
def test_codes_under_a_name_that_mentions_money_stay_apart(column, name):
    assert column(["250.1", "250.10", "401.9"], name=name)[name] == ["250.1", "250.10", "401.9"]


@pytest.mark.parametrize("cells", [["12.500", "1.200", "3.750"], ["12.000"], ["23.824", "4.310", "12.500"]])
def test_round_numbers_with_three_decimals_may_be_thousands(column, cells):
    kept = column(cells, ",", needed=[])
    assert kept["x"] == cells and "option decimal" in kept.doubts["x"]
    with pytest.raises(InputError, match=r"could be \d{5} or \d\d\.\d{3}"):
        column(cells, ",")
    assert column(cells, ",", decimal=".")["x"] == list(map(float, cells))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["0.125", "1.500", "3.750"]),
        ("x", ["3.142", "2.718", "1.410"]),
        ("x", [f"{n**0.5:.3f}" for n in range(2, 300)]),
        ("interest_rate", ["3.750", "4.500", "4.250"]),
    ],
)
def test_ordinary_numbers_with_three_decimals_are_fractions(column, name, cells):
    assert column(cells, ",", name)[name] == list(map(float, cells))


def test_three_decimals_that_nothing_proves_are_noted(column):
    table = column(["23.824", "4.311"], ",")
    assert table["x"] == [23.824, 4.311] and "option decimal" in table.notes


@pytest.mark.parametrize(
    "wages", [["52,340", "61,200", "48,900"], ["25.10", "31.75", "19.00"], ["$52", "$61", "$9"]]
)
def test_footnote_marks_among_wages_are_not_negative_amounts(column, wages):
    for types in ({}, {"x": "number"}):
        with pytest.raises(InputError, match=r"line 5, column 'x': '\(4\)' looks like a footnote mark"):
            column([*wages, "(4)", "(5)"], ",", types=types)


def test_brackets_among_small_numbers_are_negative_only_in_accounts_or_when_declared(column):
    assert column(["(4)", "(150)", "12"])["x"] == [-4, -150, 12]
    assert column(["(4)", "7", "12"], types={"x": "integer"})["x"] == [-4, 7, 12]
    with pytest.raises(InputError, match="could be a footnote mark or a negative amount"):
        column(["(4)", "7", "12"])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["12345678901234567.0", "12345678901234568.0"]),
        ("icd9", ["401", "401.0", "401.9"]),
        ("Code section", ["1.10", "1.11", "2.5"]),
        ("population", ["23.824", "4.310", "12.500"]),
    ],
)
def test_what_a_float_could_misread_stays_as_written(column, name, cells):
    table = column(cells, ",", name, needed=[])
    assert table[name] == cells and "read as text" in table.notes


def test_an_exponent_is_no_unit(column):
    assert column(["-1e5", "2.5E-1", "1 200.5", "(3e2)"])["x"] == [-1e5, 0.25, 1200.5, -300]


def test_a_declared_integer_does_not_turn_twelve_thousand_into_twelve(column):
    with pytest.raises(InputError, match=r"could be 12000 or 12\.000"):
        column(["12.000", "950"], ",", types={"x": "integer"})


def test_a_rare_comma_among_whole_numbers_may_be_a_list(column):
    cells = ["2", "0", "2", "3", "2,4"]
    with pytest.raises(InputError, match="'2,4' could be a fraction or a list"):
        column(cells, ",")
    assert column(cells, ",", decimal=",")["x"][-1] == column(["2,4", "1,5", "3"], ",")["x"][0] == 2.4


def test_numbers_with_a_unit_stay_text_with_a_note(column):
    table = column(["5.0 km", "12 km", "7.5 km"])
    assert table["x"][0] == "5.0 km" and "has a unit" in table.notes
