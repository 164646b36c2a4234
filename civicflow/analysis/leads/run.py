"""The search for leads, from a table to its result."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from civicflow.analysis.leads import sentences
from civicflow.analysis.leads.jumps import Filings, as_asked, compare
from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.peers import peer_levels
from civicflow.analysis.leads.result import Jump, LeadsResult, Linking, Listed
from civicflow.analysis.leads.roles import Links, Roles, choose_roles, link, numbers_of, years_of
from civicflow.analysis.leads.units import find_unit_errors
from civicflow.analysis.leads.unusual import FURTHEST, Standing, find_unusual
from civicflow.tables.columns import distinct_names


def leads(cells: pd.DataFrame, options: LeadsOptions) -> LeadsResult:
    """Find the rows that deserve a closer look. The types are settled, and the index counts from 0."""
    roles = choose_roles(cells, options)
    numbers, years = numbers_of(cells, roles), years_of(cells, roles.period)
    levels, links = peer_levels(cells, roles.group, years), link(cells, roles, years)

    suspects = find_unit_errors(numbers, roles.money, levels, links)
    standing = find_unusual(numbers[roles.measures], levels, suspects.index)
    scores = _once_for_each_entity(standing, links)
    remarks = list(sentences.on_columns(roles, standing.too_few, levels[2]))

    jumps: list[Jump] = []
    pairs = linking = None
    if skipped := sentences.why_no_jumps(roles, years):
        remarks += [skipped] * bool(options.entity or roles.money)
    else:
        money, asked = as_asked(numbers[roles.money], years)
        filings = Filings(money, asked, years, links.entity, links.without(suspects.index), roles)
        pairs = compare(filings, options)
        over = pairs[pairs["is_lead"]]
        jumps = list(sentences.jumps(over, filings, sentences.names_of(cells, roles, over.index)))
        linking = _linking(links, filings, pairs, options)
        remarks += sentences.on_jumps(roles, links, pairs, asked)

    # Where rows are people's filings, nobody is named without cause.
    shows_furthest = not (standing.beyond or options.entity or roles.money)
    furthest = standing.score.head(FURTHEST * shows_furthest)
    names = sentences.names_of(cells, roles, scores.index.append([furthest.index, suspects.index]))
    unusual, within_chance = (
        list(sentences.unusual_rows(rows, standing.notable, names, numbers, bool(roles.group)))
        for rows in (scores, furthest)
    )
    errors = list(sentences.unit_errors(suspects, numbers, names))
    entries: dict[str, Sequence[Listed]] = {"jump": jumps, "unusual": unusual, "unit_error": errors}
    return LeadsResult(
        table=ranked_table(cells, roles, entries, standing, pairs, links),
        rows=len(cells),
        columns=[name for name in roles.measures if name not in standing.too_few],
        counts={"jumps": len(jumps), "unusual": len(unusual), "unit_errors": len(errors)},
        jumps=jumps[: options.top],
        unusual=unusual[: options.top],
        unit_errors=errors[: options.top],
        within_chance=within_chance,
        compared=len(standing.score),
        bar=standing.bar,
        linking=linking,
        notes=remarks,
    )


def _once_for_each_entity(standing: Standing, links: Links) -> pd.Series:
    """The scores of the unusual rows, highest first. An entity is listed by its most unusual one."""
    scores = standing.score.head(standing.beyond)
    entity = pd.Series(links.entity[scores.index], scores.index)
    return scores[(entity < 0) | ~entity.duplicated()]


def _linking(links: Links, filings: Filings, pairs: pd.DataFrame, options: LeadsOptions) -> Linking:
    def tally(reasons: pd.Series) -> dict[str, int]:
        return {reason: count for reason, count in reasons.value_counts().items() if count}

    others = {
        "a suspected unit error": len(links.order) - len(filings.rows),
        "no other year to compare with": int((np.bincount(filings.entity) == 1).sum()),
    }
    return Linking(
        pairs=int(pairs["score"].count()),
        unlinked=tally(links.unlinked) | {reason: count for reason, count in others.items() if count},
        not_compared=tally(pairs["unfit"]),
        explained=tally(pairs["explanation"]),
        times_income=options.times_income,
        revaluation=options.revaluation,
    )


STATUS = {"jump": "unverified lead", "unusual": "unverified lead", "unit_error": "suspected unit error"}
JUMP_FIGURES = {
    "score": "jump_score",
    "before": "net_worth_before",
    "after": "net_worth_after",
    "income": "household_income",
}


def ranked_table(
    cells: pd.DataFrame,
    roles: Roles,
    entries: Mapping[str, Sequence[Listed]],
    standing: Standing,
    pairs: pd.DataFrame | None,
    links: Links,
) -> pd.DataFrame:
    table = pd.DataFrame({"row": pd.array(cells.index + 1, "Int64")})
    table["status"] = table["why"] = pd.Series(dtype="str")
    for kind, listed in entries.items():
        why = pd.Series(
            [each.why for each in listed], pd.Index([each.row - 1 for each in listed], int), "str"
        )
        table[f"{kind}_rank"] = pd.Series(range(1, len(why) + 1), why.index, "Int64")
        table.loc[why.index, "status"] = STATUS[kind]
        table.loc[why.index, "why"] = (table["why"][why.index] + " ").fillna("") + why
    table["unusual_score"], table["unusual_column"] = standing.score.round(3), standing.column.astype("str")
    if pairs is not None:
        compared = pairs[pairs["score"].notna()]
        table["earlier_row"] = (compared["earlier"] + 1).astype("Int64")
        table[list(JUMP_FIGURES.values())] = compared[list(JUMP_FIGURES)].round(3)
        reasons = [links.unlinked, pairs["unfit"].dropna(), pairs["explanation"].dropna()]
        table["why_no_jump"] = pd.concat([reason.astype("str") for reason in reasons])

    keys = [table[f"{kind}_rank"].to_numpy(float, na_value=np.inf) for kind in ("unusual", "jump")]
    errors = table["unit_error_rank"].to_numpy(float, na_value=0)
    order = np.lexsort([-table["unusual_score"].fillna(0), *keys, errors])
    naming = cells[list(dict.fromkeys([*roles.naming, *roles.entity]))]
    naming = naming.set_axis(distinct_names([*table, *naming])[table.shape[1] :], axis=1)
    return pd.concat([table[["row"]], naming, table.iloc[:, 1:]], axis=1).take(order).reset_index(drop=True)
