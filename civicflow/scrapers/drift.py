"""Whether a finished crawl looks like its site, or like a site that has changed under us.

A crawl that drifts is held, with its rows, until a person accepts it or later crawls show that it was usual.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import pairwise
from math import sqrt

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.scrapers.options import BaseSource, IndexedSource
from civicflow.storage import archive, blobs, cells, records
from civicflow.storage.archive import Crawl
from civicflow.storage.batch import Batch
from civicflow.storage.database import writing
from civicflow.storage.dataset import Dataset, Part
from civicflow.storage.loads import Load
from civicflow.storage.matching import covered
from civicflow.tables.columns import BROKEN_LINE, fold, is_as_written
from civicflow.tables.problems import misfits
from civicflow.tables.raw import are_many
from civicflow.words import counted, listed

ENOUGH_VALUES = 5
"""A column with fewer values than this may lose them all by chance."""
REMEMBERED = 200
"""The number of earlier crawls from which a source's usual ups and downs are learnt."""


@dataclass(frozen=True)
class Figures:
    """The counts by which a crawl is compared with earlier ones."""

    rows: int
    filled: dict[str, int]
    """The number of values in each column, by its folded name."""
    parts: dict[str, int]
    """The rows for each value, where a source covers the values of a column that it sees."""
    short: int
    """How many of the results that the site states were not there."""
    misfits: dict[str, int] = field(default_factory=dict)
    """The number of cells in each column that do not fit its type."""
    unidentified: int = 0
    """The number of rows whose key is blank, or is also that of a different row."""
    gone: int | None = None
    """For a crawl that is or follows a held one, the number of the previous crawl's records that it lacks."""


class Drift(CivicflowError):
    """A crawl is unlike the last good one, in a way that a person may accept."""


@dataclass(frozen=True)
class Baseline:
    """What is usual for a source."""

    source: BaseSource
    good: list[Figures]
    """The figures of its good crawls, newest first."""
    losses: list[tuple[int, int]]
    """For each recent load that changed anything, the rows before it and the rows that it retired."""
    is_local: bool
    held: list[Figures] = field(default_factory=list)
    """The figures of the crawls that have been held since the last good one, oldest first."""
    same_keys: bool = False
    """Whether the stored records have the crawl's key, so that a record that is gone was not just edited."""

    def drifts(self, figures: Figures, retired: int) -> list[str]:
        """Say how a crawl that would retire so many records differs from the usual."""
        if (sudden := self.sudden_steps(figures)) is None:
            return self._against_last_good(figures, retired, retired)
        # Records that left or came a few at a time, while crawls were held, were not swapped for others.
        steps = pairwise([self.good[0], *self.held, figures])
        most_come = max(now.rows - before.rows + (now.gone or 0) for before, now in steps)
        swapped = min(retired, most_come, sum(crawl.gone or 0 for crawl in sudden))
        return self._against_last_good(figures, retired, swapped) if sudden else []

    def sudden_steps(self, figures: Figures) -> list[Figures] | None:
        """Return those of the held crawls, and this one, that drift even from the crawl just before them.

        The others show what is usual for the source, as they would have if they had been stored, and may
        thereby explain an earlier drift. None means that there are no held crawls to learn from.
        """
        crawls = [*self.held, figures]
        if not (self.held and self.good) or any(crawl.gone is None for crawl in crawls):
            return None
        before, sudden = [self.good[0], *self.held], list(range(len(crawls)))
        while True:
            learnt = [(before[n].rows, crawls[n].gone or 0) for n in range(len(crawls)) if n not in sudden]
            wiser = replace(self, losses=self.losses + learnt[-REMEMBERED:])
            still = [
                n
                for n in sudden
                if replace(wiser, good=[before[n], *self.good])._against_last_good(
                    crawls[n], crawls[n].gone or 0, crawls[n].gone or 0
                )
            ]
            if still == sudden:
                return [crawls[n] for n in sudden]
            sudden = still

    def _against_last_good(self, figures: Figures, retired: int, swapped: int) -> list[str]:
        found = list(self._shrunken(figures))
        if self.same_keys and not found:
            found += self._replaced(swapped)
        if not self.is_local:
            found += self._thinned(figures, retired if self.same_keys else 0)
        return [*found, *misread(figures, next(iter(self.good), None), self.source)]

    def usual_loss(self, rows: int) -> float:
        """Return the most records that this source can be expected to lose at once, out of so many.

        That is a quarter more than it has lost twice before, or else four standard deviations above its mean
        rate of loss, as for a Poisson count. Its largest loss is left out, so one event teaches nothing.
        """
        ranked = sorted((min(lost, lost / had * rows), had, lost) for had, lost in self.losses if had)[:-1]
        if not ranked:
            return 0
        mean = rows * sum(lost for _, _, lost in ranked) / sum(had for _, had, _ in ranked)
        return max(1.25 * ranked[-1][0], mean + 4 * sqrt(mean))

    def _is_too_many(self, lost: int, rows: int, share: float, few: int) -> bool:
        if self.is_local:  # Whoever edits a file of their own means it, unless most of a sizeable table goes.
            share, few = 0.5, 20
        return lost > max(few, self.usual_loss(rows)) and lost >= share * rows

    def _shrunken(self, figures: Figures) -> Iterator[str]:
        """Find a crawl that has no rows, or far fewer than the last good one."""
        expect, last = self.source.expect, self.good[0].rows if self.good else None
        if not figures.rows and expect.min_rows != 0 and (last is None or last > self.usual_loss(last)):
            yield "no rows were found"
            return
        if last is None or self.source.covers == "additions":
            return
        known = {part: count for earlier in reversed(self.good) for part, count in earlier.parts.items()}
        by_part = [(f" for {part}", count, known.get(part, 0)) for part, count in figures.parts.items()]
        for part, now, before in by_part or [("", figures.rows, last)]:
            if expect.max_shrink is None:
                is_drift = self._is_too_many(before - now, before, 0.2, 2)
            else:
                is_drift = (
                    expect.max_shrink < 1 and now < before and (before - now) / before >= expect.max_shrink
                )
            if is_drift:
                yield f"{now:,} rows were found{part}, against {before:,} in the last good run"

    def _replaced(self, retired: int) -> Iterator[str]:
        """Find keys that are swapped for others, as they are when a site renumbers or a selector slips."""
        stated = self.source.expect.max_shrink or 0
        if self.good and stated < 1 and self._is_too_many(retired, self.good[0].rows, max(stated, 0.5), 5):
            yield f"{retired:,} of the last good run's keys are gone, and others have taken their place"

    def _thinned(self, figures: Figures, retired: int) -> Iterator[str]:
        """Find columns that have lost half of their values, as they do when a selector stops matching."""
        alike = [
            f for f in self.good if f.rows and (not figures.parts or figures.parts.keys() & f.parts.keys())
        ]
        if not (figures.rows and alike):
            return
        all_declared = getattr(self.source, "fields", None) and not getattr(self.source, "table", None)
        all_declared = all_declared and not isinstance(self.source, IndexedSource)
        stated, last = {fold(name) for name in [*self.source.expect.filled, *self.source.rename]}, alike[0]
        for name, count in last.filled.items():
            if name in stated or (all_declared and name not in figures.filled):
                continue
            now, before = _share(figures, name), _share(last, name)
            # The few records that have a value may simply be the ones that left.
            staying = count - retired * (before < 0.9)
            if min(staying, before * figures.rows) < ENOUGH_VALUES or now >= before / 2:
                continue
            falls = [new for new, old in pairwise(_share(f, name) for f in alike) if new < old / 2]
            if sum(low > 0 for low in falls) < 2 if now else falls.count(0) < 2:
                yield f"{name!r} is filled in {now:.0%} of rows, against {before:.0%} in the last good run"


def misread(figures: Figures, last: Figures | None, source: BaseSource) -> Iterator[str]:
    """Find many odd cells or keys, unless the last good crawl had about as many."""

    def is_new(count: int, before: int) -> bool:
        usual = before / last.rows if last and before else 0
        return are_many(count, figures.rows) and count / figures.rows > 1.5 * usual

    for name, count in figures.misfits.items():
        if is_new(count, last.misfits.get(name, 0) if last else 0):
            fault = (
                "lines cannot be split into cells"
                if name == BROKEN_LINE
                else f"cells of {name!r} do not fit its type"
            )
            yield f"{count:,} of {figures.rows:,} {fault}"
    if is_new(figures.unidentified, last.unidentified if last else 0):
        yield (
            f"the key ({', '.join(source.key)}) is blank or repeated in {figures.unidentified:,} of "
            f"{figures.rows:,} rows, so it may need another column"
        )


def measure(rows: pd.DataFrame, source: BaseSource, short: int = 0, unidentified: int = 0) -> Figures:
    """Count what a crawl is compared by."""
    covers, parts, odd = source.covers, {}, misfits(rows)
    names = {fold(name): name for name in rows.columns if not is_as_written(name)}
    if isinstance(covers, Part) and not (covers.values or covers.is_window) and fold(covers.column) in names:
        parts = {str(value): int(n) for value, n in rows[names[fold(covers.column)]].value_counts().items()}
    filled = {folded: int(rows[name].count()) + odd.get(name, 0) for folded, name in names.items()}
    return Figures(len(rows), filled, parts, short, odd, unidentified)


def unmet_expectations(figures: Figures, source: BaseSource, rows: int) -> Iterator[str]:
    """Say which bounds of the source's `expect` a crawl breaks. Only the study file can lift those."""
    expect = source.expect
    if expect.min_rows and rows < expect.min_rows:
        yield f"{rows:,} rows were found, and expect.min_rows is {expect.min_rows:,}"
    if expect.max_rows and rows > expect.max_rows:
        yield f"{rows:,} rows were found, and expect.max_rows is {expect.max_rows:,}"
    yield from underfilled(figures, source)


def underfilled(figures: Figures, source: BaseSource) -> Iterator[str]:
    """Say which columns have fewer values than `expect.filled` asks."""
    for name, share in source.expect.filled.items():
        if figures.rows and (count := figures.filled.get(fold(name), 0)) / figures.rows < share:
            yield f"{name!r} is filled in {count:,} of {figures.rows:,} rows, and expect.filled is {share:g}"


def count_gone(db: sa.Engine, held: Crawl, batch: Batch) -> int:
    """Count the records of a held crawl that a later batch covers and lacks."""
    with db.connect() as connection:
        old, key = _held_rows(connection, held).rows, batch.terms.key
    was, now = (cells.keys(rows, key) if key else cells.fingerprints(rows) for rows in (old, batch.rows))
    is_gone = ~np.array(pc.is_in(was, now), bool)
    return int(np.count_nonzero(is_gone & covered(old, batch.terms.covers, batch.rows, None)))


def hold(db: sa.Engine, crawl: Crawl, batch: Batch, figures: Figures, summary: str, recipe: str) -> None:
    """Keep a drifted crawl's rows, so that `accept` can store them as of now."""
    terms = batch.terms.model_copy(update={"at": archive.now(), "held": True})
    with db.begin() as connection:
        rows = blobs.put(connection, Batch(batch.rows, batch.evidence, terms).to_bytes())
        archive.settle_crawl(
            connection, crawl, "drifted", figures=asdict(figures), drift=summary, recipe=recipe, rows=rows
        )


def accept(
    db: sa.Engine, study: str, source: str, reason: str, leave_out: Collection[int] = ()
) -> list[tuple[Crawl, Load | None]]:
    """Store the source's held crawls in order, each under its own time, but none of the runs in `leave_out`.

    A crawl that was held by the first release has only its pages, and no load until the next run reads them.
    """
    if not reason.strip():
        raise InputError('Say why the change is real, with --reason "...". It is recorded with the crawl.')
    held = [crawl for crawl in reversed(archive.crawls_of(db, study, source)) if crawl.state == "drifted"]
    if not held:
        raise InputError(
            f"{source} has no drift to accept. What `expect` declares is changed in the study file."
        )
    runs = dict.fromkeys(crawl.run for crawl in held)
    if unknown := set(leave_out) - runs.keys():
        raise InputError(f"No crawl of run {min(unknown)} is held. Choose from {listed(runs)}.")
    done: dict[int, Load | None] = {}
    for origin in dict.fromkeys(crawl.origin for crawl in held):
        own = [crawl for crawl in held if crawl.origin == origin]
        done |= release(db, own, leave_out, reason=reason.strip(), accepted_at=archive.now())
    return [(crawl, done[crawl.id]) for crawl in held if crawl.id in done]


def release(
    db: sa.Engine, held: Sequence[Crawl], leave_out: Collection[int] = (), **why: object
) -> dict[int, Load | None]:
    """Store held crawls of one dataset, and return each one's load. `why` is recorded with them."""
    number, _ = records.register(db, Dataset(held[0].study, held[0].source, held[0].origin))
    with writing(db, f"dataset {number}") as connection:
        crawls = archive.still_held(connection, held)  # Someone else may have been quicker.
        wanted = [crawl for crawl in crawls if crawl.run not in leave_out]
        with_rows = [crawl for crawl in wanted if crawl.rows]
        loads = records.insert(connection, number, (_held_rows(connection, crawl) for crawl in with_rows))
        for crawl in crawls:
            if crawl in wanted:
                archive.settle_crawl(connection, crawl, "loaded" if crawl.rows else "accepted", **why)
            else:
                archive.settle_crawl(connection, crawl, "abandoned")
    return {crawl.id: None for crawl in wanted} | dict(zip((c.id for c in with_rows), loads, strict=True))


def _held_rows(connection: sa.Connection, crawl: Crawl) -> Batch:
    return Batch.from_bytes(blobs.get(connection, crawl.rows or ""))


def how_to_accept(study: str, source: str, held: Sequence[int]) -> str:
    """Name the command that stores the crawls of these runs."""
    runs = f"the {counted(len(held), 'held crawl')} (runs {listed(held)})" if len(held) > 1 else "the crawl"
    return f'If the change is real, store {runs} with: civicflow accept {study} {source} --reason "WHY"'


def _share(figures: Figures, column: str) -> float:
    return figures.filled.get(column, 0) / figures.rows
