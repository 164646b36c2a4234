"""The ways in which the portal misbehaves, as real ones do."""

import random
import re
import threading
from collections import Counter
from dataclasses import replace
from typing import Literal, get_args

from civicflow.practice.web import Received, Response, page

PassingKind = Literal["429", "503", "stall", "cut", "drop", "error_page"]
Fault = Literal[PassingKind, "404", "redesign", "challenge", "login"]
PASSING: tuple[Fault, ...] = get_args(PassingKind)

CHALLENGE = """<h1>Verify that you are human</h1>
<form method="post"><div class="g-recaptcha" data-sitekey="practice"></div><button>Continue</button></form>"""
LOGIN = """<h1>Sign in</h1>
<form method="post"><input name="user"><input name="password" type="password"><button>Go</button></form>"""


class Trouble:
    """Which requests go wrong, and how. The same requests meet the same faults in whatever order they come.

    faults: the kinds to draw from; by default, all that a later try can get past.
    share: the chance that a request goes wrong.
    where: a pattern to search for in the path and query. robots.txt is spared unless the pattern names it.
    times: how often one and the same request goes wrong at most.
    after: how many matching requests go well first.
    retry_after: the header that comes with a 429.
    stall: the seconds for which a stalled reply hangs, half sent.
    """

    def __init__(
        self,
        *faults: Fault,
        share: float = 1.0,
        where: str = "",
        times: int | None = None,
        after: int = 0,
        retry_after: str = "1",
        stall: float = 120.0,
    ) -> None:
        self.faults, self.share, self.where, self.times = faults or PASSING, share, where, times
        self.after, self.retry_after, self.stall = after, retry_after, stall
        self._seen = 0
        self._failed: Counter[tuple[str, bytes]] = Counter()
        self._lock = threading.Lock()

    def fault(self, request: Received) -> Fault | None:
        spared = request.path == "/robots.txt" and "robots" not in self.where
        if spared or not re.search(self.where, request.target):
            return None
        same = request.target, request.body
        with self._lock:
            self._seen += 1
            dice = random.Random(f"{same} {self._failed[same]}")
            if self._seen <= self.after or self._failed[same] == self.times or dice.random() >= self.share:
                return None
            self._failed[same] += 1
        return dice.choice(self.faults)

    def spoil(self, response: Response, fault: Fault) -> Response:
        """What is sent in a good response's place. Stalls, cuts and drops happen on the wire instead."""
        match fault:
            case "429":
                return page("Too Many Requests", "<p>Slow down.</p>", 429, {"Retry-After": self.retry_after})
            case "503":
                return page("Service Unavailable", "<p>Try again later.</p>", 503)
            case "404":
                return page("Not Found", "<p>This page is gone.</p>", 404)
            case "error_page":
                return page("Error", "<p>No such document.</p>")
            case "challenge":
                return page("Just a moment...", CHALLENGE)
            case "login":
                return page("Sign in", LOGIN)
            case "redesign":
                return replace(response, body=_redesigned(response))
        return response


def _redesigned(response: Response) -> bytes:
    """Give the same records other names: new keys in JSON; new ids, classes and tags in a page."""
    if "json" in response.content_type:
        return re.sub(rb'"(\w+)":', rb'"new_\1":', response.body)
    renamed = re.sub(rb' (id|class|rel)="', rb' \1="new-', response.body)
    return re.sub(rb"<(/?)(?:table|thead|tbody|tr|td|th)\b", rb"<\1div", renamed)
