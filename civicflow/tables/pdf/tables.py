"""The tables and the text of a whole PDF. A table that runs over pages is one table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise

from civicflow.errors import InputError
from civicflow.tables.header import is_figure
from civicflow.tables.pdf.areas import find_parts, text_columns
from civicflow.tables.pdf.cells import TablePart, repeated_lines
from civicflow.tables.pdf.page import MAX_PAGES, Pdf, PdfPage
from civicflow.tables.pdf.text import CAPTION, Line, Phrase, lines_of, phrases_of, usual_font

ADD_TEXT = "Add text by character recognition first, as with: ocrmypdf --force-ocr IN.pdf OUT.pdf"
_PAGE_NUMBER = re.compile(
    r"(?i)\b(page|pg\.?|seite|página|стр\.?|страница|хуудас):? ?\d+( ?(of|/|von|de|из) ?\d+)?($|\s)"
)
_CONTINUED = re.compile(r"(?i)\bcontinu(ed|ation)|\bcont['’]?d\b|\bcont\.|fortsetzung|\(suite\)|продолжение")
_PRINTED_ON = re.compile(r"\d:\d\d|\d\d?[-./]\d\d?[-./]\d\d|://")
_MARGIN_LINES = 4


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


@dataclass
class PdfTables:
    tables: list[PdfTable]
    scans: list[int]
    """The pages that are pictures, with no text to read."""
    unplaced: list[int] = field(default_factory=list)
    """The pages with several lines of figures that are in no table."""


@dataclass
class PageLines:
    """A page's text, and which of its lines also stand on the page before or after it."""

    page: PdfPage
    lines: list[Line]
    repeated: set[str] = field(default_factory=set)
    furniture: set[Line] = field(default_factory=set)
    """The running heads, feet and page numbers."""


def find_tables(content: bytes, pages: Sequence[range] = ()) -> PdfTables:
    """All tables on the given pages, or else on all. Only three pages are in memory at a time."""
    found = PdfTables([], [])
    open_table: _OpenTable | None = None
    has_text = False
    for sheet in _with_furniture(_pages(content, pages)):
        if sheet.page.is_scan:
            found.scans.append(sheet.page.number)
        has_text |= bool(sheet.lines) and not sheet.page.is_scan
        phrases = [phrase for line in sheet.lines if line not in sheet.furniture for phrase in line.phrases]
        if not phrases:
            continue
        parts = find_parts(sheet.page, phrases, open_table.part if open_table else None)
        used = {id(word) for part in parts for phrase in part.phrases for word in phrase.words}
        rest = lines_of(phrase for phrase in phrases if id(phrase.words[0]) not in used)
        if sum(sum(phrase.is_value for phrase in line.phrases) > 2 for line in rest) > 2:
            found.unplaced.append(sheet.page.number)
        for at, part in enumerate(parts):
            above = [line for line in rest if line.middle < part.top]
            if not (
                open_table
                and (open_table.absorb(part, above) if at else open_table.extend(part, above, sheet))
            ):
                open_table = _OpenTable(part, above, sheet.page.number)
                found.tables.append(open_table.table)
            open_table.note_strays(rest, sheet)
        if not parts:
            if open_table:
                open_table.note_rows_among(rest[:3], sheet.page.number)
            open_table = None
    if found.scans and not has_text:
        raise InputError(
            f"it is a scan, or its fonts hide their letters, so it has no text to read.\n{ADD_TEXT}"
        )
    found.tables = [piece for table in found.tables for piece in table.divided()]
    return found


def page_texts(content: bytes) -> tuple[list[str], list[int]]:
    """The text of each page in reading order, with a line for each row of a table, and the scanned pages."""
    texts, scans = [], []
    for sheet in _pages(content, ()):
        texts.append(_text(sheet))
        if sheet.page.is_scan:
            scans.append(sheet.page.number)
    return texts, scans


def _text(sheet: PageLines) -> str:
    phrases = [phrase for line in sheet.lines for phrase in line.phrases]
    parts = find_parts(sheet.page, phrases, None)
    used = {id(word) for part in parts for phrase in part.phrases for word in phrase.words}
    rest = [phrase for phrase in phrases if id(phrase.words[0]) not in used]
    in_columns = len(text_columns(rest)) > 1
    # Columns of prose are read in the file's order. On other pages, such as forms, that order means nothing.
    lines = _in_file_order(rest) if in_columns else lines_of(rest)
    pieces = [(line, "  ".join(phrase.text for phrase in line.phrases)) for line in lines]
    pieces += [(part.lines[0], "\n".join(" | ".join(row).strip() for row in part.rows)) for part in parts]
    pieces.sort(key=lambda piece: piece[0].phrases[0].words[0].order if in_columns else piece[0].middle)
    text = [piece for _, piece in pieces[:1]]
    for (before, _), (line, piece) in pairwise(pieces):
        text.append(f"\n{piece}" if line.middle - before.middle > 1.9 * line.size else piece)
    if sheet.page.slanted:
        text.append("\n" + " ".join(word.text for word in sheet.page.slanted))
    return "\n".join(text)


def _in_file_order(phrases: list[Phrase]) -> list[Line]:
    runs: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.words[0].order):
        if runs and abs(phrase.middle - runs[-1][-1].middle) < 0.4 * phrase.size:
            runs[-1].append(phrase)
        else:
            runs.append([phrase])
    return [Line(run) for run in runs]


def _pages(content: bytes, wanted: Sequence[range]) -> Iterator[PageLines]:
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


def _with_furniture(sheets: Iterator[PageLines]) -> Iterator[PageLines]:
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
    """A line is furniture if it stands apart, and recurs with the next page's number or at the foot."""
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
    """Whether two texts differ only in one number, which grows by one."""
    a, b = re.split(r"(\d{1,6})", text), re.split(r"(\d{1,6})", other)
    changes = [(x, y) for x, y in zip(a, b, strict=False) if x != y]
    return (
        len(a) == len(b)
        and len(changes) == 1
        and all(map(str.isdecimal, changes[0]))
        and int(changes[0][1]) - int(changes[0][0]) == 1
    )


def _is_set_apart(lines: list[Line], at: int) -> bool:
    """Whether a line near the top or the foot is unlike the rows: it has few cells, or a gap sets it off."""
    inward = lines[at:] if at < len(lines) / 2 else lines[at::-1]
    if len(lines) - len(inward) >= _MARGIN_LINES:
        return False
    pitches = [abs(b.middle - a.middle) for a, b in pairwise(inward[:12])]
    starts = [phrase for line in inward[1:8] if len(line.phrases) > 1 for phrase in line.phrases]
    lined_up = all(
        any(min(abs(p.left - o.left), abs(p.right - o.right), abs(p.centre - o.centre)) < 1 for o in starts)
        for p in lines[at].phrases
    )
    if len(lines[at].phrases) < 2 and _PAGE_NUMBER.search(lines[at].text):
        return True
    near = [
        line for line in lines[max(at - 1, 0) : at + 2] if len(line.phrases) > 2 and line is not lines[at]
    ]
    if lined_up and any(abs(line.middle - lines[at].middle) < 1.4 * line.size for line in near):
        return False  # It is a line of a row's wrapped cells.
    return not lined_up or (
        len(lines[at].phrases) < 3 and max(pitches[:2]) > 1.7 * sorted(pitches)[len(pitches) // 2]
    )


class _OpenTable:
    """A table that the next page may continue."""

    def __init__(self, part: TablePart, above: list[Line], page: int) -> None:
        self.part = part
        near = [line.text for line in _titles(part, above)]
        title = next((text for text in near if CAPTION.match(text)), near[-1] if near else "")
        self.table = PdfTable(list(part.rows), part.header_rows, [page] * len(part.rows), title)
        self._known = {line.text for line in above}
        self._page = page
        self._body_font = usual_font(part.phrases)
        self._below: list[str] = []
        """What stands under the table on its last page, and is not on the page next to that."""

    def extend(self, part: TablePart, above: list[Line], sheet: PageLines) -> bool:
        """Add the first table of the next page, if it continues this one."""
        table, page = self.table, sheet.page.number
        if len(part.rows[0]) != len(table.rows[0]):
            return False
        new = [line for line in above if line.text not in self._known and line.text not in sheet.repeated]
        repeats = _leading_repeats(table.rows[: max(table.header_rows, 1)], part.rows)
        repeated = repeated_lines(self.part.header_words, part.lines) % len(part.lines)
        if not any(_CONTINUED.search(line.text) for line in above):
            if _titles(part, new) and (repeats or repeated or any(CAPTION.match(line.text) for line in new)):
                return False
            if sum(len(text.split()) for text in [*self._below, *(line.text for line in new)]) > 80:
                return False
        if repeated:
            part, repeats = part.without_header(repeated), 0
        elif not repeats:
            if not self._has_same_columns(part) or self._has_own_header(part):
                return False
            part = part.without_header()
        rows = part.rows[repeats:]
        if rows and self._is_rest_of_row(rows[0], part.lines[0]):
            table.rows[-1] = [f"{a} {b}".strip() for a, b in zip(table.rows[-1], rows[0], strict=True)]
            rows = rows[1:]
        table.rows += rows
        table.pages += [page] * len(rows)
        between = [(self._page, text) for text in self._below] + [(page, line.text) for line in new]
        table.strays += [
            stray for stray in between if not _CONTINUED.search(stray[1]) and stray not in table.strays[-20:]
        ]
        self._known |= {line.text for line in above}
        part.values |= self.part.values if len(rows) < 3 else set()
        part.header_words, part.is_styled = self.part.header_words, self.part.is_styled
        self.part, self._page = part, page
        return True

    def absorb(self, part: TablePart, above: list[Line]) -> bool:
        """Add the rows that follow on the same page after a gap, if nothing marks them as another table."""
        is_below = self.part.bottom < part.top and not any(line.middle > self.part.bottom for line in above)
        is_alike = len(part.rows[0]) == len(self.table.rows[0]) and part.values == self.part.values
        if part.header_rows or not (is_below and is_alike and self._has_same_columns(part)):
            return False
        self.table.rows += part.rows
        self.table.pages += [self._page] * len(part.rows)
        part.header_words, part.is_styled = self.part.header_words, self.part.is_styled
        self.part = part
        return True

    def _has_same_columns(self, part: TablePart) -> bool:
        """Whether the columns stand in the same places, give or take the shift between odd and even pages."""
        old, new = self.part.columns, part.columns
        if part.is_framed and self.part.is_framed:
            shifts = [a - b for a, b in zip(old.borders, new.borders, strict=False)]
            return max(shifts) - min(shifts) < 12
        return any(
            all(
                a[0] + shift < b[1] and b[0] < a[1] + shift
                for a, b in zip(old.extents, new.extents, strict=False)
            )
            for shift in (0, new.extents[0][0] - old.extents[0][0])
        )

    def _has_own_header(self, part: TablePart) -> bool:
        if not part.header_rows or sum(map(bool, part.rows[0])) < 2:
            return False
        first, body = part.lines[0].phrases, [p for line in part.lines[1:] for p in line.phrases]
        if self.part.is_styled and all(phrase.font == self._body_font for phrase in first):
            return False
        if part.header_rows > 1 or (len(part.lines) > 2 and all(p.font != usual_font(body) for p in first)):
            return True
        named = [part.rows[0][column] for column in self.part.values if part.rows[0][column]]
        return 2 * sum(any(map(str.isdigit, name)) or len(name) < 2 for name in named) < len(named)

    def _is_rest_of_row(self, row: list[str], line: Line) -> bool:
        """Whether the page before ended inside a row, and this one holds the rest of its wrapped cells."""
        if len(self.table.rows) <= self.table.header_rows:
            return False
        *earlier, last = self.table.rows[max(self.table.header_rows, len(self.table.rows) - 40) :]
        filled = {column for column, cell in enumerate(row) if cell}
        has_room = filled < {column for column, cell in enumerate(last) if cell}
        if has_room and not self.part.values & filled and (not row[0] or row[0][0].islower()):
            return True
        if filled == {0} and has_room and line.phrases[0].font == self._body_font and len(earlier) > 5:
            # It could be the heading of a group, but a table that has groups starts with one.
            return all(any(other[1:]) for other in [self.table.rows[self.table.header_rows], *earlier])
        # Otherwise the two must need each other to fill the columns that no other row leaves empty.
        columns = list(zip(*earlier, strict=True))
        always = [column for column, cells in enumerate(columns) if all(cells)]
        lacks = max(sum(not half[column] for column in always) for half in (row, last))
        if len(earlier) < 6 or lacks < 2 or not all(row[column] or last[column] for column in always):
            return False
        is_heading = any(not any(half[1:]) for half in (row, last))
        return not is_heading and not any(_are_two(last[c], row[c], columns[c]) for c in filled)

    def note_strays(self, rest: list[Line], sheet: PageLines) -> None:
        part, page = self.part, sheet.page.number
        left, right = part.columns.extents[0][0], part.columns.extents[-1][1]
        for line in rest:
            inside = [
                p.text for p in line.phrases if left < p.centre < right and part.top < p.middle < part.bottom
            ]
            if inside:
                self.table.strays.append((page, " ".join(inside)))
        if stamps := [
            w.text
            for w in sheet.page.slanted
            if w.right > left and w.left < right and part.top < w.middle < part.bottom
        ]:
            self.table.strays.append((page, " ".join(stamps)))
        below = [line for line in rest if line.middle > part.bottom and line.text not in sheet.repeated]
        self._below = [line.text for line in below]
        self.note_rows_among([line for line in rest if line.middle < part.top][-2:] + below[:3], page)

    def note_rows_among(self, lines: list[Line], page: int) -> None:
        """Report lines near the table that look like its rows."""
        columns = self.part.columns
        for line in lines:
            figures = {columns.of(phrase) for phrase in line.phrases if phrase.is_value} & self.part.values
            if figures and len(line.phrases) > max(1, len(columns) / 2) and columns.fits(line):
                self.table.strays.append((page, line.text))


def _are_two(first: str, second: str, column: Sequence[str]) -> bool:
    """Whether two texts are each a whole cell, judging by the other cells of their column."""
    if is_figure(first) and is_figure(second):
        return first[-1] not in "-/"
    shapes = {_shape(first), _shape(second)}
    return {first, second} <= set(column) - {""} or (
        "9" in _shape(second) and shapes <= set(map(_shape, column)) - {""}
    )


def _shape(text: str) -> str:
    """The text with 9 for each number and a for each run of words, so that all dates of a list look alike."""
    return re.sub(r"[^\W\d]+( [^\W\d]+)*", "a", re.sub(r"\d[\d,]*", "9", text))


def _titles(part: TablePart, above: list[Line]) -> list[Line]:
    """The lines that stand close over a table."""
    left, right = part.columns.extents[0][0], part.columns.extents[-1][1]
    return [
        line
        for line in above[-3:]
        if part.top - line.middle < 4.5 * line.size and line.left < right and line.right > left
    ]


def _leading_repeats(rows: list[list[str]], more: list[list[str]]) -> int:
    """How many rows at the top of a page repeat the table's header."""

    def bare(row: list[str]) -> list[str]:
        return [re.sub(r"\W", "", _CONTINUED.sub("", cell)).lower() for cell in row]

    count = 0
    for old, new in zip(rows, more, strict=False):
        if bare(old) != bare(new):
            break
        count += 1
    return count
