"""A cluster analysis in a report: its findings, and the order of its evidence."""

import pandas as pd

from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section import choice, columns, members, methods, public, tree, views
from civicflow.analysis.cluster.section.findings import answer, findings, trust
from civicflow.analysis.cluster.section.style import by_difference, noun, title_of
from civicflow.analysis.gaps import filled_earlier
from civicflow.report.blocks import Heading, Section
from civicflow.report.publication import LEAST_GROUP, TOO_FEW


def section(result: ClusterResult, rows: pd.DataFrame | None = None, map: Section | None = None) -> Section:
    """Write the section. `rows` is the table that was analysed, which gives the members their values."""
    bins, measured = columns.histograms(result), by_difference(result, numbers=True)
    evidence = [*choice.evidence(result), *choice.how_many(result)]
    filled_before = {} if rows is None else filled_earlier(rows)
    agreement, components = list(methods.comparison(result)), list(methods.components(result, filled_before))
    blocks = [
        Heading(f"The {result.k} {noun(result)}s"),
        views.on_components(result),
        *members.clusters(result),
        *tree.tree(result),
        *members.typical(result),
        *(map.blocks if map else []),
        *members.members(result, rows, follows_map=map is not None),
        *evidence,
        *choice.silhouette_diagrams(result),
        *agreement,
        *methods.details(result),
        Heading("Other views of the rows"),
        *([columns.boxes(result), columns.distributions(result, bins)] if measured else []),
        *([columns.pairs(result)] if len(measured) > 1 else []),
        *views.other_views(result),
        *components,
        *([views.biplot(result)] if result.pca.components > 1 else []),
        *([columns.strongest_columns(result)] if result.pca.components > 1 and not result.levels else []),
        *methods.set_aside(result),
    ]
    published = Section(
        list(findings(result, public=True)),
        [*public.clusters(result), *tree.tree(result, public=True), *evidence, *agreement, *components],
        answer=len(answer(result, public=True)),
        trust=list(trust(result, public=True)),
    )
    return Section(
        list(findings(result)),
        blocks,
        glance={title_of(result, cluster.number): cluster.size for cluster in result.clusters},
        answer=len(answer(result)),
        trust=list(trust(result)),
        figures={"histograms": bins.to_dict("list")} | ({"map": map.figures} if map else {}),
        changes=members.changes(result),
        public=published if result.fitted_rows >= LEAST_GROUP else TOO_FEW,
    )
