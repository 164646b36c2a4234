import csv
import gzip
import io
import logging
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from civicflow.errors import InputError
from civicflow.tables.options import ReadOptions
from civicflow.tables.read import read_file

TEXT = 'name,score\n"Бат, Б.",1.5\nZoë,20\n'
CLEAN = {"name": ["Бат, Б.", "Zoë"], "score": [1.5, 20]}


def zipped(**files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in files.items():
            package.writestr(name.replace("_", "."), content)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        "name\tscore\r\nБат, Б.\t1.5\r\nZoë\t20\r\n".encode("utf-16"),
        TEXT.encode("utf-32"),
        TEXT.replace("\n", "\r"),
        "name;score\nБат, Б.;1,5\nZoë;20",
        "name|score\nБат, Б.|1.5\nZoë|20",
        "sep=;\nname;score\nБат, Б.;1,5\nZoë;20",
        ' name , score \n "Бат, Б.", "1.5"\n Zoe\u0308\u200b , 20\n',
        TEXT.replace(" ", "\u00a0"),
        gzip.compress(TEXT.encode()),
        zipped(t_csv=TEXT, readme_txt="About"),
    ],
    ids=range(11),
)
@pytest.mark.parametrize("name", ["t.csv", "t.XLSX", "download"])
def test_a_file_reads_the_same_however_it_was_saved_and_named(read, content, name):
    table = read(content, name)
    assert table == CLEAN and not table.notes


def test_a_legacy_encoding_is_named_and_never_guessed(read):
    content = "city,n\nParis,1\nМосква,2\n".encode("cp1251")
    with pytest.raises(InputError, match=r"(?s)line 3 is not UTF-8.*option encoding"):
        read(content)
    assert read(content, encoding="windows-1251")["city"] == ["Paris", "Москва"]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\nSmith, Jo\nDoe, Al\n", ["Smith, Jo", "Doe, Al"]),
        ("x\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        ("x\n1.234\n2.345\n", [1.234, 2.345]),
        ("x,tags\n1,a;b;c\n2,d;e;f\n", [1, 2]),
        ('x\tn\n"Weird Al" Yankovic\t1\n', ['"Weird Al" Yankovic']),
        ('x,n\n12" pipe,1\n6" pipe,2\n', ['12" pipe', '6" pipe']),
        ('x,n\n="00601",1\n"=""00602""",2\n', ["00601", "00602"]),
        ("x,n\n" + "a" * 200_000 + "\n,1\nb,2\n", ["a" * 200_000, None, "b"]),
    ],
    ids=range(8),
)
def test_separators_and_quotation_marks_inside_cells_are_text(read, text, values):
    assert read(text)["x"] == values


def test_an_unclosed_quotation_mark_does_not_swallow_rows(read):
    with pytest.raises(InputError, match="line 3: a quotation mark"):
        read('n,name\n1,a\n2,"b\n3,c\n4,"d"\n')


@pytest.mark.parametrize("title", ["", "Title\n"])
def test_lines_are_counted_through_blank_lines_and_cells_of_several(read, title):
    with pytest.raises(InputError, match=f"line {6 + bool(title)}, column 'n'"):
        read(title + 'name,n\n"a\nb",1\n\nc,2\nd,oops\n')


@given(
    st.lists(st.lists(st.text('ab ,;"\n\t', max_size=5), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.sampled_from(["", "Title\r\n"]),
)
def test_whatever_the_csv_module_writes_reads_back(read, rows, separator, quoting, title):
    rows = [[f"x{cell}x" for cell in row] for row in rows]
    # Such a cell cannot be told from whole rows between two stray quotation marks, which are far more common.
    assume(separator != "\t" or not any("\n" in cell and "\t" in cell for row in rows for cell in row))
    file = io.StringIO()
    csv.writer(file, delimiter=separator, quoting=quoting).writerows([["p", "q", "r"], *rows])
    assert read(title + file.getvalue()) == dict(zip("pqr", map(list, zip(*rows, strict=True)), strict=True))


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                *',,,;;\t\n\n\n\r" \0[]{}:',
                "a",
                "1",
                "2019",
                "1,234",
                "0.5",
                "Total",
                "NA",
                "1/2/2020",
                "é",
                "%",
                "-",
            ]
        ),
        max_size=40,
    )
)
def test_any_text_gives_a_table_or_a_short_message(read, pieces):
    try:
        table = read("".join(pieces), needed=[] if len(pieces) % 2 else None)
    except InputError as error:
        assert str(error).startswith("t.csv: ") and str(error).count("\n") <= 1
    else:
        assert len(set(map(len, table.values()))) <= 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\n ,,\n", "empty"),
        (b"<!DOCTYPE html><html><head><title>403 Forbidden</title>", "web page .*403 Forbidden"),
        (b"404: Not Found", "holds only"),
        (b"%PDF-1.7\n\xff", "PDF"),
        ("a,b\n1,2\n".encode("utf-16-le"), "utf-16-le"),
        (zipped(a_csv=TEXT, b_csv=TEXT), r"a\.csv, b\.csv"),
        (zipped(t_csv=TEXT)[:-30], "damaged"),
        (gzip.compress(TEXT.encode())[:-9], "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (pd.DataFrame({"a": [1]}).to_parquet()[:-20], "damaged"),
    ],
    ids=range(11),
)
def test_what_is_no_table_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=f"(?s)^t.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped(t_csv=content)])
def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch, pack):
    monkeypatch.setattr("civicflow.tables.grid.MAX_BYTES", 1_000_000)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(pack(b"a,b\n" * 300_000))


@pytest.mark.parametrize("nested", [False, True])
def test_a_parquet_dictionary_is_measured_before_it_is_unpacked(read, nested):
    values = pa.DictionaryArray.from_arrays(np.zeros(50_000, "int32"), ["x" * 100_000])
    values = pa.ListArray.from_arrays([0, 50_000], values) if nested else values
    parquet.write_table(pa.table({"a": values}), file := io.BytesIO(), compression="zstd", store_schema=False)
    with pytest.raises(InputError, match="limit of 250 MB"):
        read(file.getvalue())


def test_one_long_line_among_many_short_ones_is_refused_before_it_fills_memory(read, monkeypatch):
    monkeypatch.setattr("civicflow.tables.grid.MAX_CELLS", 1_000_000)
    with pytest.raises(InputError, match="limit is 20,000 columns"):
        read("a,b\n" * 20_000 + "," * 100 + "x")


def test_a_missing_file_gets_a_suggestion(tmp_path):
    (tmp_path / "towns.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean 'towns\.csv'"):
        read_file(tmp_path / "town.csv")


def test_a_named_file_logs_its_notes_and_checks_the_names_in_types(tmp_path, caplog):
    (path := tmp_path / "t.csv").write_text("Title\n" + TEXT, "utf-8")
    logging.getLogger("civicflow").addHandler(caplog.handler)
    try:
        read_file(path)
    finally:
        logging.getLogger("civicflow").removeHandler(caplog.handler)
    assert "t.csv: the column names are taken from line 2" in caplog.text
    with pytest.raises(InputError, match="Did you mean 'score'"):
        read_file(path, ReadOptions(types={"scor": "text"}))


def test_a_stray_word_stops_nothing_in_a_column_that_is_not_needed(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,1\n2,2\n3,oops\n")
    assert read_file(path, needed=["A"])["b"].tolist() == ["1", "2", "oops"]
    with pytest.raises(InputError, match="oops"):
        read_file(path, needed=["B"])


@pytest.mark.parametrize("wrong", [{"encoding": "klingon"}, {"encoding": "hex"}, {"separator": ";;"}])
def test_a_wrong_option_is_refused_by_name(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))}: "):
        ReadOptions.checked(wrong)


def test_every_real_table_has_the_values_that_the_csv_module_finds(real_data, as_lists):
    paths = sorted(real_data.glob("*/*.csv"))
    assert paths
    for path in paths:
        with path.open(encoding="utf-8", newline="") as file:
            _, *rows = csv.reader(file)
        table = as_lists(read_file(path))
        for (name, values), cells in zip(table.items(), zip(*rows, strict=True), strict=True):
            parse = {"Int64": float, "float64": float, "boolean": "True".__eq__}.get(table.types[name], str)
            gaps = ("",) if parse is str else ("", "NA")
            assert values == [None if c.strip() in gaps else parse(c.strip()) for c in cells], (path, name)


@pytest.mark.parametrize("title", ["", "A title\n"])
def test_a_file_read_in_many_chunks_equals_one_read_whole(read, monkeypatch, title):
    rows = [f'{n}," Peña\n{n} ",{n / 4},{n:03},{"TBA" if n == 70 else n}' for n in range(90)]
    text = title + "\n".join(["id,name,size,zip,jobs", *rows, "Total,,1001.25,,"])
    whole = read(text, needed=[])
    monkeypatch.setattr("civicflow.tables.delimited._BLOCK_SIZES", (800, 800))
    monkeypatch.setattr("civicflow.tables.delimited.SMALLEST_BLOCK", 50)
    monkeypatch.setattr("civicflow.tables.cells.ROWS_FOR_THREADS", 10)
    parts = read(text, needed=[])
    assert (parts, parts.types, parts.notes) == (whole, whole.types, whole.notes)
    assert parts["name"][89] == "Peña\n89" and parts["size"] == [n / 4 for n in range(90)]
    assert f"line {142 + bool(title)}, column 'jobs'" in parts.notes


@pytest.mark.parametrize("end", ["\r\n\x1a", "\x1a", "\r\n\0\0"])
def test_the_mark_with_which_old_programs_end_a_file_is_no_cell(read, end):
    assert read("town,n\r\nAyr,1\r\nBude,2" + end) == {"town": ["Ayr", "Bude"], "n": [1, 2]}


def test_a_file_that_is_rewritten_while_it_is_read_is_refused(tmp_path, monkeypatch):
    class Rewritten(io.FileIO):
        def read(self, size):
            start = super().read(12)
            io.FileIO(path, "w").close()
            return start + super().read(size)

    (path := tmp_path / "t.csv").write_text(TEXT)
    monkeypatch.setattr(type(path), "open", lambda path, mode: Rewritten(path, mode))
    with pytest.raises(InputError, match="changed while it was read"):
        read_file(path)


@pytest.mark.filterwarnings("error")
def test_a_wide_table_can_be_changed_in_place(read):
    frame = read(",".join(f"c{n}" for n in range(120)) + "\n" + "1.5," * 119 + "2\n").frame
    frame["more"] = frame.loc[0, "c0"] = frame.loc[0, "c119"] = 7
    assert frame.loc[0, ["c0", "c1", "c119", "more"]].tolist() == [7, 1.5, 7, 7]
