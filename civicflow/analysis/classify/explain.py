"""Finds the columns and the words that go with each label."""

import numpy as np
import pandas as pd
from scipy import sparse

from civicflow.analysis.classify.features import kind_of, prefixes, token_matrix, words
from civicflow.analysis.classify.records import BLANK, Coded, Records, coded
from civicflow.analysis.classify.result import Association, Importance, TellingWord
from civicflow.analysis.classify.scores import name_weights, score
from civicflow.analysis.classify.validation import Fold
from civicflow.analysis.methods.arrays import Labels

SHUFFLES = 3
PREFIXES_TRIED = 4
WORDS_FOR_A_LABEL = 8


def associations(records: Records, folds: list[Fold]) -> dict[str, Association]:
    """Measure how well each column tells the label, the best first. Amounts are cut into tenths."""
    trials = pd.concat([fold.trials.assign(fold=number) for number, fold in enumerate(folds)])
    found = {}
    for column in records.frame.columns.drop(records.options.label):
        cells = records.frame[column].iloc[trials.index]
        kind = "code" if column in records.options.codes else kind_of(cells)
        if kind == "amount" and cells.nunique() > 10:
            cells = np.ceil(cells.rank(pct=True).astype("float64") * 10)
        values = coded(cells)
        if len(np.unique(values.codes)) > 1:
            levels = [*(_prefix_levels(values) if kind == "code" else []), values.codes + 1]
            found[column] = Association(
                cramers_v(levels[-1], trials["label"].to_numpy()), _alone(levels, trials)
            )
    return dict(sorted(found.items(), key=lambda item: -item[1].alone))


def _prefix_levels(codes: Coded) -> list[Labels]:
    """Number each row's prefix, for each length of prefix from none upwards."""
    every = [prefixes(code) for code in [*codes.values, ""]]
    levels = (pd.Series([own[: length + 1][-1] for own in every]) for length in range(PREFIXES_TRIED + 1))
    return [level.factorize()[0][codes.codes] for level in levels]


def _alone(levels: list[Labels], trials: pd.DataFrame) -> float:
    """Return the accuracy by name of guessing the label from one column alone.

    Each held-out row gets the usual label of its value, at the finest level that the other folds know.
    """
    labels, fold, weights = trials["label"].to_numpy(), trials["fold"].to_numpy(), name_weights(trials)
    guesses = np.empty_like(labels)
    size = labels.max() + 1
    for values in [np.zeros_like(labels), *levels]:
        cells, cell = np.unique_inverse(values * size + labels)
        for number in np.unique(fold):
            votes = np.bincount(cell, weights * (fold != number))
            usual = np.full(values.max() + 1, BLANK)
            # The label with the most votes is written last. In a tie, that is the first label.
            rising = cells[np.lexsort((-cells, votes))][np.count_nonzero(votes == 0) :]
            usual[rising // size] = rising % size
            known = (fold == number) & (usual[values] != BLANK)
            guesses[known] = usual[values[known]]
    return float(np.average(guesses == labels, weights=weights))


def cramers_v(values: Labels, labels: Labels) -> float:
    """Return Cramér's V with Bergsma's (2013) correction. Without it, any varied column would score."""
    table = sparse.csr_array((np.ones(len(values)), (values, labels))).tocoo()
    rows, columns, spare = table.sum(axis=1), table.sum(axis=0), len(values) - 1
    sides = np.array([np.count_nonzero(rows), np.count_nonzero(columns)]) - 1
    phi2 = (table.data**2 / rows[table.row] / columns[table.col]).sum() - 1 - sides.prod() / spare
    room = (sides - sides**2 / spare).min()
    return float(np.sqrt(np.clip(phi2 / room, 0, 1))) if room > 0 else 0.0


def importances(records: Records, folds: list[Fold]) -> dict[str, Importance]:
    """Measure the accuracy by name that is lost when one column is shuffled among held-out names."""
    random, options = np.random.default_rng(records.options.seed), records.options
    names = [fold.trials["name"].nunique() for fold in folds]
    found = {}
    for column in [options.text, *options.features]:
        losses = []
        for fold in folds:
            rows, weights = np.tile(fold.trials.index, SHUFFLES), name_weights(fold.trials)
            # Each name is as likely to lend its value, or the largest would lend nearly all of them.
            lenders = random.choice(fold.trials.index, len(rows), p=weights / weights.sum())
            shuffled = fold.fit.guess(rows, {column: lenders})[fold.model]
            losses.append(score(fold.trials).name_accuracy - score(shuffled).name_accuracy)
        found[column] = Importance(float(np.average(losses, weights=names)), min(losses), max(losses))
    return dict(sorted(found.items(), key=lambda item: -item[1].loss))


def telling_words(records: Records) -> dict[str, list[TellingWord]]:
    """Find the words that two or more of a label's names have, the most typical first."""
    matrix, tokens = token_matrix(records.names, words)
    rows = records.labelled
    names, labels = np.unique([records.names.codes[rows], records.labels.codes[rows]], axis=1)
    total, everywhere = len(np.unique(names)), matrix[np.unique(names)].sum(axis=0)
    lengths = np.array([len(token) for token in tokens])
    found: dict[str, list[TellingWord]] = {}
    for code, label in enumerate(records.labels.values):
        own = names[labels == code]
        here = matrix[own].sum(axis=0)
        excess = here - everywhere * len(own) / total
        usable = np.flatnonzero((here >= 2) & (excess > 1) & (lengths > 1))
        strength = excess[usable] / np.sqrt(everywhere[usable] * (total - everywhere[usable]))
        found[label] = []
        for at in usable[np.lexsort([lengths[usable], -strength])]:
            if not any(set(tokens[at].split()) & set(word.text.split()) for word in found[label]):
                found[label].append(TellingWord(tokens[at], int(here[at]), int(everywhere[at])))
            if len(found[label]) == WORDS_FOR_A_LABEL:
                break
    return found
