"""The clusters beside the table's categories, and beside groupings of the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.options import FEW_VALUES, ClusterOptions
from civicflow.analysis.methods.arrays import agreement
from civicflow.analysis.names import listed_columns
from civicflow.errors import InputError
from civicflow.tables.columns import column_type

BLANK, REST = "(blank)", "(all others)"
MOST_CATEGORIES = 8
"""The most columns that describe the clusters without being asked for."""
MOST_LISTED = 200
"""The most values of one grouping that get a line of their own."""


@dataclass(frozen=True)
class Grouping:
    """How far a grouping follows the clusters. Rows that it leaves blank are not counted."""

    own: bool
    """Whether the user gave it to compare with, or it is a category that describes the clusters."""
    rows: int
    values: dict[str, int]
    """The rows with each value, blanks too."""
    agreement: float
    """The adjusted Rand index: 1 for the same groups, about 0 for unrelated ones."""
    matched_share: float
    """The share of rows that agree when each cluster is paired with a different value, as well as can be."""


@dataclass(frozen=True)
class Categories:
    """Each clustered row's value in one grouping, as a categorical in the order to show."""

    cells: pd.Series
    own: bool

    def counts(self, numbers: pd.Series) -> pd.DataFrame:
        """Count the rows of each cluster with each value. Past a limit, the rarest values share a column."""
        values = self.cells.cat.categories
        names = np.array([*values[:MOST_LISTED], *[REST] * len(values[MOST_LISTED:]), BLANK])
        counts = _crossed(numbers, self.cells.cat.codes.to_numpy(np.int64) % len(names))
        return counts.T.groupby(names[counts.columns], sort=False).sum().T

    def beside(self, numbers: pd.Series) -> Grouping:
        """Measure how far this grouping agrees with the clusters."""
        filled = self.cells.notna()
        codes = self.cells.cat.codes[filled].to_numpy()
        counts = _crossed(numbers[filled], codes).to_numpy()
        return Grouping(
            own=self.own,
            rows=len(codes),
            values=self.counts(numbers).sum().to_dict(),
            agreement=agreement(numbers[filled].to_numpy(), codes),
            matched_share=float(sum(counts[pair] for pair in best_pairs(counts)) / len(codes)),
        )


def categories(rows: pd.DataFrame, used: list[str], options: ClusterOptions) -> dict[str, Categories]:
    """Return the groupings of the clustered `rows`, by name."""
    by = listed_columns(rows.columns, options.by) or _few_valued(rows.drop(columns=used))
    against = listed_columns(rows.columns, options.against)
    found = {name: Categories(_category(rows[name]), name in against) for name in [*against, *by]}
    if options.cutoffs:
        names = listed_columns(rows.columns, options.cutoffs_on) or used
        for name in names:
            if column_type(rows[name]) not in ("integer", "number", "boolean"):
                raise InputError(f"Cut-offs need numbers, and column {name!r} holds none. Choose another.")
        scores = rows[names].astype("float64")
        title = names[0] if len(names) == 1 else f"the mean of {len(names)} columns"
        bands = _bands(scores.mean(axis="columns"), sorted(set(options.cutoffs)))
        found[f"cut-offs on {title}"] = Categories(bands, own=True)
    for name, grouping in found.items():
        if grouping.cells.isna().all():
            raise InputError(f"{name!r} is blank in every clustered row. Compare with another column.")
    return found


def best_pairs(counts: np.ndarray) -> list[tuple[int, int]]:
    """Pair the rows and columns of a cross-table one to one, so that the pairs' cells hold the most."""
    rows, columns = np.arange(len(counts)), counts.argmax(axis=1) if counts.size else np.arange(0)
    # Mostly each row's fullest cell has a column to itself, and a rerun is spared the import of SciPy.
    if len(set(columns)) < len(columns):
        from scipy.optimize import linear_sum_assignment

        rows, columns = linear_sum_assignment(counts, maximize=True)
    return [
        (row, column)
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
        if counts[row, column]
    ]


def _crossed(numbers: pd.Series, codes: np.ndarray) -> pd.DataFrame:
    return numbers.groupby([numbers, codes]).size().unstack(fill_value=0).sort_index(axis="columns")


def _few_valued(rows: pd.DataFrame) -> list[str]:
    return [
        name
        for name, cells in rows.items()
        if column_type(cells) in ("text", "boolean", "integer")
        and 2 <= cells.nunique() <= min(FEW_VALUES, cells.count() / 2)
    ][:MOST_CATEGORIES]


def _category(cells: pd.Series) -> pd.Series:
    """Order a column's values: the commonest first, but a few numbers or dates in their own order."""
    counts = cells.value_counts()
    if column_type(cells) != "text" and len(counts) <= MOST_LISTED:
        counts = counts.sort_index()
    return cells.astype("str").astype(pd.CategoricalDtype(counts.index.astype("str")))


def _bands(scores: pd.Series, cutoffs: Sequence[float]) -> pd.Series:
    written = [f"{cutoff:,.12g}" for cutoff in cutoffs]
    between = [f"{low} to under {high}" for low, high in pairwise(written)]
    labels = [f"under {written[0]}", *between, f"{written[-1]} and over"]
    return pd.cut(scores, [-np.inf, *cutoffs, np.inf], right=False, labels=labels)
