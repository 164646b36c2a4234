"""Says what a comparison found, in sentences that could be printed."""

from collections.abc import Iterator

from civicflow.analysis.compare.result import Movement, Standing
from civicflow.analysis.compare.section.phrases import Phrases
from civicflow.report.wording import capitalised, singular
from civicflow.words import listed, percent, share

MOST_NAMED = 4
SLIGHT_FALL = 0.96
"""A group that keeps more than this share of its figure has fallen too little to raise a doubt."""


def findings(say: Phrases, *, of_all: bool = True) -> list[str]:
    """Return the findings, the answer first. Sums over all groups are given only with `of_all`."""
    found = say.result.standings
    sentences = [*_leaders(say), *_runner_up(say)]
    if of_all:
        sentences += [*_overall(say), *_over_time(say), *_others(say)]
    if found.rated and not found.eligible and say.result.method.by:
        sentences.insert(0, f"There are too few {say.what} to rank the {say.plural}{say.when}.")
    return sentences


def headline(say: Phrases) -> str:
    """Say who leads, with no figures."""
    leaders, method = say.result.standings.leaders, say.result.method
    names = listed((one.name for one in leaders), MOST_NAMED)
    is_plain_count = method.measure == "count" and not method.per and say.whole != say.what
    top = f"the most {say.what}" if is_plain_count else f"the highest {say.subject}"
    return f"{names} {'tied for' if len(leaders) > 1 else 'had'} {top}{say.when}"


def large_enough(say: Phrases) -> str:
    """Say what it takes to lead, such as `at least 80,000 residents or 20 murders`."""
    found = say.result.standings
    if say.result.method.measure == "average":
        return f"at least {say.rows(int(found.least))}"
    either = f" or {say.events(found.enough)}" if found.enough else ""
    summed = " over all their rows" * bool(say.result.method.spans and say.result.method.pooling == "added")
    return f"at least {found.least:,.10g} {say.people}{summed}{either}"


def _leaders(say: Phrases) -> Iterator[str]:
    found, method = say.result.standings, say.result.method
    if not found.leaders:
        return
    first, unlike = found.leaders[0], [found.second.rate] if found.second else []
    figure = _figure(say, first, *unlike, with_count=len(found.leaders) == 1)
    ranks = say.result.in_period(say.result.periods.latest)["rank"]
    if found.eligible < found.rated and (
        not found.second or ranks[found.second.group] > len(found.leaders) + 1
    ):
        among = f"Among the {say.groups(found.eligible)} with {large_enough(say)}"
    elif found.rated < len(say.result.groups) or say.blur:
        among = f"Of the {say.groups(found.rated)} {'in this version' if say.blur else 'with a figure'}"
    else:
        among = f"Of {say.groups(found.rated)}"
    if found.eligible == 1:
        scope = "in this version" if say.blur else "with a figure"
        only = f"the only {singular(say.plural)} {f'with {large_enough(say)}' if found.rated > 1 else scope}"
        yield f"{first.name} is {only}. Its {say.subject}{say.when} was {figure}."
    elif not found.second:
        yield f"{among}, all had the same {say.subject}{say.when}: {figure}."
    else:
        each = " each" * (len(found.leaders) > 1)
        parts = say.result.grid("value")[:, say.result.periods.latest]
        if not method.per and found.total and not (parts < 0).any() and not say.blur:
            each += f", or {share(first.value / found.total)} of the total"
        yield f"{among}, {headline(say)}: {figure}{each}."


def _figure(say: Phrases, one: Standing, *unlike: float, with_count: bool = True) -> str:
    figure = say.rate(one.rate, *unlike) + say.per
    if with_count and one.per and say.result.method.measure == "count":
        figure += f" ({say.events(one.value)})"
    return figure


def _runner_up(say: Phrases) -> Iterator[str]:
    found = say.result.standings
    if not (second := found.second):
        return
    figure = say.rate(second.rate, found.leaders[0].rate)
    ranks = say.result.in_period(say.result.periods.latest)["rank"]
    if ties := int((ranks == ranks[second.group]).sum()) - 1:
        follows = f"{second.name} and {ties:,} {'other' if ties == 1 else 'others'} came next, with {figure}"
    else:
        follows = f"{second.name} came next, with {figure}"
    if found.second_is_close:
        more = found.close - 1 - ties
        close = f" The same goes for {say.groups(more)} further down." * (more > 0)
        pair = "they" if ties or len(found.leaders) > 1 else "the two"
        yield f"{follows}, but {pair} cannot be told apart, since a gap that small could be chance.{close}"
    else:
        # A bare column of counts may be no events at all, so a gap in it is never vouched for.
        method = say.result.method
        vouched = found.second_is_close is False and bool(
            method.per or not method.value or method.measure == "average"
        )
        yield follows + ", a gap too wide to be chance" * vouched + "."


def _overall(say: Phrases) -> Iterator[str]:
    found, method = say.result.standings, say.result.method
    if found.change and not (found.lacks_zeros and method.per and not method.shared_base):
        yield _change(say, found.change)
        if found.change.groups == found.rated or found.overall is None:
            return
    together = f"Across {say.all_of(found.rated)}, the" if method.by else "The"
    if found.rated < 2 and method.by:
        return
    if found.overall is not None and not found.lacks_zeros:
        count = f" ({say.events(found.total or 0)})" * (method.measure == "count")
        subject = "rate" if method.per and method.measure == "count" else say.what
        yield f"{together} {subject}{say.when} was {say.rate(found.overall)}{say.per}{count}."
    elif (
        found.total is not None
        and not found.change
        and say.whole == f"number of {say.what}"
        and found.rated == len(say.result.groups)
    ):
        yield f"In all there {'was' if found.total == 1 else 'were'} {say.events(found.total)}{say.when}."
    elif found.total is not None and not found.change:
        yield f"{together} {say.whole}{say.when} was {say.value(found.total)}."


def _change(say: Phrases, moved: Movement) -> str:
    method = say.result.method
    if len(say.result.groups) == 1:
        start = "The"
    elif moved.groups == len(say.result.groups):
        start = f"Across {say.all_of(moved.groups)}, the"
    else:
        start = f"Across the {say.groups(moved.groups)} with a figure for both {say.unit}s, the"
    in_total = bool(method.per) and method.shared_base
    if in_total or not method.per:
        subject = say.whole
    else:
        subject = say.subject if method.measure == "count" else say.what
    chance = ", a change small enough to be chance" * (moved.clear is False and moved.before != moved.after)
    return f"{start} {subject} {_moved(say, moved, in_total=in_total)}{chance}."


def _moved(say: Phrases, moved: Movement, *, in_total: bool = False) -> str:
    """Describe a change, such as `fell by 12%, from 7.4 per 100,000 people in 1995 to 6.6 in 1996`."""
    write, per = (say.value, "") if in_total else (say.rate, say.per)
    before, after = write(moved.before, moved.after), write(moved.after, moved.before)
    then, now = say.during(moved.since), say.during(say.now)
    if moved.before == moved.after:
        return f"was {after}{per} {now}, as it was {then}"
    verb = "rose" if moved.after > moved.before else "fell"
    # A percentage of a percentage, or of next to nothing, misleads.
    is_solid = min(moved.before, moved.after) > 0 and moved.clear is not False
    is_solid &= say.result.method.measure != "average"
    size = f" by {_percent(abs(moved.after / moved.before - 1))}," if is_solid else ""
    proviso = f", if the figures for {say.now} are complete" * is_doubtful_fall(say, moved)
    return f"{verb}{size} from {before}{per} {then} to {after} {now}{proviso}"


def is_doubtful_fall(say: Phrases, moved: Movement | None) -> bool:
    """Say whether a fall that is more than chance could come from a last period that is not yet whole."""
    found = say.result.standings
    steps = [moved, found.change] if moved is found.since_first else [moved]
    falls = all(step and step.after < step.before and step.clear is not False for step in steps)
    if moved and moved.name and moved.after > SLIGHT_FALL * moved.before:
        return False  # Among many groups, some always fall a little.
    return falls and say.result.periods.may_be_unfinished


def _percent(fraction: float) -> str:
    return percent(fraction) if fraction < 1 else f"{fraction:,.0%}"


def _over_time(say: Phrases) -> Iterator[str]:
    found, periods, method = say.result.standings, say.result.periods, say.result.method
    if found.change and not (found.lacks_zeros and not method.shared_base):
        if found.since_first:
            yield _change(say, found.since_first)
        span = f"From {periods.names[periods.first]} to {say.now}"
        if found.steady < len(say.result.groups):
            span += f", in the {say.groups(found.steady)} with a figure throughout"
        years = periods.times[periods.latest] - periods.times[periods.first]
        if found.trend is not None and found.trend_is_clear:
            step, length = ("year", 1.0) if periods.unit and years >= 1.5 else (say.unit, _length(say))
            growth = (1 + found.trend) ** length - 1
            way = "upward" if growth > 0 else "downward"
            yield f"{span}, the overall trend was {way}, by about {_percent(abs(growth))} a {step}."
        elif found.trend is not None:
            yield f"{span}, there was no clear overall trend, up or down."
    for moved, word in ((found.rise, "rise"), (found.fall, "fall")):
        if moved and found.rated > 1:
            qualifier = " that is beyond chance" * bool(moved.clear)
            yield f"{moved.name} had the largest {word}{qualifier}: its {say.subject} {_moved(say, moved)}."
    if (found.rising or found.falling) and len(say.result.groups) > 1:
        up, down = (f"{count:,}" if count else "none" for count in (found.rising, found.falling))
        groups = say.groups(len(say.result.groups))
        yield f"Of {groups}, {up} had a clear upward trend and {down} a downward one."


def _length(say: Phrases) -> float:
    """Return the length of one period, in the unit of the trend."""
    return {"day": 1 / 365.25, "week": 7 / 365.25, "month": 1 / 12, "quarter": 1 / 4}.get(say.unit, 1)


def _others(say: Phrases) -> Iterator[str]:
    found, method = say.result.standings, say.result.method
    if (
        found.lowest
        and not (found.lacks_zeros or found.odd_zeros)
        and (method.per or method.measure == "average")
    ):
        last, count = found.lowest[0], len(found.lowest)
        names = listed(one.name for one in found.lowest) if count <= MOST_NAMED else say.groups(count)
        among = f"Among those with {large_enough(say)}, " * (found.eligible < found.rated)
        lowest = (
            f"no {say.what}" if last.rate == 0 and method.measure == "count" else f"the lowest {say.subject}"
        )
        figure = f": {_figure(say, last, with_count=count == 1)}" * (not lowest.startswith("no "))
        yield f"{among}{names} had {lowest}{say.when}{figure}."
    if found.above is not None and found.rated > 2 and not found.lacks_zeros:
        if found.above or found.below:
            above, below = (f"{count:,}" if count else "none" for count in (found.above, found.below))
            yield capitalised(
                f"allowing for their size, {above} of the {say.groups(found.rated)} had a rate clearly above "
                f"the overall one, and {below} clearly below it."
            )
        else:
            yield (
                f"Allowing for their size, no {singular(say.plural)}'s rate is clearly above or below the "
                "overall one."
            )
