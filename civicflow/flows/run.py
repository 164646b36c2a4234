"""Running a study from this machine: `civicflow run`, and `civicflow.run`."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from civicflow.flows.outcome import Outcome, checked_request, outcome_of
from civicflow.flows.prefect_server import any_server
from civicflow.progress import interrupted, show_log
from civicflow.studies.load import load_study
from civicflow.studies.model import Parameter
from civicflow.studies.options import RunOptions
from civicflow.studies.snapshot import Snapshot

T = TypeVar("T")


def run(
    study: str | Path,
    *,
    inputs: Mapping[str, str | Path] | None = None,
    parameters: Mapping[str, Parameter] | None = None,
    **options: Any,
) -> Outcome:
    """Run a study file or a built-in study. The options are those of `civicflow run`: out, refresh, offline.

    Raises InputError if the call or the study is wrong, and CivicflowError if a step fails.
    """
    (outcome,) = run_all([(load_study(study, inputs, parameters), RunOptions.checked(options))])
    return outcome


def run_all(requests: Sequence[tuple[Snapshot, RunOptions]], *, temporary: bool = False) -> list[Outcome]:
    """Run studies one after another, on one Prefect server: with `temporary`, never the user's own."""
    requests = [checked_request(snapshot, options) for snapshot, options in requests]
    show_log()
    with any_server(temporary=temporary) as started:
        # These take as long to import as a temporary server takes to start, so the two go side by side.
        from civicflow.flows.execute import call_flow
        from civicflow.report.page import packed_plotly
        from civicflow.storage.database import open_database
        from civicflow.studies.stored import check_name, register

        if any(snapshot.study.analyses for snapshot, _ in requests):
            packed_plotly()
        db = open_database()
        for place in (place for place, (_, options) in enumerate(requests) if not options.moved):
            check_name(db, requests[place][0])
        server = started()
        # A run reads its files from the database, so these copies are let go as each is registered.
        registered = (register(db, *requests.pop(0)) for _ in range(len(requests)))
        return [outcome_of(db, run, _outside_any_loop(call_flow, db, run, server)) for run in registered]


def retry(run: int | str | None = None) -> Outcome:
    """Redo the steps of a run that did not finish, with the study as it is now.

    `run` is a run's number, or a study's name for its last run. The default is the last that did not finish.
    """
    from civicflow.flows.status import run_to_retry
    from civicflow.storage.database import open_database

    db = open_database()
    number = run_to_retry(db, run)
    show_log()
    with any_server() as started:
        from civicflow.flows.execute import call_flow

        return outcome_of(db, number, _outside_any_loop(call_flow, db, number, started()))


def _outside_any_loop(call: Callable[..., T], *arguments: object) -> T:
    """Call a function outside any event loop. In a notebook's, Prefect would return coroutines instead."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(call, *arguments).result()
            except KeyboardInterrupt:
                interrupted.set()
                raise
    return call(*arguments)
