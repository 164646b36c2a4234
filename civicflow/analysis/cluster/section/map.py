"""The clusters on a map, for each k. It is drawn from outlines and points alone, with no tiles."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.options import MapOptions
from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section.style import noun, title_of
from civicflow.errors import InputError
from civicflow.report import outlines
from civicflow.report.blocks import GREY, INK, Block, Chart, Choice, Heading, Notice, Section
from civicflow.report.drawing import marker
from civicflow.report.maps import centres_of, land, map_chart
from civicflow.tables.columns import find_column
from civicflow.words import counted, listed, share

TIE = 0
"""In place of a cluster's number, for an area whose largest clusters are equally large."""
MOST_POINTS = 3000
MOST_NAMED = 40


def map_section(
    result: ClusterResult, rows: pd.DataFrame, options: MapOptions, boundaries: pd.DataFrame | None
) -> Section:
    """Draw the map, or raise InputError if there can be none. `rows` is the table that was analysed."""
    rows = rows.reset_index(drop=True)
    chosen = {str(result.k): result.table["cluster"].array}
    numbers = result.by_k.reset_index(drop=True).assign(**chosen).dropna().astype("int64")
    shapes = [] if boundaries is None else outlines.read_rings(boundaries)
    if options.latitude and options.longitude:
        columns = [find_column(rows.columns, name) for name in (options.longitude, options.latitude)]
        return _of_points(result, numbers, rows.loc[numbers.index, columns], shapes)
    if boundaries is None:
        raise InputError("A map of areas needs its boundaries.")
    places = rows[find_column(rows.columns, options.place or result.id or "place")].astype("str")
    boundaries = boundaries.reset_index(drop=True)[[bool(rings) for rings in shapes]]
    found = outlines.match(
        places[numbers.index].dropna().unique().tolist(), boundaries, options.areas, options.property
    )
    return _of_areas(result, numbers, places[numbers.index], shapes, found)


def _of_areas(
    result: ClusterResult,
    numbers: pd.DataFrame,
    places: pd.Series,
    shapes: list[list[outlines.Ring]],
    found: outlines.AreaMatch,
) -> Section:
    frame = outlines.view([[ring for n in own for ring in shapes[n]] for own in found.features.values()])
    members = places.map(found.features).dropna().explode().astype("int64").rename("feature")
    names = places[members.index].groupby(members.to_numpy()).unique().map(" and ".join)
    centres = centres_of([shapes[n] for n in names.index], frame)
    caption = f"Areas are matched by their {found.property}."
    if members.duplicated().any():
        caption += f" One with several rows takes its commonest {noun(result)}, or grey stripes for a tie."
    if places.is_unique and (shared := names[members.value_counts().sort_index() > 1].unique().tolist()):
        caption += f" Sharing an area: {'; '.join(shared[:MOST_NAMED])}."
    if several := [place for place, own in found.features.items() if len(own) > 1]:
        caption += f" Drawn as several areas: {listed(several)}."
    charts, leaders = {}, {}
    for k, column in numbers.items():
        counts = column[members.index].groupby(members.to_numpy()).value_counts().unstack(fill_value=0)
        top = counts.max(axis="columns")
        leader = counts.idxmax(axis="columns").where(counts.eq(top, axis=0).sum(axis="columns") == 1, TIE)
        table = pd.DataFrame({"place": names, "cluster": leader.where(leader != TIE).astype("Int64")})
        table = table.assign(its_rows=top, rows=counts.sum(axis="columns"))
        traces = [land([n for n in range(len(shapes)) if n not in names.index])]
        for number, own in table.groupby(leader):
            traces += _areas(result, number, own, centres[leader == number])
        leaders[k] = table = table.drop_duplicates()
        title = _title_of_areas(result, k, table)
        headers = ["Place", f"Commonest {noun(result)}", f"Rows in that {noun(result)}", "Rows in all"]
        charts[k] = map_chart(title, traces, frame, caption, table.set_axis(headers, axis="columns"))

    undrawn = places[~places.isin(found.features)].fillna("no place").value_counts(sort=False)
    missing = [place + f" ({rows:,} rows)" * (rows > 1) for place, rows in undrawn.items()]
    missing += [f"{place} in part ({listed(codes)})" for place, codes in found.lacking.items()]
    figures = {
        "property": found.property,
        "not_drawn": undrawn.to_dict(),
        "areas_lacking": found.lacking,
        "by_k": {k: table.to_dict("records") for k, table in leaders.items()},
    }
    blocks = _blocks(result, charts, outlines.thinned(shapes, frame), "the boundaries lack them", missing)
    return Section([], list(blocks), figures=figures)


def _areas(
    result: ClusterResult, number: int, areas: pd.DataFrame, centres: np.ndarray
) -> list[dict[str, Any]]:
    """Fill a cluster's areas, and put in each a mark that needs no colour and answers the pointer."""
    name = "A tie" if number == TIE else title_of(result, number)
    look = {"color": GREY, "symbol": "line-ew"} if number == TIE else marker(number)
    fills = land(areas.index.tolist()) | {"fillcolor": look["color"], "opacity": 0.8}
    if number == TIE:
        fills |= {"fillpattern": {"shape": "/", "fgcolor": GREY, "bgcolor": "#fff", "size": 5}}
    marks = {
        "x": centres[:, 0],
        "y": centres[:, 1],
        "mode": "markers",
        "marker": look | {"size": 8, "line": {"color": INK, "width": 0.8}},
        "hovertext": [
            area.place + f": {area.its_rows:,} of {area.rows:,} rows" * (area.rows > 1)
            for area in areas.itertuples()
        ],
        "hoverinfo": "text+name",
        "zorder": 1,
    }
    return [trace | {"name": name, "legendgroup": name} for trace in (fills, marks)]


def _title_of_areas(result: ClusterResult, k: str, areas: pd.DataFrame) -> str:
    led = areas["cluster"].value_counts()
    if led.empty:
        return f"With k = {k}, no {noun(result)} leads in any place"
    first = title_of(result, led.idxmax())
    return f"With k = {k}, {first} takes {led.max():,} of the {counted(len(areas), 'place')} on the map"


def _of_points(
    result: ClusterResult, numbers: pd.DataFrame, degrees: pd.DataFrame, shapes: list[list[outlines.Ring]]
) -> Section:
    degrees = degrees.apply(pd.to_numeric, errors="coerce").astype("float64")
    # Many registers write 0, 0 for a place that they do not know.
    known = degrees.abs().le([180, 90]).all(axis="columns") & degrees.ne(0).any(axis="columns")
    if not known.any():
        raise InputError(f"No row has degrees in {listed(degrees.columns)}. Check latitude and longitude.")
    ids = result.table.iloc[:, 0].reset_index(drop=True).astype("str").fillna("")[numbers.index]
    points = degrees[known].round(5)
    points = points.sample(min(len(points), MOST_POINTS * 10 // max(numbers.shape[1], 10)), random_state=0)
    points = points.sort_index()
    margin = np.maximum(0.04 * np.ptp(points.to_numpy(), axis=0), 0.001)
    frame = np.array([points.min() - margin, points.max() + margin])
    caption = "Each mark is a row."
    if len(points) < known.sum():
        caption += f" It shows a sample of {len(points):,} of the {known.sum():,} that have a place."
    if used := [name for name in degrees if name in result.columns]:
        caption += (
            f" The clustering used {listed(map(result.label, used))} too, so a pattern here is no finding."
        )
    charts, sizes = {}, {}
    for k, column in numbers.items():
        traces = [
            {
                "name": title_of(result, number),
                "x": own.iloc[:, 0].to_numpy(),
                "y": own.iloc[:, 1].to_numpy(),
                "mode": "markers",
                "marker": marker(number) | {"size": 9 if len(points) <= 200 else 6, "opacity": 0.8},
                "hovertext": ids[own.index].str.slice(0, 80),
                "hoverinfo": "text+name",
            }
            for number, own in points.groupby(column)
        ]
        sizes[k] = counts = column[known].value_counts()
        largest = f"{title_of(result, counts.idxmax())} holds {share(counts.max() / counts.sum())}"
        title = f"With k = {k}, {largest} of the rows on the map"
        charts[k] = map_chart(title, [land(list(range(len(shapes)))), *traces], frame, caption)
    missing = ids[~known].tolist()
    figures = {"drawn": len(points), "not_drawn": missing, "by_k": {k: n.to_dict() for k, n in sizes.items()}}
    blocks = _blocks(result, charts, outlines.thinned(shapes, frame), "they have no coordinates", missing)
    return Section([], list(blocks), figures=figures)


def _blocks(
    result: ClusterResult, charts: dict[str, Chart], shapes: list[Any], why: str, missing: list[str]
) -> Iterator[Block]:
    yield Heading("On the map")
    yield Choice(f"Number of {noun(result)}s, k", charts, str(result.k), shapes)
    if missing:
        rest = " results.json names them all." * (len(missing) > MOST_NAMED)
        yield Notice(f"Not drawn, since {why}: {listed(missing, MOST_NAMED)}.{rest}")
