"""Two ways to choose the number of clusters: the gap statistic, and a vote of 24 indices.

The gap statistic (Tibshirani, Walther and Hastie 2001) compares k-means on the table with k-means on noise.
The vote follows the rules of Charrad and others (2014).
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from math import isfinite, isnan, nan

import numpy as np

from civicflow.analysis.methods import indices
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Floats, Labels, as_points, sample_rows
from civicflow.analysis.methods.choices import Ballot, GapStatistic, Vote
from civicflow.analysis.methods.indices import Partition, Partitions, Undefined
from civicflow.analysis.methods.kmeans import default_starts, kmeans_sweep
from civicflow.analysis.methods.threads import one_thread, spread

PERFECT_FIT = 1e-12
"""The share of the total that stands in for a sum of squares of 0, which has no logarithm."""


def gap_statistic(
    points: Floats, ks: Iterable[int], *, references: int | None = None, seed: int = 0
) -> GapStatistic:
    """Compare k-means on the table with k-means on uniform tables in the box of its components."""
    sample = as_points(points[sample_rows(len(points), SMALL_SAMPLE, seed)])
    # The table gets no more starts than the references do, or better optima would pass for structure.
    starts = max(default_starts(*sample.shape) // 20, 2)
    references = references or (100 if len(sample) <= 500 else 30)
    fits = kmeans_sweep(sample, {1, *(k for k in ks if k < len(sample))}, starts=starts, seed=seed)
    if fits[1].inertia == 0:
        return GapStatistic([], [], [], [], [], 1, len(sample))
    observed = np.log([max(fit.inertia, PERFECT_FIT * fits[1].inertia) for fit in fits.values()])

    with one_thread():
        left, singular, _ = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    sides = np.ptp(left * singular, axis=0)

    def reference(number: int) -> Floats:
        noise = np.random.default_rng([seed, number]).random((len(sample), len(sides))) * sides
        return np.log([fit.inertia for fit in kmeans_sweep(noise, fits, starts=starts, seed=number).values()])

    logs = np.array(spread(reference, range(references)))
    expected, error = logs.mean(axis=0), logs.std(axis=0) * np.sqrt(1 + 1 / references)
    gap = expected - observed
    enough = np.append(gap[:-1] >= gap[1:] - error[1:], True)
    k = list(fits)[enough.argmax()]
    return GapStatistic(
        list(fits), observed.tolist(), expected.tolist(), gap.tolist(), error.tolist(), k, len(sample)
    )


Index = Callable[[Partition], float]
Curve = Callable[[int], float]
"""An index by k, which is NaN where the index has no value."""
Rule = Callable[[Curve, Partitions, list[int]], int]
"""Picks one of the candidates, or raises Undefined."""


def _best(score: Callable[[Curve, int], float]) -> Rule:
    def rule(curve: Curve, _table: Partitions, ks: list[int]) -> int:
        if not (scores := {k: value for k in ks if not isnan(value := score(curve, k))}):
            raise Undefined("it has no value at the neighbouring numbers of clusters")
        return max(scores, key=scores.__getitem__)

    return rule


def _first_to_pass(test: Callable[[Partition], bool]) -> Rule:
    def rule(curve: Curve, table: Partitions, ks: list[int]) -> int:
        for k in ks:
            if not isnan(curve(k)) and test(table[k]):
                return k
        raise Undefined("its test asks for more clusters than were tried")

    return rule


def _last_before_one(curve: Curve, _table: Partitions, ks: list[int]) -> int:
    below = next((k for k in ks if curve(k) < 1), 0)
    if below - 1 not in ks:
        raise Undefined("its ratio does not fall below 1 between the numbers of clusters tried")
    return below - 1


HIGHEST = _best(lambda f, k: f(k))
LOWEST = _best(lambda f, k: -f(k))
LARGEST_RISE = _best(lambda f, k: f(k) - f(k - 1))
LARGEST_FALL = _best(lambda f, k: f(k - 1) - f(k))
LARGEST_STEP = _best(lambda f, k: abs(f(k) - f(k - 1)))
SHARPEST_FLOOR = _best(lambda f, k: f(k - 1) - 2 * f(k) + f(k + 1))
SHARPEST_CEILING = _best(lambda f, k: 2 * f(k) - f(k - 1) - f(k + 1))

VOTERS: dict[str, tuple[Index, Rule]] = {
    "Krzanowski-Lai": (indices.krzanowski_lai, HIGHEST),
    "Calinski-Harabasz": (indices.calinski_harabasz, HIGHEST),
    "Hartigan": (indices.hartigan, LARGEST_STEP),
    "Cubic clustering criterion": (indices.cubic_clustering, HIGHEST),
    "Scott-Symons": (indices.scott_symons, LARGEST_RISE),
    "Marriott": (indices.marriott, SHARPEST_FLOOR),
    "Trace of cov W": (indices.trace_covariance, LARGEST_FALL),
    "Trace of W": (indices.trace_within, SHARPEST_FLOOR),
    "Friedman": (indices.friedman, LARGEST_RISE),
    "Rubin": (indices.rubin, SHARPEST_CEILING),
    "C index": (indices.c_index, LOWEST),
    "Davies-Bouldin": (indices.davies_bouldin, LOWEST),
    "Silhouette": (indices.silhouette, HIGHEST),
    "Duda-Hart": (indices.duda_hart, _first_to_pass(indices.duda_hart_passes)),
    "Pseudo t2": (indices.pseudo_t2, _first_to_pass(indices.duda_hart_passes)),
    "Beale": (indices.beale, _first_to_pass(indices.beale_passes)),
    "Ratkowsky-Lance": (indices.ratkowsky_lance, HIGHEST),
    "Ball-Hall": (indices.ball_hall, LARGEST_FALL),
    "Point-biserial": (indices.point_biserial, HIGHEST),
    "Frey": (indices.frey, _last_before_one),
    "McClain-Rao": (indices.mcclain_rao, LOWEST),
    "Dunn": (indices.dunn, HIGHEST),
    "SD": (indices.sd, LOWEST),
    "S_Dbw": (indices.s_dbw, LOWEST),
}
GRAPHS: dict[str, Index] = {"Hubert": indices.hubert, "D index": indices.d_index}


def vote(
    points: Floats, labelings: Mapping[int, Labels], *, candidates: Iterable[int] | None = None, seed: int = 0
) -> Vote:
    """Let each index choose among `candidates`, given the partition for each k.

    Several indices look at k + 1, so by default the largest k given is not a candidate itself.
    """
    given = sorted(k for k in labelings if k > 1)
    ks = (given[:-1] or given) if candidates is None else sorted(set(candidates) & set(given))
    rows = _sample(len(points), labelings.values(), seed)
    partitions = {1: np.zeros(len(rows), np.int64)} | {k: labelings[k][rows] for k in given}
    # Division by zero is expected: it gives the NaN that marks an index as undefined.
    with one_thread(), np.errstate(all="ignore"):
        table = Partitions(as_points(points[rows]), partitions, max(ks, default=1))
        ballots = [_ballot(name, index, rule, table, ks) for name, (index, rule) in VOTERS.items()]
        graphs = {
            name: {k: value for k in ks if isfinite(value := index(table[k]))}
            for name, index in GRAPHS.items()
        }
    counts = Counter(ballot.k for ballot in ballots)
    tally = {k: counts[k] for k in ks}
    winner = max(ks, key=tally.__getitem__) if any(tally.values()) else None
    return Vote(ballots, winner, tally, len(rows), graphs)


def _sample(n: int, labelings: Iterable[Labels], seed: int) -> Labels:
    """Draw a seeded sample, and add one row of any cluster that it would miss."""
    rows = sample_rows(n, SMALL_SAMPLE, seed)
    for labels in labelings:
        missed = np.setdiff1d(np.arange(labels.max() + 1), labels[rows])
        rows = np.union1d(rows, np.array([np.argmax(labels == cluster) for cluster in missed], np.int64))
    return rows


def _ballot(name: str, index: Index, rule: Rule, table: Partitions, ks: list[int]) -> Ballot:
    reasons = []

    @cache
    def curve(k: int) -> float:
        try:
            return index(table[k])
        except Undefined as reason:
            reasons.append(str(reason))
            return nan

    values = {k: curve(k) if isfinite(curve(k)) else None for k in ks}
    if all(isnan(curve(k)) for k in ks):
        return Ballot(name, values, None, next(iter(reasons), "it is undefined on this table"))
    try:
        return Ballot(name, values, rule(curve, table, ks))
    except Undefined as reason:
        return Ballot(name, values, None, str(reason))
