"""Draws each place's figure on a map, in a few classes of colour."""

from collections.abc import Iterator
from dataclasses import dataclass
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
from civicflow.words import listed

SHADES = ["#fde3a7", "#fbb25c", "#ee7733", "#c2401c", "#731b0e"]
FALLS, RISES = ["#1f5f99", "#9cc5e4"], ["#fbb25c", "#c2401c"]
NONE, TOO_SMALL = "#fbf6ea", "#c3c9d0"
MOST_NAMED = 20


@dataclass(frozen=True)
class Areas:
    shapes: list[list[outlines.Ring]]
    features: dict[str, list[int]]
    """For each group that can be drawn, by its name, its places among the shapes."""
    property: str
    lacking: dict[str, list[str]]


def find_areas(result: CompareResult, options: AreaOptions, boundaries: pd.DataFrame) -> Areas:
    """Raises InputError if no map can be drawn."""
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
    result, found = say.result, say.result.standings
    now, names = result.in_period(result.periods.latest), result.groups["name"]
    drawn = names.isin(areas.features)
    if (rows := now[drawn & now["rate"].notna()]).empty:
        return
    data = shown(say, rows, rows.index).set_axis(rows.index)
    frame = outlines.view(
        [[ring for n in areas.features[name] for ring in areas.shapes[n]] for name in names[rows.index]]
    )
    features = names[rows.index].map(areas.features).explode().astype("int64")
    centres = centres_of([areas.shapes[n] for n in features], frame)
    small, title = rows["status"] == SMALL, f"{say.rate_heading}{say.when}"

    def chart(title: str, classes: pd.Series, colours: dict[str, str], figures: pd.Series) -> Chart:
        classes = classes.reindex(rows.index)
        coloured = classes[features.index].notna().to_numpy()
        traces = [land(sorted(set(range(len(areas.shapes))) - set(features[coloured])))]
        line = {"color": "#aab1b9", "width": 0.2 if len(features) > 500 else 0.6}
        for name, colour in colours.items():
            if own := features[classes[features.index] == name].tolist():
                traces.append(
                    land(own) | {"fillcolor": colour, "line": line, "name": name, "showlegend": True}
                )
        texts = (names[rows.index] + ": " + figures)[features.index]
        marks = {
            "x": centres[:, 0],
            "y": centres[:, 1],
            "mode": "markers",
            "marker": {"opacity": 0, "size": 8},
        }
        traces.append(marks | {"hovertext": texts, "hoverinfo": "text", "showlegend": False})
        caption = f"Areas are matched by their {areas.property}. Pale grey ones have no figure."
        if small.any():
            caption += (
                f" A large area may hold few {say.people if result.method.per else 'rows'}, and then its "
                "figure swings by chance."
            )
        return map_chart(title, traces, frame, caption, data)

    rates = data[say.rate_heading]
    figures = rows["rate"].map(say.rate)
    charts = {f"All {say.plural}": chart(title, *_classes(say, rates), figures)}
    chosen = next(iter(charts))
    if small.any() and not small.all():
        classes, colours = _classes(say, rates[~small])
        classes, colours = classes.reindex(rows.index).fillna("Too small"), colours | {"Too small": TOO_SMALL}
        charts["Only the larger"] = chart(
            f"{title}, where there are {large_enough(say)}", classes, colours, figures
        )
        chosen = "Only the larger" if 2 * found.eligible >= found.rated else chosen
    if "Change" in data:
        before = result.periods.names[result.periods.latest - 1]
        changes = rows["change"].map(say.rate, na_action="ignore").fillna("no figure").astype("str")
        title = f"{say.rate_heading}: change from {before} to {say.now}"
        charts["Change"] = chart(title, *_change_classes(say, data["Change"].dropna()), changes)
    yield Heading("On the map")
    yield Choice("Show", charts, chosen, outlines.thinned(areas.shapes, frame))
    missing = [
        *names[~drawn],
        *(f"{name} in part ({listed(codes)})" for name, codes in areas.lacking.items() if name in set(names)),
    ]
    if missing:
        yield Notice(f"Not drawn, since the boundaries lack them: {listed(missing, MOST_NAMED)}.")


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
    """Up to five classes of about equal size, cut at round figures. Where there are none, that is its own."""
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
    """Each class takes in its lower edge."""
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
