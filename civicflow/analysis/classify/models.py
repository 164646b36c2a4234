"""Trains the candidate models on labelled rows. Call it inside `library.scikit_learn`."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from civicflow.analysis.classify.features import View
from civicflow.analysis.classify.records import Records
from civicflow.analysis.methods.arrays import Floats, Labels

ROWS_AT_ONCE = 20_000
TREES = 50
MOST_NAMES_IN_A_TREE = 2_000

Scorer = Callable[[Any], Floats]
"""A scorer takes vectors and returns a score for each label."""


def _svm(vectors: Any, labels: Labels, weights: Floats, seed: int) -> Scorer:
    from sklearn.svm import LinearSVC

    model = LinearSVC(dual=True, tol=0.01, random_state=seed).fit(vectors, labels, _lifted(labels, weights))
    return _linear(model.coef_, model.intercept_)


def _logistic(vectors: Any, labels: Labels, weights: Floats, seed: int) -> Scorer:
    """Fit each label against the rest. The dual form is quick where tokens outnumber names."""
    from sklearn.linear_model import LogisticRegression

    models = [
        LogisticRegression(C=10, solver="liblinear", dual=True, tol=0.01, random_state=seed).fit(
            vectors, labels == label, _lifted(labels, weights)
        )
        for label in np.unique(labels)
    ]
    return _linear(np.vstack([m.coef_ for m in models]), np.concatenate([m.intercept_ for m in models]))


def _lifted(labels: Labels, weights: Floats) -> Floats:
    """Weigh rare labels up, halfway to the common ones. Only the linear models gain from that."""
    lifted: Floats = weights / np.sqrt(np.bincount(labels, weights)[labels])
    lifted /= lifted.mean()
    return lifted


def _linear(coefficients: Floats, intercepts: Floats) -> Scorer:
    if len(intercepts) == 1:  # For two labels there is one score, the second label's.
        coefficients, intercepts = (
            np.vstack([-coefficients, coefficients]),
            np.append(-intercepts, intercepts),
        )
    columns = np.ascontiguousarray(coefficients.T)
    return lambda vectors: vectors @ columns + intercepts


def _forest(vectors: Any, labels: Labels, weights: Floats, seed: int) -> Scorer:
    from sklearn.ensemble import RandomForestClassifier

    sample = min(len(labels), MOST_NAMES_IN_A_TREE)
    model = RandomForestClassifier(TREES, max_samples=sample, random_state=seed).fit(vectors, labels, weights)
    scorer: Scorer = model.predict_proba
    return scorer


def _bayes(vectors: Any, labels: Labels, weights: Floats, seed: int) -> Scorer:
    from sklearn.naive_bayes import BernoulliNB

    scorer: Scorer = BernoulliNB(alpha=0.1).fit(vectors, labels, weights).predict_joint_log_proba
    return scorer


@dataclass(frozen=True)
class Candidate:
    fit: Callable[[Any, Labels, Floats, int], Scorer]
    spelling: bool
    """This is true if it reads character n-grams. The others read only tokens that two names share."""


CANDIDATES = {
    "linear SVM": Candidate(_svm, spelling=True),
    "logistic regression": Candidate(_logistic, spelling=True),
    "random forest": Candidate(_forest, spelling=False),
    "naive Bayes": Candidate(_bayes, spelling=False),
}
"""In a tie, the earlier one is chosen."""


class Trained:
    """This holds the candidates as trained on some rows. They have seen nothing of any other row.

    A name with its label is one example, the mean of its rows, so a name in 3,000 rows cannot drown the rest.
    """

    def __init__(self, records: Records, views: list[View], rows: Labels, models: Iterable[str]) -> None:
        self.records, self.views = records, views
        names, labels = records.names.codes[rows], records.labels.codes[rows]
        pairs = names * len(records.labels.values) + labels
        _, first, example, sizes = np.unique(
            pairs, return_index=True, return_inverse=True, return_counts=True
        )
        self.labels = np.unique(labels)
        self._vectors, parts = [], []
        for view in views:
            means = sparse.csr_array(
                (1 / sizes[example], (example, view.codes[rows] % view.size)), (len(sizes), view.size)
            )
            self._vectors.append(view.vectors(means.sum(axis=0)))
            parts.append(means @ self._vectors[-1])
        examples = _joined(parts)
        worded = np.repeat([not view.spelling for view in views], [part.shape[1] for part in parts])
        self._shared = np.flatnonzero(worded & (examples.count_nonzero(axis=0) >= 2))
        # A name weighs the fourth root of its rows, shared among its labels.
        weights = sizes / np.bincount(names)[names[first]] ** 0.75
        self._scorers: dict[str, Scorer | None] = {}
        for model in models:
            seen = self._read_by(model, examples)
            learnable = len(self.labels) > 1 and seen.shape[1]
            fit = CANDIDATES[model].fit
            self._scorers[model] = (
                fit(seen, labels[first], weights, records.options.seed) if learnable else None
            )
        self._commonest = int(np.bincount(labels[first], minlength=1).argmax())

    def guess(self, rows: Labels, swapped: dict[str, Labels] | None = None) -> dict[str, pd.DataFrame]:
        """Return, for each model, these rows' name, label and guess, and the guess's lead over the next.

        A column in `swapped` is read from those rows instead, to see how much it matters.
        """
        codes = np.column_stack([view.codes[(swapped or {}).get(view.column, rows)] for view in self.views])
        case = pd.DataFrame(codes).groupby(list(range(len(self.views)))).ngroup().to_numpy()
        cases = codes[np.unique(case, return_index=True)[1]]
        guesses = {model: np.full(len(cases), self._commonest) for model in self._scorers}
        margins = {model: np.zeros(len(cases)) for model in self._scorers}
        for start in range(0, len(cases), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            vectors = _joined([v[values] for v, values in zip(self._vectors, cases[some].T, strict=True)])
            for model, scorer in self._scorers.items():
                if scorer:
                    scores = scorer(self._read_by(model, vectors))
                    guesses[model][some] = self.labels[scores.argmax(axis=1)]
                    margins[model][some] = np.diff(np.sort(scores)[:, -2:])[:, 0]
        known = {"name": self.records.names.codes[rows], "label": self.records.labels.codes[rows]}
        return {
            model: pd.DataFrame(
                {**known, "guess": guesses[model][case], "margin": margins[model][case]}, rows
            )
            for model in self._scorers
        }

    def only(self, model: str) -> Self:
        """Drop the other candidates."""
        self._scorers = {model: self._scorers[model]}
        return self

    def _read_by(self, model: str, vectors: Any) -> Any:
        return vectors if CANDIDATES[model].spelling else vectors[:, self._shared]


def _joined(parts: list[Any]) -> Any:
    """Join matrices side by side, with the sorted 32-bit indices that liblinear and the trees need."""
    joined = sparse.hstack(parts, format="csr")
    joined.indices, joined.indptr = sparse.safely_cast_index_arrays(joined)
    joined.sort_indices()
    return joined
