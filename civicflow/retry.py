"""Retrying with backoff, for both websites and model servers."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TypeVar

T = TypeVar("T")
LONGEST_BACKOFF = 60.0
LONGEST_RETRY_AFTER = 24 * 3600.0


def with_retries(
    attempt: Callable[[], T],
    *,
    retries: Callable[[Exception], int],
    first_wait: float,
    wait: Callable[[Exception, float], None],
) -> T:
    """Call `attempt` until it succeeds, and wait twice as long after each failure.

    `retries` says how many further tries an error deserves. Once they are used up, the error is raised.
    `wait` is given the error and the seconds to wait.
    """
    failures = 0
    while True:
        try:
            return attempt()
        except Exception as error:
            if failures >= retries(error):
                raise
            wait(error, min(first_wait * 2**failures, LONGEST_BACKOFF))
        failures += 1


def retry_after(headers: Mapping[str, str], unreadable: float | None = None) -> float | None:
    """Return the seconds that a Retry-After header asks for, up to a day, or None if there is no header.

    A header that is neither a number nor a date gives `unreadable`.
    """
    if not (asked := headers.get("retry-after", "").strip()):
        return None
    if asked.replace(".", "", 1).isdecimal():
        return min(float(asked), LONGEST_RETRY_AFTER)
    if not (until := _http_date(asked)):
        return unreadable
    # The date is measured against the server's own clock, which may differ from ours.
    sent = _http_date(headers.get("date", "")) or datetime.now(UTC)
    return min(max((until - sent).total_seconds(), 0), LONGEST_RETRY_AFTER)


def _http_date(text: str) -> datetime | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
