"""Reads dates and times. Whether the day or the month comes first is proved or given, never guessed."""

import re
from datetime import date
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.arrays import Shapes, characters, mask, matches
from civicflow.tables.options import ColumnType
from civicflow.tables.raw import USUAL_GAPS, Column, Conversion, NotAllDates, Undecided

Times = NDArray[np.datetime64]

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_DAYS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>\d{4})([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<first>\d\d?)([-/.]) ?(?P<second>\d\d?)\2 ?(?P<y>\d{4})",
        r"(?:[a-z]+,? )?(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- ]?(?P<m>[a-z]+)[-.,]? ?(?P<y>\d{4})",
        r"(?:[a-z]+,? )?(?P<m>[a-z]+)\.? (?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{4})",
    )
]
_BEFORE_TIME = r"(?i)(?:t|,? +)\d\d?:\d\d"
_TIME = (
    r"^(?:(?:t|,? +)(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?$"
)
_YEAR = re.compile("[0-9]{4}")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d:\d\d(\.\d+)?(?P<zone>Z|[-+]\d\d:\d\d)?)?")
DATE = (
    r"(?i)^(?:\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d"
    r"|(?:[a-z]+,? )?(?:\d\d?\w*\.?[- ]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]*\d)"
)
OFFSET = r"\d:\d\d(?:[.\d]*) ?(?i:[ap]m)? ?[-+](?:[1-9]\d|0[1-9]|00:?[1-9])[:\d]*$"
"""This matches a time that is written with a distance from UTC other than zero."""
_PAST_NAME = re.compile(r"(?i)birth|born|(?<![a-z])dob(?![a-z])|geburt|naissance|nacimiento|рожд|төрсөн")
_EVENT_NAME = re.compile(
    r"(?i)incorporat|establish|death"
    r"|(?<![a-z])(hired?|founded|built|issued?|filed|died|joined|registered|opened)(?![a-z])"
)
_FUTURE_NAME = re.compile(r"(?i)expir|matur|until|(?<![a-z])(due|ends?)(?![a-z])")
_DATE_NAME = re.compile(
    r"(?i)(?<![a-z])(date|^data|datum|fecha|dob|дата|огноо|time(stamp)?$|at$|on$)|(?-i:Date)"
)
_SHORT_YEARS = [
    *(form.replace("/", mark) for form in ("%d/%m/%y", "%m/%d/%y") for mark in "/-."),
    *("%d-%b-%y", "%d %b %y"),
]
# For dates kept as numbers: the moment that is 0, and the seconds in 1.
_COUNTS = {"excel": ("1899-12-30", 86_400), "unix": ("1970-01-01", 1), "unix-ms": ("1970-01-01", 0.001)}


def dates(column: Column, declared: ColumnType | None, conversion: Conversion) -> pa.Array | None:
    """Return the column as dates or times. With no type declared, None means that it is text."""
    formats = [form for form in conversion.date_formats(column.name) if declared or form not in _COUNTS]
    column = column.without(USUAL_GAPS)
    if not formats and (quick := _if_iso(column.values, declared)) is not None:
        return quick
    if not (
        declared
        or formats
        or matches(column.values[:200].drop_null(), _YEAR).all()
        or _are_most_dates(column)
    ):
        return None
    column = column.in_one_piece()
    filled = mask(column.values.is_valid())

    local = np.full(len(filled), "NaT", "M8[us]")
    offset = np.full(len(filled), "NaT", "m8[us]")
    timed = False
    for form in [*formats, None]:
        if (left := filled & np.isnat(local)).any():
            text = column.values if left.all() else column.values.filter(left)
            times, offset[left], has_time = (
                _by_format(text, form) if form else _usual(text, column, conversion)
            )
            local[left] = _in_likely_century(times, column, conversion) if form and "%y" in form else times
            timed |= has_time and not np.isnat(times).all()

    unread, zoned = filled & np.isnat(local), filled & ~np.isnat(offset)
    odd, problem = unread, "is not a date in a known form"
    if not unread.any() and zoned.any() and declared != "date":
        odd, problem = filled & ~zoned, "has no time zone, unlike the others"
    if odd.any():
        remedy = (
            "Correct it, give its form in the option date_format (such as %d/%m/%Y), list it in the option "
            "gaps if it means no value, or give its value in the option values."
        )
        if unread.any() and (form := _short_year_format(column.values.filter(odd))):
            remedy = f"A year of two digits needs the option date_format, here {form}."
        if declared:
            raise column.refusal(odd, problem, remedy)
        if _are_most_dates(column):
            raise column.refusal(odd, problem, remedy, NotAllDates)
        return None
    if declared == "date" or not (declared or timed):
        return pa.array(local.astype("M8[D]"))
    return pa.array(local - offset, pa.timestamp("us", "UTC")) if zoned.any() else pa.array(local)


def _are_most_dates(column: Column) -> bool:
    counts = pc.value_counts(column.values.drop_null())
    cells, times = counts.field("values"), np.asarray(counts.field("counts"))
    is_short = mask(pc.less(pc.binary_length(cells), 60))  # Prose can start with a date too.
    return bool(2 * times[matches(cells, DATE) & is_short].sum() > times.sum())


def note_day_numbers(column: Column, values: pa.Array, conversion: Conversion) -> None:
    """Note a column that may hold Excel's counts of days. Once the format is lost, only its name shows it."""
    if _DATE_NAME.search(column.name) and values.null_count < len(values):
        low, high = pc.min_max(values).as_py().values()
        if low > 10_000 and high < 60_000:
            conversion.notes.append(
                f"{column.cite(mask(values.is_valid()))} is read as a number. If it is one of Excel's dates, "
                "make it a date with the option types, and set date_format to excel."
            )


def offsets_of(text: pd.Series) -> NDArray[np.timedelta64]:
    """Return the distance from UTC that ends each time. A time with none is in UTC."""
    return _offsets(text.str.extract(r":[\d.]+ ?(?i:[ap]m)? ?([-+]\d\d(?::?\d\d)?)$")[0].fillna("z"))


def _in_likely_century(times: Times, column: Column, conversion: Conversion) -> Times:
    """Read two-digit years as 1950 to 2049, unless the column's name speaks of the past or the future."""
    first = 1950
    if _FUTURE_NAME.search(column.name):
        first = 1969
    elif _EVENT_NAME.search(column.name):  # A hiring or an opening may be announced a few years ahead.
        first = date.today().year - 94
    is_past = _PAST_NAME.search(column.name)
    limit = np.datetime64("today") + 1 if is_past else np.datetime64(f"{first + 100}-01-01")
    moved = (pd.DatetimeIndex(times) - pd.DateOffset(years=100)).to_numpy("M8[us]")
    if (times > np.datetime64("today") + 5 * 365).any() or (times >= limit).any():
        span = "the last hundred years" if is_past else f"{first} to {first + 99}"
        conversion.notes.append(f"column {column.name!r} has years of two digits, which are read as {span}.")
    return np.where(times >= limit, moved, times)


def _short_year_format(odd: pa.Array) -> str:
    """Return the formats with a year of two digits that read the most of these cells, for a remedy."""
    cells = pc.unique(odd)[:200].to_pandas()
    counts = {form: pd.to_datetime(cells, format=form, errors="coerce").count() for form in _SHORT_YEARS}
    most = max(counts.values())
    return " or ".join(form for form in counts if counts[form] == most) if 2 * most > len(cells) else ""


def _if_iso(text: pa.Array, declared: ColumnType | None) -> pa.Array | None:
    """Let Arrow read a column that is written wholly as 2024-01-31, or wholly so with a time."""
    sample = text[:100].drop_null()
    if not (len(sample) and (first := _ISO.fullmatch(sample[0].as_py()))):
        return None
    kind = pa.timestamp("us", first["zone"] and "UTC") if first["time"] else pa.date32()
    if declared not in (None, "datetime" if first["time"] else "date"):
        return None
    if first["time"] and pc.min(pc.binary_length(text)).as_py() < (20 if first["zone"] else 19):
        return None  # Arrow would also take an hour alone.
    try:
        sample.cast(kind)  # Arrow is slow to fail on a long column.
        values = text.cast(kind)
    except pa.ArrowInvalid:
        return None
    return values if pc.year(pc.min(values).cast(pa.timestamp("us"))).as_py() >= 1000 else None


def _by_format(text: pa.Array, form: str) -> tuple[Times, NDArray[np.timedelta64], bool]:
    """Return the local times, their distance from UTC, and whether the format has a time of day."""
    coded = text.dictionary_encode()  # Each spelling is read once.
    times, offsets = _formatted(coded.dictionary.to_pandas(), form)
    codes = np.asarray(coded.indices)
    return times[codes], offsets[codes], form in _COUNTS or bool(re.search("%[HIXc]", form))


def _formatted(cells: pd.Series, form: str) -> tuple[Times, NDArray[np.timedelta64]]:
    no_zone = np.full(len(cells), "NaT", "m8[us]")
    if form in _COUNTS:
        zero, unit = _COUNTS[form]
        seconds = pd.to_numeric(cells, errors="coerce").astype(float) * unit
        since = (seconds.where(seconds.abs() < 5e10) * 1000).round().to_numpy().astype("m8[ms]")
        return np.datetime64(zero, "us") + since, no_zone if form == "excel" else since - since
    try:
        times = pd.to_datetime(cells, format=form, errors="coerce", utc=True).to_numpy("M8[us]")
    except (ValueError, re.error) as error:
        raise InputError(f"the option date_format cannot be {form!r}: {error}. Try %d/%m/%Y.") from None
    times = np.where(cells.isin(["now", "today"]), np.datetime64("NaT"), times)  # pandas reads these anyway.
    offset = (
        _offsets(cells.str.extract(r"([-+]\d\d:?\d\d)$")[0].fillna("z")) if "%z" in form.lower() else no_zone
    )
    return np.where(np.isnat(offset), times, times + offset), offset


def _usual(
    text: pa.Array, column: Column, conversion: Conversion
) -> tuple[Times, NDArray[np.timedelta64], bool]:
    """Read the forms that need no format. The result is like that of `_by_format`."""
    days, clocks = _day_and_time(text)
    spellings = pc.ascii_lower(days.dictionary).to_pylist()
    fields = [next((m.groupdict() for form in _DAYS if (m := form.fullmatch(day))), {}) for day in spellings]
    day_first = _day_first(dict(zip(spellings, fields, strict=True)), column, conversion)
    midnights = np.array([_day(found, day_first) for found in fields], "M8[us]").take(
        np.asarray(days.indices)
    )
    if clocks is None:
        return midnights, np.full(len(text), "NaT", "m8[us]"), False

    parts = pc.extract_regex(pc.ascii_lower(clocks.dictionary), _TIME)
    hour, minute, second = (
        np.asarray(pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.float64()))
        for name in ("hour", "minute", "second")
    )
    is_am, is_pm = (mask(pc.equal(parts.field("half"), half)) for half in ("am", "pm"))
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    clock = np.round(((hour * 60 + minute) * 60 + second) * 1e6).astype("m8[us]")
    clock[mask(parts.is_null())] = np.timedelta64("NaT")
    codes = np.asarray(clocks.indices)
    return midnights + clock.take(codes), _offsets(parts.field("zone").to_pandas()).take(codes), True


def _day_and_time(text: pa.Array) -> tuple[pa.DictionaryArray, pa.DictionaryArray | None]:
    """Cut cells before their time of day, if any has one. Each half has few spellings, to be read once."""
    data, bounds = characters(text)
    if not (data == ord(":")).any():
        return text.dictionary_encode(), None
    shapes = Shapes(text)
    cuts = shapes.of_cells(pc.find_substring_regex(shapes.distinct, _BEFORE_TIME), -1)
    ends = np.repeat(bounds, 2)[:-1]
    ends[1::2] = np.where(cuts > 0, bounds[:-1] + cuts, bounds[1:])
    halves = pa.LargeStringArray.from_buffers(2 * len(text), pa.py_buffer(ends), pa.py_buffer(data))
    days, times = (halves.take(np.arange(first, len(halves), 2)).dictionary_encode() for first in (0, 1))
    return days, times


def _offsets(zones: pd.Series) -> NDArray[np.timedelta64]:
    def minutes(zone: str) -> int:
        digits = re.sub(r"\D", "", zone).ljust(4, "0")
        return (int(digits[:2]) * 60 + int(digits[2:])) * (-1 if zone.startswith("-") else 1)

    codes, distinct = pd.factorize(zones)
    offsets = np.array([minutes(zone) if zone else "NaT" for zone in distinct], "m8[m]")
    return np.asarray(offsets[codes], "m8[us]")


def _day_first(days: dict[str, dict[str, str]], column: Column, conversion: Conversion) -> bool:
    for form in conversion.date_formats(column.name):
        if "%d" in form and "%m" in form and not form.startswith("%Y"):
            return form.index("%d") < form.index("%m")
    pairs = {day: (int(f["first"]), int(f["second"])) for day, f in days.items() if "first" in f}
    proof = {first > 12: day for day, (first, second) in pairs.items() if (first > 12) != (second > 12)}
    if len(proof) == 2:
        _refuse_rarer_order(pairs, column)
    for order, day in proof.items():
        conversion.day_first.setdefault(_mark(day), set()).add(order)
    doubtful = next((day for day, (first, second) in pairs.items() if first != second), None)
    if proof or not doubtful or 2 * len(pairs) < sum(not found for found in days.values()):
        return True in proof
    # Dates with another mark were written by someone else: 12/25/2023 says nothing of 01.02.2023.
    if conversion.all_seen and len(orders := conversion.day_first.get(_mark(doubtful), set())) == 1:
        return True in orders
    cell = column.cite(mask(pc.starts_with(column.values, doubtful)))
    forms = "%d/%m/%Y or %m/%d/%Y".replace("/", _mark(doubtful))
    raise Undecided(f"{cell} could have the day or the month first.\nSet the option date_format to {forms}.")


def _mark(day: str) -> str:
    return day.lstrip("0123456789")[0]


def _refuse_rarer_order(pairs: dict[str, tuple[int, int]], column: Column) -> NoReturn:
    """Refuse the dates whose day and month are in the rarer order, or the column if they are many."""
    proofs = {
        "month": [day for day, (first, second) in pairs.items() if second > 12 >= first],
        "day": [day for day, (first, second) in pairs.items() if first > 12 >= second],
    }
    rare, usual = sorted(proofs, key=lambda order: len(proofs[order]))
    cells = matches(column.values, f"^(?:{'|'.join(map(re.escape, proofs[rare][:500]))})")
    error = column.refusal(cells, f"has the {rare} first, but {proofs[usual][0]!r} has the {usual} first")
    if 10 * len(proofs[rare]) > len(proofs[usual]):
        error.cells = None
    raise error


def _day(found: dict[str, str], day_first: bool) -> date | None:
    if "first" in found:
        found = found | dict(zip("dm" if day_first else "md", (found["first"], found["second"]), strict=True))
    try:
        return date(int(found["y"]), _MONTHS.get(found["m"]) or int(found["m"]), int(found["d"]))
    except (KeyError, ValueError):
        return None
