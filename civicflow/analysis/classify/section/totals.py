"""Shows a classification's totals by label and period, keeping given and predicted labels apart."""

from functools import partial
from itertools import cycle
from typing import Any

import pandas as pd

from civicflow.analysis.classify.result import ClassifyResult
from civicflow.analysis.classify.section.findings import is_private
from civicflow.report.blocks import COLOURS, GREY, INK, Block, Chart, Heading, Listing, Paragraph
from civicflow.report.publication import LEAST_GROUP, blurred
from civicflow.report.wording import heading

BASES = {
    "given": "Given",
    "correction": "Corrected",
    "lookup": "Looked up",
    "model": "Model",
    "llm": "Language model",
    "none": "Not filled",
}
NO_LABEL = "(not filled)"
SMALLER_LABELS = "(smaller labels)"
PALETTE = [*COLOURS[:-1], "#6F4E37", "#5D3A9B", INK]
NO_TREND = (
    "A filled-in total lacks its part of what has no label, so a fall from a given one may not be real."
)
POOLED = "(several labels)"
PALE_GREY = "#c4c9cf"


def totals(result: ClassifyResult, *, public: bool = False) -> list[Block]:
    """Show the totals by label and basis, and by period if there is a time column."""
    options = result.options
    what = heading(options.amount) if options.amount else "Rows"
    table = result.answers[["period", "label", "basis"]].assign(
        label=result.answers["label"].where(result.answers["basis"] != "none", NO_LABEL),
        value=result.answers["amount"] if options.amount else 1.0,
    )
    if public:
        table = table[table.groupby("label")["value"].transform("size") >= LEAST_GROUP]
        if table.empty:
            return []
    add_up = partial(_sums, public=public, amounts=bool(options.amount))
    sizes = table.groupby("label")["value"].sum().sort_values(ascending=False, kind="stable")
    table["label"] = pd.Categorical(table["label"], sorted(sizes.index, key=lambda label: label == NO_LABEL))
    table["basis"] = pd.Categorical(table["basis"].map(BASES), BASES.values())
    blocks: list[Block] = [Heading(f"Totals by {heading(options.label).lower()}")]
    if public:
        few = ", or that a few rows make up, is left out or joined to others. Amounts are rounded"
        blocks.append(
            Paragraph(f"A total of under {LEAST_GROUP} rows{few if options.amount else ' is left out'}.")
        )
    by_basis = Listing(
        f"{what}, by where the label comes from",
        _spread(add_up(table, ["label", "basis"])),
        "Guesses that were not accepted count under no label, so the labels that are hard to guess run low.",
    )
    if not options.time:
        return [*blocks, by_basis]
    table["period"] = table["period"].cat.add_categories("(none)").fillna("(none)")
    origins = {BASES["given"]: "given", BASES["none"]: "not filled"}
    table["origin"] = (
        table["basis"].map({name: origins.get(name, "filled in") for name in BASES.values()}).astype("str")
    )
    if public:
        table["label"] = _pooled(table)
    if (sums := add_up(table, ["period", "origin", "label"])).empty:
        return [*blocks, by_basis]
    time = heading(options.time)
    chart = _by_period(sums.reset_index(), what, time, public)
    return [*blocks, chart, by_basis, _by_period_listed(sums, what, time.lower())]


def _pooled(table: pd.DataFrame) -> pd.Series:
    """Join the labels that a period may not publish, and the smallest others until the sum may be published.

    Leaving them out would make the period's bar fall for no reason.
    """
    labels = table["label"].cat.add_categories(POOLED)
    for _, period in table[table["label"] != NO_LABEL].groupby(["period", "origin"], observed=True):
        parts = sorted(
            (part for _, part in period.groupby("label", observed=True)["value"]), key=pd.Series.sum
        )
        shown = [part for part in parts if not is_private(part)]
        pool = [part for part in parts if is_private(part)]
        while pool and shown and is_private(pd.concat(pool)):
            pool.append(shown.pop(0))
        for part in pool:
            labels[part.index] = POOLED
    return labels


def _sums(table: pd.DataFrame, keys: list[str], *, public: bool, amounts: bool) -> pd.Series:
    parts = table.groupby(keys, observed=True)["value"]
    if not public:
        return parts.sum()
    large = parts.sum()[~parts.agg(is_private).astype(bool)]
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


def _by_period(table: pd.DataFrame, what: str, time: str, public: bool) -> Chart:
    labels = [label for label in table["label"].cat.categories if label not in (NO_LABEL, POOLED)]
    if len(labels) > len(PALETTE):
        labels[len(PALETTE) - 1 :] = [SMALLER_LABELS]
    colours = dict(zip(labels, cycle(PALETTE))) | {POOLED: GREY, NO_LABEL: PALE_GREY}
    drawn = table["label"].astype("str").where(table["label"].isin(colours), SMALLER_LABELS)
    traces: list[dict[str, Any]] = []
    for label, colour in colours.items():
        for place, (origin, part) in enumerate(reversed([*table[drawn == label].groupby("origin")])):
            sums = part.groupby("period", observed=True)["value"].sum()
            hatching = {
                "shape": "/" if origin == "filled in" else "",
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
    largest = table.groupby("label", observed=True)["value"].sum().drop([NO_LABEL, POOLED], errors="ignore")
    return Chart(
        f"{'In this chart' if public else 'Over all periods'}, {largest.idxmax()} has the largest total"
        if len(largest)
        else "No row has a label",
        traces,
        time,
        what,
        {"barmode": "relative", "xaxis": axis, "height": 460},
        f"Solid bars are labels as given. Hatched bars were filled in here, and are not the source's own. "
        f"Pale grey ones are not filled. {NO_TREND}",
        table.set_axis([time, "Origin", "Label", what], axis="columns"),
        least_width=560,
    )
