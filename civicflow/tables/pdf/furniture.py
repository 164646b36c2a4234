"""Reads a PDF's pages as lines, and finds their furniture: running heads, feet and page numbers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise, takewhile

from civicflow.errors import InputError
from civicflow.tables.pdf.page import MAX_PAGES, Pdf, PdfPage
from civicflow.tables.pdf.text import (
    Line,
    lines_of,
    phrases_of,
)

_PAGE_NUMBER = re.compile(
    r"(?i)\b(page|pg\.?|seite|página|стр\.?|страница|хуудас):? ?\d+( ?(of|/|von|de|из) ?\d+)?($|\s)"
)
_PRINTED_ON = re.compile(r"\d:\d\d|\d\d?[-./]\d\d?[-./]\d\d|://")
_MARGIN_LINES = 4


@dataclass
class PageLines:
    """A page's text, and which of its lines also stand on the page before or after it."""

    page: PdfPage
    lines: list[Line]
    repeated: set[str] = field(default_factory=set)
    furniture: set[Line] = field(default_factory=set)
    """The running heads, feet and page numbers."""


def page_lines(content: bytes, wanted: Sequence[range] = ()) -> Iterator[PageLines]:
    """Yield the lines of the wanted pages, or else of all."""
    with Pdf(content) as pdf:
        if beyond := [pages for pages in wanted if pages.start > pdf.pages]:
            raise InputError(
                f"there is no page {beyond[0].start}: it has {pdf.pages:,}. Correct the option pages."
            )
        numbers = [n for n in range(1, pdf.pages + 1) if not wanted or any(n in pages for pages in wanted)]
        if len(numbers) > MAX_PAGES:
            raise InputError(
                f"it has {len(numbers):,} pages, and the limit is {MAX_PAGES:,}. "
                "Choose some with the option pages."
            )
        for number in numbers:
            page = pdf.page(number)
            yield PageLines(page, lines_of(phrases_of(page.words, page.verticals)))


def with_furniture(sheets: Iterator[PageLines]) -> Iterator[PageLines]:
    """Mark each page's furniture, by comparing it with its neighbours."""
    for sheet, following in pairwise(chain(sheets, [None])):
        assert sheet
        if following:
            _compare(sheet, following)
        for at, line in _margins(sheet.lines):
            if len(line.phrases) <= 3 and _PAGE_NUMBER.search(line.text) and _is_set_apart(sheet.lines, at):
                sheet.furniture.add(line)
        yield sheet


def _margins(lines: list[Line]) -> list[tuple[int, Line]]:
    return [(at, line) for at, line in enumerate(lines) if min(at, len(lines) - 1 - at) < 2 * _MARGIN_LINES]


def _compare(first: PageLines, second: PageLines) -> None:
    """Mark as furniture the lines that stand apart and recur on two pages, but for the page number."""
    for end in (0, -1) if first.lines and second.lines else ():
        # Facing pages have the same head and foot, with the page number on opposite sides.
        line, other = first.lines[end], second.lines[end]
        if len(words := _words_of(line)) > 2 and words == _words_of(other) and len(line.phrases) < 4:
            first.repeated.add(line.text)
            second.repeated.add(other.text)
    for at, line in _margins(first.lines):
        for other_at, other in _margins(second.lines):
            same = line.text == other.text
            if same:
                first.repeated.add(line.text)
                second.repeated.add(line.text)
            if abs(line.middle - other.middle) > 2 or not (same or _counts_on(line.text, other.text)):
                continue
            if same and at < len(first.lines) / 2 and not _is_running_head(second.lines, other_at):
                continue
            if _is_set_apart(first.lines, at) and _is_set_apart(second.lines, other_at):
                first.furniture.add(line)
                second.furniture.add(other)


def _words_of(line: Line) -> list[str]:
    return sorted(word for word in line.text.split() if not word.isdecimal())


def _is_running_head(lines: list[Line], at: int) -> bool:
    """Tell a running head from a table's repeated header, whose names each stand over a cell."""
    line, below = lines[at], [other for other in lines[at + 1 : at + 7] if len(other.phrases) > 1]
    if not below or len(line.phrases) > 3:
        return False
    row = max(below, key=lambda other: len(other.phrases))
    if len(row.phrases) == len(line.phrases) and row.right > line.phrases[-1].left:
        return bool(_PRINTED_ON.search(line.text))
    return bool(_PRINTED_ON.search(line.text)) or lines[at + 1].middle - line.middle > 2.5 * line.size


def _counts_on(text: str, other: str) -> bool:
    """Say whether two texts differ only in one number, which grows by one."""
    a, b = re.split(r"(\d{1,6})", text), re.split(r"(\d{1,6})", other)
    changes = [(x, y) for x, y in zip(a, b, strict=False) if x != y]
    return (
        len(a) == len(b)
        and len(changes) == 1
        and all(map(str.isdecimal, changes[0]))
        and int(changes[0][1]) - int(changes[0][0]) == 1
    )


def _is_set_apart(lines: list[Line], at: int) -> bool:
    """Say whether a line near the top or the foot is unlike the rows, by its cells or by a gap."""
    inward = lines[at:] if at < len(lines) / 2 else lines[at::-1]
    if len(lines) - len(inward) >= _MARGIN_LINES:
        return False
    pitches = [abs(b.middle - a.middle) for a, b in pairwise(inward[:12])]
    starts = [phrase for line in inward[1:8] if len(line.phrases) > 1 for phrase in line.phrases]
    lined_up = all(any(map(phrase.lines_up_with, starts)) for phrase in lines[at].phrases)
    if len(lines[at].phrases) < 2 and _PAGE_NUMBER.search(lines[at].text):
        return True
    if _is_in_a_row(lines, at, inward, lined_up):
        return False
    return not lined_up or (
        len(lines[at].phrases) < 3 and max(pitches[:2]) > 1.7 * sorted(pitches)[len(pitches) // 2]
    )


def _is_in_a_row(lines: list[Line], at: int, inward: list[Line], lined_up: bool) -> bool:
    """Say whether a line belongs to the wrapped cells of a row, which follow each other without a gap."""

    def are_close(pair: tuple[Line, Line]) -> bool:
        return abs(pair[0].middle - pair[1].middle) < 1.7 * pair[1].size

    line = lines[at]
    near = {other for other in lines[max(at - 1, 0) : at + 2] if are_close((line, other))} - {line}
    near |= {other for _, other in islice(takewhile(are_close, pairwise(inward)), 5)}
    cells = [phrase for other in near for phrase in other.phrases]
    is_row = any(len(other.phrases) > 2 for other in near) or (len(near) > 2 and len(cells) > len(near))
    return is_row and (lined_up or all(any(map(phrase.lines_up_with, cells)) for phrase in line.phrases))
