"""Scores trials, turns a model's margin into a confidence, and finds the threshold for a precision.

Trials are guesses at rows whose label is known. They are a table with the columns name, label, guess and
margin, which is the best label's lead over the next.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from civicflow.analysis.classify.result import Accepted, Band, Cut, Scores
from civicflow.analysis.methods.arrays import Floats

RESAMPLES = 1_000
FEWEST_ACCEPTED = 10
"""Fewer names than this show nothing about a precision."""


def name_weights(trials: pd.DataFrame) -> Floats:
    """Weigh the rows so that each name counts once."""
    names = trials["name"].to_numpy()
    weights: Floats = 1 / np.bincount(names)[names]
    return weights


def is_right(trials: pd.DataFrame) -> Floats:
    right: Floats = (trials["guess"].to_numpy() == trials["label"].to_numpy()).astype("float64")
    return right


def score(trials: pd.DataFrame) -> Scores:
    labels, guesses = trials["label"].to_numpy(), trials["guess"].to_numpy()
    return _scores(labels, guesses, np.ones(len(trials)), name_weights(trials))


def intervals(trials: pd.DataFrame, seed: int) -> tuple[Scores, Scores]:
    """Return the ends of 95% bootstrap intervals. Whole names are drawn, as a name's rows go together."""
    cells = trials.assign(rows=1.0, share=name_weights(trials)).groupby(["name", "label", "guess"])
    table = cells[["rows", "share"]].sum().reset_index()
    names, distinct = pd.factorize(table["name"])
    labels, guesses, rows, shares = (
        table[column].to_numpy() for column in ("label", "guess", "rows", "share")
    )
    random, count, drawn = np.random.default_rng(seed), len(distinct), []
    for _ in range(RESAMPLES):
        times = np.bincount(random.integers(count, size=count), minlength=count)[names]
        drawn.append(list(vars(_scores(labels, guesses, times * rows, times * shares)).values()))
    low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
    # Where every guess is right, so is every resample. The ends are at least Wilson's for that many names.
    found, z2 = np.array(list(vars(score(trials)).values())), 1.96**2 / count
    centre, reach = (found + z2 / 2) / (1 + z2), np.sqrt(z2 * found * (1 - found) + z2**2 / 4) / (1 + z2)
    low, high = np.minimum(low, centre - reach).clip(0), np.maximum(high, centre + reach).clip(max=1)
    return Scores(*low.tolist()), Scores(*high.tolist())


def _scores(labels: np.ndarray, guesses: np.ndarray, rows: Floats, names: Floats) -> Scores:
    right, size = labels == guesses, max(labels.max(), guesses.max()) + 1
    met = np.bincount(labels, rows, size) + np.bincount(guesses, rows, size)
    f1 = 2 * np.bincount(labels, rows * right, size)[met > 0] / met[met > 0]
    return Scores(
        float(names[right].sum() / names.sum()), float(rows[right].sum() / rows.sum()), float(f1.mean())
    )


def constant_scores(trials: pd.DataFrame) -> Scores:
    """Return, for each score, the best that giving every row the same label can do."""
    every = [vars(score(trials.assign(guess=label))).values() for label in trials["label"].unique()]
    return Scores(*map(max, zip(*every, strict=True)))


def confusion(trials: pd.DataFrame, size: int, weights: Floats) -> Floats:
    """Return the confusion matrix, with a row for each given label and a column for each guess."""
    cells = trials["label"].to_numpy() * size + trials["guess"].to_numpy()
    return np.bincount(cells, weights, size * size).astype("float64").reshape(size, size)


def accepted(trials: pd.DataFrame, taken: pd.Series) -> Accepted:
    """Return the coverage and the precision of the trials that were taken."""
    if not taken.any():
        return Accepted(0.0, None, None)
    weights, right = name_weights(trials)[taken], is_right(trials)[taken]
    coverage = weights.sum() / trials["name"].nunique()
    return Accepted(float(coverage), float(np.average(right, weights=weights)), float(right.mean()))


@dataclass(frozen=True)
class Calibration:
    """A calibration turns a guess's margin into its confidence, and may have a threshold for accepting it."""

    slope: float
    intercept: float
    threshold: float | None = None

    def judge(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Add each guess's confidence, and whether it is accepted. Its margin becomes its log odds.

        Confidence is rounded, so that the table shows what the threshold saw.
        """
        odds = self.slope * trials["margin"] + self.intercept
        confidence = expit(odds).round(4)
        return trials.assign(margin=odds, confidence=confidence, accepted=passes(confidence, self.threshold))


def calibrate(trials: pd.DataFrame, at_zero: float = 0.5) -> Calibration:
    """Fit Platt's (1999) sigmoid, with his softened targets, and with each name counting once.

    A margin of 0 gets the confidence `at_zero` at most. Without that, a model that was never wrong in its
    trials would be sure of any text at all.
    """
    weights, right, margins = name_weights(trials), is_right(trials), trials["margin"].to_numpy()
    hits, misses = weights @ right, weights @ (1 - right)
    targets = np.where(right, (hits + 1) / (hits + 2), 1 / (misses + 2))
    scale = np.abs(margins).mean() or 1.0
    design = np.column_stack([margins / scale, np.ones(len(margins))])

    def loss(line: Floats) -> tuple[float, Floats]:
        odds = design @ line
        losses = -targets * log_expit(odds) - (1 - targets) * log_expit(-odds)
        return weights @ losses, (weights * (expit(odds) - targets)) @ design

    highest = logit(at_zero)
    slope, intercept = minimize(loss, [1.0, highest], jac=True, bounds=[(0, None), (None, highest)]).x
    return Calibration(float(slope / scale), float(intercept))


def cuts(trials: pd.DataFrame) -> pd.DataFrame:
    """Count the names at or above each confidence, those that are right, and those expected to be."""
    return _sums(trials).groupby(trials["confidence"]).sum().iloc[::-1].cumsum()


def _sums(trials: pd.DataFrame) -> pd.DataFrame:
    weights = name_weights(trials)
    return pd.DataFrame(
        {"names": weights, "right": weights * is_right(trials), "expected": weights * trials["confidence"]}
    )


def thresholds(trials: pd.DataFrame, wanted: float, errors: float = 0) -> pd.Index:
    """Return the thresholds that reach the precision with so many standard errors to spare, highest first.

    Among many cuts one will be lucky. So the count must reach it with one more mistake added, and the
    calibrated confidences must expect as much. A guess that is more likely wrong than right is not accepted,
    however many sure ones would make up for it.
    """
    cut = cuts(trials)
    needed = wanted * cut["names"]
    spare = np.maximum(wanted, errors * np.sqrt(needed * (1 - wanted)))
    reached = (cut["right"] >= needed + spare) & (cut["expected"] >= needed)
    return cut.index[reached & (cut["names"] >= FEWEST_ACCEPTED) & (cut.index >= min(0.5, wanted))]


def lowest(found: pd.Index) -> float | None:
    return float(found.min()) if len(found) else None


def passes(confidence: pd.Series, threshold: float | None) -> pd.Series:
    return confidence >= (np.inf if threshold is None else threshold)


def curve(trials: pd.DataFrame, points: int = 50) -> list[Cut]:
    """Return precision against coverage, at even steps of coverage."""
    cut = cuts(trials)
    total = cut["names"].iloc[-1]
    steps = np.unique(cut["names"].searchsorted(np.linspace(0, total, points + 1)[1:]))
    return [
        Cut(float(threshold), names / total, right / names)
        for threshold, names, right, _ in cut.iloc[steps].itertuples()
    ]


def reliability(trials: pd.DataFrame) -> list[Band]:
    """Compare the confidence with the share that was right, in each tenth of the scale."""
    bands = _sums(trials).groupby((trials["confidence"] * 10).astype("int64").clip(upper=9)).sum()
    return [
        Band(names, expected / names, right / names) for names, right, expected in bands.to_numpy().tolist()
    ]
