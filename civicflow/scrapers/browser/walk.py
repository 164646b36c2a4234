"""Taking a browser window through a visit's steps, starting from the page that it is on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from civicflow.scrapers.browser.actions import VisitFailed
from civicflow.scrapers.browser.traffic import Exchanges, Recording
from civicflow.scrapers.browser.window import NotAPage, Unfinished, Window
from civicflow.scrapers.messages import BrowserStep, Reply, Visit
from civicflow.settings import Settings

# The seconds of quiet that end a wait: for something named, after a step, and for nothing in particular.
NAMED, AFTER_STEP, UNNAMED = 0.005, 0.03, 0.15
MOST_SCROLLS, MOST_SCREENSHOTS = 1000, 200


@dataclass(frozen=True)
class Place:
    """A state of a page: its address, and the steps that were taken on it."""

    url: str
    steps: tuple[BrowserStep, ...]

    def leads_to(self, other: "Place") -> bool:
        """Whether `other` lies ahead, once a row that was opened here is closed again."""
        shared = self.shared(other)
        return self.url == other.url and all(step.row is not None for step in self.steps[shared:])

    def shared(self, other: "Place") -> int:
        pairs = enumerate(zip(self.steps, other.steps, strict=False))
        return next((at for at, (a, b) in pairs if a != b), min(len(self.steps), len(other.steps)))


@dataclass
class _Stop:
    """The record of the page's first load, or of one step after it."""

    exchanges: Exchanges
    text: str = ""
    """What the page showed before it."""


class Walk:
    """Takes one window from visit to visit, and repeats no step that it has taken already."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.pages = 0
        self._place: Place | None = None
        self._stops: list[_Stop] = []
        self._visit = Visit()
        self._awaited: Sequence[str] = ()

    def visit(self, url: str, visit: Visit, awaited: Sequence[str]) -> Reply:
        """Return the rendered page. If the reply `lacks` something, it is as far as the visit got."""
        here, there = self._place, Place(url, tuple(visit.steps))
        self._place, self._visit, self._awaited = None, visit, awaited
        self.pages += 1
        try:
            # A visit that adds no step is a retry, so nothing that was loaded for it is to be trusted.
            if here and here.leads_to(there) and here.shared(there) < len(there.steps):
                self._return_to(Place(url, there.steps[: here.shared(there)]))
            else:
                self._load(url, {})
            for step in there.steps[len(self._stops) - 1 :]:
                self._take(step, {})
            reply = self._finish()
            self._place = there
            return reply
        except NotAPage as other:
            return other.reply
        except VisitFailed as lack:
            return self._lacking(str(lack))
        finally:
            self.window.traffic.current = None

    def _begin(self, replay: Recording, text: str = "") -> Exchanges:
        self.window.traffic.current = exchanges = Exchanges(self._visit.block, replay)
        self._stops.append(_Stop(exchanges, text))
        return exchanges

    def _wait_for(self, *selectors: str | None, quiet: float = NAMED, index: int = 0) -> None:
        self.window.wait_until_idle([css for css in selectors if css], self._visit.patience, quiet, index)

    def _load(self, url: str, replay: Recording) -> None:
        self._stops = []
        self._begin(replay)
        self.window.load(url)

    def _take(self, step: BrowserStep, replay: Recording) -> None:
        window = self.window
        window.traffic.current = self._stops[-1].exchanges
        self._wait_for(step.target if step.row is None else None, index=step.index)
        # Where the rows that will be read are there, only a change in them counts, and not a spinner.
        watched = next((css for css in self._awaited if window.rows(css)), "body")
        changed = partial(self._differ, watched, window.rows(watched))
        exchanges = self._begin(replay, window.text() if step.click else "")
        if step.scroll:
            self._scroll(step.scroll)
        elif step.target:
            window.act(step)
        self._wait_for(step.wait, quiet=AFTER_STEP)
        if exchanges.document:
            return
        # A click that changes nothing ends a list, so that has to be certain.
        in_vain = (
            step.click and not exchanges.troubles and not window.wait_until(changed, self._visit.patience)
        )
        # The page would go on showing the last rows, or the last detail, as if they were the new ones.
        if not exchanges.document and (exchanges.troubles or (in_vain and exchanges.strays)):
            raise VisitFailed("a step did not get its data")

    def _scroll(self, css: str) -> None:
        for _ in range(MOST_SCROLLS):
            rows = self.window.rows(css)
            self.window.act(BrowserStep(scroll=css))
            if not self.window.wait_until(partial(self._differ, css, rows), self._visit.patience):
                if self._stops[-1].exchanges.strays and not self._stops[-1].exchanges.data:
                    raise VisitFailed("scrolling brought no data")
                return
            self._wait_for(css)
            if len(now := self.window.rows(css)) < len(rows) or now[0] != rows[0]:
                raise VisitFailed("the list drops rows as it scrolls. Read its data with kind = 'json'")
            self._stops[-1].exchanges.count = 0
        raise VisitFailed(f"the list still grows after {MOST_SCROLLS} scrolls")

    def _differ(self, css: str, rows: list[str]) -> bool:
        return self.window.rows(css) != rows

    def _finish(self) -> Reply:
        visit, awaited, remark = self._visit, self._awaited, ""
        if visit.capture and not self.window.wait_until(lambda: not self._uncaptured(), visit.patience):
            raise VisitFailed(f"the page loaded no data from an address with {self._uncaptured()[0]!r}")
        if visit.wait or not awaited:
            self._wait_for(visit.wait, quiet=NAMED if visit.wait or visit.capture else UNNAMED)
        try:
            if awaited:
                self._wait_for(*awaited)
        except VisitFailed as lack:
            # A search may rightly find nothing, unless its data never came. The source judges the page.
            last = self._stops[-1].exchanges
            if isinstance(lack, Unfinished) or last.troubles or last.strays:
                raise
            remark = self._remark()
        return replace(self._reply(), captured=tuple(self._captured()), remark=remark)

    def _return_to(self, place: Place) -> None:
        """Close the rows that were opened since. The site is not asked again for what it has sent."""
        stops, opened = self._stops[: len(place.steps) + 1], self._stops[len(place.steps) + 1 :]
        if not opened or (len(opened) == 1 and self._go_back(stops, opened[0])):
            self._stops = stops
            return
        self._load(place.url, stops[0].exchanges.recording)
        for step, stop in zip(place.steps, stops[1:], strict=True):
            self._take(step, stop.exchanges.recording)

    def _go_back(self, stops: list[_Stop], opened: _Stop) -> bool:
        """Go back without reloading. That counts only if the page then reads exactly as it did."""
        back = self._visit.back
        self._begin({asked: reply for stop in stops for asked, reply in stop.exchanges.recording.items()})
        try:
            if back:
                self._wait_for(back)
                self.window.act(BrowserStep(click=back))
            elif opened.exchanges.document:
                self.window.back()
            else:
                return False
            self._wait_for(quiet=AFTER_STEP)
        except (VisitFailed, NotAPage):
            return False
        return self.window.text() == opened.text

    def _matching(self, exchanges: Exchanges) -> list[Reply]:
        if parts := self._visit.capture:
            return [reply for reply in exchanges.data if any(part in reply.url for part in parts)]
        return [reply for reply in exchanges.data if "json" in reply.headers.get("content-type", "")]

    def _captured(self) -> list[Reply]:
        """Return the data of the last click or load that brought any, and of the steps after it."""
        captured: list[Reply] = []
        for stop in reversed(self._stops):
            captured = self._matching(stop.exchanges) + captured
            if stop.exchanges.document or (captured and stop.text):
                break
        return captured

    def _uncaptured(self) -> list[str]:
        addresses = [reply.url for reply in self._captured()]
        return [part for part in self._visit.capture if not any(part in url for url in addresses)]

    def _reply(self) -> Reply:
        url, html = self.window.page()
        document = next(filter(None, (stop.exchanges.document for stop in reversed(self._stops))), None)
        # These headers describe the bytes that were sent, and not the page that scripts made of them.
        sent = ("etag", "last-modified")
        headers = {name: x for name, x in (document.headers if document else {}).items() if name not in sent}
        headers["content-type"] = "text/html; charset=utf-8"
        return Reply(url, 200, headers, html.encode())

    def _lacking(self, cause: str) -> Reply:
        """Return the reply of a failed visit: an error page that came in place of data, or else the page."""
        recent = [stop.exchanges for stop in self._stops[-2:]]
        causes = [cause, *[trouble for exchanges in recent for trouble in exchanges.troubles][:2]]
        strays = [stray for exchanges in recent for stray in exchanges.strays]
        return replace(
            strays[-1] if strays else self._reply(), lacks="; ".join(causes), remark=self._remark()
        )

    def _remark(self) -> str:
        """Return hints on why the page is not as expected: blocked hosts, and a screenshot."""
        foreign = sorted({host for stop in self._stops for host in stop.exchanges.foreign})[:5]
        hint = f"if the page needs {', '.join(foreign)}, add that to hosts; " if foreign else ""
        return f"{hint}screenshot: {_keep(self.window.screenshot())}"


def _keep(picture: bytes) -> Path:
    """Save a screenshot in civicflow's home, which only its owner can read, and delete the oldest."""
    folder = Settings().folder("screenshots")
    for old in sorted(folder.glob("*.png"))[:-MOST_SCREENSHOTS]:
        old.unlink(missing_ok=True)
    path = folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.png"
    path.write_bytes(picture)
    return path
