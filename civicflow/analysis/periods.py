"""Puts years, months, quarters and dates in order, and gathers dates into periods."""

import calendar
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from civicflow.analysis.groups import combined, first_rows
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import heading_has, named_as
from civicflow.errors import InputError
from civicflow.options import PeriodUnit
from civicflow.tables.columns import column_type
from civicflow.words import listed

FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
DAYS_IN_YEAR = 365.25
YEAR = r"(?P<year>[12]\d{3})"
MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_name) if name}
MONTHS |= {name[:3]: number for name, number in MONTHS.items()} | {"sept": 9}
MONTH = rf"(?P<month>{'|'.join(MONTHS)}|1[0-2]|0?[1-9])"
FORMS: list[tuple[PeriodUnit, str]] = [
    ("quarter", rf"{YEAR}\W*q(?:uarter)?\W*(?P<quarter>[1-4])"),
    ("quarter", rf"q(?:uarter)?\W*(?P<quarter>[1-4])\W*{YEAR}"),
    ("month", rf"{YEAR}(?:[^\w.]+m?|m|(?=\d\d$)){MONTH}"),
    ("month", rf"{MONTH}\W+{YEAR}"),
    ("day", rf"{YEAR}(?:\W+|(?=\d{{4}}$)){MONTH}\W*(?P<day>\d\d?)"),
]
PARTS = [
    re.compile(words) for words in (r"\b(year|yr|fy)\b", r"\b(quarter|qtr)\b", r"\bweek\b", r"\bmonth\b")
]


@dataclass(frozen=True)
class Calendar:
    codes: Labels
    """Each row's period, from the earliest, or -1 where it has none."""
    values: pd.Series
    """Each period as the result's table gives it."""
    names: list[str]
    """Each period in a sentence."""
    times: Floats
    """When each one is: in years, unless the unit is unknown."""
    unit: PeriodUnit | None = None
    is_log: bool = False
    """Whether the rows have dates of their own, as events and payments do."""
    starts: str | None = None
    """The first date, if the first period began well before it."""
    ends: str | None = None
    """The last date, if the last period goes on well after it."""
    shows_end: bool = False
    """Whether the dates are finer than the periods, and so would show that the last one is unfinished."""
    parts: Labels | None = None
    """For each year, how many months, quarters or weeks a column beside it names."""


def read_calendar(
    rows: pd.DataFrame, columns: list[str], every: PeriodUnit | None, series: Labels | None = None
) -> Calendar:
    """Put each row in its period. `series` is each row's group, if the rows hold values."""
    if not columns:
        return Calendar(np.zeros(len(rows), np.int64), pd.Series([""]), [""], np.zeros(1))
    codes, values = _distinct(rows, columns)
    if values.empty:
        raise InputError(f"No row has a value in {listed(columns)}. Name another period.")
    if column_type(values) in ("date", "datetime"):
        return _of_dates(codes, values, pd.DatetimeIndex(values).tz_localize(None).normalize(), every, series)
    if column_type(values) == "integer" and values.between(1000, 2999).all():
        found = _in_order(codes, values, values.astype("float64"), "year")
    else:
        texts = values.astype("str").str.strip().str.lower().str.removesuffix(".0")
        texts = texts.str.replace(r"^[fs]y\W*([0-6]\d)\b", r"fy20\1", regex=True)  # Such as FY17-18.
        texts = texts.str.replace(r"^[fs]y\W*([7-9]\d)\b", r"fy19\1", regex=True)
        if not _are_split_years(texts) and (dated := _as_dates(texts)):
            return _of_dates(codes, values, dated[0], every, series, dated[1])
        found = _of_numbers(codes, values, texts, columns)
    if every not in (None, found.unit):
        raise InputError(f"{listed(columns)} holds no dates to gather into {every}s. Remove every.")
    return _with_dates_beside(found, rows) if found.unit == "year" else found


def are_periods(cells: pd.Series) -> bool:
    """Say whether a column of text holds periods, and nothing else with a figure in it."""
    texts = cells.dropna().drop_duplicates().astype("str").to_frame("period")
    try:
        unread = read_calendar(texts, ["period"], None).codes < 0
    except InputError:
        return False
    return column_type(cells) == "text" and not texts["period"][unread].str.contains(r"\d").any()


def _distinct(rows: pd.DataFrame, columns: list[str]) -> tuple[Labels, pd.Series]:
    """Number the rows' periods. Several columns become one text, such as `2015 Q2`."""
    if len(columns) == 1:
        cells = rows[columns[0]]
        if column_type(cells) == "datetime":
            cells = cells.dt.normalize()
        codes, values = pd.factorize(cells)
        return codes, pd.Series(values)
    codes = combined([pd.factorize(rows[name])[0] for name in columns], len(rows))
    kinds = {
        name: next((n for n, kind in enumerate(PARTS) if heading_has(name, kind)), 4) for name in columns
    }
    parts = [
        rows[name].iloc[first_rows(codes)].astype("str").str.removesuffix(".0")
        .str.replace(r"^(\d+)$", {1: r"Q\1", 2: r"W\1"}.get(kinds[name], r"\1"), regex=True)
        for name in sorted(columns, key=kinds.__getitem__)
    ]  # fmt: skip
    return codes, parts[0].str.cat(parts[1:], sep=" ").reset_index(drop=True)


def _are_split_years(texts: pd.Series) -> bool:
    """Say whether texts such as 2011-12 are school years, as beside 2012-13, and not months."""
    parts = texts.str.extract(r"^\D*(\d{4})\W*(?:\d\d)?(\d\d)$").dropna().astype("int64")
    return len(parts) > 0 and bool(((parts[0] + 1) % 100 == parts[1]).all())


def _as_dates(texts: pd.Series) -> tuple[pd.DatetimeIndex, PeriodUnit] | None:
    """Return the first day of each period, if all that have a figure in them are written in one form."""
    for unit, form in FORMS:
        parts = texts.str.extract(f"^{form}$")
        if (fits := parts["year"].notna()).any() and not texts[~fits].str.contains(r"\d").any():
            if unit == "quarter":
                parts["month"] = 3 * parts.pop("quarter").astype("float64") - 2
            else:
                parts["month"] = parts["month"].map(lambda month: MONTHS.get(month, month))
            numbers = parts.astype("float64").assign(**{} if unit == "day" else {"day": 1})
            return pd.DatetimeIndex(pd.to_datetime(numbers, errors="coerce")), unit
    return None


def _of_numbers(codes: Labels, values: pd.Series, texts: pd.Series, columns: list[str]) -> Calendar:
    """Order years such as FY2021 and 2020-21, parts of years, the names of months, and numbered periods."""
    years = texts.str.extract(rf"^\D*{YEAR}(?:\W*\d\d|\D*\d{{4}})?\D*$")["year"].astype("float64")
    weeks = texts.str.extract(rf"^{YEAR}\W*w(?:eek)?\W*(?P<week>\d\d?)$").astype("float64")
    stems = texts[texts.str.contains(r"\d")].str.replace(r"\d+", "", regex=True)
    numbered = texts.str.extract(r"^[^\d-]*(-?\d+(?:\.\d+)?)\D*$")[0].astype("float64")
    ways: list[tuple[pd.Series, PeriodUnit | None]] = [
        (years, "year"),
        (weeks["year"] + (weeks["week"] - 1) * 7 / DAYS_IN_YEAR, "week"),
        (_parts_of_years(texts).where(np.full(len(texts), values.dtype.kind not in "if")), None),
        (texts.map(MONTHS).astype("float64"), None),
        (numbered.where(numbered.notna() & (stems.nunique() == 1 or values.dtype.kind in "if")), None),
    ]
    for times, unit in ways:
        if times.count() >= max(len(stems), len(texts) / 2) and times.dropna().is_unique:
            is_bare = unit is None and values.dtype.kind in "if"
            return _in_order(codes, values, times, unit, f"{columns[0]} " * is_bare)
    raise InputError(
        f"The order of {listed(columns)} is not known: it holds "
        f"{listed(map(repr, values.astype('str')), 4)}. "
        "Give dates, or periods in one form, such as 2021, FY2021, 2021-07 or 2021 Q3."
    )


def _parts_of_years(texts: pd.Series) -> pd.Series:
    """Count periods such as 2019 H1, H1 2019, FY2019 Q3 and 2019-35, if all have the same words."""
    turned = texts.str.replace(r"^([a-z]+\W*\d\d?)\W+(\D*\d{4})$", r"\2 \1", regex=True)
    year, part = (
        own.astype("float64") for _, own in turned.str.extract(rf"^\D*{YEAR}\D*(\d{{1,3}})$").items()
    )
    words = turned[year.notna()].str.replace(r"[\W\d]", "", regex=True)
    in_a_year = part.max() + (part == 0).any()
    return (year * in_a_year + part).where(year.notna() & (words.nunique() == 1))


def _in_order(
    codes: Labels, values: pd.Series, times: pd.Series, unit: PeriodUnit | None, prefix: str = ""
) -> Calendar:
    order = times.dropna().sort_values().index.to_numpy()
    place = np.full(len(values) + 1, -1)
    place[order] = range(len(order))
    kept = values[order].reset_index(drop=True)
    names = [prefix + str(period).removesuffix(".0") for period in kept]
    return Calendar(place[codes], kept, names, times[order].to_numpy(), unit)


def _with_dates_beside(years: Calendar, rows: pd.DataFrame) -> Calendar:
    """Use a column of dates or months beside the years to see whether the first and last are whole."""
    for _, cells in rows.items():
        if column_type(cells) in ("date", "datetime") and cells.count() > len(cells) / 2:
            own = cells.dt.year.to_numpy("float64", na_value=np.nan)
            if ((own == years.times[years.codes]) | np.isnan(own))[years.codes >= 0].all():
                dated = read_calendar(cells[years.codes >= 0].to_frame("date"), ["date"], "year")
                return replace(
                    years,
                    starts=dated.starts,
                    ends=dated.ends,
                    is_log=dated.is_log,
                    shows_end=dated.shows_end,
                )
    for name, cells in rows.items():
        if len(years.names) > 1 and any(named_as(name, part) for part in PARTS[1:]):
            parts = cells.groupby(years.codes).nunique().reindex(range(len(years.names))).to_numpy()
            if parts[-2] in (4, 12, 52, 53):
                return replace(years, parts=parts.clip(max=52))
    return years


def _of_dates(
    codes: Labels,
    values: pd.Series,
    days: pd.DatetimeIndex,
    every: PeriodUnit | None,
    series: Labels | None,
    own: PeriodUnit = "day",
) -> Calendar:
    distinct = days.dropna().unique().sort_values()
    if distinct.empty:
        raise InputError(f"The periods, such as {values.iloc[0]!r}, are no dates. Name another period.")
    own = _spacing(distinct) if own == "day" else own
    is_log = own == "day" and not (series is not None and _is_panel(series, codes, distinct))
    if is_log:
        days = days.where(_plausible(days, codes))
        distinct = distinct[distinct.isin(days)]
    span = (distinct[-1] - distinct[0]).days
    unit: PeriodUnit = every or (
        own if not is_log else "year" if span > 720 else "month" if span > 55 else "day"
    )
    if [*FREQUENCIES].index(unit) < [*FREQUENCIES].index(own):
        raise InputError(f"The table has a date for each {own}, which cannot be split into {unit}s.")
    periods = days.to_period(FREQUENCIES[unit])
    seen = periods.dropna().unique().sort_values()
    every_one = pd.period_range(seen[0], seen[-1]) if is_log else seen
    place = np.append(every_one.get_indexer(periods), -1)
    beginnings = every_one.start_time
    if unit == own and not is_log:
        shown, beginnings = values.iloc[first_rows(place[:-1])], days[first_rows(place[:-1])]
    elif unit == "year":
        shown = every_one.year.astype("int64")
    else:
        shown = beginnings.strftime("%Y-%m-%d") if unit == "week" else every_one.astype("str")
    times = (every_one.start_time - pd.Timestamp(0)).days.to_numpy() / DAYS_IN_YEAR + 1970
    covered = distinct.to_period(FREQUENCIES[own])
    first, last = covered[0].start_time, covered[-1].end_time.normalize()
    # Weekends and holidays leave gaps too, so an end is missing only if it is longer than those.
    usual = np.quantile(_gaps(distinct), 0.99) if own == "day" and len(distinct) > 1 else 0
    allowed = max(usual - 1, 0.02 * (seen[0].end_time - seen[0].start_time).days)
    return Calendar(
        place[codes],
        pd.Series(shown).reset_index(drop=True),
        [_name(day, unit) for day in beginnings],
        times,
        unit,
        is_log,
        _name(first, "day") if (first - seen[0].start_time).days > allowed else None,
        _name(last, "day") if (seen[-1].end_time - last).days > allowed else None,
        shows_end=is_log or unit != own,
    )


def _is_panel(series: Labels, codes: Labels, distinct: pd.DatetimeIndex) -> bool:
    """Say whether each group has one figure for most dates. It may be a level, which cannot be added up."""
    groups = series.max() + 1
    if not 0.5 <= len(codes) / max(groups * len(distinct), 1) <= 1.02:
        return False
    repeats = pd.Series(series * (codes.max() + 2) + codes).duplicated().mean()
    return bool(repeats < 0.02 and (groups > 1 or _gaps(distinct).max(initial=0) <= 4))


def _gaps(distinct: pd.DatetimeIndex) -> Labels:
    return np.asarray(np.diff(distinct.to_numpy().astype("datetime64[D]")), np.int64)


def _spacing(distinct: pd.DatetimeIndex) -> PeriodUnit:
    """Find the period that each date stands for, if they all fall on the same day of it."""
    if len(distinct) > 1 and (distinct.day.nunique() == 1 or distinct.is_month_end.all()):
        step = np.gcd.reduce(np.diff(distinct.year * 12 + distinct.month))
        return "year" if step % 12 == 0 else "quarter" if step % 3 == 0 else "month"
    return "week" if len(distinct) > 3 and not (_gaps(distinct) % 7).any() else "day"


def _plausible(days: pd.DatetimeIndex, codes: Labels) -> np.ndarray:
    """Mark the dates that can be believed. A few far from all others, such as 1900-01-01, cannot."""
    known = np.asarray(days.notna())
    numbers = days.to_numpy().astype("datetime64[D]").astype(np.int64)
    uses = np.bincount(codes + 1, minlength=len(days) + 1)[1:]
    early, late = np.quantile(numbers[known], [0.02, 0.98], weights=uses[known], method="inverted_cdf")
    reach = max(late - early, 2 * DAYS_IN_YEAR)
    return np.asarray(known & (numbers >= early - reach) & (numbers <= late + reach))


def _name(day: pd.Timestamp, unit: PeriodUnit) -> str:
    month = f"{day.month_name()} {day.year}"
    quarter = f"the {['first', 'second', 'third', 'fourth'][day.quarter - 1]} quarter of {day.year}"
    names = {"day": f"{day.day} {month}", "week": f"the week of {day.day} {month}", "month": month}
    return (names | {"quarter": quarter, "year": str(day.year)})[unit]
