"""The report's evidence on whether the clusters are real, and on how many there are."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.result import STABLE, UNSTABLE, ClusterResult
from civicflow.analysis.cluster.section.style import noun, on_sample, title_of
from civicflow.analysis.cluster.section.tree import split_tests
from civicflow.report.blocks import GREY, INK, Block, Chart, Choice, Heading, Listing, Paragraph
from civicflow.report.drawing import WHOLE_NUMBERS, marker, vote_bars
from civicflow.words import counted, decimals, listed

CLUSTERS_AXIS = "Number of clusters, k"
SMALL = {"height": 280, "xaxis": WHOLE_NUMBERS}


def evidence(result: ClusterResult) -> Iterator[Block]:
    """Show the test of each split, and how well each cluster holds."""
    yield Heading("Are the groups real?")
    yield Paragraph(
        "Any table can be cut into parts, even one that has no groups. Real groups have few rows between "
        "them, and come back in other samples of the rows. Each split is held to both."
    )
    yield from split_tests(result)
    rows = [
        (
            one.number,
            one.size,
            decimals(one.separation, 1),
            decimals(one.silhouette),
            decimals(one.stability),
            one.stable,
        )
        for one in result.clusters
    ]
    headers = [noun(result).capitalize(), "Rows", "Separation", "Silhouette", "Stability", "Rating"]
    yield Listing(
        f"How well each {noun(result)} holds",
        pd.DataFrame(rows, columns=headers),
        "Separation is from the nearest other one, in standard deviations. Stability is the mean overlap "
        f"(Jaccard) with its best match in bootstrap resamples: {STABLE} and up is stable, and under "
        f"{UNSTABLE} is not. A cut through one long cloud can be stable too, so stability is not enough.",
    )


def how_many(result: ClusterResult) -> Iterator[Block]:
    """Show the number of clusters by each rule, with the curves behind them."""
    choices, own = result.choices, result.choices["separation"]
    rules = {
        "elbow": "the elbow",
        "silhouette": "the silhouette",
        "gap": "the gap statistic",
        "vote": "the vote",
    }
    picks = listed(f"{choices[key]} by {rule}" for key, rule in rules.items() if choices[key])
    yield Heading("How many?")
    yield Paragraph(
        (
            f"The gaps between rows point to {own} clusters. "
            if own != 1
            else "At no k is there a gap that chance could not explain. "
        )
        + f"The usual rules give {picks}. "
        "Only the gap statistic can answer 1; the others name a number even where there are no groups."
    )
    yield _errors(result)
    yield _silhouettes(result)
    yield _gap(result)
    yield from _vote(result)
    rows = [
        (
            k,
            ", ".join(f"{size:,}" for size in split.sizes),
            split.inertia,
            split.pca_error,
            decimals(split.silhouette, 4),
            decimals(split.separation, 1),
        )
        for k, split in result.kmeans.items()
    ]
    headers = [
        "k",
        "Sizes",
        "k-means error",
        "PCA error, k − 1 components",
        silhouette_name(result),
        "Separation",
    ]
    caption = "Separation is that of the two nearest clusters, and blank if one is too small to be a group."
    table = pd.DataFrame(rows, columns=headers).dropna(axis="columns", how="all")
    yield Listing(
        "k-means at every k that was tried",
        table,
        caption * ("Separation" in table) + without_extremes(result),
    )


def silhouette_diagrams(result: ClusterResult) -> Iterator[Block]:
    """Draw a silhouette diagram for each k, for the reader to choose among."""
    charts = {
        str(k): _diagram(result, k) for k, split in result.kmeans.items() if split.silhouette is not None
    }
    if str(result.k) in charts:
        yield Choice(CLUSTERS_AXIS, charts, str(result.k))


def _diagram(result: ClusterResult, k: int) -> Chart:
    split, name = result.kmeans[k], silhouette_name(result)
    bands = list(zip(range(1, k + 1), split.sizes, split.silhouette_curves, strict=True))
    average = split.silhouette
    if k == result.k:  # The reported clusters need not be those of k-means, nor have its numbers.
        scored = result.table.dropna(subset="silhouette")
        average, steps = scored["silhouette"].mean(), max(map(len, split.silhouette_curves))
        bands = [
            (
                number,
                len(own),
                np.quantile(own, np.linspace(1, 0, min(len(own), steps)), method="nearest").round(3).tolist(),
            )
            for number, own in scored.groupby("cluster")["silhouette"]
        ]
    traces, rows, middles, top, space = [], [], [], 0.0, 0.02 * sum(size for _, size, _ in bands)
    for number, size, curve in bands:
        edges = np.linspace(top, top + size, len(curve) + 1).round(1)
        fill = {"fill": "toself", "fillcolor": marker(number)["color"], "line": {"width": 0}, "mode": "lines"}
        outline = {"x": [0, *np.repeat(curve, 2).tolist(), 0], "y": np.repeat(edges, 2)}
        traces.append({"name": title_of(result, number), **outline, **fill})
        rows += [(number, value) for value in curve]
        middles.append(top + size / 2)
        top += size + space
    mean = {
        "x": [average] * 2,
        "y": [0, top],
        "mode": "lines",
        "line": {"color": INK, "dash": "dot"},
    }
    down = {
        "tickvals": middles,
        "ticktext": [str(number) for number, _, _ in bands],
        "autorange": "reversed",
        "showgrid": False,
    }
    return Chart(
        f"With k = {k}, the mean {name.lower()} is {average:.2f}",
        [*traces, mean | {"hoverinfo": "skip"}],
        name,
        f"Rows, by {noun(result)}",
        {"showlegend": False, "xaxis": {"range": [None, 1]}, "yaxis": down | {"zeroline": False}},
        "A silhouette diagram. Each band is as tall as its rows are many, with the surest on top. Rows left "
        "of zero lie nearer to another one. The dotted line is the mean.",
        pd.DataFrame(rows, columns=[noun(result).capitalize(), f"{name}, at evenly spaced ranks"]),
    )


def silhouette_name(result: ClusterResult) -> str:
    return "Squared silhouette" if result.silhouette_distance == "squared" else "Silhouette"


def without_extremes(result: ClusterResult) -> str:
    """Return a caption's sentence on the extreme rows, if there are any."""
    extreme = len(result.extreme_rows)
    return f" These figures leave out the {counted(extreme, 'extreme row')}." if extreme else ""


def _errors(result: ClusterResult) -> Chart:
    start = {1: result.total_sum_of_squares}
    traces = [
        _curve(start | {k: split.inertia for k, split in result.kmeans.items()}, name="k-means"),
        _curve(
            start | {k: split.pca_error for k, split in result.kmeans.items()},
            name="PCA with k − 1 components",
            line={"color": GREY, "dash": "dash"},
        ),
    ]
    elbow = result.choices["elbow"]
    return Chart(
        f"The error's curve bends most at k = {elbow}" if elbow else "The error's curve has no elbow",
        traces,
        CLUSTERS_AXIS,
        "Sum of squared errors",
        SMALL | {"height": 320, "yaxis": {"rangemode": "tozero"}},
        "k centres lie in a flat space of k − 1 dimensions, so k-means never fits better than that PCA does.",
    )


def _silhouettes(result: ClusterResult) -> Chart:
    name = silhouette_name(result)
    return Chart(
        f"The {name.lower()} is highest at k = {result.choices['silhouette']}",
        [_curve({k: split.silhouette for k, split in result.kmeans.items()})],
        CLUSTERS_AXIS,
        f"Mean {name.lower()}",
        SMALL | {"yaxis": {"rangemode": "tozero"}},
        "It nears 1 when rows are much closer to their own cluster than to the next. Cutting off an outlier "
        "also scores well.",
    )


def _gap(result: ClusterResult) -> Chart:
    gap = result.gap
    return Chart(
        f"The gap statistic picks k = {gap.k}" + (", which means no groups" if gap.k == 1 else ""),
        [_curve(dict(zip(gap.ks, gap.gap, strict=True)), error_y={"array": gap.error, "thickness": 1})],
        CLUSTERS_AXIS,
        "Gap statistic",
        SMALL,
        "How much better k-means fits this table than evenly spread points. It picks the first k that the "
        "next does not beat by a standard error. A skewed table can lead it to see groups."
        + on_sample(result, gap.rows),
        pd.DataFrame({CLUSTERS_AXIS: gap.ks, "Gap statistic": gap.gap, "Standard error": gap.error}),
    )


def _vote(result: ClusterResult) -> Iterator[Block]:
    vote = result.vote
    if vote.k:
        voters = {k: [ballot.index for ballot in vote.ballots if ballot.k == k] for k in vote.tally}
        bars = vote_bars(vote.tally, vote.k, [", ".join(names) for names in voters.values()])
        silent = [ballot.index for ballot in vote.ballots if ballot.k is None]
        abstaining = f" Undefined on this table, and so abstaining: {listed(silent, len(silent))}."
        yield Chart(
            f"{vote.tally[vote.k]} of {sum(vote.tally.values())} indices vote for k = {vote.k}",
            [bars],
            CLUSTERS_AXIS,
            "Votes",
            SMALL,
            f"For {vote.k}: {listed(voters[vote.k], len(vote.ballots))}."
            + abstaining * bool(silent)
            + on_sample(result, vote.rows),
        )
    if all(len(curve) > 2 for curve in vote.graphs.values()):
        (left, first), (right, second) = vote.graphs.items()
        side = {
            "title": {"text": right, "font": {"size": 13}},
            "overlaying": "y",
            "side": "right",
            "tickmode": "auto",
            "showgrid": False,
            "automargin": True,
        }
        yield Chart(
            "Two more indices are read by eye, for a knee",
            [_curve(first, name=left), _curve(second, name=right, yaxis="y2", line={"dash": "dash"})],
            CLUSTERS_AXIS,
            left,
            SMALL | {"height": 320, "yaxis2": side},
            "They do not vote.",
            pd.DataFrame(vote.graphs).reset_index(names=CLUSTERS_AXIS),
        )


def _curve(values: Mapping[int, float | None], **more: Any) -> dict[str, Any]:
    return {"x": list(values), "y": list(values.values()), "mode": "lines+markers", **more}
