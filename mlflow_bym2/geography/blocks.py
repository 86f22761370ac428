"""Contiguous blocks of areas, for spatial cross-validation and for standard errors that respect neighbours."""

from functools import lru_cache

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from mlflow_bym2.geography.graph import AreaGraph


@lru_cache(maxsize=8)
def spatial_blocks(graph: AreaGraph, k: int, *, seed: int) -> np.ndarray:
    """Each area's block, from 0. The blocks are of about equal size, and fewer than `k` only if the areas are.

    Within one component a block is connected, unless only scattered areas could fill it. Separate components fill
    the last blocks. Only the graph is used, so a map without coordinates serves as well.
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
            second = members[_far_side(distances[members][:, members], half, count, rng)]
            block[second] += half
            pending += [(np.setdiff1d(members, second), half), (second, count - half)]
    block.flags.writeable = False  # It is cached.
    return block


def _far_side(distances: sp.csr_array, half: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """The areas left for the other blocks once the first `half` of `count` have their share."""
    component = connected_components(distances, directed=False)[1]
    far = _sweep(distances, component, rng)[len(component) * half // count :]
    # A cut across the mouth of a peninsula strands its tip, which goes back to the near side.
    piece = connected_components(distances[far][:, far], directed=False)[1]
    cut = component[far] == component[far[0]]
    kept = far[~cut | (piece == np.bincount(piece[cut]).argmax())]
    return kept if len(kept) >= max(count - half, len(far) / 2) else far


def _sweep(distances: sp.csr_array, component: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An order of the areas, one component after another, whose first part is connected wherever it is cut.

    With u and v at opposite ends of a component, sort by d(u) - d(v) and then d(u). A step towards u always moves
    earlier in that order, so every area before a cut keeps its path to u.
    """
    size = np.bincount(component)

    def from_farthest(distance: np.ndarray) -> np.ndarray:
        ends = np.lexsort((distance, component))[size.cumsum() - 1]
        return dijkstra(distances, directed=False, indices=ends, min_only=True)

    from_u = from_farthest(from_farthest(rng.random(len(component))))
    return np.lexsort((from_u, from_u - from_farthest(from_u), component, -size[component]))
