"""Holds a column before it has a type, and the state of one table's conversion."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.errors import InputError
from civicflow.tables.arrays import (
    TEXT,
    Mask,
    Shapes,
    blank,
    by_chunk,
    chunks_of,
    is_text,
    mask,
    may_start_with,
    tidy,
)
from civicflow.tables.options import CellOptions

# These are gaps only among numbers, dates and booleans. In text, NA is Namibia and Null is a surname.
USUAL_GAPS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "n.d.", "nan", "nat", "<na>", "null", "(null)", "none", "\\n", "missing"}
    | {"no data", "not available", "not applicable", "(x)", "(na)", "k.a.", "н/д"}
    | {"-", "--", "---", "–", "—", "−", ".", "..", "...", "…", "?", ":"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_REMEDY = (
    "Correct it, list it in the option gaps if it means no value, give its value in the option values, "
    "or make the column text with the option types."
)


class Unreadable(InputError):
    """This error says that some cells of a column do not fit its type."""

    def __init__(self, message: str, cells: Mask | None = None, problem: str = "") -> None:
        super().__init__(message)
        self.cells = cells
        """The cells that do not fit. None means that the column as a whole is in doubt."""
        self.problem = problem


class Undecided(Unreadable):
    """This error says that a column can be read two ways. The other columns may settle which is right."""


class NotAllDates(Unreadable):
    """This error says that an undeclared column holds dates and other text. It never stops a reading."""


@dataclass
class Conversion:
    """This holds what one table's conversion was asked, what its columns have shown, and what to tell."""

    options: CellOptions
    keep_all: bool = False
    """If true, odd cells and lines are kept as written and noted. Otherwise they may stop the reading."""
    usual_mark: str | None = None
    """The decimal mark that goes with the kind of file: a point in JSON, a comma between semicolons."""
    formats: Mapping[str, list[str]] = field(default_factory=dict)
    """The date formats of columns that have their own."""
    marks: set[str] = field(default_factory=set)
    """The decimal marks that some column has proved."""
    like_thousands: set[str] = field(default_factory=set)
    """The columns that look as if their points separated thousands."""
    day_first: dict[str, set[bool]] = field(default_factory=dict)
    """For each mark between day and month, the orders that some column has proved."""
    all_seen: bool = False
    """Whether every column has had its chance to prove something."""
    literal: bool = False
    """If true, (4) is -4 whatever the other cells are. That serves to compare text with stored values."""
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)
    """For each column that cannot be read for sure, the cause and the remedy."""

    def date_formats(self, column: str) -> list[str]:
        return self.formats.get(column) or self.options.date_format

    def carry_on(self, cause: str, outcome: str, remedy: str) -> None:
        """Note what is done about something odd, or refuse it if this reading does not keep everything."""
        if not self.keep_all:
            raise InputError(f"{cause}.\n{remedy}")
        self.notes.append(f"{cause}, so {outcome}. {remedy}")


@dataclass(frozen=True)
class Column:
    """This is a named column that is yet to be typed."""

    name: str
    values: pa.Array
    """Tidy text, or values that came with one type. A long column may be in chunks."""
    place: Callable[[int], str]
    """Turns a position into the user's terms, such as "line 12"."""
    exact: Mask | None = None
    """The cells that came as numbers, and so have a decimal point. None if all cells came as text."""
    doubt: str | None = None
    """Why the cells may stand under the wrong name, if they may."""

    @cached_property
    def shapes(self) -> Shapes:
        return Shapes(self.values)

    def in_one_piece(self) -> Self:
        """Return the column with its text in a single array of the type `TEXT`."""
        if not is_text(self.values):
            return self
        chunks = chunks_of(by_chunk(lambda chunk: chunk.cast(TEXT), self.values))
        return replace(self, values=chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks))

    def cite(self, cells: Mask) -> str:
        """Name the first of these cells by its place, its column and its text."""
        first = int(cells.argmax())
        value = str(self.values[first].as_py())
        return f"{self.place(first)}, column {self.name!r}: {value[:40] + '...' * (len(value) > 40)!r}"

    def without(self, words: Collection[str]) -> Self:
        """Return the column with a gap for each of these lower-case words."""
        found = may_start_with(self.values, words)
        if found.any():
            suspects = pc.utf8_lower(self.values.filter(found))
            found[found.copy()] = mask(pc.is_in(suspects, pa.array(list(words), suspects.type)))
        return replace(self, values=blank(self.values, found)) if found.any() else self

    def kept_as_text(self, cells: Mask, reason: str) -> str:
        return f"{self.cite(cells)} {reason}, so the column is read as text. The option types settles it."

    def refusal(
        self, cells: Mask, problem: str, remedy: str = _REMEDY, kind: type[Unreadable] = Unreadable
    ) -> Unreadable:
        others = int(cells.sum()) - 1
        more = f" (and {others:,} more)" if others else ""
        return kind(f"{self.cite(cells)} {problem}{more}.\n{remedy}", cells, problem)


def are_many(odd: int, rows: int) -> bool:
    """Say whether so many cells of a column are odd that it has changed, or is read the wrong way."""
    return odd > max(5, rows / 10) or 2 * odd > rows


def spelt(value: Any) -> str | None:
    """Return a Python value as the text of a cell."""
    if value is None or type(value) is int:
        return None if value is None else str(value)
    if isinstance(value, dict | list | tuple | np.ndarray):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_nested)
    if value is pd.NA or value != value:
        return None
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)


def spell(values: Sequence[Any], spelling: Callable[[Any], str | None] = spelt) -> tuple[pa.Array, Mask]:
    """Return Python values of any types as tidy text, and which of them were numbers."""
    kinds = set(map(type, values))
    texts = values if kinds <= {str, type(None)} else [v if type(v) is str else spelling(v) for v in values]
    try:
        text = tidy(pa.array(texts, TEXT))
    except UnicodeEncodeError:  # A site that cuts text short can leave half of an emoji.
        text = tidy(pa.array([t and t.encode(errors="replace") for t in texts], TEXT))
    if not (numeric := set(filter(_is_number, kinds))):
        return text, np.zeros(len(text), bool)
    return text, np.fromiter(map(numeric.__contains__, map(type, values)), bool) & mask(text.is_valid())


def from_objects(name: str, values: Sequence[Any], place: Callable[[int], str]) -> Column:
    """Make a column of Python values."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({float}, {bool}):
        return Column(name, pa.array(values, from_pandas=True), place)
    text, exact = spell(values)
    return Column(name, text, place, exact if exact.any() or str not in kinds else None)


def from_arrow(name: str, values: pa.Array | pa.ChunkedArray, place: Callable[[int], str]) -> Column:
    """Make a column of Arrow values. A type that is none of the six becomes text."""
    if pa.types.is_dictionary(values.type) and values.type.value_type == pa.string():
        text = by_chunk(lambda chunk: tidy(chunk.dictionary).cast(TEXT).take(chunk.indices), values)
        return Column(name, text, place)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    kind = values.type
    if kind in (pa.string(), TEXT, pa.string_view()):
        return Column(name, by_chunk(lambda chunk: tidy(chunk.cast(TEXT)), values), place)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_floating(kind):
        return Column(name, blank(values, mask(pc.is_nan(values))).cast(pa.float64()), place)
    if pa.types.is_signed_integer(kind):
        return Column(name, values.cast(pa.int64()), place)
    if pa.types.is_timestamp(kind):
        return Column(name, values.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False), place)
    if kind in (pa.bool_(), pa.date32()):
        return Column(name, values, place)
    return from_objects(name, values.to_pylist(), place)


def _is_number(kind: type) -> bool:
    return issubclass(kind, int | float | Decimal | np.integer | np.floating) and kind is not bool


def _nested(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
