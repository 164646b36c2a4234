"""The cluster analysis as a step."""

from dataclasses import replace

import pandas as pd

from civicflow.analysis.cluster.options import ClusterOptions
from civicflow.analysis.cluster.result import ClusterResult
from civicflow.analysis.cluster.section import section
from civicflow.analysis.cluster.section.map import map_section
from civicflow.analysis.result import Analysis
from civicflow.errors import InputError
from civicflow.report.blocks import Section


class ClusterStep(Analysis[ClusterOptions, ClusterResult]):
    """Finds groups of rows, and keeps their numbers from one run to the next."""

    result_type = ClusterResult

    def analyse(self, rows: pd.DataFrame) -> ClusterResult:
        from civicflow.analysis.cluster.run import cluster

        return cluster(rows, self.options)

    def revise(self, result: ClusterResult) -> ClusterResult:
        earlier = self.context.earlier_table()
        return result if earlier is None or "cluster" not in earlier else result.matched_to(earlier)

    def for_frame(self, result: ClusterResult, frame: pd.DataFrame) -> ClusterResult:
        return replace(
            result, table=result.table.set_axis(frame.index.set_names([None] * frame.index.nlevels))
        )

    def describe(self, result: ClusterResult) -> Section:
        rows, wanted, drawn = self.context.rows(), self.options.map, None
        if wanted:
            boundaries = self.context.table(wanted.boundaries) if wanted.boundaries else None
            try:
                drawn = map_section(result, rows, wanted, boundaries)
            except InputError as error:
                self.context.leave_out(f"the map of {self.name}", error)
        return section(result, rows, drawn)
