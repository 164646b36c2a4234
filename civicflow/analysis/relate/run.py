"""Runs the analysis of how a table's columns hang together."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.gaps import FILLED_WITH, fill_gaps
from civicflow.analysis.imputation import impute
from civicflow.analysis.methods.arrays import Labels, agreement
from civicflow.analysis.methods.threads import one_thread
from civicflow.analysis.names import listed_columns
from civicflow.analysis.relate.answers import break_down, find_scales
from civicflow.analysis.relate.correlations import Correlations, correlate
from civicflow.analysis.relate.factors import count_above, find_factors, least_congruence, solve
from civicflow.analysis.relate.groups import describe_groups, describe_tree, grow_tree, split, strays
from civicflow.analysis.relate.items import FEWEST_ROWS, Items, choose_items
from civicflow.analysis.relate.maps import Configuration, Dissimilarities, draw_maps
from civicflow.analysis.relate.missing import common_patterns, describe_gaps
from civicflow.analysis.relate.no_answers import MOST_POINTS
from civicflow.analysis.relate.options import RelateOptions
from civicflow.analysis.relate.result import Answers, ColumnGroups, Factors, Imputed, Map, RelateResult
from civicflow.errors import InputError
from civicflow.words import counted, listed

SAME = 1e-9
MUCH_FILLED = 0.3
ROWS_PER_COLUMN = 3
ENOUGH_ROWS = 100


def relate(cells: pd.DataFrame, options: RelateOptions) -> RelateResult:
    """Find how a table's columns hang together. The types are settled, and the index counts from 0."""
    items = choose_items(cells, options)
    names, scales = list(items.used), find_scales(items)
    weights = items.weights[items.answered.index].to_numpy()
    answers = {
        name: scales[name].count(column.to_numpy(), weights) for name, column in items.answered.items()
    }
    groupings = listed_columns(cells.columns, options.by)
    by = {name: break_down(items, scales, cells[name]) for name in groupings}

    imputations = _imputations(items, options)
    with one_thread():
        filled, weights = _filled(items, imputations, options), items.weights[items.used.index].to_numpy()
        correlations = correlate(items.used, filled, options.correlation, weights)
        if correlations.pooled.min() > 1 - SAME:
            raise InputError("These columns all rise and fall exactly together. Add one that differs.")
        factors = find_factors(correlations, names, options)
        dimensions, fits, maps = draw_maps(Dissimilarities(1 - correlations.pooled), options)
    merges = grow_tree(correlations.pooled, options.linkage)
    tree = describe_tree(merges, names, options.linkage)
    groups = labels = None
    if len(names) > 2:
        splits = split(fits[dimensions].points, options)
        groups = describe_groups(splits, merges, names, options.k)
        labels = splits.fits[groups.k].labels
    alone = _each_alone(correlations, {d: fits[d] for d in maps.kept}, dimensions, labels, factors, options)
    return RelateResult(
        rows=len(items.used),
        columns=names,
        dimensions=dimensions,
        stress={d: fit.stress for d, fit in fits.items()},
        notes=list(_notes(len(cells), items, correlations, options)),
        table=_column_table(items, answers, groups, maps.kept[dimensions], factors),
        missing=describe_gaps(items.asked, imputations, options),
        answers=answers,
        by=by,
        correlation=options.correlation,
        correlations=pd.DataFrame(correlations.pooled, names, names).loc[tree.order, tree.order],
        pairs=correlations.strongest(names),
        maps=maps,
        tree=tree,
        groups=groups,
        factors=factors,
        imputations=list(alone) if len(correlations.each) > 1 else [],
        left_out=items.left_out,
        no_answers=items.no_answers,
        weight=items.weight,
        effective_rows=correlations.efficiency * len(items.used),
    )


def _imputations(items: Items, options: RelateOptions) -> list[pd.DataFrame]:
    """Impute the gaps if the option asks for it, or if Jamshidian and Jalal's test needs filled tables."""
    gaps = items.asked.isna().to_numpy()
    if not (gaps.any() if options.missing == "pmm" else common_patterns(gaps)[0].size):
        return []
    by_rank = options.correlation == "spearman"
    # A weight tells what kind of row it is, so it helps to fill the gaps.
    table = items.asked.join(items.weights.rename(items.weight)) if items.weight else items.asked
    filled = impute(table, options.imputations, rounds=options.rounds, seed=options.seed, by_rank=by_rank)
    return [one[items.asked.columns] for one in filled]


def _filled(items: Items, imputations: list[pd.DataFrame], options: RelateOptions) -> list[pd.DataFrame]:
    if options.missing == "drop" or not items.used.isna().any(axis=None):
        return [items.used]
    return imputations if options.missing == "pmm" else [fill_gaps(items.used, options.missing)]


def _column_table(
    items: Items, answers: dict[str, Answers], groups: ColumnGroups | None, chosen: Map, factors: Factors
) -> pd.DataFrame:
    names = list(answers)

    def numbers(grouping: list[list[str]]) -> Any:
        number = {name: n for n, members in enumerate(grouping, 1) for name in members}
        return pd.array([number.get(name) for name in names], dtype="Int64")

    loadings = np.array(list(factors.loadings.values()))
    return pd.DataFrame(
        {
            "column": names,
            "group": numbers(groups.kmeans if groups else []),
            "tree_group": numbers(groups.hierarchical if groups else []),
            "gaps": items.answered.isna().sum().to_numpy(),
            "mean": [one.mean for one in answers.values()],
            "median": [one.median for one in answers.values()],
            **{f"dimension{n}": axis for n, axis in enumerate(np.transpose(chosen.coordinates), 1)},
            "stress_share": chosen.stress_shares,
            **{f"factor{n}": column for n, column in enumerate(loadings.T, 1)},
            "communality": list(factors.communalities.values()),
        }
    )


def _each_alone(
    correlations: Correlations,
    fits: Mapping[int, Configuration],
    dimensions: int,
    labels: Labels | None,
    factors: Factors,
    options: RelateOptions,
) -> Iterator[Imputed]:
    """Analyse each imputation alone. Maps start from the pooled one, so only the data can move them."""
    names, loadings = list(factors.loadings), np.array(list(factors.loadings.values()))
    for matrix in correlations.each:
        with one_thread():
            pairs = Dissimilarities(1 - matrix)
            own = {
                d: pairs.fit(
                    pairs.classical(d) if options.mds == "classical" else fit.points, options.mds, resume=True
                )
                for d, fit in fits.items()
            }
            own_loadings = solve(matrix, factors.count, options.rotation).loadings
            suggested = count_above(matrix, np.array(factors.chance))
        voted, agrees, moved = None, None, []
        if labels is not None:
            k = int(labels.max()) + 1
            splits = split(own[dimensions].points, options.model_copy(update={"k": k}))
            own_labels = splits.fits.get(k, splits.fits[max(splits.fits)]).labels
            voted, agrees = splits.vote.k, agreement(labels, own_labels)
            moved = strays(labels, own_labels, names)
        yield Imputed(
            correlation_shift=float(np.abs(matrix - correlations.pooled).max()),
            stress={d: fit.stress for d, fit in own.items()},
            voted_k=voted,
            agreement=agrees,
            moved=moved,
            suggested_factors=suggested,
            congruence=least_congruence(loadings, own_loadings) if factors.count else None,
        )


def _notes(rows: int, items: Items, correlations: Correlations, options: RelateOptions) -> Iterator[str]:
    used, gaps = items.used, items.used.isna()
    if items.left_out:
        yield left_out_in_words(items.left_out)
    yield from _on_answers(items)
    if items.weight:
        yield (
            f"Shares, averages and links are weighted by {items.weight}, so the {len(used):,} rows tell "
            f"about as much as {correlations.efficiency * len(used):,.0f} unweighted ones would. "
            "Margins of error allow for the weights alone. If the survey sampled whole places or households, "
            "the true margins are wider."
        )
    if weightless := rows - len(items.weights):
        yield f"Left out {counted(weightless, 'row')} whose weight is blank or zero."
    if empty := len(items.weights) - len(items.answered):
        yield f"Left out {counted(empty, 'row')} with no value at all."
    if dropped := len(items.asked) - len(used):
        yield f"Dropped {counted(dropped, 'row')} with a gap from all but the counts of answers."
    if cells := int(gaps.sum(axis=None)):
        filled = f"Filled {counted(cells, 'gap')} with the"
        if options.missing == "pmm":
            yield f"{filled} answers of similar rows."
        else:
            yield f"{filled} {FILLED_WITH[options.missing]}. That distorts the links between columns."
    if sparse := [f'"{name}" ({share:.0%})' for name, share in gaps.mean().items() if share >= MUCH_FILLED]:
        yield f"Results for these columns rest heavily on filled gaps: {listed(sparse)}."
    if apart := np.argwhere(np.triu(~correlations.observed, 1)).tolist():
        pair = listed(f'"{name}"' for name in used.columns[apart[0]])
        yield (
            f"For {counted(len(apart), 'pair')} of columns, such as {pair}, under {FEWEST_ROWS} rows give "
            "both values, or those rows all agree on one. Their link comes from the filling alone."
        )
    for name, column in items.answered.items():
        distances = (column - column.median()).abs()
        if column.nunique() > MOST_POINTS and distances.max() > distances.sum() / 2:
            # The notes are published, so the value itself stays out of them.
            end = "highest" if distances.idxmax() == column.idxmax() else "lowest"
            yield (
                f'The {end} value of "{name}" lies so far out that it decides the column\'s mean. '
                "Check it, and quote the median."
            )
    if len(used) < max(ENOUGH_ROWS, ROWS_PER_COLUMN * used.shape[1]):
        yield (
            f"{len(used):,} rows are few for {used.shape[1]} columns: another sample may look quite "
            "different."
        )


def _on_answers(items: Items) -> Iterator[str]:
    uses: Counter[str] = Counter()
    for counts in items.no_answers.values():
        uses.update(counts)
    if uses:
        words = listed((f"{answer} ({count:,})" for answer, count in uses.most_common()), 5)
        in_figures = any(not items.labels[name] for name in items.no_answers)
        yield (
            f"Read as no answer, in {counted(len(items.no_answers), 'column')}: {words}."
            + " If such a number is a true answer, turn off the option find_codes." * in_figures
        )
    for skip in items.skips:
        who = f'The {len(skip.rows):,} rows that answer {skip.answer} to "{skip.column}"'
        if skip.dropped:
            yield f"{who} were not asked most questions, so they count only in the totals of answers."
        else:
            skipped = listed((f'"{name}"' for name in skip.skipped), 3)
            yield f"{who} seem not to have been asked {skipped}. Those count as gaps."
