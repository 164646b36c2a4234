"""What a cluster analysis may publish of its members: large clusters only, with rounded amounts."""

from collections.abc import Iterator

import pandas as pd

from civicflow.analysis.cluster.result import Cluster, ClusterResult, traits_in_words
from civicflow.analysis.cluster.section.members import differences, profiles
from civicflow.analysis.cluster.section.style import noun, title_of
from civicflow.report.blocks import Block, Heading, Listing
from civicflow.report.publication import LEAST_GROUP, blurred
from civicflow.report.rounding import share
from civicflow.words import counted, keys_by_value, listed

FEW = f"under {LEAST_GROUP}"


def description(result: ClusterResult, cluster: Cluster) -> str:
    """Describe a cluster without figures, since the rest may be very few rows."""
    if cluster.size < LEAST_GROUP:
        return "too small to describe here"
    traits = [trait for trait in cluster.traits if _known(cluster, trait.column)]
    return traits_in_words(traits, result.levels, figures=False)


def notes(result: ClusterResult) -> Iterator[str]:
    if result.rows_left_out:
        yield f"{counted(result.rows_left_out, 'row')} got no cluster."
    if gaps := sum(result.gaps_filled.values()):
        yield f"Filled {counted(gaps, 'gap')}."
    if extreme := len(result.extreme_rows):
        yield f"{counted(extreme, 'extreme row')} had no part in finding the clusters."
    if (pca := result.pca).components < len(pca.variance):
        yield f"Clustered on components that hold {pca.kept_share:.1%} of the variance."
    for rows, steps in keys_by_value(result.samples).items():
        yield f"Used a sample of {rows:,} rows for {listed(steps, len(steps))}."


def clusters(result: ClusterResult) -> Iterator[Block]:
    if not (large := [one for one in result.clusters if one.size >= LEAST_GROUP]):
        return
    yield Heading(f"The {result.k} {noun(result)}s")
    yield from differences(result, large, LEAST_GROUP)
    figures = {title_of(result, one.number): dict(_figures(result, one)) for one in large}
    caption = f"Rounded. Blank where {FEW} rows have a value, or where a few rows make up most of a mean."
    yield from profiles(result, figures, caption)
    for name, grouping in result.groupings.items():
        common = [v for v in grouping.values if any(one.make_up[name][v] >= LEAST_GROUP for one in large)]
        cells = {
            title_of(result, one.number): [_part(one.make_up[name][value], one.size) for value in common]
            for one in large
        }
        if common:
            caption = f"Rows, and their share of each {noun(result)}. Rare values are left out."
            yield Listing(f"Make-up by {name}", pd.DataFrame({"Value": common} | cells), caption)


def _figures(result: ClusterResult, cluster: Cluster) -> Iterator[tuple[str, float]]:
    """A mean beyond nearly all of the values, times the cluster's size, would give away the largest one."""
    for name, summary in cluster.profile.items():
        figure = getattr(summary, result.statistics[name])
        if _known(cluster, name) and summary.low <= figure <= summary.high:
            yield name, blurred(figure)


def _known(cluster: Cluster, column: str) -> bool:
    return column in cluster.profile and cluster.profile[column].count >= LEAST_GROUP


def _part(rows: int, whole: int) -> str:
    return f"{rows:,} ({share(rows / whole)})" if rows >= LEAST_GROUP else FEW
