"""Cluster numbers that carry over from the last run, and the rows that moved."""

from dataclasses import dataclass
from itertools import count

import pandas as pd

from civicflow.analysis.cluster.groupings import best_pairs


@dataclass(frozen=True)
class Move:
    """A row that is in another cluster than in the last run."""

    id: str
    before: int
    now: int


@dataclass(frozen=True)
class ClusterChanges:
    """What differs from the last run."""

    compared: int
    """The number of rows that have a cluster in both runs."""
    moved: list[Move]
    added: int
    removed: int
    untraced: int
    """The number of rows whose id is blank or shared, or of all rows if the table has no id."""
    new_clusters: list[int]
    ended_clusters: list[int]


def match(
    table: pd.DataFrame, previous: pd.DataFrame, id: str, *, positions: bool
) -> tuple[dict[int, int], ClusterChanges]:
    """Give each cluster the number that it had in the last run, and say what changed.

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
    """Return the cluster of each row that has one and an id of its own, by that id as text."""
    ids = table[id].astype("str") if id in table else pd.Series(None, table.index, dtype="str")
    known = ids.notna() & ~ids.duplicated(keep=False) & table["cluster"].notna()
    return table["cluster"][known].astype("int64").set_axis(ids[known])
