"""Answers SQL over tables in memory, with DuckDB. A query can reach no file, network or extension."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from typing import Any

import duckdb
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.cells import typed
from civicflow.tables.columns import fold, mentions, written_name
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import local_times

Node = dict[str, Any]
"""A node of DuckDB's parse tree."""

MOST_ROWS = 20_000_000
COMMENT = re.compile(r"--.*|/\*[\s\S]*?\*/")
ORDERING = {"min", "max", "median", "greatest", "least", "arg_min", "arg_max", "min_by", "max_by"}
CLOSED: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "allow_community_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    # With several threads, the order of groups and the last digits of a sum change from run to run.
    "threads": 1,
}


class SqlSession:
    """This is a connection that holds some tables. A parameter, `$name`, is bound and never pasted."""

    def __init__(self, tables: Mapping[str, pd.DataFrame], parameters: Mapping[str, Any]) -> None:
        self.tables, self.parameters, self.connection = tables, parameters, _connect()
        for name, table in tables.items():
            clocks = {column: local_times(table, column) for column in table if written_name(column) in table}
            self.connection.register(name, pa.Table.from_pandas(table.assign(**clocks), preserve_index=False))

    def close(self) -> None:
        self.connection.close()

    def answer(self, sql: str) -> pd.DataFrame:
        """Answer a user's SELECT."""
        doubts = doubts_named(sql, self.tables)
        for name in (name for name in doubts if name.casefold() in _columns_ordered(sql)):
            raise InputError(f"The query would put {name} in order as text, 9 after 10. {doubts[name]}")
        try:
            select = _select(self.connection, sql)
            return _as_table(self.connection.sql(select, params=self._bound(select)).to_arrow_reader())
        except duckdb.PermissionException:
            raise InputError(
                "A query can read no file or address. Add it to the study as a source."
            ) from None
        except duckdb.Error as error:
            if doubts and "VARCHAR" in str(error):
                cause = " ".join(next(iter(doubts.values())).splitlines())
                raise InputError(f"{_plain(error).splitlines()[0]}\n{cause}") from None
            raise InputError(_plain(error)) from None

    def execute(self, sql: str) -> pd.DataFrame:
        """Run a statement that was built from the parts of a query that has been answered."""
        [statement] = self.connection.extract_statements(sql)
        rows = self.connection.sql(statement, params=self._bound(statement))
        return pd.DataFrame() if rows is None else rows.to_arrow_table().to_pandas()

    def columns(self, sql: str) -> dict[str, str]:
        """Return the name and type of each column that a query would give."""
        [described] = self.connection.extract_statements(f"describe {sql}")
        return {
            row[0]: row[1] for row in self.connection.execute(described, self._bound(described)).fetchall()
        }

    def binds(self, sql: str) -> bool:
        """Say whether every name in a query can be found."""
        try:
            return bool(self.columns(sql))
        except duckdb.BinderException:
            return False

    def unparse(self, **parts: Any) -> str:
        """Return the text of `SELECT 1`, with these parts of a parse tree in place of its own."""
        [statement] = (tree := parse_tree("select 1") or {})["statements"]
        edited = orjson.dumps(tree | {"statements": [statement | {"node": statement["node"] | parts}]})
        return str(
            self.connection.execute("select json_deserialize_sql(?)", [edited.decode()]).fetchall()[0][0]
        )

    def _bound(self, statement: duckdb.Statement) -> dict[str, Any] | None:
        if missing := sorted(statement.named_parameters - self.parameters.keys()):
            raise InputError(f"The query has ${missing[0]}, which is not under [parameters].")
        return {name: self.parameters[name] for name in statement.named_parameters} or None


def query(sql: str, tables: Mapping[str, pd.DataFrame], parameters: Mapping[str, Any] = {}) -> pd.DataFrame:
    """Answer one SELECT over these tables."""
    with closing(SqlSession(tables, parameters)) as session:
        return session.answer(sql)


def doubts_named(sql: str, tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
    """Return the cause and remedy for each column that a query names and that stayed text."""
    doubts = (table.attrs.get("doubts", {}).items() for table in tables.values())
    return {name: why for own in doubts for name, why in own if mentions(sql, name)}


def tables_read(sql: str) -> list[str]:
    """Return the names of the tables that a query reads. Refuse anything but a SELECT."""
    if (parsed := parse_tree(sql)) is None:
        text = re.sub(
            rf"(?i)'[^']*'|{COMMENT.pattern}|\b(extract|trim|substring)\s*\([^()]*|distinct\s+from", " ", sql
        )
        own = re.findall(r'(?i)("[^"]+"|\w+)\s+as\s*\(', text)
        named = re.findall(r'(?i)\b(?:from|join|(?:un)?pivot\w*)\s+("[^"]+"|\w+\b)(?!\s*\()', text)
        names = [name.strip('"') for name in named if name.casefold() not in map(str.casefold, own)]
    else:
        names = _tables_in(parsed, frozenset())
    return list({name.casefold(): name for name in names}.values())


def _columns_ordered(sql: str) -> set[str]:
    """Return the columns, in lower case, that a query sorts by, compares or takes extremes of."""

    def within(node: Any, ordered: bool) -> set[str]:
        if isinstance(node, list):
            return {name for item in node for name in within(item, ordered)}
        if not isinstance(node, dict):
            return set()
        if node.get("type") == "COLUMN_REF":
            return {node["column_names"][-1].casefold()} if ordered else set()
        if "class" in node or "null_order" in node:
            compares = re.match("COMPARE_(LESS|GREATER|BETWEEN)", node["type"])
            ordered = bool("null_order" in node or compares or node.get("function_name") in ORDERING)
        return within(list(node.values()), ordered)

    return within(parse_tree(sql) or parse_tree(without_last_pivot(sql)), False)


@lru_cache(maxsize=1024)
def parse_tree(sql: str) -> Node | None:
    """Return a SELECT's tree. A PIVOT that finds its own columns is several statements, and has none."""
    try:
        with closing(_connect()) as connection:
            _select(connection, sql)
            tree = orjson.loads(connection.execute("select json_serialize_sql(?)", [sql]).fetchall()[0][0])
    except duckdb.Error as error:
        raise InputError(_plain(error)) from None
    return None if tree["error"] else dict(tree)


def without_last_pivot(sql: str) -> str:
    """Turn a query that ends in `PIVOT rows ON ...` into one that gives those rows."""
    text, depth, start = sql.encode(), 0, None
    for place, _ in duckdb.tokenize(sql):
        word = re.split(rb"\W", text[place : place + 20].lower())[0]
        depth += {b"(": 1, b")": -1}.get(text[place : place + 1], 0)
        if not depth and word in (b"pivot", b"pivot_wider"):
            start = text[:place] + b"from", place + len(word)
        elif not depth and start and word == b"join":
            break
        elif not depth and start and word == b"on":
            return (start[0] + text[start[1] : place]).decode()
    return sql


def nodes(tree: Any) -> Iterator[Node]:
    """Yield every node of a parse tree, or of a list of them."""
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for part in tree.values() if isinstance(tree, dict) else tree:
            yield from nodes(part)


def _tables_in(node: Any, own: frozenset[str]) -> list[str]:
    """Return the tables that a parsed query reads, less those that its WITH defines."""
    if isinstance(node, list):
        return [name for item in node for name in _tables_in(item, own)]
    if not isinstance(node, dict):
        return []
    if node.get("type") == "BASE_TABLE":
        return [] if node["table_name"].casefold() in own else [node["table_name"]]
    found, own = [], own | {str(node.get("cte_name", "")).casefold()}
    for defined in node.get("cte_map", {}).get("map", []):
        found += _tables_in(defined["value"], own)
        own |= {defined["key"].casefold()}
    return found + _tables_in([value for key, value in node.items() if key != "cte_map"], own)


def _connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=CLOSED)
    connection.execute(
        "SET TimeZone = 'UTC'; SET error_on_division_by_zero = false; SET lock_configuration = true"
    )
    return connection


def _select(connection: duckdb.DuckDBPyConnection, sql: str) -> duckdb.Statement:
    """Return the one SELECT. A PIVOT that finds its own columns counts as several statements in one."""
    statements = connection.extract_statements(sql)
    kinds = [statement.type for statement in statements]
    reads = re.match(r"(?i)[\s(]*(select|from|with|(un)?pivot\w*)\b", COMMENT.sub("", sql))
    if kinds != [duckdb.StatementType.SELECT] and not (kinds == [duckdb.StatementType.MULTI] and reads):
        raise InputError("Write one SELECT. A query changes nothing, and ends at its first semicolon.")
    return statements[0]


def _as_table(reader: pa.RecordBatchReader) -> pd.DataFrame:
    batches, rows = [], 0
    for batch in reader:
        batches.append(batch)
        if (rows := rows + len(batch)) > MOST_ROWS:
            raise InputError(f"The query gives over {MOST_ROWS:,} rows. Check that each join has its ON.")
    table = pa.Table.from_batches(batches, reader.schema)
    for name, count in Counter(map(fold, table.column_names)).items():
        if count > 1:
            raise InputError(f"The answer would have {count} columns named {name!r}. Rename one with AS.")
    columns = [_plain_column(column) for column in table.columns]
    frame = pa.table(columns, table.column_names).to_pandas(types_mapper=pd.ArrowDtype)
    return typed(frame, CellOptions(), infer=False)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turn decimals into integers or floats, and the result of a division by zero into a gap."""
    if pa.types.is_decimal(column.type):
        whole = column.type.scale == 0 and (pc.max(pc.abs(column)).as_py() or 0) < 2**63
        return column.cast(pa.int64()) if whole else column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None)
    if pa.types.is_interval(column.type):
        raise InputError("A column of the answer is an interval. Count it with date_diff('day', a, b).")
    return column


def _plain(error: duckdb.Error) -> str:
    """Return the first two lines of DuckDB's message, which name the fault and suggest a name."""
    if re.search("expands into several|PIVOT statements with pivot elements", str(error)):
        return "Beside a parameter, a PIVOT must list its columns: ON year IN (2020, 2021)."
    lines = [line for line in str(error).split("\n\nLINE ")[0].splitlines() if line.strip()]
    return "\n".join(lines[:2])
