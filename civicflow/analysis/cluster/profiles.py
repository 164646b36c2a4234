"""What each cluster is like, in the table's own units and in words."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.groupings import Categories
from civicflow.analysis.cluster.result import Cluster, ColumnSummary, Statistic, Trait, figure
from civicflow.analysis.cluster.scales import is_count, rare_steps, scaled
from civicflow.analysis.cluster.separation import Separations
from civicflow.analysis.cluster.space import Space
from civicflow.analysis.cluster.verdict import Verdict, rating
from civicflow.analysis.pca import standardise
from civicflow.words import listed

MEMBERS_NAMED = 5


def describe(
    space: Space,
    members: pd.DataFrame,
    verdict: Verdict,
    gaps: Separations,
    statistics: dict[str, Statistic],
    groupings: Mapping[str, Categories],
) -> list[Cluster]:
    """`members` has the id, cluster, distance and silhouette of each row of `space`."""
    standings = scaled_means(space, members["cluster"])
    counts = {name: grouping.counts(members["cluster"]) for name, grouping in groupings.items()}
    # One extreme row would carry a mean with it, and the profile would describe that row.
    ordinary = space.given[space.fitted]
    clusters = []
    for place, jaccard in enumerate(verdict.stability):
        number = place + 1
        inside = members["cluster"] == number
        own = members[inside & space.fitted]
        standing = standings.loc[number].dropna()
        apart = traits(ordinary, inside[space.fitted], standing, statistics)
        typical = own.nsmallest(min(MEMBERS_NAMED, (len(own) + 1) // 2), "distance")
        border = own.drop(typical.index).dropna(subset="silhouette").nsmallest(MEMBERS_NAMED, "silhouette")
        clusters.append(
            Cluster(
                number=number,
                size=int(inside.sum()),
                share=float(inside.mean()),
                description=in_words(apart),
                traits=apart,
                stability=jaccard,
                stable=rating(jaccard),
                separation=gap.separation if (gap := gaps.around(place)) else None,
                silhouette=float(own["silhouette"].mean()) if own["silhouette"].notna().any() else None,
                profile=summaries(ordinary[inside[space.fitted]]),
                standing=standing.to_dict(),
                typical=typical["id"].tolist(),
                border=border["id"].tolist(),
                make_up={name: table.loc[number].to_dict() for name, table in counts.items()},
            )
        )
    return clusters


TELLING = 0.5
"""A smaller difference from the other rows, in standard deviations, sets no cluster apart."""
MOST_TRAITS = 4


def summaries(values: pd.DataFrame) -> dict[str, ColumnSummary]:
    """For each column that has a value in these rows."""
    present = {name: cells.dropna().to_numpy() for name, cells in values.items()}
    return {
        name: ColumnSummary(
            len(cells), float(cells.mean()), *np.quantile(cells, [0.25, 0.5, 0.75, 0.05, 0.95]).tolist()
        )
        for name, cells in present.items()
        if len(cells)
    }


def telling_statistics(values: pd.DataFrame) -> dict[str, Statistic]:
    """The median, but the mean for ratings, counts and mostly-zero amounts, whose medians hardly move."""
    present = {name: cells.dropna().to_numpy() for name, cells in values.items()}
    return {
        name: "mean" if is_count(cells) or rare_steps(cells) is not None else "median"
        for name, cells in present.items()
    }


def scaled_means(space: Space, numbers: pd.Series) -> pd.DataFrame:
    """Clusters x columns: the distance from the mean of all fitted rows, in their standard deviations."""
    seen = scaled(space.filled, space.scales).where(space.given.notna())
    return standardise(seen[space.fitted]).groupby(numbers).mean()


def traits(
    values: pd.DataFrame, inside: pd.Series, standing: pd.Series, statistics: dict[str, Statistic]
) -> list[Trait]:
    """The columns that most set a cluster apart, given its row of `scaled_means`."""
    # The cluster is part of the overall mean, so the other rows lie on that mean's far side.
    contrasts = standing / (1 - inside.mean())
    found = []
    for name in contrasts[contrasts.abs() >= TELLING].abs().sort_values(ascending=False, kind="stable").index:
        here, elsewhere = (float(values[name][rows].agg(statistics[name])) for rows in (inside, ~inside))
        if (here - elsewhere) * contrasts[name] > 0:
            found.append(Trait(name, statistics[name], here, elsewhere))
        if len(found) == MOST_TRAITS:
            break
    return found


def in_words(apart: list[Trait]) -> str:
    phrases: list[str] = []
    for trait in apart:
        # As many digits as it takes to tell the two figures apart.
        digits = next((n for n in range(3, 17) if figure(trait.here, n) != figure(trait.elsewhere, n)), 17)
        figures = f"{trait.statistic} {figure(trait.here, digits)} against {figure(trait.elsewhere, digits)}"
        direction = "higher" if trait.here > trait.elsewhere else "lower"
        phrases.append(f"{direction} {trait.column} ({figures}{'' if phrases else ' in the other rows'})")
    return listed(phrases) or "near the middle in every column"
