"""A translation as a step."""

import pandas as pd

from civicflow.errors import MissingColumn
from civicflow.report.blocks import Section
from civicflow.steps import Reuse, Skip, Step, Summary
from civicflow.storage.database import open_database
from civicflow.translation.columns import Job, Translated, translate
from civicflow.translation.options import Translation


class TranslationStep(Step[Translation, Translated]):
    result_type = Translated

    @property
    def reuse(self) -> Reuse:
        """Each answer is cached by itself, and a correction may have come in since."""
        return "never"

    def run(self) -> Translated:
        context = self.context
        job = Job(
            study=context.study,
            name=self.name,
            options=self.options,
            run=context.run,
            rows=context.rows(),
            files=context.files,
            dry_run=context.dry_run,
            refresh=context.refresh,
        )
        try:
            return translate(open_database(), job)
        except MissingColumn as absent:
            if not self.options.optional:
                raise
            raise Skip(f"{self.options.source} has no column {absent.column!r}.") from None

    @classmethod
    def table(cls, result: Translated) -> pd.DataFrame:
        return result.columns

    def summary(self, result: Translated) -> Summary:
        return Summary(result.notes[0], result.notes[1:])

    def section(self, result: Translated) -> Section:
        """The first note counts what a model labelled. The others may quote a value."""
        counts = result.notes[:1]
        public = Section(counts, [], cautions=counts)
        return Section(result.notes, [], figures=result.figures, cautions=counts, public=public)
