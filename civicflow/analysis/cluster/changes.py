"""Cluster numbers that carry over from the last run, and the rows that moved."""

from dataclasses import dataclass
from itertools import count

import pandas as pd

from civicflow.analysis.cluster.groupings import best_pairs


@dataclass(frozen=True)
class Move:
    id: str
    before: int
    now: int


@dataclass(frozen=True)
class ClusterChanges:
    """Since the last run."""

    compared: int
    """Rows that have a cluster in both runs."""
    moved: list[Move]
    added: int
    removed: int
    untraced: int
    """Rows whose id is blank or shared, or all rows if the table has no id."""
    new_clusters: list[int]
    ended_clusters: list[int]


def match(
    table: pd.DataFrame, previous: pd.DataFrame, id: str, *, positions: bool
) -> tuple[dict[int, int], ClusterChanges]:
    """Each cluster's new number, and what changed.

    Ids that are mere `positions` are a fair guide to the numbers, but no ground for saying that a row moved.
    """
    now, before = _by_id(table, id), _by_id(previous, id)
    both = pd.concat({"now": now, "before": before}, axis="columns", join="inner")
    counts = pd.crosstab(both["now"], both["before"])
    numbers = {
        int(counts.index[row]): int(counts.columns[column]) for row, column in best_pairs(counts.to_numpy())
    }
    used = set(previous["cluster"].dropna().astype(int)) if len(both) else set()
    unmatched = sorted(set(table["cluster"].dropna().astype(int)) - set(numbers))
    fresh = dict(zip(unmatched, (number for number in count(1) if number not in used), strict=False))
    ended = sorted(used - set(numbers.values()))
    numbers |= fresh
    if positions:
        now, before, both = now.iloc[:0], before.iloc[:0], both.iloc[:0]
    both["now"] = both["now"].map(numbers)
    changes = ClusterChanges(
        compared=len(both),
        moved=[
            Move(*move) for move in both.loc[both["now"] != both["before"], ["before", "now"]].itertuples()
        ],
        added=len(now) - len(both),
        removed=len(before) - len(both),
        untraced=int(table["cluster"].count()) - len(now),
        new_clusters=list(fresh.values()),
        ended_clusters=ended,
    )
    return numbers, changes


def _by_id(table: pd.DataFrame, id: str) -> pd.Series:
    """The cluster of each row that has one, and an id of its own. Ids are text, whatever type they had."""
    ids = table[id].astype("str") if id in table else pd.Series(None, table.index, dtype="str")
    known = ids.notna() & ~ids.duplicated(keep=False) & table["cluster"].notna()
    return table["cluster"][known].astype("int64").set_axis(ids[known])
