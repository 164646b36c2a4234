"""When a quotation bears a value out."""

from datetime import date
from itertools import pairwise

import pytest
from babel.dates import format_date
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from civicflow.translation.extraction.question import PART_SIZE, cut
from civicflow.translation.extraction.quotations import Conventions, Passage, Unproven

MARCH_4, APRIL_3 = date(2024, 3, 4), date(2024, 4, 3)


def verdict(text, value, quotation=None, **conventions):
    try:
        Passage(text, Conventions(text, **conventions)).evidence(
            text if quotation is None else quotation, value
        )
    except Unproven as doubt:
        return str(doubt)
    return "holds"


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("worth $1,500.", 1500, [500, 1, 15, 150, 1.5, 15000, -1500]),
        ("worth $1,500.50, paid", 1500.5, [1500, 50, 150050]),
        ("1.234,56 €", 1234.56, [1.234, 1234, 123456]),
        ("1.500 Euro", 1500, [1.5]),
        ("2.125 percent of $10.50", 2.125, [2125]),
        ("0,125 ha", 0.125, [125]),
        ("about .5 acres", 0.5, [5]),
        ("Rs.500 only", 500, [0.5]),
        ("12 500 000 ₮", 12_500_000, [12, 500, 12_500]),
        ("Room 12 500 of 1,200.00", 500, [50]),
        ("CHF 1'250", 1250, [250]),
        ("₹12,34,567", 1_234_567, [1234]),
        ("$1.2 million", 1_200_000, [1.2, 1.2e9, 12e6]),
        ("2 billion", 2e9, [2, 2e12]),
        ("3,5 millones de pesos", 3_500_000, [3.5, 35e6]),
        ("15 сая төгрөг", 15_000_000, [15]),
        ("$40k", 40_000, [4000]),
        ("a loss of -$300", -300, [300]),
        ("(4,200)", -4200, [-200]),
        ("$100-$250", 250, [-250, 175]),
        ("2020-2021", 2021, [-2021]),
        ("مبلغ ٢٥٠", 250, [25]),
        ("on March 4th, 2024", MARCH_4, [APRIL_3, date(2023, 3, 4)]),
        ("this 4th day of March, 2024", MARCH_4, [APRIL_3]),
        ("14 March 2024", date(2024, 3, 14), [MARCH_4]),
        ("March 2024", 2024, [date(2024, 3, 1), date(2024, 3, 20)]),
        ("04-Mar-24", MARCH_4, [APRIL_3]),
        ("Sept. 4, 2024", date(2024, 9, 4), [MARCH_4]),
        ("2024 оны 3 дугаар сарын 4", MARCH_4, [APRIL_3]),
        ("04.03.2024", MARCH_4, [APRIL_3]),
        ("3/4/2024 and 3/25/2024", MARCH_4, [APRIL_3]),
        ("from Ann Lee-Smith", "ann lee-smith", ["An", "Anne Lee", "Smith, Ann", "mith"]),
        ("the Ofﬁce of O’Brien", "Office of O'Brien", ["Office of Brien"]),
        ("the Open Founda-\ntion", "Open Foundation", ["Closed Foundation"]),
        ("José Peña", "José Peña", ["Jose Pena", "Jose"]),
        ("lot 1,500", "1,500", ["500", "50"]),
        ("lot 12-345", "12-345", ["12345", "123-45"]),
        ("由北京大学捐赠", "北京大学", ["清华大学"]),
    ],
)
def test_a_quotation_holds_its_value_and_no_other(text, right, wrong):
    assert verdict(text, right) == "holds"
    assert [value for value in wrong if verdict(text, value) == "holds"] == []


@pytest.mark.parametrize(
    ("text", "quotation", "value"),
    [
        ("worth $1,500 in all", "500 in all", 500),
        ("worth $1.2 million", "worth $1.2", 1.2),
        ("fell to -5 degrees", "5 degrees", 5),
        ("by Joanna Lee", "anna Lee", "Anna Lee"),
        ("on 14 March 2024", "4 March 2024", MARCH_4),
        ("Ann gave $20. Bob gave $30.", "Ann gave $20.", 30),
    ],
)
def test_a_quotation_cannot_be_cut_to_fit_another_value(text, quotation, value):
    assert verdict(text, value, quotation) == "the quotation does not hold the value"


def test_a_quotation_must_be_the_texts_own_words_without_gaps():
    text = "Ann  gave\n“a watch” worth $20."
    assert verdict(text, 20, 'ann gave "a watch" worth $20') == "holds"
    assert verdict(text, 20, "Ann gave ... $20") == "the quotation is not in the text"
    assert verdict(text, 20, " ") == "no quotation"


def test_what_can_be_read_two_ways_waits_for_an_option():
    assert "date_format" in verdict("3/4/2024", MARCH_4)
    assert verdict("3/4/2024", MARCH_4, date_formats=["%m/%d/%Y"]) == "holds"
    assert verdict("3/4/2024", MARCH_4, date_formats=["%d/%m/%Y"]) != "holds"
    assert "decimal" in verdict("2,125 kg", 2.125)
    assert verdict("2,125 kg", 2.125, given_decimal=",") == "holds"
    assert verdict("2,125 kg", 2125, given_decimal=",") != "holds"


LOCALES = st.sampled_from(
    ["en_US", "en_GB", "en_IN", "es", "fr", "de", "de_CH", "pt", "ru", "uk", "pl", "ja", "mn"]
)


@given(st.dates(date(1950, 1, 1), date(2049, 12, 30)), st.integers(1, 10**11), LOCALES)
def test_dates_and_amounts_hold_as_each_locale_writes_them(day, cents, locale):
    written = format_date(day, "long", locale)
    assert verdict(f"x {written} x", day) == "holds"
    assert verdict(f"x {written} x", date.fromordinal(day.toordinal() + 1)) != "holds"
    amount = format_decimal(cents / 100, "#,##0.00", locale)
    assert verdict(f"x {amount} x", cents / 100) == "holds"
    assert verdict(f"x {amount} x", cents / 10) != "holds"


@given(st.lists(st.tuples(st.integers(0, 7000), st.sampled_from([" ", "\n", "\f", ". ", ""])), max_size=12))
def test_parts_are_short_and_overlap_and_leave_out_nothing(runs):
    text = "".join("x" * length + gap for length, gap in runs)
    covered = bytearray(len(text))
    for start, end in (spans := cut(text)):
        assert end - start <= PART_SIZE
        covered[start:end] = b"\1" * (end - start)
    assert all(seen or character.isspace() for seen, character in zip(covered, text, strict=True))
    assert all(later[0] < earlier[1] for earlier, later in pairwise(spans))
