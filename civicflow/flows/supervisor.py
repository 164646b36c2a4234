"""What `serve` does every few seconds: follow the study files, and clear away what would block a run."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import requests
import sqlalchemy as sa
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import AwaitingRetry, Cancelled, Crashed

from civicflow.errors import CivicflowError, InputError
from civicflow.flows.deploy import FLOW, create_pools, deploy, read_deployment, set_schedule
from civicflow.flows.notifications import set_up_notifications
from civicflow.flows.study import share_flow
from civicflow.progress import log
from civicflow.settings import Settings
from civicflow.storage import deployments, runs
from civicflow.storage.locks import is_alive
from civicflow.studies.load import reloaded
from civicflow.studies.model import Study
from civicflow.studies.snapshot import Snapshot
from civicflow.studies.stored import restore
from civicflow.tasks.artifacts import QUIET, announce
from civicflow.words import to_the_minute

SECONDS_BETWEEN_ROUNDS = 3
SECONDS_BETWEEN_HEARTBEATS = 60
TIME_TO_START = timedelta(seconds=20)
MOST_TRIES = 3
OUR_FLOWS = FlowFilter(name={"any_": [FLOW, share_flow.name]})


class Supervisor:
    """Keeps Prefect in step with the study files, and clears away what would block a run."""

    def __init__(
        self, client: SyncPrefectClient, db: sa.Engine, snapshots: Sequence[Snapshot], reports_url: str
    ) -> None:
        self.client, self.db, self.reports_url = client, db, reports_url
        self.snapshots = {snapshot.study.name: snapshot for snapshot in snapshots}
        self._seen = {name: _edited(snapshot) for name, snapshot in self.snapshots.items()}
        self._next_heartbeat = 0.0

    def set_up(self) -> None:
        create_pools(self.client)
        set_up_notifications(self.client)
        for name in deployments.every(self.db).keys() - self.snapshots.keys():
            if no_longer_served := read_deployment(self.client, name):
                set_schedule(self.client, no_longer_served.id, None)
        for snapshot in self.snapshots.values():
            self._deploy(snapshot)
        mark_crashed_runs(self.client, self.db)
        thin_out_late_runs(self.client)

    async def watch(self, server_is_up: Callable[[], bool]) -> None:
        while server_is_up():
            try:
                await asyncio.to_thread(self._round)
            except Exception as error:  # A database or server that is away for a moment must not end `serve`.
                log.warning(
                    "A routine check failed, and will be tried again. %s: %s", type(error).__name__, error
                )
            await asyncio.sleep(SECONDS_BETWEEN_ROUNDS)
        raise CivicflowError("Prefect's server has stopped; see prefect/server.log in the home.")

    def _round(self) -> None:
        mark_crashed_runs(self.client, self.db)
        thin_out_late_runs(self.client)
        for name, snapshot in self.snapshots.items():
            if (edited := _edited(snapshot)) != self._seen[name]:
                try:
                    self._deploy(reloaded(snapshot))
                    log.info("%s has changed, and is served as it now stands.", name)
                except InputError as error:
                    log.warning("%s", error)
                self._seen[name] = edited
            notice_quiet_sources(self.db, snapshot.study)
        self._beat()

    def _deploy(self, snapshot: Snapshot) -> None:
        set_schedule(
            self.client, deploy(self.client, self.db, snapshot, self.reports_url), snapshot.study.schedule
        )
        self.snapshots[snapshot.study.name] = snapshot

    def _beat(self) -> None:
        """Only after a whole round, so a heartbeat vouches for the server and the database too."""
        address = Settings().heartbeat_url
        if address and time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + SECONDS_BETWEEN_HEARTBEATS
            try:
                requests.get(address.get_secret_value(), timeout=10).raise_for_status()
            except requests.RequestException as error:  # Its text would hold the address, which is a secret.
                log.warning("CIVICFLOW_HEARTBEAT_URL did not answer (%s).", type(error).__name__)


def _edited(snapshot: Snapshot) -> list[int]:
    return [path.stat().st_mtime_ns if path.exists() else 0 for path in snapshot.paths()]


def mark_crashed_runs(client: SyncPrefectClient, db: sa.Engine) -> None:
    """A killed run stays Running for ever, and holds its study's queue."""
    under_way = FlowRunFilter(state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}})
    for flow_run in client.read_flow_runs(flow_filter=OUR_FLOWS, flow_run_filter=under_way):
        if is_alive(db, str(flow_run.id)):
            continue
        state = client.read_flow_run(flow_run.id).state  # It may have ended since it was listed.
        if not state or state.is_final() or state.is_scheduled():
            continue
        if state.is_cancelling():
            client.set_flow_run_state(flow_run.id, Cancelled(), force=True)
        elif state.is_running() or datetime.now(UTC) - state.timestamp > TIME_TO_START:
            log.warning("%s has crashed.", flow_run.name)
            client.set_flow_run_state(flow_run.id, Crashed(message="Its process died."), force=True)
            if flow_run.deployment_id and flow_run.run_count < MOST_TRIES and _is_in_shares(db, flow_run):
                client.set_flow_run_state(flow_run.id, AwaitingRetry(), force=True)


def _is_in_shares(db: sa.Engine, flow_run: FlowRun) -> bool:
    """A crawl that is spread over workers must outlive the one that happened to lead it."""
    with db.connect() as connection:
        rows = runs.of_flow_run(db, flow_run.id)
        sources = [
            source for row in rows for source in restore(connection, row.snapshot).study.sources.values()
        ]
    return any(getattr(source, "shares", 1) > 1 for source in sources)


def thin_out_late_runs(client: SyncPrefectClient) -> None:
    """Of the runs that a schedule missed, the newest catches up for all, unless one has already done so."""
    late = FlowRunFilter(
        state={"type": {"any_": ["SCHEDULED"]}}, next_scheduled_start_time={"before_": datetime.now(UTC)}
    )
    alike = defaultdict(list)
    for flow_run in _all_flow_runs(client, late):
        if flow_run.auto_scheduled and flow_run.run_count == 0:
            alike[_purpose(flow_run)].append(flow_run)
    for purpose, missed in alike.items():
        begun = client.read_flow_runs(
            deployment_filter=DeploymentFilter(id={"any_": [missed[0].deployment_id]}),
            flow_run_filter=FlowRunFilter(start_time={"after_": missed[-1].expected_start_time}),
        )
        caught_up = any(run.auto_scheduled and run.start_time and _purpose(run) == purpose for run in begun)
        for flow_run in missed if caught_up else missed[:-1]:
            with suppress(ObjectNotFound):
                if client.read_flow_run(flow_run.id).state_type == "SCHEDULED":
                    client.delete_flow_run(flow_run.id)


def _purpose(flow_run: FlowRun) -> tuple[Any, str]:
    return flow_run.deployment_id, repr(sorted(flow_run.parameters.items()))


def _all_flow_runs(client: SyncPrefectClient, wanted: FlowRunFilter) -> list[FlowRun]:
    found: list[FlowRun] = []
    order = FlowRunSort.EXPECTED_START_TIME_ASC
    while page := client.read_flow_runs(
        flow_filter=OUR_FLOWS, flow_run_filter=wanted, sort=order, offset=len(found)
    ):
        found += page
    return found


def notice_quiet_sources(db: sa.Engine, study: Study) -> None:
    """Once for each quiet spell."""
    if not study.quiet_days or not (deployment := deployments.get(db, study.name)):
        return
    noticed = dict(deployment.quiet_since)
    for source, days in study.quiet_days.items():
        changed = runs.last_change(db, study.name, source)
        since = changed.started if changed else deployment.created
        if datetime.now(UTC) - since > timedelta(days) and noticed.get(source) != since.isoformat():
            announce(QUIET, study.name, source, f"No run has found a change since {to_the_minute(since)}.")
            noticed[source] = since.isoformat()
            deployments.note_quiet(db, study.name, noticed)
