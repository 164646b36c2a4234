"""Compiles the kernels ahead of their first use: `python -m civicflow.analysis.methods`."""

import numpy as np

from civicflow.analysis.methods.clusterers import fit_methods
from civicflow.analysis.methods.options import MethodOptions
from civicflow.analysis.methods.silhouette import silhouettes
from civicflow.analysis.methods.tsne import tsne

if __name__ == "__main__":
    points = np.random.default_rng(0).normal(size=(20, 3))
    silhouettes(points, [found.labels for found in fit_methods(points, 2, MethodOptions())])
    tsne(points, [2])
