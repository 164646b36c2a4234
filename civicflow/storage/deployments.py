"""The study behind each of Prefect's deployments, which itself holds nothing but the study's name."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from civicflow.storage.database import UtcTime, metadata, upsert

deployments = sa.Table(
    "deployments",
    metadata,
    sa.Column("study", sa.Text, primary_key=True),
    sa.Column("snapshot", sa.String(64), nullable=False),
    sa.Column("reports_url", sa.Text, nullable=False),
    sa.Column("created", UtcTime, nullable=False),
    sa.Column("schedule", sa.JSON(none_as_null=True)),  # The file's, as it was last given to Prefect.
)


def put(connection: sa.Connection, study: str, snapshot: str, reports_url: str) -> None:
    latest = {"snapshot": snapshot, "reports_url": reports_url}
    insert = upsert(connection, deployments).values(study=study, created=datetime.now(UTC), **latest)
    connection.execute(insert.on_conflict_do_update(index_elements=["study"], set_=latest))


def every(db: sa.Engine) -> dict[str, sa.Row[Any]]:
    with db.connect() as connection:
        return {row.study: row for row in connection.execute(deployments.select())}


def get(db: sa.Engine, study: str) -> sa.Row[Any] | None:
    return every(db).get(study)


def reports_url(db: sa.Engine, study: str) -> str | None:
    deployment = get(db, study)
    return deployment.reports_url if deployment else None


def note_schedule(db: sa.Engine, study: str, schedule: dict[str, Any] | None) -> None:
    with db.begin() as connection:
        connection.execute(deployments.update().filter_by(study=study).values(schedule=schedule))
