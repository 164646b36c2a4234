"""What a classification gets from outside: a study's stored corrections, and a language model's opinions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from civicflow.analysis.classify.options import SecondOpinion
from civicflow.analysis.classify.result import ClassifyResult
from civicflow.analysis.classify.spelling import key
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


@dataclass(frozen=True)
class Reviewer:
    """Revises the result of one analysis of a study, or of one command."""

    db: sa.Engine
    study: str
    name: str
    run: int | str
    """Whose cap the requests count against."""
    options: SecondOpinion
    dry_run: bool = False
    refresh: bool = False

    def revise(self, result: ClassifyResult) -> ClassifyResult:
        """Apply the stored corrections, and ask about the rest. It is done afresh in every run."""
        labels = {key(label) for label in result.evaluation.labels}
        names = result.own_answers.loc[result.own_answers["basis"] != "given", "name"].dropna().unique()
        stored = LabelCorrections(self.db, self.study, self.name, ["category"]).of(names)
        result = self.ask(result, {name: label for name, label in stored.items() if key(label) in labels})
        if lapsed := [label for label in stored.values() if key(label) not in labels]:
            result = result.remarked(
                f"Not applied: {counted(len(lapsed), 'correction')} to a label that no row has any more, "
                f"such as {lapsed[0]!r}. Review those names again."
            )
        if len(result.review):
            result = result.remarked("`civicflow labels review STUDY` writes the list as a sheet to fill in.")
        return result

    def ask(self, result: ClassifyResult, corrections: Mapping[str, str]) -> ClassifyResult:
        """Apply these corrections. The model is sent the names that are still unsure, and the labels."""
        result = result.revised(corrections)
        names = result.answers.loc[result.answers["basis"] == "none", "name"].dropna()
        if not self.options.llm or names.empty:
            return result
        question = {"source": self.name, "column": "name", "categories": list(result.evaluation.labels)}
        options = Translation.checked(question | {"instructions": self.options.instructions}, self.name)
        job = Job(self.study, self.name, options, self.run, names.to_frame(), refresh=self.refresh)
        translator = Translator(self.db, job)
        if translator.settings.configured and not self.dry_run and (values := translator.to_send()):
            translator.send(values)
        answers = {value.original: value.answer.get("category") for value in translator.values}
        opinions = {name: label for name, label in answers.items() if label and label != NO_CATEGORY}
        return result.revised(corrections, opinions).remarked(*_remarks(translator, len(opinions)))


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
