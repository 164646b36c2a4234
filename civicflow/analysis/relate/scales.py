"""Puts a question's answers in order where they are one of the usual English scales.

A reader takes the distinct answers, and returns a grade for each by which they sort. It returns None unless
it knows them all, since a question in a wrong order is worse than one left out.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from statistics import geometric_mean, mean

Grade = tuple[float, ...]

MIDDLE = re.compile(
    r"neither\b.*|neutral|undecided|indifferent|moderate|mixed|no change"
    r"|((stay|remain)\w* )?(about )?the same"
)
LADDERS = [
    "never|none of the time < almost never|hardly ever|very rarely < rarely|seldom|not often"
    "|a little of the time < once in a while|occasionally < sometimes|some of the time|at times"
    " < about half the time|half the time < fairly often|a good bit of the time < often|frequently|regularly"
    " < very often|very frequently < usually|most of the time < almost always|nearly always"
    " < always|all the time|all of the time",
    "terrible|awful < very poor|very bad < poor|bad < below average < fair|only fair|average|ok|okay"
    "|acceptable|neutral < above average < good < very good < excellent|outstanding",
    "none|none at all|not at all|nothing|nothing at all < very little|hardly any < not much|not very much"
    "|not too much|not very < a little|a little bit|little|slightly|only a little < some|somewhat"
    " < a moderate amount|moderately|a fair amount < quite a bit|quite a lot|much < a lot|very|very much"
    " < a great deal|extremely|completely",
    "definitely not|definitely no < no < probably not|probably no < maybe|perhaps|possibly|might or might not"
    " < probably|probably yes < yes < definitely|definitely yes",
    "no|none|none of them < some|some of them|sometimes|somewhat|partly|partially|in part"
    " < most|most of them|mostly < yes|all|all of them",
    "no|not a|none < very low < low|minor|small|mild < medium|moderate|average < high|major|large|severe"
    " < very high|very severe|top",
    "not at all < several days < more than half the days < nearly every day",
    "none < beginner|novice|basic < intermediate < advanced < expert",
    "less than high school|some high school|no high school|did not complete high school < high school"
    "|high school or less < some college < some college or associate|associate|vocational or trade school"
    " < bachelor|college|undergraduate < master|graduate|postgraduate < doctorate|doctoral|phd",
]
"""Each lists its steps from lowest to highest. Answers that mean the same share a step."""
DEGREES = (
    "not at all < not|don't|do not|not very|not too|not so|not that|not really"
    " < slightly|a little|a bit|mildly|little < somewhat|tend to|rather|partly|partially|lean"
    " < moderately|fairly < mostly|probably <  < quite < very|strongly|highly|much|a lot"
    " < extremely|very strongly < completely|totally|definitely|entirely"
)
"""These words grade an adjective or a verb. The empty step is the word by itself."""
OPPOSITES = (
    "oppose support, oppose favor, oppose favour, opposed supportive, bad good, poor good, difficult easy, "
    "hard easy, worse better, negative positive, false true, less more, lower higher, decrease increase, "
    "decreased increased, declined improved, worsened improved, liberal conservative, weak strong, "
    "useless useful"
)
DIGITS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
COUNTS = {"once": 1, "twice": 2, "a couple of": 2, "a few": 3, "several": 3.5, "multiple": 3.5, "many": 6} | {
    word: number for number, word in enumerate(DIGITS, 1)
}
DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "fortnight": 14, "month": 30, "year": 360}
TIME = "|".join(DAYS)
NUMBER = r"\d[\d,]*(?:\.\d+)?"
BELOW = re.compile(r"<|≤|\b(less|fewer|under|below|younger|up to)\b")
ABOVE = re.compile(r">|≥|\+|\b(more|over|above|older|greater|longer|up)\b")


@dataclass(frozen=True)
class WordedScale:
    """A worded scale gives each answer of a question a grade by which it sorts."""

    kind: str
    """Questions of one kind may share a scale."""
    grades: dict[str, Grade]


def read_scale(answers: Iterable[str]) -> WordedScale | None:
    """Read the answers whole, or else without their explanations or the words that they all share."""
    answers = list(answers)
    explained = [re.split(r"(?<=[^\d\s])\s+(?:-+|–|\()|:", answer)[0] for answer in answers]
    for forms in (answers, explained, _unshared(answers)):
        for read in (_numbered, _on_a_ladder, _by_degree, _how_often, _ranges, _yes_or_no):
            found = len(set(forms)) == len(forms) and read(forms)
            if found and len(set(found.grades.values())) > 1:
                return WordedScale(
                    found.kind, {a: found.grades[f] for a, f in zip(answers, forms, strict=True)}
                )
    return None


def _unshared(answers: list[str]) -> list[str]:
    words = [re.sub(r" (than|as) .*", "", answer).split() for answer in answers]
    for end in (0, -1):
        while words and all(words) and len({each[end] for each in words}) == 1:
            for each in words:
                each.pop(end)
    return [" ".join(each) for each in words]


def plain(answer: str) -> str:
    """Return an answer as lower-case words, without punctuation."""
    return " ".join(re.findall(r"[\w']+", answer.casefold().replace("’", "'")))


def _without_yes_or_no(answer: str) -> str:
    return plain(re.sub(r"(?i)^(yes|no)\s*[,:;–-]\s*", "", answer))


@cache
def _steps(ladder: str) -> dict[str, int]:
    return {word.strip(): n for n, step in enumerate(ladder.split(" < ")) for word in step.split("|")}


def _numbered(answers: list[str]) -> WordedScale | None:
    """Read a rating scale whose points carry words, such as `1 - Not at all` and `5 (very)`."""
    form = r"\(?(\d\d?)(?:\s*[-–=:.()]\s*[^\W\d].*)?|[^\W\d][^\d]*\((\d\d?)\)"
    found = {answer: re.fullmatch(form, answer.strip()) for answer in answers}
    grades: dict[str, Grade] = {answer: (int(m[1] or m[2]),) for answer, m in found.items() if m}
    words = [re.sub(r"^\W*\d+\W*|\W*\d+\W*$", "", answer) for answer in answers]
    if len(grades) < len(answers) or not any(words):
        return None
    if not all(words):
        return WordedScale(f"numbered {sorted(filter(None, words))}", grades)
    # Numbered categories, such as `1. North`, have no order. So the words decide.
    worded = read_scale(words)
    return worded and WordedScale(
        worded.kind, {a: worded.grades[w] for a, w in zip(answers, words, strict=True)}
    )


def _on_a_ladder(answers: list[str]) -> WordedScale | None:
    awards = r"('?s)? (degree|diploma)( or ged)?$|(?<=school) graduate$"
    words = {answer: re.sub(awards, "", _without_yes_or_no(answer)) for answer in answers}
    for ladder in LADDERS:
        if set(words.values()) <= set(_steps(ladder)):
            return WordedScale(ladder, {answer: (_steps(ladder)[word],) for answer, word in words.items()})
    return None


def _by_degree(answers: list[str]) -> WordedScale | None:
    """Read `very rude` against `not at all rude`, and `strongly disagree` against `agree`."""
    degrees, parts = _steps(DEGREES), {}
    for answer in answers:
        words = re.sub(r"^not (.+) at all$", r"not at all \1", _without_yes_or_no(answer))
        if not MIDDLE.fullmatch(words):
            # A degree stands before its word, or after it, as in "agree strongly".
            fits = {words.removeprefix(f"{each} ").removesuffix(f" {each}"): each for each in degrees}
            stem = min(fits, key=len)
            parts[answer] = stem, degrees["" if stem == words else fits[stem]]
    stems = sorted({stem for stem, _ in parts.values()}, key=len, reverse=True)
    if len(stems) == 2 and stems[0] not in [prefix + stems[1] for prefix in ("dis", "un", "in", "im", "ir")]:
        pairs = (pair.split() for pair in OPPOSITES.split(", "))
        stems = next((pair for pair in pairs if set(pair) == set(stems)), [])
    if not 1 <= len(stems) <= 2:
        return None
    # A word that stands alone, such as "disagree" where nobody agreed, still has its side.
    low = stems[0] if len(stems) == 2 or re.match(r"dis|un(?!der)|oppos", stems[0]) else None
    grades: dict[str, Grade] = {
        answer: ((step - degrees["not"] - 0.5) * (-1 if stem == low else 1),)
        for answer, (stem, step) in parts.items()
    }
    return WordedScale(stems[-1], {answer: grades.get(answer, (0,)) for answer in answers})


def _in_figures(answer: str) -> str:
    words = re.sub(r"(?<=\d)k\b", "000", answer.casefold())
    return re.sub(rf"\b({'|'.join(COUNTS)})\b", lambda word: str(COUNTS[word[0]]), words)


def _numbers(words: str) -> list[float]:
    return [float(number.replace(",", "")) for number in re.findall(NUMBER, words)]


def _side(words: str) -> int:
    return -1 if BELOW.search(words) else 1 if ABOVE.search(words) else 0


def _how_often(answers: list[str]) -> WordedScale | None:
    """Read `once a year or less`, `a few times per month` and `daily` as times in a day."""
    grades: dict[str, Grade] = {}
    for answer in answers:
        words = re.sub(r"daily|everyday", "a day", _in_figures(answer)).replace("annually", "a year")
        words = re.sub(rf"\b({TIME})ly\b", r"a \1", words).replace("every other", "every 2")
        spans = re.findall(rf"(.*?)\b(?:an?|per|each|every)\s+({NUMBER}|few)?\s*({TIME})s?\b", words)
        if plain(answer) in ("never", "not at all"):
            grades[answer] = (0, 0)
        elif plain(answer) in (
            "less often",
            "rarely",
            "seldom",
            "hardly ever",
            "a few times",
            "once or twice",
        ):
            grades[answer] = (0, 1)
        elif spans and not re.search(r"\bnot\b|n['’]t\b", words):
            rates = [
                mean(_numbers(times) or [1]) / (_numbers(every.replace("few", "3")) or [1])[0] / DAYS[unit]
                for times, every, unit in spans
                if 0 not in _numbers(f"{times} {every}")
            ]
            side = -1 if re.search(r"\b(almost|nearly)\b", words) else _side(words)
            grades[answer] = (geometric_mean(rates) if rates else 0, side)
    return WordedScale("how often", grades) if len(set(grades.values())) == len(answers) else None


def _ranges(answers: list[str]) -> WordedScale | None:
    """Read `18-29`, `$25,000 to $49,999`, `under a year` and `twice`, if they do not overlap."""
    grades: dict[str, Grade] = {}
    units, banded = set(), False
    for answer in answers:
        words = re.sub(r"^(none|never|zero)$", "0", re.sub(rf"\ban? ({TIME})", r"1 \1", _in_figures(answer)))
        ends, times = _numbers(words), re.findall(rf"\b({TIME})s?\b(?! old| of age)", words)
        if not 1 <= len(ends) <= 2:
            return None
        low, high = (ends[end] * (DAYS[times[end]] if times else DAYS["year"]) for end in (0, -1))
        side = _side(words) if len(ends) == 1 else 0
        grades[answer] = (low, side, high)
        banded |= bool(side) or len(ends) == 2 or plain(answer) in ("once", "twice")
        rest = ABOVE.sub("", BELOW.sub("", words))
        rest = re.sub(rf"\b(to|or|and|than|between|old|of|aged?|({TIME})s?)\b", "", rest)
        units |= {word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", rest)}
    rising = sorted(set(grades.values()))
    apart = all(a[2] <= b[0] for a, b in pairwise(rising)) and all(low <= high for low, _, high in rising)
    return WordedScale(f"ranges of {units}", grades) if banded and apart and len(units) <= 1 else None


def _yes_or_no(answers: list[str]) -> WordedScale | None:
    """Read a `No, ...` against a `Yes, ...`."""
    first = {answer: plain(answer).partition(" ")[0] for answer in answers}
    if sorted(first.values()) not in (["no", "yes"], ["n", "y"]):
        return None
    return WordedScale(
        f"yes or no {sorted(answers)}", {a: (word.startswith("y"),) for a, word in first.items()}
    )
