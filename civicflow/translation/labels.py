"""What a classification gets from outside: people's corrections, and a language model's opinions.

On its review sheet the column `category` starts empty, beside the guess, so that confirming a guess is as
much a correction as changing it.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from civicflow.analysis.classify.records import normalised
from civicflow.errors import InputError
from civicflow.review import ReviewSheet, one_of
from civicflow.tables.write import write_table
from civicflow.translation.answers import ModelRun
from civicflow.translation.options import NO_CATEGORY, Translation
from civicflow.translation.translator import Translator
from civicflow.words import counted

COLUMNS = ["original", "guess", "category", "rows", "amount", "confidence", "reason"]


def label_sheet(study: str = "", step: str = "", labels: Sequence[str] = ()) -> ReviewSheet:
    """Return the review sheet of a classification. A correction holds in any case and spacing."""
    return ReviewSheet(study, step, {"category": one_of(labels) if labels else str}, key=normalised)


def stored_labels(db: sa.Engine, study: str, step: str, names: Iterable[str]) -> dict[str, str]:
    """Return the imported correction of each of these names that has one."""
    return {
        name: fields["category"] for name, fields in label_sheet(study, step).decisions(db, names).items()
    }


def label_rows(review: pd.DataFrame, corrections: Mapping[str, str]) -> pd.DataFrame:
    """Return the names to review, and then those that are corrected already."""
    done = pd.DataFrame({"name": list(corrections), "category": list(corrections.values())}, dtype="str")
    waiting = review[~review["name"].map(normalised).isin(done["name"].map(normalised))]
    rows = pd.concat([waiting.astype({"rows": "Int64"}), done.assign(reason="corrected")], ignore_index=True)
    return rows.rename(columns={"name": "original"}).filter(COLUMNS)


def read_corrections(path: Path) -> dict[str, str]:
    """Return the label of each name that has one in the command's sheet."""
    if not (filled := label_sheet().filled(path)):
        raise InputError(f"{path.name} has no corrections. Write the right labels in its column category.")
    return {cell.original: cell.text for cell in filled}


def offer_sheet(review: pd.DataFrame, corrections: Mapping[str, str], path: Path) -> list[str]:
    """Write the command's sheet, unless that would lose someone's work, and say what to do with it."""
    place = f"{path.name} in the output folder"
    if path.exists() and (work := _work_in(path, corrections)):
        return [f"{place} was left as it is. {work}"]
    if len(review) or path.exists():
        write_table(label_rows(review, corrections), path)
    return [f"Fill in the column category of {place}, and name it with --corrections."] * bool(len(review))


def _work_in(path: Path, applied: Mapping[str, str]) -> str:
    """Say what an earlier sheet holds that a new one would not."""
    try:
        columns, filled = label_sheet().read(path).columns, label_sheet().filled(path)
    except InputError as error:
        return str(error)
    kept = {normalised(name): normalised(label) for name, label in applied.items()}
    if unused := sum(kept.get(normalised(cell.original)) != normalised(cell.text) for cell in filled):
        return f"It has {counted(unused, 'correction')} that this run lacks: name it with --corrections."
    if own := [column for column in columns if column not in COLUMNS]:
        return f"It has a column of your own, {own[0]!r}: move it elsewhere to get a new one."
    return ""


def ask_for_labels(
    run: ModelRun, names: pd.Series, labels: list[str], instructions: str
) -> tuple[dict[str, str], list[str]]:
    """Return the model's label for each name, and remarks. Only names and labels are sent."""
    question = {"source": run.step, "column": "name", "categories": labels, "instructions": instructions}
    translator = Translator(run, Translation.checked(question, run.step), names.to_frame("name"))
    figures = translator.complete().figures
    answers = {value.original: value.answer.get("category") for value in translator.values}
    opinions = {name: label for name, label in answers.items() if label and label != NO_CATEGORY}
    remarks = [
        f"{len(opinions):,} of {counted(len(answers), 'unsure name')} are {translator.by_whom()}, "
        "with the basis llm. Their accuracy is not measured, so they stay on the review list."
    ] * bool(figures["models"])
    left = f"{counted(figures['remaining'], 'unsure name')} got no second opinion"
    return opinions, remarks + translator.remarks(
        left, [(f["value"], f["reason"]) for f in figures["failed"]]
    )
