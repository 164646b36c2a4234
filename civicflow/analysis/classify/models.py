"""Trains the candidate models on labelled rows, and has them guess the labels of other rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from civicflow.analysis.classify.features import View
from civicflow.analysis.classify.forest import Forest, random_forest
from civicflow.analysis.classify.linear import Linear, logistic_regression, naive_bayes, svm
from civicflow.analysis.classify.records import Records
from civicflow.analysis.methods.arrays import Floats, Labels

ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Candidate:
    fit: Callable[[sparse.csr_array, Labels, Floats, int], Linear | Forest]
    reads_all: bool
    """If this is false, it reads no character n-grams, and only the tokens that two names share."""


CANDIDATES = {
    "linear SVM": Candidate(svm, reads_all=True),
    "logistic regression": Candidate(logistic_regression, reads_all=True),
    "random forest": Candidate(random_forest, reads_all=False),
    "naive Bayes": Candidate(naive_bayes, reads_all=False),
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
        self._labels, numbered = np.unique(labels[first], return_inverse=True)
        self._commonest = int(np.bincount(labels[first], minlength=1).argmax())
        ends = np.cumsum([0, *(view.size for view in views)])
        averaging = sparse.csr_array(
            (1 / sizes[example], (example, np.arange(len(rows)))), (len(sizes), len(rows))
        )
        means = averaging @ _ones_at(self._values_in(rows, {}), ends[-1])
        uses = np.split(means.sum(axis=0), ends[1:-1])
        parts = [view.vectors(use) for view, use in zip(views, uses, strict=True)]
        # A row of this matrix is the vector of one value of one column. A table row's vector is their sum.
        vectors = sparse.block_diag(parts, format="csr")
        examples = means @ vectors
        worded = np.repeat([not view.ngrams for view in views], [part.shape[1] for part in parts])
        shared = np.flatnonzero(worded & (np.bincount(examples.indices, minlength=len(worded)) >= 2))
        seen = {True: (examples, vectors), False: (examples[:, shared], vectors[:, shared])}
        # A name weighs the fourth root of its rows, shared among its labels.
        weights = sizes / np.bincount(names)[names[first]] ** 0.75
        self._models: dict[str, tuple[Linear | Forest | None, sparse.csr_array]] = {}
        for name in models:
            examples, vectors = seen[CANDIDATES[name].reads_all]
            learnable = len(self._labels) > 1 and examples.shape[1]
            fit = (
                CANDIDATES[name].fit(examples, numbered, weights, records.options.seed) if learnable else None
            )
            self._models[name] = fit, vectors

    def guess(self, rows: Labels, swapped: dict[str, Labels] | None = None) -> dict[str, pd.DataFrame]:
        """Return, for each model, these rows' name, label and guess, and the guess's lead over the next.

        A column in `swapped` is read from those rows instead, to see how much it matters.
        """
        values = self._values_in(rows, swapped or {})
        case = np.zeros(len(rows), np.int64)
        for column in values.T:
            case = pd.factorize(case * (column.max(initial=0) + 1) + column)[0]
        cases = values[np.unique(case, return_index=True)[1]]
        guesses = {name: np.full(len(cases), self._commonest) for name in self._models}
        margins = {name: np.zeros(len(cases)) for name in self._models}
        for start in range(0, len(cases), ROWS_AT_ONCE):
            some = slice(start, start + ROWS_AT_ONCE)
            used, places = np.unique_inverse(cases[some])
            cells = _ones_at(places, len(used))
            for name, (model, vectors) in self._models.items():
                if model:
                    scores = model.scores(cells, vectors[used])
                    guesses[name][some] = self._labels[scores.argmax(axis=1)]
                    margins[name][some] = np.diff(np.sort(scores)[:, -2:])[:, 0]
        known = {"name": self.records.names.codes[rows], "label": self.records.labels.codes[rows]}
        return {
            name: pd.DataFrame({**known, "guess": guesses[name][case], "margin": margins[name][case]}, rows)
            for name in self._models
        }

    def only(self, name: str) -> Self:
        """Drop the other candidates."""
        self._models = {name: self._models[name]}
        return self

    def _values_in(self, rows: Labels, swapped: dict[str, Labels]) -> Labels:
        """Number each row's value in each view, counting on from one view's values to the next's."""
        sizes = np.array([view.size for view in self.views])
        codes = np.column_stack([view.codes[swapped.get(view.column, rows)] for view in self.views])
        numbers: Labels = codes % sizes + sizes.cumsum() - sizes
        return numbers


def _ones_at(columns: Labels, width: int) -> sparse.csr_array:
    """Return a matrix in which each row has a 1 in the columns that it lists."""
    starts = np.arange(len(columns) + 1) * columns.shape[1]
    return sparse.csr_array((np.ones(columns.size), columns.ravel(), starts), (len(columns), width))
