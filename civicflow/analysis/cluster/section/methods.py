"""The report's comparison of methods, and its account of the columns that they were given."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

import pandas as pd

from civicflow.analysis.cluster.phrases import figure
from civicflow.analysis.cluster.result import ClusterResult, ColumnScale, Compared, Dendrogram
from civicflow.analysis.cluster.section.choice import without_extremes
from civicflow.analysis.cluster.section.style import NO_BREAK, column_of, on_sample
from civicflow.report.blocks import COLOURS, GREY, Block, Bullets, Chart, Heading, Listing
from civicflow.report.drawing import CUT_LINE, WHOLE_NUMBERS, grid_layout, heat_map
from civicflow.words import counted, decimals, listed

MOST_COMPONENTS_DRAWN = 25
LOADINGS_LISTED = 3
NOISE_NAMED = 5


def comparison(result: ClusterResult) -> Iterator[Block]:
    """Show each method's clusters, and how far the methods agree."""
    if not result.methods:
        return
    yield Heading("Do other methods agree?")
    yield Listing(
        "Each method's clusters",
        pd.DataFrame([_row(method, result) for method in result.methods.values()]),
        "Agreement with the reported clusters is the adjusted Rand index: 1 for the same groups, 0 for "
        f"chance. In it and in silhouettes, noise counts as one more cluster.{without_extremes(result)}"
        + " A method that saw a sample placed the other rows afterwards."
        * any(one.fitted_rows < result.fitted_rows for one in result.methods.values()),
    )
    settled = {name: method for name, method in result.methods.items() if method.converged}
    if len(settled) > 2:
        yield _agreements(settled)


def details(result: ClusterResult) -> Iterator[Block]:
    """Show the parts of the comparison that name rows or single distances, and so are not published."""
    remarks = [f"{method.title}: {method.note}" for method in result.methods.values() if method.note]
    remarks += [
        f"{method.title} leaves as noise: {'; '.join(method.noise_rows[:NOISE_NAMED])}"
        + (f"; and {method.noise - NOISE_NAMED:,} more." if method.noise > NOISE_NAMED else ".")
        for method in result.methods.values()
        if method.noise and method.sizes
    ]
    if remarks:
        yield Bullets(remarks)
    yield from (_neighbours(method) for method in result.methods.values() if method.neighbour_distances)
    if result.dendrogram:
        yield _dendrogram(result, result.dendrogram)


def components(result: ClusterResult, filled_before: Mapping[str, int | None]) -> Iterator[Block]:
    """Show the components and each column's scale. `filled_before` counts what earlier steps filled."""
    yield Heading("The columns and their components")
    yield _scree(result)

    def gaps(column: str) -> str:
        own = result.gaps_filled.get(column, 0)
        if column not in filled_before:  # A step that renames or computes columns leaves no count behind.
            return f"{own:,}" + " by this analysis" * bool(filled_before)
        before = filled_before[column]
        return "some, in an earlier step" if before is None else f"{before + own:,}"

    shown = range(min(result.pca.components, LOADINGS_LISTED))
    rows = [
        {
            "Column": result.label(name),
            "Scale": "log(1 + x), " * (name in result.log1p)
            + ("a category's value" if name in result.levels else _scale_in_words(scale)),
            "Gaps filled" + " by this analysis" * (not filled_before): gaps(column_of(result, name)),
        }
        | {f"Component {n + 1}": decimals(result.pca.loadings[name][n]) for n in shown}
        for name, scale in result.scales.items()
    ]
    yield Listing("How each column was used, and its loadings", pd.DataFrame(rows))


def set_aside(result: ClusterResult) -> Iterator[Block]:
    """List what was done to the table, and the columns and rows that had no part in the clusters."""
    if result.notes:
        yield Heading("What was done to the table")
        yield Bullets(result.notes)
    if result.left_out:
        yield Listing("Columns left out", pd.DataFrame(result.left_out.items(), columns=["Column", "Why"]))
    if result.extreme_rows:
        yield Listing(
            "Extreme rows",
            pd.DataFrame(
                [(row, result.label(name)) for row, name in result.extreme_rows],
                columns=[result.id or "Row", "Most extreme in"],
            ),
            "Check these against the source before you use them: they may be slips in typing. If they are a "
            "small group of their own, the option scale = standard lets them form a cluster.",
        )


def _row(method: Compared, result: ClusterResult) -> dict[str, object]:
    sizes = listed((f"{size:,}" for size in method.sizes), 6) or "none"
    settings = [
        f"{name}{NO_BREAK}={NO_BREAK}{value if isinstance(value, str) else figure(value)}"
        for name, value in method.parameters.items()
    ]
    if method.fitted_rows < result.fitted_rows:
        settings.append(f"sample of {method.fitted_rows:,}")
    row = {
        "Method": method.title,
        "Settings": ", ".join(settings),
        "Sizes": sizes + (f"; {method.noise:,} noise" if method.noise else "")
        if method.converged
        else "did not converge",
        "Silhouette": decimals(method.silhouette, 4),
        "Squared silhouette": decimals(method.squared_silhouette, 4),
        "Agreement": decimals(method.agreement.get("clusters")),
    }
    return {
        name: cell
        for name, cell in row.items()
        if name != "Silhouette" or result.silhouette_distance != "squared"
    }


def _agreements(methods: dict[str, Compared]) -> Chart:
    titles = [method.title for method in methods.values()]
    cells = [[decimals(method.agreement[other]) for other in methods] for method in methods.values()]
    others = [method for name, method in methods.items() if name != "kmeans"]
    closest = max(others, key=lambda method: method.agreement["kmeans"])
    return Chart(
        f"{closest.title} comes closest to k-means, with an agreement of {closest.agreement['kmeans']:.2f}",
        [heat_map(cells, titles, titles, zmin=-1, zmax=1, texttemplate="%{z:.2f}", hoverinfo="x+y+z")],
        "",
        "",
        grid_layout(len(titles) + 3),
        "Where groups are real, methods that work in different ways tend to find the same ones.",
        pd.DataFrame(cells, titles, [f"Agreement with {title}" for title in titles]).reset_index(
            names="Method"
        ),
        least_width=150 + 56 * len(titles),
    )


def _neighbours(method: Compared) -> Chart:
    distances, eps = method.neighbour_distances, float(method.parameters["eps"])
    ranks = [round(100 * rank / (len(distances) - 1), 1) for rank in range(len(distances))]
    return Chart(
        f"With eps = {figure(eps)}, {method.title} leaves {counted(method.noise, 'row')} as noise",
        [
            {"x": ranks, "y": distances, "name": "Rows", "mode": "lines"},
            {
                "x": [0, 100],
                "y": [eps, eps],
                "name": "eps",
                "mode": "lines",
                "line": CUT_LINE,
                "hoverinfo": "skip",
            },
        ],
        "Rows, the most crowded first (%)",
        f"Distance that takes in {method.parameters['min_samples']} rows",
        {"height": 320, "yaxis": {"rangemode": "tozero"}},
        "The neighbour-distance curve. A good eps is near its bend. A row above the line is noise, unless "
        "it is within eps of a row below.",
    )


def _dendrogram(result: ClusterResult, tree: Dendrogram) -> Chart:
    method = result.methods[tree.method]
    # One line with breaks draws faster than a line for each link. The leaves run down, so names are level.
    places = [place for x, _ in tree.links for place in (*x, None)]
    heights = [height for _, y in tree.links for height in (*y, None)]
    traces = [{"x": heights, "y": places, "mode": "lines", "line": {"width": 1.5}, "hoverinfo": "x"}]
    end = 10 * len(tree.leaves)
    if tree.cut is not None:
        traces.append(
            {"x": [tree.cut] * 2, "y": [0, end], "mode": "lines", "line": CUT_LINE, "hoverinfo": "x"}
        )
    leaves = {
        "tickvals": list(range(5, end, 10)),
        "ticktext": tree.leaves,
        "range": [end, 0],
        "showgrid": False,
    }
    return Chart(
        f"{method.title}'s tree, cut into {len(method.sizes)} clusters",
        traces,
        "Distance at which branches join",
        "",
        {
            "height": 90 + 16 * len(tree.leaves),
            "showlegend": False,
            "xaxis": {"range": [0, 1.03 * max(y for _, ys in tree.links for y in ys)]},
            "yaxis": leaves | {"zeroline": False, "ticklabelstandoff": 4, "tickfont": {"size": 11}},
        },
        "Similar rows join first, on the left."
        + (" The dashed line is the cut." if tree.cut is not None else "")
        + on_sample(result, method.fitted_rows),
        _joins(tree),
    )


def _joins(tree: Dendrogram) -> pd.DataFrame:
    """List what each link of the tree joins. A link is drawn after those below it."""
    names = {(5.0 + 10 * place, 0.0): leaf for place, leaf in enumerate(tree.leaves)}
    rows = []
    for number, (x, y) in enumerate(tree.links, 1):
        rows.append((f"Branch {number}", names[x[0], y[0]], names[x[3], y[3]], y[1]))
        names[(x[0] + x[3]) / 2, y[1]] = f"Branch {number}"
    return pd.DataFrame(rows, columns=["Branch", "Joins", "With", "Distance at which they join"])


def _scree(result: ClusterResult) -> Chart:
    shares = [100 * share for share in result.pca.explained_variance_ratio[:MOST_COMPONENTS_DRAWN]]
    numbers, kept = list(range(1, len(shares) + 1)), result.pca.components
    bars = {"color": [COLOURS[0] if number <= kept else GREY for number in numbers]}
    traces: list[dict[str, Any]] = [
        {"type": "bar", "x": numbers, "y": shares, "name": "Each", "marker": bars},
        {"x": numbers, "y": list(accumulate(shares)), "name": "Running total", "line": {"color": COLOURS[1]}},
    ]
    named = kept if kept < len(result.pca.variance) else min(3, max(kept - 1, 1))
    first = "The first component holds" if named == 1 else f"The first {named} components hold"
    return Chart(
        f"{first} {sum(result.pca.explained_variance_ratio[:named]):.1%} of the variance",
        traces,
        "Principal component",
        "Share of the variance (%)",
        {"height": 320, "xaxis": WHOLE_NUMBERS, "yaxis": {"range": [0, 104]}},
        f"The clusters use {kept} of the {len(result.pca.variance)} components.",
    )


def _scale_in_words(scale: ColumnScale) -> str:
    if scale.same_share:
        words = f"less weight, as {scale.same_share:.0%} of its values are the same"
    elif scale.peaks > 1:
        words = f"by the spread within its {scale.peaks} peaks"
    else:
        words = "as it is" if scale.unit == 1 else "standardised"
    return f"logarithm, {words}" if scale.logarithm_from else words
