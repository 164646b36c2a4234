"""`civicflow serve` and `civicflow worker`."""

import asyncio
import os
import secrets
import signal
import socket
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from civicflow.errors import InputError
from civicflow.flows.prefect_server import (
    USER,
    Server,
    claiming_home,
    configure_prefect,
    connected,
    running_server,
    server_process,
)
from civicflow.progress import log
from civicflow.settings import Settings
from civicflow.studies.options import ServeOptions
from civicflow.studies.served import StudyFiles


def serve(files: StudyFiles, options: ServeOptions) -> None:
    """Run Prefect's server, the reports site, the supervisor and a worker, until stopped."""
    files.load()
    configure_prefect()
    login, own_server = f"{USER}:{_password()}", running_server()
    here = "127.0.0.1" if options.host == "0.0.0.0" else options.host
    reports_port = options.reports_port or options.port + 1
    reports_url = (options.reports_url or f"http://{here}:{reports_port}").rstrip("/")
    with claiming_home() as announce, ExitStack() as stack:
        _check_free(options.host, reports_port)
        if own_server:
            process, server = None, replace(own_server, reports_url=reports_url)
        else:
            _check_free(options.host, options.port)
            process, port = stack.enter_context(server_process(login, options.host, str(options.port)))
            server = Server(f"http://{here}:{options.port}/api", login, reports_url)

        from civicflow.flows.supervisor import Supervisor
        from civicflow.flows.worker import work
        from civicflow.report.site import serving_reports
        from civicflow.storage.database import open_database

        db = open_database()
        if process:
            port()
        supervisor = Supervisor(stack.enter_context(connected(server)), db, files, reports_url)
        supervisor.set_up()
        stack.enter_context(serving_reports(db, options.host, reports_port, login))
        announce(server)
        _greet([snapshot.study.name for snapshot in files.good.values()], server)
        loops = [supervisor.watch(lambda: process is None or process.poll() is None), supervisor.send()]
        until_stopped(*loops, *([] if options.no_worker else [work()]))


def worker() -> None:
    """Take runs from the server of a `serve` on another machine, until stopped."""
    configure_prefect()
    if not (server := running_server()):
        raise InputError(
            "Set PREFECT_API_URL to the address of `civicflow serve`, such as http://HOST:4200/api."
        )

    from civicflow.flows.worker import work
    from civicflow.storage import deployments
    from civicflow.storage.database import open_database

    with connected(server):
        if not deployments.every(open_database()):
            raise InputError(
                "No study is served from this database. Set CIVICFLOW_DATABASE_URL as for `serve`."
            )
        log.info("Waiting for runs. Ctrl-C stops this worker.")
        until_stopped(work())


def until_stopped(*loops: Coroutine[Any, Any, None]) -> None:
    """Run the loops until Ctrl-C, SIGTERM or the end of one of them, and let each clean up."""

    async def supervise() -> None:
        tasks = [asyncio.create_task(loop) for loop in loops]
        this, events = asyncio.current_task(), asyncio.get_running_loop()
        assert this
        signal.signal(signal.SIGTERM, lambda *_: events.call_soon_threadsafe(this.cancel))
        try:
            ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            log.info("Stopping.")
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    with suppress(KeyboardInterrupt, asyncio.CancelledError):
        asyncio.run(supervise())


def _password() -> str:
    settings = Settings()
    if settings.password:
        return settings.password.get_secret_value()
    file = settings.folder() / "password"
    file.touch(mode=0o600)
    if not file.read_text().strip():
        file.write_text(f"{secrets.token_urlsafe(18)}\n")
    return file.read_text().strip()


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port)).close()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None


def _greet(names: list[str], server: Server) -> None:
    """Print the addresses, and where the password is. Under systemd or Docker, what is printed is a log."""
    settings = Settings()
    where = "CIVICFLOW_PASSWORD" if settings.password else settings.home / "password"
    print(
        f"Serving {', '.join(names)}. Ctrl-C stops it.",
        f"  Prefect's UI: {server.api_url.removesuffix('/api')}  (log in with {USER}:PASSWORD)",
        f"  Reports:      {server.reports_url}  (user {USER})",
        f"  The password is in {where}",
        sep="\n",
        flush=True,
    )
