"""Puts what a classification found into sentences."""

from civicflow.analysis.classify.result import TOLERANCE, Accepted, ClassifyResult, Forward
from civicflow.report.rounding import percent
from civicflow.words import counted, listed

FEW_NAMES = 50
FEW_NAMES_OF_A_LABEL = 5


def trust(result: ClassifyResult) -> list[str]:
    """These sentences hold scores and counts alone."""
    return [*_scores(result), *_latest(result.forward), *_threshold(result), *_better_columns(result)]


def filled(result: ClassifyResult) -> str:
    counts, label, rows = result.counts, result.options.label, result.basis
    if not counts.blank_rows:
        return (
            f"Every row has its {label}, so there is nothing to fill in. The scores hold for names to come."
        )
    ways = {
        "lookup": "by looking up a name that is labelled elsewhere",
        "model": "by the model",
        "correction": "by corrections",
        "llm": "by a language model, unchecked",
    }
    done = {way: rows[basis] for basis, way in ways.items() if rows[basis]}
    filled = f": {listed(f'{count:,} {way}' for way, count in done.items())}" if done else ""
    return (
        f"{sum(done.values()):,} of the {counted(counts.blank_rows, 'row')} without {label} now have one"
        f"{filled}. Of their {counted(counts.blank_names, 'name')}, {counts.new_names:,} "
        f"({counted(counts.new_rows, 'row')}) were never seen with a label."
    )


def _scores(result: ClassifyResult) -> list[str]:
    scores, baseline = result.evaluation, result.evaluation.baseline
    interval = f"{percent(scores.low.name_accuracy)} to {percent(scores.high.name_accuracy)}"
    sentence = (
        f"On held-out names, the model ({result.model}) gets {percent(scores.name_accuracy)} of names right "
        f"(95% interval {interval}) and {percent(scores.row_accuracy)} of rows, with a macro-F1 of "
        f"{scores.macro_f1:.2f}. One label for all would get {percent(baseline.name_accuracy)} of names and "
        f"{percent(baseline.row_accuracy)} of rows."
    )
    if scores.low.name_accuracy <= baseline.name_accuracy:
        sentence += " So the model is not clearly better: more labels, or features, may help."
    if scores.row_split_accuracy < scores.row_accuracy + 0.01:
        return [sentence]
    claim = f"{scores.row_split_accuracy:.1%}"
    return [sentence, f"A split by row would have claimed {claim} of rows, because names repeat."]


def _latest(forward: Forward | None) -> list[str]:
    if not forward or not forward.periods:
        return []
    last = forward.periods[-1]
    sentence = (
        f"Learning only from earlier periods, lookup and model together get {percent(last.all.row_accuracy)} "
        f"of {last.period}'s rows right"
    )
    if not last.new or not last.new_baseline:
        return [f"{sentence}. None of its names was new."]
    model, constant = last.new.name_accuracy, last.new_baseline.name_accuracy
    return [
        f"{sentence}. Of its {counted(last.new_names, 'new name')} the model gets {percent(model)}, "
        f"{'less than' if model < constant else 'against'} the {percent(constant)} of one label for all."
    ]


def _threshold(result: ClassifyResult) -> list[str]:
    wanted, forward = f"precision of {result.options.precision * 100:g}%", result.forward
    if result.threshold is None:
        return [f"A {wanted} cannot be reached {_why_not(result)}"]
    rule = f"For a {wanted}, guesses are accepted from a confidence of {result.threshold:.2f}."
    if not forward or not forward.accepted:
        caution = " If the blanks come from a later period, name the time column: new names may be harder."
        held_out = f"{rule} Of held-out names, that rule {_did(result.evaluation.accepted)}."
        return [held_out + caution * bool(result.counts.new_rows)]
    sentences = [
        f"{rule} That was set forward in time: of the {counted(forward.new_names, 'name')} that later "
        f"periods brought, it {_did(forward.accepted)}."
    ]
    last = forward.periods[-1]
    if (check := last.forward_threshold) and check.precision is not None:
        short = check.precision < result.options.precision - TOLERANCE
        sentences.append(
            f"Of {last.period}'s new names, a threshold set that way on earlier periods alone {_did(check)}."
            + " So the next period may fall short too." * short
        )
    return sentences


def _why_not(result: ClassifyResult) -> str:
    where, remedy = "on new names", "Label more names, add features, or ask for a lower precision."
    if result.forward:
        names = counted(result.forward.new_names, "new name")
        where = f"on folds that run forward in time (the later labelled periods bring {names})"
        remedy = (
            "Label some of the latest names, or ask for a lower precision. Without the time column, "
            "shuffled folds set the threshold, and may flatter."
        )
    if not result.counts.new_rows:
        return f"{where}. No blank row has a new name, so no guess was needed."
    return f"{where}, so no guess is accepted. {remedy}"


def _did(accepted: Accepted) -> str:
    if accepted.precision is None:
        return "accepted none"
    return f"accepted {percent(accepted.coverage)} and got {percent(accepted.precision)} of those right"


def _better_columns(result: ClassifyResult) -> list[str]:
    used, best = [result.options.text, *result.features], result.evaluation.high.name_accuracy
    better = [name for name, found in result.associations.items() if found.alone > best and name not in used]
    if not better:
        return []
    return [f"Worth adding as features, since each alone does better than the model: {listed(better, 4)}."]


def to_review(result: ClassifyResult) -> list[str]:
    review, options, sentences = result.review, result.options, []
    if len(review):
        money = f", {review['amount'].sum():,.0f} of {options.amount}" if options.amount else ""
        size = f"{counted(len(review), 'name')} ({counted(review['rows'].sum(), 'row')}{money})"
        sentences.append(f"The review list has {size}.")
    if unused := result.unused_corrections:
        sentences.append(
            f"Not applied, as no blank row has the name: {counted(len(unused), 'correction')}, such as "
            f"{unused[0]!r:.80}."
        )
    if nameless := result.counts.nameless_rows:
        sentences.append(f"Left empty, with no {options.text} to go by: {counted(nameless, 'row')}.")
    if conflicts := result.conflicts:
        sentences.append(
            f"Given more than one label: {counted(len(conflicts), 'name')}, such as "
            f"{conflicts[0].name!r:.80}. Blank rows get the label that their name has most."
        )
    return sentences


def cautions(result: ClassifyResult) -> list[str]:
    if (names := result.counts.labelled_names) < FEW_NAMES:
        return [f"Only {names} names are labelled, so all these scores are rough."]
    labels = result.evaluation.labels
    if rare := [repr(label) for label in labels if labels[label].names < FEW_NAMES_OF_A_LABEL]:
        return [
            f"Fewer than {FEW_NAMES_OF_A_LABEL} names have the label {listed(rare, 4)}. "
            "The model will seldom find so rare a label."
        ]
    return []
