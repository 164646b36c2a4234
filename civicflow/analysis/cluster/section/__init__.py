"""A cluster analysis in a report: its findings, and the order of its evidence."""

from functools import partial

import pandas as pd

from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section import choice, columns, members, methods, public, tree, views
from civicflow.analysis.cluster.section.findings import cautions, findings
from civicflow.analysis.cluster.section.style import by_difference, noun, title_of
from civicflow.report.blocks import Heading, Section
from civicflow.report.publication import LEAST_GROUP, TOO_FEW


def section(result: ClusterResult, rows: pd.DataFrame | None = None, map: Section | None = None) -> Section:
    """`rows` is the table that was analysed, from which the list of members takes its values."""
    bins, measured = columns.histograms(result), by_difference(result, numbers=True)
    evidence = [*choice.trust(result), *choice.number(result)]
    agreement, components = list(methods.comparison(result)), list(methods.components(result))
    blocks = [
        Heading(f"The {result.k} {noun(result)}s"),
        views.on_components(result),
        *members.clusters(result),
        *tree.tree(result),
        *(map.blocks if map else []),
        *members.members(result, rows),
        *members.changes(result),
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
    doubts = list(cautions(result))
    published = Section(
        list(findings(result, partial(public.description, result))),
        [*public.clusters(result), *tree.tree(result, public=True), *evidence, *agreement, *components],
        trust=[*doubts, *public.notes(result)],
    )
    return Section(
        list(findings(result, lambda cluster: cluster.description)),
        blocks,
        glance={title_of(result, cluster.number): cluster.size for cluster in result.clusters},
        trust=[*doubts, *result.notes],
        figures={"histograms": bins.to_dict("list")} | ({"map": map.figures} if map else {}),
        public=published if result.fitted_rows >= LEAST_GROUP else TOO_FEW,
    )
