"""The verbs that change or copy what is stored, outside any run."""

import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from civicflow.cli.history import Key, SourceName, StudyName
from civicflow.cli.output import show
from civicflow.cli.study import Parameters, load
from civicflow.errors import InputError, suggest
from civicflow.progress import printable
from civicflow.words import counted, listed


def accept(
    study: StudyName,
    source: SourceName,
    /,
    *,
    reason: str,
    leave_out: Annotated[tuple[int, ...], Parameter(name="--except")] = (),
) -> None:
    """Store a source's held crawls, each under its own time, because their drift was real.

    Parameters
    ----------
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


def forget(
    study: StudyName,
    source: SourceName,
    /,
    *key: Key,
    reason: str,
    several: Annotated[bool, Parameter(name="--all")] = False,
) -> None:
    """Erase a record for good, with the pages and reports that hold it, and keep it out of later runs.

    Parameters
    ----------
    reason
        Why it must go. This is recorded, so leave the person's name out of it.
    several
        Erase every record that the key fits.
    """
    from civicflow.retention import forget as erasing
    from civicflow.retention.erasure import RecordToErase
    from civicflow.storage.database import open_database

    def confirm(record: RecordToErase) -> None:
        question = (
            f"Erase {printable(listed(record.labels))} for good, with every page and report that holds it? "
            "Other records on those pages lose that evidence. [y/N] "
        )
        if sys.stdin.isatty() and sys.stdout.isatty() and input(question).strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was erased.")

    done = erasing.forget(open_database(), study, source, key, reason, several=several, confirm=confirm)
    erased = [
        f"{counted(done.versions, 'version')} of {listed(done.labels)}. Later runs leave it out.",
        f"{counted(done.pages, 'archived page')}, of which only the times and checksums stay.",
        *[f"The results and reports of {counted(done.runs, 'run')}. Run the study again."] * bool(done.runs),
        *[f"{counted(done.answers, 'answer')} of a model."] * bool(done.answers),
        *(f"What runs wrote to {folder}." for folder in done.folders),
    ]
    show({"Erased": erased, "Could not be reached": done.beyond_reach})


def prune(
    study: str | None = None,
    /,
    *,
    days: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None,
) -> None:
    """Drop old step results, reports, and pages that are no record's evidence, and shrink the database.

    Parameters
    ----------
    study
        A study's name, or its file. By default, all.
    days
        Drop the reports and such pages of runs older than this, even of those that found a change.
    """
    from civicflow.retention.prune import prune_all
    from civicflow.storage.database import open_database
    from civicflow.storage.history import name_of

    done, size = prune_all(open_database(), study and name_of(study), days)
    said = {
        name: [
            f"Dropped {counted(pruned.reports, 'report')}, the step results of "
            f"{counted(pruned.results, 'run')} and {counted(pruned.pages, 'page')}."
            if pruned
            else "A run is under way, so it was left alone."
        ]
        for name, pruned in done.items()
    }
    show(said | {"In all": [f"Freed {size / 1e6:,.1f} MB."]})


def _first(lines: list[str], most: int = 10) -> list[str]:
    return lines[:most] + [f"... and {len(lines) - most:,} more like these."] * (len(lines) > most)
