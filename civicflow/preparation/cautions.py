"""Says what preparing a table means for the findings that rest on it, and what may be published of that."""

from collections.abc import Iterator

from civicflow.preparation.change import OperationAccount
from civicflow.preparation.links import DECIDED
from civicflow.preparation.options import (
    Correct,
    DropGaps,
    Extract,
    Fill,
    Filter,
    Gaps,
    Join,
    Latest,
    Operation,
    Python,
    Scale,
)
from civicflow.preparation.unmatched import DROPPED, KEPT, query_join_in_words, unmatched_in_words
from civicflow.report.wording import label, rows_are, singular
from civicflow.tables.problems import misfit_sentences
from civicflow.words import counted, listed

FILLED_WITH = {
    "mean": "the average of the others",
    "median": "the middle value of the others",
    "row-median": "the middle one of the same {row}'s other {values}",
    "pmm": "{values} of similar {rows}",
}


def cautions(step: Operation | None, done: OperationAccount, *, public: bool) -> Iterator[str]:
    """Yield what an operation means for findings. `step` is None for the query.

    The public sentences quote no record.
    """
    figures = done.figures
    match step:
        case _ if figures.get("skipped"):
            yield done.summary
        case None:
            for name in figures["text"]:
                yield f"The query uses {label(name)}, which could not be read for sure, as text."
            for join in figures["joins"]:
                yield from query_join_in_words(join, public=public)
        case Filter() if "latest" in figures:
            latest = f"{label(step.column)}, {figures['latest']}"
            yield f"The findings are for the latest {latest}, which may not be complete."
        case DropGaps() if dropped := done.rows_before - done.rows_after:
            first, *others = figures["columns"]
            lacking = f"more than {step.most}" if step.most else "any"
            what = f"{lacking} of the {len(others) + 1} {step.values_are}" if others else label(first)
            yield f"{_were(rows_are(dropped))} dropped for lacking {what}, which left {done.rows_after:,}."
        case Fill() if figures.get("only_unmatched"):
            pass  # The join before it says so.
        case Fill() if cells := {name: count for name, count in figures["cells"].items() if count}:
            words = {"row": singular(rows_are()), "rows": rows_are(), "values": step.values_are}
            how = FILLED_WITH[step.method].format(**words) if step.method else step.value
            missing = counted(
                sum(cells.values()), f"missing {singular(step.values_are)}", f"missing {step.values_are}"
            )
            where = f" of {listed(map(label, cells), 3)}" * (step.values_are == "values")
            yield f"{_were(missing, where)} filled in with {how}."
        case Join():
            yield from _of_join(step, done, public)
        case Correct() if figures["corrections"]:
            columns = dict.fromkeys(correction["column"] for correction in figures["corrections"])
            rows = rows_are(len(figures["corrections"]) // len(columns))
            yield f"The study corrects the published {listed(map(label, columns))} of {rows}."
        case Correct():
            yield "A correction was not applied: it found no row." if public else done.summary
        case Extract() if missed := figures["unmatched"]:
            yield f"No {label(step.into)} could be read for {rows_are(missed)}." if public else done.summary
        case Latest() if done.warning:
            yield done.summary
    yield from misfit_sentences({label(name): n for name, n in figures.get("misfits", {}).items()})


def in_public(step: Operation | None, done: OperationAccount) -> str:
    """Say what an operation did, without the values that it names, any of which may be a person's."""
    match step:
        case _ if done.figures.get("skipped"):
            return done.summary
        case None:
            return "Ran a query."
        case Filter():
            return f"Kept {done.rows_after:,} of {done.rows_before:,} rows, chosen by {label(step.column)}."
        case Join():
            return f"Joined {step.table} on {listed(map(label, [*step.within, *step.on]))}."
        case Correct():
            return f"Corrected a known error in {listed(map(label, [*step.set, *step.clear]))}."
        case Extract():
            return f"Took {label(step.into)} from {label(step.column)}."
        case Fill():
            return f"Filled the gaps in {listed(map(label, done.figures['cells']))}."
        case Scale():
            return f"Put {listed(map(label, step.columns))} on another scale."
        case Gaps():
            return f"Read the codes for no value as gaps, in {listed(map(label, done.figures['cells']))}."
        case Python():
            return "Called a function of the study's own."
    return done.summary


def _of_join(step: Join, done: OperationAccount, public: bool) -> Iterator[str]:
    figures, other = done.figures, step.table
    fate = DROPPED if step.unmatched == "drop" else KEPT
    if filled := figures.get("filled"):
        fate = listed(f"{value} is taken for {label(name)}" for name, value in filled.items())
        if gaps := [name for name in figures["columns"] if name not in filled]:
            fate += f". Nothing is taken for {listed(map(label, gaps), 3)}"
    yield from unmatched_in_words(figures, rows_are(done.rows_before), other, fate, public=public)
    if linked := sum(bool(link["match"]) and link["why"] != DECIDED for link in figures["links"]):
        yield f"{_were(counted(linked, 'name'))} linked to a similar name in {other}, by rule and unchecked."
    if not public and (waiting := sum(not link["match"] for link in figures["links"])):
        yield f"{counted(waiting, 'name')} had no clear match. civicflow matches review lists them."


def _were(count: str, rest: str = "") -> str:
    return f"{count}{rest} {'was' if count.startswith('1 ') else 'were'}"
