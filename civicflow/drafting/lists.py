"""What lists on pages, in JSON and in files share: how the user chooses one, and how they are shown."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from civicflow.errors import InputError
from civicflow.words import counted, shortened

T = TypeVar("T")

SHOWN_LISTS, SHOWN_ROWS, SHOWN_CHARACTERS = 5, 2, 100


@dataclass(frozen=True)
class ListChoice:
    """How the user wants the list to be chosen."""

    pick: int | None = None
    """The list's number among those shown, from 1."""
    example: str | None = None
    """A text that one of its rows holds."""
    model: bool = False
    """Ask the language model where the rules are unsure."""

    def place(self, lists: int) -> int:
        """Return the position of the list to take, from 0."""
        if self.pick and self.pick > lists:
            raise InputError(
                f"--pick {self.pick}: only {counted(lists, 'list')} could be found. Try --example."
            )
        return (self.pick or 1) - 1

    def no_such_example(self) -> InputError:
        return InputError(
            f"No list has {self.example!r} in a row.\n"
            "Give a few words from one record, as the page shows them, and not from a heading."
        )


@dataclass(frozen=True)
class ListSummary:
    """A list as the user is shown it."""

    where: str
    rows: int
    first_rows: Sequence[str]
    taken: bool = False

    def lines(self, number: int) -> list[str]:
        head = f"{number}. {counted(self.rows, 'row')} at {self.where}{' (taken)' * self.taken}"
        return [head, *(f"     {shortened(row, SHOWN_CHARACTERS)}" for row in self.first_rows[:SHOWN_ROWS])]


def some_of(rows: Sequence[T], most: int = 40) -> Sequence[T]:
    """Return a sample of rows to compare. It is drawn at random, since every second row may be alike."""
    return (
        rows if len(rows) <= most else [rows[at] for at in sorted(Random(0).sample(range(len(rows)), most))]
    )


def letters_of(text: str) -> str:
    """Return only a text's letters and digits, so that an example need not be typed exactly."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
