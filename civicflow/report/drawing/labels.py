"""Placing names on a chart, so that none hides another or a point."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from civicflow.report.blocks import GREY

FONT = 12
LETTER_WIDTH = 0.58 * FONT
POINT = 6
REACHES = (8, 22, 38, 54, 70)
"""How far from its point a name may stand, in pixels. Beyond the first, a line joins the two."""
ANGLES = np.radians([90, 270, 0, 180, 45, 135, 315, 225])


def fitted_frame(
    points: NDArray[np.float64],
    names: Sequence[str],
    size: tuple[int, int],
    beside: NDArray[np.float64] | None = None,
) -> tuple[dict[str, Any], int]:
    """The layout and least width of a chart with a name at each point, and one scale on both axes.

    `size` is the plot's, in pixels. `beside` are unnamed points that should be in sight too.
    """
    shown, plot = points if beside is None else np.vstack([points, beside]), np.array(size)
    middle = (shown.min(axis=0) + shown.max(axis=0)) / 2
    scale = float(((plot - [150, 60]) / np.maximum(np.ptp(shown, axis=0), 1e-9)).min())
    x, y = np.transpose([middle - plot / scale / 2, middle + plot / scale / 2]).tolist()
    layout = {
        "height": size[1] + 96,
        "margin": {"l": 56, "r": 16, "t": 44, "b": 52},
        "annotations": place_names(points, names, scale, np.transpose([x, y])),
        "xaxis": {"range": x, "showgrid": False},
        "yaxis": {"range": y, "showgrid": False, "scaleanchor": "x"},
    }
    return layout, size[0] + 72


def place_names(
    points: NDArray[np.float64], names: Sequence[str], scale: float, frame: NDArray[np.float64]
) -> list[dict[str, Any]]:
    """Plotly annotations for a map of `scale` pixels to the unit.

    A name that finds no room between the two corners of `frame` is left out.
    """
    pixels, half_size = (points - frame.mean(axis=0)) * scale, np.ptp(frame, axis=0) * scale / 2
    centres, halves = pixels, np.full(pixels.shape, POINT, np.float64)
    directions = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]).round(6)
    annotations = []
    for point, pixel, name in zip(points, pixels, names, strict=True):
        half = np.array([len(name) * LETTER_WIDTH, FONT + 2]) / 2
        offsets = np.vstack([directions * reach + np.sign(directions) * half for reach in REACHES])
        places = pixel + offsets
        overlaps = (np.abs(places[:, None] - centres) < half + halves).all(axis=2).any(axis=1)
        free = np.flatnonzero(~overlaps & (np.abs(places) + half < half_size).all(axis=1))
        if not len(free):
            continue
        right, up = offsets[free[0]].tolist()
        centres, halves = np.vstack([centres, places[free[0]]]), np.vstack([halves, half])
        near = {"showarrow": False, "xshift": right, "yshift": up}
        far = {
            "ax": right,
            "ay": -up,
            "arrowhead": 0,
            "arrowwidth": 0.7,
            "arrowcolor": GREY,
            "standoff": 5,
        }
        label = {"x": point[0], "y": point[1], "text": name, "font": {"size": FONT}, "borderpad": 0}
        annotations.append(
            label | {"xanchor": "center", "yanchor": "middle"} | (near if free[0] < len(ANGLES) else far)
        )
    return annotations
