"""Collecting a source: choose a crawl, run it, check its rows, and store them."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from itertools import compress, islice, takewhile
from typing import Any

import pandas as pd
import sqlalchemy as sa

from civicflow.errors import CivicflowError, PassingFault
from civicflow.scrapers import drift
from civicflow.scrapers.crawl_log import Incomplete
from civicflow.scrapers.drift import Baseline, Drift, Figures
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Job
from civicflow.scrapers.messages import Shifted, fingerprint
from civicflow.scrapers.options import PythonSource
from civicflow.scrapers.rows import Rows
from civicflow.scrapers.scrape import ScrapeResult, addresses_of, crawl, local_file
from civicflow.scrapers.staging import StagedRows
from civicflow.storage import archive, changes, forgotten_keys, loads, records
from civicflow.storage.archive import Crawl, CrawlPages
from civicflow.storage.batch import Batch, Terms
from civicflow.storage.database import writing
from civicflow.storage.dataset import Dataset
from civicflow.storage.loads import Load, State
from civicflow.tables.arrays import release_memory
from civicflow.words import counted, listed, to_the_minute

UNINTERRUPTED = timedelta(hours=1)
"""A run that fetched a page this recently is still at work on its crawl, however long ago that began."""


@dataclass(frozen=True)
class Stale:
    """A detail page that failed. Its records keep the details that the last good run found."""

    url: str
    cause: str
    key: dict[str, str]


@dataclass(frozen=True)
class Collected:
    """What collecting a source stored, and where the rows came from."""

    load: Load
    requests: int
    """All that were sent: robots.txt, redirects and retries too."""
    address: str
    retrieved: datetime
    checksum: str | None
    """The SHA-256 of a file."""
    way: str
    """How the rows were got: file, http, browser or archive."""
    generated: bool
    notes: list[str]
    key: list[str]
    """The source's key, unless a file from --input lacks it."""
    stale: list[Stale] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)
    """For each column that stayed text because it could not be read for certain, the reason."""
    batch_rows: Any = field(default=None, repr=False, compare=False)
    """The Arrow table that was just stored, which spares the caller reading it back."""


def collect(db: sa.Engine, job: Job) -> Collected:
    """Crawl a source or read its file, check the rows, and store them as the current ones."""
    return _Collection(db, job).run()


def fetch_share(db: sa.Engine, job: Job, share: int | None) -> int:
    """Archive the list pages and one share of the details for `collect`, and return the requests sent.

    With None only the lists are fetched. Call that first, so that all the shares join one crawl.
    """
    return _Collection(db, job).fetch_share([] if share is None else [share])


class _Unconfirmed(Exception):
    """A load would retire records, and only one reading of the list has missed them."""

    def __init__(self, missed: list[bytes]) -> None:
        self.missed = missed


class _Collection:
    """One try at collecting a source, with what is known of its earlier crawls."""

    def __init__(self, db: sa.Engine, job: Job) -> None:
        self._db, self._job = db, job
        self._dataset = Dataset(job.study, job.name, job.origin)
        self._scope = fingerprint(job.source.model_dump_json(include={"covers", "constants"}))
        self._history = archive.find_crawls(db, **asdict(self._dataset), scope=self._scope)
        own = (c.started for c in self._history if c.state == "loaded" and not c.accepted_at)
        since = next(own, None)
        self._accepted = [
            c for c in self._history[::-1] if c.accepted_at and not (since and c.accepted_at < since)
        ]
        """The crawls that a person has accepted since the last good run, oldest first."""
        good = (c.figures for c in self._history if c.figures and c.state in ("loaded", "accepted"))
        self._good = [Figures(**figures) for figures in islice(good, drift.REMEMBERED)]
        """The figures of its good crawls, newest first."""
        with db.connect() as connection:
            self._last = loads.last_load(connection, self._dataset)

    def run(self) -> Collected:
        job, notes = self._job, self._settle_accepted()
        if result := local_file(job):
            assert result.file
            current = self._current()
            CrawlPages(self._db, current).save(result.file)
        elif job.offline:
            try:
                current, result = self._read_again()
            except CivicflowError:
                good = next((c for c in self._history if c.state == "loaded"), None)
                if not (good and _has_page(self._db, good, archive.pages.c.erased)):
                    raise
                return self._keep_stored_rows(good)
        else:
            current = self._current()
            is_resumed = current.run != job.run or archive.now() - current.started > UNINTERRUPTED
            result = self._whole_crawl(current)
            if is_resumed:
                notes.append(
                    "Continued an unfinished crawl, so some pages are from "
                    f"{to_the_minute(current.started)}. --refresh {job.name} fetches them all anew."
                )
        try:
            return self._store(current, result, notes)
        except _Unconfirmed as first:
            # When a record is withdrawn from a page that has been read, another slides onto that page.
            CrawlPages(self._db, current).suspect(*result.log.list_pages)
            again = self._whole_crawl(current)
            again.requests += result.requests
            return self._store(current, again, notes, first.missed)

    def fetch_share(self, share: list[int]) -> int:
        if self._job.offline or local_file(self._job):
            return 0
        current = self._current()
        fetcher = self._fetcher(current)
        with suppress(Incomplete):
            self._crawl(current, fetcher, share)
        return fetcher.conduct.requests

    def _current(self) -> Crawl:
        """Return the unfinished crawl if it may be continued, or else start a new one."""
        job, now = self._job, archive.now()
        if self._history and (last := self._history[0]).state == "open":
            is_own = bool(job.run) and last.run == job.run  # --refresh applies once, not to each try.
            is_young = now - last.started < timedelta(hours=min(job.source.resume_hours, 1e6))
            if is_young and (is_own or not job.refresh):
                return last
            if is_own and now - archive.last_fetch(self._db, last) < UNINTERRUPTED:
                return last
        return self._start()

    def _start(self) -> Crawl:
        job = self._job
        values = asdict(self._dataset) | {"scope": self._scope, "run": job.run, "refresh": job.refresh}
        return archive.start_crawl(self._db, **values)

    def _fetcher(self, current: Crawl) -> Fetcher:
        db, job = self._db, self._job
        good = (
            CrawlPages(db, other, with_suspects=True) for other in self._history if other.state == "loaded"
        )
        pages = CrawlPages(db, current), next(good, None)
        return Fetcher(db, job.source, addresses_of(job), *pages, refresh=current.refresh, files=job.files)

    def _crawl(self, current: Crawl, fetcher: Fetcher, share: list[int] | None = None) -> ScrapeResult:
        try:
            return crawl(self._job, fetcher, share=share)
        except Shifted:
            archive.abandon_crawl(self._db, current)
            raise

    def _whole_crawl(self, current: Crawl) -> ScrapeResult:
        """Run the crawl to its end, and raise if it lacks pages."""
        result = self._crawl(current, self._fetcher(current))
        result.log.raise_if_incomplete()
        return result

    def _offline(self, earlier: Crawl) -> Fetcher:
        pages = CrawlPages(self._db, earlier, with_suspects=True)
        return Fetcher(self._db, self._job.source, addresses_of(self._job), pages, offline=True)

    def _read_again(self) -> tuple[Crawl, ScrapeResult]:
        """Read the newest crawl that has all the pages, but none older than the stored rows."""
        db, job, first_error = self._db, self._job, None
        for other in self._history or archive.find_crawls(db, **asdict(self._dataset)):
            if other.state == "imported" or (first_error and other.state != "loaded"):
                continue
            if other.state != "loaded" and CrawlPages(db, other, with_suspects=True).is_empty:
                continue
            fetcher = self._offline(other)
            try:
                result = crawl(job, fetcher)
                result.log.raise_if_incomplete()
            except CivicflowError as error:
                first_error = first_error or error
                if other.state == "loaded" or (other.state != "open" and not fetcher.missed):
                    break
            else:
                if first_error:
                    result.log.notes.append(
                        f"Newer crawls lack pages, so that of {other.started:%Y-%m-%d} was read."
                    )
                return other, result
        if isinstance(first_error, Incomplete):
            cause = str(first_error).splitlines()[0]
            raise CivicflowError(
                f"{cause}\nNo record was changed. Mend the source, or run without --offline."
            )
        raise first_error or CivicflowError(f"No page of {job.name} is archived. Run once without --offline.")

    def _keep_stored_rows(self, good: Crawl) -> Collected:
        """Stand in for reading erased pages, which under the same options and code gave these rows."""
        db, job = self._db, self._job
        cause = f"Pages of {job.name} were erased because they held a forgotten record"
        if good.recipe != self._recipe_and_code:
            raise CivicflowError(
                f"{cause}, so they cannot be read in a new way.\n"
                "No record was changed. Run without --offline."
            )
        batch = records.last_batch(db, self._dataset)
        assert batch
        terms = Terms(run=job.run, key=batch.terms.key, ignore=batch.terms.ignore, reading=True)
        is_generated = sa.cast(archive.pages.c.headers, sa.Text).contains("x-generated-data")
        return Collected(
            load=records.load(db, self._dataset, replace(batch, terms=terms)),
            requests=0,
            address=addresses_of(job).start,
            retrieved=archive.last_fetch(db, good),
            checksum=None,
            way="archive",
            generated=_has_page(db, good, is_generated),
            notes=[f"{cause}, so the rows that run {good.run} read from them are used."],
            key=terms.key,
            batch_rows=batch.rows,
        )

    def _settle_accepted(self) -> list[str]:
        """Say why drifts were accepted, and store those of which only the pages were kept."""
        notes = []
        for held in self._accepted:
            notes.append(f"A drift was accepted ({held.drift}): {held.reason}")
            if held.state != "accepted" or local_file(self._job):
                continue
            try:
                result = crawl(self._job, self._offline(held))
                result.log.raise_if_incomplete()
                batch = self._batch(
                    self._staged(held, result), result, run=held.run, at=result.retrieved, held=True
                )
            except CivicflowError as error:
                notes.append(
                    f"The pages of run {held.run} can no longer be read: {str(error).splitlines()[0]}"
                )
                continue
            number, _ = records.register(self._db, self._dataset)
            with writing(self._db, f"dataset {number}") as connection:
                records.insert(connection, number, [batch])
                archive.settle_crawl(connection, held, "loaded")
        return list(dict.fromkeys(notes))

    def _staged(self, current: Crawl, result: ScrapeResult) -> StagedRows:
        """Type a crawl's rows, check their keys, and give them their evidence."""
        db, job = self._db, result.for_feed(self._job)
        if result.file:  # It has been archived and parsed. A large one must not stay beside its typed rows.
            result.file.content = b""
        staged = StagedRows.of(job, result)
        result.records, result.tables = Rows(), None
        release_memory(*staged.rows.shape)
        shared, own = staged.leave_out_forgotten(db, self._dataset)
        if staged.forgotten:
            archive.erase_copies(db, current, shared, own)
        if failures := result.log.stale:
            keys = pd.DataFrame([failure.key for failure in failures], range(len(failures)), dtype=object)
            is_forgotten = forgotten_keys.find(db, self._job.study, self._job.name, keys)
            result.log.stale = list(compress(failures, ~is_forgotten))
        staged.check_keys(None if result.file else lambda page: archive.page(db, page).url)
        if not result.file:  # A copy that stood in for a failed page is marked as suspect.
            staged.evidence["stale"] = staged.evidence["page"].isin(archive.suspect_pages(db, current))
        staged.carry_over(db, self._dataset, result.log.stale)
        staged.cite_pdf_pages(db, current)
        return staged

    def _batch(self, staged: StagedRows, result: ScrapeResult, **terms: object) -> Batch:
        """Make the batch that stores the rows. A crawl that may have missed records retires none."""
        covers = "everything" if self._job.input and result.file else staged.source.covers
        return staged.batch(
            covers=covers if result.log.may_retire or not staged.key else "additions", **terms
        )

    def _store(
        self, current: Crawl, result: ScrapeResult, notes: list[str], missed: Collection[bytes] | None = None
    ) -> Collected:
        """Check the rows and store them. `missed` holds the stored rows that an earlier reading lacked."""
        db, job, log = self._db, self._job, result.log
        try:
            staged = self._staged(current, result)
            figures, address, shortfall = self._measure(staged, result)
            batch = self._batch(staged, result, run=job.run, reading=result.way == "archive")
            baseline, held = self._baseline(current, staged, result)
            if held:
                figures = replace(figures, gone=drift.count_gone(db, held[-1], batch))

            def check(before: State | None, retired: list[bytes]) -> None:
                nonlocal figures
                is_known = not before or (self._last and self._last.load == before.load)
                if before and not (is_known or before.held or before.imported):
                    raise PassingFault(f"Run {before.run} stored {job.name} during this crawl. Run again.")
                if retired and missed is None and len(log.list_pages) > 1 and not batch.terms.reading:
                    raise _Unconfirmed(retired)
                if found := [*shortfall, *baseline.drifts(figures, len(retired))]:
                    figures = figures if held else replace(figures, gone=len(retired))
                    raise Drift("; ".join(found[:3]))

            load = records.load(db, self._dataset, batch, check=check, confirmed=missed)
        except Drift as found:
            raise Drift(f"{address}: {found}.\n{self._hold(current, batch, figures, str(found))}") from None
        except CivicflowError:
            archive.abandon_crawl(db, current)  # The same pages would fail in the same way.
            raise
        is_released = (
            held
            and baseline.sudden_steps(figures) == []
            and not any(f.short > figures.short for f in baseline.held)
        )
        if is_released:
            drift.release(db, held, reason="Later crawls showed that such changes are usual for this source.")
            with db.connect() as connection:
                load = loads.refreshed(connection, load)
            self._history = archive.find_crawls(db, **asdict(self._dataset), scope=self._scope)
            log.notes.append(f"Stored {counted(len(held), 'held crawl')}, as such changes have proved usual.")
        if result.is_feed and load.rows > load.added == len(staged.rows) > 0:
            log.notes.append(
                "Every item of the feed is new, so some may have been missed. Run the study more often."
            )
        notes = [*notes, *self._finish(current, figures), *log.notes, *log.stale_notes()]
        return Collected(
            load=replace(
                changes.with_accepted(db, load) if self._accepted or is_released else load,
                repeats=staged.repeats + staged.forgotten,
            ),
            requests=result.requests,
            address=result.address,
            retrieved=result.retrieved,
            checksum=result.file.digest if result.file else None,
            way=result.way,
            generated=result.generated,
            notes=notes,
            key=staged.key,
            stale=[Stale(f.url, f.cause, {name: str(v) for name, v in f.key.items()}) for f in log.stale],
            doubts=staged.doubts,
            batch_rows=None if is_released else batch.rows,
        )

    def _baseline(
        self, current: Crawl, staged: StagedRows, result: ScrapeResult
    ) -> tuple[Baseline, list[Crawl]]:
        """Return what is usual for the source, and the crawls held since its last good one, oldest first."""
        since = takewhile(lambda crawl: crawl.state not in ("loaded", "accepted"), self._history)
        held = [c for c in since if c.rows and c.recipe == self._recipe and c.id != current.id][::-1]
        held *= result.way != "archive"  # A new reading says nothing about the site.
        # A drift that was accepted without its rows explains why so many of the stored keys are gone.
        is_explained = result.way == "archive" or any(c.state == "accepted" for c in self._accepted)
        with self._db.connect() as connection:
            last = loads.last_load(connection, self._dataset)
            losses = loads.losses(connection, last, drift.REMEMBERED)
        same_keys = bool(last and last.key and last.key == staged.key) and not is_explained
        figures = [Figures(**crawl.figures or {}) for crawl in held]
        return Baseline(staged.source, self._good, losses, result.way == "file", figures, same_keys), held

    def _hold(self, current: Crawl, batch: Batch, figures: Figures, summary: str) -> str:
        """Keep a drifted crawl's rows, and say how to accept them."""
        # A good crawl stays good when a new reading of it drifts.
        job, held = self._job, self._start() if current.state == "loaded" else current
        drift.hold(self._db, held, batch, figures, summary, self._recipe)
        runs = sorted({job.run, *(c.run for c in self._history if c.state == "drifted" and c.id != held.id)})
        return f"No record was changed. {drift.how_to_accept(job.study, job.name, runs)}"

    def _measure(self, staged: StagedRows, result: ScrapeResult) -> tuple[Figures, str, list[str]]:
        """Hold the rows to `expect`. Return their figures, and any new shortfall with its address."""
        log, source, address = result.log, staged.source, result.address
        rows = len(staged.rows) + staged.forgotten
        if log.claimed is not None and rows + len(log.stale) < log.claimed:
            log.shortfalls.append((address, log.claimed, rows))
        short = sum(stated - shown for _, stated, shown in log.shortfalls)
        figures = drift.measure(staged.rows, source, short, staged.unidentified)
        broken = [*log.mismatches, *drift.unmet_expectations(figures, source, rows)]
        if result.file and self._job.input:
            log.notes += [f"In {address}, {sentence}." for sentence in broken]
        elif broken:
            remedy = "No record was changed. If that is right, change the study file."
            raise CivicflowError(f"{address}: {'; '.join(broken[:3])}.\n{remedy}")
        if log.shortfalls:
            where, stated, shown = log.shortfalls[0]
            sentence = f"the site states {stated:,} results, and {shown:,} were found"
            if short > (self._good[0].short if self._good else 0):
                return figures, where, [sentence]
            log.notes.append(f"At {where}, {sentence}. A shortfall of this size has been accepted.")
        return figures, address, []

    @property
    def _recipe(self) -> str:
        """Return a digest of how the source is read, whatever is expected of it."""
        return fingerprint(self._job.source.model_dump_json(exclude={"expect", "rate", "credit"}))

    @property
    def _recipe_and_code(self) -> str:
        """Return a digest of the recipe, and of any scraper of the user's own."""
        files, is_coded = self._job.files, isinstance(self._job.source, PythonSource)
        return fingerprint(
            repr([self._recipe, *(files[name] for name in files if is_coded and name.endswith(".py"))])
        )

    def _finish(self, current: Crawl, figures: Figures) -> list[str]:
        """Record a good crawl, and say which crawls before it are still held.

        A drift that went away when the study was mended was the study's fault, so it is held no longer.
        """
        held = [c for c in self._history if c.state == "drifted" and c.id != current.id]
        with self._db.begin() as connection:
            archive.settle_crawl(
                connection, current, "loaded", figures=asdict(figures), recipe=self._recipe_and_code
            )
            for other in held:
                if other.recipe not in (None, self._recipe):
                    archive.settle_crawl(connection, other, "abandoned")
        last_good = next((c.id for c in self._history if c.state == "loaded"), 0)
        if runs := sorted({c.run for c in held if c.id > last_good and c.recipe in (None, self._recipe)}):
            return [
                f"What run {listed(runs)} found is still held, and is not in the history. "
                + drift.how_to_accept(self._job.study, self._job.name, [])
            ]
        return []


def _has_page(db: sa.Engine, crawl: Crawl, such: sa.ColumnElement[bool]) -> bool:
    with db.connect() as connection:
        return bool(connection.scalar(sa.select(sa.exists().where(archive.pages.c.crawl == crawl.id, such))))
