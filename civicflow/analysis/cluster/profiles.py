"""What each cluster is like, in the table's own units and in words."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.groupings import Categories
from civicflow.analysis.cluster.phrases import traits_in_words
from civicflow.analysis.cluster.result import Branch, Cluster, ColumnSummary, Statistic, Trait
from civicflow.analysis.cluster.scaling import is_count, rare_steps, scaled
from civicflow.analysis.cluster.space import Space
from civicflow.analysis.cluster.tree import Node
from civicflow.analysis.cluster.verdict import rating
from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.pca import standardise

MEMBERS_NAMED = 5
MOST_TRAITS = 4
TELLING = 0.5
"""A smaller difference from the other rows, in standard deviations, sets no cluster apart."""


class Profiler:
    """Says what sets some rows apart. Extreme rows are left out, since one would carry a mean with it."""

    def __init__(self, space: Space) -> None:
        self.levels, self.values = space.levels, space.given[space.fitted]
        self.statistics = telling_statistics(self.values)
        self.statistics.update(dict.fromkeys(space.levels, "mean"))
        self.standard = standardise(
            scaled(space.filled, space.scales)[space.fitted].where(self.values.notna())
        )

    def traits(self, inside: pd.Series, others: pd.Series) -> list[Trait]:
        """Return the columns in which these rows differ most from the others. A category is named once."""
        contrasts = self.standard[inside].mean() - self.standard[others].mean()
        for name, level in self.levels.items():
            # A rare value would stand out in standard deviations, and yet describe few of the rows.
            difference = 2 * (self.values[name][inside].mean() - self.values[name][others].mean())
            contrasts[name] = difference if level.other or difference > 0 else difference / 2
        found: dict[str, Trait] = {}
        for name in (
            contrasts[contrasts.abs() >= TELLING].abs().sort_values(ascending=False, kind="stable").index
        ):
            statistic = self.statistics[name]
            here, elsewhere = (float(self.values[name][rows].agg(statistic)) for rows in (inside, others))
            if (here - elsewhere) * contrasts[name] > 0:
                column = self.levels[name].column if name in self.levels else name
                found.setdefault(column, Trait(name, statistic, here, elsewhere))
            if len(found) == MOST_TRAITS:
                break
        return list(found.values())


def describe_tree(tree: Node, numbers: pd.Series, profiler: Profiler) -> list[Branch]:
    """List the tree's branches, each with its traits. `numbers` has the cluster of each row."""
    fitted = numbers[profiler.values.index]

    def branches(node: Node, path: str, above: list[int]) -> Iterator[Branch]:
        own = [int(numbers.iloc[leaf.rows[0]]) for leaf in node.leaves]
        inside = fitted.isin(own)
        apart = profiler.traits(inside, fitted.isin(above) & ~inside) if path else []
        yield Branch(path, int(numbers.isin(own).sum()), own, apart, node.verdict)
        for place, child in enumerate(node.children, 1):
            yield from branches(child, f"{path}.{place}".lstrip("."), own)

    return list(branches(tree, "", []))


def describe_clusters(
    leaves: list[Node],
    paths: Mapping[int, str],
    members: pd.DataFrame,
    profiler: Profiler,
    groupings: Mapping[str, Categories],
) -> list[Cluster]:
    """Describe each cluster. `members` has the id, cluster, distance and silhouette of each row."""
    counts = {name: grouping.counts(members["cluster"]) for name, grouping in groupings.items()}
    fitted = members.loc[profiler.values.index]
    clusters = []
    for number, leaf in enumerate(leaves, 1):
        inside, size = fitted["cluster"] == number, int((members["cluster"] == number).sum())
        own, apart = fitted[inside], profiler.traits(inside, ~inside)
        typical = own.nsmallest(min(MEMBERS_NAMED, (len(own) + 1) // 2), "distance")
        border = own.drop(typical.index).dropna(subset="silhouette").nsmallest(MEMBERS_NAMED, "silhouette")
        clusters.append(
            Cluster(
                number=number,
                size=size,
                branch=paths[number],
                share=size / len(members),
                description=traits_in_words(apart, profiler.levels),
                traits=apart,
                stability=leaf.stability,
                stable=rating(leaf.stability),
                separation=leaf.separation,
                silhouette=float(own["silhouette"].mean()) if own["silhouette"].notna().any() else None,
                profile=summaries(profiler.values[inside]),
                standing=profiler.standard[inside].mean().dropna().to_dict(),
                typical=typical["id"].tolist(),
                border=border["id"].tolist(),
                make_up={name: table.loc[number].to_dict() for name, table in counts.items()},
            )
        )
    return clusters


def summaries(values: pd.DataFrame) -> dict[str, ColumnSummary]:
    """Summarise each column that has a value in these rows."""
    present = {name: cells.dropna().to_numpy() for name, cells in values.items()}
    return {name: _summary(cells) for name, cells in present.items() if len(cells)}


def _summary(cells: Floats) -> ColumnSummary:
    lower, median, upper, low, high = np.quantile(cells, [0.25, 0.5, 0.75, 0.05, 0.95]).tolist()
    sizes = np.abs(cells)
    top = np.partition(sizes, -min(5, len(sizes)))[-5:].sum() / (sizes.sum() or 1)
    return ColumnSummary(len(cells), float(cells.mean()), lower, median, upper, low, high, float(top))


def telling_statistics(values: pd.DataFrame) -> dict[str, Statistic]:
    """Choose each column's median, or its mean if it is a rating, a count or mostly one value."""
    present = {name: cells.dropna().to_numpy() for name, cells in values.items()}
    return {
        name: "mean" if is_count(cells) or rare_steps(cells) is not None else "median"
        for name, cells in present.items()
    }
