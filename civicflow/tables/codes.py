"""Tells codes, ids and periods from the numbers that they look like. As numbers they would lose digits."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.tables.arrays import (
    ZERO,
    Mask,
    characters,
    chunks_of,
    has_digits,
    mask,
    matches,
)
from civicflow.tables.raw import Column, Conversion

IDENTIFIER = r"^0\d|^\+\d{7,}$|^\d+E\d+$"
_CODE = r"^(?:[A-Za-z]+[-/_]?\d|\d+[-/_A-Za-z])[-/_.A-Za-z\d]*$"
_ROUNDED_ID = r"^\d(?:[.,]\d{1,5})?E\+\d\d$"
_PERIOD = r"^(?:(?:19|20)\d\d\.(?:0[1-9]|1[0-2])|(?:0?[1-9]|1[0-2])\.(?:19|20)\d\d)$"
_WEEK = r"^(?:19|20)\d\d\.(?:0[1-9]|[1-4]\d|5[0-3])$"
_SHORT_PERIOD = r"^(?:19|20)\d\d\.(?:[1-9]|1[0-2])$"
_MAYBE_PERIOD = re.compile(f"{_PERIOD}|{_WEEK}|{_SHORT_PERIOD}")
_AMOUNT_NAME = re.compile(
    r"(?i)amount|price|cost|total|. value|value .|salary|wage|spen[dt]|percent|average|[$€£%]"
    r"|(?<![a-z])(rate|pay|paid|fees?|sum|net|gross|share|score|mean|pct|lat|lon)(?![a-z])"
)
_CATEGORY_NAME = re.compile(
    r"(?i)\b(codes?|ids?|key|no|number|ref|item|line|account|cent(er|re)|class|category|type|group|grade|band"
    r"|step|scale|schedule|list|table|plan|rule|article|section|version|diagnosis|icd\d*)\W*(value\W*)?$"
)
_DOTTED_NAME = re.compile(
    r"(?i)(?!(.*[\W_])?(per|by|at|cross)[\W_])(.*[\W_])?"
    r"(icd|dx|diag|diagnosis|version|section|clause|chapter|paragraph|statute|tract)[\W_\d]*(cm)?"
)
_CODE_NAME = re.compile(
    r"(?!.*[\W_](by|per|of|in)[\W_])(.*[\W_])?(id|code|zip|zipcode|postcode|fips|geoid|phone)|.*[a-z](?-i:I[Dd])",
    re.IGNORECASE,
)


def are_codes_or_text(
    column: Column, numeric: Mask, stray: Mask, like_codes: Mask, conversion: Conversion
) -> bool:
    """Tell text and codes from quantities with a stray word. Where it is close, say so in a note."""
    text = column.values
    found, share = text if not stray.any() else text.filter(numeric), 1.0
    if not has_digits(found):
        return True
    if stray.any():
        words, kinds = (pc.count_distinct(cells).as_py() for cells in (text.filter(stray), found))
        share = max(len(found) / (len(found) + int(stray.sum())), kinds / (kinds + words))
    identifiers = numeric & like_codes
    if not (identifiers.any() or stray.any()):
        return False
    named = _CODE_NAME.fullmatch(column.name)
    whole = pc.all(pc.ascii_is_decimal(found)).as_py()
    if identifiers.any():
        shortest, longest = pc.min_max(pc.binary_length(found)).as_py().values()
        if share > 0.5 and not (named or (whole and shortest == longest > 3)):
            conversion.notes.append(column.kept_as_text(identifiers, "looks like a code"))
        return True
    codes = pc.count_distinct(text.filter(stray & column.shapes.matching(_CODE))).as_py()
    if share > 0.5 and not (named or (whole and codes >= 3)):
        return False
    if share >= 0.25 and not (named and codes):
        conversion.notes.append(column.kept_as_text(stray, "is not a number"))
    return True


def is_named_as_code(column: Column) -> bool:
    """Say whether a column is named as ids are, or named and written as diagnosis 250.10 or section 1.10."""
    if _CODE_NAME.fullmatch(column.name):
        return True
    if column.exact is not None or not _DOTTED_NAME.fullmatch(column.name):
        return False
    return bool(column.shapes.matching(r"^\d+\.\d*[1-9]").any())


def lost_as_floats(column: Column, values: pa.Array) -> str | None:
    """Return a note if the column must stay text, because its values as floats lose what its cells say."""
    for find, reason in (
        (_long_ids, "looks like an identifier, which a fraction or an exponent beside it would round"),
        (_periods, "looks like a year with a month or a week"),
        (_twin_codes, "stands beside the same digits without a last zero, as codes do"),
    ):
        if (cells := find(column, values)) is not None and cells.any():
            return column.kept_as_text(cells, reason)
    return None


def _long_ids(column: Column, values: pa.Array) -> Mask | None:
    """Find whole numbers that a float would round, or that stand beside one that a spreadsheet rounded."""
    text = column.values
    filled = [np.asarray(chunk) for chunk in chunks_of(values) if chunk.null_count < len(chunk)]
    low = min(map(np.fmin.reduce, filled), default=0)
    high = max(map(np.fmax.reduce, filled), default=0)
    if max(high, -low) < 1e11:
        return None
    long, rounded = column.shapes.matching(r"^-?\d{16,}(?:\.0+)?$"), column.shapes.matching(_ROUNDED_ID)
    if rounded.any() and (whole := column.shapes.matching(r"^\d{12,}$")).any():
        all_alike = (whole | rounded).sum() + text.null_count == len(text) and high < 10 * low
        long |= whole & all_alike
    return long


def _periods(column: Column, values: pa.Array) -> Mask | None:
    """Find a column of months or weeks such as 2024.01, in which 2024.10 is not 2024.1."""
    first = (cell.as_py() for cell in column.values[:50] if cell.is_valid)
    if column.exact is not None or not all(map(_MAYBE_PERIOD.match, first)):
        return None
    distinct = pc.unique(column.values).drop_null()
    is_period = (
        (len(distinct) > 1 and matches(distinct, _PERIOD).all())
        or (len(distinct) > 7 and matches(distinct, _WEEK).all())
        or (matches(distinct, _SHORT_PERIOD).all() and matches(distinct, r"\.10$").any())
    )
    if len(distinct) == 1 and _is_amount(column.name):
        return None
    return mask(values.is_valid()) if is_period else None


def _twin_codes(column: Column, values: pa.Array) -> Mask | None:
    """Find cells such as 250.10 beside 250.1. Only in a column of amounts are those the same thing."""
    text = column.values
    if _is_amount(column.name) or not _may_have_twins(text) or pc.min(values).as_py() < 0:
        return None
    padded = pc.ends_with(text, "0")
    spellings = pc.unique(text.filter(padded))
    spellings = spellings.filter(matches(spellings, r"^\d+(?:\.\d{1,2}|,\d)0$"))
    if not len(spellings):
        return None
    for shorter in (pc.utf8_slice_codeunits(spellings, 0, -1), pc.utf8_rtrim(spellings, "0")):
        if len(twins := spellings.filter(pc.is_in(shorter, text.filter(pc.is_in(text, shorter))))):
            return mask(pc.is_in(text, twins))
    return None


def _may_have_twins(text: pa.Array) -> bool:
    """Say whether some cells end in a needless zero, and not all have two decimals."""
    padded, uneven = False, False
    for data, bounds in map(characters, chunks_of(text)):
        if len(data):
            last, second, third = (data.take(bounds[1:] - back, mode="clip") for back in (1, 2, 3))
            padded |= bool(((last == ZERO) & (second >= ZERO)).any())
            uneven |= bool(((third >= ZERO) & (bounds[1:] > bounds[:-1]) | (second < ZERO)).any())
    return padded and uneven


def _is_amount(name: str) -> bool:
    """Say whether a name is that of an amount. "Cost centre", "pay grade" and a bare "value" are not."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name)
    words = re.sub(r"(?i) (by|per|of|in|for) .*", "", words)
    return bool(_AMOUNT_NAME.search(words)) and not _CATEGORY_NAME.search(words)
