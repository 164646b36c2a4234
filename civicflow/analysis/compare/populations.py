"""Works out each group's population, where rows may repeat it or each hold a part of it."""

from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd

from civicflow.analysis.groups import combined, first_rows
from civicflow.analysis.methods.arrays import Floats, Labels
from civicflow.analysis.names import listed_columns
from civicflow.errors import InputError
from civicflow.tables.columns import column_type
from civicflow.words import listed

Pooling = Literal["single", "repeated", "added", "added once each"]
"""How the populations on a group's rows became one."""
MOST_SEARCHED = 50_000


def pool(
    rows: pd.DataFrame, name: str, per: Floats, cells: Labels, size: int, each: list[str], *, counting: bool
) -> tuple[Floats, Pooling]:
    """Return each cell's population, or a gap. A cell is one group in one period."""
    known, bases = ~np.isnan(per), np.full(size, np.nan)
    bases[cells[known]] = per[known]
    if not each and (bases[cells] == per)[known].all():
        return bases, "single" if np.bincount(cells).max() == 1 else "repeated"
    if not each and counting:
        row = np.flatnonzero(known & (bases[cells] != per))[0]
        raise InputError(
            f"Rows that are counted together have different values of {name}, such as {per[row]:,.10g} and "
            f"{bases[cells[row]]:,.10g}, so the whole group's is not known. Join a population for each group "
            "that is compared, or name the period if it changes. To add up every row's, set per_each to row."
        )
    if not each and (owner := _owner(rows.drop(columns=name), per, cells)):
        raise InputError(
            f"{name} is repeated on each row of one {owner}, so adding it up would count it several times. "
            f"Set per_each to {owner} to count it once for each, or to row to add up every row's."
        )
    if not each or (each == ["row"] and "row" not in rows):
        return _total(per, cells, size), "added"
    owners = listed_columns(rows.columns, each)
    units = combined([cells, *(pd.factorize(rows[n], use_na_sentinel=False)[0] for n in owners)], len(rows))
    own = np.full(units.max() + 1, np.nan)
    own[units[known]] = per[known]
    if (own[units] != per)[known].any():
        raise InputError(f"{name} differs between rows of one {listed(owners)}. Add a column to per_each.")
    return np.bincount(cells[first_rows(units)], own, size).astype(np.float64), "added once each"


def is_shared(keys: pd.DataFrame, bases: Floats) -> bool:
    """Say whether groups have the same people as their base, as the kinds of crime in one city do."""
    for count in range(keys.shape[1]):
        for names in combinations(keys, count):
            owners = combined([pd.factorize(keys[name])[0] for name in names], len(keys))
            if 1.5 * (owners.max() + 1) <= len(keys):
                grouped = pd.DataFrame(bases).groupby(owners)
                if not (grouped.max() > grouped.min()).any(axis=None):
                    return True
    return False


def _total(per: Floats, cells: Labels, size: int) -> Floats:
    return np.asarray(np.bincount(cells, np.nan_to_num(per), size), np.float64)


def _owner(rows: pd.DataFrame, per: Floats, cells: Labels) -> str | None:
    """Find a column, such as the county, whose rows in a cell all have one population."""
    sampled = cells % (len(cells) // MOST_SEARCHED + 1)
    some = np.flatnonzero(~np.isnan(per) & (sampled == sampled[0]))
    alike = combined([cells[some], pd.factorize(per[some])[0]], len(some))
    if alike.max(initial=0) + 1 > 0.8 * len(some):
        return None
    for name in sorted(rows, key=lambda name: column_type(rows[name]) != "text"):
        units = combined(
            [cells[some], pd.factorize(rows[name].iloc[some], use_na_sentinel=False)[0]], len(some)
        )
        if units.max() + 1 <= 0.8 * len(some) and (alike[first_rows(units)][units] == alike).all():
            return str(name)
    return None
