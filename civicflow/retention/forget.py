"""Erasing one record from every place that holds it."""

import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from civicflow.errors import InputError
from civicflow.progress import progress
from civicflow.report import folder
from civicflow.retention import prune
from civicflow.retention.erasure import RecordToErase, find_record
from civicflow.retention.mentions import RecordText, Signature, found_in, plain, shows, text_of
from civicflow.settings import Settings
from civicflow.storage import archive, blobs, forgotten_keys, runs, translations
from civicflow.storage.archive import ERASED, crawls, pages
from civicflow.storage.database import compact, transaction, writing
from civicflow.storage.history import name_of
from civicflow.storage.loads import datasets
from civicflow.storage.locks import wait_for_lock
from civicflow.storage.messages import alerts, messages
from civicflow.storage.versions import Versions
from civicflow.words import counted, listed

MOST_SOUGHT = 20
"""How many of a record's values are looked for in other records. The shortest include its names."""
_PREFECT_TEXTS = {
    "log": "message",
    "artifact": "data",
    "artifact_collection": "data",
    "events": "payload || resource",
    "event_resources": "resource",
}


@dataclass
class Forgotten:
    """What `forget` erased, and what it could not reach."""

    labels: list[str]
    versions: int = 0
    pages: int = 0
    runs: int = 0
    answers: int = 0
    folders: list[Path] = field(default_factory=list)
    beyond_reach: list[str] = field(default_factory=list)


def forget(
    db: sa.Engine,
    study: str | Path,
    source: str,
    key: Sequence[str],
    reason: str,
    *,
    several: bool = False,
    confirm: Callable[[RecordToErase], None] = lambda _: None,
) -> Forgotten:
    """Erase a record in every origin, and keep it out of later runs. `confirm` may refuse by raising."""
    if not reason.strip():
        raise InputError('Say why the record must go, with --reason "...". It is recorded.')
    name = name_of(study)
    with wait_for_lock(db, f"study {name}", f"A run of {name} is under way. Waiting for it to end."):
        record = find_record(db, study, source, key)
        if record.count > 1 and not several:
            raise InputError(
                f"{' '.join(key)!r} fits {record.count:,} records ({listed(record.labels):.200}).\n"
                "Name one by its whole key, or erase them all with --all."
            )
        confirm(record)
        record_text = RecordText(frozenset(record.values), frozenset(record.own), frozenset(record.labels))
        holding, own_pages = _pages_with(db, record, record_text)
        done = Forgotten(record.labels, record.versions, len(holding), len(record.runs))
        done.folders = _clear_folders(db, record, record_text, done.beyond_reach)
        _clear_prefect(record_text, done.beyond_reach)
        with writing(db, "forget") as connection:
            contents = archive.erase_pages(connection, holding, own_pages)
            _drop_runs(connection, record)
            _clear_texts(connection, record, record_text)
            done.answers = _clear_model(connection, name, record_text)
            for columns, value in record.keys:
                forgotten_keys.add(connection, name, source, columns, value, reason.strip())
            record.erase(connection)
        prune.reclaim(db)
    done.beyond_reach += _beyond_reach(db, record, record_text, contents, is_compact=compact(db))
    return done


def _pages_with(db: sa.Engine, record: RecordToErase, record_text: RecordText) -> tuple[set[int], set[int]]:
    """Return the source's pages that hold the record, and those of them that are about it alone.

    Text is searched. A file that cannot be is judged by its address and by whether the record was current.
    """
    query = sa.select(
        *pages.c["id", "url", "asked", "way", "digest", "captured", "fetched_at"],
        *crawls.c["origin", "state"],
    )
    query = query.join(crawls).where(crawls.c.study == record.study, crawls.c.source == record.source)
    with db.connect() as connection:
        every = {row.id: row for row in connection.execute(query.where(~pages.c.erased))}
    cited = [every[id] for id in record.pages if id in every]
    cited += [every[id] for page in cited for id in page.captured or [] if id in every]
    addresses = {(page.url, page.asked) for page in cited}
    alone = addresses - {(page.url, page.asked) for page in every.values() if page.id in record.other_pages}
    alone -= {(page.url, page.asked) for page in cited if page.way == "file"}
    signatures = {page.digest: _signature(db, page.id, record_text) for page in cited}
    known = set(filter(None, signatures.values()))
    has_opaque = any(signature is None for signature in signatures.values())
    by_content: dict[str, bool | None] = dict.fromkeys(signatures, True)
    holding, own = set(), set()
    with progress(record.source, "pages searched", len(every)) as counter:
        for page in every.values():
            if page.digest not in by_content:
                text = text_of(archive.page(db, page.id))
                by_content[page.digest] = None if text is None else shows(text, known)
            is_like = (page.url, page.asked) in addresses or page.way == "file"
            is_unsure = by_content[page.digest] is None or has_opaque
            if (page.url, page.asked) in alone:
                own.add(page.id)
            elif by_content[page.digest] or (is_like and is_unsure and _may_hold(record, page)):
                holding.add(page.id)
            counter.advance()
    return holding | own, own | {
        id for id in holding if record_text.are_in(f"{every[id].url} {every[id].asked}")
    }


def _signature(db: sa.Engine, page: int, record_text: RecordText) -> Signature | None:
    text = text_of(archive.page(db, page))
    return record_text.signature(text) if text else None


def _may_hold(record: RecordToErase, page: sa.Row[Any]) -> bool:
    """Tell whether a page that cannot be searched may hold the record.

    A page that was loaded belongs to the first load after it. Of any other, nothing is known.
    """
    timeline = record.timelines.get(page.origin, [])
    at = bisect_left(timeline, page.fetched_at, key=lambda load: load[0])
    return page.state not in ("loaded", "imported") or (at < len(timeline) and timeline[at][1])


def _drop_runs(connection: sa.Connection, record: RecordToErase) -> None:
    """Drop what the runs made while the record was there. Their figures rest on it too."""
    cause = "This run's report held a record that has been erased on request."
    prune.drop_reports(connection, dict.fromkeys(record.runs, cause))
    prune.drop_results(connection, record.runs)
    first = sa.select(sa.func.min(runs.runs.c.started)).where(
        runs.runs.c.id >= min(record.runs, default=runs.LARGEST_ID)
    )
    prune.drop_cached(connection, runs.cached_steps.c.written >= first.scalar_subquery())


def _clear_texts(connection: sa.Connection, record: RecordToErase, record_text: RecordText) -> None:
    """Blank the alerts, messages and corrections that quote the record."""
    study, corrections = record.study, runs.applied_corrections
    own_runs = sa.select(runs.runs.c.id).filter_by(study=study)
    shown = []
    for alert in connection.execute(alerts.select().filter_by(study=study)).all():
        if (alert.source == record.source and ", ".join(alert.key) in record.labels) or record_text.are_in(
            alert.shown
        ):
            connection.execute(alerts.update().filter_by(id=alert.id).values(shown=ERASED, key=[]))
            shown.append(alert.shown)

    def lines(text: str) -> str:
        return "\n".join(
            ERASED if line in shown or record_text.are_in(line) else line for line in text.split("\n")
        )

    def entries(applied: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [
            c for c in applied if not record_text.are_in(f"{c['key']} {c['old']} {c['new']} {c['reason']}")
        ]

    _rewrite(connection, messages.c.body, messages.c.study == study, lines)
    _rewrite(connection, runs.runs.c.message, runs.runs.c.study == study, lines)
    _rewrite(
        connection,
        runs.steps.c.message,
        runs.steps.c.run.in_(own_runs),
        lambda m: lines(m) if isinstance(m, str) else m,
    )
    _rewrite(connection, corrections.c.corrections, corrections.c.run.in_(own_runs), entries)


def _rewrite(
    connection: sa.Connection, column: sa.Column[Any], where: Any, change: Callable[[Any], Any]
) -> None:
    """Apply a change to each value of a column, in the rows that meet a condition."""
    table = column.table
    for *key, old in connection.execute(sa.select(*table.primary_key, column).where(where)).all():
        if old and (new := change(old)) != old:
            own = (part == value for part, value in zip(table.primary_key, key, strict=True))
            connection.execute(table.update().where(*own).values({column: new}))


def _clear_model(connection: sa.Connection, study: str, record_text: RecordText) -> int:
    """Delete what a model was asked of the record, and return the number of answers."""
    count = 0
    for column, where in [
        (translations.corrections.c.original, translations.corrections.c.study == study),
        (translations.failures.c.reason, sa.true()),
        (translations.answers.c.original, sa.true()),
    ]:
        texts = [
            text
            for text in connection.scalars(sa.select(column).where(where).distinct())
            if record_text.were_asked(text)
        ]
        count = sum(
            connection.execute(column.table.delete().where(where, column.in_(some))).rowcount
            for some in blobs.in_parts(texts)
        )
    return count


def _clear_folders(
    db: sa.Engine, record: RecordToErase, record_text: RecordText, beyond_reach: list[str]
) -> list[Path]:
    """Delete the files that runs wrote, where they hold the record. Return their folders."""
    last_writer = {run.options.get("out"): run for run in reversed(runs.find(db))}
    cleared = []
    for out in {
        run.options.get("out")
        for run in runs.find(db, runs.runs.c.study == record.study)
        if run.id in record.runs
    } - {None}:
        try:
            ours = folder.written(Path(out))
            if last_writer[out].id not in record.runs:
                ours = {
                    file
                    for file in ours
                    if file.suffix == ".csv" and record_text.are_in(file.read_text("utf-8"))
                }
            for file in ours:
                file.unlink()
            cleared += [Path(out)] * bool(ours)
        except OSError as error:
            beyond_reach.append(f"The files in {out}: {error.strerror}.")
    return sorted(cleared)


def _clear_prefect(record_text: RecordText, beyond_reach: list[str]) -> None:
    """Delete the logs, artifacts and events that quote the record. Prefect's API cannot delete them all."""
    if not (path := Settings().home / "prefect" / "prefect.db").exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as prefect:
            prefect.create_function("quotes", 1, cache(lambda text: record_text.are_in(text or "")))
            for table, text in _PREFECT_TEXTS.items():
                prefect.execute(f"DELETE FROM {table} WHERE quotes({text})")
            for table in "flow_run_state", "task_run_state":
                prefect.execute(f"UPDATE {table} SET message = ? WHERE quotes(message)", [ERASED])
            prefect.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
    except sqlite3.Error as error:
        beyond_reach.append(f"Prefect's logs in {path}: {error}.")


def _beyond_reach(
    db: sa.Engine, record: RecordToErase, record_text: RecordText, contents: set[str], *, is_compact: bool
) -> Iterator[str]:
    """Name each place that may still hold the record."""
    with transaction(db) as connection:
        for other in connection.execute(datasets.select()).all():
            if Versions(connection, other.id).mentions(sorted(record_text.telling, key=len)[:MOST_SOUGHT]):
                yield f"Other records of {other.source} in {other.study}, which mention some of its values."
        shared = len(blobs.present(connection, contents))
        files = sa.select(pages.c.url).join(crawls).distinct().where(pages.c.erased, pages.c.way == "file")
        names = connection.scalars(
            files.where(crawls.c.study == record.study, crawls.c.source == record.source)
        ).all()
        snapshots = connection.scalars(
            sa.select(runs.runs.c.snapshot).filter_by(study=record.study).distinct()
        )
        if any(
            found_in(plain(blobs.get(connection, digest).decode()), record_text.telling)
            for digest in snapshots.all()
        ):
            yield "The study file, which quotes it, and the copies of that file that runs keep."
    if shared:
        yield f"{counted(shared, 'page or file')} that another source, or the served study, also uses."
    if names := [name for name in names if name != ERASED]:
        yield f"Your own copies of {listed(names)}. Take the record out of them."
    if db.dialect.name == "postgresql":
        yield "Postgres's log of changes, and its free space until you run VACUUM FULL."
    elif not is_compact:
        yield f"{db.url.database}-wal, which another program is reading. Close it, and run: civicflow prune"
    yield "Backups, exports, copies of reports, and messages that were sent."
    yield "The logs of a Prefect server of your own, and what a model's provider has kept."
