"""Counts the rows that a join leaves without a match or repeats, and puts that into sentences.

A join step and a join inside a query are reported alike. `unmatched` is always about the table that is joined
to, and `unused` about the other one.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from civicflow.analysis.names import heading_has
from civicflow.report.publication import LEAST_GROUP
from civicflow.report.wording import label
from civicflow.tables.keys import SEPARATOR
from civicflow.words import counted, listed, share

MOST_KEYS_LISTED, MOST_KEYS_NAMED, MOST_AMOUNTS = 200, 5, 2
AMOUNT = re.compile(
    r"\b(amount|sum|total|tot|count|rows|pop|population|cost|paid|spent|value|jobs|cases"
    r"|deaths|votes|people|residents|budget|revenue|sales)\b|[$£€]"
)
NO_AMOUNT = re.compile(
    r"\b(id|key|no|code|zip|fips|fp|geoid|tract|ward|district|year|yr|fy|month|day|age|rank|index|score|bucket"
    r"|lat|latitude|lon|lng|longitude|x|y|mean|median|avg|average|min|max|per|ratio|share|\w*pct|perc\w*)\b|rate\b|%"
)
DROPPED, KEPT = "dropped", "kept, with gaps"


def likely_amounts(numeric: Iterable[str]) -> list[str]:
    """Choose the columns of numbers whose total means something, as far as their names tell."""
    possible = [name for name in numeric if not heading_has(name, NO_AMOUNT)]
    return [name for name in possible if heading_has(name, AMOUNT) or len(possible) == 1][:MOST_AMOUNTS]


def figures_of(
    what: str, chosen: NDArray[np.bool_], keys: pd.Series, sizes: pd.DataFrame, rows: NDArray[np.int64]
) -> dict[str, Any]:
    """Count the chosen rows, list their keys from the largest, and give their share of each amount.

    Each entry of `keys` and `sizes` stands for the number of rows that `rows` gives.
    """
    codes, distinct = keys[chosen].factorize(use_na_sentinel=False)
    weights = sizes.iloc[:, 0].fillna(0).to_numpy() if sizes.shape[1] else rows
    largest = np.argsort(-np.bincount(codes, weights[chosen]), kind="stable")[:MOST_KEYS_LISTED]
    return {
        what: int(rows[chosen].sum()),
        f"{what}_keys": key_texts(distinct[largest]),
        f"{what}_distinct": len(distinct),
        f"{what}_shares": (sizes[chosen].sum() / sizes.sum()).dropna().to_dict() if chosen.any() else {},
    }


def key_texts(keys: pd.Index) -> list[str]:
    """Write out keys for a reader."""
    return list(keys.astype("str").fillna("a blank").str.replace(SEPARATOR, " / "))


def unmatched_in_words(
    figures: Mapping[str, Any], rows: str, other: str, fate: str, *, public: bool
) -> Iterator[str]:
    """Say what found no match on either side. `rows` is a phrase such as `30 towns`."""
    if missed := figures["unmatched"]:
        were = "was" if missed == 1 else "were"
        if fate in (DROPPED, KEPT):
            ending = _which(figures, "unmatched", public)
            yield f"{missed:,} of the {rows} found no match in the table {other}, and {were} {fate}{ending}"
        else:
            yield f"{missed:,} of the {rows} {'has' if missed == 1 else 'have'} no row in {other}, so {fate}."
    if unused := figures["unused"]:
        yield (
            f"{unused:,} of the {counted(figures['other_rows'], 'row')} in the table {other} matched "
            f"nothing, and {'is' if unused == 1 else 'are'} {figures.get('other_fate', 'not counted')}"
            + _which(figures, "unused", public)
        )


def query_join_in_words(figures: Mapping[str, Any], *, public: bool) -> Iterator[str]:
    if figures.get("unchecked"):
        yield "A join in the query could not be checked for rows that it loses or repeats."
        return
    table, other = figures["table"], figures["other"]
    rows = f"{counted(figures['rows'], 'row')} of {table}"
    for sentence in unmatched_in_words(figures, rows, other, figures["fate"], public=public):
        yield f"In the query, {sentence}"
    if repeated := figures["repeated"]:
        yield (
            f"In the query, {repeated:,} of the {rows} matched several rows of {other}, and became "
            f"{figures['copies']:,} rows{_which(figures, 'repeated', public)}"
        )
    for name in figures["overcounted"]:
        yield f"The query adds up or averages {label(name)} after a join that repeats its values."


def _which(figures: Mapping[str, Any], what: str, public: bool) -> str:
    """End a sentence on some rows with their keys, and their share of each amount."""
    keys, more = figures[f"{what}_keys"][:MOST_KEYS_NAMED], figures[f"{what}_distinct"] - MOST_KEYS_NAMED
    named = "." if public else f": {listed([*keys, *[f'{more:,} more'] * (more > 0)])}."
    shares = [f"{share(part)} of the {label(name)}" for name, part in figures[f"{what}_shares"].items()]
    if not shares or (public and figures[what] < LEAST_GROUP):
        return named
    return f"{named} {'It holds' if figures[what] == 1 else 'They hold'} {listed(shares)}."
