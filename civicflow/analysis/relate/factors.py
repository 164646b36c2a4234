"""Fits and rotates factors by minimum residuals, with their number from parallel analysis."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from civicflow.analysis.methods.arrays import Floats
from civicflow.analysis.methods.threads import spread
from civicflow.analysis.relate.correlations import Correlations
from civicflow.analysis.relate.missing import SINGULAR
from civicflow.analysis.relate.options import RelateOptions, Rotation
from civicflow.analysis.relate.result import ALPHA, Factors
from civicflow.errors import InputError

LEAST_UNIQUENESS = 0.005
PRECISE = {"ftol": 1e-13, "gtol": 1e-7}
MOST_ITERATIONS = 5000


@dataclass(frozen=True)
class Solution:
    loadings: Floats
    correlations: Floats
    converged: bool


def find_factors(correlations: Correlations, names: list[str], options: RelateOptions) -> Factors:
    """Decide the number of factors, fit them, and measure how well they explain the correlations."""
    matrix = correlations.pooled
    chance = chance_eigenvalues(correlations, options.seed)
    suggested, most = count_above(matrix, chance), most_factors(len(names), len(correlations.scores))
    if options.factors and options.factors > most:
        raise InputError(f"This table cannot determine {options.factors} factors. Ask for at most {most}.")
    count = min(suggested, most) if options.factors is None else options.factors
    solution = solve(matrix, count, options.rotation)
    loadings, structure = solution.loadings, solution.loadings @ solution.correlations
    residuals = (matrix - structure @ loadings.T)[np.triu_indices(len(names), 1)]
    return Factors(
        count=count,
        suggested=suggested,
        eigenvalues=np.linalg.eigvalsh(matrix)[::-1].tolist(),
        chance=chance.tolist(),
        rotation=options.rotation,
        loadings=dict(zip(names, loadings.tolist(), strict=True)),
        communalities=dict(zip(names, (structure * loadings).sum(axis=1).tolist(), strict=True)),
        variance_shares=(structure * loadings).mean(axis=0).tolist(),
        correlations=solution.correlations.tolist(),
        residual=float(np.sqrt(np.mean(residuals**2))),
        kmo=_sampling_adequacy(matrix),
        converged=solution.converged,
    )


def chance_eigenvalues(correlations: Correlations, seed: int) -> Floats:
    """Run Horn's (1965) parallel analysis, shuffling each column alone (Buja and Eyuboglu 1992)."""
    columns, sets = np.ascontiguousarray(correlations.scores.T), len(correlations.each)
    # Imputed correlations are as noisy as the rows that give both values leave them, and a little more.
    known = np.maximum(correlations.together, 1) / columns.shape[1]
    noise = np.sqrt((1 + (1 - known) / sets) / known) if sets > 1 else np.ones_like(known)
    noise /= np.sqrt(correlations.efficiency)
    np.fill_diagonal(noise, 1)

    def eigenvalues(number: int) -> Floats:
        shuffled = np.random.default_rng([seed, number]).permuted(columns, axis=1)
        return np.linalg.eigvalsh(shuffled @ shuffled.T * noise)[::-1]

    shuffles = min(max(20_000_000 // (columns.size + 10 * known.size), 19), 199)
    found = spread(eigenvalues, range(shuffles), work=100 * columns.size)
    limits: Floats = np.quantile(found, 1 - ALPHA, axis=0, method="weibull")
    return limits


def count_above(matrix: Floats, chance: Floats) -> int:
    """Count the leading eigenvalues that are larger than chance makes them."""
    return int(np.cumprod(np.linalg.eigvalsh(matrix)[::-1] > chance + 1e-9).sum())


def most_factors(columns: int, rows: int) -> int:
    """Return Ledermann's bound. More factors would have more unknowns than there are correlations."""
    return min(int((2 * columns + 1 - np.sqrt(8 * columns + 1)) / 2), rows - 2)


def solve(matrix: Floats, count: int, rotation: Rotation) -> Solution:
    """Fit the loadings with the least squared residuals (Harman and Jones 1966), and rotate them."""
    if not count:
        return Solution(np.zeros((len(matrix), 0)), np.eye(0), True)

    def axes(uniqueness: Floats) -> Floats:
        values, vectors = np.linalg.eigh(matrix - np.diag(uniqueness))
        largest: Floats = (vectors * np.sqrt(np.maximum(values, 0)))[:, : -count - 1 : -1]
        return largest

    def misfit(uniqueness: Floats) -> tuple[float, Floats]:
        loadings = axes(uniqueness)
        residuals = matrix - np.diag(uniqueness) - loadings @ loadings.T
        return float((residuals**2).sum() / 2), -np.diag(residuals)

    start = np.maximum(1 - np.abs(matrix - np.eye(len(matrix))).max(axis=1), LEAST_UNIQUENESS)
    bounds = [(LEAST_UNIQUENESS, 1)] * len(matrix)
    found = minimize(misfit, start, jac=True, method="L-BFGS-B", bounds=bounds, options=PRECISE)
    loadings, correlations, settled = rotate(axes(found.x), rotation)
    order = np.argsort(-(loadings @ correlations * loadings).sum(axis=0), kind="stable")
    signs = np.where(loadings.sum(axis=0) < 0, -1, 1)
    return Solution(
        (loadings * signs)[:, order],
        (correlations * np.outer(signs, signs))[np.ix_(order, order)],
        settled and found.status != 1,
    )


def least_congruence(first: Floats, second: Floats) -> float:
    """Match each factor of `first` to its nearest in `second`, and return the least Tucker congruence."""
    first, second = (one / np.maximum(np.linalg.norm(one, axis=0), 1e-12) for one in (first, second))
    return float(np.abs(first.T @ second).max(axis=1).min())


def _sampling_adequacy(matrix: Floats) -> float | None:
    """Return the Kaiser-Meyer-Olkin measure, which weighs correlations against partial correlations."""
    if np.linalg.eigvalsh(matrix)[0] < SINGULAR:
        return None
    inverse, pairs = np.linalg.inv(matrix), np.triu_indices(len(matrix), 1)
    plain, partial = (matrix[pairs] ** 2).sum(), (inverse**2 / np.outer(*[np.diag(inverse)] * 2))[pairs].sum()
    return float(plain / (plain + partial)) if plain else None


def rotate(loadings: Floats, method: Rotation) -> tuple[Floats, Floats, bool]:
    """Return the pattern loadings, the factors' correlations, and whether the rotation converged."""
    unturned = np.eye(loadings.shape[1])
    if method == "none" or loadings.shape[1] < 2:
        return loadings, unturned, True
    if method == "varimax":
        turn, settled = _varimax(loadings, tolerance=1e-6)
        return loadings @ turn, unturned, settled
    starts = _varimax(loadings, tolerance=1e-3)[0], unturned
    _, turn, settled = min((_oblimin(loadings, start) for start in starts), key=lambda end: end[0])
    return loadings @ np.linalg.inv(turn).T, turn.T @ turn, settled


def _varimax(loadings: Floats, tolerance: float) -> tuple[Floats, bool]:
    """Find Kaiser's (1958) varimax rotation, with each row scaled to length 1."""
    rows = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-12)
    turn = np.eye(rows.shape[1])
    for _ in range(MOST_ITERATIONS):
        turned = rows @ turn
        # Adding the present turn damps the steps, which can otherwise swing for ever between two.
        gradient = rows.T @ (turned * (turned**2 - np.mean(turned**2, axis=0) + 0.5))
        left, _, right = np.linalg.svd(gradient)
        before, turn = turn, left @ right
        if np.abs(turn - before).max() < tolerance:
            return turn, True
    return turn, False


def _oblimin(loadings: Floats, start: Floats) -> tuple[float, Floats, bool]:
    """Minimise the direct quartimin criterion from a start, with Jennrich's (2002) gradient."""

    def criterion(cells: Floats) -> tuple[float, Floats]:
        axes = cells.reshape(start.shape)
        lengths = np.sqrt((axes**2).sum(axis=0))
        turn = axes / lengths
        inverse = np.linalg.inv(turn)
        turned = loadings @ inverse.T
        slope = turned * ((turned**2).sum(axis=1, keepdims=True) - turned**2)
        gradient = -(turned.T @ slope @ inverse).T
        along_sphere = (gradient - turn * (turn * gradient).sum(axis=0)) / lengths
        return float((turned * slope).sum() / 4), along_sphere.ravel()

    found = minimize(criterion, start.ravel(), jac=True, method="L-BFGS-B", options=PRECISE)
    axes = found.x.reshape(start.shape)
    return found.fun, axes / np.linalg.norm(axes, axis=0), found.status != 1
