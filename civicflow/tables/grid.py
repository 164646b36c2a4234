"""Holds a sheet or a delimited file as cells of text with no header yet, and the limits on its size."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.arrays import Mask, chunks_of, mask
from civicflow.tables.raw import spell, spelt

MAX_BYTES = 1_000_000_000
MAX_CELLS = 200_000_000
MAX_COLUMNS = 20_000

Numbers = NDArray[np.signedinteger[Any]]
Row = list[str]


def check_bytes(size: int, packed: int | None = None) -> None:
    """Refuse a table that is too large, or that unpacks from `packed` bytes further than real data does."""
    limit = MAX_BYTES if packed is None else min(MAX_BYTES, max(MAX_BYTES // 4, 1000 * packed))
    if size > limit:
        raise InputError(f"it holds more than the limit of {limit / 1e6:,.0f} MB, unpacked. Split it.")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"it spans {rows:,} rows and {columns:,} columns; the limit is {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Delete stray cells far from the table, or split it."
        )


@dataclass(frozen=True)
class DelimitedLines:
    """This records how the lines of a delimited file were written. They are numbered from 1."""

    odd_lines: Mapping[int, str] = field(default_factory=dict)
    """The text of each line that has a broken quote or more cells than most."""
    broken_quotes: Sequence[int] = ()
    ends_with_newline: bool = True
    quotes_first_cells: bool = False
    """Whether the first lines start with a quotation mark, as those that R writes with row names do."""


@dataclass(frozen=True)
class RowPlaces:
    """This says where each row of a table stands, in the user's terms."""

    unit: str
    lines: Numbers
    pages: Numbers | None = None
    """In a PDF, the page on which each row starts."""

    def __call__(self, position: int) -> str:
        page = "" if self.pages is None else f"page {self.pages[position]}, "
        return f"{page}{self.unit} {self.lines[position]}"


@dataclass(frozen=True)
class Grid:
    """A grid holds the cells of a sheet or a file as text, before its header has been found."""

    cells: list[pa.Array]
    """Tidy text, column by column."""
    lines: Numbers
    """Each row's number as the user sees it, from 1."""
    unit: str
    """What the user calls a row: a line or a row."""
    widths: Numbers | None = None
    """How many cells each row was written with, where that can differ."""
    exact: list[Mask] | None = None
    """For each column, the cells that came as numbers."""
    usual_mark: str | None = None
    written: DelimitedLines = field(default_factory=DelimitedLines)
    set_apart: frozenset[int] = frozenset()
    """The numbers of the rows that follow an empty one."""

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[Any]], spelling: Callable[[Any], str | None] = spelt) -> Self:
        """Make a grid of Python values. Short rows are filled with gaps."""
        check_shape(len(rows), max(map(len, rows), default=0))
        spelled = [spell(values, spelling) for values in zip_longest(*rows)]
        lines = np.arange(1, len(rows) + 1)
        return cls([text for text, _ in spelled], lines, "row", exact=[exact for _, exact in spelled])

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Mask) -> Self:
        return replace(
            self,
            cells=[
                cells[rows] if isinstance(rows, slice) else _filtered(cells, rows) for cells in self.cells
            ],
            lines=self.lines[rows],
            widths=None if self.widths is None else self.widths[rows],
            exact=self.exact and [exact[rows] for exact in self.exact],
        )

    def without_empty_rows(self) -> Self:
        if any(not cells.null_count for cells in self.cells):
            return self
        used = np.zeros(len(self), bool)
        for cells in self.cells:
            if cells.null_count < len(cells):
                used |= mask(cells.is_valid())
        if used.all():
            return self
        return replace(self[used], set_apart=frozenset(self.lines[1:][used[1:] & ~used[:-1]].tolist()))

    def rows(self, start: int, stop: int | None = None) -> list[Row]:
        """Return some rows for a closer look, with "" for an empty cell."""
        columns = [cells[start:stop].to_pylist() for cells in self.cells]
        return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]

    def row(self, position: int) -> Row:
        return [cells[position].as_py() or "" for cells in self.cells]

    def position(self, line: int) -> int:
        """Return the position of the first row with this number or a later one."""
        return int(np.searchsorted(self.lines, line))

    def follows_empty_row(self, position: int) -> bool:
        return int(self.lines[position]) in self.set_apart

    @property
    def place(self) -> RowPlaces:
        return RowPlaces(self.unit, self.lines)

    def quote(self, position: int) -> str:
        """Name a row by its place and its first words."""
        words = " ".join(" ".join(self.row(position)).split())
        return f"{self.place(position)} ({words[:40] + '...' * (len(words) > 40)!r})"


def _filtered(cells: pa.Array, kept: Mask) -> pa.Array:
    """Return the kept cells. Only a chunk that loses a row is copied, to save memory."""
    if not isinstance(cells, pa.ChunkedArray):
        return cells.filter(kept)
    parts = np.split(kept, np.cumsum([len(chunk) for chunk in chunks_of(cells)]))
    pairs = zip(chunks_of(cells), parts, strict=False)
    return pa.chunked_array([chunk if own.all() else chunk.filter(own) for chunk, own in pairs], cells.type)
