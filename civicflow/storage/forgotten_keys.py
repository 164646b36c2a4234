"""The records that `civicflow forget` erased, which stay out of every later load.

Only a hash of each key is kept, since the key may be the very name that was to go.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

import numpy as np
import pandas as pd
import sqlalchemy as sa
from numpy.typing import NDArray

from civicflow.storage.cells import ROWS_AT_ONCE
from civicflow.storage.database import UtcTime, metadata
from civicflow.tables.columns import fold
from civicflow.tables.keys import row_keys, to_column

forgotten = sa.Table(
    "forgotten",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("key", sa.JSON, nullable=False),
    sa.Column("digest", sa.String(64), nullable=False),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("forgotten_at", UtcTime, nullable=False),
)


def add(
    connection: sa.Connection, study: str, source: str, key: Sequence[str], value: str, reason: str
) -> None:
    """Keep out the rows whose columns `key` read as `value`, which is a string from `row_keys`."""
    row = {"study": study, "source": source, "key": list(key), "digest": _digest(study, source, value)}
    connection.execute(forgotten.insert().values(**row, reason=reason, forgotten_at=datetime.now(UTC)))


def find(db: sa.Engine, study: str, source: str, rows: pd.DataFrame) -> NDArray[np.bool_]:
    """Mark the rows that belong to a forgotten record."""
    digests: dict[tuple[str, ...], set[str]] = {}
    with db.connect() as connection:
        for entry in connection.execute(forgotten.select().filter_by(study=study, source=source)):
            digests.setdefault(tuple(map(fold, entry.key)), set()).add(entry.digest)
    found, names = np.zeros(len(rows), bool), {fold(name): name for name in rows.columns}
    for key, wanted in digests.items():
        if len(rows) and names.keys() >= set(key):
            values = row_keys([to_column(rows[names[name]]) for name in key])
            for start in range(0, len(rows), ROWS_AT_ONCE):
                some = slice(start, start + ROWS_AT_ONCE)
                found[some] |= [_digest(study, source, value) in wanted for value in values[some].to_pylist()]
    return found


def _digest(study: str, source: str, value: str) -> str:
    return sha256(f"{study}\0{source}\0{value}".encode()).hexdigest()
