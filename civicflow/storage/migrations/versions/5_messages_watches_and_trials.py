"""Messages wait in the database, watches note what they have seen, and a run is regular or a trial."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
import zstandard
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    messages = op.create_table(
        "messages",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("occasion", sa.Text(), nullable=False),
        sa.Column("study", sa.Text(), nullable=False),
        sa.Column("about", sa.String(length=16), nullable=False),
        sa.Column("subject", sa.JSON(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.Column("due", sa.DateTime(timezone=True)),
        sa.Column("delivered", sa.JSON(), nullable=False),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("refusal", sa.Text()),
        sa.UniqueConstraint("occasion", name="messages_occasion_unique"),
    )
    op.create_index("messages_due_index", "messages", ["due"])
    op.create_table(
        "alerts",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("study", sa.Text(), nullable=False),
        sa.Column("watch", sa.Text(), nullable=False),
        sa.Column("row", sa.String(length=16), nullable=False),
        sa.Column("run", sa.Integer(), sa.ForeignKey("runs.id", name="alerts_run_fk"), nullable=False),
        sa.Column("shown", sa.JSON(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("key", sa.JSON(), nullable=False),
        sa.Column("created", sa.DateTime(timezone=True), nullable=False),
        sa.UniqueConstraint("study", "watch", "row", name="alerts_study_watch_row_unique"),
    )
    op.create_table(
        "watches",
        sa.Column("study", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("origins", sa.String(length=64), primary_key=True),
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("seen", sa.LargeBinary(), nullable=False),
    )
    for name in ("name", "given", "trial"):
        op.add_column("runs", sa.Column(name, sa.JSON()))
    _mark_trials()
    _keep_quiet_spells(messages)
    op.drop_column("deployments", "quiet_since")
    op.add_column("deployments", sa.Column("schedule", sa.JSON()))


def _mark_trials() -> None:
    """A run was a trial if it was given other inputs or parameters than its study is served with."""
    connection, given = op.get_bind(), {}
    snapshots = "select snapshot from runs union select snapshot from deployments"
    for digest, body in connection.execute(
        sa.text(f"select digest, body from blobs where digest in ({snapshots})")
    ):
        manifest = json.loads(zstandard.decompress(body))
        inputs = {name: each["name"] or each["origin"] for name, each in manifest["inputs"].items()}
        given[digest] = ", ".join(f"{n}={v}" for n, v in [*manifest["parameters"].items(), *inputs.items()])
    served = {
        row.study: given[row.snapshot] for row in connection.execute(sa.text("select * from deployments"))
    }
    runs = sa.table(
        "runs", *map(sa.column, ["study", "snapshot"]), *(sa.column(n, sa.JSON) for n in ("given", "trial"))
    )
    for study, snapshot in connection.execute(sa.select(runs.c.study, runs.c.snapshot).distinct()).all():
        if own := given.get(snapshot):
            values: dict[str, object] = {"given": own, "trial": sa.null() if own == served.get(study) else []}
            connection.execute(runs.update().filter_by(study=study, snapshot=snapshot).values(values))


def _keep_quiet_spells(messages: sa.Table) -> None:
    """A quiet spell that has been told of is not told of again."""
    deployments = sa.table("deployments", sa.column("study"), sa.column("quiet_since", sa.JSON))
    sent = {
        "about": "quiet",
        "subject": "",
        "body": "",
        "created": datetime.now(UTC),
        "delivered": [],
        "tries": 0,
    }
    for study, spells in op.get_bind().execute(deployments.select()).all():
        for source, since in spells.items():
            op.bulk_insert(
                messages, [{"occasion": f"quiet {study} {source} {since}", "study": study, **sent}]
            )
