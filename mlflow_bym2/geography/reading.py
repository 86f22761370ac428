"""The one reader of maps, whatever their form."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.errors import InputError, examples, noted
from mlflow_bym2.geography import limits
from mlflow_bym2.geography.cache import cached
from mlflow_bym2.geography.content import MapContent
from mlflow_bym2.geography.graph import AreaGraph
from mlflow_bym2.geography.id_column import hinted_id, id_column
from mlflow_bym2.geography.neighbour_files import NUMBERED_KINDS, parser_for, read_neighbour_file
from mlflow_bym2.geography.tabular import read_links, read_nodes, read_point_table, read_tabular_map
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.geography import MapSettings
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.tables.limits import hold
from mlflow_bym2.tables.reader import Table

_GIS_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".geoparquet")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


def read_map(settings: MapSettings, file_format: FileFormat | None = None) -> AreaGraph:
    """The graph of a map with its declared links. One made wholly from files is cached by their content."""
    file_format = file_format or FileFormat()
    if settings.map is None:
        raise InputError("--map is required.")
    given = {key: getattr(settings, key) for key in MapSettings.model_fields}
    sources = [value for key, value in given.items() if MapSettings.is_source(key) and value is not None]
    files = [part for source in filter(_is_file, sources) for part in _parts(Path(source))]
    for file in files:
        hold(file.stat().st_size, limits.GEOMETRY_BYTES, f"the map {file}", "bytes", "Use generalised boundaries.")
    if not all(map(_is_file, sources)):
        return _build(settings, file_format)
    options = [
        {key: value is not None if MapSettings.is_source(key) else value for key, value in given.items()},
        file_format.model_dump(include=set(FileFormat.model_fields)),
        hinted_id(settings),
    ]
    return cached(files, options, lambda: _build(settings, file_format))


def read_map_properties(settings: MapSettings, file_format: FileFormat, names: Sequence[str]) -> pl.DataFrame | None:
    """`area`, and as numbers those of `names` that the polygons or points have. None if they have none of them."""
    if not names or (found := _property_table(settings, file_format)) is None:
        return None
    table, column = found
    if not (present := [name for name in names if table.find(name) not in (None, table.find(column))]):
        return None
    properties = table.frame(ids=[column], numbers=present, optional=present)
    return properties.rename({column: "area"}).sort("area")


def _is_file(source: Source) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_file()


def _parts(path: Path) -> list[Path]:
    """A file, and those beside it that hold some of its content."""
    suffixes = {".shp": _SHAPEFILE_PARTS, ".gpkg": (".gpkg-wal",)}.get(path.suffix.lower(), ())
    beside = (path.with_suffix(spelling) for suffix in suffixes for spelling in (suffix, suffix.upper()))
    return [path, *filter(Path.is_file, beside)]


def _build(settings: MapSettings, file_format: FileFormat) -> AreaGraph:
    content = _content(settings, file_format)
    if settings.map_nodes is not None:
        content = _renamed(content, read_nodes(settings, file_format))
    if settings.links is not None:
        content = _linked(content, read_links(settings.links, file_format))
    return AreaGraph.from_edges(
        content.ids,
        content.links,
        kind=content.kind,
        centres=content.centres,
        outlines=content.outlines,
        notes=content.notes,
    )


def _content(settings: MapSettings, file_format: FileFormat) -> MapContent:
    source = settings.map
    if _is_file(source) and Path(source).stat().st_size == 0:
        raise InputError(f"the map {source} is empty.")
    if _has_geometry(source):
        from mlflow_bym2.geography.gis_files import from_features, read_features

        return from_features(*read_features(settings), settings)
    if _is_file(source) and (parser := parser_for(Path(source))):
        return read_neighbour_file(Path(source), parser, f"the map {source}", file_format.encoding)
    return read_tabular_map(settings, file_format)


def _property_table(settings: MapSettings, file_format: FileFormat) -> tuple[Table, str] | None:
    if _has_geometry(settings.map):
        from mlflow_bym2.geography.gis_files import attribute_table, read_features

        table = attribute_table(*read_features(settings), file_format)
        return table, id_column(table, settings)
    if _is_file(settings.map) and parser_for(Path(settings.map)):
        return None
    return read_point_table(settings, file_format)


def _has_geometry(source: Source) -> bool:
    if not _is_file(source):
        return hasattr(source, "to_crs")
    return Path(source).suffix.lower() in _GIS_SUFFIXES or _is_geoparquet(Path(source))


def _is_geoparquet(path: Path) -> bool:
    try:
        return path.suffix.lower() == ".parquet" and "geo" in pl.read_parquet_metadata(path)
    except (pl.exceptions.PolarsError, OSError):
        return False  # The reader of tables says what is wrong with it.


def _renamed(content: MapContent, ids: pl.Series) -> MapContent:
    if content.kind not in NUMBERED_KINDS:
        raise InputError("--map-nodes is only for an INLA, WinBUGS or Matrix Market graph. This map has its own ids.")
    if len(ids) != len(content.ids):
        raise InputError(f"--map-nodes lists {len(ids):,} areas, but the map has {len(content.ids):,} nodes.")
    links = content.links.select(pl.all().replace_strict(content.ids, ids, return_dtype=pl.String))
    return replace(content, ids=ids, links=links)


def _linked(content: MapContent, declared: pl.DataFrame) -> MapContent:
    ends = pl.concat(declared.get_columns())
    keys = match_keys(ends, content.ids)
    unknown = ends.filter(keys.is_null()).unique(maintain_order=True)
    # An edge list cannot name an island, so there a link may bring in a new area.
    if len(unknown) and content.kind != "edges":
        raise InputError(f"--links names areas that are not on the map: {examples(unknown)}. Correct or remove them.")
    keys = keys.fill_null(ends)
    links = pl.DataFrame({"a": keys.head(declared.height), "b": keys.tail(declared.height)})
    notes = *noted("Declared links", links["a"] + " - " + links["b"]), *noted("Areas named only by a link", unknown)
    return replace(
        content,
        ids=pl.concat([content.ids, unknown]),
        links=pl.concat([content.links, links]),
        notes=content.notes + notes,
    )
