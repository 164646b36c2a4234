"""`classify` on Los Angeles' appropriations: its scores on five fixed splits, its time, and its growth.

The peers are one label for all, and a plain SVM on the same features and folds.

For each fold the labels are blanked and the whole analysis runs, so it chooses its model and threshold
without them. A name that differs from a held-out one only in case or spacing is blanked too, so that no
held-out row is looked up. The scores are scikit-learn's, pooled for each split and then averaged.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, f1_score

from benchmarks import classify_nested_peer, classify_peer
from benchmarks.generated_ledger import hide, ledger
from benchmarks.targets import at_least
from benchmarks.timing import COMMAND, best, measure
from civicflow import classify
from civicflow.analysis.classify.forest import TREES, random_forest

TEXT, LABEL = "Account_Name", "Expense_Type"
FEATURES = "Department_Name,Program_Name,Source_Fund_Name,Account_Code"


def blanked(rows: pd.DataFrame, held: pd.Series) -> pd.DataFrame:
    names = rows[TEXT].str.casefold().str.replace(r"\s", "", regex=True)
    return rows.assign(**{LABEL: rows[LABEL].mask(names.isin(names[held]))})


def beside_truth(table: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """What the held-out rows get, beside their true label, and their weight by name."""
    return table.assign(truth=rows[LABEL], weight=1 / table.groupby(TEXT)[TEXT].transform("size"))


def answer(rows: pd.DataFrame, held: pd.Series, **options: object) -> pd.DataFrame:
    table = classify(blanked(rows, held), text=TEXT, label=LABEL, features=FEATURES, **options).table
    return beside_truth(table[held], rows)


def plain_svm(rows: pd.DataFrame, held: pd.Series) -> pd.DataFrame:
    guesses = classify_peer.fit(blanked(rows, held).dropna(subset=LABEL)).predict(
        classify_peer.inputs(rows[held])
    )
    return beside_truth(rows[held].assign(predicted=guesses, basis="none"), rows)


def constant(rows: pd.DataFrame, held: pd.Series) -> pd.DataFrame:
    """Every row gets the label that most of the other names have."""
    commonest = blanked(rows, held).drop_duplicates([TEXT, LABEL])[LABEL].mode()[0]
    return beside_truth(rows[held].assign(predicted=commonest, basis="none"), rows)


def scores(answers: pd.DataFrame) -> dict[str, float]:
    truth, guess, weight = answers["truth"], answers["predicted"], answers["weight"]
    accepted = weight * (answers["basis"] == "model")
    return {
        "name": accuracy_score(truth, guess, sample_weight=weight),
        "row": accuracy_score(truth, guess),
        "f1": f1_score(truth, guess, average="macro"),
        "precision": accuracy_score(truth, guess, sample_weight=accepted) if accepted.any() else float("nan"),
        "coverage": accepted.sum() / weight.sum(),
    }


def accuracy(rows: pd.DataFrame, folds: pd.DataFrame, ways: dict[str, Callable[..., pd.DataFrame]]) -> None:
    for name, way in ways.items():
        with ProcessPoolExecutor() as pool:
            splits = [
                pool.map(partial(way, rows), [rows[TEXT].map(folds[split]) == fold for fold in range(5)])
                for split in folds
            ]
            found = pd.DataFrame([scores(pd.concat(answers)) for answers in splits]).dropna(axis="columns")
        figures = (
            f"{score} {of.mean():.3f} ({of.min():.3f} to {of.max():.3f})" for score, of in found.items()
        )
        print(f"Los Angeles, {name}: {'; '.join(figures)}", flush=True)


def later_years(rows: pd.DataFrame) -> None:
    """Each year's new names, with the threshold set forward in time on the years before it."""
    for year in (2016, 2017):
        so_far = rows[rows["Fiscal_Year"] <= year]
        new = ~so_far[TEXT].isin(so_far.loc[so_far["Fiscal_Year"] < year, TEXT])
        so_far = so_far[new | (so_far["Fiscal_Year"] < year)]
        found = scores(answer(so_far, new[so_far.index], time="Fiscal_Year"))
        detail = f"{found['coverage']:.0%} accepted; {found['name']:.0%} of all best guesses right"
        what = f"Los Angeles: {year}'s accepted new names right"
        print(f"{what}: {found['precision']:.0%}; {detail}")


def speed(file: Path, out: Path) -> None:
    """The SVM script fits one model 6 times. The nested script and the command fit each of four 15 times."""
    ours = [COMMAND, "classify", file, "--text", TEXT, "--label", LABEL, "--features", FEATURES, "--out", out]
    commands = {
        "the SVM script": [sys.executable, classify_peer.__file__, file, out / "peer.csv"],
        "the nested script": [sys.executable, classify_nested_peer.__file__, file, out / "peer.csv"],
        "the command": ours,
        "the command with --time": [*ours, "--time", "Fiscal_Year", "--amount", "Appropriation"],
    }
    for name, command in commands.items():
        clock, processor, *_ = min(measure(*command) for _ in range(3))
        print(f"{name}: {clock:.1f} s by the clock, {processor:.1f} s of processor time", flush=True)


def forest(rows: pd.DataFrame) -> None:
    """Our forest and scikit-learn's, on one thread, learn half of the names' words and guess the others."""
    named = rows.drop_duplicates(TEXT).sample(frac=1, random_state=0)
    words = named[[TEXT, *FEATURES.split(",")]].fillna("").agg(" ".join, axis=1)
    vectors = sparse.csr_array(TfidfVectorizer(ngram_range=(1, 2), min_df=2).fit_transform(words))
    half = len(named) // 2
    labels, kinds = pd.factorize(named[LABEL][:half])
    learned, held, each = vectors[:half], vectors[half:], sparse.eye_array(len(named) - half, format="csr")
    sides = [
        lambda: random_forest(learned, labels, np.ones(half), 0).scores(each, held).argmax(axis=1),
        lambda: RandomForestClassifier(TREES, random_state=0).fit(learned, labels).predict(held),
    ]
    right = [accuracy_score(named[LABEL][half:], kinds[side()]) for side in sides]
    ours, theirs = map(best, sides)
    detail = f"{1000 * ours:.0f} against {1000 * theirs:.0f} ms; right {right[0]:.2f} against {right[1]:.2f}"
    at_least("the forest, against scikit-learn's", theirs / ours, 2, detail)


def growth(folder: Path) -> None:
    """Generated tables of Los Angeles' size, and of ten times its rows and names."""
    found = []
    for times in (1, 10):
        file = folder / "generated.csv"
        hide(ledger(1_700 * times, 22_000 * times, 9, noise=0.2), 0.6).to_csv(file, index=False)
        options = ["--text", "account", "--label", "kind", "--features", "office,code,spent"]
        found.append(measure(COMMAND, "classify", file, *options, "--out", folder / "out"))
    for name, (_, seconds, peak, _) in zip(("22,000 rows", "220,000 rows"), found, strict=True):
        print(f"generated, {name}: {seconds:.1f} s of processor time, {peak:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data" / "budget")
    parser.add_argument("--full", action="store_true", help="also later years, and ten times the size")
    parser.add_argument("--only", choices=["speed", "accuracy"])
    given = parser.parse_args()
    file = given.data / "la_appropriations.csv"
    if not file.is_file():
        sys.exit(f"{file} is not there. Name the folder that has it and folds.csv with --data.")
    rows = pd.read_csv(file, dtype={"Account_Code": str}).dropna(subset=LABEL)
    with tempfile.TemporaryDirectory() as folder:
        if given.only != "accuracy":
            speed(file, Path(folder))
            forest(rows)
        ways = {"one label for all": constant, "a plain SVM": plain_svm, "classify": answer}
        if given.only != "speed":
            accuracy(rows, pd.read_csv(given.data / "folds.csv", index_col=TEXT), ways)
        if given.full:
            later_years(rows)
            growth(Path(folder))


if __name__ == "__main__":
    main()
