"""Decides what a column holds: a measurement, a name for each row, or something to leave out, and why."""

import re

import pandas as pd

from civicflow.analysis.methods.arrays import LARGEST_VALUE, Floats
from civicflow.analysis.names import heading_has, named_as, words_of
from civicflow.errors import InputError
from civicflow.tables.columns import column_type
from civicflow.words import keys_by_value, listed

IDENTIFIER, CODE, YEAR, DATES = "an identifier", "a code", "a year", "dates"
CONSTANT = "the same in every row"

IDENTIFIER_NAME = re.compile(r"^(id|unnamed|index$|row$)\b|\b(id|key|no|nr|number|phone|serial)$|^[#№]$")
CODE_NAME = re.compile(
    r"\b(code|(zip|zcta|geoid)( \d+)?|zipcode|postcode|fips|naics|tract|ward|precinct|district"
    r"|community area|region|category|type|class|label|group|cluster)$"
)
YEAR_NAME = re.compile(r"\b(year|yr|fy)\b(?! \d)")


def left_out_in_words(reasons: dict[str, str]) -> str:
    parts = (f"{listed(names)} ({why})" for why, names in keys_by_value(reasons).items())
    return f"Left out: {'; '.join(parts)}."


def check_size(cells: pd.Series) -> None:
    """Refuse numbers so large or small that their squares would overflow or vanish."""
    if (largest := cells.abs().max()) > LARGEST_VALUE:
        raise InputError(
            f"Column {cells.name!r} holds {largest:g}, which is no measurement. Blank that cell."
        )
    if largest < 1 / LARGEST_VALUE:
        raise InputError(f"Column {cells.name!r} holds nothing above {largest:g}. Give it in smaller units.")


def check_count(measures: list[str], left_out: dict[str, str], most: int) -> None:
    """Refuse a table with no usable column, or with too many."""
    if not measures:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(left_out.items())[:5])
        raise InputError(
            f"No column holds numbers that differ between rows ({reasons or 'all have another part'}).\n"
            "Name the columns with the option columns, or check how the file is read."
        )
    if len(measures) > most:
        raise InputError(f"{len(measures):,} columns are too many. Name at most {most:,} of them.")


def refusal_of_named(cells: pd.Series) -> str | None:
    """Say why a column that the user named is of no use, or return None. Refuse one that holds words."""
    if cells.isna().all():
        return "empty"
    if column_type(cells) not in ("integer", "number", "boolean"):
        raise InputError(
            f"Column {cells.name!r} is not numbers: it holds {_first_word(cells)!r:.60}. "
            "Leave it out, or name the words that mean no value with the option gaps."
        )
    return CONSTANT if cells.min() == cells.max() else None


def reason_to_leave_out(cells: pd.Series) -> str | None:
    """Say why a column that nobody named is not a measurement, or return None if it is one."""
    present = cells.dropna()
    if present.empty:
        return "empty"
    if present.min() == present.max():
        return CONSTANT
    match column_type(cells):
        case "date" | "datetime":
            return DATES
        case "boolean":
            return "yes or no"
        case "text":
            return _kind_of_text(present)
    if len(present) < len(cells) / 2:
        return "empty in most rows"
    return _kind_of_label(present) if are_whole(present) else None


def _kind_of_text(present: pd.Series) -> str:
    numbers = pd.to_numeric(present.head(1000), errors="coerce").notna()
    if not numbers.any():
        return "text"
    if (
        named_as(present.name, CODE_NAME)
        or named_as(present.name, IDENTIFIER_NAME)
        or present.str.isdigit().all()
    ):
        return CODE
    if numbers.mean() > 0.5:
        return f"numbers mixed with text such as {_first_word(present)!r:.40}; see the option gaps"
    return "text"


def _kind_of_label(whole: pd.Series) -> str | None:
    """Say what a column of whole numbers is, if it is not a measurement."""
    lowest, highest = float(whole.min()), float(whole.max())
    if lowest >= (1000 if heading_has(whole.name, YEAR_NAME) else 1900) and highest <= 2100:
        return YEAR
    if named_as(whole.name, IDENTIFIER_NAME) and (
        whole.is_unique or not words_of(whole.name).endswith("number")
    ):
        return IDENTIFIER
    if named_as(whole.name, CODE_NAME):
        return CODE
    if whole.is_unique:
        counts_rows = highest - lowest < 1.5 * len(whole) and len(whole) >= 20
        counts_from_one = lowest in (0, 1) and len(whole) >= 5 and whole.diff().iloc[1:].eq(1).all()
        one_length = len(whole) >= 20 and lowest >= 1e7 and len(f"{lowest:.0f}") == len(f"{highest:.0f}")
        if counts_rows or counts_from_one or (one_length and not (whole % 100 == 0).all()):
            return IDENTIFIER
    return None


def are_whole(values: pd.Series | Floats) -> bool:
    """Say whether these values, which have no gaps, are all whole numbers."""
    return bool((values == values.round()).all())


def names_rows(cells: pd.Series) -> bool:
    """Say whether a column gives every row a name or a code of its own."""
    if cells.hasnans or not cells.is_unique:
        return False
    return reason_to_leave_out(cells) in ("text", CODE, IDENTIFIER)


def _first_word(cells: pd.Series) -> str:
    texts = cells.dropna().astype("str")
    words = texts[pd.to_numeric(texts, errors="coerce").isna()]
    return str((texts if words.empty else words).iloc[0])
