"""Charts as the JSON from which the page draws them."""

import html
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from civicflow.report.blocks import COLOURS, INK, Chart, Choice
from civicflow.report.listings import as_columns, embedded

LAYOUT: dict[str, Any] = {
    "height": 380,
    "colorway": COLOURS,
    "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
    "margin": {"l": 48, "r": 16, "t": 16, "b": 48},
    "paper_bgcolor": "#fff",
    "plot_bgcolor": "#fff",
    "legend": {"orientation": "h", "traceorder": "normal", "yanchor": "bottom", "y": 1.02, "x": 0},
    "hovermode": "closest",
}
AXIS = {"automargin": True, "gridcolor": "#e6e8eb", "zerolinecolor": "#c4c9cf"}


def drawing(block: Chart | Choice) -> Markup:
    """Return the JSON of a chart, or of each chart of a choice."""
    if isinstance(block, Chart):
        return embedded({"views": [_view(block)]})
    return embedded({"views": [_view(chart) for chart in block.charts.values()], "outlines": block.outlines})


def _view(chart: Chart) -> dict[str, Any]:
    layout = {**LAYOUT, **chart.layout}
    if all(trace.get("mode") == "markers" for trace in chart.traces):
        layout["legend"] = {"itemsizing": "constant", **layout["legend"]}
    for axis, label in (("xaxis", chart.x_label), ("yaxis", chart.y_label)):
        layout[axis] = {"title": {"text": label, "standoff": 8, "font": {"size": 13}}, **layout.get(axis, {})}
    layout |= {name: AXIS | axis for name, axis in layout.items() if name.startswith(("xaxis", "yaxis"))}
    return {
        "title": chart.title,
        "traces": _plain(chart.traces),
        "layout": _plain(layout),
        "leastWidth": chart.least_width,
        "table": None if chart.data is None else as_columns(chart.data),
    }


def _plain(value: Any) -> Any:
    """Make a value fit for JSON, and escape its text, since Plotly reads tags. Our templates keep theirs."""
    match value:
        case str():
            return html.escape(value, quote=False)
        case dict():
            return {key: item if key.endswith("template") else _plain(item) for key, item in value.items()}
        case np.ndarray() if value.dtype.kind in "fiub":
            return np.ascontiguousarray(value)
        case pd.Series() | pd.Index() if isinstance(value.dtype, np.dtype):
            return _plain(value.to_numpy()) if value.dtype.kind in "fiub" else _plain(value.tolist())
        case list() | tuple() | range() | np.ndarray() | pd.Series() | pd.Index():
            return [_plain(item) for item in value]
    return None if pd.isna(value) else value
