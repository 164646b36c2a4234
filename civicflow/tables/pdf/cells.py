"""Puts the lines of one table on one page into cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from civicflow.tables.pdf.broken_words import mark_broken_words
from civicflow.tables.pdf.columns import ColumnBorders
from civicflow.tables.pdf.header import header_length, header_rows
from civicflow.tables.pdf.rows import Body, Cells, RuledBand, bands_of, cells_of, value_columns
from civicflow.tables.pdf.text import PERIOD, Line, Phrase, Rule, lines_of, text_of, usual_font


@dataclass
class TablePart:
    """As much of a table as one page holds. A name over several columns stands in each of them."""

    rows: list[list[str]]
    header_rows: int
    columns: ColumnBorders
    is_framed: bool
    values: set[int]
    """The columns that mostly hold numbers, dates or codes."""
    lines: list[Line] = field(repr=False)
    horizontals: Sequence[Rule] = field(repr=False)
    header_words: list[str] = field(default_factory=list, repr=False)
    """The words of the table's header, sorted."""
    is_styled: bool = False
    """Whether that header has a font of its own."""

    @property
    def phrases(self) -> list[Phrase]:
        return [phrase for line in self.lines for phrase in line.phrases]

    @property
    def top(self) -> float:
        return self.lines[0].middle

    @property
    def bottom(self) -> float:
        return self.lines[-1].middle

    def without_header(self, lines: int = 0) -> "TablePart":
        """Return the lines after so many, all read as rows."""
        return part_of(self.lines[lines:], self.columns, self.horizontals, self.is_framed, has_header=False)


def part_of(
    lines: list[Line],
    columns: ColumnBorders,
    horizontals: Sequence[Rule],
    is_framed: bool,
    has_header: bool = True,
) -> TablePart:
    """Put lines into the cells of these columns, and find which of them are the header."""
    phrases = [phrase for line in lines for phrase in line.phrases]
    bands = bands_of(phrases, columns, horizontals)
    placed = [(number, line) for number, band in enumerate(bands) for line in band.lines]
    cells = [cells_of(line.phrases, columns) for _, line in placed]
    mark_broken_words(cells, columns)
    values = value_columns(cells[len(cells) // 3 :])
    end = header_length(bands, placed, cells, values, columns, is_framed) if has_header else 0
    header = header_rows(placed[:end], bands, columns, horizontals)
    body = _body(placed[end:], bands, columns, is_framed) if placed[end:] else []
    is_styled = bool(end) and usual_font(lines[0].phrases) != usual_font(phrases)
    words = sorted(word for _, line in placed[:end] for word in line.text.split())
    return TablePart(
        header + body, len(header), columns, is_framed, values, lines, horizontals, words, is_styled
    )


def _body(
    placed: list[tuple[int, Line]], bands: list[RuledBand], columns: ColumnBorders, is_framed: bool
) -> list[list[str]]:
    numbers = sorted({number for number, _ in placed})
    body = Body([[line for _, line in band] for _, band in groupby(placed, key=lambda p: p[0])], columns)
    if (
        is_framed
        and len(numbers) == 1
        and len(placed) > 1
        and max(len(line.phrases) for _, line in placed[1:]) < 2
    ):
        body.is_ruled = True
    rows = body.rows()
    texts = [[text_of(cells[c]) if c in cells else "" for c in range(len(columns))] for _, cells in rows]
    if not is_framed or len(numbers) < 2:
        return texts
    for column in range(len(columns) if body.is_ruled else 1):
        starts = [
            at
            for at, (band, _) in enumerate(rows)
            if not at or (band != rows[at - 1][0] and column in bands[numbers[band]].cut)
        ]
        for start, end in pairwise([*starts, len(rows)]):
            phrases = [phrase for _, cells in rows[start:end] for phrase in cells.get(column, ())]
            if (
                end - start > 1
                and phrases
                and _is_one_cell(phrases, [cells for _, cells in rows[start:end]], column)
            ):
                text = text_of(phrases)
                # A label belongs to each row beside it. An amount does not: it would be counted again.
                is_amount = column > 0 and phrases[0].is_value and not PERIOD.fullmatch(text)
                for at in range(start, end):
                    texts[at][column] = "" if is_amount and at > start else text
    kept = [at for at, (_, cells) in enumerate(rows) if not _only_shares(at, texts, cells)]
    return [texts[at] for at in kept]


def _only_shares(at: int, texts: list[list[str]], cells: Cells) -> bool:
    """Say whether a row is a mere sliver between rules, holding only text of the cells that span it."""
    near = texts[max(at - 1, 0) : at] + texts[at + 1 : at + 2]
    spanned = any(texts[at][c] != text_of(phrases) for c, phrases in cells.items())
    return spanned and any(
        row != texts[at] and all(t in ("", o) for t, o in zip(texts[at], row, strict=True)) for row in near
    )


def _is_one_cell(phrases: list[Phrase], rows: list[Cells], column: int) -> bool:
    """Say whether the text that a column has beside several rows is one cell that spans them."""
    lines = lines_of(phrases)
    if len(lines) == 1:
        return column > 0 or not any(cells.keys() == {0} and len(lines[0].text) > 60 for cells in rows)
    if sum(phrase.is_value for phrase in phrases) > 1:
        return False
    if any(b.middle - a.middle > 1.6 * a.size for a, b in pairwise(lines)):
        return False
    level = sum(
        column in cells
        and any(abs(cells[column][0].middle - p[0].middle) < 1 for c, p in cells.items() if c != column)
        for cells in rows
    )
    return level < 2 or all(line.text[0].islower() for line in lines[1:])
