"""A search for leads in a report. Its findings give counts, and only the lists name a record."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from civicflow.analysis.leads.result import LeadsResult, Linking, Listed
from civicflow.report.blocks import COLOURS, Block, Chart, Heading, Listing, Notice, Paragraph, Section
from civicflow.words import counted

UNVERIFIED = (
    "Unverified. A lead is a question to ask, never a finding about anyone. An inheritance, a gift, a new "
    "valuation or a typing mistake can each make one. Read the original record, and put the question to "
    "those concerned, before you publish anything."
)
MOST_POINTS = 2_000


def section(result: LeadsResult) -> Section:
    counts = result.counts
    leads = int((result.table["status"] == "unverified lead").sum())
    summary = f"Among {counted(result.rows, 'row')}, the search gave {counted(leads, 'unverified lead')}."
    glance = {
        "Jumps": counts["jumps"],
        "Unusual": counts["unusual"],
        "Suspected unit errors": counts["unit_errors"],
    }
    return Section(
        findings=list(_findings(result)),
        blocks=[Notice(UNVERIFIED), *_jumps(result), *_unusual(result), *_unit_errors(result)],
        glance=glance,
        trust=[
            UNVERIFIED if leads else "That no lead was found does not show that the records are true.",
            *result.notes,
        ],
        public=Section([f"{summary} A lead is a question to ask, not a finding."], []),
    )


def _findings(result: LeadsResult) -> Iterator[str]:
    jumps, unusual, errors = (result.counts[name] for name in ("jumps", "unusual", "unit_errors"))
    if linking := result.linking:
        pairs = counted(linking.pairs, "pair")
        if jumps:
            yield f"Unverified: in {jumps:,} of {pairs} of filings, net worth grew by far more than income."
        elif linking.pairs:
            yield f"None of {pairs} of filings shows a jump in net worth that is a lead."
        else:
            yield "No two filings could be compared, so nothing is known about jumps in net worth."
        if unlinked := sum(linking.unlinked.values()):
            yield f"{counted(unlinked, 'row')} could not be compared over time: {_tally(linking.unlinked)}."
    rows = counted(result.compared, "row")
    if unusual:
        yield f"Unverified: {unusual:,} of {rows} {'lie' if unusual > 1 else 'lies'} unusually far out."
    elif result.compared:
        yield f"None of {rows} lies further from its peers than chance could put it."
    else:
        yield "There are too few values to tell which rows are unusual."
    if errors:
        yield (
            f"{counted(errors, 'row')} may be typed in the wrong unit, and so cannot be a lead. "
            "Check each before you quote a total or a mean."
        )


def _tally(reasons: Mapping[str, int]) -> str:
    return "; ".join(f"{reason} ({count:,})" for reason, count in reasons.items())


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
        sources = [_source(result, jump.earlier_row, jump.row) for jump in result.jumps]
        yield _listing("Unverified leads: jumps", result.jumps, sources, result.counts["jumps"])
        yield from _growth_against_income(result)
    yield from _passed_over(linking)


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


def _growth_against_income(result: LeadsResult) -> Iterator[Block]:
    table = result.table.assign(growth=lambda t: t["net_worth_after"] - t["net_worth_before"])
    table = table[(table["growth"] > 0) & (table["household_income"] > 0)].sort_values("row")
    if table.empty:
        return
    is_lead = table["jump_rank"].notna()
    series = {"Other filings": (table[~is_lead], "#9aa3ad"), "Unverified leads": (table[is_lead], COLOURS[5])}
    traces = []
    for name, (rows, colour) in series.items():
        shown = rows.iloc[:: len(rows) // MOST_POINTS + 1]
        points = {
            "x": shown["household_income"].to_numpy(),
            "y": shown["growth"].to_numpy(),
            "text": shown["row"].astype("str"),
        }
        hover = "Row %{text}<br>Income %{x:,.0f}<br>Growth %{y:,.0f}<extra></extra>"
        marker = {"color": colour, "size": 6, "opacity": 0.7}
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "marker": marker,
                "hovertemplate": hover,
                **points,
            }
        )
    ends = np.quantile(table["household_income"], [0, 1])
    line = {"color": COLOURS[0], "dash": "dash", "width": 1.5}
    traces.append(
        {
            "type": "scatter",
            "mode": "lines",
            "name": "Growth equals income",
            "x": ends,
            "y": ends,
            "line": line,
        }
    )
    jumps = result.table[result.table["jump_rank"].notna()]
    times = ((jumps["net_worth_after"] - jumps["net_worth_before"]) / jumps["household_income"]).median()
    axis = {"type": "log", "dtick": 1, "tickformat": ",~r"}
    yield Chart(
        f"In the median lead, net worth grew by {times:,.0f} times the income"
        if np.isfinite(times)
        else "Most leads declare no income",
        traces,
        "Household income, in the table's unit",
        "Growth in net worth, same unit",
        {"xaxis": axis, "yaxis": axis},
        f"Each point is a pair of filings with some growth and some income; at most {MOST_POINTS:,} of each "
        "kind are drawn. A grey point far above the line is within rising prices, or looks like a typo.",
    )


def _unusual(result: LeadsResult) -> Iterator[Block]:
    if not result.compared:
        return
    yield Heading("Unusual rows")
    yield Paragraph(
        f"A row is a lead if one of its values lies more than {result.bar:.1f} standard deviations from "
        "its peers', by measures that extreme rows cannot move. Amounts are compared as ratios. The bar "
        "rises with the size of the table, since a large one has far-out values by chance."
        + " No row passes it."
        * (not result.unusual)
    )
    lists = {
        "Unverified leads: unusual rows": (result.unusual, result.counts["unusual"]),
        "Not leads: the furthest rows, all within chance": (result.within_chance, 0),
    }
    for title, (entries, count) in lists.items():
        if entries:
            yield _listing(title, entries, [_source(result, each.row) for each in entries], count)


def _unit_errors(result: LeadsResult) -> Iterator[Block]:
    if errors := result.unit_errors:
        yield Heading("Suspected unit errors")
        yield Paragraph(
            "These amounts are out of place as written, and in place a factor of 1,000 away. Their rows are "
            "neither leads, nor peers, nor either end of a jump. An amount may still be true."
        )
        sources = [_source(result, each.row) for each in errors]
        yield _listing("Not leads: amounts to check", errors, sources, result.counts["unit_errors"])


def _source(result: LeadsResult, *rows: int) -> str:
    return "; ".join(dict.fromkeys(result.pages.get(row, f"row {row}") for row in rows))


def _listing(title: str, entries: Sequence[Listed], sources: list[str], count: int) -> Listing:
    table = pd.DataFrame(
        [
            (rank, each.name, f"{each.why} From: {source}")
            for rank, (each, source) in enumerate(zip(entries, sources, strict=True), 1)
        ],
        columns=["Rank", "Record", "Figures and source"],
    )
    more = f"The first {len(entries)} of {count:,}; the full table has them all." * (count > len(entries))
    return Listing(title, table, more)
