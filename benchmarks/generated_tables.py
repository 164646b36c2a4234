"""Generated tables whose right verdict is known: single clouds of several shapes, and planted groups."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from scipy.stats import special_ortho_group


def gaussian(rng, rows, columns):
    return rng.normal(size=(rows, columns))


def correlated(rng, rows, columns):
    """Unit variances, with equal correlations, ones that fade along the columns, or a few factors."""
    rho, steps = rng.uniform(0.3, 0.9), np.abs(np.subtract.outer(np.arange(columns), np.arange(columns)))
    factors = rng.normal(size=(columns, rng.integers(1, 4)))
    covariance = [rho ** np.sign(steps), rho**steps, factors @ factors.T + 0.3 * np.eye(columns)][
        rng.integers(3)
    ]
    return rng.multivariate_normal(np.zeros(columns), covariance, rows, method="cholesky") / np.sqrt(
        covariance.diagonal()
    )


def uniform(rng, rows, columns):
    """A box; half the time stretched and turned, so that its columns are correlated."""
    box = rng.uniform(-1, 1, (rows, columns))
    return box if rng.random() < 0.5 else _turned(rng, box * rng.uniform(0.3, 3, columns))


def log_normal(rng, rows, columns):
    return 1000 * np.exp(rng.uniform(0.3, 2) * _either_cloud(rng, rows, columns))


def ratings(rng, rows, columns):
    """Rounded and clipped to 1-5, so that many answers pile up at an end of the scale."""
    means, spreads = rng.uniform(1.8, 4.2, columns), rng.uniform(0.7, 1.3, columns)
    return (means + spreads * _either_cloud(rng, rows, columns)).round().clip(1, 5)


def register(rng, rows, columns):
    """As in a register of assets: amounts that are often zero, and counts that nearly always are."""
    cloud = _either_cloud(rng, rows, columns)
    amounts = 1000 * np.exp(1.2 * cloud) * (rng.random(cloud.shape) < rng.uniform(0.1, 1, columns))
    counts = rng.poisson(10 ** rng.uniform(-2, 0, columns) * np.exp(0.5 * cloud))
    return np.where(np.arange(columns) % 2, counts, amounts)


CLOUDS: dict[str, Callable] = {
    shape.__name__: shape for shape in (gaussian, correlated, uniform, log_normal, ratings, register)
}


def cloud(shape: str, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng([seed, list(CLOUDS).index(shape)])
    return named(CLOUDS[shape](rng, _between(rng, 30, 2000), _between(rng, 1, 25)))


def planted(seed: int, apart: float = 6) -> tuple[pd.DataFrame, np.ndarray]:
    """Two to six bells of unequal sizes, the nearest two `apart` standard deviations from each other.

    Their centres are scattered, or each out along its own column, or all in a row; other columns are noise.
    """
    rng = np.random.default_rng([seed, 99])
    k, columns = rng.integers(2, 7), _between(rng, 2, 25)
    layouts = [rng.normal(size=(k, columns)), np.arange(k)[:, None] * np.eye(1, columns)]
    if k <= columns:
        layouts += [np.eye(k, columns), _turned(rng, np.eye(k, columns))]
    centres = layouts[rng.integers(len(layouts))]
    shares = rng.uniform(1, 3, k)
    rows = _between(rng, 30 * k, 2000)
    groups = rng.permutation(np.repeat(np.arange(k), (rows * shares / shares.sum()).astype(int)))
    table = centres[groups] * apart / pdist(centres).min() + rng.normal(size=(len(groups), columns))
    return named(table + rng.choice([0, 50])), groups


def with_block_ids(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Add a column of identifiers that fall into two to six blocks, under a name that gives nothing away."""
    rng = np.random.default_rng([seed, 98])
    rows, blocks = len(table), rng.integers(2, 7)
    block = np.sort(rng.integers(blocks, size=rows))
    starts = np.sort(rng.choice(np.arange(1, 57), blocks, replace=False))[block] * 10 ** len(str(20 * rows))
    counter = np.arange(rows) - np.searchsorted(block, block)
    within = [counter, 2 * counter + 1, rng.integers(10 * rows, size=rows), rng.integers(12, size=rows), 0]
    return table.assign(v=starts + within[seed % len(within)])


def answers(seed: int, sort: str) -> pd.DataFrame:
    """Categories with no groups: unrelated ones, or ones cut from one cloud, with or without numbers."""
    rng = np.random.default_rng([seed, 97])
    rows, columns = _between(rng, 40, 2000), _between(rng, 3, 25)
    hidden = gaussian(rng, rows, columns)
    if sort != "unrelated":
        # Logistic noise, as in item response theory, is not the model that the test itself assumes.
        traits = rng.normal(size=(rows, rng.integers(1, 3)))
        slopes = rng.uniform(0.7, 3, columns) * rng.choice([-1, 1], columns)
        hidden = traits[:, np.arange(columns) % traits.shape[1]] * slopes + rng.logistic(size=(rows, columns))
    table, most = {}, rng.choice([2, 5])
    for place, column in enumerate(hidden.T):
        values = rng.integers(2, most + 1)
        cuts = np.quantile(column, np.cumsum(rng.dirichlet([3] * values))[:-1])
        words = rng.permutation(["yes", "no"] if values == 2 else list("abcde")[:values])
        table[f"q{place}"] = column if sort == "mixed" and place % 2 else words[np.searchsorted(cuts, column)]
    return pd.DataFrame(table)


def classes(seed: int, loyalty: float = 0.8) -> tuple[pd.DataFrame, np.ndarray]:
    """Two to four hidden classes. A row gives its class's answer with chance `loyalty`, or else any."""
    rng = np.random.default_rng([seed, 96])
    k, values = rng.integers(2, 5), rng.integers(2, 5)
    groups = rng.integers(k, size=_between(rng, 60 * k, 1500))
    usual = np.array([rng.permutation(max(k, values))[:k] % values for _ in range(rng.integers(14, 25))]).T
    given = np.where(
        rng.random(usual[groups].shape) < loyalty,
        usual[groups],
        rng.integers(values, size=usual[groups].shape),
    )
    return pd.DataFrame(np.array(list("abcd"))[given]).add_prefix("q"), groups


def series(seed: int) -> pd.DataFrame:
    """One place's figures over time: a drift, seasons or a step. Every other drifting one has no dates."""
    rng = np.random.default_rng([seed, 95])
    rows, columns = _between(rng, 40, 2000), _between(rng, 1, 12)
    time, noise = np.linspace(0, 1, rows)[:, None], gaussian(rng, rows, columns)
    shapes = [
        noise.cumsum(axis=0),
        noise.cumsum(axis=0),
        6 * np.sin(2 * np.pi * (rng.integers(1, 4) * time + 0.2 * rng.random(columns))) + noise,
        8 * (time > rng.uniform(0.2, 0.8)) + noise,
    ]
    table = named(shapes[seed % 4])
    return table.assign(date=pd.date_range("2015-01-01", periods=rows)) if seed % 4 else table


def panel(seed: int, kinds: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    """Several years of the same places. With one kind there are 3 to 60 places, and the years may jump."""
    rng = np.random.default_rng([seed, 94])
    places = _between(rng, 3, 60) if kinds == 1 else _between(rng, 30 * kinds, 300)
    years, columns = _between(rng, 3, 40), _between(rng, 2, 12)
    kind, jump = np.arange(places) % kinds, 10 * (kinds == 1 and seed % 3 == 0)
    levels = gaussian(rng, places, columns) + 8 / columns**0.5 * kind[:, None]
    place, year = np.divmod(np.arange(places * years), years)
    noise = rng.uniform(0.05, 0.4) * gaussian(rng, len(place), columns)
    table = named(levels[place] + noise + jump * (year[:, None] >= years // 2))
    return table.assign(where=[f"Place {n}" for n in place], year=1985 + year), kind[place]


def few_rows(seed: int) -> pd.DataFrame:
    """One cloud with 10 to 30 rows and about as many columns, in which a few rows lie far out."""
    rng = np.random.default_rng([seed, 93])
    rows = rng.integers(10, 31)
    factors = rng.standard_t(3, (rows, rng.integers(1, 4)))
    loadings = rng.normal(size=(factors.shape[1], rng.integers(8, 40)))
    return named(factors @ loadings + rng.uniform(0.05, 0.5) * gaussian(rng, rows, loadings.shape[1]))


def named(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values, dtype="float64").add_prefix("x")


def _either_cloud(rng, rows, columns):
    return (gaussian if rng.random() < 0.4 else correlated)(rng, rows, columns)


def _turned(rng, table):
    return table @ special_ortho_group.rvs(table.shape[1], random_state=rng) if table.shape[1] > 1 else table


def _between(rng, least, most):
    """As likely small as large, on a logarithmic scale."""
    return round(np.exp(rng.uniform(np.log(least), np.log(most))))
