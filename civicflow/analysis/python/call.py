"""Calls a function of the user's, and takes in the table that it returns."""

from typing import Any

import pandas as pd

from civicflow.analysis.python.options import Call
from civicflow.errors import InputError
from civicflow.steps import Context
from civicflow.tables.cells import typed
from civicflow.tables.options import CellOptions


def call_function(call: Call, rows: pd.DataFrame, context: Context) -> Any:
    """Call the user's function with copies of its tables, so that it may change them."""
    others = {name: table.copy() for name in call.tables if (table := context.table(name)) is not None}
    return context.function(call.function)(rows.copy(), **others, **call.options)


def plain_table(table: pd.DataFrame, function: str) -> pd.DataFrame:
    """Give a returned table one row of column names and no index, and keep each column's type."""
    table = table.copy(deep=False)
    if table.columns.nlevels > 1:
        table.columns = [" ".join(map(str, levels)).strip() for levels in table.columns]
    # After a groupby, a pivot or a describe, the index holds data. Only plain row numbers do not.
    for level, name in reversed(list(enumerate(table.index.names))):
        labels = table.index.get_level_values(level)
        if name is None and labels.dtype.kind in "iu":
            continue
        name = "label" if name is None else name
        if name not in table:
            table.insert(0, name, labels)
        elif list(table[name]) != list(labels):
            raise InputError(f"{function} returned both an index and a column named {name!r}. Rename one.")
    try:
        return typed(table.rename(columns=str).reset_index(drop=True), CellOptions(), infer=False)
    except InputError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{function} should return one type in each column. {cause}") from None
