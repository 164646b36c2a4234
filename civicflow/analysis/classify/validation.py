"""Chooses a model on held-out names, and scores that choice on names that had no part in it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.classify import scores
from civicflow.analysis.classify.features import View
from civicflow.analysis.classify.models import CANDIDATES, Trained
from civicflow.analysis.classify.records import Records
from civicflow.analysis.classify.result import Evaluation, FoldScores, LabelScores, Scores
from civicflow.analysis.classify.scores import Calibration, calibrate, lowest, score, thresholds
from civicflow.analysis.methods.arrays import Labels
from civicflow.analysis.methods.threads import Outcome, spread
from civicflow.errors import CivicflowError
from civicflow.progress import Progress, interrupted

FOLDS = 5
WORK_OF_A_NAME = 100_000

Tried = dict[str, pd.DataFrame]
"""This maps each candidate to its trials: a row for each guess, with name, label and guess."""


@dataclass(frozen=True)
class Selection:
    """A selection is the model, the calibration and the threshold that some trials lead to."""

    model: str
    scores: dict[str, Scores]
    calibration: Calibration

    def judge(self, tried: Tried) -> pd.DataFrame:
        """Return the chosen model's guesses, with their confidence and whether they are accepted."""
        return self.calibration.judge(tried[self.model])


@dataclass(frozen=True)
class Fold:
    """A fold holds some held-out names, and the model that was trained and chosen without them."""

    fit: Trained
    model: str
    trials: pd.DataFrame


@dataclass(frozen=True)
class Learner:
    """A learner trains and tests the candidates on any rows of one table, and counts its fits."""

    records: Records
    views: list[View]
    counter: Progress

    def fit(self, rows: Labels, models: Iterable[str] = tuple(CANDIDATES)) -> Trained:
        if interrupted.is_set():
            raise CivicflowError("The classification was stopped.")
        fit = Trained(self.records, self.views, rows, models)
        self.counter.advance()
        return fit

    def split(self, rows: Labels, folds: int = FOLDS) -> list[Labels]:
        """Split the rows into folds, keeping each name's rows together."""
        names, of_row = np.unique(self.records.names.codes[rows], return_inverse=True)
        fold = np.random.default_rng(self.records.options.seed).permutation(len(names))[of_row] % folds
        return [rows[fold == number] for number in range(min(folds, len(names)))]

    def choose(self, tried: list[Tried]) -> Selection:
        """Choose the best candidate, and calibrate it on the same trials.

        Accuracy by name comes first, since one large name can decide the other two scores. Among the
        candidates within a standard error of the best, the mean of all three decides.
        """
        pooled = {model: pd.concat([part[model] for part in tried]) for model in CANDIDATES}
        found = {model: score(trials) for model, trials in pooled.items()}
        best = max(each.name_accuracy for each in found.values())
        names = next(iter(pooled.values()))["name"].nunique()
        least = best - np.sqrt(max(best * (1 - best), 0) / names) - 1e-9
        close = [model for model in found if found[model].name_accuracy >= least]
        model = max(close, key=lambda model: round(sum(vars(found[model]).values()), 9))
        # A margin of 0 is a tie between two labels, and any others may be right too.
        calibration = calibrate(pooled[model], at_zero=1 / min(len(self.records.labels.values), 3))
        threshold = lowest(thresholds(calibration.judge(pooled[model]), self.records.options.precision))
        return Selection(model, found, replace(calibration, threshold=threshold))

    def validate(self, rows: Labels, folds: int) -> Selection:
        """Choose a model by cross-validation on these rows."""
        parts = self.split(rows, folds)
        return self.choose(self._each(lambda part: self._hold_out(rows, part)[0], parts, rows))

    def validate_nested(self, rows: Labels) -> tuple[Selection, list[Fold]]:
        """Choose a model on all these rows, and test each fold with the choice that the other folds make.

        A fit that leaves out two folds serves twice: its trials on each help to choose for the other.
        """
        parts = self.split(rows)
        inner: list[list[Tried]] = [[] for _ in parts]
        pairs = list(combinations(range(len(parts)), 2))
        found = self._each(lambda pair: self._hold_out(rows, *(parts[n] for n in pair)), pairs, rows)
        for (one, other), (on_one, on_other) in zip(pairs, found, strict=True):
            inner[one].append(on_other)
            inner[other].append(on_one)

        def test(number: int) -> tuple[Tried, Fold]:
            choice, fit = self.choose(inner[number]), self.fit(np.setdiff1d(rows, parts[number]))
            tried = fit.guess(parts[number])
            return tried, Fold(fit.only(choice.model), choice.model, choice.judge(tried))

        outer, folds = zip(*self._each(test, range(len(parts)), rows), strict=True)
        return self.choose(list(outer)), list(folds)

    def _hold_out(self, rows: Labels, *parts: Labels) -> list[Tried]:
        """Train on the rows outside these parts, and guess each part."""
        fit = self.fit(np.setdiff1d(rows, np.concatenate(parts)))
        return [fit.guess(part) for part in parts]

    def _each(self, job: Callable[[Any], Outcome], items: Iterable[Any], rows: Labels) -> list[Outcome]:
        """Run the jobs on all cores, if there are enough names to gain by it."""
        return spread(job, items, work=WORK_OF_A_NAME * len(np.unique(self.records.names.codes[rows])))


def evaluate(records: Records, folds: list[Fold], looked_up: pd.DataFrame) -> Evaluation:
    """Score the folds. `looked_up` has the rows that folds of rows would only have to look up."""
    trials, size = pd.concat([fold.trials for fold in folds]), len(records.labels.values)
    by_name = scores.confusion(trials, size, scores.name_weights(trials))
    by_row = scores.confusion(trials, size, np.ones(len(trials)))
    sure = scores.confusion(trials, size, scores.name_weights(trials) * trials["accepted"].to_numpy())
    low, high = scores.intervals(trials, records.options.seed)
    names = trials.groupby("label")["name"].nunique()
    return Evaluation(
        **vars(scores.score(trials)),
        low=low,
        high=high,
        folds=[FoldScores(**vars(scores.score(fold.trials)), model=fold.model) for fold in folds],
        baseline=scores.constant_scores(trials),
        row_split_accuracy=float(
            (looked_up["guess"].combine_first(trials["guess"]).eq(trials["label"])).mean()
        ),
        accepted=scores.accepted(trials, trials["accepted"]),
        curve=scores.curve(trials),
        reliability=scores.reliability(trials),
        labels={
            label: LabelScores(
                names=int(names.get(at, 0)),
                rows=int(by_row[at].sum()),
                precision=_share(by_name[at, at], by_name[:, at].sum()),
                recall=_share(by_name[at, at], by_name[at].sum()),
                row_f1=_share(2 * by_row[at, at], by_row[at].sum() + by_row[:, at].sum()),
                accepted_precision=_share(sure[at, at], sure[:, at].sum()),
            )
            for at, label in enumerate(records.labels.values)
        },
        confusion_by_name=by_name.round(3).tolist(),
        confusion_by_row=by_row.astype("int64").tolist(),
    )


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
