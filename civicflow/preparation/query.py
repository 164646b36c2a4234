"""Makes a table from a query over the study's other tables, with an account of its joins."""

from collections.abc import Mapping
from contextlib import closing

import pandas as pd

from civicflow.options import Query
from civicflow.preparation.change import Change
from civicflow.preparation.query_joins import FILLED, check_joins
from civicflow.preparation.unmatched import query_join_in_words
from civicflow.tables.columns import column_type, fold, mentions
from civicflow.tables.problems import misfits
from civicflow.tables.sql import SqlSession, doubts_named
from civicflow.words import counted, listed


def answer(sql: Query, tables: Mapping[str, pd.DataFrame]) -> Change:
    with closing(SqlSession(tables, sql.parameters)) as session:
        table, joins = session.answer(text := sql.text), list(check_joins(text, session))
    table.attrs = _inherited(table, list(tables.values()))
    read = listed(f"{name} ({counted(len(rows), 'row')})" for name, rows in tables.items()) or "no table"
    figures = {
        "misfits": {c: n for rows in tables.values() for c, n in misfits(rows).items() if mentions(text, c)},
        "text": [name for name in doubts_named(text, tables) if name not in table],
        "joins": joins,
    }
    told = [sentence for join in joins for sentence in query_join_in_words(join, public=False)]
    warning = any(
        join.get("repeated")
        or join.get("overcounted")
        or join.get("unused" if join.get("fate") == FILLED else "unmatched")
        for join in joins
    )
    return Change(table, " ".join([f"Ran the query on {read}.", *told]), figures, warning)


def _inherited(table: pd.DataFrame, read: list[pd.DataFrame]) -> dict[str, object]:
    """Keep the `attrs` that still hold: doubts on columns of text, and a key that is still unique."""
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
