"""SQL over tables in memory, on DuckDB. A query can reach no file, network or extension."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import duckdb
import orjson
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.cells import typed
from civicflow.tables.columns import fold, written_name
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import local_times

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


def query(sql: str, tables: Mapping[str, pd.DataFrame], parameters: Mapping[str, Any] = {}) -> pd.DataFrame:
    """Answer one SELECT over these tables. `$name` is a parameter, which is bound and never pasted."""
    doubts = doubts_named(sql, tables)
    for name in (name for name in doubts if name.casefold() in _columns_ordered(sql)):
        raise InputError(f"The query would put {name} in order as text, 9 after 10. {doubts[name]}")
    try:
        with closing(_connect()) as connection:
            for name, table in tables.items():
                clocks = {
                    column: local_times(table, column) for column in table if written_name(column) in table
                }
                connection.register(name, pa.Table.from_pandas(table.assign(**clocks), preserve_index=False))
            select = _select(connection, sql)
            if missing := sorted(select.named_parameters - parameters.keys()):
                raise InputError(f"The query has ${missing[0]}, which is not under [parameters].")
            bound = {name: parameters[name] for name in select.named_parameters}
            return _as_table(connection.sql(select, params=bound or None).to_arrow_reader())
    except duckdb.PermissionException:
        raise InputError("A query can read no file or address. Add it to the study as a source.") from None
    except duckdb.Error as error:
        if doubts and "VARCHAR" in str(error):
            cause = " ".join(next(iter(doubts.values())).splitlines())
            raise InputError(f"{_plain(error).splitlines()[0]}\n{cause}") from None
        raise InputError(_plain(error)) from None


def names(sql: str, column: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", sql))


def doubts_named(sql: str, tables: Mapping[str, pd.DataFrame]) -> dict[str, str]:
    """The cause and remedy for each column that a query names, and that could be read only as text."""
    doubts = (table.attrs.get("doubts", {}).items() for table in tables.values())
    return {name: why for own in doubts for name, why in own if names(sql, name)}


def tables_read(sql: str) -> list[str]:
    """The names of the tables that a query reads. Raises if it is no SELECT."""
    parsed = _tree(sql)
    if parsed["error"]:  # A PIVOT that finds its own columns is several statements, and has no tree.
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
    """The columns, in lower case, that a query sorts by, compares for size, or takes the extremes of."""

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

    return within(_tree(sql), False)


def _tree(sql: str) -> Any:
    try:
        with closing(_connect()) as connection:
            _select(connection, sql)
            return orjson.loads(connection.execute("select json_serialize_sql(?)", [sql]).fetchall()[0][0])
    except duckdb.Error as error:
        raise InputError(_plain(error)) from None


def _tables_in(node: Any, own: frozenset[str]) -> list[str]:
    """The tables that a parsed query reads, less those that its WITH defines."""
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
    """The one SELECT. A PIVOT that finds its own columns counts as several statements in one."""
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
    """Sums of integers come as decimals. A division by zero is a gap, not an infinite rate."""
    if pa.types.is_decimal(column.type):
        whole = column.type.scale == 0 and (pc.max(pc.abs(column)).as_py() or 0) < 2**63
        return column.cast(pa.int64()) if whole else column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_finite(column), column, None)
    if pa.types.is_interval(column.type):
        raise InputError("A column of the answer is an interval. Count it with date_diff('day', a, b).")
    return column


def _plain(error: duckdb.Error) -> str:
    """DuckDB's first two lines name the fault and suggest a name. The rest quotes the query."""
    if re.search("expands into several|PIVOT statements with pivot elements", str(error)):
        return "Beside a parameter, a PIVOT must list its columns: ON year IN (2020, 2021)."
    lines = [line for line in str(error).split("\n\nLINE ")[0].splitlines() if line.strip()]
    return "\n".join(lines[:2])
