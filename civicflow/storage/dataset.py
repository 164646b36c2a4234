"""Datasets, each of which has a history of its own, and the part of one that a run covers.

The study file's options import this module, so it imports nothing heavy.
"""

from dataclasses import dataclass
from datetime import date
from typing import Literal, Self

from pydantic import Field, PositiveInt, model_validator

from civicflow.options import OneOrMore, Options

DECLARED = "declared"
"""The origin of the rows that a study's own source gives, where it has no editions."""


@dataclass(frozen=True)
class Dataset:
    """The records of one source from one origin: the study's own, or the path or URL given to `--input`."""

    study: str
    source: str
    origin: str = DECLARED


class Part(Options):
    """The records picked by one column. With no other key, those whose value this collection saw."""

    column: str
    """The column that says which part a record belongs to, such as a year or a date."""
    values: OneOrMore[str | int | float | date] | None = None
    """The values that are covered."""
    first: date | None = Field(None, alias="from")
    """The first day that is covered."""
    last: date | None = Field(None, alias="to")
    """The last day that is covered."""
    last_days: PositiveInt | None = None
    """A moving window: today and the days before it, this many in all."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.values is not None) + bool(self.first or self.last) + bool(self.last_days) > 1:
            raise ValueError("give only one of: values, a window (from, to), last_days.")
        if self.first and self.last and self.first > self.last:
            raise ValueError(f"from ({self.first}) is after to ({self.last}). Swap them.")
        return self

    @property
    def is_window(self) -> bool:
        return bool(self.first or self.last or self.last_days)


Coverage = Literal["everything", "additions"] | Part
