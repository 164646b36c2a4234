"""The parts from which every kind of analysis builds its charts: marks, panels, axes and names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from civicflow.report.blocks import COLOURS, GREY, INK

SYMBOLS = ["circle", "diamond", "square", "triangle-up", "cross", "x", "star"]
WHOLE_NUMBERS = {"dtick": 1}
CUT_LINE = {"color": COLOURS[5], "dash": "dash"}


def marker(number: int) -> dict[str, Any]:
    """Return a group's colour and symbol. They follow its number, so it looks the same in the next run."""
    return {"color": COLOURS[(number - 1) % len(COLOURS)], "symbol": SYMBOLS[(number - 1) % len(SYMBOLS)]}


def heat_map(
    cells: list[list[float | None]], x: list[str], y: list[str] | list[int], **more: Any
) -> dict[str, Any]:
    """Make a heat map, orange below zero and blue above, and pale enough for figures in the cells."""
    return {
        "type": "heatmap",
        "z": cells,
        "x": x,
        "y": y,
        "colorscale": [[0, COLOURS[1]], [0.5, "#ffffff"], [1, COLOURS[4]]],
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
        "textfont": {"color": INK},
        **more,
    }


def grid_layout(rows: int) -> dict[str, Any]:
    """Return the layout of a heat map whose rows read from the top down."""
    return {
        "height": 110 + 28 * rows,
        "xaxis": {"type": "category", "side": "top", "showgrid": False},
        "yaxis": {"type": "category", "autorange": "reversed", "showgrid": False, "dtick": 1},
        "margin": {"l": 60, "r": 16, "t": 54, "b": 8},
    }


def vote_bars(tally: Mapping[int, int], chosen: int, voters: list[str]) -> dict[str, Any]:
    """Make bars of the votes for each number of groups. `voters` names those behind each bar."""
    return {
        "type": "bar",
        "x": list(tally),
        "y": list(tally.values()),
        "hovertext": voters,
        "marker": {"color": [COLOURS[0] if k == chosen else GREY for k in tally]},
    }


LONGEST_NAME = 34


def short(name: str, most: int = LONGEST_NAME) -> str:
    """Shorten a name in the middle, since a survey's questions often differ only at the end."""
    half = most // 2
    return name if len(name) <= most else f"{name[: half - 1]}…{name[-half:]}"


class Panels:
    """A chart of small panels in a grid, added one at a time from the top left."""

    def __init__(self, count: int, across: int = 3, height: int = 170) -> None:
        self.across = min(count, across)
        down = -(-count // self.across)
        grid = {"rows": down, "columns": self.across, "pattern": "independent", "xgap": 0.25}
        self.layout: dict[str, Any] = {"grid": grid | {"ygap": 70 / height}, "height": 60 + height * down}
        self.traces: list[dict[str, Any]] = []
        self._count = 0

    def add(self, traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any]) -> None:
        """Add the next panel. A name that several panels use is in the legend once."""
        self._count += 1
        axis = str(self._count) if self._count > 1 else ""
        small = {"tickfont": {"size": 11}, "tickangle": 0, "nticks": 5}
        self.layout |= {f"xaxis{axis}": small | x, f"yaxis{axis}": small | y}
        for trace in traces:
            first = all(trace["name"] != other["name"] for other in self.traces)
            place = {"xaxis": f"x{axis}", "yaxis": f"y{axis}"}
            self.traces.append({"legendgroup": trace["name"], "showlegend": first} | trace | place)

    def counting(self, label: str) -> dict[str, Any]:
        """The next panel's upright axis, which is named at the start of each line."""
        return titled("" if self._count % self.across else label) | {"showgrid": False}


def titled(text: str) -> dict[str, Any]:
    return {"title": {"text": text, "standoff": 4, "font": {"size": 12}}}


@dataclass(frozen=True)
class Ruler:
    """Places a column's values along an axis, which is even or logarithmic."""

    name: str
    values: pd.Series
    logarithm_from: float | None
    """Below this the axis is even, so it takes zeros and debts."""

    def place(self, values: ArrayLike) -> NDArray[np.float64]:
        given = np.asarray(values, np.float64)
        return np.arcsinh(given / self.logarithm_from).round(3) if self.logarithm_from else given

    def value(self, places: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.sinh(places) * self.logarithm_from if self.logarithm_from else places

    def axis(self, letters: int = LONGEST_NAME) -> dict[str, Any]:
        axis = titled(short(self.name, letters))
        if not self.logarithm_from:
            return axis
        least, most = np.log10([self.logarithm_from, max(self.values.abs().max(), self.logarithm_from)])
        powers = np.arange(
            np.floor(most), min(least + 0.99, np.floor(most) - 0.5), -max(np.ceil((most - least) / 3), 1)
        )
        ticks = [0.0, *10**powers, *(-(10**powers) if self.values.min() < 0 else [])]
        return axis | {"tickvals": self.place(ticks), "ticktext": [_compact(tick) for tick in ticks]}


def _compact(power_of_ten: float) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(power_of_ten) >= size:
            return f"{power_of_ten / size:g}{letter}"
    return f"{power_of_ten:g}"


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
