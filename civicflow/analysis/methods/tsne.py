"""t-SNE (van der Maaten and Hinton 2008), from scikit-learn: a picture that keeps neighbours together."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from civicflow.analysis.methods.arrays import (
    SMALL_SAMPLE,
    Floats,
    Labels,
    as_points,
    distinct_rows,
    sample_rows,
)
from civicflow.analysis.methods.distances import squared_distances
from civicflow.analysis.methods.threads import scikit_learn

FEWEST_ROWS = 5
ROUNDS = 500
ANGLE = 0.8
"""How coarsely far rows are lumped together. scikit-learn's 0.5 is slower and keeps no more neighbours."""
START_SPREAD = 1e-4


@dataclass(frozen=True)
class Embedding:
    rows: Labels
    """The rows that are drawn: all of them, or a sample."""
    coordinates: Floats
    perplexity: float


def tsne(
    points: Floats, dimensions: int, *, perplexity: float | None = None, seed: int = 0
) -> Embedding | None:
    """Coordinates in two or three dimensions, or None for a table with too few distinct rows to draw."""
    rows = sample_rows(len(points), SMALL_SAMPLE, seed)
    # Equal rows are placed once. Apart, they would be spread into a shape that the table does not have.
    sample = as_points(points[rows])
    first, place = distinct_rows(sample)
    if len(first) < FEWEST_ROWS:
        return None
    # The method looks at three times as many neighbours as its perplexity.
    perplexity = min(perplexity or 30.0, (len(first) - 1) / 3)
    centred = sample[first] - sample[first].mean(axis=0)
    centred /= np.abs(centred).max()

    with scikit_learn():
        from sklearn.manifold import TSNE

        # The principal components give the overall layout, and the noise any dimension that they lack.
        left, singular, _ = np.linalg.svd(centred, full_matrices=False)
        start = np.random.default_rng(seed).normal(0, 0.01, (len(first), dimensions))
        start[:, : len(singular)] += (left * singular)[:, :dimensions] / (singular[0] * left[:, 0].std())
    model = TSNE(
        dimensions,
        perplexity=perplexity,
        init=start * START_SPREAD,
        max_iter=ROUNDS,
        angle=ANGLE,
        metric="precomputed",
    )
    # The fit uses no BLAS, and OpenMP's limit is this thread's own, so several fits can run side by side.
    with threadpool_limits(1, "openmp"):
        coordinates = model.fit_transform(np.sqrt(squared_distances(centred, centred)))
    return Embedding(rows, coordinates[place].astype(np.float64), perplexity)
