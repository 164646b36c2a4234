"""Numbers, lists and times in sentences."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any


def counted(number: int, thing: str, plural: str = "") -> str:
    """Write a count with its noun: `1 row` or `1,200 rows`."""
    return f"{number:,} {thing if number == 1 else plural or thing + 's'}"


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
