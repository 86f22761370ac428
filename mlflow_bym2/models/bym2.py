"""The BYM2 density, written once, in PyMC, over whitened coordinates.

The model holds no numbers: every array is an argument, so one compiled function, which PyTensor keeps on disk, serves
every book, map and prior.
"""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

from mlflow_bym2.models import ops
from mlflow_bym2.models.whitening import Coordinates, features

Compiled = Callable[..., tuple[np.ndarray, ...]]


def bym2_model(data: Any) -> pm.Model:
    """`data` is `Coordinates` of symbolic arrays. The model's one free variable is close to a standard normal."""
    count, areas = data.design.shape
    sigma_scale, rho_a, rho_b, coefficient_scale = (data.prior[k] for k in range(4))
    with pm.Model(check_bounds=False) as model:
        standard = pm.Flat("standard", shape=2 + count + 2 * areas)
        z_coef, z_phi = standard[2 : 2 + count], standard[2 + count : 2 + count + areas]
        z_theta = standard[2 + count + areas :]

        # (su, sv) in polar form. The radius may be negative, which only mirrors phi and theta, so that sigma = 0 is no
        # boundary. Beta(0.5, 0.5) is flat in the angle, and so a standard normal in its probit.
        radius = data.hyper[0] + data.hyper[2] * standard[0]
        probit = data.hyper[1] + data.hyper[3] * standard[0] + data.hyper[4] * standard[1]
        angle, rest = (np.pi / 4 * pt.erfc(side * probit / np.sqrt(2)) for side in (-1, 1))
        su, sv = radius * pt.sin(angle), radius * pt.sin(rest)
        sigma, rho = pm.Deterministic("sigma", pt.abs(radius)), pm.Deterministic("rho", pt.sin(angle) ** 2)
        pm.Potential("sigma prior", pm.logp(pm.HalfNormal.dist(sigma_scale), sigma))
        tilt = (rho_a - 0.5) * pt.log(rho) + (rho_b - 0.5) * pt.log(pt.sin(rest) ** 2)
        pm.Potential("rho prior", tilt - 0.5 * probit**2)

        size, terms = features(su, sv**2, data.anchor)
        basis = pt.stack(terms)
        coef_scale = pt.sqrt(data.coef_variance[0] + su**2 * data.coef_variance[1] + sv**2 * data.coef_variance[2])
        coef_shift = pt.dot(data.coef_root, coef_scale * z_coef)
        coef = pm.Deterministic("coef", pt.dot(basis, data.coef_mean) + coef_shift)
        pm.Potential("coef prior", pm.logp(pm.Normal.dist(0, coefficient_scale), coef).sum())

        fixed, scales = pt.dot(coef, data.design), pt.stack([su, sv])
        loading = size * pt.concatenate([basis, coef_shift])
        mean = ops.phi_mean(fixed, loading, scales, data.phi_pull, data.degree, data.w, data.pseudo)
        scale = ops.phi_scale(scales, data.pivot_rest, data.pivot_gain, data.pivot_damping)
        phi, of_phi = ops.phi(z_phi, mean, scale, data.to_sum, data.bounds, data.starts, data.rows, data.values)
        icar = ops.roughness(phi, data.left, data.right, data.edge_weight)
        pm.Potential("phi prior", -icar - 0.5 * pt.sum(data.lone * phi**2))

        smooth = fixed + su * phi
        theta, of_theta = ops.theta(z_theta, smooth, scales, data.w, data.pseudo, data.centre)
        pm.Potential("theta prior", -0.5 * pt.sum(theta**2))

        eta = pm.Deterministic("eta", smooth + sv * theta)
        pm.Potential("likelihood", pt.sum(data.events * eta - data.rate * ops.exp(eta)))
        pm.Potential("jacobian", pt.log(coef_scale).sum() + of_phi[0] + of_theta[0])
    return model


def compiled(data: Coordinates) -> tuple[Compiled, Compiled]:
    """Two functions of (point, *data): the log density with its gradient, and (sigma, rho, coef, eta)."""
    return _compile(tuple((array.dtype.name, array.ndim) for array in data))


@functools.cache
def _compile(types: tuple[tuple[str, int], ...]) -> tuple[Compiled, Compiled]:
    data = [pt.tensor(dtype=dtype, shape=(None,) * ndim) for dtype, ndim in types]
    model = bym2_model(Coordinates(*data))
    point, density = model.value_vars[0], model.logp()

    def jit(outputs: list[Any]) -> Compiled:
        function = pytensor.function([point, *data], outputs, mode="NUMBA", on_unused_input="ignore")
        # PyTensor's own wrapper holds the GIL, which would let only one chain run at a time.
        return numba.njit(function.vm.jit_fn.py_func, nogil=True, cache=True)

    named = model.replace_rvs_by_values([model[name] for name in ("sigma", "rho", "coef", "eta")])
    return jit([density, pt.grad(density, point)]), jit(named)
