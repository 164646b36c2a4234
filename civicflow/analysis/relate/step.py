"""Makes `relate` a step, which a study, the command and the Python call can run."""

import pandas as pd

from civicflow.analysis.relate.options import RelateOptions
from civicflow.analysis.relate.result import RelateResult
from civicflow.analysis.relate.section import section
from civicflow.analysis.result import Analysis
from civicflow.report.blocks import Section


class RelateStep(Analysis[RelateOptions, RelateResult]):
    result_type = RelateResult

    def analyse(self, rows: pd.DataFrame) -> RelateResult:
        from civicflow.analysis.relate.run import relate

        return relate(rows, self.options)

    def describe(self, result: RelateResult) -> Section:
        return section(result)
