"""Runs a search for leads: makes every check that the table allows, and ranks what they find in one list."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.leads import arithmetic, payments
from civicflow.analysis.leads.changes import find_changes
from civicflow.analysis.leads.jumps import JumpSearch, find_jumps
from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.peers import FEWEST
from civicflow.analysis.leads.records import Hit, LeadRecords
from civicflow.analysis.leads.result import Bunching, CheckCount, Lead, LeadsResult, UnitError, grade
from civicflow.analysis.leads.roles import choose_roles, without_stray_words
from civicflow.analysis.leads.units import describe_unit_errors, find_unit_errors
from civicflow.analysis.leads.unusual import PeerStanding, describe_unusual, find_unusual
from civicflow.tables.columns import column_type, distinct_names
from civicflow.words import counted, listed

FURTHEST = 5
MOST_OTHER_ROWS = 50
LEAD, NO_LEAD, UNIT_ERROR = "unverified lead", "listed, but no lead", "suspected unit error"


def leads(
    given: pd.DataFrame,
    options: LeadsOptions,
    doubts: Mapping[str, str],
    reading: Mapping[str, dict[str, Any]],
) -> LeadsResult:
    """Find the rows that deserve a closer look. `doubts` and `reading` are those of the table's `attrs`."""
    doubts = {} if options.names_numbers else {name: why for name, why in doubts.items() if name in given}
    cells, passed_over = without_stray_words(given, doubts, reading)
    unread = {
        name: " ".join(why.splitlines()).rstrip(".")
        for name, why in doubts.items()
        if name not in passed_over
    }
    records = LeadRecords(cells, choose_roles(cells, options, unread))
    roles, top = records.roles, options.top
    suspects = find_unit_errors(records)
    errors, set_aside = list(describe_unit_errors(suspects, records)), suspects.index

    hits: dict[str, list[Hit]] = {}
    jumps = movement = changes = None
    if roles.income and roles.assets and roles.entity and records.years.nunique() > 1:
        jumps = find_jumps(records, set_aside, options)
        hits["jump"] = jumps.hits
    elif roles.entity:
        found, changes, movement = find_changes(records, set_aside, top)
        hits |= {"change": found} if movement else {}

    standing = find_unusual(records, set_aside, max(top, FURTHEST))
    # An entity is listed once, with its furthest row. Only the notable rows can be listed at all.
    scores = standing.rows["score"][np.unique(standing.notable.index)].sort_values(
        ascending=False, kind="stable"
    )
    entity = pd.Series(records.links.entity[scores.index], scores.index)
    scores = scores[(entity < 0) | ~entity.duplicated()]
    count = int((scores >= 1).sum())
    unusual = list(describe_unusual(scores.index[: count + max(top, FURTHEST)], standing, records, set_aside))
    if len(scores):
        question = "Is the figure right, and if so, what is behind it?"
        hits["unusual"] = [Hit(each.row - 1, scores[each.row - 1], each.why, question) for each in unusual]
    rules, bunching, unchecked = _check_rules(records, options)
    hits |= {name: [hit for hit in found if hit.row not in set_aside] for name, found in rules.items()}

    # Where rows are people's filings, nobody is named without cause.
    ranked = _rank(hits, records, 0 if roles.money else top)
    left_out = roles.left_out | dict.fromkeys(standing.too_few, f"fewer than {FEWEST} values to compare")
    table = _table(records, ranked, hits, errors, standing, changes, jumps)
    shown = {lead.row for lead in ranked[:top]}
    result = LeadsResult(
        table=table,
        source_rows=pd.DataFrame(),
        rows=len(cells),
        columns=[name for name in roles.measures if name not in standing.too_few],
        ranked=[replace(lead, other_rows=lead.other_rows[:MOST_OTHER_ROWS]) for lead in ranked[:top]],
        grades=vars(_count([lead.score for lead in ranked])),
        checks={name: _count([hit.score for hit in _once_a_row(found)]) for name, found in hits.items()},
        counts={"jumps": len(jumps.hits) if jumps else 0, "unusual": count, "unit_errors": len(errors)},
        jumps=jumps.listed[:top] if jumps else [],
        unusual=unusual[: min(count, top)],
        unit_errors=errors[:top],
        within_chance=[] if count or options.entity or roles.money else unusual[:FURTHEST],
        compared=int(standing.rows["score"].count()),
        bar=standing.bar,
        linking=jumps.linking if jumps else None,
        movement=movement,
        bunching=[bunch for bunch in bunching if bunch.row in shown],
        left_out=left_out,
        stray_words={name: words for name, words in passed_over.items() if name in records.numbers},
        lacking=roles.lacking,
        notes=[
            *unchecked,
            *_notes_on_columns(records, left_out),
            *(jumps.notes if jumps else _notes_on_time(records, options, movement is not None)),
        ],
    )
    cited = given.iloc[[row - 1 for row in result.listed_rows]]
    return replace(result, source_rows=cited.set_axis(result.listed_rows))


def _check_rules(
    records: LeadRecords, options: LeadsOptions
) -> tuple[dict[str, list[Hit]], list[Bunching], list[str]]:
    """Make the checks that need no peers, and say which were given up. One with no ground has no entry."""
    hits, bunching, unchecked = {}, [], list(arithmetic.unchecked_percentages(records))
    if records.percentages:
        hits["percentage"] = list(arithmetic.impossible_percentages(records))
    if sums := list(arithmetic.find_totals(records)):
        hits["parts"] = [
            hit for each in sums for hit in arithmetic.parts_above_total(records.numbers, each, unchecked)
        ]
    if any(rate.given and rate.count_name for rate in records.rates.values()):
        hits["rate"] = list(arithmetic.mismatched_rates(records))
    if columns := records.roles.payments:
        paid = payments.payments_in(records, columns)
        if columns.payee:
            hits["repeat"] = list(payments.repeated_payments(paid, records, columns, options.top))
        bunches = payments.bunched_amounts(paid, columns, options.threshold)
        hits["bunching"], bunching = [hit for hit, _ in bunches], [figures for _, figures in bunches]
    return hits, bunching, unchecked


def _once_a_row(hits: list[Hit]) -> list[Hit]:
    """Keep each row's best hit, the best first."""
    best: dict[int, Hit] = {}
    for hit in sorted(hits, key=lambda hit: -hit.score):
        best.setdefault(hit.row, hit)
    return list(best.values())


def _count(scores: list[float]) -> CheckCount:
    return CheckCount(*(list(map(grade, scores)).count(name) for name in ("strong", "moderate")))


def _rank(hits: dict[str, list[Hit]], records: LeadRecords, least: int) -> list[Lead]:
    """Give each row one entry. Weak entries fill the list to `least`, so a quiet table shows its best."""
    every = [(check, hit) for check, found in hits.items() for hit in _once_a_row(found)]
    every.sort(key=lambda pair: (pair[0] != "jump", -pair[1].score))
    by_row: dict[int, list[tuple[str, Hit]]] = {}
    for check, hit in every:
        if hit.score >= 1 or (len(by_row) < least and hit.row not in by_row):
            by_row.setdefault(hit.row, []).append((check, hit))
    names, ranked = records.names(by_row), []
    for row, found in by_row.items():
        score = round(max(float(hit.score) for _, hit in found), 6)
        ranked.append(
            Lead(
                row=row + 1,
                name=found[0][1].title or names[row],
                why=" ".join(hit.why for _, hit in found),
                grade=grade(score),
                score=score,
                checks=[check for check, _ in found],
                question=found[0][1].question,
                other_rows=[other + 1 for _, hit in found for other in (*hit.earlier, *hit.others)],
            )
        )
    return ranked


def _table(
    records: LeadRecords,
    ranked: list[Lead],
    hits: dict[str, list[Hit]],
    errors: list[UnitError],
    standing: PeerStanding,
    changes: pd.DataFrame | None,
    jumps: JumpSearch | None,
) -> pd.DataFrame:
    """Return a line for each row given: the leads, their other rows, the rest, and last the unit errors."""
    lines: dict[int, tuple[object, ...]] = {
        each.row - 1: (UNIT_ERROR, None, None, None, each.why, None) for each in errors
    }
    for rank, lead in enumerate(ranked, 1):
        status = NO_LEAD if lead.grade == "weak" else LEAD
        lines[lead.row - 1] = status, rank, lead.grade, ", ".join(lead.checks), lead.why, lead.question
    heads, ranks = list(lines), {lead.row - 1: rank for rank, lead in enumerate(ranked, 1)}
    for check, found in hits.items():
        for hit in found:
            if hit.row in ranks and check in ranked[ranks[hit.row] - 1].checks:
                line = *lines[hit.row][:3], check, f"It belongs with row {hit.row + 1}.", None
                lines |= {row: line for row in hit.others if row not in lines}
    kinds = {
        "status": "str",
        "rank": "Int64",
        "grade": "str",
        "check": "str",
        "why": "str",
        "question": "str",
    }
    entries = pd.DataFrame(list(lines.values()), pd.Index(list(lines), int), list(kinds)).astype(kinds)
    lists = {name: [hit.row for hit in hits.get(name, []) if hit.score >= 1] for name in ("jump", "unusual")}
    for name, rows in (lists | {"unit_error": [each.row - 1 for each in errors]}).items():
        entries[f"{name}_rank"] = pd.Series(range(1, len(rows) + 1), pd.Index(rows, int), "Int64")
    scores = pd.DataFrame(
        {"unusual_score": standing.rows["deviate"].round(3), "unusual_column": standing.rows["column"]}
    )
    rest = standing.rows["score"].fillna(0)
    if changes is not None:
        changes = changes.reindex(scores.index)
        scores["earlier_row"] = (changes["earlier"] + 1).astype("Int64")
        scores["change_score"], scores["change_column"] = changes["score"].round(3), changes["title"]
        scores[["before", "after"]] = changes[["before", "after"]]
        rest = np.fmax(rest, changes["score"])

    is_head, is_lead = entries.index.isin(heads), entries["status"].eq(LEAD).to_numpy()
    first = entries.assign(
        tier=np.select([is_lead & is_head, is_lead], [0, 1], 2), follows=~is_head, rest=-rest[entries.index]
    )
    first = first[first["status"] != UNIT_ERROR].sort_index().sort_values(["tier", "rank", "follows", "rest"])
    others = np.setdiff1d(np.arange(len(rest)), entries.index, assume_unique=True)
    others = others[(-rest.to_numpy()[others]).argsort(kind="stable")]
    order = np.concatenate([first.index, others, [each.row - 1 for each in errors]]).astype(np.int64)
    parts = [entries.reindex(order), scores.take(order), *([jumps.columns.take(order)] if jumps else [])]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
    table.insert(0, "row", pd.array(order + 1, "Int64"))
    naming = records.cells[list(dict.fromkeys([*records.roles.naming, *records.roles.entity]))]
    naming = naming.set_axis(distinct_names([*table, *naming])[table.shape[1] :], axis=1)
    return pd.concat([table[["row"]], naming.take(order).reset_index(drop=True), table.iloc[:, 1:]], axis=1)


def _notes_on_columns(records: LeadRecords, left_out: dict[str, str]) -> Iterator[str]:
    roles, groups = records.roles, records.levels[2]
    if left_out:
        yield left_out_in_words(left_out)
    for row in records.totals:
        yield f"Row {row + 1} is the sum of all the other rows, so it is left out of every figure."
    rates = records.rates
    if given := [
        f"{name} ({rate.count_name} over {rate.base_name})"
        for name, rate in rates.items()
        if rate.given and rate.count_name
    ]:
        yield f"Judged as rates, allowing for small numbers: {listed(given, 4)}."
    if roles.per and (baseless := int((~(records.numbers[roles.per] > 0)).sum()) - len(records.totals)):
        yield f"No rate for {counted(baseless, 'row')} where {roles.per} is blank or not above zero."
    if (paid := roles.payments) and paid.payee:
        more = f", on {paid.date}" * bool(paid.date) + f", with {paid.invoice}" * bool(paid.invoice)
        yield f"Rows are read as payments of {paid.amount} to {paid.payee}{more}."
        if paid.date and column_type(records.cells[paid.date]) not in ("date", "datetime"):
            yield (
                f"{paid.date} is not read as dates for sure, so a repeat on another day may be missed or "
                "misjudged. Correct its cells, or set date_format."
            )
    sizes = np.bincount(groups[groups >= 0])
    if roles.group and (apart := len(groups) - int(sizes[sizes >= FEWEST].sum())):
        yield (
            f"Compared with all groups together, since their own is blank or has under {FEWEST} rows: "
            f"{counted(apart, 'row')}."
        )


def _notes_on_time(records: LeadRecords, options: LeadsOptions, has_changes: bool) -> Iterator[str]:
    """Say what kept rows from being compared over time, where jumps were not looked for."""
    roles, links = records.roles, records.links
    if roles.income or (roles.money and not has_changes):
        reasons = {
            "nothing links one person's records from year to year": not roles.entity,
            "no column gives the assets": not roles.assets,
            "no column gives the income": not roles.income,
            "the table has only one year": records.years.nunique() == 1,
        }
        causes = listed(why for why, holds in reasons.items() if holds)
        yield f"Jumps in net worth were not looked for, since {causes}."
    elif roles.assets:
        yield "No income is named, so a rise in assets is ranked by its size, not against earnings."
    if not roles.entity:
        return
    if not has_changes:
        yield f"Changes were not ranked: fewer than {FEWEST} rows follow an earlier one of the same entity."
    if len(links.unlinked):
        counts = [f"{why} ({count:,})" for why, count in links.unlinked.value_counts().items() if count]
        yield f"{counted(len(links.unlinked), 'row')} could not be compared over time: {'; '.join(counts)}."
        if len(links.unlinked) > len(records.cells) / 2:
            yield "Add a column to entity that tells such rows apart, or first add them up by period."
    # Where most names come back in most periods, as those of places do, each is plainly one thing.
    is_panel = 2 * len(links.order) > len(np.unique(links.entity)) * records.periods.nunique()
    if has_changes and links.by_name and (roles.money or not is_panel):
        yield (
            f"Rows are linked by {listed(roles.entity)}, which seems to hold names. Confirm that both rows "
            "of a change are about the same person or body."
        )
