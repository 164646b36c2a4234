"""What PDFium finds on a page, turned upright: its words, its rules, and the marks of its drawings."""

import ctypes
import math
import re
import struct
import threading
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from types import TracebackType
from typing import Any, Self

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as api
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.pdf.text import Rule, Word

MAX_PAGES = 10_000
MAX_CHARACTERS = 200_000
"""The most characters on one page. A dense page has 10,000."""
MAX_SHAPES = 100_000
"""The most drawn shapes that are looked at on one page. A page with more is a map."""

Box = tuple[float, float, float, float]
Matrix = tuple[float, float, float, float, float, float]

_LOCK = threading.RLock()  # PDFium must never run in two threads at once, even on different files.
_DIRECTIONS = ((1, 0), (0, 1), (-1, 0), (0, -1))
_WHITE = 0xFFFFFF
_THIN = 2.5
_TYPED_RULE = re.compile(r"[-_=─━═—+]{5,}")
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1f\x80-\x9f\ue000-\uf8ff\ufffd]")
_SPELLINGS = {2: "-", 0xAD: "-", 0xFFFE: "-", 0xF0B7: "•", 0xF0A7: "•", 0: "\ufffd"} | {
    code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)
}


@dataclass
class PdfPage:
    """The words and the drawn lines of one page."""

    number: int
    words: list[Word] = field(default_factory=list)
    slanted: list[Word] = field(default_factory=list)
    """Words at an angle, such as a stamp or a watermark."""
    horizontals: list[Rule] = field(default_factory=list)
    verticals: list[Rule] = field(default_factory=list)
    curves: list[tuple[float, float]] = field(default_factory=list)
    """Points on curves and sloping lines, which charts have and tables lack."""
    is_scan: bool = False
    """Whether the page shows something, but has little or no text that can be read."""


class Pdf:
    """An open PDF file, whose pages are read one at a time."""

    def __init__(self, content: bytes) -> None:
        with _LOCK:
            try:
                self._document = pdfium.PdfDocument(content)
            except pdfium.PdfiumError as error:
                if error.err_code in (api.FPDF_ERR_PASSWORD, api.FPDF_ERR_SECURITY):
                    raise InputError("the PDF has a password. Save a copy without one.") from None
                raise InputError("the PDF is damaged or cut short. Get it again.") from None
            self.pages = len(self._document)
            self._has_form = self._document.get_formtype() != api.FORMTYPE_NONE
            if self._has_form:
                self._document.init_forms()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        with _LOCK:
            self._document.close()

    def page(self, number: int) -> PdfPage:
        """Read the page with this number, counted from 1."""
        with _LOCK:
            try:
                if self._has_form:  # What was typed into a form becomes text when the page is flattened.
                    page = self._document[number - 1]
                    api.FPDFPage_Flatten(page, api.FLAT_NORMALDISPLAY)
                    page.close()
                page = self._document[number - 1]
                try:
                    return _read(page, number)
                finally:
                    page.close()
            except pdfium.PdfiumError:
                raise InputError(f"page {number} is damaged. Get the file again.") from None


def _read(page: Any, number: int) -> PdfPage:
    text = page.get_textpage()
    if text.count_chars() > MAX_CHARACTERS:
        raise InputError(f"page {number} holds more than the limit of {MAX_CHARACTERS:,} characters.")
    words = _words(text.raw)
    letters: Counter[int] = Counter()
    for direction, word in words:
        letters[direction] += len(word.text)
    upright = max(range(4), key=letters.__getitem__)
    cos, sin = _DIRECTIONS[upright]
    turn: Matrix = (cos, sin, sin, -cos, 0, 0)
    bounds = _moved_box(page.get_bbox(), turn)
    drawing = _Drawing(bounds)
    drawing.add(page.raw, turn, api.FPDFPage_CountObjects, api.FPDFPage_GetObject)
    result = PdfPage(number, curves=drawing.curves)
    horizontals, verticals = drawing.rules()
    for word, slanted in _set_upright(words, upright):
        if not (word.right > bounds[0] and word.left < bounds[2] and bounds[1] < word.middle < bounds[3]):
            continue
        if slanted:
            result.slanted.append(word)
        elif _TYPED_RULE.fullmatch(word.text):
            horizontals.append(Rule(word.middle, word.left, word.right))
        elif word.text in "|│║":
            reach = 0.7 * word.size
            verticals.append(Rule((word.left + word.right) / 2, word.middle - reach, word.middle + reach))
        else:
            result.words.append(word)
    result.horizontals, result.verticals = _joined(horizontals), _joined(verticals)
    written = "".join(word.text for word in result.words)
    if 3 * len(_UNREADABLE.findall(written)) > len(written) > 20:
        result.words, result.is_scan = [], True
    pictured = drawing.pictured > 0.4 * (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])
    result.is_scan |= (pictured and len(written) < 100) or (not written and len(drawing.curves) > 500)
    return result


def _words(text: Any) -> list[tuple[int, Word]]:
    """Return each word with its direction, placed as if the page were turned to read it. -1 is a slant."""
    words: list[tuple[int, Word]] = []
    fonts: dict[int, int] = {}
    box, matrix = api.FS_RECTF(), api.FS_MATRIX()
    x, y = ctypes.c_double(), ctypes.c_double()
    get_code, get_box = api.FPDFText_GetUnicode, api.FPDFText_GetLooseCharBox
    sides, box_address = struct.Struct("4f").unpack, ctypes.byref(box)  # Each saves time on every character.
    word, direction, spaced, typed = None, 0, False, False
    last_start = last_base = last_height = 0.0
    for at in range(api.FPDFText_CountChars(text)):
        code = get_code(text, at)
        letter = _SPELLINGS.get(code) or chr(code if code < 0x110000 else 0xFFFD)
        if letter.isspace():
            spaced, typed = True, typed or not api.FPDFText_IsGenerated(text, at)
            if word:
                word.has_space_after = typed
            continue
        get_box(text, at, box_address)
        if word:
            start, end, base, height = _along(sides(box), direction)
            level = abs(base - last_base) < 0.2 * word.size and abs(height - last_height) < 0.2 * last_height
            reach = (0.04 if spaced else 0.17) * word.size
            earliest = word.right - 0.3 * word.size if spaced else last_start - 0.1
            touches = level and earliest <= start < word.right + reach
            # Text that fills its cell may touch the next cell's, which is another object in the file.
            if touches and 0.02 < abs(start - word.right) / word.size < 0.1 and len(word.text) > 1:
                touches = not (letter.isupper() or letter.isdigit()) or _is_in_one_object(text, at)
            if touches or (direction < 0 and not spaced):
                word.text += letter
                if end > word.right:
                    word.right = end
                last_start, spaced, typed = start, False, False
                continue
        api.FPDFText_GetMatrix(text, at, matrix)
        api.FPDFText_GetCharOrigin(text, at, x, y)
        size = api.FPDFText_GetFontSize(text, at)
        quarters = (math.atan2(matrix.b, matrix.a) + math.pi * (size < 0)) / (math.pi / 2)
        direction = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.06 else -1
        last_start, end, last_base, last_height = _along(sides(box), direction)
        size = abs(size) * math.hypot(matrix.c, matrix.d)
        if not 0.3 * last_height < size < 2.5 * last_height:  # Bitmap fonts state no true size.
            size = max(last_height, 1)
        cos, sin = _DIRECTIONS[max(direction, 0)]
        font = api.FPDFTextObj_GetFont(api.FPDFText_GetTextObject(text, at))
        if (address := ctypes.addressof(font.contents) if font else 0) not in fonts:
            fonts[address] = _font_id(font) or address
        middle = x.value * sin - y.value * cos - 0.3 * size
        word = Word(letter, last_start, end, middle, size, fonts[address], len(words), not typed)
        words.append((direction, word))
        spaced = typed = False
    has_spaces = 10 * sum(not word.is_placed for _, word in words) > len(words)
    for _, word in words:
        word.is_placed &= has_spaces
        if not word.text.isascii():  # PDFium gives a rare character in two halves.
            word.text = word.text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return words


def _is_in_one_object(text: Any, at: int) -> bool:
    """Say whether a character was written together with the one before it."""
    before, own = (api.FPDFText_GetTextObject(text, place) for place in (at - 1, at))
    return not (before and own) or ctypes.addressof(before.contents) == ctypes.addressof(own.contents)


def _font_id(font: Any) -> int:
    """A number for a font that is the same on every page, or 0 if it has no name."""
    name = ctypes.create_string_buffer(200)
    api.FPDFFont_GetBaseFontName(font, name, len(name))
    return zlib.crc32(name.value.rpartition(b"+")[2])


def _along(box: Box, direction: int) -> tuple[float, float, float, float]:
    """A character's start and end in the direction of writing, its foot and its height."""
    left, top, right, bottom = box
    if direction <= 0:
        return left, right, -bottom, top - bottom
    if direction == 1:
        return bottom, top, right, right - left
    if direction == 2:
        return -right, -left, top, top - bottom
    return -top, -bottom, -left, right - left


def _set_upright(words: list[tuple[int, Word]], upright: int) -> Iterator[tuple[Word, bool]]:
    """Move words of other directions into the page's own, and say which of them are slanted."""
    others: list[tuple[int, Word]] = []
    for direction, word in words:
        if direction == upright:
            yield word, False
        elif (
            others
            and others[-1][0] == direction
            and abs((last := others[-1][1]).middle - word.middle) < 0.3 * word.size
            and abs(word.left - last.right) < 0.7 * word.size
        ):
            last.text, last.right = f"{last.text} {word.text}", word.right
        else:
            others.append((direction, word))
    for direction, word in others:
        cos, sin = _DIRECTIONS[(upright - max(direction, 0)) % 4]
        own = (word.left, word.middle - word.size / 2, word.right, word.middle + word.size / 2)
        word.left, top, word.right, bottom = _moved_box(own, (cos, sin, -sin, cos, 0, 0))
        word.middle, word.turned = (top + bottom) / 2, True
        yield word, direction < 0


def _moved_box(box: Box, matrix: Matrix) -> Box:
    a, b, c, d, e, f = matrix
    xs = a * box[0] + c * box[1] + e, a * box[2] + c * box[3] + e
    ys = b * box[0] + d * box[1] + f, b * box[2] + d * box[3] + f
    return min(xs), min(ys), max(xs), max(ys)


def _combined(inner: Any, outer: Matrix) -> Matrix:
    a, b, c, d, e, f = outer
    return (
        inner.a * a + inner.b * c,
        inner.a * b + inner.b * d,
        inner.c * a + inner.d * c,
        inner.c * b + inner.d * d,
        inner.e * a + inner.f * c + e,
        inner.e * b + inner.f * d + f,
    )


class _Drawing:
    """A page's shapes, painted as coloured rectangles. A rule is wherever the colour changes.

    Programs draw a table's borders as strokes, as thin rectangles or as gaps between shaded cells, and they
    draw many edges that nobody sees. Painting treats them all as the eye does.
    """

    def __init__(self, bounds: Box) -> None:
        self._bounds = bounds
        self._areas: list[tuple[float, float, float, float, int]] = []
        self._strokes: list[tuple[float, float, float, float, int]] = []
        self._left = MAX_SHAPES
        self.curves: list[tuple[float, float]] = []
        self.pictured = 0.0
        """The area that images cover."""

    def add(self, holder: Any, outer: Matrix, count: Any, get: Any) -> None:
        matrix = api.FS_MATRIX()
        for at in range(count(holder)):
            shape = get(holder, at)
            kind = api.FPDFPageObj_GetType(shape)
            if kind == api.FPDF_PAGEOBJ_TEXT or self._left <= 0:
                continue
            self._left -= 1
            api.FPDFPageObj_GetMatrix(shape, matrix)
            placed = _combined(matrix, outer)
            if kind == api.FPDF_PAGEOBJ_PATH:
                self._add_path(shape, placed)
            elif kind == api.FPDF_PAGEOBJ_FORM:
                self.add(shape, placed, api.FPDFFormObj_CountObjects, api.FPDFFormObj_GetObject)
            elif kind == api.FPDF_PAGEOBJ_IMAGE:
                left, top, right, bottom = _moved_box((0, 0, 1, 1), placed)
                self.pictured += (right - left) * (bottom - top)
                if min(right - left, bottom - top) < _THIN:
                    self._strokes.append((left, top, right, bottom, 0))

    def _add_path(self, path: Any, matrix: Matrix) -> None:
        filled, stroked = ctypes.c_int(), ctypes.c_int()
        api.FPDFPath_GetDrawMode(path, filled, stroked)
        fill = _colour(api.FPDFPageObj_GetFillColor, path) if filled.value else None
        stroke = _colour(api.FPDFPageObj_GetStrokeColor, path) if stroked.value else None
        for points in _outlines(path, matrix):
            sloping = 0
            for (x0, y0, _), (x1, y1, curved) in pairwise(points):
                across, down = abs(x1 - x0), abs(y1 - y0)
                if curved or min(across, down) > 0.7:
                    sloping += across + down > 1
                elif stroke is not None:
                    self._strokes.append((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1), stroke))
            xs, ys, _ = zip(*points, strict=True)
            box = min(xs), min(ys), max(xs), max(ys)
            thin = min(box[2] - box[0], box[3] - box[1]) < _THIN
            if fill is not None and thin:
                self._strokes.append((*box, fill))
            elif sloping:
                self.curves += [(x, y) for x, y, _ in points[:: len(points) // 8 + 1]]
            elif fill is not None:
                self._areas.append((*box, fill))

    def rules(self) -> tuple[list[Rule], list[Rule]]:
        """Return the horizontal and the vertical edges between colours."""
        if not (shapes := self._areas + self._strokes):
            return [], []
        boxes = np.nan_to_num(np.array(shapes)[:, :4])
        left, top, right, bottom = self._bounds
        step = max(0.5, (right - left) / 4000, (bottom - top) / 4000)
        boxes = boxes.clip([left, top] * 2, [right, bottom] * 2) / step
        boxes = np.hstack([np.floor(boxes[:, :2]), np.floor(boxes[:, 2:]) + 1]) * step
        xs, columns = np.unique(boxes[:, ::2], return_inverse=True)
        ys, rows = np.unique(boxes[:, 1::2], return_inverse=True)
        canvas = np.full((len(ys) + 1, len(xs) + 1), _WHITE, np.int32)
        for (x0, x1), (y0, y1), shape in zip(
            (columns + 1).tolist(), (rows + 1).tolist(), shapes, strict=True
        ):
            canvas[y0:y1, x0:x1] = shape[4]
        return _edges(canvas, ys, xs), _edges(canvas.T, xs, ys)


def _colour(get: Any, path: Any) -> int | None:
    red, green, blue, alpha = (ctypes.c_uint() for _ in range(4))
    if not get(path, red, green, blue, alpha):
        return 0
    colour = red.value << 16 | green.value << 8 | blue.value
    return None if not alpha.value else _WHITE if min(red.value, green.value, blue.value) > 252 else colour


def _outlines(path: Any, matrix: Matrix) -> list[list[tuple[float, float, bool]]]:
    """Return the points of each part of a path, and whether a curve leads to each."""
    a, b, c, d, e, f = matrix
    x, y = ctypes.c_float(), ctypes.c_float()
    outlines: list[list[tuple[float, float, bool]]] = []
    for at in range(min(api.FPDFPath_CountSegments(path), MAX_SHAPES)):
        segment = api.FPDFPath_GetPathSegment(path, at)
        api.FPDFPathSegment_GetPoint(segment, x, y)
        kind = api.FPDFPathSegment_GetType(segment)
        if kind == api.FPDF_SEGMENT_MOVETO or not outlines:
            outlines.append([])
        point = (
            a * x.value + c * y.value + e,
            b * x.value + d * y.value + f,
            kind == api.FPDF_SEGMENT_BEZIERTO,
        )
        outlines[-1].append(point)
    return outlines


def _edges(canvas: NDArray[np.int32], levels: NDArray[np.float64], places: NDArray[np.float64]) -> list[Rule]:
    changes = np.diff((canvas[1:] != canvas[:-1]).view(np.int8), axis=1)
    level, start = np.nonzero(changes == 1)
    _, end = np.nonzero(changes == -1)
    return list(map(Rule, levels[level].tolist(), places[start].tolist(), places[end].tolist()))


def _joined(pieces: list[Rule]) -> list[Rule]:
    """Join the two sides of a stroke, a double line and the dashes of a broken line into one rule each."""
    levels: list[list[Rule]] = []
    for piece in sorted(pieces):
        if levels and piece.at - levels[-1][0].at <= _THIN:
            levels[-1].append(piece)
        else:
            levels.append([piece])
    rules = []
    for level in levels:
        runs: list[list[Rule]] = []
        end = -math.inf
        for piece in sorted(level, key=lambda piece: piece.start):
            if piece.start > end + _THIN + 0.5:
                runs.append([])
            runs[-1].append(piece)
            end = max(end, piece.end)
        for run in runs:
            longest = max(run, key=lambda piece: piece.end - piece.start)
            if (end := max(piece.end for piece in run)) - run[0].start > 4:
                sides = [p.at for p in run if 2 * (p.end - p.start) > longest.end - longest.start]
                rules.append(Rule((min(sides) + max(sides)) / 2, run[0].start, end))
    return sorted(rules)
