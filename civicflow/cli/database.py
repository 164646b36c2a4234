"""The verbs that change or copy what is stored, outside any run."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from civicflow.cli.output import show
from civicflow.cli.study import Parameters, load
from civicflow.errors import InputError, suggest
from civicflow.words import counted


def accept(
    study: str,
    source: str,
    /,
    *,
    reason: str,
    leave_out: Annotated[tuple[int, ...], Parameter(name="--except")] = (),
) -> None:
    """Store a source's held crawls, each under its own time, because their drift was real.

    Parameters
    ----------
    study
        A study's name, or its file.
    source
        The source that drifted.
    reason
        Why the change is real. It is recorded, and stands in the next report.
    leave_out
        A run whose crawl was a fault of the site. Its rows are never stored. May be repeated.
    """
    from civicflow.scrapers import drift
    from civicflow.storage.database import open_database
    from civicflow.storage.history import name_of

    accepted = drift.accept(open_database(), name_of(study), source, reason, leave_out)
    lines = [
        f"Accepted run {crawl.run}: {crawl.drift}. "
        + (
            f"Stored {counted(load.rows, 'row')} ({load.summary})."
            if load
            else "The next run stores its rows."
        )
        for crawl, load in accepted
    ]
    lines += [f"Left out run {run}." for run in leave_out]
    show({source: [*lines, "Run the study again to bring its report up to date."]})


def backup(file: Path, /) -> None:
    """Copy the SQLite database, with all records, pages and results. It may be in use.

    Parameters
    ----------
    file
        The copy. It must not exist yet.
    """
    from civicflow.storage.database import back_up, open_database

    back_up(open_database(), file.expanduser())
    print(f"Backup: {file}")


def import_(
    study: str,
    source: str,
    file: Path,
    /,
    *,
    as_of: str | None = None,
    git: bool = False,
    parameters: Parameters = (),
) -> None:
    """Bring old copies of a source into its history, each under its own date.

    Parameters
    ----------
    study
        A study file, or the name of a built-in study.
    source
        The source that the file is a copy of.
    file
        A table with the source's columns, or a saved page or reply of its site.
    as_of
        The day or time at which the file was current.
    git
        Import every committed version of the file, each as of its commit.
    """
    if git == bool(as_of):
        raise InputError("Give either --as-of WHEN for one copy, or --git for every version in a repository.")
    snapshot = load(study, (), parameters)
    if source not in snapshot.study.sources:
        raise InputError(
            f"{snapshot.study.name} has no source {source!r}. {suggest(source, snapshot.study.sources)}"
        )

    from civicflow.scrapers import imports
    from civicflow.storage.database import open_database
    from civicflow.storage.history import stamp
    from civicflow.studies.stored import check_name

    db, file = open_database(), file.expanduser()
    check_name(db, snapshot)
    copies = [imports.dated_copy(file, as_of)] if as_of else imports.copies_in_git(file)
    done = imports.import_copies(db, snapshot.job(source), copies)
    unreadable = [f"Cannot read {copy.label}: {cause}" for copy, cause in done.unreadable]
    if not (done.stored or done.known):
        raise InputError(
            f"{unreadable[-1]}\nNothing was imported. Check the file against the source's options."
        )
    lines = [f"Imported before, and so left out: {counted(done.known, 'version')}."] * bool(done.known)
    if done.stored:
        span = " to ".join(dict.fromkeys(stamp(done.stored[end][0].at) for end in (0, -1)))
        sums = [
            f"{sum(getattr(load, n) for _, load in done.stored):,} {n}"
            for n in ("added", "changed", "removed")
        ]
        lines.insert(0, f"Imported {counted(len(done.stored), 'version')} ({span}): {', '.join(sums)}.")
    falls = [
        f"Check {copy.label} ({stamp(copy.at)}), which lacks {load.removed:,} of {before:,} records."
        for copy, load in done.stored
        if load.removed > max(5, (before := load.rows - load.added + load.removed) / 2)
    ]
    show({source: [*lines, *done.notes, *_first(falls), *_first(unreadable)]})


def _first(lines: list[str], most: int = 10) -> list[str]:
    return lines[:most] + [f"... and {len(lines) - most:,} more like these."] * (len(lines) > most)
