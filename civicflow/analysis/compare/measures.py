"""Reads the columns of values and populations, and tells counts from amounts and averages."""

import re

import numpy as np
import pandas as pd

from civicflow.analysis.columns import are_whole, check_size, refusal_of_named
from civicflow.analysis.compare.options import CompareOptions, Measure
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import heading_has, words_of
from civicflow.errors import InputError
from civicflow.report.wording import singular
from civicflow.tables.columns import column_type

RATE = re.compile(r"\b(rate|ratio|\w*pct|percent\w*|per|median|mean|average|avg)\b|%")
LEVEL = re.compile(
    r"\b(price|share|perc\w+|score|rating|index|age|speed|temp|temperature|density|expect\w*|prevalence|incidence|grade)\b"
)
AMOUNT = re.compile(
    r"\b(amount|amt|costs?|paid|pay|payments?|spen[dt]\w*|salar\w+|wages?|earnings|income|revenues?"
    r"|budget\w*|dollars?|usd|eur|gbp|fees?|fines?|tax|taxes|appropriations?|sales|expen[sd]\w+|fund\w*|debts?"
    r"|assets?|balance|gdp|profits?|overtime|compensation|damages|money|[kmg]wh|tons?|tonnes|kg|km|miles"
    r"|acres|hectares|area|gallons|lit(re|er)s|hours|minutes|seconds|days|generation|output|production"
    r"|volume|emissions|consumption|usage|weight)\b|(cost|amount|budget|salary)s?\b|[$£€]"
)
COUNT = re.compile(r"\b(counts?|number|num|n|freq|frequency)\b|#|^no of ")
EVENTS = re.compile(
    r"\b(cases|deaths|births|events|incidents|accidents|crashes|collisions|injuries|fatalities|casualties"
    r"|murders|homicides|killings|shootings|suicides|overdoses|crimes|offen[cs]es|thefts|robberies|burglaries"
    r"|assaults|arrests|stops|searches|convictions|citations|tickets|violations|inspections|complaints|calls"
    r"|requests|reports|claims|applications|permits|licen[cs]es|evictions|filings|notices|layoffs|fires|visits"
    r"|admissions|infections|suspensions|votes|voters|people|persons|residents|households|victims|patients"
    r"|students|pupils|children|employees|workers|jobs|inmates|killed|injured|wounded|dead|died|arrested"
    r"|unemployed|employed|affected|enrolled|vaccinated|pop|population|enrol+ment|headcount)\b|(votes|deaths)\b"
)
"""These headings name things that are counted one by one."""
TYPICAL = re.compile(r"\b(income|salary|wages?|earnings|pay|rent)\b")
"""Where a place has one figure of these, it is more likely a median than a total."""
TOTAL = re.compile(r"\b(total|sum)\b")
ADDED_PLURALS = re.compile(r"\b(shares|rates paid)\b")
"""Many of these in a group add up, though a share or a rate does not."""
LONG_RUN = 30
GAP_CODE = re.compile(r"-(1|(\d)\2+|9)")


def read_numbers(cells: pd.Series) -> Floats:
    """Return a column of values or populations, or refuse one that holds no usable numbers."""
    if refusal_of_named(cells) == "empty":
        raise InputError(f"Column {cells.name!r} is empty. Name another.")
    numbers: Floats = cells.to_numpy("float64", na_value=np.nan)
    if (known := pd.Series(numbers, name=cells.name)).any():
        check_size(known)
    return numbers


def may_be_level(name: str) -> bool:
    """Say whether the figures may be heights or medians, since nothing shows that they can be added up."""
    if heading_has(name, COUNT) or heading_has(name, TOTAL):
        return False
    is_plural = singular(words := words_of(name)) != words
    return any(heading_has(_in_singular(name), kind) for kind in (RATE, LEVEL, TYPICAL)) or not (
        heading_has(name, AMOUNT) or heading_has(name, EVENTS) or is_plural
    )


def _in_singular(name: str) -> str:
    """Return a heading's words with each plural also in the singular."""
    return " ".join(f"{word} {singular(word)}" for word in words_of(name).split())


def is_known(name: str, measure: Measure) -> bool:
    """Say whether a heading tells that its figures are of this kind."""
    is_a_total = measure == "amount" and heading_has(name, TOTAL)
    return is_a_total or any(
        heading_has(name, words) for words in (RATE, LEVEL, AMOUNT, COUNT, EVENTS, TYPICAL)
    )


def measure_of(name: str, numbers: Floats, bases: Floats | None, options: CompareOptions) -> Measure:
    """Decide whether the values are counts, amounts or figures to be averaged."""
    is_whole, negatives = are_whole(numbers[~np.isnan(numbers)]), numbers[numbers < 0]
    if options.value_is == "count" and (len(negatives) or not is_whole):
        raise InputError(f"Column {name!r} holds fractions or negative numbers. Set value_is to amount.")
    if options.value_is:
        return options.value_is
    if len(negatives) and np.ptp(negatives) == 0 and GAP_CODE.fullmatch(code := f"{negatives[0]:.15g}"):
        raise InputError(
            f"The only negative number in {name!r} is {code}, which often stands for a withheld figure. "
            f"If so, set gaps to {code}. If it is a real value, set value_is to amount or average."
        )
    adds_up = any(heading_has(name, kind) for kind in (COUNT, TOTAL, ADDED_PLURALS))
    words = name if adds_up else _in_singular(name)
    if options.per and heading_has(words, RATE):
        raise InputError(
            f"Column {name!r} seems to be a rate or an average already, so per would divide it twice. "
            "Name the count as the value, or remove per. If it is right as it is, set value_is."
        )
    if not options.per and (heading_has(words, RATE) or heading_has(words, LEVEL)):
        return "average"
    if len(negatives) or not is_whole or (heading_has(name, AMOUNT) and not heading_has(name, COUNT)):
        return "amount"
    # Money is whole too, and a margin for it would be false. Events are seldom more than their population.
    is_within_base = bases is not None and np.mean(numbers > bases) < 0.05
    return "count" if heading_has(name, COUNT) or heading_has(name, EVENTS) or is_within_base else "amount"


def refuse_running_totals(
    rows: pd.DataFrame, name: str, numbers: Floats, groups: Labels, cells: Labels
) -> None:
    """Refuse to add up cases to date over dates. The group with the largest figure is examined."""
    dates = next((own for _, own in rows.items() if column_type(own) in ("date", "datetime")), None)
    own = np.flatnonzero(groups == groups[np.nan_to_num(numbers).argmax()])
    if dates is None or len(own) < LONG_RUN or len(np.unique(cells[own])) >= dates.iloc[own].nunique():
        return
    daily = pd.Series(numbers[own]).groupby(dates.iloc[own].array).sum()
    steps = np.diff(daily)
    if (
        len(steps) >= LONG_RUN
        and (steps < 0).mean() < 0.05
        and (steps > 0).mean() > 0.3
        and daily.iloc[-1] > 3 * daily.iloc[0]
    ):
        raise InputError(
            f"Column {name!r} hardly ever falls from one date to the next, so it seems to be a running "
            "total, which cannot be added up over dates. Name the date as the period and set every to day. "
            "If each row is new, set value_is."
        )
