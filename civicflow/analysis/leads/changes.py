"""Ranks each entity's changes from one period to the next, against its own past and everyone's changes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civicflow.analysis.leads.peers import COMMON_ZEROS, FEWEST, bar, by_size, share_angle
from civicflow.analysis.leads.records import Hit, LeadRecords, amount, times
from civicflow.analysis.leads.result import WEAK_AT_MOST, ChangeOverview
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.words import listed

PAST = 5
"""An entity's usual level is the median of so many earlier periods, at most."""
OWN_WEIGHT = 6
"""Everyone's spread counts as so many changes, when it is averaged with that of an entity's own."""
LEAST_SPREAD = 0.05
"""However steady a column is, changes of this share are taken as ordinary, so that a trifle is no lead."""
TENFOLD = 10
BEYOND_OTHERS, BEYOND_CHANCE = 3.5, 6
"""A count that doubles is a lead, in a table of any size, once it is so many spreads beyond both."""
WEALTH = ""
"""This stands in for a column's name where the assets are judged together."""


@dataclass(frozen=True)
class _Series:
    """This is one measure in the linked rows, in their order."""

    values: Floats
    kind: str
    """This is `count`, `share`, `percent` or `amount`. Each has its own way to measure a change."""
    base: Floats


def find_changes(
    records: LeadRecords, set_aside: pd.Index, top: int
) -> tuple[list[Hit], pd.DataFrame | None, ChangeOverview | None]:
    """Return the hits, each linked row's largest change, and an account of the leading measure."""
    roles, rows = records.roles, records.links.without(set_aside)
    names = [name for name in records.measures if name not in roles.money] + [WEALTH] * bool(roles.assets)
    found = [_compare(records, rows, name) for name in names or roles.money]
    if not (found := [pairs for pairs in found if len(pairs)]):
        return [], None, None
    pairs = pd.concat(found)
    pairs["column"] = pairs["column"].astype("category")
    pairs["score"] = pairs["deviate"].abs() / max(bar(len(pairs)), 3)
    # Where fortunes commonly multiply, chance explains almost anything. A tenfold rise is still worth a call.
    wealth = pairs["column"] == WEALTH
    pairs["score"] = pairs["score"].mask(wealth, np.maximum(pairs["score"], pairs["digits"]))
    pairs["score"] = np.maximum(pairs["score"], pairs["surge"])
    # Some leads are usually dull, and rank lower. A zero has often just gone unreported, and so has part of a
    # count that falls. The base of a rate is context for the rate.
    bases = {rate.base_name for rate in records.rates.values()}
    dull = pairs["before"].eq(0) | pairs["after"].eq(0) | pairs["column"].isin(bases)
    beyond = (pairs["score"] - 1).clip(0)
    pairs["score"] -= np.select(
        [dull, pairs["count_falls"]], [beyond - 0.1 * beyond / (1 + beyond), beyond / 2], 0
    )
    pairs = pairs.rename_axis("row")
    if len(found) > 1:
        pairs = pairs.sort_values("score", ascending=False, kind="stable")
    largest = pairs[~pairs.index.duplicated()].sort_index()
    shown = largest.nlargest(int((largest["score"] >= 1).sum()) + top, "score")
    column = shown["column"].iloc[0]
    own = pairs[pairs["column"] == column]
    tenfold = int(((own["before"] > 0) & (own["after"] >= TENFOLD * own["before"])).sum())
    is_money = column == WEALTH or roles.is_money(column)
    points = own[["before", "after", "score"]].reset_index()
    movement = ChangeOverview(
        _title(records, column), len(own), tenfold if is_money else None, points.assign(row=points["row"] + 1)
    )
    titles = pd.array([_title(records, name) for name in pairs["column"].cat.categories], "str")
    lines = largest[["earlier", "score", "before", "after"]].assign(
        title=titles.take(largest["column"].cat.codes)
    )
    return list(_hits(records, shown[shown["score"] > 0])), lines, movement


def _title(records: LeadRecords, column: str) -> str:
    if column == WEALTH:
        return records.roles.assets[0] if len(records.roles.assets) == 1 else "the sum of the assets"
    rate = records.rates.get(column)
    return f"{column} {rate.unit} of {rate.base_name}" if rate and not rate.given else column


def _compare(records: LeadRecords, rows: Labels, name: str) -> pd.DataFrame:
    """Return a line for each row that follows another of its entity, with the change as a normal deviate."""
    series = _series(records, rows, name)
    held = ~np.isnan(series.values * series.base)
    rows, values, base = rows[held], series.values[held], series.base[held]
    entity, periods = records.links.entity[rows], records.periods.to_numpy()[rows]
    later = np.flatnonzero(np.diff(entity) == 0) + 1
    earlier = later - 1
    before, after = values[earlier], values[later]
    judged, usual = after, _usual(values, entity)[earlier]
    if name == WEALTH:
        before, after, borrowed = _wealth(records, rows[earlier], rows[later])
        judged, usual = after - borrowed, np.where(usual == values[earlier], before, usual)
    usable = ~np.isnan(before + after)
    if series.kind == "amount" and np.sum(values == 0) >= COMMON_ZEROS * len(values):
        usable &= (before != 0) & (after != 0)  # Here zero means "none", which is no measure of size.
    if usable.sum() < FEWEST:
        return pd.DataFrame()
    later, earlier = later[usable], earlier[usable]
    before, after, judged, usual = (array[usable] for array in (before, after, judged, usual))

    bases = base[earlier], base[later]
    step, size, by_chance = _distance(series.kind, values, before, judged, *bases)
    from_usual = _distance(series.kind, values, usual, judged, *bases)[0]
    spans = pd.DataFrame({"step": step, "from": periods[earlier], "to": periods[later]}).groupby(
        ["from", "to"]
    )
    common = spans["step"].transform("median").where(spans["step"].transform("size") >= FEWEST)
    common = common.fillna(np.median(step)).to_numpy()
    levels = _distance(series.kind, values, np.full(len(after), np.median(after)), after, *bases)[0]
    least = np.clip(np.quantile(np.abs(levels), 0.68) / 4, LEAST_SPREAD / 5, LEAST_SPREAD)
    # Over a longer gap than is usual, more can change without being sudden.
    gaps = periods[later] - periods[earlier]
    deviate = by_size((step - common) / np.sqrt((gaps / np.median(gaps)).clip(1)), size, least)

    # A change counts only as far as it also leaves the entity's usual level: a return to normal is no news.
    with np.errstate(divide="ignore", invalid="ignore"):
        kept = np.nan_to_num(((from_usual - common) / (step - common)).clip(0, 1)) * (deviate * step > 0)
    squares = pd.Series(np.minimum(deviate**2, 25)).groupby(entity[later])
    past = squares.cumsum().to_numpy() - np.minimum(deviate**2, 25)
    restless = np.maximum((OWN_WEIGHT + past) / (OWN_WEIGHT + squares.cumcount().to_numpy()), 1)
    deviate = np.sign(deviate) * np.minimum(np.abs(deviate) * kept / np.sqrt(restless), by_chance)
    if name == WEALTH:
        deviate = deviate.clip(0)
    doublings = (np.minimum(step, from_usual) - common) / np.log(2)
    surge = np.minimum.reduce([doublings, deviate / BEYOND_OTHERS, by_chance / BEYOND_CHANCE])
    digits = np.minimum(step, from_usual) / np.log(TENFOLD) * (before > 0)
    if name == WEALTH:
        tenfold = (before > 0) & (judged >= TENFOLD * np.maximum(before, usual))
        digits = np.where(tenfold, np.maximum(digits, 1), np.minimum(digits, WEAK_AT_MOST))
    return pd.DataFrame(
        {
            "column": name,
            "earlier": rows[earlier],
            "before": before,
            "after": after,
            "deviate": deviate,
            "digits": digits,
            "surge": surge.clip(0) * (series.kind == "count"),
            "count_falls": (after < before) & (series.kind == "count"),
        },
        rows[later],
    )


def _series(records: LeadRecords, rows: Labels, name: str) -> _Series:
    if rate := records.rates.get(name):
        kind = "share" if rate.is_share else "count" if rate.is_count else "amount"
        values = records.numbers[name].to_numpy() if rate.given else rate.values
        return _Series(values[rows], kind, rate.base[rows] / (rate.multiplier if kind == "count" else 1))
    ones = np.ones(len(rows))
    if name == WEALTH:
        return _Series(
            records.numbers[records.roles.assets].sum(axis=1, min_count=1).to_numpy()[rows], "amount", ones
        )
    kind = "percent" if name in records.percentages else "count" if records.is_count(name) else "amount"
    return _Series(records.numbers[name].to_numpy()[rows], kind, ones)


def _usual(values: Floats, entity: Labels) -> Floats:
    """Return the median of each row's value and its entity's few before it."""
    past = np.full((PAST, len(values)), np.nan)
    for back in range(min(PAST, len(values))):
        same = entity[back:] == entity[: len(values) - back]
        past[back, back:] = np.where(same, values[: len(values) - back], np.nan)
    held = (~np.isnan(past)).sum(axis=0)
    middle = np.take_along_axis(np.sort(past, axis=0), np.array([(held - 1) // 2, held // 2]), axis=0)
    usual: Floats = middle.mean(axis=0)
    return usual


def _wealth(records: LeadRecords, earlier: Labels, later: Labels) -> tuple[Floats, Floats, Floats]:
    """Return the assets that both rows give, before and after, and how much more is owed."""
    assets, debts = (
        records.numbers[names].to_numpy() for names in (records.roles.assets, records.roles.debts)
    )
    shared = ~np.isnan(assets[earlier] + assets[later])
    before, after = (
        np.where(shared.any(axis=1), assets[rows].sum(axis=1, where=shared), np.nan)
        for rows in (earlier, later)
    )
    return before, after, np.nansum(debts[later] - debts[earlier], axis=1).clip(0)


def _distance(
    kind: str, values: Floats, before: Floats, after: Floats, old_base: Floats, base: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each change on an even scale, the size that sets its spread, and its deviate by chance."""
    endless = np.full(len(after), np.inf)
    if kind == "count":
        # Both rates are applied to one base, so that a growing population is no change.
        common = 2 / (1 / old_base + 1 / base)
        old, new = before.clip(0) * common, after.clip(0) * common
        cushion = np.sqrt(old + new) + 1
        by_chance = np.sqrt(2) * np.abs(np.sqrt(new + 0.375) - np.sqrt(old + 0.375))
        return np.log((new + cushion) / (old + cushion)), old + new, by_chance
    if kind in ("share", "percent"):
        whole = 1 if np.quantile(values, 0.9) <= 1 else 100
        step = share_angle(after / whole) - share_angle(before / whole)
        error = np.sqrt(1 / old_base + 1 / base)
        return step, -error, np.abs(step) / error if kind == "share" else endless
    sizes = np.abs(values[values != 0])
    # Amounts change by ratios, down to a floor. Where many are negative, small ones change by differences.
    floor = np.quantile(sizes, 0.5 if np.mean(values < 0) > 0.05 else 0.01) if len(sizes) else 1
    return np.arcsinh(after / floor) - np.arcsinh(before / floor), base, endless


def _hits(records: LeadRecords, pairs: pd.DataFrame) -> Iterator[Hit]:
    roles, numbers = records.roles, records.numbers
    periods = (
        records.cells[roles.period][np.union1d(pairs.index, pairs["earlier"])]
        .astype("str")
        .str.removesuffix(".0")
        .str.removesuffix(" 00:00:00")
    )
    for pair in pairs.itertuples():
        rows, rate = (pair.earlier, pair.Index), records.rates.get(pair.column)
        old, new = (
            f"{amount(value)} in {periods[row]}"
            for value, row in zip((pair.before, pair.after), rows, strict=True)
        )

        def went(name: str, rows: tuple[int, int] = rows) -> str:
            return "{} went from {} to {}".format(name, *(amount(numbers.at[row, name]) for row in rows))

        def given(names: list[str], rows: tuple[int, int] = rows) -> list[str]:
            return [name for name in names if not np.isnan([numbers.at[row, name] for row in rows]).any()]

        subject, besides = _title(records, pair.column), []
        if pair.column == WEALTH:
            assets = given(roles.assets)
            subject = assets[0] if len(assets) == 1 else f"The sum of {listed(assets, 30)}"
            besides = [name for name in given(roles.debts) if numbers[name].iloc[list(rows)].any()]
        elif rate:
            besides = given(list(filter(None, [rate.count_name, rate.base_name])))
        why = f"{subject} went from {old} to {new}"
        ratio = pair.after / pair.before if pair.before > 0 else 0
        why += f", {times(ratio)} as much." if ratio >= 2 else "."
        if besides:
            why += f" Meanwhile {listed(map(went, besides), 30)}."
        question = "What happened between the two, or did the way of counting change?"
        if pair.column == WEALTH:
            question = "What explains the rise: a sale, an inheritance, a new valuation or a slip?"
        if 0 in (pair.before, pair.after):
            question = "Is the zero true, or was nothing reported?"
        elif max(ratio, 1 / (ratio or 1)) >= 300:
            question = f"Are both in the same unit? If so: {question[0].lower()}{question[1:]}"
        yield Hit(pair.Index, pair.score, why, question, earlier=(pair.earlier,))
