"""Component-wise L2 boosting. It needs only the Gram matrix of [Z y], so a step costs the same at any size."""

import numpy as np

_STEP = 0.1


def boost(gram: np.ndarray, steps: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients after 0 to `steps` steps, and each column's credit: the fall in the sum of squares it gave."""
    squares, correlation = np.diag(gram)[:-1], gram[:-1, -1].copy()
    inverse = np.divide(1, squares, out=np.zeros(len(squares)), where=allowed & (squares > 0))
    moves, credit = np.zeros((steps + 1, len(squares))), np.zeros(len(squares))
    for move in moves[1:]:
        j = np.argmax(fall := correlation**2 * inverse)
        move[j] = _STEP * correlation[j] * inverse[j]
        credit[j] += _STEP * (2 - _STEP) * fall[j]
        correlation -= move[j] * gram[j, :-1]
    return moves.cumsum(axis=0), credit


def held_out_path(grams: np.ndarray, steps: int, allowed: np.ndarray) -> np.ndarray:
    """The sum of squares after each step, with each fold of `grams` predicted from the others."""
    whole = grams.sum(axis=0)
    return np.sum([_squares(fold, boost(whole - fold, steps, allowed)[0]) for fold in grams], axis=0)


def held_out_least_squares(grams: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Each fold's sum of squares under the others' least squares on the columns marked."""
    at = np.flatnonzero(columns)
    coefficients = np.zeros((len(grams), len(columns)))
    for own, rest in zip(coefficients, grams.sum(axis=0) - grams, strict=True):
        own[at] = np.linalg.lstsq(rest[np.ix_(at, at)], rest[at, -1])[0]
    return np.array([_squares(fold, own) for fold, own in zip(grams, coefficients, strict=True)])


def _squares(gram: np.ndarray, b: np.ndarray) -> np.ndarray:
    return gram[-1, -1] - 2 * b @ gram[:-1, -1] + (b @ gram[:-1, :-1] * b).sum(axis=-1)
