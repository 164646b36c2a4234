"""The collecting step: choose a crawl, run it, check its rows, and store them."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta

import sqlalchemy as sa

from civicflow.errors import CivicflowError
from civicflow.scrapers import drift
from civicflow.scrapers.crawl_log import Incomplete
from civicflow.scrapers.drift import Drift, Figures
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Job
from civicflow.scrapers.messages import Shifted, fingerprint
from civicflow.scrapers.scrape import (
    ScrapeResult,
    addresses_of,
    crawl,
    distinct_rows,
    key_and_coverage,
    local_file,
    stale_keys,
)
from civicflow.storage import archive, records
from civicflow.storage.archive import Crawl, CrawlPages
from civicflow.storage.dataset import Dataset
from civicflow.storage.loads import Load
from civicflow.words import to_the_minute


@dataclass(frozen=True)
class Stale:
    """A detail page that failed. Its records are as the last good run left them."""

    url: str
    cause: str
    key: dict[str, str]


@dataclass(frozen=True)
class Collected:
    load: Load
    requests: int
    """All that were sent: robots.txt, redirects and retries too."""
    address: str
    retrieved: datetime
    checksum: str | None
    """The SHA-256 of a file."""
    way: str
    """file, http, browser or archive."""
    generated: bool
    notes: list[str]
    stale: list[Stale] = field(default_factory=list)


def collect(db: sa.Engine, job: Job) -> Collected:
    return _Step(db, job).run()


def fetch_share(db: sa.Engine, job: Job, share: int | None) -> int:
    """Archive the list pages, and one share of the details, for `collect`. Returns the requests sent.

    With None only the lists are fetched. Call that first, so that all the shares join one crawl.
    """
    return _Step(db, job).fetch_share([] if share is None else [share])


class _Step:
    def __init__(self, db: sa.Engine, job: Job) -> None:
        self._db, self._job = db, job
        self._dataset = Dataset(job.study, job.name, job.origin)
        self._scope = fingerprint(job.source.model_dump_json(include={"covers", "constants"}))
        self._history = archive.find_crawls(db, **asdict(self._dataset), scope=self._scope)

    def run(self) -> Collected:
        if result := local_file(self._job):
            assert result.file
            current = self._current()
            CrawlPages(self._db, current).save(result.file)
        elif self._job.offline:
            current, result = self._read_again()
        else:
            current = self._current()
            result = self._crawl(current, self._fetcher(current))
            result.log.raise_if_incomplete()
            if current.run != self._job.run and current.state == "open":
                result.log.notes.append(
                    "Continued an unfinished crawl, so some pages are from "
                    f"{to_the_minute(current.started)}. --refresh {self._job.name} fetches them all anew."
                )
        try:
            load, figures = self._store(result)
        except Drift as found:
            # A good crawl stays good when a new reading of it drifts.
            drifted = self._start() if current.state == "loaded" else current
            archive.update_crawl(
                self._db, drifted, "drifted", figures=asdict(found.figures), drift=found.summary
            )
            raise
        except CivicflowError:
            # The same pages would fail in the same way, so the next run starts a new crawl.
            if current.state == "open":
                archive.update_crawl(self._db, current, "abandoned")
            raise
        archive.update_crawl(self._db, current, "loaded", figures=asdict(figures))
        log = result.log
        accepted = (
            [f"A drift was accepted ({current.drift}): {current.reason}"]
            if current.state == "accepted"
            else []
        )
        return Collected(
            load=load,
            requests=result.requests,
            address=result.address,
            retrieved=result.retrieved,
            checksum=result.file.digest if result.file else None,
            way=result.way,
            generated=result.generated,
            notes=[*accepted, *log.notes, *log.stale_notes()],
            stale=[Stale(f.url, f.cause, {name: str(v) for name, v in f.key.items()}) for f in log.stale],
        )

    def _current(self) -> Crawl:
        """The unfinished crawl, if there is a young one, or else a new one."""
        if (
            self._history
            and not self._job.refresh
            and (last := self._history[0]).state in ("open", "accepted")
        ):
            hours = (archive.now() - last.started) / timedelta(hours=1)
            if hours < self._job.source.resume_hours or last.run == self._job.run:
                return last
        return self._start()

    def _start(self) -> Crawl:
        values = asdict(self._dataset) | {
            "scope": self._scope,
            "run": self._job.run,
            "refresh": self._job.refresh,
        }
        return archive.start_crawl(self._db, **values)

    def fetch_share(self, share: list[int]) -> int:
        if self._job.offline or local_file(self._job):
            return 0
        current = self._current()
        fetcher = self._fetcher(current)
        with suppress(Incomplete):
            self._crawl(current, fetcher, share)
        return fetcher.conduct.requests

    def _fetcher(self, current: Crawl) -> Fetcher:
        db, job = self._db, self._job
        good = (
            CrawlPages(db, other, with_suspects=True) for other in self._history if other.state == "loaded"
        )
        archived = CrawlPages(db, current), next(good, None)
        return Fetcher(db, job.source, addresses_of(job), *archived, refresh=current.refresh)

    def _crawl(self, current: Crawl, fetcher: Fetcher, share: list[int] | None = None) -> ScrapeResult:
        try:
            return crawl(self._job, fetcher, share=share)
        except Shifted:
            archive.update_crawl(self._db, current, "abandoned")
            raise

    def _read_again(self) -> tuple[Crawl, ScrapeResult]:
        """The newest crawl that holds the pages, but none older than the stored rows. Two are never mixed."""
        db, job, first_error = self._db, self._job, None
        for other in self._history or archive.find_crawls(db, **asdict(self._dataset)):
            pages = CrawlPages(db, other, with_suspects=True)
            if pages.is_empty or (first_error and other.state != "loaded"):
                continue
            fetcher = Fetcher(db, job.source, addresses_of(job), pages, offline=True)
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

    def _store(self, result: ScrapeResult) -> tuple[Load, Figures]:
        job, log = self._job, result.log
        rows = result.table(job)
        pages, list_pages = result.evidence(len(rows))
        key, covers = key_and_coverage(job, rows, result)
        kept = distinct_rows(rows, key, lambda n: f"row {n + 1}" if result.file else self._url(pages[n]))
        if repeats := len(rows) - len(kept):
            log.notes.append(f"Repeats of a row with the same values count once: {repeats:,}.")
            rows, pages = rows.iloc[kept], [pages[n] for n in kept]
            list_pages = list_pages and [list_pages[n] for n in kept]
        figures = drift.judge(job, result, rows, self._history)
        load = records.load(
            self._db,
            self._dataset,
            rows,
            key=key,
            covers=covers if log.may_retire or not key else "additions",
            run=job.run,
            pages=pages,
            list_pages=list_pages,
            keep=stale_keys(log, job.source),
            reading=result.way == "archive",
        )
        return replace(load, repeats=repeats), figures

    def _url(self, page: int | None) -> str:
        return archive.page(self._db, page).url if page else "no page"
