"""The result of a cluster analysis, and its parts. Loading a stored result needs no numerical code."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import pandas as pd

from civicflow.analysis.cluster.changes import ClusterChanges, match
from civicflow.analysis.cluster.groupings import Grouping
from civicflow.analysis.methods.choices import GapStatistic, Vote
from civicflow.analysis.pca import PCA
from civicflow.analysis.result import Displayed, Table, as_figures
from civicflow.report.wording import capitalised, heading, label

Grade = Literal["clear", "weak", "none"]
Statistic = Literal["mean", "median"]

YES, NO = "yes", "no"
ONE_RANGE = "Data with no groups at all splits just as cleanly."
IN_PERIODS = "The parts are only stretches of a series, in which rows that follow each other are alike."
STABLE, UNSTABLE = 0.75, 0.6
"""Bootstrap Jaccard from the first up is stable, and under the second it is not (Hennig 2007)."""


@dataclass(frozen=True)
class ColumnSummary:
    """The values of one column in some rows. Filled gaps and extreme rows are not among them."""

    count: int
    mean: float
    lower_quartile: float
    median: float
    upper_quartile: float
    low: float
    high: float
    """`low` and `high` are the 5th and 95th percentiles."""
    top_share: float
    """The share of the total that the five largest values make up, whatever their signs."""


@dataclass(frozen=True)
class Trait:
    """A column in which a cluster differs from all the other rows."""

    column: str
    statistic: Statistic
    here: float
    elsewhere: float


@dataclass(frozen=True)
class Cluster:
    """One reported cluster: what sets it apart, how well it holds, and who is in it."""

    number: int
    size: int
    """The number of its rows, extreme ones included."""
    branch: str
    """Its path in the tree."""
    share: float
    description: str
    """What sets it apart, in words."""
    traits: list[Trait]
    stability: float | None
    """Its mean Jaccard likeness to its best match in bootstrap resamples."""
    stable: str
    separation: float | None
    """How far it is from the nearest other cluster, in standard deviations."""
    silhouette: float | None
    profile: dict[str, ColumnSummary]
    standing: dict[str, float]
    """Its mean in each scaled column, in standard deviations from the mean of all rows."""
    typical: list[str]
    """The ids of the rows nearest to its centre."""
    border: list[str]
    """The ids of the rows with the lowest silhouettes."""
    make_up: dict[str, dict[str, int]]
    """Its rows by each value of each grouping."""


@dataclass(frozen=True)
class NoGroupsTest:
    """How a split compares with the same kind of split in generated tables that have no groups."""

    rows: int
    separation: float
    """The separation of the table's own clusters."""
    by_chance: float
    """The median separation of clusters in the generated tables."""
    tables: int
    matches: int
    """How many of those tables had as strong a gap."""
    p: float


@dataclass(frozen=True)
class Verdict:
    """The verdict on one split of some rows."""

    grade: Grade
    reason: str
    close: bool
    """Whether a few rows more or less could have changed the grade."""
    method: str
    """The method that proposed the split."""
    rests_on: list[str]
    """The column, if any, without which a gap would close."""
    test: NoGroupsTest | None
    """The test is None if fewer than two groups are large enough to test."""


@dataclass(frozen=True)
class Branch:
    """One set of rows in the tree of groups: all of them, a group, or a group within a group."""

    path: str
    """Its place in the tree: empty for all rows, 1 for their first group, and 1.2 for the second in that."""
    size: int
    clusters: list[int]
    """The numbers of the clusters that it holds."""
    traits: list[Trait]
    """What sets it apart from the other groups of the same split."""
    split: Verdict | None
    """The verdict on dividing it further. It is None where nothing came near enough to be tested."""


@dataclass(frozen=True)
class Level:
    """One value of a category."""

    column: str
    value: str
    other: str | None = None
    """The only other value, if the category has just two."""


@dataclass(frozen=True)
class KMeansFit:
    """k-means with one k, on the fitted rows."""

    sizes: list[int]
    inertia: float
    """The sum of squared distances from rows to their centres."""
    pca_error: float
    """The same sum for PCA with k - 1 components. No k centres can do better (Ding and He 2004)."""
    silhouette: float | None
    squared_silhouette: float | None
    silhouette_curves: list[list[float]]
    """Each cluster's silhouettes from the highest down: all, or those at evenly spaced ranks."""
    separation: float | None
    """The separation of the two nearest clusters, or None if one is too small to be a group."""


@dataclass(frozen=True)
class Compared:
    """One method's clusters of the fitted rows, numbered from its largest down."""

    title: str
    parameters: dict[str, int | float | str]
    converged: bool
    note: str
    fitted_rows: int
    """The rows that it saw. Any others follow their nearest row among those."""
    sizes: list[int]
    noise: int
    noise_rows: list[str]
    """The ids of the first thousand rows of noise. The per-row table marks all with -1."""
    silhouette: float | None
    """The mean silhouette, in which noise counts as one more cluster."""
    squared_silhouette: float | None
    agreement: dict[str, float]
    """The adjusted Rand index with the reported `clusters`, and with every method that converged."""
    neighbour_distances: list[float]
    """DBSCAN's curve, at evenly spaced ranks."""


@dataclass(frozen=True)
class Dendrogram:
    """The top of a linkage's tree. Leaf i stands at x = 10 i + 5."""

    method: str
    leaves: list[str]
    """A row's id, or the number of rows in a branch."""
    links: list[tuple[list[float], list[float]]]
    """The x and the heights of each link's four corners."""
    cut: float | None
    """A height that gives the method's clusters. Centroid linkage may have none."""


@dataclass(frozen=True)
class ColumnScale:
    """A column's scaled value is (value - centre) / unit, after its logarithm if it has one."""

    centre: float
    unit: float
    logarithm_from: float | None = None
    """The logarithm is asinh(value / this), which is linear near zero and so takes zeros and debts."""
    same_share: float | None = None
    """The share of rows with one value, if most have it. The unit is then the typical step away from it."""
    peaks: int = 1
    """The column's peaks. With several, the unit is the spread within them (Raymaekers and Zamar 2020)."""


@dataclass(frozen=True, repr=False)
class ClusterResult(Displayed):
    """The groups in a table, the verdict on whether they are real, and the evidence for it."""

    verdict: Grade
    """clear: there are real groups. weak: there is some structure. none: the clusters are only a split."""
    reason: str
    k: int
    at_least: int
    """The distinct groups that clear splits show. Any further clusters come from weak splits."""
    close: bool
    """Whether a few rows more or less could have changed the verdict."""
    rows: int
    """The rows that have a cluster."""
    columns: list[str]
    notes: list[str]
    """What was left out, filled, transformed or sampled."""

    table: Table
    """Every row of the input, in order and under its index there: id, cluster, note, silhouette, and more."""
    id: str | None
    """The column that names the rows. Without one, the table numbers them in a column `row`."""
    clusters: list[Cluster]
    tree: list[Branch]
    """The branches: all rows first, and each branch before those within it."""
    profile: dict[str, ColumnSummary]
    """The summary of each column over all fitted rows."""
    statistics: dict[str, Statistic]
    """Whether the mean or the median describes each column best."""
    groupings: dict[str, Grouping]

    test: NoGroupsTest | None
    choices: dict[str, int | None]
    """The k by civicflow's own rule (`separation`), and by the elbow, silhouette, gap statistic and vote."""
    kmeans: dict[int, KMeansFit]
    total_sum_of_squares: float
    silhouette_distance: str
    gap: GapStatistic
    vote: Vote
    methods: dict[str, Compared]
    dendrogram: Dendrogram | None

    fitted_rows: int
    """The rows that shaped the scales, components and clusters: all but the extreme ones."""
    rows_left_out: int
    left_out: dict[str, str]
    """Why each column was not used."""
    gaps_filled: dict[str, int]
    extreme_rows: list[tuple[str, str]]
    """Each one's id, and the column in which it is most extreme."""
    log1p: list[str]
    """The columns whose scale applies to log(1 + x), as the option log asked."""
    levels: dict[str, Level]
    """What each indicator stands for. In profiles, scales and loadings, indicators replace a category."""
    scales: dict[str, ColumnScale]
    pca: PCA
    samples: dict[str, int]
    """The rows of each step that did not see all fitted rows."""

    sample: Table
    """The rows to draw, in original units. Its index is their position in `table`."""
    by_k: Table
    """Each row's k-means cluster for every k tried, numbered by size."""
    entity: list[str] = field(default_factory=list)
    """The columns that say which place, body or person a row is about, if there are several rows for each."""
    period: list[str] = field(default_factory=list)
    """The columns that put the rows in order of time."""
    changes: ClusterChanges | None = None

    def label(self, name: str) -> str:
        """Return the report's words for a column, or for one value of a category."""
        level = self.levels.get(name)
        return f"{label(level.column)}: {level.value}" if level else label(name)

    def heading(self, name: str) -> str:
        """Return the same for a table or an axis, with the column's unit."""
        return capitalised(self.label(name)) if name in self.levels else heading(name)

    def __repr__(self) -> str:
        return (
            f"ClusterResult(verdict={self.verdict!r}, k={self.k}, rows={self.rows}, reason={self.reason!r})"
        )

    def figures(self) -> dict[str, Any]:
        return as_figures(self, but={"table", "sample", "by_k"})

    def matched_to(self, previous: pd.DataFrame) -> Self:
        """Return the same clusters under the numbers that they had in an earlier run's `table`."""
        id = self.table.columns[0]
        numbers, changes = match(self.table, previous, id, positions=self.id is None)
        table = self.table.assign(cluster=self.table["cluster"].map(numbers).astype("Int64").array)
        clusters = [replace(cluster, number=numbers[cluster.number]) for cluster in self.clusters]
        tree = [replace(one, clusters=[numbers[number] for number in one.clusters]) for one in self.tree]
        clusters.sort(key=lambda one: one.number)
        return replace(self, table=table, clusters=clusters, tree=tree, changes=changes)
