"""Prefect keeps the cache of steps. What the first format cached was readable by its own code alone."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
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
