"""Scoring ten million postcodes, beside a bare Polars join on clean keys: python -m benchmarks.scoring DATA

The sectors are Great Britain's, each drawn as often as it has postcodes. Factors and the last two letters are random.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import mlflow_bym2
from mlflow_bym2.rating.lookup import SCORED, Lookup
from mlflow_bym2.rating.selection import deploy
from mlflow_bym2.rating.table import indicated_table
from mlflow_bym2.schema.columns import PUBLIC
from mlflow_bym2.schema.evidence import Baseline, Evidence
from mlflow_bym2.schema.record import Record
from mlflow_bym2.schema.selection import SelectionRules

UNIT_LETTERS = "ABDEFGHJLNPQRSTUWXYZ"


def table_for(sectors: pl.Series, ln_factor: np.ndarray) -> Evidence:
    factor = np.exp(ln_factor) / np.exp(ln_factor).mean()
    estimates = pl.DataFrame({"area": sectors, "indicated": factor, "lower": factor / 1.2, "upper": factor * 1.2})
    return Evidence(
        Record(kind="bym2", created_at=datetime.now(UTC), author="actuary"), indicated_table(estimates, None)
    )


def books(sectors: pl.DataFrame, rows: int, rng: np.random.Generator) -> dict[str, pl.DataFrame]:
    size = sectors["n_postcodes"].fill_null(0).to_numpy() + 1
    clean = sectors["sector"].gather(rng.choice(len(size), rows, p=size / size.sum())).alias("area")
    units = pl.Series([first + second for first in UNIT_LETTERS for second in UNIT_LETTERS])
    postcodes = clean + units.gather(rng.integers(len(units), size=rows))
    style = pl.Series(rng.integers(10, size=rows))
    typed = pl.select(
        area=pl.when(style == 0)
        .then(postcodes.str.to_lowercase())
        .when(style == 1)
        .then(postcodes.str.replace(" ", "", literal=True))
        .when(style == 2)
        .then(clean)
        .otherwise(postcodes)
    )
    return {"clean sectors": clean.to_frame(), "full postcodes": postcodes.to_frame(), "mixed spellings": typed}


def best_of(runs: int, work: Callable[[], object]) -> tuple[float, float]:
    """The least wall seconds, and the least CPU seconds of this process."""
    timings = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        timings.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(wall for wall, _ in timings), min(cpu for _, cpu in timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=10_000_000)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    sectors = pl.read_csv(options.data / "gb_sectors" / "sectors.csv")
    risk = rng.normal(0, 0.25, sectors.height)
    evidence, given = table_for(sectors["sector"], risk), books(sectors, options.rows, rng)
    live = Baseline(1, table_for(sectors["sector"], risk + rng.normal(0, 0.08, sectors.height)))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mlflow_bym2.save_model(evidence, folder / "model")
        model, postcodes = mlflow_bym2.load_model(folder / "model"), given["full postcodes"]
        join = partial(
            given["clean sectors"].join, evidence.table.select(PUBLIC), "area", "left", maintain_order="left"
        )
        cases: dict[str, Callable[[], object]] = {"Bare Polars join, clean sectors": join}
        cases |= {f"`predict`, Polars, {name}": partial(model.predict, book) for name, book in given.items()}
        cases["`predict`, pandas, full postcodes"] = partial(model.predict, postcodes.to_pandas())
        lookup = Lookup(evidence)
        places = lookup._places(postcodes["area"])
        cases["Of full postcodes: finding each row's sector"] = partial(lookup._places, postcodes["area"])
        cases["Of full postcodes: gathering six columns"] = partial(lookup.rows.select(SCORED[1:]).__getitem__, places)
        print(f"| {options.rows:,} rows | Seconds | CPU seconds | Against the join |\n|---|---:|---:|---:|")
        timed = {name: best_of(5, work) for name, work in cases.items()}
        bare = next(iter(timed.values()))[0]
        for name, (wall, cpu) in timed.items():
            print(f"| {name} | {wall:.2f} | {cpu:.2f} | {wall / bare:.1f}x |")
        postcodes.write_parquet(folder / "book.parquet")
        postcodes.write_csv(folder / "book.csv")
        for kind in "parquet", "csv":
            command = [sys.executable, "-m", "mlflow_bym2", "score", "./model", f"book.{kind}", "--to", f"out.{kind}"]
            wall, _ = best_of(1, partial(subprocess.run, command, cwd=folder, check=True, capture_output=True))
            print(f"| `score`, {kind} to {kind}, the whole command | {wall:.2f} | | |")
    rules = SelectionRules(cap=0.1, bands=30, decimals=3)
    small = {
        "One postcode, Polars": partial(model.predict, postcodes.head(1)),
        "One postcode, pandas": partial(model.predict, postcodes.head(1).to_pandas()),
        f"Cap, band and round {sectors.height:,} sectors": partial(deploy, evidence, rules, live),
    }
    print("\n| Call | Milliseconds |\n|---|---:|")
    for name, work in small.items():
        print(f"| {name} | {1000 * best_of(10, work)[0]:.1f} |")


if __name__ == "__main__":
    main()
