"""Retrying with backoff, for both websites and model servers."""

from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_BACKOFF = 60.0
LONGEST_RETRY_AFTER = 24 * 3600.0


class Backoff:
    """Counts the failures of one piece of work, and doubles the wait after each."""

    def __init__(self, first_wait: float) -> None:
        self._first_wait, self._failures = first_wait, 0

    def wait_after(self, error: Exception, retries: int) -> float:
        """Return the seconds to wait before the next try, or raise the error if `retries` are used up."""
        if self._failures >= retries:
            raise error
        self._failures += 1
        return min(self._first_wait * 2.0 ** (self._failures - 1), LONGEST_BACKOFF)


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
