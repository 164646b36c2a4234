"""What `serve` does every few seconds: follow the study files, and clear away what would block a run."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import requests
import sqlalchemy as sa
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import AwaitingRetry, Crashed

from civicflow.errors import CivicflowError, InputError
from civicflow.flows.deploy import create_pools, deploy, set_schedule
from civicflow.flows.execute import DIED, record_stop
from civicflow.flows.notifications import addresses, deliver, tell_of_failure, tell_of_quiet
from civicflow.flows.study import share_flow, study_flow
from civicflow.progress import log
from civicflow.settings import Settings
from civicflow.storage import deployments, runs
from civicflow.storage.locks import is_alive
from civicflow.studies.model import Study
from civicflow.studies.served import StudyFiles
from civicflow.studies.stored import check_name, file_of, restore

SECONDS_BETWEEN_ROUNDS = 3
SECONDS_BETWEEN_HEARTBEATS = 60
TIME_TO_START = timedelta(seconds=20)
MOST_TRIES = 3
OUR_FLOWS = FlowFilter(name={"any_": [study_flow.name, share_flow.name]})
AUTOMATIONS_OF_0_1 = ("civicflow: a run failed", "civicflow: records changed", "civicflow: a source is quiet")
"""Left on a server by release 0.1.0, these would send each message a second time."""


class Supervisor:
    """Keeps Prefect in step with the study files, and clears away what would block a run."""

    def __init__(self, client: SyncPrefectClient, db: sa.Engine, files: StudyFiles, reports_url: str) -> None:
        self.client, self.db, self.files, self.reports_url = client, db, files, reports_url
        self._to_deploy = set(files.good)
        self._next_heartbeat = 0.0
        self._failures_since = datetime.now(UTC)

    def set_up(self) -> None:
        addresses()  # One that is mistyped is refused now, and not when the first message is due.
        create_pools(self.client)
        for name in AUTOMATIONS_OF_0_1:
            for automation in self.client.read_automations_by_name(name):
                self.client.delete_automation(automation.id)
        for snapshot in self.files.good.values() if self.files.named else []:
            check_name(self.db, snapshot)
        self._deploy()
        mark_crashed_runs(self.client, self.db)
        thin_out_late_runs(self.client)

    async def watch(self, server_is_up: Callable[[], bool]) -> None:
        """Do the routine checks every few seconds, for as long as the server is up."""
        while server_is_up():
            await _routinely(self._round)
        raise CivicflowError("Prefect's server has stopped; see prefect/server.log in the home.")

    async def send(self) -> None:
        """Keep sending messages, in a loop of their own so that a slow address holds nothing else up."""
        while True:
            await _routinely(lambda: deliver(self.db))

    def _round(self) -> None:
        mark_crashed_runs(self.client, self.db)
        thin_out_late_runs(self.client)
        self._notice_failures()
        self._to_deploy.update(self.files.changed())
        if self._to_deploy:
            for name in self._deploy():
                log.info("%s is served as it now stands.", name)
        for snapshot in self.files.good.values():
            notice_quiet_sources(self.db, snapshot.study)
        self._beat()

    def _deploy(self) -> list[str]:
        """Deploy the changed studies. One that is gone loses its schedule, unlike a broken one."""
        good, deployed = self.files.good, []
        for file in sorted(self._to_deploy & good.keys()):
            try:
                check_name(self.db, good[file])
            except InputError as error:
                log.warning("%s: %s", file, error)
                del good[file]
                continue
            study = good[file].study
            deploy(self.client, self.db, good[file], self.reports_url)
            set_schedule(self.client, self.db, study.name, study.schedule)
            deployed.append(study.name)
        served = {snapshot.study.name for snapshot in good.values()}
        broken = {Path(file).resolve() for file in self.files.mistakes}
        for name, deployment in deployments.every(self.db).items():
            if name not in served and file_of(self.db, deployment) not in broken:
                set_schedule(self.client, self.db, name, None)
        self._to_deploy.clear()
        return deployed

    def _notice_failures(self) -> None:
        """Report the runs that crashed or failed before they could say so, and restart those in shares."""
        now, ended = datetime.now(UTC), {"type": {"any_": ["FAILED", "CRASHED"]}}
        wanted = FlowRunFilter(state=ended, end_time={"after_": self._failures_since - TIME_TO_START})
        for flow_run in _all_flow_runs(self.client, wanted):
            if (study := flow_run.parameters.get("study")) and not is_alive(self.db, str(flow_run.id)):
                row = next(iter(runs.of_flow_run(self.db, flow_run.id)), None)
                how = runs.state_of(self.db, row) if row else "failed"
                if how in ("failed", "crashed"):
                    tell_of_failure(self.db, study, row and row.id, flow_run.id, flow_run.run_count, how)
                if how == "crashed" and flow_run.run_count < MOST_TRIES and _is_in_shares(self.db, flow_run):
                    self.client.set_flow_run_state(flow_run.id, AwaitingRetry(), force=True)
        self._failures_since = now

    def _beat(self) -> None:
        """Call the heartbeat address. This ends a round, so it vouches for the server and database too."""
        address = Settings().heartbeat_url
        if address and time.monotonic() >= self._next_heartbeat:
            self._next_heartbeat = time.monotonic() + SECONDS_BETWEEN_HEARTBEATS
            try:
                requests.get(address.get_secret_value(), timeout=10).raise_for_status()
            except requests.RequestException as error:  # Its text would hold the address, which is a secret.
                log.warning("CIVICFLOW_HEARTBEAT_URL did not answer (%s).", type(error).__name__)


async def _routinely(check: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(check)
    except Exception as error:  # A database or server that is away for a moment must not end `serve`.
        log.warning("A routine check failed, and will be tried again. %s: %s", type(error).__name__, error)
    await asyncio.sleep(SECONDS_BETWEEN_ROUNDS)


def mark_crashed_runs(client: SyncPrefectClient, db: sa.Engine) -> None:
    """Mark the runs whose process has died as crashed. They would hold their study's queue for ever."""
    under_way = FlowRunFilter(state={"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}})
    for flow_run in client.read_flow_runs(flow_filter=OUR_FLOWS, flow_run_filter=under_way):
        if is_alive(db, str(flow_run.id)):
            continue
        state = client.read_flow_run(flow_run.id).state  # It may have ended since it was listed.
        if not state or state.is_final() or state.is_scheduled():
            continue
        if state.is_cancelling():
            record_stop(client, db, flow_run.id)
        elif state.is_running() or datetime.now(UTC) - state.timestamp > TIME_TO_START:
            log.warning("%s has crashed.", flow_run.name)
            client.set_flow_run_state(flow_run.id, Crashed(message=DIED), force=True)


def _is_in_shares(db: sa.Engine, flow_run: FlowRun) -> bool:
    """Whether a run's crawl is spread over workers, and so should outlive the one that led it."""
    with db.connect() as connection:
        rows = runs.of_flow_run(db, flow_run.id) if flow_run.deployment_id else []
        sources = [
            source for row in rows for source in restore(connection, row.snapshot).study.sources.values()
        ]
    return any(getattr(source, "shares", 1) > 1 for source in sources)


def thin_out_late_runs(client: SyncPrefectClient) -> None:
    """Delete the runs that a schedule missed, but for the newest, unless one has already caught up."""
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
    """Queue a message for each source that has not changed for its `quiet_days`, once for each spell."""
    if not study.quiet_days or not (deployment := deployments.get(db, study.name)):
        return
    for source, days in study.quiet_days.items():
        changed = runs.last_change(db, study.name, source, runs.REGULAR)
        since = changed.started if changed else deployment.created
        if datetime.now(UTC) - since > timedelta(days):
            tell_of_quiet(db, study.name, source, since)
