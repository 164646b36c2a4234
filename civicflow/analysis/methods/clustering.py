"""What every clustering method is given, and the one shape of what it returns."""

from dataclasses import dataclass
from threading import Lock
from typing import TypeAlias

import numpy as np

from civicflow.analysis.methods.arrays import NOISE, Floats, Labels, sample_rows
from civicflow.analysis.methods.distances import distance_matrix, nearest
from civicflow.analysis.methods.options import Method

Parameters: TypeAlias = dict[str, int | float | str]


@dataclass(frozen=True)
class Clustering:
    """The clusters that one method found."""

    method: Method
    labels: Labels
    """Every row's cluster, numbered from the largest down, or -1 for none."""
    fitted_rows: int
    """The rows that the method saw. Where that is not all, the others were placed afterwards."""
    parameters: Parameters
    """The values used, whether given or worked out."""
    converged: bool = True
    """If not, no row has a cluster."""
    note: str = ""
    probabilities: Floats | None = None
    """A mixture's rows x clusters."""
    tree: Floats | None = None
    """A linkage's merges in SciPy's layout, over `sample_rows(len(labels), fitted_rows, seed)`."""
    curve: Floats | None = None
    """DBSCAN's distances to each row's `min_samples`-th nearest row, in rising order."""

    @property
    def clusters(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def noise(self) -> Labels:
        """The rows that a density method leaves out of every cluster."""
        return np.flatnonzero((self.labels == NOISE) & self.converged)


class Subsample:
    """The rows of a table that a method fits. Methods with the same limit share one, across threads."""

    def __init__(self, table: Floats, limit: int, seed: int) -> None:
        self.table = table
        self.rows = sample_rows(len(table), limit, seed)
        self.points = table[self.rows]
        self._nearest_rows: tuple[Labels, Floats] | None = None
        self._distances: Floats | None = None
        self._lock = Lock()

    def __len__(self) -> int:
        return len(self.rows)

    def distances(self) -> Floats:
        """Return the distance between each two of `points`. The matrix is shared, so do not change it."""
        with self._lock:
            if self._distances is None:
                self._distances = distance_matrix(self.points)
            return self._distances

    def nearest_rows(self) -> tuple[Labels, Floats]:
        """Return, for every row of the table, the nearest of `points` and the distance to it."""
        with self._lock:
            if self._nearest_rows is None:
                places, distances = np.zeros(len(self.table), np.int64), np.zeros(len(self.table))
                places[self.rows] = np.arange(len(self))
                if len(others := np.delete(np.arange(len(self.table)), self.rows)):
                    places[others], distances[others] = nearest(self.table[others], self.points)
                self._nearest_rows = places, distances
            return self._nearest_rows

    def unconverged(self, method: Method, parameters: Parameters, note: str) -> Clustering:
        """Report a method that did not settle. Its last guess would pass for a finding."""
        return Clustering(method, np.full(len(self.table), NOISE), len(self), parameters, False, note)
