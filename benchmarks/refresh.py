"""The whole `refresh` command, with default settings: python -m benchmarks.refresh DATA [BOOK...]

A BOOK is one of the public data sets, or a number of areas on which to simulate three years at 4 claims an area a year.
The first refresh reads its map afresh. A public book is then refreshed again, against the first, which is live.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path

from benchmarks.maps import FILES, write_maps
from benchmarks.timing import BYM2, Timing, apart, timed

BOOKS = {
    "be_mtpl97": (
        "be_mtpl97/policies.parquet", "be_mtpl97/areas.geojson", ("", ""),
        "--area postcode --claims nclaims --exposure expo --factor ageph --factor bm --factor coverage",
    ),
    "london_crime": (
        "london_crime/panel.csv", "london_crime/areas.geojson", ("2016:2018", "2017:2019"),
        "--area lsoa --claims vehicle_thefts --exposure dwellings --period year",
    ),
    "gb_motor": (
        "gb_motor/book.csv", "gb_sectors/sectors.geojson", ("2022:2024", "2023:2025"),
        "--area sector --expected expected_claims --period year",
    ),
}  # fmt: skip
STAGES = {
    "Read, validate": ("map", "book", "validate"),
    "Sample": ("prepare", "sample"),
    "Diagnose": ("diagnose",),
    "Back-tests": ("assess",),
    "Evidently": ("drift",),
    "Log, report": ("log", "register", "report"),
}


def write_book(areas: int, folder: Path) -> None:
    import numpy as np
    import polars as pl

    from mlflow_bym2.geography.reading import read_map
    from mlflow_bym2.models.simulate import simulate_effect
    from mlflow_bym2.schema.geography import MapSettings

    write_maps(areas, folder)
    graph, rng = read_map(MapSettings(map=folder / FILES["Edge list"])), np.random.default_rng(0)
    exposure, risk = rng.gamma(2, 25, areas), np.exp(simulate_effect(graph, 0.3, 0.7, rng))
    years = [
        pl.DataFrame(
            {"area": graph.ids, "year": year, "exposure": exposure, "claims": rng.poisson(0.08 * exposure * risk)}
        )
        for year in range(2022, 2026)
    ]
    pl.concat(years).write_csv(folder / "book.csv")


def options_of(name: str, data: Path, folder: Path) -> list[list[object]]:
    """Those of the earlier refresh, and of the later."""
    if name.isdigit():
        apart(write_book, int(name), folder)
    simulated = folder / "book.csv", folder / FILES["GeoPackage"], ("2022:2024", "2023:2025"), "--period year"
    book, graph, windows, columns = BOOKS.get(name, simulated)
    return [[data / book, "--map", data / graph, *columns.split(), *["--window", w] * bool(w)] for w in windows]


def release(name: str, status: dict) -> list[Timing]:
    """Submit, approve and promote a version that no gate fails."""
    warned = [f"--acknowledge={gate}" for gate, result in status["gates"].items() if result["status"] == "warn"]
    steps = ("actuary", "submit", []), ("validator", "approve", warned), ("owner", "promote", [])
    return [
        timed(*BYM2, verb, name, status["version"], "--reason", "Timed", *extra, **signed_in(user))
        for user, verb, extra in steps
    ]


def signed_in(user: str) -> dict[str, str]:
    return {"MLFLOW_TRACKING_USERNAME": user, "MLFLOW_TRACKING_PASSWORD": f"password-of-{user}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).absolute())
    parser.add_argument("books", nargs="*", default=[*BOOKS, "12500", "50000", "200000"])
    given = parser.parse_args()
    print(f"| Book | Refresh | Wall, s | CPU s | Peak MB | {' | '.join(STAGES)} | `convergence` |")
    print("|---|---|" + "--:|" * (3 + len(STAGES)) + "---|")
    for name in given.books:
        with tempfile.TemporaryDirectory() as folder:
            os.environ.update(MLFLOW_TRACKING_URI=f"sqlite:///{folder}/mlflow.db", MLFLOW_BYM2_CACHE=f"{folder}/cache")
            timed(*BYM2[:2], "mlflow", "experiments", "create", "-n", "timed", "-l", f"{folder}/artifacts")
            turns = ["first", "second"] if name in BOOKS else ["first"]
            for turn, options in zip(turns, options_of(name, given.data, Path(folder)), strict=False):
                run = timed(*BYM2, "refresh", *options, "--name", "timed", "--json", **signed_in("actuary"))
                status = json.loads(run.output)
                seconds = (f"{sum(status['seconds'].get(key, 0) for key in keys):.1f}" for keys in STAGES.values())
                gate = status["gates"]["convergence"]["status"]
                print(f"| {name} | {turn} | {run} | {' | '.join(seconds)} | {gate} |", flush=True)
                if turn != turns[-1]:
                    release("timed", status)


if __name__ == "__main__":
    main()
