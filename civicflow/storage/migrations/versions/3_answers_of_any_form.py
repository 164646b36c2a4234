"""A model's answer may be of any form, such as the fields that it extracted from a text."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("model_answers", sa.Column("reply", sa.Text(), nullable=True))
