"""The report's account of the clusters: where they lie, what they are like, and who is in them."""

from collections.abc import Iterator, Mapping

import pandas as pd

from civicflow.analysis.cluster.changes import ClusterChanges
from civicflow.analysis.cluster.result import Cluster, ClusterResult
from civicflow.analysis.cluster.section.style import NO_BREAK, by_difference, noun, title_of
from civicflow.report.blocks import Block, Chart, Heading, Listing
from civicflow.report.drawing import grid_layout, heat_map
from civicflow.report.rounding import decimals
from civicflow.words import counted, listed

MOST_COLUMNS_DRAWN = 20
VALUES_LISTED = 3


def clusters(result: ClusterResult) -> Iterator[Block]:
    yield standings(result, result.clusters)
    yield from _profiles(result)
    for name in result.groupings:
        yield _make_up(result, name)


def members(result: ClusterResult, rows: pd.DataFrame | None) -> Iterator[Block]:
    yield Heading("The members")
    named = [(one.number, one.size, "; ".join(one.typical), "; ".join(one.border)) for one in result.clusters]
    yield Listing(
        "Typical members, and those nearest to a border",
        pd.DataFrame(named, columns=[noun(result).capitalize(), "Rows", "Typical", "Nearest to a border"]),
        "Typical rows are nearest to their centre. The others have the lowest silhouettes, so they are the "
        "least sure members."
        + ("" if result.id else " Rows are known by their number, as no column names them."),
    )
    table, given = (
        result.table.reset_index(drop=True),
        result.sample if rows is None else rows.reset_index(drop=True),
    )
    titles = {one.number: title_of(result, one.number) for one in result.clusters}
    described = [*list(result.groupings)[:2], *by_difference(result)[:VALUES_LISTED]]
    parts = [
        table.iloc[:, 0],
        table["cluster"].map(titles).rename(noun(result).capitalize()),
        table["silhouette"].round(2).rename("Silhouette"),
        *(given[name] for name in described if name in given and len(given) == len(table)),
        *([table["note"].rename("Note")] if table["note"].notna().any() else []),
    ]
    yield Listing(
        f"Every row, and its {noun(result)}",
        pd.concat(parts, axis="columns"),
        "A silhouette near 1 marks a sure member. Near 0 or below, the row could as well be elsewhere."
        + " It is known for a sample of the rows." * ("silhouettes" in result.samples),
        searchable=True,
    )


def changes(result: ClusterResult) -> Iterator[Block]:
    if result.changes and (moved := [(move.id, move.before, move.now) for move in result.changes.moved]):
        table = pd.DataFrame(moved, columns=[result.id, "Was in", "Is now in"])
        yield Listing("Rows that moved since the last run", table, changes_in_words(result.changes))


def changes_in_words(changes: ClusterChanges) -> str:
    said = ["Cluster numbers follow those of the last run."]
    if changes.compared:
        said.append(f"Of the {counted(changes.compared, 'row')} in both runs, {len(changes.moved):,} moved.")
    if changes.added or changes.removed:
        said.append(f"Rows added: {changes.added:,}. Rows gone: {changes.removed:,}.")
    if changes.untraced:
        said.append(f"{counted(changes.untraced, 'row')} could not be followed, for want of a unique id.")
    for what, numbers in (("New", changes.new_clusters), ("No longer in use", changes.ended_clusters)):
        if numbers:
            said.append(f"{what}: {'number' if len(numbers) == 1 else 'numbers'} {listed(numbers)}.")
    return " ".join(said)


def standings(result: ClusterResult, clusters: list[Cluster], least_values: int = 1) -> Chart:
    def standing(one: Cluster, name: str) -> float | None:
        known = name in one.profile and one.profile[name].count >= least_values
        return decimals(one.standing.get(name), 1) if known else None

    names = by_difference(result)[:MOST_COLUMNS_DRAWN]
    cells = [[standing(one, name) for one in clusters] for name in names]
    titles = [title_of(result, one.number) for one in clusters]
    trace = heat_map(cells, titles, names, zmin=-2, zmax=2, texttemplate="%{z:.1f}", hoverinfo="x+y+z")
    caption = (
        "How far each one's mean is above (blue) or below (orange) that of all rows, in standard deviations."
    )
    if len(names) < len(result.columns):
        caption += f" These are the {len(names)} most telling of {len(result.columns)} columns."
    title = f"The {noun(result)}s differ most in {listed(names[:2])}"
    return Chart(
        title, [trace], "", "", grid_layout(len(names)), caption, least_width=180 + 44 * len(clusters)
    )


def profiles(
    result: ClusterResult, figures: Mapping[str, Mapping[str, float]], caption: str
) -> Iterator[Listing]:
    """`figures` has each group's figure for each column. Large amounts stand apart, with no decimals."""
    table = pd.DataFrame(figures, by_difference(result), dtype="float64")
    large = table.abs().max(axis="columns") >= 1000
    parts = {"large amounts": table[large].round(), "small amounts": table[~large]}
    for kind, part in parts.items():
        if len(part):
            named = {"Column": part.index, "Figure": part.index.map(result.statistics)}
            title = "Profiles" if len(part) == len(table) else f"Profiles of {kind}"
            rows = pd.concat([pd.DataFrame(named, part.index), part], axis="columns")
            yield Listing(f"{title}, in the table's own units", rows, caption)


def _profiles(result: ClusterResult) -> Iterator[Listing]:
    groups = {title_of(result, one.number): one.profile for one in result.clusters} | {
        "All rows": result.profile
    }
    figures = {
        title: {name: getattr(summary, result.statistics[name]) for name, summary in profile.items()}
        for title, profile in groups.items()
    }
    cautions = {
        "Filled gaps are not counted.": result.gaps_filled,
        "Extreme rows are left out.": result.extreme_rows,
    }
    return profiles(result, figures, " ".join(words for words, applies in cautions.items() if applies))


def _make_up(result: ClusterResult, name: str) -> Listing:
    grouping = result.groupings[name]
    counts = {title_of(result, one.number): one.make_up[name] for one in result.clusters}
    cells = {
        title: [f"{count:,}{NO_BREAK}({count / sum(by_value.values()):.1%})" for count in by_value.values()]
        for title, by_value in (counts | {"All rows": grouping.values}).items()
    }
    caption = (
        f"Rows, and their share of each {noun(result)}. Agreement {grouping.agreement:.2f} "
        "(adjusted Rand index: 1 is the same groups, 0 is chance)."
    )
    return Listing(f"Make-up by {name}", pd.DataFrame({"Value": list(grouping.values)} | cells), caption)
