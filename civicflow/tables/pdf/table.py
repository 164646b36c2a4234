"""A table of a PDF, over all its pages, as rows of text."""

from dataclasses import dataclass, field
from itertools import pairwise

from civicflow.tables.header import is_figure


@dataclass
class PdfTable:
    rows: list[list[str]]
    header_rows: int
    pages: list[int]
    """The page on which each row starts."""
    title: str
    strays: list[tuple[int, str]] = field(default_factory=list)
    """Text in the table's area that reached no cell, with its page."""

    @property
    def where(self) -> str:
        first, last = self.pages[0], self.pages[-1]
        return f"page {first}" if first == last else f"pages {first}-{last}"

    def further_headers(self) -> list[int]:
        """The rows that have words, other than the header's, where the rest have figures."""
        header, body = self.rows[: self.header_rows], self.rows[self.header_rows :]
        sample = enumerate(zip(*body[:: len(body) // 100 + 1], strict=True))
        figures = [at for at, cells in sample if 2 * sum(map(is_figure, cells)) > sum(map(bool, cells))]

        def is_names(cells: list[str]) -> bool:
            words = {cell for cell in cells if 2 * sum(map(str.isalpha, cell)) > len(cell)}
            return len(words) > 1 and not any(map(is_figure, cells))

        rows = enumerate(body[:-1], len(header))
        return [at for at, row in rows if is_names([row[c] for c in figures]) and row not in header]

    def divided(self) -> list["PdfTable"]:
        """Part tables that stand in one frame. Each later header shares a name with the first."""
        names = {(at, name) for row in self.rows[: self.header_rows] for at, name in enumerate(row) if name}
        heads = [(0, self.header_rows)]
        for at in self.further_headers() if names else ():
            if at > heads[-1][1] and names & set(enumerate(self.rows[at])):
                start, end = at, at + 1
                while start - 1 > heads[-1][1] and _is_wordy(self.rows[start - 1]):
                    start -= 1
                while end < min(len(self.rows) - 1, at + 3) and _is_wordy(self.rows[end]):
                    end += 1
                heads.append((start, end))
        if len(heads) == 1:
            return [self]
        tables = []
        for (start, end), (stop, _) in pairwise([*heads, (len(self.rows), 0)]):
            columns = [cells for cells in zip(*self.rows[start:stop], strict=True) if any(cells)]
            rows = [list(row) for row in zip(*columns, strict=True)]
            tables.append(PdfTable(rows, end - start, self.pages[start:stop], "" if start else self.title))
        tables[0].strays = self.strays
        return tables


def _is_wordy(row: list[str]) -> bool:
    return any(row[1:]) and not any(map(is_figure, row))
