"""Dropped reports."""

import sqlalchemy as sa
from alembic import op

revision = "7"
down_revision = "6"


def upgrade() -> None:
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
