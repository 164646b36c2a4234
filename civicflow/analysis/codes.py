"""Finds columns of numbers that measure nothing: identifiers, codes, coordinates and parts of dates.

`columns.py` knows the common ones by name. No list of names can know them all, so here their values are read
too. Measured values repeat by chance and thin out towards their extremes, whereas assigned values follow a
counter and stop dead.
"""

import re
from itertools import pairwise

import numpy as np
import pandas as pd

from civicflow.analysis.columns import CODE, DATES, IDENTIFIER, are_whole
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import heading_has, named_as, words_of

COORDINATE, DATE_PART = "a coordinate", "part of a date"
FEWEST_ROWS = 20
"""Fewer values than this show no pattern."""

CODE_NAME = re.compile(
    r"\b(fp|ce|cd|ref|nbr|sku|isbn|ein|npi|beat|zone|sector|cbsa|msa|puma"
    r"|(g|p|u|gu|page|user|case|object|item|record|site|station)id)$"
    r"|^(firm|store|subject|patient|station|site|unit|entity)$"
)
COORDINATE_NAME = re.compile(
    r"\b(lat|latitude|lon|lng|longitude|easting|northing|intptlat|intptlon)\b"
    r"|^long$|\b[xy] ?coord|^point [xy]$"
)
QUANTITY_NAME = re.compile(
    r"\b(age|amount|area|budget|cost|count|distance|duration|height|income|length|mass|minutes|pay|percent"
    r"|pop|population|price|rate|revenue|salary|score|size|total|wage|weight|width|kg|km|mm|cm|usd|pct)s?\b"
)
DATE_PARTS = {"month": 12, "day": 366, "weekday": 7, "dow": 7, "week": 53, "hour": 24, "quarter": 4}
DATE_PARTS |= {"period": 100, "wave": 100}
"""The last word of a name, and the highest value that such a part takes."""
CYCLES = {(1, 12), (1, 30), (1, 31), (0, 23), (1, 24), (1, 52), (1, 53)}
"""The lowest and highest month, day of the month, hour and week."""


def find_codes(numbers: pd.DataFrame, texts: pd.DataFrame) -> dict[str, str]:
    """Say what each column of `numbers` is, for those that are not measurements."""
    columns = {name: cells.dropna().to_numpy("float64") for name, cells in numbers.items()}
    found = {name: why for name, values in columns.items() if (why := _kind(name, values))}
    for first, second in pairwise(columns):
        if not {first, second} & set(found) and _are_coordinates(columns[first], columns[second]):
            found |= {first: COORDINATE, second: COORDINATE}
    repeating = {
        name: count for name, cells in texts.items() if 3 <= (count := cells.nunique()) <= len(cells) / 3
    }
    for name, values in columns.items() if repeating else ():
        if name not in found and are_whole(values) and not heading_has(name, QUANTITY_NAME):
            count = len(np.unique(values))
            for text in (text for text, own in repeating.items() if own == count):
                pairs = pd.concat([numbers[name], texts[text]], axis="columns").dropna().drop_duplicates()
                if len(pairs) == count:
                    found[name] = f"{CODE} for {text}"
    return found


def is_plain_measurement(cells: pd.Series, sides: list[Floats]) -> bool:
    """Say whether a column can be believed when it divides the rows all by itself.

    `sides` holds its scaled values in each group. Rows that pile up at a floor or a ceiling, such as a
    minimum wage, are the end of a range and no group.
    """
    counts = [np.unique_counts(side).counts for side in sides]
    if any(len(own) < min(5, own.sum() / 2) or own.max() > max(own.sum() / 2, 2) for own in counts):
        return False
    places = [_places(side) for side in sorted(sides, key=np.mean)]
    if any(np.count_nonzero(end < 0.15) > max(0.4 * len(end), 5) for end in (places[0], 1 - places[-1])):
        return False
    if heading_has(cells.name, QUANTITY_NAME) or not are_whole(cells.dropna().to_numpy()):
        return True
    # Flat blocks have 30% of their values this near to an end, and bells about 10%.
    return bool(np.mean(np.abs(np.concatenate(places) - 0.5) > 0.35) < 0.2)


def _kind(name: str, values: Floats) -> str | None:
    """Say what a column of numbers is, if its name or its values show that it is no measurement."""
    if named_as(name, COORDINATE_NAME) and (words_of(name) != "long" or np.abs(values).max() <= 360):
        return COORDINATE
    if not are_whole(values) or values.min() < 0:
        return None
    if named_as(name, CODE_NAME):
        return CODE
    words = words_of(name)
    part = (
        words.split()[0]
        if re.match(r"\w+ of (the )?(week|month|year|day)$", words)
        else words.rpartition(" ")[2]
    )
    if values.max() <= DATE_PARTS.get(part, -1) and not re.search(r"\b(per|a|each|last|past)\b|%", words):
        return DATE_PART
    if len(values) < FEWEST_ROWS or heading_has(name, QUANTITY_NAME):
        return None
    distinct, counts = np.unique_counts(values)
    if _is_cycle(distinct, counts):
        return DATE_PART
    if _are_dates(distinct):
        return DATES
    if _follow_a_counter(distinct, counts):
        return IDENTIFIER if counts.max() == 1 else CODE
    return CODE if _have_code_digits(distinct) or _fall_into_blocks(distinct) else None


def _is_cycle(distinct: Floats, counts: Labels) -> bool:
    """Recognise months, days, hours and weeks, which fill their range with no tail at either end."""
    low, high = distinct[[0, -1]]
    thirds = [part.mean() for part in np.array_split(counts, min(3, len(counts)))]
    return (low, high) in CYCLES and len(distinct) > 0.9 * (high - low) and max(thirds) < 1.6 * min(thirds)


def _are_dates(distinct: Floats) -> bool:
    """Recognise 20240131 and 202401."""
    for day_digits in (100, 1):
        years, months = np.divmod(distinct // day_digits, 100)
        days = distinct % day_digits
        if ((years >= 1900) & (years <= 2100) & (months >= 1) & (months <= 12) & (days <= 31)).all():
            return True
    return False


def _follow_a_counter(distinct: Floats, counts: Labels) -> bool:
    """Recognise values that are often next to each other and yet seldom coincide by chance.

    A counter's values each occur equally often: once, or once for every year of a panel.
    """
    steps = np.diff(distinct)
    if len(steps) < FEWEST_ROWS - 1:
        return False
    neighbours = np.count_nonzero(steps == steps.min())
    uneven = len(counts) - np.bincount(counts).max()
    # Measurements have about one tie for every two neighbours.
    return bool(steps.min() <= 10 and neighbours >= max(16, len(steps) / 4) and uneven <= neighbours / 12)


def _have_code_digits(distinct: Floats) -> bool:
    """Recognise long numbers with one prefix, numbers with a small suffix, and odd numbers only."""
    if distinct[0] >= 10_000 and len(distinct) >= 3 and np.ptp(distinct) < 0.01 * distinct[0]:
        return True
    if len(distinct) < FEWEST_ROWS:
        return False
    endings = distinct[distinct >= 100] % 100
    suffixed = len(endings) >= 0.9 * len(distinct) and np.mean(endings < 15) > 0.8
    # Round amounts end in 00 too, but they do not go on to 01 and 02.
    numbered = suffixed and np.mean((endings >= 1) & (endings <= 4)) > 0.15
    return bool(numbered or (np.mean(distinct % 2) > 0.85 and np.isin(distinct % 10, [1, 3, 7]).mean() > 0.4))


def _fall_into_blocks(distinct: Floats) -> bool:
    """Recognise runs of close values that start abruptly, after an empty stretch as long as the run."""
    steps = np.diff(distinct)
    if len(distinct) < FEWEST_ROWS:
        return False
    starts = np.flatnonzero(steps > 30 * np.median(steps)) + 1
    blocks = [
        block
        for start, block in zip(starts, np.split(distinct, starts)[1:], strict=True)
        if len(block) >= 5 and steps[start - 1] >= np.ptp(block)
    ]
    if sum(map(len, blocks)) < max(len(distinct) / 4, 15):
        return False
    # A flat block has 15% of its values this near to its start, and a bell about 5%.
    return bool(np.mean(np.concatenate([_places(block) for block in blocks]) < 0.15) >= 0.1)


def _are_coordinates(first: Floats, second: Floats) -> bool:
    """Recognise degrees: four decimals or more, and west of Greenwich or within one small area."""
    if min(len(first), len(second)) < FEWEST_ROWS:
        return False
    for north, east in ((first, second), (second, first)):
        if np.abs(north).max() > 75 or np.abs(east).max() > 180:
            continue
        precise = all(np.mean(column.round(3) != column) > 0.7 for column in (north, east))
        written = all(np.mean(column.round(10) == column) > 0.9 for column in (north, east))
        western = np.quantile(east, 0.98) < -50 and np.abs(np.median(north)) > 5
        local = written and max(north.std(), east.std()) < 0.5 and np.abs(north).min() > 15
        if precise and (western or local):
            return True
    return False


def _places(values: Floats) -> Floats:
    """Place each value between the lowest (0) and the highest (1), leaving those two out."""
    places: Floats = (np.sort(values)[1:-1] - values.min()) / (np.ptp(values) or 1)
    return places
