"""The four kinds of step that a study is made of."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import pandas as pd
from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import task_run

from civicflow.analysis.kinds import analysis
from civicflow.errors import CivicflowError, MissingColumn, PassingFault
from civicflow.preparation.prepare import prepare
from civicflow.preparation.step import Scope
from civicflow.progress import interrupted
from civicflow.report.entries import describe_load
from civicflow.scrapers.collect import collect
from civicflow.storage import blobs, runs
from civicflow.tasks.attempt import Attempt, content_digest
from civicflow.tasks.events import announce_changes
from civicflow.tasks.shares import collect_in_shares, is_shared
from civicflow.tasks.workspace import Done
from civicflow.translation import columns as translation

# Prefect's cache keeps pickles on one machine's disk, and sees only a task's own text. Attempt has ours.
OWN_CACHE: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}


def step(verb: str, **retry_rule: Any) -> Callable[[Callable[[Attempt], State[Done]]], Task[..., Any]]:
    """Makes a Prefect task, shown as "VERB NAME", of a function that is given the attempt."""

    def as_task(work: Callable[[Attempt], State[Done]]) -> Task[..., Any]:
        def take(run: int, name: str, needs: dict[str, Done]) -> State[Done]:
            with Attempt(run, name, needs) as attempt:
                return attempt.skipped(attempt.lacking) if attempt.lacking else work(attempt)

        take.__qualname__ = work.__qualname__  # Prefect tells tasks apart by it.
        return Task(take, name=verb, task_run_name=f"{verb} {{name}}", **OWN_CACHE, **retry_rule)

    return as_task


def _may_pass(task: object, task_run: object, state: State[Any]) -> bool:
    return isinstance(state.data, PassingFault) and not interrupted.is_set()


@step("collect", retries=2, retry_delay_seconds=[3, 15], retry_condition_fn=_may_pass)
def collect_source(attempt: Attempt) -> State[Done]:
    db = attempt.space.db
    job = attempt.space.job(attempt.name, attempt.needs, refresh=attempt.refresh and task_run.run_count == 1)
    if (collected := attempt.cached()) is None:
        try:
            collected = collect_in_shares(db, job) if is_shared(job) else collect(db, job)
        except CivicflowError as error:
            if not job.source.optional or interrupted.is_set():
                raise
            return attempt.skipped(f"This optional source could not be had. {error}")
        announce_changes(job, collected)
    load = collected.load
    changes = 0 if job.offline else load.changes
    return attempt.done(
        collected, load.digest, describe_load(collected), warnings=collected.notes, changes=changes
    )


@step("translate")  # It retries each request itself, and ours on top would multiply the bill.
def translate_column(attempt: Attempt) -> State[Done]:
    space, options = attempt.space, attempt.space.study.translations[attempt.name]
    job = translation.Job(
        study=space.study.name,
        name=attempt.name,
        options=options,
        run=space.run,
        rows=attempt.table(options.source),
        files=space.snapshot.files,
        dry_run=space.options.spends_nothing,
        refresh=attempt.name in space.options.refresh,
    )
    try:
        translated = attempt.cached() or translation.translate(space.db, job)
    except MissingColumn as absent:
        if not options.optional:
            raise
        return attempt.skipped(f"{options.source} has no column {absent.column!r}.")
    summary, *warnings = translated.notes
    return attempt.done(translated, content_digest(translated.columns), summary, warnings=warnings)


@step("prepare")
def prepare_table(attempt: Attempt) -> State[Done]:
    space, options = attempt.space, attempt.space.study.tables[attempt.name]
    source = space.study.root(attempt.name)
    prepared = attempt.cached() or prepare(
        options,
        Scope(
            tables={name: attempt.table(name) for name in options.needs()},
            function=space.snapshot.function,
            key=space.study.sources[source].key,
        ),
    )
    runs.record_corrections(space.db, space.run, attempt.name, source, prepared.corrections)
    return attempt.done(
        prepared,
        content_digest(prepared.table),
        f"{len(prepared.table):,} rows",
        lasting=space.snapshot.is_self_contained(attempt.name),
        warnings=[step.summary for step in prepared.steps if step.warning],
    )


@step("analyse")
def analyse_table(attempt: Attempt) -> State[Done]:
    space, options = attempt.space, attempt.space.study.analyses[attempt.name]
    result = attempt.cached() or analysis(options.kind)(attempt.table(options.source), options)
    if hasattr(result, "matched_to") and (
        last := runs.last_table(space.db, space.study.name, attempt.name, space.run)
    ):
        result = result.matched_to(pd.read_parquet(BytesIO(last)))
    if options.kind == "classify":
        from civicflow.translation.labels import Reviewer

        dry_run, refresh = space.options.spends_nothing, attempt.name in space.options.refresh
        reviewer = Reviewer(space.db, space.study.name, attempt.name, space.run, options, dry_run, refresh)
        result = reviewer.revise(result)
    with space.db.begin() as connection:
        table = blobs.put(connection, result.table.to_parquet())
    return attempt.done(result, table, "analysed", lasting=True, table=table)
