"""What a user may set about the clustering methods. Whatever is left unset is worked out from the table."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from civicflow.options import OneOrMore, Options

Linkage = Literal["ward", "complete", "average", "single", "centroid"]
Method = Literal["kmeans", Linkage, "dbscan", "hdbscan", "mean-shift", "affinity", "mixture"]


class MethodOptions(Options):
    """The methods to compare, and their settings."""

    methods: OneOrMore[Method] = Field(default_factory=lambda: list(get_args(Method)))
    """The methods to compare. The default is all of them."""
    starts: int | None = Field(None, ge=1, le=10_000)
    """Random starts of k-means for each k. The default is 300 on small tables, down to 10 on large ones."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of every random start and sample."""
    eps: float | None = Field(None, gt=0, allow_inf_nan=False)
    """DBSCAN's radius, in scaled units. The default is the knee of the neighbour-distance curve."""
    min_samples: int | None = Field(None, ge=1)
    """Rows that make a dense spot for DBSCAN and HDBSCAN, the row itself included."""
    min_cluster_size: int | None = Field(None, ge=2)
    """The fewest rows in a cluster of HDBSCAN. The default is 2% of the rows, and at least 5."""
    bandwidth: float | None = Field(None, gt=0, allow_inf_nan=False)
    """Mean-shift's radius, in scaled units. The default reaches 60% of the rows of an average cluster."""
    preference: float | None = Field(None, allow_inf_nan=False)
    """Affinity propagation's preference, as a negative squared distance. Lower gives fewer clusters."""
    damping: float = Field(0.9, ge=0.5, le=0.98)
    """How much of its last messages affinity propagation keeps in each round."""
    mixture_components: Annotated[int, Field(ge=1, le=100)] | Literal["bic"] | None = None
    """Gaussians in the mixture, or "bic" for the best of 1 to 10 by that criterion. The default is k."""
    covariance: Literal["full", "tied", "diag", "spherical"] | None = None
    """The shape of the mixture's Gaussians. The default is full where there are rows enough, else diag."""
    mixture_tolerance: float = Field(1e-3, gt=0, allow_inf_nan=False)
    """The mixture is fitted until a round adds less than this to the log-likelihood of the average row."""
    perplexity: float | None = Field(None, ge=1, allow_inf_nan=False)
    """About how many neighbours t-SNE keeps near each row. The default is 30, or less on small tables."""
