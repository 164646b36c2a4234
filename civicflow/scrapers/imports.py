"""Bringing old copies of a source into its history: one file, or every version of a file in git."""

import subprocess
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import sqlalchemy as sa

from civicflow.errors import CivicflowError, InputError
from civicflow.progress import progress
from civicflow.scrapers.crawl_log import CrawlLog
from civicflow.scrapers.fetching.fetcher import Fetcher
from civicflow.scrapers.job import Input, Job
from civicflow.scrapers.options import Expect, SearchedSource
from civicflow.scrapers.scrape import ScrapeResult, addresses_of, crawl
from civicflow.scrapers.staging import StagedRows
from civicflow.storage import archive, records
from civicflow.storage.archive import ArchivedPage, Crawl, CrawlPages
from civicflow.storage.batch import Batch
from civicflow.storage.database import writing
from civicflow.storage.dataset import Dataset
from civicflow.storage.history import When, run_or_moment
from civicflow.storage.loads import Load, loads
from civicflow.tables.columns import find_columns

BYTES_AT_ONCE = 200_000_000
"""Versions are stored in groups of this size, so that memory stays bounded and other runs get their turn."""
# What leads a scraper beyond its first page, or makes it ask in another way.
_ONE_PAGE_ONLY = ("each", "next", "page", "offset", "cursor", "detail", "form", "browser", "data", "body")


@dataclass(frozen=True)
class OldCopy:
    """One version of a file."""

    name: str
    label: str
    """How the history names it: the file with its commit or its checksum."""
    at: datetime
    read: Callable[[], bytes]


@dataclass
class Imported:
    """What became of the copies that were to be imported."""

    stored: list[tuple[OldCopy, Load]] = field(default_factory=list)
    known: int = 0
    """The number of versions that had been imported before."""
    unreadable: list[tuple[OldCopy, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def dated_copy(file: Path, as_of: When) -> OldCopy:
    """Take a file as the state of a day or a moment."""
    at, now = run_or_moment(as_of), archive.now()
    if isinstance(at, int):
        raise InputError(f"--as-of {as_of} is no day. Write it like 2021-06-30 or 2021-06-30T14:30-07:00.")
    if at > now and at.date() != now.astimezone().date():
        raise InputError(f"--as-of {as_of} is in the future. Give the day on which the file was current.")
    try:
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}. Name the old copy to import.") from None
    return OldCopy(
        file.name, f"{file.name}, SHA-256 {sha256(content).hexdigest()[:8]}", min(at, now), lambda: content
    )


def copies_in_git(file: Path) -> list[OldCopy]:
    """List every committed version of a file, under its former names too, each as of its author's date."""
    folder = next(parent for parent in file.absolute().parents if parent.is_dir())
    listing = ["log", "--follow", "--raw", "--no-abbrev", "--no-show-signature", "-z", "--format=%x01%H %at"]
    log = _git(folder, *listing, "--", str(file.absolute().relative_to(folder))).decode(errors="replace")
    copies = []
    for entry in log.split("\x01")[1:]:
        commit, change, *paths = [*filter(None, (part.strip("\n") for part in entry.split("\0"))), ""]
        if not change:  # A merge that changed nothing of its own.
            continue
        *_, blob, status = change.split()
        name, at = Path(paths[-2]).name, datetime.fromtimestamp(int(commit.split()[1]), UTC)
        if status != "D":
            read = partial(_git, folder, "cat-file", "blob", blob)
            copies.append(OldCopy(name, f"{name} at commit {commit[:8]}", min(at, archive.now()), read))
        if status.startswith("C"):  # Earlier commits are of the file that this one was copied from.
            break
    if not copies:
        raise InputError(f"Git has no commit of {file}. Name a file that is committed, or use --as-of.")
    copies.reverse()  # Commits of one second stay in their order.
    return sorted(copies, key=lambda copy: copy.at)


def import_copies(db: sa.Engine, job: Job, copies: Sequence[OldCopy]) -> Imported:
    """Store copies, oldest first, in the source's own history. One that cannot be read is left out."""
    dataset, done = Dataset(job.study, job.name, job.origin), Imported()
    number, _ = records.register(db, dataset)
    with db.connect() as connection:
        query = sa.select(loads.c.imported, loads.c.loaded_at).where(loads.c.dataset == number)
        known = {(label, at) for label, at in connection.execute(query)}
    new = [copy for copy in copies if (copy.label, copy.at) not in known]
    done.known = len(copies) - len(new)
    own_crawl = cache(lambda: _start(db, dataset))
    waiting: list[tuple[OldCopy, Batch]] = []
    size = 0
    with progress(job.name, "versions", len(new)) as counter:
        for copy in new:
            page = ArchivedPage(copy.name, copy.read(), "file", fetched_at=copy.at)
            try:
                staged = _read(db, job, page)
            except CivicflowError as error:
                done.unreadable.append((copy, str(error).splitlines()[0]))
            else:
                staged.leave_out_forgotten(db, dataset)
                page.erased = bool(staged.forgotten)
                CrawlPages(db, own_crawl()).save(page)
                staged.evidence["page"], staged.evidence["list_page"] = page.id, None
                staged.cite_pdf_pages(db, own_crawl())
                batch = staged.batch(covers=job.source.covers, run=0, at=copy.at, imported=copy.label)
                waiting.append((copy, batch))
                done.notes, size = staged.notes, size + batch.rows.get_total_buffer_size()
            if waiting and (copy is new[-1] or size > BYTES_AT_ONCE):
                with writing(db, f"dataset {number}") as connection:
                    stored = records.insert(connection, number, (batch for _, batch in waiting))
                done.stored += zip((copy for copy, _ in waiting), stored, strict=True)
                waiting, size = [], 0
            counter.advance()
    return done


class _OnePage(CrawlPages):
    """An archive that answers a scraper's first request with an old copy, and has no other page."""

    def __init__(self, page: ArchivedPage) -> None:
        self.started, self._page, self._identity = page.fetched_at, page, ""

    def has(self, identity: str) -> bool:
        self._identity = self._identity or identity
        return identity == self._identity

    def find(self, identity: str) -> ArchivedPage:
        return self._page


def _read(db: sa.Engine, job: Job, page: ArchivedPage) -> StagedRows:
    """Read a copy as the source reads its site's replies, or else as a table with the source's columns."""
    as_reply = None
    is_markup = page.content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"[", b"{"))
    if isinstance(job.source, SearchedSource) and is_markup:
        try:
            return _checked(job, _scraped(db, job, page))
        except CivicflowError as error:
            as_reply = error
    file = ScrapeResult(page.url, "file", page.fetched_at, CrawlLog(0), file=page)
    try:
        return _checked(replace(job, input=Input(job.origin, name=page.url, content=page.content)), file)
    except CivicflowError as error:
        raise as_reply or error from None


def _scraped(db: sa.Engine, job: Job, page: ArchivedPage) -> ScrapeResult:
    """Read a copy as if the site had just sent it, following no link."""
    fields = type(job.source).model_fields
    plain = {
        name: fields[name].get_default(call_default_factory=True) for name in _ONE_PAGE_ONLY if name in fields
    }
    job = replace(job, source=job.source.model_copy(update=plain | {"expect": Expect()}))
    reply = replace(page, url=job.source.url or "", way="http")  # Its links are relative to the site.
    result = crawl(job, Fetcher(db, job.source, addresses_of(job), _OnePage(reply), offline=True))
    result.log.raise_if_incomplete()
    if result.log.mismatches and not job.source.key:
        raise InputError(f"{result.log.mismatches[0]}.")
    return result


def _checked(job: Job, result: ScrapeResult) -> StagedRows:
    """Refuse a copy whose rows the source's key does not identify: it is of something else."""
    staged = StagedRows.of(job, result)
    if len(staged.rows) or len(staged.rows.columns):
        key = find_columns(staged.rows.columns, job.source.key)
        if key and len(staged.rows) and staged.rows[key].isna().all(axis=None):
            raise InputError(f"No row has the key ({', '.join(key)}).")
    staged.key = staged.key or job.source.key
    staged.check_keys()
    return staged


def _start(db: sa.Engine, dataset: Dataset) -> Crawl:
    return archive.start_crawl(db, **asdict(dataset), scope="", run=0, refresh=False, state="imported")


def _git(folder: Path, *arguments: str) -> bytes:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        return subprocess.run(command, capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise InputError("--git needs the program git, which is not on the PATH. Install it.") from None
    except subprocess.CalledProcessError as error:
        cause = error.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
        raise InputError(
            f"Git cannot read {folder}: {cause}.\nName a file in a clone, or use --as-of."
        ) from None
