"""Shows the correlations, the maps that are drawn from them, and how well those fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.relate.result import RelateResult
from civicflow.analysis.relate.section.style import name_axis, named, one_row_each
from civicflow.report.blocks import COLOURS, GREY, Block, Chart, Heading, Listing, Paragraph
from civicflow.report.drawing import WHOLE_NUMBERS, fitted_frame, heat_map, marker, short
from civicflow.report.wording import label
from civicflow.words import counted, decimals, share

DISSIMILARITY = "Dissimilarity (1 − correlation)"
PLOT = (780, 580)
"""These are the flat map's width and height, in pixels."""
MOST_NAMED_IN_SPACE = 40
MOST_IN_SQUARE = 60
MOST_MISFITS = 40
ITEMS_PER_DIMENSION = 4
"""With no more columns than this, low stress comes cheap (Kruskal and Wish 1978)."""


def correlations(result: RelateResult) -> Iterator[Block]:
    """Draw the correlation matrix, and list the strongest pairs."""
    yield Heading("Which columns go together?")
    names, cells = result.tree.order, result.correlations.to_numpy().round(3)
    np.fill_diagonal(cells, np.nan)
    reach, top = max(np.nanmax(np.abs(cells)), 0.5), result.pairs[0]
    trace = heat_map(cells, names, names, zmin=-reach, zmax=reach, showscale=True, xgap=0, ygap=0) | {
        "colorbar": {"thickness": 12, "lenmode": "pixels", "len": 160, "outlinewidth": 0},
        "hovertemplate": "%{y}<br>%{x}<br>%{z:.2f}<extra></extra>",
        "hoverongaps": False,
        "texttemplate": "%{z:.2f}" if len(names) <= 14 else "",
    }
    layout: dict[str, Any] = one_row_each(names) | {
        "xaxis": name_axis(names, tickangle=-60, showticklabels=len(names) <= MOST_IN_SQUARE)
    }
    layout["height"] += 110 * (len(names) <= MOST_IN_SQUARE)
    way = "go together" if top.correlation > 0 else "run opposite to each other"
    yield Chart(
        f"{named([top.first, top.second])} {way} most ({top.correlation:.2f})"
        if top.beyond_chance
        else "No pair is more related than chance could make it",
        [trace],
        "",
        "",
        layout,
        f"{result.correlation.title()} correlations, with similar columns side by side, in one order down "
        "and across. Blue pairs rise together; in orange pairs, one falls as the other rises.",
        result.correlations.round(3).reset_index(names="Column", allow_duplicates=True),
        least_width=min(200 + 16 * len(names), 800),
    )
    rows = [
        {
            "Pair of columns": named([pair.first, pair.second]),
            "Correlation": decimals(pair.correlation),
            "95% interval": "{:.2f} to {:.2f}".format(*pair.interval),
            **(
                {"Over the imputations": "{:.2f} to {:.2f}".format(*pair.range)} if result.imputations else {}
            ),
            "Rows with both": pair.rows,
            "Beyond chance": pair.beyond_chance,
        }
        for pair in result.pairs
    ]
    yield Listing(
        "The strongest pairs",
        pd.DataFrame(rows),
        "Beyond chance allows for the number of pairs looked at. A correlation does not show a cause."
        + " Intervals allow for the weights, but not for strata or clusters." * bool(result.weight),
    )


def maps(result: RelateResult) -> Iterator[Block]:
    """Draw the map of the columns in two and in three dimensions."""
    if len(result.columns) < 3:
        return
    yield Heading("The map of the columns")
    yield Paragraph(_stress_in_words(result))
    yield _flat(result)
    if len(result.columns) > 3:
        yield _in_space(result)


def _stress_in_words(result: RelateResult) -> str:
    dimensions, drawn = result.dimensions, result.maps
    chosen = drawn.kept[dimensions]
    sentence = f"A map in {counted(dimensions, 'dimension')} has a stress of {result.stress[dimensions]:.1%}"
    if chosen.collapsed:
        return (
            f"{sentence}, but only because groups of columns shrink to points. "
            f"A metric map, which keeps them apart, has {drawn.methods['metric'][dimensions]:.1%}."
        )
    if len(result.columns) <= ITEMS_PER_DIMENSION * dimensions:
        return f"{sentence}, which says little: so few columns fit almost any map."
    sentence += f", which is {chosen.rating}; shuffled correlations give {drawn.chance[dimensions]:.1%}."
    if dimensions > 2:
        sentence += f" The flat map has {result.stress[2]:.1%} ({drawn.kept[2].rating})."
    if dimensions != drawn.suggested_dimensions:
        sentence += f" The stress suggests {counted(drawn.suggested_dimensions, 'dimension')}."
    return sentence


def fit(result: RelateResult) -> Iterator[Block]:
    """Show how faithfully the map keeps the correlations."""
    if len(result.columns) < 3:
        return
    yield Heading("How faithful is the map?")
    yield from (chart(result) for chart in (_stress, _misfits, _shepard, _density))
    rows = [
        {"Scaling": method.capitalize()}
        | {counted(d, "dimension"): decimals(s, 4) for d, s in stress.items()}
        for method, stress in result.maps.methods.items()
    ]
    yield Listing(
        "Stress by kind of scaling",
        pd.DataFrame(rows),
        f"The maps are {result.maps.method}, each the best of {counted(result.maps.starts, 'start')}. "
        "Ordinal scaling need keep only the order of the dissimilarities, so its stress is the lowest.",
    )


def _drawn(result: RelateResult, dimensions: int) -> list[list[float]]:
    kept = result.maps.kept[dimensions]
    return kept.metric_coordinates if kept.collapsed else kept.coordinates


def _by_group(result: RelateResult, dimensions: int) -> Iterator[dict[str, Any]]:
    points = pd.DataFrame(_drawn(result, dimensions), result.columns, list("xyz"[:dimensions]))
    for number, members in enumerate(result.groups.kmeans if result.groups else [], 1):
        yield {
            **points.loc[members].round(4).to_dict("list"),
            "name": f"Group {number}",
            "mode": "markers",
            "hovertext": list(map(label, members)),
            "hoverinfo": "text+name",
            "marker": marker(number) | {"size": 11, "line": {"width": 0.5, "color": GREY}},
        }


def _places(result: RelateResult, dimensions: int) -> pd.DataFrame:
    axes = [f"Dimension {n + 1}" for n in range(dimensions)]
    places = pd.DataFrame(_drawn(result, dimensions), columns=axes).round(4)
    return pd.concat(
        [pd.DataFrame({"Column": result.columns, "Group": result.table["group"]}), places], axis=1
    )


def _map_title(result: RelateResult, dimensions: int) -> str:
    drawn, where = (
        result.maps.kept[dimensions],
        "In two dimensions" if dimensions == 2 else "In three dimensions",
    )
    if not result.factors.suggested:
        return f"{where}, the columns lie as chance might place them"
    if drawn.collapsed:
        stress = result.maps.methods["metric"][dimensions]
        return f"{where}, the columns fall into tight groups (metric map, stress {stress:.1%})"
    return f"{where}, the fit is {drawn.rating} (stress {result.stress[dimensions]:.1%})"


def _flat(result: RelateResult) -> Chart:
    points = np.array(_drawn(result, 2))
    layout, width = fitted_frame(points, [short(label(name)) for name in result.columns], PLOT)
    caption = "Columns that go together lie close. Only the distances mean anything: the axes do not."
    if result.dimensions != 2:
        caption += (
            f" The groups were found in {counted(result.dimensions, 'dimension')}, so they may overlap here."
        )
    if unnamed := len(points) - len(layout["annotations"]):
        caption += f" There is no room for {counted(unnamed, 'name')}: point at a mark to see its own."
    for axis in ("xaxis", "yaxis"):
        layout[axis] |= {"zeroline": False, "showline": True, "linecolor": GREY}
    traces = list(_by_group(result, 2))
    return Chart(
        _map_title(result, 2),
        traces,
        "Dimension 1",
        "Dimension 2",
        layout,
        caption,
        _places(result, 2),
        width,
    )


def _in_space(result: RelateResult) -> Chart:
    traces = list(_by_group(result, 3))
    for trace in traces:
        trace |= {"type": "scatter3d", "marker": trace["marker"] | {"size": 4, "symbol": "circle"}}
    # Annotations, since the text of a 3-D trace would show an escaped & or < as it is.
    look = {"showarrow": False, "yshift": 11, "font": {"size": 11}}
    names = [
        {**dict(zip("xyz", point, strict=True)), "text": short(label(name)), **look}
        for name, point in zip(result.columns, _drawn(result, 3), strict=True)
        if len(result.columns) <= MOST_NAMED_IN_SPACE
    ]
    scene = {
        f"{axis}axis": {"title": {"text": f"Dimension {n}"}, "showticklabels": False}
        for n, axis in enumerate("xyz", 1)
    }
    view = {"aspectmode": "data", "camera": {"eye": {"x": 0.9, "y": -1.45, "z": 0.9}, "center": {"z": -0.2}}}
    layout = {
        "height": 720,
        "scene": scene | view | {"annotations": names},
        "margin": {"l": 0, "r": 0, "t": 64, "b": 0},
    }
    return Chart(
        _map_title(result, 3),
        traces,
        "",
        "",
        layout,
        "Point at a mark for its name.",
        _places(result, 3),
        least_width=640,
    )


def _stress(result: RelateResult) -> Chart:
    def line(stress: dict[int, float], name: str, **style: str) -> dict[str, Any]:
        return {
            "x": list(stress),
            "y": [round(100 * s, 2) for s in stress.values()],
            "name": name,
            "line": style,
        }

    suggested = result.maps.suggested_dimensions
    return Chart(
        f"Beyond {counted(suggested, 'dimension')}, one more lowers the stress by under 5 points"
        if suggested < max(result.stress)
        else f"The stress is still falling at {suggested} dimensions",
        [line(result.stress, "These columns"), line(result.maps.chance, "Shuffled", color=GREY, dash="dot")],
        "Dimensions",
        "Stress-1 (%)",
        {"height": 340, "xaxis": WHOLE_NUMBERS, "yaxis": {"rangemode": "tozero"}},
        "Stress is how badly the map fits. Kruskal rates 20% poor, 10% fair and "
        "5% good, but it rises with the number of columns, so compare it with the shuffled line.",
    )


def _misfits(result: RelateResult) -> Chart:
    shares = pd.Series(result.maps.kept[result.dimensions].stress_shares, result.columns).round(2)
    worst = shares.nlargest(MOST_MISFITS)
    names = list(worst.index)
    return Chart(
        f"The map places {named(names[:2])} least well" if worst.iloc[0] else "The map fits every column",
        [{"type": "bar", "orientation": "h", "x": worst.to_numpy(), "y": names}],
        f"Share of the stress in {counted(result.dimensions, 'dimension')} (%)",
        "",
        one_row_each(names),
        f"An even share is {100 / len(shares):.1f}%."
        + (f" These are the worst {len(names)} of {len(shares)}." if len(names) < len(shares) else ""),
        pd.DataFrame({"Column": names, "Share of the stress (%)": worst.to_numpy()}),
    )


def _shepard(result: RelateResult) -> Chart:
    pairs = result.maps.shepard
    x, distances, fitted = np.round([pairs.dissimilarities, pairs.distances, pairs.disparities], 4)
    dots = {"size": 5, "opacity": 0.45}
    return Chart(
        f"Distances on the map are typically off by {share(result.stress[result.dimensions])}",
        [
            {"x": x, "y": distances, "mode": "markers", "marker": dots, "name": "Pair of columns"},
            {
                "x": x,
                "y": fitted,
                "mode": "lines",
                "line": {"color": COLOURS[5]},
                "name": "Where it should be",
            },
        ],
        DISSIMILARITY,
        f"Distance in {counted(result.dimensions, 'dimension')}",
        caption="A Shepard diagram. On a faithful map, the dots keep close to the line.",
    )


def _density(result: RelateResult) -> Chart:
    density, between = result.maps.density, 1 - result.correlations.to_numpy()
    low, high = np.quantile(between[np.triu_indices(len(between), 1)], [0.25, 0.75])
    area = {"x": np.round(density.at, 3), "mode": "lines", "fill": "tozeroy", "line": {"shape": "hvh"}}
    return Chart(
        f"Half of all pairs have a dissimilarity between {low:.2f} and {high:.2f}",
        [
            area | {"y": np.round(density.dissimilarities, 3), "name": "In the table"},
            area | {"y": np.round(density.distances, 3), "name": "On the map, at the same scale"},
        ],
        DISSIMILARITY,
        "Density of pairs",
        {"height": 320},
        "Unrelated columns are 1 apart. Where most are near that, a map makes much of small differences.",
    )
