"""Maps that come as tables: edge lists and points, and the lists of links and of nodes that go with a map."""

from collections.abc import Callable, Sequence

import polars as pl

from mlflow_bym2.errors import InputError, examples, noted
from mlflow_bym2.geography import limits
from mlflow_bym2.geography.content import MapContent, check_ids, mending_notes
from mlflow_bym2.geography.id_column import hinted_id, id_column
from mlflow_bym2.schema.base import Source
from mlflow_bym2.schema.geography import MapSettings
from mlflow_bym2.schema.reading import FileFormat
from mlflow_bym2.tables.cells import ROW
from mlflow_bym2.tables.reader import Table, read_table

Pair = tuple[str, str]

_ENDS = [
    ("a", "b"), ("from", "to"), ("source", "target"), ("focal", "neighbor"), ("node1", "node2"),
    ("area", "neighbour"), ("area", "neighbor"),
]  # fmt: skip
_PLANE = [("easting", "northing"), ("x", "y")]
_DEGREES = [("lon", "lat"), ("long", "lat"), ("lng", "lat"), ("longitude", "latitude")]
_AXES = [column for pair in (*_PLANE, *_DEGREES) for column in pair]
_KNOWN_COLUMNS = [column for pair in _ENDS for column in pair] + _AXES


def read_tabular_map(settings: MapSettings, file_format: FileFormat) -> MapContent:
    table = _map_table(settings, file_format)
    if axes := _axes(table):
        return _points(table, axes, settings)
    rows = _pairs(table)
    rows, respelt = _one_spelling(rows)
    ids = pl.concat([rows["a"], rows["b"]]).drop_nulls().unique(maintain_order=True)
    check_ids(ids, table.name)
    links = rows.filter("linked").select("a", "b")
    notes = noted("Ids were taken to be others that differ only in case or spacing", respelt)
    return MapContent("edges", ids, links, notes=(*table.notes, *notes, *mending_notes(links)))


def read_point_table(settings: MapSettings, file_format: FileFormat) -> tuple[Table, str] | None:
    """The table of points and its id column, or None for an edge list."""
    table = _map_table(settings, file_format)
    return (table, _point_ids(table, settings)) if _axes(table) else None


def read_links(source: Source, file_format: FileFormat) -> pl.DataFrame:
    """The pairs that the user declares to be neighbours, as the columns `a` and `b`."""
    table = read_table(source, file_format, what="list of links", expecting=_KNOWN_COLUMNS)
    if not (ends := _named(table, _ENDS)):
        raise InputError(f"{table.name} needs a header row with the columns 'a' and 'b'.")
    links = _held(table, limits.hold_links, ids=ends)
    return links.select(a=links[ends[0]], b=links[ends[1]])


def read_nodes(settings: MapSettings, file_format: FileFormat) -> pl.Series:
    """The id of each node of a numbered graph, in order."""
    table = read_table(settings.map_nodes, file_format, what="list of nodes", expecting=[hinted_id(settings)])
    ids = _held(table, limits.hold_areas, ids=[id_column(table, settings)]).to_series()
    check_ids(ids, table.name)
    return ids


def _map_table(settings: MapSettings, file_format: FileFormat) -> Table:
    expecting = list(dict.fromkeys([hinted_id(settings), *_KNOWN_COLUMNS]))
    return read_table(settings.map, file_format, what="map", expecting=expecting)


def _held(table: Table, hold: Callable[[int, str], None], **columns: Sequence[str]) -> pl.DataFrame:
    """The table's `frame`, given up as soon as its rows pass a limit."""
    batches: list[pl.DataFrame] = []
    for batch in table.batches(**columns):
        batches.append(batch.drop(ROW))
        hold(sum(map(len, batches)), table.name)
    return pl.concat(batches, rechunk=True)


def _axes(table: Table) -> Pair | None:
    return None if _named(table, _ENDS) else _named(table, [*_PLANE, *_DEGREES])


def _point_ids(table: Table, settings: MapSettings) -> str:
    return id_column(table, settings, besides=tuple(filter(None, map(table.find, _AXES))))


def _named(table: Table, pairs: Sequence[Pair]) -> Pair | None:
    return next((pair for pair in pairs if all(map(table.find, pair))), None)


def _points(table: Table, axes: Pair, settings: MapSettings) -> MapContent:
    import geopandas

    from mlflow_bym2.geography.shapes import DUPLICATE_CURE, from_shapes

    column = _point_ids(table, settings)
    ids, x, y = _held(table, limits.hold_areas, ids=[column], numbers=axes, optional=axes)
    check_ids(ids, f"{table.name}, by its column {column!r},", DUPLICATE_CURE)
    in_degrees = axes in _DEGREES
    if in_degrees and len(beyond := ids.filter((x.abs() > 360) | (y.abs() > 90))):
        raise InputError(
            f"In {table.name}, {axes[0]} and {axes[1]} are not degrees for {examples(beyond)}. "
            "Correct them or, if they are metres, name the columns x and y."
        )
    points = geopandas.GeoSeries.from_xy(x.to_numpy(), y.to_numpy(), crs=4326 if in_degrees else None)
    points[(x.is_null() | y.is_null()).to_numpy()] = None
    return from_shapes(ids, points, table.name, settings, table.notes)


def _pairs(table: Table) -> pl.DataFrame:
    """`a`, `b` and `linked`. A row with no `b`, or with a weight of zero, names its areas without linking them."""
    named = _named(table, _ENDS)
    if not named and len(table.columns) != 2:
        raise _not_a_map(table)
    first, second = named or table.columns
    weight = ["weight"] if named and table.find("weight") else []
    a, b, *weights = _held(table, limits.hold_links, ids=[first, second], numbers=weight, optional=[second])
    if not named:
        # Without a header, the first pair would be taken for one and lost.
        if any(end in a or end in b or any(map(str.isdigit, end[:-1] or end)) for end in (first, second)):
            raise InputError(f"{table.name} seems to have no header row. Add one with the columns 'a' and 'b'.")
        if not a.is_in(b.drop_nulls().implode()).any():
            raise _not_a_map(table)
    return pl.DataFrame({"a": a, "b": b, "linked": b.is_not_null() & (weights[0] != 0 if weights else True)})


def _not_a_map(table: Table) -> InputError:
    return InputError(
        f"{table.name} is neither an edge list (columns 'a' and 'b') nor points ('lon' and 'lat', or 'x' and 'y'). "
        f"Its columns are {examples(table.columns, 30)}."
    )


def _one_spelling(rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """An edge list names each area many times, and a slip in one would make a second area. The commonest one stands."""
    spellings = pl.concat([rows["a"], rows["b"]]).drop_nulls().alias("id").value_counts()
    loose = pl.col("id").str.to_uppercase().str.replace_all(" +", " ")
    usual = pl.col("id").sort_by("count", "id", descending=[True, False]).first().over(loose)
    slips = spellings.with_columns(usual=usual).filter(pl.col("id") != pl.col("usual")).sort("id")
    return rows.with_columns(pl.col("a", "b").replace(slips["id"], slips["usual"])), slips["id"]
