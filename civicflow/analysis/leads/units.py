"""Finds suspected unit errors: amounts that are out of place as written, and in place 1,000 times away.

All sizes here are common logarithms, so that such a factor is a step of 3.
"""

from collections.abc import Iterator
from functools import cache
from math import isnan

import numpy as np
import pandas as pd

from civicflow.analysis.leads.peers import FEWEST, Peers, bar
from civicflow.analysis.leads.records import PEERS, LeadRecords, amount
from civicflow.analysis.leads.result import UnitError
from civicflow.analysis.methods.arrays import Floats, Labels

STEP = 3
WHOLE_ROW = ""
"""This stands in for a column's name where most of a row's amounts are off together."""
DETACHED = 1.5
"""Unless it is declared as money, an amount is suspect only beyond a gap this wide in its column."""
LEAST_SPREAD = 0.15
NARROW = 0.2
"""Only in a column with less spread than this is a tiny amount, taken alone, out of place."""
FIT = 3
"""In the other unit, an amount must lie within so many spreads of its peers."""
OWN_TOLERANCE = 0.2
"""An amount must be this near a whole step from the entity's own: 630 to 1,580 times it."""
DOMINANCE = 10
"""Holding a column's whole total adds so much to a row's strength, since such errors do most harm."""


def find_unit_errors(records: LeadRecords) -> pd.DataFrame:
    """Return a sign for each suspected row, the strongest first: column, factor, against and strength."""
    numbers, money, levels, links = records.numbers, records.roles.money, records.levels, records.links
    amounts = [
        name
        for name in dict.fromkeys([*records.measures, *money])
        if not (records.is_count(name) or name in records.percentages or name in records.rates)
    ]
    sizes = {name: np.log10(np.where(numbers[name] == 0, np.nan, numbers[name].abs())) for name in amounts}
    offsets, signs = {}, []
    for name, size in sizes.items():
        offsets[name] = np.full(len(size), np.nan, np.float32)
        if len((peers := Peers(size, levels)).rows) >= FEWEST:
            offsets[name][peers.rows] = peers.values - peers.median
            found = _against_peers(peers, name)
            signs.append(found if money else _detached(found, size))
    if len(together := money or amounts) > 1:
        columns = np.column_stack([offsets.get(name, np.full(len(numbers), np.nan)) for name in together])
        signs.insert(0, _whole_rows(columns, levels[:1], declared=bool(money)))
    if len(money) > 1:
        signs.append(_beyond_all_money(numbers[money], levels[:1]))
    if len(links.order):
        trusted = links.without(pd.Index([row for sign in signs for row in sign.index], int))
        if not records.roles.income:
            # Of two periods alone, either may be the odd one. The list of changes has them, with a warning.
            trusted = trusted[np.bincount(links.entity[trusted])[links.entity[trusted]] > 2]
        signs += [_against_own(size, trusted, links.entity, name) for name, size in sizes.items()]
    found = pd.concat([_signs(np.zeros(0, int), WHOLE_ROW, np.zeros(0), np.zeros(0)), *signs])
    found = found.sort_values("strength", ascending=False, kind="stable")
    found["strength"] = found.groupby(level=0)["strength"].transform("sum")
    found = pd.concat([found[found["column"] == WHOLE_ROW], found])
    found = found[~found.index.duplicated()]
    shares = (numbers.iloc[found.index].abs() / numbers.abs().sum())[amounts].max(axis=1).astype(float)
    found["strength"] += DOMINANCE * shares
    return found.sort_values("strength", ascending=False, kind="stable")


def describe_unit_errors(signs: pd.DataFrame, records: LeadRecords) -> Iterator[UnitError]:
    numbers, names = records.numbers, records.names(signs.index)
    totals, has_negatives, cells = (
        numbers.sum(),
        (numbers < 0).any(),
        numbers.loc[signs.index].to_dict("index"),
    )

    @cache
    def sizes(column: str | None) -> Peers:
        """Return the peers among a column's amounts that are not zero, or among each row's largest."""
        size = numbers[records.roles.money].abs().max(axis=1) if column is None else numbers[column].abs()
        return Peers(size.where(size > 0).to_numpy(), records.levels[: 1 if column is None else None])

    for sign in signs.itertuples():
        off = f"{max(sign.factor, 1 / sign.factor):,.0f} times too {'large' if sign.factor > 1 else 'small'}"
        row = cells[sign.Index]
        column = sign.column or max(
            records.roles.money or records.measures,
            key=lambda name: 0 if isnan(row[name]) else abs(row[name]),
        )
        why = f"{column} is {amount(row[column])}, against "
        if sign.column == WHOLE_ROW:
            why = f"Most of its amounts may be {off}. The largest is {column}, {amount(row[column])}."
        elif sign.against == "own":
            other = int(sign.other)
            why += f"{amount(numbers.at[other, column])} in row {other + 1}, its own for another period."
        else:
            peers = sizes(None if sign.against == "largest" else column)
            at = peers.values.searchsorted(abs(row[column]))
            at += int(
                (peers.rows[at : peers.values.searchsorted(abs(row[column]), "right")] == sign.Index).argmax()
            )
            rows = f"{peers.count[at]:,} rows{PEERS[peers.level[at]]}"
            why += f"a median of {amount(peers.median[at])} "
            if sign.against == "largest":
                why += f"for a row's largest amount of money, in the {rows} that have one"
            else:
                why += f"in the {rows} where it is not zero"
            judged = records.roles.money if sign.against == "largest" else [column]
            why += " (minus signs ignored)." if any(has_negatives[name] for name in judged) else "."
        why += f" It may be {off}." * (sign.column != WHOLE_ROW)
        if 0.1 <= row[column] / (totals[column] or np.inf) <= 1:
            why += f" It is {np.floor(100 * row[column] / totals[column]):.0f}% of that column's total."
        yield UnitError(sign.Index + 1, names[sign.Index], why, sign.column or None, sign.factor)


def _detached(signs: pd.DataFrame, sizes: Floats) -> pd.DataFrame:
    """Keep the signs that a wide gap parts from the middle of their column. A long tail has no such gap."""
    if signs.empty:
        return signs
    rising = np.sort(sizes[~np.isnan(sizes)])
    gaps = rising[1:][np.diff(rising) >= DETACHED]
    middle = gaps.searchsorted(np.median(rising), "right")
    return signs[gaps.searchsorted(sizes[signs.index], "right") != middle]


def _against_peers(peers: Peers, column: str) -> pd.DataFrame:
    offset = peers.values - peers.median
    spread = np.maximum(peers.spread(np.subtract, offset), LEAST_SPREAD)
    distance = np.abs(offset) / spread
    # Weighed against one column's chance alone: to set a row aside in error harms nobody.
    suspect = (np.abs(offset) > np.maximum(STEP - FIT * spread, STEP - 1)) & (distance > bar(len(offset)))
    if column != WHOLE_ROW:
        suspect &= (offset > 0) | (spread < NARROW)
    return _signs(peers.rows[suspect], column, offset[suspect], distance[suspect])


def _whole_rows(offsets: Floats, levels: list[Labels], declared: bool) -> pd.DataFrame:
    """Find rows in which most amounts are off the same way, by the median of their offsets."""
    held = (~np.isnan(offsets)).sum(axis=1)
    middle = np.column_stack([(held - 1) // 2, held // 2]).clip(0)
    level = np.take_along_axis(np.sort(offsets, axis=1), middle, axis=1).mean(axis=1, dtype=float)
    peers = Peers(np.where(held > 1, level, np.nan), levels)
    if len(peers.rows) < FEWEST:
        return pd.DataFrame()
    signs = _against_peers(peers, WHOLE_ROW)
    signs = signs if declared else _detached(signs, np.where(held > 1, level, np.nan))
    rows = signs.index.to_numpy()
    agreeing = (offsets[rows] * np.sign(level[rows, None]) > STEP / 2).sum(axis=1)
    return signs[agreeing >= 2 / 3 * held[rows]]


def _beyond_all_money(money: pd.DataFrame, levels: list[Labels]) -> pd.DataFrame:
    """Find rows whose largest amount is off. That works even where a column is sparse or wild."""
    largest = np.fmax.reduce(np.abs(money.to_numpy()), axis=1)
    if len((peers := Peers(np.log10(np.where(largest > 0, largest, np.nan)), levels)).rows) < FEWEST:
        return pd.DataFrame()
    signs = _against_peers(peers, "largest").query("factor > 1")
    return signs.assign(column=money.iloc[signs.index].abs().idxmax(axis=1), against="largest")


def _against_own(size: Floats, order: Labels, entity: Labels, column: str) -> pd.DataFrame:
    """Find amounts a whole step from the entity's middle one. Of two such, the more ordinary counts."""
    rows = order[~np.isnan(size[order])]
    if not len(rows):
        return pd.DataFrame()
    sizes, entities = size[rows], entity[rows]
    ordinary, leaps = np.median(sizes), (np.abs(np.diff(sizes)) > STEP / 2) & (np.diff(entities) == 0)
    rows = rows[np.isin(entities, entities[1:][leaps], kind="table")]
    own, entities = pd.Series(size[rows]), entity[rows]
    middle = own.groupby(entities).transform("median")
    remoteness = (own - middle).abs() + 1e-6 * (own - ordinary).abs()
    other = rows[remoteness.groupby(entities).transform("idxmin").to_numpy(int)]
    usual = size[other]
    offset = size[rows] - usual
    miss = np.abs(offset - _steps(offset))
    # An all but empty account that fills up to an ordinary amount needs no error to explain it.
    suspect = (miss < OWN_TOLERANCE) & (np.maximum(size[rows], usual) >= ordinary)
    strength = FIT * (2 - miss / OWN_TOLERANCE)
    return _signs(rows[suspect], column, offset[suspect], strength[suspect]).assign(
        against="own", other=other[suspect]
    )


def _steps(offset: Floats) -> Floats:
    steps: Floats = np.copysign(STEP * np.abs(offset / STEP).round().clip(1), offset)
    return steps


def _signs(rows: Labels, column: str, offset: Floats, strength: Floats) -> pd.DataFrame:
    sign = {"column": column, "factor": 10 ** _steps(offset), "against": "peers"}
    return pd.DataFrame({**sign, "strength": strength}, rows)
