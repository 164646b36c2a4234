"""Finds figures that cannot all be right: parts above their total, and impossible percentages and rates."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civicflow.analysis.leads.measures import (
    FEWEST_ROWS,
    MOST_RELATED,
    NEARLY_ALL,
    PERCENT,
    RATE,
    UNBOUNDED,
    last_digit,
)
from civicflow.analysis.leads.records import Hit, LeadRecords, amount, exact
from civicflow.analysis.leads.result import STRONG
from civicflow.analysis.names import heading_has
from civicflow.words import counted, listed

TOTAL = re.compile(r"\b(tot|total|all|overall|sum|enrol+ment|population|registered)\b|total\b")
ROWS_TRIED, MOST_PARTS = 500, 30
ALMOST_ALL = 0.98
"""A column is taken for a part of a total, on its size alone, if it stays within it in this share of rows."""
FEWEST_PAIRS, LEAST_CORRELATION, LEAST_PART = 30, 0.4, 0.1
MISMATCH = 0.1
"""A rate is questioned if it is off by more than this share of what its own columns give."""
MOST_SLIPS = 50
BROKEN_RULE = STRONG + 0.5


@dataclass(frozen=True)
class Addition:
    parts: list[str]
    total: str
    certain: bool
    """This is false where a column only behaves like a part of the total."""
    is_stated: bool = False
    """This is true if the options name the total, or a column gives the part as a share of it."""


def impossible_percentages(records: LeadRecords) -> Iterator[Hit]:
    for name, ceiling in records.percentages.items():
        values, rate = records.numbers[name].dropna(), records.rates.get(name)
        inside = values.between(0, ceiling * (1 + 1e-6))
        known = heading_has(name, PERCENT) or bool(rate and rate.given)
        reason = "though it is a share of a whole" if known else "though it looks like a percentage"
        others = f"It is from 0 to {ceiling} in {inside.sum():,} of the {len(values):,} rows that give it."
        # A value that many rows share, such as -1 or 999, is a code and not a slip.
        codes = values[~inside].value_counts().loc[lambda rows: (rows > 2) & (abs(rows.index) % 1 == 0)]
        for row, value in values[~inside].items():
            excess = min(max(value - ceiling, -value) / ceiling, 1)
            is_code = value in codes.index and not ceiling < value < 1.5 * ceiling
            if is_code and row != values.eq(value).idxmax():
                continue
            why = f"{name} is {exact(value)}, {reason}. {others}"
            if is_code:
                same = tuple(values.index[values == value][1:])
                why += f" {len(same) + 1:,} rows have this very value."
                yield Hit(
                    row, 1, why, "Is it a code for no value? If so, name it with the option gaps.", same
                )
            else:
                score = (BROKEN_RULE if known and excess > 0.01 else 1) + 0.4 * excess
                yield Hit(row, score, why, "Is it mistyped, or are its two sides counted differently?")


def unchecked_percentages(records: LeadRecords) -> Iterator[str]:
    """Name the columns that are headed as shares, but leave a share's range too often to be held to it."""
    for name in records.roles.measures:
        values, rate = records.numbers[name].dropna(), records.rates.get(name)
        ceiling = rate.multiplier if rate and rate.given else 100
        is_share = heading_has(name, PERCENT) and not heading_has(name, UNBOUNDED)
        outside = int((~values.between(0, ceiling)).sum())
        if is_share and outside and name not in records.percentages:
            yield (
                f"{name} is outside 0 to {ceiling:,} in {counted(outside, 'row')}. It may be no share of a "
                "whole, so it was not checked as one. If it is, check those rows."
            )


def find_totals(records: LeadRecords) -> Iterator[Addition]:
    """Yield the totals that the options name, and those that the table's own figures show."""
    numbers, roles = records.numbers, records.roles
    if roles.total:
        yield Addition(roles.parts, roles.total, certain=True, is_stated=True)
    if roles.money:
        return
    shares: dict[tuple[str, str], bool] = {}
    for name, rate in records.rates.items():
        is_stated = rate.given and rate.may_be_share and name in records.percentages
        is_likely = rate.given and rate.may_be_share and rate.multiplier == 100
        if rate.count_name and (
            rate.is_share or is_stated or (is_likely and not heading_has(name, UNBOUNDED))
        ):
            pair = rate.count_name, rate.base_name
            shares[pair] = is_stated or shares.get(pair, False)
    yield from (Addition([count], base, True, stated) for (count, base), stated in sorted(shares.items()))
    rates = {*records.percentages, *(name for name, rate in records.rates.items() if rate.given)}
    additive = [name for name in numbers if name not in rates and not heading_has(name, RATE)][:MOST_RELATED]
    sample = numbers[additive].iloc[:: len(numbers) // ROWS_TRIED + 1]
    for total in (name for name in additive if name != roles.total):
        found = []
        if parts := _parts_that_add_up(sample, total):
            found = [Addition(parts, total, certain=True)]
        elif heading_has(total, TOTAL):
            parts = [part for part in _parts_by_size(numbers[additive], total) if (part, total) not in shares]
            found = [Addition([part], total, certain=False) for part in parts]
        yield from (each for each in found if {total, *each.parts} & {*roles.measures})


def mismatched_rates(records: LeadRecords) -> Iterator[Hit]:
    for name, rate in records.rates.items():
        if rate.given and rate.count_name:
            given = records.numbers[name].to_numpy()
            slack = MISMATCH * np.abs(rate.values) + last_digit(records.numbers[name])
            for row in np.flatnonzero(np.abs(given - rate.values) > slack).tolist():
                why = (
                    f"{name} is {amount(given[row])}, but {rate.count_name} of {amount(rate.count[row])} and "
                    f"{rate.base_name} of {amount(rate.base[row])} give {amount(rate.values[row])}."
                )
                score = 1 + 0.4 * (1 - slack[row] / abs(given[row] - rate.values[row]))
                yield Hit(row, score, why, "Which of the three is wrong?")


def _slack(numbers: pd.DataFrame, parts: list[str], total: str) -> float:
    """Return how far rounding alone can lift the parts above their total."""
    step = max(last_digit(numbers[name]) for name in [*parts, total])
    off = (numbers[parts].sum(axis=1, min_count=1) - numbers[total]).abs()
    rounding = step * (len(parts) + 1) / 2
    is_rounded = len(parts) > 1 and (step < 1 or off.between(step / 2, rounding).mean() > 0.02)
    return rounding if is_rounded else step / 2


def parts_above_total(numbers: pd.DataFrame, addition: Addition, notes: list[str]) -> Iterator[Hit]:
    """Yield the rows whose parts pass their total. If too many do for it to be a rule, add a note instead."""
    parts, total = addition.parts, addition.total
    sums, totals = numbers[parts].sum(axis=1, min_count=1), numbers[total]
    both = sums.notna() & totals.notna()
    over = (sums > totals + _slack(numbers, parts, total) + 1e-9 * totals.abs()) & (totals >= 0)
    if not addition.is_stated and over.sum() > (1 - NEARLY_ALL) * both.sum():
        notes.append(
            f"{total} is less than {' plus '.join(parts)} in {counted(int(over.sum()), 'row')}. It may be no "
            "total, so it was not checked as one. If it is, set total and parts."
        )
        return
    # Where many rows break a rule, the likelier cause is that it has exceptions.
    least = BROKEN_RULE if addition.certain and over.sum() <= MOST_SLIPS else 1
    kept = f"That is so in {over.sum():,} of the {both.sum():,} rows that give both"
    for row in numbers.index[over].tolist():
        beyond = f"more than {total}, which is {exact(totals[row])}"
        if len(parts) == 1:
            why = f"{parts[0]} is {exact(sums[row])}, {beyond}. {kept}."
        else:
            why = f"{listed(parts, MOST_PARTS)} add up to {exact(sums[row])}, {beyond}."
            why += f" {kept}, rounding aside."
        excess = 1 - totals[row] / sums[row]
        question = (
            "Which figure is wrong?"
            if addition.certain
            else f"Is it a part of {total}? If so, which is wrong?"
        )
        yield Hit(row, (least if excess > 0.01 else 1) + 0.4 * excess, why, question)


def _parts_that_add_up(sample: pd.DataFrame, total: str) -> list[str]:
    """Find columns whose sum is this one in nearly all rows, by least squares that ignore the worst rows."""
    given = sample[sample[total].abs() > 0]
    totals = given[total].to_numpy()
    smaller = given.drop(columns=total).fillna(0)
    smaller = smaller.loc[:, (smaller.le(totals, axis=0).mean() >= NEARLY_ALL) & smaller.any()]
    smaller = smaller.loc[:, smaller.eq(totals, axis=0).mean() < NEARLY_ALL]
    # A total with few different values, such as a yes or no, is the sum of something by accident.
    if given[total].nunique() < FEWEST_ROWS or smaller.shape[1] < 2:
        return []
    step, cells = last_digit(given[total]), smaller.to_numpy()

    def fits(columns: np.ndarray) -> bool:
        off = np.abs(cells[:, columns].sum(axis=1) - totals)
        slack = np.minimum(step * (len(columns) + 1) / 2, 0.02 * np.abs(totals))
        return len(columns) > 1 and bool(np.mean(off <= slack + 1e-9) >= NEARLY_ALL)

    # Parts usually stand side by side. Trying that first also settles a total that splits in two ways.
    running = np.column_stack([np.zeros(len(cells)), cells.cumsum(axis=1)])
    for start in range(cells.shape[1] - 1):
        ends = np.abs(running[:, start + 2 :] - running[:, [start]] - totals[:, None]).clip(max=step * 50)
        if fits(columns := np.arange(start, start + 2 + ends.mean(axis=0).argmin())):
            return list(smaller.columns[columns])
    shares, rows = cells / totals[:, None], np.ones(len(cells), bool)
    for _ in range(4):
        weights = np.linalg.lstsq(shares[rows], np.ones(rows.sum()))[0]
        misfit = np.abs(shares @ weights - 1)
        rows = misfit <= np.quantile(misfit, NEARLY_ALL - 0.1)
    return list(smaller.columns[columns]) if fits(columns := np.flatnonzero(weights > 0.75)) else []


def _parts_by_size(numbers: pd.DataFrame, total: str) -> Iterator[str]:
    """Find the columns that grow with a total, come near it, and seldom pass it."""
    totals = [total, *(name for name in numbers if heading_has(name, TOTAL))]
    for name in numbers:
        pair = numbers[[name, total]].dropna() if name != total else numbers.iloc[:0]
        if len(pair) < FEWEST_PAIRS or heading_has(name, TOTAL) or (pair[name] < 0).any():
            continue
        held = pair[(pair[name] > 0) & (pair[total] > 0)]
        if (
            min(ALMOST_ALL * len(pair), len(pair) - 1) <= (pair[name] <= pair[total]).sum() < len(pair)
            # A minority is a part of all residents, which it fits better, and not of all men.
            and max(totals, key=lambda other: (~(numbers[name] > numbers[other])).sum()) == total
            and len(held) >= FEWEST_PAIRS
            and (held[name] / held[total]).quantile(0.9) >= LEAST_PART
            and held.rank().corr().iloc[0, 1] >= LEAST_CORRELATION
        ):
            yield name
