"""What every reader of a map returns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mlflow_bym2.errors import InputError, examples, noted
from mlflow_bym2.geography import limits


@dataclass(frozen=True)
class MapContent:
    """A map as its file has it. `links` (columns `a` and `b`) may be one-sided, repeated, or from an area to itself."""

    kind: str
    ids: pl.Series
    links: pl.DataFrame
    centres: np.ndarray | None = None
    outlines: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()


def links_between(ids: pl.Series, a: np.ndarray, b: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"a": ids.gather(a), "b": ids.gather(b)})


def check_ids(ids: pl.Series, name: str, cure: str = "Give each area once.") -> None:
    if ids.is_empty():
        raise InputError(f"{name} has no areas.")
    limits.hold_areas(len(ids), name)
    if repeated := ids.filter(ids.is_duplicated()).unique(maintain_order=True).to_list():
        raise InputError(f"{name} has duplicate areas: {examples(repeated)}. {cure}")


def mending_notes(links: pl.DataFrame) -> tuple[str, ...]:
    """What the graph will ignore or complete in a list of neighbours."""
    own = pl.col("a") == pl.col("b")
    pairs = links.filter(~own)
    distinct = pairs.unique(maintain_order=True)
    one_sided = distinct.join(distinct.select(a="b", b="a"), on=["a", "b"], how="anti", maintain_order="left")
    each_pair_once = one_sided.height == distinct.height

    def named(rows: pl.DataFrame) -> pl.Series:
        return (rows["a"] + " - " + rows["b"]).unique(maintain_order=True)

    return (
        *noted("Links from an area to itself were ignored", links.filter(own)["a"].unique(maintain_order=True)),
        *noted("Repeated links were counted once", named(pairs.filter(pairs.is_duplicated()))),
        *noted("One-sided links were made mutual", () if each_pair_once else named(one_sided)),
    )
