"""The report's factor analysis."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from civicflow.analysis.relate.result import SALIENT, Factors, RelateResult
from civicflow.analysis.relate.section.style import named, one_row_each
from civicflow.report.blocks import GREY, Block, Chart, Heading, Listing
from civicflow.report.drawing.marks import heat_map
from civicflow.report.rounding import decimals
from civicflow.words import counted, listed

FEWEST_MARKERS = 3
"""A factor with fewer salient loadings is not pinned down."""
HEYWOOD = 0.99
LEAST_KMO = 0.6


def factors_in_words(found: Factors) -> str:
    sentence = f"Parallel analysis finds {counted(found.suggested, 'factor')}"
    if not found.count:
        return f"{sentence}. None was fitted."
    subject = ", which" if found.count == found.suggested else f". The {found.count} fitted"
    account = "accounts" if found.count == 1 else "account"
    sentence += f"{subject} {account} for {sum(found.variance_shares):.0%} of the variance."
    return " ".join([sentence, *_cautions(found)])


def factors(result: RelateResult) -> Iterator[Block]:
    found = result.factors
    if len(result.columns) < 3:
        return
    yield Heading("Factors behind the answers")
    yield _scree(found)
    if not found.count:
        return
    loadings = pd.DataFrame(found.loadings, range(1, found.count + 1)).T
    yield _loadings(found, loadings)
    rows = []
    for number, column in loadings.items():
        salient = column[column.abs() >= SALIENT].sort_values(key=abs, ascending=False)
        row = {
            "Factor": number,
            "Variance (%)": decimals(100 * found.variance_shares[number - 1], 1),
            "Columns": "; ".join(f"{name}{' (reversed)' * (value < 0)}" for name, value in salient.items()),
        }
        others = pd.Series(found.correlations[number - 1], loadings.columns).drop(number)
        if found.rotation == "oblimin" and len(others):
            closest = others.abs().idxmax()
            row["Closest factor"] = f"{closest} ({others[closest]:.2f})"
        rows.append(row)
    adequacy = "" if found.kmo is None else f" The Kaiser-Meyer-Olkin measure is {found.kmo:.2f}."
    yield Listing(
        f"The columns with a loading of {SALIENT} or more, strongest first",
        pd.DataFrame(rows),
        f"The factors leave a typical correlation off by {found.residual:.3f}.{adequacy}",
    )


def _cautions(found: Factors) -> Iterator[str]:
    markers = (np.abs(list(found.loadings.values())) >= SALIENT).sum(axis=0)
    if thin := (np.flatnonzero(markers < FEWEST_MARKERS) + 1).tolist():
        which = f"Factor {thin[0]} rests" if len(thin) == 1 else f"Factors {listed(thin)} rest"
        yield f"{which} on fewer than {FEWEST_MARKERS} columns."
    if whole := [name for name, share in found.communalities.items() if share > HEYWOOD]:
        yield f"The fit explains all of {named(whole, 3)}, a sign of repeated columns or too many factors."
    if found.kmo is not None and found.kmo < LEAST_KMO:
        yield f"These correlations suit factors poorly (Kaiser-Meyer-Olkin {found.kmo:.2f})."
    if not found.converged:
        yield "The fit did not settle, so do not rely on the loadings."


def _scree(found: Factors) -> Chart:
    shown = min(max(2 * found.suggested, 12), len(found.eigenvalues))
    line = {"x": list(range(1, shown + 1)), "mode": "lines+markers"}
    grey = {"mode": "lines", "line": {"color": GREY, "dash": "dot"}}
    stand = f"{counted(found.suggested, 'factor')} {'stands' if found.suggested == 1 else 'stand'}"
    return Chart(
        f"{stand if found.suggested else 'No factor stands'} above chance",
        [
            line | {"y": np.round(found.eigenvalues[:shown], 3), "name": "These columns"},
            line | grey | {"y": np.round(found.chance[:shown], 3), "name": "Shuffled (95th percentile)"},
        ],
        "Factor",
        "Eigenvalue (columns' worth)",
        {"height": 340, "xaxis": {"dtick": 1 + shown // 25}, "yaxis": {"rangemode": "tozero"}},
        "Parallel analysis. A factor is a hidden trait that would explain why some columns go together.",
    )


def _loadings(found: Factors, loadings: pd.DataFrame) -> Chart:
    sizes = loadings.abs()
    keys = pd.DataFrame({"factor": sizes.idxmax(axis="columns"), "size": -sizes.max(axis="columns")})
    ordered = loadings.loc[keys.sort_values(["factor", "size"]).index].round(2)
    tied = int((keys["size"] <= -SALIENT).sum())
    names, numbers = list(ordered.index), [str(number) for number in ordered]
    trace = heat_map(ordered.to_numpy().tolist(), numbers, names, zmin=-1, zmax=1, hoverinfo="x+y+z", ygap=1)
    if found.count <= 16:
        trace |= {
            "text": ordered.map(lambda x: f"{x:.2f}" * (abs(x) >= SALIENT)).to_numpy(),
            "texttemplate": "%{text}",
        }
    rotated = (
        "unrotated" if found.rotation == "none" or found.count == 1 else f"after {found.rotation} rotation"
    )
    return Chart(
        f"{tied} of the {len(names)} columns load on a factor",
        [trace],
        "Factor",
        "",
        one_row_each(names) | {"xaxis": {"type": "category", "showgrid": False}},
        f"Loadings by minimum residuals, {rotated}. Blue columns rise with the factor, and orange ones fall.",
        least_width=min(180 + 40 * found.count, 800),
    )
