"""Says how far to trust a comparison. For publication, the same sentences name no group."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from civicflow.analysis.compare.result import NO_BASE, NO_ROW, NO_VALUE, PART_MISSING
from civicflow.analysis.compare.section.findings import is_doubtful_fall, large_enough
from civicflow.analysis.compare.section.phrases import Phrases, column_words
from civicflow.analysis.compare.standings import STEADY_COUNT
from civicflow.analysis.compare.totals import MAY_BE_TOTAL
from civicflow.report.wording import capitalised, singular
from civicflow.words import listed, share

MOST_NAMED = 3
TAKEN_FOR = {
    "count": "a count of events",
    "amount": "an amount that can be added up",
    "average": "a figure that cannot be added up",
}
NARROW = 0.02
"""A margin so narrow would claim more for a figure than the way it was counted allows."""


def trust(say: Phrases, *, named: bool = True) -> list[str]:
    parts = [_unfinished(say), _rows(say, named), _without_figures(say, named), _small(say, named)]
    return [sentence for part in [*parts, _doubts(say, named), _margin(say, named)] for sentence in part]


def method_notes(say: Phrases) -> Iterator[str]:
    """How the figures were made, for the end of the section."""
    method, one = say.result.method, singular(say.plural)
    cell = " and ".join(filter(None, [one * bool(method.by), say.unit * bool(method.period)]))
    if not method.value:
        yield f"Each row is counted as one, by {cell}."
    elif say.combines_rows:
        done = "averaged, each row with the same weight" if method.measure == "average" else "added up"
        yield f"Rows of the same {cell} are {done}."
    if method.pooling == "repeated":
        yield f"Rows of the same {cell} give the same number of {say.people}, so it is taken once."
    elif method.pooling in ("added", "added once each"):
        yield f"Their {say.people} are added up too{', once for each place' * (method.pooling != 'added')}."
    if method.absent_is_zero:
        yield f"A {say.unit} in which a {one} has no row counts as none."
    if method.period:
        yield f"A trend is fitted to all the whole {say.unit}s."
    if method.dispersion > 1:
        yield (
            f"Each row is taken as one incident, whose {column_words(method.value or '')} come together. The "
            "Poisson margins and tests are widened for that."
        )
    elif method.measure == "count":
        yield (
            "Margins are exact 95% Poisson intervals, and two counts are compared by the exact conditional "
            "test. Both take events to be independent: where they come in clusters, chance can do more than "
            "they show."
        )
    elif method.measure == "average" and say.result.table["low"].notna().any():
        yield "Margins are 95% Student intervals, and two averages are compared by Welch's test."
    if respelled := say.result.account.respelled:
        yield (
            f"{capitalised(say.rows(respelled))} joined a {one} whose name differs only in capitals or "
            "spaces."
        )


def _unfinished(say: Phrases) -> Iterator[str]:
    periods, found = say.result.periods, say.result.standings
    later = listed(periods.names[periods.latest + 1 :], MOST_NAMED)
    if periods.ends and later:
        yield f"The records stop on {periods.ends}, so {later} is unfinished and is left out of the findings."
    elif periods.ends:
        yield f"The records stop on {periods.ends}, so {say.now} is unfinished."
    elif periods.shortfall is not None:
        yield (
            f"{capitalised(later)} looks unfinished, and is left out of the findings: it has "
            f"{share(periods.shortfall)} less than the {say.unit} before. "
            "If it is whole, set last to finished."
        )
    elif later:
        yield f"{capitalised(later)} is unfinished or has no figures, and is left out of the findings."
    elif any(is_doubtful_fall(say, moved) for moved in (found.change, found.fall)):
        yield (
            f"Nothing in the table shows whether {say.now} is complete, and missing records look like a "
            "fall. Find out, and set last to finished or unfinished."
        )
    if periods.starts:
        yield (
            f"The records begin on {periods.starts}, so {periods.names[0]} is not whole and no change is "
            "measured from it."
        )
    steps = np.diff(periods.times)
    if periods.unit not in (None, "day") and len(steps) and steps.max() > 1.5 * np.median(steps):
        before, after = periods.names[steps.argmax() :][:2]
        yield f"The table has nothing between {before} and {after}."


def _rows(say: Phrases, named: bool) -> Iterator[str]:
    account, method = say.result.account, say.result.method
    value = column_words(method.value or "")
    labels = f" ({listed(repr(total.label) for total in account.totals)})" * named
    reasons = {
        f"with no {listed(map(column_words, method.by))}": account.no_group,
        f"with no usable {listed(map(column_words, method.period))}": account.no_period,
        f"with no figure for {value}, which is not taken for zero": account.no_value,
        f"with no figure for {say.people}": account.no_base,
        "entered twice": account.repeats,
        f"summing up other rows{labels}": sum(total.rows for total in account.totals),
    }
    if left_out := [f"{count:,} {why}" for why, count in reasons.items() if count]:
        yield f"Of {say.rows(account.rows)}, {account.used:,} are used. Left out: {'; '.join(left_out)}."
    else:
        yield f"All {say.rows(account.rows)} are used."


def _without_figures(say: Phrases, named: bool) -> Iterator[str]:
    result, periods = say.result, say.result.periods
    names, now = result.groups["name"], result.in_period(periods.latest)

    def which(chosen: pd.Series) -> str:
        return say.groups(int(chosen.sum())) + f" ({listed(names[chosen], MOST_NAMED)})" * named

    reasons = {
        NO_ROW: "no row, which is not taken for zero",
        NO_VALUE: "no figure",
        PART_MISSING: "gaps in some rows, so the total is not known",
        NO_BASE: f"no number of {say.people} above 0",
    }
    for status, why in reasons.items():
        if (chosen := now["status"] == status).any():
            held = now["value"][chosen].sum()
            beside = f" That leaves out {say.events(held)}." * bool(
                named and held and status == NO_BASE and result.method.measure == "count"
            )
            yield f"Not ranked{say.when}: {which(chosen)} with {why}.{beside}"
    if named and not result.method.per and (leaders := result.standings.leaders):
        ahead = (now["status"] == PART_MISSING) & (now["value"] > leaders[0].value).fillna(False)
        if ahead.any():
            yield (
                f"Even the known rows of {listed(names[ahead], MOST_NAMED)} come to more than "
                f"{leaders[0].name}'s."
            )
    gaps = np.isnan(result.grid("rate"))[:, periods.first : periods.latest]
    if (earlier := pd.Series(gaps.any(axis=1))).any():
        when = listed(np.array(periods.names)[periods.first : periods.latest][gaps.any(axis=0)], MOST_NAMED)
        subject = which(earlier) if result.method.by else "The table"
        yield (
            f"{subject} {'has' if earlier.sum() == 1 else 'have'} no figure in some earlier {say.unit} "
            f"({when}). That is not taken for zero, and a change counts only those with both figures."
        )


def _small(say: Phrases, named: bool) -> Iterator[str]:
    found = say.result.standings
    if not (small := found.rated - found.eligible) or not named:
        return
    example = ""
    if one := found.passed_over:
        basis = (
            f"{say.figure(one.per, exact=True)} {say.people}"
            if one.per
            else say.rows(int(say.result.grid("rows")[one.group, say.result.periods.latest]))
        )
        if say.result.method.measure == "count":
            basis = f"{say.events(one.value)} among {basis}"
        example = f" The highest of them, {one.name}, has {say.rate(one.rate)}{say.per}, from {basis}."
    yield (
        f"A small {singular(say.plural)}'s figure swings by chance, so only those with {large_enough(say)} "
        f"can lead the findings. The other {small:,} {'is' if small == 1 else 'are'} ranked in the table."
        + example
    )


def _doubts(say: Phrases, named: bool) -> Iterator[str]:
    result, one = say.result, singular(say.plural)
    found, method, rows = result.standings, result.method, result.table["rows"]
    if method.measure_is_guessed:
        yield (
            f"Its heading does not say what {column_words(method.value or '')} is, so it is taken for "
            f"{TAKEN_FOR[method.measure]}. If that is wrong, set value_is to count, amount or average."
        )
    if found.lacks_zeros:
        yield (
            f"{capitalised(say.plural)} with no {say.what} have no row here, so no overall or lowest rate is "
            f"given: it would be too high. To include them, start from a table of every {one}."
        )
    if found.odd_zeros:
        yield (
            f"{capitalised(say.groups(found.odd_zeros))} of a size to expect {STEADY_COUNT} or more "
            f"{say.what} {'shows' if found.odd_zeros == 1 else 'show'} none at all. A 0 can mean that "
            "nothing was reported, so no lowest rate is given, and the overall one may be too low."
        )
    if method.spans and say.combines_rows:
        rate = " The rate is an average for the time that one row covers." * (method.pooling == "added")
        yield f"Rows of every {column_words(method.spans)} are taken together.{rate}"
    if method.per and method.value and method.by and 0 < (several := rows > 1).sum() < (rows == 1).sum():
        names = result.groups["name"].iloc[np.unique(np.flatnonzero(several) // len(result.periods.names))]
        yield (
            f"Most {say.plural} have one row, but {len(names):,} {'has' if len(names) == 1 else 'have'} "
            "several"
            + f" ({listed(names, MOST_NAMED)})" * named
            + ". If different places share a name, add a column such as the state to by."
        )
    if named and found.second and MAY_BE_TOTAL.fullmatch(name := found.leaders[0].name):
        yield f"{name} may sum up other {say.plural}, though the figures do not show it. If so, leave it out."
    if method.by and not method.per and method.measure != "average" and found.rated > 1:
        yield f"These are totals, which do not allow for size: a larger {one} can be expected to have more."
    if method.shared_base and found.rated > 1:
        yield f"Several {say.plural} have the same number of {say.people}, so no overall rate is given."


def _margin(say: Phrases, named: bool) -> Iterator[str]:
    leaders = say.result.standings.leaders
    if named and len(leaders) == 1 and leaders[0].low is not None and leaders[0].high is not None:
        if leaders[0].high - leaders[0].low < NARROW * abs(leaders[0].rate):
            return
        low, high = say.rate(leaders[0].low, leaders[0].high), say.rate(leaders[0].high, leaders[0].low)
        if say.result.method.measure == "count" and not say.result.method.per:
            low, high = say.rate(round(leaders[0].low)), say.rate(round(leaders[0].high))
        yield (
            f"Allowing for chance, the figure for {leaders[0].name} could lie anywhere from {low} to "
            f"{high}{say.per}."
        )
    elif leaders and say.result.table["low"].isna().all():
        yield ("Only counts of events have a margin here, and small gaps in these figures may mean little.")
