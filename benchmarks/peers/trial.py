"""One sampler on one book: run it, judge its draws by the `convergence` gate, and run it harder while time allows."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from arviz_stats.base import array_stats

from benchmarks.peers.samplers import CHAINS, SCALARS
from mlflow_bym2.evidence.convergence import parameter
from mlflow_bym2.evidence.intervals import LogFactor
from mlflow_bym2.governance.gates.convergence import faults
from mlflow_bym2.schema.fit import Part, Rung
from mlflow_bym2.schema.gates import ConvergenceLimits

_FEWEST_DRAWS = 50
_SECONDS_TO_SAVE = 45


class NoDrawsError(Exception):
    """The run ended with nothing to judge."""


@dataclass(frozen=True)
class Peer:
    name: str
    python: Path
    program: Path | None = None
    stops: bool = False
    """Whether it stops at the deadline by itself, with the draws that it has."""


@dataclass(frozen=True)
class Trial:
    part: Part
    areas: pl.DataFrame
    faults: list[str]
    target_accept: float | None
    wall: float
    cpu: float
    peak_mb: float

    @property
    def draws(self) -> int:
        return self.part.rungs[0].draws

    @property
    def ess(self) -> float:
        return min(self.part.parameters[name].ess_bulk or 0 for name in ("sigma", "rho"))


def best_trial(peer: Peer, folder: Path, seed: int, limit: float) -> Trial:
    """The first run that passes, or else the last. Earlier runs are not charged, as if its settings were known."""
    deadline = time.time() + limit
    trial = run(peer, folder, seed, deadline, 1000, None)
    while trial.faults:
        draws, accept = trial.draws, trial.target_accept
        if not trial.part.rungs[0].divergences:
            draws = round(draws * np.clip(800 / max(trial.ess, 1), 1.5, 6))
        elif accept == 0.99:
            break
        else:
            accept = 0.99 if accept else 0.95
        if trial.wall * (draws / trial.draws if accept == trial.target_accept else 2) > deadline - time.time():
            break
        try:
            trial = run(peer, folder, seed, deadline, draws, accept)
        except NoDrawsError:
            break
    return trial


def run(peer: Peer, folder: Path, seed: int, deadline: float, draws: int, target_accept: float | None) -> Trial:
    settings = {"sampler": peer.name, "program": peer.program, "seed": seed, "deadline": deadline, "draws": draws}
    (folder / "run.json").write_text(json.dumps(settings | {"target_accept": target_accept}, default=str))
    command = [peer.python, Path(__file__).with_name("samplers.py"), folder]
    own = {"PYTHONPATH": str(Path(__file__).parents[2]), "OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": ""}
    start = time.time()
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | own, stdout=log, stderr=log, start_new_session=True)
    try:
        process.wait(deadline - start + _SECONDS_TO_SAVE * peer.stops)
    except subprocess.TimeoutExpired:
        raise NoDrawsError("no draws within the time limit") from None
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    if process.returncode:
        print((folder / "log").read_text()[-3000:], file=sys.stderr)
        raise NoDrawsError(f"failed with status {process.returncode}")
    return _judged(dict(np.load(folder / "draws.npz")), np.load(folder / "book.npz")["expected"], start, target_accept)


def _judged(found: dict[str, np.ndarray], expected: np.ndarray, start: float, target_accept: float | None) -> Trial:
    if (draws := found["sigma"].shape[1]) < _FEWEST_DRAWS:
        raise NoDrawsError("still tuning at the time limit")
    areas = LogFactor.of(found["effect"]).rebased(expected).summary(CHAINS).with_row_index("area")
    health = {"divergences": int(found["diverging"].sum()), "bfmi": np.min(array_stats.bfmi(found["energy"]))}
    rung = Rung(chains=CHAINS, draws=draws, tune=0, target_accept=0, gradients_per_draw=0, **health)
    parameters = {name: parameter(found[name].astype(float)) for name in SCALARS}
    part = Part(name="claims", peril="claims", measure="frequency", parameters=parameters, rungs=(rung,))
    seconds = float(found["ended"]) - start, float(found["cpu"])
    return Trial(part, areas, faults(part, areas, ConvergenceLimits()), target_accept, *seconds, found["peak"] / 1024)
