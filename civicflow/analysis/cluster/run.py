"""The cluster analysis, from a table to its result."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from civicflow.analysis.cluster.columns import DESCRIBES, Columns, choose_columns
from civicflow.analysis.cluster.comparison import compared, dendrogram, method_columns
from civicflow.analysis.cluster.fitting import Fits, fit_all, splits
from civicflow.analysis.cluster.groupings import categories
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.profiles import Profiler, describe_clusters, describe_tree, summaries
from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.space import Space, build_space
from civicflow.analysis.columns import left_out_in_words
from civicflow.analysis.gaps import FILLED_WITH
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Floats, Labels, cluster_means, sample_rows
from civicflow.analysis.methods.clusterers import TITLES
from civicflow.analysis.methods.distances import nearest
from civicflow.analysis.methods.kmeans import elbow
from civicflow.words import counted, keys_by_value, listed

SCORES_BY_DEFAULT = 3
"""The components whose scores are in the table, unless the user chose how many to keep."""


def cluster(cells: pd.DataFrame, options: ClusterOptions) -> ClusterResult:
    """Find groups of rows, and say whether they are real. The table's types are settled."""
    columns = choose_columns(cells, options)
    ids = cells[columns.id] if columns.id else pd.Series(cells.index + 1, name="row", dtype="Int64")
    names = ids.astype("str").fillna("")
    space = build_space(cells, columns, options)
    groupings = categories(cells.loc[space.given.index], columns.used, options)

    fits = fit_all(space, options)
    groups, fitted = fits.groups, space.given.index[space.fitted]
    centres = cluster_means(space.points[space.fitted], fits.labels)
    numbers = cluster_numbers(space, fits.labels, centres)
    profiler = Profiler(space)
    tree = describe_tree(groups.tree, numbers, profiler)
    paths = {branch.clusters[0]: branch.path for branch in tree if len(branch.clusters) == 1}
    missing = _missing(space)
    own = [
        numbers.astype("Int64").rename("cluster"),
        numbers.map(paths).astype("str").rename("branch"),
        _row_notes(space, missing, ids.index, options).rename("note"),
        pd.Series(fits.own_silhouettes.values, fitted[fits.own_silhouettes.rows], name="silhouette"),
        pd.Series(
            np.linalg.norm(space.points - centres[numbers - 1], axis=1), numbers.index, name="distance"
        ),
    ]
    table = row_table(ids, own, space, fits, options)
    members = table.loc[numbers.index, ["silhouette", "distance"]].assign(id=names, cluster=numbers)
    samples = {step: rows for step, rows in _rows_seen(fits).items() if rows < len(fitted)}
    known = {"clusters": fits.labels, "kmeans": fits.kmeans[len(fits.leaves)].labels}
    by_k = {str(k): cluster_numbers(space, fit.labels, fit.centres) for k, fit in fits.kmeans.items()}
    return ClusterResult(
        verdict=groups.verdict.grade,
        reason=groups.verdict.reason,
        k=len(fits.leaves),
        at_least=groups.tree.at_least,
        close=groups.verdict.close,
        rows=len(members),
        columns=columns.used,
        notes=list(notes(columns, space, missing, names, samples, options)),
        table=table,
        id=columns.id,
        clusters=describe_clusters(fits.leaves, paths, members, profiler, groupings),
        tree=tree,
        profile=summaries(profiler.values),
        statistics=profiler.statistics,
        groupings={name: grouping.beside(numbers) for name, grouping in groupings.items()},
        test=groups.verdict.test,
        choices=_choices(fits, space.sum_of_squares),
        kmeans=splits(fits.kmeans, fits.silhouettes, groups.separations, space.pca),
        total_sum_of_squares=space.sum_of_squares,
        silhouette_distance=options.silhouette,
        gap=fits.gap,
        vote=fits.vote,
        methods=compared(fits.methods, fits.method_silhouettes, known, names[fitted]),
        dendrogram=dendrogram(fits.methods, names[fitted], options.seed),
        fitted_rows=len(fitted),
        rows_left_out=len(cells) - len(members),
        left_out=columns.left_out,
        gaps_filled={name: gaps for name, gaps in missing.sum().to_dict().items() if gaps},
        extreme_rows=list(zip(names[space.extreme.index], space.extreme, strict=True)),
        log1p=columns.logged,
        levels=columns.levels,
        scales=space.scales,
        pca=space.pca,
        samples=samples,
        sample=space.given.loc[fitted[sample_rows(len(fitted), SMALL_SAMPLE, options.seed)]],
        by_k=pd.DataFrame(by_k, cells.index, dtype="Int8"),
        entity=space.repeats.entity,
        period=space.repeats.period,
    )


def _missing(space: Space) -> pd.DataFrame:
    """Mark the empty cells in the table's own columns, each of which may have several indicators."""
    firsts = space.given.iloc[:, [block[0] for block in space.blocks]]
    return firsts.isna().rename(columns={name: level.column for name, level in space.levels.items()})


def _choices(fits: Fits, total: float) -> dict[str, int | None]:
    """Return the number of clusters by each rule."""
    scored = {k: scores.mean for k, scores in fits.silhouettes.items() if scores.mean is not None}
    return {
        "separation": fits.groups.own_k,
        "elbow": elbow({1: total} | {k: fit.inertia for k, fit in fits.kmeans.items()}),
        "silhouette": max(scored, key=scored.__getitem__, default=None),
        "gap": fits.gap.k,
        "vote": fits.vote.k,
    }


def _rows_seen(fits: Fits) -> dict[str, int]:
    """Count the rows that each part of the analysis saw."""
    return {
        "the verdict": fits.groups.rows_seen,
        "silhouettes": len(fits.own_silhouettes.rows),
        "the gap statistic": fits.gap.rows,
        "the vote": fits.vote.rows,
        **{TITLES[method.method]: method.fitted_rows for method in fits.methods},
        **({"t-SNE": len(fits.maps[0].rows)} if fits.maps else {}),
    }


def row_table(
    ids: pd.Series, own: list[pd.Series], space: Space, fits: Fits, options: ClusterOptions
) -> pd.DataFrame:
    """Add the components and other methods to `own`. A cell is empty where its method did not see the row."""
    fitted = space.given.index[space.fitted]
    components = SCORES_BY_DEFAULT if options.components == "all" else None
    parts = [
        *own,
        _numbered("pc", space.scores[:, :components], space.given.index),
        method_columns(fits.methods, fits.labels, fitted),
        *(_numbered(f"tsne{m.coordinates.shape[1]}d_", m.coordinates, fitted[m.rows]) for m in fits.maps),
    ]
    table = pd.concat([part.reindex(ids.index) for part in parts], axis="columns")
    table.insert(0, f"{ids.name}_id" if ids.name in table else ids.name, ids)
    return table


def cluster_numbers(space: Space, labels: Labels, centres: Floats) -> pd.Series:
    """Number the fitted rows' clusters from 1, and give each extreme row the nearest."""
    found = np.empty(len(space.points), np.int64)
    found[space.fitted] = labels
    if len(space.extreme):
        found[~space.fitted] = nearest(space.points[~space.fitted], centres)[0]
    return pd.Series(found + 1, space.given.index)


def _row_notes(space: Space, missing: pd.DataFrame, rows: pd.Index, options: ClusterOptions) -> pd.Series:
    """Say why a row has no cluster, or why its cluster deserves less trust."""
    gaps = missing.sum(axis="columns")
    notes = gaps.map({n: f"{counted(n, 'gap')} filled" for n in gaps.unique() if n}).astype("str")
    extreme = "extreme in " + space.extreme.astype("str")
    notes.loc[extreme.index] = extreme + ("; " + notes.loc[extreme.index]).fillna("")
    why = "has a gap" if options.missing == "drop" else "has no value"
    return notes.reindex(rows, fill_value=f"not clustered: {why}")


def _numbered(prefix: str, columns: Floats, index: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(columns, index, [f"{prefix}{n + 1}" for n in range(columns.shape[1])])


def notes(
    columns: Columns,
    space: Space,
    missing: pd.DataFrame,
    ids: pd.Series,
    samples: Mapping[str, int],
    options: ClusterOptions,
) -> Iterator[str]:
    """Say what was done to the table. A reader needs this to judge the clusters."""
    if columns.left_out:
        yield left_out_in_words(columns.left_out)
    if DESCRIBES in columns.left_out.values():
        yield "To cluster on a category too, name it with the others in the option columns."
    if dropped := len(ids) - len(space.given):
        why = "with a gap" if options.missing == "drop" else "with no value at all"
        yield f"{counted(dropped, 'row')} {why} got no cluster."
    answers = list({level.column for level in columns.levels.values()}) if columns.categorical else []
    sentences = {
        f"Filled {{}} with the {FILLED_WITH.get(options.missing)}.": missing.drop(columns=answers),
        "Categories have {}. These pull their rows towards no cluster.": missing[answers],
    }
    for sentence, gaps in sentences.items():
        if count := int(gaps.to_numpy().sum()):
            yield sentence.format(
                f"{counted(count, 'gap')} in {counted(gaps.any(axis='columns').sum(), 'row')}"
            )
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
