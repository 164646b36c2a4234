"""The browsers of one crawl: started when needed, reused, and replaced when they crash."""

import threading
from dataclasses import dataclass

from selenium.common import WebDriverException
from urllib3.exceptions import HTTPError

from civicflow.scrapers.browser.devtools import Crashed
from civicflow.scrapers.browser.traffic import Network
from civicflow.scrapers.browser.walk import Place, Walk
from civicflow.scrapers.browser.window import Window
from civicflow.scrapers.conduct import Conduct, CrawlStopped
from civicflow.scrapers.messages import PageFault, Reply, Request, Visit

PAGES_PER_BROWSER = 1000
"""Chrome's memory grows with use, so it is replaced after so many pages."""
BROKEN = (Crashed, WebDriverException, HTTPError, ConnectionError)


@dataclass(eq=False)
class _Slot:
    place: Place
    """The page that this slot's browser is on, or is going to."""
    busy: bool = False
    walk: Walk | None = None


class Browsers:
    """A pool of browsers that any thread may use."""

    def __init__(self, conduct: Conduct, size: int, network: Network) -> None:
        self._conduct, self._size, self._network = conduct, size, network
        self._slots: list[_Slot] = []
        self._closed = False
        self._changed = threading.Condition()

    def send(self, request: Request) -> Reply:
        """Try once to render the page."""
        visit = request.visit or Visit()
        slot = self._claim(Place(request.url, tuple(visit.steps)))
        try:
            return self._walk(slot).visit(request.url, visit, [*request.require, *request.awaited])
        except BROKEN as error:
            _close_browser(slot)
            self._conduct.raise_if_stopped()
            cause = str(getattr(error, "msg", error)).partition("\n")[0]
            raise PageFault(request.url, f"the browser failed ({cause:.150})") from None
        finally:
            with self._changed:
                slot.busy = False
                self._changed.notify_all()

    def close(self) -> None:
        """End the browsers. One that is still starting is waited for, so that none outlives the crawl."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not any(map(_is_starting, self._slots)))
        windows = [walk.window for slot in self._slots if (walk := slot.walk)]
        if windows:
            windows[0].close(*windows[1:])

    def _claim(self, place: Place) -> _Slot:
        with self._changed:
            while not self._closed:
                if slot := self._free_slot(place):
                    slot.place, slot.busy = place, True
                    self._slots = [*(other for other in self._slots if other is not slot), slot]
                    return slot
                self._changed.wait()
        raise CrawlStopped

    def _free_slot(self, place: Place) -> _Slot | None:
        """Return the browser to use, or None to wait. A list that is paged by clicks keeps its browser."""
        on_the_way = [slot for slot in self._slots if place.steps and slot.place.leads_to(place)]
        if on_the_way:
            nearest = max(on_the_way, key=lambda slot: (slot.place.shared(place), len(slot.place.steps)))
            return None if nearest.busy else nearest
        usable = [slot for slot in self._slots if place.steps or not slot.place.steps]
        if idle := [slot for slot in usable if not slot.busy]:
            return idle[0]
        return _Slot(place) if len(self._slots) < self._size or not usable else None

    def _walk(self, slot: _Slot) -> Walk:
        if slot.walk and slot.walk.pages >= PAGES_PER_BROWSER and not slot.place.steps:
            _close_browser(slot)
        if walk := slot.walk:
            return walk
        with self._changed:
            self._conduct.raise_if_stopped()
        walk = Walk(Window(self._conduct, self._network))
        with self._changed:
            slot.walk = walk
            self._changed.notify_all()
        return walk


def _is_starting(slot: _Slot) -> bool:
    return slot.busy and slot.walk is None


def _close_browser(slot: _Slot) -> None:
    if walk := slot.walk:
        walk.window.close()
        slot.walk = None
