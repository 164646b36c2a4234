"""Makes `classify` a step, and applies people's corrections and a language model's opinions afterwards."""

from dataclasses import replace

import pandas as pd

from civicflow.analysis.classify.answers import without_earlier_answers
from civicflow.analysis.classify.options import ClassifyOptions
from civicflow.analysis.classify.records import normalised
from civicflow.analysis.classify.result import ClassifyResult
from civicflow.analysis.classify.section import section
from civicflow.analysis.periods import are_periods
from civicflow.analysis.result import Analysis
from civicflow.errors import InputError
from civicflow.report.blocks import Section
from civicflow.tables.columns import fold
from civicflow.words import counted


class ClassifyStep(Analysis[ClassifyOptions, ClassifyResult]):
    result_type = ClassifyResult

    def settle(self, cells: pd.Series, doubt: str) -> None:
        """Let the text and the label stay text, and the time too if it holds periods."""
        name, options = fold(str(cells.name)), self.options
        is_time = name == fold(options.time or "") and are_periods(cells)
        if not is_time and name not in (fold(options.text), fold(options.label)):
            super().settle(cells, doubt)

    def analyse(self, rows: pd.DataFrame) -> ClassifyResult:
        from civicflow.analysis.classify.run import classify

        return classify(rows, self.options)

    @property
    def asks_model(self) -> bool:
        return self.options.llm or bool(self.options.corrections)

    def revise(self, result: ClassifyResult) -> ClassifyResult:
        labels, own, remarks = list(result.evaluation.labels), result.own_answers, []
        names = own.loc[own["basis"] != "given", "name"].dropna().unique()
        corrected = self.context.corrected_labels(names, self.options.corrections)
        # A stored correction can outlive its label. A wrong label in a sheet is a mistake, and is refused.
        known = set(map(normalised, labels))
        if not self.options.corrections and (
            lapsed := [x for x in corrected.values() if normalised(x) not in known]
        ):
            corrected = {name: label for name, label in corrected.items() if normalised(label) in known}
            remarks.append(
                f"Not applied: {counted(len(lapsed), 'correction')} to a label that no row has any more, "
                f"such as {lapsed[0]!r}. Review those names again."
            )
        result = result.revised(corrected)
        unsure = result.answers.loc[result.answers["basis"] == "none", "name"].dropna()
        if self.options.llm and len(unsure):
            opinions, asked = self.context.model_labels(unsure, labels, self.options.instructions)
            result = result.revised(corrected, opinions).remarked(*asked)
        return result.remarked(*remarks, *self.context.offer_review(result.review, result.corrections))

    def for_frame(self, result: ClassifyResult, frame: pd.DataFrame) -> ClassifyResult:
        """Put the answers beside the user's own DataFrame, whose columns must have distinct names."""
        headers = pd.Index([fold(str(name)) for name in frame.columns])
        if headers.has_duplicates:
            raise InputError(f"Two columns are named {frame.columns[headers.duplicated()][0]!r}. Rename one.")
        return replace(result, given=without_earlier_answers(frame).copy(deep=False))

    def describe(self, result: ClassifyResult) -> Section:
        return section(result)
