"""Draws from the BYM2 prior, for the demo, calibration and benchmarks."""

import numpy as np
import scipy.sparse as sp

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.sparse import Factor


def simulate_effect(graph: AreaGraph, sigma: float, rho: float, rng: np.random.Generator) -> np.ndarray:
    """One draw of b. The ICAR field is white noise on the edges, put through the Laplacian's pseudo-inverse."""
    n, size = len(graph.ids), np.bincount(graph.component)
    flow = rng.standard_normal(len(graph.left))
    pinned = np.zeros(n)
    pinned[np.unique(graph.component, return_index=True)[1]] = 1
    divergence = np.bincount(graph.left, flow, n) - np.bincount(graph.right, flow, n)
    field = Factor(graph.laplacian() + sp.diags_array(pinned)).solve(divergence.astype(float))
    field = (field - (np.bincount(graph.component, field) / size)[graph.component]) / np.sqrt(
        graph.scale[graph.component]
    )
    phi = np.where(size[graph.component] == 1, rng.standard_normal(n), field)
    return sigma * (np.sqrt(rho) * phi + np.sqrt(1 - rho) * rng.standard_normal(n))
