"""The tree of groups: split the rows where there is a gap, and then look for groups within each group."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from civicflow.analysis.cluster.evidence import SplitEvidence, gather_evidence
from civicflow.analysis.cluster.proposals import PROPOSERS
from civicflow.analysis.cluster.result import IN_PERIODS, ONE_RANGE, Grade, Verdict
from civicflow.analysis.cluster.separation import BEYOND_DOUBT, WIDE, Separations, assign
from civicflow.analysis.cluster.space import Space
from civicflow.analysis.cluster.verdict import CLOSE_STRENGTH, Split, judge
from civicflow.analysis.methods.arrays import SMALL_SAMPLE, Labels, by_size
from civicflow.analysis.methods.kmeans import default_starts
from civicflow.analysis.methods.silhouette import silhouettes

MOST_TRIED = 3
"""The proposals that are tested for one set of rows. Each is a further chance of a false split."""
MOST_INNER_PARTS = 5
GRADES = ("none", "weak", "clear")
AS_GOOD = 0.02
"""Silhouettes this close are as good as each other, and the split with fewer parts is easier to use."""


@dataclass
class Node:
    """A set of rows in the tree of groups, and the groups that it splits into."""

    rows: Labels
    """The positions in the space of all the fitted rows that belong here, sampled or not."""
    verdict: Verdict | None = None
    """The verdict on splitting these rows, or None if no proposal came near enough to be tested."""
    children: list["Node"] = field(default_factory=list)
    separation: float | None = None
    """How far it is from the nearest of its siblings."""
    stability: float | None = None

    @property
    def grade(self) -> Grade:
        return self.verdict.grade if self.verdict else "none"

    @property
    def leaves(self) -> list["Node"]:
        return [leaf for child in self.children for leaf in child.leaves] or [self]

    @property
    def at_least(self) -> int:
        """The number of groups that an unbroken line of clear splits shows."""
        return sum(child.at_least for child in self.children) or 1 if self.grade == "clear" else 1

    def pruned(self, k: int) -> "Node | None":
        """Return the top of this tree with k leaves, if it has one. Clear splits go before weak ones."""
        top = replace(self, children=[])
        leaves = [(top, self)]
        while len(leaves) < k:
            fitting = [pair for pair in leaves if 0 < len(pair[1].children) - 1 <= k - len(leaves)]
            if not fitting:
                return None
            copy, node = max(fitting, key=lambda pair: _certainty(pair[1]))
            copy.children = [replace(child, children=[]) for child in node.children]
            leaves = [pair for pair in leaves if pair[0] is not copy]
            leaves += zip(copy.children, node.children, strict=True)
        return top


@dataclass(frozen=True)
class Groups:
    """The clusters that an analysis reports: the leaves of `tree`."""

    tree: Node
    verdict: Verdict
    own_k: int
    """The number of clusters that the gaps alone point to, which is 1 if there are none."""
    separations: dict[int, Separations]
    """The gaps between k-means' parts, for each k."""
    rows_seen: int


def find_groups(space: Space, kmeans: Mapping[int, Labels], k: int | None) -> Groups:
    """Report the tree's groups. If it has none, or none that fit the user's `k`, report k-means' parts."""
    most, rows = max(kmeans), np.flatnonzero(space.fitted)
    sorted_evidence = gather_evidence(space, most, in_any_order=True)
    tree = grow_tree(sorted_evidence, most)
    evidence = gather_evidence(space, most)
    seen = {parts: labels[np.searchsorted(rows, evidence.rows)] for parts, labels in kmeans.items()}
    separations = {parts: evidence.separations(labels, parts) for parts, labels in seen.items()}
    own_k, rows_seen = len(tree.leaves), min(len(rows), SMALL_SAMPLE)
    if tree.verdict and tree.children and not k:
        return Groups(tree, tree.verdict, own_k, separations, rows_seen)

    parts = k or min(best_k_without_groups(sorted_evidence, most), most)
    split = Split(evidence, "kmeans", seen[parts], separations[parts])
    verdict, jaccards = judge(split)
    if not k:
        # The tree has given the verdict, and these parts only illustrate it.
        reason = verdict.reason if verdict.grade == "none" else ONE_RANGE
        close = verdict.grade != "none" or bool(tree.verdict and tree.verdict.close)
        if tree.verdict and tree.verdict.reason == IN_PERIODS:
            reason, close = tree.verdict.reason, False
        verdict = replace(verdict, grade="none", reason=reason, close=close, rests_on=[])
    elif (top := tree.pruned(k)) and top.verdict and GRADES.index(top.grade) > GRADES.index(verdict.grade):
        return Groups(top, top.verdict, own_k, separations, rows_seen)
    elif verdict.grade == "none" and tree.children:
        reason = f"These {k} clusters do not stand apart, though there are signs of {own_k} groups."
        verdict = replace(verdict, grade="weak", reason=reason, close=False)
    root = Node(rows, verdict, children_of(rows, kmeans[parts], split, jaccards))
    return Groups(root, verdict, own_k, separations, rows_seen)


def grow_tree(evidence: SplitEvidence, most_clusters: int) -> Node:
    """Split level by level, until no group has a gap in it or there are `most_clusters` of them."""
    root = Node(np.flatnonzero(evidence.space.fitted))
    waiting, leaves = deque([(root, evidence, "clear")]), 1
    while waiting and leaves < most_clusters:
        node, own, above = waiting.popleft()
        parts = most_clusters if node is root else min(most_clusters, MOST_INNER_PARTS)
        splits = _candidates(own, parts, most_clusters - leaves + 1)
        if node is not root:
            splits = [one for one in splits if not one.faint and one.believed]
        # A weak split leaves a ragged edge, which more weak splits would only follow.
        found = _best([split for split in splits if above == "clear" or _may_be_clear(split)])
        if not found or (above == "weak" and found[1].grade != "clear"):
            continue
        split, node.verdict, jaccards = found
        if node.grade != "none":
            node.children = children_of(node.rows, _share_out(node.rows, split), split, jaccards)
            leaves += max(len(node.children) - 1, 0)
            waiting += [(child, own[np.isin(own.rows, child.rows)], node.grade) for child in node.children]
    return root


def children_of(rows: Labels, groups: Labels, split: Split, jaccards: list[float | None]) -> list[Node]:
    """Make a node of each of the split's groups, largest first. `groups` has the group of each of `rows`."""
    children = []
    for group, jaccard in enumerate(jaccards):
        around = [
            gap.separation for pair, gap in split.crossings.items() if group in split.groups[list(pair)]
        ]
        children.append(Node(rows[groups == group], separation=min(around, default=None), stability=jaccard))
    children = [child for child in children if len(child.rows)]
    return sorted(children, key=lambda child: (-len(child.rows), child.rows[0])) if len(children) > 1 else []


def best_k_without_groups(evidence: SplitEvidence, most_clusters: int) -> int:
    """Choose by silhouette. That is highest for a split which cuts off an outlier, so those come last."""
    labelings = _proposals(evidence, "kmeans", most_clusters)
    large = {k: np.count_nonzero(np.bincount(labels) >= evidence.smallest) for k, labels in labelings.items()}
    ks = [k for k in large if large[k] == k] or [k for k in large if large[k] > 1] or list(large) or [2]
    if len(ks) == 1:
        return ks[0]
    scores = np.nan_to_num(silhouettes(evidence.points, [labelings[k] for k in ks]).mean(axis=1))
    return min(k for k, score in zip(ks, scores, strict=True) if score >= scores.max() - AS_GOOD)


def _proposals(evidence: SplitEvidence, method: str, most_parts: int) -> dict[int, Labels]:
    ks = list(range(2, min(most_parts, len(evidence) - 1) + 1))
    return evidence.propose(method, ks, min(default_starts(*evidence.points.shape), 30))


def _candidates(evidence: SplitEvidence, parts: int, room: int) -> list[Split]:
    """Return the proposals whose gaps are strong enough to test, best first; else the one that comes nearest.

    A proposal has up to `parts` parts, and a split may make up to `room` groups of them.
    """
    splits = []
    for method in PROPOSERS if len(evidence) >= 2 * evidence.smallest else ():
        for k, labels in _proposals(evidence, method, parts).items():
            whole = Split(evidence, method, labels, evidence.separations(labels, k))
            if k == 2 or (k <= room and (whole.all_apart or whole.faint)):
                splits.append(whole)
            if k > 2:
                splits.append(replace(whole, in_two=True))
    if strong := [split for split in splits if split.surplus >= 0]:
        return _distinct(sorted(strong, key=_promise, reverse=True))
    if faint := [split for split in splits if split.faint]:
        return sorted(faint, key=lambda split: split.count, reverse=True)
    nearly = [split for split in splits if split.surplus > -CLOSE_STRENGTH and split.rests_on[1]]
    return sorted(nearly, key=_promise, reverse=True)[:1]


def _best(splits: list[Split]) -> tuple[Split, Verdict, list[float | None]] | None:
    """Test the first few splits, and return the first that is clear or else the best of them."""
    judged: list[tuple[Split, Verdict, list[float | None]]] = []
    for split in splits[:MOST_TRIED]:
        grades = [verdict.grade for _, verdict, _ in judged]
        if "clear" in grades or ("weak" in grades and not _may_be_clear(split)):
            break
        judged.append((split, *judge(split)))
    return max(judged, key=lambda found: GRADES.index(found[1].grade), default=None)


def _share_out(rows: Labels, split: Split) -> Labels:
    """Give each of these rows its group, whether or not it was among the evidence."""
    evidence, tested = split.evidence, split.evidence.tested(split.labels)
    points = evidence.project(evidence.space.columns[rows])
    # A line that leaves a category out is not the one along which rows are placed, so its cut does not apply.
    cuts = {} if evidence.categories else split.crossings
    return split.groups[
        assign(points, evidence.smooth_points[tested], split.labels[tested], split.separations, cuts)
    ]


def _may_be_clear(split: Split) -> bool:
    return split.surplus >= 0 and split.separation >= WIDE and split.believed and split.holds_as_one


def _promise(split: Split) -> tuple[bool, bool, int, float]:
    groups = split.count if split.separation >= BEYOND_DOUBT else 2
    return split.believed, _may_be_clear(split), groups, split.surplus


def _distinct(splits: list[Split]) -> list[Split]:
    """Drop each split whose groups and method an earlier one has."""
    firsts: dict[tuple[str, bytes], Split] = {}
    for split in splits:
        firsts.setdefault((split.method, by_size(split.groups[split.labels]).tobytes()), split)
    return list(firsts.values())


def _certainty(node: Node) -> tuple[bool, float]:
    return node.grade == "clear", min(child.separation or 0 for child in node.children)
