"""`civicflow cluster`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from civicflow.analysis.cluster.options import ClusterOptions, MapOptions
from civicflow.tables.options import ReadOptions


def cluster(
    file: Path,
    /,
    *,
    out: Path = Path("civicflow-out/cluster"),
    options: Annotated[ClusterOptions | None, Parameter(name="*", group="Clustering")] = None,
    map: Annotated[MapOptions | None, Parameter(name="*", group="The map")] = None,
    reading: Annotated[ReadOptions | None, Parameter(name="*", group="Reading the file")] = None,
) -> None:
    """Find groups of rows in a table, and say whether they are real.

    Parameters
    ----------
    file
        A CSV, Excel, JSON or Parquet file.
    out
        The folder for report.html, results.json and tables/cluster.csv.
    """
    from civicflow.analysis.cluster.run import cluster_cells
    from civicflow.analysis.cluster.section.map import map_section
    from civicflow.cli.table import analyse_file
    from civicflow.tables.read import read_file

    boundaries = read_file(map.boundaries, needed=[]) if map and map.boundaries else None

    def context(result: Any, rows: Any) -> dict[str, Any]:
        return {"rows": rows, "map": map and map_section(result, rows, map, boundaries)}

    chosen = options or ClusterOptions()
    title = f"Groups in {file.name}"
    analyse_file(
        "cluster", title, lambda table: cluster_cells(table, chosen), file, reading, out, chosen, context
    )
