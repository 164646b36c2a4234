"""Builds a classification's section of the report."""

from typing import Any

import numpy as np
import pandas as pd

from civicflow.analysis.classify.result import Accepted, ClassifyResult, Forward, Scores
from civicflow.analysis.classify.section.findings import (
    better_columns,
    cautions,
    findings,
    large_rows,
    scores_in_words,
    to_review,
    trust,
)
from civicflow.analysis.classify.section.totals import BASES, totals
from civicflow.report.blocks import (
    COLOURS,
    GREY,
    INK,
    Block,
    Bullets,
    Chart,
    Heading,
    Listing,
    Paragraph,
    Section,
)
from civicflow.report.publication import LEAST_GROUP, TOO_FEW
from civicflow.words import percent

MOST_LABELS_DRAWN = 25
SHARES = {"tickformat": ".0%"}
GUIDE = {"mode": "lines", "line": {"color": GREY, "dash": "dot", "width": 1}, "hoverinfo": "skip"}


def section(result: ClassifyResult) -> Section:
    scores: list[Block] = [
        Heading("The scores"),
        Bullets(scores_in_words(result)),
        _scores(result),
        *_periods(result.forward),
        _precision(result),
        _reliability(result),
    ]
    columns: list[Block] = [
        Heading("What goes with the label"),
        *_importances(result),
        *_associations(result),
    ]
    labels = result.evaluation.labels
    blocks: list[Block] = [
        *totals(result),
        *scores,
        *_by_label(result, list(labels)),
        _candidates(result),
        *columns,
        _words(result),
        *_review(result),
    ]
    common = [label for label, found in labels.items() if found.rows >= LEAST_GROUP]
    public = Section(
        findings(result, public=True),
        [*totals(result, public=True), *scores, *_by_label(result, common), _candidates(result), *columns],
        trust=[*trust(result), *cautions(result, public=True), *result.public_notes],
    )
    return Section(
        findings(result),
        blocks,
        glance={BASES[basis]: rows for basis, rows in result.basis.items() if rows},
        trust=[
            *trust(result),
            *large_rows(result),
            *cautions(result),
            *to_review(result),
            *result.remarks,
            *better_columns(result),
            *result.notes,
        ],
        public=public if result.basis["given"] >= LEAST_GROUP else TOO_FEW,
    )


def _by_label(result: ClassifyResult, labels: list[str]) -> list[Block]:
    return [_confusion(result, labels), _labels(result, labels)] if labels else []


def _row(title: str, *scores: Scores) -> list[str]:
    """Format one score of each kind, or the two ends of a range."""
    forms = {"name_accuracy": ".1%", "row_accuracy": ".1%", "macro_f1": ".2f"}
    return [
        title,
        *(" to ".join(format(getattr(s, kind), form) for s in scores) for kind, form in forms.items()),
    ]


def _scores(result: ClassifyResult) -> Listing:
    scores = result.evaluation
    folds = [(fold.name_accuracy, fold.row_accuracy, fold.macro_f1) for fold in scores.folds]
    rows = [
        _row("The model, on held-out names", scores),
        _row("95% interval", scores.low, scores.high),
        _row(
            f"Range over the {len(folds)} folds",
            Scores(*np.min(folds, axis=0)),
            Scores(*np.max(folds, axis=0)),
        ),
        _row("Baseline: one label for all", scores.baseline),
        ["A split by row would claim", "", f"{scores.row_split_accuracy:.1%}", ""],
    ]
    return Listing(
        "Best guesses at names that the model never saw",
        pd.DataFrame(rows, columns=["", "By name", "By row", "Macro-F1"]),
        f"The {result.counts.labelled_names:,} labelled names are held out in folds, each with all its rows. "
        "For each fold, the model and its threshold are chosen on the other folds alone. By name, each name "
        "counts once. Macro-F1 counts each label once, so rare labels show in it.",
    )


def _periods(forward: Forward | None) -> list[Block]:
    def did(accepted: Accepted | None) -> str:
        if not accepted or accepted.precision is None:
            return "none accepted" if accepted else ""
        return f"{percent(accepted.precision)} right, {percent(accepted.coverage)} accepted"

    if not forward or not forward.periods:
        return []
    rows = [
        {
            "Period": period.period,
            "All rows right": f"{period.all.row_accuracy:.1%}",
            "New names": period.new_names,
            "New names right": f"{period.new.name_accuracy:.1%}" if period.new else "",
            "One label for all": f"{period.new_baseline.name_accuracy:.1%}" if period.new_baseline else "",
            "Threshold from shuffled folds": did(period.shuffled_threshold),
            "Threshold from forward folds": did(period.forward_threshold),
        }
        for period in forward.periods
    ]
    caption = "Each period is answered with a model and thresholds that come from the earlier periods alone."
    return [Listing("Forward in time", pd.DataFrame(rows), caption)]


def _trials(result: ClassifyResult) -> dict[str, Any]:
    """Return the sets of held-out guesses, each with a curve and its reliability."""
    forward = (
        {"New names of later periods": result.forward} if result.forward and result.forward.curve else {}
    )
    return {"Shuffled folds": result.evaluation, **forward}


def _precision(result: ClassifyResult) -> Chart:
    wanted = result.options.precision
    traces: list[dict[str, Any]] = [
        {
            "name": name,
            "mode": "lines" if len(trials.curve) > 1 else "markers",
            "x": [cut.coverage for cut in trials.curve],
            "y": [cut.precision for cut in trials.curve],
            "customdata": [cut.threshold for cut in trials.curve],
            "hovertemplate": "From %{customdata:.2f}: %{x:.0%} accepted, %{y:.1%} right<extra></extra>",
        }
        for name, trials in _trials(result).items()
    ]
    taken = (result.forward or result.evaluation).accepted
    title = f"No threshold can be relied on to get {wanted * 100:g}% of the accepted guesses right"
    if taken and result.threshold is not None:
        title = f"The threshold accepts {percent(taken.coverage)} of the held-out names"
        title += "" if taken.precision is None else f", and {percent(taken.precision)} of those are right"
        marker = {"color": INK, "size": 10}
        point = {"x": [taken.coverage], "y": [taken.precision]}
        traces.append({"name": "At the threshold", "mode": "markers", "marker": marker, **point})
    return Chart(
        title,
        [*traces, {"name": "Wanted", "x": [0, 1], "y": [wanted, wanted], **GUIDE}],
        "Names accepted, the most confident first",
        "Accepted names that are right",
        {"xaxis": SHARES, "yaxis": SHARES},
        "Precision against coverage. A lower threshold accepts more names, and more mistakes with them.",
        pd.DataFrame(
            [(name, *vars(cut).values()) for name, trials in _trials(result).items() for cut in trials.curve],
            columns=["Test", "Least confidence", "Share of names accepted", "Share of those that are right"],
        ),
    )


def _reliability(result: ClassifyResult) -> Chart:
    traces = [
        {
            "name": name,
            "mode": "lines+markers",
            "x": [band.confidence for band in trials.reliability],
            "y": [band.accuracy for band in trials.reliability],
            "customdata": (names := np.array([band.names for band in trials.reliability])),
            "marker": {"size": 4 + 18 * np.sqrt(names / names.max())},
            "hovertemplate": "%{customdata:.0f} names: %{x:.0%} promised, %{y:.0%} right<extra></extra>",
        }
        for name, trials in _trials(result).items()
    ]
    bands = [*_trials(result).values()][-1].reliability
    excess = np.average([b.confidence - b.accuracy for b in bands], weights=[b.names for b in bands])
    return Chart(
        "On the whole, confidence is close to what came true"
        if abs(excess) < 0.05
        else f"On the whole, confidence promises {'more' if excess > 0 else 'less'} than came true",
        [*traces, {"name": "Exact", "x": [0, 1], "y": [0, 1], **GUIDE}],
        "Confidence",
        "Guesses that are right",
        {"xaxis": SHARES, "yaxis": SHARES},
        "Below the dotted line, confidence promises too much. Larger points stand for more names."
        + " The later periods' line is the one that confidence is fitted to." * (len(traces) > 1),
        pd.DataFrame(
            [
                (name, *vars(b).values())
                for name, trials in _trials(result).items()
                for b in trials.reliability
            ],
            columns=["Test", "Names", "Confidence", "Share of guesses that are right"],
        ),
    )


def _confusion(result: ClassifyResult, wanted: list[str]) -> Chart:
    labels, names = np.array(list(result.evaluation.labels)), np.array(result.evaluation.confusion_by_name)
    shown = np.argsort(-names.sum(axis=1), kind="stable")
    shown = shown[np.isin(labels[shown], wanted)][:MOST_LABELS_DRAWN]
    shares = names / names.sum(axis=1, keepdims=True).clip(1e-9)
    cells = np.ix_(shown, shown)
    heatmap = {
        "type": "heatmap",
        "x": labels[shown],
        "y": labels[shown],
        "z": shares[cells],
        "text": [[f"{count:.0f}" if count > 0.5 else "" for count in row] for row in names[cells]],
        "texttemplate": "%{text}",
        "colorscale": [[0, "#ffffff"], [1, COLOURS[0]]],
        "zmin": 0,
        "zmax": 1,
        "colorbar": SHARES | {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{z:.0%} of %{y} is guessed as %{x}<extra></extra>",
    }
    axis = {"type": "category", "showgrid": False}
    mistakes = names[cells] * (1 - np.eye(len(shown)))
    given, guessed = labels[shown][list(np.unravel_index(mistakes.argmax(), mistakes.shape))]
    return Chart(
        f"The commonest mistake is to take {given} for {guessed}"
        if mistakes.any()
        else "These labels are never confused",
        [heatmap],
        "Guessed",
        "Given",
        {
            "xaxis": axis,
            "yaxis": {**axis, "autorange": "reversed"},
            "height": max(380, 220 + 28 * len(shown)),
        },
        "The confusion matrix. Numbers are held-out names; colour is their share of the given label. "
        "A name whose rows differ is shared among cells."
        + f" These are the {len(shown)} largest labels."
        * (len(shown) < len(labels)),
        pd.DataFrame(
            {
                "Given": np.repeat(labels[shown], len(shown)),
                "Guessed": np.tile(labels[shown], len(shown)),
                "Names": names[cells].ravel(),
                "Share of the given label": shares[cells].ravel().round(4),
            }
        ),
        least_width=min(300 + 34 * len(shown), 850),
    )


def _labels(result: ClassifyResult, wanted: list[str]) -> Listing:
    rows = []
    for label in wanted:
        found = result.evaluation.labels[label]
        shares = (found.recall, found.precision, found.accepted_precision)
        rows.append([label, found.names, found.rows, *("" if s is None else f"{s:.0%}" for s in shares)])
    headers = ["Label", "Names", "Rows", "Found (recall)", "Guesses right", "Accepted guesses right"]
    return Listing(
        "Each label",
        pd.DataFrame(rows, columns=headers).sort_values("Names", ascending=False, kind="stable"),
        "By name, on shuffled folds. The wanted precision is for all labels together: one may fall short.",
    )


def _candidates(result: ClassifyResult) -> Listing:
    rows = [_row(model + " (chosen)" * (model == result.model), s) for model, s in result.candidates.items()]
    return Listing(
        "The candidates",
        pd.DataFrame(rows, columns=["Model", "By name", "By row", "Macro-F1"]),
        "Of those about as good as the best by name, the one with the best mean of the three is chosen. "
        "These scores made that choice, so quote the first table's instead.",
    )


def _importances(result: ClassifyResult) -> list[Block]:
    if not result.features:
        return []
    losses = list(result.importances.values())
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [f"{column} ({result.features.get(column, 'text')})" for column in result.importances],
        "x": [100 * lost.loss for lost in losses],
        "error_x": {
            "array": [100 * (lost.high - lost.loss) for lost in losses],
            "arrayminus": [100 * (lost.loss - lost.low) for lost in losses],
            "color": "#57606a",
        },
    }
    chart = Chart(
        f"The model leans most on {max(result.importances, key=lambda name: result.importances[name].loss)}",
        [bars],
        "Accuracy lost when shuffled (points)",
        "Column",
        {"yaxis": {"type": "category", "autorange": "reversed"}, "height": 120 + 36 * len(losses)},
        "On held-out names; whiskers span the folds. Two columns that say the same both look unimportant.",
        pd.DataFrame(
            [
                (name, *(100 * part for part in vars(lost).values()))
                for name, lost in result.importances.items()
            ],
            columns=["Column", "Accuracy lost when shuffled (points)", "Least in a fold", "Most in a fold"],
        ),
    )
    return [chart]


def _associations(result: ClassifyResult) -> list[Block]:
    used = {result.options.text: "text", **result.features}
    rows = [
        [column, used.get(column, ""), f"{found.cramers_v:.2f}", f"{found.alone:.1%}"]
        for column, found in result.associations.items()
    ]
    listing = Listing(
        f"Each column's association with {result.options.label}",
        pd.DataFrame(rows, columns=["Column", "Used as", "Cramér's V", "Held-out names right"]),
        "Cramér's V runs from 0 to 1, over rows, corrected for chance. The last column gives each value (or "
        "a code's longest known prefix) its usual label. Well above the baseline of "
        f"{result.evaluation.baseline.name_accuracy:.1%}, it marks a good feature, unless that column was "
        "itself made from the label.",
    )
    return [listing]


def _words(result: ClassifyResult) -> Block:
    rows = [
        [label, ", ".join(f"{word.text} ({word.names} of {word.of})" for word in words)]
        for label, words in result.words.items()
        if words
    ]
    if not rows:
        return Paragraph("No word is typical of any label.")
    caption = "In brackets: the names with the word and this label, of all labelled names with the word."
    return Listing("The telling words of each label", pd.DataFrame(rows, columns=["Label", "Words"]), caption)


def _review(result: ClassifyResult) -> list[Block]:
    blocks: list[Block] = []
    if len(review := result.review):
        headers = {"amount": result.options.amount, "guess": "Best guess"}
        table = review.round({"confidence": 2}).astype({"amount": "float64"} if "amount" in review else {})
        blocks.append(
            Listing(
                "The review list",
                table.set_axis([headers.get(name, name.capitalize()) for name in table], axis=1),
                "Those that affect the most come first.",
                searchable=True,
            )
        )
    if result.conflicts:
        rows = [
            [found.name, ", ".join(f"{label} ({n:,})" for label, n in found.labels.items()), found.blank_rows]
            for found in result.conflicts
        ]
        table = pd.DataFrame(rows, columns=["Name", "Given labels (rows)", "Blank rows"])
        caption = "Blank rows get the first label if that is sure enough, and otherwise go to review."
        blocks.append(Listing("Names with conflicting labels", table, caption))
    return [Heading("For a person to check"), *blocks] if blocks else []
