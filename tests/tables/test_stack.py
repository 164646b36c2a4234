import gzip
from datetime import date
from io import BytesIO
from zipfile import ZipFile

import pandas as pd
import pytest

from civicflow.errors import InputError
from civicflow.tables.options import ReadOptions
from civicflow.tables.read import raw_tables, read_table
from civicflow.tables.stack import from_bytes, stacked, to_bytes
from tests.pdfs import listing, notices


def zipped(files):
    with ZipFile(content := BytesIO(), "w") as package:
        for name, body in files.items():
            package.writestr(name, body)
    return content.getvalue()


def read(files, **options):
    return read_table(zipped(files), "all.zip", ReadOptions(**{"member": "*"} | options), needed=[])


YEARS = {
    "About": [["Notes on the data"]],
    "2023": [["Town", "Jobs"], ["Dover", 5], ["Salem", 7]],
    "2024": [["JOBS", "town"], [1.125, "Dover"]],
}


def test_columns_are_matched_across_order_case_and_spacing():
    frame = read({"a.csv": "Town Name,Jobs\nDover,5\n", "b.csv": "JOBS;town_name\n7;Salem\n"})
    assert frame.to_dict("list") == {
        "file": ["a.csv", "b.csv"],
        "Town Name": ["Dover", "Salem"],
        "Jobs": [5, 7],
    }
    assert not frame.attrs


def test_what_did_not_match_is_reported_and_rename_joins_it():
    files = {"a.csv": "Town,Jobs\nDover,5\n", "b.csv": "Town,Workers\nSalem,7\n"}
    notes = " ".join(read(files).attrs["notes"])
    assert "'Workers' is only in b.csv" in notes
    assert "rename = { 'Workers' = 'Jobs' }" in notes
    joined = read(files, rename={"workers": "Jobs"})
    assert (joined["Jobs"].tolist(), joined.attrs) == ([5, 7], {})
    assert "rename names 'Staff'" in read(files, rename={"Staff": "Jobs"}).attrs["notes"][0]


def test_one_file_settles_a_columns_type_for_all():
    frame = read({"a.csv": "zip,day\n60601,01/02/2024\n", "b.csv": "zip,day\n00601,31/01/2024\n"})
    assert frame["zip"].tolist() == ["60601", "00601"]
    assert frame["day"].tolist() == [date(2024, 2, 1), date(2024, 1, 31)]


def test_each_file_keeps_its_own_decimal_mark():
    frame = read({"a.csv": "town,pay\nA,1.5\nB,2.25\n", "b.csv": "town;pay\nC;1.234\nD;850\nE;2,5\n"})
    assert frame["pay"].tolist() == [1.5, 2.25, 1234, 850, 2.5]


def test_a_bad_cell_and_a_total_are_named_by_their_file():
    good = "town,jobs\nA,1\nB,2\nC,3\nTotal,6\n"
    with pytest.raises(InputError, match=r"all\.zip: b\.csv, line 3, column 'jobs'"):
        read_table(
            zipped({"a.csv": good, "b.csv": "town,jobs\nA,1\nB,few\n"}), "all.zip", ReadOptions(member="*")
        )
    [note] = read({"a.csv": good, "b.csv": good}).attrs["notes"]
    assert "in a.csv, line 5" in note
    assert "The like goes for b.csv" in note


def test_a_column_named_file_keeps_its_values():
    frame = read({"a.csv": "File,n\nx,1\n"})
    assert frame.to_dict("list") == {"source_file": ["a.csv"], "File": ["x"], "n": [1]}


def test_member_picks_by_name_path_or_pattern():
    files = {
        "2023/a.csv": "n,m\n1,1\n",
        "2024/a.csv": "n,m\n2,2\n",
        "B.CSV": "n,m\n3,3\n",
        "__MACOSX/._a.csv": "x",
    }
    assert read(files, member="b.csv").to_dict("list") == {"n": [3], "m": [3]}
    assert read(files, member="2024/a.csv")["n"].tolist() == [2]
    assert read(files, member="*.csv")["file"].tolist() == ["2023/a.csv", "2024/a.csv", "B.CSV"]
    for member, refusal in [("a.csv", "whole path"), ("c.csv", "no file 'c.csv'"), ([], "option member")]:
        with pytest.raises(InputError, match=refusal):
            read(files, member=member)


@pytest.mark.parametrize("sheet", [["2023", 2024], [2, 3], "20*", "*"])
def test_several_sheets_are_stacked(sheet, workbook):
    frame = read_table(workbook(YEARS), "jobs.xlsx", ReadOptions(sheet=sheet))
    assert frame.to_dict("list") == {
        "sheet": ["2023", "2023", "2024"],
        "Town": ["Dover", "Salem", "Dover"],
        "Jobs": [5, 7, 1.125],
    }


def test_every_format_stacks_and_reads_the_same_after_being_stored(workbook):
    files = {
        "a.pdf": listing(notices(12), per_page=8),
        "b.xlsx": workbook({"one": [["workers", "city"], [12, "Rye"]]}),
        "c.json.gz": gzip.compress(b'[{"Workers": 1.5, "open": true}]'),
        "d.xml": "<all><one><workers>3</workers></one><one><workers>4</workers></one></all>",
        "e.parquet": pd.DataFrame({"Workers": [9], "open": [False]}).to_parquet(),
    }
    frame, options = read(files), ReadOptions(member="*")
    assert frame["Workers"].tolist()[-5:] == [12, 1.5, 3, 4, 9]
    again = stacked(
        from_bytes(to_bytes(raw_tables(zipped(files), "", options))), "all.zip", options, needed=[]
    )
    pd.testing.assert_frame_equal(again, frame)
    assert again.attrs == frame.attrs
