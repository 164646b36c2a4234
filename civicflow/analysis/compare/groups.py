"""Numbers the places or categories that rows belong to."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from civicflow.analysis.groups import combined, first_rows
from civicflow.analysis.methods.arrays import Labels
from civicflow.analysis.names import words_of
from civicflow.tables.columns import column_type

KINDS = re.compile(
    r"\b(count(r)?y|state|city|town|village|borough|ward|district|region|province|municipality|precinct|tract"
    r"|neighbou?rhood|area|school|hospital|agency|department|company|industry|vendor|supplier|category|type"
    r"|cause|airport|station|facility|party|place|sector|team|airline"
    r"|contractor|employer|court|prison|force)(?=( ?(name|id|code|fips))?$)"
)


@dataclass(frozen=True)
class Groups:
    codes: Labels
    """Each row's group, or -1 where it has none."""
    keys: pd.DataFrame
    """A row for each group."""
    respelled: int
    """How many rows were joined to a group that is written with other capitals or spaces."""


def find_groups(rows: pd.DataFrame, by: list[str], names: list[str]) -> Groups:
    """Number the rows by the columns in `by`, and take each group's `names` from its last row."""
    numbered = {name: _numbered(rows[name]) for name in by}
    columns = [own for own, _, _ in numbered.values()]
    codes = combined(columns, len(rows))
    first = first_rows(codes)
    keys = pd.DataFrame({name: values.take(own[first]) for name, (own, values, _) in numbered.items()})
    if extra := [name for name in names if name not in by]:
        keys[extra] = rows[extra].groupby(codes).last().drop(index=-1, errors="ignore")
    return Groups(codes, keys.reindex(range(len(first))), sum(count for _, _, count in numbered.values()))


def kind_of_group(heading: str) -> str | None:
    """Return `county` for a heading such as CountyID."""
    return kind[0] if (kind := KINDS.search(words_of(heading))) else None


def _numbered(cells: pd.Series) -> tuple[Labels, pd.Index, int]:
    """Number a column's values, so that `Cook` and `COOK` are one place. A code keeps its case."""
    codes, values = pd.factorize(cells)
    if column_type(cells) != "text" or values.empty:
        return codes, values, 0
    spaced = values.str.strip()
    if spaced.str.contains("  ", regex=False).any():
        spaced = spaced.str.replace(" +", " ", regex=True)
    if len((lower := spaced.str.lower()).unique()) == len(values):
        return codes, values, 0
    merged = pd.factorize(lower.where(~spaced.str.fullmatch(r"\S*\d\S*"), spaced))[0]
    uses = pd.Series(np.bincount(codes + 1)[1:])
    usual = uses.groupby(merged).idxmax().to_numpy("int64")
    return np.append(merged, -1)[codes], values.take(usual), int(uses.sum() - uses[usual].sum())
