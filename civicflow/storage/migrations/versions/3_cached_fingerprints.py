"""The third format: each dataset's last fingerprints are cached."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.create_table(
        "cached_fingerprints",
        sa.Column("dataset", sa.Integer(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("load_digest", sa.Text(), nullable=True),
        sa.Column("hashes", sa.LargeBinary(), nullable=False),
        sa.Column("fingerprints", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["dataset"], ["datasets.id"], name=op.f("cached_fingerprints_dataset_fk")),
        sa.PrimaryKeyConstraint("dataset", "start", name=op.f("cached_fingerprints_pk")),
    )
