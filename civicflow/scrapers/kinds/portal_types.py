"""Give a portal's values the types that the portal states for their columns."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from civicflow.scrapers.kinds.reading import Row
from civicflow.tables.columns import fold

Converter = Callable[[Any], Any]


def number(value: Any) -> int | float:
    if not isinstance(value, str):
        return value if isinstance(value, int) else float(value)
    return int(value) if value.lstrip("-").isdecimal() else float(value)


class PortalTypes:
    """Converts rows. A value that does not fit is kept, and so is a column whose type is `declared`."""

    def __init__(self, converters: Mapping[str, Converter | None], declared: Iterable[str] = ()) -> None:
        left = set(map(fold, declared))
        self._converters = {n: to for n, to in converters.items() if to and fold(n) not in left}

    def __call__(self, row: Row) -> Row:
        row = dict(row)
        for name, convert in self._converters.items():
            if row.get(name) is not None:
                with suppress(ValueError, TypeError, OverflowError):
                    row[name] = convert(row[name])
        return row
