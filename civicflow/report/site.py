"""The reports site: runs, reports, records, archived pages and feeds. All of it comes from the database."""

import mimetypes
import secrets
import socket
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlencode

import pandas as pd
import sqlalchemy as sa
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from civicflow.errors import InputError
from civicflow.report.page import templates
from civicflow.storage import archive, blobs, changes, deployments, history, messages, runs
from civicflow.storage.dataset import DECLARED
from civicflow.storage.loads import datasets, loads
from civicflow.storage.runs import LARGEST_ID
from civicflow.storage.trace import trace
from civicflow.tables.columns import fold
from civicflow.tables.keys import as_text, to_column
from civicflow.tables.write import write_table

ON_A_PAGE = 50
IN_A_FEED = 200
HEADERS = {
    "WWW-Authenticate": 'Basic realm="civicflow reports", charset="UTF-8"',
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
    "Referrer-Policy": "no-referrer",
}
LOADS_NOTHING = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
OWN_PAGE = {"Content-Security-Policy": f"{LOADS_NOTHING}; frame-src 'self'; form-action 'self'"}
ARCHIVED_PAGE = {"Content-Security-Policy": f"{LOADS_NOTHING}; sandbox"}
"""An archived page runs no script, sends no form and loads nothing, even when it is opened by itself."""


@contextmanager
def serving_reports(db: sa.Engine, host: str, port: int, login: str) -> Iterator[None]:
    """Serve the reports site in a thread, while the `with` block lasts."""
    config = uvicorn.Config(
        ReportsSite(db, login).app, log_config=None, access_log=False, timeout_graceful_shutdown=2
    )
    server, listener = uvicorn.Server(config), socket.create_server((host, port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply would wait 40 ms.
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


class ReportsSite:
    """The site's pages. Each asks for the login."""

    def __init__(self, db: sa.Engine, login: str) -> None:
        self.db, self._authorization = db, b"Basic " + b64encode(login.encode())
        routes = {
            "/": self.front_page,
            "/runs/{run:int}": self.run,
            "/runs/{run:int}/{file:path}": self.file,
            "/studies/{study}/feed.atom": self.feed,
            "/studies/{study}/sources/{source}": self.records,
            "/studies/{study}/sources/{source}/record": self.record,
            "/studies/{study}/{file:path}": self.file,
            "/alerts/{alert:int}": self.alert,
            "/pages/{page:int}": self.page,
            "/pages/{page:int}/content": self.page_content,
        }
        self.app = Starlette(
            routes=[Route(path, answer) for path, answer in routes.items()],
            middleware=[Middleware(BaseHTTPMiddleware, dispatch=self._guard)],
            exception_handlers={InputError: lambda _, error: PlainTextResponse(f"{error}\n", 404)},
        )

    async def _guard(self, request: Request, answer: RequestResponseEndpoint) -> Response:
        known = secrets.compare_digest(request.headers.get("Authorization", "").encode(), self._authorization)
        response = await answer(request) if known else PlainTextResponse("Log in as civicflow.\n", 401)
        response.headers.update(HEADERS)
        return response

    def front_page(self, request: Request) -> Response:
        """Each study's latest report, and all runs, the newest first."""
        db, column, page = self.db, runs.runs.c, _page_number(request)
        names = sorted({row.study for row in runs.last_of_each_study(db)} | deployments.every(db).keys())
        only = [column.study == study] if (study := request.query_params.get("study")) else []
        found = runs.find(db, *only, limit=ON_A_PAGE + 1, skip=(page - 1) * ON_A_PAGE)
        listed = [(row, runs.state_of(db, row), runs.steps_of(db, row.id)) for row in found[:ON_A_PAGE]]
        latest = {name: runs.latest(db, name) for name in names}
        studies = {name: (run, self._sources(name, run)) for name, run in latest.items()}
        more = len(found) > ON_A_PAGE
        return _shown(request, "front.html", studies=studies, only=study, runs=listed, page=page, more=more)

    def run(self, request: Request) -> Response:
        """What one run did: where every message about it leads."""
        row = self._run(request)
        steps, changed = runs.steps_of(self.db, row.id), []
        for step in (step for step in steps if step.changes):
            with suppress(InputError):
                changed += changes.of_study(
                    self.db, row.study, source=step.name, until=row.id, most=ON_A_PAGE
                )
        alerts, state = messages.find_alerts(self.db, run=row.id)[::-1], runs.state_of(self.db, row)
        facts = {
            "steps": steps,
            "changed": changed,
            "alerts": alerts,
            "dropped": runs.why_dropped(self.db, row.id),
        }
        return _shown(request, "run.html", run=row, state=state, **facts)

    def file(self, request: Request) -> Response:
        name, study = request.path_params["file"], request.path_params.get("study")
        row = runs.latest(self.db, study) if study else self._run(request)
        if not row or (parts := (row.outputs or {}).get(name)) is None:
            raise InputError((row and runs.why_dropped(self.db, row.id)) or "There is no such report.")
        with self.db.connect() as connection:
            content = b"".join(blobs.get(connection, part) for part in parts)
        content = content or self._collected(row, Path(name).stem)
        return Response(content, media_type=mimetypes.guess_type(name)[0] or "text/plain")

    def feed(self, request: Request) -> Response:
        study = request.path_params["study"]
        if not (site := deployments.reports_url(self.db, study)):
            raise InputError("There is no such study.")
        alerts = messages.find_alerts(self.db, IN_A_FEED, study=study)
        updated = alerts[0].created if alerts else datetime.now(UTC)
        feed = (
            templates()
            .get_template("site/feed.xml")
            .render(study=study, site=site, alerts=alerts, updated=updated)
        )
        return Response(feed, media_type="application/atom+xml")

    def alert(self, request: Request) -> Response:
        """Redirect a message's link to its record. The link holds a number, since the key may be private."""
        if not (found := messages.find_alerts(self.db, id=min(request.path_params["alert"], LARGEST_ID))):
            raise InputError("There is no such alert.")
        alert = found[0]
        record = f"studies/{alert.study}/sources/{alert.source}/record?{urlencode({'key': alert.key}, True)}"
        return RedirectResponse("../" + (record if alert.key else f"runs/{alert.run}"))

    def records(self, request: Request) -> Response:
        """A source's current records that hold every word searched for."""
        study, source, page = (
            request.path_params["study"],
            request.path_params["source"],
            _page_number(request),
        )
        origins = self._sources(study, runs.latest(self.db, study)).get(source, {})
        origin = request.query_params.get("origin") or next(iter(origins), None)
        rows = history.records(study, source, origin=origin)
        texts = pd.DataFrame({name: as_text(to_column(cells)).to_pandas() for name, cells in rows.items()})
        for word in request.query_params.get("q", "").split():
            held = {
                name: cells.str.contains(word, case=False, regex=False, na=False)
                for name, cells in texts.items()
            }
            texts = texts[pd.DataFrame(held).any(axis=1)]
        shown, keys = (
            texts.iloc[(page - 1) * ON_A_PAGE :][:ON_A_PAGE],
            set(map(fold, origins.get(origin or "", []))),
        )
        key = [name for name in shown if fold(name) in keys]
        listed = [
            ([f"{name}={row[name]}" for name in key or row if isinstance(row[name], str)], row)
            for row in shown.to_dict("records")
        ]
        paging = {
            "page": page,
            "more": page * ON_A_PAGE < len(texts),
            "found": len(texts),
            "total": len(rows),
        }
        facts = {
            "columns": list(shown),
            "origins": origins,
            "origin": origin,
            "collected": rows.attrs["collected"],
        }
        return _shown(request, "records.html", study=study, source=source, rows=listed, **paging, **facts)

    def record(self, request: Request) -> Response:
        """Every version of a record, with the pages that showed it."""
        study, source, asked = (
            request.path_params["study"],
            request.path_params["source"],
            request.query_params,
        )
        found = trace(self.db, study, source, asked.getlist("key"), asked.get("origin"))
        return _shown(request, "record.html", study=study, source=source, records=found[:ON_A_PAGE])

    def page(self, request: Request) -> Response:
        page = self._archived(request)
        return _shown(request, "page.html", page=page, is_shown=_type_shown(page) is not None)

    def page_content(self, request: Request) -> Response:
        page = self._archived(request)
        if (shown := _type_shown(page)) and "download" not in request.query_params:
            return Response(page.content, headers=ARCHIVED_PAGE | {"Content-Type": shown})
        suffix = mimetypes.guess_extension(_type(page).partition(";")[0]) or ""
        saved = {"Content-Disposition": f'attachment; filename="page-{page.id}{suffix}"'}
        return Response(page.content, headers=ARCHIVED_PAGE | saved, media_type="application/octet-stream")

    def _run(self, request: Request) -> sa.Row[Any]:
        if not (rows := runs.find(self.db, runs.runs.c.id == min(request.path_params["run"], LARGEST_ID))):
            raise InputError("There is no such run.")
        return rows[0]

    def _sources(self, study: str, run: sa.Row[Any] | None) -> dict[str, dict[str, list[str]]]:
        """For each source, the key of each origin. The origin that this run read comes first."""
        newest = sa.select(sa.func.max(loads.c.id)).group_by(loads.c.dataset)
        of_run = datasets.c.id.in_(sa.select(loads.c.dataset).filter_by(run=run.id if run else 0))
        query = sa.select(datasets.c.source, datasets.c.origin, loads.c.key).join(loads)
        query = query.where(datasets.c.study == study, loads.c.id.in_(newest))
        found: dict[str, dict[str, list[str]]] = {}
        with self.db.connect() as connection:
            for row in connection.execute(
                query.order_by(of_run.desc(), datasets.c.origin != DECLARED, loads.c.id)
            ):
                found.setdefault(row.source, {})[row.origin] = row.key
        return found

    def _collected(self, run: sa.Row[Any], source: str) -> bytes:
        """Write a source's table from its history, since it is not stored again with each report."""
        origin = next(iter(self._sources(run.study, run).get(source, {})), None)
        with TemporaryDirectory() as folder:
            write_table(history.records(run.study, source, run.id, origin), file := Path(folder, "table.csv"))
            return file.read_bytes()

    def _archived(self, request: Request) -> archive.ArchivedPage:
        try:
            page = archive.page(self.db, min(request.path_params["page"], LARGEST_ID))
        except sa.exc.NoResultFound:
            raise InputError("There is no such page in the archive.") from None
        if page.erased:
            raise InputError(f"This page held a record that has been erased. Its SHA-256 was {page.digest}.")
        return page


def _shown(request: Request, template: str, **values: Any) -> Response:
    """Render one of the site's pages. Links are relative, so that it works under any folder of a proxy."""

    def with_query(**changed: Any) -> str:
        return "?" + urlencode({**request.query_params, **changed}, True)

    root = "../" * (request.url.path.count("/") - 1) or "./"
    page = templates().get_template(f"site/{template}")
    text = page.render(
        root=root, with_query=with_query, urlencode=urlencode, asked=request.query_params, **values
    )
    return Response(text, media_type="text/html", headers=OWN_PAGE)


def _page_number(request: Request) -> int:
    text = request.query_params.get("page", "")
    return max(int(text), 1) if text.isdecimal() and len(text) < 8 else 1


def _type(page: archive.ArchivedPage) -> str:
    return page.headers.get("content-type") or mimetypes.guess_type(page.url)[0] or ""


def _type_shown(page: archive.ArchivedPage) -> str | None:
    """Return the media type to show an archived page as: HTML, plain text, or None for a download."""
    kind, _, charset = _type(page).lower().partition(";")
    charset = "charset=utf-8" if page.way != "http" or "json" in kind else charset.strip()
    if "html" in kind or page.way == "browser":
        return f"text/html; {charset}".rstrip("; ")
    return (
        f"text/plain; {charset}".rstrip("; ")
        if kind.startswith("text/") or kind.endswith(("json", "xml"))
        else None
    )
