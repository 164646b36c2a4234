"""Which Prefect server to talk to, and with what settings: the user's own, that of `civicflow serve`, or a
temporary one. Prefect reads its settings when it is imported, so nothing here imports it at once.
"""

import json
import os
import re
import secrets
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.request import getproxies

from filelock import FileLock, Timeout

from civicflow.errors import CivicflowError, InputError
from civicflow.processes import APART
from civicflow.progress import log
from civicflow.settings import NO_TELEMETRY, Settings, turn_off_telemetry

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

USER = "civicflow"
SETTINGS_FILES = ("prefect.toml", "pyproject.toml", ".env")
CLIENT = {
    # We word the terminal's lines ourselves. The server gets them too, beside Prefect's.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    "PREFECT_LOGGING_EXTRA_LOGGERS": "civicflow",
    "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
    "PREFECT_WORKER_QUERY_SECONDS": "2",
}
SERVER = {
    "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
    "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_STATIC_DIRECTORY": "ui",  # By default it writes into its own installation.
    "PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED": "events,flow_runs",  # Runs are kept for 90 days.
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "15",
    # Task runs are stored in batches. Prefect rounds the interval down, so below 1 it would spin.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


@dataclass(frozen=True)
class Server:
    """The address of a Prefect server, and how to log in to it."""

    api_url: str
    login: str | None = field(default=None, repr=False)
    reports_url: str | None = None
    """Set where `serve` is up, and with it workers that can retry a run."""
    temporary: bool = False
    api_key: str | None = field(default=None, repr=False)


def configure_prefect() -> None:
    """Keep Prefect's files in our home, and its profiles where the user has them."""
    turn_off_telemetry()
    profiles = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser() / "profiles.toml"
    own = {"PREFECT_PROFILES_PATH": str(profiles), "PREFECT_HOME": str(Settings().folder("prefect"))}
    for name, value in (CLIENT | own).items():
        os.environ.setdefault(name, value)
    _bypass_proxy_for_loopback()


def _bypass_proxy_for_loopback() -> None:
    """Keep requests to this machine away from an office's proxy, which cannot reach it and must not see them.

    Any proxy variable hides the system's own setting on macOS and Windows, so that is copied first.
    """
    proxies = getproxies()
    direct = proxies.pop("no", "")
    if proxies and "127.0.0.1" not in direct and direct != "*":
        os.environ.update({f"{scheme}_proxy": address for scheme, address in proxies.items()})
        os.environ["no_proxy"] = f"{direct},127.0.0.1".lstrip(",")


@contextmanager
def any_server(*, temporary: bool = False) -> Iterator[Callable[[], Server]]:
    """Use a running server, or start a temporary one. Yield a function that waits until it is ready."""
    configure_prefect()
    if not temporary and (server := running_server()):
        yield lambda: server
    else:
        login = f"{USER}:{secrets.token_urlsafe()}"
        with server_process(login) as (_, port):
            yield lambda: Server(f"http://127.0.0.1:{port()}/api", login, temporary=True)


def running_server() -> Server | None:
    """Return the user's own server, or else that of `serve`, if any. Call `configure_prefect` first."""
    own, home = _own_server(), Settings().folder()
    try:
        with FileLock(home / "serve.lock", blocking=False):
            pass
    except Timeout:
        if (home / "serve.json").exists():
            served = Server(**json.loads((home / "serve.json").read_text()))
            if own is None or own.api_url == served.api_url:
                return served
    return own


def _own_server() -> Server | None:
    """Return the server that Prefect's settings name: in the environment, a profile or a project's files."""
    files = [Path(os.environ.get("PREFECT_PROFILES_PATH", "")), *map(Path, SETTINGS_FILES)]
    if not os.environ.get("PREFECT_API_URL") and not any(
        file.is_file() and b"prefect" in file.name.encode() + file.read_bytes().lower() for file in files
    ):
        return None  # Importing Prefect to ask would hold up the temporary server by a second or two.
    from prefect.settings import Settings as PrefectSettings

    api, password = PrefectSettings().api, Settings().password
    if not api.url:
        return None
    key, login = (secret.get_secret_value() if secret else None for secret in (api.key, api.auth_string))
    if password and not key and not login:  # A worker, calling `serve` on another machine.
        login = f"{USER}:{password.get_secret_value()}"
    return Server(api.url, login, api_key=key)


@contextmanager
def connected(server: Server) -> Iterator["SyncPrefectClient"]:
    """Point Prefect at a server."""
    import httpx
    from prefect.context import SyncClientContext
    from prefect.settings import temporary_settings

    # An empty text, since Prefect would pass over None and keep what a profile says.
    settings: dict[Any, str] = {"api.url": server.api_url, "api.key": server.api_key or ""}
    settings["api.auth_string"] = server.login or ""
    with temporary_settings(settings), (shared := SyncClientContext()).client as client:
        try:
            client.hello()
        except httpx.HTTPStatusError as error:
            raise CivicflowError(
                f"The Prefect server answered {error.response.status_code}. Check that PREFECT_API_URL ends "
                "in /api, and that PREFECT_API_KEY, PREFECT_API_AUTH_STRING or CIVICFLOW_PASSWORD is that "
                "server's."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL):
            raise CivicflowError(
                "The Prefect server does not answer. Start it, or for a temporary one take PREFECT_API_URL "
                "out of the environment and of Prefect's active profile."
            ) from None
        with shared:  # All who ask for a client in here get this one. Making each takes 30 ms.
            yield client


@contextmanager
def claiming_home() -> Iterator[Callable[[Server], None]]:
    """Make this the home's only `serve`. Yield a function that tells other commands where its server is."""
    home = Settings().folder()

    def announce(server: Server) -> None:
        (draft := home / "serve.new").touch(mode=0o600)
        draft.write_text(json.dumps(asdict(server)))
        draft.replace(home / "serve.json")

    try:
        claim = FileLock(home / "serve.lock").acquire(timeout=1)
    except Timeout:
        raise InputError(f"civicflow serve is already running on {home}. Stop it first.") from None
    with claim:
        (home / "serve.json").unlink(missing_ok=True)
        try:
            yield announce
        finally:
            (home / "serve.json").unlink(missing_ok=True)


@contextmanager
def server_process(login: str, *address: str) -> Iterator[tuple[subprocess.Popen[str], Callable[[], int]]]:
    """Start a server on the home. Yields its process, and a function that waits for its port."""
    home = Settings().folder("prefect")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    own = {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_AUTH_STRING": login}
    if address and (database := Settings().prefect_database_url):
        url = re.sub(r"^[\w+]+:", "postgresql+asyncpg:", database.get_secret_value())
        own["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
    elif not (home / "prefect.db").exists():
        log.info("Setting up Prefect's database. Only the first run waits for this.")
    with (
        (home / "server.log").open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-m", "civicflow.flows.server_process", *address],
            env=inherited | NO_TELEMETRY | SERVER | own,
            cwd=home,  # Prefect would read the settings of whatever project it was started in.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            **APART,  # After Ctrl-C it must still record how the runs ended.
        ) as process,
    ):

        def port() -> int:
            assert process.stdout
            if not (line := process.stdout.readline()):
                raise CivicflowError(
                    f"Prefect's server did not start; see {errors.name}. "
                    f"Moving {home} away starts it afresh, and loses no record."
                )
            return int(line)

        yield process, port
