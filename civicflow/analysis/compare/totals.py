"""Finds the rows that sum up others, such as `All causes` or a state among its counties."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.names import heading_has
from civicflow.errors import InputError
from civicflow.tables.columns import column_type
from civicflow.tables.totals import TOTAL_WORDS, WHOLE

TOTAL = re.compile(rf"(?i)(?:grand |sub-? ?)?(?:{TOTAL_WORDS}|all|overall|both sexes|\w+[- ]?wide):?")
WORLD, USA = re.compile("(?i:world|global)"), re.compile(r"(?i:united states|u\.?s\.?a?\.?)")
MAY_BE_TOTAL = re.compile("|".join([TOTAL.pattern, WHOLE.pattern, WORLD.pattern, USA.pattern, "both"]))
COUNTRY_HEADING = re.compile(r"\b(countr(y|ies)|nations?|econom(y|ies)|iso|continents?)\b")
PLACE = re.compile(
    r"(?i)africa|asia|europe|oceania|(north|south) america|afghanistan|albania|algeria|argentina|australia"
    r"|austria|bangladesh|belgium|brazil|canada|chile|china|colombia|denmark|egypt|ethiopia|finland|france"
    r"|germany|ghana|greece|india|indonesia|iran|ireland|italy|japan|kenya|mexico|netherlands|nigeria|norway"
    r"|pakistan|peru|philippines|poland|portugal|russia|saudi arabia|south (africa|korea)|spain|sweden"
    r"|switzerland|thailand|turkey|ukraine|united (kingdom|states)|vietnam|uk|usa|bra|chn|deu|fra|gbr|ind|jpn"
)
"""A list of countries or continents is known by having several of these."""
MOST_LEVELS, MANY_GROUPS, SEVERAL_PLACES = 4, 10, 5


@dataclass(frozen=True)
class TotalRows:
    column: str
    label: str
    rows: int


def find_totals(
    rows: pd.DataFrame, by: list[str], value: Floats, per: Floats | None, *, adds_up: bool
) -> tuple[NDArray[np.bool_], list[TotalRows]]:
    """Return which rows are totals. `rows` holds the columns that could mark them.

    The largest value is a total if any is, so only the rows that share a cell with it are added up.
    """
    totals, found = np.zeros(len(rows), bool), list[TotalRows]()
    if not adds_up:
        for name in by:
            labels = [
                label
                for label in rows[name].dropna().unique()
                if TOTAL.fullmatch(str(label))
                or (WORLD.fullmatch(str(label)) and _holds_countries(rows[name]))
            ]
            found += [TotalRows(name, label, int((rows[name] == label).sum())) for label in labels]
            totals |= rows[name].isin(labels).to_numpy()
        return totals, found
    amounts, has_gaps = np.nan_to_num(value), bool(np.isnan(value).any())
    bases = None if per is None else np.nan_to_num(per)
    for _ in range(MOST_LEVELS):
        largest = int(amounts.argmax())
        # A total stands in any column, but is best named by one of those that are compared.
        for name in sorted(rows, key=lambda name: (name not in by, column_type(rows[name]) != "text")):
            if pd.isna(label := rows[name].iloc[largest]):
                continue
            alike = (rows[name] == label).to_numpy(bool, na_value=False) & ~totals
            others = len(rows) - int(totals.sum()) - (count := int(alike.sum()))
            # Among firms or a newspaper's sections, World and Global say no more than any other name.
            telling = "" if WORLD.fullmatch(str(label)) and not _holds_countries(rows[name]) else str(label)
            if others >= 2 * count and _sums_up(telling, name in by, alike, amounts, bases, has_gaps):
                found.append(TotalRows(name, str(label), count))
                totals, amounts = totals | alike, np.where(alike, 0, amounts)
                bases = None if bases is None else np.where(alike, 0, bases)
                break
        else:
            break
    return totals, found


def _holds_countries(cells: pd.Series) -> bool:
    labels = cells.dropna().unique()
    places = sum(bool(PLACE.fullmatch(str(label).strip())) for label in labels)
    return heading_has(cells.name, COUNTRY_HEADING) or places >= min(SEVERAL_PLACES, len(labels) / 2)


def _sums_up(
    label: str,
    compared: bool,
    alike: NDArray[np.bool_],
    amounts: Floats,
    bases: Floats | None,
    has_gaps: bool,
) -> bool:
    """Say whether these rows are the sum of the rest. The less their label says, the closer it must be."""
    own, rest = _split(amounts, alike)
    if own <= 0 or rest <= 0:
        return False
    if MAY_BE_TOTAL.fullmatch(label):
        if any(abs(own * levels / rest - 1) < 0.02 / levels**2 for levels in (1, 2, 3)):
            return True
        is_total = bool(TOTAL.fullmatch(label))
        if own > rest and ((has_gaps and own < 1.25 * rest) or (is_total and (has_gaps or compared))):
            return True
        # The other rows may be only the largest places. But one country can outweigh all the others.
        if compared and np.count_nonzero(amounts) > MANY_GROUPS * alike.sum() and not USA.fullmatch(label):
            if own > rest * (1 if WORLD.fullmatch(label) else 1.5):
                return True
            if WORLD.fullmatch(label):
                raise InputError(
                    f"The other rows add up to {rest / own:.1f} times as much as {label!r}, so some of them "
                    "are sums too, such as regions. Keep only the countries, by a filter or join in a study."
                )
    if bases is not None and np.isclose(*_split(bases, alike), rtol=1e-4):
        return abs(own / rest - 1) < 1e-3 and np.count_nonzero(bases) > 4 * alike.sum()
    # Round figures add up by accident.
    exact = abs(own / rest - 1) < 1e-9 and len(f"{own:.2f}".replace(".", "").strip("0")) > 2
    return bases is None and exact and np.count_nonzero(amounts) > 5 * alike.sum()


def _split(numbers: Floats, alike: NDArray[np.bool_]) -> tuple[float, float]:
    own = float(numbers[alike].sum())
    return own, float(numbers.sum()) - own
