"""Finds a survey's weights, and works out weighted ranks and medians."""

import re

import numpy as np
import pandas as pd

from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.names import heading_has
from civicflow.errors import InputError
from civicflow.tables.columns import column_type

MAY_BE_WEIGHT = re.compile(r"weights?\b|\bwt|wt\b|wgt|wght")
IS_WEIGHT = re.compile(
    r"\b(survey|sampl(e|ing)|design|post ?strat\w*|final|person|respondent|household|hh|analysis|case|p|d|an"
    r"|fin|svy|per|rep(licate)?) ?(weight|wt|wgt|wght)s?\b|\b(wt|wgt) ?(fin\w*|ss\w*)\b|\bpspwght\b"
)
HEAVIEST_BODY = 700


def weight_columns(cells: pd.DataFrame, is_survey: bool) -> list[str]:
    """Return the columns of survey weights. `Weight` may be a body's, so its values must bear that out."""
    found = []
    for name, column in cells.items():
        if heading_has(name, MAY_BE_WEIGHT) and column_type(column) in ("integer", "number"):
            values = column.dropna().astype("float64")
            if values.nunique() < 2 or values.min() < 0 or (not (values % 1).any() and values.max() <= 10):
                continue
            near_one = abs(values.mean() - 1) < (0.5 if is_survey else 0.05)
            stands_for_many = is_survey and values.median() > HEAVIEST_BODY and (values % 1).any()
            if heading_has(name, IS_WEIGHT) or near_one or stands_for_many:
                found.append(str(name))
    return found


def read_weights(column: pd.Series) -> pd.Series:
    """Return the weights of the rows that have one above zero."""
    if column_type(column) not in ("integer", "number") or (column < 0).any() or not (column > 0).any():
        raise InputError(
            f"The weights in {column.name!r} must be numbers, and none below zero. Name another column."
        )
    weights = column.astype("float64")
    return weights[weights > 0]


def effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size: so many unweighted rows would be as precise."""
    return float(weights.sum() ** 2 / (weights**2).sum()) if len(weights) else 0


def weighted_ranks(table: pd.DataFrame, weights: Floats) -> pd.DataFrame:
    """Rank each column as if every row stood there as often as its weight says. A gap stays a gap."""
    if np.ptp(weights) == 0:
        return table.rank()
    ranks = np.full(table.shape, np.nan)
    for place, cells in enumerate(table.to_numpy().T):
        given = ~np.isnan(cells)
        steps = np.unique_inverse(cells[given]).inverse_indices
        sums = np.bincount(steps, weights[given])
        ranks[given, place] = (sums.cumsum() - sums / 2)[steps]
    return pd.DataFrame(ranks, table.index, table.columns)


def weighted_median(values: Floats, weights: Floats) -> float:
    order = values.argsort()
    reached = weights[order].cumsum() / weights.sum()
    return float(values[order][reached.searchsorted([0.5 - 1e-12, 0.5 + 1e-12])].mean())
