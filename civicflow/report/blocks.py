"""What a report is made of. All text in a block is plain text: the page escapes it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pandas as pd

from civicflow.words import counted

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000"]
GREY = "#8c959f"
INK = "#1c2128"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Notice:
    """A warning, in a box."""

    text: str


@dataclass(frozen=True)
class Code:
    """A query or a command, with its lines as they are."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Chart:
    """A Plotly figure as plain dicts, which may hold NumPy arrays. The title states what it shows."""

    title: str
    traces: list[dict[str, Any]]
    x_label: str
    y_label: str
    layout: dict[str, Any] = field(default_factory=dict)
    caption: str = ""
    data: pd.DataFrame | None = None
    """What the reader downloads. By default, the values in the traces."""
    least_width: int = 0
    """In pixels. On a narrower page, the chart scrolls sideways."""


@dataclass(frozen=True)
class Choice:
    """Charts of which the reader sees one at a time."""

    prompt: str
    charts: dict[str, Chart]
    chosen: str
    outlines: list[Any] = field(default_factory=list)
    """Shapes that the charts share, each its x and its y. A trace lists their places under `outlines`."""


@dataclass(frozen=True)
class Listing:
    """A table. Its index is not shown."""

    title: str
    table: pd.DataFrame
    caption: str = ""
    searchable: bool = False
    """A long one always is."""
    as_stored: bool = False
    """Whether it is a step's whole table, whose numbers are not rounded. It is left off paper."""
    variants: Mapping[str, Mapping[int, pd.Series | None]] = field(default_factory=dict)
    """For options of the Choice above a searchable table: the columns, by place, that change or go blank."""


@dataclass(frozen=True)
class Details:
    """An entry that opens to more: its title and text always show, and its blocks at a click."""

    title: str
    text: str
    blocks: Sequence[Paragraph | Bullets | Listing]


Block = Heading | Paragraph | Notice | Code | Bullets | Chart | Choice | Listing | Details


@dataclass(frozen=True)
class Section:
    """One step in a report. An analysis's sentences open the report, and the command prints them."""

    findings: list[str]
    blocks: list[Block]
    glance: dict[str, int] = field(default_factory=dict)
    """Rows by outcome, such as the size of each group: the chart on the run's page in Prefect."""
    trust: list[str] = field(default_factory=list)
    """How far to trust the findings."""
    figures: dict[str, Any] = field(default_factory=dict)
    """For `results.json`."""
    cautions: list[str] = field(default_factory=list)
    """What every finding that rests on this step's table must say about it."""
    problems: pd.DataFrame | None = None
    """The cells and lines that could not be read, for `tables/NAME-problems.csv`."""
    changes: "Section | None" = None
    """What differs from the last run."""
    public: "Section | None" = None
    """What is known to hold aggregates only. Nothing else reaches the version for publication."""
    answer: int = 3
    """How many of the findings answer the question, and so open the report."""

    @property
    def sentences(self) -> list[str]:
        return [*self.findings, *self.trust]

    @classmethod
    def of_source(
        cls,
        summary: str,
        facts: Mapping[str, str | None],
        notes: list[str],
        *,
        private: Collection[str] = (),
        counts: Sequence[str] = (),
    ) -> Self:
        """Make a source's section. A note may quote a record, so the public version has `counts` instead.

        It also lacks the facts whose labels are `private`.
        """
        stated = {label: f"{label}: {fact}" for label, fact in facts.items() if fact}
        shown = [fact for label, fact in stated.items() if label not in private]
        withheld = [f"The working version has {counted(len(notes), 'note')} on this source."] * bool(notes)
        public = Section([summary], [Bullets([*shown, *counts, *withheld])], cautions=[*counts])
        return cls([summary], [Bullets([*stated.values(), *notes])], cautions=notes, public=public)
