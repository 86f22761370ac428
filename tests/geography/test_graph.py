import numpy as np
import polars as pl
import pytest

from mlflow_bym2.errors import InputError
from mlflow_bym2.geography.graph import AreaGraph


def pairs(*edges):
    return pl.DataFrame([tuple(edge) for edge in edges], schema={"a": pl.String, "b": pl.String}, orient="row")


@pytest.mark.parametrize(
    ("edges", "published", "lone"),
    [("edges_connected.csv", 0.4853177, ()), ("edges_islands.csv", 0.4504357, ("11", "6", "8"))],
)
def test_scotland_has_its_published_scaling_factor(data, edges, published, lone):
    ids = pl.read_csv(data / "scotland_lip/areas.csv", infer_schema=False)["area"]
    graph = AreaGraph.from_edges(ids, pl.read_csv(data / "scotland_lip" / edges, infer_schema=False))
    assert graph.scale == pytest.approx([published] + [1] * len(lone), abs=5e-8)
    assert graph.summary.lone_areas == lone


def test_each_of_many_components_has_the_scale_of_its_dense_pseudo_inverse():
    ends = np.random.default_rng(0).integers(300, size=(190, 2)).astype(str)
    graph = AreaGraph.from_edges(map(str, range(300)), pairs(*ends.tolist()))
    variance = np.diag(np.linalg.pinv(graph.laplacian().toarray(), hermitian=True, rtol=1e-10))
    size = np.bincount(graph.component)
    assert (size > 1).sum() > 15 and (np.diff(size) <= 0).all()
    for c, scale in enumerate(graph.scale):
        assert scale == pytest.approx(np.exp(np.log(variance[graph.component == c]).mean()) if size[c] > 1 else 1)


def test_a_component_of_two_areas_has_scale_one_quarter():
    graph = AreaGraph.from_edges(
        [f"{i}" for i in range(10_000)], pairs(*[(f"{i}", f"{i + 1}") for i in range(0, 10_000, 2)])
    )
    assert graph.scale == pytest.approx(np.full(5000, 0.25))


def test_a_map_of_islands_has_unit_scales():
    graph = AreaGraph.from_edges(["b", "a", "c"], pairs())
    assert graph.summary.lone_areas == ("a", "b", "c")
    assert (graph.scale.tolist(), graph.component.tolist(), graph.laplacian().sum()) == ([1, 1, 1], [0, 1, 2], 0)


def test_order_direction_repeats_and_self_links_leave_the_graph_unchanged():
    clean = AreaGraph.from_edges(list("abc"), pairs("ab", "bc"))
    messy = AreaGraph.from_edges(list("cab"), pairs("cb", "ba", "ab", "ab", "cc"))
    assert messy.summary == clean.summary
    assert messy.adjacency().toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert AreaGraph.from_edges(list("abc"), pairs("ab", "ac")).summary.digest != clean.summary.digest


def test_repeated_and_unknown_areas_are_refused():
    with pytest.raises(InputError, match="more than once: 'a'"):
        AreaGraph.from_edges(list("aba"), pairs("ab"))
    with pytest.raises(InputError, match="not areas of the map: 'z'"):
        AreaGraph.from_edges(list("ab"), pairs("az"))


def test_links_at_random_are_refused_before_they_fill_the_memory():
    ends = np.random.default_rng(0).integers(40_000, size=(2, 120_000))
    with pytest.raises(InputError, match="cannot be borders"):
        AreaGraph.from_edges(map(str, range(40_000)), pl.DataFrame({"a": ends[0], "b": ends[1]}))


@pytest.fixture
def placed():
    centres = np.array([[3, 0], [2, 0], [1, 0], [0, 0]])
    return AreaGraph.from_edges(list("dcba"), pairs("ab", "bc", "cd"), kind="points", centres=centres)


def test_a_new_lone_area_has_no_centre_and_leaves_the_rest_alone(placed):
    graph = placed.with_lone_areas(["bb", "a"])
    assert graph.frames()[0].rows() == [
        ("a", 0, 0, 0),
        ("b", 0, 1, 0),
        ("bb", 1, None, None),
        ("c", 0, 2, 0),
        ("d", 0, 3, 0),
    ]
    assert graph.frames()[1].equals(placed.frames()[1])
    assert graph.scale == pytest.approx([placed.scale[0], 1])


@pytest.mark.parametrize("with_summary", [False, True])
def test_stored_frames_give_the_graph_back(placed, with_summary):
    graph = placed.with_lone_areas(["bb"])
    again = AreaGraph.from_frames(*graph.frames(), summary=graph.summary if with_summary else None)
    assert again.summary.digest == graph.summary.digest
    for name in ("left", "right", "component", "scale", "centres"):
        np.testing.assert_array_equal(getattr(again, name), getattr(graph, name))


def test_merged_areas_are_neighbours_where_their_parts_are(placed):
    areas, edges = placed.merged(pl.Series(["Z", "Z", "Y", "X"])).frames()
    assert areas.select("area", "x").rows() == [("X", 3), ("Y", 2), ("Z", 0.5)]
    assert edges.rows() == [("X", "Y"), ("Y", "Z")]
