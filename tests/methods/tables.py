"""Generated tables for the tests of the methods."""

from pathlib import Path

import numpy as np
from hypothesis import strategies as st

REFERENCE = Path(__file__).with_name("reference")
"""Generated tables, and R's results on them."""


def planted(rows, k=3, columns=5, apart=12.0, seed=0):
    """Bells whose centres are all `apart` standard deviations from each other, and each row's bell."""
    rng = np.random.default_rng(seed)
    groups = np.arange(rows) % k
    return rng.normal(size=(rows, columns)) + np.eye(columns)[groups] * apart / np.sqrt(2), groups


@st.composite
def tables(draw, *, ties, most_rows=600):
    """Sizes on both sides of a tile's edge. With ties, a few whole numbers, so that rows repeat."""
    rows = draw(st.integers(3, 40) | st.sampled_from([31, 32, 33, 256, 257, most_rows]))
    shape = min(rows, most_rows), draw(st.integers(1, 11) | st.sampled_from([25, 70]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    return rng.integers(0, draw(st.integers(2, 5)), shape) * 0.1 if ties else rng.lognormal(size=shape)


ANY_TABLE = tables(ties=True) | tables(ties=False)
