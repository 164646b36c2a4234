"""Reads the user's table into names, labels, periods and amounts, each as an array of numbers."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civicflow.analysis.classify.options import ClassifyOptions
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import listed_columns
from civicflow.analysis.periods import read_calendar
from civicflow.errors import InputError
from civicflow.tables.columns import column_type, find_column
from civicflow.words import counted

BLANK = -1
MOST_LABELS = 300
MOST_PERIODS = 500


@dataclass(frozen=True)
class Coded:
    """A coded column holds its distinct values in order, and each row's position among them."""

    codes: Labels
    """Each row has the position of its value, or BLANK if its cell is empty."""
    values: list[str]

    def of(self, codes: Labels) -> pd.Series:
        return pd.Series(pd.array([*self.values, None], dtype="str").take(codes))


@dataclass(frozen=True)
class Records:
    """The records are the user's table, with the columns that have a role read into arrays."""

    frame: pd.DataFrame
    options: ClassifyOptions
    """These options name each column as the table spells it."""
    names: Coded
    labels: Coded
    periods: Coded
    amounts: Floats

    @property
    def labelled(self) -> Labels:
        """Return the rows that have both a name and a label."""
        return np.flatnonzero((self.names.codes != BLANK) & (self.labels.codes != BLANK))


def read_records(frame: pd.DataFrame, options: ClassifyOptions) -> Records:
    options = _spelled(frame.columns, options)
    periods = _periods(frame[options.time]) if options.time else Coded(np.full(len(frame), BLANK), [])
    amounts = _amounts(frame[options.amount]) if options.amount else np.zeros(len(frame))
    records = Records(
        frame, options, coded(frame[options.text]), coded(frame[options.label]), periods, amounts
    )
    _check_there_is_something_to_learn(records)
    return records


def coded(cells: pd.Series) -> Coded:
    """Number a column's values.

    Cells that differ only in case or spacing are one value, shown in its most common spelling.
    """
    codes, distinct = pd.factorize(cells)
    uses, spellings = np.bincount(codes + 1)[1:], as_text(pd.Series(distinct)).tolist()
    keys = [normalised(spelling) for spelling in spellings]
    usual: dict[str, str] = {}
    for key, _, spelling in sorted(zip(keys, (-uses).tolist(), spellings, strict=True)):
        if key:
            usual.setdefault(key, spelling)
    numbers = {key: number for number, key in enumerate(usual)}
    return Coded(np.array([*(numbers.get(key, BLANK) for key in keys), BLANK])[codes], list(usual.values()))


def lower_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def normalised(text: str) -> str:
    """Return a text without its case, its spacing and its invisible characters."""
    lower = lower_case(text)
    return (lower if lower.isprintable() else "".join(filter(str.isprintable, lower))).replace(" ", "")


def as_text(cells: pd.Series) -> pd.Series:
    """Return cells as text. A gap turns whole numbers into floats, but 3.0 is still the label 3."""
    return (
        cells.astype("str").str.removesuffix(".0") if column_type(cells) == "number" else cells.astype("str")
    )


def _spelled(columns: pd.Index, options: ClassifyOptions) -> ClassifyOptions:
    one = {
        role: find_column(columns, name)
        for role in ("text", "label", "time", "amount")
        if (name := getattr(options, role)) is not None
    }
    features = listed_columns(columns, [*options.features, *options.codes])
    if one["label"] in [one["text"], *features]:
        raise InputError(f"{one['label']!r} is the label, so it cannot be learned from. Name another column.")
    return ClassifyOptions(
        **one,
        features=[name for name in features if name != one["text"]],
        codes=listed_columns(columns, options.codes),
        precision=options.precision,
        seed=options.seed,
    )


def _amounts(cells: pd.Series) -> Floats:
    if column_type(cells) not in ("integer", "number"):
        raise InputError(
            f"The amount column {cells.name!r} is not numbers. Name another, or declare its type."
        )
    amounts: Floats = cells.astype("float64").fillna(0).to_numpy()
    return amounts


def _periods(cells: pd.Series) -> Coded:
    """Put the periods in order. Dates count by year, or by month or day if that gives under three."""
    if column_type(cells) in ("date", "datetime"):
        days = cells.astype("str")
        width = next((width for width in (4, 7) if days.str[:width].nunique() >= 3), 10)
        cells = days.str[:width]
    elif column_type(cells) == "text":
        calendar = read_calendar(cells.to_frame(), [cells.name], None)
        cells = pd.Series(
            pd.Categorical.from_codes(calendar.codes, as_text(calendar.values)), name=cells.name
        )
    codes, values = pd.factorize(cells, sort=True)
    if len(values) > MOST_PERIODS:
        raise InputError(
            f"The time column {cells.name!r} has {len(values):,} periods, and {MOST_PERIODS} is the limit. "
            "Name a column of years, or declare this one a date."
        )
    return Coded(codes.astype("int64"), as_text(pd.Series(values)).tolist())


def _check_there_is_something_to_learn(records: Records) -> None:
    text, label, rows = records.options.text, records.options.label, records.labelled
    names, labels = (len(np.unique(column.codes[rows])) for column in (records.names, records.labels))
    if names < 2 or labels < 2:
        raise InputError(
            f"The rows that have both {text} and {label} hold {counted(names, 'name')} and "
            f"{counted(labels, 'label')}, and it takes two of each to learn.\n"
            "Label some rows first: twenty names or more for each label works well."
        )
    if len(records.labels.values) > MOST_LABELS:
        raise InputError(
            f"{label} has {len(records.labels.values):,} different labels, and {MOST_LABELS} is the limit. "
            "Check that text and label are not swapped, or merge labels."
        )
