"""Finds the rows that the joins inside a query lose or repeat.

Each join is taken from the query's parse tree. Both of its sides are reduced to their distinct keys, and
those are joined on the same condition. Rows that the query's own WHERE leaves out are not reported as lost.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from civicflow.preparation.unmatched import DROPPED, KEPT, MOST_AMOUNTS, figures_of, likely_amounts
from civicflow.tables.columns import mentions
from civicflow.tables.sql import MOST_ROWS, Node, SqlSession, nodes, parse_tree, without_last_pivot
from civicflow.words import listed

FILLED = "the query's value for a gap stands in"
SUMS = {"sum", "fsum", "avg", "mean"}
NUMERIC = re.compile("INT|DOUBLE|FLOAT|DECIMAL")


def check_joins(sql: str, session: SqlSession) -> Iterator[dict[str, Any]]:
    """Yield the figures of each join, or `unchecked`. The query has its answer, so no fault here fails it."""
    joins = None
    with suppress(Exception):
        if tree := parse_tree(sql) or parse_tree(without_last_pivot(sql)):
            joins = [(s, scope, join) for s, scope in _selects(tree, []) for join in _joins(s["from_table"])]
    if joins is None and re.search(r"(?i)\bjoin\b", sql):
        yield {"unchecked": True}
    for select, scope, join in joins or ():
        try:
            yield from JoinCheck(session, select, scope, join).figures()
        except Exception:
            yield {"unchecked": True}


def _selects(node: Any, scope: list[list[Node]]) -> Iterator[tuple[Node, list[list[Node]]]]:
    """Yield each SELECT with the WITH clauses that it can see, from the outermost."""
    if isinstance(node, list):
        for item in node:
            yield from _selects(item, scope)
    elif isinstance(node, dict) and node.get("type") != "RECURSIVE_CTE_NODE":  # It ends by losing its rows.
        defined = node.get("cte_map", {}).get("map", [])
        for place, table in enumerate(defined):
            yield from _selects(table["value"], [*scope, defined[:place]])
        scope = [*scope, defined] if defined else scope
        yield from _selects([value for key, value in node.items() if key != "cte_map"], scope)
        if node.get("type") == "SELECT_NODE":
            yield node, scope


def _joins(table: Node) -> Iterator[Node]:
    """Yield the joins of one FROM. A semi or anti join is a filter, which is meant to leave rows out."""
    if table["type"] == "PIVOT":
        yield from _joins(table["source"])
    elif table["type"] == "JOIN":
        yield from _joins(table["left"])
        yield from _joins(table["right"])
        if table["join_type"] not in ("SEMI", "ANTI") and table["ref_type"] != "POSITIONAL":
            yield table


def _conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [part for child in condition["children"] for part in _conjuncts(child)]
    return [condition] if condition else []


def _name(table: Node) -> str:
    if table["type"] == "JOIN":
        return listed(dict.fromkeys([_name(table["left"]), _name(table["right"])]))
    return str(table.get("table_name") or table["alias"] or "a subquery")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@dataclass
class Side:
    """This is one side of a join, with the SQL of its parts."""

    table: Node
    sql: str
    alias: str
    """The temporary table of its distinct keys has this name."""
    keys: list[str] = field(default_factory=list)
    """These are the columns that the conditions use. Those that name a row come first."""
    naming: int = 0

    def key(self, column: str) -> list[str]:
        """Return the path of a column in the table of distinct keys."""
        self.keys += [column] * (column not in self.keys)
        return [self.alias, f"key{self.keys.index(column)}"]


class JoinCheck:
    """This checks one join of a SELECT. `scope` holds the WITH clauses that the SELECT can see."""

    def __init__(self, session: SqlSession, select: Node, scope: list[list[Node]], join: Node) -> None:
        self.session, self.select, self.join = session, select, join
        self.withs = [session.unparse(cte_map={"map": own}).removesuffix("SELECT 1") for own in scope if own]
        tables = (
            [join["right"], join["left"]] if join["join_type"] == "RIGHT" else [join["left"], join["right"]]
        )
        self.sides = [
            Side(table, session.unparse(from_table=table).removeprefix("SELECT 1 FROM "), alias)
            for table, alias in zip(tables, ("joined to", "joined in"), strict=True)
        ]
        self.on, self.where = _conjuncts(join["condition"]), _conjuncts(select["where_clause"])

    def figures(self) -> Iterator[dict[str, Any]]:
        """Yield the join's figures, unless it has no condition and so is meant to pair all rows."""
        (left, right), filters = self.sides, self._across(self.where)
        on = self._across(self.on)
        if self.join["ref_type"] == "CROSS":
            on = [part for part in filters if part["type"] == "COMPARE_EQUAL"] or filters
        if not (matching := [*self._shared_columns(), *map(self._on_keys, on)]):
            return
        left.naming, right.naming = len(left.keys), len(right.keys)
        filtering = " and ".join(["true", *map(self._on_keys, filters)])
        summed = [self._summed(side) for side in self.sides]
        amounts = [self._store(side, own) for side, own in zip(self.sides, summed, strict=True)]
        is_asof = self.join["ref_type"] == "ASOF"  # Each row takes the nearest one, and the rest are unused.
        pairs = f'"joined to" {"asof" * is_asof} join "joined in" on {" and ".join(matching)}'
        ours, theirs = (self._matches(*sides, pairs, filtering) for sides in ((left, right), (right, left)))
        if is_asof:
            ours["copies"], theirs = ours["copies"].clip(upper=1), theirs.iloc[:0]
        fate = self._fate()

        def count(what: str, keys: pd.DataFrame, chosen: pd.Series, names: list[str]) -> dict[str, Any]:
            sizes = keys.filter(like="amount").set_axis(names, axis="columns")
            return figures_of(what, chosen.to_numpy(bool), keys["name"], sizes, keys["wanted"].to_numpy())

        yield {
            "table": _name(left.table),
            "other": _name(right.table),
            "rows": int(ours["wanted"].sum()),
            "other_rows": int(theirs["wanted"].sum()),
            "fate": fate or KEPT,
            "other_fate": KEPT if self.join["join_type"] == "FULL" else "not counted",
            **count("unmatched", ours, ours["is_alone"] & bool(fate), amounts[0]),
            **count("unused", theirs, theirs["is_alone"] & bool(fate), amounts[1]),
            **count("repeated", ours, ours["copies"] > 1, amounts[0]),
            "copies": int((ours["wanted"] * ours["copies"])[ours["copies"] > 1].sum()),
            "overcounted": [
                name
                for keys, own in zip((ours, theirs), summed, strict=True)
                for name in own
                if (keys["copies"] > 1).any()
            ],
        }

    def _scoped(self, sql: str) -> str:
        for clause in reversed(self.withs):
            sql = f"{clause} from ({sql})"
        return sql

    def _sql(self, expression: Node) -> str:
        return self.session.unparse(select_list=[expression | {"alias": ""}]).removeprefix("SELECT ")

    def _has(self, side: Side, expression: Node) -> bool:
        """Say whether an expression needs no columns but this side's."""
        return self.session.binds(self._scoped(f"select {self._sql(expression)} from {side.sql}"))

    def _across(self, conditions: list[Node]) -> list[Node]:
        """Keep the conditions that need both sides, and no other table."""
        both = Side(self.join, f"{self.sides[0].sql}, {self.sides[1].sql}", "")
        return [c for c in conditions if not any(self._has(s, c) for s in self.sides) and self._has(both, c)]

    def _columns(self, side: Side) -> dict[str, str]:
        return self.session.columns(self._scoped(f"from {side.sql}"))

    def _shared_columns(self) -> Iterator[str]:
        """Yield the conditions that USING or NATURAL stands for."""
        names = self.join["using_columns"]
        if self.join["ref_type"] == "NATURAL":
            ours, theirs = map(self._columns, self.sides)
            names = [name for name in ours if name.casefold() in map(str.casefold, theirs)]
        for name in names:
            is_nearest = self.join["ref_type"] == "ASOF" and name == names[-1]
            paths = (".".join(map(_quoted, side.key(_quoted(name)))) for side in self.sides)
            yield (" >= " if is_nearest else " = ").join(paths)

    def _on_keys(self, condition: Node) -> str:
        """Rewrite a condition for the two tables of distinct keys."""

        def rewritten(node: Any) -> Any:
            if isinstance(node, list):
                return [rewritten(item) for item in node]
            if not isinstance(node, dict):
                return node
            if node.get("type") == "COLUMN_REF":
                side = next((side for side in self.sides if self._has(side, node)), None)
                return node | {"column_names": side.key(self._sql(node))} if side else node
            return {key: rewritten(value) for key, value in node.items()}

        return self._sql(rewritten(condition))

    def _summed(self, side: Side) -> dict[str, str]:
        """Return the SQL of each sum or average that the SELECT takes of this side's columns alone."""
        found = {}
        for node in nodes(self.select["select_list"]):
            if node.get("function_name") in SUMS and not node["distinct"]:
                if node["arguments"]:
                    argument = node["arguments"][0]["expression"]
                else:  # In amount.sum(), the column stands where a function's schema would.
                    path = node["qualified_name"]["path"][:-1]
                    argument = {"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": path}
                if argument["type"] == "COLUMN_REF" and self._has(side, argument):
                    found[argument["column_names"][-1]] = self._sql(argument)
        return found

    def _store(self, side: Side, summed: dict[str, str]) -> list[str]:
        """Store a side's distinct keys, with their rows and amounts, and return the amounts' names."""
        if not summed and side.table["type"] != "JOIN":
            numeric = [name for name, kind in self._columns(side).items() if NUMERIC.search(kind)]
            keys = " ".join(side.keys[: side.naming])
            names = likely_amounts(name for name in numeric if not mentions(keys, name))
            summed = {name: _quoted(name) for name in names}
        amounts = list(summed.values())[:MOST_AMOUNTS]
        joinable, wanted = (
            " and ".join(["true", *(self._sql(part) for part in parts if self._has(side, part))])
            for parts in (self.on, self.where)
        )
        if any(join["ref_type"] == "CROSS" for join in _joins(side.table)):
            joinable += f" and {wanted}"  # The WHERE holds that join's condition.
        columns = [
            *(f"{key} as key{n}" for n, key in enumerate(side.keys)),
            *(f"abs(({amount})::double) as amount{n}" for n, amount in enumerate(amounts)),
            f"coalesce({wanted}, false) as is_wanted",
        ]
        rows = f"select {', '.join(columns)} from {side.sql} where {joinable} limit {MOST_ROWS + 1}"
        sums = "".join(f", sum(amount{n}) filter (is_wanted) as amount{n}" for n in range(len(amounts)))
        self.session.execute(
            f"create or replace temp table {_quoted(side.alias)} as select columns('^key'), "
            f"count(*) as rows, count(*) filter (is_wanted) as wanted{sums} "
            f"from ({self._scoped(rows)}) group by all"
        )
        if len(self.session.execute(f"select 1 from {_quoted(side.alias)} having sum(rows) > {MOST_ROWS}")):
            raise OverflowError
        return list(summed)[:MOST_AMOUNTS]

    def _matches(self, side: Side, other: Side, pairs: str, filtering: str) -> pd.DataFrame:
        """Return a line for each key that the query wants: whether it is alone, and its number of copies."""
        ours, theirs = _quoted(side.alias), _quoted(other.alias)
        parts = ", ".join(f"coalesce(key{n}::text, 'a blank')" for n in range(side.naming))
        return self.session.execute(
            "select columns('^amount|^wanted$'), id is null as is_alone, "
            "coalesce(copies, 0)::int8 as copies, "
            f"if(copies = 1, null, concat_ws(' / ', {parts})) as name from {ours} left join ("
            f"select {ours}.rowid as id, sum({theirs}.wanted) filter ({filtering}) as copies from {pairs} "
            f"group by 1) on id = {ours}.rowid where wanted > 0"
        )

    def _fate(self) -> str | None:
        """Say what becomes of a row with no match. None means that the query asks for just those rows."""
        left, right = self.sides
        if self.join["join_type"] == "INNER":
            return DROPPED
        tests = [part for part in self.where if self._has(right, part) and not self._has(left, part)]
        if any(test["type"] == "OPERATOR_IS_NULL" for test in tests):
            return None
        # A test of the other table's columns drops the rows that have none, unless it allows for gaps.
        allowing = {"OPERATOR_IS_NULL", "OPERATOR_COALESCE", "COMPARE_DISTINCT_FROM"}
        if any(not any(node.get("type") in allowing for node in nodes(test)) for test in tests):
            return DROPPED
        for node in nodes(self.select["select_list"]):
            if node.get("type") == "OPERATOR_COALESCE" or node.get("function_name") == "count":
                columns = [column for column in nodes(node) if column.get("type") == "COLUMN_REF"]
                if columns and self._has(right, columns[0]) and not self._has(left, columns[0]):
                    return FILLED
        return KEPT
