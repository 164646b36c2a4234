"""Makes a prepared table a step of a study: its operations in order, with an account of each."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from civicflow.errors import InputError, MissingColumn
from civicflow.preparation import operations
from civicflow.preparation.cautions import cautions, in_public
from civicflow.preparation.change import Change, OperationAccount
from civicflow.preparation.join import join
from civicflow.preparation.links import sheet_rows
from civicflow.preparation.options import Fill, Group, Join, Operation, Preparation, Python
from civicflow.report.blocks import Block, Code, Listing, Section
from civicflow.report.wording import rows_are, rows_called
from civicflow.steps import Context, Step, Summary, Table
from civicflow.tables.columns import column_type, fold, mentions
from civicflow.tables.doubts import read_again
from civicflow.tables.problems import misfit_sentences, misfits
from civicflow.words import counted, listed

OPERATIONS: dict[str, Callable[[pd.DataFrame, Any, Context], Change]] = {
    "filter": operations.filter_rows,
    "latest": operations.latest,
    "drop-gaps": operations.drop_gaps,
    "group": operations.group,
    "join": join,
    "correct": operations.correct,
    "gaps": operations.mark_gaps,
    "fill": operations.fill,
    "scale": operations.scale,
    "extract": operations.extract,
    "select": operations.select,
    "rename": operations.rename,
    "python": operations.call,
}


@dataclass(frozen=True)
class Prepared:
    table: Table
    steps: list[OperationAccount]
    choices: dict[str, list[str]] = field(default_factory=dict)
    """These are the `choices` of its joins on similar names."""

    @property
    def corrections(self) -> list[dict[str, Any]]:
        return [correction for step in self.steps for correction in step.figures.get("corrections", [])]

    @property
    def links(self) -> pd.DataFrame:
        """Return the rows of the review sheet."""
        return sheet_rows([link for step in self.steps for link in step.figures.get("links", [])])


class PreparationStep(Step[Preparation, Prepared]):
    result_type = Prepared

    def run(self) -> Prepared:
        (table, accounts), choices = self._start(), dict[str, list[str]]()
        for number, step in enumerate(self.options.steps, 1):
            try:
                change = self._apply(step, table)
            except InputError as error:
                raise InputError(f"steps[{number}] ({step.do}): {error}") from None
            before, table = table, change.table.reset_index(drop=True)
            table.attrs = _inherited(before, table)
            table, choices = _typed_again(table), choices | change.choices
            accounts.append(_account(step.do, step.reason, len(before), change))
            if isinstance(step, Fill) and step.value is not None:
                self._explain_joins(step, accounts)
        return Prepared(table, accounts, choices)

    def _explain_joins(self, fill: Fill, accounts: list[OperationAccount]) -> None:
        """Mark the joins whose gaps this fill closes, since their unmatched rows were expected.

        The danger is then in the other table's unmatched rows, since a misspelt key becomes a false zero.
        """
        unexplained = dict(accounts[-1].figures.get("cells", {}))
        for place, (step, done) in enumerate(self._paired(accounts)):
            is_left_join = isinstance(step, Join) and step.unmatched == "keep"
            if is_left_join and done.figures.get("unmatched") and done.rows_after == accounts[-1].rows_after:
                if filled := {
                    name: str(fill.value) for name in done.figures["columns"] if name in unexplained
                }:
                    figures = done.figures | {"filled": done.figures.get("filled", {}) | filled}
                    accounts[place] = replace(done, figures=figures, warning=bool(figures["unused"]))
                unexplained |= {name: unexplained[name] - done.figures["unmatched"] for name in filled}
        if unexplained and not any(unexplained.values()):
            accounts[-1].figures["only_unmatched"] = True

    def _start(self) -> tuple[pd.DataFrame, list[OperationAccount]]:
        if not self.options.sql:
            return self.context.rows().reset_index(drop=True), []
        from civicflow.preparation.query import answer  # DuckDB takes 0.2 s to import.

        tables = {name: self.context.table(step) for name, step in self.options.queried().items()}
        read = {name: table for name, table in tables.items() if table is not None}
        change = answer(self.options.sql, read)
        return _typed_again(change.table), [_account("sql", "", sum(map(len, read.values())), change)]

    def _apply(self, step: Operation, table: pd.DataFrame) -> Change:
        try:
            change = OPERATIONS[step.do](table, step, self.context)
        except MissingColumn as absent:
            if not step.optional:
                raise
            summary = f"Skipped the optional {step.do} step: there is no column {absent.column!r}."
            return Change(table, summary, {"skipped": True}, warning=True)
        for name, count in Counter(map(fold, change.table.columns)).items():
            if count > 1:
                raise InputError(f"The table would have {count} columns named {name!r}. Choose another name.")
        return _with_misfits(change, step, table)

    def record(self, result: Prepared) -> None:
        self.context.record_corrections(result.corrections)

    def summary(self, result: Prepared) -> Summary:
        warnings = [step.summary for step in result.steps if step.warning]
        return Summary(counted(len(result.table), "row"), warnings)

    def section(self, result: Prepared) -> Section:
        options, steps = self.options, result.steps
        source = options.source or listed(options.queried().values()) or "a query"
        blocks: list[Block] = [Code(options.sql.text)] if options.sql else []
        public = []
        if steps:
            done = [(step.summary, step.reason, step.rows_after) for step in steps]
            blocks.append(
                Listing("Steps, in order", pd.DataFrame(done, columns=["What was done", "Why", "Rows"]))
            )
            # An operation's summary may quote a record, and so may its reason and the query.
            told = [(in_public(step, done), done.rows_after) for step, done in self._paired(steps)]
            public = [Listing("Steps, in order", pd.DataFrame(told, columns=["What was done", "Rows"]))]
        if result.corrections:
            corrections = pd.DataFrame(result.corrections, dtype=object)
            corrections["key"] = [", ".join(map(str, key.values())) for key in corrections["key"]]
            headers = ["Record", "Column", "As published", "Corrected", "Why"]
            blocks.append(Listing("Corrections", corrections.set_axis(headers, axis=1)))
        if len(links := result.links):
            headers = ["Name", "Linked to", "Best guess", "Other guesses", "Rows", "Why"]
            blocks.append(Listing("Similar names", links.set_axis(headers, axis=1), searchable=True))
        summary = f"{rows_are(len(result.table))}, prepared from {source}."
        return Section(
            [summary],
            blocks,
            figures={"source": source, "rows": len(result.table), "steps": list(map(asdict, steps))},
            cautions=list(self._cautions(result, public=False)),
            public=Section([summary], [*public], cautions=list(self._cautions(result, public=True))),
        )

    def _paired(self, accounts: list[OperationAccount]) -> list[tuple[Operation | None, OperationAccount]]:
        """Pair each account so far with its operation. The query's has none."""
        return list(zip([*[None] * bool(self.options.sql), *self.options.steps], accounts, strict=False))

    def _cautions(self, result: Prepared, *, public: bool) -> list[str]:
        """Return all operations' cautions. Before a group, rows are not yet the table's noun."""
        paired, said = self._paired(result.steps), list[str]()
        for number, (step, done) in enumerate(paired):
            summed_later = any(isinstance(later, Group | Python) for later, _ in paired[number + 1 :])
            with rows_called("rows" if summed_later else rows_are()):
                said += cautions(step, done, public=public)
        return said


def _account(do: str, reason: str, rows_before: int, change: Change) -> OperationAccount:
    return OperationAccount(
        do, reason, rows_before, len(change.table), change.summary, change.figures, change.warning
    )


def _with_misfits(change: Change, step: Operation, table: pd.DataFrame) -> Change:
    """Add to an account the cells that did not fit their type, in the columns that the operation names."""
    counts = misfits(change.table) | misfits(table)
    texts = list(_texts([*step.model_dump(exclude={"do", "reason"}, exclude_defaults=True).values()]))
    used = {
        name: count
        for name, count in counts.items()
        if step.do == "python" or fold(name) in map(fold, texts) or mentions(" ".join(texts), name)
    }
    if not used:
        return change
    summary = " ".join([change.summary, *misfit_sentences(used)])
    return replace(change, summary=summary, figures=change.figures | {"misfits": used})


def _texts(option: object) -> Iterator[str]:
    """Yield each text in an operation's options, since any of them may name a column."""
    if isinstance(option, str):
        yield option
    elif isinstance(option, dict | list):
        for member in [*option, *option.values()] if isinstance(option, dict) else option:
            yield from _texts(member)


def _inherited(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, Any]:
    """Return the `attrs` that still hold: the source's key, and what is known of the remaining columns."""
    attrs: dict[str, Any] = {topic: before.attrs.get(topic, []) for topic in ("key", "ignore")}
    for topic, by_column in [*before.attrs.items(), *after.attrs.items()]:
        if isinstance(by_column, dict):
            attrs[topic] = attrs.get(topic, {}) | {c: said for c, said in by_column.items() if c in after}
    converted = {c for c in after if c in before and column_type(before[c]) != column_type(after[c])}
    return attrs | {
        "doubts": {c: doubt for c, doubt in attrs.get("doubts", {}).items() if c not in converted}
    }


def _typed_again(table: pd.DataFrame) -> pd.DataFrame:
    """Try again to read the columns that were left as text: an operation may have removed the stray word."""
    doubts = dict(table.attrs.get("doubts", {}))
    for name, reading in table.attrs.get("reading", {}).items():
        is_text = name in doubts and column_type(table[name]) == "text"
        if is_text and (read := read_again(table[name], reading)) is not None and not read.attrs:
            table[list(read)] = read
            del doubts[name]
    table.attrs["doubts"] = doubts
    return table
