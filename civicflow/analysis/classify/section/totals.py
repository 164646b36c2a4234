"""Shows a classification's totals by label and period, keeping given and predicted labels apart."""

from functools import partial
from itertools import cycle
from typing import Any

import pandas as pd

from civicflow.analysis.classify.result import ClassifyResult
from civicflow.report.blocks import COLOURS, INK, Block, Chart, Heading, Listing, Paragraph
from civicflow.report.publication import LEAST_GROUP, blurred

BASES = {
    "given": "Given",
    "correction": "Corrected",
    "lookup": "Looked up",
    "model": "Model",
    "llm": "Language model",
    "none": "Not filled",
}
NO_LABEL = "(no label)"
SMALLER_LABELS = "(smaller labels)"
PALETTE = [*COLOURS[:-1], "#6F4E37", "#5D3A9B", INK]
NO_TREND = (
    "A predicted total lacks its part of what has no label, so a fall from a given one may not be real."
)
PALE_GREY = "#c4c9cf"


def totals(result: ClassifyResult, *, public: bool = False) -> list[Block]:
    options = result.options
    what = options.amount or "Rows"
    table = result.totals.fillna({"label": NO_LABEL})
    table["value"] = table["amount" if options.amount else "rows"].astype("float64")
    if public:
        table = table[table.groupby("label")["rows"].transform("sum") >= LEAST_GROUP]
        if table.empty:
            return []
    add_up = partial(_sums, public=public, amounts=bool(options.amount))
    sizes = table.groupby("label")["value"].sum().sort_values(ascending=False, kind="stable")
    table["label"] = pd.Categorical(table["label"], sorted(sizes.index, key=lambda label: label == NO_LABEL))
    table["basis"] = pd.Categorical(table["basis"].map(BASES), BASES.values())
    blocks: list[Block] = [Heading(f"Totals by {options.label}")]
    if public:
        rounded = "Each amount is rounded by itself, and totals" if options.amount else "Totals"
        blocks.append(Paragraph(f"{rounded} of under {LEAST_GROUP} rows are left out."))
    by_basis = Listing(
        f"{what}, by where the label comes from",
        _spread(add_up(table, ["label", "basis"])),
        "Guesses that were not accepted count under no label, so the labels that are hard to guess run low.",
    )
    if not options.time:
        return [*blocks, by_basis]
    table["period"] = table["period"].cat.add_categories("(none)").fillna("(none)")
    table["origin"] = (table["basis"] == BASES["given"]).map({True: "given", False: "predicted"})
    if (sums := add_up(table, ["period", "origin", "label"])).empty:
        return [*blocks, by_basis]
    chart = _by_period(sums.reset_index(), what, options.time)
    return [*blocks, chart, by_basis, _by_period_listed(sums, what, options.time)]


def _sums(table: pd.DataFrame, keys: list[str], *, public: bool, amounts: bool) -> pd.Series:
    sums = table.groupby(keys, observed=True)[["value", "rows"]].sum()
    if not public:
        return sums["value"]
    large = sums.loc[sums["rows"] >= LEAST_GROUP, "value"]
    return large.map(blurred) if amounts else large


def _spread(sums: pd.Series) -> pd.DataFrame:
    """Turn sums into a table in which the last key runs across."""
    wide = sums.unstack().sort_index(axis="columns")
    wide.columns = wide.columns.astype("str")
    return wide.reset_index(names=[name.capitalize() for name in wide.index.names], allow_duplicates=True)


def _by_period_listed(sums: pd.Series, what: str, time: str) -> Listing:
    unit, scale = (", in millions", 1e6) if sums.max() >= 1e8 else ("", 1)
    wide = _spread(sums / scale)
    if NO_LABEL in wide:  # In sight, however wide the table is.
        wide.insert(2, NO_LABEL, wide.pop(NO_LABEL))
    return Listing(f"{what} by {time}{unit}", wide.round(1) if unit else wide, NO_TREND)


def _by_period(table: pd.DataFrame, what: str, time: str) -> Chart:
    labels = [label for label in table["label"].cat.categories if label != NO_LABEL]
    if len(labels) > len(PALETTE):
        labels[len(PALETTE) - 1 :] = [SMALLER_LABELS]
    colours = dict(zip(labels, cycle(PALETTE))) | {NO_LABEL: PALE_GREY}
    drawn = table["label"].astype("str").where(table["label"].isin(colours), SMALLER_LABELS)
    traces: list[dict[str, Any]] = []
    for label, colour in colours.items():
        for place, (origin, part) in enumerate(table[drawn == label].groupby("origin")):
            sums = part.groupby("period", observed=True)["value"].sum()
            hatching = {
                "shape": "/" if origin == "predicted" and label != NO_LABEL else "",
                "fillmode": "overlay",
                "fgcolor": "#ffffff",
            }
            traces.append(
                {
                    "type": "bar",
                    "name": label,
                    "legendgroup": label,
                    "showlegend": not place,
                    "x": list(sums.index),
                    "y": sums.to_numpy(),
                    "hovertext": label if label == NO_LABEL else f"{label}, {origin}",
                    "hovertemplate": "%{x}, %{hovertext}: %{y:,.0f}<extra></extra>",
                    "marker": {"color": colour, "pattern": hatching},
                }
            )
    periods = list(table["period"].cat.remove_unused_categories().cat.categories)
    axis = {"type": "category", "categoryorder": "array", "categoryarray": periods}
    largest = table.groupby("label", observed=True)["value"].sum().drop(NO_LABEL, errors="ignore")
    return Chart(
        f"Over all periods, {largest.idxmax()} has the largest total"
        if len(largest)
        else "No row has a label",
        traces,
        time,
        what,
        {"barmode": "relative", "xaxis": axis, "height": 460},
        f"Solid bars are labels as given. Hatched bars are predicted here, not the source's own. {NO_TREND}",
        table.rename(columns={"value": what}),
        least_width=560,
    )
