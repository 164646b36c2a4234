"""One pass over a source, of any kind: from pages or a file to a typed table."""

import traceback
from collections.abc import Container, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pandas as pd

from civicflow.errors import CivicflowError, InputError
from civicflow.progress import progress
from civicflow.scrapers.addresses import Addresses
from civicflow.scrapers.column_types import converted, date_formats, read_options, with_constants
from civicflow.scrapers.crawl_log import CrawlLog, FailedPage, incomplete
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Job
from civicflow.scrapers.kinds import arcgis, ckan, documents, files, socrata
from civicflow.scrapers.kinds.declared import Declared
from civicflow.scrapers.kinds.download import download
from civicflow.scrapers.kinds.files import FilePart
from civicflow.scrapers.messages import PageFault
from civicflow.scrapers.options import (
    ESRI_HOSTS,
    ArcgisSource,
    CkanSource,
    DocumentsSource,
    FileSource,
    LinkedSource,
    PythonSource,
    SocrataSource,
    XmlSource,
)
from civicflow.scrapers.pages import checks
from civicflow.scrapers.pages.page import BadPage
from civicflow.scrapers.rows import Rows
from civicflow.scrapers.secrets import scrubbed
from civicflow.scrapers.site import Sampled, Site
from civicflow.storage.archive import ArchivedPage, now
from civicflow.tables.columns import fold
from civicflow.tables.stack import pdf_pages, stacked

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
    tables: list[FilePart] | None = None
    """What was read from the file, or from each of several."""
    is_feed: bool = False
    """Whether it lists only the latest items. That is known once `for_feed` has been called."""

    def table(self, job: Job) -> pd.DataFrame:
        tables = self._tables(job)
        frame = self._converted(job) if tables is None else self._stacked(tables, job)
        self.log.notes += frame.attrs.pop("notes", [])
        return with_constants(frame, job.source)

    def evidence(self, rows: int) -> pd.DataFrame:
        """Return each row's page in the archive, the list page that led to it, and its page of a PDF."""
        found: dict[str, Any] = {}
        if self.tables is None:
            packed = self.records
            found = {"list_page": packed.list_pages, "page": packed.pages, "pdf_page": packed.pdf_pages}
        else:
            for name in "list_page", "page":
                if any(ids := [getattr(part, name) for part in self.tables]):
                    found[name] = np.repeat(ids, [len(part.table) for part in self.tables])
            if len(self.parts) == rows:
                found["page"] = self.parts
            if any(part.table.places.pages is not None for part in self.tables):
                found["pdf_page"] = pdf_pages([part.table for part in self.tables])
        columns = {}
        for name in "list_page", "page", "pdf_page":  # Zeros that are never written take no memory.
            values = np.asarray(found[name], np.int64) if name in found else np.zeros(rows, np.int64)
            columns[name] = pd.arrays.IntegerArray(values, values == 0)
        return pd.DataFrame(columns, copy=False)

    def for_feed(self, job: Job) -> Job:
        """Give a feed its defaults. It lists only the latest items, so none that drops off is retired."""
        source, tables = job.source, self._tables(job)
        self.is_feed = bool(tables) and all(part.table.is_feed for part in tables or ())
        if not self.is_feed:
            return job
        usual: dict[str, Any] = {
            "covers": "additions",
            "key": [] if source.readings() or source.rename else ["id"],
        }
        changes = {name: value for name, value in usual.items() if name not in source.model_fields_set}
        changes["expect"] = source.expect.model_copy(update={"min_rows": source.expect.min_rows or 0})
        return replace(job, source=source.model_copy(update=changes))

    def _converted(self, job: Job) -> pd.DataFrame:
        try:
            return converted(self.records, job.source)
        except InputError as error:
            raise InputError(f"{self.address}: {error}") from None

    def _tables(self, job: Job) -> list[FilePart] | None:
        """Read the one file, now that it is in the archive. Documents give records, and no tables."""
        source, file = job.source, self.file
        if file is None or self.tables is not None or len(self.records.pages):
            return self.tables
        wanted = source.sha256 if isinstance(source, LinkedSource) and not job.input else None
        if wanted and (found := sha256(file.content).hexdigest()) != wanted.lower():
            raise CivicflowError(
                f"{self.address}: its SHA-256 checksum is {found}, not {wanted}.\n"
                "If the file was meant to change, put the new sha256 in the study."
            )
        if isinstance(source, DocumentsSource) and not (job.input and file.name.lower().endswith(TABLES)):
            for row in documents.rows_of(file, source, self.log.notes):
                self.records.add(row, file.id)
        else:
            tables = files.read(replace(file, id=0) if self.parts else file, source)
            self.tables = [FilePart(table, file.id) for table in tables]
        return self.tables

    def _stacked(self, parts: list[FilePart], job: Job) -> pd.DataFrame:
        source, name = job.source, self.file.name if self.file else self.address
        tables = [part.table for part in parts]
        frame = stacked(tables, name, read_options(source), needed=[], formats=date_formats(source))
        declared = [*source.types, *source.readings(), *source.key] if job.input else []
        spelt = {fold(name): name for name in declared}
        return frame.rename(columns=lambda column: spelt.get(fold(column), column))


def addresses_of(job: Job) -> Addresses:
    """Return the hosts that belong to a job's source."""
    hosts = job.source.hosts + ESRI_HOSTS * isinstance(job.source, ArcgisSource)
    return Addresses(job.source.url, hosts, job.input.url if job.input else None)


def local_file(job: Job) -> ScrapeResult | None:
    """Return the file on the user's disk, if that is where the rows come from."""
    if job.input and job.input.content is not None:
        name, content = job.input.name or job.input.origin, job.input.content
    elif not job.input and isinstance(job.source, LinkedSource) and job.source.path:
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
        rows, file, parts, tables = Rows(), None, list[int](), None
        try:
            if _is_download(job):
                file, parts = download(site, job.source)
            elif isinstance(job.source, FileSource | XmlSource):
                tables = files.crawl(site, job.source, job.upstream)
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
        tables,
    )


def _scraper(job: Job, site: Site) -> Iterable[Mapping[str, Any]]:
    source = job.source
    assert not isinstance(source, FileSource | XmlSource)
    if isinstance(source, DocumentsSource):
        return documents.crawl(site, source, job.upstream)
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
    """Return the exception as two lines, with its place in the scraper's own file."""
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
    """Whether the job is one file to download, as it is for an --input address that ends in .csv."""
    given = urlsplit(job.input.url).path.lower() if job.input and job.input.url else ""
    declared = urlsplit(job.source.url or "").path.lower()
    source, endings = job.source, (*TABLES, ".pdf", ".zip")
    if isinstance(source, FileSource | XmlSource) and source.is_one_file:
        return True
    return given.endswith(endings) and not declared.endswith(endings)
