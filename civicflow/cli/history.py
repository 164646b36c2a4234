"""The verbs that read what is stored: changes, trace, export and archive."""

from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from civicflow.errors import InputError
from civicflow.storage.dataset import DECLARED
from civicflow.words import counted, listed

if TYPE_CHECKING:
    import pandas as pd

    from civicflow.storage.changes import Changes

MOST_LINES = 200


def changes(
    study: str,
    /,
    *,
    source: str | None = None,
    since: str | None = None,
    until: str | None = None,
    origin: str | None = None,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 20,
    to: Path | None = None,
) -> None:
    """Show the records that were added, changed and removed between two runs, field by field.

    Parameters
    ----------
    study
        A study's name or file.
    source
        Only this source.
    since
        The earlier state: a run's number, a time, or a day, which stands for its end. The default is the
        run before.
    until
        The later state. The default is the last run.
    origin
        "declared", or the file or URL that was given to --input. The default is what the later run read.
    limit
        The most records to print for each source and kind of change.
    to
        Write every difference to this file, and print only the counts: .csv, .xlsx, .parquet or .jsonl.
    """
    import pandas as pd

    from civicflow.storage.changes import of_study
    from civicflow.storage.database import open_database
    from civicflow.tables.write import write_table

    most = None if to else limit
    found = of_study(
        open_database(), study, source=source, origin=origin, since=since, until=until, most=most
    )
    if not found:
        raise InputError(f"Nothing was stored for {study} by {until}. Give a later --until.")
    if to:
        table = pd.concat({each.dataset.source: each.fields for each in found}, names=["source"])
        write_table(table.reset_index("source"), to.expanduser())
    for each in found:
        _print_counts(each)
        if not to:
            _print_records(each)
    if to:
        print_line(f"{to}: {counted(len(table), 'field')}")


def _print_counts(found: "Changes") -> None:
    from civicflow.storage.history import run_and_time
    from civicflow.storage.loads import named

    before, after = found.before, found.after
    span = f"{run_and_time(before) if before else 'nothing stored'} -> {run_and_time(after)}"
    print_line(f"{titled(found.dataset.source, found.dataset.origin)}: {span}")
    print_line(f"  {found.added:,} added, {found.changed:,} changed, {found.removed:,} removed")
    if found.reread:
        print_line("  Archived pages were read again (--offline): these need not be changes at the site.")
    if before:
        for what, one, other in ("New", after, before), ("Dropped", before, after):
            shared = named(one.columns, [column.name for column in other.columns])
            if names := [column.name for column in one.columns if column not in shared]:
                print_line(f"  {what} columns: {listed(names)}")


def _change(column: str, old: object, new: object) -> list[str]:
    """Write how a field changed. Of long texts, only the lines that differ are written."""
    from civicflow.storage.changes import are_long, differences

    if not (are_long(old, new) and (found := differences(str(old), str(new)))):
        return [f"{column}: {shown(old):.1000} -> {shown(new):.1000}"]
    lines = [f"{column}:"]
    for page, was, now in found:
        lines += (
            [f"  page {page}"] * bool(page)
            + [f"  - {line}" for line in was]
            + [f"  + {line}" for line in now]
        )
    more = f"  ... and {len(lines) - MOST_LINES:,} more lines. civicflow changes --to FILE writes both texts."
    return lines[:MOST_LINES] + [more] * (len(lines) > MOST_LINES)


def _print_records(found: "Changes") -> None:
    printed: Counter[str] = Counter()
    for (change, record), fields in found.fields.groupby(["change", "record"], sort=False):
        printed[change] += 1
        if change == "changed":
            print_line(f"  ~ {record}")
            for field in fields.itertuples():
                for line in _change(field.column, field.old, field.new):
                    print_line(f"      {line}")
        else:
            sign, side = ("+", fields.new) if change == "added" else ("-", fields.old)
            values = [
                f"{n}: {v}" for n, v in zip(fields.column, side, strict=True) if n not in found.after.key
            ]
            text = "; ".join(values)
            print_line(f"  {sign} {record}  {text[:100]}{'...' * (len(text) > 100)}".rstrip())
    if more := found.added + found.changed + found.removed - printed.total():
        print_line(f"  ... and {more:,} more. Raise --limit, or write them all with --to FILE.")


if TYPE_CHECKING:
    from civicflow.storage.archive import ArchivedPage
    from civicflow.storage.loads import State
    from civicflow.storage.trace import RecordHistory, Version


def trace(
    study: str,
    source: str,
    /,
    *key: Annotated[str, Parameter(required=True)],
    origin: str | None = None,
    pages: Path | None = None,
) -> None:
    """Show every version of a record, with its page, time, checksum and corrections.

    Parameters
    ----------
    study
        A study's name or file.
    source
        One of its sources.
    key
        The values of the key, in its order. The first ones alone find every record that has them, and
        COLUMN=VALUE finds by any column.
    origin
        Only this origin: "declared", or the file or URL that was given to --input.
    pages
        Save the archived pages in this folder, byte for byte, and files under their real names.
    """
    from civicflow.storage import archive
    from civicflow.storage.database import open_database
    from civicflow.storage.trace import trace as find

    db = open_database()
    evidence = cache(lambda page: _evidence(archive.page(db, page), pages))
    for record in find(db, study, source, key, origin):
        _print_record(record, evidence)


def _print_record(record: "RecordHistory", evidence: Callable[[int], list[str]]) -> None:
    from civicflow.storage.history import run_and_time

    print_line(f"{titled(record.dataset.source, record.dataset.origin)}: {record.label}")
    for place, version in enumerate(record.versions):
        earlier, later = record.versions[:place], record.versions[place + 1 :]
        replaced = next((other for other in earlier if other.ended == version.first), None)
        came_back = any(other.ended for other in earlier)
        _print_event("Changed" if replaced else "Came back" if came_back else "Added", version.first)
        for line in [*chain.from_iterable(map(evidence, version.pages)), *_fields(version, replaced)]:
            print_line(f"    {line}")
        for since, last in version.stale.items():
            print_line(f"    Stale    from {since} to {run_and_time(last)}: its details could not be fetched")
        if version.ended and not any(other.first == version.ended for other in later):
            _print_event("Removed", version.ended)
    if any(version.ended is None for version in record.versions):
        print_line(f"  It is a current record{', and is stale' * record.is_stale}.")


def _print_event(what: str, state: "State") -> None:
    from civicflow.storage.history import run_and_time

    reading = ", by a new reading of archived pages" * state.reading
    reading += ", which was held until its drift was accepted" * state.held
    print_line(f"  {what} in {run_and_time(state)}{reading}")


def _fields(version: "Version", replaced: "Version | None") -> list[str]:
    new, old = version.values, replaced.values if replaced else {}
    lines = []
    for name in new | old:
        if not replaced:
            text = shown(new[name])
            lines.append(f"{name}: {text[:1000]}" + f"... ({len(text):,} characters)" * (len(text) > 1000))
        elif new.get(name) != old.get(name):
            lines += _change(name, old.get(name), new.get(name))
    return lines + [
        f"Corrected in the table {c['table']} (run {c['run']}): "
        f"{c['column']}: {shown(c['old'])} -> {shown(c['new'])}. Reason: {c['reason']}"
        for c in version.corrections
    ]


def _evidence(page: "ArchivedPage", folder: Path | None) -> list[str]:
    from civicflow.scrapers.saved_files import save
    from civicflow.storage.history import stamp

    within = f", page {page.pdf_page}" if page.pdf_page else ""
    lines = [f"From     {page.url}{within}{f' ({page.asked})' if page.asked else ''}"]
    lines += [f"Fetched  {stamp(page.fetched_at)}", f"SHA-256  {page.digest}"]
    lines += ["Erased   because it also held a record that was forgotten"] * page.erased
    return lines + [f"Saved    {save(p, folder)}" for p in [page, *page.loaded] if folder and not p.erased]


def export(
    study: str, source: str, /, *, to: Path, as_of: str | None = None, origin: str | None = None
) -> None:
    """Write a source's stored rows, as collected, to a file; or with their documents, to a folder.

    Parameters
    ----------
    study
        A study's name or file.
    source
        One of its sources.
    to
        The file to write: .csv, .xlsx, .parquet or .jsonl. Or a folder, for the rows as CSV and the files
        that they were read from.
    as_of
        A run's number, a time, or a day, which stands for its end in this machine's time zone.
    origin
        The file or URL that was given to --input. The default is the study's own source.
    """
    from civicflow.storage.history import load_as_of, records
    from civicflow.tables.write import write_table

    rows = records(study, source, as_of, origin)
    if not to.suffix or to.expanduser().is_dir():
        folder, to, load = to, to / f"{source}.csv", load_as_of(study, source, as_of, origin)[1].load
        write_table(rows, to.expanduser())
        print_line(f"{folder}: {counted(_save_files(rows, folder, load), 'file')}")
    else:
        write_table(rows, to.expanduser())
    which = (
        f"the import of {rows.attrs['imported']}" if "imported" in rows.attrs else f"run {rows.attrs['run']}"
    )
    state = f"as of {which} ({rows.attrs['collected']})"
    print_line(f"{to}: {counted(len(rows), 'row')} of {titled(source, rows.attrs['origin'])}, {state}")


def _save_files(rows: "pd.DataFrame", folder: Path, load: int) -> int:
    from civicflow.scrapers.saved_files import save_all
    from civicflow.storage.database import open_database
    from civicflow.storage.trace import files_of

    db, checksums = open_database(), set(rows["sha256"]) if "sha256" in rows else set()
    return len(set(save_all(db, files_of(db, load), folder, checksums)))


def archive(study: str, source: str | None = None, /, *, to: Path) -> None:
    """Export every archived reply of a study, or of one source, as a WARC file.

    Parameters
    ----------
    study
        A study's name, or its file.
    source
        One source. By default, all.
    to
        The file to write: NAME.warc.gz or NAME.warc.
    """
    from civicflow.scrapers.warc import write_warc
    from civicflow.storage.archive import pages_of
    from civicflow.storage.database import open_database
    from civicflow.storage.history import name_of

    count = write_warc(pages_of(open_database(), name_of(study), source), to)
    print(f"Wrote {count:,} replies to {to}")


def print_line(text: str) -> None:
    """Spell out control characters: a terminal would obey them, and one may be the very change."""
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in text))


def shown(value: object) -> str:
    """Write a field's value, or say that it is a gap."""
    return "(blank)" if value is None or value != value else str(value) or '""'


def titled(source: str, origin: str) -> str:
    return source if origin == DECLARED else f"{source} (from {origin})"
