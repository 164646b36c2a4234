"""The reader's words for columns and rows.

A study's `[columns]` and a step's `rows_are` are in force while its section is written, as a language is
for gettext. They are no part of a result, so changing them reruns nothing. Elsewhere the defaults hold.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace

import pandas as pd

from civicflow.options import ColumnWords
from civicflow.tables.columns import fold
from civicflow.words import counted

CURRENCIES = set("$£€¥₹₮")
SUMMARIES = {"sum": "total", "mean": "mean", "median": "median", "min": "lowest", "max": "highest"}
"""The prefixes that a group step gives to its columns, and their words."""
SINGULARS = {
    "people": "person",
    "children": "child",
    "men": "man",
    "women": "woman",
    r"(.*(?:species|series))": r"\1",
    r"(.*(?:movie|cookie))s": r"\1",
    r"(.*)ies": r"\1y",
    r"(.*(?:ss|sh|ch|x|\bbus|campus))es": r"\1",
    r"(.*)s": r"\1",
}


@dataclass(frozen=True)
class Wording:
    """A study's labels and units, by each column's folded name, and its noun for the rows."""

    labels: dict[str, str] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    rows_are: str = "rows"


_DEFAULTS = Wording()
_in_force = ContextVar("wording", default=_DEFAULTS)


def worded(columns: Mapping[str, ColumnWords], rows_are: str = "") -> AbstractContextManager[None]:
    """Put these words in force. Columns that share a label keep their names, or a chart would merge them."""
    uses = Counter(words.label for words in columns.values())
    labels = {
        fold(name): words.label if uses[words.label] == 1 else f"{words.label} ({name})"
        for name, words in columns.items()
        if words.label
    }
    units = {fold(name): words.unit for name, words in columns.items() if words.unit}
    return _using(Wording(labels, units, rows_are or "rows"))


def rows_called(noun: str) -> AbstractContextManager[None]:
    return _using(replace(_in_force.get(), rows_are=noun))


@contextmanager
def _using(wording: Wording) -> Iterator[None]:
    token = _in_force.set(wording)
    try:
        yield
    finally:
        _in_force.reset(token)


def label(column: str) -> str:
    """A column in a sentence: its label as the study writes it, or its name made readable."""
    labels = _in_force.get().labels
    if given := labels.get(fold(column)):
        return given
    summary, _, of = column.partition("_")
    if summary in SUMMARIES and fold(of) in labels:
        return f"{SUMMARIES[summary]} {labels[fold(of)]}"
    return readable(column)


def unit(column: str) -> str:
    units = _in_force.get().units
    summary, _, of = column.partition("_")
    return units.get(fold(column)) or (units.get(fold(of), "") if summary in SUMMARIES else "")


def heading(column: str, *, with_unit: bool = True) -> str:
    """A column above a table or beside an axis: `Median income ($)`."""
    words, measure = label(column), unit(column) * with_unit
    return capitalised(words) + f" ({measure})" * bool(measure)


def headed(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table under its headings."""
    return table.rename(columns=lambda name: heading(str(name)))


def amount(column: str, figure: str) -> str:
    """A figure, already written out, with its column's unit: `$1,200`, `12%` or `40 points`."""
    measure = unit(column)
    if measure in CURRENCIES:
        return re.sub(r"^[-+−]?", lambda sign: sign[0] + measure, figure)
    return figure + measure if measure in ("", "%") else f"{figure} {measure}"


def rows_are(count: int | None = None) -> str:
    """The noun for the step's rows: `schools`, or with a count `15 schools` and `1 school`."""
    plural = _in_force.get().rows_are
    return plural if count is None else counted(count, singular(plural), plural)


def singular(plural: str) -> str:
    """Return a noun's singular. In `calls for service`, the noun is the word before the preposition."""
    head, *rest = re.split(r"(?= (?:of|for|in|to|by|with|on|per|from) )", plural, maxsplit=1)
    before, space, noun = head.rpartition(" ")
    forms = (match.expand(one) for many, one in SINGULARS.items() if (match := re.fullmatch(many, noun)))
    return before + space + next(forms, noun) + "".join(rest)


def capitalised(words: str) -> str:
    """Begin with a capital, unless the first word is like pH or iPhone."""
    return words if words[1:2].isupper() else words[:1].upper() + words[1:]


def readable(name: str) -> str:
    """`median_income`, `MedianIncome` and `MEDIAN.INCOME` as words. A name with spaces is words already."""
    if " " in name:
        return name
    joint = r"(?<!\d)[_.]+|[_.]+(?!\d)|(?<=[a-z]{2})(?=[A-Z])(?<!Mac)|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})"
    words = [word for word in re.split(joint, name) if word]
    if len(words) < 2:
        return name
    if name.isupper() and max(map(len, words)) > 4:
        return " ".join(words).capitalize()
    return " ".join([words[0], *(word.lower() if word[1:].islower() else word for word in words[1:])])
