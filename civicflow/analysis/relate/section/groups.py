"""Shows the groups of columns, the vote on their number, the tree and the factors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.relate.result import SALIENT, ColumnGroups, Factors, RelateResult
from civicflow.analysis.relate.section.style import named, one_row_each
from civicflow.report.blocks import GREY, Block, Chart, Heading, Listing, Paragraph
from civicflow.report.drawing import CUT_LINE, WHOLE_NUMBERS, heat_map, marker, vote_bars
from civicflow.report.wording import label
from civicflow.words import counted, decimals, listed

FEWEST_MARKERS = 3
"""A factor with fewer salient loadings is not pinned down."""
HEYWOOD = 0.99
"""A communality above this is too good to be true: a Heywood case."""
LEAST_KMO = 0.6


def _groups_in_words(found: ColumnGroups) -> str:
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
    yield Paragraph(_groups_in_words(found))
    rows = [
        {
            "Group": number,
            "Columns": "; ".join(map(label, members)),
            "The tree puts elsewhere": "; ".join(label(name) for name in members if name in found.disputed),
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


def _vote(found: ColumnGroups) -> Chart:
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
        pd.DataFrame({"Number of groups": list(tally), "Indices that choose it": list(tally.values())}),
    )


def _dendrogram(result: RelateResult, found: ColumnGroups) -> Chart:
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
        _joins(result),
    )


def _joins(result: RelateResult) -> pd.DataFrame:
    branches, rows = [[name] for name in result.columns], []
    for first, second, height in result.tree.merges:
        rows.append(("; ".join(branches[first]), "; ".join(branches[second]), round(height, 4)))
        branches.append(branches[first] + branches[second])
    return pd.DataFrame(rows, columns=["Branch", "Joins", "At a distance of (standard deviations)"])


def _factors_in_words(found: Factors) -> str:
    sentence = f"Parallel analysis finds {counted(found.suggested, 'factor')}"
    if not found.count:
        return f"{sentence}. None was fitted."
    subject = ", which" if found.count == found.suggested else f". The {found.count} fitted"
    account = "accounts" if found.count == 1 else "account"
    sentence += f"{subject} {account} for {sum(found.variance_shares):.0%} of the variance."
    return " ".join([sentence, *_cautions(found)])


def factors(result: RelateResult) -> Iterator[Block]:
    found = result.factors
    if len(result.columns) < 3:
        return
    yield Heading("Factors behind the answers")
    yield Paragraph(_factors_in_words(found))
    yield _scree(found)
    if not found.count:
        return
    loadings = pd.DataFrame(found.loadings, range(1, found.count + 1)).T
    yield _loadings(found, loadings)
    rows = []
    for number, column in loadings.items():
        salient = column[column.abs() >= SALIENT].sort_values(key=abs, ascending=False)
        row = {
            "Factor": number,
            "Variance (%)": decimals(100 * found.variance_shares[number - 1], 1),
            "Columns": "; ".join(
                f"{label(name)}{' (reversed)' * (value < 0)}" for name, value in salient.items()
            ),
        }
        others = pd.Series(found.correlations[number - 1], loadings.columns).drop(number)
        if found.rotation == "oblimin" and len(others):
            closest = others.abs().idxmax()
            row["Closest factor"] = f"{closest} ({others[closest]:.2f})"
        rows.append(row)
    adequacy = "" if found.kmo is None else f" The Kaiser-Meyer-Olkin measure is {found.kmo:.2f}."
    yield Listing(
        f"The columns with a loading of {SALIENT} or more, strongest first",
        pd.DataFrame(rows),
        f"The factors leave a typical correlation off by {found.residual:.3f}.{adequacy}",
    )


def _cautions(found: Factors) -> Iterator[str]:
    markers = (np.abs(list(found.loadings.values())) >= SALIENT).sum(axis=0)
    if thin := (np.flatnonzero(markers < FEWEST_MARKERS) + 1).tolist():
        which = f"Factor {thin[0]} rests" if len(thin) == 1 else f"Factors {listed(thin)} rest"
        yield f"{which} on fewer than {FEWEST_MARKERS} columns."
    if whole := [name for name, share in found.communalities.items() if share > HEYWOOD]:
        yield f"The fit explains all of {named(whole, 3)}, a sign of repeated columns or too many factors."
    if found.kmo is not None and found.kmo < LEAST_KMO:
        yield f"These correlations suit factors poorly (Kaiser-Meyer-Olkin {found.kmo:.2f})."
    if not found.converged:
        yield "The fit did not settle, so do not rely on the loadings."


def _scree(found: Factors) -> Chart:
    shown = min(max(2 * found.suggested, 12), len(found.eigenvalues))
    line = {"x": list(range(1, shown + 1)), "mode": "lines+markers"}
    grey = {"mode": "lines", "line": {"color": GREY, "dash": "dot"}}
    stand = f"{counted(found.suggested, 'factor')} {'stands' if found.suggested == 1 else 'stand'}"
    return Chart(
        f"{stand if found.suggested else 'No factor stands'} above chance",
        [
            line | {"y": np.round(found.eigenvalues[:shown], 3), "name": "These columns"},
            line | grey | {"y": np.round(found.chance[:shown], 3), "name": "Shuffled (95th percentile)"},
        ],
        "Factor",
        "Eigenvalue (columns' worth)",
        {"height": 340, "xaxis": {"dtick": 1 + shown // 25}, "yaxis": {"rangemode": "tozero"}},
        "Parallel analysis. A factor is a hidden trait that would explain why some columns go together.",
    )


def _loadings(found: Factors, loadings: pd.DataFrame) -> Chart:
    sizes = loadings.abs()
    keys = pd.DataFrame({"factor": sizes.idxmax(axis="columns"), "size": -sizes.max(axis="columns")})
    ordered = loadings.loc[keys.sort_values(["factor", "size"]).index].round(2)
    tied = int((keys["size"] <= -SALIENT).sum())
    names, numbers = list(ordered.index), [str(number) for number in ordered]
    trace = heat_map(ordered.to_numpy().tolist(), numbers, names, zmin=-1, zmax=1, hoverinfo="x+y+z", ygap=1)
    if found.count <= 16:
        trace |= {
            "text": ordered.map(lambda x: f"{x:.2f}" * (abs(x) >= SALIENT)).to_numpy(),
            "texttemplate": "%{text}",
        }
    rotated = (
        "unrotated" if found.rotation == "none" or found.count == 1 else f"after {found.rotation} rotation"
    )
    return Chart(
        f"{tied} of the {len(names)} columns load on a factor",
        [trace],
        "Factor",
        "",
        one_row_each(names) | {"xaxis": {"type": "category", "showgrid": False}},
        f"Loadings by minimum residuals, {rotated}. Blue columns rise with the factor, and orange ones fall.",
        ordered.add_prefix("Factor ").reset_index(names="Column"),
        least_width=min(170 + 32 * found.count, 800),
    )
