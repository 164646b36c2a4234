"""A sheet or a delimited file as it stands: cells of text, with no header yet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat, zip_longest
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.raw import Column, Mask, spell

MAX_BYTES = 1_000_000_000
MAX_CELLS = 200_000_000
MAX_COLUMNS = 20_000


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than the limit of {MAX_BYTES / 1e6:,.0f} MB, unpacked. Split it.")


def check_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"it spans {rows:,} rows and {columns:,} columns; the limit is {MAX_COLUMNS:,} columns and "
            f"{MAX_CELLS:,} cells. Delete stray cells far from the table, or split it."
        )


Numbers = NDArray[np.int64]
Row = list[str]


@dataclass(frozen=True)
class Grid:
    cells: list[pa.Array]
    """Tidy text, column by column."""
    lines: Numbers
    """Each row's number as the user sees it, from 1."""
    unit: str
    """What the user calls a row: a line or a row."""
    widths: Numbers | None = None
    """How many cells each row was written with, where that can differ."""
    exact: list[Mask] | None = None
    usual_mark: str | None = None

    @classmethod
    def of_values(cls, rows: Sequence[Sequence[Any]], first: int = 1) -> Self:
        check_shape(len(rows), max(map(len, rows), default=0))
        spelled = [spell(values) for values in zip_longest(*rows)]
        lines = np.arange(first, first + len(rows))
        return cls([text for text, _ in spelled], lines, "row", exact=[exact for _, exact in spelled])

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Mask) -> Self:
        return replace(
            self,
            cells=[cells[rows] if isinstance(rows, slice) else cells.filter(rows) for cells in self.cells],
            lines=self.lines[rows],
            widths=None if self.widths is None else self.widths[rows],
            exact=self.exact and [exact[rows] for exact in self.exact],
        )

    def rows(self, start: int, stop: int | None = None) -> list[Row]:
        """Some rows for a closer look, with "" for an empty cell."""
        columns = [cells[start:stop].to_pylist() for cells in self.cells]
        return [[cell or "" for cell in row] for row in zip(*columns, strict=True)]

    def place(self, position: int) -> str:
        return f"{self.unit} {self.lines[position]}"

    def quote(self, position: int) -> str:
        """A row by its place and its first words."""
        words = " ".join(" ".join(self.rows(position, position + 1)[0]).split())
        return f"{self.place(position)} ({words[:40] + '...' * (len(words) > 40)!r})"

    def columns(self, names: Row) -> list[Column]:
        """The columns that have a name or a value."""
        exact = self.exact or repeat(None)
        return [
            Column(name, cells, self.place, numbers if numbers is not None and numbers.any() else None)
            for name, cells, numbers in zip(names, self.cells, exact, strict=False)
            if name or cells.null_count < len(cells)
        ]
