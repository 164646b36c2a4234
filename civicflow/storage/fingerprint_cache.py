"""Remembers the fingerprints of each dataset's last batch, so that only new rows need theirs computed.

A fingerprint is the SHA-256 of a row's cells as text, and making that text is most of a load's work. Rows
are recognised again by a quick hash of their typed values.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import sqlalchemy as sa
from numpy.typing import NDArray

from civicflow.storage import cells
from civicflow.storage.database import metadata
from civicflow.storage.loads import datasets
from civicflow.storage.matching import partners
from civicflow.tables.keys import row_hashes

ROWS_IN_A_PART = 100_000

cached_fingerprints = sa.Table(
    "cached_fingerprints",
    metadata,
    sa.Column("dataset", sa.ForeignKey(datasets.c.id), primary_key=True),
    sa.Column("start", sa.Integer, primary_key=True),  # The position of this part's first row.
    sa.Column("load_digest", sa.Text),
    sa.Column("hashes", sa.LargeBinary, nullable=False),
    sa.Column("fingerprints", sa.LargeBinary, nullable=False),
)


@dataclass
class HashedRows:
    """The quick hash and the fingerprint of each row of a batch."""

    hashes: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))
    fingerprints: pa.Array = field(default_factory=lambda: pa.array([], cells.HASH))
    load_digest: str | None = None
    """The digest of the load that stored the batch, if no other rows were current beside it."""

    @classmethod
    def last(cls, connection: sa.Connection, dataset: int) -> Self:
        """Return those of a dataset's last batch, or of no rows at all."""
        hashes, fingerprints, digest = bytearray(), bytearray(), None
        query = cached_fingerprints.select().filter_by(dataset=dataset).order_by("start")
        for part in connection.execute(query.execution_options(yield_per=1)):
            hashes += part.hashes
            fingerprints += part.fingerprints
            digest = part.load_digest
        return cls(np.frombuffer(hashes, np.uint64), cells.as_hashes(fingerprints), digest)

    def following(self, rows: pa.Table) -> "HashedRows":
        """Return those of the next batch. If it has the very same rows, that is this object."""
        hashes = row_hashes(rows)
        if np.array_equal(hashes, self.hashes):
            return self
        places = partners(pa.array(hashes), pa.array(self.hashes))
        if 2 * len(new := np.flatnonzero(places < 0)) > len(rows):
            return HashedRows(hashes, cells.fingerprints(rows))
        found = cells.hash_bytes(self.fingerprints)[places]
        found[new] = cells.hash_bytes(cells.fingerprints(rows, new))
        return HashedRows(hashes, cells.as_hashes(found))

    def save(self, connection: sa.Connection, dataset: int, load_digest: str | None) -> None:
        """Put these in the place of the last batch's."""
        if load_digest and load_digest == self.load_digest:
            return
        clear(connection, dataset)
        for start in range(0, len(self.hashes), ROWS_IN_A_PART):
            rows = slice(start, start + ROWS_IN_A_PART)
            part = {"dataset": dataset, "start": start, "load_digest": load_digest}
            hashes, fingerprints = (
                self.hashes[rows].tobytes(),
                cells.hash_bytes(self.fingerprints[rows]).tobytes(),
            )
            connection.execute(
                cached_fingerprints.insert(), part | {"hashes": hashes, "fingerprints": fingerprints}
            )


def clear(connection: sa.Connection, dataset: int) -> None:
    connection.execute(cached_fingerprints.delete().filter_by(dataset=dataset))
