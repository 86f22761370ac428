"""The sparse operations that the density is built from, as PyTensor operations with numba kernels."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad, disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

_KERNELS: dict[str, Any] = {}
_ADJOINTS = {"correlate": "correlate_adjoint", "spread": "total", "laplacian": "laplacian"}
_ADJOINTS |= {adjoint: name for name, adjoint in _ADJOINTS.items()}


class Kernel(Op):
    """Applies the named kernel to its first input. Only a linear kernel has a gradient, and only in that input."""

    __props__ = ("kernel",)

    def __init__(self, kernel: str) -> None:
        self.kernel = kernel

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(value) for value in inputs], [pt.dvector()])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[np.ndarray]]) -> None:
        outputs[0][0] = _KERNELS[self.kernel](*inputs)

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position == 0] for position in range(len(node.inputs))]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        adjoint = Kernel(_ADJOINTS[self.kernel])(cotangents[0], *inputs[1:])
        return [adjoint, *(disconnected_type() for _ in inputs[1:])]


@register_funcify_default_op_cache_key(Kernel)
def _funcify(op: Kernel, **_: Any) -> tuple[Any, int]:
    # PyTensor keeps compiled graphs on disk. The checksum retires them when a kernel changes.
    return _KERNELS[op.kernel], zlib.crc32(Path(__file__).read_bytes())


def _kernel(function: Callable[..., np.ndarray]) -> Kernel:
    name = function.__name__
    _KERNELS[name] = numba.njit(function, fastmath={"contract", "reassoc", "nsz"}, boundscheck=False)
    return Kernel(name)


@_kernel
def correlate(x: np.ndarray, starts: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Solve L' y = x, for a unit lower triangle L whose strict part is given by column."""
    y = x.copy()
    for j in range(len(y) - 1, -1, -1):
        value = y[j]
        for k in range(starts[j], starts[j + 1]):
            value -= values[k] * y[rows[k]]
        y[j] = value
    return y


@_kernel
def correlate_adjoint(x: np.ndarray, starts: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    y = x.copy()
    for j in range(len(y)):
        value = y[j]
        for k in range(starts[j], starts[j + 1]):
            y[rows[k]] -= values[k] * value
    return y


@_kernel
def total(x: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The sum of each run of areas between consecutive bounds."""
    y = np.zeros(len(bounds) - 1)
    for c in range(len(y)):
        value = 0.0
        for i in range(bounds[c], bounds[c + 1]):
            value += x[i]
        y[c] = value
    return y


@_kernel
def spread(x: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    y = np.empty(bounds[-1])
    for c in range(len(x)):
        y[bounds[c] : bounds[c + 1]] = x[c]
    return y


@_kernel
def laplacian(x: np.ndarray, left: np.ndarray, right: np.ndarray, weight: np.ndarray) -> np.ndarray:
    y = np.zeros(len(x))
    for k in range(len(weight)):
        flow = weight[k] * (x[left[k]] - x[right[k]])
        y[left[k]] += flow
        y[right[k]] -= flow
    return y


def roughness(x: Any, *edges: Any) -> Any:
    """x'Qx / 2 for the weighted Laplacian Q, written so that its gradient, Qx, reuses the one pass over the edges."""
    slope = disconnected_grad(laplacian(x, *edges))
    return pt.sum((x - 0.5 * disconnected_grad(x)) * slope)


def log_product(x: Any) -> Any:
    """sum(log(x)), with a logarithm for each eight values where the plain form would take one for each."""
    fixed = disconnected_grad(x)
    return _log_product(fixed)[0] + pt.sum(x / fixed - 1)


@_kernel
def _log_product(x: np.ndarray) -> np.ndarray:
    whole, value = len(x) // 8, 0.0
    for i in range(whole):
        product = 1.0
        for k in range(8):
            product *= x[8 * i + k]
        value += np.log(product)
    return np.array([value + np.log(x[8 * whole :]).sum()])
