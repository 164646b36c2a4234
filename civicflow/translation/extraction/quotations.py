"""Checking that a quotation is in a text, and that it holds the value that a model drew from it.

The value is looked for in the text itself, at the quotation's place. So a quotation that is cut short cannot
make 1,500 into 500, or $1.2 million into 1.2. What could be read two ways is accepted only where the study's
options or the rest of the text settle it.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache, cached_property, lru_cache

from babel import Locale

Span = tuple[int, int]
Value = str | int | float | bool | date

LANGUAGES = (
    "en es fr de pt it nl ca ro sv da nb fi et lv lt pl cs sk hu sl hr sr bg ru uk el tr az ka hy kk mn "
    "ar fa he hi bn id ms vi th fil sw"
)
"""The languages in which months, and words such as million, are known. The first to use a word decides."""
LINE_WIDTH = 200
NEARBY = 40
"""The characters on each side of a quotation in which a number or a date that it cuts may go on."""

_ALIKE = str.maketrans(dict.fromkeys('‘’‚‛“”„‟«»"`´', "'") | dict.fromkeys("-‐‑‒–—−\u00ad\u200b\ufeff"))
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)%])[-−–](?=[^\w\s]?\d))?[^\w\s.,]?"
    r"(?P<digits>(?<!\d)(?:\d+|(?<![\w.])(?=\.\d))(?:[.,]\d+|['’ \u00a0\u2009\u202f]\d{3}(?!\d))*)"
    r"(?=\s?(?P<word>[^\W\d_]*))"
)
_DIGITS, _MARK_IN_NUMBER = re.compile(r"\d+"), re.compile(r"\d[.,]\d")
_SHORT_SCALES = {"k": 3, "m": 6, "mn": 6, "b": 9, "bn": 9}
_SURE_MARKS = {
    ".": re.compile(r"(?<![\d.,])\d{1,3}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,}|\d*\.\d\d)(?![.,]?\d)"),
    ",": re.compile(r"(?<![\d.,])\d{1,3}(?:(?:\.\d{3})+,\d+|(?:\.\d{3}){2,}|\d*,\d\d)(?![.,]?\d)"),
}
_MONTH = r"(?P<month>(?:арван )?[^\W\d_][^\s\d.,/-]+)"
_NUMERIC_DATE = (
    r"(?<![\d./-])(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d{4}|\d\d)"
)
_WHOLE_DATE = re.compile(r"\b(?:(\d\d?)[-/](\d\d?)[-/]\d\d(?:\d\d)?|\d{4}[-/](\d\d)[-/](\d\d))\b")
_DATES = [
    re.compile(rf"(?<!\d)(?=(?P<whole>{pattern})(?!\d))", re.IGNORECASE)
    for pattern in (
        r"(?P<year>\d{4})\D{1,6}(?P<month>\d\d?)\D{1,16}(?P<day>\d\d?)",
        r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th|er|º)?\W{{0,3}}(?:(?:de|of|day of)\s+)?{_MONTH}"
        rf"\D{{0,6}}(?P<year>\d{{4}})",
        rf"(?P<day>\d\d?)-{_MONTH}-(?P<year>\d\d)",
        rf"\b{_MONTH}\W{{1,3}}(?P<day>\d\d?)(?:st|nd|rd|th)?\W{{1,4}}(?P<year>\d{{4}})",
        rf"(?P<year>\d{{4}})\W{{1,3}}(?:оны )?{_MONTH}(?: сарын)?\W{{1,3}}(?P<day>\d\d?)",
        _NUMERIC_DATE,
    )
]


class Unproven(Exception):
    """The text does not bear the value out. The message says how."""


@dataclass(frozen=True)
class Evidence:
    """Where in a text a quotation stands, and where in that the value does."""

    quotation: Span
    value: Span


@dataclass(frozen=True)
class Conventions:
    """How a whole text writes numbers and dates, by the study's options or by its own unambiguous ones."""

    text: str
    given_decimal: str | None = None
    date_formats: Sequence[str] = ()

    @cached_property
    def decimal(self) -> str | None:
        shown = [mark for mark, pattern in _SURE_MARKS.items() if pattern.search(self.text)]
        return self.given_decimal or (shown[0] if len(shown) == 1 else None)

    @cached_property
    def day_first(self) -> bool | None:
        for form in self.date_formats:
            if "%d" in form and "%m" in form and not form.startswith("%Y"):
                return form.index("%d") < form.index("%m")
        pairs = [(int(m["first"]), int(m["second"])) for m in re.finditer(_NUMERIC_DATE, self.text)]
        shown = {first > 12 for first, second in pairs if (first > 12) != (second > 12)}
        return shown.pop() if len(shown) == 1 else None


class Passage:
    """The part of a text that a model was shown."""

    def __init__(self, text: str, conventions: Conventions) -> None:
        self.text, self.conventions = text, conventions

    def evidence(self, quotation: str, value: Value, *, is_judgement: bool = False) -> list[Evidence]:
        """Return every place where the quotation stands and holds the value. A judgement need not be held."""
        if not (places := self._find(quotation)):
            raise Unproven("the quotation is not in the text" if _squeezed(quotation) else "no quotation")
        if is_judgement:
            return [Evidence(place, place) for place in places]
        found, problem = [], Unproven("the quotation does not hold the value")
        for place in places:
            try:
                found += [Evidence(place, span) for span in self._holding(place, value)]
            except Unproven as doubt:
                problem = doubt
        if not found:
            raise problem
        return found

    def distance(self, one: Evidence, other: Evidence) -> int:
        """Return how far apart two values stand. A line's or sentence's end between them adds much."""
        start, end = sorted([one.value[0], other.value[0]])
        return end - start + LINE_WIDTH * (bisect_left(self._ends, end) - bisect_left(self._ends, start))

    @cached_property
    def _ends(self) -> list[int]:
        return [match.start() for match in re.finditer(r"[\n\f]|[.;]\s", self.text)]

    @cached_property
    def _days_and_months(self) -> set[int]:
        """Where the day and the month of each date in digits start. Neither is a count or an amount."""
        dates = _WHOLE_DATE.finditer(self.text)
        return {match.start(part) for match in dates for part in range(1, 5) if match[part]}

    @cached_property
    def _index(self) -> tuple[str, list[int]]:
        """The squeezed text, and the place in the real one of each of its characters."""
        pieces = list(map(_squeezed_character, self.text))
        return "".join(pieces), [place for place, piece in enumerate(pieces) for _ in piece]

    def _find(self, words: str, within: Span | None = None) -> list[Span]:
        """Return where words stand, whatever their case, spacing, hyphens and quotation marks."""
        (squeezed, places), wanted = self._index, _squeezed(words)
        start, end = (bisect_left(places, edge) for edge in within or (0, len(self.text)))
        found = []
        while wanted and (start := squeezed.find(wanted, start, end)) >= 0:
            found.append((places[start], places[start + len(wanted) - 1] + 1))
            start += len(wanted)
        return found

    def _holding(self, place: Span, value: Value) -> list[Span]:
        if isinstance(value, str):
            return [span for span in self._find(value, place) if self._is_whole(span, value)]
        if isinstance(value, date):
            return list(self._dates(place, value))
        return list(self._numbers(place, Decimal(str(value))))

    def _is_whole(self, span: Span, value: str) -> bool:
        """Say whether a match is whole words, with the value's accents and groups of digits."""
        found = self.text[slice(*span)]
        alike = found == value or (
            _squeezed(found) == _squeezed(value) and _DIGITS.findall(found) == _DIGITS.findall(value)
        )
        return alike and not any(map(self._is_inside_word, span))

    def _is_inside_word(self, edge: int) -> bool:
        """Say whether a place is within a word. In scripts without case, such as Chinese, none is."""
        pair = self.text[max(edge - 1, 0) : edge + 1]
        if _MARK_IN_NUMBER.search(self.text, max(edge - 2, 0), edge + 2):
            return True
        return len(pair) == 2 and (pair.isdigit() or all(c.lower() != c.upper() for c in pair))

    def _around(self, pattern: re.Pattern[str], place: Span, group: str) -> Iterator[re.Match[str]]:
        """Yield the matches whose group overlaps a quotation, each whole even if the quotation cuts it."""
        for match in pattern.finditer(self.text, max(place[0] - NEARBY, 0), place[1] + NEARBY):
            if match.start(group) < place[1] and match.end(group) > place[0]:
                yield match

    def _numbers(self, place: Span, value: Decimal) -> Iterator[Span]:
        mark = self.conventions.decimal
        for match in self._around(_NUMBER, place, "digits"):
            if match.start("digits") in self._days_and_months:
                continue
            if value in self._readings(match, mark):
                yield match.span("digits")
            elif not self.conventions.given_decimal and any(value in self._readings(match, m) for m in ".,"):
                raise Unproven("the number can be read two ways (set the option decimal)")

    def _readings(self, match: re.Match[str], mark: str | None) -> list[Decimal]:
        """Return what a number may stand for, with its sign and with any word such as million after it."""
        digits, word = match["digits"], match["word"].casefold()
        in_brackets = "(" in self.text[max(match.start() - 1, 0) : match.start("digits")]
        signs = [-1] if match["minus"] else [1, -1] if in_brackets else [1]
        powers = [_scales()[word]] if word in _scales() else [0, _SHORT_SCALES.get(word, 0)]
        # Where commas group thousands, a plain space may just as well part two cells of a table.
        forms = [digits, *digits.split(" ")] if mark == "." else [digits]
        numbers = [number for form in forms if (number := read_number(form, mark)) is not None]
        return [sign * number.scaleb(power) for number in numbers for sign in signs for power in powers]

    def _dates(self, place: Span, value: date) -> Iterator[Span]:
        is_in_digits = _WHOLE_DATE.fullmatch(self.text, *place)
        for pattern in (_DATES[0], _DATES[-1]) if is_in_digits else _DATES:
            for match in self._around(pattern, place, "whole"):
                found = match.groupdict()
                if int(found["year"]) != (value.year if len(found["year"]) == 4 else value.year % 100):
                    continue
                if "first" not in found:
                    month = found["month"].casefold()
                    months = {int(month)} if month.isdecimal() else _months().get(month, set())
                    if int(found["day"]) == value.day and value.month in months:
                        yield match.span("whole")
                elif self._is_in_order(int(found["first"]), int(found["second"]), found["mark"], value):
                    yield match.span("whole")

    def _is_in_order(self, first: int, second: int, mark: str, value: date) -> bool:
        if sorted([first, second]) != sorted([value.day, value.month]):
            return False
        if first == second or max(first, second) > 12:
            return True
        day_first = self.conventions.day_first
        if day_first is None and mark != ".":
            raise Unproven("the date could have the day or the month first (set the option date_format)")
        return value.day == (second if day_first is False else first)


@lru_cache(maxsize=10_000)
def read_number(digits: str, decimal: str | None) -> Decimal | None:
    """Read a number as people write it. A mark before three digits groups them, unless it is `decimal`."""
    plain = re.sub(r"['’\s]", "", digits)
    readings = {}
    for mark, group in (".,", ",."):
        thousands = rf"(?!0)\d{{1,3}}(?:\{group}\d\d)*(?:\{group}\d{{3}})+"
        if re.fullmatch(rf"(?:\d*|{thousands})(?:\{mark}\d+)?", plain):
            with suppress(ArithmeticError):
                readings[mark] = Decimal(plain.replace(group, "").replace(mark, "."))
    return readings[decimal] if decimal in readings else max(readings.values(), default=None)


@lru_cache(maxsize=10_000)
def _squeezed(text: str) -> str:
    return "".join(map(_squeezed_character, text))


@cache
def _squeezed_character(character: str) -> str:
    """Return a character without what typesetting and copying change, such as a ligature."""
    plain = unicodedata.normalize("NFKD", character.translate(_ALIKE)).casefold()
    return "".join(c for c in plain if c.isprintable() and not c.isspace())


@cache
def _months() -> dict[str, set[int]]:
    names: dict[str, set[int]] = {"sept": {9}}
    for language in LANGUAGES.split():
        own: dict[str, set[int]] = {}
        for context in Locale(language).months.values():
            for width in ("wide", "abbreviated"):
                for number, name in context[width].items():
                    own.setdefault(
                        name.casefold().rstrip(".").removeprefix("de ").removesuffix(" сар"), set()
                    ).add(number)
        names |= {name: numbers | names.get(name, set()) for name, numbers in own.items()}
    return names


@cache
def _scales() -> dict[str, int]:
    """Return the power of ten that each word such as million stands for."""
    powers = {"lakh": 5, "lakhs": 5, "crore": 7, "crores": 7, "hundred": 2, "mio": 6, "mrd": 9, "mln": 6}
    powers |= {"тыс": 3, "млн": 6, "млрд": 9, "万": 4, "億": 8, "亿": 8}
    for language in LANGUAGES.split():
        for patterns in Locale(language).compact_decimal_formats["long"].values():
            for magnitude, pattern in patterns.items():
                if word := re.fullmatch(r"0\s?([^\W\d_]{3,})", pattern.pattern):
                    powers.setdefault(word[1].casefold(), len(magnitude) - 1)
    return powers
