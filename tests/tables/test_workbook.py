import io
import re
import zipfile
from datetime import date, datetime, time

import pytest
import xlwt

from civicflow.errors import InputError

ROWS = [["town", "people"], ["Ayr", 10], ["Bude", 20]]
CLEAN = {"town": ["Ayr", "Bude"], "people": [10, 20]}


def test_cells_keep_their_types_under_a_title(read, workbook):
    rows = [
        ["Report"],
        [],
        [None, "zip", 2019, "rate", "day", "seen", "open", "at"],
        [None, "00601", 5, 1.234, date(2024, 2, 1), datetime(2024, 2, 1, 9, 30), True, time(9, 30)],
        [None, 60622, "n/a", 2.345, date(2024, 2, 2), datetime(2024, 2, 2), False, None],
    ]
    table = read(workbook({"Data": rows}), "saved-as.csv")
    assert table == {
        "zip": ["00601", "60622"],
        "2019": [5, None],
        "rate": [1.234, 2.345],
        "day": [date(2024, 2, 1), date(2024, 2, 2)],
        "seen": [datetime(2024, 2, 1, 9, 30), datetime(2024, 2, 2)],
        "open": [True, False],
        "at": ["09:30:00", None],
    }
    assert table.types["2019"] == "Int64"


def test_dates_are_right_in_the_calendar_of_1904(read, workbook):
    content = workbook({"Data": [["day"], [date(2024, 2, 1)]]}, date_1904=True)
    assert read(content)["day"] == [date(2024, 2, 1)]


def test_a_decimal_comma_in_text_does_not_touch_real_numbers(read, workbook):
    content = workbook({"Data": [["x"], [1.234], ["1.234"], ["2,5"]]})
    assert read(content, decimal=",")["x"] == [1.234, 1234, 2.5]


def test_a_zip_code_keeps_the_zeros_that_its_format_shows(read, workbook):
    def finish(book):
        book.worksheets()[1].write_column(1, 1, [601, 60622], book.add_format({"num_format": "00000"}))

    content = workbook({"Empty": [], "Data": [["town", "zip"], ["Adjuntas"], ["Chicago"]]}, finish)
    assert read(content)["zip"] == ["00601", "60622"]


def test_a_stray_word_is_named_by_the_row_that_excel_shows(read, workbook):
    with pytest.raises(InputError, match="row 6, column 'people': 'few'"):
        read(workbook({"Data": [[], [], *ROWS, ["Crewe", "few"]]}))


def test_one_of_several_tables_must_be_chosen_by_name_or_number(read, workbook):
    content = workbook({"2019": [["a", "b"], [1, 2]], "Towns": ROWS})
    with pytest.raises(InputError, match=r"'2019', 'Towns'.\n.*option sheet"):
        read(content)
    assert read(content, sheet="towns") == read(content, sheet=2) == read(content, sheet="2") == CLEAN
    assert read(content, sheet=2019) == {"a": [1], "b": [2]}
    with pytest.raises(InputError, match="Did you mean 'Towns'"):
        read(content, sheet="Town")


def test_a_cover_and_empty_or_hidden_sheets_are_passed_over(read, workbook):
    sheets = {"About": [["Towns"], ["From the census"]], "Data": ROWS, "Lookup": ROWS, "Sheet3": []}
    table = read(workbook(sheets, lambda book: book.worksheets()[2].hide()))
    assert table == CLEAN and "'Data'" in table.notes


def test_a_merged_label_belongs_to_each_row_and_a_merged_amount_counts_once(read, workbook):
    def finish(book):
        sheet = book.worksheets()[0]
        sheet.merge_range("A1:C1", "Towns by county")
        sheet.merge_range("A3:A4", "Kent")
        sheet.merge_range("C3:C4", 500)

    content = workbook({"Data": [[], ["county", "town", "grant"], [None, "Deal"], [None, "Dover"]]}, finish)
    assert read(content) == {"county": ["Kent", "Kent"], "town": ["Deal", "Dover"], "grant": [500, None]}


def test_a_cell_in_the_far_corner_is_refused_before_it_fills_memory(read, workbook):
    content = workbook({"Data": ROWS}, lambda book: book.worksheets()[0].write("XFD1048576", 1))
    with pytest.raises(InputError, match="1,048,576 rows and 16,384 columns"):
        read(content)


@pytest.mark.parametrize("far", ["CA1048576", "Z1048576", "XFD2000"])
def test_one_stray_cell_far_from_the_table_is_refused_at_once(read, workbook, far):
    with pytest.raises(InputError, match="nearly empty"):
        read(workbook({"Data": ROWS}, lambda book: book.worksheets()[0].write(far, 1)))


def test_one_long_text_in_many_cells_is_refused_before_it_fills_memory(read, workbook):
    with pytest.raises(InputError, match="limit of 250 MB"):
        read(workbook({"Data": [["x" * 32_000] * 100] * 100}))


@pytest.mark.parametrize(
    ("code", "value", "shown"),
    [
        ("00000\\-0000", 6011234, "00601-1234"),
        ("000-00-0000", 12345678, "012-34-5678"),
        ("[<=99999]00000;00000\\-0000", 601, "00601"),
        ("[<=99999]00000;00000\\-0000", 6011234, "00601-1234"),
        ("0####", 2134, "02134"),
        ('"0"#', 2134, "02134"),
        ("000.0;@", 1.5, "001.5"),
        ("#,##0.00", 601, 601),
        ("0.00", 0.5, 0.5),
        ("00%", 0.05, 0.05),
    ],
)
def test_leading_zeros_are_kept_as_any_format_shows_them(read, workbook, code, value, shown):
    content = workbook(
        {"Data": [["x"]]},
        lambda book: book.worksheets()[0].write(1, 0, value, book.add_format({"num_format": code})),
    )
    old = xlwt.Workbook()
    sheet = old.add_sheet("Data")
    sheet.write(0, 0, "x")
    sheet.write(1, 0, value, xlwt.easyxf(num_format_str=code))
    old.save(file := io.BytesIO())
    assert read(content)["x"] == read(file.getvalue())["x"] == [shown]


@pytest.mark.parametrize("stored", [b"", b"<v/>", b"<v></v>", b"<v>0</v>"])
def test_a_formula_with_no_stored_value_is_named(read, workbook, stored):
    file = io.BytesIO()
    written = zipfile.ZipFile(io.BytesIO(workbook({"Data": [*ROWS, ["Crewe", "=B2*3"]]})))
    with zipfile.ZipFile(file, "w") as package:
        for name in written.namelist():
            package.writestr(name, re.sub(b"</f><v>0</v>", b"</f>" + stored, written.read(name)))
    with pytest.raises(InputError, match=r"row 4, column 2: the formula =B2\*3 has no stored value"):
        read(file.getvalue())
    table = read(file.getvalue(), needed=[])
    assert table["people"] == ["10", "20", "=B2*3"] and "people" in table.doubts


def test_a_formula_gives_its_stored_value(read, workbook):
    content = workbook(
        {"Data": ROWS}, lambda book: book.worksheets()[0].write_formula("B3", "=B2*2", None, 20)
    )
    assert read(content) == CLEAN


def ods(rows):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as package:
        package.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        package.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        package.writestr("content.xml", f'<d><table:table table:name="Data">{rows}</table:table></d>')
    return file.getvalue()


def test_an_opendocument_sheet_is_read_as_shown_and_within_the_limits(read):
    def cell(value):
        kind = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    rows = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in ROWS)
    assert read(ods(rows)) == CLEAN
    assert read(ods(rows.replace(">10<", ">010<")))["people"] == ["010", "20"]
    merged = rows.replace(cell(ROWS[2][0]), "<table:covered-table-cell/>").replace(
        cell(ROWS[1][0]), cell(ROWS[1][0]).replace(" office", ' table:number-rows-spanned="2" office')
    )
    assert read(ods(merged))[ROWS[0][0]] == [ROWS[1][0]] * 2
    empty = '<table:table-row table:number-rows-repeated="1000000"><table:table-cell/></table:table-row>'
    far = (
        f'<table:table-row><table:table-cell table:number-columns-repeated="78"/>{cell(1)}</table:table-row>'
    )
    assert read(ods(rows + empty)) == CLEAN
    with pytest.raises(InputError, match="nearly empty"):
        read(ods(rows + empty + far))


def test_an_old_xls_file_is_read_with_its_sheets_and_dates(read):
    book = xlwt.Workbook()
    book.add_sheet("Other").write(0, 0, "Notes")
    sheet = book.add_sheet("Хот")
    for number, row in enumerate([["town", "people", "day"], ["Улаанбаатар", 10, date(2024, 2, 1)]]):
        for column, value in enumerate(row):
            sheet.write(number, column, value, xlwt.easyxf(num_format_str="D-MMM-YY" if column == 2 else "0"))
    book.save(file := io.BytesIO())
    expected = {"town": ["Улаанбаатар"], "people": [10], "day": [date(2024, 2, 1)]}
    assert read(file.getvalue(), "t.xls") == read(file.getvalue(), sheet="хот") == expected


def test_a_number_too_long_for_a_spreadsheet_is_noted(read, workbook):
    table = read(workbook({"a": [["who", "card"], ["Bat", 12345678901234567], ["Dorj", 7]]}))
    assert "row 2, column 2" in table.notes and "its end may be lost" in table.notes
