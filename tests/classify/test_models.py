"""Each model against scikit-learn's, on generated vectors."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import LinearSVC

from civicflow.analysis.classify.forest import random_forest
from civicflow.analysis.classify.linear import descend, naive_bayes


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
@pytest.mark.parametrize("cost", [0.1, 10])
@pytest.mark.parametrize("logistic", [False, True])
def test_the_svm_and_logistic_regression_are_liblinears(logistic, cost, labels):
    dense, given, weights = examples(labels, labels)
    ours = scores_of(descend(as_sparse(dense), given, cost * weights, 0, logistic=logistic), dense)
    theirs = LogisticRegression(solver="liblinear") if logistic else LinearSVC(dual=False)
    for label in range(labels):
        theirs.set_params(C=cost, tol=1e-8).fit(dense, given == label, weights)
        assert ours[:, label] == pytest.approx(theirs.decision_function(dense), abs=0.03)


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
