"""Numbers, lists and times in sentences."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any


def counted(number: int, thing: str, plural: str = "") -> str:
    """Write a count with its noun: `1 row` or `1,200 rows`."""
    return f"{number:,} {thing if number == 1 else plural or thing + 's'}"


def share(fraction: float) -> str:
    """Write a fraction as a whole percentage. What would round to none or all is "under 1%" or "over 99%"."""
    if 0 < fraction < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"


def percent(share: float) -> str:
    """Write a fraction as a percentage, with the decimals needed to tell it from 0% and 100%."""
    for digits in range(6):
        if 0 < round(share * 100, digits) < 100:
            return f"{share:.{digits}%}"
    return f"{share:.0%}"


def decimals(value: float | None, places: int = 2) -> float | None:
    """Round a figure for a table. A gap stays a gap, and a negative zero loses its sign."""
    return None if value is None else round(value, places) + 0.0


def listed(values: Iterable[object], most: int = 8) -> str:
    """Write a list: `a, b and c`, or `a, b and 5 more`."""
    words = [str(value) for value in values]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shortened(text: str, most: int) -> str:
    """Cut a text to `most` characters, of which the last is then an ellipsis."""
    return text if len(text) <= most else f"{text[: most - 1]}…"


def keys_by_value(mapping: Mapping[str, Any]) -> dict[Any, list[str]]:
    """The keys that share each value, so that a sentence need say it only once."""
    keys: dict[Any, list[str]] = {}
    for key, value in mapping.items():
        keys.setdefault(value, []).append(key)
    return keys


def to_the_minute(moment: datetime) -> str:
    """Write a moment in its own zone: `2026-03-01 14:30 UTC`."""
    return f"{moment:%Y-%m-%d %H:%M %Z}"
