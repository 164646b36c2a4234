"""Looks up names that are labelled already, and measures on held-out rows how often that is right."""

import numpy as np
import pandas as pd
from scipy.special import gammaln, softmax

from civicflow.analysis.classify.records import BLANK, Records
from civicflow.analysis.classify.result import Conflict, Lookups
from civicflow.analysis.classify.scores import FEWEST_ACCEPTED, cuts, is_right, name_weights, passes
from civicflow.analysis.classify.validation import FOLDS
from civicflow.analysis.methods.arrays import Floats, Labels

MIXING = np.logspace(-4, 2, 25)
"""These are the concentrations tried. Near 0 a name always has one label; far above 1 it says nothing."""
LOG_PRIOR = np.log(np.where(MIXING < 0.02, 12, 1))
"""Until the table shows otherwise, it is nine to one that a name seldom has two labels."""


def _votes(records: Records, rows: Labels) -> pd.DataFrame:
    """Count each name's labels, the most used first. A tie goes to the latest period, then the latest row."""
    columns = {"name": records.names, "guess": records.labels, "period": records.periods}
    given = pd.DataFrame({key: column.codes[rows] for key, column in columns.items()}).assign(row=rows)
    votes = given.groupby(["name", "guess"]).agg(
        rows=("row", "size"), period=("period", "max"), row=("row", "max")
    )
    return votes.reset_index().sort_values(["rows", "period", "row"], ascending=False)


def look_up(records: Records, known: Labels, rows: Labels) -> pd.DataFrame:
    """Give those of `rows` whose name is among the `known` its usual label, and the chance it is right."""
    votes = _votes(records, known)
    # A label that the name no longer has in its latest period is no better than a toss-up.
    replaced = votes["period"] < votes.groupby("name")["period"].transform("max")
    chances = (_chances(votes) * np.where(replaced, 0.5, 1)).round(4)
    usual = votes.assign(confidence=chances).drop_duplicates("name").set_index("name")
    asked = pd.DataFrame({"name": records.names.codes[rows], "label": records.labels.codes[rows]}, rows)
    return asked.join(usual[["guess", "confidence"]], on="name", how="inner")


def _chances(votes: pd.DataFrame) -> Floats:
    """Return the chance that a name's next row has each of its labels, by a Dirichlet-multinomial model.

    How often labelled names disagree with themselves decides how much one labelled row is worth.
    """
    seen = votes["rows"].to_numpy(float)[:, None]
    total = votes.groupby("name")["rows"].transform("sum").to_numpy(float)[:, None]
    common = votes.groupby("guess")["rows"].transform("size").to_numpy()[:, None] / max(len(votes), 1)
    repeated = total[:, 0] > 1
    names, drawn = total[repeated & ~votes["name"].duplicated().to_numpy()], common[repeated] * MIXING
    likelihood = (gammaln(seen[repeated] + drawn) - gammaln(drawn)).sum(axis=0)
    likelihood -= (gammaln(names + MIXING) - gammaln(MIXING)).sum(axis=0)
    chances: Floats = ((seen + common * MIXING) / (total + MIXING)) @ softmax(likelihood + LOG_PRIOR)
    return chances


def held_out_rows(records: Records) -> pd.DataFrame:
    """Look up each labelled row in the other folds of rows. The table's order does not change the folds."""
    rows = records.labelled
    rows = rows[np.lexsort([records.labels.codes[rows], records.names.codes[rows]])]
    fold = np.random.default_rng(records.options.seed).permutation(len(rows)) % FOLDS
    return pd.concat(look_up(records, rows[fold != n], rows[fold == n]) for n in np.unique(fold))


def judge_lookups(
    found: pd.DataFrame, trials: pd.DataFrame, forward: bool, least: float | None, wanted: float
) -> tuple[pd.DataFrame, Lookups]:
    """Say which lookups are accepted. `least` is the model's threshold, which they must reach too.

    The threshold rises until the accepted lookups reach the precision by themselves: on the held-out rows,
    and by their confidences on the rows to fill.
    """
    if trials["name"].nunique() >= FEWEST_ACCEPTED:
        # Labels may drift, which no count of the known rows shows. So confidence is cut to what came true.
        weights = name_weights(trials)
        kept = min((weights @ is_right(trials) + 1) / (weights @ trials["confidence"] + 1), 1)
        found, trials = (
            rows.assign(confidence=(kept * rows["confidence"]).round(4)) for rows in (found, trials)
        )
    floor = wanted if least is None else least
    levels = np.unique([floor, *found["confidence"][found["confidence"] >= floor]])
    tested = cuts(trials).sort_index().reindex(levels, method="bfill").fillna(0)
    expected = found["confidence"].sort_values(ascending=False).expanding().mean()
    expected = expected.groupby(found["confidence"]).min().reindex(levels, method="bfill").fillna(1)
    holds = (tested["right"] >= wanted * tested["names"]) & (expected >= wanted)
    # Where few names were tested, they count by row, and each confidence must reach the precision itself.
    by_row = cuts(trials.assign(name=np.arange(len(trials)))).sort_index().reindex(levels, method="bfill")
    alone = (levels >= wanted) & ~(by_row["right"] < wanted * by_row["names"])
    reached = levels[holds.where(tested["names"] >= FEWEST_ACCEPTED, alone)]
    threshold = float(reached[0]) if len(reached) else None
    right, taken = is_right(trials), passes(trials["confidence"], threshold).to_numpy()
    figures = Lookups(
        threshold=threshold,
        forward=forward,
        rows=len(trials),
        accuracy=float(right.mean()) if len(trials) else None,
        accepted_rows=int(taken.sum()),
        accepted_accuracy=float(right[taken].mean()) if taken.any() else None,
    )
    return found.assign(accepted=passes(found["confidence"], threshold)), figures


def conflicts(records: Records) -> list[Conflict]:
    """List the names that carry more than one label, those that decide the most blank rows first."""
    votes = _votes(records, records.labelled)
    blank = pd.Series(records.names.codes[records.labels.codes == BLANK]).value_counts()
    labels: dict[int, dict[str, int]] = {}
    for name, label, rows in votes.loc[
        votes["name"].duplicated(keep=False), ["name", "guess", "rows"]
    ].to_numpy():
        labels.setdefault(name, {})[records.labels.values[label]] = int(rows)
    found = [
        Conflict(records.names.values[name], given, int(blank.get(name, 0))) for name, given in labels.items()
    ]
    return sorted(found, key=lambda conflict: (-conflict.blank_rows, conflict.name))
