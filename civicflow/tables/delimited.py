"""CSV and its kin as a grid."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from civicflow.errors import InputError
from civicflow.tables.grid import MAX_BYTES, Grid, Numbers, check_shape
from civicflow.tables.raw import TEXT, tidy

csv.field_size_limit(MAX_BYTES)

_SEPARATORS = "\t;|,"  # On a tie the earlier wins, since commas also stand in names and numbers.
_BLOCK = 1 << 18
_ONE_COLUMN = "\x1f"
_USUAL_MARKS = {",": ".", ";": ","}
_SEPARATOR_LINE = re.compile(rb'"?sep=([^\w"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_ONE_VALUE = re.compile(r"[^,]*(, [^,]*)*|\W{0,2}\d[\d .]*,\d+\W{0,2}|\W{0,2}\d{1,3}(,\d{3})+(\.\d+)?")

Parsed = tuple[list[pa.Array], Numbers, Numbers | None]


def read_delimited(content: bytes, separator: str | None, header_row: int | None) -> Grid:
    """`content` is valid UTF-8."""
    if hint := _SEPARATOR_LINE.match(content):
        content, separator = content[hint.end() :], separator or hint[1].decode()
    start = (header_row or 1) - 1
    separator = separator or _separator(islice(_lines(content), start, start + 100))
    cells, lines, widths = _rectangle(content, separator) or _line_by_line(content, separator)
    if has_guards(content):
        cells = [unguard(column) for column in cells]
    if separator == _ONE_COLUMN and (b"," not in content or b'"' in content):
        separator = ","  # It has no commas, or guards them as a comma-separated file does.
    usual_mark = _USUAL_MARKS.get(separator)
    return Grid([tidy(column) for column in cells], lines, "line", widths, usual_mark=usual_mark)


def _lines(content: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def _separator(head: Iterator[str]) -> str:
    """The character that splits the most lines, and most evenly."""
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
            scores[separator] = max(split.values()) + split.total() / 2
    return max(scores, key=scores.__getitem__, default=_ONE_COLUMN)


def _rectangle(content: bytes, separator: str) -> Parsed | None:
    """Arrow's reader, for a file with regular quoting and rows of one width. It checks no quoting itself."""
    if separator == " " or (b'"' in content and not _regular_quotes(content, separator)):
        return None
    width = len(next(csv.reader(_lines(content), delimiter=separator), []))
    check_shape(1, width)
    names = [str(number) for number in range(width or 1)]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            arrow_csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in content,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, TEXT),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    check_shape(table.num_rows, width)
    cells = [
        column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in table.columns
    ]
    heights = np.ones(table.num_rows, np.int64)
    if b'"' in content and content.count(b"\n", 0, -1) >= table.num_rows:
        heights += sum(np.asarray(pc.count_substring(column, "\n").fill_null(0)) for column in cells)
    return cells, heights.cumsum() - heights + 1, None


def _regular_quotes(content: bytes, separator: str) -> bool:
    """Whether quotation marks come in pairs that each span a cell, or meet another pair as "" does."""
    data = np.frombuffer(content, np.uint8)
    blocks = range(0, len(data), _BLOCK)
    marks = np.concatenate([at + np.flatnonzero(data[at : at + _BLOCK] == ord('"')) for at in blocks])
    neighbours = data.take(np.concatenate([marks[::2] - 1, marks[1::2] + 1]), mode="clip")
    allowed = np.zeros(256, bool)
    allowed[list(f'{separator}"\r\n'.encode())] = True
    return len(marks) % 2 == 0 and bool(allowed[neighbours].all())


def _line_by_line(content: bytes, separator: str, quotes: bool = True) -> Parsed:
    reader = csv.reader(
        _lines(content),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quotes else csv.QUOTE_NONE,
    )
    starts = [1]

    def numbered() -> Iterator[list[str]]:
        for row in reader:
            starts.append(reader.line_num + 1)
            yield row

    rows, batches = numbered(), []
    try:
        while batch := list(islice(rows, 1000)):
            batches.append(pa.array(batch, pa.large_list(TEXT)))
            check_shape(len(starts), max(map(len, batch)))
    except csv.Error:
        if separator in ("\t", "|", _ONE_COLUMN):  # Many programs write these with no quoting at all.
            return _line_by_line(content, separator, quotes=False)
        raise InputError(
            f"line {starts[-1]}: a quotation mark is not closed where its cell ends.\nClose it, and write a "
            'quotation mark inside a cell twice (""). If the file was cut short, get it again.'
        ) from None
    table = pa.chunked_array(batches, pa.large_list(TEXT)).combine_chunks()
    offsets = np.asarray(table.offsets)
    widths = np.diff(offsets)
    check_shape(len(widths), widths.max(initial=0))
    cells = [
        table.values.take(pa.array(offsets[:-1] + column, mask=widths <= column))
        for column in range(widths.max(initial=0))
    ]
    return cells, np.array(starts[:-1]), widths


# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quoted or not.
# Apostrophes already there get one more, so that taking one away gives back any text.
_CELL_START = r"(^|;)"
_FORMULA = r"('*\s*[=@＝＠＋－]|'*[+-]|'*[\t\r])"
_HARMLESS = r"^-(\d+([.,]\d+)?)?$"
_GUARD = re.compile(rb"""'\s*[=@+\-\t\r\xef]|="{1,2}\d""")


def guard(text: pa.Array) -> pa.Array:
    guarded = pc.replace_substring_regex(text, _CELL_START + _FORMULA, r"\1'\2")
    return pc.if_else(pc.match_substring_regex(text, _HARMLESS), text, guarded)


def has_guards(content: bytes) -> bool:
    return (b"'" in content or b"=" in content) and bool(_GUARD.search(content))


def unguard(text: pa.Array) -> pa.Array:
    """Undo `guard`, and also ="00601", with which other programs keep a spreadsheet from dropping zeros."""
    text = pc.replace_substring_regex(text, r'^="(\d[^"]*)"$', r"\1")
    return pc.replace_substring_regex(text, _CELL_START + "'" + _FORMULA, r"\1\2")
