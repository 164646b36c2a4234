"""The tree of groups in a report: a picture, and a line for each split."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.phrases import traits_in_words
from civicflow.analysis.cluster.result import Branch, ClusterResult
from civicflow.analysis.cluster.section.findings import children, clusters_in_words, sides_in_words
from civicflow.report.blocks import GREY, INK, Block, Chart, Heading, Listing
from civicflow.report.drawing import marker
from civicflow.report.publication import LEAST_GROUP
from civicflow.words import counted, decimals

LINES = {
    "clear": ("A clear split", {"color": INK, "width": 2.5}),
    "weak": ("A weak split", {"color": GREY, "width": 2, "dash": "dot"}),
}
METHODS = {"kmeans": "k-means", "mixture": "Gaussian mixture", "ward": "Ward linkage"}
LEVEL_WIDTH, LABEL_WIDTH = 80, 130
"""In pixels: the least room for each level of the tree, and for the names at its ends."""


def tree(result: ClusterResult, *, public: bool = False) -> Iterator[Block]:
    """Draw the tree, if there are groups, and say what each split turns on."""
    if result.verdict == "none":
        return
    yield Heading("Groups within groups")
    yield _picture(result)
    rows = []
    for branch in result.tree:
        for one in children(result, branch):
            told = not public or min(one.size, branch.size - one.size) >= LEAST_GROUP
            apart = traits_in_words(one.traits, result.levels, figures=not public)
            apart = apart if told else "too few rows"
            rows.append((_name(result, branch), _grade(branch), _name(result, one), one.size, apart))
    yield Listing(
        "What each split turns on",
        pd.DataFrame(rows, columns=["Split of", "Verdict", "Into", "Rows", "Against the rest of that split"]),
    )


def split_tests(result: ClusterResult) -> Iterator[Block]:
    """Tabulate the test of each split."""
    rows = [
        (
            sides_in_words(result, branch) or f"Within {_name(result, branch)}",
            _grade(branch),
            METHODS[branch.split.method],
            decimals(test.separation, 1),
            decimals(test.by_chance, 1),
            f"{test.matches} of {test.tables}",
            decimals(test.p),
        )
        for branch in result.tree
        if branch.split and (test := branch.split.test)
    ]
    if rows:
        headers = ["Split", "Verdict", "Proposed by", "Separation", "With no groups", "Matched in", "p"]
        yield Listing(
            "The test of each split",
            pd.DataFrame(rows, columns=headers),
            "Separation is in standard deviations, and a clear split needs 4. Generated tables with no "
            "groups were split in the same way. The table gives their usual separation, and how many of them "
            "had as strong a gap.",
        )


def _picture(result: ClusterResult) -> Chart:
    leaves = [one for one in result.tree if len(one.clusters) == 1]
    lines = {one.clusters[0]: line for line, one in enumerate(leaves)}
    depths = {one.path: len(one.path.split(".")) if one.path else 0 for one in result.tree}
    last = max(depths.values())

    def place(branch: Branch) -> tuple[float, float]:
        if below := children(result, branch):
            return depths[branch.path], float(np.mean([place(below[end])[1] for end in (0, -1)]))
        return last, lines[branch.clusters[0]]

    traces: list[dict[str, Any]] = []
    for grade, (name, line) in LINES.items():
        corners: list[tuple[float | None, float | None]] = []
        for branch in (one for one in result.tree if one.split and one.split.grade == grade):
            x, y = place(branch)
            for end, level in map(place, children(result, branch)):
                corners += [(x, y), (x, level), (end, level), (None, None)]
        if corners:
            across, down = zip(*corners, strict=True)
            traces.append(
                {"name": name, "x": across, "y": down, "mode": "lines", "line": line, "hoverinfo": "skip"}
            )
    names = []
    for branch in result.tree:
        (x, y), leaf = place(branch), branch in leaves
        look = marker(branch.clusters[0]) | {"size": 15} if leaf else {"color": INK, "size": 8}
        dot = {"x": [x], "y": [y], "mode": "markers", "marker": look, "showlegend": False}
        traces.append(dot | {"hovertext": [_name(result, branch)], "hoverinfo": "text"})
        if leaf:
            text = {"text": f"{_name(result, branch)}: {branch.size:,}", "xanchor": "left", "xshift": 11}
        else:
            text = {
                "text": f"{branch.size:,}",
                "xanchor": "right",
                "xshift": -5,
                "yshift": 11 * bool(branch.path),
            }
        names.append({"x": x, "y": y, "showarrow": False} | text)
    hidden = {"visible": False, "fixedrange": True}
    first = len(children(result, result.tree[0]))
    title = f"The rows split into {first}" + (f", and further into {result.k}" if result.k > first else "")
    data = [(one.path, _name(result, one), one.size, _grade(one)) for one in result.tree]
    return Chart(
        title if result.k > first else f"{title}, and no further",
        traces,
        "",
        "",
        {
            "height": 70 + 44 * result.k,
            "showlegend": True,
            "annotations": names,
            "margin": {"l": 56, "r": LABEL_WIDTH, "t": 30, "b": 8},
            "xaxis": hidden | {"range": [-0.03 * last, 1.05 * last]},
            "yaxis": hidden | {"range": [result.k - 0.5, -0.5]},
        },
        f"Read it from the left, where all {counted(result.rows, 'row')} start. The figures count rows. "
        "A clear split has few rows between its sides. At a weak one, the sides may blend into each other.",
        pd.DataFrame(data, columns=["Branch", "Holds", "Rows", "Verdict on its split"]),
        LEVEL_WIDTH * last + LABEL_WIDTH,
    )


def _name(result: ClusterResult, branch: Branch) -> str:
    return clusters_in_words(result, branch.clusters) if branch.path else "All rows"


def _grade(branch: Branch) -> str:
    return branch.split.grade + " (close)" * branch.split.close if branch.split else "none"
