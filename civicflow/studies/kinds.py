"""The registry of the kinds of step. A kind's code is imported when it is first used."""

from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from civicflow.options import StepOptions

if TYPE_CHECKING:
    from civicflow.steps import Step


@dataclass(frozen=True)
class Kind:
    """A kind of step, and where its options and its code are."""

    group: str
    """The table of the study file that holds such steps."""
    package: str
    """The folder whose options.py and step.py define these two classes."""
    options_name: str
    step_name: str
    at_once: bool = False
    """Whether it is also a verb and a Python call, for one table."""

    @property
    def name(self) -> str:
        """An analysis's `kind`, and its verb."""
        return self.package.rpartition(".")[2]

    @cached_property
    def options(self) -> type[StepOptions]:
        found: type[StepOptions] = resolve_name(f"civicflow.{self.package}.options:{self.options_name}")
        return found

    @cached_property
    def step(self) -> "type[Step[Any, Any]]":
        found: type[Step[Any, Any]] = resolve_name(f"civicflow.{self.package}.step:{self.step_name}")
        return found


KINDS = [
    Kind("sources", "scrapers", "BaseSource", "SourceStep"),
    Kind("translations", "translation", "Translation", "TranslationStep"),
    Kind("extractions", "translation.extraction", "Extraction", "ExtractionStep"),
    Kind("tables", "preparation", "Preparation", "PreparationStep"),
    Kind("analyses", "analysis.cluster", "ClusterOptions", "ClusterStep", at_once=True),
    Kind("analyses", "analysis.relate", "RelateOptions", "RelateStep", at_once=True),
    Kind("analyses", "analysis.classify", "ClassifyOptions", "ClassifyStep", at_once=True),
    Kind("analyses", "analysis.leads", "LeadsOptions", "LeadsStep", at_once=True),
    Kind("analyses", "analysis.compare", "CompareOptions", "CompareStep", at_once=True),
    Kind("analyses", "analysis.python", "PythonOptions", "PythonStep"),
    Kind("watches", "watches", "Watch", "WatchStep"),
]
VERBS = {
    "sources": "collect",
    "translations": "translate",
    "extractions": "extract",
    "tables": "prepare",
    "analyses": "analyse",
    "watches": "watch",
}
"""For each group, in the report's order, the name of the Prefect task that takes its steps."""
AT_ONCE = {kind.name: kind for kind in KINDS if kind.at_once}


def kind_of(options: StepOptions) -> Kind:
    """Return the kind of step that these options are for, without importing any other kind."""
    kinds = {kind.options_name: kind for kind in KINDS}
    return next(kinds[base.__name__] for base in type(options).__mro__ if base.__name__ in kinds)


def kind_in(package: str) -> Kind:
    return next(kind for kind in KINDS if kind.package == package)
