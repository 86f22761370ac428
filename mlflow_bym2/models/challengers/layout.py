"""Coordinates and districts, for the methods that need them, on any map."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from mlflow_bym2.areas import are_postal, district_of, sector_of
from mlflow_bym2.geography.blocks import spatial_blocks
from mlflow_bym2.geography.graph import AreaGraph

_PIVOTS = 50


def coordinates(graph: AreaGraph) -> np.ndarray:
    """Centres, scaled to a spread of 1. A map that has none is laid out so that distance follows steps on the graph."""
    points = _laid_out(graph) if graph.centres is None else graph.centres
    points = np.nan_to_num(points - np.nanmean(points, axis=0))
    return points / (np.sqrt(np.mean(points**2)) or 1)


def districts(graph: AreaGraph, size: int) -> np.ndarray:
    """Each area's postcode district, numbered from 0. Other maps are cut into connected blocks of `size` areas."""
    if has_districts(graph):
        return district_of(graph.ids).rank("dense").to_numpy().astype(np.int64) - 1
    return spatial_blocks(graph, max(len(graph.ids) // size, 1), seed=0)


def has_districts(graph: AreaGraph) -> bool:
    return are_postal(graph.ids) and not sector_of(graph.ids).has_nulls()


def _laid_out(graph: AreaGraph) -> np.ndarray:
    """Pivot MDS (Brandes and Pich, 2007) of the largest component. The others stand in a ring well outside it."""
    main = graph.component == 0
    adjacency = graph.adjacency()[main][:, main]
    steps = [dijkstra(adjacency, unweighted=True, indices=0)]
    nearest = steps[0]
    for _ in range(min(_PIVOTS, main.sum()) - 1):
        steps.append(dijkstra(adjacency, unweighted=True, indices=nearest.argmax()))
        nearest = np.minimum(nearest, steps[-1])
    squares = np.array(steps).T ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1, keepdims=True) + squares.mean()
    left, values, _ = np.linalg.svd(centred, full_matrices=False)
    inside = np.zeros((main.sum(), 2))
    inside[:, : len(values)] = (left * np.sqrt(values))[:, :2]
    angle = 2 * np.pi * graph.component / (graph.component.max() + 1)
    points = 1.5 * (np.abs(inside).max() or 1) * np.c_[np.cos(angle), np.sin(angle)]
    points[main] = inside
    return points
