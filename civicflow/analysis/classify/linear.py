"""Fits the linear models: a support vector machine, logistic regression and naive Bayes.

Each fit takes the examples' vectors, their labels numbered from 0, and their weights.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.methods.threads import scikit_learn

SMOOTHING = 0.1
DUAL = {"dual": True, "tol": 0.01}
"""liblinear's dual form is quick where tokens outnumber names."""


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
    """Fit a linear support vector machine, each label against the rest."""
    with scikit_learn():
        from sklearn.svm import LinearSVC

        warnings.filterwarnings("ignore", "The number of unique classes")  # Many rare labels are no mistake.
        model = LinearSVC(**DUAL, random_state=seed)
        model.fit(_for_liblinear(vectors), labels, _balanced(labels, weights))
    return _from_liblinear(model.coef_, model.intercept_)


def logistic_regression(vectors: sparse.csr_array, labels: Labels, weights: Floats, seed: int) -> Linear:
    """Fit a logistic regression of each label against the rest."""
    vectors, weights, kinds = _for_liblinear(vectors), _balanced(labels, weights), labels.max() + 1
    with scikit_learn():
        from sklearn.linear_model import LogisticRegression

        fits = [
            LogisticRegression(C=10, solver="liblinear", **DUAL, random_state=seed).fit(
                vectors, labels == label, weights
            )
            for label in (range(kinds) if kinds > 2 else [1])
        ]
    return _from_liblinear(
        np.vstack([fit.coef_ for fit in fits]), np.hstack([fit.intercept_ for fit in fits])
    )


def naive_bayes(vectors: sparse.csr_array, labels: Labels, weights: Floats, seed: int) -> Linear:
    """Fit Bernoulli naive Bayes, whose scores are the logs of joint probabilities."""
    totals = np.bincount(labels, weights)
    present = vectors.sign().T @ (np.eye(len(totals))[labels] * weights[:, None])
    chances = (present + SMOOTHING) / (totals + 2 * SMOOTHING)
    absent = np.log1p(-chances)
    return Linear(np.log(chances) - absent, np.log(totals / totals.sum()) + absent.sum(axis=0), binary=True)


def _balanced(labels: Labels, weights: Floats) -> Floats:
    """Weigh rare labels up, halfway to the common ones. Neither naive Bayes nor the forest gains by it."""
    balanced: Floats = weights / np.sqrt(np.bincount(labels, weights)[labels])
    balanced /= balanced.mean()
    return balanced


def _for_liblinear(vectors: sparse.csr_array) -> sparse.csr_array:
    """Copy a matrix, with the 32-bit indices that liblinear needs."""
    indices = sparse.safely_cast_index_arrays(vectors)
    return sparse.csr_array((vectors.data, *indices), vectors.shape, copy=True)


def _from_liblinear(coefficients: Floats, intercepts: Floats) -> Linear:
    if len(intercepts) == 1:  # For two labels there is one score, the second label's.
        coefficients = np.vstack([-coefficients, coefficients])
        intercepts = np.append(-intercepts, intercepts)
    return Linear(np.ascontiguousarray(coefficients.T), intercepts)
