"""Splits CSV and other delimited text into a grid, and guards cells that a spreadsheet would run."""

import csv
import io
import re
from array import array
from codecs import BOM_UTF8
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from civicflow.errors import InputError
from civicflow.tables.grid import MAX_BYTES, DelimitedLines, Grid, Row, check_shape
from civicflow.tables.header import is_value
from civicflow.tables.raw import characters, tidy

csv.field_size_limit(MAX_BYTES)

_SEPARATORS = "\t;|,"  # On a tie the earlier wins, since commas also stand in names and numbers.
_BLOCK = 1 << 18
_CHUNK_BYTES = 1 << 23
_CHUNK_ROWS = 5000
_ONE_COLUMN = "\x1f"
_UNQUOTED = ("\t", "|", _ONE_COLUMN)  # Many programs write these with no quoting at all.
_END_OF_FILE = b"\x1a\0"  # DOS programs end a file with Ctrl-Z, and mainframes pad it.
_MOST_LINES = 20
_USUAL_MARKS = {",": ".", ";": ","}
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_ONE_VALUE = re.compile(r"[^,]*(, [^,]*)*|\W{0,2}\d[\d .]*,\d+\W{0,2}|\W{0,2}\d{1,3}(,\d{3})+(\.\d+)?")


def read_delimited(content: bytes, separator: str | None, header_row: int | None, notes: list[str]) -> Grid:
    """Return the grid of a file that is valid UTF-8. Its columns are in chunks, as they were read."""
    content = content.rstrip(_END_OF_FILE)
    if hint := _SEPARATOR_LINE.match(content, text_start(content)):
        content, separator = content[hint.end() :], separator or hint[1].decode()
    start = (header_row or 1) - 1
    head = list(islice(_lines(content), start, start + 100))
    separator = separator or _separator(head)
    grid = _rectangle(content, separator) or _line_by_line(content, separator, head, notes)
    is_guarded = has_guards(content)
    for at, column in enumerate(grid.cells):  # In place, so that no second copy of the file is held.
        chunks = map(unguard, column.chunks) if is_guarded else column.chunks
        grid.cells[at] = pa.chunked_array(list(map(tidy, chunks)), column.type)
    if separator == _ONE_COLUMN and (b"," not in content or b'"' in content):
        separator = ","  # It has no commas, or guards them as a comma-separated file does.
    return replace(grid, usual_mark=_USUAL_MARKS.get(separator))


def text_start(content: bytes) -> int:
    """Return where UTF-8 text begins: after its byte-order mark, if it has one."""
    return len(BOM_UTF8) * content.startswith(BOM_UTF8)


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", newline="")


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
    return max(scores, key=scores.__getitem__, default=_ONE_COLUMN)


def _rectangle(content: bytes, separator: str) -> Grid | None:
    """Read with Arrow a file with regular quoting and rows of one width. Arrow checks no quoting itself."""
    has_quotes = b'"' in content
    if separator == " " or (has_quotes and not _regular_quotes(content, separator)):
        return None
    width = len(next(csv.reader(_lines(content), delimiter=separator), []))
    check_shape(1, width)
    names = [str(number) for number in range(width or 1)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, block_size=_CHUNK_BYTES, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=has_quotes,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    check_shape(table.num_rows, width)
    lines = np.arange(1, table.num_rows + 1)
    for column in table.columns if has_quotes else ():
        if any((characters(chunk)[0] == ord("\n")).any() for chunk in column.chunks):
            breaks = np.asarray(pc.count_substring(column, "\n").fill_null(0))
            if (pc.max(pc.count_substring(column.filter(breaks > 0), separator)).as_py() or 0) >= width - 1:
                return None  # The cell may have swallowed rows between two stray quotation marks.
            lines[1:] += breaks[:-1].cumsum()
    return Grid(table.columns, lines, "line")


def _regular_quotes(content: bytes, separator: str) -> bool:
    """Say whether quotation marks come in pairs that each span a cell, or meet another pair as "" does."""
    data, is_open = np.frombuffer(content, np.uint8, offset=text_start(content)), 0
    allowed = np.zeros(256, bool)
    allowed[list(f'{separator}"\r\n'.encode())] = True
    for at in range(0, len(data), _BLOCK):
        marks = at + np.flatnonzero(data[at : at + _BLOCK] == ord('"'))
        beside = np.concatenate([marks[is_open::2] - 1, marks[1 - is_open :: 2] + 1])
        if not allowed[data.take(beside, mode="clip")].all():
            return False
        is_open ^= len(marks) % 2
    return not is_open


class _Splitter:
    """This splits lines into rows one by one, so that a stray quotation mark spoils no line but its own."""

    def __init__(self, content: bytes, separator: str, head: list[str]) -> None:
        self._separator = separator
        self._source = _lines(content)
        self._ahead: deque[str] = deque()
        self._taken: list[str] = []
        rows = [row for row in csv.reader(head, delimiter=separator, skipinitialspace=True) if len(row) > 1]
        self.width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 1
        columns = zip(*(row for row in rows if len(row) == self.width), strict=True)
        self._values = [at for at, cells in enumerate(columns) if 2 * sum(map(is_value, cells)) >= len(cells)]
        end = rf"(?:{re.escape(separator)}|\Z)"
        self._cell = re.compile(rf'(?s) *"((?:(?!{end}").)*?)" *({end})|([^\r\n]*?)({end})')
        self.starts = array("q", [1])
        self.odd_lines: dict[int, str] = {}
        self.maybe_rows: list[int] = []
        """The first lines of quoted cells whose lines could each be a row, with no number to prove it."""
        self.broken_quotes: dict[int, int] = {}
        """For each line with a stray quotation mark, how many cells too many or too few it has."""

    def __iter__(self) -> Iterator[Row]:
        while True:
            lines = iter(self._next_line, "")
            try:
                for row in csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True):
                    if len(self._taken) > 1 and self._swallows_rows():
                        break
                    yield self._counted(row, is_odd=len(row) > self.width)
                else:
                    return
            except csv.Error:
                pass
            row = self._split_leniently()
            self.broken_quotes[self.starts[-1]] = len(row) - self.width
            yield self._counted(row, is_odd=True)

    def _next_line(self) -> str:
        if line := self._ahead.popleft() if self._ahead else next(self._source, ""):
            self._taken.append(line)
        return line

    def _counted(self, row: Row, is_odd: bool) -> Row:
        if is_odd:
            self.odd_lines[self.starts[-1]] = "".join(self._taken).rstrip("\r\n")
        self.starts.append(self.starts[-1] + len(self._taken))
        self._taken.clear()
        return row

    def _swallows_rows(self) -> bool:
        """Say whether each line of a quoted cell is a whole row, so that the marks are two stray ones."""
        rows = [self._split(line) for line in self._taken if line.strip()]
        whole = sum(len(row) == self.width for row in rows)
        fits = [is_value(row[at]) for row in rows for at in self._values if at < len(row) and row[at]]
        if self._separator == "\t":
            are_rows = all(1 < len(row) <= self.width for row in rows) and 2 * whole > len(rows)
            return are_rows and 2 * sum(fits) >= len(fits) and len(rows) > 1
        # Cells do hold commas and line breaks, so here every line must also have its numbers in place.
        if self.width < 2 or not 1 < whole == len(rows) or not all(fits):
            return False
        if len(fits) < len(rows) and len(rows) * self.width > 5:
            self.maybe_rows.append(self.starts[-1])
        return len(fits) >= len(rows)

    def _split_leniently(self) -> Row:
        """Split the fewest lines that make a whole row, or else the first one. The others are read again."""
        while len(self._taken) < _MOST_LINES and self._next_line():
            pass
        lines = self._taken[:]
        joined = ("".join(lines[:count]) for count in range(1, min(len(lines), _MOST_LINES) + 1))
        whole = ((n, row) for n, row in enumerate(map(self._split, joined), 1) if len(row) == self.width)
        count, row = next(whole, (1, self._split(lines[0])))
        self._ahead.extendleft(reversed(lines[count:]))
        del self._taken[count:]
        return row

    def _split(self, text: str) -> Row:
        """A quoted cell ends at a mark before a separator. Without such an end, its opening mark is text."""
        row, at, text = [], 0, text.rstrip("\r\n")
        if '\\"' in text:  # Some programs put a backslash before a mark inside a cell.
            escaped = text.replace('\\"', '""').splitlines(keepends=True)
            with suppress(csv.Error, ValueError):
                [cells] = csv.reader(escaped, delimiter=self._separator, strict=True)
                if len(cells) == self.width:
                    return cells
        while cell := self._cell.match(text, at):
            row.append(cell[3] if cell[1] is None else self._unquoted(cell[1]))
            if not (cell[2] or cell[4]):
                return row
            at = cell.end()
        return []

    def _unquoted(self, inside: str) -> str:
        """In `"Al" and "Bo"` between tabs, the outer marks are text as much as the inner ones."""
        if self._separator in _UNQUOTED and '"' in inside.replace('""', ""):
            return f'"{inside}"'
        return re.sub(r'["\\]"', '"', inside)


def _line_by_line(content: bytes, separator: str, head: list[str], notes: list[str]) -> Grid:
    splitter, batches, widths = _Splitter(content, separator, head), [], array("q")
    rows, used = iter(splitter), 0
    while batch := list(islice(rows, max(1, min(_CHUNK_ROWS, _BLOCK // splitter.width)))):
        widths.extend(map(len, batch))
        check_shape(len(widths), max(used, *map(len, batch)))
        batches.append((len(batch), _columns(batch)))
        used = max(used, len(batches[-1][1]))
    broken, ends_with_newline = splitter.broken_quotes, content.endswith((b"\n", b"\r"))
    if splitter.maybe_rows:
        notes.append(
            f"line {splitter.maybe_rows[0]} opens a quoted cell whose lines each have as many separators as "
            "a row. It is read as one cell. If those are rows, delete the stray quotation marks."
        )
    last = splitter.starts[-2] if batches else 0
    if separator in _UNQUOTED:
        broken = {line: surplus for line, surplus in broken.items() if surplus}
        if plain := splitter.broken_quotes.keys() - broken.keys():
            notes.append(
                f"line {min(plain)} has a quotation mark that encloses no cell, and is read as text."
            )
    elif last in broken and not ends_with_newline and splitter.odd_lines[last].count('"') % 2:
        raise InputError(
            f"line {last}: a quotation mark is not closed, as if the file were cut short.\nGet the whole "
            "file, or close the quotation mark."
        )
    cells = [
        pa.chunked_array(
            [columns.pop(0) if columns else pa.nulls(height, pa.string()) for height, columns in batches]
        )
        for _ in range(used)
    ]
    quotes_first = all(line.startswith('"') for line in head[:2])
    written = DelimitedLines(splitter.odd_lines, list(broken), ends_with_newline, quotes_first)
    return Grid(cells, np.array(splitter.starts)[:-1], "line", np.array(widths), written=written)


def _columns(rows: list[Row]) -> list[pa.Array]:
    """Turn rows into columns. Spreadsheets can end a line with thousands of empty cells, which need none."""
    table = pa.array(rows, pa.list_(pa.string()))
    starts, widths = np.asarray(table.offsets)[:-1], np.diff(table.offsets)
    places = np.arange(len(table.values)) - np.repeat(starts, widths)
    used = int(places[np.asarray(pc.binary_length(table.values)) > 0].max(initial=-1)) + 1
    return [table.values.take(pa.array(starts + at, mask=widths <= at)) for at in range(used)]


# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quoted or not.
# Apostrophes already there get one more, so that taking one away gives back any text.
_CELL_START = r"(^|;)"
_FORMULA = r"('*\s*[=@＝＠＋－]|'*[+-]|'*[\t\r])"
_HARMLESS = r"^-(\d+([.,]\d+)?)?$"
_GUARD = re.compile(rb"""'\s*[=@+\-\t\r\xef]|="{1,2}\d""")


def guard(text: pa.Array) -> pa.Array:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    guarded = pc.replace_substring_regex(text, _CELL_START + _FORMULA, r"\1'\2")
    return pc.if_else(pc.match_substring_regex(text, _HARMLESS), text, guarded)


def has_guards(content: bytes) -> bool:
    return (b"'" in content or b"=" in content) and bool(_GUARD.search(content))


def unguard(text: pa.Array) -> pa.Array:
    """Undo `guard`, and also ="00601", with which other programs keep a spreadsheet from dropping zeros."""
    text = pc.replace_substring_regex(text, r'^="(\d[^"]*)"$', r"\1")
    return pc.replace_substring_regex(text, _CELL_START + "'" + _FORMULA, r"\1\2")
