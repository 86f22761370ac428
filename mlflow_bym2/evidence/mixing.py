"""R-hat, effective sample sizes and Monte Carlo error of thousands of areas at once.

The formulas are from Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), and a test holds them equal to ArviZ's.
ArviZ takes each area in turn, with five sorts and four Fourier transforms, which on a national map costs more than the
sampling. Here one sort serves every rank, and autocovariances stop at the first lag that Geyer's rule discards.
"""

import numba
import numpy as np
from scipy.special import ndtri

COLUMNS = ("r_hat", "ess_bulk", "ess_tail", "mcse")
_kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})


def mixing(draws: np.ndarray) -> np.ndarray:
    """`COLUMNS` for each row of (areas, chains, draws). Constant or non-finite draws give NaN."""
    areas, chains, length = draws.shape
    half = length // 2
    halves = draws if length == 2 * half else np.delete(draws, half, axis=2)
    flat = np.ascontiguousarray(halves).reshape(areas, 2 * chains * half)
    # The normal score of every rank, and of every half rank, which is what ties average to.
    scores = ndtri((np.arange(2, 2 * flat.shape[1] + 1) / 2 - 3 / 8) / (flat.shape[1] + 1 / 4))
    return _mixing(flat, np.argsort(flat, axis=1), scores, 2 * chains)


@_kernel
def _mixing(flat: np.ndarray, orders: np.ndarray, scores: np.ndarray, chains: int) -> np.ndarray:
    result, size = np.full((len(flat), 4), np.nan), flat.shape[1]
    for area in range(len(flat)):
        values, order = flat[area].astype(np.float64), orders[area]
        low, high = values[order[0]], values[order[-1]]
        if not (np.isfinite(low) and np.isfinite(high) and low < high):
            continue
        bulk = _normal_scores(values, order, scores).reshape(chains, -1)
        distance = np.abs(values - (values[order[size // 2 - 1]] + values[order[size // 2]]) / 2)
        folded = _normal_scores(distance, _outwards(distance, order), scores).reshape(chains, -1)
        tails = [_ess((values <= values[order[int(p * (size - 1))]]).reshape(chains, -1) * 1.0) for p in (0.05, 0.95)]
        result[area, 0], result[area, 1], result[area, 2] = max(_r_hat(bulk), _r_hat(folded)), _ess(bulk), min(tails)
        result[area, 3] = np.sqrt(values.var() * size / (size - 1) / _ess(values.reshape(chains, -1)))
    return result


@_kernel
def _normal_scores(values: np.ndarray, order: np.ndarray, scores: np.ndarray) -> np.ndarray:
    normal, first = np.empty(len(values)), 0
    for last in range(len(values)):
        if last + 1 == len(values) or values[order[last + 1]] != values[order[last]]:
            for tied in range(first, last + 1):
                normal[order[tied]] = scores[first + last]
            first = last + 1
    return normal


@_kernel
def _outwards(distance: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The order of the distances from the median, merged from the two ends of the order of the values."""
    merged, low, high = np.empty_like(order), 0, len(order) - 1
    for place in range(len(order) - 1, -1, -1):
        lower = distance[order[low]] > distance[order[high]]
        merged[place] = order[low] if lower else order[high]
        low, high = low + lower, high - (not lower)
    return merged


@_kernel
def _centred(chains: np.ndarray) -> tuple[np.ndarray, float]:
    """Each chain less its mean, and the variance of those means."""
    means = np.array([_lagged(chains[c : c + 1], -1) for c in range(len(chains))])
    return chains - means.reshape(-1, 1), means.var() * len(means) / (len(means) - 1)


@_kernel
def _lagged(chains: np.ndarray, lag: int) -> float:
    """The mean product of values `lag` apart; for a lag of -1, the mean value."""
    total = 0.0
    for chain in chains:
        later = chain[max(lag, 0) :]
        for t in range(len(later)):
            total += later[t] * (chain[t] if lag >= 0 else 1.0)
    return total / chains.size


@_kernel
def _r_hat(chains: np.ndarray) -> float:
    (centred, between), length = _centred(chains), chains.shape[1]
    return np.sqrt((1 + between / _lagged(centred, 0)) * (length - 1) / length)


@_kernel
def _ess(chains: np.ndarray) -> float:
    (centred, between), length = _centred(chains), chains.shape[1]
    variance = _lagged(centred, 0)
    within, overall = variance * length / (length - 1), variance + between
    if overall == 0:
        return chains.size
    even, odd = 1.0, 1 - (within - _lagged(centred, 1)) / overall
    total, least, lag = 0.0, np.inf, 2
    while lag < length - 2 and even + odd > 0:
        least = min(least, even + odd)
        total += least
        even = 1 - (within - _lagged(centred, lag)) / overall
        odd = 1 - (within - _lagged(centred, lag + 1)) / overall
        lag += 2
    time = 2 * total - 1 + (even if even > 0 or even + odd >= 0 else 0.0)
    return chains.size / max(time, 1 / np.log10(chains.size))
