"""How often the verdict is right, on generated tables of 30 to 2,000 rows and 1 to 25 columns.

The thresholds were set on seeds under 1,000; these tables start at 10,000.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks import generated_tables
from benchmarks.targets import at_least, at_most
from civicflow.analysis.cluster.columns import choose_columns
from civicflow.analysis.cluster.fitting import sweep
from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.space import build_space
from civicflow.analysis.cluster.verdict import Evidence, Verdict
from civicflow.analysis.methods.threads import one_thread

FIRST_SEED = 10_000
PLANTED = {"planted": 6, "planted-4": 4, "planted-3": 3}
SORTS = [*generated_tables.CLOUDS, *PLANTED]


def verdict_on(table) -> Verdict:
    """The steps of `cluster` that lead to its verdict, with its defaults."""
    options = ClusterOptions()
    space = build_space(table, choose_columns(table, options), options)
    fits, _ = sweep(space.points[space.fitted], options)
    with one_thread():
        return Evidence(space, {k: fit.labels for k, fit in fits.items()}, options.seed).best()


def outcome(sort: str, seed: int) -> str:
    if sort not in PLANTED:
        return verdict_on(generated_tables.cloud(sort, seed)).grade
    table, groups = generated_tables.planted(seed, PLANTED[sort])
    verdict = verdict_on(table)
    return "clear, another k" if verdict.grade == "clear" and verdict.k != groups.max() + 1 else verdict.grade


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sorts", nargs="*", help=f"any of {', '.join(SORTS)}")
    parser.add_argument("--full", action="store_true", help="200 tables of each sort, in place of 50")
    arguments = parser.parse_args()
    tables = 200 if arguments.full else 50
    with ProcessPoolExecutor() as pool:
        for sort in arguments.sorts or SORTS:
            seeds = range(FIRST_SEED, FIRST_SEED + tables)
            counts = Counter(pool.map(outcome, [sort] * tables, seeds))
            clear, none = (100 * counts[grade] / tables for grade in ("clear", "none"))
            detail = f"of {tables}: {dict(counts.most_common())}"
            if sort not in PLANTED:
                at_most(f"one cloud, {sort}: clear", clear, 5, unit="%")
                at_least(f"one cloud, {sort}: none", none, 80, detail, "%")
            elif sort == "planted":
                at_least(
                    "groups 6 standard deviations apart: clear, with the right k", clear, 90, detail, "%"
                )
            else:
                print(f"       groups {PLANTED[sort]} standard deviations apart (no target), {detail}")


if __name__ == "__main__":
    main()
