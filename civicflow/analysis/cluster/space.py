"""From a table's columns to the points that are clustered: gaps, scales and components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.cluster.columns import Columns
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.result import ColumnScale
from civicflow.analysis.cluster.scales import auto_scale, extreme_rows, scaled
from civicflow.analysis.gaps import fill_gaps
from civicflow.analysis.methods.arrays import Floats, as_points
from civicflow.analysis.methods.threads import one_thread
from civicflow.analysis.pca import PCA, principal_components, spreads
from civicflow.errors import InputError

FEWEST_ROWS = 3


@dataclass(frozen=True)
class Space:
    """The rows that get a cluster. Each frame's index is the row's position in the input."""

    given: pd.DataFrame
    """In original units, with gaps."""
    filled: pd.DataFrame
    """Without gaps, and with any logarithms that the user asked for. The scales apply to these."""
    extreme: pd.Series
    """For each row that is too extreme to shape the clusters, the column that makes it so."""
    scales: dict[str, ColumnScale]
    pca: PCA
    scores: Floats
    """On the kept components."""
    points: Floats
    """What is clustered."""

    @cached_property
    def fitted(self) -> NDArray[np.bool_]:
        """Which rows shape the scales, components and clusters."""
        return np.asarray(~self.given.index.isin(self.extreme.index))

    @property
    def sum_of_squares(self) -> float:
        """Of the fitted points about their mean."""
        return sum(self.pca.variance[: self.pca.components]) * (len(self.given) - len(self.extreme) - 1)


def place(columns: pd.DataFrame, pca: PCA) -> Floats:
    """Scaled rows as points. Keeping every component would only turn the columns, so then they stay."""
    return as_points(pca.scores(columns) if pca.components < columns.shape[1] else columns)


def build_space(table: pd.DataFrame, chosen: Columns, options: ClusterOptions) -> Space:
    values = table[chosen.measures].astype("float64")
    given = values.dropna(how="any" if options.missing == "drop" else "all")
    if len(given) < FEWEST_ROWS:
        which = "have no gap" if options.missing == "drop" else "hold a value"
        remedy = "Fill the gaps with the option missing" if options.missing == "drop" else "Add rows"
        raise InputError(
            f"Clustering needs at least {FEWEST_ROWS} rows, and {len(given)} of {len(values)} {which}. "
            f"{remedy}."
        )
    logged = _log1p(given, chosen.logged)
    extreme = extreme_rows(logged) if options.scale == "auto" else pd.Series(dtype="str")
    filled = _log1p(_fill(given, extreme, options), chosen.logged)
    fitted = filled.drop(extreme.index)
    if (fitted.min() == fitted.max()).all():
        raise InputError(
            "The rows to cluster are all the same, a few extreme ones aside. Choose other columns."
        )
    if options.scale == "auto":
        # Filled gaps would make a peak of their own, so the scales come from the values given.
        seen = logged.drop(extreme.index).dropna(axis="columns", how="all")
        scales = {
            name: auto_scale(seen.get(name, cells).dropna().to_numpy()) for name, cells in fitted.items()
        }
    else:
        units = spreads(fitted) if options.scale == "standard" else dict.fromkeys(fitted, 1.0)
        scales = {
            name: ColumnScale(float(cells.mean()), float(units[name])) for name, cells in fitted.items()
        }
    columns = scaled(filled, scales)
    with one_thread():
        pca = principal_components(columns.drop(extreme.index), options.components)
        return Space(given, filled, extreme, scales, pca, pca.scores(columns), place(columns, pca))


def _log1p(values: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return values.apply(lambda cells: np.log1p(cells) if cells.name in names else cells) if names else values


def _fill(given: pd.DataFrame, extreme: pd.Series, options: ClusterOptions) -> pd.DataFrame:
    if options.missing == "drop" or not given.isna().any(axis=None):
        return given
    # An extreme row has no say in the other rows' gaps.
    ordinary = fill_gaps(given.drop(extreme.index), options.missing, options.seed)
    return given.fillna(ordinary).fillna(fill_gaps(given, options.missing, options.seed))
