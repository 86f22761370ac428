"""What `screen` chooses where the truth is known, and its time, as Markdown: python -m benchmarks.screening

Books are simulated on a square grid: three periods, a BYM2 effect with sigma 0.25 and rho 0.8, and ten candidates, of
which half are spatially smooth. In books with a signal, one smooth and one rough candidate each raise claims by 5% a
standard deviation.
"""

import argparse
import time

import numpy as np
import polars as pl

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.inputs.panel import Panel, of_claims
from mlflow_bym2.models.boosting_panel import screen_panel
from mlflow_bym2.models.simulate import simulate_effect
from mlflow_bym2.schema.screening import Boosting

REAL = {"smooth0", "rough0"}


def grid(side: int) -> AreaGraph:
    ids = np.arange(side**2).astype(str).reshape(side, side)
    edges = {"a": np.append(ids[:-1], ids[:, :-1]), "b": np.append(ids[1:], ids[:, 1:])}
    return AreaGraph.from_edges(ids.ravel().tolist(), pl.DataFrame(edges))


def book(graph: AreaGraph, slope: float, rng: np.random.Generator) -> Panel:
    kinds = {"smooth": 0.9, "rough": 0.0}
    covariates = {
        f"{kind}{i}": simulate_effect(graph, 1, rho, rng)[None] for kind, rho in kinds.items() for i in range(5)
    }
    risk = np.exp(simulate_effect(graph, 0.25, 0.8, rng) + slope * sum(covariates[name] for name in REAL))
    expected = np.tile(rng.gamma(2, 4, len(graph.ids)), (3, 1))
    return of_claims("claims", graph, rng.poisson(expected * risk), expected, covariates)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sides", type=int, nargs="+", default=[34, 104])
    parser.add_argument("--books", type=int, default=40)
    options = parser.parse_args()
    print("| Areas | Signal | Real: kept | Real: used | Noise: kept | Noise: used | CPU s |\n|--:|---|" + "--:|" * 5)
    for graph in map(grid, options.sides):
        for slope in 0.0, 0.05:
            rows, seconds = [], []
            for seed in range(options.books):
                panel, start = book(graph, slope, np.random.default_rng(seed)), time.process_time()
                candidates = screen_panel(panel, Boosting(seed=seed)).candidates
                seconds.append(time.process_time() - start)
                rows += [(slope and c.name in REAL, c.verdict != "dropped", c.verdict == "use") for c in candidates]
            real, *chosen = np.array(rows, bool).T
            rates = [f"{each[group].mean():.0%}" if group.any() else "" for group in (real, ~real) for each in chosen]
            cells = f"{len(graph.ids):,}", "yes" if slope else "no", *rates, f"{np.median(seconds):.2f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
