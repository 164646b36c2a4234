"""Declares the options of a comparison."""

from typing import Annotated, Literal, Self

from cyclopts import Parameter
from pydantic import Field, model_validator

from civicflow.options import AnalysisOptions, AreaOptions, Noun, OneOrMore, PeriodUnit

Measure = Literal["count", "amount", "average"]


class CompareOptions(AnalysisOptions):
    """Rank places or categories by a count, a value or a rate, and say how they have changed."""

    title = "A comparison from {file}"

    by: OneOrMore[str] = Field(default_factory=list)
    """The columns that say which place or category a row belongs to."""

    value: str | None = None
    """The column of counts or amounts. Default: count the rows."""

    per: str | None = None
    """The column of populations, or of another base, that turns the value into a rate."""

    times: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Give the rate for so many of the base, such as 100000. Default: 1 in the table."""

    period: OneOrMore[str] = Field(default_factory=list)
    """The column of years, months, quarters or dates; or the columns of year, month and day."""

    every: PeriodUnit | None = None
    """The periods that dates are gathered into. Default: the table's own, or what suits its span."""

    names: OneOrMore[str] = Field(default_factory=list)
    """The columns that the report calls each place by, where by is a code."""

    value_is: Measure | None = None
    """Counts and amounts are added up, and only counts have a margin. Default: by its heading and figures."""

    per_each: OneOrMore[str] = Field(default_factory=list)
    """The columns that a population belongs to, so that it counts once for each; or row, to add them all."""

    min_per: float | None = Field(None, ge=0, allow_inf_nan=False)
    """The smallest base that may lead the findings. Default: one that a few events cannot sway."""

    absent: Literal["zero", "missing"] | None = None
    """What it means that a place has no row in a period. Default: zero in a list of events, else missing."""

    last: Literal["finished", "unfinished"] | None = None
    """Whether the last period is whole. Default: by its dates, or by a sudden fall."""

    groups_are: Noun = ""
    """What the report calls the places or categories, in the plural, such as counties."""

    public: bool = Field(False, exclude=True)
    """Every group's figures may be published, however few its rows: none of them is about a person."""

    map: Annotated[AreaOptions | None, Parameter(name="*", group="The map")] = Field(None, exclude=True)
    """The areas, for a map. Only the report uses it, so it is in no cache key."""

    def shows(self) -> list[str]:
        return [self.map.boundaries] if self.map and self.map.boundaries else []

    @property
    def named(self) -> list[str]:
        return [*filter(None, [self.value, self.per]), *self.period]

    @model_validator(mode="after")
    def _are_complete(self) -> Self:
        if not (self.by or self.period):
            raise ValueError("name what to compare: by, a column of places or categories; period; or both.")
        needs = {
            "per": ["times", "per_each", "min_per"],
            "period": ["every", "absent", "last"],
            "value": ["value_is"],
            "by": ["names", "map"],
        }
        for needed, options in needs.items():
            for option in options:
                if getattr(self, option) not in (None, []) and not getattr(self, needed):
                    raise ValueError(f"{option} goes with {needed}, so name that column too.")
        if self.per and self.value_is == "average":
            raise ValueError("an average is not divided by a population. Remove per, or name a count.")
        if self.map and not self.map.boundaries:
            raise ValueError("a map needs boundaries.")
        return self
