"""The rows as points: on the principal components and on t-SNE, flat and in space, and the biplot."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section.style import drawn_rows, marks, noun, on_sample, title_of
from civicflow.report.blocks import COLOURS, GREY, Chart
from civicflow.report.drawing import fitted_frame, marker, short
from civicflow.report.wording import rows_are
from civicflow.words import listed

BORDER = 0.1
"""A row with a lower silhouette is about as near to another cluster as to its own."""
PALER = f" Paler marks are border cases, with a silhouette under {BORDER}."
MOST_ROWS_LABELLED = 40
MOST_ARROWS = 12
SPACE = {"height": 560, "margin": {"l": 0, "r": 0, "t": 40, "b": 8}}


def on_components(result: ClusterResult) -> Chart:
    """Plot the rows on the first two components, or on the only one."""
    rows, shares = drawn_rows(result), result.pca.explained_variance_ratio
    title = {
        "clear": f"The {rows_are()} fall into at least {result.at_least} distinct groups",
        "weak": f"The {result.k} clusters are only partly distinct",
        "none": f"The {result.k} parts are a split, with no proven gap between them",
    }[result.verdict]
    caption = "The components are the directions in which the rows differ most."
    if result.pca.components > 2:
        caption += f" This view holds {sum(shares[:2]):.0%} of the variance, so it may hide a gap."
    caption += on_sample(result, len(rows)) + " Extreme rows are not drawn." * bool(result.extreme_rows)
    if result.pca.components == 1:
        traces = [
            {"type": "histogram", "name": title_of(result, number), "x": own["pc1"].to_numpy().round(4)}
            | {"marker": {"color": marker(number)["color"]}, "bingroup": 1}
            for number, own in rows.groupby("cluster")
        ]
        data = marks(result, rows, rows["pc1"].rename(_component(result, 1)))
        return Chart(title, traces, _component(result, 1), "Rows", {"barmode": "stack"}, caption, data)
    layout, width = {"height": 480}, 0
    if result.id and len(rows) <= MOST_ROWS_LABELLED:
        names = [short(name) for name in rows.iloc[:, 0].astype("str").fillna("")]
        layout, width = fitted_frame(rows[["pc1", "pc2"]].to_numpy(), names, (720, 480))
    traces = list(_points(result, rows, ["pc1", "pc2"]))
    axes = _component(result, 1), _component(result, 2)
    return Chart(title, traces, *axes, layout, caption + _paler(rows), least_width=width)


def other_views(result: ClusterResult) -> Iterator[Chart]:
    """Plot the rows on three components, and on t-SNE."""
    if "pc3" in result.table:
        rows, held = drawn_rows(result), sum(result.pca.explained_variance_ratio[:3])
        yield Chart(
            f"Three components show {held:.0%} of the variance",
            list(_points(result, rows, ["pc1", "pc2", "pc3"])),
            "",
            "",
            SPACE | _scene([f"Component {n}" for n in (1, 2, 3)]),
            f"Point at a mark for its name.{_paler(rows)}{on_sample(result, len(rows))}",
            least_width=480,
        )
    for dimensions in (2, 3):
        columns = [f"tsne{dimensions}d_{n + 1}" for n in range(dimensions)]
        if columns[0] in result.table:
            yield _on_tsne(result, result.table.dropna(subset=columns), columns)


def biplot(result: ClusterResult) -> Chart:
    """Plot the rows on two components, with an arrow for each column."""
    rows = drawn_rows(result)
    scores, weights = rows[["pc1", "pc2"]].to_numpy(), pd.DataFrame(result.pca.loadings).T[[0, 1]]
    lengths = np.hypot(weights[0], weights[1]).nlargest(MOST_ARROWS)
    tips = weights.loc[lengths.index].to_numpy() * np.quantile(np.hypot(*scores.T), 0.98) / lengths.max()
    labels = list(map(result.label, lengths.index))
    layout, width = fitted_frame(tips, list(map(short, labels)), (720, 500), beside=scores)
    for name in layout["annotations"]:
        name["bgcolor"] = "rgba(255,255,255,0.75)"
    arrow = {"ax": 0, "ay": 0, "axref": "x", "ayref": "y", "text": "", "arrowhead": 2, "arrowwidth": 1.5}
    layout["annotations"][:0] = [
        {"x": x, "y": y, "arrowcolor": COLOURS[5], **arrow} for x, y in tips.tolist()
    ]
    dots = {"x": scores[:, 0].round(3), "y": scores[:, 1].round(3), "text": rows.iloc[:, 0].astype("str")}
    look = {"color": GREY, "size": 7 if len(rows) < 100 else 4, "opacity": 0.4}
    some = f" These are the {len(lengths)} longest of {len(weights)}." * (len(lengths) < len(weights))
    return Chart(
        f"The first two components lean most on {listed(labels[:2])}",
        [dots | {"mode": "markers", "marker": look, "hoverinfo": "text"}],
        _component(result, 1),
        _component(result, 2),
        layout,
        "A biplot. Each dot is a row, and each arrow points to where a column is high. Arrows that point "
        f"the same way are columns that tend to rise together.{some}{on_sample(result, len(rows))}",
        weights.rename(result.label)
        .set_axis(["Loading on component 1", "Loading on component 2"], axis=1)
        .reset_index(names="Column"),
        width,
    )


def _on_tsne(result: ClusterResult, rows: pd.DataFrame, columns: list[str]) -> Chart:
    axes = [f"t-SNE {n + 1} (no unit)" for n in range(len(columns))]
    return Chart(
        f"On t-SNE in {len(columns)}-D, most rows lie beside their own {noun(result)}"
        if _mostly_beside_their_own(rows, columns)
        else f"On t-SNE in {len(columns)}-D, the {noun(result)}s mingle",
        list(_points(result, rows, columns)),
        axes[0],
        axes[1],
        layout={"height": 440} if len(axes) == 2 else SPACE | _scene(axes),
        caption="t-SNE keeps neighbours together. The sizes of its islands and the gaps between them mean "
        f"little, and it can draw islands where there are none.{_paler(rows)}{on_sample(result, len(rows))}",
    )


def _mostly_beside_their_own(rows: pd.DataFrame, columns: list[str]) -> bool:
    points, numbers = rows[columns].to_numpy(), rows["cluster"].to_numpy("int64")
    asked = slice(None, None, -(-len(rows) // 100))
    nearest = np.square(points[asked, None] - points).sum(axis=2).argpartition(1, axis=1)[:, 1]
    return bool((numbers[nearest] == numbers[asked]).mean() > 0.75)


def _points(result: ClusterResult, rows: pd.DataFrame, columns: list[str]) -> Iterator[dict[str, Any]]:
    """Make each cluster's traces. Border cases get their own, since a 3-D trace has a single opacity."""
    size = (10 if len(rows) <= 200 else 6) / (2 if len(columns) == 3 else 1)
    in_legend = set()
    for (number, border), own in rows.groupby(["cluster", rows["silhouette"] < BORDER]):
        look = marker(number) | {"size": size, "opacity": 0.3 if border else 0.85}
        yield {
            "type": "scatter3d" if len(columns) == 3 else "scatter",
            "name": title_of(result, number),
            "legendgroup": number,
            "showlegend": number not in in_legend,
            **{axis: own[name].to_numpy().round(3) for axis, name in zip("xyz", columns, strict=False)},
            "hovertext": own.iloc[:, 0].astype("str"),
            "hoverinfo": "text+name",
            "mode": "markers",
            "marker": look | ({"symbol": "circle"} if len(columns) == 3 else {}),
        }
        in_legend.add(number)


def _paler(rows: pd.DataFrame) -> str:
    return PALER * bool((rows["silhouette"] < BORDER).any())


def _component(result: ClusterResult, number: int) -> str:
    return f"Component {number} ({result.pca.explained_variance_ratio[number - 1]:.0%} of the variance)"


def _scene(titles: list[str]) -> dict[str, Any]:
    axes = {f"{axis}axis": {"title": {"text": title}} for axis, title in zip("xyz", titles, strict=True)}
    return {"scene": axes | {"aspectmode": "data", "camera": {"eye": {"x": 1.05, "y": -1.9, "z": 0.9}}}}
