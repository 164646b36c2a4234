"""Finds what stands for "no answer": words such as "Don't know", and codes such as -1 beside ratings."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from civicflow.analysis.relate.scales import plain

NO_ANSWER = re.compile(
    r"(i )?(don'?t|do not|can'?t|cannot) (know|say|remember|recall|choose)\b.*|(i'?m )?(not sure|unsure)\b.*"
    r"|(i )?(prefer|would prefer|would rather|rather) not\b.*|(refuse|decline)d? to\b.*|refus(ed|al)|skipped"
    r"|no (answer|opinion|response)|not (applicable|asked|answered|stated)|did not answer|does not apply"
    r"|dk( na| ref\w*)?|n a|na|missing|unknown|unfamiliar\b.*"
)
NEGATIVE = {*range(-9, 0), -66, -77, -88, -97, -98, -99, -777, -888, -997, -998, -999, -9999}
ONE_DIGIT = {7, 8, 9}
HIGH = {66, 77, 88, 97, 98, 99, 555, 666, 777, 888, 997, 998, 999, 9997, 9998, 9999, 99999}
MOST_POINTS = 11
"""A rating scale has at most so many points, as in 0 to 10."""
FEWEST_USES = 5


def is_no_answer(answer: str) -> bool:
    return bool(NO_ANSWER.fullmatch(re.sub(r"^\d+ ", "", plain(answer))))


def find_no_answers(numbers: pd.DataFrame) -> dict[str, list[int]]:
    """Return each column's codes. One that is certain in several columns counts in the doubtful ones too."""
    values = {name: cells.value_counts().sort_index() for name, cells in numbers.items()}
    values = {name: uses for name, uses in values.items() if (uses.index % 1 == 0).all()}
    found = {name: _candidates(uses) for name, uses in values.items()}
    apart = Counter(code for codes in found.values() for code, sure in codes.items() if sure is not None)
    certain = Counter(code for codes in found.values() for code, sure in codes.items() if sure)
    chosen = {
        name: [
            code
            for code, sure in codes.items()
            if sure or certain[code] > 1 or (sure is False and apart[code] > 2)
        ]
        for name, codes in found.items()
    }
    return {name: codes for name, codes in chosen.items() if codes}


def _candidates(uses: pd.Series) -> dict[int, bool | None]:
    """Say if each possible code is certain (True), apart but rare (False), or could be an answer."""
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
