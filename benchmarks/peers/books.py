"""The books that every sampler is given, as plain arrays in the order of the graph."""

from pathlib import Path

import numpy as np
import polars as pl

from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.reading import read_map
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.models.simulate import simulate_effect
from mlflow_bym2.schema.book import BookSettings

_SCOTLAND = {"book": "scotland_lip/areas.csv", "claims": "observed", "expected": "expected"}
BOOKS = {
    "scotland_lip": _SCOTLAND | {"map": "scotland_lip/edges_connected.csv"},
    "scotland_islands": _SCOTLAND | {"map": "scotland_lip/edges_islands.csv"},
    "be_mtpl97": {
        "book": "be_mtpl97/policies.parquet", "map": "be_mtpl97/edges.csv", "area": "postcode", "claims": "nclaims",
        "exposure": "expo",
    },
    "london_crime": {
        "book": "london_crime/panel.csv", "map": "london_crime/edges.csv", "area": "lsoa", "claims": "vehicle_thefts",
        "exposure": "dwellings", "period": "year", "window": "2019",
    },
    "gb_motor": {
        "book": "gb_motor/book.csv", "map": "gb_sectors/edges.csv", "area": "sector", "expected": "expected_claims",
        "period": "year", "window": "2025",
    },
}  # fmt: skip


def load(name: str, data: Path, seed: int) -> tuple[AreaGraph, np.ndarray, np.ndarray]:
    """The graph, claims and expected claims. NAME:CLAIMS is a book simulated on NAME's map, with CLAIMS an area."""
    source, _, mean = name.partition(":")
    given = BOOKS[source]
    settings = BookSettings.gather(**given | {key: data / given[key] for key in ("book", "map")})
    if mean:
        graph, rng = read_map(settings, settings), np.random.default_rng(seed)
        expected = rng.gamma(2, float(mean) / 2, len(graph.ids))
        return graph, rng.poisson(expected * np.exp(simulate_effect(graph, 0.3, 0.7, rng))).astype(float), expected
    book = read_book(settings, suites=False)
    rows = book.graph.in_order(book.inputs)
    return book.graph, *rows.select(pl.col("claims", "expected").fill_null(0.0)).to_numpy().T
