"""The findings of a cluster analysis, in words that need no statistics."""

from collections.abc import Iterator

from civicflow.analysis.cluster.phrases import figures_in_words, traits_in_words
from civicflow.analysis.cluster.result import IN_PERIODS, ONE_RANGE, Branch, Cluster, ClusterResult
from civicflow.analysis.cluster.section.style import (
    by_difference,
    column_of,
    explained,
    noun,
    own_columns,
    title_of,
)
from civicflow.report.publication import LEAST_GROUP
from civicflow.report.wording import label, rows_are
from civicflow.words import counted, keys_by_value, listed, share

CLOSE_CALL = "a close call: a few rows more or less could change it"
FEWEST_FOR_A_RANGE = 30
"""Fewer rows could hide groups, so they are not said to form a range."""
MUCH, LITTLE = 0.1, 0.02
"""The shares of a column's variance between clusters from which it matters, and under which it does not."""
LIKENESS = {0.75: "closely match", 0.4: "largely follow", 0.1: "loosely follow", -1: "have little to do with"}
"""In words, for each adjusted Rand index from this one up."""


def answer(result: ClusterResult, *, public: bool = False) -> list[str]:
    """Say whether there are groups, and which columns they turn on."""
    return [" ".join(_groups(result)), *_what_matters(result, public)]


def findings(result: ClusterResult, *, public: bool = False) -> Iterator[str]:
    """Give the answer, then a sentence on each cluster and on each grouping of the user's."""
    yield from answer(result, public=public)
    for cluster in result.clusters:
        size = f"{rows_are(cluster.size)}, {share(cluster.share)}"
        yield f"{title_of(result, cluster.number)} ({size}): {_description(result, cluster, public)}."
    for name, grouping in result.groupings.items():
        if grouping.own:
            likeness = next(words for least, words in LIKENESS.items() if grouping.agreement >= least)
            yield (
                f"The {noun(result)}s {likeness} {label(name)}: "
                f"{share(grouping.matched_share)} of the {rows_are()} fall in matching groups."
            )


def trust(result: ClusterResult, *, public: bool = False) -> Iterator[str]:
    """Say how sure the answer is, and what was done to the table that bears on it."""
    yield {
        "clear": f"The evidence for groups is clear. {result.reason}",
        "weak": f"The evidence for groups is weak. {result.reason} Do not report them as distinct kinds.",
        "none": f"No groups were shown. {result.reason} Do not report the parts as kinds.",
    }[result.verdict]
    if result.close:
        yield f"The verdict is {CLOSE_CALL}."
    yield from _doubts_of_splits(result)
    if (own := result.choices["separation"]) not in (1, result.k):
        yield f"The number of clusters was set to {result.k}. Left to itself, civicflow would choose {own}."
    elif own == max(result.kmeans) and own < result.fitted_rows - 1:
        yield f"No more than {own} clusters were tried, and there may be more. See the option max_k."
    if result.rows_left_out:
        yield f"Left out {rows_are(result.rows_left_out)} for want of values."
    if gaps := result.gaps_filled:
        where = listed(map(label, gaps), 5)
        yield f"Filled {counted(sum(gaps.values()), 'empty cell')} with estimates, in {where}."
    if extreme := result.extreme_rows:
        named = "" if public else f": {listed((name for name, _ in extreme), 5)}"
        yield f"Set aside {rows_are(len(extreme))} with extreme values while finding the groups{named}."
    if result.left_out and not public:
        reasons = keys_by_value(result.left_out)
        unused = (f"{listed(map(label, names), 5)} ({why})" for why, names in reasons.items())
        yield f"Columns not used: {'; '.join(unused)}."
    if (pca := result.pca).components < len(pca.variance):
        kept = share(pca.kept_share)
        yield f"The {noun(result)}s rest on a summary that holds {kept} of how the {rows_are()} differ."
    if result.entity:
        entity = listed(map(label, result.entity))
        yield f"There are several rows for each {entity}. Where a split keeps them together, they count once."
    if seen := result.samples.get("the verdict"):
        yield f"The verdict rests on a random sample of {rows_are(seen)}."


def _doubts_of_splits(result: ClusterResult) -> Iterator[str]:
    for branch in result.tree:
        if not (split := branch.split) or len(branch.clusters) < 2:
            continue
        alone = split.rests_on and (branch.path or "gap is only in" not in split.reason)
        remarks = [f"rests on {listed(map(result.label, split.rests_on))} alone"] * bool(alone)
        remarks += [f"is {CLOSE_CALL}"] * bool(split.close and branch.path and split.grade == "clear")
        if remarks:
            yield f"The split between {sides_in_words(result, branch)} {', and '.join(remarks)}."


def children(result: ClusterResult, branch: Branch) -> list[Branch]:
    """Return the branches that this one splits into."""
    return [one for one in result.tree if one.path and one.path.rpartition(".")[0] == branch.path]


def clusters_in_words(result: ClusterResult, numbers: list[int]) -> str:
    """Name some clusters, as in "Cluster 2" or "Clusters 1 + 3"."""
    first, *others = sorted(numbers)
    return title_of(result, first).replace(" ", "s " if others else " ") + "".join(f" + {n}" for n in others)


def sides_in_words(result: ClusterResult, branch: Branch) -> str:
    """Name the sides of a branch's split."""
    return listed((clusters_in_words(result, one.clusters) for one in children(result, branch)), result.k)


def _groups(result: ClusterResult) -> Iterator[str]:
    rows = f"The {rows_are(result.rows)}"
    match result.verdict:
        case "clear":
            yield f"{rows} form at least {result.at_least} distinct groups."
            if result.k > result.at_least:
                unsure = (
                    one for one in result.tree if len(one.clusters) > 1 and _ends_the_clear(result, one)
                )
                blended = ", and clusters ".join(listed(sorted(one.clusters), result.k) for one in unsure)
                yield f"There are signs of {result.k} in all, but clusters {blended} may blend together."
        case "weak":
            count = f"{result.k} " * (result.choices["separation"] == result.k)
            yield f"{rows} show signs of {count}groups, but too little to call them distinct."
        case "none" if result.reason == IN_PERIODS:
            when = listed(map(label, result.period)) or "place in the series"
            yield f"{rows} differ by {when}, and do not form distinct kinds."
        case "none" if result.reason == ONE_RANGE and result.test and result.test.rows >= FEWEST_FOR_A_RANGE:
            yield f"{rows} form one continuous range, not {result.k} distinct kinds."
        case "none":
            yield f"{rows} give no evidence of distinct kinds."


def _what_matters(result: ClusterResult, public: bool) -> Iterator[str]:
    """Name the columns that the clusters differ most in, and those that they hardly differ in."""
    shares: dict[str, float] = {}
    for name in by_difference(result):
        shares.setdefault(column_of(result, name), explained(result, name))
    most = [name for name in own_columns(result)[:3] if shares[name] >= MUCH]
    if len(shares) < 2 or not most:
        return
    who = f"Cut into {result.k} parts all the same, they" if result.verdict == "none" else "The groups"
    yield f"{who} differ most in {listed(map(label, most))}."
    if least := [name for name in reversed(shares) if shares[name] < LITTLE and _about_equal(result, name)]:
        sentence = f"They hardly differ in {listed(map(label, least), 4)}"
        name = least[0]
        profiles = {title_of(result, c.number): c.profile[name] for c in result.clusters if name in c.profile}
        if len(least) == 1 and len(profiles) == result.k == 2 and name not in result.levels and not public:
            statistic = result.statistics[name]
            values = figures_in_words(
                name, statistic, *(getattr(one, statistic) for one in profiles.values())
            )
            sentence += ": " + listed(map("{} in {}".format, values, profiles))
        yield f"{sentence}."


def _about_equal(result: ClusterResult, name: str) -> bool:
    """Say whether a column's figures are alike. On a logarithmic scale, even double may be a small step."""
    if name not in result.scales or not (name in result.log1p or result.scales[name].logarithm_from):
        return True
    profiles = (one.profile[name] for one in result.clusters if name in one.profile)
    sizes = [abs(getattr(profile, result.statistics[name])) for profile in profiles]
    return bool(max(sizes, default=0) <= 1.25 * min(sizes, default=0))


def _description(result: ClusterResult, cluster: Cluster, public: bool) -> str:
    """Say what sets a cluster apart. The public version gives no figures, as the rest may be few rows."""
    if public and cluster.size < LEAST_GROUP:
        return "too small to describe here"
    traits = [one for one in cluster.traits if not public or cluster.profile[one.column].count >= LEAST_GROUP]
    return traits_in_words(traits, result.levels, figures=not public)


def _ends_the_clear(result: ClusterResult, branch: Branch) -> bool:
    """Say whether this branch has the first weak split on its way down from all rows."""
    above = [one for one in result.tree if set(branch.clusters) <= set(one.clusters)]
    return [one for one in above if one.split and one.split.grade != "clear"][:1] == [branch]
