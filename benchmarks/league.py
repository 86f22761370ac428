"""The league tables of docs/challengers.md, as Markdown: python -m benchmarks.league DATA [BOOK...]

DATA is the folder of test data sets. Each table is what `compare` gives with default settings.
"""

import argparse
from pathlib import Path

from mlflow_bym2.evidence.league import league_of
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.schema.comparison import CompareSettings
from mlflow_bym2.schema.league import METHODS, Ranking

LONDON = {"area": "lsoa", "period": "year", "exposure": "dwellings", "claims": ["vehicle_thefts", "burglaries"]}
BELGIUM = {"area": "postcode", "claims": "nclaims", "exposure": "expo", "factor": ["ageph", "bm", "coverage"]}
BRITAIN = {"area": "sector", "period": "year", "expected": "expected_claims"}
BOOKS = {
    "london_crime": ("london_crime/panel.csv", "london_crime/areas.geojson", LONDON),
    "be_mtpl97": ("be_mtpl97/policies.parquet", "be_mtpl97/areas.geojson", BELGIUM),
    "gb_motor": ("gb_motor/book.csv", "gb_sectors/sectors.geojson", BRITAIN),
}


def show(name: str, ranking: Ranking) -> None:
    held, windows = ", ".join(ranking.held_out), [f"{window[0]}-{window[-1]}" for window in ranking.windows]
    print(
        f"\n{name}, {ranking.peril}: {ranking.claims:,.0f} claims of {held} held out; decay {ranking.decay:g}", end=""
    )
    print(f"; drift from {' to '.join(windows)}\n" if windows else "\n")
    print("| Method | Deviance | Less BYM2's | Standard error | Gini | Drift |\n|---|" + "--:|" * 5)
    for entry in ranking.entries:
        paired = " | " if entry.method == "bym2" else f"{entry.excess:+.4f} | {entry.excess_se:.4f}"
        drift = "" if entry.drift is None else f"{entry.drift:.3f}"
        print(f"| {METHODS[entry.method]} | {entry.deviance:.4f} | {paired} | {entry.gini:z.3f} | {drift} |")
    print(f"\n{ranking.advice}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("books", nargs="*", default=list(BOOKS))
    arguments = parser.parse_args()
    for name in arguments.books:
        book, graph, options = BOOKS[name]
        settings = CompareSettings(book=arguments.data / book, map=arguments.data / graph, **options)
        for ranking in league_of(read_book(settings, suites=False), settings).rankings:
            show(name, ranking)


if __name__ == "__main__":
    main()
