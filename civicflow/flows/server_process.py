"""The process of a Prefect server: `python -m civicflow.flows.server_process [HOST PORT]`.

With no address it is a temporary one, without UI or scheduler. Prefect's own temporary server has no
password, starts only once the client is imported, and outlives a client that is killed. This one prints its
port when it is ready, and stops when its standard input closes.
"""

import asyncio
import gc
import os
import socket
import sys

from filelock import FileLock
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from civicflow.processes import parent_pipe

PAUSES = [0.02 * 1.3**attempt for attempt in range(20)]  # Twelve seconds in all.


async def serve(host: str = "127.0.0.1", port: str = "0", *, temporary: bool) -> None:
    """Run Prefect's API until the parent process closes our standard input."""
    pipe = parent_pipe()
    gc.disable()  # Importing the server makes a million objects and no garbage.
    import uvicorn
    from prefect.server.api.server import create_app
    from prefect.server.database import provide_database_interface
    from prefect.server.services.db_vacuum import vacuum_old_flow_runs

    app = retrying(create_app(ephemeral=temporary, final=True))
    server = uvicorn.Server(
        uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2)
    )
    listener = socket.create_server((host, int(port)))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply would wait 40 ms.
    with FileLock("starting.lock"):  # Two first runs must not both create Prefect's tables.
        serving = asyncio.create_task(server.serve([listener]))
        while not server.started:
            await asyncio.sleep(0.02)
        if temporary:  # Only a lasting server drops old runs by itself.
            await vacuum_old_flow_runs(db=provide_database_interface())
    gc.freeze()
    gc.enable()
    try:
        print(listener.getsockname()[1], flush=True)
        await asyncio.wait(
            [serving, asyncio.create_task(asyncio.to_thread(pipe))], return_when="FIRST_COMPLETED"
        )
    finally:
        server.should_exit = True
        await asyncio.wait([serving], timeout=20)
        os._exit(0)  # All is stored; tearing down the interpreter would take another second.


def retrying(app: ASGIApp) -> ASGIApp:
    """Retry requests that fail with 503 because SQLite was busy. Prefect's UI would show "Unknown error"."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        received: list[Message] = []
        busy = False

        def replay() -> Receive:
            earlier = list(received)

            async def again() -> Message:
                if earlier:
                    return earlier.pop(0)
                received.append(message := await receive())
                return message

            return again

        async def unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or message.get("status") == 503
            if not busy:
                await send(message)

        for pause in PAUSES:
            busy = False
            try:
                await app(dict(scope), replay(), unless_busy)
            except Exception:  # Starlette answers, and then raises the cause as well.
                if not busy:
                    raise
            if not busy:
                return None
            await asyncio.sleep(pause)
        return await app(scope, replay(), send)

    return serve


if __name__ == "__main__":
    asyncio.run(serve(*sys.argv[1:], temporary=not sys.argv[1:]))
