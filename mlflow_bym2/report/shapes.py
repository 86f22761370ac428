"""A shape for each area: its outline, a dot at its centre or, where nothing is known of its place, a tile."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import polars as pl

from mlflow_bym2.schema.evidence import Evidence

GRID = 60_000
"""Steps along the map's longer side: 20 metres for Great Britain."""

MOST_VERTICES = 2_000_000
"""Beyond this, outlines would take the report past the 50 MiB that MLflow's viewer shows, and dots are drawn."""

NOTES = {
    "outlines": "",
    "dots": "Each area is drawn as a dot at its centre.",
    "tiles": "This version holds no coordinates, so each area is a tile, in order of its id. Position is not place.",
}


@dataclass(frozen=True)
class Shapes:
    kind: Literal["outlines", "dots", "tiles"]
    points: np.ndarray
    """Whole numbers from 0 to GRID, with y downwards."""
    ring: np.ndarray
    """The ring of each point, ascending."""
    owner: np.ndarray
    """The area of each ring, as a position in the ids."""

    @property
    def size(self) -> list[int]:
        return np.maximum(self.points.max(axis=0), 1).tolist()

    def rings(self, coarseness: int = 1) -> list[list[int]]:
        """Each ring as its owner, its first point, and then the steps to the others. Empty steps are dropped."""
        points, first = self.points // coarseness, np.diff(self.ring, prepend=-1) > 0
        steps = np.where(first[:, None], points, np.diff(points, axis=0, prepend=0))
        kept = first | steps.any(axis=1)
        flat, starts = steps[kept].ravel().tolist(), [*(2 * np.flatnonzero(first[kept])).tolist(), None]
        owners = self.owner[self.ring[first]].tolist()
        return [[owner, *flat[a:b]] for owner, (a, b) in zip(owners, pairwise(starts), strict=True)]


def shapes_of(evidence: Evidence, ids: pl.Series) -> Shapes:
    index = ids.to_frame("area").with_row_index()
    return _outlines(evidence, index) or _dots(evidence, index) or _tiles(len(ids))


def _outlines(evidence: Evidence, index: pl.DataFrame) -> Shapes | None:
    if evidence.outlines is None:
        return None
    import shapely

    drawn = index.join(evidence.outlines, on="area", maintain_order="left")
    geometry = shapely.from_wkb(drawn["wkb"].to_numpy(), on_invalid="ignore")
    polygons, area = shapely.get_parts(geometry, return_index=True)
    rings, polygon = shapely.get_rings(polygons, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    if not 0 < len(points) <= MOST_VERTICES:
        return None
    return Shapes("outlines", _on_grid(points), ring, drawn["index"].to_numpy()[area[polygon]])


def _dots(evidence: Evidence, index: pl.DataFrame) -> Shapes | None:
    if evidence.areas is None:
        return None
    placed = index.join(evidence.areas.drop_nulls(["x", "y"]).drop_nans(["x", "y"]), on="area", maintain_order="left")
    if placed.is_empty():
        return None
    from scipy.spatial import KDTree

    centres = placed.select("x", "y").to_numpy().astype(float)
    spacing = (np.ptp(centres, axis=0).max() or 1) / math.sqrt(len(centres))
    radius = np.clip(KDTree(centres).query(centres, k=[3])[0] / 2, spacing / 30, spacing / 1.5)
    angle = (np.arange(6) + 0.5) * np.pi / 3
    corners = centres[:, None] + radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return Shapes("dots", _on_grid(corners), np.arange(len(centres)).repeat(6), placed["index"].to_numpy())


def _tiles(count: int) -> Shapes:
    row, column = np.divmod(np.arange(count), math.ceil(math.sqrt(1.2 * count)))
    corners = np.c_[column, -row][:, None] + 0.9 * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    return Shapes("tiles", _on_grid(corners), np.arange(count).repeat(4), np.arange(count))


def _on_grid(points: np.ndarray) -> np.ndarray:
    points = points.reshape(-1, 2) * (1, -1)
    points = points - points.min(axis=0)
    return np.rint(points * GRID / (points.max() or 1)).astype(np.int64)
