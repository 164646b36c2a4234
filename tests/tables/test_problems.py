import csv
import io
import zipfile
from datetime import date, datetime

import pandas as pd
import pytest

from civicflow.errors import InputError
from civicflow.tables.columns import BROKEN_LINE
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import list_problems, local_times, misfits, readings
from tests.steps import prepare

NOTICES = "id,jobs,day\n1,10,2024-01-05\n2,TBA,2024-01-06\n3,30,pending\n4,Up to 300,2024-01-08\n5,5,\n6,6,\n"
TYPES = {"jobs": "integer", "day": "date"}


def listed(table):
    problems = list_problems(table.frame, table.doubts, CellOptions(), ["id"])
    return problems[["key", "column", "value"]].to_numpy().tolist()


def test_misfits_in_a_declared_column_are_gaps_that_keep_their_text(read):
    table = read(NOTICES, needed=[], types=TYPES)
    assert table["jobs"] == [10, None, 30, None, 5, 6]
    assert table["jobs (as written)"] == [None, "TBA", None, "Up to 300", None, None]
    assert misfits(table.frame) == {"jobs": 2, "day": 1} and not table.doubts
    assert misfits(table.frame.head(2)) == {"jobs": 1}


@pytest.mark.parametrize("types", [TYPES, {}])
def test_one_reading_lists_every_problem(read, types):
    table = read(NOTICES, needed=[], types=types)
    assert listed(table) == [["2", "jobs", "TBA"], ["3", "day", "pending"], ["4", "jobs", "Up to 300"]]


def test_an_undeclared_column_with_stray_words_stays_as_written_with_a_note(read):
    table = read(NOTICES, needed=[])
    assert table["jobs"][:2] == ["10", "TBA"] and set(table.doubts) == {"jobs", "day"}
    assert "'TBA' is not a number (and 1 more), so the column is read as text" in table.notes


@pytest.mark.parametrize("types", [{}, {"day": "date"}])
def test_a_column_that_can_be_read_two_ways_stays_text(read, types):
    table = read("id,day\n1,01.02.2024\n2,03.04.2024\n", needed=[], types=types)
    assert table["day"] == ["01.02.2024", "03.04.2024"] and "date_format" in table.doubts["day"]
    assert listed(table) == [["", "day", ""]]


def test_many_misfits_put_the_column_in_doubt(column):
    assert "x" in column(["1"] * 20 + ["few"] * 6, needed=[], types={"x": "integer"}).doubts


def test_a_refusal_names_every_column_that_cannot_be_read(read):
    with pytest.raises(InputError, match=r"(?s)column 'jobs'.*The same goes for 'day'"):
        read(NOTICES, types=TYPES)


@pytest.mark.parametrize("types", [{"jobs": "integer"}, {}])
def test_values_maps_words_and_keeps_them_with_the_reason(read, types):
    values = {"Jobs": {"up to 300": {"value": 300, "reason": "The ceiling"}}}
    table = read(NOTICES, needed=[], types=types, gaps="TBA", values=values)
    assert table["jobs"] == [10, None, 30, 300, 5, 6] and table["jobs (as written)"][3] == "Up to 300"
    assert "is read as 300 in 1 row. Reason: The ceiling." in table.notes and not misfits(table.frame)


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ('2,"Open house,20', ['"Open house', 20]),
        ('2,"Acme "Best", Inc",20', [None, None]),
        ('2,"The "Best" Shop, Inc",20', ['The "Best" Shop, Inc', 20]),
        ('2,"Pipe 12\\" wide",20', ['Pipe 12" wide', 20]),
        ('2,"A "big"\nshop",20', ['A "big"\nshop', 20]),
        ('2,"Open, house,20', [None, None]),
        ("2,Deal, Kent,20", [None, None]),
        ("2,Deal,1,200", [None, None]),
    ],
)
def test_a_broken_line_spoils_no_other_and_is_kept_whole(read, line, cells):
    table = read(f'id,name,n\n1,a,10\n{line}\n3,"c, d",30\n4,"e\nf",40\n', needed=[])
    assert table["name"] == ["a", cells[0], "c, d", "e\nf"] and table["n"] == [10, cells[1], 30, 40]
    assert listed(table) == [["2", "", line]] and "line 3" in table.notes
    assert misfits(table.frame) == ({} if cells[1] else {BROKEN_LINE: 1})


@pytest.mark.parametrize("separator", "\t,")
def test_two_stray_quotation_marks_do_not_swallow_the_rows_between_them(read, separator):
    text = 'id,item\n1,"Open house\n2,Fair\n3,Pipe 12"\n4,Sale\n'.replace(",", separator)
    table = read(text, needed=[])
    assert table["item"] == ['"Open house', "Fair", 'Pipe 12"', "Sale"] and "line 2" in table.notes


def test_many_wide_lines_are_kept_and_put_every_column_in_doubt(read):
    table = read("town,share\nAyr,1,5\nBude,2,5\n", needed=[])
    assert table["column_3"] == [5, 5] and "3 cells" in table.doubts["share"]


def test_a_file_without_a_header_is_kept_whole(read):
    table = read("Ayr,2024-01-05\nBude,2024-01-06\n", needed=[])
    assert table["column_1"] == ["Ayr", "Bude"] and "header_row" in table.notes


@pytest.mark.parametrize("end", ['3,"c, ', "3"])
def test_a_file_that_is_cut_short_is_still_refused(read, end):
    with pytest.raises(InputError, match="cut short"):
        read(f"id,name\n1,a\n2,b\n{end}", needed=[])


def test_a_time_keeps_the_clock_that_it_was_written_in(column):
    cells = ["2021-01-04T17:30-07:00", "2021-07-04 01:00:00+0530", "2021-01-04T23:00Z", ""]
    local = local_times(column(cells, needed=[]).frame, "x")
    assert local.tolist() == [
        datetime(2021, 1, 4, 17, 30),
        datetime(2021, 7, 4, 1),
        datetime(2021, 1, 4, 23),
        pd.NaT,
    ]


def test_text_can_be_read_each_way_to_compare_it_with_stored_values():
    days = readings(pd.Series(["01.02.2024", "pending"]), "date", CellOptions())
    assert [way.dropna().tolist() for way in days] == [[date(2024, 2, 1)], [date(2024, 1, 2)]]
    amounts = readings(pd.Series(["4.310", "950", "(4)"]), "number", CellOptions())
    assert [way.tolist() for way in amounts] == [[4.31, 950, -4], [4310, 950, -4]]


def test_every_real_layoff_notice_is_kept_with_its_text(real_data, read):
    package = zipfile.ZipFile(real_data / "files" / "layoff-notices.zip")
    for name in package.namelist():
        content = package.read(name)
        _, *rows = (row for row in csv.reader(io.StringIO(content.decode(), newline="")) if any(row))
        table = read(content, name, needed=[])
        assert len(table.frame) == len(rows), name
        first = table.frame.iloc[:, 0]
        if first.dtype == "str":
            assert [cell.split() for cell in first.fillna("")] == [row[0].split() for row in rows], name


def test_a_prepared_table_counts_the_misfits_among_the_rows_that_it_uses(read):
    steps = [
        {"do": "filter", "column": "id", "max": 3},
        {"do": "rename", "columns": {"jobs": "lost"}},
        {"do": "group", "by": "id", "sum": "Lost"},
    ]
    notices = read(NOTICES, needed=[], types=TYPES).frame
    first, _, last = prepare({"source": "notices", "steps": steps}, {"notices": notices}).steps
    assert "misfits" not in first.figures and last.figures["misfits"] == {"lost": 1}
    assert "In lost, 1 cell did not fit" in last.summary


@pytest.mark.parametrize("test", [{"equals": "2021-01-04"}, {"min": "2021-01-04", "max": date(2021, 1, 4)}])
def test_a_filter_by_day_goes_by_the_day_that_was_written(read, test):
    text = "id,at\n1,2021-01-03T20:00-07:00\n2,2021-01-04T17:30-07:00\n3,2021-01-04T02:00+08:00\n"
    steps = [{"do": "select", "columns": ["id", "at"]}, {"do": "filter", "column": "at", **test}]
    prepared = prepare({"source": "fires", "steps": steps}, {"fires": read(text, needed=[]).frame})
    assert prepared.table["id"].tolist() == [2, 3]


def test_a_note_that_holds_for_many_columns_is_given_once(read):
    (note,) = read('k,a,b,c\nx,"1,200","3,400","5,600"\ny,950,20,30\n').frame.attrs["notes"]
    assert "column 'a': '1,200' is read as thousands" in note and note.endswith("goes for 'b' and 'c'.")


def test_a_sum_of_a_column_in_doubt_names_the_odd_cell(read):
    options = {"source": "notices", "steps": [{"do": "group", "by": "id", "sum": "jobs"}]}
    with pytest.raises(InputError, match="line 3, column 'jobs': 'TBA'"):
        prepare(options, {"notices": read(NOTICES, needed=[]).frame})


def test_prose_that_starts_with_a_date_is_plain_text(column):
    table = column(["On 12 March 2019 the force referred the matter to the watchdog, which opened a case."])
    assert not table.notes and not table.doubts


def test_listing_problems_does_not_copy_the_tables_notes_for_each_column(read):
    class Counting(list):
        def __deepcopy__(self, _):
            self.append("copied")
            return self

    table = read(",".join("abcdefghij") + "".join(f"\n{','.join([cell] * 10)}" for cell in "123x"), needed=[])
    table.frame.attrs["notes"] = copies = Counting()
    assert len(listed(table)) == 10 and len(copies) <= 1
