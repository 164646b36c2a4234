"""A study's `[extractions.NAME]` table."""

import re
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, field_validator, model_validator

from civicflow.options import OneOrMore, Options
from civicflow.translation.options import ColumnOptions, Text, fit_a_schema

MOST_FIELDS = 50
SHEET_COLUMNS = ("original", "document", "doubts", "id")


class ExtractedField(Options):
    """One field that the model is to fill."""

    about: Text
    """What the field is, in words for the model."""
    type: Literal["text", "integer", "number", "date", "boolean"] = "text"
    categories: Annotated[list[Text], AfterValidator(fit_a_schema)] = []
    """The only values that a field of text may have."""

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if self.categories and self.type != "text":
            raise ValueError("a field with categories is text. Remove either type or categories.")
        return self

    @property
    def is_judgement(self) -> bool:
        """Whether the value is the model's reading of its quotation, and so need not stand in it."""
        return self.type == "boolean" or bool(self.categories)


class Extraction(ColumnOptions):
    """Typed fields that a model draws from a column of text, each with a checked quotation."""

    fields: dict[str, Text | ExtractedField]
    """The fields to fill: for each, what it is, or a table with about, type and categories."""
    many: bool = False
    """Give a row for each item in a text, rather than one row for the text."""
    decimal: Literal[".", ","] | None = None
    """The texts' decimal mark, for numbers such as 1,234 that can be read two ways."""
    date_format: OneOrMore[str] = []
    """Whether the day or the month comes first in the texts: %d/%m/%Y or %m/%d/%Y."""

    @field_validator("fields")
    @classmethod
    def _name_columns(cls, fields: dict[str, object]) -> dict[str, object]:
        if not 1 <= len(fields) <= MOST_FIELDS:
            raise ValueError(
                f'give at least 1 field and at most {MOST_FIELDS}, such as donor = "Who gave it".'
            )
        taken: dict[str, str] = {}
        for name in fields:
            if not re.fullmatch(r"\w+([ -]\w+)*", name):
                raise ValueError(f"a field's name has letters, digits and underscores, unlike {name!r}.")
            if name.casefold() in SHEET_COLUMNS:
                raise ValueError(f"the review sheet has a column {name!r} of its own. Rename the field.")
            for column in (name, f"{name}_quote", f"{name}_page", f"{name}_was"):
                if (other := taken.setdefault(re.sub("[ _-]", "", column.casefold()), name)) != name:
                    raise ValueError(f"{other!r} and {name!r} both need the column {column!r}. Rename one.")
        return fields

    @cached_property
    def declared(self) -> dict[str, ExtractedField]:
        """The fields, each in its full form."""
        return {name: ExtractedField(about=f) if isinstance(f, str) else f for name, f in self.fields.items()}

    @property
    def columns(self) -> list[str]:
        """The names of the columns that the fields add."""
        return [f"{name}{suffix}" for name in self.fields for suffix in ("", "_quote", "_page")]
