"""Contiguous blocks of areas, for spatial cross-validation and for standard errors that respect neighbours."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from mlflow_bym2.geography.graph import AreaGraph


def spatial_blocks(graph: AreaGraph, k: int, *, seed: int) -> np.ndarray:
    """Each area's block, from 0. The blocks are of equal size, and fewer than `k` only if the areas are.

    Within one component a block is always connected; separate components fill the last blocks. Only the graph is
    used, so a map without coordinates serves as well.
    """
    n = len(graph.ids)
    rng = np.random.default_rng(seed)
    # Random lengths vary the cuts with the seed. Whole numbers keep ties exact, which `_sweep` relies on.
    lengths = rng.integers(4, 9, len(graph.left)).astype(float)
    distances = sp.csr_array((lengths, (graph.left.astype(np.int32), graph.right.astype(np.int32))), shape=(n, n))
    block = np.zeros(n, np.int64)
    pending = [(np.arange(n), min(k, n))]
    while pending:
        members, count = pending.pop()
        if count > 1:
            half = count // 2
            swept = members[_sweep(distances[members][:, members], rng)]
            first, second = np.split(swept, [len(members) * half // count])
            block[second] += half
            pending += [(first, half), (second, count - half)]
    return block


def _sweep(distances: sp.csr_array, rng: np.random.Generator) -> np.ndarray:
    """An order of the areas, one component after another, that can be cut anywhere into two connected parts.

    With u and v at opposite ends of a component, sort by d(u) - d(v) and then d(u). A step towards u always moves
    earlier in that order and a step towards v later, so each side of a cut keeps its paths to its own end.
    """
    component = connected_components(distances, directed=False)[1]
    size = np.bincount(component)

    def from_farthest(distance: np.ndarray) -> np.ndarray:
        ends = np.lexsort((distance, component))[size.cumsum() - 1]
        return dijkstra(distances, directed=False, indices=ends, min_only=True)

    from_u = from_farthest(from_farthest(rng.random(len(component))))
    return np.lexsort((from_u, from_u - from_farthest(from_u), component, -size[component]))
