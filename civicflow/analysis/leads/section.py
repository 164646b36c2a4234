"""Builds the report's section on leads. Its findings give counts, and only the lists name a record."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.leads.result import MOST_CITED, Bunching, ChangeOverview, LeadsResult, Linking
from civicflow.report.blocks import (
    COLOURS,
    INK,
    Block,
    Chart,
    Details,
    Heading,
    Listing,
    Notice,
    Paragraph,
    Section,
)
from civicflow.report.wording import capitalised, heading, label, rows_are, singular
from civicflow.words import counted, listed, shortened

A_QUESTION = "Unverified. A lead is a question to ask, never a finding about anyone."
UNVERIFIED = (
    f"{A_QUESTION} A typing mistake, a change in how things are counted or an innocent event can each make "
    "one. Read the original record, and put the question to those concerned, before you publish anything."
)
CHECKS = {
    "jump": ("Wealth against income", "Net worth that grew by far more than income and prices explain."),
    "change": (
        "Sudden changes",
        "A rise or fall that is far larger than usual, both for the same entity and for others of its size.",
    ),
    "unusual": (
        "Unusual rows",
        "A value that is far from those of similar rows, dwarfs them, or does not fit the rest of its row.",
    ),
    "percentage": ("Impossible percentages", "A share of a whole that is below nothing or above all of it."),
    "parts": ("Parts above their total", "Parts that come to more than the total that they belong to."),
    "rate": ("Rates that do not match", "A rate that differs from what the row's own figures give."),
    "repeat": ("Repeated payments", "One amount to one payee within two weeks, or on one invoice number."),
    "bunching": (
        "Amounts just under a threshold",
        "Far more amounts just under a limit than on either side.",
    ),
}
GRADES = (
    "Strong: it stands out far beyond the rest, or cannot be right as written. Moderate: it stands out "
    "enough to ask about. Weak: it is only the furthest of the ordinary rows, and is no lead. A grade says "
    "how odd a record looks, never how likely wrongdoing is."
)
TITLES = {
    "strong": "strong lead, unverified",
    "moderate": "moderate lead, unverified",
    "weak": "weak: no lead",
}
MOST_POINTS, MOST_HISTOGRAMS, LONGEST_CELL = 2_000, 3, 500
PALE = "#9aa3ad"
LOG_AXIS = {"type": "log", "dtick": 1, "tickformat": "~s"}


def section(result: LeadsResult, commands: Mapping[int, str] | None = None) -> Section:
    """Build the section. `commands` gives, for each listed row, the command that saves its page."""
    leads, errors = sum(result.grades.values()), result.counts["unit_errors"]
    caution = A_QUESTION if leads else "That no lead was found does not show that the records are true."
    left_out = [left_out_in_words(result.left_out)] if result.left_out else []
    blocks = [
        Notice(UNVERIFIED),
        *_ranked(result, commands or {}),
        *_unit_errors(result, commands or {}),
        *_changes(result.movement),
        *_bunching(result),
        *_jumps(result),
        *_checks(result),
    ]
    # The reason why a column was left out may quote a cell, so the public version does without it.
    public = Section(
        [_headline(result)],
        [],
        trust=[
            *_on_unit_errors(errors),
            *_on_columns(result, quoted=False),
            *(_in_words(result, note) for note in result.notes if note not in left_out),
        ],
    )
    return Section(
        findings=[_headline(result), *_findings(result)],
        blocks=blocks,
        glance={
            **{f"{name.capitalize()} leads": count for name, count in result.grades.items()},
            "Suspected unit errors": errors,
        },
        trust=[
            caution,
            *_on_unit_errors(errors),
            *_on_columns(result, quoted=True),
            *(_in_words(result, note) for note in result.notes),
        ],
        public=public,
    )


def _headline(result: LeadsResult) -> str:
    rows, leads = rows_are(result.rows), sum(result.grades.values())
    if not result.checks:
        return "There are too few values to tell which rows are unusual."
    if not leads:
        if result.counts["unit_errors"]:
            return f"Suspected unit errors aside, none of the {rows} stands out enough to be a lead."
        return f"This table is quiet: none of its {rows} stands out enough to be a lead."
    strong, found = result.grades["strong"], list(_by_check(result))
    if len(found) == 1:  # The count would stand twice.
        noun = singular(rows_are()) if leads == 1 else rows_are()
        opening = f"Of {rows}, {found[0].replace(f'{leads:,} {noun} ', f'{leads:,} ', 1)}"
    else:
        opening = f"Of {rows}, {leads:,} {'stands' if leads == 1 else 'stand'} out enough to ask about"
    if leads == 1:
        return f"{opening}. It is an unverified lead{', and a strong one' * strong}."
    return f"{opening}. They are unverified leads{f', {strong:,} of them strong' * (0 < strong < leads)}."


def _findings(result: LeadsResult) -> Iterator[str]:
    if len(found := list(_by_check(result))) > 1:
        yield f"Unverified: {listed(found)}."
    if linking := result.linking:
        if not linking.pairs:
            yield "No two filings could be compared, so nothing is known about jumps in net worth."
        elif not result.counts["jumps"]:
            yield f"None of {counted(linking.pairs, 'pair')} of filings shows a jump that is a lead."
        if unlinked := sum(linking.unlinked.values()):
            yield f"{rows_are(unlinked)} could not be compared over time: {_tally(linking.unlinked)}."
    if (moved := result.movement) and moved.tenfold:
        yield (
            f"In {moved.tenfold:,} of the {counted(moved.pairs, 'pair')} of consecutive records "
            f"that could be compared, {label(moved.column)} rose tenfold or more."
        )


def _by_check(result: LeadsResult) -> Iterator[str]:
    """Say what each check found."""
    one, many = singular(rows_are()), rows_are()
    sentences = {
        "jump": (f"{one} shows", f"{many} show", "net worth growing by far more than income"),
        "change": (f"{one} changes", f"{many} change", "sharply from an earlier period"),
        "unusual": (f"{one} has a value", f"{many} have values", "unusually far from the rest"),
        "percentage": ("percentage is", "percentages are", "outside the range that a share can have"),
        "parts": (f"{one} has", f"{many} have", "parts that come to more than their total"),
        "rate": ("rate does", "rates do", "not match the figures in the same row"),
        "repeat": ("payment appears", "payments appear", "more than once"),
        "bunching": ("set of amounts bunches", "sets of amounts bunch", "just under a threshold"),
    }
    for name, (single, several, rest) in sentences.items():
        if (found := result.checks.get(name)) and (count := found.strong + found.moderate):
            yield f"{counted(count, single, several)} {rest}"


def _on_unit_errors(errors: int) -> Iterator[str]:
    if errors:
        yield (
            f"{rows_are(errors)} may be typed in the wrong unit, and so cannot be a lead. "
            "Check each before you quote a total or a mean."
        )


def _on_columns(result: LeadsResult, *, quoted: bool) -> Iterator[str]:
    for name, stray in result.stray_words.items():
        examples = f", such as {listed(f'{word[:40]!r}' for word in stray.examples)}" * quoted
        cells = counted(stray.cells, "cell")
        yield f"In {label(name)}, {cells} with no plain number could not be compared{examples}."
    if result.lacking:
        yield f"The table has no column for {listed(map(label, result.lacking))}."


def _tally(reasons: Mapping[str, int]) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in reasons.items())


def _ranked(result: LeadsResult, commands: Mapping[int, str]) -> Iterator[Block]:
    if not result.ranked:
        return
    leads, shown = sum(result.grades.values()), len(result.ranked)
    more = f"These are the first {shown} of {leads:,} leads; the full table has them all. " * (leads > shown)
    yield Heading(
        "What to ask about first" if leads else "The rows that stand out most, though none is a lead"
    )
    yield Paragraph(f"{more}Open an entry to see its rows and where they came from. {GRADES}")
    for rank, lead in enumerate(result.ranked, 1):
        ask = f" Ask: {lead.question}" * (lead.grade != "weak")
        evidence = _evidence(result, [lead.row, *lead.other_rows], commands)
        yield Details(
            f"{rank}. {lead.name} ({TITLES[lead.grade]})",
            capitalised(_in_words(result, lead.why + ask)),
            evidence,
        )


def _unit_errors(result: LeadsResult, commands: Mapping[int, str]) -> Iterator[Block]:
    if errors := result.unit_errors:
        count = result.counts["unit_errors"]
        yield Heading("Suspected unit errors")
        yield Paragraph(
            "These amounts are out of place as written, and would be ordinary in a unit 1,000 times larger "
            "or smaller. Their rows are left out of the comparisons and the leads. They may still be true."
            + f" These are the first {len(errors)} of {count:,}; the full table has them all."
            * (count > len(errors))
        )
        for rank, error in enumerate(errors, 1):
            yield Details(
                f"{rank}. {error.name}",
                capitalised(_in_words(result, error.why)),
                _evidence(result, [error.row], commands),
            )


def _evidence(result: LeadsResult, rows: list[int], commands: Mapping[int, str]) -> list[Paragraph | Listing]:
    """Show an entry's rows side by side, where they were published, and how to get the archived pages."""
    shown = sorted(set(rows[: 1 + MOST_CITED]))
    cells = result.source_rows.loc[shown].dropna(axis="columns", how="all")
    table = pd.DataFrame({"Column": [heading(column) for column in cells]})
    for row in shown:
        table[f"Row {row}"] = [_as_text(cells.at[row, column]) for column in cells]
    sources = "; ".join(dict.fromkeys(result.pages.get(row, f"row {row}") for row in shown))
    more = "; and more rows, which the full table lists" * (len(rows) > 1 + MOST_CITED)
    saving = dict.fromkeys(commands[row] for row in shown if row in commands)
    return [
        Paragraph(f"From: {sources}{more}"),
        *(Paragraph(f"To save the page as it was archived, run: {command}") for command in saving),
        Listing("The rows behind it" if len(shown) > 1 else "The row behind it", table),
    ]


def _in_words(result: LeadsResult, why: str) -> str:
    """Put labels in place of the columns' names. A name that is a plain word counts only as a subject."""
    names = sorted((name for name in result.source_rows if label(name) != name), key=len, reverse=True)
    forms = [re.escape(name) + "(?= is | went )" * (name.isalpha() and name[1:].islower()) for name in names]
    if not forms:
        return why
    return re.sub(
        rf"(^|\. )?(?<!\w)({'|'.join(forms)})(?!\w)",
        lambda found: label(found[2]) if found[1] is None else found[1] + capitalised(label(found[2])),
        why,
    )


def _as_text(cell: object) -> str:
    if pd.isna(cell):
        return ""
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")
    return shortened(text, LONGEST_CELL)


def _checks(result: LeadsResult) -> Iterator[Block]:
    if result.checks:
        rows = [(*CHECKS[name], count.strong, count.moderate) for name, count in result.checks.items()]
        yield Heading("What was looked for")
        yield Listing(
            "The checks that this table allows",
            pd.DataFrame(rows, columns=["Check", "It looks for", "Strong", "Moderate"]),
            "A row that several checks find is one lead. The larger a table, the further out a value must "
            "lie, since a large table has some odd values by chance.",
        )


def _scatter(
    points: pd.DataFrame, x: str, y: str, diagonal: str
) -> tuple[list[dict[str, Any]], pd.DataFrame]:
    """Return the traces of `x`, `y`, `row` and `lead` beside the line where x equals y, and their data."""
    parts = [
        rows.iloc[:: len(rows) // MOST_POINTS + 1] for _, rows in points.sort_values("row").groupby("lead")
    ]
    traces: list[dict[str, Any]] = [
        {
            "mode": "markers",
            "name": "Unverified leads" if rows["lead"].iloc[0] else "The others",
            "marker": {"color": COLOURS[5] if rows["lead"].iloc[0] else PALE, "size": 6, "opacity": 0.7},
            "hovertemplate": "Row %{text}: %{x:,.4~r} and %{y:,.4~r}<extra></extra>",
            "x": rows["x"].to_numpy(float),
            "y": rows["y"].to_numpy(float),
            "text": rows["row"].astype("str"),
        }
        for rows in parts
    ]
    ends = np.quantile(points["x"], [0, 1])
    line = {"color": COLOURS[0], "dash": "dash", "width": 1.5}
    traces.append(
        {"mode": "lines", "name": diagonal, "x": ends, "y": ends, "line": line, "hoverinfo": "skip"}
    )
    data = pd.concat(parts)[["row", "x", "y", "lead"]].set_axis(["Row", x, y, "Lead"], axis="columns")
    return traces, data


def _changes(moved: ChangeOverview | None) -> Iterator[Block]:
    if moved is None:
        return
    points = moved.points.rename(columns={"before": "x", "after": "y"}).assign(
        lead=moved.points["score"] >= 1
    )
    positive = points[(points["x"] > 0) & (points["y"] > 0)]
    low, high = positive["y"].quantile([0.05, 0.95])
    by_ratio = bool(high > 20 * low and (points[["x", "y"]] >= 0).all(axis=None))
    shown = positive if by_ratio else points
    labels = f"{heading(moved.column)}, before", f"{heading(moved.column)}, after"
    traces, data = _scatter(shown, *labels, "No change")
    yield Heading("Changes from one period to the next")
    yield Chart(
        f"{points['lead'].sum():,} of {counted(moved.pairs, 'change')} in {label(moved.column)} stand out",
        traces,
        *labels,
        {"xaxis": LOG_AXIS, "yaxis": LOG_AXIS} if by_ratio else {},
        "Each point compares a row with the same entity's row before it. Points above the line rose. "
        + "Each gridline is ten times the last, and zeros are not drawn. " * by_ratio
        + f"At most {MOST_POINTS:,} points of each colour are drawn. " * (len(data) < len(shown))
        + "A grey point far from the line is a return to normal, or rests on small numbers.",
        data,
    )


def _bunching(result: LeadsResult) -> Iterator[Block]:
    if result.bunching:
        yield Heading("Amounts around a threshold")
        yield from map(_histogram, result.bunching[:MOST_HISTOGRAMS])


def _histogram(bunch: Bunching) -> Chart:
    edges = np.array(bunch.edges)
    middles = (edges[:-1] + edges[1:]) / 2
    colours = np.where((middles > bunch.band_from) & (middles < bunch.threshold), COLOURS[5], PALE)
    line = {"type": "line", "x0": bunch.threshold, "x1": bunch.threshold, "yref": "paper", "y0": 0, "y1": 1}
    return Chart(
        f"Just under {bunch.threshold:,.10g} there {'is' if bunch.rows_under == 1 else 'are'} "
        f"{counted(bunch.rows_under, 'amount')}",
        [{"type": "bar", "x": middles, "y": bunch.counts, "marker": {"color": colours.tolist()}}],
        heading(bunch.column),
        "Rows",
        {
            "height": 300,
            "bargap": 0.05,
            "shapes": [line | {"line": {"color": INK, "dash": "dash", "width": 1}}],
        },
        f"This is the entry for row {bunch.row:,}. Amounts that equal the threshold are not drawn.",
        pd.DataFrame({"From": edges[:-1], "To just under": edges[1:], "Rows": bunch.counts}),
    )


def _jumps(result: LeadsResult) -> Iterator[Block]:
    if not (linking := result.linking):
        return
    yield Heading("Jumps in declared net worth")
    yield Paragraph(
        f"A jump is growth of more than {linking.times_income:g} times the household's income, and more "
        f"than that income plus what prices could explain: {linking.revaluation:.0%} a year on each holding, "
        "or more where that is common. Net worth is assets less debts, over the fields that both years have."
    )
    if result.jumps:
        yield from _growth_against_income(result.table)
    yield from _passed_over(linking)


def _growth_against_income(table: pd.DataFrame) -> Iterator[Block]:
    growth = table["net_worth_after"] - table["net_worth_before"]
    points = table[["row"]].assign(x=table["household_income"], y=growth, lead=table["jump_rank"].notna())
    times = (points["y"] / points["x"])[points["lead"]].median()
    if (points := points[(points["x"] > 0) & (points["y"] > 0)]).empty:
        return
    labels = "Household income", "Growth in net worth"
    traces, data = _scatter(points, *labels, "Growth equals income")
    yield Chart(
        f"In the median lead, net worth grew by {times:,.0f} times the income"
        if np.isfinite(times)
        else "Most leads declare no income",
        traces,
        *labels,
        {"xaxis": LOG_AXIS, "yaxis": LOG_AXIS},
        f"Each point is a pair of filings with some growth and some income; at most {MOST_POINTS:,} of each "
        "kind are drawn. A grey point far above the line is within rising prices, or looks like a typo.",
        data,
    )


def _passed_over(linking: Linking) -> Iterator[Block]:
    outcomes = {
        "Rows not linked": linking.unlinked,
        "Pairs not compared": linking.not_compared,
        "Large growth, yet no lead": linking.explained,
    }
    lines = [(what, why, count) for what, reasons in outcomes.items() for why, count in reasons.items()]
    if lines:
        table = pd.DataFrame(lines, columns=["What", "Why", "How many"])
        yield Listing(
            "What was passed over, and why", table, "In the full table, see status and why_no_jump."
        )
