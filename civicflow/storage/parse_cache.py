"""Caches what was parsed from an archived file, so that an unchanged file is not parsed again."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import sqlalchemy as sa
import zstandard

from civicflow.storage.archive import ArchivedPage
from civicflow.storage.blobs import blobs
from civicflow.storage.database import metadata, open_database, upsert

LARGEST = 500_000_000

readings = sa.Table(
    "readings",
    metadata,
    # An address has one reading for each set of options, so a file that changes daily does not pile them up.
    sa.Column("name", sa.String(64), primary_key=True),
    # A reading holds the file's content, so it must go when the file does.
    sa.Column("digest", sa.ForeignKey(blobs.c.digest, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("code", sa.String(64), nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)


def remembered(file: ArchivedPage, options: str, read: Callable[[], bytes]) -> bytes:
    """Return what `read` gave for this content and these options, or call it. Only archived files count."""
    if not file.id:
        return read()
    db, name = open_database(), sha256(repr((file.url, file.asked, options)).encode()).hexdigest()
    state = {"digest": file.digest, "code": _code_version()}
    with db.connect() as connection:
        body = connection.scalar(sa.select(readings.c.body).filter_by(name=name, **state))
    if body is not None:
        return zstandard.decompress(body)
    if len(found := read()) < LARGEST:
        values = {**state, "body": zstandard.compress(found, 1)}
        with db.begin() as connection:
            insert = upsert(connection, readings).values(name=name, **values)
            connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=values))
    return found


@cache
def _code_version() -> str:
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("tables/**/*.py"), *package.glob("scrapers/*/*.py")])
    libraries = " ".join(map(version, ("pypdfium2", "python-calamine", "pyarrow", "lxml")))
    return sha256(b"".join(file.read_bytes() for file in files) + libraries.encode()).hexdigest()
