"""Writes tables as files that a spreadsheet can open safely, and that read back the same."""

from codecs import BOM_UTF8
from collections.abc import Callable
from datetime import date, datetime
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.saving import saving
from civicflow.tables.arrays import (
    TEXT,
    blank,
    cells_with,
    characters,
    in_threads,
    is_text,
    mask,
    may_start_with,
)
from civicflow.tables.guards import guard
from civicflow.tables.raw import spell

EXCEL_ROWS, EXCEL_COLUMNS, EXCEL_CHARACTERS = 1_048_575, 16_384, 32_767
_BATCH = 20_000
_CELLS_AT_ONCE = 200_000
_PLAIN_OBJECTS = {"string", "boolean", "integer", "floating", "mixed-integer-float", "date", "datetime"}


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the columns, not the index, in the format of the suffix. A failure leaves any old file whole."""
    path = Path(path)
    writer = WRITERS.get(path.suffix.lower())
    if not writer:
        raise InputError(
            f"Cannot tell a format from the name {path.name!r}. End it with {', '.join(WRITERS)}."
        )
    table = pa.table([_arrow(cells) for _, cells in frame.items()], [str(name) for name in frame.columns])
    with saving(path) as draft:
        writer(table, draft)


def _arrow(cells: pd.Series) -> pa.Array:
    """Return a column for Arrow. Values of one plain type stay as they are, and any others become text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes = cells.cat.codes.to_numpy()
        return _arrow(cells.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if cells.dtype.kind not in "biufM" and not isinstance(cells.dtype, pd.StringDtype):
        cells = cells.astype(object)
        if pd.api.types.infer_dtype(cells) not in _PLAIN_OBJECTS:
            return spell(cells.tolist())[0]
    return pa.array(cells, from_pandas=True)


def _write_csv(table: pa.Table, path: Path) -> None:
    rows = max(1, _CELLS_AT_ONCE // max(1, table.num_columns))
    batches = [batch.columns for batch in table.to_batches(rows)]
    with path.open("wb") as file:
        file.write(BOM_UTF8)  # Without the mark, Excel garbles Cyrillic.
        if table.num_columns:
            names = _csv_cells(pa.array(table.column_names, TEXT)).to_pylist()
            file.write(f"{','.join(names)}\r\n".encode())
        file.writelines(in_threads(_csv_lines, batches, table.num_rows > rows))


def _csv_lines(columns: list[pa.Array]) -> memoryview:
    *cells, last = map(_csv_cells, columns)
    lines = _joined(*cells, _joined(last, "\r\n"), between=",")
    return characters(lines)[0].data


def _csv_cells(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):
        return _float_cells(values)
    text = values.cast(TEXT)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(text, r"\.0+(Z|[-+]\d+)?$", r"\1")
    if not is_text(values):
        return text
    text = guard(text)
    data, bounds = characters(text)
    special = (data == ord(",")) | (data == ord(";")) | (data == ord("|")) | (data.view(np.uint8) < ord(" "))
    needs_quotes = cells_with(special | (data == ord('"')), bounds) | may_start_with(text, " ")
    if not needs_quotes.any():
        return text
    inner = pc.replace_substring(text, '"', '""') if (data == ord('"')).any() else text
    return pc.if_else(needs_quotes & mask(text.is_valid()), _joined('"', inner, '"'), text)


def _float_cells(values: pa.Array) -> pa.Array:
    """Write the shortest digits that read back the same. orjson finds them four times as fast as Arrow."""
    numbers = np.ascontiguousarray(values)
    listed = pa.array([orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]], pa.large_binary())
    text = pc.split_pattern(listed, ",").values.view(TEXT)[: len(values)]
    if (finite := np.isfinite(numbers)).all():
        return text
    return pc.if_else(finite, text, blank(values, finite).cast(TEXT))


def _joined(*parts: pa.Array | str, between: str = "") -> pa.Array:
    texts = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, between)]
    return pc.binary_join_element_wise(*texts, null_handling="replace")


def _write_json_lines(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        for batch in table.to_batches(_BATCH):
            rows = zip(*map(_python_values, batch.columns), strict=True)
            names = batch.schema.names
            file.writelines(orjson.dumps(dict(zip(names, row, strict=True))) + b"\n" for row in rows)


def _python_values(values: pa.Array) -> list[Any]:
    """Return a column's values, with an infinite number as text, since JSON and Excel have none."""
    if pa.types.is_timestamp(values.type):
        values = values.cast(pa.timestamp("us", values.type.tz), safe=False)
    if pa.types.is_floating(values.type):
        return [value if value is None or isfinite(value) else str(value) for value in values.to_pylist()]
    return list(values.to_pylist())


def _write_parquet(table: pa.Table, path: Path) -> None:
    from pyarrow import parquet

    parquet.write_table(table, path, compression="zstd")


class _AllDigits(float):
    """This float keeps all its digits. XlsxWriter would write 16, one short of what tells floats apart."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self)


def _write_xlsx(table: pa.Table, path: Path) -> None:
    from xlsxwriter import Workbook

    if table.num_rows > EXCEL_ROWS or table.num_columns > EXCEL_COLUMNS:
        raise InputError(
            f"Excel holds {EXCEL_ROWS:,} rows and {EXCEL_COLUMNS:,} columns. Use .csv or .parquet."
        )
    with path.open("wb") as file, Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        styles = {
            date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }

        def put(row: int, column: int, value: Any) -> None:
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif isinstance(value, float):
                sheet.write_number(row, column, _AllDigits(value))
            elif isinstance(value, int) and abs(value) < 10**15:  # Excel keeps 15 digits of a long id.
                sheet.write_number(row, column, value)
            elif isinstance(value, date) and _excel_holds(value):
                sheet.write_datetime(row, column, value, styles[type(value)])
            elif len(text := str(value)) > EXCEL_CHARACTERS:
                raise InputError(
                    f"Row {row}, column {table.column_names[column]!r}: Excel holds {EXCEL_CHARACTERS:,} "
                    "characters in a cell. Use .csv or .parquet."
                )
            elif text.startswith("<r>"):  # XlsxWriter would take it for its own markup, and not escape it.
                sheet.write_rich_string(row, column, text[0], text[1], text[2:])
            else:
                sheet.write_string(row, column, text)

        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, book.add_format({"bold": True}))
        for column, field in enumerate(table.schema):
            sheet.set_column(
                column, column, 12 if pa.types.is_integer(field.type) and len(field.name) < 12 else 20
            )
            put(0, column, field.name)
        rows = (
            row
            for batch in table.to_batches(_BATCH)
            for row in zip(*map(_python_values, batch.columns), strict=True)
        )
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values):
                if value is not None:
                    put(row, column, value)


def _excel_holds(day: date) -> bool:
    """Say whether Excel can hold a date: it is from 1901 on, and has no zone and no microseconds."""
    return day.year > 1900 and not (isinstance(day, datetime) and (day.tzinfo or day.microsecond))


WRITERS: dict[str, Callable[[pa.Table, Path], None]] = {
    ".csv": _write_csv,
    ".xlsx": _write_xlsx,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
