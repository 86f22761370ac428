"""Options for the map, and what is recorded about it."""

from pydantic import Field

from mlflow_bym2.schema.base import Settings, Source, Stored, source


class MapSettings(Settings):
    map: Source = source("Polygons, points, an edge list, or a GAL, GWT, INLA, WinBUGS or Matrix Market graph.")
    map_id: str | None = Field(None, description="The map's id column or property.")
    map_layer: str | None = Field(None, description="Layer of a GeoPackage that has several.")
    map_crs: str | None = Field(
        None, description="The map's coordinate system, such as EPSG:27700, where the file names none or a wrong one."
    )
    map_tolerance: float | None = Field(
        None,
        ge=0,
        description="Polygons this many metres apart are neighbours. Default: 0.5, or less if the areas are tiny.",
    )
    map_nodes: Source = source("Table of area ids in node order, for an INLA, WinBUGS or Matrix Market graph.")
    links: Source = source("Pairs of areas to treat as neighbours, such as across a bridge or ferry.")


class MapSummary(Stored):
    kind: str
    digest: str = Field(description="SHA-256 of the sorted ids and edges.")
    areas: int
    edges: int
    components: int
    lone_areas: tuple[str, ...]
    scaling_factors: tuple[float, ...] = Field(description="Of each component of two or more areas, largest first.")
    notes: tuple[str, ...] = Field((), description="What was mended in reading the map.")


class Moran(Stored):
    """Moran's I of Pearson residuals, with a one-sided p-value from a multinomial bootstrap."""

    i: float | None
    p: float | None
