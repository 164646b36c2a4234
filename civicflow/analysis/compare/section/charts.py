"""Draws a comparison: ranked bars, lines over time and a funnel plot, with the tables behind them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.compare import chance
from civicflow.analysis.compare.result import SMALL
from civicflow.analysis.compare.run import grid_of
from civicflow.analysis.compare.section.findings import headline, large_enough
from civicflow.analysis.compare.section.phrases import Phrases
from civicflow.analysis.compare.standings import throughout
from civicflow.report.blocks import COLOURS, GREY, INK, Block, Chart, Choice, Heading, Listing
from civicflow.report.drawing import short
from civicflow.report.wording import capitalised, singular

MOST_BARS, MOST_LINES, MOST_POINTS, MOST_LISTED = 20, 5, 4000, 20_000
MOST_TICKS, MOST_LONG_TICKS = 5, 3
LONGEST_NAME = 30
LEADER, PALE = COLOURS[5], "#b6bec7"
LOW, HIGH = "Margin from", "Margin to"


def shown(say: Phrases, rows: pd.DataFrame, groups: Any) -> pd.DataFrame:
    """Return rows of the table under the reader's headings. `groups` gives each row's group."""
    method, rows = say.result.method, rows.reset_index(drop=True)
    columns = {}
    if method.by:
        columns = {"Rank": rows["rank"], say.group_heading: say.result.groups["name"].take(groups).array}
    columns[say.rate_heading] = say.rates(rows["rate"].astype("float64"))
    if rows["low"].notna().any():
        columns |= {LOW: say.rounded(rows["low"] * say.scale), HIGH: say.rounded(rows["high"] * say.scale)}
    if method.per:
        columns[say.value_heading] = say.rounded(rows["value"].astype("float64"), is_count=True)
        columns[say.per_heading] = say.rounded(rows["per"])
    if method.measure == "average" and rows["rows"].max() > 1:
        columns["Rows"] = rows["rows"]
    if rows["change"].notna().any():
        columns |= {
            "Change": say.rates(rows["change"]),
            "Change (%)": say.rounded(rows["change_percent"].round()),
        }
    if rows["status"].notna().any():
        columns["Note"] = rows["status"]
    return pd.DataFrame(columns)


def ranking(say: Phrases) -> Iterator[Block]:
    """Yield the ranked bars, and the table of all groups in the latest period."""
    result, found = say.result, say.result.standings
    if not result.method.by:
        return
    now = result.in_period(result.periods.latest)
    yield Heading("The ranking")
    if found.second:
        eligible = _eligible(say)
        among = f", among {say.plural} with {large_enough(say)}" * (found.eligible < found.rated)
        charts = {"Highest": _bars(say, eligible.head(MOST_BARS), headline(say) + among)}
        if len(eligible) > MOST_BARS >= len(found.lowest) and not (found.lacks_zeros or found.odd_zeros):
            title = f"The {MOST_BARS} {say.plural} with the lowest {say.subject}{say.when}{among}"
            charts["Lowest"] = _bars(say, eligible.tail(MOST_BARS), title)
        yield Choice("Show", charts, "Highest")
    rows = now.head(MOST_LISTED)
    table, trends = shown(say, rows, rows.index), result.groups.head(MOST_LISTED)
    caption = f"Rank 1 is the highest, and equal figures share a rank. {_on_margins(table)}"
    title = f"The {say.plural} in this version" if say.blur else f"Every {singular(say.plural)}"
    if found.passed_over:
        larger = rows["rank"].where(rows["status"] != SMALL).rank(method="min").astype("Int64")
        table["Rank among the larger"] = larger
    if "Change" in table:
        caption = f"{caption.strip()} Change is from the {say.unit} before."
    if trends["trend_is_clear"].any():
        step = "year" if result.periods.unit else "period"
        table[f"Trend (% a {step})"] = say.rounded(trends["trend"].where(trends["trend_is_clear"]).round(1))
        caption += " A trend is given only where it is clear."
    if len(rows) < len(now):
        caption += f" These are the first {len(rows):,}; the full table has all {len(now):,}."
    yield Listing(title + say.when, _tidied(say, table), caption.strip(), len(table) > MOST_BARS)


def _tidied(say: Phrases, table: pd.DataFrame) -> pd.DataFrame:
    """Round a rate, its margin and its change alike, to three digits of a usual rate."""
    sizes = table[say.rate_heading].abs()
    places = max(2 - int(np.floor(np.log10(sizes[sizes > 0].median()))), 0) if sizes.any() else 2
    own = [say.rate_heading] * bool(
        say.result.method.per or (say.combines_rows and say.result.method.measure == "average")
    )
    return table.round(dict.fromkeys([*own, LOW, HIGH, *["Change"] * bool(own)], places))


def _on_margins(table: pd.DataFrame) -> str:
    return "The margin is how far chance could have moved the figure." * (LOW in table)


def _bars(say: Phrases, rows: pd.DataFrame, title: str) -> Chart:
    found, data = say.result.standings, shown(say, rows, rows.index)
    names, rates = data[say.group_heading], data[say.rate_heading].to_numpy()
    leads = rows.index.isin([one.group for one in found.leaders])
    trace: dict[str, Any] = {
        "type": "bar",
        "orientation": "h",
        "x": rates,
        "y": np.arange(len(rows)),
        "marker": {"color": [LEADER if first else COLOURS[4] for first in leads]},
        "hovertext": [f"{name}: {say.rate(rate)}" for name, rate in zip(names, rows["rate"], strict=True)],
        "hoverinfo": "text",
    }
    caption = ""
    if LOW in data:
        reach = {"array": data[HIGH].to_numpy() - rates, "arrayminus": rates - data[LOW].to_numpy()}
        trace["error_x"] = reach | {"color": INK, "thickness": 1, "width": 0}
        caption += "Each thin line shows how far chance could have moved the figure. "
    # Names stand over their bars, so that a phone has the whole width for both.
    labels = [
        {"text": f"{short(name, 40)}: {say.rate(rate)}", "x": 0, "xref": "paper", "y": place, "yshift": 13}
        | {"xanchor": "left", "showarrow": False, "borderpad": 0, "bgcolor": "#fff", "font": {"size": 12}}
        for place, (name, rate) in enumerate(zip(names, rows["rate"], strict=True))
    ]
    layout: dict[str, Any] = {
        "height": 80 + 32 * len(rows),
        "bargap": 0.68,
        "annotations": labels,
        "margin": {"l": 8, "r": 16, "t": 8, "b": 48},
        "xaxis": {"rangemode": "tozero", "nticks": 6, "tickangle": 0},
        "yaxis": {"range": [len(rows) - 0.5, -0.9], "visible": False},
    }
    if found.overall is not None and not found.lacks_zeros:
        at = say.rates(pd.Series([found.overall])).item()
        line = {"color": GREY, "dash": "dot", "width": 1.5}
        across = {"x0": at, "x1": at, "yref": "paper", "y0": 0, "y1": 1}
        layout["shapes"] = [{"type": "line", "line": line, "layer": "below", **across}]
        caption += (
            f"The dotted line is all {'these' if say.blur else 'the'} {say.plural} together: "
            f"{say.rate(found.overall)}."
        )
    return Chart(title, [trace], say.rate_heading, say.group_heading, layout, caption.strip(), data)


def over_time(say: Phrases, *, of_all: bool) -> Iterator[Block]:
    """Yield the lines of all groups together and of the highest ones. `of_all` allows the first."""
    result, periods = say.result, say.result.periods
    if len(periods.names) < 2:
        return
    grid, found, charts = grid_of(result), result.standings, {}
    span = f"{periods.names[0]} to {periods.names[-1]}"
    highest = result.groups["name"][_eligible(say).index[:MOST_LINES]]
    rates = {name: say.rates(pd.Series(grid.rate[group])) for group, name in highest.items()}
    steady = throughout(grid)
    if of_all and result.method.by and grid.has_overall and not found.lacks_zeros and steady.sum() > 1:
        values, bases = grid.pooled(steady)
        in_total = bool(result.method.per) and not grid.adds_bases
        overall = pd.Series(values / bases * ((result.method.times or 1) if grid.adds_bases else 1))
        count = int(steady.sum())
        name = say.all_of(count) if steady.all() else f"the {say.groups(count)} with every {say.unit}"
        line = {capitalised(name): say.rounded(overall, is_count=True) if in_total else say.rates(overall)}
        title = f"The {say.whole if in_total else say.subject}, {span}, in {name}"
        charts["All together"] = _lines(say, title, line, say.value_heading if in_total else say.rate_heading)
    if rates:
        some = f"{len(rates)} {'larger ' * bool(found.passed_over)}{say.plural}"
        whose = f", in the {some} where it was highest{say.when}" * (found.rated > len(rates))
        charts["The highest"] = _lines(say, f"The {say.subject}, {span}{whose}", rates, say.rate_heading)
    if charts:
        yield Heading("Over time")
        yield from charts.values()
    if not result.method.by:
        table = shown(say, result.table, None)
        table.insert(0, capitalised(say.unit), periods.names)
        yield Listing(f"Every {say.unit}", _tidied(say, table), _on_margins(table), len(table) > MOST_BARS)


def _eligible(say: Phrases) -> pd.DataFrame:
    """Return the latest period's rows for the groups that are large enough to lead, the highest first."""
    now = say.result.in_period(say.result.periods.latest)
    return now[now["rate"].notna() & (now["status"] != SMALL)].sort_values("rank", kind="stable")


def _lines(say: Phrases, title: str, lines: dict[str, pd.Series], y_label: str) -> Chart:
    periods, traces = say.result.periods, []
    times, places = np.array(periods.times), np.arange(len(periods.names))
    whole = (places >= periods.first) & (places <= periods.latest)
    few = len(places) <= 40
    for (name, rates), colour in zip(lines.items(), [LEADER, *COLOURS[:3], COLOURS[3]], strict=False):
        look = {"x": times, "name": short(name, LONGEST_NAME), "legendgroup": name, "mode": "lines+markers"}
        look |= {
            "hovertext": periods.names,
            "hoverinfo": "text+y+name",
            "line": {"color": colour, "width": 2},
        }
        alone = (rates.shift().isna() & rates.shift(-1).isna()).to_numpy()
        sizes = {"size": np.where(alone | few, 6, 0), "opacity": 1, "line": {"width": 0}}
        traces.append(look | {"y": rates.where(whole).to_numpy(), "marker": sizes})
        if not whole.all():
            hollow = {"symbol": "circle-open", "size": 8, "color": colour}
            marks = {"y": rates.mask(whole).to_numpy(), "mode": "markers", "marker": hollow}
            traces.append(look | marks | {"showlegend": False})
    step = len(places) // -(MOST_TICKS if periods.unit == "year" else MOST_LONG_TICKS)
    ticks = places[::step][::-1]
    axis: dict[str, Any] = {"tickvals": times[ticks], "ticktext": [_tick(periods.names[n]) for n in ticks]}
    if periods.unit and np.ptp(times) > (10 if periods.unit == "year" else 4):
        axis = {"nticks": 6, "tickformat": "d"}
    layout = {
        "height": 340 + 20 * len(lines),
        "showlegend": len(lines) > 1,
        "xaxis": axis | {"tickangle": 0, "tickfont": {"size": 11}, "showgrid": False, "zeroline": False},
        "yaxis": {"rangemode": "tozero"},
    }
    caption = f"A hollow mark is a {say.unit} that is not whole. " * (not whole.all())
    caption += "A break in a line is a missing figure, not a zero." * any(
        own[whole].hasnans for own in lines.values()
    )
    data = pd.DataFrame({capitalised(say.unit): periods.names} | lines)
    return Chart(title, traces, capitalised(say.unit), y_label, layout, caption.strip(), data)


def _tick(period: str) -> str:
    """Shorten a period's name for an axis, to `Q1 2021` or `3 May 2021`."""
    for number, word in enumerate(["first", "second", "third", "fourth"], 1):
        period = period.replace(f"the {word} quarter of", f"Q{number}")
    words = period.removeprefix("the week of ").split()
    return " ".join(
        word[:3] if word.istitle() and word.isalpha() and len(words) > 1 else word for word in words
    )


def funnel(say: Phrases) -> Iterator[Block]:
    """Yield the plot of each rate against its population, with the limits of chance."""
    result, found = say.result, say.result.standings
    if found.above is None or found.below is None or not found.overall or found.rated < 3:
        return
    now = result.in_period(result.periods.latest).dropna(subset="rate")
    times, counts, bases = result.method.times or 1, now["value"].to_numpy("float64"), now["per"].to_numpy()
    dispersion = result.method.dispersion
    few, many = chance.tails(np.round(counts / dispersion), bases * found.overall / times / dispersion)
    outer = chance.LEVEL / found.rated
    sides = pd.Series(
        np.select([many < outer / 2, few < outer / 2], ["Clearly above", "Clearly below"], "Within chance"),
        now.index,
    )
    sizes = np.geomspace(bases.min() / 1.1, bases.max() * 1.1, 80)
    traces: list[dict[str, Any]] = []
    for level, name, dash in ((chance.LEVEL, "Usual range", "dot"), (outer, "Outer limit", "dash")):
        limits = chance.usual_counts(sizes * found.overall / times / dispersion, level)
        y = np.concatenate([limits[0] / sizes, [np.nan], limits[1] / sizes]) * times * say.scale * dispersion
        traces.append(_guide(name, np.concatenate([sizes, [np.nan], sizes]), y, dash))
    traces.append(
        _guide("Overall", sizes[[0, -1]], np.full(2, say.rates(pd.Series([found.overall])).item()), "solid")
    )
    drawn = []
    for side, colour in (("Within chance", PALE), ("Clearly below", COLOURS[0]), ("Clearly above", LEADER)):
        rows = now[sides == side]
        if len(rows := rows.iloc[:: len(rows) // MOST_POINTS + 1]):
            drawn.append(data := shown(say, rows, rows.index).assign(**{"Against the overall rate": side}))
            marks = {"x": data[say.per_heading].to_numpy(), "y": data[say.rate_heading].to_numpy()}
            marks |= {
                "name": side,
                "mode": "markers",
                "hovertext": data[say.group_heading],
                "hoverinfo": "text+y",
            }
            marker = {"color": colour, "size": 5 if len(now) > 300 else 8, "opacity": 0.8}
            traces.insert(len(drawn) - 1, marks | {"marker": marker})
    # A few tiny places would flatten all the others.
    rates, steady = now["rate"] * say.scale, (now["status"] != SMALL) | (sides == "Clearly above")
    top = 1.08 * min(rates.max(), max(1.5 * rates[steady].max() if steady.any() else 0, rates.quantile(0.99)))
    caption = (
        f"Each point is a {singular(say.plural)}. The smaller it is, the further chance can move its rate, "
        "so the lines form a funnel. If all had the same risk, 19 in 20 would lie within the usual range, "
        "and most likely none beyond the outer limit."
    )
    if beyond := int((rates > top).sum()):
        are = "is" if beyond == 1 else "are"
        caption += f" {capitalised(say.groups(beyond))} with a higher rate, all small, {are} off the top."
    if found.lacks_zeros:
        caption += f" The table lacks the {say.plural} with no {say.what}, so the overall line is too high."
    if (sample := sum(map(len, drawn))) < len(now):
        caption += f" It shows a sample of {sample:,}."
    spread = bases.max() / bases.min()
    log_axis = {"type": "log", "dtick": 1 if spread > 300 else "D2", "tickformat": "~s", "tickangle": 0}
    layout = {
        "height": 460,
        "xaxis": log_axis if spread > 30 else {"nticks": 6},
        "yaxis": {"range": [-0.03 * top, top]},
    }
    outside = found.above + found.below
    some = f"{outside:,} of {say.groups(found.rated)}" if outside else f"No {singular(say.plural)}"
    title = f"{some} {'differ' if outside > 1 else 'differs'} from the overall rate by more than chance"
    yield Heading("Size and chance")
    yield Chart(title, traces, say.per_heading, say.rate_heading, layout, caption, pd.concat(drawn[::-1]))


def _guide(name: str, x: np.ndarray, y: np.ndarray, dash: str) -> dict[str, Any]:
    line = {"color": INK, "width": 1, "dash": dash}
    return {"name": name, "x": x, "y": y, "mode": "lines", "line": line, "hoverinfo": "skip"}
