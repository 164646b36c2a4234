"""Describes where values are missing, and tests whether they are missing completely at random."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import betaincc, chdtrc, eval_sh_legendre

from civicflow.analysis.methods.arrays import Floats, Labels, cluster_means, distinct_rows, sample_rows
from civicflow.analysis.methods.threads import one_thread
from civicflow.analysis.pca import standardise
from civicflow.analysis.relate.options import RelateOptions
from civicflow.analysis.relate.result import ALPHA, JamshidianJalal, Little, Missing, Pattern

MOST_PATTERNS = 12


def describe_gaps(given: pd.DataFrame, imputations: list[pd.DataFrame], options: RelateOptions) -> Missing:
    """Count the gaps by row, column and pattern, and run both tests on them."""
    gaps = given.isna().to_numpy()
    if gaps.any():
        with one_thread():
            means = little(standardise(given).to_numpy(), options.seed)
            spreads = jamshidian_jalal(gaps, [filled.to_numpy() for filled in imputations], options.seed)
        reading = _reading(means.p, spreads.p)
    else:
        reading = "There are no gaps to test."
        means, spreads = Little(reading), JamshidianJalal(reading)
    first, pattern = distinct_rows(np.ascontiguousarray(gaps, np.float64))
    sizes = np.bincount(pattern)
    commonest = np.lexsort((first, -sizes))[:MOST_PATTERNS]
    counts, rows = np.unique_counts(gaps.sum(axis=1))
    return Missing(
        method=options.missing,
        rows=len(given),
        rows_with_gaps=int(gaps.any(axis=1).sum()),
        cells=int(gaps.sum()),
        per_column=dict(zip(given.columns, gaps.sum(axis=0).tolist(), strict=True)),
        per_row=dict(zip(counts.tolist(), rows.tolist(), strict=True)),
        pattern_count=len(first),
        patterns=[Pattern(given.columns[gaps[first[n]]].tolist(), int(sizes[n])) for n in commonest],
        little=means,
        jamshidian_jalal=spreads,
        reading=reading,
    )


def _reading(means: float | None, spreads: float | None) -> str:
    rejections = [p < ALPHA for p in (means, spreads) if p is not None]
    consequence = "so dropping their rows, or filling in an average, may bias the results"
    if not rejections:
        return "Whether the gaps fall at random could not be tested."
    if all(rejections):
        return f"The gaps do not look completely random, {consequence}."
    if not any(rejections):
        return "Nothing suggests that the gaps depend on the other answers, though no test can rule that out."
    return (
        "The two tests of the gaps disagree, as they may: Little's compares averages, and Jamshidian and "
        f"Jalal's compares spread. Either is enough to doubt that the gaps are random, {consequence}."
    )


TOLERANCE = 1e-6
SINGULAR = 1e-7
"""Covariances of standardised columns count as singular if an eigenvalue is below this."""
WORK = 2e8
"""If an iteration would take more multiplications than this, a sample of the rows is tested."""
ITERATIONS = 300, 2000
"""The largest tables get the first number of iterations at most, and small ones the second."""
BATCH = 2**20


class Unfit(Exception):
    """A test cannot be run on this table, for the reason given."""


def little(standardised: Floats, seed: int = 0) -> Little:
    """Run Little's (1988) test, which compares the means of rows with different patterns of gaps."""
    rows, columns = standardised.shape
    work = float((np.isnan(standardised).sum(axis=1) ** 3 + columns**2 / 10).sum())
    values = standardised[sample_rows(rows, max(int(rows * WORK / work), 20 * columns), seed)]
    gaps = np.isnan(values)
    first, pattern = distinct_rows(np.ascontiguousarray(gaps, np.float64))
    df = int((~gaps[first]).sum()) - columns
    try:
        if (~gaps).sum(axis=0).min() <= columns + 1:
            raise Unfit("it needs more values in every column than there are columns")
        if df < 1:
            raise Unfit("no column has values in rows with different gaps")
        residuals, precision = _estimate(values, int(np.clip(100 * WORK / work, *ITERATIONS)))
    except Unfit as reason:
        return Little(f"Little's test cannot be run: {reason}.")

    # A row whose gaps hold their expected values is exactly as far from the mean as its given values are.
    sums = np.column_stack([np.bincount(pattern, column) for column in residuals.T])
    statistic = float(((sums @ precision) * sums).sum(axis=1) @ (1 / np.bincount(pattern)))
    p = float(chdtrc(df, statistic))
    found = "differ in their average answers" if p < ALPHA else "have much the same average answers"
    sampled = f", in a sample of {len(values):,} rows" if len(values) < rows else ""
    reading = f"By Little's test, rows with different gaps {found} ({_p_in_words(p)}{sampled})."
    return Little(reading, statistic, df, p, len(values))


def _p_in_words(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


def _estimate(values: Floats, iterations: int) -> tuple[Floats, Floats]:
    """Return each row less the mean, with expected values in its gaps, and the inverse covariances.

    This is the EM algorithm for a normal distribution. Working with the inverse, a row needs only a system
    as large as its number of gaps, and rows with as many gaps are solved together.
    """
    gaps, (rows, columns) = np.isnan(values), values.shape
    batches = _batches(gaps)
    mean, covariance = np.zeros(columns), np.eye(columns)
    for _ in range(iterations):
        if np.linalg.eigvalsh(covariance)[0] < SINGULAR:
            raise Unfit(
                "too few rows are complete for so many columns"
                if np.count_nonzero(~gaps.any(axis=1)) <= columns
                else "some columns follow exactly from others, as a total does from its parts"
            )
        precision = np.linalg.inv(covariance).astype(np.float64)
        residuals = np.where(gaps, 0, values - mean)
        pull, doubt = residuals @ precision, np.zeros(columns**2)
        for batch, lacking in batches:
            cells = lacking[:, :, None] * columns + lacking[:, None, :]
            conditional = np.linalg.inv(precision.take(cells))
            residuals[batch, lacking] = -np.matvec(conditional, pull[batch, lacking])
            doubt += np.bincount(cells.ravel(), conditional.ravel(), columns**2)
        shift = residuals.mean(axis=0)
        updated = (residuals.T @ residuals + doubt.reshape(columns, columns)) / rows - np.outer(shift, shift)
        # Measured against the covariances themselves, a slide towards a singular matrix never looks settled.
        if max(np.abs(precision @ (updated - covariance)).max(), np.abs(shift).max()) < TOLERANCE:
            return residuals, precision
        mean, covariance = mean + shift, updated
    raise Unfit("there are too many gaps for its estimates to settle")


def _batches(gaps: np.ndarray) -> list[tuple[Labels, Labels]]:
    """Batch the rows that have equally many gaps, each with the columns that it lacks."""
    counts, batches = gaps.sum(axis=1), []
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        for batch in np.array_split(rows, 1 + len(rows) * count**2 // BATCH):
            batches.append((batch[:, None], np.nonzero(gaps[batch])[1].reshape(len(batch), count)))
    return batches


SMALLEST_GROUP = 7
LARGE_GROUP = 30
"""From this size on, Neyman's statistic follows its limiting distribution. Below, it is simulated."""
SIMULATIONS = 10_000
SHUFFLES = 199
DEGREES = np.arange(1, 5)


def common_patterns(gaps: np.ndarray) -> tuple[Labels, Labels]:
    """Return the rows whose pattern of gaps is common enough to be tested, and the group of each."""
    _, pattern = distinct_rows(np.ascontiguousarray(gaps, np.float64))
    rows = np.flatnonzero(np.bincount(pattern)[pattern] >= SMALLEST_GROUP)
    found, groups = np.unique_inverse(pattern[rows])
    return (rows, groups) if len(found) > 1 else (rows[:0], groups[:0])


def jamshidian_jalal(gaps: np.ndarray, imputations: Sequence[Floats], seed: int = 0) -> JamshidianJalal:
    """Run Jamshidian and Jalal's (2010) test, which compares covariances, on each filled table.

    Rows are grouped by their pattern of gaps. If the groups share their covariances, the distances of rows
    from their own group's mean have one distribution in all of them.
    """
    rows, groups = common_patterns(gaps)
    tables = [filled[rows] for filled in imputations]
    try:
        if not len(rows):
            raise Unfit(f"it needs two patterns of gaps with {SMALLEST_GROUP} rows each")
        distances = [_distances(table, groups) for table in tables]
        hawkins = np.array([_hawkins(one, groups, gaps.shape[1]) for one in distances])
        statistics = np.array([anderson_darling(one, groups) for one in distances])
        limiting = _limiting_p(statistics, groups.max())
        each, shuffled = np.maximum(hawkins, limiting), None
        if each.min() < ALPHA:
            shuffled = _shuffled_p(statistics, tables, groups, seed)
            each = np.maximum(each, shuffled)
    except Unfit as reason:
        return JamshidianJalal(f"Jamshidian and Jalal's test cannot be run: {reason}.")
    p, used = float(np.median(each)), int(gaps[rows].any(axis=1).sum())
    found = "differ in how their answers vary" if p < ALPHA else "vary in much the same way"
    reading = (
        f"By Jamshidian and Jalal's test, rows with different gaps {found} ({_p_in_words(p)}). "
        f"It could use {used:,} of the {gaps.any(axis=1).sum():,} rows with a gap."
    )
    if each.min() < ALPHA <= each.max():
        reading += f" That depends on the imputation: p runs from {each.min():.3f} to {each.max():.3f}."
    return JamshidianJalal(
        reading=reading,
        p=p,
        p_range=(float(each.min()), float(each.max())),
        hawkins_p=float(np.median(hawkins)),
        anderson_darling=float(np.median(statistics)),
        anderson_darling_p=float(np.median(limiting)),
        shuffled_p=None if shuffled is None else float(np.median(shuffled)),
        group_sizes=tuple(sorted(np.bincount(groups).tolist(), reverse=True)),
        rows_with_gaps=used,
    )


def anderson_darling(values: Floats, groups: Labels) -> float:
    """Return Scholz and Stephens's (1987) statistic, which compares each group with all rows together.

    The square is multiplied out, so that each row adds its part once, however many groups there are.
    """
    _, step, ties = np.unique(values, return_inverse=True, return_counts=True)
    pooled = ties[:-1].cumsum() / len(values)
    weights = ties[:-1] / (len(values) * pooled * (1 - pooled))
    onward, mixed = (np.append(terms[::-1].cumsum()[::-1], 0) for terms in (weights, weights * pooled))
    sizes, order = np.bincount(groups), np.lexsort((step, groups))
    rank = np.arange(len(values)) - np.repeat(sizes.cumsum() - sizes, sizes)
    own = (2 * rank + 1) / np.repeat(sizes, sizes) @ onward[step[order]]
    return float(own - 2 * mixed[step].sum() + len(values) * weights @ pooled**2)


def _limiting_p(statistics: Floats, freedom: int) -> Floats:
    """Return the p-values of Anderson-Darling statistics in large samples.

    In the limit, the statistic is a sum of chi-squares with weights 1 / j(j + 1). One chi-square with the
    same three moments stands in, since the published table ends at p = 0.25.
    """
    squares, cubes = np.pi**2 / 3 - 3, 10 - np.pi**2
    df = freedom * squares**3 / cubes**2
    p: Floats = chdtrc(df, np.maximum(df + (statistics - freedom) * squares / cubes, 0))
    return p


def _shuffled_p(statistics: Floats, tables: list[Floats], groups: Labels, seed: int) -> Floats:
    """Return how often rows that are dealt into the groups at random give as large a statistic.

    With skewed or yes-or-no answers, taking off each group's own mean is enough to set the groups apart,
    and the published test rejects most tables whose gaps are random. Shuffled groups share that fault.
    """
    random, found = np.random.default_rng(seed), []
    for number in range(SHUFFLES):
        dealt = random.permutation(groups)
        found.append(anderson_darling(_distances(tables[number % len(tables)], dealt), dealt))
    p: Floats = (1 + (np.array(found) >= statistics[:, None]).sum(axis=1)) / (1 + SHUFFLES)
    return p


def _distances(values: Floats, groups: Labels) -> Floats:
    """Return each row's squared Mahalanobis distance from its group's mean, as a share of its maximum."""
    sizes = np.bincount(groups)
    if len(values) - len(sizes) <= values.shape[1]:
        raise Unfit("too few rows share their pattern of gaps")
    centred = values - cluster_means(values, groups)[groups]
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), np.finfo(float).tiny)
    variances, axes = np.linalg.eigh(scaled.T @ scaled)
    if variances[0] < SINGULAR:
        raise Unfit("in the rows that it could use, some columns follow exactly from others")
    shares: Floats = (scaled @ axes) ** 2 @ (1 / variances) * (sizes / (sizes - 1))[groups]
    return shares.clip(max=1).round(12)


def _hawkins(distances: Floats, groups: Labels, columns: int) -> float:
    """Run Hawkins's (1981) test that all groups are normal with the same covariances.

    The distances then follow a beta distribution, so their tail areas are uniform. Neyman's smooth test
    checks that in each group, and Fisher's method combines the groups.
    """
    sizes = np.bincount(groups).tolist()
    tails = betaincc(columns / 2, (len(groups) - len(sizes) - columns) / 2, distances)
    logs = []
    for group, size in enumerate(sizes):
        statistic = _neyman(tails[groups == group])
        if size < LARGE_GROUP:
            p = (1 + np.count_nonzero(_simulated(size) >= statistic)) / (1 + SIMULATIONS)
        else:
            p = chdtrc(len(DEGREES), statistic)
        logs.append(np.log(max(p, 1e-300)))
    return float(chdtrc(2 * len(logs), -2 * sum(logs)))


def _neyman(uniform: Floats) -> Floats:
    sums = eval_sh_legendre(DEGREES, uniform[..., None]).sum(axis=-2)
    statistic: Floats = sums**2 @ (2 * DEGREES + 1) / uniform.shape[-1]
    return statistic


@cache
def _simulated(size: int) -> Floats:
    return _neyman(np.random.default_rng(size).random((SIMULATIONS, size)))
