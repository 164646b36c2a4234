"""Fills missing values by chained equations with predictive mean matching (van Buuren 2018, 3.4 and 4.5).

Each column with gaps is regressed on the others, and each gap takes the value of one of the rows whose
prediction is nearest its own. The table's cross-products are kept up to date and never formed anew, so a
column's turn takes rows x columns operations where a fresh regression would take rows x columns^2.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.special import ndtri

from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.methods.threads import one_thread, spread
from civicflow.analysis.pca import standardise
from civicflow.progress import Progress, progress

DONORS = 5
MOST_PREDICTORS = 200
VALUES_PER_PREDICTOR = 3
RIDGE = 0.1
"""This is added to the sums of squares, so that columns which repeat each other can still be fitted."""


@dataclass(frozen=True)
class _Turn:
    """A turn is the regression that fills one column. Every round repeats it."""

    column: int
    gaps: Labels
    given: Labels
    terms: Labels
    """The terms are the intercept, the predictors, and last the column itself."""


def impute(
    frame: pd.DataFrame, sets: int = 1, *, rounds: int = 10, seed: int = 0, by_rank: bool = True
) -> list[pd.DataFrame]:
    """Return `sets` copies of a table of numbers, each with its gaps filled from the same column.

    With `by_rank`, the regressions see the normal scores of the ranks, so no extreme value can bend them.
    A column without any value stays empty.
    """
    numbers = frame.astype("float64")
    scores = standardise(ndtri(numbers.rank() / (numbers.count() + 1)) if by_rank else numbers)
    design = np.column_stack([scores, np.ones(len(scores))])
    given, design = ~np.isnan(design), np.nan_to_num(design)

    def fill(number: int) -> pd.DataFrame:
        values = numbers.to_numpy(copy=True)
        donors = _chain(design.copy(), turns, rounds, np.random.default_rng([seed, number]), counter)
        for turn, rows in zip(turns, donors, strict=True):
            values[turn.gaps, turn.column] = values[rows, turn.column]
        return pd.DataFrame(values, frame.index, frame.columns)

    with one_thread(), progress("Filling gaps", "rounds", sets * rounds) as counter:
        turns = _turns(design, given)
        # Threads gain only where a single turn is long enough to be spent outside the interpreter.
        return spread(fill, range(sets), work=100 * design.size)


def _turns(design: Floats, given: np.ndarray) -> list[_Turn]:
    """Choose each column's predictors: the columns that vary beside it, the most correlated first."""
    weights, intercept = given.astype(np.float64), design.shape[1] - 1
    sums, together = weights.T @ design, np.maximum(weights.T @ weights, 1)
    variation = weights.T @ design**2 - sums**2 / together
    closeness = np.abs(design.T @ design - sums * sums.T / together) / np.sqrt(np.maximum(variation, 1e-9))
    turns = []
    for column in np.flatnonzero(given.any(axis=0) & ~given.all(axis=0)).tolist():
        gaps, rows = np.flatnonzero(~given[:, column]), np.flatnonzero(given[:, column])
        usable = np.setdiff1d(np.flatnonzero(variation[column] > 1e-9 * len(rows)), [column, intercept])
        most = min(len(rows) // VALUES_PER_PREDICTOR, MOST_PREDICTORS)
        closest = usable[np.argsort(-closeness[column, usable], kind="stable")[:most]]
        turns.append(_Turn(column, gaps, rows, np.array([intercept, *np.sort(closest), column])))
    return turns


def _chain(
    table: Floats, turns: list[_Turn], rounds: int, random: np.random.Generator, counter: Progress
) -> list[Labels]:
    """Run one chain, and return the rows that gave their values to each turn's gaps in the last round."""
    donors = [random.choice(turn.given, len(turn.gaps)) for turn in turns]
    for turn, rows in zip(turns, donors, strict=True):
        table[turn.gaps, turn.column] = table[rows, turn.column]
    products = table.T @ table
    for _ in range(rounds):
        for number, turn in enumerate(turns):
            wanting, column = table[turn.gaps], turn.column
            of_given = products - wanting.T @ wanting
            fitted, drawn = _coefficients(of_given, turn, random)
            donors[number] = turn.given[_match((table @ fitted)[turn.given], wanting @ drawn, random)]
            table[turn.gaps, column] = wanting[:, column] = table[donors[number], column]
            products[column] = products[:, column] = of_given[column] + wanting[:, column] @ wanting
        counter.advance()
    return donors


def _coefficients(products: Floats, turn: _Turn, random: np.random.Generator) -> Floats:
    """Return the least-squares coefficients and a draw from their posterior, as weights of all columns."""
    block, count = products.take(turn.terms, 0).take(turn.terms, 1), len(turn.terms) - 1
    block.flat[:: count + 2] += RIDGE
    # The last column of this triangle holds the projected target, and then the residuals' length.
    triangle, _ = dpotrf(block.T, overwrite_a=True)
    sigma = triangle[-1, -1] / np.sqrt(random.chisquare(max(len(turn.given) - count, 1)))
    sides = np.array([triangle[:-1, -1], triangle[:-1, -1] + sigma * random.standard_normal(count)])
    weights = np.zeros((2, len(products)))
    weights[:, turn.terms[:-1]] = dtrtrs(triangle[:-1, :-1], sides.T)[0].T
    return weights


def _match(offered: Floats, wanted: Floats, random: np.random.Generator) -> Labels:
    """Pick, for each wanted prediction, one of the nearest on offer. Equal offers have equal chances."""
    offered = offered.round(9)  # Equal rows may differ in the last digit of their predictions.
    order = offered.argsort()
    ranked, width = offered[order], min(2 * DONORS, len(offered))
    first = np.minimum(np.maximum(ranked.searchsorted(wanted) - DONORS, 0), len(ranked) - width)
    by_distance = np.abs(ranked[first[:, None] + np.arange(width)] - wanted[:, None]).argsort(kind="stable")
    which, among_equals = random.random((2, len(wanted)))
    chosen = ranked[first + by_distance[np.arange(len(wanted)), (which * min(DONORS, width)).astype(int)]]
    low, high = ranked.searchsorted(chosen), ranked.searchsorted(chosen, "right")
    rows: Labels = order[low + (among_equals * (high - low)).astype(int)]
    return rows
