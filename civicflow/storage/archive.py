"""The archive: every reply that a site gave, and the crawls that the replies belong to."""

import mimetypes
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.message import Message
from email.utils import collapse_rfc2231_value
from hashlib import sha256
from pathlib import PurePosixPath
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

import sqlalchemy as sa
import zstandard

from civicflow.errors import InputError, suggest
from civicflow.storage import blobs
from civicflow.storage.database import UtcTime, metadata, upsert

ERASED = "(erased)"
"""What stands in place of a text that named a forgotten record."""
_SCRIPTS = ("", ".php", ".asp", ".aspx", ".ashx", ".cfm", ".cgi", ".do", ".jsp")
CrawlState = Literal["open", "abandoned", "drifted", "accepted", "loaded", "imported"]

crawls = sa.Table(
    "crawls",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("study", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("run", sa.Integer, nullable=False),
    sa.Column("refresh", sa.Boolean, nullable=False),
    sa.Column("started", UtcTime, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("figures", sa.JSON),
    sa.Column("drift", sa.Text),
    sa.Column("reason", sa.Text),
    sa.Column("accepted_at", UtcTime),
    sa.Column("rows", sa.String(64)),
    sa.Column("recipe", sa.Text),
)

pages = sa.Table(
    "pages",
    metadata,
    sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
    sa.Column("crawl", sa.ForeignKey(crawls.c.id), nullable=False, index=True),
    sa.Column("identity", sa.Text),
    sa.Column("version", sa.Text),
    sa.Column("suspect", sa.Boolean, nullable=False),
    sa.Column("in_session", sa.Boolean, nullable=False),
    sa.Column("url", sa.Text, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("asked", sa.Text),
    sa.Column("way", sa.Text, nullable=False),
    sa.Column("status", sa.Integer, nullable=False),
    sa.Column("headers", sa.JSON, nullable=False),
    sa.Column("captured", sa.JSON(none_as_null=True)),
    sa.Column("fetched_at", UtcTime, nullable=False),
    sa.Column("digest", sa.String(64), nullable=False, index=True),
    sa.Column("erased", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("pdf_page", sa.Integer),
)


def now() -> datetime:
    return datetime.now(UTC)


@dataclass
class ArchivedPage:
    """One reply, rendered page or local file, as it is kept."""

    url: str
    content: bytes
    way: str
    """How it was got: http, browser or file."""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    method: str = "GET"
    asked: str | None = None
    """The POST's body, the form's values or the browser's steps."""
    identity: str | None = None
    """Its name within a crawl. Redirects, errors and robots.txt have none, and are never read again."""
    version: str | None = None
    """A digest of the list row that led to it."""
    suspect: bool = False
    """Whether a crawl that is continued should fetch it again."""
    in_session: bool = False
    """Whether the site had set a cookie by then. The cookie itself is not kept."""
    loaded: list["ArchivedPage"] = field(default_factory=list)
    """The replies that it loaded in a browser."""
    fetched_at: datetime = field(default_factory=now)
    digest: str = ""
    erased: bool = False
    """Whether `civicflow forget` erased its content. Its time and checksum stay."""
    pdf_page: int | None = None
    """If set, this entry is no reply of its own, but cites one page of a PDF as the evidence for its rows."""
    id: int = 0

    @property
    def name(self) -> str:
        """The name that a browser would save it under. Its ending says how to read it."""
        if self.way == "file":
            return self.url
        headers = Message()
        for header in ("content-disposition", "content-type"):
            headers[header] = self.headers.get(header, "")
        # Where a site gives a plain name and an encoded one, the second is the real one.
        names = [v for k, v in headers.get_params([], "content-disposition") if k.lower() == "filename"]
        given = collapse_rfc2231_value(names[-1]) if names else ""
        with suppress(UnicodeError):  # Sites write UTF-8 into a header that is read as Latin-1.
            given = given.encode("latin-1").decode()
        name = PurePosixPath(unquote(given or urlsplit(self.url).path).replace("\\", "/")).name or "download"
        if PurePosixPath(name).suffix.lower() in _SCRIPTS:
            kind = "application/pdf" if self.content.startswith(b"%PDF-") else headers.get_content_type()
            name += mimetypes.guess_extension(kind) or ""
        return name


_STORED = [name for name in ArchivedPage.__annotations__ if name not in ("content", "loaded", "id")]
_READ = sa.select(pages.c.id, pages.c.captured, *pages.c[*_STORED]).where(pages.c.id == sa.bindparam("page"))


def page(db: sa.Engine, id: int) -> ArchivedPage:
    with db.connect() as connection:
        row = connection.execute(_READ, {"page": id}).one()._asdict()
        content = b"" if row["erased"] else blobs.get(connection, row["digest"])
    loaded = [page(db, other) for other in row.pop("captured") or []]
    return ArchivedPage(content=content, loaded=loaded, **row)


@dataclass(frozen=True)
class Crawl:
    """One pass over a source's pages, which may take several runs."""

    id: int
    study: str
    source: str
    origin: str
    scope: str
    """A digest of what the crawl covers. Only crawls of one scope are compared."""
    run: int
    refresh: bool
    """Whether --refresh started it, so that it reuses no page of an earlier crawl."""
    started: datetime
    state: CrawlState
    figures: dict[str, Any] | None = None
    """Its counts, once it has reached its end."""
    drift: str | None = None
    reason: str | None = None
    """Why a person accepted the drift."""
    accepted_at: datetime | None = None
    rows: str | None = None
    """The blob of its rows, while it is held for a drift."""
    recipe: str | None = None
    """A digest of the options by which those rows were read."""


def find_crawls(db: sa.Engine, **equal: object) -> list[Crawl]:
    """Return the crawls with these column values, newest first."""
    with db.connect() as connection:
        rows = connection.execute(sa.select(crawls).filter_by(**equal).order_by(crawls.c.id.desc()))
        return [Crawl(**row._asdict()) for row in rows]


def crawls_of(db: sa.Engine, study: str, source: str | None = None) -> list[Crawl]:
    """Return the crawls of a study or source, newest first. An unknown name is refused."""
    found = find_crawls(db)
    for what, name in (("study", study), ("source", source)):
        known = sorted({getattr(crawl, what) for crawl in found})
        if name is not None and name not in known:
            raise InputError(f"Nothing has been collected for a {what} {name!r}. {suggest(name, known)}")
        found = [crawl for crawl in found if name in (None, getattr(crawl, what))]
    return found


def pages_of(db: sa.Engine, study: str, source: str | None = None) -> Iterator[ArchivedPage]:
    """Return all that was archived for a study or one of its sources, oldest first."""
    wanted = [crawl.id for crawl in reversed(crawls_of(db, study, source))]
    query = sa.select(pages.c.id).where(~pages.c.erased, pages.c.pdf_page.is_(None)).order_by(pages.c.id)
    with db.connect() as connection:
        ids = [id for crawl in wanted for id in connection.scalars(query.where(pages.c.crawl == crawl))]
    return (page(db, id) for id in ids)


def start_crawl(db: sa.Engine, **values: object) -> Crawl:
    with db.begin() as connection:
        insert = crawls.insert().values({"started": now(), "state": "open"} | values)
        return Crawl(**connection.execute(insert.returning(crawls)).one()._asdict())


def settle_crawl(connection: sa.Connection, crawl: Crawl, state: CrawlState, **values: object) -> None:
    """Record how a crawl ended, and drop any rows that were held for it."""
    update = crawls.update().where(crawls.c.id == crawl.id)
    connection.execute(update.values({"state": state, "rows": None} | values))
    if crawl.rows:
        blobs.delete(connection, [crawl.rows])


def abandon_crawl(db: sa.Engine, crawl: Crawl) -> None:
    """Have the next run start a new crawl, unless this one has ended in the meantime."""
    with db.begin() as connection:
        connection.execute(crawls.update().filter_by(id=crawl.id, state="open").values(state="abandoned"))


def still_held(connection: sa.Connection, among: Iterable[Crawl]) -> list[Crawl]:
    """Return those of the crawls that are still held for a drift, oldest first."""
    query = sa.select(crawls).where(
        crawls.c.id.in_([crawl.id for crawl in among]), crawls.c.state == "drifted"
    )
    return [Crawl(**row._asdict()) for row in connection.execute(query.order_by(crawls.c.id))]


def last_fetch(db: sa.Engine, crawl: Crawl) -> datetime:
    """Return when a crawl was last at work."""
    with db.connect() as connection:
        newest = connection.scalar(
            sa.select(sa.func.max(pages.c.fetched_at)).where(pages.c.crawl == crawl.id)
        )
    return max(newest or crawl.started, crawl.started)


def erase_pages(connection: sa.Connection, ids: Iterable[int], unnamed: Iterable[int] = ()) -> set[str]:
    """Mark pages as erased, and return their blobs for a sweep. `unnamed` lose their address too."""
    update, digests = pages.update().values(erased=True, identity=None, version=None, headers={}), set()
    for some in blobs.in_parts(ids):
        digests |= set(connection.scalars(update.where(pages.c.id.in_(some)).returning(pages.c.digest)))
    for some in blobs.in_parts(unnamed):
        connection.execute(pages.update().where(pages.c.id.in_(some)).values(url=ERASED, asked=None))
    return digests


def erase_copies(db: sa.Engine, crawl: Crawl, shared: set[int], own: set[int]) -> None:
    """Erase the pages of a crawl that brought a forgotten record again, with every other try at them."""
    with db.begin() as connection:
        found = connection.execute(
            sa.select(*pages.c["id", "url", "asked", "captured"]).filter_by(crawl=crawl.id)
        ).all()

        def copies(ids: set[int]) -> set[int]:
            addresses = {(page.url, page.asked) for page in found if page.id in ids}
            return {id for p in found if (p.url, p.asked) in addresses for id in [p.id, *(p.captured or [])]}

        erase_pages(connection, copies(shared | own), copies(own))


def suspect_pages(db: sa.Engine, crawl: Crawl) -> list[int]:
    """Return the ids of a crawl's pages that failed, or that stood in for one that did."""
    with db.connect() as connection:
        return list(
            connection.scalars(sa.select(pages.c.id).where(pages.c.crawl == crawl.id, pages.c.suspect))
        )


def cite_pdf_pages(
    db: sa.Engine, crawl: Crawl, places: Iterable[tuple[int, int]]
) -> dict[tuple[int, int], int]:
    """Return an entry for each archived PDF and page number. Those of a file that is unchanged are reused."""
    own = sa.select(crawls.c.id).filter_by(study=crawl.study, source=crawl.source, origin=crawl.origin)
    query = sa.select(*pages.c["id", "url", "digest", "pdf_page"]).order_by(pages.c.id)
    query = query.where(pages.c.crawl.in_(own), pages.c.pdf_page.is_not(None), ~pages.c.erased)
    known: dict[str, tuple[str, dict[int, int]]] = {}
    found, files = {}, {}
    with db.begin() as connection:
        for id, url, digest, number in connection.execute(query):
            if url not in known or known[url][0] != digest:
                known[url] = digest, {}
            known[url][1][number] = id
        for id, number in places:
            if id not in files:
                files[id] = connection.execute(sa.select(*pages.c[*_STORED]).filter_by(id=id)).one()._asdict()
            digest, cited = known.get(files[id]["url"], ("", {}))
            entry = files[id] | {"crawl": crawl.id, "identity": None, "suspect": False, "pdf_page": number}
            reused = cited.get(number) if digest == entry["digest"] else None
            found[id, number] = (
                reused or connection.scalars(pages.insert().returning(pages.c.id), entry).one()
            )
    return found


def _as_row(page: ArchivedPage) -> dict[str, Any]:
    return {name: getattr(page, name) for name in _STORED} | {"captured": [p.id for p in page.loaded] or None}


class CrawlPages:
    """Saves and finds the pages of one crawl. Any thread may use it."""

    def __init__(self, db: sa.Engine, crawl: Crawl, *, with_suspects: bool = False) -> None:
        self._db, self._crawl, self.started = db, crawl.id, crawl.started
        query = sa.select(pages.c.identity, pages.c.id).where(pages.c.crawl == crawl.id)
        query = query.where(pages.c.identity.is_not(None), ~pages.c.erased).order_by(pages.c.id)
        with db.connect() as connection:
            rows = connection.execute(query if with_suspects else query.where(~pages.c.suspect))
            self._ids: dict[str | None, int] = {row.identity: row.id for row in rows}
            self._add_blobs = upsert(connection, blobs.blobs).on_conflict_do_nothing()
        self._add_pages = pages.insert().values(crawl=crawl.id).returning(pages.c.id)

    @property
    def is_empty(self) -> bool:
        return not self._ids

    def has(self, identity: str) -> bool:
        return identity in self._ids

    def find(self, identity: str) -> ArchivedPage | None:
        id = self._ids.get(identity)
        return page(self._db, id) if id else None

    def save(self, *batch: ArchivedPage) -> None:
        """Commit the pages, with the replies that they loaded, and set their ids."""
        loaded = [other for page in batch for other in page.loaded if not other.id]
        contents = {}
        for page in (*loaded, *batch):
            page.digest = sha256(page.content).hexdigest()
            if not page.erased:
                contents[page.digest] = page.content
        # Bodies are inserted in the order of their keys, or two writers could deadlock.
        keys, compress = sorted(contents), zstandard.ZstdCompressor(level=1).compress
        large = [key for key in keys if len(contents[key]) > blobs.LARGE]
        small = [{"digest": key, "body": compress(contents[key])} for key in keys if key not in large]
        with self._db.begin() as connection:
            if small:
                connection.execute(self._add_blobs, small)
            for key in large:
                blobs.put(connection, contents[key])
            for some in filter(None, [loaded, batch]):
                # One statement draws its ids in the order of its rows, but may return them in any.
                ids = sorted(connection.scalars(self._add_pages, list(map(_as_row, some))))
                for page, id in zip(some, ids, strict=True):
                    page.id = id
        self._ids.update((page.identity, page.id) for page in batch if page.identity and not page.suspect)

    def suspect(self, *identities: str) -> None:
        """Have the crawl fetch these pages again when it is continued."""
        for identity in identities:
            self._ids.pop(identity, None)
        with self._db.begin() as connection:
            for some in blobs.in_parts(identities):
                same = (pages.c.crawl == self._crawl) & pages.c.identity.in_(some)
                connection.execute(pages.update().where(same).values(suspect=True))
