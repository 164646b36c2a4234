"""What a cluster analysis may publish of its members: large clusters only, with rounded amounts."""

from collections.abc import Iterator

import pandas as pd

from civicflow.analysis.cluster.result import Cluster, ClusterResult
from civicflow.analysis.cluster.section.members import differences, profiles
from civicflow.analysis.cluster.section.style import mean_is_public, noun, title_of
from civicflow.report.blocks import Block, Heading, Listing
from civicflow.report.publication import LEAST_GROUP, blurred
from civicflow.report.wording import label
from civicflow.words import share

FEW = f"under {LEAST_GROUP}"


def clusters(result: ClusterResult) -> Iterator[Block]:
    """Describe the clusters that are large enough to publish."""
    if not (large := [one for one in result.clusters if one.size >= LEAST_GROUP]):
        return
    yield Heading(f"The {result.k} {noun(result)}s")
    yield from differences(result, large, public=True)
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
            yield Listing(f"Make-up by {label(name)}", pd.DataFrame({"Value": common} | cells), caption)


def _figures(result: ClusterResult, cluster: Cluster) -> Iterator[tuple[str, float]]:
    for name, summary in cluster.profile.items():
        statistic = result.statistics[name]
        if summary.count >= LEAST_GROUP and (statistic == "median" or mean_is_public(summary)):
            yield name, blurred(getattr(summary, statistic))


def _part(rows: int, whole: int) -> str:
    return f"{rows:,} ({share(rows / whole)})" if rows >= LEAST_GROUP else FEW
