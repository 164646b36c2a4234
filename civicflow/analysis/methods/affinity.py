"""Affinity propagation (Frey and Dueck 2007): rows pass messages until they agree on which are exemplars.

It seeks the exemplars that minimise the squared distances to them, less the preference for each. A round
takes time, and the messages memory, that grow with the square of the distinct rows.
"""

import numpy as np

from civicflow.analysis.methods.arrays import Labels, Singles, by_size, distinct_rows
from civicflow.analysis.methods.clustering import Clustering, Parameters, Subsample
from civicflow.analysis.methods.distances import nearest, squared_distances
from civicflow.analysis.methods.options import MethodOptions
from civicflow.analysis.methods.threads import kernel

WORTH_A_CLUSTER = 0.05
"""By default a cluster must save this share of the total sum of squares."""
# A message is remembered for about 1 / (1 - damping) rounds, so patience is counted in such spans. A fixed
# number of rounds would take a heavily damped run for finished before it had begun.
STEADY_SPANS, FEWEST_STEADY_ROUNDS = 3, 15
MOST_SPANS, MOST_ROUNDS = 100, 2_000
BLOCK = 64


def affinity(sample: Subsample, _k: int, options: MethodOptions) -> Clustering:
    """Find the exemplars, and give each row the nearest."""
    # Equal rows would pass the role of exemplar back and forth for ever, so they act as one weighted row.
    first, place = distinct_rows(sample.points)
    points, weights = sample.points[first], np.bincount(place)
    preference = options.preference
    if preference is None:
        preference = -WORTH_A_CLUSTER * float(sample.points.var(axis=0).sum()) * len(sample)
    parameters: Parameters = {"preference": preference, "damping": options.damping}

    costs = squared_distances(points, points)
    costs *= weights[:, None]
    # Rounds wait on memory, so the matrices are in single precision, in a unit that fits its range.
    unit = max(float(costs.max()), abs(preference)) or 1.0
    similarity = np.divide(costs, -unit, out=np.empty(costs.shape, np.float32))
    # Other ties are broken by a disturbance too small to change any choice that is not one.
    similarity *= 1 + 1e-5 * np.random.default_rng(options.seed).random(costs.shape, np.float32)
    np.fill_diagonal(similarity, preference / unit)
    chosen = np.ones(len(points), np.int64)
    span = 1 / (1 - options.damping)
    patience = max(round(STEADY_SPANS * span), FEWEST_STEADY_ROUNDS)
    rounds = min(round(MOST_SPANS * span), MOST_ROUNDS)
    if len(points) > 1 and not _exchange(similarity, np.float32(options.damping), rounds, patience, chosen):
        note = f"It did not converge in {rounds:,} rounds. Raise the damping or the preference."
        return sample.unconverged("affinity", parameters, note)

    # As in the paper's program, each cluster then takes its most central member as its exemplar.
    groups, _ = nearest(points, points[chosen == 1])
    members = (np.flatnonzero(groups == group) for group in np.unique(groups))
    exemplars = [rows[costs[np.ix_(rows, rows)].sum(axis=0).argmin()] for rows in members]
    labels, _ = nearest(sample.table, points[exemplars])
    return Clustering("affinity", by_size(labels), len(sample), parameters)


@kernel
def _exchange(similarity: Singles, damping: np.float32, rounds: int, patience: int, chosen: Labels) -> bool:
    """Pass messages until the exemplars stay the same, and mark those in `chosen`.

    A row's availabilities of one round and its responsibilities of the next are updated together, so that
    each matrix is read once a round.
    """
    n, fresh, zero = len(similarity), np.float32(1) - damping, np.float32(0)
    responsibility, availability = np.zeros_like(similarity), np.zeros_like(similarity)
    # A row's support is its responsibility to itself, and the positive ones of the other rows to it.
    support, next_support, offers = np.zeros(n, np.float32), np.zeros(n), np.zeros(n, np.float32)
    steady = 0
    for _ in range(rounds):
        exemplars = 0
        steady += 1
        for i in range(n):
            s, r, a = similarity[i], responsibility[i], availability[i]
            own = damping * a[i] + fresh * (support[i] - r[i])
            for j in range(n):
                a[j] = damping * a[j] + fresh * min(support[j] - max(r[j], zero), zero)
                offers[j] = a[j] + s[j]
            a[i], offers[i] = own, own + s[i]
            if chosen[i] != (own + r[i] > 0):
                chosen[i], steady = 1 - chosen[i], 0
            exemplars += chosen[i]

            favourite, best, second = 0, np.float32(-np.inf), np.float32(-np.inf)
            for start in range(0, n, BLOCK):
                # Counting vectorises, and shows that most blocks need no search.
                block, higher = offers[start : start + BLOCK], 0
                for j in range(len(block)):
                    higher += block[j] > second
                for j in range(start, start + len(block) if higher else start):
                    if offers[j] > second:
                        second = min(offers[j], best)
                        if offers[j] > best:
                            favourite, best = j, offers[j]
            # Two entries differ from the rest. They are set apart, so that the loop has no branch.
            to_favourite = damping * r[favourite] + fresh * (s[favourite] - second)
            for j in range(n):
                r[j] = damping * r[j] + fresh * (s[j] - best)
            r[favourite] = to_favourite
            for j in range(n):
                next_support[j] += max(r[j], zero)
            next_support[i] += min(r[i], zero)
        for j in range(n):
            support[j], next_support[j] = next_support[j], 0.0
        if steady >= patience and exemplars:
            return True
    return False
