"""The gaps in a report: where they are, whether they look random, and what filling them changed."""

from collections.abc import Iterator

import pandas as pd

from civicflow.analysis.relate.result import Missing, RelateResult
from civicflow.analysis.relate.section.style import named, one_row_each
from civicflow.report.blocks import Block, Bullets, Chart, Heading, Listing, Paragraph
from civicflow.report.rounding import decimals, share
from civicflow.words import counted

MOST_COLUMNS_DRAWN = 40


def rows_with_gaps(missing: Missing) -> str:
    some, have = missing.rows_with_gaps, "has" if missing.rows_with_gaps == 1 else "have"
    return f"{some:,} of {missing.rows:,} rows ({share(some / missing.rows)}) {have} a gap"


def variation_in_words(result: RelateResult) -> str:
    sets = result.imputations
    shift = max(one.correlation_shift for one in sets)
    sentence = f"No single imputation moves a correlation by more than {max(shift + 0.005, 0.01):.2f}."
    if result.groups is None or not result.factors.suggested:
        return sentence
    if moved := list(dict.fromkeys(name for one in sets for name in one.moved)):
        sentence += f" In at least one, the group changes for {named(moved, 4)}."
    else:
        sentence += " All give the same groups."
    if len(votes := sorted({one.voted_k for one in sets if one.voted_k})) > 1:
        sentence += f" The vote on the number of groups runs from {votes[0]} to {votes[-1]}."
    if len(counts := sorted({one.suggested_factors for one in sets})) > 1:
        sentence += f" The number of factors runs from {counts[0]} to {counts[-1]}."
    return sentence


def gaps(result: RelateResult) -> Iterator[Block]:
    missing = result.missing
    yield Heading("The gaps")
    if not missing.cells:
        yield Paragraph("No value is missing.")
        return
    yield _by_column(missing)
    yield Chart(
        rows_with_gaps(missing),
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
