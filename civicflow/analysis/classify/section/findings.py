"""Puts what a classification found into sentences. Those that open the report need no statistics."""

from collections.abc import Iterator

import pandas as pd

from civicflow.analysis.classify.result import TOLERANCE, Accepted, ClassifyResult, Forward
from civicflow.report.publication import LEAST_GROUP, rests_on_few
from civicflow.report.wording import label, rows_are
from civicflow.words import counted, listed, percent

FEW_NAMES = 50
FEW_NAMES_OF_A_LABEL = 5
FEW_ROWS = 30
NUMBERS = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
WAYS = {
    "lookup": "from other rows with the same {text}",
    "model": "guessed by a model",
    "correction": "corrected by a person",
    "llm": "from a language model, unchecked",
}


def findings(result: ClassifyResult, *, public: bool = False) -> list[str]:
    """Say what was filled and what was not, in a sentence each. The counts add up to the blank rows."""
    periods, largest = list(_whole_periods(result, public)), list(_largest(result, public))
    unfilled = list(_unfilled(result, public, periods))
    return [_filled(result), *(periods or unfilled), *largest, *(unfilled if periods else [])]


def _filled(result: ClassifyResult) -> str:
    options, blank, rows = result.options, result.counts.blank_rows, result.basis
    if not blank:
        return f"Every row has its {label(options.label)}, so there is nothing to fill in."
    done = [
        f"{rows[basis]:,} {way.format(text=label(options.text))}"
        for basis, way in WAYS.items()
        if rows[basis]
    ]
    filled = f"{blank - rows['none']:,}" if rows["none"] else "All"
    return (
        f"{filled} of the {rows_are(blank)} without {label(options.label)} now have one"
        f"{': ' * bool(done)}{listed(done)}."
    )


def _unfilled(result: ClassifyResult, public: bool, said: list[str]) -> Iterator[str]:
    if not (left := result.basis["none"]):
        return
    text, nameless = label(result.options.text), result.counts.nameless_rows
    reasons = {"too unsure to fill": left - nameless, f"with no {text} to go by": nameless}
    parts = [f"{count:,} {reason}" for reason, count in reasons.items() if count]
    money = _of_the_money(result, result.answers["basis"] == "none", public)
    money = "" if any(f", {money}." in sentence for sentence in said) else money
    yield (
        f"Not filled: {rows_are(left)}{f', {money}' * bool(money)}"
        f" ({listed(parts) if len(parts) > 1 else parts[0].partition(' ')[2]})."
    )


def _whole_periods(result: ClassifyResult, public: bool) -> Iterator[str]:
    answers = result.answers
    empty = (answers["basis"] == "none").groupby(answers["period"], observed=True).all()
    if not empty.any():
        return
    names, count = list(empty.index[empty]), int(empty.sum())
    is_run = count > 2 and empty.iloc[empty.argmax() :].head(count).all()
    unit = "year" if all(len(name) == 4 for name in names) else "period"
    whole = f"{NUMBERS[count] if count < len(NUMBERS) else count} whole {unit}{'s' * (count > 1)}"
    money = _of_the_money(result, answers["period"].isin(names), public)
    yield (
        f"{f'{names[0]} to {names[-1]}' if is_run else listed(names)} {'are' if count > 1 else 'is'} not "
        f"filled: {whole}{f', {money}' * bool(money)}."
    )


def _largest(result: ClassifyResult, public: bool) -> Iterator[str]:
    answers, options = result.answers, result.options
    placed = answers[answers["basis"] != "none"]
    sizes = placed.groupby("label")["amount"].agg("sum" if options.amount else "size").nlargest(2)
    whole = placed["amount"].sum() if options.amount else len(placed)
    rows = {name: placed.loc[placed["label"] == name, "amount"] for name in sizes.index}
    if not 0 < sizes.min() <= sizes.sum() <= whole * (1 + 1e-9) or (
        public and any(map(is_private, rows.values()))
    ):
        return
    what = (
        f"the {label(options.amount)} that has a label"
        if options.amount
        else f"the {rows_are()} that have a label"
    )
    shares = listed(f"{name} has {percent(size / whole)}" for name, size in sizes.items())
    yield f"Of {what}, given or filled in, {shares}."


def is_private(amounts: pd.Series) -> bool:
    """Say whether a total of these rows would tell too much about some of them to be published."""
    return len(amounts) < LEAST_GROUP or rests_on_few(amounts)


def large_rows(result: ClassifyResult) -> list[str]:
    """Name the largest totals, by label or by label and period, of which a single row is over half."""
    placed = result.answers[result.answers["basis"] != "none"]
    sizes, found = placed["amount"].abs(), dict[int, str]()
    for keys in (["label"], ["label", "period"]):
        parts = sizes.groupby([placed[key] for key in keys], observed=True)
        largest = placed.loc[parts.idxmax()[parts.max() > parts.sum() / 2]]
        for row, name, total in zip(
            largest.index, largest["name"].fillna("no name"), largest[keys].to_numpy(), strict=True
        ):
            found.setdefault(row, f"{' in '.join(total)} ({name!r:.60})")
    totals = listed((found[row] for row in sizes[list(found)].sort_values(ascending=False).index), 3)
    return [
        f"A single row is over half of the total for {totals}. Check such rows before you quote their totals."
    ] * bool(found)


def _of_the_money(result: ClassifyResult, rows: pd.Series, public: bool) -> str:
    """Give these rows' share of the money. Credits count by their size, so that they offset nothing."""
    amounts = result.answers["amount"].abs()
    if not amounts.any():
        return ""
    if public and is_private(amounts[rows]):
        return "with some of the money"
    return f"{percent(amounts[rows].sum() / amounts.sum())} of the money"


def trust(result: ClassifyResult) -> list[str]:
    """Say how often lookups and guesses were right. The sentences name nothing, so they may be published."""
    return [*_lookups(result), *_guesses(result)]


def _lookups(result: ClassifyResult) -> Iterator[str]:
    lookups, counts, text = result.lookups, result.counts, label(result.options.text)
    if not (known := counts.blank_rows - counts.new_rows - counts.nameless_rows):
        return
    if lookups.accuracy is None:
        yield (
            f"Copying a label from a row with the same {text} could not be tested, since none is labelled "
            "twice. It supposes that a name keeps its label."
        )
        return
    rows = f"{counted(lookups.rows, 'row')}{' of later periods' * lookups.forward}"
    sentence = (
        f"Copying a label from rows with the same {text} was right {percent(lookups.accuracy)} of the time, "
        f"in a test on {rows} whose labels were hidden" + ", which is few" * (lookups.rows < FEW_ROWS) + "."
    )
    if result.own_answers["basis"].eq("lookup").sum() == known or (
        lookups.accepted_accuracy and percent(lookups.accepted_accuracy) == percent(lookups.accuracy)
    ):
        yield sentence
    elif lookups.accepted_accuracy is None:
        yield f"{sentence} So only the surest copies, if any, are used."
    else:
        surest = percent(lookups.accepted_accuracy)
        yield f"{sentence} Only the surest copies are used, and those were right {surest} of the time."


def _guesses(result: ClassifyResult) -> Iterator[str]:
    wanted, forward, scores = f"{result.options.precision * 100:g}%", result.forward, result.evaluation
    tested = (forward and forward.accepted) or scores.accepted
    if result.counts.blank_rows and not result.counts.new_rows:
        yield "No blank row has a new name, so the model was not needed."
        return
    if result.threshold is None:
        yield f"Getting {wanted} of the model's guesses right is out of reach {_why_not(result)}"
    elif tested.precision is None:
        yield "In a test on new names the model was sure of none, so its guesses are untested."
    else:
        names = (
            "the new names of later periods" if forward and forward.accepted else "names that it had not seen"
        )
        yield (
            f"The model's guess is used only where it is sure. In a test on {names}, it was sure of "
            f"{percent(tested.coverage)}, and right about {percent(tested.precision)} of those."
            + " If the blanks come from a later period, name the time column: new names may be harder."
            * bool(result.counts.new_rows and not forward)
        )
        check = forward.periods[-1].forward_threshold if forward and forward.periods else None
        if forward and check and (check.precision or 1) < result.options.precision - TOLERANCE:
            latest = forward.periods[-1].period
            yield f"Of {latest}'s new names, that rule {_did(check)}. The next period may fall short too."
    if scores.low.name_accuracy <= scores.baseline.name_accuracy:
        yield "The model is not clearly better than one label for all. More labels, or features, may help."


def scores_in_words(result: ClassifyResult) -> list[str]:
    """State the scores and thresholds, for a reader who knows the methods."""
    return [*_scores(result), *_latest(result.forward), *_thresholds(result)]


def _scores(result: ClassifyResult) -> list[str]:
    scores, baseline = result.evaluation, result.evaluation.baseline
    interval = f"{percent(scores.low.name_accuracy)} to {percent(scores.high.name_accuracy)}"
    sentence = (
        f"On held-out names, the model ({result.model}) gets {percent(scores.name_accuracy)} of names right "
        f"(95% interval {interval}) and {percent(scores.row_accuracy)} of rows, with a macro-F1 of "
        f"{scores.macro_f1:.2f}. One label for all would get {percent(baseline.name_accuracy)} of names and "
        f"{percent(baseline.row_accuracy)} of rows."
    )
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


def _thresholds(result: ClassifyResult) -> Iterator[str]:
    forward, lookups = result.forward, result.lookups
    if result.threshold is not None:
        rule = (
            f"For a precision of {result.options.precision * 100:g}%, guesses are accepted from a confidence "
            f"of {result.threshold:.2f}."
        )
        if forward and forward.accepted:
            names = counted(forward.new_names, "name")
            yield f"{rule} Of the {names} that later periods brought, that rule {_did(forward.accepted)}."
            if (check := forward.periods[-1].forward_threshold) and check.precision is not None:
                period = forward.periods[-1].period
                yield f"Of {period}'s new names, a threshold set on earlier periods alone {_did(check)}."
        else:
            yield f"{rule} Of held-out names, that rule {_did(result.evaluation.accepted)}."
    if lookups.threshold is not None and lookups.accepted_accuracy is not None:
        yield (
            f"Lookups are accepted from a confidence of {lookups.threshold:.2f}. Of {lookups.rows:,} "
            f"held-out rows with a known name, that accepted {lookups.accepted_rows:,} and got "
            f"{percent(lookups.accepted_accuracy)} right."
        )


def _why_not(result: ClassifyResult) -> str:
    where, remedy = "on new names", "Label more names, add features, or ask for a lower precision."
    if result.forward:
        names = counted(result.forward.new_names, "new name")
        where = f"in a test on later periods, which bring {names}"
        remedy = (
            "Label some of the latest names, or ask for a lower precision. Without the time column, "
            "the test is easier, and may flatter."
        )
    return f"{where}, so no guess is accepted. {remedy}"


def _did(accepted: Accepted) -> str:
    if accepted.precision is None:
        return "accepted none"
    return f"accepted {percent(accepted.coverage)} and got {percent(accepted.precision)} of those right"


def better_columns(result: ClassifyResult) -> list[str]:
    """Suggest the unused columns that alone tell the label better than the model does."""
    used, best = [result.options.text, *result.features], result.evaluation.high.name_accuracy
    better = [name for name, found in result.associations.items() if found.alone > best and name not in used]
    if not better:
        return []
    return [f"Worth adding as features, since each alone does better than the model: {listed(better, 4)}."]


def to_review(result: ClassifyResult) -> list[str]:
    """Say what waits for a person: the review list, unused corrections and conflicting labels."""
    review, sentences = result.review, []
    if unused := result.unused_corrections:
        sentences.append(
            f"Not applied, as no blank row has the name: {counted(len(unused), 'correction')}, such as "
            f"{unused[0]!r:.80}."
        )
    if conflicts := result.conflicts:
        sentences.append(
            f"Given more than one label: {counted(len(conflicts), 'name')}, such as "
            f"{conflicts[0].name!r:.80}."
        )
    if len(review):
        size = f"{counted(len(review), 'name')} ({counted(review['rows'].sum(), 'row')})"
        sentences.append(f"The review list has {size} for a person to check, the largest first.")
    return sentences


def cautions(result: ClassifyResult, *, public: bool = False) -> list[str]:
    """Warn of too few labelled names, in all or for some label."""
    if (names := result.counts.labelled_names) < FEW_NAMES:
        return [f"Only {names} names are labelled, so all these scores are rough."]
    labels = result.evaluation.labels
    if rare := [repr(name) for name in labels if labels[name].names < FEW_NAMES_OF_A_LABEL]:
        which = counted(len(rare), "label") if public else f"the label {listed(rare, 4)}"
        return [
            f"Fewer than {FEW_NAMES_OF_A_LABEL} names have {'each of ' * (public and len(rare) > 1)}{which}. "
            "The model will seldom find so rare a label."
        ]
    return []
