"""Reads numbers as people write them: $1,234, 1 234,50, (500), 12%."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from civicflow.tables.arrays import (
    NINE,
    ZERO,
    Mask,
    Shapes,
    by_chunk,
    cells_with,
    characters,
    chunks_of,
    mask,
    matches,
)
from civicflow.tables.codes import IDENTIFIER, are_codes_or_text, is_named_as_code, lost_as_floats
from civicflow.tables.decimal_marks import decimal_mark
from civicflow.tables.options import ColumnType
from civicflow.tables.raw import USUAL_GAPS, Column, Conversion, Undecided

_SPACE = "[ \u2009\u202f]"
_GROUPING = ".,'’ \u2009\u202f"
_MINUS = "[-−–]"
_CURRENCY = "(?:[A-Z]{0,2}[$£¥₠-₿]|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|RUB|MNT|kr|zł|Kč|руб|төг)"
_EXPONENT = r"(?:[eE][-+]?\d+)"
_NO_UNIT = rf"[eE][-+]?$|{_EXPONENT}|{_SPACE}|{_MINUS}|[\d.,'’()+]+"


def _grammar(mark: str, group: str) -> str:
    thousands = rf"(?:{_SPACE}\d{{3}})+|(?:['’]\d{{3}})+|(?:{group}\d\d)*(?:{group}\d{{3}})+"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{thousands}))"
    digits = rf"(?:{whole}(?:{mark}\d*)?|{mark}\d+){_EXPONENT}?"
    before, after = f"(?:{_CURRENCY}{_SPACE}*)?", rf"(?:{_SPACE}*(?:{_CURRENCY}\.?|%))?"
    sign = rf"(?:(?:\+|{_MINUS}){_SPACE}?)?"
    return f"^{sign}{before}(?:{sign}{digits}{after}|{digits}-|\\({before}{digits}{after}\\){after})$"


_WITH_MARK = {".": _grammar(r"\.", ","), ",": _grammar(",", r"\.")}
NUMBER = "|".join(_WITH_MARK.values())
_PLAIN = r"^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]\d+)?$"
_SURELY_POINT = re.compile(r"^-?(?:0|\d{4,})\.|\.(?:\d\d?|\d{4,})$")
_ZERO_IN_ACCOUNTS = f"^({_CURRENCY}){_SPACE}*-$|^-{_SPACE}*({_CURRENCY})$"
_INFINITY = "(?i)^[-+]?inf(?:inity)?$"
_FOOTNOTE_MARK = r"^\(\d\d?\)$"


def numbers(column: Column, declared: ColumnType | None, conversion: Conversion) -> pa.Array | None:
    """Return the column as integers or floats. With no type declared, None means text or codes."""
    values = _if_plain(column, conversion)
    if values is None and (filled := column.without(USUAL_GAPS)) is not column:
        column = filled
        values = _if_plain(column, conversion)
    if values is not None and values.type == pa.int64():
        return values.cast(pa.float64(), safe=False) if declared == "number" else values
    cleaned = _cleaned(column, declared, conversion) if values is None else column.values
    if cleaned is None:
        return None
    if not declared and is_named_as_code(column):
        return _whole_codes(column, conversion)
    if values is None or declared == "integer":
        values = _cast(column, cleaned, declared, conversion)
    may_be_codes = not declared and values is not None and values.type == pa.float64()
    if may_be_codes and (note := lost_as_floats(column, values)):
        conversion.notes.append(note)
        return None
    return values


def _if_plain(column: Column, conversion: Conversion) -> pa.Array | None:
    """Read quickly the numbers that a program wrote. This usual case needs no pattern for each cell."""
    text, fractional = column.values, False
    for chunk in chunks_of(text):
        data, bounds = characters(chunk)
        lowest = data.min(initial=ZERO)
        if lowest < ord("-") or data.max(initial=ZERO) > NINE:
            cells = chunk.filter(cells_with((data < ord("-")) | (data > NINE), bounds))
            if any(pc.match_substring_regex(part, _PLAIN).false_count for part in (cells[:20], cells)):
                return None
        if _with_leading_zero(chunk).any():
            return None
        fractional = fractional or (lowest < ZERO and bool((data == ord(".")).any()))
    if fractional and not (
        _shows_point(column) if column.exact is None else column.exact.sum() + text.null_count == len(text)
    ):
        return None
    try:
        values = text.cast(pa.float64()) if fractional else by_chunk(_integers, text)
    except pa.ArrowInvalid:
        return None
    if fractional and column.exact is None:
        conversion.marks.add(".")
    return values


def _integers(chunk: pa.Array) -> pa.Array:
    data = characters(chunk)[0]
    if len(data) == len(chunk) and not chunk.null_count and data.min(initial=ZERO) >= ZERO:
        return pa.array((data - ZERO).astype(np.int64))  # Flags and the answers to a survey have one digit.
    return chunk.cast(pa.int64())


def _with_leading_zero(chunk: pa.Array) -> Mask:
    data, bounds = characters(chunk)
    found = bounds[1:] - bounds[:-1] > 1
    if found.any():
        found &= data.take(bounds[:-1], mode="clip") == ZERO
    if found.any():
        found &= data.take(bounds[:-1] + 1, mode="clip") >= ZERO
    return found


def _shows_point(column: Column) -> bool:
    first = (cell.as_py() or "" for cell in column.values[:100])
    return any(map(_SURELY_POINT.search, first)) or bool(column.shapes.matching(_SURELY_POINT.pattern).any())


def _cleaned(column: Column, declared: ColumnType | None, conversion: Conversion) -> pa.Array | None:
    """Return the cells without their units and separators, for Arrow to cast. None means text."""
    filled = mask(column.values.is_valid())
    if not declared and pc.all(pc.ascii_is_decimal(column.values), min_count=0).as_py():  # Codes, mostly.
        zeros = np.concatenate([_with_leading_zero(chunk) for chunk in chunks_of(column.values)])
        if are_codes_or_text(column, filled, np.zeros_like(filled), zeros, conversion):
            return None
    text, shapes = column.values, column.shapes
    if shapes.matching(_ZERO_IN_ACCOUNTS).any():
        text = pc.replace_substring_regex(text, _ZERO_IN_ACCOUNTS, r"0\1\2")
        shapes = Shapes(text)
    exact = shapes.matching(_INFINITY) | (False if column.exact is None else column.exact)
    fits = {mark: shapes.matching(pattern) & ~exact for mark, pattern in _WITH_MARK.items()}
    written = fits["."] | fits[","]
    stray = filled & ~written & ~exact
    if not declared and are_codes_or_text(
        column, written | exact, stray, shapes.matching(IDENTIFIER), conversion
    ):
        return None
    if stray.any():
        raise column.refusal(stray, "is not a number")
    _check_footnote_marks(column, declared, conversion)

    unit, has_unit = _one_unit(column, shapes, written)
    mark = decimal_mark(column, fits, unit, declared, conversion)
    signs = set("".join(pc.unique(pc.replace_substring_regex(shapes.distinct, r"\d", "")).to_pylist()))
    cleaned = pc.utf8_rtrim(pc.utf8_ltrim(text, "".join(signs - {mark})), "".join(signs))
    for between_digits in signs & set(_GROUPING) - {mark}:
        cleaned = pc.replace_substring(cleaned, between_digits, "")
    if mark == ",":
        cleaned = pc.replace_substring(cleaned, ",", ".")
    if (negative := shapes.matching(rf"^\D*(?:{_MINUS}|\()|-$")).any():
        cleaned = pc.if_else(negative, pc.binary_replace_slice(cleaned, 0, 0, "-"), cleaned)
    if exact.any():
        cleaned = pc.if_else(exact, text, cleaned)

    if unit == "%":
        bare = ~has_unit & shapes.matching("[1-9]")
        if bare.any() and pc.max(pc.abs(cleaned.filter(bare).cast(pa.float64()))).as_py() <= 1:
            raise column.refusal(bare, "stands among percentages, and could be one or a fraction")
    return cleaned


def _check_footnote_marks(column: Column, declared: ColumnType | None, conversion: Conversion) -> None:
    """Refuse or note cells such as (4), which are negative in accounts and footnotes in statistics."""
    if conversion.literal or not (marks := column.shapes.matching(_FOOTNOTE_MARK)).any():
        return
    others = column.values.filter(~marks).drop_null()
    if matches(others, r"\(").any():
        return
    if matches(others, _MINUS).any() or 2 * matches(others, r"^\d\d?$").sum() < len(others):
        raise column.refusal(marks, "looks like a footnote mark, not like a negative amount")
    doubt = f"{column.cite(marks)} could be a footnote mark or a negative amount"
    if not declared:
        remedy = "List the marks in the option gaps, or make the column a number with the option types."
        raise Undecided(f"{doubt}.\n{remedy}")
    conversion.notes.append(f"{doubt}, and is read as negative. List marks in the option gaps.")


def _whole_codes(column: Column, conversion: Conversion) -> pa.Array | None:
    """Read a column that is named as a code as whole numbers or as text, since code 1.10 is not 1.1."""
    other = mask(column.values.is_valid()) & ~column.shapes.matching(r"^-?\d+(\.0)?$")
    if other.any():
        conversion.notes.append(column.kept_as_text(other, "stands under the name of a code"))
        return None
    digits = pc.replace_substring(column.values, ".0", "")  # pandas writes ids so beside a gap.
    return _cast(column, digits, None, conversion)


def _one_unit(column: Column, shapes: Shapes, written: Mask) -> tuple[str, Mask]:
    """Return the column's currency or percent sign, and the cells that have it."""
    units = pc.replace_substring_regex(pc.ascii_trim(shapes.distinct, "01.,"), _NO_UNIT, "")
    cells = {
        unit: shapes.of_cells(pc.equal(units, unit), False) & written
        for unit in filter(None, pc.unique(units).to_pylist())
    }
    usual, *others = sorted((u for u in cells if cells[u].any()), key=lambda unit: -cells[unit].sum()) or [""]
    if others:
        raise column.refusal(cells[others[0]], f"stands among amounts in {usual}")
    return usual, cells.get(usual, written)


def _cast(
    column: Column, cleaned: pa.Array, declared: ColumnType | None, conversion: Conversion
) -> pa.Array | None:
    if declared == "integer":
        cleaned = pc.replace_substring_regex(cleaned, r"(\d)\.0*$", r"\1")
    if (
        declared != "number"
        and pc.all(pc.ascii_is_decimal(pc.ascii_ltrim(cleaned, "-")), min_count=0).as_py()
    ):
        try:
            return cleaned.cast(pa.int64())
        except pa.ArrowInvalid:
            long = matches(cleaned, r"\d{19}")
        if not declared:
            conversion.notes.append(column.kept_as_text(long, "has too many digits for a number"))
            return None
        raise column.refusal(long, "has too many digits for an integer", "Declare the column's type as text.")
    floats = cleaned.cast(pa.float64())
    if declared != "integer":
        return floats
    values = np.asarray(floats)
    inexact = mask(floats.is_valid()) & ~((values == np.trunc(values)) & (np.abs(values) < 2**53))
    if inexact.any():
        raise column.refusal(
            inexact, "is not an integer", "Correct it, or declare the column's type as number."
        )
    return floats.cast(pa.int64())
