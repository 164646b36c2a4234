"""A study's `[translations.NAME]` table, and what it shares with an extraction."""

from collections.abc import Collection
from typing import Annotated, Self, TypeVar

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from civicflow.options import File, StepOptions

NO_CATEGORY = "(none fits)"
"""The category of a value that fits none of the study's. An empty cell means that it was not done."""

# A strict schema holds at most 1,000 enum values, and a long enum at most 15,000 characters.
MOST_CATEGORIES = 999
MOST_CATEGORY_CHARACTERS = 14_000

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Labels = TypeVar("Labels", bound=Collection[str])


def fit_a_schema(categories: Labels) -> Labels:
    """Refuse categories that repeat, or that are too many for a model's JSON schema."""
    if len(categories) > MOST_CATEGORIES or sum(map(len, categories)) > MOST_CATEGORY_CHARACTERS:
        raise ValueError(
            f"a model takes at most {MOST_CATEGORIES} categories, with {MOST_CATEGORY_CHARACTERS:,} "
            "characters in their names. Merge some."
        )
    seen = {NO_CATEGORY}
    for name in categories:
        if name.casefold() in seen:
            raise ValueError(f"{name!r} is in the list already. Remove it.")
        seen.add(name.casefold())
    return categories


class ColumnOptions(StepOptions):
    """The options of any step in which a model works on one column."""

    source: str
    """The step whose table holds the column."""
    column: str
    """The column to work on. No other is sent to the model."""
    instructions: str = Field("", max_length=20_000)
    """What the model should know, such as what the texts are."""
    optional: bool = False
    """Skip this step, and say so, where the source lacks the column."""


class Translation(ColumnOptions):
    """A translation of a column, a category for each of its values, or both."""

    adds_columns = True
    waits_for_columns = False

    from_: Text | None = Field(None, alias="from")
    """The column's language, as a code (mn) or a name. Left out, the model tells it from the text."""
    to: Text | None = None
    """The language to translate into. Leave it out to categorise only."""
    categories: Annotated[list[Text] | dict[Text, str], AfterValidator(fit_a_schema)] = []
    """The categories to choose from: a list of names, or a table of names and what each covers."""
    glossary: File | None = None
    """A table of approved terms and whole values."""

    @model_validator(mode="after")
    def _ask_for_something(self) -> Self:
        if not self.fields:
            raise ValueError('there is nothing to do. Add a language (to = "en"), categories, or both.')
        return self

    @property
    def fields(self) -> list[str]:
        """What each value is to get."""
        return ["translation"] * bool(self.to) + ["category"] * bool(self.categories)

    @property
    def labels(self) -> list[str]:
        """Every category that a value may get."""
        return [*self.categories, NO_CATEGORY]

    def columns(self, name: str) -> dict[str, tuple[str, str]]:
        """For each field, the names of the two columns that it adds: its own, and its origin's."""
        category_origin = f"{name}_category_origin" if self.to else f"{name}_origin"
        names = {"translation": (name, f"{name}_origin"), "category": (f"{name}_category", category_origin)}
        return {field: names[field] for field in self.fields}
