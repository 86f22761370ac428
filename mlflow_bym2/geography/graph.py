"""The graph of areas. Arrays are in the order of `ids`, which is sorted, so the order of a file never matters."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components, dijkstra

from mlflow_bym2.errors import InputError, examples
from mlflow_bym2.geography import limits
from mlflow_bym2.geography.sparse import scaling_factors
from mlflow_bym2.schema.geography import MapSummary


@dataclass(frozen=True, eq=False)
class AreaGraph:
    """`left < right` are positions in `ids`. A centre is NaN for an area that the map does not place."""

    ids: pl.Series
    left: np.ndarray
    right: np.ndarray
    component: np.ndarray
    scale: np.ndarray
    centres: np.ndarray | None
    outlines: pl.DataFrame | None
    summary: MapSummary

    @classmethod
    def from_edges(
        cls,
        ids: pl.Series | Iterable[str],
        edges: pl.DataFrame,
        *,
        kind: str = "edges",
        centres: np.ndarray | None = None,
        outlines: pl.DataFrame | None = None,
        notes: Iterable[str] = (),
    ) -> Self:
        """`centres` follow `ids`. `edges` has the columns `a` and `b`; order, repeats and self-links are ignored."""
        ids = pl.Series("area", ids, pl.String)
        if ids.is_duplicated().any():
            raise InputError(f"The map has these areas more than once: {examples(_repeated(ids))}.")
        order = ids.arg_sort().to_numpy()
        ids = ids.gather(order)
        left, right = _pairs(ids, edges)
        adjacency = _adjacency(len(ids), left, right)
        component = _components(adjacency)
        _refuse_a_tangle(adjacency, component)
        scale = scaling_factors(_laplacian(adjacency), component)
        size = np.bincount(component)
        digest = hashlib.sha256(json.dumps(ids.to_list()).encode() + np.c_[left, right].astype("<i8").tobytes())
        summary = MapSummary(
            kind=kind,
            digest=digest.hexdigest(),
            areas=len(ids),
            edges=len(left),
            components=len(size),
            lone_areas=tuple(ids.filter(size[component] == 1)),
            scaling_factors=tuple(scale[size > 1].tolist()),
            notes=tuple(notes),
        )
        centres = None if centres is None else np.asarray(centres, float)[order]
        return cls(
            ids, left, right, component, scale, centres, None if outlines is None else outlines.sort("area"), summary
        )

    @classmethod
    def from_frames(
        cls,
        areas: pl.DataFrame,
        edges: pl.DataFrame,
        outlines: pl.DataFrame | None = None,
        summary: MapSummary | None = None,
    ) -> Self:
        """The inverse of `frames`. Given the `summary` that was stored with them, nothing is computed again."""
        areas = areas.sort("area")
        ids = areas["area"]
        centres = None if areas["x"].is_null().all() else areas.select("x", "y").to_numpy().astype(float)
        if summary is None:
            return cls.from_edges(ids, edges, kind="stored", centres=centres, outlines=outlines)
        scale = np.r_[summary.scaling_factors, np.ones(len(summary.lone_areas))]
        component = areas["component"].to_numpy().astype(np.int64)
        return cls(ids, *_pairs(ids, edges), component, scale, centres, outlines, summary)

    def frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The areas and the edges, as `schema.columns` describes them."""
        x, y = np.full((2, len(self.ids)), np.nan) if self.centres is None else self.centres.T
        areas = pl.DataFrame({"area": self.ids, "component": self.component.astype(np.int32), "x": x, "y": y})
        return areas.fill_nan(None), self._edges(self.ids)

    def in_order(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A frame with one row for each area, null where `frame` has none."""
        return self.ids.to_frame("area").join(frame, on="area", how="left", maintain_order="left")

    def adjacency(self) -> sp.csr_array:
        return _adjacency(len(self.ids), self.left, self.right)

    def laplacian(self) -> sp.csr_array:
        """The ICAR precision, not scaled."""
        return _laplacian(self.adjacency())

    def with_lone_areas(self, ids: pl.Series | Iterable[str]) -> Self:
        """This graph and, without neighbours, those of `ids` that it lacks."""
        new = pl.Series("area", ids, pl.String).unique()
        new = new.filter(~new.is_in(self.ids.implode()))
        if new.is_empty():
            return self
        return self.from_edges(
            pl.concat([self.ids, new]),
            self._edges(self.ids),
            kind=self.summary.kind,
            centres=None if self.centres is None else np.r_[self.centres, np.full((len(new), 2), np.nan)],
            outlines=self.outlines,
            notes=self.summary.notes,
        )

    def merged(self, keys: pl.Series) -> Self:
        """The graph of larger areas, given the new key of each id. They are neighbours where any of their parts are."""
        areas = self.frames()[0].group_by(keys.alias("key"), maintain_order=True).agg(pl.mean("x", "y"))
        outlines = self.outlines
        if outlines is not None:
            from mlflow_bym2.geography.outlines import dissolved

            outlines = dissolved(outlines.with_columns(pl.col("area").replace_strict(self.ids, keys)))
        return self.from_edges(
            areas["key"],
            self._edges(keys),
            kind=self.summary.kind,
            centres=None if self.centres is None else areas.select("x", "y").to_numpy(),
            outlines=outlines,
            notes=self.summary.notes,
        )

    def _edges(self, names: pl.Series) -> pl.DataFrame:
        return pl.DataFrame({"a": names.gather(self.left), "b": names.gather(self.right)})


def _repeated(ids: pl.Series) -> pl.Series:
    return ids.filter(ids.is_duplicated()).unique(maintain_order=True)


def _pairs(ids: pl.Series, edges: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    ends = pl.concat([edges["a"], edges["b"]]).cast(pl.String)
    at = ends.replace_strict(ids, np.arange(len(ids)), default=None, return_dtype=pl.Int64)
    if at.has_nulls():
        unknown = ends.filter(at.is_null()).unique(maintain_order=True)
        raise InputError(f"These neighbours are not areas of the map: {examples(unknown)}.")
    low, high = np.sort(at.cast(pl.Int64).to_numpy().reshape(2, -1), axis=0)
    return np.divmod(np.unique((low * len(ids) + high)[low < high]), len(ids))


def _adjacency(n: int, left: np.ndarray, right: np.ndarray) -> sp.csr_array:
    ends = np.array([np.r_[left, right], np.r_[right, left]], np.int32)
    return sp.csr_array((np.ones(2 * len(left)), tuple(ends)), shape=(n, n))


def _laplacian(adjacency: sp.csr_array) -> sp.csr_array:
    return (sp.diags_array(adjacency.sum(axis=1)) - adjacency).tocsr()


def _components(adjacency: sp.csr_array) -> np.ndarray:
    """Numbered by size, and among equals by their first id."""
    label = connected_components(adjacency, directed=False)[1]
    _, first, size = np.unique(label, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first, -size)))[label]


def _refuse_a_tangle(adjacency: sp.csr_array, component: np.ndarray) -> None:
    """On a surface, a ring of areas equally many steps from one area holds a few times the square root of them all.

    With links at random it holds nearly half, and the graph's factor is dense.
    """
    starts = np.unique(component, return_index=True)[1]
    steps = dijkstra(adjacency, indices=starts, unweighted=True, min_only=True).astype(np.int64)
    if np.unique(component * len(steps) + steps, return_counts=True)[1].max() > limits.AREAS_IN_ONE_RING:
        raise InputError(
            f"The map is over the limit of {limits.AREAS_IN_ONE_RING:,} areas equally many links from one area, so "
            "its links cannot be borders. Check that the columns of an edge list were not sorted apart."
        )
