"""Bytes, compressed and stored once under their SHA-256: pages, input files and step results."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from typing import TypeVar

import sqlalchemy as sa
import zstandard

from civicflow.errors import CivicflowError
from civicflow.storage.database import metadata, upsert

LARGE = 1_000_000  # Above this size, looking for a copy costs less than compressing.
T = TypeVar("T")

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("body", sa.LargeBinary, nullable=False),
)


def put(connection: sa.Connection, content: bytes) -> str:
    """Store the bytes, and return their digest."""
    digest = sha256(content).hexdigest()
    stored = sa.select(blobs.c.digest).filter_by(digest=digest).with_for_update(read=True, key_share=True)
    if len(content) > LARGE and connection.scalar(stored):  # The lock keeps a sweep from deleting it.
        return digest
    row = {"digest": digest, "body": zstandard.compress(content)}
    connection.execute(upsert(connection, blobs).on_conflict_do_nothing(), row)
    return digest


def get(connection: sa.Connection, digest: str) -> bytes:
    """Return the bytes with that digest. Raise if they have been erased."""
    if (content := find(connection, digest)) is None:
        raise CivicflowError("What this needs has been erased by `forget` or `prune`. Run the study again.")
    return content


def find(connection: sa.Connection, digest: str) -> bytes | None:
    """Return the bytes with that digest, if they are stored. They are evidence, so they are checked."""
    if (body := connection.scalar(sa.select(blobs.c.body).where(blobs.c.digest == digest))) is None:
        return None
    with suppress(zstandard.ZstdError):
        content = zstandard.decompress(body)
        if sha256(content).hexdigest() == digest:
            return content
    raise CivicflowError(f"What is stored under the checksum {digest} is damaged. Restore a backup.")


def delete(connection: sa.Connection, digests: Iterable[str]) -> int:
    """Delete blobs, which the caller knows that nothing else refers to. Return the bytes that they took."""
    deletion = blobs.delete().returning(sa.func.length(blobs.c.body))
    return sum(
        sum(connection.scalars(deletion.where(blobs.c.digest.in_(some)))) for some in in_parts(digests)
    )


def present(connection: sa.Connection, digests: Iterable[str]) -> set[str]:
    """Return those of the digests that are stored."""
    query = sa.select(blobs.c.digest)
    return {
        d for some in in_parts(digests) for d in connection.scalars(query.where(blobs.c.digest.in_(some)))
    }


def in_parts(values: Iterable[T]) -> Iterator[list[T]]:
    """Split values into lists that fit the smallest of SQLite's limits on a statement's variables."""
    values = iter(values)
    while part := list(islice(values, 900)):
        yield part
