from io import BytesIO

import pandas as pd
import pytest
import xlsxwriter

from civicflow.tables.options import ReadOptions
from civicflow.tables.read import read_table


class Read(dict):
    """A table as {column: [values]}, with None for a gap, and the reader's notes as one text."""

    def __init__(self, frame):
        super().__init__({name: [None if pd.isna(v) else v for v in cells] for name, cells in frame.items()})
        self.types = {name: str(dtype) for name, dtype in frame.dtypes.items()}
        self.notes = "\n".join(frame.attrs.get("notes", ()))
        self.doubts = frame.attrs.get("doubts", {})
        self.frame = frame


@pytest.fixture(scope="session")
def as_lists():
    return Read


@pytest.fixture(scope="session")
def read():
    def read(content, name="t.csv", needed=None, **options):
        content = content.encode() if isinstance(content, str) else content
        return Read(read_table(content, name, ReadOptions(**options), needed=needed))

    return read


@pytest.fixture(scope="session")
def column(read):
    """Read some cells as the column `x` of a file, from its line 2 on."""

    def column(cells, separator="\t", name="x", **options):
        lines = [f'r{number}{separator}"{cell}"' for number, cell in enumerate(cells)]
        return read("\n".join([f"row{separator}{name}", *lines]), **options)

    return column


@pytest.fixture
def workbook():
    """An xlsx file from {sheet: rows}. `finish(book)` may add formats, merges and the like."""

    def workbook(sheets, finish=lambda book: None, **settings):
        file = BytesIO()
        with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy", **settings}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
            finish(book)
        return file.getvalue()

    return workbook
