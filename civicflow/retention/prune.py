"""Dropping the step results, reports and pages of old runs. Records and their evidence always stay."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError, suggest
from civicflow.progress import log, stop_if_interrupted
from civicflow.retention.sweep import digests_in, sweep, unused
from civicflow.storage import blobs
from civicflow.storage.archive import Crawl, crawls, find_crawls, pages
from civicflow.storage.database import compact, transaction
from civicflow.storage.loads import datasets, loads
from civicflow.storage.locks import remove_sign, try_lock
from civicflow.storage.messages import messages
from civicflow.storage.runs import (
    UNFINISHED,
    cached_steps,
    drop_report,
    find,
    last_of_each_study,
    runs,
    steps,
)
from civicflow.storage.versions import Versions
from civicflow.studies import stored
from civicflow.studies.options import Keep

REPEATED = "This run found no change, and a later run has the same results, so its report was not kept."
SECONDS_TO_REFER = 2
A_WHILE = timedelta(days=30)
"""How long a message is kept after it was sent, and a cached result that no run uses."""


@dataclass
class Pruned:
    """How much was dropped."""

    reports: int = 0
    results: int = 0
    pages: int = 0
    bytes: int = 0


def after_run(db: sa.Engine, study: str, keep: Keep) -> None:
    """Prune the runs that have just ceased to be recent. The caller holds the study's lock."""
    try:
        prune(db, study, keep)
    except CivicflowError as error:
        log.warning("Old runs were not pruned this time. %s", error)


def prune(db: sa.Engine, study: str, keep: Keep, *, thoroughly: bool = False) -> Pruned:
    """Apply a study's `keep`. With `thoroughly`, look again at the runs that were pruned before."""
    cutoff = keep.days and datetime.now(UTC) - timedelta(days=min(keep.days, 100_000))
    with transaction(db) as connection:
        results = _results(connection, study)
        old = _old_runs(connection, find(db, runs.c.study == study), keep.runs)
        changed = _changed(connection, study)
        # An unfinished run may be this very one, tried again. `prune` knows that none is under way.
        old = [(run, later) for run, later in old if thoroughly or run.state not in UNFINISHED]
        leaving = [run for run, _ in old if run.id in results]
        reports = {
            run.id: REPEATED
            for run, later in old
            if run.id in results and run.id not in changed and run.state == "done"
            if (run.snapshot, results[run.id]) == (later.snapshot, results.get(later.id))
        }
        aged = {run.id for run, _ in old if cutoff and run.started < cutoff}
        reports |= {run.id: f"Reports are kept for {keep.days} days." for run, _ in old if run.id in aged}
        reports = {run.id: reports[run.id] for run, _ in old if run.id in reports and run.outputs}
        freed = drop_reports(connection, reports) | drop_results(connection, [run.id for run in leaving])
        for run in leaving:
            freed |= drop_cached(
                connection, cached_steps.c.written.between(run.started, run.finished or run.started)
            )
        sent = messages.delete().filter_by(study=study, due=None).where(messages.c.about != "quiet")
        connection.execute(sent.where(messages.c.created < datetime.now(UTC) - A_WHILE))
    now_old = {run.id for run, _ in old} if thoroughly else {run.id for run in leaving} | reports.keys()
    count, contents = _drop_pages(db, study, {run for run in now_old if run in aged or run not in changed})
    return Pruned(len(reports), len(leaving), count, sweep(db, freed | contents | _erased(db, study)))


def prune_all(db: sa.Engine, study: str | None, days: int | None) -> tuple[dict[str, Pruned | None], int]:
    """Prune every study, or one, by the `keep` of its last run. Return the outcomes and the bytes freed."""
    last = {run.study: run for run in last_of_each_study(db)}
    if study and study not in last:
        raise InputError(f"No study {study!r} has been run. {suggest(study, last)}")
    done: dict[str, Pruned | None] = {}
    for name in [study] if study else sorted(last):
        keep = stored.keep_of(db, last[name])
        with try_lock(db, f"study {name}") as is_idle:
            rule = keep.model_copy(update={"days": days or keep.days})
            done[name] = prune(db, name, rule, thoroughly=True) if is_idle else None
    for run in find(db, runs.c.flow_run.is_not(None)):
        if run.state not in UNFINISHED:
            remove_sign(db, run.flow_run)
    size = reclaim(db) + sum(pruned.bytes for pruned in done.values() if pruned)
    compact(db)
    return done, size


def reclaim(db: sa.Engine) -> int:
    """Delete every blob that nothing refers to, and return the bytes that they took."""
    with db.begin() as connection:
        drop_cached(connection, cached_steps.c.written < datetime.now(UTC) - A_WHILE)
        loose = unused(connection)
    # A run stores a result a moment before it refers to it, so a blob must be found unused twice.
    if find(db, runs.c.state.in_(UNFINISHED), limit=1):
        stop_if_interrupted(within=SECONDS_TO_REFER)
    return sweep(db, loose)


def drop_reports(connection: sa.Connection, causes: dict[int, str]) -> set[str]:
    """Let go of these runs' reports and tables, and return their blobs."""
    freed: set[str] = set()
    for run, cause in causes.items():
        if outputs := connection.scalar(sa.select(runs.c.outputs).filter_by(id=run)):
            freed |= digests_in(outputs)
            drop_report(connection, run, cause)
    return freed


def drop_results(connection: sa.Connection, run_ids: Collection[int]) -> set[str]:
    """Let go of these runs' step results, and return their blobs."""
    freed: set[str] = set()
    for some in blobs.in_parts(run_ids):
        theirs = steps.c.run.in_(some)
        freed |= digests_in(
            list(map(tuple, connection.execute(sa.select(*steps.c["result", "table"]).where(theirs))))
        )
        connection.execute(steps.update().where(theirs).values(result=None, table=None))
    return freed


def drop_cached(connection: sa.Connection, which: sa.ColumnElement[bool]) -> set[str]:
    """Delete these entries of the cache, but for results that a run still has. Return their blobs."""
    entries = connection.execute(sa.select(*cached_steps.c["key", "record"]).where(which)).all()
    live = (
        set(connection.scalars(sa.select(steps.c.result).where(steps.c.result.is_not(None))))
        if entries
        else set()
    )
    gone = {key: digests_in(record) for key, record in entries if not _own_result(record) & live}
    for some in blobs.in_parts(gone):
        connection.execute(cached_steps.delete().where(cached_steps.c.key.in_(some)))
    return set().union(*gone.values())


def _own_result(record: bytes) -> set[str]:
    """Return the digest of a cache entry's own result, which comes first in it."""
    return digests_in(record.partition(b"stored")[2].partition(b",")[0])


def _old_runs(
    connection: sa.Connection, every: Sequence[sa.Row[Any]], most: int
) -> list[tuple[sa.Row[Any], sa.Row[Any]]]:
    """Return the runs before the last good ones with their arguments, each with the next good one."""
    arguments = {digest: stored.arguments(connection, digest) for digest in {run.snapshot for run in every}}
    good: dict[str, list[sa.Row[Any]]] = {}
    old = []
    for run in every:
        later = good.setdefault(arguments[run.snapshot], [])
        if len(later) >= most:
            old.append((run, later[-1]))
        if run.state == "done":
            later.append(run)
    return old


def _results(connection: sa.Connection, study: str) -> dict[int, dict[str, str]]:
    """Return the digests of the results that each run still has, but for a source's, which always differs."""
    query = sa.select(steps).join(runs).where(runs.c.study == study, steps.c.result.is_not(None))
    found: dict[int, dict[str, str]] = {}
    for step in connection.execute(query):
        found.setdefault(step.run, {})[step.name] = step.result if step.changes is None else ""
    return found


def _changed(connection: sa.Connection, study: str) -> set[int]:
    """Return the runs that stored a change, or reported one."""
    stored_one = sa.select(loads.c.run).join(datasets).where(datasets.c.study == study)
    stored_one = stored_one.where(loads.c.added + loads.c.changed + loads.c.removed > 0)
    reported_one = sa.select(steps.c.run).join(runs).where(runs.c.study == study, steps.c.changes > 0)
    return set(connection.scalars(sa.union(stored_one, reported_one)))


def _drop_pages(db: sa.Engine, study: str, run_ids: set[int]) -> tuple[int, set[str]]:
    """Delete the pages of these runs' crawls that no version cites. Return their number and their blobs."""
    superseded = _superseded(find_crawls(db, study=study)) if run_ids else []
    count, freed, cited = 0, set[str](), dict[int, set[int]]({0: set()})
    for crawl in (crawl for crawl in reversed(superseded) if crawl.run in run_ids):
        with transaction(db) as connection:
            query = sa.select(*pages.c["id", "digest", "captured"]).filter_by(crawl=crawl.id)
            if not (found := connection.execute(query.order_by(pages.c.id)).all()):
                continue
            query = sa.select(datasets.c.id).filter_by(study=study, source=crawl.source, origin=crawl.origin)
            if (number := connection.scalar(query) or 0) not in cited:
                cited[number] = Versions(connection, number).cited(since=found[0].id)
            kept = {id for p in found if p.id in cited[number] for id in [p.id, *(p.captured or [])]}
            uncited = {page.id: page.digest for page in found if page.id not in kept}
            for some in blobs.in_parts(uncited):
                connection.execute(pages.delete().where(pages.c.id.in_(some)))
        count, freed = count + len(uncited), freed | set(uncited.values())
    return count, freed


def _superseded(newest_first: Sequence[Crawl]) -> list[Crawl]:
    """Return the crawls that a later good one has replaced. A held crawl may yet be accepted, so it stays."""
    found, replaced = [], set()
    for crawl in newest_first:
        scope = crawl.source, crawl.origin, crawl.scope
        if scope in replaced and crawl.state in ("loaded", "abandoned", "open"):
            found.append(crawl)
        if crawl.state == "loaded":
            replaced.add(scope)
    return found


def _erased(db: sa.Engine, study: str) -> set[str]:
    """Return the blobs that are still stored of pages that brought a forgotten record again."""
    query = sa.select(pages.c.digest).join(crawls).where(crawls.c.study == study, pages.c.erased)
    with db.connect() as connection:
        return set(connection.scalars(query.join(blobs.blobs, blobs.blobs.c.digest == pages.c.digest)))
