"""Builds the report's section on how columns hang together: its findings, and then its evidence."""

from collections.abc import Iterator

from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.relate.result import ALPHA, RelateResult
from civicflow.analysis.relate.section import answers, groups, maps
from civicflow.analysis.relate.section.style import named, quoted
from civicflow.report.blocks import Section
from civicflow.report.publication import LEAST_GROUP, TOO_FEW
from civicflow.words import counted

PAIRS_NAMED = 3
MEMBERS_NAMED = 6
LEAST_AGREEMENT = 0.4
ITEMS_PER_DIMENSION = 4
"""With no more columns than this, low stress comes cheap (Kruskal and Wish 1978)."""


def section(result: RelateResult) -> Section:
    before = [
        *maps.correlations(result),
        *maps.maps(result),
        *groups.groups(result),
        *groups.factors(result),
    ]
    after = [*maps.fit(result), *answers.gaps(result)]
    findings = [*_pairs(result), *_structure(result), *_differences(result)]
    trust, missing = [*_gaps(result), *result.notes], result.missing
    glance = {"No gap": missing.rows - missing.rows_with_gaps, "With gaps": missing.rows_with_gaps}
    # Why a column was left out may quote a cell.
    quoting = result.left_out and left_out_in_words(result.left_out)
    public = Section(
        findings,
        [*before, *answers.public_answers(result), *after],
        trust=[note for note in trust if note != quoting],
    )
    if result.rows < LEAST_GROUP:
        public = TOO_FEW
    return Section(findings, [*before, *answers.answers(result), *after], glance, trust, public=public)


def _pairs(result: RelateResult) -> Iterator[str]:
    table = f"{len(result.columns)} columns and {result.rows:,} rows"
    sure = [pair for pair in result.pairs if pair.beyond_chance]
    if not sure:
        yield f"Among {table}, no single pair of columns is more related than chance could make it."
        return
    words = [
        f"{quoted(pair.first)} with {quoted(pair.second)} ({pair.correlation:.2f})"
        for pair in sure[:PAIRS_NAMED]
    ]
    strongest = "correlations are" if len(words) > 1 else "correlation is"
    yield f"Among {table}, the strongest {result.correlation.title()} {strongest}: {'; '.join(words)}."


def _structure(result: RelateResult) -> Iterator[str]:
    if result.groups is None:
        yield "Two columns are too few for groups or factors."
        return
    if not result.factors.suggested:
        yield (
            "Taken together, the columns are no more related than shuffled ones. "
            "Do not report the map, the groups or any factors below: they may be noise."
        )
        return
    yield _map(result)
    yield groups.groups_in_words(result.groups)
    if result.factors.suggested == 1 or result.groups.agreement < LEAST_AGREEMENT:
        why = "one factor is enough" if result.factors.suggested == 1 else "the two methods largely disagree"
        yield f"Since {why}, treat these groups as a convenient split, not as distinct themes."
    for number, members in enumerate(result.groups.kmeans, 1):
        yield f"Group {number}: {named(members, MEMBERS_NAMED)}."
    yield groups.factors_in_words(result.factors)
    if (count := result.factors.suggested) > result.groups.k:
        yield f"With {count} factors, the {result.groups.k} groups may each mix themes. Try a larger k."


def _map(result: RelateResult) -> str:
    dimensions, drawn = result.dimensions, result.maps
    chosen = drawn.kept[dimensions]
    sentence = f"A map in {counted(dimensions, 'dimension')} has a stress of {result.stress[dimensions]:.1%}"
    if chosen.collapsed:
        return (
            f"{sentence}, but only because groups of columns shrink to points. "
            f"A metric map, which keeps them apart, has {drawn.methods['metric'][dimensions]:.1%}."
        )
    if len(result.columns) <= ITEMS_PER_DIMENSION * dimensions:
        return f"{sentence}, which says little: so few columns fit almost any map."
    sentence += f", which is {chosen.rating}; shuffled correlations give {drawn.chance[dimensions]:.1%}."
    if dimensions > 2:
        sentence += f" The flat map has {result.stress[2]:.1%} ({drawn.kept[2].rating})."
    if dimensions != drawn.suggested_dimensions:
        sentence += f" The stress suggests {counted(drawn.suggested_dimensions, 'dimension')}."
    return sentence


def _differences(result: RelateResult) -> Iterator[str]:
    for name, breakdown in result.by.items():
        differing = [column for column, contrast in breakdown.columns.items() if contrast.p < ALPHA]
        if differing:
            yield (
                f"By {name}, answers differ beyond chance in {len(differing)} of "
                f"{counted(len(breakdown.columns), 'column')}, most in {named(differing[:PAIRS_NAMED])}."
            )
        else:
            yield f"By {name}, no column's answers differ beyond chance."


def _gaps(result: RelateResult) -> Iterator[str]:
    missing = result.missing
    if missing.cells:
        yield f"{answers.rows_with_gaps(missing)}. {missing.reading}"
    if result.imputations:
        yield answers.variation_in_words(result)
