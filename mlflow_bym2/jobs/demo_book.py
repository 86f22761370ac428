"""A simulated motor book on a made-up island, for the demo."""

from pathlib import Path
from typing import Any

import geopandas
import numpy as np
import polars as pl
import shapely

from mlflow_bym2.geography.reading import read_map
from mlflow_bym2.models.simulate import simulate_effect
from mlflow_bym2.schema.geography import MapSettings

_YEARS = 2022, 2023, 2024, 2025
_SPACING = 2000.0
_POLICIES_A_SECTOR = 200


def write_demo_book(folder: Path, side: int = 24) -> dict[str, Any]:
    """Write `book.csv` and `map.geojson`, with `side` squared sectors, and return the options that read them."""
    rng, files = np.random.default_rng(7), {"book": folder / "book.csv", "map": folder / "map.geojson"}
    _island(side, rng).to_file(files["map"])
    graph = read_map(MapSettings(map=files["map"], map_id="sector"), None)
    risk = np.exp(simulate_effect(graph, 0.25, 0.85, rng))
    sector = np.repeat(np.arange(len(risk)), rng.poisson(_POLICIES_A_SECTOR * rng.gamma(3, 1 / 3, len(risk))))
    sector, year = np.tile(sector, len(_YEARS)), np.repeat(_YEARS, len(sector))
    age, exposure = rng.integers(18, 85, len(sector)), rng.uniform(0.5, 1, len(sector)).round(2)
    expected = (exposure * 0.07 * (1 + 1.5 * np.exp((18 - age) / 8))).round(4)
    columns = {"year": year, "age": age, "exposure": exposure, "expected": expected}
    book = {"sector": graph.ids.gather(sector), **columns, "claims": rng.poisson(expected * risk[sector])}
    pl.DataFrame(book).write_csv(files["book"])
    return files | {
        "map_id": "sector",
        "area": "sector",
        "period": "year",
        "exposure": "exposure",
        "expected": "expected",
    }


def _island(side: int, rng: np.random.Generator) -> geopandas.GeoDataFrame:
    """The cells of a jittered grid that lie within a wavy coast, nine to a district. No real postcode starts ZZ."""
    row, column = np.indices((2 * side, 2 * side)).reshape(2, -1)
    points = np.c_[column, row] - side + rng.uniform(-0.4, 0.4, (len(row), 2))
    angle = np.arctan2(points[:, 1], points[:, 0])
    coast = 1 + 0.18 * np.sin(3 * angle) + 0.1 * np.cos(5 * angle + 1)
    land = np.sort(np.argsort(np.hypot(points[:, 0] / 1.2, points[:, 1]) / coast)[: side**2])
    cells = shapely.voronoi_polygons(shapely.multipoints(points * _SPACING + [700_000, 600_000]), ordered=True)
    district = np.unique(np.c_[row // 3, column // 3][land], axis=0, return_inverse=True)[1] + 1
    sector = (row % 3 * 3 + column % 3)[land] + 1
    ids = [f"ZZ{outer} {inner}" for outer, inner in zip(district, sector, strict=True)]
    return geopandas.GeoDataFrame({"sector": ids}, geometry=shapely.get_parts(cells)[land], crs=27700)
