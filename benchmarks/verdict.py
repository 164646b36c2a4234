"""How often the verdict is right, on generated tables of 30 to 2,000 rows and 1 to 25 columns.

The thresholds were set on seeds under 1,000; these tables start at 10,000.
"""

import argparse
from collections import Counter
from functools import partial

from benchmarks.generated_tables import (
    CLOUDS,
    answers,
    classes,
    cloud,
    few_rows,
    panel,
    planted,
    series,
    with_block_ids,
)
from benchmarks.targets import at_least, at_most
from civicflow.analysis.cluster.columns import choose_columns
from civicflow.analysis.cluster.evidence import gather_evidence
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.space import build_space
from civicflow.analysis.cluster.tree import Node, grow_tree
from civicflow.analysis.methods.threads import one_thread

FIRST_SEED = 10_000


def cloud_with_ids(seed: int):
    return with_block_ids(cloud(list(CLOUDS)[seed % len(CLOUDS)], seed), seed)


WITHOUT_GROUPS = {
    **{shape: partial(cloud, shape) for shape in CLOUDS},
    "block-ids": cloud_with_ids,
    "series": series,
    "panel": lambda seed: panel(seed)[0],
    "few-rows": few_rows,
    **{f"{sort}-categories": partial(answers, sort=sort) for sort in ("unrelated", "related", "mixed")},
}
WITH_GROUPS = {
    "planted": planted,
    "planted-4": partial(planted, apart=4),
    "planted-3": partial(planted, apart=3),
    "classes": classes,
    "kinds-of-place": partial(panel, kinds=2),
}


def tree_of(table) -> Node:
    """Take the steps of `cluster` that lead to its verdict, with its defaults."""
    options = ClusterOptions()
    space = build_space(table, choose_columns(table, options), options)
    with one_thread():
        return grow_tree(gather_evidence(space, options.max_k, in_any_order=True), options.max_k)


def outcome(sort: str, seed: int) -> str:
    if sort in WITHOUT_GROUPS:
        return tree_of(WITHOUT_GROUPS[sort](seed)).grade
    table, groups = WITH_GROUPS[sort](seed)
    tree, k = tree_of(table), groups.max() + 1
    if tree.grade != "clear" or len(tree.leaves) == k:
        return tree.grade
    return "clear, claims too many" if tree.at_least > k else "clear, another k"


def main() -> None:
    sorts = [*WITHOUT_GROUPS, *WITH_GROUPS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sorts", nargs="*", help=f"any of {', '.join(sorts)}")
    parser.add_argument("--full", action="store_true", help="200 tables of each sort, in place of 50")
    arguments = parser.parse_args()
    tables = 200 if arguments.full else 50
    for sort in arguments.sorts or sorts:
        counts = Counter(outcome(sort, seed) for seed in range(FIRST_SEED, FIRST_SEED + tables))
        clear, none = (100 * counts[grade] / tables for grade in ("clear", "none"))
        detail = f"of {tables}: {dict(counts.most_common())}"
        if sort in WITHOUT_GROUPS:
            at_most(f"no groups, {sort}: clear", clear, 5, unit="%")
            at_least(f"no groups, {sort}: none", none, 80, detail, "%")
        elif sort == "planted":
            at_least("groups 6 standard deviations apart: clear, with the right k", clear, 90, detail, "%")
        else:
            print(f"       {sort} (no target), {detail}", flush=True)


if __name__ == "__main__":
    main()
