"""Defines what an operation on a table gives back, and the account that is kept of it."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Change:
    """This is what one operation gives: the new table, and an account of what it did."""

    table: pd.DataFrame
    summary: str
    figures: dict[str, Any] = field(default_factory=dict)
    warning: bool = False
    """Whether the person who runs the study should hear of it at once."""
    choices: dict[str, list[str]] = field(default_factory=dict)
    """The names that a person may link to, under the start of each item on the review sheet."""


@dataclass(frozen=True)
class OperationAccount:
    """This records what one operation did, for the report and `results.json`."""

    do: str
    reason: str
    rows_before: int
    rows_after: int
    summary: str
    figures: dict[str, Any]
    warning: bool
