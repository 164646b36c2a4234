"""How clusters are named, and which rows and columns are drawn, in every part of the report."""

import pandas as pd

from civicflow.analysis.cluster.result import ClusterResult, ColumnSummary
from civicflow.report.publication import LEAST_GROUP
from civicflow.report.wording import heading

NO_BREAK = "\N{NO-BREAK SPACE}"


def noun(result: ClusterResult) -> str:
    """Return "cluster", or "part" where there are no groups and that word would claim too much."""
    return "part" if result.verdict == "none" else "cluster"


def title_of(result: ClusterResult, number: int) -> str:
    return f"{noun(result).capitalize()} {number}"


def explained(result: ClusterResult, name: str) -> float:
    """Return the share of a column's variance that lies between the clusters."""
    return sum(one.share * one.standing.get(name, 0) ** 2 for one in result.clusters)


def by_difference(result: ClusterResult, *, numbers: bool = False) -> list[str]:
    """List the numbers, or else the indicators too, from the one whose variance the clusters explain most."""
    names = (name for name in result.scales if not (numbers and name in result.levels))
    return sorted(names, key=lambda name: explained(result, name), reverse=True)


def column_of(result: ClusterResult, name: str) -> str:
    """Return the table's own column for a number or an indicator."""
    return result.levels[name].column if name in result.levels else name


def own_columns(result: ClusterResult) -> list[str]:
    """List the table's own columns in the same order, each category once."""
    return list(dict.fromkeys(column_of(result, name) for name in by_difference(result)))


def mean_is_public(summary: ColumnSummary) -> bool:
    """Say whether a mean may be published. One that a few rows make up would give their values away."""
    return summary.count >= LEAST_GROUP and summary.top_share <= 0.5


def drawn_rows(result: ClusterResult) -> pd.DataFrame:
    """Return the rows of `table` that match those of `sample`. The first columns are the id and cluster."""
    return result.table.iloc[result.sample.index]


def marks(result: ClusterResult, rows: pd.DataFrame, *values: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """Make a chart's data: the id and cluster of each of these drawn `rows`, and the values beside them."""
    named = rows.iloc[:, :2].set_axis([heading(rows.columns[0]), noun(result).capitalize()], axis=1)
    return pd.concat([part.reset_index(drop=True) for part in (named, *values)], axis="columns")


def on_sample(result: ClusterResult, drawn: int) -> str:
    """Return a caption's sentence on the sample, if fewer than all rows are drawn."""
    return f" It shows a sample of {drawn:,} rows." * (drawn < result.fitted_rows)
