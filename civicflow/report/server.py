"""The reports site. All of it comes from the database: no path reaches the disk."""

import mimetypes
import secrets
import socket
import threading
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from civicflow.report.page import templates
from civicflow.storage import blobs, deployments, runs

RUNS_LISTED = 30
HEADERS = {
    "WWW-Authenticate": 'Basic realm="civicflow reports", charset="UTF-8"',
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "no-referrer",
}


@contextmanager
def serving_reports(db: sa.Engine, host: str, port: int, login: str) -> Iterator[None]:
    config = uvicorn.Config(site(db, login), log_config=None, access_log=False, timeout_graceful_shutdown=2)
    server, listener = uvicorn.Server(config), socket.create_server((host, port))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


def site(db: sa.Engine, login: str) -> Starlette:
    expected, column = b"Basic " + b64encode(login.encode()), runs.runs.c

    async def guard(request: Request, answer: RequestResponseEndpoint) -> Response:
        known = secrets.compare_digest(request.headers.get("Authorization", "").encode(), expected)
        response = await answer(request) if known else PlainTextResponse("Log in as civicflow.\n", 401)
        response.headers.update(HEADERS)
        return response

    def of_run(request: Request) -> Response:
        return _file(db, request, column.id == min(request.path_params["run"], 2**31 - 1))

    def latest(request: Request) -> Response:
        return _file(db, request, column.study == request.path_params["study"], column.state == "done")

    routes = [
        Route("/", lambda request: HTMLResponse(_index(db))),
        Route("/runs/{run:int}/{file:path}", of_run),
        Route("/studies/{study}/{file:path}", latest),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])


def _file(db: sa.Engine, request: Request, *which: Any) -> Response:
    name, rows = request.path_params["file"], runs.find(db, *which, limit=1)
    if not (parts := rows and (rows[0].outputs or {}).get(name)):
        raise HTTPException(404, "There is no such report.\n")
    with db.connect() as connection:
        content = b"".join(blobs.get(connection, part) for part in parts)
    return Response(content, media_type=mimetypes.guess_type(name)[0] or "text/plain")


def _index(db: sa.Engine) -> str:
    names = sorted({row.study for row in runs.last_of_each_study(db)} | deployments.every(db).keys())
    studies = {
        name: [
            {
                "id": row.id,
                "started": row.started,
                "state": runs.state_of(db, row),
                "files": row.outputs or {},
            }
            for row in runs.find(db, runs.runs.c.study == name, limit=RUNS_LISTED)
        ]
        for name in names
    }
    return templates().get_template("index.html").render(studies=studies)
