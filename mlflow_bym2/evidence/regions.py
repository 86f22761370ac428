"""The regions by which gates and monitoring sum areas up."""

import numpy as np
import polars as pl

from mlflow_bym2.areas import are_postal, district_of
from mlflow_bym2.geography.blocks import spatial_blocks
from mlflow_bym2.geography.graph import AreaGraph

# A region is judged against the median region, which takes several.
_FEWEST, _MOST = 8, 120
_AREAS_EACH = 40


def regions_of(graph: AreaGraph) -> pl.Series:
    """Each area's postcode area (BN) on a map of UK postcodes, else a contiguous block named after one of its areas."""
    letters = district_of(graph.ids).str.extract(r"^([A-Z]+)")
    if letters.null_count() < len(letters) / 20 and letters.n_unique() >= _FEWEST and are_postal(graph.ids):
        return letters.fill_null("other").alias("region")
    count = int(np.clip(len(graph.ids) // _AREAS_EACH, _FEWEST, _MOST))
    blocks = pl.DataFrame({"area": graph.ids, "block": spatial_blocks(graph, count, seed=0)})
    middle = pl.col("area").get(pl.len() // 2).over("block")
    return blocks.select(region=pl.lit("around ") + middle).to_series()
