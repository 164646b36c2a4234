"""The queue of requests to each host, which every thread, process and machine on the database shares.

Times are the database's own, so machines need not agree on the hour. Callers get seconds from now.
"""

import threading
import time
from typing import NamedTuple

import sqlalchemy as sa

from civicflow.storage.database import metadata, upsert

hosts = sa.Table(
    "hosts",
    metadata,
    sa.Column("host", sa.Text, primary_key=True),
    sa.Column("last_turn", sa.Double, nullable=False),
    sa.Column("spacing", sa.Double, nullable=False),
    sa.Column("spacing_until", sa.Double, nullable=False),
    sa.Column("held_until", sa.Double, nullable=False),
)


class Turn(NamedTuple):
    """The moment at which one request may be sent."""

    monotonic: float
    """The moment by this process's `time.monotonic()`."""
    stored: float
    """The same moment by the database's clock."""


class Turns:
    """The queue for one host. Where callers ask for different spacings, the widest holds for all."""

    def __init__(self, db: sa.Engine, host: str) -> None:
        self._db, self._lock = db, threading.Lock()
        with db.begin() as connection:
            row = dict.fromkeys(hosts.c.keys(), 0) | {"host": host}
            connection.execute(upsert(connection, hosts).on_conflict_do_nothing(), row)
        if db.dialect.name == "sqlite":
            now: sa.ColumnElement[float] = sa.literal_column("(julianday('now') - 2440587.5) * 86400")
            latest = sa.func.max
        else:
            now = sa.literal_column("date_part('epoch', clock_timestamp())")
            latest = sa.func.greatest  # type: ignore[assignment]
        mine, lead, extra, missed, seconds = (
            sa.bindparam(name, type_=sa.Double) for name in ("mine", "lead", "extra", "missed", "seconds")
        )
        theirs = (hosts.c.spacing_until > now) & (hosts.c.spacing > mine)
        spacing = sa.case((theirs, hosts.c.spacing), else_=mine)
        # A turn that was missed is only put off, if nobody has queued behind it.
        after_last = sa.case((hosts.c.last_turn == missed, 0), else_=spacing + extra)
        turn = latest(now + lead, hosts.c.last_turn + after_last, hosts.c.held_until)
        update = hosts.update().where(hosts.c.host == host)
        self._take = update.values(
            last_turn=turn,
            spacing=spacing,
            spacing_until=sa.case((theirs, hosts.c.spacing_until), else_=turn + 2 * mine),
        ).returning(hosts.c.last_turn - now, hosts.c.last_turn)
        self._hold = update.values(held_until=latest(hosts.c.held_until, now + seconds))
        self._held = sa.select(hosts.c.held_until - now).where(hosts.c.host == host)

    def take(self, spacing: float, lead: float, extra: float = 0, missed: Turn | None = None) -> Turn:
        """Reserve the next turn, at least `lead` seconds away. `missed` is an unused one that it replaces."""
        with self._lock, self._db.begin() as connection:
            asked = {"mine": spacing, "lead": lead, "extra": extra, "missed": missed.stored if missed else -1}
            wait, stored = connection.execute(self._take, asked).one()
            return Turn(time.monotonic() + float(wait), stored)

    def hold(self, seconds: float) -> None:
        """Keep everyone away from the host, as its Retry-After asks."""
        with self._db.begin() as connection:
            connection.execute(self._hold, {"seconds": seconds})

    def held_for(self) -> float:
        with self._db.connect() as connection:
            return max(0.0, float(connection.execute(self._held).scalar_one()))
