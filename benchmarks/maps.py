"""Time and memory to read a map, as a Markdown table: python -m benchmarks.maps [AREAS...]

Each map is the Voronoi cells of simulated, clustered points, with about 25 vertices a polygon. It is read in a fresh
process, first with an empty cache and then from the cache. Times include imports.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import apart, timed

READ = "import sys; from mlflow_bym2.geography.reading import *; read_map(MapSettings(map=sys.argv[1]))"
FILES = {"GeoPackage": "areas.gpkg", "Points": "points.csv", "Edge list": "edges.csv"}


def write_maps(areas: int, folder: Path) -> None:
    import geopandas
    import numpy as np
    import polars as pl
    import shapely

    rng = np.random.default_rng(0)
    width = 1000 * np.sqrt(areas)
    towns = rng.uniform(0, width, (areas // 200 + 1, 2))
    xy = (rng.choice(towns, areas) + rng.standard_t(3, (areas, 2)) * 3000) % width
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(xy), ordered=True))
    cells = shapely.clip_by_rect(cells, 0, 0, width, width)
    ids = np.array([f"A{i}" for i in range(areas)])
    a, b = shapely.STRtree(cells).query(cells, "intersects")
    cells = shapely.segmentize(cells, shapely.length(cells) / 21)
    geopandas.GeoDataFrame({"area": ids}, geometry=cells, crs=27700).to_file(folder / FILES["GeoPackage"])
    pl.DataFrame({"area": ids, "x": xy[:, 0], "y": xy[:, 1]}).write_csv(folder / FILES["Points"])
    pl.DataFrame({"a": ids[a[a < b]], "b": ids[b[a < b]]}).write_csv(folder / FILES["Edge list"])


def measure(path: Path) -> str:
    return str(timed(sys.executable, "-c", READ, path, MLFLOW_BYM2_CACHE=str(path.parent / "cache")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("areas", type=int, nargs="*", default=[2_000, 12_500, 50_000, 200_000])
    print("| Areas | Map | First read, s | CPU s | Peak MB | Cached, s | CPU s | Peak MB |\n|--:|---|" + "--:|" * 6)
    for areas in parser.parse_args().areas:
        with tempfile.TemporaryDirectory() as folder:
            apart(write_maps, areas, Path(folder))
            for kind, file in FILES.items():
                print(
                    f"| {areas:,} | {kind} | {measure(Path(folder, file))} | {measure(Path(folder, file))} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
