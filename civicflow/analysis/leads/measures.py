"""Works out which columns are rates of other columns, and which are percentages."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from civicflow.analysis.columns import are_whole
from civicflow.analysis.leads.roles import Roles
from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.names import heading_has

MOST_RELATED = 60
"""Only so many columns, the first ones, are searched for rates and totals."""
ROWS_TRIED, FEWEST_ROWS = 60, 8
NEARLY_ALL = 0.9
"""A rule is taken to be the table's own if this share of its rows keep it."""
MANY_BEYOND = 10
MULTIPLIERS = [1, 100, 1_000, 10_000, 100_000, 1_000_000]

PERCENT = re.compile(
    r"%|\b(pct|perc(?!ept|eiv|h\b)|proportion\b|prcnt)|pct\b|\bshare\b(?! (price|value|capital))"
    r"|\b(grad|graduation|pass|attendance|turnout|completion|response|vaccination|literacy|retention|dropout"
    r"|admission|acceptance|employment|unemployment|poverty|participation|proficiency|survival) ?rate\b"
)
UNBOUNDED = re.compile(
    r"\b(change|chg|growth|diff|difference|increase|decrease|rise|margin|return|variance|gap|target|budget"
    r"|capacity|occupancy|utili[sz]ation|gdp|yoy|vs|goal|average|median|baseline|gross|comparable|previous|prior|normal)\b"
)
"""A percentage with one of these words in its heading can truly pass 100, or fall below 0."""
RATE = re.compile(r"\b(rate|per|average|avg|mean|median|ratio)\b")


@dataclass(frozen=True)
class RateColumn:
    """A rate is `multiplier * count / base`. Rows without a base above zero have no rate."""

    count: Floats
    base: Floats
    multiplier: int
    count_name: str | None
    """This is None where the count is not in the table, and follows from the rate."""
    base_name: str
    given: bool
    """This is true if the table has the rate itself as a column."""
    is_count: bool
    """This is true if the numerator counts people or events, so that chance alone moves it."""

    @cached_property
    def values(self) -> Floats:
        return self.multiplier * self.count / self.base

    @cached_property
    def is_share(self) -> bool:
        """Say whether the count is a sizeable part of its base, as passes are of candidates."""
        shares = (self.count / self.base)[self.count > 0]
        shares = shares[~np.isnan(shares)]
        within = len(shares) > 0 and np.mean(shares <= 1) >= NEARLY_ALL
        return bool(self.is_count and within and (self.multiplier == 100 or np.median(shares) > 0.05))

    @property
    def may_be_share(self) -> bool:
        """Say whether this is a percentage or a fraction of counts that mostly stay within their base."""
        mostly_within = (self.count <= self.base).sum() > (self.count > self.base).sum()
        return bool(self.is_count and self.multiplier <= 100 and mostly_within)

    @property
    def unit(self) -> str:
        return "for each" if self.multiplier == 1 else f"for every {self.multiplier:,}"


def find_rates(numbers: pd.DataFrame, roles: Roles) -> dict[str, RateColumn]:
    """Return the measures that are rates: one column over another, or a column over `per`."""
    searched = numbers.iloc[:, :MOST_RELATED] if not roles.money else numbers.iloc[:, :0]
    bases = [roles.per] if roles.per else [name for name in searched if could_be_counts(numbers[name])]
    rates = {}
    for name in roles.measures:
        column = numbers[name]
        could_be_rate = name in searched and (heading_has(name, PERCENT) or not could_be_counts(column))
        if could_be_rate and (found := _quotient(column, searched, numbers[bases])):
            count, base, multiplier = found
            counts = could_be_counts(numbers[count]) and not roles.is_money(count)
            cells = numbers[count].to_numpy(), _positive(numbers[base])
            rates[name] = RateColumn(*cells, multiplier, count, base, True, counts)
        elif roles.per:
            rates[name] = _per(column, _positive(numbers[roles.per]), roles.per, roles)
    return rates


def find_percentages(numbers: pd.DataFrame, roles: Roles, rates: dict[str, RateColumn]) -> dict[str, int]:
    """Return the measures that are parts of a whole, each with its ceiling of 100 or 1."""
    found = {}
    for name in roles.measures:
        values, rate = numbers[name].dropna(), rates.get(name)
        if name in roles.money or heading_has(name, UNBOUNDED):
            continue
        named, beyond = heading_has(name, PERCENT), values[values > 100].nunique()
        if named and rate and rate.given and rate.count_name and rate.may_be_share:
            found[name] = rate.multiplier
        elif values.between(0, 100).mean() < 0.8 or beyond > max(MANY_BEYOND, 0.02 * len(values)):
            continue  # So many different values beyond it show that 100 is no ceiling.
        elif rate and rate.given and rate.multiplier != 100:
            if rate.multiplier == 1 and rate.is_share and (named or _stops_at(values, 1)):
                found[name] = 1
        elif named and _stops_at(values, 1) and (values > 1).mean() < 0.02:
            found[name] = 1
        elif named or (not roles.is_money(name) and _stops_at(values, 100)):
            found[name] = 100
    return found


def last_digit(column: pd.Series) -> float:
    """Return the unit that a column is rounded to, such as 0.1."""
    values = column.dropna().to_numpy()[:10_000]
    places = (n for n in range(7) if np.allclose(values.round(n), values, 1e-12, 0))
    return 10.0 ** -next(places, 7)


def could_be_counts(column: pd.Series) -> bool:
    """Say whether a column holds only whole numbers from 0 up."""
    return not (column < 0).any() and are_whole(column.dropna().to_numpy())


def _positive(column: pd.Series) -> Floats:
    values: Floats = column.where(column > 0).to_numpy()
    return values


def _stops_at(values: pd.Series, ceiling: int) -> bool:
    """Say whether many values come close to a ceiling, and next to none pass it."""
    lower, top = (values.between(low * ceiling, (low + 0.05) * ceiling, "right").sum() for low in (0.9, 0.95))
    return bool(top >= max(10, 0.05 * len(values), lower / 3, 15 * (values > ceiling).sum()))


def _quotient(rate: pd.Series, counts: pd.DataFrame, bases: pd.DataFrame) -> tuple[str, str, int] | None:
    """Find the two columns and the multiplier that give this one, up to its rounding, in nearly all rows."""
    step = last_digit(rate)
    # Large values say most, since rounding hides less of them. Sorting makes the rows' order irrelevant.
    rows = rate[rate >= 5 * step].sort_values().drop_duplicates().index
    if len(rows) < FEWEST_ROWS:
        return None
    rows = rows[np.unique(np.linspace(0, len(rows) - 1, ROWS_TRIED).astype(int))]
    counts, bases = (frame.drop(columns=rate.name, errors="ignore").loc[rows] for frame in (counts, bases))
    wanted = rate[rows].to_numpy()[:, None, None]
    quotients = counts.to_numpy()[:, :, None] / bases.where(bases > 0).to_numpy()[:, None, :]
    tried = np.maximum((~np.isnan(quotients)).sum(axis=0), max(FEWEST_ROWS, len(rows) // 2))
    kept = np.array(
        [
            (np.abs(k * quotients - wanted) <= 0.51 * step + 1e-4 * wanted).sum(axis=0) / tried
            for k in MULTIPLIERS
        ]
    )
    if not kept.size or kept.max() < NEARLY_ALL:
        return None
    multiplier, count, base = np.unravel_index(kept.argmax(), kept.shape)
    return counts.columns[count], bases.columns[base], MULTIPLIERS[multiplier]


def _per(column: pd.Series, base: Floats, per: str, roles: Roles) -> RateColumn:
    """Divide a column by `per`, unless it is a rate or an average already."""
    name, values = str(column.name), column.to_numpy()
    if heading_has(name, PERCENT):
        multiplier = 100 if column.quantile(NEARLY_ALL) > 1 else 1
        return RateColumn(values * base / multiplier, base, multiplier, None, per, True, True)
    if heading_has(name, RATE):
        # The rate is of whole things if some multiplier turns it back into whole numbers.
        for multiplier in reversed(MULTIPLIERS[1:]):
            counts, slack = values * base / multiplier, 0.51 * last_digit(column) * base / multiplier + 1e-6
            telling = (values > 0) & (slack < 0.2)
            whole = (np.abs(counts - counts.round()) <= slack)[telling]
            if len(whole) >= FEWEST_ROWS and whole.mean() >= NEARLY_ALL:
                return RateColumn(counts, base, multiplier, None, per, True, True)
        return RateColumn(values * base, base, 1, None, per, True, False)
    both = ~np.isnan(values * base)
    overall = np.abs(values[both]).sum() / max(base[both].sum(), 1e-300)
    multiplier = next((k for k in (1, 100, 1_000, 100_000) if k * overall >= 1), MULTIPLIERS[-1])
    return RateColumn(
        values, base, multiplier, name, per, False, could_be_counts(column) and not roles.is_money(name)
    )
