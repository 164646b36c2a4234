"""Finds, names and classifies the columns of a table."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd
import pyarrow as pa

from civicflow.errors import MissingColumn
from civicflow.tables.options import ColumnType

AS_WRITTEN = " (as written)"
BROKEN_LINE = "(line as written)"
"""This column holds the whole text of each line that could not be split into cells in the usual way."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Return a name without its case and the joints between words. q1_1 still differs from q11."""
    plain = unicodedata.normalize("NFKC", name).casefold()
    joined = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(plain.replace("_", " ").split()))
    return re.sub(r"(?<=[^\W\d])-(?=[^\W\d])", "", joined)


def find_column(columns: Iterable[str], name: str) -> str:
    """Return the column that `name` means, as the table spells it."""
    known = list(columns)
    if name in known:
        return name
    wanted = fold(name)
    for column in known:
        if fold(str(column)) == wanted:
            return column
    raise MissingColumn(name, known)


def find_columns(columns: Iterable[str], names: Iterable[str]) -> list[str]:
    known = list(columns)
    return [find_column(known, name) for name in names]


def mentions(text: str, column: str) -> bool:
    """Say whether a text, such as a query, has a column's name as a word of its own."""
    return bool(re.search(rf"(?i)(?<!\w){re.escape(column)}(?!\w)", text))


def distinct_names(names: Iterable[str]) -> list[str]:
    """Return the names, with `column_3` for a blank third one and `total_2` for a second `total`."""
    wanted = [name or f"column_{position}" for position, name in enumerate(names, 1)]
    written = {fold(name) for name in wanted}
    given: dict[str, str] = {}
    copies: Counter[str] = Counter()
    for name in wanted:
        free = name
        while fold(free) in given or (free != name and fold(free) in written):
            copies[name] += 1
            free = f"{name}_{copies[name] + 1}"
        given[fold(free)] = free
    return list(given.values())


def written_name(column: str) -> str:
    """Return the name of the column that keeps this one's text, in rows where its value says less."""
    return column + AS_WRITTEN


def is_as_written(name: object) -> bool:
    """Say whether a column only keeps the text of other cells, and so is no variable of its own."""
    return name == BROKEN_LINE or str(name).endswith(AS_WRITTEN)


def column_type(series: pd.Series) -> ColumnType:
    """Return which of the six types a pandas column has."""
    if isinstance(series.dtype, pd.ArrowDtype) and pa.types.is_date(series.dtype.pyarrow_dtype):
        return "date"
    kinds: dict[str, ColumnType] = {
        "b": "boolean",
        "i": "integer",
        "u": "integer",
        "f": "number",
        "M": "datetime",
    }
    return kinds.get(series.dtype.kind, "text")
