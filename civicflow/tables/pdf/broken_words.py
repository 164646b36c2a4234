"""Finds words that were too long for their cell, and were broken without a hyphen."""

import re
from collections.abc import Sequence
from itertools import pairwise

from civicflow.tables.pdf.columns import ColumnBorders
from civicflow.tables.pdf.rows import Cells
from civicflow.tables.pdf.text import Phrase

PADDING = 6
"""The most space, in points, that a cell keeps between its text and its border."""
_ENDING = re.compile(
    r"(?:[edlnrst]|e[drs]|[tcr]y|n[gt]|[tnr]s|[cv]e|ing|i(?:on|es|ty|ve)|ent|[st]ions?|ments?)\W?"
)
_FIGURE = re.compile(r"\W*\d{1,3}(,\d{3})+(\.\d\d)?\W?|\d\d?[/.-]\d\d?[/.-]\d{4}|\d{4}-\d\d-\d\d")


def mark_broken_words(lines: Sequence[Cells], columns: ColumnBorders) -> None:
    """Mark each phrase whose one word goes on in the next line of its column.

    Such a word fills its line, but so does the longest word of a column that was made to fit it. So there
    must be a second sign: the halves are no words, or the table has the whole word elsewhere, or the file
    has a space at the end of other wrapped lines and none here.
    """
    by_column: dict[int, list[Phrase]] = {}
    for cells in lines:
        for column, phrases in cells.items():
            by_column.setdefault(column, []).extend(phrases)
    wraps = [
        (column, upper, lower)
        for column, phrases in by_column.items()
        for upper, lower in pairwise(phrases)
        if lower.words[0].order == upper.words[-1].order + 1
        and 0 < lower.middle - upper.middle < 2 * upper.size
    ]
    spaces = [upper.words[-1].has_space_after for _, upper, _ in wraps if len(upper.words) > 1]
    keeps_spaces = sum(spaces) > 0.7 * len(spaces)
    known = {word.text for cells in by_column.values() for p in cells for word in p.words} if wraps else set()
    for column, upper, lower in wraps:
        head, tail = upper.text, lower.words[0].text
        if " " in head or len(head) < 4 or upper.words[-1].has_space_after:
            continue
        left, right = columns.extents[column]
        letter = 1.5 * (lower.words[0].right - lower.left) / len(tail)
        if upper.right - upper.left + letter < right - left:
            continue
        is_at_rule = (
            column < len(columns.borders)
            and columns.ruled_at(column, upper.middle)
            and columns.borders[column] - upper.right < letter + PADDING
        )
        may_be_one = (
            head[-1].isalnum() and tail[0].isalnum() and not (head[-1].islower() and tail[0].isupper())
        )
        upper.is_broken = bool(
            (_FIGURE.fullmatch(head + tail) and (tail[0] == "." or not _FIGURE.fullmatch(head)))
            or (head[-1].islower() and len(head + tail) > 9 and _ENDING.fullmatch(tail))
            or (may_be_one and not tail.isdecimal() and head + tail in known)
            or (may_be_one and keeps_spaces and is_at_rule and not (upper.is_value and lower.is_value))
        )
