"""The rules that every request follows: the user agent, the allowed hosts, robots.txt and the rate."""

import asyncio
import random
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from functools import partial
from importlib.metadata import version
from typing import TypeVar

import sqlalchemy as sa
from protego import Protego

from civicflow.errors import CivicflowError
from civicflow.progress import interrupted, log
from civicflow.retry import retry_after
from civicflow.scrapers.addresses import Addresses, host_of, origin_of
from civicflow.scrapers.fetching.blocking import in_thread, is_local
from civicflow.scrapers.messages import Refused, Reply, is_struggling
from civicflow.scrapers.options import BaseSource
from civicflow.settings import Settings
from civicflow.storage.pacing import Turn, Turns
from civicflow.words import to_the_minute

# A server sees requests a little closer together than they were planned. So turns are this much wider
# than the rate asks, and a request that misses its turn by more than LATE seconds waits for another.
MARGIN = 1.033
LATE = 0.012
WINDOWS_TIMER_STEP = 0.032
"""Windows' clock and its sleep each move in steps of 16 ms, so there a request seems that much later."""
TIMER_STEP = WINDOWS_TIMER_STEP if sys.platform == "win32" else 0
SHORTEST_LEAD, LONGEST_LEAD = 0.005, 2.0
UNCLEAR_WAIT = 5.0
"""A Retry-After that cannot be read means so many seconds."""
PRODUCT = "civicflow"
ROBOTS_SECONDS = 24 * 3600
"""A robots.txt is trusted for this long (RFC 9309, section 2.4)."""
T = TypeVar("T")


class CrawlStopped(CivicflowError):
    """The user or an error in another request has stopped the crawl."""

    def __init__(self, message: str = "The crawl was stopped. The next run continues it.") -> None:
        super().__init__(message)


class Throttle:
    """Keeps this crawl to one host's rate. Turns to send come from the database, which workers share."""

    def __init__(self, db: sa.Engine, host: str, source: BaseSource) -> None:
        self.spacing = 1 / source.rate
        self._host, self._source, self._turns, self._is_local = host, source, Turns(db, host), is_local(db)
        self._slowdown = 1.0
        self._lead = SHORTEST_LEAD
        """The seconds before its turn at which a request starts to connect."""
        self._held_until = self._looked = 0.0
        self._looking = asyncio.Lock()

    async def wait_to_connect(self, missed: Turn | None = None) -> Turn | None:
        """Wait until it is time to connect, and return the turn to send at, or None with no rate limit."""
        await self._wait_out_hold(max_age=0.25)
        # A site that keeps failing is given some room even where the source sets no rate.
        spacing = self._slowdown * (self.spacing if self._slowdown < 4 else max(self.spacing, 0.002))
        if not (spacing or self._source.pause):
            return None
        pause = random.uniform(*self._source.pause) if self._source.pause else 0
        while True:
            turn = await self._query(partial(self._turns.take, spacing * MARGIN, self._lead, pause, missed))
            await _sleep_until(turn.monotonic - self._lead)
            if not await self._wait_out_hold(max_age=0.02):
                return turn

    async def wait_to_send(self, turn: Turn | None) -> None:
        """Wait for this turn, or for a later one if this one has passed."""
        while turn:
            # Connect earlier next time if this request was late, and a little later if it was not.
            behind = time.monotonic() - turn.monotonic
            lead = self._lead + behind * 1.5 if behind > 0 else self._lead * 0.99
            await _sleep_until(turn.monotonic)
            now, allowed = time.monotonic(), max(LATE, self.spacing * LATE, TIMER_STEP)
            self._lead = min(max(lead, SHORTEST_LEAD), LONGEST_LEAD)
            if now - turn.monotonic <= allowed and now >= self._held_until:
                return
            turn = await self.wait_to_connect(missed=turn)

    async def adjust_to(self, reply: Reply | None) -> None:
        """Slow down after an error or no reply (None), and speed up again after a good reply."""
        if reply is None or is_struggling(reply.status):
            self._slowdown = min(self._slowdown * 1.5, 30)
        elif reply.status < 400:
            self._slowdown = max(self._slowdown * 0.85, 1)
        if reply and reply.status >= 300 and (seconds := retry_after(reply.headers, UNCLEAR_WAIT)):
            self._held_until = max(self._held_until, time.monotonic() + seconds)
            await self._query(partial(self._turns.hold, seconds))
            if UNCLEAR_WAIT < seconds <= self._source.max_wait:
                log.info("%s asks for a pause of %.0f seconds.", self._host, seconds)

    async def _wait_out_hold(self, max_age: float) -> bool:
        """Obey a Retry-After sent to any worker, as of `max_age` seconds ago. Tell whether there was one."""
        waited = False
        while True:
            if time.monotonic() - self._looked > max_age:
                async with self._looking:
                    if time.monotonic() - self._looked > max_age:
                        if seconds := await self._query(self._turns.held_for):
                            self._held_until = max(self._held_until, time.monotonic() + seconds)
                        self._looked = time.monotonic()
            if (left := self._held_until - time.monotonic()) <= 0:
                return waited
            self._give_up_on(left)
            await asyncio.sleep(left)
            waited = True

    async def _query(self, call: Callable[[], T]) -> T:
        return await in_thread(call, unless=self._is_local)

    def _give_up_on(self, seconds: float) -> None:
        if seconds > self._source.max_wait:
            until = datetime.now().astimezone() + timedelta(seconds=seconds + 59)
            raise CivicflowError(
                f"{self._host} asks to be left alone for {timedelta(seconds=round(seconds))} (Retry-After). "
                f"Run again after {to_the_minute(until)}: the crawl continues where it stopped."
            )


async def _sleep_until(moment: float) -> None:
    if (seconds := moment - time.monotonic()) > 0:
        await asyncio.sleep(seconds)


class Conduct:
    """Decides for one crawl whether a request may be sent, and when."""

    def __init__(
        self,
        db: sa.Engine,
        source: BaseSource,
        addresses: Addresses,
        read_robots: Callable[[str], Awaitable[str]],
    ) -> None:
        contact = Settings().contact
        contact = contact and " ".join(contact.split()).encode("ascii", "backslashreplace").decode()
        self.user_agent = f"{PRODUCT}/{version(PRODUCT)} ({f'+{contact}' if contact else 'public records'})"
        self.timeout, self.max_bytes = source.timeout, int(source.max_mb * 1e6)
        self.stopping = threading.Event()
        self.requests = 0
        self._db, self._source, self._addresses, self._read_robots = db, source, addresses, read_robots
        self._throttles: dict[str, Throttle] = {}
        self._robots: dict[str, tuple[float, Protego]] = {}
        """For each origin, when its rules expire, and the rules."""
        self._reading_robots = asyncio.Lock()

    def check_host(self, url: str) -> None:
        """Raise unless the address is on one of the source's hosts."""
        if not (host := host_of(url)):
            raise Refused(url[:200], "only plain http and https addresses are followed")
        if host not in self._addresses.own:
            remedy = "" if self._addresses.is_moved else f' If it belongs here, add hosts = ["{host}"]'
            raise Refused(url, f"this is not one of the source's hosts, so it was not followed.{remedy}")

    async def check_allowed(self, url: str) -> None:
        """Raise unless the address is on one of the source's hosts, and robots.txt allows it."""
        self.check_host(url)
        if not (rules := self._known_rules(origin := origin_of(url))):
            async with self._reading_robots:
                rules = self._known_rules(origin) or await self._new_rules(origin)
        if not rules.can_fetch(url, PRODUCT):
            raise Refused(url, "robots.txt forbids it. Ask the site's owner, or give a file with --input")

    def throttle(self, url: str) -> Throttle:
        host = host_of(url).removeprefix("www.")
        if host not in self._throttles:
            self._throttles[host] = Throttle(self._db, host, self._source)
        return self._throttles[host]

    def raise_if_stopped(self, within: float = 0) -> None:
        """Raise if the crawl is stopping, or starts to within these seconds. Any thread may call this."""
        if interrupted.is_set():
            self.stopping.set()
        if self.stopping.wait(within) if within else self.stopping.is_set():
            raise CrawlStopped

    def _known_rules(self, origin: str) -> Protego | None:
        expires, rules = self._robots.get(origin, (0, None))
        return rules if time.monotonic() < expires else None

    async def _new_rules(self, origin: str) -> Protego:
        rules = Protego.parse(await self._read_robots(f"{origin}/robots.txt"))
        throttle, rate = self.throttle(origin), rules.request_rate(PRODUCT)
        asked = rate.seconds / rate.requests if rate and rate.requests else 0
        asked = min(max(asked, rules.crawl_delay(PRODUCT) or 0), ROBOTS_SECONDS)
        if asked > throttle.spacing:
            throttle.spacing = asked
            log.info("%s asks for %g seconds between requests, in its robots.txt.", host_of(origin), asked)
        self._robots[origin] = time.monotonic() + ROBOTS_SECONDS, rules
        return rules
