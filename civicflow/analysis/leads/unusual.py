"""Ranks rows by how far a value lies from its peers', or from what a closely related column suggests."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.columns import are_whole
from civicflow.analysis.leads.measures import RateColumn
from civicflow.analysis.leads.peers import (
    COMMON_ZEROS,
    FEWEST,
    Deviation,
    Peers,
    bar,
    by_size,
    share_angle,
    spreads,
)
from civicflow.analysis.leads.records import PEERS, LeadRecords, amount, times
from civicflow.analysis.leads.result import WEAK_AT_MOST, Reason, Unusual
from civicflow.analysis.methods.arrays import Floats, Labels

NOTABLE = 3
"""A deviate beyond this adds to a row's score, and its column is named."""
MOST_NAMED = 3
DWARFING, LEAST_SHARE = 100, 0.02
"""In a long tail chance explains almost anything. A value is still a lead if it is so many times its peers'
median, and such a share of its column's total."""
SAME_AS_SIZE = 0.9
"""A column that correlates so closely with the base of a rate only measures size."""
TIED_SPREAD = 0.2
"""Where nearly all values are equal, this share of their median stands in for their spread."""
LEAST_CORRELATION, FEWEST_PAIRS, LEAST_RESIDUAL = 0.5, 30, 0.2
LEAST_RATE_SPREAD = 0.02
FACTS = ["column", "value", "deviate", "median", "peers", "level", "beside", "dwarfs", "no_zeros", "unsigned"]


@dataclass(frozen=True)
class PeerStanding:
    rows: pd.DataFrame
    """This has a line for each row, blank if it was not compared. `deviate` is its largest, raised by its
    other notable ones; `score` is 1 or more for a lead; and `column` is where it lies furthest out."""
    notable: pd.DataFrame
    """This has the FACTS of each notable value under its row, the strongest first."""
    bar: float
    too_few: list[str]
    """These columns have too few values to compare."""


def find_unusual(records: LeadRecords, set_aside: pd.Index, top: int) -> PeerStanding:
    """Score every row by its values' distances from their peers', and from what related columns suggest."""
    numbers, names = records.numbers, records.measures
    columns = [_against_peers(records, name, set_aside, top) for name in names]
    deviates = np.array([own for own, _ in columns], np.float32).reshape(len(names), len(numbers)).T
    found = [facts for _, facts in columns if facts is not None]
    too_few = [name for name, (_, facts) in zip(names, columns, strict=True) if facts is None]

    comparisons = int((~np.isnan(deviates)).sum())
    largest = np.fmax.reduce(np.abs(deviates), axis=1).astype(float)
    furthest = np.fmax(np.abs(deviates), 0).argmax(axis=1)
    deviates[:, [name in records.rates for name in names]] = np.nan
    for place, partner, rows, deviate in _against_partners(deviates):
        comparisons += len(rows)
        largest[rows] = np.maximum(largest[rows], np.abs(deviate))
        kept = _worth_keeping(deviate, top)
        pair = {"column": names[place], "deviate": deviate[kept], "beside": names[partner], "dwarfs": 0.0}
        value = numbers[names[place]].to_numpy()[rows[kept]]
        found.append(pd.DataFrame({**pair, "value": value}, rows[kept]))

    height = max(bar(comparisons), NOTABLE)
    notable = pd.concat(found or [pd.DataFrame()]).reindex(columns=FACTS)
    notable["score"] = np.maximum(notable["deviate"].abs() / height, notable["dwarfs"])
    notable = notable.sort_values("score", ascending=False, kind="stable")
    beyond = notable["deviate"].abs() > NOTABLE
    distinct = notable["deviate"][beyond & ~notable.set_index("column", append=True).index.duplicated()]
    further = (distinct**2 - NOTABLE**2)[distinct.index.duplicated()].groupby(level=0).sum()
    notable = notable[beyond | (notable["dwarfs"] > 0) | ~notable.index.duplicated()]

    deviate, score = largest.copy(), (largest / height).clip(max=WEAK_AT_MOST)
    deviate[further.index] = np.sqrt(largest[further.index] ** 2 + further)
    score = np.where(largest > height, deviate / height, score)
    np.fmax.at(score, notable.index.to_numpy(int), notable["dwarfs"].to_numpy(float))
    first = notable["column"][~notable.index.duplicated()]
    furthest[first.index] = pd.Index(names).get_indexer(first)
    column = pd.array(names, "str").take(np.where(np.isnan(largest), -1, furthest), allow_fill=True)
    return PeerStanding(
        pd.DataFrame({"deviate": deviate, "score": score, "column": column}), notable, height, too_few
    )


def _against_peers(
    records: LeadRecords, name: str, set_aside: pd.Index, top: int
) -> tuple[NDArray[np.float32], pd.DataFrame | None]:
    """Return each row's deviate in one column, and the facts of the notable ones, if it has enough values."""
    numbers, roles, rate = records.numbers, records.roles, records.rates.get(name)
    values = (rate.values if rate else numbers[name].to_numpy()).copy()
    values[set_aside] = np.nan
    # Among payments a credit is ordinary, and is only as odd as a charge of its size.
    credits = int((values < 0).sum())
    unsigned = not roles.money and not rate and roles.is_money(name) and 1 < credits < len(values) / 4
    values = np.abs(values) if unsigned else values
    no_zeros = not rate and (values == 0).sum() >= COMMON_ZEROS * (~np.isnan(values)).sum()
    if no_zeros:
        values[values == 0] = np.nan
    deviates = np.full(len(values), np.nan, np.float32)
    if len((peers := Peers(values, records.levels)).rows) < FEWEST:
        return deviates, None
    deviate, usual = _rate_deviates(peers, rate) if rate else (_deviates(peers), peers.median)
    deviates[peers.rows], dwarfs = deviate, np.zeros(len(deviate))
    if _is_judged_by_size(records, name) and (total := numbers[name].sum()) > 0:
        large = (peers.values >= LEAST_SHARE * total) & (usual > 0) & (peers.values >= DWARFING * usual)
        dwarfs[large] = np.log(peers.values[large] / usual[large]) / np.log(DWARFING)
    kept = _worth_keeping(deviate, top) | (dwarfs > 0)
    facts = {"deviate": deviate, "median": usual, "peers": peers.count, "level": peers.level}
    facts = {fact: array[kept] for fact, array in (facts | {"value": peers.values, "dwarfs": dwarfs}).items()}
    return deviates, pd.DataFrame(
        {"column": name, "no_zeros": no_zeros, "unsigned": unsigned, **facts}, peers.rows[kept]
    )


def _is_judged_by_size(records: LeadRecords, name: str) -> bool:
    """Say whether sheer size makes a lead. It is no news over time, or where a rate allows for it."""
    if records.roles.money or len(records.links.order) or name in records.rates:
        return False
    sizes = {
        own for rate in records.rates.values() if rate.is_count for own in (rate.count_name, rate.base_name)
    }
    return not any(
        records.numbers[name].corr(records.numbers[size]) > SAME_AS_SIZE for size in filter(None, sizes)
    )


def describe_unusual(
    rows: pd.Index, standing: PeerStanding, records: LeadRecords, set_aside: pd.Index
) -> Iterator[Unusual]:
    """Put these rows into words. Each figure says which rows it is from, so that a reader can check it."""
    numbers, names = records.numbers, records.names(rows)
    totals, lost = numbers.sum(), numbers.loc[set_aside].notna().any()
    reasons: dict[int, list[tuple[Reason, str]]] = {row: [] for row in rows}
    for cell in standing.notable[standing.notable.index.isin(rows)].itertuples():
        row, column = cell.Index, cell.column
        words = f"{column} is {amount(numbers.at[row, column])}"
        if isinstance(cell.beside, str):
            said = [(each.column, each.beside) for each, _ in reasons[row]]
            if (cell.beside, column) in said or (column, None) in said:
                continue
            way, other = "high" if cell.deviate > 0 else "low", amount(numbers.at[row, cell.beside])
            words += f", {way} for a row whose {cell.beside} is {other}."
            reasons[row].append((Reason(column, cell.value, cell.deviate, None, None, cell.beside), words))
            continue
        peers = f"{cell.peers:,.0f} rows{PEERS[int(cell.level)]}"
        if rate := records.rates.get(column):
            words += f" where {rate.base_name} is {amount(rate.base[row])}"
            if not rate.given:
                words += f", which makes {amount(cell.value)} {rate.unit}"
            elif rate.count_name:
                words += f" and {rate.count_name} is {amount(rate.count[row])}"
            words += f", against {amount(cell.median)} over {peers} taken together"
        else:
            words += f", against a median of {amount(cell.median)} in {peers}"
            words += " where it is not zero" * cell.no_zeros + ", minus signs ignored" * cell.unsigned
        words += ", suspected unit errors aside" * bool(lost[column])
        words += " (too few in its own group)." if records.roles.group and cell.level < 2 else "."
        value = cell.value if rate else numbers.at[row, column]
        if cell.dwarfs:
            words += f" That is {times(cell.value / cell.median)} as large"
            share = numbers.at[row, column] / totals[column]
            words += f", and {np.floor(100 * share):.0f}% of the column's total." if 0 < share <= 1 else "."
        reasons[row].append((Reason(column, value, cell.deviate, cell.median, int(cell.peers), None), words))
    for row, found in reasons.items():
        why = " ".join(words for _, words in found[:MOST_NAMED])
        if found:
            yield Unusual(
                row + 1, names[row], why, standing.rows.at[row, "deviate"], [each for each, _ in found]
            )


def _worth_keeping(deviate: Floats, top: int) -> NDArray[np.bool_]:
    """Mark the notable values, and the furthest few whatever their distance."""
    size = np.abs(deviate)
    kept: NDArray[np.bool_] = size >= min(
        NOTABLE, np.partition(size, place := max(len(size) - top, 0))[place]
    )
    return kept


def _rate_deviates(peers: Peers, rate: RateColumn) -> tuple[Floats, Floats]:
    """Return each rate's deviate, and the rate of its peers taken together.

    A rate is judged among rows with about its base. For a count, it must also be beyond what chance alone
    would give on that base (the signed root of the Poisson or binomial deviance).
    """
    count, base = rate.count[peers.rows], rate.base[peers.rows]
    usual = peers.total(rate.count) / peers.total(rate.base)
    if not rate.is_count:
        scale = np.maximum(np.abs(usual) / 4, 1e-300)
        steps = np.arcsinh(count / base / scale) - np.arcsinh(usual / scale)
        return by_size(steps, base, LEAST_RATE_SPREAD), rate.multiplier * usual
    expected, count = np.maximum(usual * base, 1e-9), count.clip(0)
    deviance = _deviance(count, expected)
    if rate.is_share:
        steps = share_angle(count / base) - share_angle(usual)
        deviance += _deviance((base - count).clip(0), np.maximum(base - expected, 1e-9))
    else:
        steps = np.sqrt(count / expected) - 1
    size = np.minimum(np.abs(by_size(steps, base, LEAST_RATE_SPREAD)), np.sqrt(deviance.clip(0)))
    return np.sign(steps) * size, rate.multiplier * usual


def _deviance(count: Floats, expected: Floats) -> Floats:
    deviance: Floats = 2 * (count * np.log(np.maximum(count, 1e-300) / expected) - count + expected)
    return deviance


def _deviates(peers: Peers) -> Floats:
    deviation, values, median = _scale(peers), peers.values, peers.median
    deviations = deviation(values, median)
    spread = peers.spread(deviation, deviations)
    if not (spread > 0).all():
        tied = np.where(median == 0, np.abs(values).mean(), np.abs(median)) * TIED_SPREAD
        spread = np.where(spread > 0, spread, deviation(median + tied, median))
    if are_whole(values):  # One more than the usual count is never news.
        spread = np.maximum(spread, deviation(median + 1, median) * 2 / 3)
    return peers.as_normal(deviations / spread)


def _scale(peers: Peers) -> Deviation:
    """Choose ratios for amounts, differences for what is symmetric, and a blend for two long tails."""
    values = peers.values
    if (peers.median > 0).all() and (values < 0).mean() < 0.1:
        low, high = np.quantile(np.sort(values / peers.median), [0.1, 0.9])
        symmetric = len(values) >= FEWEST_PAIRS and high - 1 <= min(1.15 * (1 - low), 1)
        return np.subtract if symmetric else _as_ratio
    usual, large = np.quantile(np.abs(values[values != 0]), [0.5, 0.9])
    return np.subtract if large < 3.5 * usual else lambda value, median: np.arcsinh((value - median) / usual)


def _as_ratio(value: Floats, median: Floats) -> Floats:
    """Take the logarithm above the median. Below it, a tiny amount is hardly odder than a small one."""
    ratio = value / median
    deviation: Floats = np.log(ratio.clip(1)) + ratio.clip(0, 1) - 1 - np.log1p(-ratio.clip(None, 0))
    return deviation


def _against_partners(deviates: NDArray[np.float32]) -> Iterator[tuple[int, int, Labels, Floats]]:
    """Yield each column's residuals on its most closely related one, in rows where that is ordinary."""
    known = (~np.isnan(deviates)).astype(np.float32)
    clipped = np.nan_to_num(deviates.clip(-NOTABLE, NOTABLE))
    # einsum sums in one fixed order, whatever the number of threads.
    pairs, products, squares = (
        np.einsum("ij,ik->jk", a, b).astype(float)
        for a, b in ((known, known), (clipped, clipped), (clipped**2, known))
    )
    closeness = np.abs(products) / np.sqrt(squares * squares.T + 1e-9) * (pairs >= FEWEST_PAIRS)
    np.fill_diagonal(closeness, 0)
    for place, partner in enumerate(closeness.argmax(axis=1)):
        if closeness[place, partner] < LEAST_CORRELATION:
            continue
        rows = np.flatnonzero((known[:, place] > 0) & (np.abs(deviates[:, partner]) < NOTABLE))
        slope = products[place, partner] / squares[partner, place]
        peers = Peers(
            deviates[rows, place] - slope * deviates[rows, partner], [np.zeros(len(rows), np.int64)]
        )
        residuals = peers.values - peers.median
        spread = max(spreads(residuals).max(), LEAST_RESIDUAL)
        yield place, int(partner), rows[peers.rows], peers.as_normal(residuals / spread)
