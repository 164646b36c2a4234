"""Finds the reader's words for what is compared, and writes out its figures."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from civicflow.analysis.compare.groups import kind_of_group
from civicflow.analysis.compare.result import CompareResult
from civicflow.analysis.names import words_of
from civicflow.report.publication import DIGITS
from civicflow.report.wording import amount, capitalised, heading, label, readable, rows_are, singular, unit
from civicflow.words import counted

POPULATION = re.compile(r"(tot(al)? ?)?pop(ul|ulation|estimate)?( ?(tot(al)?|estimate))?( ?\d+)?")


@dataclass(frozen=True)
class Phrases:
    result: CompareResult
    groups_are: str = ""
    blur: bool = False
    """Whether values are rounded for publication. A count of rows never is."""

    @cached_property
    def combines_rows(self) -> bool:
        return bool((self.result.table["rows"] > 1).any())

    @cached_property
    def what(self) -> str:
        """Name the value, as in `murders`, `total cost` or `average score`."""
        method = self.result.method
        if not method.value:
            return rows_are()
        averaged = method.measure == "average" and self.combines_rows
        return "average " * averaged + column_words(method.value)

    @cached_property
    def people(self) -> str:
        name = self.result.method.per or ""
        return (
            "people"
            if label(name) == readable(name) and POPULATION.fullmatch(words_of(name))
            else column_words(name)
        )

    @cached_property
    def scale(self) -> float:
        """Return what rates are multiplied by so that they read well, where `times` is not set."""
        method, rates = self.result.method, self.result.table["rate"].abs()
        if method.times or not method.per or not rates.any():
            return 1
        usual = abs(self.result.standings.overall or 0) or rates[rates > 0].median()
        return next((times for times in (1, 100, 1000, 10**5, 10**6) if usual * times >= 1), 10**9)

    @cached_property
    def per(self) -> str:
        """Name the base, as in ` per 100,000 residents`."""
        if not self.result.method.per:
            return ""
        times = self.result.method.times or self.scale
        size = {1e6: "million", 1e9: "billion"}.get(times, f"{times:,.10g}")
        return f" per {singular(self.people)}" if times == 1 else f" per {size} {self.people}"

    @cached_property
    def plural(self) -> str:
        method = self.result.method
        if self.groups_are:
            return self.groups_are
        if method.value and rows_are() != "rows" and not method.period and not self.combines_rows:
            return rows_are()
        if len(method.by) == 1 and (kind := kind_of_group(label(method.by[0]))):
            return re.sub(r"y$", "ie", kind) + "s"
        return "groups"

    def groups(self, count: int) -> str:
        return counted(count, singular(self.plural), self.plural)

    def all_of(self, count: int) -> str:
        """Return `all 30 towns`, or other words where so many are not all of the groups."""
        if self.blur:
            return f"these {self.groups(count)}"
        if count < len(self.result.groups):
            return f"the {self.groups(count)} with a figure"
        return f"both {self.plural}" if count == 2 else f"all {self.groups(count)}"

    def rows(self, count: int) -> str:
        """Count rows by the study's noun, unless that noun is the groups' too."""
        return counted(count, "row") if rows_are() == self.plural else rows_are(count)

    @property
    def unit(self) -> str:
        return self.result.periods.unit or "period"

    @property
    def now(self) -> str:
        return self.result.periods.names[self.result.periods.latest]

    @property
    def when(self) -> str:
        """Name the latest period, as in ` in 2021`."""
        periods = self.result.periods
        if not self.result.method.period:
            return ""
        so_far = periods.ends and periods.latest == len(periods.names) - 1
        return f" {self.during(self.now)}" + f", up to {periods.ends}" * bool(so_far)

    def during(self, period: str) -> str:
        return f"{'on' if self.unit == 'day' else 'in'} {period}"

    @property
    def subject(self) -> str:
        """Name what is ranked, as in `rate of murders` or `number of murders`."""
        method = self.result.method
        if method.per:
            return f"rate of {self.what}" if method.measure == "count" else self.what + self.per
        return self.whole

    @property
    def whole(self) -> str:
        """Name the value with no base, as in `number of murders` or `total cost`."""
        measure = self.result.method.measure
        if measure == "average" or re.search(r"(?i)\b(number|count|total)\b", self.what):
            return self.what
        is_plural = singular(self.what) != self.what or self.what.endswith("ed")
        return f"number of {self.what}" if measure == "count" and is_plural else f"total {self.what}"

    @property
    def value_heading(self) -> str:
        name = self.result.method.value
        return capitalised(self.what) + (f" ({unit(name)})" if name and unit(name) else "")

    @property
    def rate_heading(self) -> str:
        return self.value_heading + self.per

    @property
    def per_heading(self) -> str:
        return capitalised(self.people)

    @property
    def group_heading(self) -> str:
        by = self.result.method.by
        if self.plural != "groups":
            return capitalised(singular(self.plural))
        return ", ".join(map(heading, self.result.method.names or by))

    def rounded(self, figures: pd.Series, *, is_count: bool = False) -> pd.Series:
        """Return figures as a chart or a table may hold them."""
        if not self.blur or (is_count and not self.result.method.value):
            return figures
        return figures.map(lambda figure: float(f"{figure:.{DIGITS}g}"), na_action="ignore").astype("float64")

    def rates(self, rates: pd.Series) -> pd.Series:
        return self.rounded(rates * self.scale, is_count=not self.result.method.per)

    def value(self, value: float, *unlike: float) -> str:
        name = self.result.method.value
        return amount(name or "", self.figure(value, unlike, exact=not name or not self.blur))

    def rate(self, rate: float, *unlike: float) -> str:
        """Write a rate with as many digits as tell it from the figures that it is `unlike`."""
        if not self.result.method.per:
            return self.value(rate, *unlike)
        name, others = self.result.method.value or "", tuple(other * self.scale for other in unlike)
        figure = self.figure(rate * self.scale, others)
        return figure if self.result.method.measure == "count" else amount(name, figure)

    def events(self, count: float) -> str:
        return f"{self.figure(count, exact=not (self.blur and self.result.method.value))} " + (
            singular(self.what) if count == 1 else self.what
        )

    def figure(self, number: float, unlike: tuple[float, ...] = (), *, exact: bool = False) -> str:
        if exact and number % 1 == 0 and (self.result.method.measure == "count" or abs(number) < 1e6):
            return f"{number:z,.0f}"
        if self.blur:
            return _written(number, DIGITS, rounds_whole=True)
        start = 3 if abs(number) >= 10 or not self.result.method.per else 2
        apart = (
            n
            for n in range(start, 10)
            if all(_written(number, n) != _written(other, n) for other in unlike if other != number)
        )
        return _written(number, next(apart, start))


def column_words(name: str) -> str:
    """Return a column's name for the middle of a sentence. A label stays as the study writes it."""
    words = label(name)
    if words != readable(name):
        return words
    return " ".join(word.lower() if word.istitle() else word for word in words.split())


def _written(number: float, digits: int, *, rounds_whole: bool = False) -> str:
    for size, word in ((1e12, " trillion"), (1e9, " billion"), (1e6, " million")):
        if abs(number) >= size:
            return _written(number / size, digits, rounds_whole=rounds_whole) + word
    places = digits - 1 - int(np.floor(np.log10(abs(number)))) if number else 0
    text = f"{round(number, places) if rounds_whole else number:z,.{max(places, 0)}f}"
    return (
        text.rstrip("0").removesuffix(".")
        if "." in text and (rounds_whole or float(text.replace(",", "")) == number)
        else text
    )
