"""How well the default `cluster` finds the known groups of real tables, against a mixture chosen by BIC."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import civicflow
from benchmarks.targets import at_least

ARCHIVE = Path("../shared/data/tables/tables.zip")
KNOWN_GROUPS = {
    "penguins": "species",
    "olive": "region",
    "crabs": "grp",
    "diabetes": "group",
    "seeds": "variety",
    "zoo": "type",
    "votes_yn": "Class",
    "banknotes": "Status",
    "bodies": "sex",
    "faithful": "type",
}
CONTINUA = ["midwest", "police_tracts", "mlb_pay", "county_race"]
BUNDLED = ["iris", "wine", "breast_cancer", "digits"]


def mixture(table: pd.DataFrame) -> np.ndarray:
    """The best of 1 to 10 Gaussians in any of scikit-learn's four shapes, on the columns that we chose."""
    numbers = pd.get_dummies(table, drop_first=True).astype("float64")
    points = ((numbers - numbers.mean()) / numbers.std()).fillna(0).to_numpy()
    shapes = ["full", "tied", "diag", "spherical"]
    models = [GaussianMixture(k, covariance_type=s, random_state=0) for k in range(1, 11) for s in shapes]
    return min(models, key=lambda model: model.fit(points).bic(points)).predict(points)


def score(name: str, table: pd.DataFrame, known: pd.Series | None) -> list[float]:
    result = civicflow.cluster(table, methods=[], tsne="none")
    said = f"       {name}: {result.verdict}, k = {result.k}, at least {result.at_least}"
    if known is None:
        print(said)
        return []
    labelings = result.table["cluster"].fillna(0), mixture(table[result.columns])
    ours, theirs = (adjusted_rand_score(known, labels) for labels in labelings)
    print(f"{said}; {known.nunique()} known; agreement {ours:.2f}, mixture {theirs:.2f}", flush=True)
    return [ours, theirs]


def main() -> None:
    for name in BUNDLED:
        score(name, *getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True))
    if not ARCHIVE.exists():
        print(f"       The other tables are skipped, since {ARCHIVE} is absent.")
        return
    with ZipFile(ARCHIVE) as archive:
        tables = {name: pd.read_csv(archive.open(f"{name}.csv")) for name in [*KNOWN_GROUPS, *CONTINUA]}
    scores = [score(name, tables[name], tables[name].pop(column)) for name, column in KNOWN_GROUPS.items()]
    ours, theirs = np.mean(scores, axis=0)
    at_least("mean adjusted Rand index on ten real tables", ours, 0.7, f"the mixture has {theirs:.2f}", "")
    for name in CONTINUA:
        score(name, tables[name], None)


if __name__ == "__main__":
    main()
