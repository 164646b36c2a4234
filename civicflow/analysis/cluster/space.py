"""From a table's columns to the points that are clustered: gaps, scales and components."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.columns import Columns
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.repeats import Repeats, find_repeats
from civicflow.analysis.cluster.result import ColumnScale, Level
from civicflow.analysis.cluster.scaling import auto_scale, category_scales, extreme_rows, scaled
from civicflow.analysis.gaps import fill_gaps
from civicflow.analysis.methods.arrays import Floats, Labels, Mask, as_points
from civicflow.analysis.methods.threads import one_thread
from civicflow.analysis.pca import PCA, principal_components, spreads
from civicflow.errors import InputError

FEWEST_ROWS = 3


@dataclass(frozen=True)
class Space:
    """The rows that get a cluster. Each frame's index is the row's position in the input."""

    given: pd.DataFrame
    """The values in their original units, with gaps."""
    filled: pd.DataFrame
    """The same without gaps, and with any logarithms that the user asked for. The scales apply to these."""
    extreme: pd.Series
    """For each row that is too extreme to shape the clusters, the column that makes it so."""
    scales: dict[str, ColumnScale]
    pca: PCA
    scores: Floats
    """Each row's place on the kept components."""
    points: Floats
    """What k-means clusters: the scaled columns, or their scores if some components are dropped."""
    columns: Floats
    """The scaled columns."""
    levels: dict[str, Level]
    """What each indicator stands for."""
    categorical: bool
    named: bool
    """Whether the user named the columns."""
    repeats: Repeats

    @cached_property
    def blocks(self) -> list[Labels]:
        """For each of the table's own columns, the places of the one or more that stand for it here."""
        owners = pd.Series([self.levels[name].column if name in self.levels else name for name in self.given])
        return [np.flatnonzero(owners == owner) for owner in owners.unique()]

    @cached_property
    def fitted(self) -> Mask:
        """Which rows shape the scales, components and clusters."""
        return np.asarray(~self.given.index.isin(self.extreme.index))

    @property
    def sum_of_squares(self) -> float:
        """The sum of squared distances from the fitted points to their mean."""
        return sum(self.pca.variance[: self.pca.components]) * (len(self.given) - len(self.extreme) - 1)


def build_space(cells: pd.DataFrame, chosen: Columns, options: ClusterOptions) -> Space:
    """Set extreme rows aside, fill the gaps, scale the columns, and find their components."""
    values = chosen.values
    given = values.dropna(how="any" if options.missing == "drop" else "all")
    if len(given) < FEWEST_ROWS:
        which = "have no gap" if options.missing == "drop" else "hold a value"
        remedy = "Fill the gaps with the option missing" if options.missing == "drop" else "Add rows"
        raise InputError(
            f"Clustering needs at least {FEWEST_ROWS} rows, and {len(given)} of {len(values)} {which}. "
            f"{remedy}."
        )
    logged = _log1p(given, chosen.logged)
    indicators = list(chosen.levels) if chosen.categorical else []
    numbers = [name for name in given if name not in indicators]
    extreme = extreme_rows(logged[numbers]) if options.scale == "auto" and numbers else pd.Series(dtype="str")
    # A missing category takes each value in part, by how common it is, and so pulls its row no way.
    parts = [_fill(given[numbers], extreme, options), given[indicators].fillna(given[indicators].mean())]
    filled = _log1p(pd.concat(parts, axis="columns")[given.columns], chosen.logged)
    fitted = filled.drop(extreme.index)
    if (fitted.min() == fitted.max()).all():
        raise InputError(
            "The rows to cluster are all the same, a few extreme ones aside. Choose other columns."
        )
    if options.scale == "auto":
        # Filled gaps would make a peak of their own, so the scales come from the values given.
        seen = logged.drop(extreme.index).dropna(axis="columns", how="all")
        scales = {
            name: auto_scale(name, seen.get(name, cells).dropna().to_numpy(), named=bool(options.columns))
            for name, cells in fitted.items()
        }
    else:
        units = spreads(fitted) if options.scale == "standard" else dict.fromkeys(fitted, 1.0)
        scales = {
            name: ColumnScale(float(cells.mean()), float(units[name])) for name, cells in fitted.items()
        }
    if indicators and options.scale != "none":
        scales |= category_scales(fitted[indicators], chosen.levels, cap_rare=options.scale == "auto")
    columns = scaled(filled, scales)
    # The indicators of a category with several values add up to 1, so one of them adds no component.
    spare = sum(count > 1 for count in Counter(level.column for level in chosen.levels.values()).values())
    with one_thread():
        pca = principal_components(columns.drop(extreme.index), options.components, len(scales) - spare)
        scores = pca.scores(columns)
    # Keeping every component would only turn the columns, so then they stay.
    points = as_points(scores if pca.components < len(scales) - spare else columns)
    return Space(
        given,
        filled,
        extreme,
        scales,
        pca,
        scores,
        points,
        as_points(columns),
        chosen.levels,
        chosen.categorical,
        bool(options.columns),
        find_repeats(cells.loc[given.index], as_points(columns), chosen, options),
    )


def _log1p(values: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    return values.apply(lambda cells: np.log1p(cells) if cells.name in names else cells) if names else values


def _fill(given: pd.DataFrame, extreme: pd.Series, options: ClusterOptions) -> pd.DataFrame:
    if options.missing == "drop" or not given.isna().any(axis=None):
        return given
    # An extreme row has no say in the other rows' gaps.
    ordinary = fill_gaps(given.drop(extreme.index), options.missing, options.seed)
    return given.fillna(ordinary).fillna(fill_gaps(given, options.missing, options.seed))
