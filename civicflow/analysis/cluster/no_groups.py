"""Generated tables that resemble a real one but hold no groups. A real gap must be stronger than theirs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from civicflow.analysis.cluster.evidence import SplitEvidence
from civicflow.analysis.cluster.scaling import FEWEST_AMOUNTS
from civicflow.analysis.methods.arrays import Floats, Labels

TableMaker = Callable[[np.random.Generator], SplitEvidence]
MOST_CORRELATION = 0.85
"""No one range makes two answers go together more closely. Beyond this they mark a kind of row."""
HERMITE_TERMS = 30


def null_tables(evidence: SplitEvidence, *, bells: bool = False) -> TableMaker:
    """Return a function that generates a table like this one, but without groups."""
    return _answers_along_a_range(evidence) if evidence.space.categorical else _clouds(evidence, bells)


def _clouds(evidence: SplitEvidence, bells: bool) -> TableMaker:
    """Generate boxes with the table's variances, or else bells.

    Of all shapes with one peak, the flat one is cut with the widest gaps, so the test holds for skewed and
    bell-shaped tables too.
    """
    points = evidence.smooth_points
    widths = np.sqrt(12 * np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T))).clip(0))

    def generate(rng: np.random.Generator) -> SplitEvidence:
        cloud = (rng.standard_normal(points.shape) / 12**0.5 if bells else rng.random(points.shape)) * widths
        return replace(
            evidence,
            columns=cloud,
            smooth=cloud,
            axes=None,
            categories=[],
            complete=np.ones(len(cloud), bool),
        )

    return generate


def _answers_along_a_range(evidence: SplitEvidence) -> TableMaker:
    """Generate categories by cutting one bell-shaped cloud at thresholds (a Gaussian copula).

    Each value is as common as in the table, and each two columns go together as closely. Independent columns
    would be too easy to beat: the answers to any scale of opinion depend on each other, and hold no groups.
    """
    rows, columns = len(evidence), evidence.columns
    blocks = evidence.space.blocks
    scores = np.column_stack([_order_values(columns, block) for block in blocks])
    ordered = np.empty_like(columns)
    for block, score in zip(blocks, scores.T, strict=True):
        ordered[:, block] = columns[np.argsort(score, kind="stable")][:, block]
        if len(block) == 1 and len(np.unique(score)) >= FEWEST_AMOUNTS:
            # A measurement is made flat, since its own two peaks would be groups.
            ordered[:, block[0]] = score.mean() + np.linspace(-1, 1, rows) * 3**0.5 * score.std()
    variances, axes = np.linalg.eigh(_hidden_correlations(scores))
    mixing = axes * np.sqrt(variances.clip(0))
    mixing /= np.linalg.norm(mixing, axis=1, keepdims=True)
    owners = np.repeat(np.arange(len(blocks)), list(map(len, blocks)))
    noise = evidence.smooth - columns

    def generate(rng: np.random.Generator) -> SplitEvidence:
        ranks = (
            (ndtr(rng.standard_normal(scores.shape) @ mixing.T) * rows).astype(np.int64).clip(max=rows - 1)
        )
        table = np.take_along_axis(ordered, ranks[:, owners], axis=0)
        return replace(
            evidence, columns=table, smooth=table + rng.permutation(noise), complete=np.ones(rows, bool)
        )

    return generate


def _order_values(columns: Floats, block: Labels) -> Floats:
    """Give a category's values the scores that go best with the other columns. A number is its own score."""
    if len(block) == 1:
        return columns[:, block[0]]
    own = columns[:, block] - columns[:, block].mean(axis=0)
    others = own.T @ np.delete(columns, block, axis=1)
    score: Floats = own @ np.linalg.eigh(others @ others.T + 1e-9 * own.T @ own)[1][:, -1]
    return score


def _hidden_correlations(scores: Floats) -> Floats:
    """Find the correlations of bells which, once cut into these scores, would correlate as the scores do.

    The correlation of two cut bells is a power series in that of the bells (Mehler's formula), and rises with
    it, so bisection solves it. For two yes-or-no columns the answer is the tetrachoric correlation.
    """
    rows = len(scores)
    spreads = scores.std(axis=0)
    standard = (scores - scores.mean(axis=0)) / np.where(spreads > 1e-9, spreads, np.inf)
    jumps, thresholds = np.diff(np.sort(standard, axis=0), axis=0), ndtri(np.arange(1, rows) / rows)
    terms, before, hermite = [], np.zeros(rows - 1), np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)
    for order in range(1, HERMITE_TERMS + 1):
        terms.append(hermite @ jumps / np.sqrt(order))
        before, hermite = hermite, (thresholds * hermite - np.sqrt(order - 1) * before) / np.sqrt(order)
    seen = standard.T @ standard / rows
    hidden: Floats = np.zeros_like(seen)
    for halving in range(1, 11):
        series = np.zeros_like(seen)
        for term in reversed(terms):
            series = (series + np.outer(term, term)) * hidden
        hidden += np.sign(seen - series) * MOST_CORRELATION / 2**halving
    np.fill_diagonal(hidden, 1)
    return hidden
