"""The practice portal: one HTTP server on loopback that holds every site at its real paths."""

import hashlib
import socket
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic
from typing import Any, Self

from civicflow.errors import InputError
from civicflow.practice import downloads, stand_in
from civicflow.practice.budget import Appropriations
from civicflow.practice.filings import GiftFilings
from civicflow.practice.notices import Notices
from civicflow.practice.permits import Permits
from civicflow.practice.places import Places
from civicflow.practice.register import Register
from civicflow.practice.schools import Incomes, Surveys
from civicflow.practice.trouble import Fault, Trouble
from civicflow.practice.web import Received, Response, Routes, Row, page, route

CONTENTS = {
    "/places": "A paged list with detail pages",
    "/api/places": "The same list as JSON",
    "/app/places": "The same list, drawn by a script, with a button for the next page",
    "/app/feed": "The same list, growing as you scroll",
    "/permits.aspx": "A search form that posts back",
    "/filings": "Disclosures of gifts, as PDFs behind an index page",
    "/notices": "Layoff notices, as monthly tables in PDFs",
    "/cps/5e/2018/": "School surveys",
    "/zipcodes-chicago-il": "Income by ZIP code",
    "/xacxom": "Declarations of income and assets",
    "/resource/5242-pnmt.json": "A city budget, as Socrata serves it",
    downloads.JOBS_PATH: "Employment by sector, as a CSV file",
    downloads.HOBBIES_PATH: "A survey of interests, as a CSV file",
    downloads.ZIP_PATH: "ZIP code areas, as GeoJSON",
    downloads.COUNTRIES_PATH: "Countries, as GeoJSON",
}


@dataclass(frozen=True)
class LogEntry(Received):
    """A line of the log: a request, and what became of it."""

    status: int
    fault: Fault | None


class Portal:
    """The server, which runs while its `with` block lasts. Any attribute may be changed meanwhile.

    A number says how many records to generate. `schools`, `incomes` and `budget` also take rows to serve.
    """

    def __init__(
        self,
        *,
        seed: int = 0,
        schools: int | Iterable[Row] = 60,
        incomes: Iterable[Row] | None = None,
        people: int = 120,
        places: int = 45,
        permits: int = 120,
        filings: int = 12,
        budget: int | Iterable[Row] = 2500,
        latency: float = 0.0,
        trouble: Trouble | None = None,
        robots: str = "User-agent: *\nDisallow: /private/\n",
        port: int = 0,
    ) -> None:
        self.surveys = Surveys(schools, seed)
        self.incomes = Incomes(incomes, seed)
        self.register = Register(people, seed)
        self.places = Places(places, seed)
        self.permits = Permits(permits, seed)
        self.filings = GiftFilings(filings, seed)
        self.notices = Notices(seed)
        self.budget = Appropriations(budget, seed)
        self.latency, self.trouble, self.robots, self.port = latency, trouble, robots, port
        self.log: list[LogEntry] = []
        self.routes: Routes = {
            "/": _contents,
            stand_in.PATH: stand_in.complete,
            "/robots.txt": lambda _: Response(self.robots.encode(), content_type="text/plain"),
            downloads.HOBBIES_PATH: lambda _: Response(downloads.hobbies_file(seed), content_type="text/csv"),
            downloads.ZIP_PATH: lambda _: Response(downloads.zip_areas(), content_type="application/json"),
            downloads.COUNTRIES_PATH: lambda _: Response(downloads.countries(), content_type="text/plain"),
            downloads.JOBS_PATH: lambda _: Response(
                downloads.jobs_file(seed), content_type="text/plain; charset=utf-8"
            ),
        }
        sites = (
            self.register,
            self.surveys,
            self.incomes,
            self.places,
            self.permits,
            self.filings,
            self.notices,
            self.budget,
        )
        for site in sites:
            self.routes |= site.routes()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def model_settings(self) -> dict[str, str]:
        """The environment in which the portal's stand-in answers in place of a language model."""
        return {"OPENAI_BASE_URL": f"{self.url}/v1", "CIVICFLOW_MODEL": stand_in.STAND_IN}

    def paths(self, start: str = "/") -> list[str]:
        """What has been asked for under a path, with its query, in order. robots.txt is left out."""
        return [v.target for v in self.log if v.target.startswith(start) and v.path != "/robots.txt"]

    def answer(self, request: Received) -> Response:
        """The response of a site that behaves."""
        try:
            response = route(self.routes, request)
        except (KeyError, ValueError) as error:
            return Response(f"Bad request: {error}".encode(), 400, "text/plain; charset=utf-8")
        if request.method != "GET" or response.status != 200:
            return response
        tag = f'"{hashlib.blake2b(response.body, digest_size=8).hexdigest()}"'
        response = replace(response, headers={"ETag": tag, **response.headers})
        if request.headers.get("if-none-match") == tag and not self.trouble:
            return replace(response, body=b"", status=304)
        return response

    def __enter__(self) -> Self:
        try:
            self._server = _Server(self)
        except OSError as error:
            raise InputError(f"Port {self.port} cannot be used: {error.strerror}. Choose another.") from None
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()


def _contents(_: Received) -> Response:
    items = "".join(f'<li><a href="{path}">{title}</a></li>' for path, title in CONTENTS.items())
    return page("Practice portal", f"<h1>civicflow's practice portal</h1><ul>{items}</ul>")


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, portal: Portal) -> None:
        self.portal = portal
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", portal.port), _Handler)

    def close(self) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):  # A client may leave whenever it likes.
            super().handle()
        self.server.connections.discard(self.connection)

    def do_GET(self) -> None:
        arrived, portal, trouble = monotonic(), self.server.portal, self.server.portal.trouble
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Received(self.command, self.path, headers, body, arrived)
        response = portal.answer(request)
        fault = trouble.fault(request) if trouble else None
        if trouble and fault:
            response = trouble.spoil(response, fault)
        portal.log.append(LogEntry(**vars(request), status=response.status, fault=fault))
        self.server.closing.wait(arrived + portal.latency - monotonic())

        head = _head(response)
        if fault in ("cut", "stall"):
            self.wfile.write(head + response.body[: len(response.body) // 2])
        elif fault != "drop":
            self.wfile.write(head if self.command == "HEAD" else head + response.body)
        if trouble and fault == "stall":
            self.server.closing.wait(trouble.stall)
        self.close_connection |= fault in ("cut", "stall", "drop")

    do_HEAD = do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Print nothing, since the portal keeps a log of its own."""


def _head(response: Response) -> bytes:
    headers = {
        "Content-Type": response.content_type,
        "Content-Length": len(response.body),
        "X-Generated-Data": "civicflow practice portal",
        **response.headers,
    }
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}\r\n{lines}\r\n".encode()
