import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from mlflow_bym2.geography.blocks import spatial_blocks


@pytest.mark.parametrize("k", [2, 7, 40])
def test_blocks_of_a_real_map_are_connected_and_of_about_equal_size(data, graph_of, k):
    graph = graph_of(data / "be_mtpl97/edges.csv")
    block, adjacency = spatial_blocks(graph, k, seed=0), graph.adjacency()
    assert np.bincount(block) == pytest.approx(np.full(k, 1146 / k), rel=0.2)
    assert {connected_components(adjacency[block == b][:, block == b])[0] for b in range(k)} == {1}


def test_the_seed_alone_decides_the_blocks(grid_of):
    first, again, other = (spatial_blocks(grid_of(12), 5, seed=seed).tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_lone_areas_get_a_block_and_no_block_is_empty(grid_of):
    graph = grid_of(2).with_lone_areas(["x", "y"])
    assert np.bincount(spatial_blocks(graph, 3, seed=0)).tolist() == [2, 2, 2]
    assert sorted(spatial_blocks(graph, 10, seed=0)) == list(range(6))
