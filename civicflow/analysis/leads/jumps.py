"""Compares growth in net worth from one filing to the next with the household's income."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.records import Hit, LeadRecords, amount, first_reason
from civicflow.analysis.leads.result import STRONG, Jump, Linking
from civicflow.analysis.leads.roles import Roles
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.words import counted, listed

Flags = NDArray[np.bool_]

RARE, SURE = 0.1, 10
"""A field is off a year's form if it has under that share of the holders expected, and so many are."""
FEWEST_CHANGES, MOST_CHANGE = 100, 2
EXACT_DIGIT, LOOSE_DIGIT = (0.98, 1.02), (0.9, 1.25)
"""A ratio must be this near a power of ten. The loose range is for first filings, which have no past."""
VAST = 100
"""Growth of so many allowances is at least as likely to be a unit error that left no other trace."""
STRONG_JUMP = 3
"""Growth of so many allowances is a strong lead."""
MANY_JUMPS, MANY_PAIRS = 0.1, 50
IN_THE_TABLE = {
    "score": "jump_score",
    "before": "net_worth_before",
    "after": "net_worth_after",
    "income": "household_income",
}


@dataclass(frozen=True)
class JumpSearch:
    hits: list[Hit]
    listed: list[Jump]
    columns: pd.DataFrame
    """These columns are added to the table of all rows."""
    linking: Linking
    notes: list[str]


def find_jumps(records: LeadRecords, set_aside: pd.Index, options: LeadsOptions) -> JumpSearch:
    roles, links = records.roles, records.links
    money, asked = _as_asked(records.numbers[roles.money], records.years)
    filings = Filings(money, asked, records.years, links.entity, links.without(set_aside), roles)
    pairs = _compare(filings, options)
    over, compared = pairs[pairs["is_lead"]], pairs[pairs["score"].notna()]
    jumps = list(_describe(over, filings, records.names(over.index)))
    question = "What paid for it: an inheritance, a gift, a sale or a new valuation?"
    hits = [
        Hit(
            jump.row - 1,
            jump.score ** (np.log(STRONG) / np.log(STRONG_JUMP)),
            jump.why,
            question,
            (),
            (jump.earlier_row - 1,),
        )
        for jump in jumps
    ]
    columns = compared[list(IN_THE_TABLE)].round(3).rename(columns=IN_THE_TABLE).reindex(records.cells.index)
    columns.insert(0, "earlier_row", (compared["earlier"] + 1).astype("Int64"))
    reasons = [links.unlinked, pairs["unfit"].dropna(), pairs["explanation"].dropna()]
    columns["why_no_jump"] = pd.concat([reason.astype("str") for reason in reasons])

    def tally(reasons: pd.Series) -> dict[str, int]:
        return {reason: count for reason, count in reasons.value_counts().items() if count}

    others = {
        "a suspected unit error": len(links.order) - len(filings.rows),
        "no other year to compare with": int((np.bincount(filings.entity) == 1).sum()),
    }
    linking = Linking(
        pairs=len(compared),
        unlinked=tally(links.unlinked) | {reason: count for reason, count in others.items() if count},
        not_compared=tally(pairs["unfit"]),
        explained=tally(pairs["explanation"]),
        times_income=options.times_income,
        revaluation=options.revaluation,
    )
    return JumpSearch(hits, jumps, columns, linking, list(_notes(records, pairs, asked)))


def _as_asked(money: pd.DataFrame, years: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Blank the amounts in the years whose form seems to lack the field, and return each year's fields.

    Registers often fill a field that was not yet asked for with zeros.
    """
    holding, rows = (money.abs() > 0).groupby(years).sum(), years.value_counts().sort_index()
    expected = np.outer(rows, holding.where(holding >= SURE).div(rows, axis=0).max())
    asked = money.notna().groupby(years).any() & ~((holding < RARE * expected) & (expected >= SURE))
    return money.where(asked.reindex(years, fill_value=True).to_numpy()), asked


class Filings:
    """This holds the usable filings, by entity and year. A pair is two positions among them."""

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
        """These amounts add up to net worth, so debts are negative."""
        self.held[:, self.is_debt] *= -1
        self.income = money[roles.income].sum(axis=1).to_numpy()[rows]
        self.lacks_income, self.lacks_debt = (
            self._lacks(money[names], asked[names]) for names in (roles.income, roles.debts)
        )

    def _lacks(self, money: pd.DataFrame, asked: pd.DataFrame) -> Flags:
        """Say whether a field that the year's form asks for is blank, or the form asks for none of them."""
        wanted = asked.reindex(self.year).to_numpy(bool)
        blank = money.isna().to_numpy(bool)[self.rows]
        lacks: Flags = (blank & wanted).any(axis=1) | (blank.all(axis=1) & (blank.shape[1] > 0))
        return lacks

    def growth(self, earlier: Labels, later: Labels) -> Floats:
        """Return the growth over the fields that both filings have."""
        growth: Floats = np.nansum(self.held[later] - self.held[earlier], axis=1)
        return growth

    def of_same_entity(self, places: Labels, shift: int) -> tuple[Labels, Flags]:
        others = (places + shift).clip(0, len(self.rows) - 1)
        return others, (others == places + shift) & (self.entity[others] == self.entity[places])


def _compare(filings: Filings, options: LeadsOptions) -> pd.DataFrame:
    """Return a line for each filing that follows another, under its row, the highest score first."""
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


def _describe(pairs: pd.DataFrame, filings: Filings, names: dict[int, str]) -> Iterator[Jump]:
    for pair in pairs.itertuples():
        both = slice(pair.place - 1, pair.place + 1)
        held, (first, last) = filings.held[both], filings.year[both].astype(int).tolist()
        declared, change = (np.where(filings.is_debt, -held, held) + 0).T.tolist(), held[1] - held[0]
        fields = {filings.fields[n]: tuple(declared[n]) for n in (-change).argsort() if abs(change[n]) > 0}
        left_out = [filings.fields[n] for n in np.flatnonzero(np.isnan(held).sum(axis=0) == 1)]
        main, (old, new) = next(iter(fields.items()))
        why = (
            f"Declared net worth rose by {amount(pair.growth)} from {first} to {last}, beside a household "
            f"income of {amount(pair.income)}. "
            f"The largest part: {main} went from {amount(old)} to {amount(new)}."
        )
        if pair.span > 1:
            why += (
                f" That income credits {counted(last - first - 1, 'year')} without a usable filing "
                "with the higher of the two incomes declared."
            )
        if pair.score > VAST:
            why += " Check the unit first: a thousandth of this growth would be ordinary."
        if left_out:
            why += f" Not counted, since only one filing has it: {listed(left_out)}."
        figures = (first, last), (pair.before, pair.after), pair.income, pair.score, fields, left_out
        yield Jump(pair.Index + 1, names[pair.Index], why, pair.earlier + 1, *figures)


def _ordinary_changes(before: Floats, after: Floats) -> Floats:
    """Return each field's range of yearly ratios: its median change, give or take four spreads."""
    ranges = np.zeros((2, before.shape[1]))
    for field, (old, new) in enumerate(zip(before.T, after.T, strict=True)):
        if (held := old * new > 0).sum() >= FEWEST_CHANGES:
            lower, median, upper = np.quantile(np.log(new[held] / old[held]), [0.16, 0.5, 0.84])
            ranges[:, field] = median + 4 * (np.array([lower, upper]) - median)
    ratios: Floats = np.exp(ranges).clip(1 / MOST_CHANGE, MOST_CHANGE)
    return ratios


def _drift(before: Floats, after: Floats, span: Floats, is_debt: Flags, rates: Floats) -> Floats:
    """Return the part of each pair's growth that is put down to changing prices and rough valuations."""
    drift = np.zeros(len(span))
    for old, new, debt, rate in zip(before.T, after.T, is_debt, rates, strict=True):
        drift += np.nan_to_num((new - old).clip(0, rate * span * np.abs(old)))
        if debt:  # What a new loan bought is seldom valued at just the loan.
            drift += np.nan_to_num(rate * (old - new).clip(0))
    return drift


def _explanations(filings: Filings, pairs: pd.DataFrame, ordinary: Floats) -> pd.Series:
    """Say why growth beyond the allowance may be no more than a fault of the filings."""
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


def _notes(records: LeadRecords, pairs: pd.DataFrame, asked: pd.DataFrame) -> Iterator[str]:
    roles = records.roles
    if records.links.by_name:
        yield (
            f"Rows are linked by {listed(roles.entity)}, which seems to hold names. A jump may be two "
            "people who share one: use an identifier, or confirm that both filings are one person's."
        )
    if not roles.debts:
        yield "No debts are named, so a purchase with a loan looks like a jump. See the option debts."
    for name, years in asked.items():
        if years.any() and not years.all():
            absent = listed(years.index[~years].astype(int))
            yield f"{name} is not counted for {absent}, when next to nobody gave it."
    compared = pairs["score"].count()
    if compared >= MANY_PAIRS and pairs["is_lead"].sum() > MANY_JUMPS * compared:
        yield (
            "So many filings jump that a change in prices, units or the form is the likelier cause. "
            "Look for that first, and see the option revaluation."
        )
