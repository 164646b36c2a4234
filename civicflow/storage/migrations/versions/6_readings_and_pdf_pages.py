"""What was read from archived files, and the pages of a PDF that rows cite."""

import sqlalchemy as sa
from alembic import op

revision = "6"
down_revision = "5"


def upgrade() -> None:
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
