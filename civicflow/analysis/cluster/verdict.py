"""The verdict on one way of dividing some rows: whether the groups are real."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from civicflow.analysis.cluster.evidence import SplitEvidence
from civicflow.analysis.cluster.no_groups import null_tables
from civicflow.analysis.cluster.result import (
    IN_PERIODS,
    ONE_RANGE,
    STABLE,
    UNSTABLE,
    Grade,
    NoGroupsTest,
    Verdict,
)
from civicflow.analysis.cluster.separation import (
    BEST_GAP,
    BEYOND_DOUBT,
    EVERY_GAP,
    FLAT,
    LONE_GAP,
    ONLY_GAP,
    WIDE,
    Separation,
    Separations,
    measure_separations,
    separation_on_line,
)
from civicflow.analysis.codes import is_plain_measurement
from civicflow.analysis.methods.arrays import Labels
from civicflow.words import listed

SIGNIFICANT = 0.02
SUGGESTIVE = 0.05
"""The p that overlapping bells need. They are only ever a weak sign, and are sought only among all rows."""
TAIL = 0.1
"""A bell with a smaller share of the rows may be no more than a lump in a heavy tail."""
MOST_TABLES, FEWEST_TABLES = 99, 49
ENOUGH_MATCHES = 10
RESAMPLES = {"kmeans": 50, "mixture": 20, "ward": 20}
"""The slower methods are resampled less often."""
CLOSE_STRENGTH, CLOSE_SEPARATION, CLOSE_STABILITY = 0.5, 0.15, 0.04
"""A figure this near to its threshold makes the verdict a close call."""
PERSISTENT = 0.5
"""Time bears on a split once the group changes under this share as often as by chance."""
FEWEST_MEMBERS = 5
"""A clear group has this many rows, and one in a series comes back this many times."""
MARGIN = 1.05
"""Categories must lie this many times as far apart as the generated ones, whose model is only approximate."""


@dataclass(frozen=True)
class Split:
    """One method's parts of some rows. Either each part is a group, or they lie on two sides of one gap."""

    evidence: SplitEvidence
    method: str
    labels: Labels
    separations: Separations
    in_two: bool = False

    @cached_property
    def groups(self) -> Labels:
        """Each part's group, or -1 for a part that is too small to count."""
        return self.separations.sides if self.in_two else np.arange(self.separations.k)

    @property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    def claim(self, gaps: Separations) -> Separation | None:
        """Return the gap that a split of this sort stands or falls by."""
        return gaps.narrowest if self.all_apart or self.faint else gaps.divide

    @property
    def all_apart(self) -> bool:
        return not self.in_two and self.surplus_of_all >= 0

    @property
    def surplus_of_all(self) -> float:
        """By how much the gaps are stronger than they must be, for every part to be a group."""
        narrowest, divide = self.separations.narrowest, self.separations.divide
        if not narrowest or not divide:
            return -np.inf
        if self.separations.k == 2:
            return divide.strength - (ONLY_GAP if divide.separation >= WIDE else LONE_GAP)
        return min(narrowest.strength - EVERY_GAP, divide.strength - BEST_GAP)

    @property
    def surplus(self) -> float:
        """By how much the claimed gap is stronger than it must be."""
        if self.all_apart or self.separations.k == 2:
            return self.surplus_of_all
        return self.separations.divide.strength - LONE_GAP if self.separations.divide else -np.inf

    @property
    def faint(self) -> bool:
        """Whether the parts look like overlapping bells, though the gaps are too shallow to prove it."""
        if self.method != "mixture" or self.in_two or self.evidence.space.categorical or self.surplus >= 0:
            return False
        narrowest, least = self.separations.narrowest, np.bincount(self.labels).min() / len(self.labels)
        return narrowest is not None and narrowest.separation >= FLAT and narrowest.tails and least >= TAIL

    @property
    def crossings(self) -> dict[tuple[int, int], Separation]:
        """The gaps between neighbouring parts of different groups."""
        return {
            (a, b): gap for (a, b), gap in self.separations.pairs.items() if self.groups[a] != self.groups[b]
        }

    @property
    def separation(self) -> float:
        return min((gap.separation for gap in self.crossings.values()), default=0.0)

    @cached_property
    def holds_as_one(self) -> bool:
        """Whether a border of several pieces is also a gap between the two sides as wholes.

        Each piece is fitted by itself, so on a bent cloud all of them can lie in thin places. The
        sides may also keep an entity's rows together where the pieces do not.
        """
        if not self.in_two or (self.separation >= BEYOND_DOUBT and not self.evidence.space.repeats.entity):
            return True
        sides = self.groups[self.labels]
        whole = self.evidence[sides >= 0].separations(sides[sides >= 0], 2).divide
        return whole is not None and whole.separation >= WIDE

    @cached_property
    def time_allows(self) -> Grade:
        """The best grade for these groups, given how long the rows of a series stay in each.

        If the group changes from one row to the next r times as often as by chance, n rows are worth
        n r / (2 - r) independent ones, as in a Markov chain. The gap must be strong enough for that number.
        """
        times, claim = self.evidence.space.repeats.times, self.claim(self.separations)
        if times is None or claim is None:
            return "clear"
        # Rows of one period must not stay in the order of their values.
        ties = np.random.default_rng(0).permutation(len(self.labels))
        in_order = self.groups[self.labels][np.lexsort((ties, times[self.evidence.rows]))]
        best: Grade = "clear"
        for pair in combinations(range(self.count), 2):
            second = in_order[np.isin(in_order, pair)] == pair[1]
            changes, by_chance = np.count_nonzero(np.diff(second)), 2 * second.sum() * (1 - second.mean())
            if changes < PERSISTENT * by_chance:
                worth = changes / (2 * by_chance - changes)
                if changes < 2 * FEWEST_MEMBERS or claim.strength * worth**0.5 < ONLY_GAP:
                    return "none"
                best = "weak"
        return best

    @property
    def believed(self) -> bool:
        """Whether neither a doubtful column nor the passing of time could have made the gaps."""
        return self.rests_on[1] and self.time_allows == "clear"

    @cached_property
    def rests_on(self) -> tuple[list[str], bool]:
        """Name the columns without which some gap would close, and say whether they can be believed."""
        found = [_lone_columns(self.evidence, self.labels, pair) for pair in self.crossings]
        doubtful = [name for names, believed in found if not believed for name in names]
        return list(dict.fromkeys(doubtful or [name for names, _ in found for name in names])), not doubtful


def judge(split: Split) -> tuple[Verdict, list[float | None]]:
    """Test a split. Return the verdict, and the stability of each group."""
    test = against_no_groups(split)
    jaccards = stability(split)
    least_stable = min(jaccard or 0 for jaccard in jaccards)
    grade, reason = _grade(split, test, least_stable)
    close = test is not None and split.time_allows != "none" and _is_close(split, grade, test, least_stable)
    columns = split.rests_on[0] if grade != "none" else []
    return Verdict(grade, reason, close, split.method, columns, test), jaccards


def against_no_groups(split: Split) -> NoGroupsTest | None:
    """Split generated tables that have no groups in the same way, and count those that match the claim.

    The test stops once its answer is plainly no (Besag and Clifford 1991), or plainly yes.
    """
    if not (seen := split.claim(split.separations)):
        return None
    k, tested = split.separations.k, split.evidence[split.evidence.tested(split.labels)]
    generate, rng = null_tables(tested, bells=split.faint), np.random.default_rng([0, k])
    found: list[Separation] = []
    tables = matches = 0
    while tables < MOST_TABLES and matches < ENOUGH_MATCHES:
        table = generate(rng)
        labels = table.propose(split.method, [k], 2, tables).get(k)
        tables += 1
        if labels is not None and (gap := split.claim(table.separations(labels, k))):
            found.append(gap)
            matches += gap.strength >= seen.strength
        if tables == FEWEST_TABLES and all(gap.strength < seen.strength - 2 for gap in found):
            break
    p = matches / tables if matches == ENOUGH_MATCHES else (matches + 1) / (tables + 1)
    by_chance = float(np.median([gap.separation for gap in found] or [0]))
    return NoGroupsTest(len(tested), seen.separation, by_chance, tables, matches, p)


def stability(split: Split) -> list[float | None]:
    """Return each group's mean Jaccard likeness to its best match in bootstrap resamples (Hennig 2007)."""
    evidence, k, count = split.evidence, split.separations.k, split.count
    groups = split.groups[split.labels]
    found = np.full((RESAMPLES[split.method], count), np.nan)
    for resample, likeness in enumerate(found):
        drawn = np.random.default_rng([0, resample]).integers(len(evidence), size=len(evidence))
        if (labels := evidence[drawn].propose(split.method, [k], 3, resample).get(k)) is None:
            continue
        rows, first = np.unique(drawn, return_index=True)
        counted = groups[rows] >= 0
        shared = np.bincount((groups[rows] * k + labels[first])[counted], minlength=count * k).reshape(
            count, k
        )
        if split.in_two:  # Each new part joins the side that holds most of it.
            shared = shared @ np.eye(count, dtype=np.int64)[shared.argmax(axis=0)]
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        likeness[:] = np.where(shared.any(axis=1), (shared / np.maximum(either, 1)).max(axis=1), np.nan)
    return [float(np.nanmean(column)) if np.isfinite(column).any() else None for column in found.T]


def rating(jaccard: float | None) -> str:
    """Put a stability into words."""
    if jaccard is None:
        return "not measured"
    return "stable" if jaccard >= STABLE else "doubtful" if jaccard >= UNSTABLE else "not stable"


def _grade(split: Split, test: NoGroupsTest | None, least_stable: float) -> tuple[Grade, str]:
    """Grade a split, and give the reason: the first requirement that it fails, or that it meets them all."""
    if test is None:
        least = split.evidence.smallest
        entity = split.evidence.space.repeats.entity
        what = f"values of {listed(entity)}" if entity else "rows"
        return "none", f"Fewer than two of the parts have the {least} {what} that it takes to show a group."
    wide = (split.separation if split.in_two else test.separation) >= WIDE
    categorical = split.evidence.space.categorical
    if split.faint and test.p <= SUGGESTIVE and least_stable >= STABLE and split.time_allows != "none":
        return "weak", "The rows gather around several centres, but the groups shade into each other."
    if split.surplus < 0 or (test.p > SIGNIFICANT and not (categorical and wide)):
        if wide:
            return "none", "Some parts lie well apart, but with so few rows in them that may be chance."
        return "none", ONE_RANGE
    if split.time_allows == "none":
        return "none", IN_PERIODS
    if split.method != "kmeans" and least_stable < (UNSTABLE if wide else STABLE):
        # These methods bend to the rows so freely that they find a thin place in most real tables.
        return "none", "The only thin places among the rows do not come back in other samples of them."
    if not split.all_apart and not split.in_two:
        some = "Some clusters lie well apart" if wide else "The rows thin out between some clusters"
        small = "" if split.separations.narrowest else " or are too small to be groups"
        return "weak", f"{some}, but others touch{small}."
    if not wide or not split.holds_as_one:
        return "weak", "The rows thin out between the groups, but the groups overlap."
    columns, believed = split.rests_on
    if not believed:
        return "weak", (
            f"The gap is only in {' and '.join(columns)}, which may be a code, a category or a heap of equal "
            "values. If it is a measurement, name it in the option columns."
        )
    if test.p > SIGNIFICANT or (categorical and test.separation < MARGIN * test.by_chance):
        return "weak", (
            "The rows lean to different sides, but answers that go together this closely can look as divided "
            "when the rows form one continuous range."
        )
    if split.time_allows == "weak":
        return (
            "weak",
            "The groups come and go in long stretches, so they may be seasons or phases.",
        )
    members = split.groups[split.labels[split.evidence.tested(split.labels)]]
    if np.bincount(members[members >= 0]).min() < FEWEST_MEMBERS:
        return (
            "weak",
            f"The groups lie well apart, but one has under {FEWEST_MEMBERS} members.",
        )
    # Many groups can be divided in many right ways, so a resample may well choose another of them.
    if least_stable < (UNSTABLE if min(split.separation, split.surplus) >= BEYOND_DOUBT else STABLE):
        return (
            "weak",
            "The groups lie well apart, but not all of them come back in other samples of the rows.",
        )
    return "clear", (
        "Few rows lie between the groups. Data with no groups does not split so cleanly, and the same groups "
        "come back in other samples of the rows."
    )


def _is_close(split: Split, grade: Grade, test: NoGroupsTest, least_stable: float) -> bool:
    """Say whether some figure lies so near to its threshold that a few rows could change the grade."""
    doubtful_p = SIGNIFICANT / 2 < test.p <= 3 * SIGNIFICANT and test.matches > 0
    if grade == "none":
        return split.surplus > -CLOSE_STRENGTH and test.p <= 3 * SIGNIFICANT
    near_wide = abs(split.separation - WIDE) < CLOSE_SEPARATION
    near_stable = split.separation >= WIDE and abs(least_stable - STABLE) < CLOSE_STABILITY
    return bool(doubtful_p or split.surplus < CLOSE_STRENGTH or near_wide or near_stable)


def _lone_columns(evidence: SplitEvidence, labels: Labels, pair: tuple[int, int]) -> tuple[list[str], bool]:
    """Find the columns that alone hold the gap between two parts, and say whether they can be believed.

    Codes often come in sets, such as a state's and its counties', so doubtful columns are taken out together.
    """
    inside = np.isin(labels, pair) & evidence.tested(labels)
    both, second, space = evidence[inside], labels[inside] == pair[1], evidence.space
    sides, smallest = [~second, second], evidence.smallest
    means, spreads = (np.array([f(both.smooth[side], axis=0) for side in sides]) for f in (np.mean, np.std))
    distances = (means[1] - means[0]) / (spreads.mean(axis=0) + 1e-12)
    alone = [
        place
        for place in np.flatnonzero(np.abs(distances) > FLAT).tolist()
        if space.given.columns[place] not in space.levels
        and separation_on_line(
            both.smooth[:, place] * distances[place], int((~second).sum()), smallest
        ).separation
        > FLAT
    ]
    given = space.given.iloc[both.rows]
    doubtful = [
        place
        for place in alone
        if not space.named
        and not is_plain_measurement(given.iloc[:, place], [both.columns[side, place] for side in sides])
    ]
    for places, needed in ((doubtful, WIDE), (alone if len(alone) == 1 else [], FLAT)):
        if places:
            others = np.delete(both.smooth, places, axis=1)
            rest = (
                measure_separations(others, second.astype(np.int64), 2, smallest).narrowest
                if others.size
                else None
            )
            if not rest or rest.separation < needed:
                return given.columns[places].tolist(), places is not doubtful
    return [], True
