"""Works out the correlations, and pools them over the imputations by Rubin's (1987) rules."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.relate.items import FEWEST_ROWS
from civicflow.analysis.relate.options import Correlation
from civicflow.analysis.relate.result import ALPHA, Pair
from civicflow.analysis.relate.weights import effective_rows, weighted_ranks

MOST_PAIRS = 12
NEARLY_ONE = 1 - 1e-12


@dataclass(frozen=True)
class Correlations:
    """This holds the correlation matrix of each imputation, and how many rows each pair rests on."""

    method: Correlation
    each: Floats
    """One matrix for each imputation."""
    scores: Floats
    """The first imputation's columns, such that their cross-products are its correlations."""
    together: Floats
    """For each pair, the rows that give both values."""
    observed: NDArray[np.bool_]
    """For each pair, whether those rows show any link: they are not too few, and vary in both columns."""
    efficiency: float
    """Unequal weights make the rows worth only this share of their number."""

    @cached_property
    def pooled(self) -> Floats:
        """Return the mean matrix, which unlike a mean of Fisher's z is always a correlation matrix."""
        mean: Floats = self.each.mean(axis=0)
        return mean

    def strongest(self, names: list[str]) -> list[Pair]:
        """Return the strongest pairs with their intervals, those that are beyond chance first."""
        first, second = np.triu_indices(len(names), 1)
        each, pooled, together = (
            self.each[:, first, second],
            self.pooled[first, second],
            self.together[first, second],
        )
        sets, z = len(each), _fisher(pooled)
        # The variance of Spearman's z is Bonett and Wright's (2000). A single filling adds no information.
        rows = np.maximum(self.efficiency * (together if sets == 1 else len(self.scores)), 4)
        within = (1 + pooled**2 / 2 * (self.method == "spearman")) / (rows - 3)
        between = (1 + 1 / sets) * _fisher(each).var(axis=0, ddof=min(sets - 1, 1))
        error = np.sqrt(within + between)
        df = max(sets - 1, 1) / np.maximum(between / error**2, 1e-4) ** 2
        reach = error * stdtrit(df, 1 - ALPHA / 2)
        sure = (2 * stdtr(df, -np.abs(z) / error) * len(z) < ALPHA) & self.observed[first, second]
        return [
            Pair(
                names[first[n]],
                names[second[n]],
                float(pooled[n]),
                (float(np.tanh(z[n] - reach[n])), float(np.tanh(z[n] + reach[n]))),
                (float(each[:, n].min()), float(each[:, n].max())),
                int(together[n]),
                bool(sure[n]),
            )
            for n in np.lexsort((-np.abs(z), ~sure))[:MOST_PAIRS]
        ]


def correlate(
    given: pd.DataFrame, filled: list[pd.DataFrame], method: Correlation, weights: Floats
) -> Correlations:
    """Correlate the columns of each filled table. `given` is the same table with its gaps."""
    matrices = []
    for table in reversed(filled):
        values = (weighted_ranks(table, weights) if method == "spearman" else table).to_numpy()
        scores = (values - np.average(values, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
        scores /= np.linalg.norm(scores, axis=0)
        matrices.append(np.clip(scores.T @ scores, -1, 1))
        np.fill_diagonal(matrices[-1], 1)
    present = given.notna().to_numpy(np.float64)
    together, steps = present.T @ present, given.rank(method="dense").fillna(0).to_numpy()
    # A question that decides who is asked another has one answer among the rows that give both.
    varies = together * (present.T @ steps**2) > (present.T @ steps) ** 2
    observed = (together >= FEWEST_ROWS) & varies & varies.T
    efficiency = effective_rows(weights) / len(weights)
    return Correlations(method, np.array(matrices[::-1]), scores, together, observed, efficiency)


def _fisher(correlations: Floats) -> Floats:
    return np.arctanh(np.clip(correlations, -NEARLY_ONE, NEARLY_ONE))
