"""What a run has to report."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from civicflow.options import StepOptions
from civicflow.report.blocks import Section
from civicflow.tables.doubts import columns_noted

GROUPS = ("sources", "translations", "tables", "analyses")
"""The parts that `results.json` always has."""


@dataclass(frozen=True)
class Entry:
    """One finished step in the output."""

    group: str
    """Its table in the study file, such as sources."""
    name: str
    section: Section
    table: pd.DataFrame | None = None
    """Written as `tables/NAME.csv`."""

    def resting_on(self, earlier: list["Entry"], steps: Collection[StepOptions]) -> "Entry":
        """Add the cautions of the steps that its table came through to its own.

        A source's note on a column is left out unless one of the `steps`, this or an earlier one, may use it.
        """

        def bears(caution: str, entry: Entry) -> bool:
            # Only a source is sure to call a column by its name. Later steps use the study's labels.
            columns = columns_noted(caution) if entry.group == "sources" else []
            return not columns or any(step.may_use(column) for step in steps for column in columns)

        def cautioned(own: Section, theirs: list[Section | None]) -> Section:
            cautions = (
                caution
                for entry, section in zip(earlier, theirs, strict=True)
                for caution in (section.cautions if section else [])
                if bears(caution, entry)
            )
            return replace(own, trust=[*own.trust, *dict.fromkeys(cautions)])

        section = cautioned(self.section, [entry.section for entry in earlier])
        public = section.public and cautioned(section.public, [entry.section.public for entry in earlier])
        return replace(self, section=replace(section, public=public))


@dataclass(frozen=True)
class Report:
    """All that the pages and `results.json` are written from."""

    title: str
    entries: list[Entry]
    command: str
    """The command that repeats the run."""
    public_command: str = ""
    """The same for the version for publication, where that must differ."""
    description: str = ""
    failed: dict[str, str] = field(default_factory=dict)
    """The cause, for each step that failed or could not start."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, for each optional step that was left out."""
    generated: bool = False
    """Whether any of the data is generated for practice."""
    public: bool = False
    """Whether this is the version for publication."""

    def group(self, group: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.group == group]

    def figures(self) -> dict[str, Any]:
        groups = dict.fromkeys([*GROUPS, *(entry.group for entry in self.entries)])
        return {
            "title": self.title,
            "generated": self.generated,
            **{group: {entry.name: entry.section.figures for entry in self.group(group)} for group in groups},
            "failed": self.failed,
            "skipped": self.skipped,
        }
