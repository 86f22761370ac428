"""From polygons or points to their neighbours, centres and outlines."""

import geopandas
import numpy as np
import polars as pl
import scipy.sparse as sp
import shapely
from libpysal.graph import Graph
from scipy.spatial import Delaunay, KDTree

from mlflow_bym2.errors import InputError, examples, noted
from mlflow_bym2.geography import limits
from mlflow_bym2.geography.content import MapContent, links_between
from mlflow_bym2.geography.outlines import simplified, typical_width
from mlflow_bym2.geography.plane import on_a_plane, parsed_crs
from mlflow_bym2.schema.geography import MapSettings

DUPLICATE_CURE = "Merge the parts of each area into one, or name the right column with --map-id."

_TOLERANCE = 0.5
_NEAR_MISS = 100
"""A lone polygon within this many tolerances of another is pointed out."""


def from_shapes(
    ids: pl.Series, series: geopandas.GeoSeries, name: str, settings: MapSettings, notes: tuple[str, ...] = ()
) -> MapContent:
    """An area without a shape stays on the map, with no neighbour and no centre."""
    order = ids.arg_sort().to_numpy()  # Ties in a triangulation are broken by position.
    ids, series = ids.gather(order), series.iloc[order]
    present = shapely.get_num_coordinates(series.to_numpy()) > 0
    if not present.any():
        raise InputError(f"{name} has no polygons or points.")
    placed, shapes = ids.filter(present), shapely.force_2d(series.to_numpy()[present])
    if not (np.abs(shapely.get_coordinates(shapes)) < 1e12).all():
        raise InputError(f"{name} has coordinates that are missing or infinite. Correct them.")
    dimension = shapely.get_dimensions(shapes)
    usual = 2 if (dimension == 2).sum() >= (dimension == 0).sum() else 0
    if len(odd := placed.filter(dimension != usual)):
        raise InputError(f"{name} must be all polygons or all points, but these areas differ: {examples(odd)}.")
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid])
    notes += noted("Invalid polygons were repaired", placed.filter(invalid))
    plane = on_a_plane(shapes, parsed_crs(settings.map_crs) if settings.map_crs else series.crs)
    centres = np.full((len(ids), 2), np.nan)
    centres[present] = shapely.get_coordinates(shapely.centroid(plane.projected))
    notes += (*plane.notes, *noted("Areas without a shape were kept, with no neighbour", ids.filter(~present)))
    if usual == 0:
        links, point_notes = _between_points(placed, centres[present], name)
        return MapContent("points", ids, links, centres, notes=notes + point_notes)
    links, polygon_notes = _between_polygons(placed, plane.scaled, settings.map_tolerance, name)
    return MapContent("polygons", ids, links, centres, simplified(placed, plane.projected), notes + polygon_notes)


def _between_polygons(
    ids: pl.Series, polygons: np.ndarray, tolerance: float | None, name: str
) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Polygons are neighbours if they come within the tolerance anywhere, a corner included."""
    if tolerance is None:
        tolerance = min(_TOLERANCE, typical_width(polygons) / 200)
    tree = shapely.STRtree(polygons)
    _hold_overlaps(tree, tolerance, name)
    graph = Graph.build_fuzzy_contiguity(geopandas.GeoSeries(polygons), buffer=tolerance / 2 or None, quad_segs=4)
    a, b = graph.sparse.nonzero()
    lone = np.setdiff1d(np.arange(len(ids)), a)
    near = tree.query_nearest(polygons[lone], max_distance=_NEAR_MISS * tolerance or 1e-9, exclusive=True)[0]
    hint = f"Areas with no neighbour lie within {_NEAR_MISS * tolerance:.3g} m of another (see --map-tolerance)"
    return links_between(ids, a, b), noted(hint, ids.gather(np.unique(lone[near])))


def _hold_overlaps(tree: shapely.STRtree, tolerance: float, name: str) -> None:
    """Count overlapping boxes a few at a time, as polygons that all overlap would fill the memory in one query."""
    boxes = shapely.box(*(shapely.bounds(tree.geometries) + tolerance * np.array([-1, -1, 1, 1])).T)
    found = 0
    for start in range(0, len(boxes), 32):
        found += tree.query(boxes[start : start + 32]).shape[1]
        limits.hold_links(found, f"{name}, at a tolerance of {tolerance:.3g} m,")


def _between_points(ids: pl.Series, xy: np.ndarray, name: str) -> tuple[pl.DataFrame, tuple[str, ...]]:
    """Areas at one site are neighbours of each other, and share that site's neighbours."""
    sites, site, crowd = np.unique(xy, axis=0, return_inverse=True, return_counts=True)
    if crowd.max() > limits.AREAS_AT_ONE_POINT:
        raise InputError(
            f"{name} has more than {limits.AREAS_AT_ONE_POINT} areas at one point: "
            f"{examples(ids.filter(site == crowd.argmax()))}. Give them their own coordinates, or none."
        )
    a, b = _between_sites(sites)
    limits.hold_links(int(crowd[a] @ crowd[b] + crowd @ crowd), name)
    member = sp.csr_array((np.ones(len(ids)), (np.arange(len(ids)), site)))
    linked = sp.csr_array((np.ones(len(a)), (a, b)), shape=(len(sites),) * 2) + sp.eye_array(len(sites))
    a, b = sp.triu(member @ linked @ member.T, 1).nonzero()
    notes = noted("Areas that share a point were made neighbours", ids.filter(crowd[site] > 1))
    if len(a):
        length = np.hypot(*(xy[a] - xy[b]).T)
        far = int(length.argmax())
        longest = f"{length[far] / 1000:.3g} km, from {ids[int(a[far])]!r} to {ids[int(b[far])]!r}"
        notes += (f"Points show no coast, so any islands were linked to the rest. The longest link is {longest}.",)
    return links_between(ids, a, b), notes


def _between_sites(sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sides of the Delaunay triangles, less those that two other sites see at a right angle or wider.

    That drops the long sides that skirt a coast, and the arbitrary diagonals of a regular grid.
    """
    n = len(sites)
    sites = (sites - sites.mean(axis=0)) / (np.ptp(sites, axis=0).max() or 1)
    # Three far corners let fewer than three sites, or sites in a line, be triangulated.
    cornered = np.r_[sites, [[-9, -5], [9, -5], [0, 10]]]
    # libpysal's triangulation compiles for three seconds in each process. Qhull, beneath it, leaves out a site that
    # is a rounding error from another, and lists the two as coplanar.
    mesh = Delaunay(cornered)
    starts, others = mesh.vertex_neighbor_vertices
    twins = mesh.coplanar[:, [0, 2]].T
    sides = np.c_[[np.repeat(np.arange(n + 3), np.diff(starts)), others], twins, twins[::-1]]
    a, b = sides[:, (sides < n).all(axis=0)]
    nearest = cornered[KDTree(cornered).query((sites[a] + sites[b]) / 2, k=4)[1]]
    to_a, to_b = sites[a, None] - nearest, sites[b, None] - nearest
    wide = (to_a * to_b).sum(axis=2) < 0.02 * np.linalg.norm(to_a, axis=2) * np.linalg.norm(to_b, axis=2)
    kept = wide.sum(axis=1) < 2
    return a[kept], b[kept]
