"""A prepared table as a step: its operations in order, with an account of each."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import pandas as pd

from civicflow.errors import InputError, MissingColumn
from civicflow.preparation import operations
from civicflow.preparation.change import Change
from civicflow.preparation.join import join
from civicflow.preparation.options import Operation, Preparation
from civicflow.report.blocks import Block, Listing, Section
from civicflow.steps import Context, Step, Summary, Table
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, fold
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import misfit_sentences, misfits
from civicflow.words import counted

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
class Account:
    """What one operation did."""

    do: str
    reason: str
    rows_before: int
    rows_after: int
    summary: str
    figures: dict[str, Any]
    warning: bool
    caution: str


@dataclass(frozen=True)
class Prepared:
    table: Table
    steps: list[Account]

    @property
    def corrections(self) -> list[dict[str, Any]]:
        return [correction for step in self.steps for correction in step.figures.get("corrections", [])]


class PreparationStep(Step[Preparation, Prepared]):
    result_type = Prepared

    def run(self) -> Prepared:
        table, accounts = self.context.rows().reset_index(drop=True), []
        for number, step in enumerate(self.options.steps, 1):
            try:
                change = self._apply(step, table)
            except InputError as error:
                raise InputError(f"steps[{number}] ({step.do}): {error}") from None
            before, table = table, change.table.reset_index(drop=True)
            table.attrs = _inherited(before, table)
            said = {name: value for name, value in vars(change).items() if name != "table"}
            accounts.append(Account(step.do, step.reason, len(before), len(table), **said))
        return Prepared(_settled(table), accounts)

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
        return Summary(f"{len(result.table):,} rows", [step.summary for step in result.steps if step.warning])

    def section(self, result: Prepared) -> Section:
        steps, source = result.steps, self.options.source
        done = [(step.summary, step.reason, step.rows_after) for step in steps]
        blocks: list[Block] = [
            Listing("Steps, in order", pd.DataFrame(done, columns=["What was done", "Why", "Rows"]))
        ]
        if result.corrections:
            corrections = pd.DataFrame(result.corrections, dtype=object)
            corrections["key"] = [", ".join(map(str, key.values())) for key in corrections["key"]]
            headers = ["Record", "Column", "As published", "Corrected", "Why"]
            blocks.append(Listing("Corrections", corrections.set_axis(headers, axis=1)))
        summary = f"{counted(len(result.table), 'row')}, prepared from {source}."
        # An operation's summary may quote a record, and so may its reason.
        kinds = pd.DataFrame([(step.do, step.rows_after) for step in steps], columns=["Step", "Rows"])
        cautions = [step.caution for step in steps if step.caution]
        return Section(
            [summary],
            blocks,
            figures={"source": source, "rows": len(result.table), "steps": list(map(asdict, steps))},
            cautions=[
                step.summary if step.warning else step.caution
                for step in steps
                if step.warning or step.caution
            ],
            public=Section([summary], [Listing("Steps, in order", kinds)], cautions=cautions),
        )


def _with_misfits(change: Change, step: Operation, table: pd.DataFrame) -> Change:
    """Add to an account the cells that did not fit their type, in the columns that the operation names."""
    counts = misfits(change.table) | misfits(table)
    texts = list(_texts([*step.model_dump(exclude={"do", "reason"}, exclude_defaults=True).values()]))
    used = {
        name: count
        for name, count in counts.items()
        if step.do == "python"
        or fold(name) in map(fold, texts)
        or re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", " ".join(texts))
    }
    if not used:
        return change
    told = misfit_sentences(used)
    summary, caution = (" ".join(filter(None, [text, *told])) for text in (change.summary, change.caution))
    return replace(change, summary=summary, caution=caution, figures=change.figures | {"misfits": used})


def _texts(option: object) -> Iterator[str]:
    """Yield each text in an operation's options, since any of them may name a column."""
    if isinstance(option, str):
        yield option
    elif isinstance(option, dict | list):
        for member in [*option, *option.values()] if isinstance(option, dict) else option:
            yield from _texts(member)


def _inherited(before: pd.DataFrame, after: pd.DataFrame) -> dict[str, Any]:
    """The `attrs` that still hold: the source's key, and what is known about each column that is left."""
    attrs: dict[str, Any] = {"key": before.attrs.get("key", [])}
    for topic, by_column in [*before.attrs.items(), *after.attrs.items()]:
        if isinstance(by_column, dict):
            attrs[topic] = attrs.get(topic, {}) | {c: said for c, said in by_column.items() if c in after}
    converted = {c for c in after if c in before and column_type(before[c]) != column_type(after[c])}
    return attrs | {
        "doubts": {c: doubt for c, doubt in attrs.get("doubts", {}).items() if c not in converted}
    }


def _settled(table: pd.DataFrame) -> pd.DataFrame:
    """A column that its source could not read gets another try: a filter may have removed the stray word."""
    doubts = dict(table.attrs.get("doubts", {}))
    for name, reading in table.attrs.get("reading", {}).items():
        if name in doubts and column_type(table[name]) == "text":
            settled = typed(table[[name]], CellOptions(**reading), infer=True, needed=[])
            if column_type(settled[name]) != "text" and not settled.attrs:
                table[list(settled)] = settled
                del doubts[name]
    table.attrs["doubts"] = doubts
    return table
