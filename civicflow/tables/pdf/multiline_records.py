"""Reads a printout in which each record takes several lines, each with columns of its own."""

from dataclasses import replace
from itertools import pairwise
from statistics import median_low

from civicflow.tables.pdf.cells import TablePart
from civicflow.tables.pdf.columns import unruled_columns
from civicflow.tables.pdf.order import row_starts
from civicflow.tables.pdf.rows import cells_of
from civicflow.tables.pdf.text import text_of


def unstacked(part: TablePart) -> TablePart:
    """Read a printout in which the header and every record take the same two or three lines.

    Each of those lines has columns of its own, and they are set side by side.
    """
    lines = part.lines
    pitches = [b.middle - a.middle for a, b in pairwise(lines)]
    starts = [at for at, pitch in enumerate(pitches, 1) if pitch > 1.4 * min(pitches)]
    sizes = [end - start for start, end in pairwise([*starts, len(lines)])]
    depth = median_low(sizes) if len(sizes) > 2 else 0
    if row_starts({line: cells_of(line.phrases, part.columns) for line in lines[:60]}):
        return part
    if depth not in (2, 3) or sizes.count(depth) < 0.6 * len(sizes):
        return part
    records = [lines[start:end] for start, end in pairwise([*starts, len(lines)]) if start >= depth]
    names = lines[:depth]
    if depth not in starts or any(
        len(line.phrases) < 3 or any(p.is_value for p in line.phrases) for line in names
    ):
        return part
    layers = [[names[at], *(record[at] for record in records if at < len(record))] for at in range(depth)]
    layouts = [unruled_columns(layer) for layer in layers]
    underlined = any(names[0].middle < rule.at < names[1].middle for rule in part.horizontals)
    if any(len(record) > depth + 1 for record in records) or any(
        len(columns) != len(line.phrases) for columns, line in zip(layouts, names, strict=True)
    ):
        return part
    if not underlined and all(map(layouts[0].fits, layers[1])):
        return part
    rows = []
    for record in [names, *records]:
        row: list[str] = []
        for at, columns in enumerate(layouts):
            own = record[at : at + 1 if at < depth - 1 else None]
            cells = cells_of([phrase for line in own for phrase in line.phrases], columns)
            row += [text_of(cells[c]) if c in cells else "" for c in range(len(columns))]
        rows.append(row)
    return replace(part, rows=rows, header_rows=1, header_words=[])
