"""A copy of the database, taken while it may be in use."""

from pathlib import Path

import sqlalchemy as sa

from civicflow.errors import InputError
from civicflow.saving import saving
from civicflow.storage.database import describe


def back_up(db: sa.Engine, path: Path) -> None:
    """Copy a SQLite database as it is at one moment. The copy appears whole, for its owner alone."""
    if db.dialect.name != "sqlite":
        raise InputError(
            f"Postgres has its own tool. Run: pg_dump --format=custom --file={path} {describe(db.url)}"
        )
    if path.exists():
        raise InputError(f"{path} exists, and a backup replaces nothing. Choose another name.")
    with saving(path) as draft, db.connect() as connection:
        draft.touch(mode=0o600)
        connection.exec_driver_sql("VACUUM INTO ?", (str(draft.absolute()),))
