"""Deleting the blobs that nothing refers to any more."""

import re
from collections.abc import Iterable, Iterator

import sqlalchemy as sa

from civicflow.storage import blobs
from civicflow.storage.archive import crawls, pages
from civicflow.storage.database import declared_tables, writing
from civicflow.storage.deployments import deployments
from civicflow.storage.loads import loads
from civicflow.storage.runs import cached_steps, runs

_DIGEST = re.compile("[0-9a-f]{64}")


def digests_in(value: object) -> set[str]:
    """Return the digests that stand anywhere in a stored value, whatever its format."""
    return set(_DIGEST.findall(repr(value)))


def unused(connection: sa.Connection, among: Iterable[str] | None = None) -> set[str]:
    """Return those of these blobs, or of all, that nothing refers to."""
    left = set(connection.scalars(sa.select(blobs.blobs.c.digest)) if among is None else among)
    for query, column in _references():
        for some in blobs.in_parts(list(left)):
            left -= set(connection.scalars(query.where(column.in_(some))))
    for column in runs.c.outputs, loads.c.overwritten, cached_steps.c.record:
        for value in connection.scalars(sa.select(column).where(column.is_not(None))) if left else []:
            left -= digests_in(value)
    return left and left - _files_of_snapshots(connection)


def sweep(db: sa.Engine, among: Iterable[str]) -> int:
    """Delete those of these blobs that nothing refers to, and return the bytes that they took."""
    with db.connect() as connection:
        if not (found := unused(connection, among)):
            return 0
    with writing(db, "sweep") as connection:
        if db.dialect.name == "postgresql":  # A crawl may be storing a page with the same content just now.
            connection.exec_driver_sql("LOCK TABLE blobs IN EXCLUSIVE MODE")
        return blobs.delete(connection, unused(connection, found))


def _references() -> Iterator[tuple[sa.Select[tuple[str]], sa.Column[str]]]:
    """Yield a query for each column that could hold a blob's digest, so that none can be overlooked."""
    for table in declared_tables().tables.values():
        for column in table.columns:
            goes_with_its_blob = any(key.ondelete for key in column.foreign_keys)
            if (
                getattr(column.type, "length", None) == 64
                and table is not blobs.blobs
                and not goes_with_its_blob
            ):
                yield sa.select(column).distinct().where(*[~pages.c.erased] * (table is pages)), column


def _files_of_snapshots(connection: sa.Connection) -> set[str]:
    """Return the files that snapshots name. An erased one counts only where a run is still to read it."""
    erased: dict[str, set[str]] = {}
    query = sa.select(crawls.c.study, pages.c.digest).join(pages).where(pages.c.erased, pages.c.way == "file")
    for study, digest in connection.execute(query.distinct()):
        erased.setdefault(study, set()).add(digest)
    begun = sa.select(runs.c.study, runs.c.snapshot, runs.c.state != "waiting").distinct()
    served = sa.select(deployments.c.study, deployments.c.snapshot, sa.false())
    files: set[str] = set()
    for study, snapshot, has_begun in [*connection.execute(begun), *connection.execute(served)]:
        named = digests_in(blobs.get(connection, snapshot))
        files |= named - erased.get(study, set()) if has_begun else named
    return files
