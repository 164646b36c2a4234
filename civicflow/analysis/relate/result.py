"""Defines the result of `relate`. A list with one item for each column is in the order of `columns`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from civicflow.analysis.methods.choices import Vote
from civicflow.analysis.methods.options import Linkage
from civicflow.analysis.relate.options import Correlation, Rotation, Scaling
from civicflow.analysis.result import Displayed, Table, as_figures

ALPHA = 0.05
"""A p-value below this counts as evidence."""
SALIENT = 0.3
"""A loading of this size ties a column to a factor."""


@dataclass(frozen=True)
class Little:
    """This tests whether rows with different gaps share their means. Figures are None if it cannot run."""

    reading: str
    statistic: float | None = None
    df: int | None = None
    p: float | None = None
    rows: int = 0


@dataclass(frozen=True)
class JamshidianJalal:
    """This tests whether rows with different gaps share their covariances. Figures are medians."""

    reading: str
    p: float | None = None
    """This is the largest of the three p-values below, since the gaps are doubted only if all reject."""
    p_range: tuple[float, float] | None = None
    hawkins_p: float | None = None
    anderson_darling: float | None = None
    anderson_darling_p: float | None = None
    shuffled_p: float | None = None
    """This is worked out only where the other two reject."""
    group_sizes: tuple[int, ...] = ()
    rows_with_gaps: int = 0
    """The test could use so many of the rows with a gap."""


@dataclass(frozen=True)
class Pattern:
    """A pattern is a set of columns that some rows lack together."""

    lacks: list[str]
    rows: int


@dataclass(frozen=True)
class Missing:
    """This describes the gaps in the rows that hold any value, before any were dropped or filled."""

    method: str
    rows: int
    rows_with_gaps: int
    cells: int
    per_column: dict[str, int]
    per_row: dict[int, int]
    """This counts the rows that have each number of gaps."""
    pattern_count: int
    patterns: list[Pattern]
    """Only the commonest patterns are listed."""
    little: Little
    jamshidian_jalal: JamshidianJalal
    reading: str
    """This sentence reads both tests together."""


@dataclass(frozen=True)
class Answers:
    """This counts one column's given values. Filled ones never count here."""

    values: list[float]
    """These are the points of its rating scale or, if it has none, the edges of its bins."""
    labels: list[str]
    """These are the words for the points of a rating scale."""
    counts: list[int]
    shares: list[float]
    """The shares, the mean and the median are weighted, and the counts are not."""
    mean: float | None
    median: float | None


@dataclass(frozen=True)
class Contrast:
    """A contrast holds one column's answers in each group."""

    groups: dict[str, Answers]
    effect: float
    """This share of the variance of the column's ranks lies between the groups."""
    p: float
    """This is from Kruskal and Wallis's test, with Holm's correction for the number of columns."""


@dataclass(frozen=True)
class Breakdown:
    """A breakdown compares every column's answers between the groups of one category column."""

    sizes: dict[str, int]
    blank: int
    """So many rows are in no group."""
    columns: dict[str, Contrast]
    """The column with the largest effect comes first."""


@dataclass(frozen=True)
class Pair:
    """A pair is two columns and their correlation."""

    first: str
    second: str
    correlation: float
    interval: tuple[float, float]
    """This 95% interval allows for sampling and imputation, and is for this pair alone."""
    range: tuple[float, float]
    """This is the range over the imputations."""
    rows: int
    """So many rows give both values."""
    beyond_chance: bool
    """This has Bonferroni's correction for the number of pairs."""


@dataclass(frozen=True)
class Map:
    """A map places each column so that related ones lie close."""

    coordinates: list[list[float]]
    stress_shares: list[float]
    """These are each column's percentage of the squared misfit."""
    rating: str
    collapsed: bool
    """This is true if groups of columns have shrunk to points, which flatters the stress."""
    metric_coordinates: list[list[float]]
    """These come from metric scaling, which cannot collapse."""


@dataclass(frozen=True)
class Shepard:
    """This holds the pairs of columns on the chosen map, by rising dissimilarity, or a sample of many."""

    dissimilarities: list[float]
    distances: list[float]
    disparities: list[float]


@dataclass(frozen=True)
class Density:
    """This is the density of all pairs, with the map's distances in the dissimilarities' unit."""

    at: list[float]
    dissimilarities: list[float]
    distances: list[float]


@dataclass(frozen=True)
class Maps:
    """This holds the maps that are kept, and the figures that say how well they fit."""

    method: Scaling
    starts: int
    suggested_dimensions: int
    classical_start: dict[int, float]
    """This is the stress from the first start alone, which is what R's smacof gives."""
    chance: dict[int, float]
    """This is the stress of the same dissimilarities, shuffled."""
    methods: dict[str, dict[int, float]]
    """This is the stress of each kind of scaling, for the maps that are kept."""
    kept: dict[int, Map]
    """Maps are kept in two, three and the chosen number of dimensions."""
    shepard: Shepard
    density: Density


@dataclass(frozen=True)
class Tree:
    """The tree is the hierarchical clustering of the columns."""

    linkage: Linkage
    order: list[str]
    """The leaves are ordered so that neighbours are most alike."""
    merges: list[tuple[int, int, float]]
    """A merge is two nodes and their height. Nodes count the columns first, and then the merges."""


@dataclass(frozen=True)
class ColumnGroups:
    """This holds the groups of columns, found once on the map and once in the tree."""

    k: int
    kmeans: list[list[str]]
    """These are the members of each group on the map, the largest group first."""
    inertia: float
    hierarchical: list[list[str]]
    agreement: float
    """This is the adjusted Rand index of the two groupings."""
    disputed: list[str]
    """The tree parts these columns from their group on the map."""
    vote: Vote


@dataclass(frozen=True)
class Factors:
    """This holds the factor analysis: the hidden traits that would explain the correlations."""

    count: int
    suggested: int
    """Parallel analysis finds so many. If 0, the columns are no more related than shuffled ones."""
    eigenvalues: list[float]
    chance: list[float]
    """These are the 95th percentiles of the eigenvalues in shuffled tables."""
    rotation: Rotation
    loadings: dict[str, list[float]]
    communalities: dict[str, float]
    variance_shares: list[float]
    correlations: list[list[float]]
    """These are the correlations between the factors."""
    residual: float
    """This is the root mean square of the correlations that the factors leave unexplained."""
    kmo: float | None
    """The Kaiser-Meyer-Olkin measure says how well the correlations suit factors."""
    converged: bool


@dataclass(frozen=True)
class Imputed:
    """This holds what one imputation would have given alone."""

    correlation_shift: float
    """No correlation lies further than this from the pooled one."""
    stress: dict[int, float]
    voted_k: int | None
    agreement: float | None
    """This compares its groups with the pooled ones, at the same k."""
    moved: list[str]
    """It puts these columns in another group."""
    suggested_factors: int
    congruence: float | None
    """This is Tucker's congruence for the factor that matches least. Above 0.95 is as good as equal."""


@dataclass(frozen=True, repr=False)
class RelateResult(Displayed):
    """This is what `relate` finds about how a table's columns hang together."""

    rows: int
    """The correlations rest on so many rows."""
    columns: list[str]
    dimensions: int
    stress: dict[int, float]
    """This is the stress-1 of the best map in each number of dimensions."""
    notes: list[str]
    """These sentences say what was left out or filled, and what calls for care."""
    table: Table
    """The table has a row for each column: its groups, its place on the map, its gaps and its loadings."""
    missing: Missing
    answers: dict[str, Answers]
    by: dict[str, Breakdown]
    correlation: Correlation
    correlations: Table
    """The matrix is pooled over the imputations, and is in the tree's order."""
    pairs: list[Pair]
    """Only the strongest pairs are listed."""
    maps: Maps
    tree: Tree
    groups: ColumnGroups | None
    """This is None if there are fewer than three columns."""
    factors: Factors
    imputations: list[Imputed]
    """This is empty unless gaps were filled several times."""
    left_out: dict[str, str]
    """This gives the reason for each column that was not used."""
    no_answers: dict[str, dict[str, int]]
    """This counts, in each column, the codes and words that were read as gaps."""
    weight: str | None
    """This is the column of survey weights, if any were used."""
    effective_rows: float
    """Kish's effective sample size allows for unequal weights, but not for strata or clusters."""

    @property
    def unsettled(self) -> list[str]:
        """Return the columns that some imputation alone puts in another group."""
        return list(dict.fromkeys(name for one in self.imputations for name in one.moved))

    def __repr__(self) -> str:
        return (
            f"RelateResult(rows={self.rows}, columns={len(self.columns)}, dimensions={self.dimensions}, "
            f"stress={self.stress[self.dimensions]:.4f}, groups={self.groups and self.groups.k}, "
            f"factors={self.factors.count})"
        )

    def figures(self) -> dict[str, Any]:
        figures = as_figures(self, but={"table", "correlations"})
        matrix: pd.DataFrame = self.correlations
        return {**figures, "correlations": matrix.to_dict()}
