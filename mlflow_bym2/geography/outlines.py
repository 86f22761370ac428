"""Outlines for drawing: small enough for a web page, and as true for a city block as for a moor."""

import numpy as np
import polars as pl
import shapely

_VERTICES = 250_000
_VERTICES_AN_AREA = 10
_SHARES_OF_WIDTH = (0.002, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16)


def typical_width(polygons: np.ndarray) -> float:
    return float(np.median(np.sqrt(shapely.area(polygons))))


def simplified(ids: pl.Series, polygons: np.ndarray) -> pl.DataFrame:
    """Each polygon is simplified in proportion to its own width, and no more than the map's budget of vertices asks."""
    width = np.sqrt(shapely.area(polygons))
    # Coordinates on a grid of a power of two have short mantissas, which compress well.
    grid = 2.0 ** np.floor(np.log2((typical_width(polygons) or 1) / 512))
    drawn = polygons.copy()
    for share in _SHARES_OF_WIDTH:
        drawn = shapely.simplify(drawn, np.maximum(share * width, grid / 2))
        if shapely.get_num_coordinates(drawn).sum() <= max(_VERTICES, _VERTICES_AN_AREA * len(ids)):
            break
    # A polygon too small to survive the grid, such as a sector that is one building, is drawn as a small square.
    tiny = width < 4 * grid
    drawn[tiny] = shapely.buffer(shapely.centroid(polygons[tiny]), 2 * grid, cap_style="square")
    for at in np.flatnonzero(shapely.get_type_id(drawn) == shapely.GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(drawn[at]))
        drawn[at] = shapely.multipolygons(parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON])
    drawn = shapely.transform(drawn, lambda xy: np.round(xy / grid) * grid)
    return pl.DataFrame({"area": ids, "wkb": pl.Series(shapely.to_wkb(drawn).tolist(), dtype=pl.Binary)})


def dissolved(outlines: pl.DataFrame) -> pl.DataFrame:
    """One outline for each `area`, from those of its parts."""
    groups = outlines.group_by("area", maintain_order=True).agg("wkb")
    return simplified(groups["area"], np.array([_union(shapely.from_wkb(parts)) for parts in groups["wkb"].to_list()]))


def _union(parts: np.ndarray) -> shapely.Geometry:
    """Parts were simplified one by one. Growing and then shrinking them closes the gaps that this left."""
    gap = 0.05 * np.sqrt(shapely.area(parts).max())
    grown = shapely.buffer(shapely.make_valid(parts), gap, join_style="mitre", mitre_limit=2)
    return shapely.union_all(grown).buffer(-gap, join_style="mitre", mitre_limit=2)
