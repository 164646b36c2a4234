"""Write a revision for what the tables' declarations have gained since the last one.

    python -m civicflow.storage.migrations "What changed"

Read it, and raise FORMAT in database.py to its number.
"""

import subprocess
import sys
from typing import Literal

import sqlalchemy as sa
from alembic import command

from civicflow.storage.database import MIGRATIONS, alembic_config, declared_tables, stored_format


def plain_type(kind: str, item: object, _: object) -> str | Literal[False]:
    """Write one of our own column types as the SQLAlchemy type beneath it, since a revision is frozen."""
    return f"sa.{item.impl!r}" if kind == "type" and isinstance(item, sa.TypeDecorator) else False


def write_revision(message: str) -> None:
    with sa.create_engine("sqlite://").begin() as connection:
        config = alembic_config(connection, target_metadata=declared_tables(), render_item=plain_type)
        command.upgrade(config, "head")
        command.revision(config, message, autogenerate=True, rev_id=str(int(stored_format(connection)) + 1))
    subprocess.run([sys.executable, "-m", "ruff", "format", MIGRATIONS], check=True)


if __name__ == "__main__":
    write_revision(" ".join(sys.argv[1:]))
