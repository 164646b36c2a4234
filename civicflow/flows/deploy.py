"""Prefect's side of a served study: work pools, a queue, a deployment and its schedule."""

from contextlib import suppress
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate, WorkPoolCreate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

from civicflow.storage import deployments
from civicflow.studies.form import schema
from civicflow.studies.model import Schedule
from civicflow.studies.snapshot import Snapshot
from civicflow.studies.stored import save
from civicflow.tasks.shares import SHARE_DEPLOYMENT, STUDY_FLOW

STUDY_POOL, SHARE_POOL = "civicflow-studies", "civicflow-shares"
FROM_FILE = "from-the-study-file"


def create_pools(client: SyncPrefectClient) -> None:
    """Create the work pools for studies and for shares, and the deployment that shares run under.

    Shares have a pool of their own, so that they never queue behind the run that waits for them.
    """
    template: dict[str, Any] = {
        "job_configuration": {"name": "civicflow"},
        "variables": {"type": "object", "properties": {}},
    }
    for name in (STUDY_POOL, SHARE_POOL):
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(WorkPoolCreate(name=name, type="civicflow", base_job_template=template))
    flow, name = SHARE_DEPLOYMENT.split("/")
    description = "Fetches one share of a crawl. A study's run starts these; there is no need to."
    client.create_deployment(
        client.create_flow_from_name(flow),
        name,
        work_pool_name=SHARE_POOL,
        description=description,
        parameter_openapi_schema={"type": "object", "properties": {}, "required": ["run", "step", "share"]},
        enforce_parameter_schema=True,
    )


def read_deployment(client: SyncPrefectClient, study: str) -> DeploymentResponse | None:
    try:
        return client.read_deployment_by_name(f"{STUDY_FLOW}/{study}")
    except ObjectNotFound:
        return None


def deploy(client: SyncPrefectClient, db: sa.Engine, snapshot: Snapshot, reports_url: str) -> UUID:
    """Create or update a study's deployment. Its schedules and pauses are left as they are."""
    study, form, existing = snapshot.study, schema(snapshot), read_deployment(client, snapshot.study.name)
    with db.begin() as connection:
        deployments.put(connection, study.name, save(connection, snapshot), reports_url)
    inputs = [f"{name} comes from `{given.name or given.origin}`." for name, given in snapshot.inputs.items()]
    details: dict[str, Any] = {
        "description": "\n\n".join(filter(None, [study.title, study.description, *inputs])),
        # The other defaults stay in the form: stored here, they would outlast an edit of the file.
        "parameters": {"study": study.name, **(_saved(existing, form) if existing else {})},
        "parameter_openapi_schema": form,
    }
    if existing:
        client.update_deployment(existing.id, DeploymentUpdate(**details))
        return existing.id
    deployments.note_schedule(db, study.name, None)
    # A queue's limit counts the runs under way, so it has no lease that a crash could leak.
    with suppress(ObjectAlreadyExists):
        client.create_work_queue(study.name, concurrency_limit=1, work_pool_name=STUDY_POOL)
    flow = client.create_flow_from_name(STUDY_FLOW)
    return client.create_deployment(
        flow, study.name, work_pool_name=STUDY_POOL, work_queue_name=study.name, **details
    )


def _saved(deployment: DeploymentResponse, form: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters saved in the UI, less each whose default in the file has changed since."""
    old, new = (
        each.get("definitions", {}).get("Parameters", {}).get("properties", {})
        for each in (deployment.parameter_openapi_schema or {}, form)
    )
    saved, steps = deployment.parameters, form["properties"]["refresh"]["items"]
    kept = {
        "parameters": {
            name: value
            for name, value in (saved.get("parameters") or {}).items()
            if name in old and name in new and old[name]["default"] == new[name]["default"]
        },
        "refresh": [step for step in saved.get("refresh") or [] if step in steps.get("enum", steps.values())],
        "offline": saved.get("offline"),
    }
    return {name: value for name, value in kept.items() if value}


def deployment_for(client: SyncPrefectClient, db: sa.Engine, snapshot: Snapshot, reports_url: str) -> UUID:
    """Find the deployment for a run of the command, or create one.

    An existing one is not updated, or this run's --input and --set would become those of the schedule.
    """
    existing = read_deployment(client, snapshot.study.name)
    return existing.id if existing else deploy(client, db, snapshot, reports_url)


def set_schedule(client: SyncPrefectClient, db: sa.Engine, study: str, wanted: Schedule | None) -> None:
    """Follow the file's schedule when it changes. Until then, what was done to it in the UI stands."""
    written, known = wanted.model_dump(mode="json") if wanted else None, deployments.get(db, study)
    if not (deployment := read_deployment(client, study)) or (known and known.schedule == written and wanted):
        return
    old = next((schedule for schedule in deployment.schedules if schedule.slug == FROM_FILE), None)
    if wanted:
        values = wanted.model_dump(exclude_none=True)
        schedule = CronSchedule(**values) if wanted.cron else IntervalSchedule(**values)
        if old is None:
            new = DeploymentScheduleCreate(schedule=schedule, slug=FROM_FILE)
            client.create_deployment_schedules(deployment.id, [new])
        elif any(getattr(old.schedule, key, None) != value for key, value in values.items()):
            client.update_deployment_schedule(deployment.id, old.id, schedule=schedule)
    elif old:
        client.delete_deployment_schedule(deployment.id, old.id)
    deployments.note_schedule(db, study, written)
