"""Time and memory of `check` on a book by policy, as a Markdown table: python -m benchmarks.inputs [ROWS...]

The book is simulated: 1.8 million full postcodes in 11,025 sectors, start dates over five years, and three rating
factors. Times are of the whole command in a fresh process, with imports and the suites. 50 million rows need 4 GB of
temporary disk.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.timing import BYM2, apart, timed

SIDE = 105
PIECE = 1_000_000
JOBS = {
    "Years, cost with a cap": "--period year --amount cost --large-loss 20000",
    "Dates": "--period start",
    "Years, stage 1 GLM": "--period year --factor age --factor bonus --factor cover",
}


def write_book(rows: int, folder: Path) -> None:
    import numpy as np
    import polars as pl

    rng, letters = np.random.default_rng(0), "ABDEFGHJLNPQR"
    sectors = pl.Series([f"{letters[i // 891]}Z{i // 9 % 99 + 1} {i % 9 + 1}" for i in range(SIDE**2)])
    units = pl.Series([a + b for a in letters for b in letters])
    grid = np.arange(SIDE**2).reshape(SIDE, SIDE)
    a, b = np.r_[grid[:, :-1].ravel(), grid[:-1].ravel()], np.r_[grid[:, 1:].ravel(), grid[1:].ravel()]
    pl.DataFrame({"a": sectors[a], "b": sectors[b]}).write_csv(folder / "edges.csv")
    (folder / "parquet").mkdir()
    for first in range(0, rows, PIECE):
        n = min(PIECE, rows - first)
        age, exposure = rng.integers(18, 90, n), (rng.integers(1, 366, n) / 365).round(4)
        claims = rng.poisson(exposure * (0.06 + 2 / age))
        start = pl.Series(np.datetime64("2021-01-01") + rng.integers(0, 1826, n))
        piece = pl.DataFrame(
            {
                "policy": np.arange(first, first + n),
                "area": sectors[rng.integers(0, SIDE**2, n)] + units[rng.integers(0, len(units), n)],
                "start": start,
                "year": start.dt.year(),
                "age": age,
                "bonus": rng.integers(0, 23, n),
                "cover": pl.Series(["comprehensive", "fire and theft", "third party"])[rng.integers(0, 3, n)],
                "exposure": exposure,
                "claims": claims,
                "cost": (claims * rng.lognormal(7.5, 1.2, n)).round(2),
            }
        )
        piece.write_parquet(folder / "parquet" / f"{first}.parquet")
        with (folder / "csv").open("ab") as text:
            piece.write_csv(text, include_header=not first)


def measure(book: Path, options: str) -> str:
    files = book, "--map", book.with_name("edges.csv")
    return str(timed(*BYM2, "check", *files, *options.split(), MLFLOW_BYM2_CACHE=str(book.with_name("cache"))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[500_000, 5_000_000, 50_000_000])
    print("| Rows | Job | Parquet, s | CPU s | Peak MB | CSV, s | CPU s | Peak MB |\n|--:|---|" + "--:|" * 6)
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            apart(write_book, rows, Path(folder))
            for job, options in JOBS.items():
                figures = " | ".join(measure(Path(folder, form), options) for form in ("parquet", "csv"))
                print(f"| {rows:,} | {job} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
