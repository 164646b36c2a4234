"""The report's account of the clusters: where they lie, what they are like, and who is in them."""

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from itertools import accumulate

import pandas as pd

from civicflow.analysis.cluster.result import Cluster, ClusterResult, ColumnSummary
from civicflow.analysis.cluster.section.style import (
    NO_BREAK,
    by_difference,
    mean_is_public,
    noun,
    own_columns,
    title_of,
)
from civicflow.report.blocks import COLOURS, Block, Chart, Heading, Listing, Section
from civicflow.report.drawing import grid_layout, heat_map, short
from civicflow.report.publication import LEAST_GROUP
from civicflow.report.wording import heading, label, rows_are
from civicflow.words import decimals, listed

MOST_COLUMNS_DRAWN, MOST_VALUES_DRAWN = 20, 36
VALUES_LISTED = 3


def clusters(result: ClusterResult) -> Iterator[Block]:
    """Show how the clusters differ, their profiles, and their make-up by each grouping."""
    yield from differences(result, result.clusters)
    yield from _profiles(result)
    for name in result.groupings:
        yield _make_up(result, name)


def typical(result: ClusterResult) -> Iterator[Block]:
    """Name each cluster's typical members, and those nearest to a border."""
    yield Heading("The members")
    named = [(one.number, one.size, "; ".join(one.typical), "; ".join(one.border)) for one in result.clusters]
    yield Listing(
        "Typical members, and those nearest to a border",
        pd.DataFrame(named, columns=[noun(result).capitalize(), "Rows", "Typical", "Nearest to a border"]),
        "Typical rows are nearest to their centre. The others have the lowest silhouettes, so they are the "
        "least sure members."
        + ("" if result.id else " Rows are known by their number, as no column names them."),
    )


def members(result: ClusterResult, rows: pd.DataFrame | None, *, follows_map: bool) -> Iterator[Block]:
    """List every row with its cluster, in a table that can be searched."""
    table, given = (
        result.table.reset_index(drop=True),
        result.sample if rows is None else rows.reset_index(drop=True),
    )
    header = noun(result).capitalize()

    def titles(numbers: pd.Series) -> pd.Series:
        return numbers.map({n: title_of(result, n) for n in numbers.dropna().unique()}).rename(header)

    described = dict.fromkeys(
        [*result.entity, *result.period, *list(result.groupings)[:2], *own_columns(result)[:VALUES_LISTED]]
    )
    parts = [
        table.iloc[:, 0].rename(heading(table.columns[0])),
        titles(table["cluster"]),
        table["silhouette"].round(2).rename("Silhouette"),
        *(
            given[n].rename(heading(n))
            for n in described
            if n in given and n != result.id and len(given) == len(table)
        ),
        *([table["note"].rename("Note")] if table["note"].notna().any() else []),
    ]
    other_ks = result.by_k.reset_index(drop=True).drop(columns=str(result.k)) if follows_map else {}
    yield Listing(
        f"Every row, and its {noun(result)}",
        pd.concat(parts, axis="columns"),
        "A silhouette near 1 marks a sure member. Near 0 or below, the row could as well be elsewhere."
        + " It is known for a sample of the rows." * ("silhouettes" in result.samples)
        + f" The table follows the k of the map, and has silhouettes for k = {result.k}." * follows_map,
        searchable=True,
        variants={k: {1: titles(numbers), 2: None} for k, numbers in other_ks.items()},
    )


def changes(result: ClusterResult) -> Section | None:
    """Say what differs from the last run. The public version names no row."""
    if not (found := result.changes):
        return None
    said = ["Cluster numbers follow those of the last run."]
    if found.compared:
        said.append(f"Of the {rows_are(found.compared)} in both runs, {len(found.moved):,} moved.")
    if found.added or found.removed:
        said.append(f"Rows added: {found.added:,}. Rows gone: {found.removed:,}.")
    if found.untraced:
        said.append(f"{rows_are(found.untraced)} could not be followed, for want of a unique id.")
    for what, numbers in (("New", found.new_clusters), ("No longer in use", found.ended_clusters)):
        if numbers:
            said.append(f"{what}: {'number' if len(numbers) == 1 else 'numbers'} {listed(numbers)}.")
    moved = pd.DataFrame(map(astuple, found.moved), columns=[result.id, "Was in", "Is now in"])
    blocks: list[Block] = [Listing("Rows that moved to another cluster", moved)] if found.moved else []
    return Section([" ".join(said)], blocks, public=Section([" ".join(said)], []))


def differences(result: ClusterResult, clusters: list[Cluster], *, public: bool = False) -> Iterator[Chart]:
    """Draw how the clusters differ in their categories and in their numbers, the more telling first."""
    charts = [_answers] * bool(result.levels) + [_standings] * (len(result.levels) < len(result.scales))
    for chart in charts if by_difference(result)[0] in result.levels else reversed(charts):
        yield chart(result, clusters, public)


def _answers(result: ClusterResult, clusters: list[Cluster], public: bool) -> Chart:
    def percent(profile: dict[str, ColumnSummary], name: str) -> float | None:
        if name not in profile:
            return None
        count, having = profile[name].count, round(profile[name].count * profile[name].mean)
        # A share of a few rows, or of all but a few, would tell what those rows answered.
        told = not public or min(having, count - having) >= LEAST_GROUP
        return round(100 * profile[name].mean) if told else None

    values: dict[str, list[str]] = {}
    for name, level in result.levels.items():
        values.setdefault(level.column, []).append(name)
    columns = [column for column in own_columns(result) if column in values]
    lines = accumulate(len(values[column]) for column in columns)
    shown = columns[: max(sum(line <= MOST_VALUES_DRAWN for line in lines), 1)]
    names = [name for column in shown for name in values[column]]
    profiles = {title_of(result, one.number): one.profile for one in clusters} | {"All rows": result.profile}
    cells = [[percent(profile, name) for profile in profiles.values()] for name in names]
    labels = [
        f"{short(label(level.column), 44)}: {short(level.value, 30)}"
        for level in map(result.levels.get, names)
        if level
    ]
    blues = [[0, "#ffffff"], [1, COLOURS[4]]]
    look = {"zmin": 0, "zmax": 100, "colorscale": blues, "texttemplate": "%{z:.0f}%", "hoverinfo": "x+z"}
    layout = grid_layout(len(names))
    layout["yaxis"] |= {
        "type": "linear",
        "tickvals": list(range(len(names))),
        "ticktext": labels,
        "zeroline": False,
    }
    caption = (
        f"The share of each {noun(result)} that has each value, among the rows that are not blank there."
    )
    if public:
        caption += f" A cell is empty where under {LEAST_GROUP} rows have the value, or lack it."
    if len(shown) < len(columns):
        caption += f" These are the {len(shown)} most telling of {len(columns)} categories."
    levels = pd.DataFrame(
        [(label(result.levels[name].column), result.levels[name].value) for name in names],
        columns=["Column", "Value"],
    )
    telling = listed(short(label(column)) for column in shown[:2])
    return Chart(
        f"Of the categories, the {noun(result)}s differ most in {telling}",
        [heat_map(cells, list(profiles), list(range(len(names))), **look)],
        "",
        "",
        layout,
        caption,
        levels.join(pd.DataFrame(cells, columns=[f"{title} (%)" for title in profiles])),
        7 * max(map(len, labels)) + 40 + 62 * len(profiles),
    )


def _standings(result: ClusterResult, clusters: list[Cluster], public: bool) -> Chart:
    def standing(one: Cluster, name: str) -> float | None:
        known = name in one.profile and (not public or _standing_is_public(result, name, one.profile[name]))
        return decimals(one.standing.get(name), 1) if known else None

    numbers = by_difference(result, numbers=True)
    names = numbers[:MOST_COLUMNS_DRAWN]
    cells = [[standing(one, name) for one in clusters] for name in names]
    titles = [title_of(result, one.number) for one in clusters]
    names = list(map(result.label, names))
    trace = heat_map(cells, titles, names, zmin=-2, zmax=2, texttemplate="%{z:.1f}", hoverinfo="x+y+z")
    caption = (
        "How far each one's mean is above (blue) or below (orange) that of all rows, in standard deviations."
    )
    if len(names) < len(numbers):
        caption += f" These are the {len(names)} most telling of {len(numbers)} columns of numbers."
    data = pd.DataFrame(
        cells, names, [f"{title} (standard deviations from the mean)" for title in titles]
    ).reset_index(names="Column")
    start = "Of the numbers, the" if result.levels else "The"
    title = f"{start} {noun(result)}s differ most in {listed(names[:2])}"
    return Chart(title, [trace], "", "", grid_layout(len(names)), caption, data, 180 + 44 * len(clusters))


def _standing_is_public(result: ClusterResult, name: str, summary: ColumnSummary) -> bool:
    """Say whether a cluster's scaled mean may be published. A few amounts cannot sway one of logarithms."""
    logged = name in result.log1p or result.scales[name].logarithm_from
    return mean_is_public(summary) or bool(logged and summary.median and summary.count >= LEAST_GROUP)


def profiles(
    result: ClusterResult, figures: Mapping[str, Mapping[str, float]], caption: str
) -> Iterator[Listing]:
    """Tabulate each group's figure for each column. Large amounts stand apart, with no decimals."""
    table = pd.DataFrame(figures, by_difference(result, numbers=True), dtype="float64")
    large = table.abs().max(axis="columns") >= 1000
    parts = {"large amounts": table[large].round(), "small amounts": table[~large]}
    for kind, part in parts.items():
        if len(part):
            named = {"Column": part.index.map(result.heading), "Figure": part.index.map(result.statistics)}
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
    return Listing(
        f"Make-up by {label(name)}",
        pd.DataFrame({"Value": list(grouping.values)} | cells),
        caption,
    )
