"""The rules that every request follows: the user agent, the allowed hosts, robots.txt and the rate."""

import random
import sys
import threading
import time
from collections.abc import Callable
from datetime import datetime, timedelta
from importlib.metadata import version

import sqlalchemy as sa
from protego import Protego

from civicflow.errors import CivicflowError
from civicflow.progress import interrupted, log
from civicflow.retry import retry_after
from civicflow.scrapers.addresses import Addresses, host_of, origin_of
from civicflow.scrapers.messages import Refused, Reply, is_struggling
from civicflow.scrapers.options import BaseSource
from civicflow.settings import Settings
from civicflow.storage.pacing import Turns
from civicflow.words import to_the_minute

# A server sees requests a little closer together than they were planned. So turns are this much wider
# than the rate asks, and a request that misses its turn by more than LATE seconds waits for another.
MARGIN = 1.033
LATE = 0.012
WINDOWS_TIMER_STEP = 0.032
"""Windows' clock and its sleep each move in steps of 16 ms, so there a request seems that much later."""
TIMER_STEP = WINDOWS_TIMER_STEP if sys.platform == "win32" else 0
UNCLEAR_WAIT = 5.0


class Throttle:
    """Keeps this crawl to one host's rate. Turns to send come from the database, which workers share."""

    def __init__(self, db: sa.Engine, host: str, source: BaseSource, sleep: Callable[[float], None]) -> None:
        self.spacing = 1 / source.rate
        self._host, self._source, self._sleep, self._turns = host, source, sleep, Turns(db, host)
        self._slowdown = 1.0
        self._lead = 0.005
        self._held_until = self._looked = 0.0
        self._looking = threading.Lock()

    def approach(self) -> float | None:
        """Wait until it is time to connect, and return the turn to send at, or None with no rate limit."""
        self._wait_out_hold(trust=0.25)
        spacing = (
            self.spacing * self._slowdown if self._slowdown < 4 else max(self.spacing, 0.002) * self._slowdown
        )
        if not (spacing or self._source.pause):
            return None
        pause = random.uniform(*self._source.pause) if self._source.pause else 0
        while True:
            turn = self._turns.take(spacing * MARGIN, self._lead, pause)
            self._sleep(turn - self._lead - time.monotonic())
            if not self._wait_out_hold(trust=0.02):
                return turn

    def depart(self, turn: float | None) -> None:
        """Wait for this turn, or for a later one if this one has passed."""
        while turn is not None:
            # Connect earlier next time if this request was late, and a little later if it was not.
            behind = time.monotonic() - turn
            self._lead = min(self._lead + behind * 1.5, 2) if behind > 0 else max(self._lead * 0.99, 0.005)
            self._sleep(-behind)
            now = time.monotonic()
            if now - turn <= max(LATE, self.spacing * LATE, TIMER_STEP) and now >= self._held_until:
                return
            turn = self.approach()

    def note(self, reply: Reply | None) -> None:
        """Slow down after an error or no reply (None), and speed up again after a good reply."""
        if reply is None or is_struggling(reply.status):
            self._slowdown = min(self._slowdown * 1.5, 30)
        elif reply.status < 400:
            self._slowdown = max(self._slowdown * 0.85, 1)
        if reply and reply.status >= 300 and (seconds := retry_after(reply.headers, UNCLEAR_WAIT)):
            self._held_until = max(self._held_until, time.monotonic() + seconds)
            self._turns.hold(seconds)
            if UNCLEAR_WAIT < seconds <= self._source.max_wait:
                log.info("%s asks for a pause of %.0f seconds.", self._host, seconds)

    def _wait_out_hold(self, trust: float) -> bool:
        """Obey a Retry-After sent to any worker. The database is read at most every `trust` seconds."""
        waited = False
        while True:
            with self._looking:
                if time.monotonic() - self._looked > trust:
                    self._looked = time.monotonic()
                    if seconds := self._turns.held_for():
                        self._held_until = max(self._held_until, time.monotonic() + seconds)
            if (left := self._held_until - time.monotonic()) <= 0:
                return waited
            self._give_up_on(left)
            self._sleep(left)
            waited = True

    def _give_up_on(self, seconds: float) -> None:
        if seconds > self._source.max_wait:
            until = datetime.now().astimezone() + timedelta(seconds=seconds + 59)
            raise CivicflowError(
                f"{self._host} asks to be left alone for {timedelta(seconds=round(seconds))} (Retry-After). "
                f"Run again after {to_the_minute(until)}: the crawl continues where it stopped."
            )


PRODUCT = "civicflow"
ROBOTS_SECONDS = 24 * 3600
"""A robots.txt is trusted for this long (RFC 9309, section 2.4)."""


class CrawlStopped(CivicflowError):
    def __init__(self, message: str = "The crawl was stopped. The next run continues it.") -> None:
        super().__init__(message)


class Conduct:
    """Decides for one crawl whether a request may be sent, and when."""

    def __init__(
        self, db: sa.Engine, source: BaseSource, addresses: Addresses, read_robots: Callable[[str], str]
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
        self._lock, self._reading_robots = threading.Lock(), threading.Lock()

    def depart(self, url: str, turn: float | None) -> None:
        """Return at the moment when the request may be sent, and count it."""
        self.throttle(url).depart(turn)
        self.sleep(0)
        with self._lock:
            self.requests += 1

    def allow(self, url: str, *, robots: bool = True) -> None:
        if not (host := host_of(url)):
            raise Refused(url[:200], "only plain http and https addresses are followed")
        if host not in self._addresses.own:
            remedy = "" if self._addresses.is_moved else f' If it belongs here, add hosts = ["{host}"]'
            raise Refused(url, f"this is not one of the source's hosts, so it was not followed.{remedy}")
        if robots and not self._rules(url).can_fetch(url, PRODUCT):
            raise Refused(url, "robots.txt forbids it. Ask the site's owner, or give a file with --input")

    def throttle(self, url: str) -> Throttle:
        host = host_of(url).removeprefix("www.")
        with self._lock:
            if host not in self._throttles:
                self._throttles[host] = Throttle(self._db, host, self._source, self.sleep)
            return self._throttles[host]

    def sleep(self, seconds: float) -> None:
        """Wait, and raise CrawlStopped once the crawl is stopping. `sleep(0)` only checks for that."""
        if interrupted.is_set():
            self.stopping.set()
        if self.stopping.wait(seconds) if seconds > 0 else self.stopping.is_set():
            raise CrawlStopped

    def _rules(self, url: str) -> Protego:
        origin = origin_of(url)
        with self._reading_robots:
            known = self._robots.get(origin)
            if known and time.monotonic() - known[0] < ROBOTS_SECONDS:
                return known[1]
            rules = Protego.parse(self._read_robots(f"{origin}/robots.txt"))
            throttle, rate = self.throttle(url), rules.request_rate(PRODUCT)
            asked = rate.seconds / rate.requests if rate and rate.requests else 0
            asked = min(max(asked, rules.crawl_delay(PRODUCT) or 0), ROBOTS_SECONDS)
            if asked > throttle.spacing:
                throttle.spacing = asked
                log.info("%s asks for %g seconds between requests, in its robots.txt.", host_of(url), asked)
            self._robots[origin] = time.monotonic(), rules
            return rules
