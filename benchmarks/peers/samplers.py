"""One run of one sampler, in its own process: python samplers.py FOLDER

It reads `book.npz` and `run.json` from the folder, and writes `draws.npz`. Each sampler imports only its own libraries,
since they do not share an environment. CPU time covers tuning and drawing, and not imports or compiling.
"""

import io
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

CHAINS = 4
SCALARS = "sigma", "rho", "alpha"
Found = dict[str, Any]
"""`SCALARS`, `energy` and `diverging` as (chains, draws); `effect` as (chains, draws, areas); and `cpu` seconds."""


def mlflow_bym2(book: SimpleNamespace, run: SimpleNamespace) -> Found:
    """As `refresh` samples. The Laplace fit and the whitening count as sampling."""
    from mlflow_bym2.models.sampler import Sampler
    from mlflow_bym2.schema.fit import Sampling

    pair = SimpleNamespace(left=[0], right=[1], claims=np.ones(2), expected=np.ones(2))
    Sampler(_problem(pair))  # Loads the compiled density, which serves every book.
    problem, start = _problem(book), time.process_time()
    fit = Sampler(problem).sample(Sampling(seed=run.seed, draws=run.draws, target_accept=run.target_accept))
    return {"effect": fit.effect[..., :], "cpu": time.process_time() - start, **fit.scalars, **fit.statistics}


def textbook(book: SimpleNamespace, run: SimpleNamespace) -> Found:
    """The tests' oracle, with nutpie's integrator for near-normal targets. At the deadline it gives what it has."""
    import nutpie

    from tests.textbook import textbook_model

    model = nutpie.compile_pymc_model(textbook_model(_problem(book)), var_names=["sigma", "rho", "coef", "eta"])
    start = time.process_time()
    running = nutpie.sample(
        model, chains=CHAINS, cores=CHAINS, draws=run.draws, tune=400, seed=run.seed,
        target_accept=run.target_accept or 0.8, exact_normal_trajectory=True, save_warmup=False, progress_bar=False,
        blocking=False,
    )  # fmt: skip
    try:
        trace = running.wait(timeout=max(0, run.deadline - time.time()))
    except TimeoutError:
        trace = running.abort()
    draws, cpu = trace.posterior, time.process_time() - start
    return _of_trace(trace, draws["coef"].values[..., 0], draws["eta"].values) | {"cpu": cpu}


def insurance_spatial(book: SimpleNamespace, run: SimpleNamespace) -> Found:
    """Under nutpie, and given the scaling factor, which it would find by a dense eigendecomposition.

    It takes only a connected map and positive exposure. So each island is linked to the mainland area nearest in the
    order of ids, which changes the model there, and an empty area expects 1e-9 claims.
    """
    import nutpie
    import scipy.sparse as sp
    from insurance_spatial import BYM2Model
    from insurance_spatial.adjacency import AdjacencyMatrix

    n, mainland = len(book.claims), np.flatnonzero(book.component == 0)
    islands = np.unique(book.component, return_index=True)[1][1:]
    shore = mainland[np.minimum(np.searchsorted(mainland, islands), len(mainland) - 1)]
    links = sp.csr_matrix(
        (np.ones(len(book.left) + len(shore)), (np.r_[book.left, islands], np.r_[book.right, shore])), (n, n)
    )
    adjacency = AdjacencyMatrix(links + links.T, list(map(str, range(n))), _scaling_factor=float(book.scale[0]))
    sample, cpu = nutpie.sample, []

    def timed(*arguments: Any, **options: Any) -> Any:
        start = time.process_time()
        trace = sample(*arguments, **options)
        cpu.append(time.process_time() - start)
        return trace

    nutpie.sample = timed
    model = BYM2Model(adjacency, run.draws, CHAINS, target_accept=run.target_accept or 0.8, tune=400)
    trace = model.fit(book.claims, np.maximum(book.expected, 1e-9), random_seed=run.seed).trace
    alpha = trace.posterior["alpha"].values
    return _of_trace(trace, alpha, alpha[..., None] + trace.posterior["b"].values) | {"cpu": cpu[0]}


def cmdstan(book: SimpleNamespace, run: SimpleNamespace) -> Found:
    """A process for each chain. At the deadline it gives what they have written."""
    order = np.argsort(book.component, kind="stable")
    place, sizes = np.argsort(order), np.bincount(book.component)
    data = {
        "N": len(order), "E": len(book.left), "C": (sizes > 1).sum(), "sizes": sizes[sizes > 1],
        "scale": book.scale[book.component[order]], "left": place[book.left] + 1, "right": place[book.right] + 1,
        "claims": book.claims[order], "expected": book.expected[order],
    }  # fmt: skip
    Path("data.json").write_text(json.dumps({key: np.asarray(value).tolist() for key, value in data.items()}))
    # From a unit metric, the first hundred steps would cost more than a thousand draws.
    n = len(order)
    variances = [2 / book.claims.sum(), min(0.1, 10 / n), min(1, 300 / n), *[0.4] * (n - data["C"]), *[1.0] * n]
    Path("metric.json").write_text(json.dumps({"inv_metric": variances}))
    os.environ["MALLOC_TOP_PAD_"] = str(2**26)  # Or each gradient gives its memory back to the system.
    command = (
        f"sample num_warmup=250 num_samples={run.draws} adapt delta={run.target_accept or 0.8} algorithm=hmc "
        f"metric_file=metric.json init=0.3 data file=data.json random seed={run.seed} output sig_figs=6 refresh=0"
    ).split()
    chains = [subprocess.Popen([run.program, f"id={c + 1}", *command, f"file={c}.csv"]) for c in range(CHAINS)]
    peaks = dict.fromkeys(chains, 0)
    while (running := [chain for chain in chains if chain.poll() is None]) and time.time() < run.deadline:
        peaks |= {chain: max(peaks[chain], _peak(chain.pid)) for chain in running}
        time.sleep(0.02)
    for chain in running:
        chain.kill()
        chain.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    found = {"cpu": usage.ru_utime + usage.ru_stime, "peak": sum(peaks.values()), "ended": time.time()}
    tables = [_stan_draws(Path(f"{c}.csv")) for c in range(CHAINS)]
    draws = np.array([table[: min(map(len, tables))] for table in tables])
    scalars = dict(zip((*SCALARS, "energy", "diverging"), np.moveaxis(draws[..., :5], 2, 0), strict=True))
    return found | scalars | {"effect": draws[..., 5:][..., place]}


def _stan_draws(path: Path) -> np.ndarray:
    header, *rows = [line for line in path.open() if line.endswith("\n") and not line.startswith("#")]
    names = header.strip().split(",")
    wanted = [*map(names.index, (*SCALARS, "energy__", "divergent__")), *range(names.index("effect.1"), len(names))]
    if not rows:
        return np.empty((0, len(wanted)), np.float32)
    return np.loadtxt(io.StringIO("".join(rows)), np.float32, delimiter=",", usecols=wanted, ndmin=2)


def _of_trace(trace: Any, alpha: np.ndarray, effect: np.ndarray) -> Found:
    """A chain that was stopped is padded with NaN, so all are cut to the shortest."""
    found = {name: trace.posterior[name].values for name in ("sigma", "rho")} | {"alpha": alpha, "effect": effect}
    found |= {name: trace.sample_stats[name].values for name in ("energy", "diverging")}
    length = np.isfinite(found["sigma"]).all(axis=0).sum()
    return {name: values[:, :length] for name, values in found.items()}


def _problem(book: SimpleNamespace) -> Any:
    import polars as pl

    from mlflow_bym2.geography.graph import AreaGraph
    from mlflow_bym2.models.likelihood import Likelihood
    from mlflow_bym2.models.problem import Problem
    from mlflow_bym2.schema.fit import Priors

    ids = pl.Series([f"{i:07}" for i in range(len(book.claims))])
    graph = AreaGraph.from_edges(ids, pl.DataFrame({"a": ids.gather(book.left), "b": ids.gather(book.right)}))
    return Problem.of(graph, Likelihood(book.claims, book.expected), {}, Priors())


def _peak(pid: int) -> int:
    """In kB. Unlike getrusage's figure, this one does not start from the parent's."""
    with suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
    return 0


SAMPLERS = {
    "mlflow-bym2": mlflow_bym2,
    "cmdstan": cmdstan,
    "textbook": textbook,
    "insurance-spatial": insurance_spatial,
}

if __name__ == "__main__":
    os.chdir(sys.argv[1])
    settings = SimpleNamespace(**json.loads(Path("run.json").read_text()))
    result = SAMPLERS[settings.sampler](SimpleNamespace(**np.load("book.npz")), settings)
    result = {"ended": time.time(), "peak": _peak(os.getpid())} | result
    np.savez("draws.npz", **result | {"effect": result["effect"].astype(np.float32, copy=False)})
