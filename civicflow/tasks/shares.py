"""Handing one step's shares to the workers, as flow runs of their own."""

import time
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from prefect import get_client
from prefect.context import FlowRunContext
from prefect.states import Cancelling

from civicflow.progress import interrupted, log
from civicflow.storage import runs

STUDY_FLOW = "civicflow"
SHARE_DEPLOYMENT = "civicflow-share/share"
SECONDS_TO_FIND_A_WORKER = 60


def is_served() -> bool:
    """Whether this run belongs to a deployment of `civicflow serve`, and so has workers and a UI."""
    running = FlowRunContext.get()
    flow, run = (running.flow, running.flow_run) if running else (None, None)
    return bool(flow and run and flow.name == STUDY_FLOW and run.deployment_id)


def hand_out(db: sa.Engine, run: int, step: str, shares: int, needs: dict[str, Any]) -> int:
    """Start the shares, wait for them, and return the sum of what they gave."""
    names, study = [share_name(step, share) for share in range(shares)], runs.get(db, run).study
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(SHARE_DEPLOYMENT).id
        flow_runs = [
            client.create_flow_run_from_deployment(
                deployment,
                name=f"{study} {run}: {name}",
                parameters={"run": run, "step": step, "share": share, "needs": needs},
            ).id
            for share, name in enumerate(names)
        ]
        log.info("%s: handed %s shares to the workers", step, shares)
        for unfinished in _wait_for(flow_runs):
            client.set_flow_run_state(unfinished, Cancelling())
    return sum(row.message for row in runs.steps_of(db, run) if row.name in names)


def share_name(step: str, share: int) -> str:
    """The name under which a share records what it gave."""
    return f"{step}, share {share + 1}"


def _wait_for(flow_runs: list[UUID]) -> list[UUID]:
    """Wait while any share is being worked on, and return those that did not end."""
    busy = time.monotonic()
    with get_client(sync_client=True) as client:
        while flow_runs and time.monotonic() - busy < SECONDS_TO_FIND_A_WORKER and not interrupted.wait(1):
            states = {flow_run: client.read_flow_run(flow_run).state for flow_run in flow_runs}
            flow_runs = [flow_run for flow_run, state in states.items() if state and not state.is_final()]
            if any(state and state.is_running() for state in states.values()):
                busy = time.monotonic()
    return flow_runs
