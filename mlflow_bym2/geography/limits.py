"""The largest map that is read. Each limit is well above real use."""

from mlflow_bym2.tables.limits import hold

AREAS = 500_000
EDGES = 5_000_000
GEOMETRY_BYTES = 2 * 2**30
NEIGHBOUR_FILE_BYTES = 128 * 2**20
AREAS_AT_ONE_POINT = 100
AREAS_IN_ONE_RING = 10_000


def hold_areas(count: int, name: str) -> None:
    hold(count, AREAS, name, "areas", "Use larger areas.")


def hold_links(count: int, name: str) -> None:
    """A link has a direction, so a pair of neighbours makes two."""
    hold(count // 2, EDGES, name, "pairs of neighbours", "Link each area only to those beside it.")
