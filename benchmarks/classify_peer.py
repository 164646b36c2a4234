"""What a competent user would write for Los Angeles: a linear SVM on the same features, scored by name."""

import sys

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

TEXT, LABEL, CODE = "Account_Name", "Expense_Type", "Account_Code"
CATEGORIES = ["Department_Name", "Program_Name", "Source_Fund_Name"]


def inputs(rows):
    return rows[[TEXT, CODE, *CATEGORIES]].fillna("")


def prefixes(code):
    return [f"{len(code)} {code[:n]}" for n in range(len(code) + 1)]


def fit(rows):
    """Repeated rows are dropped, and each name weighs the same."""
    rows = rows.drop_duplicates([TEXT, CODE, LABEL, CATEGORIES[0]])
    features = make_column_transformer(
        (TfidfVectorizer(ngram_range=(1, 2)), TEXT),
        (TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5)), TEXT),
        (TfidfVectorizer(analyzer=prefixes, use_idf=False), CODE),
        (OneHotEncoder(handle_unknown="ignore"), CATEGORIES),
    )
    weights = 1 / rows.groupby(TEXT)[TEXT].transform("size")
    model = make_pipeline(features, LinearSVC(tol=0.01, random_state=0))
    return model.fit(inputs(rows), rows[LABEL], linearsvc__sample_weight=weights)


if __name__ == "__main__":
    table = pd.read_csv(sys.argv[1], dtype={CODE: str})
    known, blank = table.dropna(subset=[TEXT, LABEL]), table[table[LABEL].isna()]
    for train, test in GroupKFold(5).split(known, groups=known[TEXT]):
        print(fit(known.iloc[train]).score(inputs(known.iloc[test]), known[LABEL].iloc[test]))
    table.loc[blank.index, "predicted"] = fit(known).predict(inputs(blank))
    table.to_csv(sys.argv[2], index=False)
