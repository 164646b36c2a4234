"""Executing a flow run in this process, as one that the server keeps and its UI can retry."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
import prefect
import sqlalchemy as sa
from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.events.worker import EventsWorker
from prefect.exceptions import Abort, ObjectNotFound, Pause
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogWorker
from prefect.states import Cancelled, Pending, Suspended

from civicflow.errors import CivicflowError
from civicflow.flows.deploy import deployment_for
from civicflow.flows.notifications import deliver_after_run
from civicflow.flows.prefect_server import Server, connected
from civicflow.flows.study import share_flow, study_flow
from civicflow.progress import interrupted, log, say
from civicflow.storage import runs
from civicflow.storage.locks import sign_of_life
from civicflow.studies.form import open_parameters
from civicflow.tasks.context import Run

DIED = "Its process died."
SECONDS_BETWEEN_LOOKS = 2
SECONDS_TO_SEND_HISTORY = 30
SECONDS_TO_STORE_HISTORY = 60


def call_flow(db: sa.Engine, run: int, server: Server) -> dict[str, list[str]]:
    """Execute a registered run, and return its findings."""
    with connected(server) as client:
        flow_run = _earlier_flow_run(client, runs.get(db, run)) or _new_flow_run(client, run, server)
        with sign_of_life(db, str(flow_run.id)):
            runs.update(db, run, flow_run=str(flow_run.id))
            state = execute(db, flow_run)
        deliver_after_run(db)
        if server.temporary and runs.get(db, run).outputs:  # The report step was reached.
            _await_history(client, flow_run)
        if not state.is_completed() and not state.is_failed():
            raise CivicflowError(f"The run was {runs.get(db, run).state}. To continue: civicflow retry {run}")
        findings: dict[str, list[str]] = state.result()
        return findings


def execute(db: sa.Engine, flow_run: FlowRun) -> State[Any]:
    """Execute a flow run with one of our two flows, whatever its deployment or job variables name.

    The caller holds the run's sign of life.
    """
    flow: Any = share_flow if "share" in flow_run.parameters else study_flow
    logging.getLogger("prefect.task_runs").addFilter(_echo_prints)
    state: Any = None
    with get_client(sync_client=True) as client, _sending_history(), _heeding_the_ui(client, flow_run.id):
        try:
            state = run_flow(flow, flow_run, flow_run.parameters, return_type="state")
        except (Abort, Pause):
            interrupted.set()
        finally:
            if interrupted.is_set():
                stopped = record_stop(client, db, flow_run.id)
                state = state or stopped
    assert isinstance(state, State)
    return state


def record_stop(client: SyncPrefectClient, db: sa.Engine, flow_run: UUID) -> State[Any]:
    """Record, in Prefect and in the database, how a run that was told to stop ended. Return its state."""
    rows = [row for row in runs.of_flow_run(db, flow_run) if row.state not in ("done", "failed")]
    state: State[Any] = Cancelled(message="Cancelled. A retry or the next run continues from here.")
    with suppress(ObjectNotFound):
        now = client.read_flow_run(flow_run).state or state
        if (
            now.is_paused()
            or now.is_scheduled()
            or now.is_completed()
            or now.is_failed()
            or now.message == DIED
        ):
            state = now
        else:
            client.set_flow_run_state(flow_run, state, force=True)
        if now.is_paused():  # Resume is to start it on a worker, however much later.
            client.set_flow_run_state(flow_run, Suspended(message="Resume continues it."), force=True)
    for row in rows:
        runs.finish(
            db, row.id, "cancelled" if state.is_cancelled() else "crashed" if state.is_crashed() else "paused"
        )
    return state


@contextmanager
def _sending_history() -> Iterator[None]:
    """Start the threads that send Prefect's events and logs, and at the end wait until all is sent.

    Prefect never lets go of one, nor of the context that it started in. Started inside the flow, it would
    keep every result in memory, and its connections hold 2 MB more.
    """
    senders: list[Any] = [EventsWorker.instance(), APILogWorker.instance()]
    try:
        yield
    finally:
        for sender in senders:
            if not sender.drain_all(timeout=SECONDS_TO_SEND_HISTORY).not_done:
                for name in [name for name in vars(sender) if name.endswith("_client")]:
                    delattr(sender, name)


@contextmanager
def _heeding_the_ui(client: SyncPrefectClient, flow_run: UUID) -> Iterator[None]:
    """Watch for Cancel and Pause in the UI, which only set a state, and have the steps stop then."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(SECONDS_BETWEEN_LOOKS) and not interrupted.is_set():
            with suppress(httpx.HTTPError):
                if _is_unwanted(client, flow_run) and not ended.is_set():
                    interrupted.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        interrupted.clear()


def _is_unwanted(client: SyncPrefectClient, flow_run: UUID) -> bool:
    try:
        state = client.read_flow_run(flow_run).state_type
    except ObjectNotFound:
        return True
    return state in ("CANCELLING", "CANCELLED", "CRASHED", "PAUSED", "SCHEDULED")


def _echo_prints(record: logging.LogRecord) -> bool:
    """Show in the terminal what a study's function prints, which Prefect sends only to the UI's log."""
    if not Path(record.pathname).is_relative_to(Path(prefect.__file__).parent):
        say(record.getMessage())
    return True


def _earlier_flow_run(client: SyncPrefectClient, row: sa.Row[Any]) -> FlowRun | None:
    """Return the flow run to try again, unless it is on another server or is a subflow of the user's."""
    with suppress(ObjectNotFound):
        if (
            row.flow_run
            and client.read_flow(client.read_flow_run(row.flow_run).flow_id).name == study_flow.name
        ):
            client.set_flow_run_state(row.flow_run, Pending(), force=True)
            return client.read_flow_run(row.flow_run)
    return None


def _new_flow_run(client: SyncPrefectClient, run: int, server: Server) -> FlowRun:
    current = Run.open(run)
    study = current.snapshot.study.name
    parameters = {"study": study, **current.options.model_dump(include={"refresh", "offline"})}
    if own := open_parameters(current.snapshot):
        parameters["parameters"] = own
    name = f"{study} {run}"
    if server.reports_url is None:
        return client.create_flow_run(study_flow, name=name, parameters=parameters, state=Pending())
    deployment = deployment_for(client, current.db, current.snapshot, server.reports_url)
    flow_run = client.create_flow_run_from_deployment(deployment, name=name, state=Pending())
    # These are set afterwards, since the deployment's form may be that of another version of the study.
    client.update_flow_run(flow_run.id, parameters=parameters)
    return flow_run.model_copy(update={"parameters": parameters})


def _await_history(client: SyncPrefectClient, flow_run: FlowRun) -> None:
    """Wait until a temporary server has stored the run's last task, or it would be lost with the server."""
    this_run, report = FlowRunFilter(id={"any_": [flow_run.id]}), TaskRunFilter(name={"any_": ["report"]})
    deadline = time.monotonic() + SECONDS_TO_STORE_HISTORY
    while time.monotonic() < deadline:
        found = client.read_task_runs(flow_run_filter=this_run, task_run_filter=report)
        if any(
            task.state and task.state.is_final() and task.flow_run_run_count > flow_run.run_count
            for task in found
        ):
            return
        time.sleep(0.1)
    log.warning("Prefect has not stored every step of this run. The records and the report are not affected.")
