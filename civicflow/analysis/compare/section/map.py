"""Draws each place's figure on a map, in a few classes of colour."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.compare.result import SMALL, CompareResult
from civicflow.analysis.compare.section.charts import shown
from civicflow.analysis.compare.section.findings import large_enough
from civicflow.analysis.compare.section.phrases import Phrases
from civicflow.errors import InputError
from civicflow.options import AreaOptions
from civicflow.report import outlines
from civicflow.report.blocks import Block, Chart, Choice, Heading, Notice
from civicflow.report.maps import centres_of, land, map_chart
from civicflow.tables.columns import find_column
from civicflow.words import counted, listed

SHADES = ["#fdd98a", "#fbab50", "#ee7733", "#c2401c", "#731b0e"]
FALLS, RISES = ["#1f5f99", "#9cc5e4"], ["#fbb25c", "#c2401c"]
NONE, NO_FIGURE, TOO_SMALL = "#fdf4dc", "#d3d8de", "#a5afbd"
MOST_NAMED = 20


@dataclass(frozen=True)
class Areas:
    shapes: list[list[outlines.Ring]]
    features: dict[str, list[int]]
    """For each group that can be drawn, by its name, its places among the shapes."""
    property: str
    lacking: dict[str, list[str]]


def find_areas(result: CompareResult, options: AreaOptions, boundaries: pd.DataFrame) -> Areas:
    """Find each group's areas among the boundaries. Raise InputError if no map can be drawn."""
    method = result.method
    columns = list(dict.fromkeys([*method.by, *method.names]))
    keys = result.in_period(0).iloc[:, : len(columns)].set_axis(columns, axis="columns")
    wanted = [find_column(columns, options.place)] if options.place else columns
    if not (place := next((name for name in wanted if keys[name].dropna().is_unique), None)):
        raise InputError(
            f"Several groups share each {listed(wanted)}, and an area has one colour. "
            "Compare by one column that names the areas, such as their code."
        )
    shapes, places = outlines.read_rings(boundaries), keys[place].astype("str")
    boundaries = boundaries.reset_index(drop=True)[[bool(rings) for rings in shapes]]
    found = outlines.match(places.dropna().tolist(), boundaries, options.areas, options.property)
    names = dict(zip(places, result.groups["name"], strict=True))
    features = {names[own]: rows for own, rows in found.features.items()}
    return Areas(
        shapes, features, found.property, {names[own]: codes for own, codes in found.lacking.items()}
    )


def on_the_map(say: Phrases, areas: Areas) -> Iterator[Block]:
    """Yield the map's views, and a notice of the places that it lacks."""
    result, found = say.result, say.result.standings
    now, names = result.in_period(result.periods.latest), result.groups["name"]
    drawn = names.isin(areas.features)
    if (rows := now[drawn & now["rate"].notna()]).empty:
        return
    canvas = Canvas(say, areas, rows)
    small, title = rows["status"] == SMALL, f"{say.rate_heading}{say.when}"
    rates, figures = canvas.data[say.rate_heading], rows["rate"].map(say.rate)
    chosen = f"All {say.plural}"
    charts = {chosen: canvas.chart(title, *_classes(say, rates), figures)}
    if canvas.out_of_sight:
        charts["Zoomed out"] = canvas.chart(title, *_classes(say, rates), figures, whole=True)
    if small.any() and not small.all():
        classes, colours = _classes(say, rates[~small])
        classes, colours = classes.reindex(rows.index).fillna("Too small"), colours | {"Too small": TOO_SMALL}
        title = f"{title}, where there are {large_enough(say)}"
        charts["Only the larger"] = canvas.chart(title, classes, colours, figures)
        chosen = "Only the larger" if 2 * found.eligible >= found.rated else chosen
    if "Change" in canvas.data:
        title = (
            f"{say.rate_heading}: change from {result.periods.names[result.periods.latest - 1]} to {say.now}"
        )
        changes = rows["change"].map(say.rate, na_action="ignore").astype("str").fillna("no figure")
        charts["Change"] = canvas.chart(title, *_change_classes(say, canvas.data["Change"].dropna()), changes)
    yield Heading("On the map")
    yield Choice("Show", charts, chosen, outlines.thinned(areas.shapes, canvas.close))
    in_part = [f"{name} in part ({listed(areas.lacking[name])})" for name in names if name in areas.lacking]
    if missing := [*names[~drawn], *in_part]:
        yield Notice(f"Not drawn, since the boundaries lack them: {listed(missing, MOST_NAMED)}.")


class Canvas:
    """This holds what a map's views share. Where a few places lie far off, it closes in on the rest."""

    def __init__(self, say: Phrases, areas: Areas, rows: pd.DataFrame) -> None:
        self.say, self.areas, self.names = say, areas, say.result.groups["name"][rows.index]
        self.data = shown(say, rows, rows.index).set_axis(rows.index)
        self.features = self.names.map(areas.features).explode().astype("int64")
        places = [[ring for n in areas.features[name] for ring in areas.shapes[n]] for name in self.names]
        shapes = [areas.shapes[n] for n in self.features]
        self.whole = self.close = outlines.view(shapes if len(shapes) > 2 * len(places) else places)
        self.centres = centres_of(shapes, self.whole)
        low, high = np.quantile(self.centres, [0.04, 0.96], axis=0)
        near = (np.abs(self.centres - (low + high) / 2) <= 0.75 * (high - low)).all(axis=1)
        self.out_of_sight = 0
        if len(shapes) > 20 and not near.all():
            close = outlines.view([shape for shape, is_near in zip(shapes, near, strict=True) if is_near])
            if np.ptp(close, axis=0).prod() < np.ptp(self.whole, axis=0).prod() / 2:
                self.close, self.out_of_sight = close, int((~near).sum())

    def chart(
        self,
        title: str,
        classes: pd.Series,
        colours: dict[str, str],
        figures: pd.Series,
        *,
        whole: bool = False,
    ) -> Chart:
        classes, line = classes.reindex(self.features.index), {"color": "#fff", "width": 0.3}
        blank = sorted(set(range(len(self.areas.shapes))) - set(self.features[classes.notna()]))
        fills = [(name, colour, self.features[classes == name].tolist()) for name, colour in colours.items()]
        traces = [
            land(own) | {"fillcolor": colour, "line": line, "name": name, "showlegend": True}
            for name, colour, own in [("No figure", NO_FIGURE, blank), *fills]
            if own
        ]
        marks = {
            "x": self.centres[:, 0],
            "y": self.centres[:, 1],
            "mode": "markers",
            "marker": {"opacity": 0},
        }
        texts = (self.names + ": " + figures)[self.features.index]
        traces.append(marks | {"hovertext": texts, "hoverinfo": "text", "showlegend": False})
        caption = f"Areas are matched by their {self.areas.property}."
        if self.out_of_sight:
            caption += f" Only Zoomed out shows {counted(self.out_of_sight, 'far-off area')}."
        if self.say.result.standings.passed_over:
            caption += " A large area may have a small base, and then its colour swings by chance."
        chart = map_chart(title, traces, self.whole if whole else self.close, caption, self.data)
        bare = {axis: chart.layout[axis] | {"visible": False} for axis in ("xaxis", "yaxis")}
        margin = {"l": 0, "r": 0, "t": 8, "b": 0}
        return replace(chart, layout=chart.layout | bare | {"height": 540, "margin": margin})


def map_figures(result: CompareResult, areas: Areas) -> dict[str, Any]:
    names = result.groups["name"]
    drawn = names.isin(areas.features)
    return {
        "property": areas.property,
        "drawn": int(drawn.sum()),
        "not_drawn": names[~drawn].tolist(),
        "areas_lacking": areas.lacking,
    }


def _classes(say: Phrases, rates: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    """Sort rates into up to five classes of about equal size. A count of 0 is a class of its own."""
    none = (rates == 0) & (say.result.method.measure == "count")
    classes, names = _cut(say, rates[~none], len(SHADES))
    shades = np.array(SHADES)[np.linspace(len(SHADES) - 1, 0, len(names)).round().astype(int)[::-1]]
    return classes.reindex(rates.index).fillna("None"), {"None": NONE} | dict(zip(names, shades, strict=True))


def _change_classes(say: Phrases, changes: pd.Series) -> tuple[pd.Series, dict[str, str]]:
    sizes, names = _cut(say, changes[changes != 0].abs(), 2)
    classes = (np.where(changes[sizes.index] > 0, "Up: ", "Down: ") + sizes.str.lower()).reindex(
        changes.index
    )
    falls = {f"Down: {name.lower()}": colour for name, colour in zip(names[::-1], FALLS, strict=False)}
    rises = {f"Up: {name.lower()}": colour for name, colour in zip(names, RISES, strict=False)}
    return classes.fillna("No change"), falls | {"No change": NONE} | rises


def _cut(say: Phrases, figures: pd.Series, most: int) -> tuple[pd.Series, list[str]]:
    """Cut figures into classes at round numbers, and name them. A class includes its lower edge."""
    if figures.empty:
        return figures.astype("str"), []
    cuts = np.quantile(figures, np.arange(1, most) / most, method="higher")
    digits = next((n for n in range(2, 9) if len({f"{cut:.{n}g}" for cut in cuts}) == len(set(cuts))), 9)
    edges = sorted(
        {edge for cut in cuts if figures.min() < (edge := float(f"{cut:.{digits}g}")) <= figures.max()}
    )
    texts = [f"{edge:,.10g}" if abs(edge) < 1e6 else say.figure(edge, tuple(edges)) for edge in edges]
    if not edges:
        names = [" to ".join(dict.fromkeys(say.figure(end) for end in (figures.min(), figures.max())))]
    else:
        between = (f"{low} to under {high}" for low, high in pairwise(texts))
        names = [f"Under {texts[0]}", *between, f"{texts[-1]} or more"]
    return pd.Series(np.array(names)[np.searchsorted(edges, figures, "right")], figures.index, "str"), names
