import csv
import io
import random
from datetime import date
from zipfile import ZipFile

import pytest

from civicflow.errors import InputError
from civicflow.tables.options import ReadOptions
from civicflow.tables.pdf import find as pdf_tables
from civicflow.tables.pdf import furniture
from civicflow.tables.pdf.plain_text import page_texts
from civicflow.tables.read import raw_tables, read_table
from tests import pdfs
from tests.pdfs import NOTICE_HEADER, NOTICE_WIDTHS, listing, notices, pdf, table, text

AS_TEXT = {"types": dict.fromkeys(NOTICE_HEADER, "text")}
TOWNS = [["Town", "Men", "Women", "Total"], *([f"Town {c}", "120", "130", "250"] for c in "ABCDE")]


def read(content, **options):
    return read_table(content, "list.pdf", ReadOptions(**options), needed=[])


def notes(frame):
    return " ".join(frame.attrs.get("notes", []))


@pytest.fixture
def real(real_data):
    package = ZipFile(real_data / "pdf" / "lists.zip")
    return lambda name, **options: read(package.read(f"{name}.pdf"), **options)


@pytest.mark.parametrize("style", ["grid", "rules", "stripes", "plain"])
@pytest.mark.parametrize("seed", range(6))
def test_a_list_over_pages_comes_back_as_it_was_written(style, seed):
    chance = random.Random(seed)
    rows = notices(chance.randint(25, 60), seed, longest=chance.choice([2, 6]))
    layout = {"per_page": chance.randint(9, 18), "repeat_header": seed % 2 == 0, "sideways": seed % 3 == 1}
    frame = read(listing(rows, style=style, rotate=90 * (seed % 4), **layout), **AS_TEXT)
    assert [list(frame), *frame.to_numpy().tolist()] == [NOTICE_HEADER, *rows]
    assert not notes(frame)


@pytest.mark.parametrize("drop", [0, 0.5, 1])
@pytest.mark.parametrize("style", ["rules", "plain"])
def test_wrapped_names_and_times_stay_in_their_row_however_they_are_aligned(style, drop):
    rows = [[name, f"{day} 09:30:00", town, jobs] for _, day, name, town, jobs in notices(12, longest=6)]
    rows = [["Employer", "Filed", "City", "Workers"], *rows]
    [found] = pdf_tables.find_tables(pdf([table(rows, [18, 13, 12, 9], style=style, drop=drop)])).tables
    assert found.rows == rows


def test_a_row_that_breaks_across_pages_is_one_row():
    rows = notices(10)
    last, rest = [*rows[8][:2], "Harbor Summit", "", ""], ["", "", "Freight", *rows[8][3:]]
    pages = [[NOTICE_HEADER, *rows[:8], last], [NOTICE_HEADER, rest, rows[9]]]
    frame = read(pdf([table(page, NOTICE_WIDTHS) for page in pages]), **AS_TEXT)
    assert frame.to_numpy().tolist()[8:] == [[*last[:2], "Harbor Summit Freight", *rest[3:]], rows[9]]


def test_a_wrapped_line_that_recurs_at_one_height_is_no_page_furniture():
    rows = [[name, f"{day} 00:00:00", town, jobs] for _, day, name, town, jobs in notices(24, longest=1)]
    pages = [[["Employer", "Filed", "City", "Workers"], *rows[at : at + 8]] for at in (0, 8, 16)]
    [found] = pdf_tables.find_tables(
        pdf([table(page, [14, 13, 12, 9], style="rules") for page in pages])
    ).tables
    assert found.rows[1:] == rows


def test_names_at_the_left_belong_to_the_numbers_at_the_right_of_their_columns():
    rows = [["T", "Cp", "S"], *([f"{n}00", f"{n}1", f"{n}2"] for n in (3, 1, 4, 2, 6, 5))]
    marks = [text(40 + 150 * c, 60, name, bold=True) for c, name in enumerate(rows[0])]
    marks += [text(165 + 150 * c, 60 + 12 * r, rows[r][c]) for r in range(1, 7) for c in range(3)]
    assert [found.rows for found in pdf_tables.find_tables(pdf([marks])).tables] == [rows]


def test_cells_are_typed_and_each_row_knows_its_page():
    content = listing(rows := notices(25), per_page=10)
    assert read(content)["Workers"].sum() == sum(int(row[4].replace(",", "")) for row in rows)
    assert read(content)["Date"][0] == date.fromisoformat(rows[0][1])
    [raw] = raw_tables(content, "list.pdf", ReadOptions())
    assert raw.places.pages.tolist() == [1] * 10 + [2] * 10 + [3] * 5


def test_a_bad_cell_is_named_by_its_page():
    rows = notices(25)
    rows[14][4] = "many"
    with pytest.raises(InputError, match="page 2, row 16, column 'Workers'"):
        read_table(listing(rows, per_page=10), "list.pdf")


@pytest.mark.parametrize(("pages", "count"), [(2, 10), ("2-", 25), ("1,3-4", 25), ([1, 4], 15), ("3-99", 15)])
def test_pages_chooses(pages, count):
    assert len(read(listing(notices(35), per_page=10), pages=pages)) == count


@pytest.mark.parametrize("pages", ["0", "3-1", "first", "", "1,,2"])
def test_pages_that_make_no_sense_are_refused(pages):
    with pytest.raises(InputError, match="pages"):
        ReadOptions.checked({"pages": pages})


def test_of_two_like_sized_tables_one_must_be_named():
    marks = [text(40, 60, "Table 1. Notices"), *table([NOTICE_HEADER, *notices(5)], NOTICE_WIDTHS)]
    content = pdf([[*marks, text(40, 290, "Table 2. People"), *table(TOWNS, [12] * 4, top=300)]])
    with pytest.raises(InputError, match=r"several tables: 1 \(page 1, 5 rows\) and 2"):
        read(content)
    assert list(read(content, table=2)) == TOWNS[0]
    assert list(read(content, table="people")) == ["table", *TOWNS[0]]
    with pytest.raises(InputError, match="no table '3'"):
        read(content, table=3)


def test_tables_with_one_header_are_stacked_under_their_titles():
    content = pdf([[text(40, 60, f"Table {n}. Region {n}"), *table(TOWNS, [12] * 4)] for n in (1, 2)])
    frame = read(content)
    assert frame["table"].tolist() == ["Table 1. Region 1"] * 5 + ["Table 2. Region 2"] * 5
    assert "are stacked" in notes(frame)


def test_a_printed_total_is_left_out_and_reported_only_if_it_is_wrong():
    right = read(pdf([table([*TOWNS, ["Total", "600", "650", "1,250"]], [12] * 4)]))
    assert len(right) == 5
    assert "add up" not in notes(right)
    wrong = read(pdf([table([*TOWNS, ["Total", "601", "649", "1,250"]], [12] * 4)]))
    assert len(wrong) == 5
    assert "'Men' on page 1 (printed 601, rows give 600)" in notes(wrong)
    across = read(pdf([table([*TOWNS, ["Town F", "10", "10", "30"]], [12] * 4)]))
    assert "row 'Town F' on page 1 (printed 30, cells give 20)" in notes(across)


def test_subtotals_and_sums_carried_forward_are_no_records_but_a_firm_named_total_is():
    rows = [
        ["Firm", "Town", "Jobs"],
        ["Ash", "Rye", "12"],
        ["Total Care", "Rye", "40"],
        ["Rye subtotal", "", "52"],
    ]
    rows += [
        ["Birch", "Dover", "7"],
        ["Carried forward", "", "59"],
        ["Total", "Salem", "9"],
        ["Cedar", "Salem", "3"],
    ]
    frame = read(pdf([table([*rows, ["Grand total", "", "71"]], [20, 12, 8])]))
    assert frame["Firm"].tolist() == ["Ash", "Total Care", "Birch", "Total", "Cedar"]
    assert "add up:" not in notes(frame)


@pytest.mark.parametrize(
    ("figures", "total", "title", "is_reported"),
    [
        (["1,234", "2,345", "3,456", "4,567"], "11,603", "Residents", True),
        (["1,234", "2,345", "3,456", "4,567"], "11,603", "Spending in thousands", False),
        (["1,234", "2,345", "3,456", "4,567"], "11,650", "Spending in thousands", True),
        (["1,200", "2,300", "3,500", "4,600"], "11,700", "Residents", False),
        (["1.21", "2.34", "3.45", "4.56"], "11.57", "Area", False),
    ],
)
def test_only_rounded_figures_may_miss_their_total_a_little(figures, total, title, is_reported):
    rows = [["Town", "Size"], *zip(["Ash", "Bay", "Cox", "Dun", "Total"], [*figures, total], strict=True)]
    frame = read(pdf([[text(40, 50, title), *table(rows, [12, 12])]]))
    assert (len(frame), "does not add up" in notes(frame)) == (4, is_reported)


def test_groups_that_each_divide_the_whole_are_not_added_together():
    rows = [["Group", "Homes"], ["Sex", ""], ["Men", "45"], ["Women", "57"], ["Age", ""], ["Young", "31"]]
    frame = read(pdf([table([*rows, ["Old", "71"], ["Total", "102"]], [12, 12])]))
    assert "Total" not in frame["Group"].tolist()
    assert "does not add up" not in notes(frame)


def test_a_subtotal_is_left_out_wherever_its_label_stands():
    rows = [["No", "Name", "Street", "Kind", "Fee"]]
    for kind, fees in (("Roof", (20, 31)), ("Deck", (7, 16))):
        rows += [
            *([f"P{n}", "Lee", "Main", kind, str(n)] for n in fees),
            ["", "", "", f"{kind} Total", str(sum(fees))],
        ]
    assert read(pdf([table(rows, [6, 8, 8, 14, 6])]))["Fee"].tolist() == [20, 31, 7, 16]


def test_the_totals_of_other_years_under_a_lists_own_are_no_records():
    rows = [["No", "Name", "Kind", "Fee"], *([f"P{n}", "Lee", "Roof", str(n)] for n in (20, 31, 7))]
    rows += [["", "Total", "", "58"], ["", "Total May 2018", "", "903"]]
    frame = read(pdf([table(rows, [6, 18, 8, 6])]))
    assert (frame["Fee"].tolist(), "add up" in notes(frame)) == ([20, 31, 7], False)


def rows_in(*pages):
    return [found.rows for found in pdf_tables.find_tables(pdf(pages)).tables]


@pytest.mark.parametrize("style", ["grid", "stripes"])
def test_rows_that_fill_only_a_middle_cell_stay_rows(style):
    rows = [["Minister", "Date", "Visitor", "Purpose"]]
    for day, visitors in ((3, 9), (4, 1), (5, 10)):
        names = [f"{word} Group" for word in pdfs.WORDS[:visitors]]
        rows += [
            ["Ann Lee", f"2024-05-0{day}", names[0], "Trade"],
            *(["", "", name, ""] for name in names[1:]),
        ]
    assert rows_in(table(rows, [12, 14, 20, 12], style=style)) == [rows]


def test_a_wrapped_line_that_reads_source_does_not_end_a_table():
    rows = [NOTICE_HEADER, *notices(8, longest=1)]
    rows[4][2] = "Northwestern Paper Mills Source"
    assert rows_in(table(rows, NOTICE_WIDTHS, style="plain")) == [rows]


def test_blank_lines_part_the_rows_within_one_ruled_row_but_not_the_paragraphs_of_a_cell():
    rows = [
        ["Board", "Chair"],
        ["Parks", "Ann Lee"],
        ["Water", "Bo Ray"],
        ["Roads", "Cy Fox"],
        ["Arts", "Di Poe"],
    ]
    marks = [
        text(45 + 100 * c, y, row[c])
        for row, y in zip(rows, (80, 95, 115, 135, 155), strict=True)
        for c in (0, 1)
    ]
    marks += [text(145, 175, "Acting"), *(pdfs.line(x, 70, x, 180) for x in (40, 140, 240))]
    marks += [pdfs.line(40, y, 240, y) for y in (70, 85, 142, 180)]
    assert rows_in(marks) == [[*rows[:4], ["Arts", "Di Poe Acting"]]]


def test_a_word_or_a_figure_that_is_broken_without_a_hyphen_is_one():
    rows = [
        ["Kind", "Sum"],
        ["Representative", "1,234,567.89"],
        ["Commissioner Lee", "12.50"],
        ["Clerk", "7.25"],
    ]
    assert rows_in(table(rows, [14, 11])) == [rows]


def test_figures_that_touch_are_parted():
    rows = [["County", "Voters", "Lib"], *([name, "4,200", "12"] for name in ("Ada", "Bent", "Clay"))]
    rows.append(["Denver", "133,835", "1,114"])
    lines = [f"{name:10}{voters:>7}{lib:>5}" for name, voters, lib in rows]
    assert rows_in([text(40, 60 + 10 * n, line) for n, line in enumerate(lines)]) == [rows]


def test_a_header_over_a_frame_is_its_header_even_if_the_first_row_is_nearly_empty():
    rows = [["24-0061", "", "Void", "", ""], *notices(5)]
    names = table([NOTICE_HEADER], NOTICE_WIDTHS, style="plain", top=58)
    assert rows_in([*names, *table(rows, NOTICE_WIDTHS, header=False)]) == [[NOTICE_HEADER, *rows]]


def test_lists_side_by_side_are_one_list_in_reading_order():
    people = [[f"{word} {n}", str(n)] for n, word in enumerate(pdfs.WORDS[:9], 11)]
    header = ["Name", "Votes"] * 2
    halves = [[people[0] + people[3], people[1] + people[4], people[2] + people[5]]]
    halves.append([people[6] + people[8], [*people[7], "", ""]])
    content = pdf([table([header, *rows], [16, 8] * 2) for rows in halves])
    assert read(content)["Votes"].tolist() == list(range(11, 20))
    assert read(content, header_row=1).shape == (5, 4)


@pytest.mark.parametrize(
    "second", [["Street", "{} Main", "Builder", "Self {}"], ["Bail: ${}", "Court: C{}", "", ""]]
)
def test_a_form_is_refused_unless_its_table_is_asked_for(second):
    rows = [["Permit", "Name", "Kind", "Fee"]]
    for n, word in enumerate(pdfs.WORDS[:6], 10):
        rows += [[f"P-{n}", word, f"{word} roof", f"{n}.00"], [cell.format(n) for cell in second]]
    content = pdf([table(rows, [14, 14, 18, 10])])
    with pytest.raises(InputError, match=r"(?s)laid out as a form.*documents.*table = 1"):
        read(content)
    assert "a row is not a record" in notes(read(content, table=1))


def test_a_list_with_a_label_in_every_cell_of_a_column_is_no_form():
    rows = [
        ["Name", "Phone", "Fax"],
        *([word, f"Tel: 55{n}", f"Fax: 66{n}"] for n, word in enumerate(pdfs.WORDS)),
    ]
    assert len(read(pdf([table(rows, [14, 14, 14])]))) == 10


def test_a_form_of_several_tables_keeps_them_apart():
    posts = [["#", "Organization", "Post", "From"], ["1", "State University", "Professor", "7/2004"]]
    assets = [
        ["#", "Description", "Value", "Income"],
        *([str(n), "Index Fund", "$1,001", "$201"] for n in (1, 2, 3)),
    ]
    marks = [text(40, 60, "1. Positions", size=11), *table(posts, [5, 22, 14, 10], style="rules")]
    marks += [text(40, 120, "2. Assets", size=11), *table(assets, [5, 22, 14, 10], style="rules", top=128)]
    assert [found.rows for found in pdf_tables.find_tables(pdf([marks])).tables] == [posts, assets]


def test_a_second_header_within_a_table_is_reported():
    rows = [*TOWNS, ["Village", "Boys", "Girls", "All"], *TOWNS[1:3]]
    assert "another table's header" in notes(read(pdf([table(rows, [12] * 4)])))


def test_tables_in_one_frame_are_parted_at_a_header_that_shares_a_name():
    second = [["Town", "Boys", "Girls", ""], ["Town A", "20", "30", ""], ["Town B", "21", "31", ""]]
    found = pdf_tables.find_tables(pdf([table([*TOWNS, *second], [12] * 4)])).tables
    assert [piece.rows for piece in found] == [TOWNS, [row[:3] for row in second]]


def test_the_first_row_of_a_striped_list_is_no_part_of_its_header():
    rows = notices(7)
    marks = table([NOTICE_HEADER, *rows], NOTICE_WIDTHS, style="plain")
    stripes = [pdfs.shade(40, 92 + 20 * n, 380, 102 + 20 * n) for n in range(3)]
    assert read(pdf([stripes + marks]), **AS_TEXT).to_numpy().tolist() == rows


def test_text_that_reaches_no_cell_is_reported():
    assert "'VOID' (page 1)" in notes(
        read(pdf([[*table(TOWNS, [12] * 4), text(120, 130, "VOID", slant=True)]]))
    )


def test_a_scan_is_refused_with_the_way_to_add_text_and_a_scanned_page_is_reported():
    with pytest.raises(InputError, match=r"(?s)list\.pdf: it is a scan.*ocrmypdf"):
        read(pdf([[pdfs.picture()]]))
    assert "page 2 holds a scan" in notes(read(pdf([table(TOWNS, [12] * 4), [pdfs.picture()]])))


def test_a_scanned_page_within_a_table_is_refused_unless_it_is_left_out():
    content = pdf([table(TOWNS, [12] * 4), [pdfs.picture()], table(TOWNS, [12] * 4)])
    with pytest.raises(InputError, match="page 2 holds a scan in the middle"):
        read(content)
    assert len(read(content, pages="1,3")) == 10


def test_prose_a_damaged_file_and_too_many_pages_are_refused(monkeypatch):
    with pytest.raises(InputError, match=r"(?s)no table was found.*documents"):
        read(pdf([[text(40, 60, "The board met on Monday and adjourned.")]]))
    with pytest.raises(InputError, match="damaged or cut short"):
        read(listing(notices(20))[:700])
    monkeypatch.setattr(furniture, "MAX_PAGES", 2)
    with pytest.raises(InputError, match="3 pages, and the limit is 2"):
        read(listing(notices(30), per_page=10))


def test_the_text_of_a_page_has_a_line_for_each_row_and_what_was_typed_into_a_form():
    [page], scans = page_texts(
        pdf([[text(40, 30, "Declared by"), *table(TOWNS, [12] * 4, top=200)]], field="Ann Lee")
    )
    assert "Ann Lee" in page
    assert list(csv.reader(io.StringIO(page.replace(" | ", ","))))[-6:] == TOWNS
    assert not scans


def test_californias_report_gives_its_notices_with_clean_dates(real):
    frame = real("ca-warn-report")
    assert len(frame) == 633
    years = {day.year for column in frame.columns[:3] for day in frame[column]}
    assert years - {2015, 2016, 2017, 2018} == {5016}  # The report has that slip.


@pytest.mark.parametrize("name", ["background-checks", "background-checks-rotated"])
def test_the_background_checks_add_up_to_their_printed_totals(real, name):
    frame = real(name)
    assert len(frame) == 55
    assert frame[["Permit", "Handgun", "Totals"]].sum().tolist() == [804_006, 671_330, 2_236_457]
    assert frame.iloc[:, 1:-1].select_dtypes("number").sum(axis=1).tolist() == frame["Totals"].tolist()
    assert "add up" not in notes(frame)
