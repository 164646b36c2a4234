"""Finds a table's rows from the order in which the file holds its text.

Most programs write a table cell by cell. After a cell of several lines the text then jumps back up to the
next one, and it returns to the left only for a new row. That holds however the cells are aligned.
"""

from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from civicflow.tables.pdf.text import Line, Phrase


class _Piece(NamedTuple):
    order: int
    column: int
    line: int
    phrase: Phrase


def row_starts(cells: Mapping[Line, Mapping[int, list[Phrase]]]) -> dict[Line, bool]:
    """Say for each line whether it starts a row. A table that is written line by line gives nothing."""
    lines = list(cells)
    pieces = sorted(
        _Piece(phrases[0].words[0].order, column, at, phrases[0])
        for at, line in enumerate(lines)
        for column, phrases in cells[line].items()
    )
    jumps = [(a, b) for a, b in pairwise(pieces) if b.column > a.column and b.line < a.line]
    wraps = [b.phrase.middle - a.phrase.middle for a, b in pairwise(pieces) if a.column == b.column > 0]
    if not jumps:
        return {}
    rows = _rows(pieces, _line_pitch(pieces, wraps))
    spans = [(min(piece.line for piece in row), max(piece.line for piece in row)) for row in rows]
    if sum(b[0] <= a[1] for a, b in pairwise(spans)) > 0.1 * len(spans):
        return {}
    starts: dict[Line, bool] = {}
    # A line of a middle column that is written after the last column's text is no part of the cell above it.
    last_column = max(piece.column for piece in pieces)
    is_sparse = len(jumps) > 1 and not any(len(row) == 1 and row[0].phrase.text[0].islower() for row in rows)
    is_low = _hangs_from_foot(rows)
    for row, (first, last), (_, before) in zip(rows, spans, [(0, -1), *spans], strict=False):
        if first <= before or _may_be_several(row):
            continue
        # Lines with only a first cell, above all other cells, may as well be the heading of a group.
        top = min((piece.line for piece in row if piece.column), default=last + 1)
        label = [piece for piece in row if not piece.column]
        is_centred = len(label) > 1 and any(label[0].line < p.line < label[-1].line for p in row if p.column)
        is_alike = len({(piece.phrase.font, round(piece.phrase.size)) for piece in label}) == 1
        is_wrapped = is_alike and is_low and top <= last
        sure = first if is_wrapped or (is_centred and is_alike and label[-1].line == last) else top
        starts |= {lines[at]: False for at in range(sure + 1, last + 1)}
        if len({piece.column for piece in row}) > 1 or (is_sparse and 0 < row[0].column < last_column):
            starts[lines[first]] = True
    return starts


def _line_pitch(pieces: list[_Piece], steps: list[float]) -> float:
    """Return the distance between a cell's lines. Where the text jumps back up, a cell has surely wrapped."""
    triples = zip(pieces, pieces[1:], pieces[2:], strict=False)
    sure = [
        b.phrase.middle - a.phrase.middle
        for a, b, c in triples
        if a.column == b.column < c.column and c.line < b.line
    ]
    return min((median(found) for found in (steps, sure) if found), default=0)


def _rows(pieces: list[_Piece], pitch: float) -> list[list[_Piece]]:
    rows, foot = [pieces[:1]], pieces[0].phrase.middle
    for a, b in pairwise(pieces):
        step, size = b.phrase.middle - a.phrase.middle, b.phrase.size
        if b.column == a.column:
            is_new = step > (1.1 * pitch if pitch else 1.4 * size)
        else:
            is_new = b.column < a.column or b.phrase.middle > foot + 0.8 * size
        if is_new:
            rows.append([])
        rows[-1].append(b)
        foot = b.phrase.middle if is_new else max(foot, b.phrase.middle)
    return rows


def _may_be_several(row: list[_Piece]) -> bool:
    """Say whether every cell of figures has several, as when an author types many rows into one."""
    figures: dict[int, list[bool]] = {}
    for piece in row:
        figures.setdefault(piece.column, []).append(piece.phrase.is_value)
    counts = [sum(found) for column, found in figures.items() if column and any(found)]
    singles = sum(len(found) == 1 for column, found in figures.items() if column or found[0])
    return bool(counts) and min(counts) > 1 and singles < 2


def _hangs_from_foot(rows: list[list[_Piece]]) -> bool:
    """Say whether the cells of a row start at different heights, and so are not set at its top."""
    for row in rows:
        tops: dict[int, int] = {}
        for piece in row:
            tops.setdefault(piece.column, piece.line)
        if len({line for column, line in tops.items() if column}) > 1:
            return True
    return False
