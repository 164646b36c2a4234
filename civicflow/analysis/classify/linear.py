"""Fits the linear models: a support vector machine, logistic regression and naive Bayes.

Each fit takes the examples' vectors, their labels numbered from 0, and their weights. The first two solve
liblinear's problems (Fan and others 2008) by its method, dual coordinate descent. They fit every label
against the rest in one pass over the vectors, where liblinear makes a pass for each label.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from civicflow.analysis.methods.arrays import Floats, Labels, Singles
from civicflow.analysis.methods.threads import kernel

TOLERANCE = 0.01
"""A fit ends when no example's gradient is steeper than this."""
MOST_PASSES = 1_000
SMOOTHING = 0.1

SparseRows = tuple[NDArray[np.uint64], NDArray[np.uint32], Singles]
"""A matrix as kernels take it: each row's start, and its entries' features and values. Unsigned indices
spare numba a test for negative ones."""


@dataclass(frozen=True)
class Linear:
    """A linear model scores each label by a weighted sum of the features."""

    coefficients: Floats
    """There is a row for each feature, and a column for each label."""
    intercepts: Floats
    binary: bool = False
    """This is true if the model sees only whether a feature is present."""

    def scores(self, cells: sparse.csr_array, values: sparse.csr_array) -> Floats:
        """Score the vectors `cells @ values`. Each value is scored once, however many rows have it."""
        scores: Floats = cells @ ((values.sign() if self.binary else values) @ self.coefficients)
        return scores + self.intercepts


def svm(vectors: sparse.csr_array, labels: Labels, weights: Floats, seed: int) -> Linear:
    return descend(vectors, labels, _balanced(labels, weights), seed, logistic=False)


def logistic_regression(vectors: sparse.csr_array, labels: Labels, weights: Floats, seed: int) -> Linear:
    return descend(vectors, labels, 10 * _balanced(labels, weights), seed, logistic=True)


def naive_bayes(vectors: sparse.csr_array, labels: Labels, weights: Floats, seed: int) -> Linear:
    """Fit Bernoulli naive Bayes, whose scores are the logs of joint probabilities."""
    totals = np.bincount(labels, weights)
    present = vectors.sign().T @ (np.eye(len(totals))[labels] * weights[:, None])
    chances = (present + SMOOTHING) / (totals + 2 * SMOOTHING)
    absent = np.log1p(-chances)
    return Linear(np.log(chances) - absent, np.log(totals / totals.sum()) + absent.sum(axis=0), binary=True)


def arrays_of(vectors: sparse.csr_array) -> SparseRows:
    vectors.sort_indices()
    return (
        vectors.indptr.astype(np.uint64),
        vectors.indices.astype(np.uint32),
        vectors.data.astype(np.float32),
    )


def _balanced(labels: Labels, weights: Floats) -> Floats:
    """Weigh rare labels up, halfway to the common ones. Neither naive Bayes nor the forest gains by it."""
    balanced: Floats = weights / np.sqrt(np.bincount(labels, weights)[labels])
    balanced /= balanced.mean()
    return balanced


def descend(vectors: sparse.csr_array, labels: Labels, costs: Floats, seed: int, *, logistic: bool) -> Linear:
    """Minimise half the squared coefficients and intercept, plus each example's cost times its loss.

    The loss is the logistic one, or else the squared hinge.
    """
    size, random = labels.max() + 1, np.random.default_rng(seed)
    matrix, lengths = arrays_of(vectors), vectors.power(2).sum(axis=1) + 1
    coefficients, duals = np.zeros((vectors.shape[1] + 1, size), np.float32), np.zeros((len(labels), size))
    for _ in range(MOST_PASSES):
        order, steps = random.permutation(len(labels)), np.empty(size, np.float32)
        if _pass(matrix, lengths, labels, costs, logistic, order, coefficients, duals, steps) < TOLERANCE:
            break
    return Linear(coefficients[:-1].astype(np.float64), coefficients[-1].astype(np.float64))


@kernel
def _pass(
    matrix: SparseRows,
    lengths: Floats,
    labels: Labels,
    costs: Floats,
    logistic: bool,
    order: Labels,
    coefficients: Singles,
    duals: Floats,
    steps: Singles,
) -> float:
    """Set each example's dual variables to their best in turn, and return the steepest gradient met."""
    starts, features, values = matrix
    steepest, size = 0.0, len(steps)
    for example in order:
        cost, length, moved = costs[example], lengths[example], False
        for label in range(size):
            steps[label] = coefficients[-1, label]
        for at in range(starts[example], starts[example + 1]):
            feature, value = features[at], values[at]
            for label in range(size):
                steps[label] += value * coefficients[feature, label]
        for label in range(size):
            sign = 1.0 if label == labels[example] else -1.0
            margin, old = sign * steps[label], duals[example, label]
            if logistic:
                # Newton's method on the dual's log odds cannot overshoot twice if it halts at 0 on the way.
                odds = np.log(old / (cost - old)) if 0 < old < cost else 0.0
                new = old if odds else cost / 2
                gradient = error = length * (new - old) + margin + odds
                while abs(error) > TOLERANCE / 10:
                    ahead = odds - error / (1 + length * new * (1 - new / cost))
                    odds = 0.0 if ahead * odds < 0 else ahead
                    new = cost / (1 + np.exp(-odds))
                    error = length * (new - old) + margin + odds
            else:
                gradient = margin - 1 + old / (2 * cost)
                if old == 0 and gradient > 0:
                    gradient = 0.0
                new = max(old - gradient / (length + 1 / (2 * cost)), 0.0)
            steepest, moved = max(steepest, abs(gradient)), moved or new != old
            duals[example, label], steps[label] = new, sign * (new - old)
            coefficients[-1, label] += steps[label]
        if not moved:
            continue
        for at in range(starts[example], starts[example + 1]):
            feature, value = features[at], values[at]
            for label in range(size):
                coefficients[feature, label] += value * steps[label]
    return steepest
