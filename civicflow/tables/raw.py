"""Holds a column before it has a type, and the state of one table's conversion."""

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.options import CellOptions

Mask = NDArray[np.bool_]
TEXT = pa.large_string()
MANY_CELLS = 1 << 20

# These are gaps only among numbers, dates and booleans. In text, NA is Namibia and Null is a surname.
USUAL_GAPS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "n.d.", "nan", "nat", "<na>", "null", "(null)", "none", "\\n", "missing"}
    | {"no data", "not available", "not applicable", "(x)", "(na)", "k.a.", "н/д"}
    | {"-", "--", "---", "–", "—", "−", ".", "..", "...", "…", "?", ":"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_INVISIBLE = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
_REMEDY = (
    "Correct it, list it in the option gaps if it means no value, give its value in the option values, "
    "or make the column text with the option types."
)


class Unreadable(InputError):
    """Some cells of a column do not fit its type."""

    def __init__(self, message: str, cells: Mask | None = None, problem: str = "") -> None:
        super().__init__(message)
        self.cells = cells
        """The cells that do not fit. None means that the column as a whole is in doubt."""
        self.problem = problem


class Undecided(Unreadable):
    """A column can be read two ways. The other columns may settle which is right."""


class NotAllDates(Unreadable):
    """A column of no declared type holds dates and other text. That never stops a reading."""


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
    points_may_group: bool = False
    """Whether some column looks as if its points separated thousands."""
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
    name: str
    values: pa.Array
    """Tidy text, or values that came with one type. Text may be in chunks until it is converted."""
    place: Callable[[int], str]
    """Turns a position into the user's terms, such as "line 12"."""
    exact: Mask | None = None
    """The cells that came as numbers, and so have a decimal point. None if all cells came as text."""
    doubt: str | None = None
    """Why the cells may stand under the wrong name, if they may."""

    def in_one_piece(self) -> Self:
        if not isinstance(self.values, pa.ChunkedArray):
            return self
        chunks = [chunk.cast(TEXT) for chunk in self.values.chunks] or [pa.array([], TEXT)]
        return replace(self, values=chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks))

    def cite(self, cells: Mask) -> str:
        """Name the first of these cells by its place, its column and its text."""
        first = int(cells.argmax())
        value = str(self.values[first].as_py())
        return f"{self.place(first)}, column {self.name!r}: {value[:40] + '...' * (len(value) > 40)!r}"

    def without(self, words: Collection[str]) -> Self:
        """Return the column with a gap for each of these lower-case words."""
        found = pc.is_in(pc.utf8_lower(self.values), pa.array(list(words), TEXT))
        return replace(self, values=blank(self.values, found))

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


def release_memory(rows: int) -> None:
    """Give back what Arrow has freed while working on a long column. Left alone, it doubles the peak."""
    if 8 * rows > MANY_CELLS:
        pa.default_memory_pool().release_unused()


def mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.fill_null(False) if flags.null_count else flags)


def matches(text: pa.Array, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(text, pattern))


def blank(values: pa.Array, cells: pa.BooleanArray) -> pa.Array:
    return pc.if_else(cells, pa.scalar(None, values.type), values) if cells.true_count else values


def characters(text: pa.Array) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Return the bytes of all cells end to end, negative outside ASCII, and each cell's bounds in them."""
    _, offsets, data = text.buffers()
    size = 8 if text.type == TEXT else 4
    bounds = np.frombuffer(offsets, f"i{size}", len(text) + 1, size * text.offset)
    cells = np.frombuffer(data or b"", np.int8)[bounds[0] : bounds[-1]]
    return cells, bounds - bounds[0] if bounds[0] else bounds


def tidy(text: pa.Array) -> pa.Array:
    """Trim text, join accents to their letters, and turn a cell with nothing left into a gap."""
    data, bounds = characters(text)
    given, lowest = text, data.min(initial=127)
    if lowest < 0 and _may_need_mending(data.view(np.uint8)):
        text = pc.utf8_trim(text, _INVISIBLE)
        text = pc.utf8_normalize(pc.replace_substring(text, "\u00a0", " "), "NFC")
    elif lowest <= ord(" "):
        text = pc.ascii_trim_whitespace(text)
    if text is not given and text.equals(given):
        text = given  # Keeping the copy would hold a large table in memory twice.
    if text is given and not text.null_count and (bounds[1:] > bounds[:-1]).all():
        return text
    return blank(text, pc.equal(pc.binary_length(text), 0))


def _may_need_mending(data: NDArray[np.uint8]) -> bool:
    """Say whether UTF-8 has more than ASCII and whole Latin or Cyrillic letters, by their first bytes."""
    return bool(((data == 0xC2) | ((data >= 0xCC) & ((data < 0xD0) | (data > 0xD3)))).any())


def spell(values: Sequence[Any]) -> tuple[pa.Array, Mask]:
    """Return Python values of any types as tidy text, and which of them were numbers."""
    texts = [value if type(value) is str else _spelling(value) for value in values]
    try:
        text = pa.array(texts, TEXT)
    except UnicodeEncodeError:  # A site that cuts text short can leave half of an emoji.
        text = pa.array([t and t.encode(errors="replace") for t in texts], TEXT)
    numeric = {kind: _is_number(kind) for kind in set(map(type, values))}
    text = tidy(text)
    return text, np.array([numeric[type(value)] for value in values], bool) & mask(text.is_valid())


def from_objects(name: str, values: Sequence[Any], place: Callable[[int], str]) -> Column:
    kinds = set(map(type, values)) - {type(None)}
    if kinds in ({float}, {bool}):
        return Column(name, pa.array(values, from_pandas=True), place)
    text, exact = spell(values)
    return Column(name, text, place, exact if exact.any() or str not in kinds else None)


def from_arrow(name: str, values: pa.Array | pa.ChunkedArray, place: Callable[[int], str]) -> Column:
    if pa.types.is_dictionary(values.type) and values.type.value_type == pa.string():
        chunks = [
            pa.DictionaryArray.from_arrays(chunk.indices, tidy(chunk.dictionary))
            for chunk in getattr(values, "chunks", [values])
        ]
        return Column(name, pa.chunked_array(chunks, values.type), place)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    kind = values.type
    if kind in (pa.string(), TEXT, pa.string_view()):
        return Column(name, tidy(values.cast(TEXT)), place)
    if pa.types.is_floating(kind):
        return Column(name, blank(values, pc.is_nan(values)).cast(pa.float64()), place)
    if pa.types.is_signed_integer(kind):
        return Column(name, values.cast(pa.int64()), place)
    if pa.types.is_timestamp(kind):
        return Column(name, values.cast(pa.timestamp("us", kind.tz and "UTC"), safe=False), place)
    if kind in (pa.bool_(), pa.date32()):
        return Column(name, values, place)
    return from_objects(name, values.to_pylist(), place)


def _is_number(kind: type) -> bool:
    return issubclass(kind, int | float | Decimal | np.integer | np.floating) and kind is not bool


def _spelling(value: Any) -> str | None:
    if type(value) is int:
        return str(value)
    if isinstance(value, dict | list | tuple | np.ndarray):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=_nested)
    if value is None or value is pd.NA or value != value:
        return None
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat(" ") if isinstance(value, datetime) else str(value)


def _nested(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
