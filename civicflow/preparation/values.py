"""Converts values between a study file, a table's columns and JSON, for the operations."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson
import pandas as pd

from civicflow.errors import InputError
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, find_columns
from civicflow.tables.options import CellOptions


def in_type_of(column: pd.Series, values: Sequence[object]) -> pd.Series:
    """Convert values to a column's type, so that 60601 finds "60601", and "2021-03-01" a date."""
    name, kind = str(column.name), column_type(column)
    if kind == "integer" and any(isinstance(value, float) and not value.is_integer() for value in values):
        kind = "number"
    cells = pd.DataFrame({name: pd.Series(values, dtype=object)})
    try:
        converted = typed(cells, CellOptions(types={name: kind}), infer=False).iloc[:, 0]
        if kind == "datetime" and converted.dt.tz is None:
            converted = converted.dt.tz_localize(column.dt.tz)
        elif kind == "datetime" and column.dt.tz is None:
            raise InputError("Its times have no zone.")
        if converted.notna().all():
            return converted
    except InputError:
        pass
    given = ", ".join(map(repr, values))
    raise InputError(f"Column {name!r} has the type {column_type(column)}, which does not fit {given}.")


def widened(column: pd.Series, values: pd.Series) -> pd.Series:
    """Return the column in a type that can hold these values too."""
    return column.astype("float64") if column_type(values) == "number" else column


def numbers(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return these columns as floats, or refuse one that does not hold numbers."""
    columns = list(dict.fromkeys(find_columns(table.columns, names)))
    for name in columns:
        if column_type(table[name]) not in ("integer", "number") and table[name].notna().any():
            raise InputError(
                table.attrs.get("doubts", {}).get(name)
                or f"Column {name!r} does not hold numbers. Declare its type in the source: "
                f'types = {{ "{name}" = "number" }}.'
            )
    return table[columns].astype("float64")


def json_rows(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows as JSON values."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    values: list[dict[str, Any]] = orjson.loads(orjson.dumps(rows, default=str))
    return values


def renamed_attrs(table: pd.DataFrame, names: Mapping[str, str]) -> dict[str, Any]:
    """Return what a table's `attrs` say about each column, under the columns' new names."""
    return {
        topic: {names.get(column, column): said for column, said in by_column.items()}
        for topic, by_column in table.attrs.items()
        if isinstance(by_column, dict)
    }
