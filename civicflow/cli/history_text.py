"""How `changes` and `trace` word what they find."""

from collections import Counter
from collections.abc import Callable
from itertools import chain
from pathlib import Path

from civicflow.scrapers.saved_files import save
from civicflow.storage.archive import ArchivedPage
from civicflow.storage.changes import Changes, are_long, differences
from civicflow.storage.dataset import DECLARED
from civicflow.storage.history import run_and_time, stamp
from civicflow.storage.loads import State, named
from civicflow.storage.trace import RecordHistory, Version
from civicflow.words import listed, shortened

MOST_LINES = 200


def print_counts(found: Changes) -> None:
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


def print_changed_records(found: Changes) -> None:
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
            print_line(f"  {sign} {record}  {shortened(text, 100)}".rstrip())
    if more := found.added + found.changed + found.removed - printed.total():
        print_line(f"  ... and {more:,} more. Raise --limit, or write them all with --to FILE.")


def _change(column: str, old: object, new: object) -> list[str]:
    """Write how a field changed. Of long texts, only the lines that differ are written."""
    if not (are_long(old, new) and (found := differences(str(old), str(new)))):
        return [f"{column}: {_shown(old):.1000} -> {_shown(new):.1000}"]
    lines = [f"{column}:"]
    for page, was, now in found:
        lines += (
            [f"  page {page}"] * bool(page)
            + [f"  - {line}" for line in was]
            + [f"  + {line}" for line in now]
        )
    more = f"  ... and {len(lines) - MOST_LINES:,} more lines. civicflow changes --to FILE writes both texts."
    return lines[:MOST_LINES] + [more] * (len(lines) > MOST_LINES)


def print_history(record: RecordHistory, evidence: Callable[[int], list[str]]) -> None:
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


def _print_event(what: str, state: State) -> None:
    reading = ", by a new reading of archived pages" * state.reading
    reading += ", which was held until its drift was accepted" * state.held
    print_line(f"  {what} in {run_and_time(state)}{reading}")


def _fields(version: Version, replaced: Version | None) -> list[str]:
    new, old = version.values, replaced.values if replaced else {}
    lines = []
    for name in new | old:
        if not replaced:
            text = _shown(new[name])
            lines.append(f"{name}: {text[:1000]}" + f"... ({len(text):,} characters)" * (len(text) > 1000))
        elif new.get(name) != old.get(name):
            lines += _change(name, old.get(name), new.get(name))
    return lines + [
        f"Corrected in the table {c['table']} (run {c['run']}): "
        f"{c['column']}: {_shown(c['old'])} -> {_shown(c['new'])}. Reason: {c['reason']}"
        for c in version.corrections
    ]


def evidence_lines(page: ArchivedPage, folder: Path | None) -> list[str]:
    within = f", page {page.pdf_page}" if page.pdf_page else ""
    lines = [f"From     {page.url}{within}{f' ({page.asked})' if page.asked else ''}"]
    lines += [f"Fetched  {stamp(page.fetched_at)}", f"SHA-256  {page.digest}"]
    lines += ["Erased   because it also held a record that was forgotten"] * page.erased
    return lines + [f"Saved    {save(p, folder)}" for p in [page, *page.loaded] if folder and not p.erased]


def print_line(text: str) -> None:
    """Spell out control characters: a terminal would obey them, and one may be the very change."""
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in text))


def _shown(value: object) -> str:
    """Write a field's value, or say that it is a gap."""
    return "(blank)" if value is None or value != value else str(value) or '""'


def titled(source: str, origin: str) -> str:
    return source if origin == DECLARED else f"{source} (from {origin})"
