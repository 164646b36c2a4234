"""Standardised columns, and their principal components."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def spreads(frame: pd.DataFrame) -> pd.Series:
    """Return each column's standard deviation (n - 1, as in R), or 1 where the column does not vary."""
    return frame.std().where(frame.max() > frame.min(), 1.0)


def standardise(frame: pd.DataFrame) -> pd.DataFrame:
    """Give each column mean 0 and standard deviation 1. Gaps stay gaps, and a constant column becomes 0."""
    numbers = frame.astype("float64")
    return (numbers - numbers.mean()) / spreads(numbers)


@dataclass(frozen=True)
class PCA:
    """The principal components of a table."""

    variance: list[float]
    """The variance of every component, largest first, divided by n - 1."""
    explained_variance_ratio: list[float]
    components: int
    """How many are kept."""
    kept_share: float
    """The share of the variance that they hold."""
    loadings: dict[str, list[float]]
    """Each column's weight in each kept component. A component's largest weight is positive."""
    centre: dict[str, float]

    def scores(self, frame: pd.DataFrame) -> NDArray[np.float64]:
        """Return each row's place on the kept components."""
        weights = np.array([self.loadings[name] for name in frame.columns])
        scores: NDArray[np.float64] = (frame - pd.Series(self.centre)).to_numpy() @ weights
        return scores


def principal_components(
    frame: pd.DataFrame, keep: Literal["all"] | int | float = "all", rank: int | None = None
) -> PCA:
    """Keep all components, a number of them, or enough to hold a share of the variance.

    `rank` is the number of components that exist, where some columns are known to follow from others.
    """
    centred = frame - frame.mean()
    rows, columns = frame.shape
    # The triangle of a QR has the table's singular values, and spares the memory of a tall U.
    _, singular, axes = np.linalg.svd(np.linalg.qr(centred.to_numpy(), mode="r"), full_matrices=False)
    variance = singular[: min(rows - 1, rank or columns)] ** 2 / (rows - 1)
    shares = variance / variance.sum()
    if isinstance(keep, float):
        keep = int(np.searchsorted(shares.cumsum(), keep - 1e-12)) + 1
    kept = len(variance) if keep == "all" else min(keep, len(variance))
    axes = axes[:kept]
    axes *= np.sign(axes[np.arange(kept), np.abs(axes).round(10).argmax(axis=1)])[:, None]
    return PCA(
        variance=variance.tolist(),
        explained_variance_ratio=shares.tolist(),
        components=kept,
        kept_share=float(shares[:kept].sum()),
        loadings=dict(zip(centred.columns, axes.T.tolist(), strict=True)),
        centre=frame.mean().to_dict(),
    )
