"""Indices of a partition's quality, each from its published definition.

They are the 26 that NbClust computes by default (Charrad and others 2014). docs/methods.md has the formulas
and the places where NbClust departs from them. W and T are the scatter matrices within clusters and in all.
"""

from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from civicflow.analysis.methods.arrays import Floats, Labels, cluster_means
from civicflow.analysis.methods.distances import distance_matrix, squared_distances
from civicflow.analysis.methods.silhouette import silhouettes

SINGULAR = 1e-10
"""A direction that keeps less than this share of its variance counts as having none."""


class Undefined(Exception):
    """An index has no value here. The message says why, as a clause."""


class Partitions:
    """A table of at most a few thousand rows, with its partitions by number of clusters."""

    def __init__(self, points: Floats, labelings: dict[int, Labels], largest_k: int) -> None:
        self.points = points - points.mean(axis=0)
        self.n, self.p = points.shape
        self.largest_k = largest_k
        self.distances = distance_matrix(points)
        self.pairs = self.n * (self.n - 1) // 2
        self.column_squares = (self.points**2).sum(axis=0)
        self.total = self.column_squares.sum()
        widths = silhouettes(points, list(labelings.values())).mean(axis=1)
        self._partitions = {
            k: Partition(self, labels, width)
            for (k, labels), width in zip(labelings.items(), widths, strict=True)
        }

    def __getitem__(self, k: int) -> "Partition":
        if k not in self._partitions:
            raise Undefined(f"it needs the partition into {k} clusters")
        return self._partitions[k]

    @cached_property
    def rising_sums(self) -> Floats:
        """The sum of the m smallest distances between two rows, for m from 0."""
        return np.append(0, np.sort(self.distances[np.tri(self.n, k=-1, dtype=bool)]).cumsum())

    @cached_property
    def distance_mean(self) -> float:
        return float(self.rising_sums[-1] / self.pairs)

    @cached_property
    def distance_spread(self) -> np.float64:
        """The standard deviation of the distances. Their squares add up to n times the total."""
        return np.float64(np.sqrt(self.n * self.total / self.pairs - self.distance_mean**2))

    @cached_property
    def singular_values(self) -> Floats:
        return np.linalg.svd(self.points, compute_uv=False).astype(np.float64)

    @cached_property
    def whitened(self) -> Floats | None:
        """The table in coordinates where its scatter matrix T is the identity, unless T is singular."""
        if self.n <= self.p or not self.column_squares.all():
            return None
        left, singular, _ = np.linalg.svd(self.points / np.sqrt(self.column_squares), full_matrices=False)
        return left if singular[-1] ** 2 > SINGULAR else None


class Partition:
    """One division of the rows into clusters, with the sums that the indices share."""

    def __init__(self, table: Partitions, labels: Labels, silhouette: float) -> None:
        self.table, self.labels, self.silhouette = table, labels, silhouette
        self.sizes = np.bincount(labels)
        self.k = len(self.sizes)
        self.centres = cluster_means(table.points, labels)
        self.residuals = table.points - self.centres[labels]
        self.squares = np.bincount(labels, (self.residuals**2).sum(axis=1))
        self.within = self.squares.sum()
        self.variances = cluster_means(self.residuals**2, labels)
        self.separations = np.sqrt(squared_distances(self.centres, self.centres))
        self.pairs_within = int(self.sizes @ (self.sizes - 1)) // 2

    @cached_property
    def distance_sums(self) -> Floats:
        """The sum of the distances between the rows of each two clusters, as k x k."""
        members = np.eye(self.k)[self.labels]
        return members.T @ self.table.distances @ members

    @cached_property
    def mean_within(self) -> np.float64:
        return np.float64(self.distance_sums.trace() / 2 / self.pairs_within)

    @cached_property
    def mean_between(self) -> np.float64:
        between = self.distance_sums[self.other_clusters].sum() / 2
        return np.float64(between / (self.table.pairs - self.pairs_within))

    @property
    def other_clusters(self) -> np.ndarray[tuple[int, ...], np.dtype[np.bool_]]:
        """The places off the diagonal of a k x k matrix."""
        return ~np.eye(self.k, dtype=bool)

    @cached_property
    def roots(self) -> Floats:
        """The eigenvalues of W / T: in each direction, the share of the scatter that is within clusters."""
        if (whitened := self.table.whitened) is None:
            raise Undefined("the columns depend on each other, or outnumber the rows")
        residuals = whitened - cluster_means(whitened, self.labels)[self.labels]
        roots = np.linalg.eigvalsh(residuals.T @ residuals).astype(np.float64)
        if roots[0] < SINGULAR:
            raise Undefined("the clusters have no spread in some direction")
        return roots

    @cached_property
    def split(self) -> tuple[int, np.float64, np.float64]:
        """The rows of the cluster that k + 1 divides, and its sum of squares before and after.

        In a hierarchy that cluster is plain. Otherwise it is the union of the two clusters at k + 1 that
        most nearly come from one cluster at k.
        """
        finer = self.table[self.k + 1]
        shared = np.zeros((self.k, finer.k))
        np.add.at(shared, (self.labels, finer.labels), 1 / finer.sizes[finer.labels])
        halves = np.argsort(shared[np.sort(shared)[:, -2].argmax()], kind="stable")[-2:]
        sizes, after = finer.sizes[halves], finer.squares[halves].sum()
        gain = sizes.prod() / sizes.sum() * finer.separations[halves[0], halves[1]] ** 2
        return int(sizes.sum()), after + gain, after


DUDA_SCORE = 3.2
"""The normal score at which Milligan and Cooper (1985) found Duda and Hart's test to work best."""
BEALE_LEVEL = 0.1


def krzanowski_lai(part: Partition) -> float:
    table = part.table
    before, here, after = (k ** (2 / table.p) * table[k].within for k in range(part.k - 1, part.k + 2))
    return float(abs((before - here) / (here - after)))


def calinski_harabasz(part: Partition) -> float:
    table = part.table
    return float((table.total - part.within) / (part.k - 1) / (part.within / (table.n - part.k)))


def hartigan(part: Partition) -> float:
    return float((part.within / part.table[part.k + 1].within - 1) * (part.table.n - part.k - 1))


def cubic_clustering(part: Partition) -> float:
    """Compare R squared with that of a uniform box cut into k cubes (Sarle 1983)."""
    table, k, n = part.table, part.k, part.table.n
    sides = table.singular_values[table.singular_values**2 > SINGULAR * table.total]
    # The cubes divide as many of the box's dimensions as are at least one cube long, and fewer than k.
    for divided in range(min(k - 1, len(sides)), 0, -1):
        cubes = sides / np.exp((np.log(sides[:divided]).sum() - np.log(k)) / divided)
        if cubes[divided - 1] >= 1:
            break
    left = (1 / (n + cubes[:divided])).sum() + (cubes[divided:] ** 2 / (n + cubes[divided:])).sum()
    unexplained = left / (cubes**2).sum() * (n - k) ** 2 / n * (1 + 4 / n)
    surprise = np.log(unexplained / (part.within / table.total))
    return float(surprise * np.sqrt(n * divided / 2) / (1.001 - unexplained) ** 1.2)


def scott_symons(part: Partition) -> float:
    return float(-part.table.n * np.log(part.roots).sum())


def marriott(part: Partition) -> float:
    return float(part.k**2 * part.roots.prod())


def trace_covariance(part: Partition) -> float:
    """The sum of the variances of W's columns."""
    residuals, p = part.residuals, part.table.p
    if p < 2:
        raise Undefined("it needs two columns")
    # The squares of W's entries add up to the same as those of the smaller of R'R and RR'.
    gram = residuals.T @ residuals if p <= len(residuals) else residuals @ residuals.T
    return float(((gram**2).sum() - ((residuals.sum(axis=1) @ residuals) ** 2).sum() / p) / (p - 1))


def trace_within(part: Partition) -> float:
    return float(part.within)


def friedman(part: Partition) -> float:
    return float((1 / part.roots - 1).sum())


def rubin(part: Partition) -> float:
    return float(1 / part.roots.prod())


def c_index(part: Partition) -> float:
    """Place the distances within clusters between the least and most possible (Hubert and Levin 1976)."""
    sums, pairs = part.table.rising_sums, part.pairs_within
    least, most = sums[pairs], sums[-1] - sums[-1 - pairs]
    return float(round((part.mean_within * pairs - least) / (most - least), 10))


def davies_bouldin(part: Partition) -> float:
    radii = np.sqrt(part.squares / part.sizes)
    likeness = (radii + radii[:, None]) / part.separations
    return float(likeness.max(axis=1, where=part.other_clusters, initial=0).mean())


def silhouette(part: Partition) -> float:
    return float(part.silhouette)


def duda_hart(part: Partition) -> float:
    _, before, after = part.split
    return float(after / before)


def duda_hart_critical(part: Partition) -> float:
    p, rows = part.table.p, part.split[0]
    return float(1 - 2 / (np.pi * p) - DUDA_SCORE * np.sqrt(2 * (1 - 8 / (np.pi**2 * p)) / (rows * p)))


def duda_hart_passes(part: Partition) -> bool:
    """Whether the next split gains no more than it would in one cloud. Pseudo t2 rearranges the same test."""
    return duda_hart(part) >= duda_hart_critical(part)


def pseudo_t2(part: Partition) -> float:
    rows, before, after = part.split
    return float((before - after) / after * (rows - 2))


def beale(part: Partition) -> float:
    rows, before, after = part.split
    if rows == 2:
        return np.nan
    return float((before - after) / after / ((rows - 1) / (rows - 2) * 2 ** (2 / part.table.p) - 1))


def beale_passes(part: Partition) -> bool:
    p, rows = part.table.p, part.split[0]
    return bool(fdtrc(p, (rows - 2) * p, beale(part)) >= BEALE_LEVEL)


def ratkowsky_lance(part: Partition) -> float:
    varying = part.table.column_squares > SINGULAR**2 * part.table.total
    between = part.sizes @ part.centres**2
    return float(np.sqrt(between[varying] / part.table.column_squares[varying]).mean() / np.sqrt(part.k))


def ball_hall(part: Partition) -> float:
    return float(part.within / part.k)


def point_biserial(part: Partition) -> float:
    """The correlation of two rows' distance with their being in different clusters."""
    share = part.pairs_within / part.table.pairs
    difference = part.mean_between - part.mean_within
    return float(difference * np.sqrt(share * (1 - share)) / part.table.distance_spread)


def frey(part: Partition) -> float:
    finer = part.table[part.k + 1]
    return float((finer.mean_between - part.mean_between) / (finer.mean_within - part.mean_within))


def mcclain_rao(part: Partition) -> float:
    return float(part.mean_within / part.mean_between)


def dunn(part: Partition) -> float:
    """Return the least distance between two clusters, over the largest within one."""
    nearest, widest = np.inf, 0.0
    for start in range(0, part.table.n, 64):  # Blocks of rows stay in the processor's cache.
        block = part.table.distances[start : start + 64, start:]
        together = part.labels[start : start + 64, None] == part.labels[start:]
        nearest = min(nearest, np.where(together, np.inf, block).min())
        widest = max(widest, (block * together).max())
    return float(np.float64(nearest) / widest)


def sd(part: Partition) -> float:
    """Add the scatter within clusters to the dispersion of their centres (Halkidi and others 2000)."""
    return _dispersion(part.table[part.table.largest_k]) * _scatter(part) + _dispersion(part)


def s_dbw(part: Partition) -> float:
    """Add the scatter to the density between centres over that at them (Halkidi and Vazirgiannis 2001)."""
    reach = np.linalg.norm(part.variances, axis=1).sum() / part.k**2
    ratios = []
    for first, second in zip(*np.triu_indices(part.k, 1), strict=True):
        rows = part.table.points[(part.labels == first) | (part.labels == second)]
        ends = part.centres[[first, second]]
        *at_ends, midway = (squared_distances(np.vstack([ends, ends.mean(axis=0)]), rows) <= reach).sum(
            axis=1
        )
        ratios.append(midway / max(at_ends) if max(at_ends) else 0.0)
    return _scatter(part) + float(np.mean(ratios))


def hubert(part: Partition) -> float:
    """The correlation of two rows' distance with the distance between their clusters' centres."""
    table = part.table
    shares = np.outer(part.sizes, part.sizes) / (2 * table.pairs)
    mean = (shares * part.separations).sum()
    spread = np.sqrt((shares * part.separations**2).sum() - mean**2)
    product = (part.distance_sums * part.separations).sum() / (2 * table.pairs)
    return float((product - mean * table.distance_mean) / (spread * table.distance_spread))


def d_index(part: Partition) -> float:
    """Return the mean distance from a row to its centre (Lebart, Morineau and Piron 2000)."""
    return float(np.linalg.norm(part.residuals, axis=1).mean())


def _scatter(part: Partition) -> float:
    overall = np.linalg.norm(part.table.column_squares / part.table.n)
    return float(np.linalg.norm(part.variances, axis=1).mean() / overall)


def _dispersion(part: Partition) -> float:
    apart = part.separations[part.other_clusters]
    return float(apart.max() / apart.min() * (1 / part.separations.sum(axis=1)).sum())
