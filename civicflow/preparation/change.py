"""What an operation on a table gives back, and the conversions that all operations share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
import pandas as pd

from civicflow.errors import InputError
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, find_columns
from civicflow.tables.options import CellOptions


@dataclass(frozen=True)
class Change:
    """What one operation gives: the new table, and an account of what it did."""

    table: pd.DataFrame
    summary: str
    figures: dict[str, Any] = field(default_factory=dict)
    warning: bool = False
    """Whether the person who runs the study should hear of it at once."""
    choices: dict[str, list[str]] = field(default_factory=dict)
    """The names that a person may link to, under the start of each item on the review sheet."""


@dataclass(frozen=True)
class OperationAccount:
    """What one operation did."""

    do: str
    reason: str
    rows_before: int
    rows_after: int
    summary: str
    figures: dict[str, Any]
    warning: bool


def like(column: pd.Series, values: Sequence[object]) -> pd.Series:
    """Values from a study file in the column's type, so that 60601 finds "60601" and "2021-03-01" a date."""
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
    """The column, able to hold these values."""
    return column.astype("float64") if column_type(values) == "number" else column


def numbers(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    columns = list(dict.fromkeys(find_columns(table.columns, names)))
    for name in columns:
        if column_type(table[name]) not in ("integer", "number") and table[name].notna().any():
            raise InputError(
                table.attrs.get("doubts", {}).get(name)
                or f"Column {name!r} does not hold numbers. Declare its type in the source: "
                f'types = {{ "{name}" = "number" }}.'
            )
    return table[columns].astype("float64")


def plain(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Rows as JSON values."""
    rows = table.astype(object).where(table.notna(), None).to_dict("records")
    values: list[dict[str, Any]] = orjson.loads(orjson.dumps(rows, default=str))
    return values


def renamed_attrs(table: pd.DataFrame, names: Mapping[str, str]) -> dict[str, Any]:
    """What a table's `attrs` say about each column, under the columns' new names."""
    return {
        topic: {names.get(column, column): said for column, said in by_column.items()}
        for topic, by_column in table.attrs.items()
        if isinstance(by_column, dict)
    }
