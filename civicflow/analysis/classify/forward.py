"""Tests forward in time: learns from earlier periods, and guesses the names that later ones bring.

Shuffled folds flatter where names arrive in waves, since a held-out name then has relatives in training.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from civicflow.analysis.classify import scores
from civicflow.analysis.classify.lookup import look_up
from civicflow.analysis.classify.records import BLANK, Records
from civicflow.analysis.classify.result import TOLERANCE, Forward, Period
from civicflow.analysis.classify.scores import FEWEST_ACCEPTED, Calibration, accepted, constant_scores, score
from civicflow.analysis.classify.validation import Learner
from civicflow.analysis.methods.arrays import Labels

MOST_STEPS = 3
INNER_FOLDS = 3
ERRORS_TO_SPARE = 1.645
"""The next period will differ again, so the precision must hold at its one-sided 95% confidence limit."""


def steps(records: Records) -> list[tuple[Labels, Labels]]:
    """Return pairs of training rows and test rows, in order of time. The last tests the latest period."""
    rows = records.labelled[records.periods.codes[records.labelled] != BLANK]
    times = records.periods.codes[rows]
    periods = np.unique(times)
    if len(periods) < 2:
        return []
    places = np.linspace(max(1, len(periods) // 3), len(periods) - 1, MOST_STEPS).astype("int64")
    starts = periods[np.unique(places)]
    return [
        (rows[times < start], rows[(times >= start) & (times < end)])
        for start, end in zip(starts, [*starts[1:], np.inf], strict=True)
        if len(np.unique(records.names.codes[rows[times < start]])) > 1
    ]


def later_lookups(records: Records) -> pd.DataFrame | None:
    """Look up later periods' rows in earlier ones, if enough of their names recur to tell anything."""
    found = [look_up(records, earlier, later) for earlier, later in steps(records)]
    trials = pd.concat(found) if found else None
    return trials if trials is not None and trials["name"].nunique() >= FEWEST_ACCEPTED else None


def run_forward(learner: Learner) -> tuple[Calibration, Forward]:
    """Test each step, and calibrate the shuffled folds' log odds again on the new names that they met."""
    records, periods = learner.records, []
    met: list[pd.DataFrame] = []
    for earlier, later in steps(records):
        found = look_up(records, earlier, later)
        span = dict.fromkeys(records.periods.of(np.sort(records.periods.codes[later])[[0, -1]]))
        name, new = " to ".join(span), np.setdiff1d(later, found.index)
        if not len(new):
            periods.append(Period(name, len(later), score(found)))
            continue
        choice = learner.validate(earlier, INNER_FOLDS)
        trials = choice.judge(learner.fit(earlier, [choice.model]).guess(new))
        periods.append(
            Period(
                name,
                len(later),
                score(pd.concat([found, trials])),
                new_names=trials["name"].nunique(),
                new=score(trials),
                new_baseline=constant_scores(trials),
                shuffled_threshold=accepted(trials, trials["accepted"]),
                forward_threshold=accepted(trials, _rule(met, records).judge(trials)["accepted"]),
            )
        )
        met.append(trials)
    rule = _rule(met, records)
    if not met:
        return rule, Forward(periods)
    pooled = rule.judge(pd.concat(met))
    taken = accepted(pooled, pooled["accepted"])
    return rule, Forward(periods, taken, scores.curve(pooled), scores.reliability(pooled))


def _rule(met: list[pd.DataFrame], records: Records) -> Calibration:
    """Find the lowest threshold that holds on these steps together, and nearly so on the last alone."""
    if sum(trials["name"].nunique() for trials in met) < FEWEST_ACCEPTED:
        return Calibration(1, 0)
    wanted, pooled = records.options.precision, pd.concat(met)
    rule = scores.calibrate(pooled)
    found = scores.thresholds(rule.judge(pooled), wanted, ERRORS_TO_SPARE)
    last = scores.cuts(rule.judge(met[-1])).sort_index().reindex(found, method="bfill")
    fails = (last["names"] >= FEWEST_ACCEPTED) & (last["right"] < (wanted - TOLERANCE) * last["names"])
    return replace(rule, threshold=scores.lowest(found[~fails]))
