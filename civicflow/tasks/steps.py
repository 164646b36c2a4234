"""The tasks that take a step, in a study's flow or in a user's own."""

import inspect
import re
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import pandas as pd
from prefect import State, Task, get_run_logger, task
from prefect.context import FlowRunContext, TaskRunContext
from prefect.runtime import flow_run, task_run
from prefect.states import Completed, Failed

from civicflow.errors import CivicflowError, InputError, PassingFault
from civicflow.progress import interrupted, log, stop_if_interrupted
from civicflow.retention.prune import after_run
from civicflow.steps import Skip
from civicflow.storage import runs
from civicflow.storage.database import open_database
from civicflow.storage.locks import wait_for_lock
from civicflow.studies import stored
from civicflow.studies.kinds import VERBS, kind_of
from civicflow.studies.load import with_files
from civicflow.studies.model import LoneStep
from civicflow.studies.one_table import settled
from civicflow.studies.options import Keep, RunOptions
from civicflow.studies.snapshot import Snapshot
from civicflow.tables.options import CellOptions
from civicflow.tasks.context import Run, RunContext
from civicflow.tasks.output import SERIALIZER, GivenTable, Output
from civicflow.words import listed

__all__ = ["TASKS", "Output", "analyse", "collect", "extract", "prepare", "revise", "translate"]

PACKAGE = Path(__file__).parents[1]
Needs = Mapping[str, Any]
"""The output of each step that is read, or the exception that it failed with."""


def _task(group: str) -> Task[..., Any]:
    """Make the task for one group of steps, such as `collect` for sources."""

    def context(
        name: str, study: str | None, run: int | None, needs: Needs | None, options: Any
    ) -> RunContext:
        if run is None:
            return _in_own_flow(group, name, study, options)
        return RunContext(Run.open(run), name, needs or {})

    def take(
        name: str,
        *,
        study: str | None = None,
        run: int | None = None,
        needs: Needs | None = None,
        **options: Any,
    ) -> Any:
        if blocked := _blocked(needs or {}):
            return blocked
        surroundings = context(name, study, run, needs, options)
        output = _take(surroundings) if run else _take_alone(surroundings)
        if output.skipped:
            return Completed(name="Skipped", message=output.skipped, data=output) if run else output
        summary = surroundings.step().summary(output.result)
        if run:
            return Completed(message=summary.text, data=output)
        get_run_logger().info("%s", summary.text)  # In a study, the flow logs these.
        for warning in summary.warnings:
            get_run_logger().warning("%s", warning)
        return output

    def cache_key(_: TaskRunContext, given: dict[str, Any]) -> str | None:
        with suppress(CivicflowError):  # The task itself will say what is wrong.
            if not _blocked(given["needs"] or {}):
                return _cache_key(
                    context(given["name"], given["study"], given["run"], given["needs"], given.get("options"))
                )
        return None

    take.__name__ = take.__qualname__ = VERBS[group]  # Prefect tells tasks apart by it.
    take.__doc__ = (
        f"Take one step. The keywords are the keys of `[{group}.NAME]` in a study file; where that names "
        "another step, give its output or a DataFrame. Records are kept under `study`, by default the "
        "flow's name. `run` and `needs` are for a study's own flow."
    )
    return Task(
        take,
        name=VERBS[group],
        task_run_name=f"{VERBS[group]} {{name}}",
        cache_key_fn=cache_key,
        result_serializer=SERIALIZER,
        log_prints=None,  # As the flow has it.
        retries=2,
        retry_delay_seconds=[3, 15],
        retry_condition_fn=_may_pass,
    )


def _may_pass(task: object, task_run: object, state: State[Any]) -> bool:
    return isinstance(state.data, PassingFault) and not interrupted.is_set()


TASKS = {group: _task(group) for group in VERBS}
collect, translate, prepare, analyse = (TASKS[g] for g in ("sources", "translations", "tables", "analyses"))
extract = TASKS["extractions"]


@task(name="revise", task_run_name="revise {name}", persist_result=False)
def revise(name: str, output: Any, run: int, needs: Needs) -> Any:
    """Bring an earlier run, corrections or a model's opinion into a step's result. It is never cached."""
    if blocked := _blocked({name: output}):
        return blocked
    if output.skipped:
        return output
    context = RunContext(Run.open(run), name, needs, _is_refresh())
    with _explained(context):
        result = context.step().revise(output.result)
        return output if result is output.result else Output.store(name, kind_of(context.options), result)


def _blocked(needs: Needs) -> State[Any] | None:
    if failed := [name for name, output in needs.items() if not isinstance(output, Output)]:
        return Failed(name="Blocked", message=f"It needs {listed(failed)}.", data=CivicflowError("Blocked."))
    return None


def _is_refresh() -> bool:
    """Whether the running task was told to refresh. That holds only for its first try."""
    running = TaskRunContext.get()
    return bool(running and running.task.refresh_cache and task_run.run_count == 1)


def _take(context: RunContext) -> Output:
    stop_if_interrupted()
    name, options, context.refresh = context.name, context.options, _is_refresh()
    try:
        if absent := [need for need in options.needs() if context.outputs[need].skipped]:
            raise Skip(f"It needs {listed(absent)}, which was skipped.")
        with _explained(context):
            step = context.step()
            result = step.run()
            if step.asks_model and not context.snapshot.text:  # A study revises in a task of its own.
                result = step.revise(result)
            base = context.outputs[options.needs()[0]] if options.adds_columns else None
            return Output.store(name, kind_of(options), result, base)
    except Skip as reason:
        return Output(name, skipped=str(reason))


def _cache_key(context: RunContext) -> str | None:
    """Hash a step's name, options, tables and code. If it reads the outside world, add the run too."""
    step, alone = context.step(), not context.snapshot.text
    if step.reuse == "never" or (alone and step.asks_model):
        return None
    parts = [
        context.name,
        step.options.model_dump_json(),
        {name: output.digest for name, output in context.outputs.items()},
        context.snapshot.versions(context.name),
        _own_version(),
    ]
    if step.reuse == "in a retry":
        # If a later run has found a source changed, a retry must not bring back its old rows.
        changed = runs.last_change(context.db, context.study, context.name)
        later = changed.id if changed and changed.id > context.run and not alone else None
        parts.append([context.study, str(flow_run.id or task_run.id) if alone else context.run, later])
    return sha256(orjson.dumps(parts)).hexdigest()


@cache
def _own_version() -> list[str]:
    """Return the versions of all civicflow's code and its numerical libraries, for the cache key."""
    libraries = ("numpy", "pandas", "pyarrow", "scipy", "scikit-learn", "numba")
    source = b"".join(file.read_bytes() for file in sorted(PACKAGE.rglob("*.py")))
    return [sha256(source).hexdigest(), *map(version, libraries)]


@contextmanager
def _explained(context: RunContext) -> Iterator[None]:
    """Put an unexpected error in one line, with the line of the study's own code that led to it."""
    try:
        yield
    except (CivicflowError, Skip):
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = {Path(name).name for files in context.snapshot.code.values() for name in files}
        theirs = [f for f in frames if Path(f.filename).name in own and not _is_library(Path(f.filename))]
        if not theirs and not interrupted.is_set():
            log.error("%s", "".join(traceback.format_exception(error)))
        frame = (theirs or frames)[-1]
        place = f"{Path(frame.filename).name}, line {frame.lineno}"
        raise CivicflowError(f"{type(error).__name__}: {error} ({place})") from error


def _is_library(file: Path) -> bool:
    return "site-packages" in file.parts or file.is_relative_to(PACKAGE)


def _in_own_flow(group: str, name: str, study: str | None, options: dict[str, Any]) -> RunContext:
    """Make the context of a task in a user's own flow, with the task's keywords as the step's options."""
    outputs: dict[str, Output] = {}

    def named(value: Any, key: str) -> Any:
        """The value with a name in place of each table."""
        match value:
            case Output() | pd.DataFrame():
                output = (
                    value if isinstance(value, Output) else GivenTable(key, settled(value, CellOptions()))
                )
                alias = output.name
                while outputs.setdefault(alias, output) is not output:
                    alias += "_"
                return alias
            case dict():
                return {inner: named(item, inner) for inner, item in value.items()}
            case list() | tuple():
                return [named(item, key) for item in value]
        return str(value) if isinstance(value, Path) else value

    study = study or re.sub(r"[^\w-]+", "-", flow_run.flow_name or "tasks").strip("-_")[:60]
    model = LoneStep.checked({"name": study, group: {name: named(options or {}, name)}})
    for need in set(model.steps[name].needs()) - outputs.keys():
        raise InputError(f"{name}: in place of the name {need!r}, give that step's output or a DataFrame.")
    snapshot = with_files(Snapshot(model, Path.cwd() / study, "", {}, {}, {}, {}), name)
    return RunContext(Run(open_database(), 0, snapshot, RunOptions()), name, outputs)


def _take_alone(context: RunContext) -> Output:
    """Take a step outside a study's flow. One that stores records or spends money registers a run."""
    step, db, own = context.step(), context.db, str(flow_run.id or task_run.id)
    if step.reuse == "always" and not step.asks_model:
        return _kept(context, _take(context), own)
    with wait_for_lock(db, f"study {context.study}"):
        known = [row.id for row in runs.of_flow_run(db, own) if row.study == context.study]
        if not known:
            running = FlowRunContext.get()
            script = Path(inspect.getfile(running.flow.fn)).resolve() if running and running.flow else None
            snapshot = replace(context.snapshot, path=script or context.snapshot.path, files={}, code={})
            stored.check_name(db, snapshot)
            known = [stored.register(db, snapshot, RunOptions())]
            runs.update(db, known[0], flow_run=own, state="done")
            after_run(db, context.study, Keep())
    context = replace(context, current=replace(context.current, id=known[0]))
    with wait_for_lock(db, f"study {context.study} {context.name}"):
        try:
            output = _take(context)
        except CivicflowError as error:
            runs.finish(db, context.run, "failed", f"{context.name} failed: {error}")
            raise
    runs.finish(db, context.run, "done")
    return _kept(context, output, own)


def _kept(context: RunContext, output: Output, flow_run: str) -> Output:
    """Enter a lone step's result under its flow's run, if it has one, so that it is pruned with that run."""
    if output.stored and (known := runs.of_flow_run(context.db, flow_run)):
        run = next((row for row in known if row.study == context.study), known[0])
        said = context.step().summary(output.result).text
        runs.record_step(context.db, run.id, context.name, "done", message=said, result=output.stored)
    return output
