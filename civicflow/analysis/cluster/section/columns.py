"""The report's pictures of the clustered columns, in their own units: boxes, distributions and pairs."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section.style import (
    by_difference,
    drawn_rows,
    marks,
    noun,
    on_sample,
    title_of,
)
from civicflow.report.blocks import GREY, Chart
from civicflow.report.drawing import Panels, Ruler, marker, titled
from civicflow.words import listed

MOST_PANELS = 12
MOST_PAIRED = 6
MOST_ROWS_PAIRED = 700
MOST_BINS = 24
PANELS_WIDTH = 600
BOX = {
    "lowerfence": "low",
    "q1": "lower_quartile",
    "median": "median",
    "q3": "upper_quartile",
    "upperfence": "high",
}


def ruler(result: ClusterResult, name: str) -> Ruler:
    """Return the axis of a column, which is logarithmic if its scale is."""
    return Ruler(
        result.heading(name),
        result.sample[name],
        1.0 if name in result.log1p else result.scales[name].logarithm_from,
    )


def boxes(result: ClusterResult) -> Chart:
    """Draw a box plot of each cluster in the most telling columns."""
    names = by_difference(result, numbers=True)[:MOST_PANELS]
    groups = [("All", "All rows", GREY, result.profile)]
    groups += [
        (str(one.number), title_of(result, one.number), marker(one.number)["color"], one.profile)
        for one in result.clusters
    ]
    panels, rows = Panels(len(names), height=70 + 20 * len(groups)), []
    for name in names:
        along, traces = ruler(result, name), []
        for tick, title, colour, profile in groups:
            if name in profile:
                values = {part: getattr(profile[name], field) for part, field in BOX.items()}
                rows.append([along.name, title, *values.values()])
                look = {"marker": {"color": colour}, "line": {"width": 1.5}, "hoverinfo": "name"}
                places = {part: along.place([value]) for part, value in values.items()}
                traces.append({"type": "box", "orientation": "h", "name": title, "y": [tick]} | look | places)
        up = {"type": "category", "autorange": "reversed", "dtick": 1}
        panels.add(traces, along.axis() | {"zeroline": False}, up)
    headers = [
        "Column",
        "Rows",
        "5th percentile",
        "Lower quartile",
        "Median",
        "Upper quartile",
        "95th percentile",
    ]
    return Chart(
        f"The {noun(result)}s lie furthest apart in {result.label(names[0])}"
        + (
            f", and closest in {result.label(names[-1])}"
            if 1 < len(names) == len(result.scales) - len(result.levels)
            else ""
        ),
        panels.traces,
        "",
        "",
        panels.layout,
        "A box holds the middle half of the rows, and its line is the median. Whiskers reach the 5th and "
        f"95th percentiles.{_about(result, names)}",
        pd.DataFrame(rows, columns=headers),
        PANELS_WIDTH * (len(names) > 1),
    )


def histograms(result: ClusterResult) -> pd.DataFrame:
    """Count the drawn rows by column, cluster and bin. The bins are even along the column's axis."""
    numbers, parts = drawn_rows(result)["cluster"].to_numpy(), []
    for name in by_difference(result, numbers=True)[:MOST_PANELS]:
        along = ruler(result, name)
        places = along.place(along.values)
        edges = _edges(places[~np.isnan(places)])
        ends = along.value(edges)
        for one in result.clusters:
            counts = np.histogram(places[numbers == one.number], edges)[0]
            parts += [(name, one.number, *cells) for cells in zip(ends, ends[1:], counts, strict=False)]
    return pd.DataFrame(parts, columns=["column", "cluster", "from", "to", "rows"])


def distributions(result: ClusterResult, bins: pd.DataFrame) -> Chart:
    """Draw the histograms, stacked by cluster."""
    names = list(bins["column"].unique())
    panels, fullest = Panels(len(names)), {}
    for name, cells in bins.groupby("column", sort=False):
        along = ruler(result, name)
        traces = [
            {
                "type": "bar",
                "name": title_of(result, number),
                "x": (along.place(own["from"]) + along.place(own["to"])) / 2,
                "y": own["rows"].to_numpy(),
                "marker": {"color": marker(number)["color"]},
                "hoverinfo": "y+name",
            }
            for number, own in cells.groupby("cluster")
        ]
        panels.add(
            traces,
            {"tickmode": "array" if along.logarithm_from else "auto"} | along.axis(),
            panels.counting("Rows"),
        )
        fullest[name] = cells.groupby("from")["rows"].sum().max() / max(cells["rows"].sum(), 1)
    bunched, spread = (result.label(end(names, key=fullest.__getitem__)) for end in (max, min))
    return Chart(
        f"The rows bunch most in {bunched}, and spread most evenly in {spread}"
        if bunched != spread
        else f"Each {noun(result)} takes its own range of {bunched}",
        panels.traces,
        "",
        "",
        panels.layout | {"barmode": "stack", "bargap": 0.05},
        f"Filled gaps are not counted.{_about(result, names)}{on_sample(result, len(result.sample))}",
        bins.assign(column=bins["column"].map(result.heading)).set_axis(
            ["Column", noun(result).capitalize(), "From", "To", "Rows"], axis="columns"
        ),
        PANELS_WIDTH * (len(names) > 1),
    )


def pairs(result: ClusterResult) -> Chart:
    """Plot each two of the most telling columns against each other."""
    names = by_difference(result, numbers=True)[:MOST_PAIRED]
    step = -(-len(result.sample) // MOST_ROWS_PAIRED)
    values, rows = result.sample[names].iloc[::step], drawn_rows(result).iloc[::step]
    numbers, last = rows["cluster"].to_numpy(), len(names) - 1
    layout: dict[str, Any] = {"height": max(130 * last + 110, 400)}
    traces = []
    for n in range(last):
        small = {"tickfont": {"size": 10}, "nticks": 4, "tickangle": 0, "zeroline": False}
        for axis, name in (("x", names[n]), ("y", names[n + 1])):
            letters = 22 if last > 3 else 34
            layout[f"{axis}axis{n + 1 if n else ''}"] = ruler(result, name).axis(letters) | small
            layout[f"{axis}axis{n + 1 if n else ''}"]["title"]["font"]["size"] = 11
    layout["grid"] = {"rows": last, "columns": last, "pattern": "coupled", "xgap": 0.08, "ygap": 0.08}
    for across, up in combinations(range(len(names)), 2):
        x, y = (ruler(result, names[n]).place(values[names[n]]) for n in (across, up))
        axes = {"xaxis": f"x{across + 1 if across else ''}", "yaxis": f"y{up if up > 1 else ''}"}
        for dots in _dots(result, numbers, x, y, 6 if len(rows) < 100 else 3.5):
            traces.append(dots | axes | {"legendgroup": dots["name"], "showlegend": up == 1})
    ranks = values.rank().corr().fillna(0)
    first, second = max(combinations(names, 2), key=lambda pair: abs(ranks.loc[pair]))
    way = "rise together" if ranks.loc[first, second] > 0 else "run opposite to each other"
    return Chart(
        f"Of these pairs, {listed(map(result.label, (first, second)))} {way} most",
        traces,
        "",
        "",
        layout | {"plot_bgcolor": "#f6f7f8"},
        f"Each mark is a row.{_about(result, names)}{on_sample(result, len(rows))}",
        marks(result, rows, values.rename(columns=result.heading)),
        min(150 * last, 750),
    )


def strongest_columns(result: ClusterResult) -> Chart:
    """Plot the columns that weigh most in the first two components, beside those components."""
    weights = pd.DataFrame(result.pca.loadings).abs()
    first = weights.iloc[0].idxmax()
    names = [first, weights.iloc[1].drop(first).idxmax()]
    rows, rulers = drawn_rows(result), [ruler(result, name) for name in names]
    views = [
        ([along.place(along.values) for along in rulers], [along.axis() for along in rulers]),
        ([rows[pc].to_numpy().round(3) for pc in ("pc1", "pc2")], [titled(f"Component {n}") for n in (1, 2)]),
    ]
    panels, numbers = Panels(2, height=320), rows["cluster"].to_numpy()
    for (x, y), axes in views:
        panels.add(_dots(result, numbers, x, y, 8 if len(rows) < 100 else 4), *axes)
    scores = rows[["pc1", "pc2"]].set_axis(["Component 1", "Component 2"], axis="columns")
    return Chart(
        f"The first component leans most on {result.label(names[0])}, "
        f"and the second on {result.label(names[1])}",
        panels.traces,
        "",
        "",
        panels.layout,
        "The same rows by those two columns (left) and by the two components, which draw on all columns "
        f"(right).{_logarithmic(result, names)}{on_sample(result, len(rows))}",
        marks(result, rows, result.sample[names].rename(columns=result.heading), scores),
        PANELS_WIDTH,
    )


def _dots(
    result: ClusterResult, numbers: np.ndarray, x: np.ndarray, y: np.ndarray, size: float
) -> list[dict[str, Any]]:
    return [
        {
            "name": title_of(result, one.number),
            "x": x[numbers == one.number],
            "y": y[numbers == one.number],
            "mode": "markers",
            "marker": marker(one.number) | {"size": size, "opacity": 0.7},
            "hoverinfo": "name",
        }
        for one in result.clusters
    ]


def _edges(places: np.ndarray) -> np.ndarray:
    """Choose bins of a round width. Each holds equally many whole numbers, or some would stand out."""
    low, high = (places.min(), places.max()) if len(places) else (0, 0)
    least = (high - low) / np.clip(2 * len(places) ** 0.4, 1, MOST_BINS) or 1
    width = next(step for step in 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10]) if step >= least)
    if width <= 1 and not (places % 1).any():
        return np.arange(low - 0.5, high + 1)
    return np.arange(low // width, high // width + 2) * float(width)


def _about(result: ClusterResult, names: list[str]) -> str:
    count = len(result.scales) - len(result.levels)
    some = f" These are the {len(names)} most telling of {count} columns of numbers."
    return some * (len(names) < count) + _logarithmic(result, names)


def _logarithmic(result: ClusterResult, names: list[str]) -> str:
    logged = any(ruler(result, name).logarithm_from for name in names)
    return " Heavy-tailed amounts have logarithmic axes." * logged
