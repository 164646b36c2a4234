"""Settles whether the point or the comma is a column's decimal mark, and so whether 1.234 is 1234."""

import re

import pyarrow.compute as pc

from civicflow.tables.arrays import (
    Mask,
    matches,
)
from civicflow.tables.options import ColumnType
from civicflow.tables.raw import Column, Conversion, Undecided

_POINT_CURRENCIES = ("$", "US$", "USD", "£", "GBP")
_FRACTION_NAME = re.compile(
    r"(?i)percent|average|latitude|longitude|coupon|yield|interest|%"
    r"|(?<![a-z])(rate|ratio|share|score|index|factor|mean|avg|pct|gpa|lat|lon|lng)(?![a-z])"
)
_COUNT_NAME = re.compile(
    r"(?i)population|residents|inhabitants|einwohner|habitantes|anzahl|salary|income|budget|amount|betrag|importe"
    r"|bevölkerung|poblaci[oó]n|popula[cç][aã]o|popolazione|abitanti|habitants|inwoners|aantal|bedrag|importo"
    r"|(?<![a-z])(count|votes|votos|stimmen|number of|employees)(?![a-z])"
)


def decimal_mark(
    column: Column, fits: dict[str, Mask], unit: str, declared: ColumnType | None, conversion: Conversion
) -> str:
    """Return the column's mark. `fits` has, for each mark, the cells that are numbers with it."""
    proof = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
    rare, usual = sorted(proof, key=lambda mark: int(proof[mark].sum()))
    if proof[rare].any():
        raise column.refusal(proof[rare], f"stands among numbers whose decimal mark is {usual!r}")
    if proof[usual].any():
        if usual == "," and conversion.usual_mark != "," and not (declared or conversion.options.decimal):
            _check_decimal_commas(column, proof[","] & column.shapes.matching(","), conversion)
        conversion.marks.add(usual)
        return usual
    doubtful = fits["."] & column.shapes.matching(r"[.,]\d")
    if not doubtful.any():
        return "."
    return conversion.options.decimal or _settle(column, doubtful, unit, declared == "integer", conversion)


def _check_decimal_commas(column: Column, commas: Mask, conversion: Conversion) -> None:
    """Doubt a few cells such as 2,4 among whole numbers, since they may be lists."""
    if not commas.any():
        return
    are_few = 4 * commas.sum() < len(commas) - column.values.null_count
    is_sure = column.shapes.matching(r"^0,|[^\d,]").any()  # No list has a unit, a sign or a point.
    if are_few and not (is_sure or (conversion.all_seen and "," in conversion.marks)):
        raise Undecided(
            f"{column.cite(commas)} could be a fraction or a list.\nSet the option decimal to ',', or make "
            "the column text with the option types."
        )
    if conversion.usual_mark == ".":
        conversion.notes.append(
            f"{column.cite(commas)} is read with a decimal comma. If it is a list, make the column text with "
            "the option types."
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
