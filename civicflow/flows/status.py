"""What `civicflow status` prints, and which run `civicflow retry` takes."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError, suggest
from civicflow.flows.notifications import not_sent
from civicflow.flows.prefect_server import Server, configure_prefect, connected, running_server
from civicflow.storage import deployments, messages, runs
from civicflow.studies.stored import is_of_a_file
from civicflow.words import to_the_minute


def status(db: sa.Engine) -> str:
    """Describe each study's last and next run, and the messages that are waiting."""
    last = {row.study: row for row in runs.last_of_each_study(db)}
    studies = sorted(last.keys() | deployments.every(db).keys())
    if not studies:
        return "No study has been run or served. Try: civicflow run STUDY"
    configure_prefect()
    server = running_server()
    upcoming = (
        _next_runs(server, studies)
        if server
        else dict.fromkeys(studies, "none: civicflow serve is not running")
    )
    parts = [
        "\n  ".join([study, *_last_run(db, last.get(study)), f"Next run: {upcoming[study]}"])
        for study in studies
    ]
    return "\n\n".join([*parts, "\n".join(not_sent(db))]).rstrip()


def status_of_run(db: sa.Engine, wanted: str) -> str:
    """Describe one run, whatever has happened since. Messages about a run point to this."""
    row = _named_run(db, wanted)
    run, steps = row.id, runs.steps_of(db, row.id)
    lines = [f"{step.name}: {step.message}" for step in steps if step.state != "failed"]
    lines += [f"{alert.watch} found: {alert.shown}" for alert in messages.find_alerts(db, run=run)[::-1]]
    if any(step.changes for step in steps):
        lines.append(f"To list what changed: civicflow changes {row.study} --until {run}")
    first, *rest = _last_run(db, row)
    return "\n  ".join([row.study, first.replace("Last run:", "Run"), *lines, *rest])


def run_to_retry(db: sa.Engine, wanted: int | str | None) -> int:
    """Return the number of the run that was named, or else of the last that did not finish."""
    cut_short = (row for row in runs.last_of_each_study(db) if runs.state_of(db, row) in runs.CUT_SHORT)
    if not (row := next(cut_short, None) if wanted is None else _named_run(db, wanted)):
        raise InputError("No study's last run has failed, so there is nothing to retry.")
    if (state := runs.state_of(db, row)) in runs.UNFINISHED:
        raise InputError(f"Run {row.id} of {row.study} is still {state}. Wait for it, or cancel it.")
    if state == "done":
        raise InputError(
            f"Run {row.id} of {row.study} did not fail. To redo a step: civicflow run STUDY --refresh STEP"
        )
    if not is_of_a_file(db, row):
        raise InputError(f"Run {row.id} of {row.study} belongs to a flow of your own. Run that flow again.")
    return int(row.id)


def _named_run(db: sa.Engine, wanted: int | str) -> sa.Row[Any]:
    """Find a run by its number or Prefect's id, or a study's last run by the study's name."""
    last = runs.last_of_each_study(db)
    if str(wanted).isdecimal() and len(str(wanted)) < 10:
        found = runs.find(db, runs.runs.c.id == int(wanted))
    else:
        found = [row for row in last if row.study == wanted] or runs.of_flow_run(db, wanted)
    if not found:
        known = [*(row.study for row in last), *(row.id for row in last)]
        raise InputError(f"There is no run {wanted}. {suggest(str(wanted), known)}")
    return found[0]


def _last_run(db: sa.Engine, row: sa.Row[Any] | None) -> list[str]:
    if row is None:
        return ["Last run: none"]
    state = runs.state_of(db, row)
    lines = [f"Last run: {row.id}, started {to_the_minute(row.started.astimezone())}, {state}"]
    failed = [
        f"{step.name} failed: {step.message}" for step in runs.steps_of(db, row.id) if step.state == "failed"
    ]
    lines += failed or ([row.message] if row.message else [])
    if state in runs.CUT_SHORT and is_of_a_file(db, row):
        lines.append(f"To redo what did not finish: civicflow retry {row.id}")
    return lines


def _next_runs(server: Server, studies: list[str]) -> dict[str, str]:
    from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
    from prefect.client.schemas.sorting import FlowRunSort

    from civicflow.flows.deploy import read_deployment

    upcoming = dict.fromkeys(studies, "none: it has no schedule")
    try:
        with connected(server) as client:
            for study in studies:
                if not (deployment := read_deployment(client, study)):
                    upcoming[study] = "none: it is not served"
                elif waiting := client.read_flow_runs(
                    deployment_filter=DeploymentFilter(id={"any_": [deployment.id]}),
                    flow_run_filter=FlowRunFilter(state={"type": {"any_": ["SCHEDULED"]}}),
                    sort=FlowRunSort.NEXT_SCHEDULED_START_TIME_ASC,
                    limit=1,
                ):
                    due = waiting[0].next_scheduled_start_time or datetime.now(UTC)
                    upcoming[study] = to_the_minute(due.astimezone())
                elif deployment.schedules:
                    active = not deployment.paused and any(
                        schedule.active for schedule in deployment.schedules
                    )
                    upcoming[study] = "being scheduled" if active else "none: it is paused"
    except CivicflowError as error:
        return dict.fromkeys(studies, f"not known. {error}")
    return upcoming
