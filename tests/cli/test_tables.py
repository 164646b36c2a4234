import csv
from pathlib import Path

import pytest

from civicflow.cli import main
from tests import pdfs
from tests.tables.conftest import workbook  # noqa: F401
from tests.tables.test_stack import zipped

ROWS = [["Town", "", "Town"], ["Rye", "007", "1,250"], ["Dover", "", "-3"], ["Total", "8", "1,247"]]


@pytest.fixture
def tables(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def tables(content, *more):
        Path("file").write_bytes(content)
        return main(["tables", "file", *more]), *capsys.readouterr()

    return tables


def test_every_table_of_every_member_is_written_cell_for_cell(tables, workbook):  # noqa: F811
    cells = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in ROWS)
    members = {
        "a.csv": "\n".join(";".join(row) for row in ROWS),
        "b.html": f"<html><table><tr><td><table>{cells}</table><tr><td>Foot</table>",
        "c.pdf": pdfs.pdf([pdfs.table(ROWS, [10] * 3)]),
        "d.xlsx": workbook({"One": ROWS, "Two": ROWS}),
        "e.pdf": b"%PDF-1.4\ncut",
    }
    status, out, err = tables(zipped(members), "--to", "out")
    assert (status, "5 tables" in out, "e.pdf: the PDF is damaged" in err) == (0, True, True)
    assert 'member = "d.xlsx", sheet = "Two"' in out
    for number in range(1, 6):
        assert list(csv.reader(Path(f"out/{number}.csv").read_text("utf-8-sig").splitlines())) == ROWS


def test_a_long_table_is_shown_by_its_ends(tables):
    status, out, _ = tables(pdfs.listing(pdfs.notices(30), per_page=10), "--pages", "2-")
    assert (status, "pages 2-3: 21 rows" in out, 'pages = "2-", table = 1' in out) == (0, True, True)
    assert ["N-1010" in out, "N-1020" in out, "N-1029" in out] == [True, False, True]


def test_a_file_without_tables_says_so_and_a_scan_is_refused(tables):
    assert tables(pdfs.pdf([[pdfs.text(40, 60, "Hello")]]))[:2] == (0, "file: no table was found.\n")
    status, _, err = tables(pdfs.pdf([[pdfs.picture()]]))
    assert (status, "ocrmypdf" in err) == (2, True)


def test_each_list_of_a_json_file_is_a_table(tables):
    status, out, _ = tables(b'{"open": [{"id": 1}, {"id": 2}], "shut": [{"id": 3}, {"id": 4}]}')
    assert (status, 'records = "open"' in out, 'records = "shut"' in out) == (0, True, True)
