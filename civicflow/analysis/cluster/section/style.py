"""How clusters are named, and which rows and columns are drawn, in every part of the report."""

import pandas as pd

from civicflow.analysis.cluster.result import ClusterResult

NO_BREAK = "\N{NO-BREAK SPACE}"


def noun(result: ClusterResult) -> str:
    """Where there are no groups, the word cluster would claim too much."""
    return "part" if result.verdict == "none" else "cluster"


def title_of(result: ClusterResult, number: int) -> str:
    return f"{noun(result).capitalize()} {number}"


def by_difference(result: ClusterResult, *, numbers: bool = False) -> list[str]:
    """List the numbers, or else the indicators too, from the one whose variance the clusters explain most."""

    def explained(name: str) -> float:
        return sum(one.share * one.standing.get(name, 0) ** 2 for one in result.clusters)

    names = (name for name in result.scales if not (numbers and name in result.levels))
    return sorted(names, key=explained, reverse=True)


def own_columns(result: ClusterResult) -> list[str]:
    """List the table's own columns in the same order, each category once."""
    return list(
        dict.fromkeys(
            result.levels[name].column if name in result.levels else name for name in by_difference(result)
        )
    )


def drawn_rows(result: ClusterResult) -> pd.DataFrame:
    """The rows of `table` that stand beside those of `sample`. Its first columns are the id and cluster."""
    return result.table.iloc[result.sample.index]


def on_sample(result: ClusterResult, drawn: int) -> str:
    return f" It shows a sample of {drawn:,} rows." * (drawn < result.fitted_rows)
