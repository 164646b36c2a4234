"""Builds the report's section on how columns hang together. Its findings need no statistics."""

from collections.abc import Iterator

from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.relate.result import ALPHA, RelateResult
from civicflow.analysis.relate.section import answers, groups, maps
from civicflow.analysis.relate.section.style import named, noun, quoted
from civicflow.report.blocks import Section
from civicflow.report.publication import LEAST_GROUP, TOO_FEW
from civicflow.report.wording import label, rows_are
from civicflow.words import counted, listed

PAIRS_NAMED = 3
MEMBERS_NAMED = 6
LEAST_AGREEMENT = 0.4
STRENGTHS = {0.6: "strong", 0.3: "moderate", 0: "weak"}
"""These are the words for a correlation of at least this size."""


def section(result: RelateResult) -> Section:
    before = [
        *maps.correlations(result),
        *maps.maps(result),
        *groups.groups(result),
        *groups.factors(result),
    ]
    after = [*maps.fit(result), *answers.gaps(result)]
    closest, *others = _pairs(result)
    answer, more = [closest, _groups(result)], [*others, *_members(result)]
    findings, opening = [*answer, *_differences(result), *more], min(2 + len(result.by) + len(others), 3)
    trust, missing = [*_doubts(result), *_gaps(result), *result.notes], result.missing
    glance = {"No gap": missing.rows - missing.rows_with_gaps, "With gaps": missing.rows_with_gaps}
    # Why a column was left out may quote a cell.
    quoting = result.left_out and left_out_in_words(result.left_out)
    public = Section(
        [*answer, *_differences(result, LEAST_GROUP), *more],
        [*before, *answers.public_answers(result), *after],
        trust=[note for note in trust if note != quoting]
        + [f"Left out: {counted(len(result.left_out), 'column')}."] * bool(quoting),
        answer=opening,
    )
    if result.rows < LEAST_GROUP:
        public = TOO_FEW
    return Section(
        findings, [*before, *answers.answers(result), *after], glance, trust, public=public, answer=opening
    )


def _pairs(result: RelateResult) -> Iterator[str]:
    table = f"{len(result.columns)} {noun(result)}s and {rows_are(result.rows)}"
    sure = [pair for pair in result.pairs if pair.beyond_chance][:PAIRS_NAMED]
    if not sure:
        yield f"Among {table}, no single pair of {noun(result)}s is more related than chance could make it."
        return
    first, second, link = quoted(sure[0].first), quoted(sure[0].second), sure[0].correlation
    strength = next(word for least, word in STRENGTHS.items() if abs(link) >= least)
    ends = _end(result, sure[0].first, True), _end(result, sure[0].second, link > 0)
    yield (
        f"Among {table}, the closest link is between {first} and {second}, and it is {strength}: where the "
        f"first is {ends[0]}, the second tends to be {ends[1]}."
    )
    others = [
        f"{quoted(pair.first)} {'with' if pair.correlation > 0 else 'against'} {quoted(pair.second)}"
        for pair in sure[1:]
    ]
    if others:
        yield f"The next closest {'links are' if len(others) > 1 else 'link is'} {', and '.join(others)}."


def _end(result: RelateResult, column: str, high: bool) -> str:
    """Name an end of a question's scale, in its own words if it has any."""
    labels = result.answers[column].labels
    word = labels[-1 if high else 0] if labels else ""
    if len(labels) == 2:
        return f'"{word}"'
    return f'nearer to "{word}"' if any(map(str.isalpha, word)) else "high" if high else "low"


def _groups(result: RelateResult) -> str:
    if result.groups is None:
        return "Two columns are too few to form groups."
    if not result.factors.suggested:
        return (
            "Taken together, the columns are no more related than shuffled ones, so the map, the groups and "
            "any factors below may be noise: do not report them."
        )
    return (
        f"The {noun(result)}s can be sorted into {result.groups.k} groups that tend to go together, "
        f"of which the largest has {named(result.groups.kmeans[0], MEMBERS_NAMED)}."
    )


def _members(result: RelateResult) -> Iterator[str]:
    if result.groups and result.factors.suggested:
        for number, members in enumerate(result.groups.kmeans, 1):
            yield f"Group {number}: {named(members, MEMBERS_NAMED)}."


def _doubts(result: RelateResult) -> Iterator[str]:
    found, themes = result.groups, result.factors.suggested
    if any(pair.beyond_chance for pair in result.pairs):
        yield "A link does not show that one thing causes the other."
    if found is None or not themes:
        return
    tally = found.vote.tally
    if themes == 1 or found.agreement < LEAST_AGREEMENT:
        why = "one theme runs through them all" if themes == 1 else "a second method sorts them otherwise"
        yield f"Since {why}, treat these groups as a convenient split, not as distinct themes."
    elif len(tally) > 1 and 2 * tally.get(found.k, 0) <= sum(tally.values()):
        yield f"The {found.k} groups are one reading among several: the data does not settle their number."
    if found.disputed:
        count, same = len(result.columns), len(result.columns) - len(found.disputed)
        yield f"A second method puts {same} of the {count} {noun(result)}s in the same groups."
    if themes > found.k:
        yield f"There seem to be {themes} themes, so a group may mix several. Try a larger k."


def _differences(result: RelateResult, least: int = 1) -> Iterator[str]:
    for name, breakdown in result.by.items():
        differing = {column: each for column, each in breakdown.columns.items() if each.p < ALPHA}
        if not differing:
            yield f"By {label(name)}, no {noun(result)}'s answers differ beyond chance."
            continue
        most = []
        for column, contrast in list(differing.items())[:PAIRS_NAMED]:
            # The test is on ranks, and one far-off amount could turn the means the other way.
            given = {group: one for group, one in contrast.groups.items() if one.mean is not None}
            top = max(
                given,
                key=lambda group: (0 if given[group].labels else given[group].median, given[group].mean),
            )
            is_large = sum(contrast.groups[top].counts) >= least
            most.append(quoted(column) + f" (highest for {top})" * is_large)
        columns = counted(len(breakdown.columns), noun(result))
        yield f"By {label(name)}, answers differ in {len(differing)} of {columns}, most in {listed(most)}."


def _gaps(result: RelateResult) -> Iterator[str]:
    missing = result.missing
    if missing.cells:
        doubted = any(p is not None and p < ALPHA for p in (missing.little.p, missing.jamshidian_jalal.p))
        differ = " They seem to differ from the others, which may tilt the results." * doubted
        yield f"{answers.rows_with_gaps(result)}.{differ}"
    if result.unsettled and result.factors.suggested:
        yield f"The group of {named(result.unsettled, 4)} depends on how the gaps are filled."
