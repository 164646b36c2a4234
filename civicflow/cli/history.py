"""The verbs that read what is stored: changes, trace, export and archive."""

from functools import cache
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from civicflow.errors import InputError
from civicflow.words import counted

StudyName = Annotated[str, Parameter(help="A study's name, or its file.")]
SourceName = Annotated[str, Parameter(help="One of the study's sources.")]
OneSource = Annotated[str | None, Parameter(help="Only this source.")]
Origin = Annotated[
    str | None,
    Parameter(help='Only this origin: "declared" for the study\'s own, or a file or URL given to --input.'),
]
Key = Annotated[
    str,
    Parameter(
        required=True,
        help="The values of the record's key, in its order, or only the first ones. Or COLUMN=VALUE.",
    ),
]


def changes(
    study: StudyName,
    /,
    *,
    source: OneSource = None,
    since: str | None = None,
    until: str | None = None,
    origin: Origin = None,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=0))] = 20,
    to: Path | None = None,
) -> None:
    """Show the records that were added, changed and removed between two runs, field by field.

    Parameters
    ----------
    since
        The earlier state: a run's number, a time, or a day, which stands for its end. The default is the
        run before.
    until
        The later state. The default is the last run.
    limit
        The most records to print for each source and kind of change.
    to
        Write every difference to this file, and print only the counts: .csv, .xlsx, .parquet or .jsonl.
    """
    import pandas as pd

    from civicflow.cli.history_text import print_changed_records, print_counts, print_line
    from civicflow.storage.changes import of_study
    from civicflow.storage.database import open_database
    from civicflow.tables.write import write_table

    db, most = open_database(), None if to else limit
    found = of_study(db, study, source=source, origin=origin, since=since, until=until, most=most)
    if not found:
        raise InputError(f"Nothing was stored for {study} by {until}. Give a later --until.")
    if to:
        table = pd.concat({each.dataset.source: each.fields for each in found}, names=["source"])
        write_table(table.reset_index("source"), to.expanduser())
    for each in found:
        print_counts(each)
        if not to:
            print_changed_records(each)
    if to:
        print_line(f"{to}: {counted(len(table), 'field')}")


def trace(
    study: StudyName, source: SourceName, /, *key: Key, origin: Origin = None, pages: Path | None = None
) -> None:
    """Show every version of a record, with its page, time, checksum and corrections.

    Parameters
    ----------
    pages
        Save the archived pages in this folder, byte for byte, and files under their real names.
    """
    from civicflow.cli.history_text import evidence_lines, print_history
    from civicflow.storage import archive
    from civicflow.storage.database import open_database
    from civicflow.storage.trace import trace as find

    db = open_database()
    evidence = cache(lambda page: evidence_lines(archive.page(db, page), pages))
    for record in find(db, study, source, key, origin):
        print_history(record, evidence)


def export(
    study: StudyName, source: SourceName, /, *, to: Path, as_of: str | None = None, origin: Origin = None
) -> None:
    """Write a source's stored rows, as collected, to a file; or with their documents, to a folder.

    Parameters
    ----------
    to
        The file to write: .csv, .xlsx, .parquet or .jsonl. Or a folder, for the rows as CSV and the files
        that they were read from.
    as_of
        A run's number, a time, or a day, which stands for its end in this machine's time zone.
    """
    from civicflow.cli.history_text import print_line, titled
    from civicflow.scrapers.saved_files import save_all
    from civicflow.storage.database import open_database
    from civicflow.storage.history import load_as_of, run_and_time
    from civicflow.storage.records import read
    from civicflow.storage.trace import files_of
    from civicflow.tables.write import write_table

    db, (dataset, state) = open_database(), load_as_of(study, source, as_of, origin)
    rows, folder = read(db, state.load), to if not to.suffix or to.expanduser().is_dir() else None
    file = folder / f"{source}.csv" if folder else to
    write_table(rows, file.expanduser())
    if folder:
        saved = set(save_all(db, files_of(db, state.load), folder, set(rows.get("sha256", ()))))
        print_line(f"{folder}: {counted(len(saved), 'file')}")
    rows_of = f"{counted(len(rows), 'row')} of {titled(source, dataset.origin)}"
    print_line(f"{file}: {rows_of}, as of {run_and_time(state)}")


def archive(study: StudyName, source: OneSource = None, /, *, to: Path) -> None:
    """Export every archived reply of a study, or of one source, as a WARC file.

    Parameters
    ----------
    to
        The file to write: NAME.warc.gz or NAME.warc.
    """
    from civicflow.scrapers.warc import write_warc
    from civicflow.storage.archive import pages_of
    from civicflow.storage.database import open_database
    from civicflow.storage.history import name_of

    count = write_warc(pages_of(open_database(), name_of(study), source), to)
    print(f"Wrote {count:,} replies to {to}")
