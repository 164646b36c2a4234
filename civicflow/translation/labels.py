"""What a classification gets from outside: a study's stored corrections, and a language model's opinions."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from civicflow.analysis.classify.spelling import key
from civicflow.steps import Context
from civicflow.storage.database import open_database
from civicflow.translation.columns import HOW_TO_SET_A_MODEL, spending
from civicflow.translation.corrections import Corrections
from civicflow.translation.options import NO_CATEGORY, Translation
from civicflow.translation.translator import Job, Translator
from civicflow.words import counted


@dataclass(frozen=True)
class LabelCorrections(Corrections):
    """A translation's corrections, but they hold for a name in any case and spacing."""

    def id(self, value: str) -> str:
        return super().id(key(value))

    def of(self, names: Iterable[str]) -> dict[str, str]:
        """The corrected label of each of these names that has one."""
        kept = self.read()
        return {
            name: label
            for name in (names if kept else [])
            if (label := kept.get((self.id(name), "category")))
        }


def ask_for_labels(
    context: Context, step: str, run: int | str, names: pd.Series, labels: list[str], instructions: str
) -> tuple[dict[str, str], list[str]]:
    """The model's label for each name, and remarks. It is sent the names and the labels, and nothing else."""
    question = {"source": step, "column": "name", "categories": labels, "instructions": instructions}
    options, rows = Translation.checked(question, step), names.to_frame("name")
    translator = Translator(
        open_database(), Job(context.study, step, options, run, rows, refresh=context.refresh)
    )
    if translator.settings.configured and not context.dry_run and (values := translator.to_send()):
        translator.send(values)
    answers = {value.original: value.answer.get("category") for value in translator.values}
    opinions = {name: label for name, label in answers.items() if label and label != NO_CATEGORY}
    return opinions, _remarks(translator, len(opinions))


def _remarks(translator: Translator, labelled: int) -> list[str]:
    settings, remarks = translator.settings, []
    if models := sorted({value.model for value in translator.values if value.model}):
        remarks.append(
            f"{labelled:,} of {counted(len(translator.values), 'unsure name')} are model-labelled, by "
            f"{', '.join(models)}, with the basis llm. Their accuracy is not measured, so they stay on the "
            "review list."
        )
    if translator.budget.spent().requests:
        remarks.append(f"Asking used {spending(translator)}.")
    if failed := [value for value in translator.unfinished() if value.failure]:
        remarks.append(
            f"The language model could not do {counted(len(failed), 'name')}: {failed[0].failure}."
        )
    elif not settings.configured and translator.to_send():
        remarks.append(f"No language model is configured, so none was asked. {HOW_TO_SET_A_MODEL}")
    elif waiting := translator.to_send():
        remarks.append(
            f"Nothing was sent. A run would send to {settings.name} {translator.estimate(waiting)}."
        )
    return remarks
