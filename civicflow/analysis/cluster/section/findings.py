"""The findings of a cluster analysis, in words that need no statistics."""

from collections.abc import Callable, Iterator

from civicflow.analysis.cluster.changes import ClusterChanges
from civicflow.analysis.cluster.result import Branch, Cluster, ClusterResult
from civicflow.analysis.cluster.section.style import title_of
from civicflow.report.rounding import share
from civicflow.words import counted, listed

CLOSE_CALL = "a close call: a few rows more or less could change it"


def findings(result: ClusterResult, describe: Callable[[Cluster], str]) -> Iterator[str]:
    yield from _answer(result)
    for cluster in result.clusters:
        size = f"{counted(cluster.size, 'row')}, {share(cluster.share)}"
        yield f"{title_of(result, cluster.number)} ({size}): {describe(cluster)}."
    for name, grouping in result.groupings.items():
        if grouping.own:
            yield (
                f"Compared with {name}: {share(grouping.matched_share)} of the rows fall in matching groups. "
                f"Agreement is {grouping.agreement:.2f}, where 1 is the same groups and 0 is chance."
            )
    if result.changes:
        yield changes_in_words(result.changes)


def cautions(result: ClusterResult) -> Iterator[str]:
    if result.verdict != "none":
        yield result.reason
    if result.close:
        yield f"The verdict is {CLOSE_CALL}."
    for branch in result.tree:
        if not (split := branch.split) or len(branch.clusters) < 2:
            continue
        between = f"The split between {sides_in_words(result, branch)}"
        remarks = [f"rests on {listed(split.rests_on)} alone"] * bool(split.rests_on)
        remarks += [f"is {CLOSE_CALL}"] * bool(split.close and branch.path and split.grade == "clear")
        if remarks and not any(name in split.reason for name in split.rests_on):
            yield f"{between} {', and '.join(remarks)}."
    if (own := result.choices["separation"]) not in (1, result.k):
        yield f"The number of clusters was set to {result.k}. Left to itself, civicflow would choose {own}."
    elif own == max(result.kmeans) and own < result.fitted_rows - 1:
        yield f"No more than {own} clusters were tried, and there may be more. See the option max_k."
    if failed := [method.title for method in result.methods.values() if not method.converged]:
        yield f"Did not converge, and so gave no clusters: {listed(failed)}."


def children(result: ClusterResult, branch: Branch) -> list[Branch]:
    return [one for one in result.tree if one.path and one.path.rpartition(".")[0] == branch.path]


def clusters_in_words(result: ClusterResult, numbers: list[int]) -> str:
    """For example: Cluster 2, or Clusters 1 + 3."""
    first, *others = sorted(numbers)
    return title_of(result, first).replace(" ", "s " if others else " ") + "".join(f" + {n}" for n in others)


def sides_in_words(result: ClusterResult, branch: Branch) -> str:
    return listed((clusters_in_words(result, one.clusters) for one in children(result, branch)), result.k)


def changes_in_words(changes: ClusterChanges) -> str:
    said = ["Cluster numbers follow those of the last run."]
    if changes.compared:
        said.append(f"Of the {counted(changes.compared, 'row')} in both runs, {len(changes.moved):,} moved.")
    if changes.added or changes.removed:
        said.append(f"Rows added: {changes.added:,}. Rows gone: {changes.removed:,}.")
    if changes.untraced:
        said.append(f"{counted(changes.untraced, 'row')} could not be followed, for want of a unique id.")
    for what, numbers in (("New", changes.new_clusters), ("No longer in use", changes.ended_clusters)):
        if numbers:
            said.append(f"{what}: {'number' if len(numbers) == 1 else 'numbers'} {listed(numbers)}.")
    return " ".join(said)


def _answer(result: ClusterResult) -> Iterator[str]:
    rows = f"{result.rows:,} rows"
    match result.verdict:
        case "clear":
            yield f"Verdict: clear. The {rows} form at least {result.at_least} distinct groups."
            if result.k > result.at_least:
                unsure = (
                    one for one in result.tree if len(one.clusters) > 1 and _ends_the_clear(result, one)
                )
                blended = "; ".join(listed(sorted(one.clusters), result.k) for one in unsure)
                yield (
                    f"There are signs of more, which makes the {result.k} clusters below. Do not report "
                    f"these clusters as distinct from each other: {blended}."
                )
        case "weak":
            yield f"Verdict: weak. The {rows} show some sign of groups, but too little to call them distinct."
        case "none":
            yield f"Verdict: none. The {rows} give no evidence of natural groups. {result.reason}"
            yield f"The {result.k} parts below are only one way to split them. Do not report them as kinds."


def _ends_the_clear(result: ClusterResult, branch: Branch) -> bool:
    """Say whether this branch has the first weak split on its way down from all rows."""
    above = [one for one in result.tree if set(branch.clusters) <= set(one.clusters)]
    return [one for one in above if one.split and one.split.grade != "clear"][:1] == [branch]
