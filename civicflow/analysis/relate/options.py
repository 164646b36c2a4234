"""Declares the options of `relate`."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from civicflow.analysis.gaps import Filling
from civicflow.analysis.methods.options import Linkage
from civicflow.options import AnalysisOptions, OneOrMore

Correlation = Literal["spearman", "pearson"]
Scaling = Literal["ordinal", "metric", "classical"]
Rotation = Literal["oblimin", "varimax", "none"]


class RelateOptions(AnalysisOptions):
    """Find how the columns of a table, such as a survey's questions, hang together."""

    title = "How the columns of {file} hang together"

    columns: OneOrMore[str] = Field(default_factory=list)
    """The columns to relate. Default: all numbers and ordered answers, but identifiers, codes and years."""

    levels: OneOrMore[str] = Field(default_factory=list)
    """Answers in words from lowest to highest, such as low,middling,high. Give it once for each scale. The
    usual English scales are known."""

    weight: str | None = None
    """The column of survey weights, or none. Default: one that looks like it."""

    find_codes: bool = True
    """Read numbers that lie outside a question's scale, such as -1 or 99, as no answer."""

    by: OneOrMore[str] = Field(default_factory=list)
    """Category columns, such as gender, to compare the answers by."""

    missing: Literal[Filling, "drop"] = "pmm"
    """pmm fills each gap several times, from similar rows. The others fill it once, with its column's mean
    or median or its row's median; or drop rows with a gap."""

    imputations: int = Field(5, ge=2, le=100)
    """How many times pmm fills the table."""

    rounds: int = Field(10, ge=1, le=1000)
    """How many times pmm goes over the columns for each of those."""

    correlation: Correlation = "spearman"
    """spearman compares ranks, which suits ratings and skewed amounts. pearson compares the values."""

    mds: Scaling = "ordinal"
    """What the map keeps of the dissimilarities: their order, their ratios, or their principal axes."""

    dimensions: Annotated[int, Field(ge=1, le=20)] | None = None
    """The dimensions of the map that is split into groups. Default: as the stress suggests."""

    max_dimensions: int = Field(10, ge=3, le=20)
    """The most dimensions to try."""

    starts: Annotated[int, Field(ge=1, le=1000)] | None = None
    """Starts for each map; the first is the classical one. Default: 30, down to 2 for many columns."""

    k: Annotated[int, Field(ge=2, le=50)] | None = None
    """The number of groups of columns. Default: as the indices vote."""

    max_k: int = Field(10, ge=2, le=50)
    """The most groups to vote on."""

    linkage: Linkage = "complete"
    """How the tree of columns measures the distance between two branches."""

    factors: Annotated[int, Field(ge=0, le=100)] | None = None
    """The number of factors. Default: as parallel analysis finds."""

    rotation: Rotation = "oblimin"
    """oblimin lets factors correlate, and varimax does not."""

    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of every imputation, start and shuffle."""

    @property
    def named(self) -> list[str]:
        return [*self.columns, *filter(None, [self.weight])]

    @property
    def names_numbers(self) -> bool:
        return bool(self.columns)

    @property
    def scales(self) -> list[list[str]]:
        """Return the scales that `levels` may mean.

        Each text is a scale, split at bars or else at commas. Several texts may also be the answers of one
        scale.
        """
        split = [text.split("|" if "|" in text else ",") for text in self.levels]
        if len(split) > 1:
            split = [self.levels, *(split if min(map(len, split)) > 1 else [])]
        return [[word.strip() for word in words] for words in split]

    @model_validator(mode="after")
    def _levels_differ(self) -> Self:
        folded = [word.casefold() for words in self.scales[:1] for word in words]
        if len(folded) == 1 or len(set(folded)) < len(folded):
            raise ValueError("levels should name two or more answers, each once, from lowest to highest.")
        return self
