"""Words on a page, and the phrases and lines that they form. Lengths are in points, and y grows downward."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

CAPTION = re.compile(
    r"(?i)(table|tab\.|tableau|tabelle|tabla|cuadro|таблица|хүснэгт|exhibit|figure|fig\.|chart|graph)"
    r"\s*[A-Z]{0,3}[-.]?\d"
)
NOTE = re.compile(r"(?i)(sources?|notes?|abbreviations?)\s*(\d|:|\.|$)")
MARKER = re.compile(r"\W{1,2}|[(\[]?(\d{1,3}(\.\d+)*|[a-zA-Z]|[ivxIVX]{2,4})[.)\]]{0,2}")
PERIOD = re.compile(r"\W*(FY ?)?(1[89]|20)\d\d([-–/]\d{2,4})?\W*")
_VALUE = re.compile(
    r"(?=.{1,32}$)[^\w]*[A-Z]{0,3}[^\w]*\d[\d\W]*([a-zA-Z]{1,2}[\d\W]*)?"
    r"|\d\d?[- ][A-Za-z]{3}[- ]\d{2,4}|[-–—−.…*†‡#$ ]{1,5}|(?i:n\.?/?a\.?)"
)
_NUMBER = re.compile(r"[-–−+(]?[$€£]?[\d.,/]*\d[)%]?")
_THOUSANDS = re.compile(r"\W*\d{1,3} \d{3}([.,]\d+)?\W*")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d\d)?")
_RUN_TOGETHER = re.compile(f"(?:{_GROUPED.pattern}){{2,}}")
_PREFIX = re.compile(r"[$€£•·▪■●○◦►➢✓]")
_LEADER = re.compile(r"[.…·]{4,}|…{2,}")
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0621-\u064a\u0671-\u06d3\ufb1d-\ufdfc\ufe70-\ufefc]")
_LEFT_TO_RIGHT = re.compile(r"([A-Za-z\d](?:[A-Za-z\d.,:/-]|(?<=[A-Za-z]) (?=[A-Za-z]))*(?<=[A-Za-z\d])%?)")
_MIRRORED = str.maketrans("()[]", ")(][")
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Rule(NamedTuple):
    """A horizontal or vertical line that a reader sees: a stroke, or the edge of a shaded area."""

    at: float
    start: float
    end: float


@dataclass(slots=True, eq=False)
class Word:
    """A run of letters without a space, and where it stands."""

    text: str
    left: float
    right: float
    middle: float
    """The height of the middle of a small letter."""
    size: float
    font: int
    order: int
    """The word's position in the file."""
    is_placed: bool = False
    """Whether no space comes before it, on a page that has spaces between words. That suggests a new cell."""
    has_space_after: bool = False
    """Whether the file has a space after it, even if it ends a line."""
    turned: bool = False
    """Whether it runs up or down the page. Such a word holds a whole line of text."""


class Phrase:
    """Words of one line with only ordinary spaces between them."""

    __slots__ = ("font", "is_broken", "is_value", "left", "middle", "right", "size", "text", "words")

    def __init__(self, words: list[Word]) -> None:
        main = words[0] if len(words) == 1 else max(words, key=attrgetter("size"))
        self.words, self.middle, self.size, self.font = words, main.middle, main.size, main.font
        self.left, self.right = words[0].left, max(word.right for word in words)
        self.text = words[0].text if len(words) == 1 else _spelled(words, main)
        if not self.text.isascii() and _RIGHT_TO_LEFT.search(self.text):
            self.text = _in_reading_order(self.text)
        self.is_value = bool(_VALUE.fullmatch(self.text)) and not self.text.endswith((" -", " –"))
        """Whether it is a number, a date, a code or a mark for none: something that does not wrap."""
        self.is_broken = False
        """Whether its last word goes on in the next line, without a hyphen."""

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    def lines_up_with(self, other: "Phrase", within: float = 1) -> bool:
        """Say whether both start, end or are centred at the same place."""
        sides = self.left - other.left, self.right - other.right, self.centre - other.centre
        return min(map(abs, sides)) < within

    @property
    def is_prose(self) -> bool:
        return len(self.words) > 3 and 2 * sum(w.text[0].islower() for w in self.words) >= len(self.words)


class Line:
    """The phrases at one height, from left to right."""

    __slots__ = ("left", "middle", "phrases", "right", "size")

    def __init__(self, phrases: Iterable[Phrase]) -> None:
        self.phrases = sorted(phrases, key=attrgetter("left"))
        usual = sorted(self.phrases, key=attrgetter("size"))[len(self.phrases) // 2]
        self.middle, self.size = usual.middle, usual.size
        self.left, self.right = self.phrases[0].left, max(phrase.right for phrase in self.phrases)

    @property
    def text(self) -> str:
        return " ".join(phrase.text for phrase in self.phrases)

    @property
    def has_values(self) -> bool:
        """Whether a number, date or code follows the first phrase."""
        return any(phrase.is_value for phrase in self.phrases[1:])


def _spelled(words: list[Word], main: Word) -> str:
    """Join words. A raised digit is written as one, or a footnote's mark would join the number before it."""
    parts = []
    for at, word in enumerate(words):
        if at and word.left - words[at - 1].right > 0.1 * main.size:
            parts.append(" ")
        raised = word.size < 0.85 * main.size and word.middle < main.middle - 0.12 * main.size
        parts.append(word.text.translate(_RAISED) if raised else word.text)
    return "".join(parts)


def _in_reading_order(text: str) -> str:
    """Turn Hebrew or Arabic from the order on the page. Numbers and Latin words within it keep theirs."""
    pieces = _LEFT_TO_RIGHT.split(text)
    pieces[::2] = [piece[::-1].translate(_MIRRORED) for piece in pieces[::2]]
    return unicodedata.normalize("NFKC", "".join(reversed(pieces)))


def phrases_of(words: Iterable[Word], verticals: Sequence[Rule]) -> list[Phrase]:
    """Group words into phrases. A wide gap or a vertical rule ends one. The rules come sorted."""
    phrases, upright = [], []
    for word in words:
        if word.turned:
            phrases.append(Phrase([word]))
        else:
            upright.append(word)
    for level in _levels(upright):
        for run in _runs(_without_leaders(sorted(level, key=attrgetter("left"))), verticals):
            phrases.append(Phrase(run))
    return phrases


def _levels(words: list[Word]) -> list[list[Word]]:
    """Group words by height. A raised or lowered mark goes with the word that it touches."""
    height = {word: word.middle for word in words}
    for a, b in pairwise(words):
        small, large = (a, b) if a.size < b.size else (b, a)
        near = abs(b.left - a.right) < 0.4 * large.size and abs(a.middle - b.middle) < 0.6 * large.size
        if near and small.size < 0.85 * large.size:
            height[small] = height[large]
    levels: list[list[Word]] = []
    for word in sorted(words, key=height.__getitem__):
        if levels and height[word] - height[levels[-1][0]] < 0.3 * min(word.size, levels[-1][0].size) + 0.3:
            levels[-1].append(word)
        else:
            levels.append([word])
    return levels


def _without_leaders(words: list[Word]) -> list[Word]:
    """Drop the dots that lead the eye along a row, and words that are printed twice to look bold."""
    kept: list[Word] = []
    steps = [b.left - a.left < 1.5 * a.size for a, b in pairwise(words) if a.text == b.text == "."]
    dots = sum(steps) > 3
    for word in words:
        if kept and kept[-1].text == word.text and word.left - kept[-1].left < 0.15 * word.size:
            continue
        if dots and word.text == ".":
            continue
        if len(word.text) < 4 or not _LEADER.search(word.text):
            kept += _numbers_in(word) if len(word.text) > 9 and _RUN_TOGETHER.fullmatch(word.text) else [word]
            continue
        before, *_, after = _LEADER.split(word.text)
        step = 0.55 * word.size
        for text, left in ((before, word.left), (after, word.right - step * len(after))):
            if text:
                right = min(left + step * len(text), word.right)
                kept.append(Word(text, left, right, word.middle, word.size, word.font, word.order))
    return kept


def _numbers_in(word: Word) -> list[Word]:
    """Part numbers that fill their columns and so touch, as 133,835 and 1,114 do in 133,8351,114."""
    step = (word.right - word.left) / len(word.text)
    return [
        replace(
            word, text=found[0], left=word.left + step * found.start(), right=word.left + step * found.end()
        )
        for found in _GROUPED.finditer(word.text)
    ]


def _runs(words: list[Word], verticals: Sequence[Rule]) -> list[list[Word]]:
    """Split one line's words into phrases."""
    runs: list[list[Word]] = []
    stretched = _stretched_space(words)
    for word in words:
        # Text that overflows its cell lies over the next cell's, so the order in the file tells them apart.
        own = [run for run in runs[-2:] if run[-1].order == word.order - 1]
        for run in own + runs[-1:]:
            if _continues(run, word, stretched) and not _ruled_apart(run[-1], word, verticals):
                run.append(word)
                break
        else:
            runs.append([word])
    return runs


def _stretched_space(words: list[Word]) -> float:
    """Return the width of a space in a justified line of prose, or 0 in any other line."""
    gaps = sorted(b.left - a.right for a, b in pairwise(words))
    if len(gaps) < 3 or 2 * sum(word.text.islower() for word in words) < len(words):
        return 0
    usual = gaps[len(gaps) // 2]
    even = sum(abs(gap - usual) < 0.06 * usual for gap in gaps) >= max(3, 0.7 * len(gaps))
    return 1.1 * usual if even and usual < 2 * words[0].size else 0


def _continues(run: list[Word], word: Word, stretched: float) -> bool:
    last = run[-1]
    gap, size = word.left - last.right, max(word.size, last.size)
    if gap < -0.4 * size or (word.order == last.order and _GROUPED.fullmatch(word.text)):
        return False
    if gap < 0.4 * size or gap < stretched:
        return True
    if len(run) == 1 and _PREFIX.fullmatch(last.text):
        return gap < 3 * size or (last.text in "$€£" and gap < 12 * size and Phrase([word]).is_value)
    if gap > 0.72 * size:
        return False
    if _NUMBER.fullmatch(last.text) and _NUMBER.fullmatch(word.text):
        return not Phrase(run).is_value or (
            gap < 0.55 * size and bool(_THOUSANDS.fullmatch(f"{last.text} {word.text}"))
        )
    return True


def _ruled_apart(last: Word, word: Word, verticals: Sequence[Rule]) -> bool:
    touches = word.left - last.right < 0.05 * word.size and word.size == last.size
    # The text of a cell may overflow a little, so that the rule runs through its last word.
    overflow = min(6 if word.is_placed else 3 * touches, (last.right - last.left) / 2)
    at = bisect_left(verticals, (min(last.right - 0.75, word.left - max(overflow, 0.75)),))
    while at < len(verticals) and verticals[at].at <= word.left + 0.75:
        if verticals[at].start <= word.middle <= verticals[at].end:
            return True
        at += 1
    return False


def lines_of(phrases: Iterable[Phrase]) -> list[Line]:
    """Group phrases into lines, from the top down."""
    levels: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=attrgetter("middle")):
        if (
            levels
            and phrase.middle - levels[-1][0].middle < 0.35 * min(phrase.size, levels[-1][0].size) + 0.3
        ):
            levels[-1].append(phrase)
        else:
            levels.append([phrase])
    return [Line(level) for level in levels]


def text_of(phrases: list[Phrase]) -> str:
    """Return the text of a cell, with its lines joined."""
    if len(phrases) == 1:
        return phrases[0].text
    if all(phrase.words[0].turned for phrase in phrases):
        return " ".join(phrase.text for phrase in sorted(phrases, key=lambda p: p.words[0].order))
    text, goes_on = "", True
    for line in lines_of(phrases):
        text += line.text if goes_on else f" {line.text}"
        goes_on = line.phrases[-1].is_broken or (len(text) > 1 and text[-1] in "-/" and text[-2] != " ")
    return text


def usual_font(phrases: Iterable[Phrase]) -> int:
    """Return the font that most of the phrases have."""
    return next(iter(Counter(phrase.font for phrase in phrases).most_common(1)), (0, 0))[0]
