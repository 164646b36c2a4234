"""The join: each row gets the columns of at most one row of another table."""

import pandas as pd

from civicflow.errors import InputError
from civicflow.preparation.change import Change, renamed_attrs
from civicflow.preparation.options import Join
from civicflow.steps import Context
from civicflow.tables.columns import find_columns, fold, is_as_written
from civicflow.tables.keys import SEPARATOR, join_keys
from civicflow.tables.problems import with_written
from civicflow.words import counted, listed

MOST_KEYS_LISTED = 200


def join(table: pd.DataFrame, step: Join, context: Context) -> Change:
    other = context.table(step.table)
    assert other is not None
    pairs = step.on if isinstance(step.on, dict) else {name: name for name in step.on}
    on, other_on = find_columns(table.columns, pairs), find_columns(other.columns, pairs.values())
    rest = [name for name in other.columns if name not in other_on and not is_as_written(name)]
    brought = with_written(other, find_columns(other.columns, step.columns or rest))
    present = {fold(name) for name in table.columns}
    if both := [name for name in brought if fold(step.prefix + name) in present]:
        raise InputError(
            f"Both tables have {listed(both)}. Add to on, choose the columns to bring, or set a prefix."
        )

    keys, other_keys = join_keys(table[on]), join_keys(other[other_on]).dropna()
    used = other_keys[other_keys.isin(keys)]
    if used.duplicated().any():
        raise InputError(
            f"The join would multiply rows: {step.table} has several rows for {listed(other_on)} "
            f"{_shown(used[used.duplicated()])}. Group that table first, or keep its latest rows."
        )
    if len(table) and used.empty:
        raise InputError(
            f"No row matches {step.table}: {listed(on)} is {_shown(keys, 3)} here, "
            f"and {_shown(other_keys, 3)} there. Check the columns in on, and their types."
        )
    partner = pd.Index(used).get_indexer(keys)
    missed = keys[partner < 0]
    unmatched = f"{counted(len(missed), 'row')} found no match in {step.table} ({_shown(missed)})"
    if len(missed) and step.unmatched == "fail":
        raise InputError(f'{unmatched}. Correct the keys, or set unmatched to "keep" or "drop".')

    additions = other.loc[used.index, brought].reset_index(drop=True).reindex(partner).set_axis(table.index)
    joined = pd.concat([table, additions.add_prefix(step.prefix)], axis=1)
    summary = f"Joined {step.table} on {listed(on)}. "
    if missed.empty:
        summary += "Every row found a match."
    elif step.unmatched == "drop":
        joined, summary = joined[partner >= 0], f"{summary}{unmatched}: dropped."
    else:
        summary += f"{unmatched}: kept, with gaps."
    unused = len(other) - len(used)
    if unused:
        summary += f" Of {step.table}, {counted(unused, 'row')} matched nothing."
    joined.attrs = renamed_attrs(other, {name: step.prefix + name for name in other})
    figures = {
        "unmatched": len(missed),
        "unmatched_keys": _distinct(missed)[:MOST_KEYS_LISTED],
        "unused": unused,
    }
    caution = f"{counted(len(missed), 'row')} found no match in {step.table}." * bool(len(missed))
    return Change(joined, summary, figures, warning=not missed.empty, caution=caution)


def _distinct(keys: pd.Series) -> list[str]:
    return list(keys.drop_duplicates().fillna("a blank").str.replace(SEPARATOR, " / "))


def _shown(keys: pd.Series, most: int = 8) -> str:
    return listed(_distinct(keys), most)
