import gzip

import geopandas
import numpy as np
import polars as pl
import pytest
import shapely
from shapely import MultiPolygon, Point, Polygon, box

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography import limits


def features(crs=27700, **shapes):
    return geopandas.GeoDataFrame({"area": list(shapes)}, geometry=list(shapes.values()), crs=crs)


def square(x, y=0):
    return box(x, y, x + 1000, y + 1000)


def edges(graph):
    return {a + b for a, b in graph.frames()[1].rows()}


def points(**at):
    return pl.DataFrame([(area, *xy) for area, xy in at.items()], ["area", "x", "y"], orient="row")


@pytest.mark.parametrize("folder", ["london_crime", "be_mtpl97"])
def test_real_polygons_give_their_known_edges(data, graph_of, folder):
    polygons, listed = graph_of(data / folder / "areas.geojson"), graph_of(data / folder / "edges.csv")
    assert (polygons.summary.kind, polygons.summary.digest) == ("polygons", listed.summary.digest)


def test_slivers_between_real_sectors_are_closed(data, graph_of):
    graph = graph_of(data / "gb_sectors/sectors.geojson")
    assert (graph.summary.areas, graph.summary.components) == (10_814, 13)
    assert graph.summary.lone_areas == ("KA27 8", "PA41 7", "PA61 7", "PH41 2", "PH42 4", "TR22 0")
    assert edges(graph) > edges(graph_of(data / "gb_sectors/edges.csv"))


def test_national_outlines_are_small_yet_keep_every_sector(data, graph_of):
    path = data / "gb_sectors/sectors.geojson"
    outlines = graph_of(path).outlines
    drawn = shapely.area(shapely.from_wkb(outlines["wkb"].to_list()))
    true = geopandas.read_file(path).set_index("sector").loc[outlines["area"]].to_crs(3035).area.to_numpy()
    assert len(gzip.compress(b"".join(outlines["wkb"]), 1)) < 1_500_000
    assert drawn.min() > 10
    assert np.quantile(np.abs(drawn / true - 1)[(true > 1e4) & (true < 1e6)], 0.99) < 0.05


def test_borders_that_miss_by_a_hair_are_joined_and_a_wider_gap_is_pointed_out(graph_of):
    frame = features(a=square(0), b=square(1000.01), c=square(2010))
    graph = graph_of(frame)
    assert edges(graph) == {"ab"}
    assert graph.summary.notes == ("Areas with no neighbour lie within 50 m of another (see --map-tolerance): 'c'.",)
    assert edges(graph_of(frame, map_tolerance=11)) == {"ab", "bc"}
    assert edges(graph_of(frame, map_tolerance=9)) == {"ab"}
    assert edges(graph_of(frame, map_tolerance=0)) == set()


def test_the_tolerance_is_in_metres_on_a_map_in_feet(graph_of):
    frame = features(2263, a=square(0), b=square(1030))
    assert (edges(graph_of(frame, map_tolerance=10)), edges(graph_of(frame, map_tolerance=9))) == ({"ab"}, set())


def test_borders_that_meet_at_a_t_are_joined_even_along_a_parallel(graph_of):
    frame = features(4326, a=box(0, 54, 4, 55), b=box(1, 55, 2, 56), c=box(2, 55, 3, 56), d=box(1, 53, 2, 54))
    assert edges(graph_of(frame)) == {"ab", "ac", "bc", "ad"}


def test_areas_that_touch_at_a_corner_are_neighbours(graph_of):
    assert edges(graph_of(features(a=square(0), b=square(1000, 1000)))) == {"ab"}


def test_an_invalid_polygon_keeps_both_its_halves(graph_of):
    bow_tie = Polygon([(1000, 0), (2000, 1000), (2000, 0), (1000, 1000)])
    graph = graph_of(features(a=square(0), b=bow_tie, c=square(2000)))
    assert (edges(graph), graph.summary.notes) == ({"ab", "bc"}, ("Invalid polygons were repaired: 'b'.",))
    assert shapely.from_wkb(graph.outlines["wkb"][1]).area == 500_000


def test_each_part_of_a_multi_part_area_has_neighbours(graph_of):
    frame = features(a=square(0), b=MultiPolygon([square(1000), square(5000)]), c=square(6000), d=square(3000))
    assert edges(graph_of(frame)) == {"ab", "bc"}


def test_an_area_without_a_shape_is_kept_and_named(graph_of):
    graph = graph_of(features(a=square(0), b=None, c=square(1000), d=Polygon()))
    assert (edges(graph), graph.summary.lone_areas) == ({"ac"}, ("b", "d"))
    assert graph.summary.notes == ("Areas without a shape were kept, with no neighbour: 'b', 'd'.",)
    assert graph.frames()[0]["x"].to_list() == [500, None, 1500, None]


def test_a_map_of_islands_is_not_wired_together(graph_of):
    assert graph_of(features(a=square(0), b=square(5000), c=square(9000))).summary.lone_areas == ("a", "b", "c")


@pytest.mark.parametrize(("width", "unit"), [(0.01, "degrees"), (1, "metres"), (1000, "metres")])
def test_a_map_without_a_crs_links_only_areas_that_touch(graph_of, width, unit):
    graph = graph_of(
        features(None, **{area: box(i * width, 0, (i + 1) * width, width) for i, area in enumerate("abc")})
    )
    assert edges(graph) == {"ab", "bc"}
    assert f"taken as {unit}" in graph.summary.notes[0]


def test_a_declared_crs_overrides_the_guess(graph_of):
    frame = features(None, a=box(0, 0, 1, 1), b=box(1, 0, 2, 1))
    graph = graph_of(frame, map_crs="EPSG:4326")
    assert (graph.summary.notes, np.ptp(graph.centres[:, 0])) == ((), pytest.approx(111_300, rel=0.001))
    with pytest.raises(InputError, match="not a coordinate system"):
        graph_of(frame, map_crs="British")


def test_metres_labelled_as_degrees_are_read_as_metres(graph_of):
    graph = graph_of(features(4326, a=square(0), b=square(1000)))
    assert (edges(graph), graph.centres[:, 0].tolist()) == ({"ab"}, [500, 1500])


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"a": square(0), "b": square(1000), "c": Point(0, 0)}, "all polygons or all points.*'c'"),
        ({"a": shapely.LineString([(0, 0), (1, 1)])}, "all polygons or all points"),
        ({"a": None}, "no polygons or points"),
        ({"a": Point(0, np.inf)}, "missing or infinite"),
    ],
)
def test_shapes_that_make_no_map_are_refused(graph_of, shapes, message):
    with pytest.raises(InputError, match=message):
        graph_of(features(**shapes))


def test_a_tolerance_that_links_everything_is_refused(graph_of, monkeypatch):
    monkeypatch.setattr(limits, "EDGES", 500)
    frame = features(**{f"a{i}": square(1000 * i) for i in range(100)})
    assert graph_of(frame).summary.edges == 99
    with pytest.raises(InputError, match="over the limit of 500 pairs"):
        graph_of(frame, map_tolerance=1e6)


def test_merged_areas_have_one_outline_each(graph_of):
    graph = graph_of(features(a=square(0), b=square(1005), c=square(3000))).merged(pl.Series(["X", "X", "Y"]))
    drawn = shapely.from_wkb(graph.outlines["wkb"].to_list())
    assert [shape.geom_type for shape in drawn] == ["Polygon", "Polygon"]
    assert shapely.area(drawn) == pytest.approx([2_005_000, 1_000_000], rel=0.01)


@pytest.mark.parametrize(("columns", "origin", "step"), [(("x", "y"), 0, 1), (("lon", "lat"), 55, 0.01)])
def test_points_on_a_grid_have_their_four_neighbours(graph_of, columns, origin, step):
    row, column = np.divmod(np.arange(42), 7)
    at = dict(zip(columns, (origin + step * column, origin + step * row), strict=True))
    graph = graph_of(pl.DataFrame({"area": [f"{i:02}" for i in range(42)], **at}))
    assert (graph.summary.kind, graph.summary.edges) == ("points", 6 * 6 + 5 * 7)
    assert set(graph.right - graph.left) == {1, 7}


def test_neighbours_in_degrees_are_found_on_the_ground(graph_of):
    # At 70 degrees north, w and e are 76 km apart and n and s 156 km; in degrees, n and s would be the nearer.
    frame = points(w=(-1.0, 70.0), e=(1.0, 70.0), n=(0.0, 70.7), s=(0.0, 69.3)).rename({"x": "lon", "y": "lat"})
    graph = graph_of(frame)
    assert edges(graph) == {"ew", "en", "es", "nw", "sw"}
    assert np.ptp(graph.centres, axis=0) == pytest.approx([76_400, 156_200], rel=0.002)


def test_points_across_the_180th_meridian_are_near_each_other(graph_of):
    frame = points(a=(179.9, -17.0), b=(-179.9, -17.0)).rename({"x": "longitude", "y": "latitude"})
    assert np.ptp(graph_of(frame).centres[:, 0]) == pytest.approx(21_300, rel=0.002)


def test_repeated_points_are_neighbours_and_share_their_neighbours(graph_of):
    graph = graph_of(points(a=(0, 0), b=(1000, 0), c=(1000, 0), d=(2000, 0), e=(3000, 0)))
    assert edges(graph) == {"ab", "ac", "bc", "bd", "cd", "de"}
    assert "Areas that share a point were made neighbours: 'b', 'c'." in graph.summary.notes


def test_points_a_rounding_error_apart_are_neighbours(graph_of):
    graph = graph_of(points(a=(0.0, 0.0), b=(1000.0, 0.0), c=(1000.0 + 2e-13, 0.0), d=(2000.0, 0.0)))
    assert ("bc" in edges(graph), graph.summary.components) == (True, 1)


def test_one_or_two_points_make_a_map_and_a_blank_one_is_lone(graph_of):
    assert graph_of(points(a=(0, 0))).summary.lone_areas == ("a",)
    graph = graph_of(points(a=(0, 0), b=(500, 0), c=(None, 0)))
    assert (edges(graph), graph.summary.lone_areas) == ({"ab"}, ("c",))


def test_a_heap_of_points_and_metres_called_degrees_are_refused(graph_of):
    with pytest.raises(InputError, match="more than 100 areas at one point"):
        graph_of(points(**{f"a{i}": (0, 0) for i in range(101)}))
    with pytest.raises(InputError, match="not degrees for 'b'"):
        graph_of(points(a=(0, 0), b=(5e5, 1e5)).rename({"x": "lon", "y": "lat"}))


def test_the_order_of_points_does_not_matter(data, graph_of):
    frame = pl.read_csv(data / "italy_insurance/provinces.csv", infer_schema=False)
    assert graph_of(frame, map_id="code").summary == graph_of(frame.reverse(), map_id="code").summary
