"""One analysis of one table, at once: the Python calls and the verbs. There is no run and no Prefect."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from civicflow.analysis.result import Analysis
from civicflow.errors import InputError
from civicflow.options import AnalysisOptions
from civicflow.report.blocks import Section
from civicflow.report.contents import Entry, Report
from civicflow.report.wording import worded
from civicflow.steps import Context
from civicflow.studies.kinds import AT_ONCE, kind_of
from civicflow.tables.cells import typed
from civicflow.tables.columns import find_columns
from civicflow.tables.doubts import with_reading
from civicflow.tables.options import CellOptions, ReadOptions
from civicflow.tables.problems import list_problems
from civicflow.tables.read import read_file
from civicflow.words import counted


@dataclass
class OneTable(Context):
    """Where a study would name another step, these options name a file."""

    name: str
    given: pd.DataFrame
    out: Path | None = None

    def rows(self) -> pd.DataFrame:
        return self.given

    def table(self, name: str, *, as_written: bool = False) -> pd.DataFrame:
        return read_file(name, needed=[])

    def corrected_labels(self, names: Iterable[str], sheet: Path | None) -> dict[str, str]:
        if not sheet:
            return {}
        from civicflow.translation.labels import read_corrections

        return read_corrections(sheet)

    def model_labels(
        self, names: pd.Series, labels: list[str], instructions: str
    ) -> tuple[dict[str, str], list[str]]:
        """Only this opens the database, which keeps the cap and every answer that has been paid for."""
        from civicflow.storage.database import open_database
        from civicflow.translation.answers import ModelRun
        from civicflow.translation.labels import ask_for_labels

        return ask_for_labels(ModelRun(open_database(), "", self.name), names, labels, instructions)

    def offer_review(self, review: pd.DataFrame, corrected: Mapping[str, str]) -> list[str]:
        if not self.out:
            return []
        from civicflow.translation.labels import offer_sheet

        return offer_sheet(review, corrected, self.out / "review.xlsx")


@cache
def python_call(name: str) -> Callable[..., Any]:
    """The function `civicflow.NAME`."""
    model = AT_ONCE[name].options

    def call(table: pd.DataFrame, /, **keywords: Any) -> Any:
        reading = {key: keywords.pop(key) for key in CellOptions.model_fields if key in keywords}
        options = model.checked(keywords)
        step = _step(options, OneTable(name, settled(table, CellOptions.checked(reading))))
        return step.for_frame(step.revise(step.run()), table)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = (
        f"{model.__doc__}\n\nThe keywords are the options of `civicflow {name}`: "
        f"{', '.join([*model.model_fields, *CellOptions.model_fields])}."
    )
    return call


def settled(table: pd.DataFrame, reading: CellOptions) -> pd.DataFrame:
    """Settle a DataFrame's types. An index that names or dates the rows becomes the first columns."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Give a pandas DataFrame to analyse, not {type(table).__name__}.")
    index = table.index
    names_rows = None not in index.names or index.inferred_type in ("string", "datetime64")
    is_column = any((name or "index") in table for name in index.names)
    table = table.reset_index(drop=is_column or not names_rows)
    table = typed(table, reading, infer=True, needed=[])
    find_columns(table.columns, reading.types)
    return with_reading(table, reading)


def report_on(file: Path, reading: ReadOptions, options: AnalysisOptions, out: Path, command: str) -> Report:
    """Analyse a file, for a verb. The last entry is the analysis's."""
    name, table = kind_of(options).name, with_reading(read_file(file, reading, needed=[]), reading)
    step = _step(options, OneTable(name, table, out))
    result = step.revise(step.run())
    checksum, notes = sha256(file.expanduser().read_bytes()).hexdigest(), table.attrs.get("notes", [])
    size = f"{counted(len(table), 'row')} and {counted(table.shape[1], 'column')}."
    section = Section.of_source(size, {"SHA-256": checksum}, notes)
    figures = {"rows": len(table), "checksum": checksum, "notes": notes}
    source = Entry("sources", file.name, replace(section, figures=figures))
    problems = list_problems(table, table.attrs.get("doubts", {}), reading)
    with worded({}, options.rows_are):
        section = replace(step.section(result), problems=problems)
    analysis = Entry("analyses", name, section, step.written(result)).resting_on([source], [options])
    return Report(options.title.format(file=file.name), [source, analysis], command)


def _step(options: Any, context: OneTable) -> Analysis[Any, Any]:
    step = kind_of(options).step(context.name, options, context)
    assert isinstance(step, Analysis)
    return step
