"""Makes the search for leads a step of a study."""

from dataclasses import replace

import pandas as pd

from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.result import LeadsResult
from civicflow.analysis.leads.section import section
from civicflow.analysis.periods import are_periods
from civicflow.analysis.result import Analysis
from civicflow.report.blocks import Section
from civicflow.tables.columns import fold


class LeadsStep(Analysis[LeadsOptions, LeadsResult]):
    result_type = LeadsResult

    def settle(self, cells: pd.Series, doubt: str) -> None:
        """Refuse a doubted column only if the user named it. `analyse` deals with the others."""
        is_period = fold(str(cells.name)) == fold(self.options.period or "") and are_periods(cells)
        if self._names(str(cells.name)) and not is_period:
            super().settle(cells, doubt)

    def analyse(self, rows: pd.DataFrame) -> LeadsResult:
        from civicflow.analysis.leads.run import leads

        known = self.context.rows().attrs
        return leads(rows, self.options, known.get("doubts", {}), known.get("reading", {}))

    def describe(self, result: LeadsResult) -> Section:
        rows = [row - 1 for row in result.listed_rows]
        pages, commands = (
            {row + 1: text for row, text in found.items()}
            for found in (self.context.cite(rows), self.context.trace_commands(rows))
        )
        return replace(section(replace(result, pages=pages), commands), figures={"pages": pages})
