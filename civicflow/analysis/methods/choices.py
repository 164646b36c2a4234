"""The results of the gap statistic and the vote, and the knee of a curve.

This module imports no compiled kernel, so that a stored result loads quickly.
"""

from dataclasses import dataclass

import numpy as np

from civicflow.analysis.methods.arrays import Floats


@dataclass(frozen=True)
class GapStatistic:
    """How much better k-means fits the table than evenly spread points, at each k."""

    ks: list[int]
    log_w: list[float]
    """The logarithm of the table's sum of squares, for each of `ks`."""
    expected: list[float]
    """The mean of the same over the reference tables."""
    gap: list[float]
    error: list[float]
    k: int
    """The smallest k whose gap is within a standard error of the next one's, or above it."""
    rows: int


@dataclass(frozen=True)
class Ballot:
    """One index's values, and the k that it votes for."""

    index: str
    values: dict[int, float | None]
    k: int | None
    abstains: str = ""
    """Why the index names no k, as a clause."""


@dataclass(frozen=True)
class Vote:
    """The vote of the indices on the number of clusters."""

    ballots: list[Ballot]
    k: int | None
    """The k with most votes; of two with as many, the smaller."""
    tally: dict[int, int]
    rows: int
    graphs: dict[str, dict[int, float]]
    """The two indices that are read by eye, for a knee. They do not vote."""


def knee(x: Floats, y: Floats) -> int | None:
    """Find the place furthest under the line between the curve's ends (Satopaa and others 2011), if any."""
    if len(x) < 3:
        return None
    sag = np.interp(x, x[[0, -1]], y[[0, -1]]) - y
    return int(sag.argmax()) if sag.max() > 1e-12 * np.abs(y).max() else None
