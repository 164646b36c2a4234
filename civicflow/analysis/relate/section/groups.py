"""The report's groups of columns: who is in them, the vote on their number, and the tree."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from civicflow.analysis.relate.result import Groups, RelateResult
from civicflow.analysis.relate.section.style import one_row_each
from civicflow.report.blocks import Block, Chart, Heading, Listing
from civicflow.report.drawing.marks import CUT_LINE, WHOLE_NUMBERS, marker, vote_bars
from civicflow.words import counted, listed


def groups_in_words(found: Groups) -> str:
    tally, columns = found.vote.tally, sum(map(len, found.kmeans))
    sentence = f"On that map the columns are split into {found.k} groups"
    if len(tally) > 1 and found.vote.k:
        votes = f"{tally[found.vote.k]} of {sum(tally.values())} indices"
        if found.k != found.vote.k:
            sentence += f", as asked; {votes} would choose {found.vote.k}"
        elif 2 * tally[found.k] > sum(tally.values()):
            sentence += f", as {votes} choose"
        else:
            sentence += f". Only {votes} choose that number, so it is one reading among several"
        if found.k == found.vote.k == max(tally):
            sentence += ". No larger number was tried"
    alike = "all of them" if not found.disputed else f"{columns - len(found.disputed)} of the {columns}"
    return (
        f"{sentence}. Hierarchical clustering groups {alike} the same way (agreement {found.agreement:.2f})."
    )


def groups(result: RelateResult) -> Iterator[Block]:
    if (found := result.groups) is None:
        return
    yield Heading("Groups of columns")
    rows = [
        {
            "Group": number,
            "Columns": "; ".join(members),
            "The tree puts elsewhere": "; ".join(name for name in members if name in found.disputed),
        }
        for number, members in enumerate(found.kmeans, 1)
    ]
    yield Listing(
        f"{found.k} groups, by k-means on the map in {counted(result.dimensions, 'dimension')}",
        pd.DataFrame(rows),
        f"Their agreement with the tree's groups is {found.agreement:.2f} (the adjusted Rand index), "
        "where 1 is the same groups and 0 is chance.",
    )
    if len(found.vote.tally) > 1 and found.vote.k:
        yield _vote(found)
    yield _dendrogram(result, found)


def _vote(found: Groups) -> Chart:
    tally = found.vote.tally
    most = max(tally.values())
    leaders = [k for k, votes in tally.items() if votes == most]
    voters = [listed((one.index for one in found.vote.ballots if one.k == k), 5) for k in tally]
    return Chart(
        f"The most votes, {most} of {sum(tally.values())}, go to {listed(leaders)} groups",
        [vote_bars(tally, found.k, voters)],
        "Number of groups",
        "Indices that choose it",
        {"height": 280, "xaxis": WHOLE_NUMBERS, "yaxis": {"dtick": 1 if most < 8 else 5}},
        f"Each index has its own idea of a good split. This report uses {found.k} groups.",
    )


def _dendrogram(result: RelateResult, found: Groups) -> Chart:
    tree, parts = result.tree, len(found.hierarchical)
    place = {name: n for n, name in enumerate(tree.order)}
    heights = [height for _, _, height in tree.merges]
    foot = max(min(heights) - 0.1, 0)  # Nothing happens below the first merge.
    nodes: list[tuple[float, float]] = [(foot, place[name]) for name in result.columns]
    x: list[float | None] = []
    y: list[float | None] = []
    for first, second, height in tree.merges:
        (from_a, a), (from_b, b) = nodes[first], nodes[second]
        x += [from_a, height, height, from_b, None]
        y += [a, a, b, b, None]
        nodes.append((height, (a + b) / 2))
    line = {"mode": "lines", "hoverinfo": "x"}
    traces: list[dict[str, Any]] = [line | {"x": x, "y": y, "line": {"width": 1.3, "color": "#57606a"}}]
    below, above = max(heights[: 1 - parts], default=0), min(heights[1 - parts :])
    if below < above:
        traces.append(
            line | {"x": [(below + above) / 2] * 2, "y": [-0.5, len(place) - 0.5], "line": CUT_LINE}
        )
    for number, members in enumerate(found.kmeans, 1):
        leaves = {"x": [foot] * len(members), "y": [place[name] for name in members], "hovertext": members}
        look = {"mode": "markers", "marker": marker(number) | {"size": 9}, "hoverinfo": "text+name"}
        traces.append(leaves | look | {"name": f"Group {number}"})
    layout = one_row_each(tree.order, type="linear", zeroline=False)
    layout["yaxis"]["tickvals"] = [place[name] for name in layout["yaxis"]["tickvals"]]
    what = "the standardised columns" if result.correlation == "pearson" else "the standardised ranks"
    return Chart(
        f"Cut into {parts} branches, the tree and the map differ on {counted(len(found.disputed), 'column')}"
        if found.disputed
        else f"Cut into {parts} branches, the tree gives the map's groups",
        traces,
        "Distance at which branches join (standard deviations)",
        "",
        layout
        | {"showlegend": False, "xaxis": {"zeroline": False, "range": [foot - 0.02, max(heights) + 0.02]}},
        f"{tree.linkage.capitalize()} linkage of {what}. The most alike join first, on the "
        "left, and unrelated ones at 1.41. Marks show each column's group on the map.",
    )
