"""Finds the numbers that stand for "no answer", such as -1 or 99 beside ratings from 1 to 4."""

from collections import Counter

import numpy as np
import pandas as pd

NEGATIVE = {*range(-9, 0), -66, -77, -88, -97, -98, -99, -777, -888, -997, -998, -999, -9999}
ONE_DIGIT = {7, 8, 9}
HIGH = {66, 77, 88, 97, 98, 99, 555, 666, 777, 888, 997, 998, 999, 9997, 9998, 9999, 99999}
MOST_POINTS = 11
"""A rating scale has at most so many points, as in 0 to 10."""
FEWEST_USES = 5


def find_codes(numbers: pd.DataFrame) -> dict[str, list[int]]:
    """Return each column's codes. One that is plain in several columns is known in the doubtful ones too."""
    values = {name: cells.value_counts().sort_index() for name, cells in numbers.items()}
    values = {name: uses for name, uses in values.items() if (uses.index % 1 == 0).all()}
    found = {name: _candidates(uses) for name, uses in values.items()}
    columns = Counter(code for codes in found.values() for code, plain in codes.items() if plain is not None)
    plain = Counter(code for codes in found.values() for code, plain in codes.items() if plain)
    chosen = {
        name: [
            code
            for code, is_plain in codes.items()
            if is_plain or plain[code] > 1 or (is_plain is False and columns[code] > 2)
        ]
        for name, codes in found.items()
    }
    return {name: codes for name, codes in chosen.items() if codes}


def _candidates(uses: pd.Series) -> dict[int, bool | None]:
    """Say of each possible code whether it is plain (True), stands apart but is rare (False), or fits in."""
    values = uses.index.to_numpy(int)
    low = values[values < 0]
    rest = values[values >= 0]
    high = np.array([], int)
    for place in np.flatnonzero(np.diff(rest) > 1) + 1:
        if set(rest[place:]) <= HIGH | ONE_DIGIT and (rest[place] < 10 or rest[place] > 3 * rest[place - 1]):
            rest, high = rest[:place], rest[place:]
            break
    if len(rest) < 2:
        return {}
    is_scale = rest[-1] < MOST_POINTS and len(rest) > np.ptp(rest) / 2
    found: dict[int, bool | None] = {}
    for code in high.tolist():
        # Among counts of children, a lone 9 is an answer. A code is used more than the tail would explain.
        found[code] = (is_scale and code > 9) or bool(uses[code] >= FEWEST_USES and code > rest[-1] + 2)
    # A scale from -2 to 2 runs through zero, and reaches about as far on each side.
    runs_through = rest[0] == 0 and -1 in low and len(low) == -low[0]
    if set(low) <= NEGATIVE and not (runs_through and len(low) > 1 and rest[-1] <= 2 * len(low)):
        for code in low.tolist():
            if runs_through:
                found[code] = True if is_scale and rest[-1] >= 4 * len(low) else None
            elif -code not in rest or len(low) < len(rest) / 2 or len(low) == 1:
                found[code] = is_scale or bool(uses[code] >= FEWEST_USES and rest[0] > 0)
    return found
