"""Joins two tables, so that each row gets the columns of at most one row of the other."""

from typing import Any

import numpy as np
import pandas as pd

from civicflow.errors import InputError
from civicflow.preparation.change import Change
from civicflow.preparation.links import decisions, link_keys, names_by_area, refuse_people
from civicflow.preparation.matching import partners
from civicflow.preparation.options import Join
from civicflow.preparation.unmatched import figures_of, key_texts, likely_amounts
from civicflow.preparation.values import numbers, renamed_attrs
from civicflow.steps import Context
from civicflow.tables.columns import column_type, find_columns, fold, is_as_written
from civicflow.tables.keys import join_keys
from civicflow.tables.problems import with_written
from civicflow.words import counted, listed


def join(table: pd.DataFrame, step: Join, context: Context) -> Change:
    other = context.table(step.table)
    assert other is not None
    on, other_on = _key_columns(table, other, step)
    # A similar name is worth seeing beside the one that it was linked to.
    dropped = other_on[:-1] if step.match == "similar" and fold(other_on[-1]) != fold(on[-1]) else other_on
    rest = [name for name in other.columns if name not in dropped and not is_as_written(name)]
    brought = with_written(other, find_columns(other.columns, step.columns or rest))
    present = {fold(name) for name in table.columns}
    if both := [name for name in brought if fold(step.prefix + name) in present]:
        raise InputError(
            f"Both tables have {listed(both)}. Add to on, choose the columns to bring, or set a prefix."
        )

    keys, other_keys = join_keys(table[on]), join_keys(other[other_on]).reset_index(drop=True)
    (codes, ours), (other_codes, theirs) = keys.factorize(), other_keys.factorize()
    is_key = {*map(fold, table.attrs.get("key", []))} == {*map(fold, on)}
    found, links = partners(ours, theirs, keys_differ=is_key), list[dict[str, Any]]()
    if step.match == "similar":
        refuse_people(table[on[-1]], other[other_on[-1]])
        found, links = link_keys(keys, other_keys, found, step.table, decisions(context))
    unused = ~np.isin(other_codes, found[found >= 0])
    used = other_keys[~unused]
    if used.duplicated().any():
        raise InputError(
            f"The join would multiply rows: {step.table} has several rows for {listed(other_on)} "
            f"{_shown(used[used.duplicated()])}. Add to on, group that table first, or keep its latest rows."
        )
    if len(table) and used.empty and not links:
        raise InputError(
            f"No row matches {step.table}: {listed(on)} is {_shown(keys, 3)} here, "
            f"and {_shown(other_keys, 3)} there. Check the columns in on"
            + (', or for names set match = "similar".' if step.match == "exact" else ".")
        )
    row_of = np.full(len(theirs) + 1, -1)  # The last place is for a key with no match.
    row_of[other_codes[~unused]] = np.arange(len(used))
    partner = row_of[np.append(found, -1)[codes]]
    missed, matched = partner < 0, used.reset_index(drop=True).reindex(partner).set_axis(keys.index)
    unmatched = f"{counted(int(missed.sum()), 'row')} found no match in {step.table} ({_shown(keys[missed])})"
    if missed.any() and step.unmatched == "fail":
        remedy = 'Correct the keys, or set unmatched to "keep" or "drop".'
        raise InputError(f"{unmatched}. {remedy}{' That also gives a review sheet.' * bool(links)}")

    additions = other.iloc[used.index][brought].reset_index(drop=True).reindex(partner).set_axis(table.index)
    joined = pd.concat([table, additions.add_prefix(step.prefix)], axis=1)
    summary = f"Joined {step.table} on {listed(on)}. "
    if not missed.any():
        summary += "Every row found a match."
    elif step.unmatched == "drop":
        joined, summary = joined[~missed], f"{summary}{unmatched}: dropped."
    else:
        summary += f"{unmatched}: kept, with gaps."
    if (respelled := ~missed & (keys != matched).to_numpy()).any():
        example = " for ".join(_shown(side.iloc[[respelled.argmax()]]) for side in (keys, matched))
        summary += f" {counted(int(respelled.sum()), 'row')} matched a key that is written differently"
        summary += f", such as {example}."
    if unused.any():
        summary += f" Of {step.table}, {counted(int(unused.sum()), 'row')} matched nothing"
        summary += f" ({_shown(other_keys[unused], 3)})."
    joined.attrs = renamed_attrs(other, {name: step.prefix + name for name in other})
    named = find_columns([*table.columns, *other.columns], step.amounts or [])
    sides = {"unmatched": (table, keys, missed, on), "unused": (other, other_keys, unused, other_on)}
    figures: dict[str, Any] = {"other_rows": len(other), "respelled": int(respelled.sum()), "links": links}
    for side, (rows, side_keys, alone, key) in sides.items():
        candidates = [name for name in (rows if rows is table else brought) if name not in key]
        likely = likely_amounts(
            name for name in candidates if column_type(rows[name]) in ("integer", "number")
        )
        sizes = numbers(rows, likely if step.amounts is None else [name for name in named if name in rows])
        figures |= figures_of(side, alone, side_keys, sizes.abs(), np.ones(len(rows), np.int64))
    figures["columns"] = [step.prefix + name for name in brought if not is_as_written(name)]
    choices = names_by_area(keys, other_keys, step.table) if links else {}
    return Change(joined, summary, figures, bool(missed.any()), choices)


def _key_columns(table: pd.DataFrame, other: pd.DataFrame, step: Join) -> tuple[list[str], list[str]]:
    """Return the columns to match in each table. Where names may be similar, the names come last."""
    within, on = (
        list(
            zip(find_columns(table.columns, pairs), find_columns(other.columns, pairs.values()), strict=True)
        )
        for pairs in (step.pairs(step.within), step.pairs(step.on))
    )
    if step.match == "similar":
        on.sort(key=lambda pair: (_is_words(other[pair[1]]), other[pair[1]].nunique()))
        if len(other) and not _is_words(other[on[-1][1]]):
            raise InputError(
                f'{on[-1][1]} holds codes, and a similar code is another. Remove match = "similar".'
            )
    return [pair[0] for pair in [*within, *on]], [pair[1] for pair in [*within, *on]]


def _is_words(cells: pd.Series) -> bool:
    return column_type(cells) == "text" and cells.dropna().str.contains(r"[^\d\s.-]").mean() > 0.5


def _shown(keys: pd.Series, most: int = 8) -> str:
    return listed(key_texts(pd.Index(keys.unique())), most)
