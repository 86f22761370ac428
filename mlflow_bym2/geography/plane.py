"""A map's coordinates as metres on a plane."""

from dataclasses import dataclass

import numpy as np
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from mlflow_bym2.errors import InputError

_METRES_IN_A_DEGREE = 111_195


@dataclass(frozen=True)
class Plane:
    """`scaled` is only stretched, so a corner that lay on a neighbour's side still does. `projected` is conformal."""

    scaled: np.ndarray
    projected: np.ndarray
    notes: tuple[str, ...]


def on_a_plane(shapes: np.ndarray, crs: CRS | None) -> Plane:
    xy = shapely.get_coordinates(shapes)
    could_be_degrees = (np.abs(xy) <= (360, 90)).all()
    if crs is not None and not crs.is_geographic:
        shapes = shapely.transform(shapes, lambda xy: xy * crs.axis_info[0].unit_conversion_factor)
        return Plane(shapes, shapes, ())
    if crs is not None and could_be_degrees:
        return _from_degrees(shapes, xy, ())
    unit = "degrees" if could_be_degrees and (xy % 1).any() else "metres"
    why = "names no coordinate system" if crs is None else "should be in degrees but cannot be"
    notes = (f"The map {why}, so its coordinates were taken as {unit}. --map-crs settles that.",)
    return _from_degrees(shapes, xy, notes) if unit == "degrees" else Plane(shapes, shapes, notes)


def parsed_crs(crs: str) -> CRS:
    try:
        return CRS.from_user_input(crs)
    except CRSError:
        raise InputError(f"--map-crs {crs!r} is not a coordinate system. Give a code such as EPSG:27700.") from None


def _from_degrees(shapes: np.ndarray, xy: np.ndarray, notes: tuple[str, ...]) -> Plane:
    """A stereographic projection about the middle of the map, which may lie across the 180th meridian."""
    lon = round(float(np.angle(np.exp(1j * np.radians(xy[:, 0])).mean(), deg=True)), 1)
    lat = round(float(xy[:, 1].min() + xy[:, 1].max()) / 2, 1)
    stretch = _METRES_IN_A_DEGREE * np.array([np.cos(np.radians(lat)), 1])
    projection = Transformer.from_pipeline(f"+proj=stere +lon_0={lon} +lat_0={lat} +ellps=WGS84")
    return Plane(
        shapely.transform(shapes, lambda xy: xy * stretch),
        shapely.transform(shapes, projection.transform, interleaved=False),
        notes,
    )
