"""How far a table moved from an earlier one, area by area."""

import numpy as np
import polars as pl

from mlflow_bym2.areas import match_keys
from mlflow_bym2.rating.lookup import MATCH, Lookup, blend
from mlflow_bym2.rating.table import rebase, usable
from mlflow_bym2.schema.drift import Drift, Role, TableDrift
from mlflow_bym2.schema.evidence import Baseline, Evidence


def within(evidence: Evidence, other: Evidence) -> pl.DataFrame:
    """The rows of `other` that lie within one of today's larger areas, its `heir`, as sectors do within a district."""
    old, new = other.table["area"], evidence.table["area"]
    lost = other.table.filter(match_keys(old, new, roll_up=False).is_null())
    return lost.with_columns(heir=match_keys(lost["area"], new)).drop_nulls("heir")


def earlier(evidence: Evidence, other: Evidence) -> pl.DataFrame:
    """What `other` gave each of today's areas, in the table's order and not rebased.

    An area takes its own row; else the mean of the areas that it succeeded or that lie within it; else what scoring
    would have given it.
    Columns: area, relativity, indicated, ln_sd, band and match.
    """
    columns = "relativity", "indicated", "ln_sd", "band"
    if other.table["area"].equals(evidence.table["area"]):
        return other.table.select("area", *columns, match=pl.lit("area", MATCH))
    found = Lookup(other).find(evidence.table["area"], (*columns, "match"))
    heirs = within(evidence, other).with_columns(share=1.0)
    if (links := evidence.successors) is not None:
        succeeded = links.select(
            "share", heir=match_keys(links["new"], found["area"]), area=match_keys(links["old"], other.table["area"])
        ).join(other.table, on="area", maintain_order="left")
        heirs = pl.concat([heirs.join(succeeded, on="area", how="anti"), succeeded], how="diagonal")
    if heirs.is_empty():
        return found
    carried = heirs.group_by(area="heir").agg(
        *[blend(column, pl.col("share")) for column in ("relativity", "indicated")],
        pl.mean("ln_sd"),
        pl.when(pl.col("band").n_unique() == 1).then(pl.first("band")),
        match=pl.lit("successor", MATCH),
    )
    new = carried.join(found.filter(match="area"), on="area", how="anti")
    return found.update(new, on="area", include_nulls=True)


def paired(evidence: Evidence, other: Evidence) -> pl.DataFrame:
    """The areas that both tables rate, with each table rebased over them on today's weights. May be empty.

    Columns: area, exposure, weight, then indicated, deployed and ln_sd, each with its `_before`, and the change in log
    factor as `indicated_change` and `deployed_change`.
    """
    today, before = evidence.table, earlier(evidence, other)
    # A new sector has no past, though its district had one.
    had_factor = before["match"].is_in(["area", "successor"])
    pairs = today.select(
        "area", "exposure", "weight", "indicated", "ln_sd", deployed="relativity",
        indicated_before=before["indicated"], deployed_before=before["relativity"], ln_sd_before=before["ln_sd"],
    ).filter(had_factor)  # fmt: skip
    weight, tables = usable(pairs["weight"]), ("indicated", "deployed")
    factors = [f"{table}{when}" for table in tables for when in ("", "_before")]
    pairs = pairs.with_columns(pl.Series(column, rebase(pairs[column].to_numpy(), weight)) for column in factors)
    return pairs.with_columns((pl.col(t) / pl.col(f"{t}_before")).log().alias(f"{t}_change") for t in tables)


def measure_drift(evidence: Evidence, baseline: Baseline, role: Role) -> Drift:
    """With no area in common there is nothing to measure, and each mean is None."""
    pairs = paired(evidence, baseline.evidence)

    def drift(table: str) -> TableDrift:
        if pairs.is_empty():
            return TableDrift(weighted=None, plain=None, areas=0)
        change = np.abs(pairs[f"{table}_change"].to_numpy())
        weighted = np.average(change, weights=usable(pairs["exposure"]))
        return TableDrift(weighted=float(weighted), plain=float(change.mean()), areas=pairs.height)

    return Drift(against=baseline.version, role=role, indicated=drift("indicated"), deployed=drift("deployed"))
