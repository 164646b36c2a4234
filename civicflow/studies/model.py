"""The study file: its steps, and the graph that they form."""

import re
from datetime import datetime, timedelta
from functools import cached_property, reduce
from graphlib import CycleError, TopologicalSorter
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from cronsim import CronSim, CronSimError
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    create_model,
    field_validator,
    model_validator,
)

from civicflow.errors import suggest
from civicflow.options import LabelOrWords, Options, StepOptions, marked
from civicflow.preparation.options import Preparation
from civicflow.scrapers.options import SearchedSource, Source
from civicflow.studies.kinds import KINDS, VERBS, Kind
from civicflow.studies.options import Keep
from civicflow.translation.extraction.options import Extraction
from civicflow.translation.options import Translation
from civicflow.watches.options import Watch

MOST_STEPS = 500


def _fit_for_a_file_name(name: str) -> str:
    if not (name[:1].isalnum() and name.replace("-", "").replace("_", "").isalnum() and len(name) <= 60):
        raise ValueError("a name has up to 60 letters, digits, hyphens and underscores, and no spaces.")
    return name


Name = Annotated[str, AfterValidator(_fit_for_a_file_name)]
Parameter = bool | int | float | str


def _duration(text: object) -> object:
    if isinstance(text, str):
        if not (parts := re.fullmatch(r"(\d+(?:\.\d+)?) *(second|minute|hour|day|week)s?", text.strip())):
            raise ValueError(f'write it like "6 hours", "30 minutes" or "1 day", not {text!r}.')
        return timedelta(**{f"{parts[2]}s": float(parts[1])})
    return text


class Schedule(Options):
    cron: str | None = None
    interval: Annotated[timedelta, BeforeValidator(_duration), Field(ge=timedelta(seconds=1))] | None = None
    timezone: str = "UTC"

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.cron is None) == (self.interval is None):
            raise ValueError('give either cron, such as "0 6 * * 1", or interval, such as "6 hours".')
        return self

    @field_validator("cron")
    @classmethod
    def _is_cron(cls, cron: str) -> str:
        try:
            if len(cron.split()) != 5:
                raise CronSimError("Wrong number of fields")
            CronSim(cron, datetime.now())
        except CronSimError as error:
            raise ValueError(f'{error}. Write five fields, such as "0 6 * * 1" for Mondays at six.') from None
        return cron

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, timezone: str) -> str:
        if timezone not in (known := available_timezones()):
            raise ValueError(f"{timezone!r} is no time zone. {suggest(timezone, sorted(known))}")
        return timezone


def _in_a_study(kind: Kind) -> type[StepOptions]:
    """Add to an analysis's options the two keys that only a study needs."""
    literal: Any = Literal
    return create_model(
        f"{kind.name.title()}Analysis",
        __base__=kind.options,
        __doc__=kind.options.__doc__,
        __cls_kwargs__={"use_attribute_docstrings": False},  # Searching for source that it lacks is slow.
        kind=literal[kind.name],
        source=(str, Field(description="The step whose table to analyse.")),
    )


if TYPE_CHECKING:
    AnyAnalysis = Any
else:
    AnyAnalysis = Annotated[
        reduce(or_, [_in_a_study(kind) for kind in KINDS if kind.group == "analyses"]),
        Field(discriminator="kind"),
    ]


class Study(Options):
    name: Name
    title: str = ""
    description: str = ""
    parameters: dict[str, Parameter] = {}
    """Defaults for the `${name}` that may stand in any text of the study."""
    schedule: Schedule | None = None
    quiet_days: dict[str, PositiveFloat] = {}
    """For a source, how many days without a changed record deserve a notification."""
    keep: Keep = Field(default_factory=Keep)
    sources: Annotated[dict[Name, Source], Field(min_length=1)]
    translations: dict[Name, Translation] = {}
    extractions: dict[Name, Extraction] = {}
    tables: dict[Name, Preparation] = {}
    analyses: dict[Name, AnyAnalysis] = {}
    watches: dict[Name, Watch] = {}
    columns: dict[str, LabelOrWords] = {}
    """The report's label and unit for a column, in whichever table it stands."""

    @cached_property
    def steps(self) -> dict[str, StepOptions]:
        return {name: step for group in VERBS for name, step in getattr(self, group).items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        """For each step, the table of the study file that holds it."""
        return {name: group for group in VERBS for name in getattr(self, group)}

    @cached_property
    def _adding(self) -> dict[str, list[str]]:
        adding: dict[str, list[str]] = {}
        for name, step in self.steps.items():
            if step.adds_columns and (source := step.starts_from()):
                adding.setdefault(source, []).append(name)
        return adding

    def parts(self, table: str) -> list[str]:
        """The steps that make up a table: its own, and those that add columns to it."""
        return [table, *(part for name in self._adding.get(table, []) for part in self.parts(name))]

    def root(self, name: str) -> str:
        """The step that a table's rows first came from."""
        source = self.steps[name].starts_from()
        return self.root(source) if source else name

    def rows_are(self, name: str) -> str:
        """A step's noun: its own, or that of a step before or after it whose rows are the same things."""

        def own(step: str) -> str:
            return str(getattr(self.steps[step], "rows_are", ""))

        def before(step: str) -> str:
            source, same = (
                self.steps[step].starts_from(),
                step in self.analyses or self.steps[step].keeps_rows(),
            )
            return (own(source) or before(source)) if source in self.steps and same else ""

        def after(step: str) -> str:
            readers = [other for other, options in self.steps.items() if options.starts_from() == step]
            same = [other for other in readers if other in self.analyses or self.steps[other].keeps_rows()]
            return next(filter(None, (own(other) or after(other) for other in same)), "")

        return own(name) or before(name) or ("" if name in self.analyses else after(name))

    def needs(self, name: str) -> list[str]:
        """The steps that must finish before this one."""
        step = self.steps[name]
        needs = [
            part for need in step.needs() for part in (self.parts(need) if step.waits_for_columns else [need])
        ]
        return list(dict.fromkeys(needs))

    def in_order(self) -> list[str]:
        """Every step, after those that it needs."""
        return list(TopologicalSorter({name: self.needs(name) for name in self.steps}).static_order())

    def following(self, names: list[str]) -> list[str]:
        """These steps, and all that depend on them."""
        found: list[str] = []
        for name in self.in_order():
            if name in names or any(need in found for need in self.needs(name)):
                found.append(name)
        return found

    def preceding(self, name: str) -> list[str]:
        """All the steps that this one rests on, in order."""
        wanted, order = {name}, self.in_order()
        for step in reversed(order):
            wanted.update(self.needs(step) if step in wanted else [])
        return [step for step in order if step in wanted - {name}]

    @model_validator(mode="after")
    def _is_a_graph(self) -> Self:
        self._check_names()
        for name, table in self.tables.items():
            self.tables[name] = self.steps[name] = table.among(self.steps)
        self._check_references()
        try:
            TopologicalSorter({name: step.needs() for name, step in self.steps.items()}).prepare()
        except CycleError as error:
            circle = error.args[1]
            raise ValueError(f"{self._key(circle[0])}: it needs itself ({' -> '.join(circle)}).") from None
        self._check_filling()
        self._place_links()
        return self

    def _place_links(self) -> None:
        """Give a source whose url is "{link}" the sites of the sources that it rests on."""
        for name in self.in_order():
            if isinstance(source := self.steps[name], SearchedSource) and (source.url or "")[:1] == "{":
                others = [self.sources[other] for other in self.preceding(name) if other in self.sources]
                placed: Any = source.on_site_of(others)
                self.sources[name] = self.steps[name] = placed

    def _key(self, name: str) -> str:
        return f"{self.groups[name]}.{name}"

    def _check_names(self) -> None:
        seen: dict[str, str] = {}
        for group in VERBS:
            for name in getattr(self, group):
                if other := seen.get(name.casefold()):
                    raise ValueError(f"{group}.{name}: {other} has the same name. Rename one of them.")
                seen[name.casefold()] = f"{group}.{name}"
        if len(seen) > MOST_STEPS:
            raise ValueError(f"it has {len(seen)} steps, and {MOST_STEPS} is the limit. Split the study.")

    def _check_references(self) -> None:
        for name in self.quiet_days.keys() - self.sources.keys():
            raise ValueError(f"quiet_days: {name!r} is not a source. {suggest(name, self.sources)}")
        for name, step in self.steps.items():
            for need in (need for need in [*step.needs(), *step.shows()] if need not in self.steps):
                keys = (key for key, text in marked(step, str, self._key(name)) if text == need)
                raise ValueError(
                    f"{next(keys, self._key(name))}: {need!r} is not a table that it can read. "
                    f"{suggest(need, [other for other in self.steps if other != name])}"
                )

    def _check_filling(self) -> None:
        for name, step in self.steps.items():
            guarded = {column.strip().casefold() for column in step.must_not_be_filled()}
            for earlier in self.preceding(name) if guarded else []:
                for column in (c for c in self.steps[earlier].fills() if c.casefold() in guarded):
                    raise ValueError(
                        f"{self._key(name)}: {self._key(earlier)} fills gaps in {column!r}, and a lead must "
                        "not rest on a value that nobody declared. Give it a table without that step."
                    )


class LoneStep(Study):
    """One step in a user's own flow. The tables that it reads are handed to it."""

    sources: dict[Name, Source] = {}

    @model_validator(mode="after")
    def _is_a_graph(self) -> Self:
        return self
