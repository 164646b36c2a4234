"""Searches and tidies Arrow arrays of text by their bytes. A long column may come in chunks."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")
Mask = NDArray[np.bool_]
TEXT = pa.large_string()
MANY_CELLS = 1 << 20
ZERO, NINE = b"09"

_FEW_CELLS = 300
_MOST_THREADS = 4  # Each thread may hold a copy of a column.
_INVISIBLE = " \t\r\n\v\f\u00a0\u2002\u2003\u2007\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], is_large: bool) -> Iterator[Result]:
    """Yield the result for each item in order, in threads if the job is large enough to gain by them."""
    if is_large:
        with ThreadPoolExecutor(min(pa.cpu_count(), _MOST_THREADS)) as pool:
            yield from pool.map(work, items)
    else:
        yield from map(work, items)


def release_memory(rows: int, columns: int = 8) -> None:
    """Give back the memory that work on a large table has freed. Left alone, it doubles the peak."""
    if rows * max(columns, 8) > 4 * MANY_CELLS:
        for pool in pa.default_memory_pool(), pa.system_memory_pool():  # The second is also Python's.
            pool.release_unused()


def is_text(values: pa.Array) -> bool:
    """Say whether an array holds text, in either of Arrow's types for it."""
    return values.type in (TEXT, pa.string())


def chunks_of(values: pa.Array) -> list[pa.Array]:
    return (values.chunks or [pa.array([], values.type)]) if isinstance(values, pa.ChunkedArray) else [values]


def by_chunk(change: Callable[[pa.Array], pa.Array], values: pa.Array) -> pa.Array:
    """Apply a function to each chunk of an array."""
    chunks = [change(chunk) for chunk in chunks_of(values)]
    return chunks[0] if len(chunks) == 1 else pa.chunked_array(chunks)


def mask(flags: pa.Array) -> Mask:
    """Return Arrow's flags as NumPy's, with False for a gap."""
    return np.asarray(flags.fill_null(False) if flags.null_count else flags)


def matches(text: pa.Array, pattern: str | re.Pattern[str]) -> Mask:
    """Find the cells that hold a pattern. Give it compiled where cells are often few: that is quicker."""
    if isinstance(pattern, str) or len(text) > _FEW_CELLS:
        return mask(pc.match_substring_regex(text, getattr(pattern, "pattern", pattern)))
    return np.array([bool(cell and pattern.search(cell)) for cell in text.to_pylist()], bool)


def blank(values: pa.Array, cells: Mask) -> pa.Array:
    """Return the values with gaps in these cells."""
    return pc.if_else(cells, pa.scalar(None, values.type), values) if cells.any() else values


def characters(text: pa.Array) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Return the bytes of one chunk's cells end to end, negative outside ASCII, and the cells' bounds."""
    _, offsets, data = text.buffers()
    size = 8 if text.type == TEXT else 4
    bounds = np.frombuffer(offsets, f"i{size}", len(text) + 1, size * text.offset)
    cells = np.frombuffer(data or b"", np.int8)[bounds[0] : bounds[-1]]
    return cells, bounds - bounds[0] if bounds[0] else bounds


def cells_with(marked: Mask, bounds: NDArray[np.int64]) -> Mask:
    """Find the cells that hold one of the marked bytes."""
    found = np.zeros(len(bounds) - 1, bool)
    found[np.searchsorted(bounds, np.flatnonzero(marked).astype(bounds.dtype), "right") - 1] = True
    return found


def may_start_with(text: pa.Array, words: Iterable[str]) -> Mask:
    """Find the cells whose first byte is that of a word in either case. Only these need a closer look."""
    initials = _initials(frozenset(words))
    found = [
        initials.take(data.take(bounds[:-1], mode="clip")) if len(data) else np.zeros(len(bounds) - 1, bool)
        for data, bounds in map(characters, chunks_of(text))
    ]
    return np.concatenate(found)


@lru_cache(maxsize=64)
def _initials(words: frozenset[str]) -> Mask:
    initials = np.zeros(256, bool)
    initials[[letter.encode()[0] for word in words for letter in (word[:1] + word[:1].upper())]] = True
    return initials


def has_digits(text: pa.Array) -> bool:
    return any(((data >= ZERO) & (data <= NINE)).any() for data, _ in map(characters, chunks_of(text)))


class Shapes:
    """These are a column's cells with the digits 1 to 9 all written as 1, so that $24.50 is $11.10.

    A million numbers or dates have only some hundred shapes, and a pattern is tried once on each.
    """

    def __init__(self, text: pa.Array) -> None:
        coded = by_chunk(self._with_ones, text).dictionary_encode()
        self.distinct: pa.Array = chunks_of(coded)[-1].dictionary if len(text) else pa.array([], TEXT)
        codes = by_chunk(lambda chunk: chunk.indices.fill_null(len(self.distinct)), coded)
        self._codes = np.asarray(codes)

    def of_cells(self, found: pa.Array, for_gaps: object) -> NDArray[Any]:
        """Give each cell what was found for its shape."""
        return np.append(np.asarray(found), np.asarray(for_gaps)).take(self._codes)

    def matching(self, pattern: str) -> Mask:
        """Find the cells that match a pattern. It must not tell the digits 1 to 9 apart."""
        found = matches(self.distinct, pattern)
        return np.append(found, False).take(self._codes) if found.any() else np.zeros(len(self._codes), bool)

    @staticmethod
    def _with_ones(text: pa.Array) -> pa.Array:
        valid, offsets, data = text.buffers()
        written = np.frombuffer(data or b"", np.uint8)
        surplus = written - np.uint8(ZERO + 1)
        surplus *= (surplus < 9).view(np.uint8)
        ones = pa.py_buffer(np.subtract(written, surplus, out=surplus))
        return pa.Array.from_buffers(text.type, len(text), [valid, offsets, ones], offset=text.offset)


def tidy(text: pa.Array) -> pa.Array:
    """Trim one chunk of text, join accents to their letters, and turn a cell with nothing left into a gap."""
    data, bounds = characters(text)
    given, lowest = text, data.min(initial=127)
    if lowest < 0 and _may_need_mending(data.view(np.uint8)):
        text = pc.utf8_trim(text, _INVISIBLE)
        text = pc.utf8_normalize(pc.replace_substring(text, "\u00a0", " "), "NFC")
    elif lowest <= ord(" ") and _has_space_at_an_end(data.view(np.uint8), bounds):
        text = pc.ascii_trim_whitespace(text)
    if text is not given:
        bounds = characters(text)[1]
    is_empty = bounds[1:] == bounds[:-1]
    return blank(text, is_empty) if np.count_nonzero(is_empty) > text.null_count else text


def _has_space_at_an_end(data: NDArray[np.uint8], bounds: NDArray[np.int64]) -> bool:
    return bool(min(data.take(ends, mode="clip").min() for ends in (bounds, bounds - 1)) <= ord(" "))


def _may_need_mending(data: NDArray[np.uint8]) -> bool:
    """Say whether UTF-8 has more than ASCII and whole Latin or Cyrillic letters, by their first bytes."""
    return bool(data.max() > 0xD3 or ((data == 0xC2) | (data - np.uint8(0xCC) < 4)).any())
