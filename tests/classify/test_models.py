"""Each model against scikit-learn's, on generated vectors."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import BernoulliNB

from civicflow.analysis.classify.forest import random_forest
from civicflow.analysis.classify.linear import logistic_regression, naive_bayes, svm


def examples(seed, labels, rows=300):
    """Sparse vectors, their labels and their weights. The first vector is empty, and two are the same."""
    random = np.random.default_rng(seed)
    dense = random.random((rows, 60)) * (random.random((rows, 60)) < 0.15)
    dense[0], dense[1] = 0, dense[2]
    scores = dense[:, :labels] + dense[:, 10 : 10 + labels] + random.normal(0, 0.1, (rows, labels))
    return dense, scores.argmax(axis=1), random.uniform(0.2, 3, rows)


def as_sparse(dense):
    """A product of sparse matrices, whose entries stand in no order."""
    return sparse.csr_array(dense) @ sparse.eye_array(dense.shape[1], format="csr")


def scores_of(model, dense):
    return model.scores(sparse.eye_array(len(dense), format="csr"), as_sparse(dense))


@pytest.mark.parametrize("labels", [2, 5])
@pytest.mark.parametrize("fit", [svm, logistic_regression])
def test_a_linear_model_has_a_score_for_each_label_and_learns_planted_ones(fit, labels):
    dense, given, weights = examples(labels, labels, rows=2_000)
    scores = scores_of(fit(as_sparse(dense[:1500]), given[:1500], weights[:1500], 0), dense[1500:])
    planted = dense[1500:, :labels] + dense[1500:, 10 : 10 + labels]
    clear = np.diff(np.sort(planted)[:, -2:])[:, 0] > 0.4
    assert scores.shape == planted.shape
    assert np.mean(scores.argmax(axis=1)[clear] == planted.argmax(axis=1)[clear]) > 0.98


def test_naive_bayes_is_scikit_learns():
    dense, given, weights = examples(0, 4)
    theirs = BernoulliNB(alpha=0.1).fit(dense, given, weights).predict_joint_log_proba(dense)
    assert scores_of(naive_bayes(as_sparse(dense), given, weights, 0), dense) == pytest.approx(theirs)


@pytest.mark.parametrize("labels", [2, 6])
def test_the_forest_is_right_about_as_often_as_scikit_learns(labels):
    dense, given, weights = examples(1, labels, rows=3_000)
    learned, held = slice(400), slice(400, None)
    votes = scores_of(
        random_forest(as_sparse(dense[learned]), given[learned], weights[learned], 0), dense[held]
    )
    theirs = RandomForestClassifier(50, random_state=0).fit(dense[learned], given[learned], weights[learned])
    assert votes.sum(axis=1) == pytest.approx(1)
    assert np.mean(votes.argmax(axis=1) == given[held]) > theirs.score(dense[held], given[held]) - 0.02


def test_examples_that_no_feature_tells_apart_share_the_forests_vote_by_weight():
    dense, given = np.ones((600, 3)), np.arange(600) % 2
    votes = scores_of(random_forest(as_sparse(dense), given, 1 + 2.0 * given, 0), dense[:1])
    assert votes[0] == pytest.approx([0.25, 0.75], abs=0.02)
