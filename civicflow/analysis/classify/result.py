"""Defines the result of a classification. Shares and scores run from 0 to 1."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from civicflow.analysis.classify import answers
from civicflow.analysis.classify.options import ClassifyOptions
from civicflow.analysis.classify.records import normalised
from civicflow.analysis.result import Displayed, Table, as_figures

TOLERANCE = 0.03
"""The latest period may fall this far short of the precision that all periods reach together."""


@dataclass(frozen=True)
class Scores:
    """These are the three measures of how many guesses are right."""

    name_accuracy: float
    """Each name counts once: a row weighs 1 / the rows of its name."""
    row_accuracy: float
    macro_f1: float
    """This counts by row, over the labels that are given or guessed."""


@dataclass(frozen=True)
class Accepted:
    """This says how the accepted guesses did. The precisions are None if none was accepted."""

    coverage: float
    """This is the share of names that were accepted."""
    precision: float | None
    row_precision: float | None


@dataclass(frozen=True)
class FoldScores(Scores):
    model: str
    """The other folds chose this model."""


@dataclass(frozen=True)
class LabelScores:
    """These are one label's scores on held-out names."""

    names: int
    rows: int
    precision: float | None
    """This share of the names that were guessed to have this label do have it."""
    recall: float | None
    """This share of the names with this label were guessed right."""
    row_f1: float | None
    accepted_precision: float | None
    """This is the precision among the accepted guesses alone."""


@dataclass(frozen=True)
class Cut:
    """A cut is a threshold, the share of names that it accepts, and the share of those that are right."""

    threshold: float
    coverage: float
    precision: float


@dataclass(frozen=True)
class Band:
    """A band holds the guesses that have about the same confidence."""

    names: float
    confidence: float
    accuracy: float


@dataclass(frozen=True)
class Evaluation(Scores):
    """These are the scores on held-out names, which had no part in training or in any choice."""

    low: Scores
    high: Scores
    """`low` and `high` are the ends of 95% intervals."""
    folds: list[FoldScores]
    baseline: Scores
    """This is the best that giving every row the same label can do."""
    row_split_accuracy: float
    """Folds of rows, in place of names, would have claimed this accuracy."""
    accepted: Accepted
    curve: list[Cut]
    reliability: list[Band]
    labels: dict[str, LabelScores]
    confusion_by_name: list[list[float]]
    confusion_by_row: list[list[int]]
    """Both matrices have a row for each given label and a column for each guess, as in `labels`."""


@dataclass(frozen=True)
class Period:
    """A period holds the scores on later rows that were answered from earlier periods alone."""

    period: str
    rows: int
    all: Scores
    """These scores include the lookups."""
    new_names: int = 0
    new: Scores | None = None
    new_baseline: Scores | None = None
    shuffled_threshold: Accepted | None = None
    """The new names did so under a threshold from shuffled folds of the earlier periods."""
    forward_threshold: Accepted | None = None
    """The new names did so under a threshold from the forward folds before this one."""


@dataclass(frozen=True)
class Forward:
    """This holds the tests forward in time, which learn from earlier periods and guess later ones."""

    periods: list[Period]
    """The last is the latest period that has labels."""
    accepted: Accepted | None = None
    """The new names of all periods did so under the threshold that was set on them."""
    curve: list[Cut] = field(default_factory=list)
    reliability: list[Band] = field(default_factory=list)

    @property
    def new_names(self) -> int:
        return sum(period.new_names for period in self.periods)


@dataclass(frozen=True)
class Lookups:
    """This says how looking up a name did on labelled rows that were held out. It counts by row."""

    threshold: float | None
    """This is the least confidence that is accepted, or None if none reaches the wanted precision."""
    forward: bool
    """This is true if the rows were of later periods, and false if they were drawn at random."""
    rows: int
    """So many held-out rows had a name that could be looked up."""
    accuracy: float | None
    accepted_rows: int
    accepted_accuracy: float | None


@dataclass(frozen=True)
class Conflict:
    """A conflict is a name that has been given more than one label."""

    name: str
    labels: dict[str, int]
    """This counts the rows with each label, the most used first."""
    blank_rows: int


@dataclass(frozen=True)
class Association:
    """An association says how well one column tells the label."""

    cramers_v: float
    alone: float
    """Giving each value, or each code's prefix, its usual label has this accuracy on held-out names."""


@dataclass(frozen=True)
class Importance:
    """An importance says how much the model relies on one column."""

    loss: float
    """So much accuracy by name is lost when the column is shuffled."""
    low: float
    high: float
    """`low` and `high` are the range over the folds."""


@dataclass(frozen=True)
class TellingWord:
    """A telling word is much commoner among one label's names than among the rest."""

    text: str
    names: int
    """So many names have this word and this label."""
    of: int
    """So many labelled names have this word."""


@dataclass(frozen=True)
class Counts:
    """This counts the rows and names with and without a label. Case and spacing make no new name."""

    labelled_names: int
    blank_rows: int
    blank_names: int
    new_rows: int
    new_names: int
    """So many of the blank rows' names are in no labelled row."""
    nameless_rows: int
    """So many rows have neither a label nor a name."""


@dataclass(frozen=True)
class ClassifyResult(Displayed):
    """This is what `classify` filled in, and how far to trust it."""

    given: Table
    """This is the table that was given."""
    own_answers: Table
    """This holds each row's answer before corrections and second opinions."""
    options: ClassifyOptions
    features: dict[str, str]
    """This says whether each further column was read as a category, a code or an amount."""
    counts: Counts
    model: str
    candidates: dict[str, Scores]
    """The model was chosen by these scores, so the winner's are too flattering."""
    threshold: float | None
    """This is the least confidence that is accepted, or None if none reaches the wanted precision."""
    evaluation: Evaluation
    lookups: Lookups
    forward: Forward | None
    conflicts: list[Conflict]
    associations: dict[str, Association]
    importances: dict[str, Importance]
    words: dict[str, list[TellingWord]]
    notes: list[str]
    public_notes: list[str]
    """These are the notes that quote no cell."""
    corrections: dict[str, str] = field(default_factory=dict)
    opinions: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """These sentences say where the corrections and opinions came from."""

    def revised(self, corrections: Mapping[str, str], opinions: Mapping[str, str] | None = None) -> Self:
        """Return the result with these labels for names, in place of earlier ones. Given labels stay.

        A person's correction wins in every blank row of its name. A language model's opinion fills only
        those that would have had the basis `none`.
        """
        labels = list(self.evaluation.labels)
        return replace(
            self,
            corrections=answers.checked(corrections, labels),
            opinions=answers.checked(opinions or {}, labels),
            remarks=[],
        )

    def remarked(self, *sentences: str) -> Self:
        return replace(self, remarks=[*self.remarks, *sentences])

    @cached_property
    def answers(self) -> pd.DataFrame:
        return answers.revised(self.own_answers, self.corrections, self.opinions)

    @property
    def basis(self) -> dict[str, int]:
        """Count the rows with each basis."""
        return {basis: int((self.answers["basis"] == basis).sum()) for basis in answers.BASES}

    @property
    def unused_corrections(self) -> list[str]:
        used = set(map(normalised, self.answers.loc[self.answers["basis"] == "correction", "name"].unique()))
        return [name for name in self.corrections if normalised(name) not in used]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Return the input, plus `predicted`, `confidence` and `basis`."""
        return answers.beside(self.given, self.answers, self.options.label)

    @cached_property
    def review(self) -> pd.DataFrame:
        """Return the names that need a person, those that affect the most money or rows first."""
        return answers.review_list(self.answers, self.options)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Return the rows and amounts by period, label and basis."""
        return answers.totals(self.answers, self.options)

    def figures(self) -> dict[str, Any]:
        return {
            "rows": len(self.given),
            "basis": self.basis,
            **as_figures(self, but={"given", "own_answers"}),
            "totals": _records(self.totals),
            "review": _records(self.review),
        }


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows
