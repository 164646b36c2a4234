"""Each clustering method with a kernel of our own, against scikit-learn or SciPy, at the size where it runs.

Both sides get the same settings and one thread. k-means, silhouettes and Ward have benchmarks of their own.
"""

import time

import numpy as np
from scipy.cluster import hierarchy
from sklearn import cluster, manifold, mixture
from threadpoolctl import threadpool_limits

from benchmarks.races import heavy_tailed
from benchmarks.targets import at_least
from benchmarks.timing import best
from civicflow.analysis.cluster.proposals import MOST_ROUNDS, SETTLED, fit_tied_mixture
from civicflow.analysis.methods import threads
from civicflow.analysis.methods.arrays import MIDDLE_SAMPLE, SMALL_SAMPLE
from civicflow.analysis.methods.clusterers import fit_methods
from civicflow.analysis.methods.hierarchy import linkage
from civicflow.analysis.methods.kmeans import fit_kmeans
from civicflow.analysis.methods.options import MethodOptions
from civicflow.analysis.methods.tsne import ROUNDS, tsne


def main() -> None:
    threads.THREADS = 1
    large = heavy_tailed(np.random.default_rng(0), MIDDLE_SAMPLE, logarithms=True).copy()
    small = large[:SMALL_SAMPLE]
    start = fit_kmeans(small, 4)

    def ours(method):
        return fit_methods(small, 4, MethodOptions(methods=method))[0]

    bandwidth, preference = (
        ours("mean-shift").parameters["bandwidth"],
        ours("affinity").parameters["preference"],
    )
    peers = {
        "mean-shift": cluster.MeanShift(bandwidth=bandwidth),
        "affinity": cluster.AffinityPropagation(
            preference=preference, damping=0.9, convergence_iter=30, max_iter=1000, random_state=0
        ),
    }
    tied = mixture.GaussianMixture(
        4, covariance_type="tied", tol=SETTLED, max_iter=MOST_ROUNDS, means_init=start.centres
    )
    races = {
        **{name: (lambda n=name: ours(n), lambda p=peer: p.fit(small)) for name, peer in peers.items()},
        "t-SNE": (lambda: tsne(small, [2]), lambda: manifold.TSNE(max_iter=ROUNDS, angle=0.8).fit(small)),
        "tied mixture": (lambda: fit_tied_mixture(small, start.labels), lambda: tied.fit(small)),
        "single linkage": (
            lambda: linkage(large, "single"),
            lambda: cluster.AgglomerativeClustering(linkage="single").fit(large),
        ),
        "centroid linkage": (lambda: linkage(large, "centroid"), lambda: hierarchy.centroid(large)),
    }
    with threadpool_limits(1):
        for name, sides in races.items():
            own, theirs = (best(side, 2, time.process_time) for side in sides)
            detail = f"{own:.3f} against {theirs:.3f} processor seconds"
            at_least(name, theirs / own, 2, detail)


if __name__ == "__main__":
    main()
