"""The entries of the three lists, with their figures in words. These describe a record, never a person."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.leads.jumps import Filings
from civicflow.analysis.leads.peers import FEWEST
from civicflow.analysis.leads.result import Jump, Reason, UnitError, Unusual
from civicflow.analysis.leads.roles import Links, Roles
from civicflow.analysis.leads.units import WHOLE_ROW
from civicflow.analysis.methods.arrays import Labels
from civicflow.words import counted, listed

MOST_NAMED = 3
PEERS = ["", " of the same year", " of the same group", " of the same group and year"]
USUAL = {
    "peers": "a median of {} among its peers",
    "largest": "a median of {} for a row's largest amount",
    "own": "{} in another of its own years",
}
VAST = 100
"""Growth of so many allowances is at least as likely to be a unit error that left no other trace."""


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0:.4g}"


def names_of(cells: pd.DataFrame, roles: Roles, rows: pd.Index) -> dict[int, str]:
    values = cells.loc[rows, roles.naming].astype("str").to_numpy()
    return {
        row: ", ".join(
            [f"row {row + 1}"] * (not roles.id) + [text for text in texts if isinstance(text, str)]
        )
        for row, texts in zip(rows, values, strict=True)
    }


def unusual_rows(
    scores: pd.Series, notable: pd.DataFrame, names: dict[int, str], numbers: pd.DataFrame, grouped: bool
) -> Iterator[Unusual]:
    reasons: dict[int, list[tuple[Reason, str]]] = {row: [] for row in scores.index}
    for cell in notable[notable.index.isin(scores.index)].itertuples():
        words = f"{cell.column} is {amount(cell.value)}"
        if isinstance(cell.beside, str):
            reason = Reason(cell.column, cell.value, cell.deviate, None, None, cell.beside)
            other = amount(numbers.at[cell.Index, cell.beside])
            words += f", {'high' if cell.deviate > 0 else 'low'} for a row whose {cell.beside} is {other}."
        else:
            reason = Reason(cell.column, cell.value, cell.deviate, cell.median, int(cell.peers), None)
            words += f", against a median of {amount(cell.median)} in {cell.peers:,.0f} rows"
            words += PEERS[int(cell.level)]
            words += " (too few in its own group)." if grouped and cell.level < 2 else "."
        reasons[cell.Index].append((reason, words))
    for row, score in scores.items():
        why = " ".join(words for _, words in reasons[row][:MOST_NAMED])
        yield Unusual(row + 1, names[row], why, score, [reason for reason, _ in reasons[row]])


def jumps(pairs: pd.DataFrame, filings: Filings, names: dict[int, str]) -> Iterator[Jump]:
    for pair in pairs.itertuples():
        both = slice(pair.place - 1, pair.place + 1)
        held, (first, last) = filings.held[both], filings.year[both].astype(int).tolist()
        declared, change = (np.where(filings.is_debt, -held, held) + 0).T.tolist(), held[1] - held[0]
        fields = {filings.fields[n]: tuple(declared[n]) for n in (-change).argsort() if abs(change[n]) > 0}
        left_out = [filings.fields[n] for n in np.flatnonzero(np.isnan(held).sum(axis=0) == 1)]
        main, (old, new) = next(iter(fields.items()))
        why = (
            f"Declared net worth rose by {amount(pair.growth)} from {first} to {last}, beside a household "
            f"income of {amount(pair.income)}. "
            f"The largest part: {main} went from {amount(old)} to {amount(new)}."
        )
        if pair.span > 1:
            why += (
                f" That income credits {counted(last - first - 1, 'year')} without a usable filing "
                "with the higher of the two incomes declared."
            )
        if pair.score > VAST:
            why += " Check the unit first: a thousandth of this growth would be ordinary."
        if left_out:
            why += f" Not counted, since only one filing has it: {listed(left_out)}."
        figures = (first, last), (pair.before, pair.after), pair.income, pair.score, fields, left_out
        yield Jump(pair.Index + 1, names[pair.Index], why, pair.earlier + 1, *figures)


def unit_errors(signs: pd.DataFrame, numbers: pd.DataFrame, names: dict[int, str]) -> Iterator[UnitError]:
    totals = numbers.abs().sum()
    for sign in signs.itertuples():
        off = f"{max(sign.factor, 1 / sign.factor):,.0f} times too {'large' if sign.factor > 1 else 'small'}"
        row = numbers.iloc[sign.Index]
        column = row.abs().idxmax() if sign.column == WHOLE_ROW else sign.column
        if sign.column == WHOLE_ROW:
            why = f"Most of its amounts may be {off}. The largest is {column}, {amount(row[column])}."
        else:
            usual = USUAL[sign.against].format(amount(sign.usual))
            why = f"{column} is {amount(row[column])}, against {usual}. It may be {off}."
        if (share := abs(row[column]) / totals[column]) >= 0.1:
            why += f" It is {np.floor(share * 100):.0f}% of that column's total."
        yield UnitError(sign.Index + 1, names[sign.Index], why, sign.column or None, sign.factor)


MANY_JUMPS, MANY_PAIRS = 0.1, 50


def on_columns(roles: Roles, too_few: list[str], groups: Labels) -> Iterator[str]:
    if roles.lacking:
        yield f"Skipped, since the table lacks them: {listed(roles.lacking)}."
    if left_out := roles.left_out | dict.fromkeys(too_few, f"fewer than {FEWEST} values to compare"):
        yield left_out_in_words(left_out)
    sizes = pd.Series(groups[groups >= 0]).value_counts()
    if roles.group and (apart := len(groups) - int(sizes[sizes >= FEWEST].sum())):
        yield (
            f"Compared with all groups together, since their own is blank or has under {FEWEST} rows: "
            f"{counted(apart, 'row')}."
        )


def why_no_jumps(roles: Roles, years: pd.Series) -> str | None:
    parts = {"entity": roles.entity, "period": roles.period, "assets": roles.assets, "income": roles.income}
    reasons = (
        [f"there is no column for {listed(lacking)}"]
        if (lacking := [p for p in parts if not parts[p]])
        else []
    )
    if years.nunique() == 1:
        reasons.append("the table has only one year")
    return f"Jumps in net worth were not looked for: {', and '.join(reasons)}." if reasons else None


def on_jumps(roles: Roles, links: Links, pairs: pd.DataFrame, asked: pd.DataFrame) -> Iterator[str]:
    if links.by_name:
        yield (
            f"Rows are linked by {listed(roles.entity)}, which seems to hold names. A jump may be two "
            "people who share one: use an identifier, or confirm that both filings are one person's."
        )
    if not roles.debts:
        yield "No debts are named, so a purchase with a loan looks like a jump. See the option debts."
    for name, years in asked.items():
        if years.any() and not years.all():
            absent = listed(years.index[~years].astype(int))
            yield f"{name} is not counted for {absent}, when next to nobody gave it."
    compared = pairs["score"].count()
    if compared >= MANY_PAIRS and pairs["is_lead"].sum() > MANY_JUMPS * compared:
        yield (
            "So many filings jump that a change in prices, units or the form is the likelier cause. "
            "Look for that first, and see the option revaluation."
        )
