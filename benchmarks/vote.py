"""The vote of 26 indices on k = 2..10 for 2,000 x 25, clustering included, against R's NbClust.

Needs `Rscript` on the PATH with NbClust installed (conda-forge: r-nbclust).
"""

import shutil
import subprocess
import sys

import numpy as np

from benchmarks.races import KS, groups, lap
from benchmarks.targets import at_least

NBCLUST = f"""
table <- as.matrix(read.csv(file("stdin"), header = FALSE))
pdf(NULL)
took <- system.time(capture.output(
  found <- NbClust::NbClust(table, min.nc = {KS[0]}, max.nc = {KS[-1]}, method = "ward.D2")
))
cat(took[["elapsed"]], max(found$Best.partition))
"""


def ours(table):
    from civicflow.analysis.methods.choosing import vote
    from civicflow.analysis.methods.hierarchy import cut, linkage

    tree = linkage(table, "ward")
    return vote(table, {k: cut(tree, k) for k in [*KS, KS.stop]}).k


def main():
    if not shutil.which("Rscript") or subprocess.call(["Rscript", "-e", "library(NbClust)"]):
        sys.exit("The first Rscript on the PATH must have NbClust. Install conda-forge's r-nbclust.")
    table = groups(np.random.default_rng(0), 2_000, 25)
    mine = lap(ours, table, repeats=3)
    rows = "".join(",".join(map(str, row)) + "\n" for row in table.tolist())
    seconds, k = subprocess.check_output(["Rscript", "-e", NBCLUST], input=rows, text=True).split()
    detail = f"ours {mine}, NbClust {float(seconds):.0f} s; k = {mine.result} and {k}, with 6 planted"
    at_least("index vote, 2,000 x 25", float(seconds) / mine.seconds, 20, detail)


if __name__ == "__main__":
    main()
