"""GeoJSON areas as outlines to draw, and the places that they stand for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pandas as pd
from numpy.typing import NDArray

from civicflow.errors import InputError
from civicflow.tables.columns import find_column
from civicflow.words import listed

Ring = NDArray[np.float64]
"""Corners x (longitude, latitude). An outer ring runs anticlockwise and a hole clockwise."""

GEOMETRY = "geometry"
STEPS = 1500
"""Across the view. Finer detail would not show."""
MOST_CORNERS = 60_000


@dataclass(frozen=True)
class AreaMatch:
    """How a table's places were found among the boundaries, and by which property."""

    property: str
    features: dict[str, list[int]]
    """For each place that can be drawn, its rows in the boundaries."""
    lacking: dict[str, list[str]]
    """For a place of several areas, those that the boundaries lack."""


def read_rings(boundaries: pd.DataFrame) -> list[list[Ring]]:
    """Read each feature's rings. Points and lines have none."""
    if GEOMETRY not in boundaries:
        raise InputError("The boundaries have no geometry. Give a GeoJSON file of areas.")
    try:
        shapes = [list(_rings(orjson.loads(text))) for text in boundaries[GEOMETRY].fillna("null")]
    except (ValueError, LookupError, TypeError):
        raise InputError("The boundaries' geometry is not valid GeoJSON. Export the file again.") from None
    if not any(shapes):
        raise InputError("The boundaries hold no polygon. Give a GeoJSON file of areas.")
    return shapes


def match(
    places: Sequence[str], boundaries: pd.DataFrame, areas: Mapping[str, list[str]], property: str | None
) -> AreaMatch:
    """Find places among the boundaries, by the property named, or else by the one that matches most."""
    names = [find_column(boundaries.columns, property)] if property else boundaries.columns.drop(GEOMETRY)
    known = {_key(place): codes for place, codes in areas.items()}
    matches = [_by(name, boundaries[name], places, known) for name in names]
    best = max(matches, key=lambda found: len(found.features), default=None)
    if not best or not best.features:
        raise InputError(
            f"No place, such as {listed(map(repr, places[:3]))}, is among the boundaries' values of "
            f"{listed(names) or 'any property'}. Check place, or give each place's codes in areas."
        )
    # Numbered wards match a column of row numbers as well as their own, and would be misplaced by it.
    tied = [found for found in matches if len(found.features) == len(best.features)]
    if any(found.features != best.features for found in tied):
        rivals = listed(found.property for found in tied)
        raise InputError(f"The places match the boundaries' {rivals} equally well. Name one as property.")
    return best


def view(places: Sequence[list[Ring]]) -> NDArray[np.float64]:
    """Return the lower and upper corner of a frame for these places.

    It takes each one's largest piece, and so no far island. A giant needs only its nearest corner in sight.
    """
    mains = [max(rings, key=area) for rings in places]
    sizes = np.array([np.ptp(ring, axis=0).max() for ring in mains])
    giant = (sizes > np.ptp(np.vstack(mains), axis=0).max() / 2) & (sizes > 8 * np.median(sizes))
    corners = np.vstack([ring for ring, huge in zip(mains, giant, strict=True) if not huge])
    middle = corners.mean(axis=0)
    nearest = [mains[n][np.square(mains[n] - middle).sum(axis=1).argmin()] for n in np.flatnonzero(giant)]
    corners = np.vstack([corners, *nearest])
    margin = 0.04 * np.ptp(corners, axis=0)
    return np.array([corners.min(axis=0) - margin, corners.max(axis=0) + margin])


def thinned(shapes: list[list[Ring]], frame: NDArray[np.float64]) -> list[list[NDArray[np.float64]]]:
    """Simplify each feature to an x and a y, with NaN after each ring. Shared borders stay shared."""
    step = float(np.ptp(frame, axis=0).max()) / STEPS or 1.0
    while True:
        lines = [np.vstack([np.empty((0, 2)), *(_snapped(ring, step) for ring in rings)]) for rings in shapes]
        if sum(map(len, lines)) <= max(MOST_CORNERS, 8 * sum(map(len, shapes))):
            decimals = 1 - int(np.floor(np.log10(step)))
            return [list(np.ascontiguousarray(line.T).round(decimals)) for line in lines]
        step *= 1.5


def area(ring: Ring) -> float:
    """Return a ring's area by the shoelace formula. It is negative for a clockwise ring."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2


def _rings(geometry: Any) -> Iterator[Ring]:
    kind = geometry and geometry["type"]
    if kind == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _rings(part)
    elif kind in ("Polygon", "MultiPolygon"):
        for polygon in [geometry["coordinates"]] if kind == "Polygon" else geometry["coordinates"]:
            for place, corners in enumerate(filter(None, polygon)):
                ring = np.array([(float(x), float(y)) for x, y, *_ in corners])
                yield ring if (area(ring) > 0) == (place == 0) else ring[::-1]


def _snapped(ring: Ring, step: float) -> Ring:
    corners = (ring / step).round() * step
    moved = np.diff(corners, axis=0, prepend=np.nan).any(axis=1)
    return np.vstack([corners[moved], [np.nan, np.nan]])


def _by(name: str, values: pd.Series, places: Sequence[str], areas: Mapping[str, list[str]]) -> AreaMatch:
    rows: dict[str, list[int]] = {}
    for row, value in values.dropna().items():
        rows.setdefault(_key(value), []).append(row)
    features, lacking = {}, {}
    for place in places:
        codes = areas.get(_key(place), [])
        if found := [row for code in codes for row in rows.get(_key(code), [])]:
            features[place] = found
            if absent := [code for code in codes if _key(code) not in rows]:
                lacking[place] = absent
        elif _key(place) in rows:
            features[place] = rows[_key(place)]
    return AreaMatch(name, features, lacking)


def _key(value: object) -> str:
    """Normalise a name or a code, so that a code matches whether it was read as text or as a number."""
    text = str(value).strip().casefold()
    digits = text.removesuffix(".0")
    return digits.lstrip("0") if digits.isdecimal() else text
