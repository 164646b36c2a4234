"""The parts of a map that every kind of analysis shares. It is drawn from outlines alone, with no tiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.report.blocks import Chart
from civicflow.report.outlines import Ring, area

AXES = ("Longitude (°)", "Latitude (°)")


def centres_of(shapes: Sequence[list[Ring]], frame: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the middle of what the frame shows of each shape's largest piece."""
    mains = (max(rings, key=area) for rings in shapes)
    return np.array([np.unique(ring.clip(*frame), axis=0).mean(axis=0) for ring in mains]).round(5)


def land(features: list[int]) -> dict[str, Any]:
    """Return a trace that fills these of a Choice's outlines, in grey."""
    return {
        "outlines": features,
        "mode": "lines",
        "fill": "toself",
        "fillcolor": "#e6e8eb",
        "line": {"color": "#fff", "width": 0.7},
        "hoverinfo": "skip",
        "showlegend": False,
    }


def map_chart(
    title: str,
    traces: list[dict[str, Any]],
    frame: NDArray[np.float64],
    caption: str,
    data: pd.DataFrame | None = None,
) -> Chart:
    """Make a map's chart. A degree of longitude is drawn as long as it is at the middle latitude."""
    in_degrees = bool((np.abs(frame) <= [400, 100]).all())
    stretch = 1 / max(np.cos(np.radians(frame[:, 1].mean())), 0.2) if in_degrees else 1
    plain = {"showgrid": False, "zeroline": False, "tickfont": {"size": 11}}
    layout = {
        "height": 620,
        "xaxis": {"range": frame[:, 0], **plain},
        "yaxis": {"range": frame[:, 1], "scaleanchor": "x", "scaleratio": stretch, **plain},
    }
    x, y = AXES if in_degrees else ("East (the file's unit)", "North (the file's unit)")
    return Chart(title, traces, x, y, layout, caption, data)
