"""The one window of a Chrome: what can be done in it, and how to tell that a page has finished."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from importlib.resources import files
from typing import Any

from civicflow.errors import InputError
from civicflow.scrapers.browser.actions import VisitFailed, act
from civicflow.scrapers.browser.chrome import Chrome
from civicflow.scrapers.browser.devtools import Crashed, Message
from civicflow.scrapers.browser.traffic import Network, Traffic, is_drawn
from civicflow.scrapers.conduct import Conduct
from civicflow.scrapers.messages import BrowserStep, PageFault, Refused, Reply

WATCH = files(__package__).joinpath("watch.js").read_text("utf-8")
RESTLESS = 3.0
"""A page that never rests, as one with a clock, is read once it has not grown for so many seconds."""
LIFELESS = 1.0
"""After so many seconds with no request, timer or change, nothing more will appear."""


class Unfinished(VisitFailed):
    """The page is still growing, so what it holds is only a part."""


class NotAPage(Exception):
    """The site answered with something other than a page to draw."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply


class Window:
    """A Chrome's window, whose requests go through the crawl's network."""

    def __init__(self, conduct: Conduct, network: Network) -> None:
        self._conduct, self._chrome = conduct, Chrome(conduct.user_agent)
        self._driver, self._devtools = self._chrome.driver, self._chrome.devtools
        self._crashed, self._session = False, None
        self._size, self._grew = 0, time.monotonic()
        try:
            frame = self._driver.current_window_handle
            self.traffic = Traffic(self._devtools, frame, conduct, network)
            self._devtools.listeners |= {
                "Inspector.targetCrashed": lambda _: setattr(self, "_crashed", True),
                "Page.javascriptDialogOpening": lambda _: self._accept_dialog(),
            }
            # Asked of the whole browser, these hold for frames and workers too.
            self._ask("Fetch.enable", patterns=[{"urlPattern": "http*"}])
            self._ask("Browser.setDownloadBehavior", behavior="deny")
            self._session = self._ask("Target.attachToTarget", targetId=frame, flatten=True)["sessionId"]
            self._ask("Inspector.enable")
            self._ask("Page.enable")
            self._ask("Page.addScriptToEvaluateOnNewDocument", source=WATCH)
        except BaseException:
            self._chrome.close()
            raise

    def close(self, *others: "Window") -> None:
        for window in (self, *others):
            window.traffic.current = None
        self._chrome.close(*(other._chrome for other in others))

    def load(self, url: str) -> None:
        self._size = 0
        self._send("Runtime.evaluate", expression="window.__civicflow?.retire()")
        if "#" in url:  # Or Chrome would keep the document, and only move within it.
            self._ask("Page.navigate", url="about:blank")
        if error := self._ask("Page.navigate", url=url).get("errorText"):
            self._check()
            raise PageFault(url, f"the browser could not open it ({error})")

    def wait_until_idle(self, selectors: Sequence[str], timeout: float, quiet: float, index: int = 0) -> None:
        """Wait until the page holds all of `selectors`, and nothing has happened for `quiet` seconds."""
        named = " and ".join(map(repr, selectors))
        state: Message = {}
        for state in self._states(selectors, timeout, quiet, index):
            if state.get("invalid"):
                raise InputError(f"{named} is not a CSS selector that a browser knows. Correct it.")
            if state.get("size", 0) > self._size:
                self._size, self._grew = state["size"], time.monotonic()
            restless = self._idle_since(self._grew) > min(RESTLESS, timeout / 2)
            if state.get("holds") and self.traffic.idle_for() > quiet and (state["calm"] or restless):
                return
        unfinished = "the page did not finish loading. If it is slow, raise browser.patience"
        raise (
            Unfinished(unfinished)
            if state.get("holds") or not named
            else VisitFailed(f"nothing matches {named}")
        )

    def wait_until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait for a condition for as long as anything could still bring it about."""
        return any(condition() for _ in self._states([], timeout, 0, 0, pause=0.02))

    def _states(
        self, selectors: Sequence[str], timeout: float, quiet: float, index: int, pause: float = 0.003
    ) -> Iterator[Message]:
        """Yield the page's state repeatedly, until the timeout passes or nothing more can happen."""
        began = lively = time.monotonic()
        arguments = json.dumps([selectors, index, quiet * 1000, 200])
        while self._idle_since(began) < timeout + quiet + 0.2 and self._idle_since(lively) < LIFELESS:
            state = self.evaluate(f"__civicflow.state(...{arguments})") or {}
            self._check()
            yield state
            if not state.get("calm") or state["timers"]:
                lively = time.monotonic()
            self._conduct.raise_if_stopped(within=pause)

    def _idle_since(self, moment: float) -> float:
        """Return the seconds since a moment or, if it is later, since the page's last request ended."""
        return min(self.traffic.idle_for(), time.monotonic() - moment)

    def act(self, step: BrowserStep) -> None:
        act(self._driver, step, self.page)
        self._stir()

    def rows(self, css: str) -> list[str]:
        matches = f"__civicflow.select({json.dumps(css)})"
        return self.evaluate(f"Array.from({matches}, row => row.innerText)") or []

    def back(self) -> None:
        self.evaluate("history.back()")
        self._stir()

    def text(self) -> str:
        return self.evaluate("document.body?.innerText") or ""

    def page(self) -> tuple[str, str]:
        """Return the page's present address and markup."""
        doctype = "(document.doctype ? '<!doctype html>' : '')"
        found = self.evaluate(
            f"[location.href, {doctype} + document.documentElement.outerHTML.toWellFormed()]"
        )
        if not found:
            raise Crashed("the page went away while it was read")
        if len(found[1]) > self._conduct.max_bytes:
            raise Refused(found[0], "the drawn page is too large. If that is right, raise max_mb")
        return found[0], found[1]

    def screenshot(self) -> bytes:
        return self._driver.get_screenshot_as_png()

    def evaluate(self, expression: str) -> Any:
        """Return a JavaScript expression's value, or None if the document was replaced meanwhile."""
        answer = self._ask("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        return answer.get("result", {}).get("value")

    def _stir(self) -> None:
        self._size, self._grew = 0, time.monotonic()
        self.evaluate("__civicflow.stir()")

    def _accept_dialog(self) -> None:
        self._send("Page.handleJavaScriptDialog", accept=True)

    def _check(self) -> None:
        step = self.traffic.current
        if step and step.error:
            raise step.error
        if step and step.document and not is_drawn(step.document):
            raise NotAPage(step.document)

    def _send(self, method: str, **params: object) -> Future[Message]:
        return self._devtools.call(method, self._session, **params)

    def _ask(self, method: str, **params: object) -> Message:
        answer, asked = self._send(method, **params), time.monotonic()
        while not wait([answer], 0.1).done:
            self._conduct.raise_if_stopped()
            if self._crashed or not self._devtools.alive:
                raise Crashed("the browser crashed")
            if self._idle_since(asked) > self._conduct.timeout:
                raise Crashed(f"the browser gave no answer for {self._conduct.timeout:g} seconds")
        result: Message = answer.result().get("result", {})
        return result
