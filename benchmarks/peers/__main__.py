"""This project's sampler beside its peers, on the same books and cores, as a Markdown table (Linux only).

    python -m benchmarks.peers [--books NAME...] [--peers NAME...] [--limit SECONDS] [--to FILE]

Every sampler runs four chains in its own process, from 1,000 draws each, until the convergence gate passes or the time
limit is near. The table gives its last run:

  ESS/s       Bulk effective samples a CPU-second of tuning and drawing: the worse of sigma and rho, and the worst area.
  Gate, s     Wall time from the start of the process to its last draw; in brackets if the gate then failed.
  Peak MB     Resident memory, over all its processes. CmdStan keeps its draws on disk.
  Apart       Root mean square distance of the areas' mean log factors from the first sampler's, in posterior standard
              deviations; in brackets, what Monte Carlo error alone would give.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.peers import books, environments
from benchmarks.peers.samplers import SAMPLERS
from benchmarks.peers.trial import NoDrawsError, Peer, Trial, best_trial, run
from mlflow_bym2.files import cache_directory

_BOOKS = [*books.BOOKS, "be_mtpl97:0.5", "be_mtpl97:200"]
_HEADER = ["Book", "Areas", "Sampler", "Draws", "ESS", "ESS/s", "Worst area, ESS/s", "Gate, s", "Peak MB", "sigma",
           "rho", "Apart", "Note"]  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, data = parser.add_argument, os.environ.get("BYM2_TEST_DATA", Path(__file__).parents[3] / "shared" / "data")
    add("--books", nargs="+", default=_BOOKS, help=f"{', '.join(books.BOOKS)}; NAME:CLAIMS is simulated on NAME's map.")
    add("--peers", nargs="+", default=list(SAMPLERS), choices=SAMPLERS)
    add("--limit", type=float, default=600, help="Seconds for each sampler on each book.")
    add("--seed", type=int, default=1, help="Of the samplers and of the simulated books.")
    add("--to", type=Path, help="Append each row to this file as well.")
    add("--data", type=Path, default=Path(data))
    add("--environments", type=Path, default=cache_directory() / "peers", help="Where the peers are installed.")
    add("--python311", default="3.11", help="The interpreter for insurance-spatial.")
    options = parser.parse_args()
    if unknown := [name for name in options.books if name.partition(":")[0] not in books.BOOKS]:
        parser.error(f"there is no book {unknown[0]}")
    for cells in _rows([_peer(name, options) for name in options.peers], options):
        print(line := f"| {' | '.join(cells + [''] * (len(_HEADER) - len(cells)))} |", flush=True)
        if options.to:
            with options.to.open("a") as file:
                print(line, file=file)


def _peer(name: str, options: argparse.Namespace) -> Peer:
    folder, python = options.environments.absolute(), Path(sys.executable)
    folder.mkdir(parents=True, exist_ok=True)
    if name == "insurance-spatial":
        return Peer(name, environments.insurance_spatial(folder, options.python311))
    return Peer(name, python, environments.cmdstan(folder) if name == "cmdstan" else None, stops=name != "mlflow-bym2")


def _rows(peers: list[Peer], options: argparse.Namespace) -> Iterator[list[str]]:
    if not (options.to and options.to.exists()):
        yield _HEADER
        yield ["---" if name in ("Book", "Sampler", "Note") else "--:" for name in _HEADER]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_book("scotland_lip", folder, options)
        for peer in peers:  # Fills the compilers' caches, so that every timed run is warm.
            run(peer, folder, options.seed, time.time() + 600, 100, None)
        for name in options.books:
            areas, first = _write_book(name, folder, options), None
            for peer in peers:
                try:
                    trial = best_trial(peer, folder, options.seed, options.limit)
                except NoDrawsError as error:
                    yield [name, f"{areas:,}", peer.name, *[""] * 9, f"{error} of {options.limit:g} s"]
                    continue
                yield [name, f"{areas:,}", peer.name, *_figures(trial, first)]
                first = first or trial


def _write_book(name: str, folder: Path, options: argparse.Namespace) -> int:
    graph, claims, expected = books.load(name, options.data, options.seed)
    arrays = {key: getattr(graph, key) for key in ("left", "right", "component", "scale")}
    np.savez(folder / "book.npz", claims=claims, expected=expected, **arrays)
    return len(claims)


def _figures(trial: Trial, first: Trial | None) -> list[str]:
    rates = trial.ess / trial.cpu, trial.areas["ess_bulk"].fill_null(0).to_numpy().min() / trial.cpu
    notes = [f"target_accept {trial.target_accept}"] * bool(trial.target_accept) + trial.faults[:1]
    return [
        f"{trial.draws:,}",
        f"{trial.ess:,.0f}",
        *(f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}" for rate in rates),
        f"({trial.wall:.1f})" if trial.faults else f"{trial.wall:.1f}",
        f"{trial.peak_mb:,.0f}",
        *(f"{trial.part.parameters[name].mean:.3f}" for name in ("sigma", "rho")),
        _apart(trial, first) if first else "",
        "; ".join(notes),
    ]


def _apart(trial: Trial, first: Trial) -> str:
    gap = (trial.areas["relativity"] / first.areas["relativity"]).log()
    noise = (trial.areas["mcse"] ** 2 + first.areas["mcse"] ** 2).sqrt()
    return "{:.3f} ({:.3f})".format(*(np.sqrt(((each / first.areas["ln_sd"]) ** 2).mean()) for each in (gap, noise)))


if __name__ == "__main__":
    main()
