"""Gaussian mixtures, fitted by scikit-learn's expectation-maximisation from our k-means partition.

A round takes rows x components x columns operations, times the columns again for full covariances.
"""

from typing import Any

import numpy as np

from civicflow.analysis.methods.arrays import Floats, size_order
from civicflow.analysis.methods.clustering import Clustering, Parameters, Subsample
from civicflow.analysis.methods.kmeans import KMeans, fit_kmeans, kmeans_sweep
from civicflow.analysis.methods.options import MethodOptions
from civicflow.analysis.methods.threads import scikit_learn
from civicflow.errors import InputError

MOST_ROUNDS = 1_000
MATRICES = ("full", "tied")
MOST_MATRIX_COLUMNS = 500
FULL_BY_DEFAULT = 100
"""The most columns that get full covariances unasked, given twice as many rows in the average cluster."""
BIC_COMPONENTS = range(1, 11)
VARIANCE_FLOOR = 1e-6
"""The share of the average column's variance that is added to each Gaussian's, so that none collapses."""


def mixture(sample: Subsample, k: int, options: MethodOptions) -> Clustering:
    """Fit a mixture to the sample, and give every row its likeliest Gaussian."""
    rows, columns = sample.points.shape
    if options.covariance in MATRICES and columns > MOST_MATRIX_COLUMNS:
        raise InputError(
            f"A {options.covariance} covariance takes at most {MOST_MATRIX_COLUMNS} columns, not {columns}. "
            'Set covariance to "diag", or keep fewer components.'
        )
    # One scale for all columns changes no probability, and puts the variance floor in proportion.
    table = (sample.table - sample.points.mean(axis=0)) / (np.sqrt(sample.points.var(axis=0).mean()) or 1.0)
    points = table[sample.rows]
    if options.mixture_components == "bic":
        starts = list(kmeans_sweep(points, BIC_COMPONENTS, starts=options.starts, seed=options.seed).values())
    else:
        starts = [
            fit_kmeans(points, options.mixture_components or k, starts=options.starts, seed=options.seed)
        ]
    roomy = columns <= FULL_BY_DEFAULT and rows >= 2 * columns * len(starts[-1].centres)
    covariance = options.covariance or ("full" if roomy else "diag")

    with scikit_learn():
        models = [_fit(points, start, covariance, options.mixture_tolerance) for start in starts]
        model = min(models, key=lambda model: (not model.converged_, model.bic(points)))
        probabilities = model.predict_proba(table)
    parameters: Parameters = {"components": model.n_components, "covariance": covariance}
    if not model.converged_:
        note = f"It did not converge in {MOST_ROUNDS:,} rounds. Try fewer components or a simpler covariance."
        return sample.unconverged("mixture", parameters, note)
    likeliest = probabilities.argmax(axis=1)
    order = size_order(likeliest, model.n_components)
    labels = np.argsort(order)[likeliest]
    return Clustering("mixture", labels, rows, parameters, probabilities=probabilities[:, order])


def _fit(points: Floats, start: KMeans, covariance: str, tolerance: float) -> Any:
    from sklearn.mixture import GaussianMixture

    shares = np.bincount(start.labels) / len(points)
    residuals = [points[start.labels == cluster] - centre for cluster, centre in enumerate(start.centres)]
    if covariance in MATRICES:
        spreads = np.array([r.T @ r / len(r) for r in residuals]) + VARIANCE_FLOOR * np.eye(points.shape[1])
        inverse = np.linalg.inv(spreads if covariance == "full" else np.average(spreads, 0, shares))
        precisions = (inverse + inverse.mT) / 2
    else:
        spreads = np.array([(r**2).mean(axis=0) for r in residuals]) + VARIANCE_FLOOR
        precisions = 1 / (spreads if covariance == "diag" else spreads.mean(axis=1))
    return GaussianMixture(
        len(shares),
        covariance_type=covariance,
        tol=tolerance,
        reg_covar=VARIANCE_FLOOR,
        max_iter=MOST_ROUNDS,
        weights_init=shares,
        means_init=start.centres,
        precisions_init=precisions,
    ).fit(points)
