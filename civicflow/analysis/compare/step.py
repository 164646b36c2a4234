"""Makes the comparison a step of a study."""

import pandas as pd

from civicflow.analysis.compare.options import CompareOptions
from civicflow.analysis.compare.result import CompareResult
from civicflow.analysis.periods import are_periods
from civicflow.analysis.result import Analysis
from civicflow.errors import InputError
from civicflow.report.blocks import Section
from civicflow.tables.columns import fold


class CompareStep(Analysis[CompareOptions, CompareResult]):
    result_type = CompareResult

    def settle(self, cells: pd.Series, doubt: str) -> None:
        """Accept a column of periods such as `Jan 2021`, which could not be read as dates."""
        is_measure = fold(str(cells.name)) in (fold(self.options.value or ""), fold(self.options.per or ""))
        if is_measure or not are_periods(cells):
            super().settle(cells, doubt)

    def analyse(self, rows: pd.DataFrame) -> CompareResult:
        from civicflow.analysis.compare.run import compare

        return compare(rows, self.options)

    def describe(self, result: CompareResult) -> Section:
        from civicflow.analysis.compare.section import section
        from civicflow.analysis.compare.section.map import find_areas

        areas, wanted = None, self.options.map
        if wanted and wanted.boundaries and (boundaries := self.context.table(wanted.boundaries)) is not None:
            try:
                areas = find_areas(result, wanted, boundaries)
            except InputError as error:
                self.context.leave_out(f"the map of {self.name}", error)
        return section(result, areas, self.options.groups_are, all_public=self.options.public)
