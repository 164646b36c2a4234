"""A cluster analysis in a report: its findings, and the order of its evidence."""

from collections.abc import Callable, Iterator

import pandas as pd

from civicflow.analysis.cluster.result import Cluster, ClusterResult
from civicflow.analysis.cluster.section import choice, columns, members, methods, public, views
from civicflow.analysis.cluster.section.style import noun, title_of
from civicflow.report.blocks import Heading, Section
from civicflow.report.publication import LEAST_GROUP, TOO_FEW
from civicflow.report.rounding import share
from civicflow.words import counted, listed


def section(result: ClusterResult, rows: pd.DataFrame | None = None, map: Section | None = None) -> Section:
    """`rows` is the table that was analysed, from which the list of members takes its values."""
    bins, flat = columns.histograms(result), result.pca.components == 1
    evidence = [*choice.trust(result), *choice.number(result)]
    agreement, components = list(methods.comparison(result)), list(methods.components(result))
    blocks = [
        Heading(f"The {result.k} {noun(result)}s"),
        views.on_components(result),
        *members.clusters(result),
        *(map.blocks if map else []),
        *members.members(result, rows),
        *members.changes(result),
        *evidence,
        *choice.silhouette_diagrams(result),
        *agreement,
        *methods.details(result),
        Heading("Other views of the rows"),
        columns.boxes(result),
        columns.distributions(result, bins),
        *([columns.pairs(result)] if len(result.columns) > 1 else []),
        *views.other_views(result),
        *components,
        *([] if flat else [views.biplot(result), columns.strongest_columns(result)]),
        *methods.set_aside(result),
    ]
    cautions = list(_cautions(result))
    published = Section(
        list(_findings(result, public.description)),
        [*public.clusters(result), *evidence, *agreement, *components],
        trust=[*cautions, *public.notes(result)],
    )
    return Section(
        list(_findings(result, lambda cluster: cluster.description)),
        blocks,
        glance={title_of(result, cluster.number): cluster.size for cluster in result.clusters},
        trust=[*cautions, *result.notes],
        figures={"histograms": bins.to_dict("list")} | ({"map": map.figures} if map else {}),
        public=published if result.fitted_rows >= LEAST_GROUP else TOO_FEW,
    )


def _findings(result: ClusterResult, describe: Callable[[Cluster], str]) -> Iterator[str]:
    rows, k = f"{result.rows:,} rows", result.k
    match result.verdict:
        case "clear":
            yield f"Verdict: clear. The {rows} form {k} distinct groups."
        case "weak":
            yield f"Verdict: weak. The {rows} show some sign of groups."
        case "none":
            yield f"Verdict: none. The {rows} give no evidence of natural groups."
            yield f"The {k} parts below are one way to split the rows. Do not report them as distinct kinds."
    for cluster in result.clusters:
        size = f"{counted(cluster.size, 'row')}, {share(cluster.share)}"
        yield f"{title_of(result, cluster.number)} ({size}): {describe(cluster)}."
    for name, grouping in result.groupings.items():
        if grouping.own:
            yield (
                f"Compared with {name}: {share(grouping.matched_share)} of the rows fall in matching groups. "
                f"Agreement is {grouping.agreement:.2f}, where 1 is the same groups and 0 is chance."
            )
    if result.changes:
        yield members.changes_in_words(result.changes)


def _cautions(result: ClusterResult) -> Iterator[str]:
    yield result.reason
    if (own := result.choices["separation"]) not in (1, result.k):
        yield f"The number of clusters was set to {result.k}. Left to itself, civicflow would choose {own}."
    elif own == max(result.kmeans) and own < result.fitted_rows - 1:
        yield f"No more than {own} clusters were tried, and there may be more. See the option max_k."
    if failed := [method.title for method in result.methods.values() if not method.converged]:
        yield f"Did not converge, and so gave no clusters: {listed(failed)}."
