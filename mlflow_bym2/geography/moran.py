"""Moran's I of residuals, with row-standardised weights and a one-sided, seeded p-value.

Counts are tested on Pearson residuals against a multinomial bootstrap. Log ratios, or a permutation of counts, would
mistake a map of where the exposure is thin for a map of risk.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.schema.geography import Moran

_REPLICATES, _REPLICATES_IF_LARGE = 999, 199
_LARGE = 2_000
_FEWEST_AREAS = 4
_CELLS_AT_ONCE = 250_000
_UNDEFINED = Moran(i=None, p=None)


def moran(graph: AreaGraph, claims: np.ndarray, expected: np.ndarray, *, seed: int) -> Moran:
    """Whether claims depart from `expected`, taken at the claims' own level, alike in neighbouring areas.

    Areas with nothing expected have no residual. They are left out, as are areas left without a neighbour.
    """
    used, adjacency = _among(graph, expected > 0)
    claims = claims[used]
    total = round(claims.sum())
    if total == 0:
        return _UNDEFINED
    share = expected[used] / expected[used].sum()
    rng = np.random.default_rng(seed)

    def pearson(counts: np.ndarray) -> np.ndarray:
        mean = share * counts.sum(axis=-1, keepdims=True)
        return (counts - mean) / np.sqrt(mean)

    return _test(adjacency, pearson(claims), lambda size: pearson(rng.multinomial(total, share, size)))


def moran_of_residuals(graph: AreaGraph, residuals: np.ndarray, *, seed: int) -> Moran:
    """The test by permutation, for residuals of equal variance such as those of severity. NaN marks an area without."""
    used, adjacency = _among(graph, np.isfinite(residuals))
    values = residuals[used]
    rng = np.random.default_rng(seed)
    return _test(adjacency, values, lambda size: rng.permuted(np.tile(values, (size, 1)), axis=1))


def _among(graph: AreaGraph, observed: np.ndarray) -> tuple[np.ndarray, sp.csr_array]:
    adjacency = graph.adjacency()
    used = observed & (adjacency @ observed > 0)
    return used, adjacency[used][:, used]


def _test(adjacency: sp.csr_array, residuals: np.ndarray, simulate: Callable[[int], np.ndarray]) -> Moran:
    if len(residuals) < _FEWEST_AREAS or np.ptp(residuals) < 1e-9:
        return _UNDEFINED
    import esda
    from libpysal.graph import Graph

    weights = (sp.diags_array(1 / adjacency.sum(axis=1)) @ adjacency).tocsr().sorted_indices()
    with np.errstate(all="ignore"):  # esda also works out normal approximations, which fail on tiny maps.
        observed = float(esda.Moran(residuals, Graph.from_sparse(weights), transformation="O", permutations=0).I)
    replicates = _REPLICATES if len(residuals) <= _LARGE else _REPLICATES_IF_LARGE
    batch = max(1, _CELLS_AT_ONCE // len(residuals))
    as_high = done = 0
    # Once p is sure to be above 0.1, further replicates could change no decision (Besag and Clifford, 1991).
    while done < replicates and as_high <= replicates / 10:
        z = simulate(min(batch, replicates - done))
        done += len(z)
        z = (z - z.mean(axis=1, keepdims=True)).T
        # I = z'Wz / z'z. Ties are common with few claims, and count against significance.
        as_high += int(((z * (weights @ z)).sum(axis=0) >= (observed - 1e-12) * (z * z).sum(axis=0)).sum())
    return Moran(i=observed, p=(1 + as_high) / (1 + done))
