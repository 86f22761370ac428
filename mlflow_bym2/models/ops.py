"""The loops of `models.kernels`, as PyTensor operations."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad, disconnected_type
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch.basic import register_funcify_default_op_cache_key

from mlflow_bym2.models import kernels


class Kernel(Op):
    """The named kernel, which gives `results` vectors. It has a gradient in its first `varying` inputs."""

    __props__ = ("kernel", "results", "varying")

    def __init__(self, kernel: str, results: int = 1, varying: int = 0) -> None:
        self.kernel, self.results, self.varying = kernel, results, varying

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, [pt.as_tensor(value) for value in inputs], [pt.dvector() for _ in range(self.results)])

    def perform(self, node: Apply, inputs: list[np.ndarray], outputs: list[list[np.ndarray]]) -> None:
        results = getattr(kernels, self.kernel)(*inputs)
        for output, result in zip(outputs, results if self.results > 1 else [results], strict=True):
            output[0] = result

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[position < self.varying] * self.results for position in range(len(node.inputs))]

    def pullback(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> list[Any]:
        adjoint = Kernel(f"{self.kernel}_adjoint", self.varying)
        gradients = adjoint(*cotangents, *outputs, *inputs, return_list=True)
        return [*gradients, *(disconnected_type() for _ in inputs[self.varying :])]


@register_funcify_default_op_cache_key(Kernel)
def _funcify(op: Kernel, **_: Any) -> tuple[Any, int]:
    # PyTensor keeps compiled graphs on disk. The checksum retires them when a kernel changes.
    return getattr(kernels, op.kernel), zlib.crc32(Path(kernels.__file__).read_bytes())


phi_mean, phi_scale = Kernel("phi_mean", varying=3), Kernel("phi_scale", varying=1)
phi, theta = Kernel("phi", results=2, varying=3), Kernel("theta", results=2, varying=3)


def roughness(x: Any, *edges: Any) -> Any:
    """x'Qx / 2 for the weighted Laplacian Q, written so that its gradient, Qx, reuses the one pass over the edges."""
    fixed = disconnected_grad(x)
    return pt.sum((x - 0.5 * fixed) * Kernel("laplacian")(fixed, *edges))


def exp(x: Any) -> Any:
    """In a loop of its own. Fused with its neighbours, it would keep them all from being vectorised."""
    fixed = disconnected_grad(x)
    return Kernel("exp")(fixed) * (1 + (x - fixed))
