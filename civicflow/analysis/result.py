"""What every kind of analysis shares: its step, and the base of its result."""

from abc import abstractmethod
from dataclasses import replace
from importlib import import_module
from typing import Any, Protocol, TypeVar

import pandas as pd
import pyarrow as pa
from pydantic import TypeAdapter

from civicflow.analysis.columns import CODE_NAME
from civicflow.analysis.names import named_as, possible_names
from civicflow.errors import InputError
from civicflow.options import AnalysisOptions
from civicflow.report.blocks import Section
from civicflow.steps import Step, Summary, Table
from civicflow.tables.arrays import matches
from civicflow.tables.columns import BROKEN_LINE, fold, is_as_written, written_name
from civicflow.tables.dates import DATE
from civicflow.tables.numbers import NUMBER
from civicflow.tables.problems import local_times, misfit_sentences, misfits

__all__ = ["Analysis", "Displayed", "Table", "as_figures"]


class Result(Protocol):
    """What the result of any analysis offers."""

    @property
    def table(self) -> pd.DataFrame:
        """The table that other steps read, and that is written to `tables/NAME.csv`."""

    def figures(self) -> dict[str, Any]:
        """Return every figure that the report shows, for `results.json`."""


OptionsT = TypeVar("OptionsT", bound=AnalysisOptions)
ResultT = TypeVar("ResultT", bound=Result)


class Analysis(Step[OptionsT, ResultT]):
    """A step that looks for findings in a table whose types are settled. The command, the Python call, a
    task and a study all come through `run`.
    """

    def run(self) -> ResultT:
        rows = self.context.rows()
        for column, doubt in rows.attrs.get("doubts", {}).items():
            if self._names(column) or (not self.options.names_numbers and _could_be_measured(rows[column])):
                self.settle(rows[column], doubt)
        times = {
            name: local_times(rows, name) for name in rows if written_name(name) in rows and self._names(name)
        }
        rows = rows.assign(**times)[[name for name in rows if not is_as_written(name)]].reset_index(drop=True)
        rows.attrs = {}
        return self.analyse(rows)

    def settle(self, cells: pd.Series, doubt: str) -> None:
        """Refuse a needed column whose type is in doubt, unless this analysis can read its text."""
        raise InputError(doubt)

    def _names(self, column: str) -> bool:
        return fold(column) in map(fold, possible_names(self.options.named))

    def misfits(self) -> dict[str, int]:
        """Count the cells that did not fit their type, in the columns that this analysis may use."""
        rows = self.context.rows()
        return {
            name: count
            for name, count in misfits(rows).items()
            if name == BROKEN_LINE
            or self._names(name)
            or (not self.options.names_numbers and rows[name].dtype.kind in "if")
        }

    @abstractmethod
    def analyse(self, rows: pd.DataFrame) -> ResultT:
        """Run the method. Import it here, so that a run whose result is cached loads no numerical code."""

    @abstractmethod
    def describe(self, result: ResultT) -> Section:
        """Put the result into words and pictures."""

    def for_frame(self, result: ResultT, frame: pd.DataFrame) -> ResultT:
        """Line the result of a Python call up with the DataFrame that it was given."""
        return result

    def summary(self, result: ResultT) -> Summary:
        return Summary("analysed")

    def section(self, result: ResultT) -> Section:
        section = self.describe(result)
        if counts := self.misfits():
            told, public = misfit_sentences(counts), section.public
            public = public and replace(public, trust=[*public.trust, *told])
            figures = section.figures | {"misfits": counts}
            section = replace(section, trust=[*section.trust, *told], figures=figures, public=public)
        return replace(section, figures={"kind": _kind(result), **result.figures(), **section.figures})


class Displayed:
    """A result that shows its report in a notebook."""

    def _repr_html_(self) -> str:
        from civicflow.report.page import in_notebook

        section = import_module(f"civicflow.analysis.{_kind(self)}.section").section(self)
        return in_notebook(f"civicflow {_kind(self)}", section)


def as_figures(result: object, but: set[str]) -> dict[str, Any]:
    """Return a result's fields as plain JSON values, less those named."""
    figures: dict[str, Any] = TypeAdapter(type(result)).dump_python(result, mode="json", exclude=but)
    return figures


def _kind(result: object) -> str:
    """Return the kind of analysis that made a result, which is the name of its folder."""
    return type(result).__module__.split(".")[-2]


def _could_be_measured(cells: pd.Series) -> bool:
    """Say whether this column, once mended, could be a measurement. Dates and codes never are."""
    dates, numbers = (matches(pa.array(cells.astype("str")), form).sum() for form in (DATE, NUMBER))
    return bool(numbers >= dates) and not named_as(cells.name, CODE_NAME)
