"""The verbs that analyse one table. There is one for each kind of analysis, made from its options."""

import os
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from civicflow.cli.output import show
from civicflow.report.folder import claim
from civicflow.studies.kinds import Kind
from civicflow.tables.options import ReadOptions


def verb_for(kind: Kind) -> Callable[..., None]:
    """Make the verb that runs this kind of analysis on a file."""

    def verb(
        file: Path,
        /,
        *,
        out: Path = Path("civicflow-out", kind.name),
        options: Any = None,
        reading: Annotated[ReadOptions | None, Parameter(name="*", group="Reading the file")] = None,
    ) -> None:
        from civicflow.report.page import packed_plotly
        from civicflow.report.write import write_report
        from civicflow.studies.one_table import report_on

        options = options or kind.options.checked({}, f"civicflow {kind.name}")
        claim(out, [kind.name], [file])
        packed_plotly()
        # A file's folders say nothing to the report's readers, and much about its author.
        command = shlex.join(["civicflow", *map(_without_folders, sys.argv[1:])])
        report = report_on(file, reading or ReadOptions(), options, out, command)
        show({kind.name: report.entries[-1].section.sentences}, write_report(out, report))

    verb.__name__ = kind.name
    verb.__annotations__["options"] = Annotated[
        kind.options | None, Parameter(name="*", group="The analysis")
    ]
    verb.__doc__ = f"""{kind.options.__doc__}

    Parameters
    ----------
    file
        A CSV, Excel, PDF, JSON, XML, Parquet or zip file.
    out
        The folder for report.html, results.json and tables/{kind.name}.csv.
    """
    return verb


def _without_folders(word: str) -> str:
    option, equals, value = word.rpartition("=") if word.startswith("--") else ("", "", word)
    is_path = os.path.isabs(value) or os.path.exists(value)  # noqa: PTH110, PTH117 - these never raise.
    return f"{option}{equals}{Path(value).name or value}" if is_path else word
