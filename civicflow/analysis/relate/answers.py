"""Counts how each question was answered, in all and by group."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.relate.items import Items
from civicflow.analysis.relate.no_answers import MOST_POINTS
from civicflow.analysis.relate.result import Answers, Breakdown, Contrast
from civicflow.analysis.relate.weights import effective_rows, weighted_median, weighted_ranks
from civicflow.errors import InputError

LITTLE_USED = 0.1
FEW_ANSWERS = 30
BINS = 16
WIDEST_BY_UNITS = 1000
MOST_GROUPS = 20


@dataclass(frozen=True)
class AnswerScale:
    """A scale sorts a column's values into the points of a rating or, if it has no labels, into bins."""

    values: list[float]
    labels: list[str]

    def count(self, cells: Floats, weights: Floats) -> Answers:
        given, weights = cells[~np.isnan(cells)], weights[~np.isnan(cells)]
        edges = [*self.values, np.inf] if self.labels else self.values
        counts = np.histogram(given, edges)[0]
        if not len(given):
            return Answers(self.values, self.labels, counts.tolist(), [0.0] * len(counts), None, None)
        shares = np.histogram(given, edges, weights=weights)[0] / weights.sum()
        mean, median = float(np.average(given, weights=weights)), weighted_median(given, weights)
        return Answers(self.values, self.labels, counts.tolist(), shares.tolist(), mean, median)


def find_scales(items: Items) -> dict[str, AnswerScale]:
    """Return each column's scale.

    A question whose answers thin out before an end gets the commonest scale that covers them.
    """
    spans = {name: span for name, cells in items.answered.items() if (span := _span(cells.dropna()))}
    by_use = [
        span for span, _ in Counter(spans[name] for name in spans if not items.labels[name]).most_common()
    ]
    scales = {}
    for name, cells in items.answered.items():
        if labels := items.labels[name]:
            scales[name] = AnswerScale(list(map(float, labels)), list(labels.values()))
        elif name in spans:
            low, high = next(span for span in by_use if _fits(cells.dropna(), spans[name], span))
            scales[name] = AnswerScale(
                list(map(float, range(low, high + 1))), list(map(str, range(low, high + 1)))
            )
        else:
            scales[name] = AnswerScale(_edges(cells.dropna()).tolist(), [])
    return scales


def _fits(given: pd.Series, own: tuple[int, int], span: tuple[int, int]) -> bool:
    cut = [end for end, wider in zip(own, span, strict=True) if end != wider]
    thins_out = len(given) < FEW_ANSWERS or all((given == end).mean() < LITTLE_USED for end in cut)
    return span[0] <= own[0] and own[1] <= span[1] and thins_out


def break_down(items: Items, scales: dict[str, AnswerScale], categories: pd.Series) -> Breakdown:
    """Count each column's answers in each category, and test whether the categories differ."""
    answered = items.answered
    codes, names = categories.loc[answered.index].factorize(sort=True)
    if not 2 <= len(names) <= MOST_GROUPS:
        raise InputError(
            f"The option by needs a column with 2 to {MOST_GROUPS} different values, and {categories.name!r} "
            f"has {len(names):,}. Choose another, or group its values first."
        )
    titles = [("yes" if name else "no") if names.dtype == "boolean" else str(name) for name in names]
    grouped, members = answered[codes >= 0].drop(columns=categories.name, errors="ignore"), codes[codes >= 0]
    weights = items.weights[grouped.index].to_numpy()
    effects, chances = _kruskal_wallis(grouped, members, weights)
    columns = {}
    for n in np.argsort(-effects, kind="stable"):
        name, cells = grouped.columns[n], grouped.iloc[:, n].to_numpy()
        groups = {
            title: scales[name].count(cells[members == code], weights[members == code])
            for code, title in enumerate(titles)
        }
        columns[name] = Contrast(groups, float(effects[n]), float(chances[n]))
    return Breakdown(
        dict(zip(titles, np.bincount(members).tolist(), strict=True)), len(codes) - len(members), columns
    )


def _span(given: pd.Series) -> tuple[int, int] | None:
    low, high = given.min(), given.max()
    return (int(low), int(high)) if high - low < MOST_POINTS and (given % 1 == 0).all() else None


def _edges(given: pd.Series) -> Floats:
    """Return the edges of equal bins. Values that would squeeze the rest into one get a bin at either end.

    Bins of whole numbers all hold equally many of them, or some would stand out for no reason.
    """
    low, high = given.quantile([0.01, 0.99], interpolation="nearest")
    if not 0 < BINS * (high - low) < given.max() - given.min():
        low, high = given.min(), given.max()
    if (given % 1).any() or high - low > WIDEST_BY_UNITS:
        edges = np.linspace(low, high, BINS + 1)
    else:
        width = np.ceil((high - low + 1) / BINS)
        edges = low - 0.5 + width * np.arange((high - low) // width + 2)
    return np.unique([min(given.min(), edges[0]), *edges, max(given.max(), edges[-1])])


def _kruskal_wallis(table: pd.DataFrame, members: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """Return each column's epsilon squared, and its p-value after Holm's correction."""
    ranks, held = weighted_ranks(table, weights), table.notna().mul(weights, axis="index")
    centred = ranks - (ranks * held).sum() / held.sum()
    sums, sizes = (centred * held).groupby(members).sum(), held.groupby(members).sum()
    effects = ((sums**2 / sizes).sum() / (centred**2 * held).sum()).fillna(0).to_numpy()
    rows = np.array([effective_rows(column[column > 0]) for column in held.to_numpy().T])
    chances = chdtrc(np.maximum((sizes > 0).sum().to_numpy() - 1, 1), effects * (rows - 1))
    order = np.argsort(chances, kind="stable")
    chances[order] = np.maximum.accumulate(chances[order] * np.arange(len(order), 0, -1))
    return effects, np.minimum(chances, 1)
