"""Numbers the groups that rows fall into by several columns. A row that is in no group has the number -1."""

import numpy as np
import pandas as pd

from civicflow.analysis.methods.arrays import Labels


def combined(columns: list[Labels], length: int) -> Labels:
    """Number the combinations of several columns' numbers from 0. A row with any -1 gets -1."""
    codes = columns[0] if columns else np.zeros(length, np.int64)
    for own in columns[1:]:
        known, pairs = (codes >= 0) & (own >= 0), codes * (own.max(initial=0) + 1) + own
        codes = np.full(length, -1)
        codes[known] = pd.factorize(pairs[known])[0]
    return codes


def first_rows(codes: Labels) -> Labels:
    """Return the first row of each group."""
    first = np.zeros(codes.max(initial=-1) + 2, np.int64)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first[:-1]
