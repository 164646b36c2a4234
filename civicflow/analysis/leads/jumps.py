"""Growth in net worth from one filing to the next, against the household's income."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.roles import Roles, first_reason
from civicflow.analysis.methods.arrays import Floats, Labels

Flags = NDArray[np.bool_]

RARE, SURE = 0.1, 10
"""A field is off a year's form if it has under that share of the holders expected, and so many are."""
FEWEST_CHANGES, MOST_CHANGE = 100, 2
EXACT_DIGIT, LOOSE_DIGIT = (0.98, 1.02), (0.9, 1.25)
"""How near to a power of ten a ratio must be. The loose range, or the field's ordinary changes if wider,
is for a first filing, where no earlier one can show a slip."""


def as_asked(money: pd.DataFrame, years: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The amounts, blank in the years whose form seems to lack the field; and each year's fields.

    Registers often fill a field that was not yet asked for with zeros.
    """
    holding, rows = (money.abs() > 0).groupby(years).sum(), years.value_counts().sort_index()
    expected = np.outer(rows, holding.where(holding >= SURE).div(rows, axis=0).max())
    asked = money.notna().groupby(years).any() & ~((holding < RARE * expected) & (expected >= SURE))
    return money.where(asked.reindex(years, fill_value=True).to_numpy()), asked


class Filings:
    """The usable filings, by entity and year. A pair is two positions among them."""

    def __init__(
        self,
        money: pd.DataFrame,
        asked: pd.DataFrame,
        years: pd.Series,
        entity: Labels,
        rows: Labels,
        roles: Roles,
    ) -> None:
        self.rows, self.entity, self.year = rows, entity[rows], years.to_numpy()[rows]
        self.fields = [*roles.assets, *roles.debts]
        self.is_debt = np.isin(self.fields, roles.debts)
        self.held = money[self.fields].to_numpy()[rows]
        """What adds to net worth: debts are negative."""
        self.held[:, self.is_debt] *= -1
        self.income = money[roles.income].sum(axis=1).to_numpy()[rows]
        self.lacks_income, self.lacks_debt = (
            self._lacks(money[names], asked[names]) for names in (roles.income, roles.debts)
        )

    def _lacks(self, money: pd.DataFrame, asked: pd.DataFrame) -> Flags:
        """Whether a field that the year's form asks for is blank, or the form asks for none of them."""
        wanted = asked.reindex(self.year).to_numpy(bool)
        blank = money.isna().to_numpy(bool)[self.rows]
        lacks: Flags = (blank & wanted).any(axis=1) | (blank.all(axis=1) & (blank.shape[1] > 0))
        return lacks

    def growth(self, earlier: Labels, later: Labels) -> Floats:
        """Over the fields that both filings have."""
        growth: Floats = np.nansum(self.held[later] - self.held[earlier], axis=1)
        return growth

    def of_same_entity(self, places: Labels, shift: int) -> tuple[Labels, Flags]:
        others = (places + shift).clip(0, len(self.rows) - 1)
        return others, (others == places + shift) & (self.entity[others] == self.entity[places])


def compare(filings: Filings, options: LeadsOptions) -> pd.DataFrame:
    """One line for each filing that follows another, under its row, highest score first."""
    later = np.flatnonzero(np.diff(filings.entity) == 0) + 1
    earlier = later - 1
    before, after = filings.held[earlier], filings.held[later]
    shared = ~(np.isnan(before) | np.isnan(after))
    span = filings.year[later] - filings.year[earlier]
    ordinary = _ordinary_changes(before[span == 1], after[span == 1])
    higher = np.maximum(filings.income[earlier], filings.income[later])
    pairs = pd.DataFrame(
        {
            "place": later,
            "earlier": filings.rows[earlier],
            "span": span,
            "before": before.sum(axis=1, where=shared),
            "after": after.sum(axis=1, where=shared),
            # A year without a filing is credited with the higher income, which can only remove a lead.
            "income": filings.income[later] + (span - 1) * higher,
            "drift": _drift(
                before, after, span, filings.is_debt, np.maximum(ordinary[1] - 1, options.revaluation)
            ),
        }
    )
    pairs["unfit"] = first_reason(
        {
            "no asset is given in both years": ~shared[:, ~filings.is_debt].any(axis=1),
            "an income is blank": filings.lacks_income[later],
            "a debt is blank": filings.lacks_debt[later],
        }
    )
    # Beside an income of next to nothing, any trifle would be a jump.
    earned = filings.income[filings.income > 0]
    modest = np.quantile(earned, 0.25) if len(earned) else np.nan

    def allowance(income: pd.Series) -> pd.Series:
        credited = np.maximum(income, modest * span)
        return np.maximum(credited + pairs["drift"], options.times_income * credited)

    pairs["growth"] = pairs["after"] - pairs["before"]
    pairs["allowance"], pairs["generous"] = allowance(pairs["income"]), allowance(pd.Series(higher * span))
    pairs["score"] = (pairs["growth"] / pairs["allowance"]).where(pairs["unfit"].isna())
    over = pairs[pairs["score"] > 1]
    pairs["explanation"] = _explanations(filings, over, ordinary).set_axis(over.index)
    pairs["is_lead"] = (pairs["score"] > 1) & pairs["explanation"].isna()
    return pairs.set_axis(filings.rows[later]).sort_values("score", ascending=False, kind="stable")


def _ordinary_changes(before: Floats, after: Floats) -> Floats:
    """For each field, the range of a year's ratios: its median change, give or take four spreads."""
    ranges = np.zeros((2, before.shape[1]))
    for field, (old, new) in enumerate(zip(before.T, after.T, strict=True)):
        if (held := old * new > 0).sum() >= FEWEST_CHANGES:
            lower, median, upper = np.quantile(np.log(new[held] / old[held]), [0.16, 0.5, 0.84])
            ranges[:, field] = median + 4 * (np.array([lower, upper]) - median)
    ratios: Floats = np.exp(ranges).clip(1 / MOST_CHANGE, MOST_CHANGE)
    return ratios


def _drift(before: Floats, after: Floats, span: Floats, is_debt: Flags, rates: Floats) -> Floats:
    """The part of each pair's growth that is put down to changing prices and rough valuations."""
    drift = np.zeros(len(span))
    for old, new, debt, rate in zip(before.T, after.T, is_debt, rates, strict=True):
        drift += np.nan_to_num((new - old).clip(0, rate * span * np.abs(old)))
        if debt:  # What a new loan bought is seldom valued at just the loan.
            drift += np.nan_to_num(rate * (old - new).clip(0))
    return drift


def _explanations(filings: Filings, pairs: pd.DataFrame, ordinary: Floats) -> pd.Series:
    """Why growth beyond the allowance may be no more than a fault of the filings."""
    later, growth, allowance = (pairs[name].to_numpy() for name in ("place", "growth", "allowance"))
    earlier = later - 1
    before, after = filings.held[earlier], filings.held[later]
    previous, has_previous = filings.of_same_entity(earlier, -1)
    following, has_following = filings.of_same_entity(later, 1)

    slipped = _slipped_digits(before, after, has_previous, ordinary)
    # An asset that is blank now may have been sold, and a debt that was blank before may be new.
    unseen = np.where(filings.is_debt, -after * np.isnan(before), before * np.isnan(after))
    return first_reason(
        {
            "it undoes a fall in the earlier filing, which may be mistyped": has_previous
            & (filings.growth(previous, earlier) <= -growth / 2),
            "the next filing takes it back, so it may be mistyped": has_following
            & (filings.growth(later, following) <= -growth / 2),
            "an amount moved by a power of ten, as if a digit had slipped": (
                growth - np.nansum((after - before) * slipped, axis=1) <= allowance
            ),
            "a field that only one of the filings has could cover it": (
                growth - np.nansum(unseen.clip(0), axis=1) <= allowance
            ),
            "the earlier filing's income would cover it": growth <= pairs["generous"].to_numpy(),
        }
    )


def _slipped_digits(before: Floats, after: Floats, has_previous: Flags, ordinary: Floats) -> Flags:
    with np.errstate(divide="ignore", invalid="ignore"):
        digits = np.log10(after / before)
        rest = 10 ** (digits - digits.round())
    low = np.where(has_previous[:, None], EXACT_DIGIT[0], ordinary[0].clip(None, LOOSE_DIGIT[0]))
    high = np.where(has_previous[:, None], EXACT_DIGIT[1], ordinary[1].clip(LOOSE_DIGIT[1]))
    slipped: Flags = (digits.round() != 0) & (low <= rest) & (rest <= high)
    return slipped
