import mimetypes
from collections.abc import Callable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from civicflow.cli.stored import print_line, shown, titled
from civicflow.saving import saving

if TYPE_CHECKING:
    from civicflow.storage.archive import ArchivedPage
    from civicflow.storage.loads import State
    from civicflow.storage.trace import RecordHistory, Version

_DOCUMENTS = ".csv .geojson .gz .html .json .jsonl .ods .parquet .pdf .tsv .txt .xls .xlsx .xml .zip"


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
        Save the archived pages in this folder, byte for byte.
    """
    from civicflow.storage import archive
    from civicflow.storage.database import open_database
    from civicflow.storage.trace import trace as find

    db = open_database()
    evidence = cache(lambda page: _evidence(archive.page(db, page), pages))
    for record in find(db, study, source, key, origin):
        _print_record(record, evidence)


def _print_record(record: "RecordHistory", evidence: Callable[[int], list[str]]) -> None:
    print_line(f"{titled(record.dataset.source, record.dataset.origin)}: {record.label}")
    for place, version in enumerate(record.versions):
        earlier, later = record.versions[:place], record.versions[place + 1 :]
        replaced = next((other for other in earlier if other.ended == version.first), None)
        came_back = any(other.ended for other in earlier)
        _print_event("Changed" if replaced else "Came back" if came_back else "Added", version.first)
        for line in [*chain.from_iterable(map(evidence, version.pages)), *_fields(version, replaced)]:
            print_line(f"    {line}")
        if version.ended and not any(other.first == version.ended for other in later):
            _print_event("Removed", version.ended)
    if any(version.ended is None for version in record.versions):
        print_line("  It is a current record.")


def _print_event(what: str, state: "State") -> None:
    from civicflow.storage.history import run_and_time

    reading = ", by a new reading of archived pages" * state.reading
    print_line(f"  {what} in {run_and_time(state)}{reading}")


def _fields(version: "Version", replaced: "Version | None") -> list[str]:
    new, old = version.values, replaced.values if replaced else {}
    lines = [
        f"{name}: {f'{shown(old.get(name))} -> ' if replaced else ''}{shown(new.get(name))}"
        for name in new | old
        if new.get(name) != old.get(name)
    ]
    return lines + [
        f"Corrected in the table {c['table']} (run {c['run']}): "
        f"{c['column']}: {shown(c['old'])} -> {shown(c['new'])}. Reason: {c['reason']}"
        for c in version.corrections
    ]


def _evidence(page: "ArchivedPage", folder: Path | None) -> list[str]:
    from civicflow.storage.history import stamp

    lines = [f"From     {page.url}{f' ({page.asked})' if page.asked else ''}"]
    lines += [f"Fetched  {stamp(page.fetched_at)}", f"SHA-256  {page.digest}"]
    return lines + [f"Saved    {_save(each, folder)}" for each in [page, *page.loaded] if folder]


def _save(page: "ArchivedPage", folder: Path) -> Path:
    """Write a page under its checksum. A site does not get to choose a suffix that a desktop would run."""
    media_type = page.headers.get("content-type", "").partition(";")[0].strip()
    suffixes = [
        Path(page.url).suffix.lower() if page.way == "file" else "",
        mimetypes.guess_extension(media_type),
    ]
    suffix = next((suffix for suffix in suffixes if suffix in _DOCUMENTS.split()), ".bin")
    path = folder.expanduser() / f"{page.digest[:16]}{suffix}"
    with saving(path) as draft:
        draft.write_bytes(page.content)
    return path
