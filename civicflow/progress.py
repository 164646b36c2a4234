"""What long work tells the person who waits: bars on a terminal, plain lines elsewhere."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import Progress as Bars

from civicflow.errors import CivicflowError

log = logging.getLogger("civicflow")
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
interrupted = threading.Event()
"""Set when the person stops waiting. Ctrl-C reaches only the main thread, so the others look here."""

SECONDS_BETWEEN_LINES = 15
_bars = Bars("{task.description}", *Bars.get_default_columns()[1:3], console=console, transient=True)
_lock = threading.RLock()


def stop_if_interrupted(within: float = 0) -> None:
    """Raise if the person has stopped waiting, or does so within these seconds."""
    if interrupted.wait(within):
        raise CivicflowError("The run was stopped.")


def printable(text: str) -> str:
    """Blank out control characters. Text may come from a site, and a terminal would obey them."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in text)


def say(message: str) -> None:
    """Print a line on standard error, above any progress bars."""
    console.print(printable(message))


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


_lines = _Lines()


def show_log() -> None:
    """Have the log's lines printed on standard error."""
    log.addHandler(_lines)
    log.setLevel(logging.INFO)


class Progress:
    """A count that any thread may advance, with a total that may grow as work is discovered."""

    def __init__(self, label: str, unit: str, total: int) -> None:
        self.label, self.unit, self.total, self.done = label, unit, total, 0
        self._timed = 0
        self._started = self._reported = time.monotonic()
        self.bar = _bars.add_task(str(self), total=total or None)

    def expect(self, more: int) -> None:
        with _lock:
            self.total += more

    def advance(self, by: int = 1, *, at_no_cost: bool = False) -> None:
        """Count finished work. Work that came from a cache `at_no_cost` says nothing of the time left."""
        with _lock:
            self.done += by
            self._timed += 0 if at_no_cost else by
            since = time.monotonic() - self._reported
            if since >= (0.1 if console.is_terminal else SECONDS_BETWEEN_LINES):
                self._reported += since
                if console.is_terminal:
                    total = self.total or None
                    _bars.update(self.bar, description=str(self), completed=self.done, total=total)
                else:
                    log.info("%s", self)

    def __str__(self) -> str:
        if self.total <= self.done or not self._timed:
            return (
                f"{self.label}: {self.done:,} {self.unit.removesuffix('s') if self.done == 1 else self.unit}"
            )
        seconds = (time.monotonic() - self._started) / self._timed * (self.total - self.done)
        left = timedelta(seconds=round(seconds))
        return f"{self.label}: {self.done:,} of {self.total:,} {self.unit}, about {left} left"


@contextmanager
def progress(label: str, unit: str, total: int = 0) -> Iterator[Progress]:
    """Count a piece of work, with a bar or occasional lines, while the `with` block lasts."""
    with _lock:
        counter = Progress(label, unit, total)
        if console.is_terminal:
            _bars.start()
    try:
        yield counter
    finally:
        with _lock:
            _bars.remove_task(counter.bar)
            if console.is_terminal and not _bars.tasks:
                _bars.stop()
