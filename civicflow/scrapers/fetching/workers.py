"""Fetching pages side by side, on an event loop that runs in a thread beside the scraper's.

One thread serves all connections. With a thread for each, a third of a crawl's processor time would go to
switching between them.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Coroutine, Iterable, Iterator
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any, TypeVar

from civicflow.errors import InputError
from civicflow.scrapers.conduct import CrawlStopped
from civicflow.scrapers.fetching.fetcher import IN_CHECK, Fetcher
from civicflow.scrapers.messages import PageFault, Request
from civicflow.scrapers.pages.page import Page

T = TypeVar("T")
AHEAD = 8
"""So many pages may wait to be read, for each connection. This bounds a crawl's memory."""


@dataclass(slots=True)
class _Fetch:
    request: Request
    afresh: bool
    outcome: Page | PageFault | None = None
    wanted: bool = True


class Workers:
    """Runs a fetcher for a scraper. The thread is a daemon, so a hung check cannot keep the process alive."""

    def __init__(self, fetcher: Fetcher) -> None:
        self._fetcher, self._loop = fetcher, asyncio.new_event_loop()
        self._queue: asyncio.Queue[_Fetch] = asyncio.Queue()
        self._closing, self._progressed = asyncio.Event(), threading.Event()
        self._fatal: BaseException | None = None
        self._thread = threading.Thread(target=self._run, name="civicflow-fetch", daemon=True)
        self._thread.start()

    def fetch(
        self, requests: Iterable[Request], *, afresh: bool = False
    ) -> Iterator[tuple[Request, Page | PageFault]]:
        """Yield each request with its page or its fault, in order."""
        if IN_CHECK.get():
            raise InputError("A request's check must not fetch. Do that in the scraper's own function.")
        self.raise_if_stopped()
        waiting: deque[_Fetch] = deque()
        fetches, most = (
            (_Fetch(request, afresh) for request in requests),
            AHEAD * self._fetcher.client.connections,
        )
        try:
            while True:
                # A site may keep a form's state in its session, so the steps of a form go one at a time.
                if len(waiting) <= most // 2 and not (waiting and waiting[-1].request.step):
                    more = []
                    for fetch in fetches:
                        more.append(fetch)
                        if fetch.request.step or len(waiting) + len(more) == most:
                            break
                    if more:
                        waiting += more
                        self._loop.call_soon_threadsafe(self._enqueue, more)
                if not waiting:
                    return
                while (outcome := waiting[0].outcome) is None:
                    self._progressed.wait(0.1)
                    self._progressed.clear()
                    self.raise_if_stopped()
                self.raise_if_stopped()
                yield waiting.popleft().request, outcome
        finally:
            for fetch in waiting:
                fetch.wanted = False

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        """Return the result of one of the fetcher's coroutines."""
        outcome = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        while not wait([outcome], 0.1).done:
            self.raise_if_stopped()
        return outcome.result()

    def raise_if_stopped(self) -> None:
        try:
            self._fetcher.conduct.raise_if_stopped()
        except CrawlStopped as stopped:
            raise self._fatal or stopped from None

    def close(self) -> None:
        self._fetcher.conduct.stopping.set()
        self._fetcher.client.close_browsers()
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(1)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:  # It cancels what is left at the end.
            runner.run(self._serve())

    async def _serve(self) -> None:
        workers = [asyncio.create_task(self._work()) for _ in range(self._fetcher.client.connections)]
        await self._closing.wait()
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)
        self._fetcher.client.http.close()

    def _enqueue(self, fetches: list[_Fetch]) -> None:
        for fetch in fetches:
            self._queue.put_nowait(fetch)

    async def _work(self) -> None:
        while True:
            fetch = await self._queue.get()
            try:
                if fetch.wanted:
                    fetch.outcome = await self._fetcher.fetch(fetch.request, afresh=fetch.afresh)
            except PageFault as fault:
                fetch.outcome = fault
            except asyncio.CancelledError:
                raise
            except BaseException as error:
                # A challenge or a long Retry-After stops every request now, not when its page is reached.
                self._fatal = self._fatal or error
                self._fetcher.conduct.stopping.set()
            # The scraper's thread is woken only after the other pages of the same commit are read.
            self._loop.call_soon(self._progressed.set)
