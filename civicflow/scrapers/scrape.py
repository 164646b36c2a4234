"""One pass over a source, of any kind: from pages or a file to a typed table."""

import mimetypes
import traceback
from collections.abc import Container, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime
from email.message import Message
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

import pandas as pd

from civicflow.errors import CivicflowError, InputError
from civicflow.progress import progress
from civicflow.scrapers.addresses import Addresses
from civicflow.scrapers.crawl_log import CrawlLog, FailedPage, incomplete
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Job
from civicflow.scrapers.kinds import arcgis, ckan, socrata
from civicflow.scrapers.kinds.declared import Declared
from civicflow.scrapers.kinds.download import download
from civicflow.scrapers.messages import PageFault
from civicflow.scrapers.options import ArcgisSource, CkanSource, FileSource, PythonSource, SocrataSource
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.page import BadPage
from civicflow.scrapers.rows import Rows, converted, read_options, with_constants
from civicflow.scrapers.secrets import scrubbed
from civicflow.scrapers.site import Sampled, Site
from civicflow.storage.archive import ArchivedPage, now
from civicflow.tables.columns import fold
from civicflow.tables.read import read_table

TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl")


@dataclass
class ScrapeResult:
    """What a pass brought, before its cells are converted."""

    address: str
    way: str
    retrieved: datetime
    log: CrawlLog
    records: Rows = field(default_factory=Rows)
    file: ArchivedPage | None = None
    requests: int = 0
    generated: bool = False
    parts: list[int] = field(default_factory=list)
    """For a file that came in parts, each row's part in the archive."""

    def table(self, job: Job) -> pd.DataFrame:
        frame = self._read(self.file, job) if self.file else self._converted(job)
        self.log.notes += frame.attrs.pop("notes", [])
        return with_constants(frame, job.source)

    def evidence(self, rows: int) -> tuple[list[int | None], list[int | None] | None]:
        """Each row's page in the archive, and the list page that led to it."""
        if self.file:
            return [*self.parts] if len(self.parts) == rows else [self.file.id] * rows, None
        return [id or None for id in self.records.pages], [id or None for id in self.records.list_pages]

    def _converted(self, job: Job) -> pd.DataFrame:
        try:
            return converted(self.records.frame(), job.source)
        except InputError as error:
            raise InputError(f"{self.address}: {error}") from None

    def _read(self, page: ArchivedPage, job: Job) -> pd.DataFrame:
        source = job.source
        wanted = source.sha256 if isinstance(source, FileSource) and not job.input else None
        if wanted and (found := sha256(page.content).hexdigest()) != wanted.lower():
            raise CivicflowError(
                f"{self.address}: its SHA-256 checksum is {found}, not {wanted}.\n"
                "If the file was meant to change, put the new sha256 in the study."
            )
        frame = read_table(page.content, file_name(page), read_options(source), needed=[])
        declared = [*source.types, *source.readings(), *source.key] if job.input else []
        spelt = {fold(name): name for name in declared}
        return frame.rename(columns=lambda column: spelt.get(fold(column), column))


def addresses_of(job: Job) -> Addresses:
    return Addresses(job.source.url, job.source.hosts, job.input.url if job.input else None)


def local_file(job: Job) -> ScrapeResult | None:
    """The file on the user's disk, if that is where the rows come from."""
    if job.input and job.input.content is not None:
        name, content = job.input.name or job.input.origin, job.input.content
    elif not job.input and isinstance(job.source, FileSource) and job.source.path:
        name, content = str(job.source.path), job.files[job.source.path]
    else:
        return None
    page = ArchivedPage(name, content, "file")
    return ScrapeResult(name, "file", page.fetched_at, CrawlLog(0), file=page)


def crawl(
    job: Job, fetcher: Fetcher, *, sampling: bool = False, share: Container[int] | None = None
) -> ScrapeResult:
    """Run the source's scraper to its end. The caller asks the log whether pages are missing."""
    with (
        progress(job.name, "pages") as counter,
        closing(Site(fetcher, counter, sampling=sampling, share=share)) as site,
    ):
        rows, file, parts = Rows(), None, list[int]()
        try:
            if _is_download(job):
                file, parts = download(site, job.source)
            else:
                with suppress(Sampled):
                    for record in _scraper(job, site):
                        page_id = site.latest.archived.id if site.latest else 0
                        site.remarks.check(record, page_id)
                        rows.add(record, page_id)
            site.finish()
        except PageFault as fault:
            if isinstance(fault, BadPage) and fault.page:
                fetcher.suspect(fault.page)
                checks.stop_at_challenge(fault.page, failed=True)
            raise incomplete([FailedPage.of(fault)]) from None
        except CivicflowError:
            raise
        except Exception as error:
            if not isinstance(job.source, PythonSource):
                raise
            fetcher.suspect(site.latest)  # What a scraper chokes on may be an error page.
            raise _scraper_error(job.source, site, error) from error
    way = "archive" if fetcher.offline else "browser" if fetcher.rendered else "http"
    retrieved = fetcher.retrieved or now()
    return ScrapeResult(
        fetcher.addresses.start,
        way,
        retrieved,
        site.log,
        rows,
        file,
        fetcher.conduct.requests,
        fetcher.generated,
        parts,
    )


def _scraper(job: Job, site: Site) -> Iterable[Mapping[str, Any]]:
    source = job.source
    assert not isinstance(source, FileSource)
    if isinstance(source, SocrataSource):
        return socrata.crawl(site, source)
    if isinstance(source, ArcgisSource):
        return arcgis.crawl(site, source)
    if isinstance(source, CkanSource):
        return ckan.crawl(site, source)
    if not isinstance(source, PythonSource):
        return Declared(site, source).crawl(job.upstream)
    records = job.function(source.function)(site)
    if isinstance(records, pd.DataFrame):
        return list(records.to_dict("records"))
    if not isinstance(records, Iterable):
        raise InputError(f"{source.function} should yield records, but it returned {records!r:.60}.")
    return records


def _scraper_error(source: PythonSource, site: Site, error: Exception) -> CivicflowError:
    """The exception in two lines, with its place in the scraper's own file."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.name == source.function.rpartition(":")[2]] or frames
    place = [frame for frame in frames if frame.filename == own[-1].filename][-1]
    if site.latest:
        checks.stop_at_challenge(site.latest, failed=True)
    reading = f", reading {site.latest.url}" if site.latest else ""
    return CivicflowError(
        f"{source.function} raised {type(error).__name__}: {scrubbed(str(error)):.300}\n"
        f"That is at line {place.lineno} of {PurePosixPath(place.filename).name}{reading}."
    )


def _is_download(job: Job) -> bool:
    """An --input address that ends as a table's name does is that file, not the site at another address."""
    given = urlsplit(job.input.url).path.lower() if job.input and job.input.url else ""
    declared = urlsplit(job.source.url or "").path.lower()
    return isinstance(job.source, FileSource) or (given.endswith(TABLES) and not declared.endswith(TABLES))


def file_name(page: ArchivedPage) -> str:
    """The name whose ending says how to read a file."""
    if page.way == "file":
        return page.url
    headers = Message()
    for name in ("content-disposition", "content-type"):
        headers[name] = page.headers.get(name, "")
    name = PurePosixPath(headers.get_filename() or unquote(urlsplit(page.url).path)).name or "download"
    if PurePosixPath(name).suffix.lower() in ("", ".php", ".aspx", ".ashx", ".do"):
        name += mimetypes.guess_extension(headers.get_content_type()) or ""
    return name
