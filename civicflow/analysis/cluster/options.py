"""What a user may set about a cluster analysis."""

from typing import Annotated, Any, Literal, Self

from cyclopts import Parameter
from pydantic import Field, FiniteFloat, field_validator, model_validator

from civicflow.analysis.gaps import Filling
from civicflow.analysis.methods.options import MethodOptions
from civicflow.options import AnalysisOptions, AreaOptions, OneOrMore

MOST_CLUSTERS = 50
FEW_VALUES = 12
"""The most values in a category that is used without being named."""


class MapOptions(AreaOptions):
    """Where the rows are, as areas or as points."""

    latitude: str | None = None
    """With longitude, the columns that place each row as a point, in degrees."""

    longitude: str | None = None
    """The other column of a point."""

    @model_validator(mode="after")
    def _can_be_drawn(self) -> Self:
        if bool(self.latitude) != bool(self.longitude) or not (self.latitude or self.boundaries):
            raise ValueError("a map needs boundaries, or both latitude and longitude.")
        return self


class ClusterOptions(MethodOptions, AnalysisOptions):
    """Find groups of rows in a table, and say whether they are real."""

    title = "Groups in {file}"

    id: str | None = None
    """The column that names each row. Default: the first text or identifier that differs in every row."""

    columns: OneOrMore[str] = Field(default_factory=list)
    """The columns to cluster on. Default: all numbers but identifiers, codes, years and constants."""

    entity: OneOrMore[str] = Field(default_factory=list)
    """The columns that say which place or person a row is about, if each has several rows. Default: found
    in the table. With none, no row counts as a repeat."""

    period: OneOrMore[str] = Field(default_factory=list)
    """The columns that say when a row is. Default: found in the table. With none, time is ignored."""

    k: Annotated[int, Field(ge=2, le=MOST_CLUSTERS)] | None = None
    """The number of clusters. Default: as many as stand apart, or else the best split."""

    max_k: int = Field(10, ge=2, le=MOST_CLUSTERS)
    """The largest number of clusters to try."""

    scale: Literal["auto", "standard", "none"] = "auto"
    """standard divides each column by its standard deviation. auto also takes logarithms of heavy-tailed
    amounts, and keeps rare counts and a few extreme rows from becoming the clusters."""

    log: OneOrMore[str] = Field(default_factory=list)
    """Columns to take log(1 + x) of before they are scaled. Profiles stay in the table's own units."""

    components: Literal["all"] | int | float = "all"
    """The principal components to cluster on: all, a number, or a share of the variance such as 0.8."""

    missing: Literal[Filling, "drop"] = "median"
    """Fill each gap with its column's median or mean, its row's median, or a similar row's value (pmm);
    or drop rows with a gap."""

    silhouette: Literal["euclidean", "squared"] = "euclidean"
    """The distance in silhouettes. Squared distances score higher, so say so if you publish them."""

    by: OneOrMore[str] = Field(default_factory=list)
    """Category columns to give each cluster's make-up by. Default: those with up to 12 values."""

    against: OneOrMore[str] = Field(default_factory=list)
    """Columns that hold groupings of your own, to measure the clusters' agreement with."""

    cutoffs: OneOrMore[FiniteFloat] = Field(default_factory=list)
    """Cut-offs of your own, such as 25,50,75, to measure the clusters' agreement with."""

    cutoffs_on: OneOrMore[str] = Field(default_factory=list)
    """The column that the cut-offs apply to, or several to take the mean of. Default: the clustered ones."""

    tsne: Literal["both", "2d", "3d", "none"] = "both"
    """The t-SNE maps to make."""

    map: Annotated[MapOptions | None, Parameter(name="*", group="The map")] = Field(None, exclude=True)
    """Where the rows are, for a map. Only the report uses it, so it is in no cache key."""

    def shows(self) -> list[str]:
        return [self.map.boundaries] if self.map and self.map.boundaries else []

    @property
    def named(self) -> list[str]:
        return [*self.columns, *self.cutoffs_on]

    @property
    def names_numbers(self) -> bool:
        return bool(self.columns)

    @field_validator("methods", "cutoffs", mode="before")
    @classmethod
    def _split_at_commas(cls, given: Any) -> Any:
        items = given if isinstance(given, list | tuple) else [given]
        return [part.strip() for item in items for part in str(item).split(",")]

    @field_validator("components", mode="before")
    @classmethod
    def _number_or_share(cls, given: Any) -> Any:
        """Read 1 as one component, and 1.0 or 100% as all of the variance."""
        text = str(given).strip()
        if text == "all":
            return text
        if text.isdecimal() and int(text) >= 1:
            return int(text)
        try:
            number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            number = 0
        if not 0 < number <= 1:
            raise ValueError(f"should be all, a whole number from 1, or a share such as 0.8, not {given!r}.")
        return number
