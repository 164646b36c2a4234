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
    has_digits,
    mask,
    matches,
)
from civicflow.tables.options import ColumnType
from civicflow.tables.raw import USUAL_GAPS, Column, Conversion, Undecided

_SPACE = "[ \u2009\u202f]"
_GROUPING = ".,'’ \u2009\u202f"
_MINUS = "[-−–]"
_CURRENCY = "(?:[A-Z]{0,2}[$£¥₠-₿]|USD|EUR|GBP|CHF|CAD|AUD|JPY|CNY|INR|RUB|MNT|kr|zł|Kč|руб|төг)"
_POINT_CURRENCIES = ("$", "US$", "USD", "£", "GBP")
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
_IDENTIFIER = r"^0\d|^\+\d{7,}$|^\d+E\d+$"
_CODE = r"^(?:[A-Za-z]+[-/_]?\d|\d+[-/_A-Za-z])[-/_.A-Za-z\d]*$"
_FOOTNOTE_MARK = r"^\(\d\d?\)$"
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
_FRACTION_NAME = re.compile(
    r"(?i)percent|average|latitude|longitude|coupon|yield|interest|%"
    r"|(?<![a-z])(rate|ratio|share|score|index|factor|mean|avg|pct|gpa|lat|lon|lng)(?![a-z])"
)
_COUNT_NAME = re.compile(
    r"(?i)population|residents|inhabitants|einwohner|habitantes|anzahl|salary|income|budget|amount|betrag|importe"
    r"|bevölkerung|poblaci[oó]n|popula[cç][aã]o|popolazione|abitanti|habitants|inwoners|aantal|bedrag|importo"
    r"|(?<![a-z])(count|votes|votos|stimmen|number of|employees)(?![a-z])"
)
_DOTTED_NAME = re.compile(
    r"(?i)(?!(.*[\W_])?(per|by|at|cross)[\W_])(.*[\W_])?"
    r"(icd|dx|diag|diagnosis|version|section|clause|chapter|paragraph|statute|tract)[\W_\d]*(cm)?"
)
_CODE_NAME = re.compile(
    r"(?!.*[\W_](by|per|of|in)[\W_])(.*[\W_])?(id|code|zip|zipcode|postcode|fips|geoid|phone)|.*[a-z](?-i:I[Dd])",
    re.IGNORECASE,
)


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
    if not declared and (_CODE_NAME.fullmatch(column.name) or _is_dotted_code(column)):
        return _whole_codes(column, conversion)
    if values is None or declared == "integer":
        values = _cast(column, cleaned, declared, conversion)
    if not declared and values is not None and values.type == pa.float64():
        for find, reason in _LOST_AS_FLOATS:
            if (cells := find(column, values)) is not None and cells.any():
                conversion.notes.append(column.kept_as_text(cells, reason))
                return None
    return values


def _is_dotted_code(column: Column) -> bool:
    """Say whether a column is named and written as codes such as diagnosis 250.10 or section 1.10 are."""
    if column.exact is not None or not _DOTTED_NAME.fullmatch(column.name):
        return False
    return bool(column.shapes.matching(r"^\d+\.\d*[1-9]").any())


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
    """Rule out what programs write: cells that never have a needless last zero, or all have two decimals."""
    padded, uneven = False, False
    for data, bounds in map(characters, chunks_of(text)):
        if len(data):
            last, second, third = (data.take(bounds[1:] - back, mode="clip") for back in (1, 2, 3))
            padded |= bool(((last == ZERO) & (second >= ZERO)).any())
            uneven |= bool(((third >= ZERO) & (bounds[1:] > bounds[:-1]) | (second < ZERO)).any())
    return padded and uneven


def _is_amount(name: str) -> bool:
    """Say whether a name is that of an amount. Cost centre and pay grade are not, and value says nothing."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name)
    words = re.sub(r"(?i) (by|per|of|in|for) .*", "", words)
    return bool(_AMOUNT_NAME.search(words)) and not _CATEGORY_NAME.search(words)


_LOST_AS_FLOATS = (
    (_long_ids, "looks like an identifier, which a fraction or an exponent beside it would round"),
    (_periods, "looks like a year with a month or a week"),
    (_twin_codes, "stands beside the same digits without a last zero, as codes do"),
)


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
        if _is_text(column, filled, np.zeros_like(filled), zeros, conversion):
            return None
    text, shapes = column.values, column.shapes
    if shapes.matching(_ZERO_IN_ACCOUNTS).any():
        text = pc.replace_substring_regex(text, _ZERO_IN_ACCOUNTS, r"0\1\2")
        shapes = Shapes(text)
    exact = shapes.matching(_INFINITY) | (False if column.exact is None else column.exact)
    fits = {mark: shapes.matching(pattern) & ~exact for mark, pattern in _WITH_MARK.items()}
    written = fits["."] | fits[","]
    stray = filled & ~written & ~exact
    if not declared and _is_text(column, written | exact, stray, shapes.matching(_IDENTIFIER), conversion):
        return None
    if stray.any():
        raise column.refusal(stray, "is not a number")
    _check_footnote_marks(column, declared, conversion)

    unit, has_unit = _one_unit(column, shapes, written)
    mark = _decimal_mark(column, fits, unit, declared == "integer", conversion)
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
    """Accounts write -4 as (4), and statistical tables write a footnote so. The other cells tell which."""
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


def _is_text(column: Column, numeric: Mask, stray: Mask, like_codes: Mask, conversion: Conversion) -> bool:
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


def _decimal_mark(
    column: Column, fits: dict[str, Mask], unit: str, whole: bool, conversion: Conversion
) -> str:
    proof = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
    rare, usual = sorted(proof, key=lambda mark: int(proof[mark].sum()))
    if proof[rare].any():
        raise column.refusal(proof[rare], f"stands among numbers whose decimal mark is {usual!r}")
    if proof[usual].any():
        if usual == "," and conversion.usual_mark == "." and not conversion.options.decimal:
            _check_decimal_commas(column, proof[","] & column.shapes.matching(","), conversion)
        conversion.marks.add(usual)
        return usual
    doubtful = fits["."] & column.shapes.matching(r"[.,]\d")
    if not doubtful.any():
        return "."
    return conversion.options.decimal or _settle(column, doubtful, unit, whole, conversion)


def _check_decimal_commas(column: Column, commas: Mask, conversion: Conversion) -> None:
    """Doubt a few cells such as 2,4 among whole numbers in a kind of file that has decimal points."""
    if not commas.any():
        return
    are_few = 4 * commas.sum() < len(commas) - column.values.null_count
    is_proven = (conversion.all_seen and "," in conversion.marks) or column.shapes.matching(
        r"^0,|\..*,"
    ).any()
    if are_few and not is_proven:
        raise Undecided(
            f"{column.cite(commas)} could be a fraction or a list.\nSet the option decimal to ',', or make "
            "the column text with the option types."
        )
    conversion.notes.append(
        f"{column.cite(commas)} is read with a decimal comma. If it is a list, make the column text with the "
        "option types."
    )


def _settle(column: Column, doubtful: Mask, unit: str, whole: bool, conversion: Conversion) -> str:
    """Return the decimal mark of a column with three digits after every mark, if all signs agree."""
    value = column.values[int(doubtful.argmax())].as_py()
    seen = "," if "," in value else "."
    signs = set(conversion.marks)
    if seen == "," and unit in _POINT_CURRENCIES:
        signs.add(".")
    proven = bool(signs)
    # Bare numbers that all stop short of 1000, beside marked ones, are how thousands look.
    has_long = (column.shapes.matching(r"\d{4}") & ~doubtful).any()
    thousands = whole or ((column.shapes.matching(r"[1-9]\d") & ~doubtful).any() and not has_long)
    match seen, conversion.usual_mark:
        case ".", "." | None if _points_may_group(column, doubtful, unit, bool(has_long), conversion):
            signs.update("," if "," in signs and not conversion.usual_mark else ".,")
        case ".", ".":
            signs.add(".")
        case ".", "," if thousands:
            signs.add(",")
        case ",", "." if not proven:
            signs.add(".")
        case ",", None if thousands and not proven:
            signs.add(".")
    if len(signs) != 1 or not conversion.all_seen:
        digits = re.sub(r"[^\d.,]", "", value).strip(".")
        raise Undecided(
            f"{column.cite(doubtful)} could be {digits.replace(seen, '')} or {digits.replace(',', '.')}.\n"
            "Set the option decimal to the decimal mark, '.' or ','."
        )
    mark = signs.pop()
    if mark == seen and not proven:
        conversion.notes.append(
            f"{column.cite(doubtful)} is read as a fraction. If {seen!r} separates thousands, set the option "
            "decimal to the other mark."
        )
    elif not proven:
        conversion.notes.append(
            f"{column.cite(doubtful)} is read as thousands. If {seen!r} is the decimal mark, set the option "
            "decimal to it."
        )
    return mark


def _points_may_group(
    column: Column, doubtful: Mask, unit: str, has_long: bool, conversion: Conversion
) -> bool:
    """Say whether 4.310 could well be 4310, here or in another column. `has_long` means a bare 4310 too."""
    beside_small = not has_long and (column.shapes.matching("[1-9]") & ~doubtful).any()
    alone = not (unit or has_long) and conversion.all_seen and "." not in conversion.marks
    if (
        beside_small
        or unit not in ("", "%", *_POINT_CURRENCIES)
        or (alone and (_COUNT_NAME.search(column.name) or _are_round(column, doubtful)))
    ):
        conversion.like_thousands.add(column.name)
    return bool(conversion.like_thousands)


def _are_round(column: Column, doubtful: Mask) -> bool:
    """Say whether too many numbers end in zero. A tenth of fractions do, but people round their thousands."""
    if _FRACTION_NAME.search(column.name):
        return False
    distinct = pc.unique(column.values.filter(doubtful))
    zeros, count = int(matches(distinct, r"0\D*$").sum()), len(distinct)
    by_chance = count / 10 + 3 * (count * 0.09) ** 0.5  # The binomial mean, and three standard deviations.
    return zeros > max(by_chance, count / 4) if count > 1 else bool(matches(distinct, r"00\D*$").all())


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
