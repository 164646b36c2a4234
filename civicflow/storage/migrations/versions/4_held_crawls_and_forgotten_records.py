"""Held crawls, imports, stale marks and forgotten records."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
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
