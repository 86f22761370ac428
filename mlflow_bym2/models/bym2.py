"""The BYM2 density, written once, in PyMC, over whitened coordinates.

The model holds no numbers: every array is an argument, so one compiled function, which PyTensor keeps on disk, serves
every book, map and prior.
"""

import functools
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from mlflow_bym2.models import ops
from mlflow_bym2.models.whitening import Coordinates, features


def bym2_model(data: Coordinates) -> pm.Model:
    """`data` holds symbolic arrays. The model's one free variable is close to a standard normal."""
    count, areas = data.design.shape
    with pm.Model(check_bounds=False) as model:
        standard = pm.Flat("standard", shape=2 + count + 2 * areas)
        z_hyper, z_coef = standard[:2], standard[2 : 2 + count]
        z_phi, z_theta = standard[2 + count : 2 + count + areas], standard[2 + count + areas :]

        h = data.hyper
        hyper = h[0] + h[2] * z_hyper[0], h[1] + h[3] * z_hyper[0] + h[4] * z_hyper[1]
        radius, angle = hyper[0], np.pi / 4 * (1 + pt.erf(hyper[1] / np.sqrt(2)))
        su, sv = radius * pt.sin(angle), radius * pt.cos(angle)
        sigma, rho = pm.Deterministic("sigma", pt.abs(radius)), pm.Deterministic("rho", pt.sin(angle) ** 2)
        odd, terms = features(su, sv**2, data.anchor)
        basis = pt.stack(terms)

        coef_log_scale = 0.5 * pt.log(data.coef_variance[0] + su**2 * data.coef_variance[1] + sv**2 * data.coef_variance[2])
        coef_shift = pt.dot(data.coef_root, z_coef * pt.exp(coef_log_scale))
        coef = pm.Deterministic("coef", pt.dot(basis, data.coef_mean) + coef_shift)

        phi_scale = 1 / pt.sqrt(data.pivot_rest + su**2 * data.pivot_gain / (1 + sv**2 * data.pivot_damping))
        normal = phi_scale * data.to_sum
        sums, sum_variance = ops.total(normal * z_phi, data.bounds), ops.total(normal**2 + data.lone, data.bounds)
        theta_scale = 1 / pt.sqrt(1 + sv**2 * data.w)
        fixed = pt.dot(coef, data.design)
        pull = pt.dot(odd * pt.concatenate([basis, coef_shift]), data.phi_mean)
        mean = (pull + su * theta_scale**2 * (data.pseudo - data.w * fixed)) / (data.degree + su**2 * theta_scale**2 * data.w)
        free = phi_scale * (z_phi - normal * ops.spread((sums + ops.total(mean, data.bounds)) / sum_variance, data.bounds))
        phi = mean + ops.correlate(free, data.starts, data.rows, data.values)
        smooth = fixed + su * phi
        theta = theta_scale * (z_theta + theta_scale * sv * (data.pseudo - data.w * smooth))
        eta = pm.Deterministic("eta", smooth + sv * theta)

        sigma_scale, rho_a, rho_b, coefficient_scale = (data.prior[k] for k in range(4))
        pm.Potential("sigma prior", pm.logp(pm.HalfNormal.dist(sigma_scale), sigma))
        pm.Potential("rho prior", -0.5 * hyper[1] ** 2 + (rho_a - 0.5) * pt.log(rho) + (rho_b - 0.5) * pt.log(pt.cos(angle) ** 2))
        pm.Potential("coef prior", pm.logp(pm.Normal.dist(0, coefficient_scale), coef).sum())
        pm.Potential("theta prior", -0.5 * pt.sum(theta**2))
        pm.Potential("phi prior", -0.5 * pt.sum(phi * (data.lone * phi + 2 * disconnected_grad(rough := ops.laplacian(phi, data.left, data.right, data.edge_weight))) - disconnected_grad(phi * rough)))
        pm.Potential("likelihood", pt.sum(data.events * eta - data.rate * pt.exp(eta)))
        pm.Potential("sums", -0.5 * pt.sum(sums**2 / sum_variance + pt.log(sum_variance)))
        pm.Potential("jacobian", coef_log_scale.sum() + pt.sum(pt.log(phi_scale * theta_scale)))
    return model


@functools.cache
def compiled(types):
    data = Coordinates(*(pt.tensor(name, dtype=dtype, shape=(None,) * ndim) for name, (dtype, ndim) in zip(Coordinates._fields, types)))
    model = bym2_model(data)
    point = model.value_vars[0]
    logp = model.logp()
    named = model.replace_rvs_by_values([model[n] for n in ("sigma", "rho", "coef", "eta")])
    def jit(outputs):
        f = pytensor.function([point, *data], outputs, mode="NUMBA", on_unused_input="ignore")
        return numba.njit(f.vm.jit_fn.py_func, nogil=True, cache=True), f
    return jit([logp, pt.grad(logp, point)]), jit(named)
