"""Names the ways to fill missing values. Options import this module, so it loads nothing heavy."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pandas as pd

Filling = Literal["pmm", "mean", "median", "row-median"]
FILLED_WITH = {
    "pmm": "values of similar rows (predictive mean matching)",
    "mean": "column's mean",
    "median": "column's median",
    "row-median": "row's median",
}


def fill_gaps(frame: "pd.DataFrame", how: Filling, seed: int = 0) -> "pd.DataFrame":
    """Fill each missing value once. A value stays missing if there is nothing to estimate it from."""
    if how == "pmm":
        from civicflow.analysis.imputation import impute

        return impute(frame, seed=seed)[0]
    numbers = frame.astype("float64")
    if how == "row-median":
        return numbers.mask(numbers.isna(), numbers.median(axis="columns"), axis="index")
    return numbers.fillna(numbers.loc[:, numbers.isna().any()].agg(how, axis="index"))


def filled_earlier(table: "pd.DataFrame") -> dict[str, int | None]:
    """Count each column's cells that earlier steps filled. None means that the rows changed since."""
    noted = table.attrs.get("filled", {})
    return {name: one["cells"] if one["rows"] == len(table) else None for name, one in noted.items()}
