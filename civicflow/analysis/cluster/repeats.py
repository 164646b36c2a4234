"""Finds rows that are not independent: several rows about one entity, or rows that follow each other in time.

Twenty years of one country lie close together, and a drifting series lingers here and there. Both leave gaps
that would pass for groups, so the verdict counts such rows for less.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, combinations

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.columns import Columns, key_columns
from civicflow.analysis.cluster.options import FEW_VALUES, ClusterOptions
from civicflow.analysis.columns import CODE, DATES, IDENTIFIER, YEAR, names_rows, reason_to_leave_out
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Floats, Labels, pairs_together, sample_rows
from civicflow.analysis.names import heading_has, listed_columns, named_as
from civicflow.tables.columns import column_type

TIME_PARTS = [
    re.compile(rf"\b({words})( (no|number|id|index|s|ending|beginning))?$")
    for words in (
        "year|yr|fy|season",
        "quarter|qtr",
        "month",
        "week",
        "date|day|period|wave",
        "hour",
        "time|timestamp|datetime|^t|^step",
    )
]
"""Headings of columns that say when a row is, from the longest span to the shortest."""
AGE_NAME = re.compile(r"\b(born|birth|dob|built|founded|established|opened|hired?|model)\b")
"""Such a date is a trait of the row, and does not say when it was measured."""
ENTITY_NAME = re.compile(
    r"\b(country|state|county|city|town|station|site|sensor|school|hospital|agency|company|firm|store"
    r"|patient|subject|person|entity|unit)( (name|id|code))?$"
)
MOST_CANDIDATES = 8
NEARLY_EQUAL = 0.2
"""Rows with the same label are repeats if no more than this share of the variance lies among them."""
FEWEST_IN_A_SERIES = 30


@dataclass(frozen=True)
class Repeats:
    """How the rows depend on each other. Each array has an entry for every row that is clustered."""

    entity: list[str] = field(default_factory=list)
    """The columns that say which place, body or person a row is about, if there are several rows for each."""
    entities: Labels | None = None
    """Each row's entity, as a number."""
    period: list[str] = field(default_factory=list)
    """The columns that say when a row is."""
    times: Labels | None = None
    """Each row's period, as a number that rises with time. A series without dates has its row numbers."""


def find_repeats(cells: pd.DataFrame, points: Floats, columns: Columns, options: ClusterOptions) -> Repeats:
    """Find the entity and the period of each row in `cells`. `points` has the same rows, scaled."""
    period = key_columns(cells, options.period) if options.period else _time_columns(cells, columns)
    times = _times(cells[period]) if period else None
    others = cells.drop(columns=period)
    has_names = any(column_type(others[name]) == "text" and names_rows(others[name]) for name in others)
    if options.entity:
        entity = key_columns(cells, options.entity)
    else:
        entity = next(_entities(others, times, points, columns, options, has_names), [])
    if not options.period and not entity and has_names:
        return Repeats()  # Each row is a thing of its own, whatever its date.
    if not options.period and not period and _is_series(points):
        times = np.arange(len(points))
    return Repeats(entity, _numbered(cells[entity]) if entity else None, period, times)


def _time_columns(cells: pd.DataFrame, columns: Columns) -> list[str]:
    """Return the first date, or else a year and its shorter parts. An hour may follow either."""
    found: dict[int, str] = {}
    for name, column in cells.items():
        if name in columns.used or heading_has(name, AGE_NAME):
            continue
        why = columns.left_out.get(name) or reason_to_leave_out(column)
        span = next((n for n, words in enumerate(TIME_PARTS) if named_as(name, words)), None)
        if span is None and (why == YEAR or (why == "text" and _holds_periods(column))):
            span = 0
        if why == DATES:
            span = -1
        if span is not None and column.nunique() > 1 and column.count() >= len(column) / 2:
            found.setdefault(span, name)
    return [found[span] for span in sorted(found) if -1 not in found or not 0 <= span < 5]


def _holds_periods(texts: pd.Series) -> bool:
    """Recognise 2020-Q1, FY2019/20, Jan 2020 and the like."""
    form = r"(?i)([a-z]{1,9}\.? ?|q\d\W?|\d\d?\W){0,2}(19|20)\d\d(\W?[a-z]{0,3}\W?\d{0,4}){0,2}"
    return bool(texts.dropna().head(100).str.fullmatch(form).all())


def _times(period: pd.DataFrame) -> Labels:
    """Number the periods in order. Words such as "March" take the order in which the table has them."""

    def in_order(cells: pd.Series) -> Labels:
        sorts = column_type(cells) != "text" or cells.dropna().str.match(r"\d{4}").all()
        return np.asarray(cells.factorize(sort=bool(sorts))[0])

    places = pd.DataFrame({name: in_order(cells) for name, cells in period.items()})
    return _numbered(places.where(places >= 0))


def _numbered(keys: pd.DataFrame) -> Labels:
    """Number the distinct rows from 0. A row with nothing in it is like no other."""
    numbers = keys.groupby(list(keys), dropna=False).ngroup().to_numpy(copy=True)
    blank = keys.isna().all(axis="columns").to_numpy()
    numbers[blank] = len(keys) + np.arange(blank.sum())
    return np.unique_inverse(numbers).inverse_indices


def _entities(
    cells: pd.DataFrame,
    times: Labels | None,
    points: Floats,
    columns: Columns,
    options: ClusterOptions,
    has_names: bool,
) -> Iterator[list[str]]:
    """Yield the columns that could name an entity with several rows, the likeliest first."""
    counts = {name: column.nunique() for name, column in cells.items() if _is_label(column, columns)}
    repeated = [name for name, count in counts.items() if 1 < count < cells[name].count() / 1.5]
    finest_first = sorted(repeated, key=counts.__getitem__, reverse=True)[:MOST_CANDIDATES]
    codes = {name: _numbered(cells[[name]]) for name in finest_first}
    if times is not None and times.max() < len(times) / 1.5:
        for names in chain(combinations(reversed(finest_first), 1), combinations(finest_first, 2)):
            if _is_panel(_numbered(pd.DataFrame({name: codes[name] for name in names})), times):
                yield list(names)
    groupings = listed_columns(cells.columns, [*options.by, *options.against])
    for name in finest_first:
        # A label with few values that the rows follow closely is what a real group looks like.
        is_entity = counts[name] > FEW_VALUES or (not has_names and named_as(name, ENTITY_NAME))
        is_free = name not in columns.used and name not in groupings
        if is_entity and is_free and _spread(points, codes[name]) <= NEARLY_EQUAL:
            yield [name]


def _is_label(cells: pd.Series, columns: Columns) -> bool:
    if column_type(cells) != "integer":
        return column_type(cells) == "text"
    why = columns.left_out.get(str(cells.name)) or reason_to_leave_out(cells) or ""
    return why == IDENTIFIER or why.startswith(CODE) or named_as(cells.name, ENTITY_NAME)


def _is_panel(entities: Labels, times: Labels) -> bool:
    """Say whether an entity has two rows in one period far more seldom than chance would have it."""
    rows = len(times)
    by_chance = pairs_together(entities) * pairs_together(times) / (rows * (rows - 1) / 2)
    return bool(
        pairs_together(entities * rows + times) < min(by_chance / 2, by_chance - 2.5 * by_chance**0.5)
    )


def _spread(points: Floats, entities: Labels) -> float:
    """Return the share of the rows' variance that lies within entities."""
    sizes, centred = np.bincount(entities), points - points.mean(axis=0)
    total = float((centred**2).sum())
    between = sum((np.bincount(entities, column) ** 2 / sizes).sum() for column in centred.T)
    spare = len(points) - len(sizes)
    return float((total - between) / spare / (total / (len(points) - 1))) if spare and total else 1.0


def _is_series(points: Floats) -> bool:
    """Say whether the rows, in the table's order, run along an evenly marked axis or drift step by step.

    Rows that are only sorted by their kind do not drift: within a kind, the next row is no nearer than any.
    """
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]  # Copies of a row are no drift.
    if len(points) < FEWEST_IN_A_SERIES:
        return False
    lag = max(4, len(points) // 50)
    rows = sample_rows(len(points) - lag, SMALL_SAMPLE)
    steps = points[rows + 1] - points[rows]
    one_way = np.abs(np.sign(steps).sum(axis=0)) > 0.8 * len(steps)
    if one_way.any():  # Such a column is an axis if its steps are even. Otherwise the rows are sorted by it.
        low, high = np.quantile(np.abs(steps[:, one_way]), [0.1, 0.9], axis=0)
        return bool((high < 1.5 * low).any())
    moves = [steps, points[rows + lag] - points[rows]]
    if points.shape[1] > 1:  # Rows that are sorted by their overall size drift in that one direction.
        others = np.linalg.eigh(moves[1].T @ moves[1])[1][:, :-1]
        moves = [move @ others for move in moves]
    near, far = (np.median((move**2).sum(axis=1)) for move in moves)
    return bool(near < far / 2)
