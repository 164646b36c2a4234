"""Carries out the operations that choose rows, sum them up, change values and make columns."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from civicflow.analysis.gaps import FILLED_WITH, fill_gaps, filled_earlier
from civicflow.analysis.names import listed_columns
from civicflow.analysis.pca import standardise
from civicflow.analysis.python.call import call_function, plain_table
from civicflow.errors import InputError
from civicflow.preparation.change import Change
from civicflow.preparation.options import (
    Correct,
    DropGaps,
    Extract,
    Fill,
    Filter,
    Gaps,
    Group,
    Latest,
    Python,
    Rename,
    Scale,
    Select,
)
from civicflow.preparation.values import in_type_of, json_rows, numbers, renamed_attrs, widened
from civicflow.steps import Context
from civicflow.tables.cells import typed
from civicflow.tables.columns import column_type, find_column, find_columns, fold, written_name
from civicflow.tables.options import CellOptions
from civicflow.tables.problems import local_times, with_written
from civicflow.words import counted, listed

LEAST_TO_JUDGE = 20
"""With fewer rows, a column that is mostly gaps may be so by chance."""


def filter_rows(table: pd.DataFrame, step: Filter, context: Context) -> Change:
    name = find_column(table.columns, step.column)
    column, tests = table[name], {}
    if is_latest := step.equals == ["latest"] and column_type(column) != "text":
        tests[f"is the latest, {column.max()}"] = column == column.max()
    elif step.equals is not None:
        tests[f"is {' or '.join(map(str, step.equals))}"] = _is_one_of(table, name, step.equals)
    if step.excludes is not None:
        tests[f"is not {' or '.join(map(str, step.excludes))}"] = ~_is_one_of(
            table, name, _that_could_occur(column, step.excludes)
        )
    if step.min is not None:
        cells = _ordered(_as_fine_as(table, name, step.min))
        tests[f"is at least {step.min}"] = cells >= in_type_of(cells, [step.min]).iloc[0]
    if step.max is not None:
        cells = _ordered(_as_fine_as(table, name, step.max))
        tests[f"is at most {step.max}"] = cells <= in_type_of(cells, [step.max]).iloc[0]
    if step.matches is not None:
        tests[f"matches {step.matches}"] = column.astype("str").astype(object).str.count(step.matches) > 0
    if step.present is not None:
        tests["has a value" if step.present else "has no value"] = column.notna() == step.present
    keep = pd.DataFrame(tests).fillna(False).astype(bool).all(axis=1)
    condition = f"{column.name} {' and '.join(tests)}"
    if len(table) and not keep.any():
        seen = listed(column.dropna().drop_duplicates().tolist()) or "only gaps"
        raise InputError(f"There is no row where {condition}. The column holds {seen}.")
    return Change(
        table[keep], f"Kept the rows where {condition}.", {"latest": str(column.max())} if is_latest else {}
    )


def _is_one_of(table: pd.DataFrame, name: str, values: Sequence[object]) -> pd.Series:
    if not values:
        return pd.Series(False, table.index)
    if column_type(table[name]) != "datetime":
        return table[name].isin(in_type_of(table[name], values))
    found = [(cells := _as_fine_as(table, name, value)).isin(in_type_of(cells, [value])) for value in values]
    return pd.concat(found, axis=1).any(axis=1)


def _that_could_occur(column: pd.Series, values: Sequence[object]) -> list[object]:
    """Leave out words if the column holds numbers. The stray word that a study names may be gone."""
    if column_type(column) not in ("integer", "number"):
        return list(values)
    return [
        value for value in values if not (isinstance(value, str) and re.search(r"[^\d\s.,+-]|^\D*$", value))
    ]


def _as_fine_as(table: pd.DataFrame, name: str, value: object) -> pd.Series:
    """Return a column of times as local days, if it is compared with a date that has no time."""
    if column_type(table[name]) == "datetime" and ":" not in str(value):
        return local_times(table, name).dt.normalize()
    return table[name]


def latest(table: pd.DataFrame, step: Latest, context: Context) -> Change:
    key, by = find_columns(table.columns, step.key), find_columns(table.columns, step.by)
    for name in by:
        _ordered(table[name])
    keyless = table[key].isna().any(axis=1)
    keyed = table[~keyless].sort_values(by, kind="stable", na_position="first")
    older = keyed.duplicated(key, keep="last")
    tied = int((keyed.duplicated([*key, *by], keep="first") & ~older).sum())
    summary = f"Kept the latest row by {listed(by)} for each {listed(key)}."
    if tied:
        summary += f" For {counted(tied, 'key')} the latest rows tie, and the one that comes last stands."
    if keyless.any():
        summary += f" Kept {counted(int(keyless.sum()), 'row')} with no key."
    figures = {"ties": tied, "without_key": int(keyless.sum())}
    return Change(table.drop(keyed.index[older]), summary, figures, warning=any(figures.values()))


def drop_gaps(table: pd.DataFrame, step: DropGaps, context: Context) -> Change:
    columns = listed_columns(table.columns, step.columns)
    keep = table[columns].isna().sum(axis=1) <= step.most
    gaps = f"more than {counted(step.most, 'gap')}" if step.most else "a gap"
    dropped = int((~keep).sum())
    summary = f"Dropped {counted(dropped, 'row')} with {gaps} in {listed(columns)}."
    return Change(table[keep], summary, {"columns": columns})


def group(table: pd.DataFrame, step: Group, context: Context) -> Change:
    by = find_columns(table.columns, step.by)
    amounts = numbers(table, [*step.sum, *step.mean, *step.median])
    table = table.astype({name: "float64" for name in amounts if amounts[name].isna().all()})
    groups = table.groupby(by, dropna=False)
    columns = {step.count: groups.size()}
    for how in ("sum", "mean", "median", "min", "max", "distinct"):
        for name in find_columns(table.columns, getattr(step, how)):
            if how == "sum":
                columns[f"sum_{name}"] = groups[name].sum(min_count=1)  # A sum of gaps is a gap, not 0.
            elif how == "distinct":
                columns[f"distinct_{name}"] = groups[name].nunique()
            else:
                _ordered(table[name])
                columns[f"{how}_{name}"] = groups[name].agg(how)
    if taken := [name for name in columns if name in by]:
        raise InputError(f"The groups would have two columns named {taken[0]!r}. Rename one, or set count.")
    grouped = typed(pd.DataFrame(columns).reset_index(), CellOptions(), infer=False)
    return Change(grouped, f"Summed up the rows in {counted(len(grouped), 'group')} by {listed(by)}.")


def _ordered(column: pd.Series) -> pd.Series:
    """Refuse a column of text, which would sort 9 after 10 and April before March."""
    if column_type(column) == "text" and column.notna().any():
        raise InputError(
            f"Column {column.name!r} holds text, which has no order. Declare its type in the source: "
            f'types = {{ "{column.name}" = "date" }}, or "number".'
        )
    return column


def correct(table: pd.DataFrame, step: Correct, context: Context) -> Change:
    where = {find_column(table.columns, name): value for name, value in step.where.items()}
    new = {find_column(table.columns, name): value for name, value in step.set.items()}
    tests = {
        name: _is_one_of(table, name, _that_could_occur(table[name], [value]))
        for name, value in where.items()
    }
    found = pd.DataFrame(tests).all(axis=1)
    source_key = table.attrs.get("key", [])  # By which a corrected record is known.
    key = [name for name in table.columns if fold(name) in map(fold, source_key)]
    records = json_rows(table.loc[found, key if key and len(key) == len(source_key) else list(where)])

    corrected = table.copy()
    for name, value in new.items():
        cell = in_type_of(table[name], [value])
        corrected[name] = widened(table[name], cell).mask(found, cell.iloc[0])
    cleared = find_columns(table.columns, step.clear)
    for name in cleared:
        corrected[name] = table[name].mask(found)

    columns = list(dict.fromkeys([*new, *cleared]))
    before, after = json_rows(table.loc[found, columns]), json_rows(corrected.loc[found, columns])
    corrections = [
        {"key": record, "column": name, "old": old[name], "new": now[name], "reason": step.reason}
        for record, old, now in zip(records, before, after, strict=True)
        for name in columns
    ]
    condition = " and ".join(f"{name} is {value}" for name, value in where.items())
    if not records:
        summary = f"A correction was not applied: there is no row where {condition}."
        return Change(table, summary, {"corrections": []}, warning=True)
    changes = listed([f"{name} becomes {new.get(name, 'a gap')}" for name in columns])
    summary = f"Corrected {counted(len(records), 'row')} where {condition}: {changes}."
    return Change(corrected, summary, {"corrections": corrections})


def mark_gaps(table: pd.DataFrame, step: Gaps, context: Context) -> Change:
    marked, counts = table.copy(), {}
    for name in listed_columns(table.columns, step.columns):
        coded = _is_one_of(table, name, _that_could_occur(table[name], step.codes))
        marked[name], counts[name] = table[name].mask(coded), int(coded.sum())
    summary = (
        f"Read {listed(step.codes)} as a gap in {counted(sum(counts.values()), 'cell')} of {listed(counts)}."
    )
    return Change(marked, summary, {"cells": counts})


def fill(table: pd.DataFrame, step: Fill, context: Context) -> Change:
    columns = listed_columns(table.columns, step.columns)
    filled, wanting = table.copy(), table[columns].isna()
    figures = {}
    if step.method is None:
        for name in columns:
            cell = in_type_of(table[name], [step.value])
            filled[name] = widened(table[name], cell).fillna(cell.iloc[0])
        filling = str(step.value)
    elif step.method == "pmm":
        given = numbers(table, columns)
        if not given.count().all():
            raise InputError(f"Column {given.count().idxmin()!r} has no value to fill its gaps with.")
        for name, cells in fill_gaps(given, step.method, step.seed).items():
            filled[name] = table[name].fillna(cells)
        filling = f"the {FILLED_WITH['pmm']}. This is one imputation, so later steps cannot see its doubt"
    elif step.method == "row-median":
        given = numbers(table, columns)
        if empty := int(wanting.all(axis=1).sum()):
            raise InputError(
                f"There is no value to take a median of in {counted(empty, 'row')}. Add a drop-gaps step."
            )
        if len(given) >= LEAST_TO_JUDGE and (sparse := given.columns[wanting.mean() > 0.5].tolist()):
            raise InputError(
                f"Most rows lack {listed(sparse)}, and filling would make that up. Leave it out."
            )
        filled[given.columns] = fill_gaps(given, step.method)
        filling = "the median of the same row"
    else:
        given = numbers(table, columns)
        middles = given.agg(step.method)
        if middles.isna().any():
            raise InputError(f"Column {middles.isna().idxmax()!r} has no value to take a {step.method} of.")
        wanting = given.isna() | given.isin(step.also)
        filled[given.columns] = given.mask(wanting).fillna(middles)
        figures["values"] = middles.to_dict()
        filling = f"the column's {step.method} ({listed([f'{value:,.10g}' for value in middles])})"
    counts = {name: int(count) for name, count in wanting.sum().items()}
    before = filled_earlier(table)
    filled.attrs["filled"] = {
        name: {
            "cells": None if (earlier := before.get(name, 0)) is None else earlier + count,
            "rows": len(table),
        }
        for name, count in counts.items()
    }
    cells = counted(sum(counts.values()), "cell") + (
        f" that held a gap or {listed([f'{value:g}' for value in step.also])}" if step.also else ""
    )
    summary = f"Filled {cells} in {listed(columns)} with {filling}."
    return Change(filled, summary, {"cells": counts, **figures})


def scale(table: pd.DataFrame, step: Scale, context: Context) -> Change:
    given = numbers(table, step.columns)
    low, high = given.min(), given.max()
    unfit, fault = {
        "standard": (~(high > low), "does not vary"),
        "range": (~(high > low), "does not vary"),
        "max": (~(high > 0), "has no value above 0"),
        "log": (low < 0, "has negative values"),
    }[step.method]
    if unfit.any():
        raise InputError(f"Column {unfit.idxmax()!r} {fault}, so it cannot be scaled by {step.method}.")
    match step.method:
        case "standard":
            scaled, how = standardise(given), "to mean 0 and standard deviation 1"
        case "range":
            scaled, how = (given - low) / (high - low), "to run from 0 to 1"
        case "max":
            scaled, how = (
                given / high,
                f"by the largest value ({listed([f'{value:,.10g}' for value in high])})",
            )
        case "log":
            scaled, how = np.log1p(given), "as the logarithm of 1 plus the value"
    result = table.copy()
    for name, column in scaled.items():
        result[f"{name}{step.suffix}"] = column * step.times
        if filled := result.attrs.get("filled", {}).get(name):
            result.attrs["filled"][f"{name}{step.suffix}"] = filled
    summary = f"Scaled {listed(given)} {how}{f', times {step.times:g}' if step.times != 1 else ''}"
    summary += f", as {listed([f'{name}{step.suffix}' for name in given])}." if step.suffix else "."
    return Change(result, summary, {"min": low.to_dict(), "max": high.to_dict()})


def extract(table: pd.DataFrame, step: Extract, context: Context) -> Change:
    text = table[find_column(table.columns, step.column)].astype("str")
    parts = text.astype(object).str.extract(step.pattern, expand=False).to_frame(step.into)
    column = typed(parts, CellOptions(types={step.into: step.type}), infer=False).iloc[:, 0]
    missed = text[text.notna() & column.isna()]
    summary = f"Took {step.into} from {text.name}."
    if len(missed):
        summary += f" The pattern found nothing in {counted(len(missed), 'row')}, such as {missed.iloc[0]!r}."
    extended = table.copy()
    extended[step.into] = column
    return Change(extended, summary, {"unmatched": len(missed)}, warning=not missed.empty)


def select(table: pd.DataFrame, step: Select, context: Context) -> Change:
    columns = list(dict.fromkeys(find_columns(table.columns, step.columns)))
    return Change(table[with_written(table, columns)], f"Kept the columns {listed(columns)}.")


def rename(table: pd.DataFrame, step: Rename, context: Context) -> Change:
    names = {find_column(table.columns, old): new for old, new in step.columns.items()}
    renamed = ", ".join(f"{old} to {new}" for old, new in names.items())
    result = table.rename(
        columns=names | {written_name(old): written_name(new) for old, new in names.items()}
    )
    result.attrs = renamed_attrs(table, names)
    return Change(result, f"Renamed {renamed}.")


def call(table: pd.DataFrame, step: Python, context: Context) -> Change:
    result = call_function(step, table, context)
    if not isinstance(result, pd.DataFrame):
        raise InputError(f"{step.function} should return a DataFrame, not {type(result).__name__}.")
    return Change(plain_table(result, step.function), f"Called {step.function}.")
