"""Runs a classification: reads the table, tests the models and fills in the blank labels."""

import numpy as np
import pandas as pd

from civicflow.analysis.classify import explain, forward
from civicflow.analysis.classify.answers import assembled, without_earlier_answers
from civicflow.analysis.classify.features import kinds_of, views_of
from civicflow.analysis.classify.lookup import conflicts, held_out_rows, judge_lookups, look_up
from civicflow.analysis.classify.options import ClassifyOptions
from civicflow.analysis.classify.records import BLANK, Records, as_text, read_records
from civicflow.analysis.classify.result import ClassifyResult, Counts
from civicflow.analysis.classify.validation import FOLDS, Learner, evaluate
from civicflow.analysis.methods.threads import one_thread
from civicflow.progress import progress
from civicflow.words import counted, listed

SHUFFLED_FITS = FOLDS * (FOLDS + 1) // 2 + 1


def classify(frame: pd.DataFrame, options: ClassifyOptions) -> ClassifyResult:
    """Fill in the blanks of a label column from a text column, and say how far to trust the result."""
    given = without_earlier_answers(frame)
    records = read_records(given, options)
    blank = np.flatnonzero((records.labels.codes == BLANK) & (records.names.codes != BLANK))
    found = look_up(records, records.labelled, blank)
    new, kinds = np.setdiff1d(blank, found.index), kinds_of(records)
    fits = SHUFFLED_FITS + len(forward.steps(records)) * (forward.INNER_FOLDS + 1)

    with one_thread(), progress("classify", "fits", fits) as counter:
        learner = Learner(records, views_of(records, kinds), counter)
        choice, folds = learner.validate_nested(records.labelled)
        guessed = choice.judge(learner.fit(records.labelled, [choice.model]).guess(new))
        rule, later = choice.calibration, None
        if options.time:
            rule, later = forward.run_forward(learner)
            guessed = rule.judge(guessed)
        shuffled, ahead = held_out_rows(records), forward.later_lookups(records)
        trials = shuffled if ahead is None else ahead
        found, lookups = judge_lookups(found, trials, ahead is not None, rule.threshold, options.precision)
        on_gaps = _notes_on_gaps(records)
        return ClassifyResult(
            given=given.copy(deep=False),
            own_answers=_answers(records, found, guessed),
            options=records.options,
            features=dict(kinds),
            counts=_counts(records, guessed),
            model=choice.model,
            candidates=choice.scores,
            threshold=rule.threshold,
            evaluation=evaluate(records, folds, shuffled),
            lookups=lookups,
            forward=later,
            conflicts=conflicts(records),
            associations=explain.associations(records, folds),
            importances=explain.importances(records, folds),
            words=explain.telling_words(records),
            notes=[*_notes_on_spelling(records), *on_gaps],
            public_notes=on_gaps,
        )


def _answers(records: Records, found: pd.DataFrame, guessed: pd.DataFrame) -> pd.DataFrame:
    labels = records.labels.codes.copy()
    confidence = np.where(labels == BLANK, np.nan, 1.0)
    basis = np.where(labels == BLANK, "none", "given").astype(object)
    for way, rows in (("lookup", found), ("model", guessed)):
        labels[rows.index], confidence[rows.index] = rows["guess"], rows["confidence"]
        basis[rows.index[rows["accepted"]]] = way
    return assembled(records, labels, confidence, basis)


def _counts(records: Records, guessed: pd.DataFrame) -> Counts:
    names = records.names.codes[records.labels.codes == BLANK]
    return Counts(
        labelled_names=len(np.unique(records.names.codes[records.labelled])),
        blank_rows=len(names),
        blank_names=len(np.unique(names[names != BLANK])),
        new_rows=len(guessed),
        new_names=guessed["name"].nunique(),
        nameless_rows=int((names == BLANK).sum()),
    )


def _notes_on_spelling(records: Records) -> list[str]:
    written, usual = as_text(records.frame[records.options.label]), records.labels.of(records.labels.codes)
    if not (variants := sorted(set(written[usual.notna() & (written != usual)]))):
        return []
    return [
        f"Labels that differ only in case or spacing count as one: {listed(map(repr, variants), 4)}. "
        "The given cells are unchanged."
    ]


def _notes_on_gaps(records: Records) -> list[str]:
    options, notes = records.options, []
    if options.amount and (empty := int(records.frame[options.amount].isna().sum())):
        notes.append(f"{options.amount} is empty in {counted(empty, 'row')}, so the totals may run low.")
    blank = records.frame[records.labels.codes == BLANK]
    for column in options.features if len(blank) else []:
        there, here = records.frame[column].iloc[records.labelled].isna().mean(), blank[column].isna().mean()
        if here - there > 0.25:
            notes.append(
                f"{column} is empty in {here:.0%} of the rows to fill and {there:.0%} of the labelled ones, "
                "so the scores promise too much. Leave it out of the features."
            )
    return notes
