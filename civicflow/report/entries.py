"""Each kind of step's result as an entry of the report."""

from dataclasses import asdict
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from civicflow.analysis.result import Result
from civicflow.report.blocks import Block, Bullets, Listing, Section
from civicflow.report.contents import Entry
from civicflow.words import counted

if TYPE_CHECKING:  # The one-table verbs write reports too, and load no scraper or database.
    from civicflow.preparation.prepare import Prepared
    from civicflow.scrapers.collect import Collected
    from civicflow.storage.changes import Changes
    from civicflow.translation.columns import Translated


MOST_CHANGES = 100
"""Records of each kind of change that are listed."""
LONGEST_VALUE = 200


def analysis_entry(name: str, result: Result, **context: Any) -> Entry:
    """The result of `analysis/KIND/` is put into words and pictures by its `section`."""
    kind = type(result).__module__.split(".")[2]
    section = import_module(f"civicflow.analysis.{kind}.section").section(result, **context)
    return Entry(
        "analyses", name, {"kind": kind, **result.figures(), **section.figures}, section, result.table
    )


def file_entry(path: Path, table: pd.DataFrame) -> Entry:
    checksum, notes = sha256(path.read_bytes()).hexdigest(), table.attrs.get("notes", [])
    summary = f"{counted(len(table), 'row')} and {counted(table.shape[1], 'column')}."
    section = _of_source(summary, [f"SHA-256: {checksum}"], notes)
    return Entry("sources", path.name, {"rows": len(table), "checksum": checksum, "notes": notes}, section)


def describe_load(collected: "Collected") -> str:
    load = collected.load
    changes = [
        f"{count:,} {what}" for what in ("added", "changed", "removed") if (count := getattr(load, what))
    ]
    requests = f", in {counted(collected.requests, 'request')}" if collected.requests else ""
    return f"{counted(load.rows, 'row')} ({', '.join(changes) or 'no change'}){requests}"


def source_entry(
    name: str, collected: "Collected", rows: pd.DataFrame, credit: str | None, changes: "Changes | None"
) -> Entry:
    """`changes` is None where the load changed nothing."""
    figures = asdict(collected)
    load = figures.pop("load")
    figures = (
        {what: load[what] for what in ("rows", "added", "changed", "removed")} | figures | {"credit": credit}
    )
    facts = {
        "Credit": credit,
        "From": collected.address,
        "Retrieved": collected.retrieved and f"{collected.retrieved:%Y-%m-%d %H:%M} UTC",
        "SHA-256": collected.checksum,
    }
    stated = [f"{label}: {fact}" for label, fact in facts.items() if fact]
    section = _of_source(f"{describe_load(collected)}.", stated, collected.notes)
    since = _of_changes(name, changes)
    return Entry("sources", name, figures | (since.figures if since else {}), section, rows, since)


def _of_source(summary: str, facts: list[str], notes: list[str]) -> Section:
    """A note may quote a record."""
    withheld = [f"The working version has {counted(len(notes), 'note')} on these rows."] * bool(notes)
    public = Section([summary], [Bullets([*facts, *withheld])])
    return Section([summary], [Bullets([*facts, *notes])], public=public)


def _of_changes(name: str, changes: "Changes | None") -> Section | None:
    """None for a first run."""
    if changes is None:
        return Section(same := [f"{name}: no record changed."], [], public=Section(same, []))
    if changes.before is None:
        return None
    counts = {what: getattr(changes, what) for what in ("added", "changed", "removed")}
    said = (
        f"{name}: {counted(changes.added, 'record')} added, {changes.changed:,} changed and "
        f"{changes.removed:,} removed since {changes.before.loaded_at:%Y-%m-%d %H:%M} UTC."
    ) + " Archived pages were read again, so the site itself may not have changed." * changes.reread
    fields = changes.fields.assign(
        **{side: changes.fields[side].str[:LONGEST_VALUE] for side in ("old", "new")}
    )
    fields = fields.sort_values("change", key=lambda change: change != "changed", kind="stable")
    rest = f"These are the first {MOST_CHANGES} records of each kind. The command civicflow changes has all."
    listing = Listing(
        f"What differs in {name}",
        fields.set_axis(["Change", "Record", "Column", "Was", "Is now"], axis="columns"),
        rest * (max(counts.values()) > MOST_CHANGES),
    )
    figures = {
        "changes": {"since": changes.before.loaded_at, **counts, "fields": fields.fillna("").to_dict("list")}
    }
    return Section([said], [listing] if len(fields) else [], figures=figures, public=Section([said], []))


def translation_entry(name: str, translated: "Translated") -> Entry:
    """The first note counts what a model labelled. The others may quote a value."""
    section = Section(translated.notes, [], public=Section(translated.notes[:1], []))
    return Entry("translations", name, translated.figures, section)


def table_entry(name: str, prepared: "Prepared", source: str) -> Entry:
    steps = pd.DataFrame(
        [(step.summary, step.reason, step.rows_after) for step in prepared.steps],
        columns=["What was done", "Why", "Rows"],
    )
    blocks: list[Block] = [Listing("Steps, in order", steps)]
    if prepared.corrections:
        corrections = pd.DataFrame(prepared.corrections, dtype=object)
        corrections["key"] = [", ".join(map(str, key.values())) for key in corrections["key"]]
        headers = ["Record", "Column", "As published", "Corrected", "Why"]
        blocks.append(Listing("Corrections", corrections.set_axis(headers, axis=1)))
    figures = {
        "source": source,
        "rows": len(prepared.table),
        "steps": [asdict(step) for step in prepared.steps],
    }
    summary = f"{counted(len(prepared.table), 'row')}, prepared from {source}."
    # A step's summary may quote a record, and so may its reason.
    kinds = pd.DataFrame([(step.do, step.rows_after) for step in prepared.steps], columns=["Step", "Rows"])
    public = Section([summary], [Listing("Steps, in order", kinds)])
    return Entry("tables", name, figures, Section([summary], blocks, public=public), prepared.table)
