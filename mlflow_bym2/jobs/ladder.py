"""Sample one part, and again, harder, for as long as its convergence is poor."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from mlflow_bym2.evidence import convergence
from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.governance.gates.convergence import faults
from mlflow_bym2.models.parts import PartData
from mlflow_bym2.models.sampler import MOST_VALUES, Fit, Sampler
from mlflow_bym2.progress import stage
from mlflow_bym2.schema.fit import Part, Rung, Sampling
from mlflow_bym2.schema.gates import ConvergenceLimits

_LONGER = 2000
_ACCEPTANCES = 0.95, 0.99


@dataclass(frozen=True)
class Sampled:
    part: Part
    fit: Fit
    effects: pl.DataFrame
    """`LogFactor.summary` of the rebased part, in the graph's order."""


def climb(data: PartData, sampling: Sampling, weight: np.ndarray) -> Sampled:
    with stage("prepare", f"Preparing {data.name}"):
        sampler = Sampler(data.problem, stream=zlib.crc32(data.name.encode()))
    rungs: tuple[Rung, ...] = ()
    while True:
        with stage("sample", f"Sampling {data.name}" + (f", try {len(rungs) + 1}" if rungs else "")) as advance:
            fit = sampler.sample(sampling, advance)
        with stage("diagnose", "Checking convergence"):
            effects = LogFactor.of(fit.effect).rebased(weight).summary(sampling.chains)
            part = data.described(parameters=convergence.parameters(fit), rungs=[rung := convergence.rung(fit)])
            found = faults(part, effects.with_columns(area=data.problem.graph.ids), ConvergenceLimits())
        rungs += (rung.model_copy(update={"faults": tuple(found)}),)
        # No rung adds chains, so too few of them is not worth a climb.
        mendable = found and sampling.escalate and sampling.chains >= ConvergenceLimits().chains
        harder = next(higher_rungs(fit.sampling, len(weight), diverged=rung.divergences > 0), None)
        if not mendable or harder is None:
            return Sampled(part.model_copy(update={"rungs": rungs}), fit, effects)
        sampling = harder
        del fit  # One rung's draws at a time.


def higher_rungs(sampling: Sampling, areas: int, *, diverged: bool) -> Iterator[Sampling]:
    """More draws, then more tuning, then smaller steps. Only smaller steps cure divergences."""
    draws = max(sampling.draws, min(_LONGER, MOST_VALUES // (sampling.chains * areas)))
    longer = sampling.model_copy(update={"draws": draws})
    tuned = longer.model_copy(update={"tune": max(sampling.tune, _LONGER)})
    if not diverged:
        yield from (rung for rung in (longer, tuned) if rung != sampling)
    higher = (rate for rate in _ACCEPTANCES if rate > (sampling.target_accept or 0))
    yield from (tuned.model_copy(update={"target_accept": rate}) for rate in higher)
