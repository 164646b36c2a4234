"""Grows a random forest on sparse vectors, with thresholds drawn at random (Geurts and others 2006).

A node tries features that its own examples have, so none is wasted on a word that is absent there, and one
pass over those examples scores all of them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from civicflow.analysis.methods.arrays import Floats, Labels, Singles
from civicflow.analysis.methods.threads import kernel

TREES = 50
MOST_EXAMPLES = 2_000
"""A tree learns from a bootstrap sample of at most this size."""
MOST_DRAWS = 4
"""A node that so many draws of features cannot split is a leaf."""
BLOCK = 32
FIRST, END, FEATURE, CHILD = range(4)
"""A node covers a stretch of its tree's examples. Its children are neighbours, and a leaf has the child 0."""

SparseRows = tuple[NDArray[np.uint64], NDArray[np.uint32], Singles]
"""A matrix as the kernels take it: each row's start, and its entries' features and values. Unsigned indices
spare numba a test for negative ones."""


@dataclass(frozen=True)
class Forest:
    """A forest holds its trees as arrays, which the kernels fill and read."""

    labels: Labels
    """These are the labels of the examples. Each other array has a row for each tree."""
    examples: Labels
    weights: Floats
    """This is each example's share of the vote of its leaf."""
    nodes: Labels
    thresholds: Floats

    def scores(self, cells: sparse.csr_array, values: sparse.csr_array) -> Floats:
        """Return each label's share of the trees' votes, for the vectors `cells @ values`."""
        votes = np.zeros((cells.shape[0], self.labels.max() + 1))
        trees = self.labels, self.examples, self.weights, self.nodes, self.thresholds
        dense, walks = np.zeros((values.shape[1], BLOCK)), np.zeros((BLOCK, 2), np.int64)
        _vote(_arrays_of(cells @ values), *trees, dense, walks, votes)
        return votes / len(self.nodes)


def random_forest(vectors: sparse.csr_array, labels: Labels, weights: Floats, seed: int) -> Forest:
    """Grow each tree on a bootstrap sample, in which an example's chance goes with its weight."""
    random, size = np.random.default_rng(seed), min(len(labels), MOST_EXAMPLES)
    times = random.multinomial(size, weights / weights.sum(), TREES)
    examples = np.argsort(times == 0, kind="stable")[:, :size].copy()
    nodes, thresholds = np.zeros((TREES, 2 * size, 4), np.int64), np.zeros((TREES, 2 * size))
    nodes[:, 0, END] = np.count_nonzero(times, axis=1)
    forest = Forest(labels, examples, times.astype(np.float64), nodes, thresholds)
    tried, kinds, matrix = int(np.sqrt(vectors.shape[1])) + 1, labels.max() + 1, _arrays_of(vectors)
    slots, drawn = np.full(vectors.shape[1], tried, np.uint32), np.zeros(tried, np.int64)
    cuts, sums, present = np.zeros(tried), np.zeros((tried + 1, kinds)), np.zeros(kinds, np.int64)
    for n, state in enumerate(random.integers(1, 2**31 - 1, TREES).tolist()):
        tree = examples[n], forest.weights[n], nodes[n], thresholds[n]
        _grow(matrix, labels, *tree, slots, drawn, cuts, sums, present, state)
    return forest


def _arrays_of(vectors: sparse.csr_array) -> SparseRows:
    vectors.sort_indices()
    return (
        vectors.indptr.astype(np.uint64),
        vectors.indices.astype(np.uint32),
        vectors.data.astype(np.float32),
    )


@kernel
def _grow(
    matrix: SparseRows,
    labels: Labels,
    examples: Labels,
    weights: Floats,
    nodes: Labels,
    thresholds: Floats,
    slots: np.ndarray,
    drawn: Labels,
    cuts: Floats,
    sums: Floats,
    present: Labels,
    state: int,
) -> None:
    """Split nodes by the Gini index until each has one label, and turn the weights into shares of leaves.

    Each drawn feature has a slot, with its threshold in `cuts` and the weight of each label above that in
    `sums`. The last row of `sums` is for the whole node, and `present` lists the node's labels.
    """
    starts, features, values = matrix
    whole, count, node = len(drawn), 1, 0
    while node < count:
        first, end, kinds, total = nodes[node, FIRST], nodes[node, END], 0, 0.0
        for example in examples[first:end]:
            if sums[whole, labels[example]] == 0:
                present[kinds] = labels[example]
                kinds += 1
            sums[whole, labels[example]] += weights[example]
            total += weights[example]
        best = 0.0
        for _ in range(MOST_DRAWS if kinds > 1 else 0):
            used = 0
            for _ in range(whole):
                # One number from Park and Miller's generator picks an example, its entry and a threshold.
                state = state * 48271 % 2147483647
                place = state / 2147483647 * (end - first)
                example = examples[first + int(place)]
                entry = starts[example] + (place - int(place)) * (starts[example + 1] - starts[example])
                if entry < starts[example + 1] and slots[features[int(entry)]] == whole:
                    drawn[used], cuts[used] = features[int(entry)], values[int(entry)] * (entry - int(entry))
                    slots[drawn[used]] = used
                    used += 1
            for example in examples[first:end]:
                label, weight = labels[example], weights[example]
                for at in range(starts[example], starts[example + 1]):
                    own = slots[features[at]]
                    if own < whole:
                        sums[own, label] += weight * (values[at] > cuts[own])
            for slot in range(used):
                above = below = above_squares = below_squares = 0.0
                for label in present[:kinds]:
                    part, rest = sums[slot, label], sums[whole, label] - sums[slot, label]
                    above, above_squares = above + part, above_squares + part * part
                    below, below_squares = below + rest, below_squares + rest * rest
                    sums[slot, label] = 0
                slots[drawn[slot]] = whole
                if above and below and above_squares / above + below_squares / below > best:
                    best = above_squares / above + below_squares / below
                    nodes[node, FEATURE], thresholds[node] = drawn[slot], cuts[slot]
            if best:
                break
        for label in present[:kinds]:
            sums[whole, label] = 0
        if best:
            middle, feature = end, nodes[node, FEATURE]
            for turn in range(end - 1, first - 1, -1):
                example = examples[turn]
                for at in range(starts[example], starts[example + 1]):
                    if features[at] == feature and values[at] > thresholds[node]:
                        middle -= 1
                        examples[turn], examples[middle] = examples[middle], example
            nodes[count, FIRST], nodes[count, END] = first, middle
            nodes[count + 1, FIRST], nodes[count + 1, END] = middle, end
            nodes[node, CHILD] = count
            count += 2
        else:
            for example in examples[first:end]:
                weights[example] /= total
        node += 1


@kernel
def _vote(
    matrix: SparseRows,
    labels: Labels,
    examples: Labels,
    weights: Floats,
    nodes: Labels,
    thresholds: Floats,
    dense: Floats,
    walks: Labels,
    votes: Floats,
) -> None:
    """Have each tree share one vote for each vector among the examples in its leaf.

    A block of vectors is spread out in `dense`. They go down a tree in step, which overlaps their waits for
    memory: `walks` has the row and the node of each that is still on its way.
    """
    starts, features, values = matrix
    for first in range(0, len(votes), BLOCK):
        size = min(BLOCK, len(votes) - first)
        for row in range(size):
            for at in range(starts[first + row], starts[first + row + 1]):
                dense[features[at], row] = values[at]
        for tree in range(len(nodes)):
            for row in range(size):
                walks[row, 0], walks[row, 1] = row, 0
            walking = size
            while walking:
                left = 0
                for walk in range(walking):
                    row, node = walks[walk, 0], walks[walk, 1]
                    if nodes[tree, node, CHILD]:
                        above = dense[nodes[tree, node, FEATURE], row] > thresholds[tree, node]
                        walks[left, 0], walks[left, 1] = row, nodes[tree, node, CHILD] + above
                        left += 1
                        continue
                    for place in range(nodes[tree, node, FIRST], nodes[tree, node, END]):
                        example = examples[tree, place]
                        votes[first + row, labels[example]] += weights[tree, example]
                walking = left
        for row in range(size):
            for at in range(starts[first + row], starts[first + row + 1]):
                dense[features[at], row] = 0
