"""A table that starts from SQL over the study's other tables."""

from collections.abc import Mapping

import pandas as pd

from civicflow.options import Query
from civicflow.preparation.change import Change
from civicflow.tables.columns import column_type, fold
from civicflow.tables.problems import misfits
from civicflow.tables.sql import doubts_named, names, query
from civicflow.words import counted, listed


def answer(sql: Query, tables: Mapping[str, pd.DataFrame]) -> Change:
    table, text = query(sql.text, tables, sql.parameters), sql.text
    table.attrs = _inherited(table, list(tables.values()))
    read = listed(f"{name} ({counted(len(rows), 'row')})" for name, rows in tables.items()) or "no table"
    figures = {
        "misfits": {c: n for rows in tables.values() for c, n in misfits(rows).items() if names(text, c)},
        "text": [name for name in doubts_named(text, tables) if name not in table],
    }
    return Change(table, f"Ran the query on {read}.", figures)


def _inherited(table: pd.DataFrame, read: list[pd.DataFrame]) -> dict[str, object]:
    """A doubt about a column holds while it is text, and a key while it still tells the rows apart."""
    text = {name for name in table if column_type(table[name]) == "text"}
    attrs: dict[str, object] = {
        topic: {c: said for rows in read for c, said in rows.attrs.get(topic, {}).items() if c in text}
        for topic in ("doubts", "reading")
    }
    attrs["filled"] = {c: n for rows in read for c, n in rows.attrs.get("filled", {}).items() if c in table}
    attrs["ignore"] = [name for rows in read for name in rows.attrs.get("ignore", [])]
    key = read[0].attrs.get("key", []) if len(read) == 1 else []
    kept = [name for name in table if fold(name) in map(fold, key)]
    return attrs | {"key": key if key and len(kept) == len(key) and not table.duplicated(kept).any() else []}
