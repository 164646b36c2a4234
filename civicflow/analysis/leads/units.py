"""Suspected unit errors: amounts that are out of place as written, and in place a factor of 1,000 away.

All sizes here are common logarithms, so that such a factor is a step of 3.
"""

import numpy as np
import pandas as pd

from civicflow.analysis.leads.peers import FEWEST, Peers, bar
from civicflow.analysis.leads.roles import Links
from civicflow.analysis.methods.arrays import Floats, Labels

STEP = 3
WHOLE_ROW = ""
"""In place of a column's name, where most of a row's amounts are off together."""
COUNTS_BELOW = 20
"""Whole numbers with a median below this are counts, which have no unit to mistake."""
LEAST_SPREAD = 0.15
NARROW = 0.2
"""Only in a column with less spread than this is a tiny amount, taken alone, out of place."""
FIT = 3
"""In the other unit, an amount must lie within so many spreads of its peers."""
OWN_TOLERANCE = 0.2
"""How near to a whole step an amount must be from the entity's own: 630 to 1,580 times it."""
DOMINANCE = 10
"""What holding a column's whole total adds to a row's strength, in spreads: such errors do most harm."""


def find_unit_errors(
    numbers: pd.DataFrame, money: list[str], levels: list[Labels], links: Links
) -> pd.DataFrame:
    """A sign for each suspected row, strongest first: column, factor, usual, against and strength."""
    amounts = [name for name in numbers if name in money or not _is_count(numbers[name])]
    sizes = {name: np.log10(numbers[name].abs().where(numbers[name] != 0).to_numpy()) for name in amounts}
    offsets, signs = {}, []
    for name, size in sizes.items():
        offsets[name] = np.full(len(size), np.nan, np.float32)
        if len((peers := Peers(size, levels)).rows) >= FEWEST:
            offsets[name][peers.rows] = peers.values - peers.median
            signs.append(_against_peers(peers, name))
    if len(together := money or amounts) > 1:
        signs.insert(0, _whole_rows(np.column_stack([offsets[name] for name in together]), levels[:1]))
    if len(money) > 1:
        signs.append(_beyond_all_money(numbers[money], levels[:1]))
    if len(links.order):
        trusted = links.without(pd.Index([row for sign in signs for row in sign.index], int))
        signs += [_against_own(size, trusted, links.entity, name) for name, size in sizes.items()]
    found = pd.concat([_signs(np.zeros(0, int), WHOLE_ROW, np.zeros(0), np.zeros(0), np.zeros(0)), *signs])
    found = found.sort_values("strength", ascending=False, kind="stable")
    found["strength"] = found.groupby(level=0)["strength"].transform("sum")
    found = pd.concat([found[found["column"] == WHOLE_ROW], found])
    found = found[~found.index.duplicated()]
    shares = (numbers.iloc[found.index].abs() / numbers.abs().sum())[amounts].max(axis=1)
    found["strength"] += DOMINANCE * shares
    return found.sort_values("strength", ascending=False, kind="stable")


def _is_count(column: pd.Series) -> bool:
    held = column[column.abs() > 0].to_numpy()
    return not len(held) or bool((held == held.round()).all() and np.median(np.abs(held)) < COUNTS_BELOW)


def _against_peers(peers: Peers, column: str) -> pd.DataFrame:
    offset = peers.values - peers.median
    spread = np.maximum(peers.spread(np.subtract), LEAST_SPREAD)
    distance = np.abs(offset) / spread
    # Weighed against one column's chance alone: to set a row aside in error harms nobody.
    suspect = (np.abs(offset) > np.maximum(STEP - FIT * spread, STEP - 1)) & (distance > bar(len(offset)))
    if column != WHOLE_ROW:
        suspect &= (offset > 0) | (spread < NARROW)
    return _signs(peers.rows[suspect], column, offset[suspect], peers.median[suspect], distance[suspect])


def _whole_rows(offsets: Floats, levels: list[Labels]) -> pd.DataFrame:
    """A row's level is the median of its amounts' offsets, and most of them must be off the same way."""
    held = (~np.isnan(offsets)).sum(axis=1)
    middle = np.column_stack([(held - 1) // 2, held // 2]).clip(0)
    level = np.take_along_axis(np.sort(offsets, axis=1), middle, axis=1).mean(axis=1, dtype=float)
    peers = Peers(np.where(held > 1, level, np.nan), levels)
    if len(peers.rows) < FEWEST:
        return pd.DataFrame()
    signs = _against_peers(peers, WHOLE_ROW)
    rows = signs.index.to_numpy()
    agreeing = (offsets[rows] * np.sign(level[rows, None]) > STEP / 2).sum(axis=1)
    return signs[agreeing >= 2 / 3 * held[rows]]


def _beyond_all_money(money: pd.DataFrame, levels: list[Labels]) -> pd.DataFrame:
    """Money shares a unit, so a row's largest amount can be judged even in a sparse or wild column."""
    largest = np.fmax.reduce(np.abs(money.to_numpy()), axis=1)
    if len((peers := Peers(np.log10(np.where(largest > 0, largest, np.nan)), levels)).rows) < FEWEST:
        return pd.DataFrame()
    signs = _against_peers(peers, "largest").query("factor > 1")
    return signs.assign(column=money.iloc[signs.index].abs().idxmax(axis=1), against="largest")


def _against_own(size: Floats, order: Labels, entity: Labels, column: str) -> pd.DataFrame:
    """Amounts a whole step from the entity's middle one. Of two in the middle, the more ordinary counts."""
    rows = order[~np.isnan(size[order])]
    if not len(rows):
        return pd.DataFrame()
    ordinary = np.median(size[rows])
    leaps = (np.abs(np.diff(size[rows])) > STEP / 2) & (np.diff(entity[rows]) == 0)
    rows = rows[np.isin(entity[rows], entity[rows[1:][leaps]])]
    own, entities = pd.Series(size[rows]), entity[rows]
    middle = own.groupby(entities).transform("median")
    remoteness = (own - middle).abs() + 1e-6 * (own - ordinary).abs()
    usual = own.to_numpy()[remoteness.groupby(entities).transform("idxmin").to_numpy(int)]
    offset = size[rows] - usual
    miss = np.abs(offset - _steps(offset))
    # An all but empty account that fills up to an ordinary amount needs no error to explain it.
    suspect = (miss < OWN_TOLERANCE) & (np.maximum(size[rows], usual) >= ordinary)
    strength = FIT * (2 - miss / OWN_TOLERANCE)
    return _signs(rows[suspect], column, offset[suspect], usual[suspect], strength[suspect]).assign(
        against="own"
    )


def _steps(offset: Floats) -> Floats:
    steps: Floats = np.copysign(STEP * np.abs(offset / STEP).round().clip(1), offset)
    return steps


def _signs(rows: Labels, column: str, offset: Floats, usual: Floats, strength: Floats) -> pd.DataFrame:
    sign = {"column": column, "factor": 10 ** _steps(offset), "usual": 10**usual, "against": "peers"}
    return pd.DataFrame({**sign, "strength": strength}, rows)
