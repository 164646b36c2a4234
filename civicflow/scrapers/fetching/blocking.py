"""Making calls that block without holding up a crawl's event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import sqlalchemy as sa

T = TypeVar("T")


async def in_thread(call: Callable[[], T], *, unless: bool = False) -> T:
    """Make a call in a thread, `unless` it is known to be so quick that the thread would cost more.

    The thread is a daemon, unlike that of `asyncio.to_thread`, so a hung call cannot keep the process alive.
    """
    if unless:
        return call()
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="civicflow-blocking", daemon=True).start()
    return await asyncio.wrap_future(outcome)


def is_local(db: sa.Engine) -> bool:
    """Tell whether a database answers without a network, and so quickly."""
    return db.dialect.name == "sqlite"
