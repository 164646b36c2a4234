"""A table of a PDF, over all its pages, as rows of text."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from operator import itemgetter

from civicflow.tables.header import is_figure

_LABEL = re.compile(r"[^\W\d][^:\d]{1,24}:(?!//)")
_AMOUNT = r"[-(]?[$€£]? ?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+\.\d+|\d{1,2}|\d{4,})[%)]?"
_TWO_AMOUNTS = re.compile(f"{_AMOUNT}(?: {_AMOUNT})+")


@dataclass
class PdfTable:
    """A whole table. Its first rows are the header, and a name over several columns stands in each."""

    rows: list[list[str]]
    header_rows: int
    pages: list[int]
    """The page on which each row starts."""
    title: str
    strays: list[tuple[int, str]] = field(default_factory=list)
    """Text in the table's area that reached no cell, with its page."""
    is_rounded: bool = False
    """Whether its first page says that figures are rounded, estimated or given in thousands or millions."""

    @property
    def where(self) -> str:
        first, last = self.pages[0], self.pages[-1]
        return f"page {first}" if first == last else f"pages {first}-{last}"

    @property
    def names(self) -> list[str]:
        """Each column's name, with those of the groups above it."""
        header = self.rows[: self.header_rows] or [[""] * len(self.rows[0])]
        return [" ".join(dict.fromkeys(filter(None, cells))) for cells in zip(*header, strict=True)]

    @property
    def body(self) -> list[list[str]]:
        return self.rows[self.header_rows :]

    def figure_columns(self) -> list[int]:
        body = self.body
        sample = enumerate(zip(*body[:: len(body) // 100 + 1], strict=True))
        return [at for at, cells in sample if 2 * sum(map(is_figure, cells)) > sum(map(bool, cells))]

    def merged_rows(self) -> list[int]:
        """Return the rows that may be two, since each of their columns of figures holds two amounts."""
        figures = [column for column in self.figure_columns() if column]

        def is_merged(cells: list[str]) -> bool:
            return bool(cells) and all(map(_TWO_AMOUNTS.fullmatch, cells))

        rows = enumerate(self.body, self.header_rows)
        return [at for at, row in rows if is_merged([row[c] for c in figures if row[c]])]

    def form_labels(self) -> list[str]:
        """Return the labels that stand among the values, if this is a form and no list."""
        return _labels_with_colons(self.rows[:200]) or _recurring_labels(self.body[:200])

    def as_one_list(self) -> "PdfTable":
        """Put lists that stand side by side, under the same names, one below the other on each page."""
        columns = [at for at, cells in enumerate(zip(*self.rows, strict=True)) if any(cells)]
        names = [name.casefold() for at, name in enumerate(self.names) if at in columns]
        widths = (n for n in range(2, len(names) // 2 + 1) if names == names[:n] * (len(names) // n))
        width = next(widths, 0)
        if not width or len(set(names[:width])) < 2:
            return self
        lists = [columns[at : at + width] for at in range(0, len(columns), width)]
        rows, pages = (
            [[row[c] for c in lists[0]] for row in self.rows[: self.header_rows]],
            self.pages[: self.header_rows],
        )
        for page, placed in groupby(zip(self.pages[len(rows) :], self.body, strict=True), key=itemgetter(0)):
            on_page = [row for _, row in placed]
            rows += filter(any, ([row[c] for c in own] for own in lists for row in on_page))
            pages += [page] * (len(rows) - len(pages))
        return replace(self, rows=rows, pages=pages)

    def further_headers(self) -> list[int]:
        """Return the rows that have words, other than the header's, where the rest have figures."""
        header, body, figures = self.rows[: self.header_rows], self.body, self.figure_columns()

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
            title, strays = ("", []) if start else (self.title, self.strays)
            tables.append(PdfTable(rows, end - start, self.pages[start:stop], title, strays, self.is_rounded))
        return tables


def _labels_with_colons(rows: list[list[str]]) -> list[str]:
    """Return labels such as "Bail:" if many rows have several. A list may have "Tel:" all down one column."""
    found = [[(at, label[0]) for at, cell in enumerate(row) if (label := _LABEL.match(cell))] for row in rows]
    counts = Counter(label for own in found for label in own)
    fewest = 2 if len(rows) > 8 else 1  # In a long list, the words before a colon may be a title's.
    labels = {label for label, count in counts.items() if fewest <= count < 0.7 * len(rows)}
    texts = list(dict.fromkeys(text for at, text in counts if (at, text) in labels))
    labelled = sum(len(labels.intersection(own)) > 1 for own in found)
    return texts if len(texts) > 1 and labelled >= max(2, 0.3 * len(rows)) else []


def _recurring_labels(rows: list[list[str]]) -> list[str]:
    """Return the words that every second or third row has in columns where the other rows have values."""
    for label, count in Counter(row[0] for row in rows if _is_words(row[0])).most_common(1):
        if count <= max(3, 0.3 * len(rows)) or any(a[0] == b[0] == label for a, b in pairwise(rows)):
            continue
        own, others = ([row for row in rows if (row[0] == label) == wanted] for wanted in (True, False))
        labels = {
            cells[0]: None
            for column, cells in enumerate(zip(*own, strict=True))
            if len(set(cells)) == 1 and _is_words(cells[0])
            if len({row[column] for row in others} - {"", cells[0]}) > min(2, len(others) / 2)
        }
        return list(labels) if len(labels) > 1 else []
    return []


def _is_words(cell: str) -> bool:
    return len(cell) > 3 and not any(map(str.isdigit, cell))


def _is_wordy(row: list[str]) -> bool:
    return any(row[1:]) and not any(map(is_figure, row))
