"""Which columns are clustered, which one names the rows, and why the rest are left out."""

import calendar
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.options import FEW_VALUES, ClusterOptions
from civicflow.analysis.cluster.result import NO, YES, Level
from civicflow.analysis.codes import DATE_PART, find_codes
from civicflow.analysis.columns import (
    CONSTANT,
    IDENTIFIER,
    check_count,
    check_size,
    names_rows,
    reason_to_leave_out,
    refusal_of_named,
)
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, sample_rows
from civicflow.analysis.names import listed_columns
from civicflow.errors import InputError
from civicflow.tables.columns import column_type, distinct_names, find_column

MOST_COLUMNS = 2_000
MOST_VALUES = 60
"""The most values in a category that the user names."""
FEWEST_DISTINCT = 30
"""With fewer values, two columns may put the rows in the same order by chance."""
FEWEST_CATEGORIES = 3
"""Hidden classes can be told from a mere association only by three categories or more (Kruskal 1977)."""
DESCRIBES = "a category, which describes the clusters instead"
ANSWERS = dict.fromkeys(["yes", "y", "true", "t", "1"], YES) | dict.fromkeys(
    ["no", "n", "false", "f", "0"], NO
)
CALENDAR = {name.lower()[:end] for name in [*calendar.month_name, *calendar.day_name] for end in (3, None)}


@dataclass(frozen=True)
class Columns:
    """The columns that are clustered, and what became of the others."""

    id: str | None
    used: list[str]
    """The table's columns that are clustered."""
    values: pd.DataFrame
    """Those columns as numbers. A category has become indicators: a column of 1 and 0 for each value."""
    levels: dict[str, Level]
    """What each indicator stands for."""
    categorical: bool
    """Whether categories play so large a part that the table is weighted and tested as a categorical one."""
    left_out: dict[str, str]
    """The reason for each column that is neither used nor the id."""
    logged: list[str]
    """The columns that the user wants log(1 + x) of."""


def choose_columns(frame: pd.DataFrame, options: ClusterOptions) -> Columns:
    """Take the columns that the user named, or else every one that measures something."""
    if frame.empty:
        raise InputError("The table is empty. Give one with at least three rows and a column of numbers.")
    named_id = None if options.id is None else find_column(frame.columns, options.id)
    if options.columns:
        candidates = listed_columns(frame.columns, options.columns)
        categories, left_out = _check_named(frame[candidates])
    else:
        keys = [named_id, *key_columns(frame, options.entity), *key_columns(frame, options.period)]
        candidates = [name for name in frame.columns if name not in keys]
        groupings = listed_columns(frame.columns, [*options.by, *options.against])
        categories, left_out = _choose(frame[candidates], groupings)
    used = [name for name in candidates if name not in left_out]
    check_count(used, left_out, MOST_COLUMNS)
    numbers = [name for name in used if name not in categories]
    for name in numbers:
        check_size(frame[name].astype("float64"))
    unused = [name for name in frame if name not in used]
    found_id = (
        named_id
        or next((name for name in unused if names_rows(frame[name])), None)
        or next((name for name in unused if left_out.get(name) == IDENTIFIER and _is_key(frame[name])), None)
    )
    left_out.pop(found_id or "", None)
    logged = [name for name in listed_columns(frame.columns, options.log) if name in numbers]
    for name in logged:
        if (least := frame[name].min()) < 0:
            raise InputError(
                f"Column {name!r} holds {least:g}, which has no logarithm. Leave it to scale auto."
            )
    categorical = _enough(len(categories), len(numbers)) or not all(map(_is_yes_or_no, categories.values()))
    values, levels = _as_numbers(frame[used], categories)
    return Columns(found_id, used, values, levels, categorical, left_out, logged)


def key_columns(frame: pd.DataFrame, names: list[str]) -> list[str]:
    """Read the option entity or period, which may also be the word none."""
    return [] if names == ["none"] else listed_columns(frame.columns, names)


def _check_named(frame: pd.DataFrame) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """Take the user's columns at their word. Return the categories, and any that cannot be used."""
    categories, left_out = {}, {}
    for name, cells in frame.items():
        if (category := _as_category(cells)) is None:
            if why := refusal_of_named(cells):
                left_out[name] = why
        elif (count := category.nunique()) > MOST_VALUES:
            raise InputError(
                f"Column {name!r} has {count:,} different values, and a category may have {MOST_VALUES}. "
                "Leave it out, or gather its values into fewer."
            )
        elif count < 2:
            left_out[name] = CONSTANT
        else:
            categories[name] = category
    return categories, left_out


def _choose(frame: pd.DataFrame, groupings: list[str]) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """Return the categories to use by default, and the reason for each column that is left out."""
    left_out = {name: why for name, cells in frame.items() if (why := reason_to_leave_out(cells))}
    categories = {}
    for name, cells in frame.items():
        if name in groupings:
            left_out.setdefault(name, "a grouping to compare with")
        elif (category := _as_category(cells)) is not None and cells.count() >= len(cells) / 2:
            values = category.dropna().unique()
            few = left_out.get(name) == "text" and 2 <= len(values) <= min(FEW_VALUES, cells.count() / 3)
            if few and {value.lower() for value in values} <= CALENDAR:
                left_out[name] = DATE_PART
            elif few or (_is_yes_or_no(category) and left_out.get(name) in (None, "yes or no", "text")):
                categories[name] = category
                left_out.pop(name, None)
    numbers = [name for name in frame if name not in left_out and name not in categories]
    texts = [name for name in frame if column_type(frame[name]) == "text"]
    left_out |= find_codes(frame[numbers], frame[texts])
    left_out |= _recomputed(frame[[name for name in numbers if name not in left_out]])
    left_out |= _restated({name: cells for name, cells in categories.items() if not _is_yes_or_no(cells)})
    count = sum(name not in left_out for name in categories)
    if (measured := sum(name not in left_out for name in numbers)) and not _enough(count, measured):
        # The odd category beside many numbers is usually a label, and clusters made from it would repeat it.
        left_out |= {name: DESCRIBES for name, cells in categories.items() if not _is_yes_or_no(cells)}
    in_order = {name: left_out[name] for name in frame if name in left_out}
    return {name: cells for name, cells in categories.items() if name not in left_out}, in_order


def _enough(categories: int, numbers: int) -> bool:
    return not numbers or categories >= max(FEWEST_CATEGORIES, numbers / 2)


def _as_category(cells: pd.Series) -> pd.Series | None:
    """Return the cells as a category's values, or None if they are numbers, dates or empty.

    Every way of writing yes and no comes out the same, as do values that differ only in case or spacing.
    """
    if column_type(cells) in ("date", "datetime") or cells.isna().all():
        return None
    if column_type(cells) != "text":
        numbers = cells.astype("float64")
        return (
            numbers.map({1: YES, 0: NO})
            if (numbers.min(), numbers.max(), numbers.nunique()) == (0, 1, 2)
            else None
        )
    written = cells.value_counts().index.to_series().astype("str")
    folded = written.str.split().str.join(" ").str.casefold()
    if folded.isin(ANSWERS).all():
        return cells.map(folded.map(ANSWERS))
    if 0.5 < pd.to_numeric(written, errors="coerce").notna().mean() < 1:
        return None  # These are numbers with a stray word among them.
    return cells.map(written.groupby(folded).transform("first").str.strip())


def _is_yes_or_no(category: pd.Series) -> bool:
    return set(category.dropna().unique()) == {YES, NO}


def _is_key(cells: pd.Series) -> bool:
    return bool(cells.is_unique and not cells.hasnans)


def _recomputed(numbers: pd.DataFrame) -> dict[str, str]:
    """Find columns that follow from an earlier one, as its square or rank does. The curve fakes a gap."""
    sample = numbers.iloc[sample_rows(len(numbers), SMALL_SAMPLE)].astype("float64")
    sample = sample.loc[:, sample.nunique() >= FEWEST_DISTINCT]
    if sample.shape[1] < 2:
        return {}
    ranks = sample.rank(pct=True)
    correlations = np.corrcoef(ranks.fillna(ranks.mean()), rowvar=False)
    found: dict[str, str] = {}
    for first, second in np.argwhere(np.triu(np.abs(correlations) > 0.99, 1)):
        pair = (sample.iloc[:, [first, second]] * [1, np.sign(correlations[first, second])]).dropna()
        given, derived = pair.columns
        follows = pair.sort_values([given, derived])[derived].is_monotonic_increasing
        if follows and given not in found and pair[given].corr(pair[derived]) < 0.995:
            found[derived] = f"it follows from {given}"
    return found


def _restated(categories: dict[str, pd.Series]) -> dict[str, str]:
    """Find categories that follow from another, as a region does from a state. Such a pair fakes groups."""
    codes = {name: cells.factorize()[0] for name, cells in categories.items()}
    found: dict[str, str] = {}
    for finer, coarser in permutations(codes, 2):
        both = (codes[finer] >= 0) & (codes[coarser] >= 0)
        fine, coarse = codes[finer][both], codes[coarser][both]
        follows = len(pd.unique(fine * FEW_VALUES + coarse)) == len(pd.unique(fine))
        if follows and finer not in found and len(fine) >= 30 and coarse.min() < coarse.max():
            found[coarser] = f"it follows from {finer}"
    return found


def _as_numbers(
    frame: pd.DataFrame, categories: dict[str, pd.Series]
) -> tuple[pd.DataFrame, dict[str, Level]]:
    """Turn each category into indicators. One of two values needs only one."""
    columns: list[tuple[str, pd.Series, Level | None]] = []
    for name, cells in frame.items():
        if (category := categories.get(name)) is None:
            columns.append((name, cells.astype("float64"), None))
            continue
        values = sorted(category.dropna().unique())
        other = values[0] if len(values) == 2 else None
        for value in values if other is None else values[1:]:
            indicator = (category == value).astype("float64").where(category.notna())
            title = name if _is_yes_or_no(category) else f"{name}: {value}"
            columns.append((title, indicator, Level(name, value, other)))
    if len(columns) > MOST_COLUMNS:
        raise InputError(f"These columns have over {MOST_COLUMNS:,} values and numbers in all. Name fewer.")
    names = [name for name, _, _ in columns]
    names = names if len(set(names)) == len(names) else distinct_names(names)
    return (
        pd.DataFrame({name: cells for name, (_, cells, _) in zip(names, columns, strict=True)}),
        {name: level for name, (_, _, level) in zip(names, columns, strict=True) if level},
    )
