"""The flows: a study as a graph of steps, and one share of a step."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from prefect import State, Task, flow, get_client
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.exceptions import Abort, Pause
from prefect.futures import PrefectFuture, as_completed, wait
from prefect.runtime import deployment, flow_run
from prefect.states import Completed
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import allow_failure

from civicflow.errors import CivicflowError
from civicflow.flows.notifications import deliver_after_run, tell_of_change, tell_of_failure
from civicflow.flows.outcome import Outcome, checked_request, outcome_of
from civicflow.progress import interrupted, log, stop_if_interrupted
from civicflow.report.wording import worded
from civicflow.retention.prune import after_run
from civicflow.steps import Step
from civicflow.storage import blobs, runs
from civicflow.storage.database import open_database
from civicflow.storage.locks import sign_of_life, wait_for_lock
from civicflow.studies import stored
from civicflow.studies.kinds import kind_of
from civicflow.studies.load import load_study
from civicflow.studies.model import MOST_STEPS, Parameter
from civicflow.studies.options import RunOptions
from civicflow.tasks.artifacts import withdraw
from civicflow.tasks.context import Run, RunContext
from civicflow.tasks.output import DatabaseStorage, Output
from civicflow.tasks.report import report
from civicflow.tasks.shares import STUDY_FLOW, is_served, share_name
from civicflow.tasks.steps import TASKS, revise

Findings = dict[str, list[str]]
Futures = dict[str, PrefectFuture[Any]]

# A step waits for its needs in its own thread, so with fewer threads a ready step could queue behind it.
AS_A_GRAPH: dict[str, Any] = {
    "task_runner": ThreadPoolTaskRunner(max_workers=2 * MOST_STEPS),
    "persist_result": False,
}


@flow(name="civicflow-run-study", validate_parameters=False, **AS_A_GRAPH)
def run_study(
    study: str | Path,
    *,
    inputs: Mapping[str, str | Path] | None = None,
    parameters: Mapping[str, Parameter] | None = None,
    **options: Any,
) -> Outcome:
    """Run a study file or a built-in study, as `civicflow.run` does, on the caller's own Prefect server."""
    db, own = open_database(), str(flow_run.id)
    with sign_of_life(db, own):
        if known := runs.of_flow_run(db, own):  # Prefect is retrying this flow run.
            run = known[0].id
        else:
            snapshot, settled = checked_request(
                load_study(study, inputs, parameters), RunOptions.checked(options)
            )
            if not settled.moved:
                stored.check_name(db, snapshot)
            run = stored.register(db, snapshot, settled)
            runs.update(db, run, flow_run=own)
        try:
            return outcome_of(db, run, _run(db, run))
        finally:
            interrupted.clear()
            deliver_after_run(db)


@flow(name=STUDY_FLOW, log_prints=True, **AS_A_GRAPH)
def study_flow(
    study: str,
    parameters: dict[str, Any] | None = None,
    refresh: list[str] | None = None,
    offline: bool = False,
) -> Findings | State[None]:
    """Run a study that the database holds. The command registers its run beforehand."""
    db, own = open_database(), str(flow_run.id)
    if not (known := runs.of_flow_run(db, own)):
        given = {"study": study, "parameters": parameters or {}, "refresh": refresh or [], "offline": offline}
        run = _register_served(db, given)
    elif known[0].state == "done":
        log.warning("%s", refusal := "This run has finished, so Retry was refused. Its report is kept.")
        return Completed(message=f"{refusal} For today's data, start a new run.")
    else:
        run = known[0].id
    try:
        return _run(db, run)
    except Exception:
        if interrupted.is_set():  # Whoever executes the flow knows why, and sets the state.
            raise Abort("The run was stopped.") from None
        raise


def _register_served(db: sa.Engine, given: dict[str, Any]) -> int:
    """Register a run that the UI or a schedule started. A scheduled one is named after its number."""
    with get_client(sync_client=True) as client:
        own = client.read_flow_run(flow_run.id)
        usual = given if own.auto_scheduled else client.read_deployment(deployment.id).parameters
        name = None if own.auto_scheduled else own.name
        run = stored.register_served(db, given, usual.get("parameters") or {}, name)
        runs.update(db, run, flow_run=str(own.id))
        if own.auto_scheduled:
            client.set_flow_run_name(own.id, f"{given['study']} {run}")
    return run


@flow(name="civicflow-share", persist_result=False)
def share_flow(run: int, step: str, share: int, needs: dict[str, Any]) -> None:
    """Do one share of a step, such as a part of a crawl. A study's run starts these."""
    context = RunContext(Run.open(run), step, {name: Output.from_json(need) for name, need in needs.items()})
    runs.record_step(
        context.db, run, share_name(step, share), "done", message=context.step().run_share(share)
    )


def _run(db: sa.Engine, run: int) -> Findings:
    """Take a run's steps and record how it ended. Runs of one study take turns, on whichever machine."""
    row = runs.get(db, run)
    waiting = f"Another run of {row.study} is under way. Waiting for it to end."
    futures: Futures = {}
    try:
        with wait_for_lock(db, f"study {row.study}", waiting):
            log.info("Run %s of %s", run, row.study)
            runs.begin(db, run)
            if flow_run.run_count > 1:
                withdraw(flow_run.id)
            stored.bring_up_to_date(db, row)
            current = Run.open(run, afresh=True)
            try:
                findings = _take_steps(current, futures)
            finally:
                after_run(db, row.study, current.snapshot.study.keep)
    except Exception as error:
        if interrupted.is_set():
            runs.finish(db, run, "cancelled")
        else:
            runs.finish(db, run, "failed", str(error))
            # A trial of the command has someone watching it.
            if row.served or stored.series(db, row) is not None:
                tell_of_failure(db, row.study, run, flow_run.id, flow_run.run_count, "failed")
        raise
    except BaseException as signal:  # Ctrl-C, a signal or a pause, which reaches no thread but this one.
        interrupted.set()
        runs.finish(db, run, "cancelled")
        if not isinstance(signal, Pause):
            log.warning("Stopping; Ctrl-C again ends it at once. To continue later: civicflow retry %s", run)
        wait(list(futures.values()))
        raise
    runs.finish(db, run, "done")
    return findings


def _take_steps(run: Run, futures: Futures) -> Findings:
    study, unrevised = run.snapshot.study, _submit(run, futures)
    names = {future: name for name, future in futures.items()}
    bar: Any = is_served() and create_progress_artifact(0, key="progress", description="Steps finished")
    failed, blocked = {}, {}
    for count, future in enumerate(as_completed(list(names)), 1):
        name, first = names[future], unrevised[names[future]].state
        if first.name == "Blocked":
            blocked[name] = str(first.message)
        elif future.state.is_completed():
            outputs = {need: futures[need].result() for need in [*study.needs(name), name]}
            _record(RunContext(run, name, outputs), reused=first.name == "Cached")
        elif not interrupted.is_set():
            cause = future if first.is_completed() else unrevised[name]
            failed[name] = str(cause.result(raise_on_failure=False))
            runs.record_step(run.db, run.id, name, "failed", message=failed[name])
        if bar:
            update_progress_artifact(bar, 100 * count / len(futures))
    stop_if_interrupted()

    unfinished = {name: (failed | blocked)[name] for name in futures if name in failed or name in blocked}
    done: dict[str, Any] = {name: future for name, future in futures.items() if name not in unfinished}
    # The UI draws an arrow for each future that a task is given. Those of the last steps say it all.
    done |= {need: futures[need].result() for name in done for need in study.needs(name)}
    findings: Findings = report(run.id, done, unfinished)
    if failed:  # Left to itself, Prefect calls a flow completed whatever became of its tasks.
        causes = [f"{name} failed: {cause}" for name, cause in unfinished.items() if name in failed]
        raise CivicflowError(
            "\n".join([*causes, f"What finished is kept. To redo the rest: civicflow retry {run.id}"])
        )
    return findings


def _submit(run: Run, futures: Futures) -> Futures:
    """Fill `futures` with each step's final output, and return those from before any was revised."""
    study, unrevised = run.snapshot.study, {}
    finished = {step.name for step in runs.steps_of(run.db, run.id)}
    refreshed = set(study.following(run.options.refresh)) - finished  # Once in a run, not in each retry.
    for name in study.in_order():
        needs, refresh = {need: allow_failure(futures[need]) for need in study.needs(name)}, name in refreshed
        task = _cached_in_database(TASKS[study.groups[name]], refresh)
        futures[name] = unrevised[name] = task.submit(name, run=run.id, needs=needs)
        if _is_revised(kind_of(study.steps[name]).step):
            task = revise.with_options(refresh_cache=refresh)
            futures[name] = task.submit(name, allow_failure(futures[name]), run.id, needs)
    return unrevised


def _cached_in_database(task: Task[..., Any], refresh: bool) -> Task[..., Any]:
    task = task.with_options(refresh_cache=True) if refresh else task.with_options()
    task.result_storage = DatabaseStorage()  # As an option, it would have to be saved on each server first.
    return task


def _is_revised(step: type[Step[Any, Any]]) -> bool:
    return step.revise is not Step.revise


def _record(context: RunContext, *, reused: bool) -> None:
    """Note a finished step in the database and the log. A cached task runs no code, so the flow does it."""
    name, output, step = context.name, context.outputs[context.name], context.step()
    if output.skipped:
        runs.record_step(context.db, context.run, name, "skipped", message=output.skipped)
        log.warning("%s: skipped. %s", name, output.skipped)
        return
    summary, table = step.summary(output.result), None
    study = context.snapshot.study
    with worded(study.columns, study.rows_are(name)):
        step.record(output.result)
    if _is_revised(type(step)):
        with context.db.begin() as connection:
            table = blobs.put(connection, step.table(output.result).to_parquet())
    values = {"message": summary.text, "result": output.stored, "changes": summary.changes, "table": table}
    runs.record_step(context.db, context.run, name, "reused" if reused else "done", **values)
    log.info("%s: %s%s", name, summary.text, " (reused)" * reused)
    for warning in summary.warnings:
        log.warning("%s: %s", name, warning)
    if summary.changes and _is_news(context.current, name):
        tell_of_change(context.db, context.study, context.run, name, summary.text)


def _is_news(run: Run, source: str) -> bool:
    """Whether a source's changes deserve a message. A one-off file or parameter brings none."""
    if source not in (run.trial or []):
        return True
    own, *earlier = runs.find(run.db, runs.runs.c.study == run.snapshot.study.name, runs.runs.c.id <= run.id)
    return bool(run.series) and any(other.given == own.given for other in earlier)
