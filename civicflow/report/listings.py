"""Tables as the page prints them, and as the data behind its search box and downloads."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pandas as pd
from markupsafe import Markup

from civicflow.report.blocks import Listing
from civicflow.report.packing import packed
from civicflow.words import shortened

LONG = 100
"""A listing with more rows is searchable."""
PAGE, PAGE_OF_ALL = 15, 8
"""The rows that a searchable listing shows at first, and a step's whole table."""
LONGEST_WORD, LONGEST_CELL = 22, 300
MOST_BYTES = 12_000_000
"""Of a listing's data, before it is packed."""
PLAIN_BYTES = 100_000
"""More data than this is packed."""
SAMPLE = 1000
"""The rows that tell how many will fit, so that a huge table is never written out."""
_COUNTS = re.compile(r"(?i)\b(rows|names)\b")
_FIGURE = re.compile(r"$|-?\d[\d,.]*%?( to .*|\s\(.*\))?$|under \d+$")


@dataclass(frozen=True)
class Printed:
    """A listing's first rows as text, and the data that the page's script searches."""

    rows: list[tuple[str, ...]]
    styles: list[str]
    """For each column: number, word or prose."""
    searchable: bool
    held: int
    """The rows in `data`: all of them, unless that would make the page too heavy."""
    data: Markup


def printed(listing: Listing, most_bytes: int = MOST_BYTES) -> Printed:
    """Format a listing's first rows, and embed as many rows as fit in `most_bytes`."""
    table, searchable = listing.table, listing.searchable or len(listing.table) > LONG
    columns = [cells for _, cells in table.items()]
    places = [None if listing.as_stored else _places(cells) for cells in columns]
    first = PAGE_OF_ALL if listing.as_stored else PAGE if searchable and len(table) > 2 * PAGE else LONG
    shown = [
        [_cell(value, decimals, cut=searchable) for value in cells.iloc[:first]]
        for cells, decimals in zip(columns, places, strict=True)
    ]

    def first_rows(count: int) -> Markup:
        return embedded(_data(listing, count) | {"places": places})

    data = first_rows(held := min(len(table), SAMPLE))
    if held < len(table):
        data = first_rows(held := min(len(table), SAMPLE * most_bytes // len(data)))
    while held and len(data) > most_bytes:
        data = first_rows(held := int(0.95 * held * most_bytes / len(data)))
    if len(data) > PLAIN_BYTES:
        data = Markup(f'{{"packed":{packed(data.encode())}}}')
    return Printed(list(zip(*shown, strict=True)), list(map(_style, shown)), searchable, held, data)


def as_columns(table: pd.DataFrame) -> dict[str, Any]:
    return {"names": list(map(str, table.columns)), "columns": [_values(cells) for _, cells in table.items()]}


def embedded(value: Any) -> Markup:
    """Write JSON that is safe inside a script element."""
    return Markup(orjson.dumps(value, str, orjson.OPT_SERIALIZE_NUMPY).decode().replace("<", "\\u003c"))


def _data(listing: Listing, rows: int) -> dict[str, Any]:
    variants = {
        option: {
            str(place): [] if cells is None else _values(cells.head(rows)) for place, cells in own.items()
        }
        for option, own in listing.variants.items()
    }
    return as_columns(listing.table.head(rows)) | ({"variants": variants} if variants else {})


def _values(cells: pd.Series) -> list[Any]:
    if pd.api.types.is_integer_dtype(cells) and (cells.abs() >= 2**53).any():
        cells = cells.astype("str")  # A browser would round so long a code.
    values: list[Any] = cells.to_numpy(object, copy=True, na_value=None).tolist()
    return values


def _places(cells: pd.Series) -> int | None:
    """Return the decimals that a column's amounts share, or None for what may be years or codes."""
    if pd.api.types.is_integer_dtype(cells):
        return 0 if _COUNTS.search(str(cells.name)) else None
    if not pd.api.types.is_float_dtype(cells):
        return None
    sizes = np.abs(cells.to_numpy("float64", na_value=0))
    if not len(sizes := sizes[np.isfinite(sizes) & (sizes > 0)]):
        return 0
    smallest, largest = np.floor(np.log10([sizes.min(), sizes.max()])).astype(int)
    # Four digits of the largest, and two of the smallest if that takes no more than four decimals.
    enough = int(min(max(3 - largest, min(1 - smallest, 4), 0), 20))
    return next((n for n in range(enough) if np.allclose(sizes.round(n), sizes, 1e-12, 0)), enough)


def _style(texts: list[str]) -> str:
    if any(texts) and all(map(_FIGURE.match, texts)):
        return "number"
    return "prose" if max(map(len, texts), default=0) > LONGEST_WORD else "word"


def _cell(value: Any, places: int | None, *, cut: bool) -> str:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if places is not None:
        return f"{value:z,.{places}f}"
    text = f"{value:z.12g}" if isinstance(value, float) and abs(value) < 1e12 else str(value)
    return shortened(text, LONGEST_CELL) if cut else text
