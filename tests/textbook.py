"""BYM2 as the textbooks write it: the oracle for the whitened sampler, and a peer in the benchmarks."""

import numpy as np
import nutpie
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform


def textbook_model(problem, costs=None):
    """With `costs`, which is each area's (claims, mean cost), the likelihood is PyMC's Gamma and not its Poisson."""
    graph, priors, likelihood = problem.graph, problem.priors, problem.likelihood
    size, order = np.bincount(graph.component), np.argsort(graph.component, kind="stable")
    with pm.Model() as model:
        sigma = pm.HalfNormal("sigma", priors.sigma_scale)
        rho = pm.Beta("rho", priors.rho_a, priors.rho_b)
        coef = pm.Normal("coef", 0, priors.coefficient_scale, shape=len(problem.names))
        theta = pm.Normal("theta", shape=len(graph.ids))
        pieces = [
            pm.Flat(f"phi{c}", shape=int(areas), default_transform=ZeroSumTransform([-1]))
            for c, areas in enumerate(size[size > 1])
        ]
        lone = [pm.Normal("lone", shape=int((size == 1).sum()))] if (size == 1).any() else []
        field = pt.concatenate(pieces + lone)[np.argsort(order)]
        pm.Potential("icar", -0.5 * pt.sum((field[graph.left] - field[graph.right]) ** 2))
        phi = field / np.sqrt(graph.scale[graph.component])
        eta = pm.Deterministic("eta", problem.design @ coef + sigma * (pt.sqrt(rho) * phi + pt.sqrt(1 - rho) * theta))
        seen = np.flatnonzero(likelihood.rate > 0)
        if costs is None:
            pm.Poisson("claims", likelihood.rate[seen] * pt.exp(eta[seen]), observed=likelihood.events[seen])
        else:
            shape = likelihood.shape * costs[0][seen]
            pm.Gamma("cost", alpha=shape, beta=shape / pt.exp(eta[seen]), observed=costs[1][seen])
    return model


def sample_textbook(problem, costs=None, **options):
    compiled = nutpie.compile_pymc_model(textbook_model(problem, costs), var_names=["sigma", "rho", "coef", "eta"])
    return nutpie.sample(compiled, **{"chains": 4, "seed": 1, "progress_bar": False, "save_warmup": False} | options)
