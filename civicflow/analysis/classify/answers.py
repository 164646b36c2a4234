"""Turns each row's answer into the output table, the review list and the totals.

Answers are a table with a row for each row of the input. Its columns are name, period, amount, label,
confidence and basis, with each name and label in one spelling.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from civicflow.analysis.classify.options import ClassifyOptions
from civicflow.analysis.classify.records import Records, coded, normalised, read_records
from civicflow.analysis.methods.arrays import Labels
from civicflow.errors import InputError, suggest
from civicflow.tables.columns import find_column

ADDED = ["predicted", "confidence", "basis"]
BASES = ["given", "correction", "lookup", "model", "llm", "none"]
REASONS = {"none": "unsure", "llm": "language model's answer"}


def without_earlier_answers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the columns that an earlier classification added. Refuse other columns of their names."""
    if set(ADDED) <= set(frame.columns) and frame["basis"].dropna().isin(BASES).all():
        return frame.drop(columns=ADDED)
    if taken := [name for name in frame.columns if normalised(str(name)) in ADDED]:
        raise InputError(f"The table has a column {taken[0]!r}, and the result adds one. Rename that column.")
    return frame


def assembled(records: Records, labels: Labels, confidence: ArrayLike, basis: ArrayLike) -> pd.DataFrame:
    """Build the table of answers from each row's label, confidence and basis."""
    periods = records.periods
    return pd.DataFrame(
        {
            "name": records.names.of(records.names.codes),
            "period": pd.Categorical.from_codes(periods.codes, pd.Index(periods.values, "str")),
            "amount": records.amounts,
            "label": records.labels.of(labels),
            "confidence": np.asarray(confidence),
            "basis": pd.array(basis, "str"),
        }
    )


def answers_in(table: pd.DataFrame, options: ClassifyOptions) -> pd.DataFrame:
    """Read the answers back from a table that this analysis wrote."""
    records = read_records(table.drop(columns=ADDED), options)
    return assembled(records, coded(table["predicted"]).codes, table["confidence"], table["basis"])


def checked(labels_of_names: Mapping[str, str], labels: list[str]) -> dict[str, str]:
    """Refuse unknown labels, and return the others as the table spells them."""
    known = {normalised(label): label for label in labels}
    for name, label in labels_of_names.items():
        if normalised(str(label)) not in known:
            raise InputError(f"{name!r:.60}: {label!r:.60} is not a label. {suggest(str(label), labels)}")
    return {name: known[normalised(str(label))] for name, label in labels_of_names.items()}


def revised(answers: pd.DataFrame, corrections: dict[str, str], opinions: dict[str, str]) -> pd.DataFrame:
    """Put a language model's opinions and people's corrections into the answers. Corrections win."""
    answers = answers.copy()
    for basis, labels, open_to in (
        ("llm", opinions, answers["basis"] == "none"),
        ("correction", corrections, answers["basis"] != "given"),
    ):
        if labels:
            keyed = {normalised(name): label for name, label in labels.items()}
            names = answers.loc[open_to, "name"].dropna()
            found = names.map({name: keyed.get(normalised(name)) for name in names.unique()}).dropna()
            answers.loc[found.index, "label"] = found.astype("str")
            # How often a language model is right has not been measured, so it gets no confidence.
            answers.loc[found.index, ["confidence", "basis"]] = [np.nan if basis == "llm" else 1.0, basis]
    return answers


def beside(given: pd.DataFrame, answers: pd.DataFrame, label: str) -> pd.DataFrame:
    """Return the input with the three added columns. `predicted` has the label column's type."""
    is_given = (answers["basis"] == "given").to_numpy()
    column = given[find_column(given.columns, label)]
    # The first row that spells a label in the usual way, or failing that in any way.
    unusual = column.astype("str").array != answers["label"].array
    spelled = answers.assign(unusual=unusual)[is_given].sort_values("unusual", kind="stable")["label"]
    spelled = spelled.drop_duplicates()
    usual = answers["label"].map(pd.Series(spelled.index, spelled)).fillna(-1).to_numpy("int64")
    cells = column.array.take(np.where(is_given, answers.index, usual), allow_fill=True)
    return given.assign(predicted=cells, confidence=answers["confidence"].array, basis=answers["basis"].array)


def review_list(answers: pd.DataFrame, options: ClassifyOptions) -> pd.DataFrame:
    """List the names that need a person. Where a name's rows differ, the largest part's guess is shown."""
    doubtful = answers[answers["basis"].isin(REASONS) & answers["name"].notna()]
    given = answers[(answers["basis"] == "given") & answers["name"].isin(doubtful["name"].unique())]
    labels = given.groupby("name")["label"].nunique()
    # A credit that is labelled wrongly does as much harm as a charge, so neither offsets the other.
    parts = (
        doubtful.assign(rows=1, amount=doubtful["amount"].abs())
        .groupby(["name", "label", "basis"], as_index=False)
        .agg(rows=("rows", "sum"), amount=("amount", "sum"), confidence=("confidence", "mean"))
        .sort_values(["amount", "rows"], ascending=False, kind="stable")
    )
    names = parts.drop_duplicates("name").set_index("name")
    names[["rows", "amount"]] = parts.groupby("name")[["rows", "amount"]].sum()
    names = names.assign(guess=names["label"], reason=names["basis"].map(REASONS)).round({"confidence": 4})
    contested = names.index.isin(labels.index[labels > 1]) & (names["basis"] == "none")
    names["reason"] = names["reason"].mask(contested, "conflicting labels")
    names = names.sort_values(["amount", "rows", "name"], ascending=[False, False, True]).reset_index()
    return names[["name", "rows", *["amount"] * bool(options.amount), "guess", "confidence", "reason"]]


def totals(answers: pd.DataFrame, options: ClassifyOptions) -> pd.DataFrame:
    """Add up rows and amounts by label. A guess that was not accepted adds to no label."""
    keys = [*["period"] * bool(options.time), "label", "basis"]
    counted = answers.assign(rows=1, label=answers["label"].where(answers["basis"] != "none"))
    sums = counted.groupby(keys, dropna=False, observed=True)[["rows", *["amount"] * bool(options.amount)]]
    return sums.sum().reset_index()
