"""Gaussian mixtures, fitted by expectation-maximisation from the k-means partition.

A round takes rows x components x columns operations, times the columns again for full covariances.
"""

from dataclasses import dataclass

import numpy as np

from civicflow.analysis.methods.arrays import Floats, Labels, size_order
from civicflow.analysis.methods.clustering import Clustering, Parameters, Subsample
from civicflow.analysis.methods.kmeans import fit_kmeans, kmeans_sweep
from civicflow.analysis.methods.options import MethodOptions
from civicflow.analysis.methods.threads import one_thread
from civicflow.errors import InputError

MOST_ROUNDS = 1_000
MATRICES = ("full", "tied")
MOST_MATRIX_COLUMNS = 500
FULL_BY_DEFAULT = 100
"""The most columns that get full covariances unasked, given twice as many rows in the average cluster."""
BIC_COMPONENTS = range(1, 11)
VARIANCE_FLOOR = 1e-6
"""The share of the average column's variance that is added to each Gaussian's, so that none collapses."""


@dataclass(frozen=True)
class Gaussians:
    """A fitted mixture: each Gaussian's share of the rows, its centre and its shape."""

    covariance: str
    shares: Floats
    centres: Floats
    spreads: Floats
    """Each one's covariance matrix, or only its diagonal."""

    def probabilities(self, points: Floats) -> tuple[Floats, float]:
        """Return rows x Gaussians of the chance that the row is from it, and the mean log-likelihood."""
        logs = np.empty((len(self.shares), len(points)))
        for log, share, centre, spread in zip(logs, self.shares, self.centres, self.spreads, strict=True):
            if self.covariance in MATRICES:
                root = np.linalg.cholesky(spread)
                standard, widths = (points - centre) @ np.linalg.inv(root).T, root.diagonal()
            else:
                standard, widths = (points - centre) / np.sqrt(spread), np.sqrt(spread)
            log[:] = (
                np.log(share) - np.log(widths * (2 * np.pi) ** 0.5).sum() - np.vecdot(standard, standard) / 2
            )
        likelihoods = np.logaddexp.reduce(logs)
        return np.exp(logs - likelihoods).T, float(likelihoods.mean())

    def bic(self, points: Floats) -> float:
        """Return the Bayesian information criterion, which is lower for a better model."""
        k, p = self.centres.shape
        matrix = p * (p + 1) // 2
        free = (
            {"full": k * matrix, "tied": matrix, "diag": k * p, "spherical": k}[self.covariance]
            + k * p
            + k
            - 1
        )
        return float(free * np.log(len(points)) - 2 * len(points) * self.probabilities(points)[1])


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

    with one_thread():
        fits = [_fit(points, start.labels, covariance, options.mixture_tolerance) for start in starts]
        model, converged = min(fits, key=lambda fit: (not fit[1], fit[0].bic(points)))
        probabilities, _ = model.probabilities(table)
    parameters: Parameters = {"components": len(model.shares), "covariance": covariance}
    if not converged:
        note = f"It did not converge in {MOST_ROUNDS:,} rounds. Try fewer components or a simpler covariance."
        return sample.unconverged("mixture", parameters, note)
    likeliest = probabilities.argmax(axis=1)
    order = size_order(likeliest, len(model.shares))
    labels = np.argsort(order)[likeliest]
    return Clustering("mixture", labels, rows, parameters, probabilities=probabilities[:, order])


def _fit(points: Floats, labels: Labels, covariance: str, tolerance: float) -> tuple[Gaussians, bool]:
    """Return the Gaussians that these labels lead to, and whether they settled."""
    model, likelihood = _estimate(points, np.eye(labels.max() + 1)[labels], covariance), -np.inf
    for _ in range(MOST_ROUNDS):
        last, (probabilities, likelihood) = likelihood, model.probabilities(points)
        model = _estimate(points, probabilities, covariance)
        if abs(likelihood - last) < tolerance:
            return model, True
    return model, False


def _estimate(points: Floats, probabilities: Floats, covariance: str) -> Gaussians:
    """Return the likeliest Gaussians for rows that belong to each in these shares."""
    sizes = probabilities.sum(axis=0) + 1e-15
    weights = (probabilities / sizes).T
    centres = weights @ points
    residuals = ((own, points - centre) for own, centre in zip(weights, centres, strict=True))
    if covariance in MATRICES:
        spreads = np.array([r.T * own @ r for own, r in residuals]) + VARIANCE_FLOOR * np.eye(points.shape[1])
    else:
        spreads = np.array([own @ r**2 for own, r in residuals]) + VARIANCE_FLOOR
    if covariance == "tied":
        spreads[:] = np.average(spreads, 0, sizes)
    elif covariance == "spherical":
        spreads[:] = spreads.mean(axis=1, keepdims=True)
    return Gaussians(covariance, sizes / sizes.sum(), centres, spreads)
