"""Executing a flow run in this process, as one that the server keeps and its UI can retry."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Any
from uuid import UUID

import httpx
import sqlalchemy as sa
from prefect import State, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.flow_engine import run_flow
from prefect.logging.handlers import APILogHandler
from prefect.states import Pending

from civicflow.errors import CivicflowError
from civicflow.flows.deploy import deployment_for
from civicflow.flows.prefect_server import Server, connected
from civicflow.flows.study import share_flow, study_flow
from civicflow.progress import interrupted, log
from civicflow.storage import runs
from civicflow.storage.locks import sign_of_life
from civicflow.studies.form import open_parameters
from civicflow.tasks.context import Run

SECONDS_BETWEEN_LOOKS = 2
SECONDS_TO_SEND_HISTORY = 30
SECONDS_TO_STORE_HISTORY = 60


def call_flow(db: sa.Engine, run: int, server: Server) -> dict[str, list[str]]:
    """Execute a registered run, and return its findings."""
    with connected(server) as client:
        flow_run = _earlier_flow_run(client, runs.get(db, run)) or _new_flow_run(client, run, server)
        with sign_of_life(db, str(flow_run.id)):
            runs.update(db, run, flow_run=str(flow_run.id))
            state = execute(flow_run)
        if server.temporary and runs.get(db, run).outputs:  # The report step was reached.
            _await_history(client, flow_run)
        if state.is_cancelled():
            raise CivicflowError(f"The run was cancelled. To continue it: civicflow retry {run}")
        findings: dict[str, list[str]] = state.result()
        return findings


def execute(flow_run: FlowRun) -> State[Any]:
    """Only our two flows are ever run, whatever a deployment or its job variables say.

    The caller holds the run's sign of life.
    """
    flow: Any = share_flow if "share" in flow_run.parameters else study_flow
    with _heeding_cancellation(flow_run.id):
        try:
            state: Any = run_flow(flow, flow_run, flow_run.parameters, return_type="state")
        finally:
            EventsWorker.drain_all(timeout=SECONDS_TO_SEND_HISTORY)
            APILogHandler().flush()
    assert isinstance(state, State)
    return state


@contextmanager
def _heeding_cancellation(flow_run: UUID) -> Iterator[None]:
    """Prefect's Cancel only sets a state. The steps stop when they see `interrupted`."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(SECONDS_BETWEEN_LOOKS):
            with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
                try:
                    state = client.read_flow_run(flow_run).state
                    unwanted = state and (state.is_cancelling() or state.is_cancelled() or state.is_crashed())
                except ObjectNotFound:
                    unwanted = True
                if unwanted and not ended.is_set():
                    interrupted.set()

    threading.Thread(target=copy_context().run, args=[watch], daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        interrupted.clear()


def _earlier_flow_run(client: SyncPrefectClient, row: sa.Row[Any]) -> FlowRun | None:
    """The flow run to try again, unless it is on another server or is a subflow of the user's."""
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
    """Task runs queue in the server's memory, and are lost if it stops first. The report's is the last."""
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
