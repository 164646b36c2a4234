"""The whole `civicflow cluster` command, against a tuned script that does a part of its work.

The script reads the same file, and runs PCA, k-means for k = 2..10, Ward linkage by fastcluster, and
silhouettes on a sample of 10,000 rows. It tests nothing, compares no other methods, and draws nothing.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import generated_tables
from benchmarks.targets import at_least, at_most
from benchmarks.timing import COMMAND, measure
from civicflow.tables.write import write_table

ROWS, COLUMNS = 43_600, 24
TARGETS = {640: 1, 3_000: 1, ROWS: 4}
RUNS = 2
SCRIPT = """
import json
import sys
import fastcluster, numpy as np, pandas as pd
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import StandardScaler

table = np.log1p(pd.read_csv(sys.argv[1], index_col=0))
points = PCA(16).fit_transform(StandardScaler().fit_transform(table))
for k in range(2, 11):
    labels = KMeans(k, n_init=10, random_state=0).fit_predict(points)
    silhouette_score(points, labels, sample_size=10_000, random_state=0)
fastcluster.linkage_vector(points, "ward")
"""


def write_register(folder: Path, rows: int) -> Path:
    """Heavy-tailed amounts and rare counts, from the same distribution at any size."""
    values = generated_tables.register(np.random.default_rng(1), 10 * ROWS, COLUMNS)[:rows]
    table = generated_tables.named(values.round(2))
    table.insert(0, "filer", [f"F{row:06}" for row in range(rows)])
    write_table(table, path := folder / f"generated-{rows}.csv")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["small", "large", "growth"])
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = [COMMAND, "cluster", "--out", folder / "out"]
        measure(*command, write_register(folder, min(TARGETS)))  # Compiles the kernels.
        for rows, target in TARGETS.items():
            if only not in (None, "large" if rows == ROWS else "small"):
                continue
            file = write_register(folder, rows)
            laps = [
                [measure(*side, file)[:2] for side in (command, [sys.executable, "-c", SCRIPT])]
                for _ in range(RUNS)
            ]
            (ours, our_processor), (theirs, their_processor) = np.min(laps, axis=0)
            detail = (
                f"{ours:.1f} s ({our_processor:.1f} processor) against {theirs:.1f} ({their_processor:.1f})"
            )
            at_least(f"whole command against a script, {rows:,} x {COLUMNS}", theirs / ours, target, detail)
        for rows in (ROWS // 10, ROWS, 10 * ROWS) if only in (None, "growth") else ():
            seconds, processor, peak, _ = measure(*command, write_register(folder, rows))
            samples = json.loads((folder / "out/results.json").read_text())["analyses"]["cluster"]["samples"]
            sampled = ", ".join(f"{step} on {count:,}" for step, count in samples.items())
            detail = f"{seconds:.1f} s ({processor:.1f} processor), with samples: {sampled}"
            at_most(f"memory for {rows:,} rows", peak, 4, detail, " GB")


if __name__ == "__main__":
    main()
