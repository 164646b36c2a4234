"""Shows how each question was answered, in all and by group, and where answers are missing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from civicflow.analysis.relate.result import ALPHA, Answers, Breakdown, Missing, RelateResult
from civicflow.analysis.relate.section.style import named, noun, one_row_each, quoted
from civicflow.report.blocks import COLOURS, Block, Bullets, Chart, Heading, Listing, Paragraph
from civicflow.report.drawing import Panels, marker, short, titled
from civicflow.report.publication import LEAST_GROUP
from civicflow.report.wording import label, rows_are
from civicflow.words import counted, decimals, keys_by_value, share

RAMP = np.array([(213, 94, 0), (240, 180, 110), (221, 224, 228), (125, 190, 228), (0, 114, 178)])
"""The colours run from orange for the lowest answer to blue for the highest."""
MOST_SCALES = 12
MOST_HISTOGRAMS = 24
MOST_CONTRASTS = 40
BARS_BY_GROUP = 14
MOST_COLUMNS_DRAWN = 40


def answers(result: RelateResult) -> Iterator[Block]:
    """Draw each column's answers, and then the answers by group."""
    yield Heading("The answers")
    scales = _by_scale(result.answers)
    for names in scales[:MOST_SCALES]:
        ranked = sorted(names, key=lambda name: -(result.answers[name].mean or 0))
        first, last = (
            f"{quoted(name)} ({result.answers[name].mean:.2f})" for name in (ranked[0], ranked[-1])
        )
        title = f"{first} has the highest average answer, and {last} the lowest"
        if len(names) == 1:
            title = f"The answers to {quoted(names[0])}"
        yield _bars(title, {name: result.answers[name] for name in ranked})
    rated = {name for names in scales[:MOST_SCALES] for name in names}
    if others := {name: one for name, one in result.answers.items() if name not in rated}:
        yield _histograms(others)
    for name, breakdown in result.by.items():
        yield Heading(f"The answers by {label(name)}")
        yield from _contrasts(label(name), breakdown, scales[0] if scales else [])


def public_answers(result: RelateResult) -> Iterator[Block]:
    """Draw the answers that may be published: ratings, in groups that are not small.

    A histogram is left out, since it ends at somebody's exact amount.
    """
    rated = {
        name: result.answers[name] for names in _by_scale(result.answers)[:MOST_SCALES] for name in names
    }
    rated = {name: one for name, one in rated.items() if sum(one.counts) >= LEAST_GROUP}
    by = {}
    for grouping, breakdown in result.by.items():
        columns = {
            name: contrast
            for name, contrast in breakdown.columns.items()
            if name in rated and all(sum(one.counts) >= LEAST_GROUP for one in contrast.groups.values())
        }
        if columns:
            by[grouping] = replace(breakdown, columns=columns)
    if rated:
        yield from answers(replace(result, answers=rated, by=by))


def _by_scale(given: dict[str, Answers]) -> list[list[str]]:
    """Return the columns on each scale that is in words or that several share, the commonest first."""
    scales = keys_by_value({name: tuple(one.labels) for name, one in given.items() if one.labels})
    shown = (
        names for labels, names in scales.items() if len(names) > 1 or not labels[-1].lstrip("-").isdigit()
    )
    return sorted(shown, key=len, reverse=True)


def _bars(title: str, given: dict[str, Answers]) -> Chart:
    names, labels = list(given), next(iter(given.values())).labels
    counts = np.array([one.counts for one in given.values()])
    shares = (100 * np.array([one.shares for one in given.values()])).round(1)
    steps = np.linspace(0, len(RAMP) - 1, len(labels))
    colours = np.transpose([np.interp(steps, range(len(RAMP)), channel) for channel in RAMP.T])
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": short(answer),
            "x": shares[:, n],
            "y": names,
            "customdata": counts[:, n],
            "marker": {"color": "rgb({:.0f},{:.0f},{:.0f})".format(*colours[n])},
            "hovertemplate": "%{y}: %{x}% (%{customdata:,})",
        }
        for n, answer in enumerate(labels)
    ]
    layout = one_row_each(names) | {"barmode": "stack", "xaxis": {"range": [0, 100]}}
    share = "Share of those who answered (%)"
    data = pd.DataFrame({"Column": np.repeat(names, len(labels)), "Answer": labels * len(names)})
    data = data.assign(**{share: shares.ravel(), "Rows": counts.ravel()})
    return Chart(title, traces, share, "", layout, "Gaps, and answers read as gaps, are not counted.", data)


def _histograms(given: dict[str, Answers]) -> Chart:
    shown = dict(list(given.items())[:MOST_HISTOGRAMS])
    panels, data = Panels(len(shown), across=2), []
    for name, one in shown.items():
        middles = one.values if one.labels else _middles(one.values)
        values = one.labels or [f"{low:,.6g} to {high:,.6g}" for low, high in pairwise(one.values)]
        shares = np.round(100 * np.array(one.shares), 1)
        bars = {"type": "bar", "name": name, "x": middles, "y": shares, "marker": {"color": COLOURS[0]}}
        bars |= {"hovertext": values, "hoverinfo": "text+y"}
        panels.add([bars], titled(short(label(name), 22)), panels.counting("Share (%)"))
        data += [(name, *cells) for cells in zip(values, shares, one.counts, strict=True)]
    name = max(shown, key=lambda name: max(shown[name].shares))
    rest = f" These are the first {len(shown)} of {len(given)}." if len(shown) < len(given) else ""
    title = f"{quoted(name)} {'is the most bunched of these columns,' if len(shown) > 1 else 'lies'}"
    return Chart(
        f"{title} around a median of {shown[name].median:,.6g}",
        panels.traces,
        "",
        "",
        panels.layout | {"showlegend": False, "bargap": 0.05},
        f"Filled gaps are not counted. A bar at either end may also hold far-off values: point at it.{rest}",
        pd.DataFrame(data, columns=["Column", "Value", "Share (%)", "Rows"]),
    )


def _middles(edges: list[float]) -> np.ndarray:
    """Place the bins side by side at the usual width, since one at either end may be far wider."""
    width, middle = np.median(np.diff(edges)), (len(edges) - 1) // 2
    places: np.ndarray = edges[middle] + width * (np.arange(len(edges) - 1) - middle + 0.5)
    return places


def _contrasts(by: str, breakdown: Breakdown, rated: list[str]) -> Iterator[Block]:
    columns = breakdown.columns
    if names := [name for name in columns if name in rated][:MOST_CONTRASTS]:
        yield _means(by, breakdown, names)
        few = names[: max(BARS_BY_GROUP // len(breakdown.sizes), 1)]
        bars = {
            f"{label(name)} ({by}: {group})": one
            for name in few
            for group, one in columns[name].groups.items()
        }
        yield _bars(f"How each group answered {named(few, 2)}", bars)
    rows = [
        {
            "Column": label(name),
            **{f"Mean: {group}": decimals(one.mean) for group, one in contrast.groups.items()},
            "Explained (%)": decimals(100 * contrast.effect, 1),
            "Beyond chance": contrast.p < ALPHA,
        }
        for name, contrast in columns.items()
    ]
    sizes = ", ".join(f"{group} {size:,}" for group, size in breakdown.sizes.items())
    blank = f"; {breakdown.blank:,} with none are left out" if breakdown.blank else ""
    yield Listing(
        f"The columns by {by}",
        pd.DataFrame(rows),
        f"Rows: {sizes}{blank}. Explained is the share of the variance of ranks between the groups. "
        "Beyond chance is by Kruskal and Wallis's test, allowing for the number of columns.",
    )


def _means(by: str, breakdown: Breakdown, names: list[str]) -> Chart:
    traces = [
        {
            "x": [decimals(breakdown.columns[name].groups[group].mean) for name in names],
            "y": names,
            "mode": "markers",
            "name": f"{short(group)} ({size:,})",
            "marker": marker(number) | {"size": 9},
        }
        for number, (group, size) in enumerate(breakdown.sizes.items(), 1)
    ]
    top = breakdown.columns[names[0]]
    scale = next(iter(top.groups.values()))
    return Chart(
        f"By {by}, the ratings on this scale differ most on {quoted(names[0])}"
        if top.p < ALPHA
        else f"By {by}, no rating on this scale differs beyond chance",
        traces,
        "Average answer",
        "",
        one_row_each(names, showgrid=True)
        | {
            "xaxis": {
                "tickvals": scale.values,
                "ticktext": scale.labels,
                "range": [scale.values[0] - 0.4, scale.values[-1] + 0.4],
            }
        },
        "The largest differences come first.",
        pd.DataFrame(
            {"Column": names} | {f"Average answer: {trace['name']}": trace["x"] for trace in traces}
        ),
    )


def rows_with_gaps(result: RelateResult) -> str:
    missing = result.missing
    some, have = missing.rows_with_gaps, "has" if missing.rows_with_gaps == 1 else "have"
    unanswered = "left a question unanswered" + ", or did not know" * bool(result.no_answers)
    lack = unanswered if noun(result) == "question" else f"{have} a gap"
    return f"{some:,} of {rows_are(missing.rows)} ({share(some / missing.rows)}) {lack}"


def _variation_in_words(result: RelateResult) -> str:
    sets = result.imputations
    shift = max(one.correlation_shift for one in sets)
    sentence = f"No single imputation moves a correlation by more than {max(shift + 0.005, 0.01):.2f}."
    if result.groups is None or not result.factors.suggested:
        return sentence
    if moved := result.unsettled:
        sentence += f" In at least one, the group changes for {named(moved, 4)}."
    else:
        sentence += " All give the same groups."
    if len(votes := sorted({one.voted_k for one in sets if one.voted_k})) > 1:
        sentence += f" The vote on the number of groups runs from {votes[0]} to {votes[-1]}."
    if len(counts := sorted({one.suggested_factors for one in sets})) > 1:
        sentence += f" The number of factors runs from {counts[0]} to {counts[-1]}."
    return sentence


def gaps(result: RelateResult) -> Iterator[Block]:
    """Show where the gaps are, whether they look random, and how much the imputations differ."""
    missing = result.missing
    yield Heading("The gaps")
    if not missing.cells:
        yield Paragraph("No value is missing.")
        return
    yield _by_column(missing)
    yield Chart(
        rows_with_gaps(result),
        [
            {
                "type": "bar",
                "x": list(missing.per_row),
                "y": list(missing.per_row.values()),
                "texttemplate": "%{y:,}",
            }
        ],
        "Gaps in the row",
        "Rows",
        {"height": 280, "xaxis": {"dtick": 1 + max(missing.per_row) // 20}},
    )
    patterns = [(named(pattern.lacks, 6) or "nothing", pattern.rows) for pattern in missing.patterns]
    yield Listing(
        f"The commonest of {counted(missing.pattern_count, 'pattern')} of gaps",
        pd.DataFrame(patterns, columns=["Missing", "Rows"]),
    )
    yield Bullets([missing.little.reading, missing.jamshidian_jalal.reading, missing.reading])
    yield Paragraph(
        "Imputation allows for gaps that depend on a row's other answers. No method, and neither test, can "
        "tell whether a gap depends on the missing answer itself."
    )
    if result.imputations:
        yield Paragraph(_variation_in_words(result))
        yield _imputations(result)


def _by_column(missing: Missing) -> Chart:
    counts = pd.Series(missing.per_column)
    most = counts[counts > 0].nlargest(MOST_COLUMNS_DRAWN)
    names = list(most.index)
    return Chart(
        f"No column has more gaps than {named(names[:1])} ({most.iloc[0] / missing.rows:.1%} of rows)",
        [{"type": "bar", "orientation": "h", "x": most.to_numpy(), "y": names}],
        "Gaps (rows)",
        "",
        one_row_each(names),
        f"In all, {counted(missing.cells, 'gap')} in {(counts > 0).sum()} of {len(counts)} columns.",
        pd.DataFrame({"Column": names, "Gaps (rows)": most.to_numpy()}),
    )


def _imputations(result: RelateResult) -> Listing:
    rows = [
        {
            "Imputation": number,
            "Largest shift in a correlation": decimals(one.correlation_shift, 3),
            **{f"Stress, {d}-D": decimals(stress, 4) for d, stress in one.stress.items()},
            "Groups voted": one.voted_k,
            "Agreement of groups": decimals(one.agreement),
            "Factors": one.suggested_factors,
            "Likeness of factors": decimals(one.congruence, 3),
        }
        for number, one in enumerate(result.imputations, 1)
    ]
    return Listing(
        "What each imputation would have given alone",
        pd.DataFrame(rows).dropna(axis="columns", how="all"),
        "Shift, agreement and likeness compare it with the pooled result. For the last two, 1 is the same.",
    )
