"""The search for leads as a step."""

from dataclasses import replace

import pandas as pd

from civicflow.analysis.leads.options import LeadsOptions
from civicflow.analysis.leads.result import LeadsResult
from civicflow.analysis.leads.section import section
from civicflow.analysis.result import Analysis
from civicflow.report.blocks import Section


class LeadsStep(Analysis[LeadsOptions, LeadsResult]):
    result_type = LeadsResult

    def analyse(self, rows: pd.DataFrame) -> LeadsResult:
        from civicflow.analysis.leads.run import leads

        return leads(rows, self.options)

    def describe(self, result: LeadsResult) -> Section:
        cited = self.context.cite([row - 1 for row in result.listed_rows])
        pages = {row + 1: page for row, page in cited.items()}
        described = section(replace(result, pages=pages))
        return replace(described, figures=described.figures | {"pages": pages})
