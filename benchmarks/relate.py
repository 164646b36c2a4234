"""relate against R: the speed and accuracy of imputation, the stress of the maps, and the whole command.

Needs `Rscript` with mice (Debian: r-cran-mice), and the hobbies data in ../shared/data. By default mice runs
a fifth of its rounds, whose time is the same each; `--full` runs them all, and repeats the recovery more.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import civicflow
from benchmarks.targets import at_least, at_most
from benchmarks.timing import best, python
from civicflow.analysis.imputation import impute
from civicflow.analysis.relate.maps import Dissimilarities

HOBBIES = Path(__file__).parents[2] / "shared" / "data" / "hobbies"
SETS, ROUNDS = 5, 50
MICE = """
given <- as.integer(commandArgs(TRUE))
table <- read.csv(file("stdin"))
invisible(loadNamespace("mice"))
took <- system.time(filled <- mice::mice(
  table, m = given[1], maxit = given[2], method = "pmm", seed = given[3], printFlag = FALSE
))
each <- lapply(mice::complete(filled, "all"), cor, method = "spearman")
cat(took[["elapsed"]], Reduce(`+`, each) / length(each))
"""


def mice(table, rounds, seed=500):
    """Its seconds, and its pooled correlations."""
    command = ["Rscript", "-e", MICE, str(SETS), str(rounds), str(seed)]
    seconds, *cells = map(
        float, subprocess.check_output(command, input=table.to_csv(index=False), text=True).split()
    )
    return seconds, np.reshape(cells, (table.shape[1], -1))


def imputation_speed(table, full):
    rounds = ROUNDS if full else ROUNDS // 5
    theirs = mice(table, rounds)[0] * ROUNDS / rounds
    ours = best(lambda: impute(table, SETS, rounds=ROUNDS))
    detail = f"ours {ours:.2f} s, mice {theirs:.0f} s{'' if full else f' (from {rounds} rounds)'}"
    at_least(f"imputation, {SETS} sets of {ROUNDS} rounds, against mice", theirs / ours, 15, detail)


def recovery(table, repeats):
    """Hide values of the complete rows, and measure how far the correlations end from the true ones."""
    complete = table.dropna()
    truth, pairs = complete.corr("spearman").to_numpy(), np.triu_indices(table.shape[1], 1)
    first = complete.iloc[:, [0]].to_numpy()
    chances = {"20% at random": 0.2, "10-50% by another answer": first / 10 * (np.arange(table.shape[1]) > 0)}
    for name, chance in chances.items():
        squares = []
        for seed in range(repeats):
            hidden = complete.mask(np.random.default_rng(seed).random(complete.shape) < chance)
            ours = np.mean([one.corr("spearman") for one in impute(hidden, SETS, seed=seed)], axis=0)
            found = ours, mice(hidden, 5, seed)[1], hidden.fillna(hidden.mean()).corr("spearman").to_numpy()
            squares.append([np.mean((matrix - truth)[pairs] ** 2) for matrix in found])
        ours, theirs, means = np.sqrt(np.mean(squares, axis=0))
        detail = f"RMS error {ours:.4f}, mice {theirs:.4f}, filling in means {means:.4f}; {repeats} tables"
        at_most(f"error of correlations over mice's, {name}", ours / theirs, 1.05, detail)


def maps(table, reference):
    imputed = pd.read_csv(HOBBIES / "hobbies_imputed.csv")
    for name, result in {
        "imputed": civicflow.relate(imputed),
        "complete_cases": civicflow.relate(table, missing="drop"),
    }.items():
        theirs = np.array(reference[name]["smacof"]["stress"])
        above = max(np.array(list(result.stress.values())) - theirs)
        apart = np.abs(np.array(list(result.maps.classical_start.values())) - theirs).max()
        detail = f"2-D {result.stress[2]:.5f}, 3-D {result.stress[3]:.5f}; first start within {apart:.0e}"
        at_most(f"stress above smacof's, 1 to 10 dimensions, {name}", 1e4 * above, 1, detail, "e-4")
    ours, theirs = result.missing.little.statistic, reference["little"]["correct"]["statistic"]
    at_most("Little's statistic, distance from R's", 1e3 * abs(ours - theirs), 1, f"{ours:.4f}", "e-3")


def scaling_speed(table):
    from sklearn.manifold import smacof

    pairs = Dissimilarities(1 - table.corr("spearman").to_numpy())
    start = pairs.classical(3)
    ours = best(lambda: pairs.fit(start, "ordinal"))
    theirs = best(lambda: smacof(pairs.matrix, metric=False, n_components=3, init=start, n_init=1))
    detail = f"ours {1000 * ours:.1f} ms, scikit-learn {1000 * theirs:.0f} ms"
    at_least("one ordinal map of 32 columns, against scikit-learn", theirs / ours, 2, detail)


def generated_survey(rows, columns, factors=12, gaps=0.02):
    random = np.random.default_rng(0)
    traits = random.normal(size=(rows, factors)) @ (
        np.eye(factors) + random.normal(0, 0.15, (factors, factors))
    )
    answers = 3 + 0.7 * traits[:, np.arange(columns) % factors] + random.normal(size=(rows, columns))
    table = pd.DataFrame(answers.round().clip(1, 5)).add_prefix("question")
    return table.mask(random.random(table.shape) < gaps).astype("Int64")


def commands(table):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "survey.csv"
        verb = python("-m", "civicflow", "relate", file, "--out", Path(folder) / "out")
        table.head(50).to_csv(file, index=False)
        ours, imports = best(verb), best(python("-c", "import pandas, sklearn"))
        detail = f"ours {ours:.2f} s, imports {imports:.2f} s"
        at_most("the verb on 50 x 32, over importing pandas and scikit-learn", ours / imports, 4, detail)
        for rows in (1_000, 10_000):
            generated_survey(rows, 150).to_csv(file, index=False)
            print(f"{'':<7}the verb on {rows:,} x 150, with 2% gaps: {best(verb, 1):.1f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    table = pd.read_csv(HOBBIES / "young_people_hobbies.csv")
    maps(table, json.loads((HOBBIES / "reference.json").read_text()))
    scaling_speed(table)
    commands(table)
    imputation_speed(table, full)
    recovery(table, 4 if full else 1)


if __name__ == "__main__":
    main()
