import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import geopandas
import numpy as np
import polars as pl
import pytest
from scipy.sparse.csgraph import connected_components
from shapely import box

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography import limits, reading
from mlflow_bym2.inputs.book import read_book
from mlflow_bym2.schema.book import BookSettings

IDS = ["001", "1", "2024-01-02", "Liège"]
CHAIN = [("001", "1"), ("1", "2024-01-02"), ("2024-01-02", "Liège")]


def strip(**columns):
    shapes = [box(1000 * i, 0, 1000 * (i + 1), 1000) for i in range(4)]
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=27700)


def edges(graph):
    return graph.frames()[1].rows()


@pytest.mark.parametrize("file", ["m.geojson", "m.json", "m.gpkg", "m.shp", "m.shp.zip", "m.parquet", "m.geoparquet"])
def test_each_gis_format_gives_the_same_graph(graph_of, tmp_path, file):
    frame, path = strip(code=IDS).iloc[::-1], tmp_path / file
    frame.to_parquet(path) if "parquet" in file else frame.to_file(path, driver="GeoJSON" if "json" in file else None)
    graph = graph_of(path)
    assert (edges(graph), graph.centres[:, 0].tolist()) == (CHAIN, [500, 1500, 2500, 3500])


def test_ids_may_be_an_index_or_numbers(graph_of):
    assert edges(graph_of(strip(code=IDS).set_index("code"))) == CHAIN
    assert edges(graph_of(strip(code=IDS).set_index("code").geometry)) == CHAIN
    assert graph_of(strip(code=[1000.0, 1010.0, 1020.0, 1030.0])).ids.to_list() == ["1000", "1010", "1020", "1030"]


def test_a_geojson_features_own_id_can_be_named(graph_of, saved):
    document = json.loads(strip().to_json())
    for number, feature in zip((40, 30, 20, 10), document["features"], strict=True):
        feature["id"] = number
    assert graph_of(saved("m.geojson", json.dumps(document)), map_id="id").ids.to_list() == ["10", "20", "30", "40"]


def test_a_geojson_feature_of_a_misspelt_type_is_not_lost_silently(graph_of, saved):
    text = strip(area=IDS).to_json().replace('"Feature"', '"feature"', 1)
    with pytest.raises(InputError, match="4 shapes, but only 3 are features"):
        graph_of(saved("m.geojson", text))


def test_the_id_column_is_found_only_where_it_is_clear(graph_of):
    assert edges(graph_of(strip(AREA=[1.5, 2.5, 3.5, 4.5], code=IDS, country=["UK"] * 4))) == CHAIN
    both = strip(OBJECTID=[1, 2, 3, 4], PostCode=IDS)
    assert edges(graph_of(both, area="postcode")) == edges(graph_of(both, map_id=" POSTCODE")) == CHAIN
    with pytest.raises(InputError, match="Give --map-id, one of 'OBJECTID', 'PostCode'"):
        graph_of(both)
    with pytest.raises(InputError, match="Give --map-id"):
        graph_of(strip(OBJECTID=[1, 2, 3, 4], code=list("abcc")))
    with pytest.raises(InputError, match=r"no column 'sector'.*'PostCode'"):
        graph_of(both, map_id="sector")


@pytest.mark.parametrize(
    ("ids", "message"),
    [(["a", "b", "b ", "c"], "duplicate areas: 'b'"), (["a", None, " ", "c"], "blank for the features 2, 3")],
)
def test_duplicate_and_blank_ids_are_refused(graph_of, ids, message):
    with pytest.raises(InputError, match=message):
        graph_of(strip(area=ids))


def test_properties_of_polygons_and_points_are_read_by_key(tmp_path, saved):
    def properties(source, *names):
        settings = BookSettings(map=source)
        return reading.read_map_properties(settings, settings, names)

    strip(area=list("dcba"), Income=["4,5", "3", None, "1"]).to_file(tmp_path / "m.gpkg")
    points = saved("m.csv", "area;x;y;income\nd;0;0;4,5\nc;1;0;3\nb;2;0;\na;3;0;1\n")
    for source in (tmp_path / "m.gpkg", points):
        found = properties(source, "income", "age")
        assert found.to_dict(as_series=False) == {"area": list("abcd"), "income": [1, None, 3, 4.5]}
        assert properties(source, "age") is None
    assert properties(saved("e.csv", "a,b,income\np,q,1\n"), "income") is None
    assert properties(saved("m.gal", "1\np 0\n"), "income") is None


def test_one_of_several_layers_must_be_chosen(graph_of, tmp_path):
    strip(area=IDS).to_file(path := tmp_path / "m.gpkg", layer="sectors")
    strip(area=list("abcd")).to_file(path, layer="districts")
    with pytest.raises(InputError, match="--map-layer"):
        graph_of(path)
    assert edges(graph_of(path, map_layer="sectors")) == CHAIN


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("m.geojson", "", "is empty"),
        ("m.geojson", '{"type": "FeatureCollection", "features": []}', "no polygons or points"),
        ("m.geojson", '{"type": "FeatureCollection", "features": [{"ty', "cannot be read as a map"),
        ("m.gpkg", "text", "cannot be read as a map"),
        ("m.shp", "text", r"\.shx and \.dbf"),
        ("m.geoparquet", "text", "cannot be read as a map"),
        ("m.parquet", "PAR1 text", "cannot be read"),
        ("m.csv", "a,b\n", "no rows"),
        ("m.csv", "AB1 1,AB1 2\nAB1 2,AB1 3\n", "no header row"),
        ("m.csv", "1,2\n3,4\n4,5\n", "no header row"),
        ("m.csv", "area,name\nx,Brighton\ny,Hove\n", "neither an edge list"),
        ("m.csv", "area,claims,exposure\nx,1,2\n", "neither an edge list"),
        ("m.csv", "area,x,y\nq,1,2\nq,3,4\n", "duplicate areas: 'q'"),
    ],
)
def test_a_file_that_is_no_map_is_refused_with_its_cause(graph_of, saved, file, text, message):
    with pytest.raises(InputError, match=message):
        graph_of(saved(file, text))


def test_a_missing_map_is_refused(graph_of, tmp_path):
    with pytest.raises(InputError, match="--map is required"):
        graph_of(None)
    with pytest.raises(InputError, match="does not exist"):
        graph_of(tmp_path / "m.geojson")


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n001,1\n1,X 1\nX 1,001\nlone,\n",
        "\ufeff From ;TO\r\n1;001\r\n1;X 1\r\n\r\nX 1;1\r\nx  1 ;001\r\nlone;lone\r\n",
        "focal,neighbor,weight\n001,1,1\n1,X 1,0.5\nX 1,001,1\nlone,1,0\n",
        "sector,beside\n001,1\n1,X 1\nX 1,001\nlone,\n",
    ],
)
def test_edge_lists_as_people_write_them_give_one_graph(graph_of, saved, text):
    graph = graph_of(saved("m.csv", text))
    assert edges(graph) == [("001", "1"), ("001", "X 1"), ("1", "X 1")]
    assert (graph.summary.kind, graph.summary.lone_areas) == ("edges", ("lone",))


def test_declared_links_join_scotlands_islands_as_published(data, graph_of):
    connected, islands = (data / f"scotland_lip/edges_{which}.csv" for which in ("connected", "islands"))
    all_pairs, mainland = (pl.read_csv(path, infer_schema=False) for path in (connected, islands))
    ferries = all_pairs.join(mainland, on=["a", "b"], how="anti").filter(~pl.all_horizontal(pl.all().is_in(["6", "8"])))
    graph = graph_of(islands, links=pl.concat([ferries, pl.DataFrame({"a": "6", "b": "8"})]))
    assert graph.summary.scaling_factors == pytest.approx([0.4853177], abs=5e-8)


def test_links_are_matched_by_key_and_must_name_areas_of_the_map(graph_of, saved):
    graph = graph_of(strip(area=list("abcd")), links=saved("links.csv", "a,b\nA,d\n"))
    assert (("a", "d") in edges(graph), graph.summary.notes) == (True, ("Declared links: 'a - d'.",))
    with pytest.raises(InputError, match="not on the map: 'z'"):
        graph_of(strip(area=list("abcd")), links=saved("links.csv", "a,b\nz,d\n"))


@pytest.mark.parametrize(("limit", "unit"), [("AREAS", "areas"), ("EDGES", "pairs"), ("GEOMETRY_BYTES", "bytes")])
def test_a_map_past_a_limit_is_refused(graph_of, saved, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=f"over the limit of 1 {unit}"):
        graph_of(saved("m.csv", "a,b\np,q\nq,r\nr,s\ns,t\n"))


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The maps that were built rather than found in an empty cache."""
    monkeypatch.setenv("MLFLOW_BYM2_CACHE", str(tmp_path / "cache"))
    built, build = [], reading._build
    monkeypatch.setattr(reading, "_build", lambda *arguments: built.append(1) or build(*arguments))
    return built


@pytest.fixture
def shapefile(tmp_path):
    strip(area=IDS, other=list("abcd")).to_file(tmp_path / "m.shp")
    return tmp_path / "m.shp"


def test_the_cache_gives_back_the_same_graph_under_any_name(graph_of, builds, tmp_path):
    strip(area=IDS).to_file(tmp_path / "m.gpkg")
    first, second = graph_of(tmp_path / "m.gpkg"), graph_of(shutil.copy(tmp_path / "m.gpkg", tmp_path / "copy.gpkg"))
    assert (len(builds), second.summary, second.outlines.rows()) == (1, first.summary, first.outlines.rows())
    for name in ("left", "right", "component", "scale", "centres"):
        np.testing.assert_array_equal(getattr(second, name), getattr(first, name), strict=True)


def test_a_cached_map_loads_no_library_of_geometry(graph_of, shapefile):
    graph_of(shapefile)
    script = (
        "import sys; from mlflow_bym2.geography.reading import MapSettings, read_map;"
        "print(read_map(MapSettings(map=sys.argv[1])).summary.edges,"
        "*{'geopandas', 'libpysal', 'numba', 'pandas', 'pyproj', 'shapely'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, shapefile], text=True).split() == ["3"]


def test_a_change_of_sidecar_option_or_links_is_not_hidden_by_the_cache(graph_of, builds, shapefile, saved):
    assert graph_of(shapefile).ids[0] == "001"
    assert graph_of(shapefile, area="other").ids[0] == "a"
    strip(area=list("wxyz")).to_file(shapefile)
    assert graph_of(shapefile).ids[0] == "w"
    assert ("w", "y") in edges(graph_of(shapefile, links=saved("links.csv", "a,b\nw,y\n")))
    assert ("w", "z") in edges(graph_of(shapefile, links=saved("links.csv", "a,b\nw,z\n")))


def test_a_damaged_cache_is_built_again(graph_of, builds, saved, tmp_path):
    path = saved("m.gal", "3\na 1\nb\nb 1\na\nc 0\n")
    right = graph_of(path)
    (entry,) = (tmp_path / "cache/maps").iterdir()
    sound = entry.read_bytes()
    flips = [sound[:at] + bytes([sound[at] ^ 0x55]) + sound[at + 1 :] for at in range(0, len(sound), 41)]
    for damaged in [*flips, b"", sound[:-30]]:
        entry.write_bytes(damaged)
        graph = graph_of(path)
        assert (graph.summary, edges(graph)) == (right.summary, edges(right))
    builds.clear()
    graph_of(path)
    assert not builds


def test_a_cache_that_cannot_be_written_does_no_harm(graph_of, builds, shapefile, saved):
    saved("cache", "a file where the folder should be")
    assert edges(graph_of(shapefile)) == CHAIN


def test_writers_at_once_leave_one_sound_entry(data, graph_of, builds, tmp_path):
    with ThreadPoolExecutor(6) as pool:
        graphs = list(pool.map(graph_of, [data / "formats/germany.graph"] * 12))
    builds.clear()
    assert {graph.summary for graph in graphs} == {graph_of(data / "formats/germany.graph").summary}
    assert (builds, len(list((tmp_path / "cache/maps").iterdir()))) == ([], 1)


def test_areas_absent_from_the_claims_still_hold_belgium_together(data):
    folder = data / "be_mtpl97"
    columns = {"area": "postcode", "claims": "nclaims", "exposure": "expo"}
    book = read_book(BookSettings(book=folder / "policies.parquet", map=folder / "edges.csv", **columns), suites=False)
    exposed = book.graph.ids.is_in(book.inputs["area"].implode()).to_numpy()
    assert (book.graph.summary.areas, book.graph.summary.components, exposed.sum()) == (1146, 1, 583)
    assert connected_components(book.graph.adjacency()[exposed][:, exposed])[0] == 16
