"""What a competent user would write with scikit-learn to do the work of `classify` on Los Angeles' budget.

It chooses among the same four models, calibrates the winner, sets a threshold, and tests all that on folds of
names that had no part in it. It is tuned as `classify` is: a name with its label is one example, each value
is vectorised once for all four models, and a fit that leaves out two folds serves both. It does not test its
lookups, give intervals, explain the columns or write a report.
"""

import sys
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import LinearSVC

TEXT, LABEL, CODE = "Account_Name", "Expense_Type", "Account_Code"
VIEWS = [
    (TEXT, {"analyzer": "char_wb", "ngram_range": (2, 5)}),
    (TEXT, {"ngram_range": (1, 2)}),
    (CODE, {"analyzer": lambda code: [f"{len(code)} {code[:n]}" for n in range(len(code) + 1)]}),
    *(
        (column, {"ngram_range": (1, 2)})
        for column in ("Department_Name", "Program_Name", "Source_Fund_Name")
    ),
]
MODELS = {
    "svm": lambda: LinearSVC(dual=True, tol=0.01, random_state=0),
    "logistic": lambda: OneVsRestClassifier(
        LogisticRegression(C=10, solver="liblinear", dual=True, tol=0.01)
    ),
    "forest": lambda: RandomForestClassifier(50, random_state=0),
    "bayes": lambda: BernoulliNB(alpha=0.1),
}
SCORERS = {"forest": "predict_proba", "bayes": "predict_joint_log_proba"}


def counted(table):
    """For each view, each row's value and each value's tokens."""
    for column, options in VIEWS:
        codes, values = table[column].fillna("").factorize()
        yield codes, CountVectorizer(binary=True, **options).fit_transform(values)


def trials(table, views, train, tests, models=MODELS):
    """Fit on some rows. For each set of other rows, return each model's guesses and their margins."""
    example = table.loc[train].groupby([TEXT, LABEL]).ngroup().to_numpy()
    labels, share = table.loc[train, LABEL].groupby(example).first(), 1 / np.bincount(example)[example]
    vectors = [TfidfTransformer().fit(t[np.unique(c[train])]).transform(t) for c, t in views]
    means = [
        sparse.csr_matrix((share, (example, codes[train])), (len(labels), of.shape[0])) @ of
        for (codes, _), of in zip(views, vectors, strict=True)
    ]
    learned = sparse.hstack(means, format="csr")
    shared = np.flatnonzero(learned.getnnz(axis=0) >= 2)
    shared = shared[shared >= means[0].shape[1]]
    fits = {m: MODELS[m]().fit(learned[:, shared] if m in SCORERS else learned, labels) for m in models}
    for rows in tests:
        cases, case = np.unique(np.column_stack([c[rows] for c, _ in views]), axis=0, return_inverse=True)
        asked = sparse.hstack([of[codes] for of, codes in zip(vectors, cases.T, strict=True)], format="csr")
        found = {}
        for name, fit in fits.items():
            scorer = getattr(fit, SCORERS.get(name, "decision_function"))
            scores = scorer(asked[:, shared] if name in SCORERS else asked)[case]
            found[name] = table.loc[rows, [LABEL, "weight"]].assign(
                guess=fit.classes_[scores.argmax(axis=1)], margin=np.diff(np.sort(scores)[:, -2:])[:, 0]
            )
        yield found


def accuracy(rows):
    return np.average(rows["guess"] == rows[LABEL], weights=rows["weight"])


def choose(tried):
    """Return the best model, and a function that gives guesses their confidence and accepts the sure ones."""
    pooled = {name: pd.concat(part[name] for part in tried) for name in MODELS}
    best = max(pooled, key=lambda name: accuracy(pooled[name]))
    rows = pooled[best].sort_values("margin", ascending=False)
    right, weight = rows["guess"] == rows[LABEL], rows["weight"]
    sigmoid = LogisticRegression().fit(rows[["margin"]], right, weight)
    least = rows["margin"][(right * weight).cumsum() >= 0.9 * weight.cumsum()].min()
    return best, lambda new: new.assign(
        confidence=sigmoid.predict_proba(new[["margin"]])[:, 1], accepted=new["margin"] >= least
    )


def main(source, target):
    table = pd.read_csv(source, dtype={CODE: str})
    views, known = list(counted(table)), table.dropna(subset=[TEXT, LABEL])
    table["weight"] = 1 / known.groupby(TEXT)[TEXT].transform("size")
    names, distinct = known[TEXT].factorize()
    fold = np.random.default_rng(0).permutation(len(distinct))[names] % 5
    inner, outer, tested = [[] for _ in range(5)], [], []
    for pair in combinations(range(5), 2):
        found = trials(
            table, views, known.index[~np.isin(fold, pair)], [known.index[fold == n] for n in pair]
        )
        for served, tried in zip(pair[::-1], found, strict=True):
            inner[served].append(tried)
    for n in range(5):
        outer += trials(table, views, known.index[fold != n], [known.index[fold == n]])
        best, judge = choose(inner[n])
        tested.append(judge(outer[-1][best]))
    tested = pd.concat(tested)
    print(accuracy(tested), accuracy(tested[tested["accepted"]]))
    usual = known.value_counts([TEXT, LABEL]).reset_index().drop_duplicates(TEXT).set_index(TEXT)[LABEL]
    table["predicted"] = table[LABEL].fillna(table[TEXT].map(usual))
    best, judge = choose(outer)
    [new] = trials(table, views, known.index, [table.index[table["predicted"].isna()]], [best])
    new = judge(new[best])
    table.assign(predicted=table["predicted"].fillna(new["guess"]), **new[["confidence", "accepted"]]).to_csv(
        target
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
