"""What the second format adds to the first."""

import json
from datetime import UTC, datetime

import sqlalchemy as sa
import zstandard
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    _cache()
    _extractions()
    _history()
    _messages()
    _documents()
    _pruning()


def _cache() -> None:
    """Prefect keeps the cache of steps. What the first format cached was readable by its own code alone."""
    op.create_table(
        "cached_steps",
        sa.Column("key", sa.String(length=64), nullable=False),
        sa.Column("record", sa.LargeBinary(), nullable=False),
        sa.Column("written", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("key"),
    )
    op.drop_index("steps_cache_key_index", table_name="steps")
    op.drop_column("steps", "cache_key")
    op.drop_column("steps", "lasting")


def _extractions() -> None:
    """A model's answer may be of any form, such as the fields that it extracted from a text."""
    op.add_column("model_answers", sa.Column("reply", sa.Text(), nullable=True))


def _history() -> None:
    """Held crawls, imports, stale marks and forgotten records."""
    op.create_table(
        "forgotten",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("key", sa.JSON(), nullable=False),
        sa.Column("digest", sa.String(length=64), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("forgotten_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("forgotten_pk")),
    )
    op.create_table(
        "lock_holders",
        sa.Column("lock", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("holder", sa.String(length=32), nullable=False),
        sa.PrimaryKeyConstraint("lock", name=op.f("lock_holders_pk")),
    )
    op.add_column("crawls", sa.Column("rows", sa.String(length=64), nullable=True))
    op.add_column("crawls", sa.Column("recipe", sa.Text(), nullable=True))
    op.add_column("loads", sa.Column("ignore", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("loads", sa.Column("held", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column("loads", sa.Column("imported", sa.Text(), nullable=True))
    op.add_column("loads", sa.Column("stale", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("loads", sa.Column("overwritten", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("pages", sa.Column("erased", sa.Boolean(), server_default=sa.false(), nullable=False))


def _messages() -> None:
    """Messages wait in the database, watches note what they have seen, and a run is regular or a trial."""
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


def _documents() -> None:
    """What was read from archived files, and the pages of a PDF that rows cite."""
    op.create_table(
        "readings",
        sa.Column("name", sa.String(length=64), nullable=False),
        sa.Column("digest", sa.String(length=64), nullable=False),
        sa.Column("code", sa.String(length=64), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["digest"], ["blobs.digest"], op.f("readings_digest_fk"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("name", name=op.f("readings_pk")),
    )
    op.create_index(op.f("readings_digest_index"), "readings", ["digest"])
    op.add_column("pages", sa.Column("pdf_page", sa.Integer(), nullable=True))


def _pruning() -> None:
    """Dropped reports."""
    op.create_table(
        "dropped_reports",
        sa.Column("run", sa.Integer(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["run"], ["runs.id"], name=op.f("dropped_reports_run_fk")),
        sa.PrimaryKeyConstraint("run", name=op.f("dropped_reports_pk")),
    )
    op.create_index(op.f("pages_digest_index"), "pages", ["digest"], unique=False)
    # Only the code that wrote a result can read it. Runs with none are not pruned unless someone asks.
    op.execute("UPDATE steps SET result = NULL")
