"""Maps that come with geometry: GeoJSON, GeoPackage, shapefile, GeoParquet, or a GeoDataFrame."""

import re
import warnings
from pathlib import Path

import geopandas
import numpy as np
import polars as pl
import pyarrow.parquet
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError
from shapely.errors import ShapelyError

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.geography import limits
from mlflow_bym2.geography.content import MapContent, check_ids
from mlflow_bym2.geography.id_column import id_column
from mlflow_bym2.geography.shapes import DUPLICATE_CURE, from_shapes
from mlflow_bym2.schema.geography import MapSettings
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.tables.cells import ROW
from mlflow_bym2.tables.reader import Table, read_table

type Features = geopandas.GeoDataFrame | geopandas.GeoSeries


def read_features(settings: MapSettings) -> tuple[Features, str]:
    """The map's features, and what messages call them."""
    if isinstance(settings.map, geopandas.GeoDataFrame | geopandas.GeoSeries):
        return settings.map, "map"
    path, name = Path(settings.map), f"the map {settings.map}"
    try:
        if not path.suffix.lower().endswith("parquet"):
            return _layer(path, name, settings), f"map {path}"
        limits.hold_areas(pyarrow.parquet.read_metadata(path).num_rows, name)
        return geopandas.read_parquet(path), f"map {path}"
    except InputError:
        raise
    except (DataSourceError, DataLayerError, ShapelyError, CRSError, ValueError, OSError) as error:
        cure = "Keep its .shx and .dbf beside it." if path.suffix.lower() == ".shp" else "Export it again."
        raise InputError(f"{name} cannot be read as a map ({str(error)[:200]}). {cure}") from None


def from_features(features: Features, what: str, settings: MapSettings) -> MapContent:
    table = attribute_table(features, what)
    column = id_column(table, settings)
    rows = pl.concat(table.batches(ids=[column]))
    if rows.height < len(features):
        blank = np.setdiff1d(np.arange(len(features)) + 1, rows[ROW]).tolist()
        raise InputError(
            f"In {table.name}, {column!r} is blank for the features {examples(blank)}. Fill it in or remove them."
        )
    check_ids(rows[column], f"{table.name}, by its column {column!r},", DUPLICATE_CURE)
    return from_shapes(rows[column], features.geometry, table.name, settings)


def attribute_table(features: Features, what: str, file_format: FileFormat | None = None) -> Table:
    name = f"the {what}"
    if isinstance(features, geopandas.GeoSeries):
        features = features.to_frame("geometry")
    if features.empty or getattr(features, "active_geometry_name", None) is None:
        raise InputError(f"{name} has no polygons or points.")
    limits.hold_areas(len(features), name)
    attributes = features.select_dtypes(exclude="geometry")
    if any(features.index.names) or features.index.dtype.kind == "O":
        attributes = attributes.reset_index(drop=features.index.name in attributes)
    if attributes.columns.empty:
        raise InputError(f"{name} has no column of ids. Add one; a shapefile needs its .dbf beside it.")
    return read_table(attributes, file_format, what=what)


def _layer(path: Path, name: str, settings: MapSettings) -> geopandas.GeoDataFrame:
    source, layer, options = str(path.absolute()), settings.map_layer, {}
    if is_json := path.suffix.lower().endswith("json"):
        # Naming the driver keeps GDAL from following a file that only points at other sources.
        source, options = f"GeoJSON:{source}", {"DATE_AS_STRING": "YES"}
    else:
        layers = [each for each, geometry in pyogrio.list_layers(source) if geometry]
        if layer not in layers and (layer or len(layers) > 1):
            raise InputError(f"{name} has the layers {examples(layers, 30)}. Choose one with --map-layer.")
        layer = layer or next(iter(layers), None)
    with warnings.catch_warnings(action="ignore"):  # GDAL warns of faults that are mended and noted later.
        features = pyogrio.read_dataframe(
            source, layer=layer, max_features=limits.AREAS + 1, fid_as_index=True, on_invalid="fix", **options
        )
    limits.hold_areas(len(features), name)
    # GDAL passes over a GeoJSON feature whose type is misspelt, and says nothing.
    if is_json and (written := len(re.findall(rb'"geometry"\s*:\s*\{', path.read_bytes()))) > len(features):
        raise InputError(
            f"{name} has {written:,} shapes, but only {len(features):,} are features. "
            'Give each "type": "Feature", or export it again.'
        )
    # GDAL keeps a whole-number GeoJSON "id", or a GeoPackage's primary key, apart from the other columns.
    key = (settings.map_id or "").lower()
    if key in ("id", "fid") and key not in features.columns.str.lower():
        return features.rename_axis(key)
    return features.reset_index(drop=True)
