"""What translations and extractions do alike as steps, and a translation as a step."""

from typing import ClassVar, TypeVar

from civicflow.errors import MissingColumn
from civicflow.report.blocks import Block, Bullets, Section
from civicflow.report.wording import label
from civicflow.steps import Reuse, Skip, Step, Summary
from civicflow.storage.database import open_database
from civicflow.translation.answers import ModelRun
from civicflow.translation.job import ModelJob, ModelResult
from civicflow.translation.options import ColumnOptions, Translation
from civicflow.translation.translator import Translator
from civicflow.words import counted

ColumnOptionsT = TypeVar("ColumnOptionsT", bound=ColumnOptions)


class ModelStep(Step[ColumnOptionsT, ModelResult]):
    """A step in which a model works on one column."""

    result_type = ModelResult
    job: ClassVar[type[ModelJob]]

    @property
    def reuse(self) -> Reuse:
        """Never reuse a result: each answer is cached by itself, and a correction may have come since."""
        return "never"

    def run(self) -> ModelResult:
        context = self.context
        run = ModelRun(
            open_database(), context.study, self.name, context.run, context.dry_run, context.refresh
        )
        try:
            return self.job(run, self.options, context.rows(), context.files).complete()
        except MissingColumn as absent:
            if not self.options.optional:
                raise
            raise Skip(f"{self.options.source} has no column {absent.column!r}.") from None

    def summary(self, result: ModelResult) -> Summary:
        return Summary(result.notes[0], result.notes[1:])

    def section(self, result: ModelResult) -> Section:
        """Return the report's section. Only the first note, which quotes no record, is for publication."""
        counts, others = result.notes[:1], result.notes[1:]
        blocks: list[Block] = [*[Bullets(others)] * bool(others), *self.evidence(result)]
        cautions = self.cautions(result)
        public = Section(counts, [], cautions=cautions)
        return Section(counts, blocks, figures=result.figures, cautions=cautions, public=public)

    def cautions(self, result: ModelResult) -> list[str]:
        """Return what the findings must say of this step, in words that quote no record."""
        return result.notes[:1]

    def evidence(self, result: ModelResult) -> list[Block]:
        """Return what the working version of the report shows of the answers."""
        return []


class TranslationStep(ModelStep[Translation]):
    """The step of a `[translations.NAME]` table."""

    job = Translator

    def cautions(self, result: ModelResult) -> list[str]:
        column, left = self.options.column, result.figures["remaining_rows"]
        counts = result.notes[0].replace(f" of {column} ", f" of {label(column)} ", 1)
        verb = "untranslated" if self.options.to else "without a category"
        return [counts, *[f"The {label(column)} of {counted(left, 'row')} remains {verb}."] * bool(left)]
