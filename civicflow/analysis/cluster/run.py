"""The cluster analysis, from a table to its result."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.columns import Columns, choose_columns
from civicflow.analysis.cluster.comparison import compared, dendrogram, method_columns
from civicflow.analysis.cluster.fitting import Fits, fit_all, splits
from civicflow.analysis.cluster.groupings import categories
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.profiles import describe, summaries, telling_statistics
from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.space import Space, build_space
from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.gaps import FILLED_WITH
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Floats, sample_rows
from civicflow.analysis.methods.clusterers import TITLES
from civicflow.analysis.methods.distances import nearest
from civicflow.analysis.methods.kmeans import KMeans, elbow
from civicflow.words import counted, keys_by_value, listed


def cluster(cells: pd.DataFrame, options: ClusterOptions) -> ClusterResult:
    """Find groups of rows, and say whether they are real. The table's types are settled."""
    columns = choose_columns(cells, options)
    ids = cells[columns.id] if columns.id else pd.Series(cells.index + 1, name="row", dtype="Int64")
    names = ids.astype("str").fillna("")
    space = build_space(cells, columns, options)
    groupings = categories(cells, space.given, options)

    fits = fit_all(space, options)
    table = row_table(ids, space, fits, options)
    fitted = space.given.index[space.fitted]
    numbers = cluster_numbers(space, fits.chosen)
    members = table.loc[numbers.index, ["silhouette", "distance"]].assign(id=names, cluster=numbers)
    statistics = telling_statistics(space.given)
    samples = {step: rows for step, rows in _rows_seen(fits).items() if rows < len(fitted)}
    return ClusterResult(
        verdict=fits.verdict.grade,
        reason=fits.verdict.reason,
        k=fits.verdict.k,
        rows=len(members),
        columns=columns.measures,
        notes=list(notes(columns, space, names, samples, options)),
        table=table,
        id=columns.id,
        clusters=describe(
            space, members, fits.verdict, fits.evidence.gaps[fits.verdict.k], statistics, groupings
        ),
        profile=summaries(space.given[space.fitted]),
        statistics=statistics,
        groupings={name: grouping.beside(numbers) for name, grouping in groupings.items()},
        test=fits.verdict.test,
        choices=_choices(fits, space.sum_of_squares),
        kmeans=splits(fits.kmeans, fits.silhouettes, fits.evidence.gaps, space.pca),
        total_sum_of_squares=space.sum_of_squares,
        silhouette_distance=options.silhouette,
        gap=fits.gap,
        vote=fits.vote,
        methods=compared(fits.methods, fits.method_silhouettes, fits.chosen.labels, names[fitted]),
        dendrogram=dendrogram(fits.methods, names[fitted], options.seed),
        fitted_rows=len(fitted),
        rows_left_out=len(cells) - len(members),
        left_out=columns.left_out,
        gaps_filled={name: gaps for name, gaps in space.given.isna().sum().to_dict().items() if gaps},
        extreme_rows=list(zip(names[space.extreme.index], space.extreme, strict=True)),
        log1p=columns.logged,
        scales=space.scales,
        pca=space.pca,
        samples=samples,
        sample=space.given.loc[fitted[sample_rows(len(fitted), SMALL_SAMPLE, options.seed)]],
        by_k=pd.DataFrame(
            {str(k): cluster_numbers(space, fit) for k, fit in fits.kmeans.items()}, cells.index, dtype="Int8"
        ),
    )


def _choices(fits: Fits, total: float) -> dict[str, int | None]:
    best = fits.evidence.best()
    scored = {k: scores.mean for k, scores in fits.silhouettes.items() if scores.mean is not None}
    return {
        "separation": 1 if best.grade == "none" else best.k,
        "elbow": elbow({1: total} | {k: fit.inertia for k, fit in fits.kmeans.items()}),
        "silhouette": max(scored, key=scored.__getitem__, default=None),
        "gap": fits.gap.k,
        "vote": fits.vote.k,
    }


def _rows_seen(fits: Fits) -> dict[str, int]:
    return {
        "the verdict": len(fits.evidence.rows),
        "silhouettes": len(fits.silhouettes[fits.verdict.k].rows),
        "the gap statistic": fits.gap.rows,
        "the vote": fits.vote.rows,
        **{TITLES[method.method]: method.fitted_rows for method in fits.methods},
        **({"t-SNE": len(fits.maps[0].rows)} if fits.maps else {}),
    }


SCORES_BY_DEFAULT = 3


def row_table(ids: pd.Series, space: Space, fits: Fits, options: ClusterOptions) -> pd.DataFrame:
    """One row for each of the input's. A cell is empty where its method did not see the row."""
    clustered, fitted = space.given.index, space.given.index[space.fitted]
    numbers, scored = cluster_numbers(space, fits.chosen), fits.silhouettes[fits.verdict.k]
    distances = np.linalg.norm(space.points - fits.chosen.centres[numbers.to_numpy() - 1], axis=1)
    components = SCORES_BY_DEFAULT if options.components == "all" else None
    parts = [
        numbers.astype("Int64").rename("cluster"),
        _notes(space, ids.index, options).rename("note"),
        pd.Series(scored.values, fitted[scored.rows], name="silhouette"),
        pd.Series(distances, clustered, name="distance"),
        _numbered("pc", space.scores[:, :components], clustered),
        method_columns(fits.methods, fitted),
        *(_numbered(f"tsne{m.coordinates.shape[1]}d_", m.coordinates, fitted[m.rows]) for m in fits.maps),
    ]
    table = pd.concat([part.reindex(ids.index) for part in parts], axis="columns")
    table.insert(0, f"{ids.name}_id" if ids.name in table else ids.name, ids)
    return table


def cluster_numbers(space: Space, fit: KMeans) -> pd.Series:
    """From 1. An extreme row takes the nearest cluster."""
    labels = np.empty(len(space.points), np.int64)
    labels[space.fitted] = fit.labels
    if len(space.extreme):
        labels[~space.fitted] = nearest(space.points[~space.fitted], fit.centres)[0]
    return pd.Series(labels + 1, space.given.index)


def _notes(space: Space, rows: pd.Index, options: ClusterOptions) -> pd.Series:
    """Why a row has no cluster, or why its cluster deserves less trust."""
    gaps = space.given.isna().sum(axis="columns")
    notes = gaps.map({n: f"{counted(n, 'gap')} filled" for n in gaps.unique() if n}).astype("str")
    extreme = "extreme in " + space.extreme.astype("str")
    notes.loc[extreme.index] = extreme + ("; " + notes.loc[extreme.index]).fillna("")
    why = "has a gap" if options.missing == "drop" else "has no value"
    return notes.reindex(rows, fill_value=f"not clustered: {why}")


def _numbered(prefix: str, columns: Floats, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(columns, index, [f"{prefix}{n + 1}" for n in range(columns.shape[1])])


def notes(
    columns: Columns, space: Space, ids: pd.Series, samples: Mapping[str, int], options: ClusterOptions
) -> Iterator[str]:
    if columns.left_out:
        yield left_out_in_words(columns.left_out)
    if dropped := len(ids) - len(space.given):
        why = "with a gap" if options.missing == "drop" else "with no value at all"
        yield f"{counted(dropped, 'row')} {why} got no cluster."
    if (gaps := space.given.isna()).any(axis=None):
        where = f"{counted(gaps.sum(axis=None), 'gap')} in {counted(gaps.any(axis='columns').sum(), 'row')}"
        yield f"Filled {where} with the {FILLED_WITH[options.missing]}."
    if columns.logged:
        yield f"Took log(1 + x) of {listed(columns.logged)}."
    if logged := [name for name, scale in space.scales.items() if scale.logarithm_from]:
        yield f"Took logarithms of heavy-tailed amounts: {listed(logged)}."
    if rare := [name for name, scale in space.scales.items() if scale.same_share]:
        yield f"Gave less weight to columns in which most rows have the same value: {listed(rare)}."
    if peaked := [name for name, scale in space.scales.items() if scale.peaks > 1]:
        yield f"Gave more weight to columns that fall into groups by themselves: {listed(peaked)}."
    if len(space.extreme):
        named = listed((f"{ids[row]} ({column})" for row, column in space.extreme.items()), 5)
        yield (
            f"{counted(len(space.extreme), 'extreme row')} had no part in finding or describing the "
            f"clusters, and then joined the nearest: {named}."
        )
    if (pca := space.pca).components < len(pca.variance):
        kept = counted(pca.components, "principal component")
        yield f"Clustered on {kept} of {len(pca.variance)}, with {pca.kept_share:.1%} of the variance."
    if isinstance(options.components, int) and options.components > pca.components:
        yield f"The table has only {counted(pca.components, 'principal component')}, so all were kept."
    for rows, steps in keys_by_value(samples).items():
        yield f"Used a sample of {rows:,} rows for {listed(steps, len(steps))}."
