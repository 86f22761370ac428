"""A part's draws as a netCDF file, which ArviZ opens."""

from pathlib import Path

import h5netcdf
import numpy as np
import xarray as xr

from mlflow_bym2.files import writing
from mlflow_bym2.models.draws import BLOCK, blocks_of
from mlflow_bym2.models.sampler import Fit

_SAMPLE = "chain", "draw"


def write_posterior(fit: Fit, path: Path) -> None:
    """`effect` is the log of an area's mean over its stage 1 expectation, before rebasing."""
    own, terms = ("sigma", "rho", "alpha"), list(fit.problem.names[1:])
    variables = {name: (_SAMPLE, fit.scalars[name]) for name in own}
    chains, draws, areas = fit.effect.shape
    labels = {"chain": np.arange(chains), "draw": np.arange(draws), "area": fit.problem.graph.ids.to_list()}
    posterior = xr.Dataset(variables, labels)
    if terms:
        coefficients = np.stack([fit.scalars[term] for term in terms], axis=-1)
        posterior = posterior.assign_coords(term=terms).assign(coefficient=((*_SAMPLE, "term"), coefficients))
    statistics = xr.Dataset({name: (_SAMPLE, values) for name, values in fit.statistics.items()})
    with writing("The draws", path):
        path.parent.mkdir(parents=True, exist_ok=True)
        xr.DataTree.from_dict({"posterior": posterior, "sample_stats": statistics}).to_netcdf(path, engine="h5netcdf")
        with h5netcdf.File(path, "a") as file:  # xarray would want all the effects in memory.
            chunks = chains, draws, min(BLOCK, areas)
            effect = file["posterior"].create_variable("effect", (*_SAMPLE, "area"), np.float32, chunks=chunks)
            for block in blocks_of(areas):
                effect[..., block] = fit.effect[..., block]
