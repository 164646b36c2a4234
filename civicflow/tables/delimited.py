"""Splits CSV and other delimited text into a grid.

The file is cut into blocks at the ends of lines. Arrow reads the blocks that are regular, several at a time,
and the `Splitter` reads the lines round anything else, such as a title or a stray quotation mark.
"""

import csv
import io
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.arrays import characters, in_threads, release_memory, tidy
from civicflow.tables.encoding import text_start
from civicflow.tables.grid import DelimitedLines, Grid, Numbers, Row, check_shape
from civicflow.tables.guards import unguard
from civicflow.tables.splitter import ONE_COLUMN, UNQUOTED, Splitter

SMALLEST_BLOCK = 1 << 15
"""An irregular block is cut again until its parts have about so many bytes."""

_BLOCK_SIZES = (1 << 21, 1 << 23)  # In smaller blocks, Arrow gives back little of a freed column's memory.
_SEPARATORS = "\t;|,"  # On a tie the earlier wins, since commas also stand in names and numbers.
_QUOTE = ord('"')
_END_OF_FILE = b"\x1a\0"  # DOS programs end a file with Ctrl-Z, and mainframes pad it.
_LINE_END = re.compile(rb"\r\n?|\n")
_MOST_LINES_IN_A_CELL = 200
_USUAL_MARKS = {",": ".", ";": ","}
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_ONE_VALUE = re.compile(r"[^,]*(, [^,]*)*|\W{0,2}\d[\d .]*,\d+\W{0,2}|\W{0,2}\d{1,3}(,\d{3})+(\.\d+)?")


@dataclass(frozen=True)
class _Rows:
    """These are rows that follow each other in the file."""

    columns: list[pa.Array]
    """Tidy text, without the empty columns on the right, of which a spreadsheet can write thousands."""
    lines: Numbers | range
    """The line on which each row starts, counted from the first, and then the line after the last row."""
    widths: Numbers | None = None
    """How many cells each row was written with, unless all have the usual number."""

    def __len__(self) -> int:
        return len(self.lines) - 1


def read_delimited(content: bytes, separator: str | None, header_row: int | None, notes: list[str]) -> Grid:
    """Return the grid of a file that is valid UTF-8. Its columns are in chunks, as they were read."""
    if content[-1:] in _END_OF_FILE:
        content = content.rstrip(_END_OF_FILE)
    text = memoryview(content)[text_start(content) :]
    if hint := _SEPARATOR_LINE.match(text):
        text, separator = text[hint.end() :], separator or hint[1].decode()
    start = (header_row or 1) - 1
    head = list(islice(_lines(text), start, start + 100))
    separator = separator or _separator(head)
    rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if len(row) > 1]
    splitter = Splitter(separator, Counter(map(len, rows)).most_common(1)[0][0] if rows else 1, rows)

    cells, lines, widths = _joined(_all_rows(text, splitter), splitter.width)
    release_memory(len(lines))
    ends_with_newline = content[-1:] in b"\r\n"
    broken = _broken_quotes(splitter, 0 if ends_with_newline or not len(lines) else int(lines[-1]), notes)
    quotes_first = all(line.startswith('"') for line in head[:2])
    if separator == ONE_COLUMN and (content.find(b",") < 0 or content.find(b'"') >= 0):
        separator = ","  # It has no commas, or guards them as a comma-separated file does.
    written = DelimitedLines(splitter.odd_lines, broken, ends_with_newline, quotes_first)
    return Grid(cells, lines, "line", widths, usual_mark=_USUAL_MARKS.get(separator), written=written)


def _lines(text: memoryview) -> Iterator[str]:
    return io.TextIOWrapper(pa.BufferReader(pa.py_buffer(text)), "utf-8", newline="")


def _separator(head: Iterable[str]) -> str:
    """Return the character that splits the most lines, and most evenly."""
    lines = [line.strip("\r\n ") + "\n" for line in head if line.strip()]
    sample = "".join(lines)
    scores = {}
    for separator in (s for s in _SEPARATORS if s in sample):
        widths = [len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
        split = Counter(width for width in widths if width > 1)
        values = separator == "," and all(_ONE_VALUE.fullmatch(line.strip()) for line in lines)
        under_title = any(
            count > 1 and (width > 2 or 3 * count > len(widths)) for width, count in split.items()
        )
        if widths[0] > 1 or (under_title and not values):
            quoted = f'"{separator}"' in sample  # On a tie, the one between quoted cells wins.
            scores[separator] = max(split.values()) + split.total() / 2 + quoted / 4
    return max(scores, key=scores.__getitem__, default=ONE_COLUMN)


def _all_rows(text: memoryview, splitter: Splitter) -> Iterator[_Rows]:
    """Yield the file's rows in order. Where a row runs on past its block, the splitter takes the next too."""

    def read(block: memoryview, size: int) -> list[tuple[memoryview, _Rows | None]]:
        rows = _regular(block, splitter.separator, splitter.width)
        if rows or size <= SMALLEST_BLOCK:
            return [(block, rows)]
        size = max(size // 8, SMALLEST_BLOCK)
        return [found for part in _blocks(block, size) for found in read(part, size)]

    check_shape(1, splitter.width)
    size = int(np.clip(len(text) // 16, *_BLOCK_SIZES))
    found = in_threads(partial(read, size=min(size, len(text))), _blocks(text, size), len(text) > size)
    blocks: Iterator[tuple[memoryview, _Rows | None]] = chain.from_iterable(found)
    for block, rows in blocks:
        if rows:
            splitter.line += int(rows.lines[-1])
            yield rows
            continue
        numbered = splitter.rows(_lines(block), lambda: _lines(next(blocks, [text[:0]])[0]))
        while batch := list(islice(numbered, 5000)):
            starts, cells = zip(*batch, strict=True)
            lines = np.array([*starts, splitter.line], np.int32) - starts[0]
            yield _Rows(_tidied(_columns(cells)), lines, np.array(list(map(len, cells)), np.int32))


def _blocks(text: memoryview, size: int) -> Iterator[memoryview]:
    """Cut text at the ends of lines, and outside quoted cells if the quotation marks come in pairs."""
    data, start = np.frombuffer(text, np.uint8), 0
    while start < len(text):
        quotes, stop = 0, start
        for end in islice(_LINE_END.finditer(text, start + size), _MOST_LINES_IN_A_CELL):
            quotes, stop = quotes + int(np.count_nonzero(data[stop : end.end()] == _QUOTE)), end.end()
            if not quotes % 2:
                break
        stop = len(text) if stop == start else stop
        yield text[start:stop]
        start = stop


def _regular(block: memoryview, separator: str, width: int) -> _Rows | None:
    """Return the rows of a block, if its quoting is regular and they all have this width."""
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == _QUOTE)
    if separator == " " or bytes(block[:3]) == BOM_UTF8 or not _span_cells(quotes, data, separator):
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(block)),
            arrow_csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks() for cells in table.columns]
    lines: Numbers | range = range(table.num_rows + 1)
    for cells in columns if len(quotes) else ():
        if characters(cells)[0].view(np.uint8).min(initial=255) <= ord("\r"):
            breaks = np.asarray(pc.count_substring_regex(cells, r"\r\n?|\n").fill_null(0))
            inside = pc.max(pc.count_substring(cells.filter(breaks > 0), separator)).as_py() or 0
            if inside >= width - 1 > 0:
                return None  # The cell may have swallowed rows between two stray quotation marks.
            lines = np.add(lines, np.append(0, breaks.cumsum()))
    return _Rows(_tidied(columns), lines)


def _tidied(columns: list[pa.Array]) -> list[pa.Array]:
    columns = [tidy(unguard(cells)) for cells in columns]
    while columns and columns[-1].null_count == len(columns[-1]):
        columns.pop()
    return columns


def _span_cells(quotes: NDArray[np.intp], data: NDArray[np.uint8], separator: str) -> bool:
    """Say whether quotation marks come in pairs that each span a cell, or meet another pair as "" does.

    Arrow does not check this itself.
    """
    allowed = np.zeros(256, bool)
    allowed[list(f'{separator}"\r\n'.encode())] = True
    outside = (data.take(beside, mode="clip") for beside in (quotes[::2] - 1, quotes[1::2] + 1))
    return not len(quotes) % 2 and all(allowed.take(found).all() for found in outside)


def _columns(rows: Iterable[Row]) -> list[pa.Array]:
    """Turn rows into columns, up to the last that has any text."""
    table = pa.array(rows, pa.list_(pa.string()))
    starts, widths = np.asarray(table.offsets)[:-1], np.diff(table.offsets)
    places = np.arange(len(table.values)) - np.repeat(starts, widths)
    used = int(places[np.asarray(pc.binary_length(table.values)) > 0].max(initial=-1)) + 1
    check_shape(len(table), used)
    return [table.values.take(pa.array(starts + at, mask=widths <= at)) for at in range(used)]


def _joined(found: Iterable[_Rows], width: int) -> tuple[list[pa.Array], Numbers, Numbers | None]:
    """Return the columns of all the rows, each row's line, and its number of cells if those can differ."""
    parts, height, used = list[_Rows](), 0, 0
    for rows in found:
        height, used = height + len(rows), max(used, len(rows.columns))
        check_shape(height, used)
        parts.append(rows)
    cells = [
        pa.chunked_array(
            [p.columns[at] if at < len(p.columns) else pa.nulls(len(p), pa.string()) for p in parts]
        )
        for at in range(used)
    ]
    lines, start, line = np.arange(1, height + 1, dtype=np.int32), 0, 1
    widths = np.full(height, width, np.int32) if any(p.widths is not None for p in parts) else None
    for rows in parts:
        own = slice(start, start + len(rows))
        lines[own] = (lines[own] - start - 1 if isinstance(rows.lines, range) else rows.lines[:-1]) + line
        if widths is not None and rows.widths is not None:
            widths[own] = rows.widths
        start, line = own.stop, line + int(rows.lines[-1])
    return cells, lines, widths


def _broken_quotes(splitter: Splitter, unended_line: int, notes: list[str]) -> list[int]:
    """Return the lines that a stray quotation mark has spoilt. `unended_line` is a last one with no break."""
    broken = splitter.broken_quotes
    if splitter.maybe_rows:
        notes.append(
            f"line {splitter.maybe_rows[0]} opens a quoted cell whose lines have as many separators as "
            "a row. It is read as one cell. If those are rows, delete the stray quotation marks."
        )
    if splitter.separator in UNQUOTED:
        if harmless := [line for line, surplus in broken.items() if not surplus]:
            notes.append(
                f"line {harmless[0]} has a quotation mark that encloses no cell, and is read as text."
            )
        return [line for line, surplus in broken.items() if surplus]
    if unended_line in broken and splitter.odd_lines[unended_line].count('"') % 2:
        raise InputError(
            f"line {unended_line}: a quotation mark is not closed, as if the file were cut short.\nGet the "
            "whole file, or close the quotation mark."
        )
    return list(broken)
