"""Exact NUTS on a BYM2 posterior, by nutpie, in whitened coordinates."""

import ctypes
import os
import platform
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

import numpy as np
from nutpie import sample as run_nuts
from nutpie.compiled_pyfunc import from_pyfunc
from threadpoolctl import threadpool_limits

from mlflow_bym2.errors import Bym2Error, InputError
from mlflow_bym2.models.bym2 import compiled
from mlflow_bym2.models.draws import BATCH, Draws
from mlflow_bym2.models.laplace import Laplace
from mlflow_bym2.models.problem import Problem
from mlflow_bym2.models.whitening import whiten
from mlflow_bym2.progress import Advance
from mlflow_bym2.schema.fit import Sampling

MOST_VALUES = 2_000_000_000
"""Chains x draws x areas: 8 GB of draws, on disk."""

_LARGE_MAP = 25_000
_STATISTICS = ("diverging", "energy", "n_steps", "step_size")


@dataclass(frozen=True)
class Fit:
    """Draws, as (chains, draws) or (chains, draws, areas), with areas in the graph's order."""

    scalars: dict[str, np.ndarray]
    """sigma, rho, alpha, and each coefficient in its own units."""
    effect: Draws
    """The log of each area's mean over its stage 1 expectation. Not rebased."""
    statistics: dict[str, np.ndarray]
    problem: Problem
    sampling: Sampling
    """As it was run, with its `target_accept`."""


class Sampler:
    """Holds a posterior's coordinates, so that each rung of the ladder reuses them."""

    def __init__(self, problem: Problem, stream: int = 0) -> None:
        """Posteriors whose draws will be combined need different `stream`s, or one seed would correlate them."""
        self.stream = stream
        with threadpool_limits(1):  # The same sums in the same order on any machine, and faster at these sizes.
            self.problem, (self.data, order) = problem, whiten(Laplace(problem))
        self.density, self.parameters = compiled(self.data)
        self.back = np.argsort(order)
        self.dimensions = 2 + len(problem.names) + 2 * len(self.back)
        for function in self.density, self.parameters:
            function(np.zeros(self.dimensions), *self.data)

    def sample(self, sampling: Sampling, advance: Advance = lambda _share: None) -> Fit:
        shape = sampling.chains, sampling.draws, len(self.back)
        if np.prod(shape) > MOST_VALUES:
            raise InputError(f"Chains x draws x areas is above the limit of {MOST_VALUES:,}. Lower --draws.")
        sampling = sampling.model_copy(update={"target_accept": sampling.target_accept or _acceptance(shape[2])})
        if shape[2] >= _LARGE_MAP:
            _keep_freed_memory()
        out = Draws(*shape)
        chains = [_Chain(self, sampling, number, out) for number in range(sampling.chains)]
        # Below this size a gradient takes less time than handing the GIL to another thread.
        workers = min(sampling.chains, os.cpu_count() or 1) if shape[2] >= 400 else 1
        with threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
            try:
                running = [pool.submit(chain.run) for chain in chains]
                while wait(running, timeout=0.2).not_done and not any(chain.error for chain in chains):
                    advance(sum(chain.done for chain in chains) / (len(chains) * (sampling.tune + sampling.draws)))
            finally:
                for chain in chains:
                    chain.stop.set()
        if errors := [chain.error for chain in chains if chain.error]:
            raise errors[0]
        statistics = {name: np.array([future.result()[name] for future in running]) for name in _STATISTICS}
        values = np.array([chain.scalars for chain in chains])
        coef = self.problem.likelihood.sign * values[..., 2:] @ self.problem.to_own_units.T
        scalars = {"sigma": values[..., 0], "rho": values[..., 1]} | dict(
            zip(self.problem.names, np.moveaxis(coef, -1, 0), strict=True)
        )
        return Fit(scalars, out, statistics, self.problem, sampling)


def sample(problem: Problem, sampling: Sampling) -> Fit:
    return Sampler(problem).sample(sampling)


class _Chain:
    """Writes its own draws of the effects, so that nutpie stores nothing of the size of the map."""

    def __init__(self, sampler: Sampler, sampling: Sampling, number: int, effect: Draws) -> None:
        self.sampler, self.sampling, self.number, self.effect = sampler, sampling, number, effect
        self.rng = np.random.default_rng([sampling.seed, sampler.stream, number])
        self.scalars = np.empty((sampling.draws, 2 + len(sampler.problem.names)))
        self.done, self.stop = 0, threading.Event()
        self.batch: list[np.ndarray] = []
        self.error: Bym2Error | None = None

    def run(self) -> dict[str, np.ndarray]:
        if self.stop.is_set():
            return {}
        size, sampling = self.sampler.dimensions, self.sampling
        model = from_pyfunc(
            size,
            lambda: self._density,
            lambda *_: self._keep,
            [np.dtype(float)],
            [()],
            ["sigma"],
            # nutpie's first mass matrix is the size of the gradient, which at such a point is close to the identity.
            make_initial_point_fn=lambda _seed: self.rng.choice([-1.0, 1.0], size),
        )
        running = run_nuts(
            model,
            chains=1,
            draws=sampling.draws,
            tune=sampling.tune,
            seed=int(self.rng.integers(2**63)),
            target_accept=sampling.target_accept,
            exact_normal_trajectory=True,
            progress_bar=False,
            return_raw_trace=True,
            blocking=False,
        )
        while not self.stop.is_set():
            try:
                trace = running.wait(timeout=0.1)
            except TimeoutError:
                continue
            statistics = trace.get_arrow_trace()[1][0]
            return {name: statistics.column(name).to_numpy()[sampling.tune :] for name in _STATISTICS}
        running.cancel()
        return {}

    def _density(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        density, gradient = self.sampler.density(point, *self.sampler.data)
        return float(density), gradient

    def _keep(self, point: np.ndarray) -> dict[str, Any]:
        draw = self.done - self.sampling.tune
        self.done += 1
        if draw >= 0:
            sigma, rho, coef, eta = self.sampler.parameters(point, *self.sampler.data)
            self.scalars[draw] = sigma, rho, *coef
            self.batch.append(self.sampler.problem.likelihood.sign * eta.astype(np.float32)[self.sampler.back])
            if len(self.batch) == BATCH or draw + 1 == self.sampling.draws:
                self._write(draw + 1 - len(self.batch))
        return {"sigma": np.array(0.0)}

    def _write(self, first: int) -> None:
        batch, self.batch = np.array(self.batch), []
        try:
            self.effect.write(self.number, first, batch)
        except Bym2Error as error:  # Raised through nutpie, it would lose its type and its message.
            self.error = error


def _acceptance(areas: int) -> float:
    """A small map's posterior is further from normal, and its steps are cheap."""
    return 0.8 if areas >= 2000 else 0.9 if areas >= 500 else 0.95


def _keep_freed_memory() -> None:
    """glibc would hand each gradient's arrays back to the system, and faulting them in again doubles the time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for setting, size in (trim_threshold, 2**29), (top_pad, 2**26), (mmap_threshold, 2**25):
            ctypes.CDLL(None).mallopt(setting, size)
